//! Reviewing and taking back what edits and commands did.

use crate::prelude::*;

fn free() -> Nvim {
    Nvim::agent("rules = { allow = { 'shell(*)', 'edit(**)' } }")
}

fn undo(nvim: &mut Nvim) -> usize {
    let count = nvim.chat().matches("Undid").count();
    nvim.say("/undo");
    accept_until(nvim, |nvim| nvim.chat().matches("Undid").count() > count)
}

/// Accepts each review, and returns how many there were.
fn accept_until(nvim: &mut Nvim, is_done: impl Fn(&mut Nvim) -> bool) -> usize {
    let mut ids = vec!["nil".to_owned()];
    nvim.until("the undo", |nvim| {
        let id = nvim.eval("(pending()[1] or {}).id");
        if !ids.contains(&id) {
            ids.push(id);
            nvim.answer("accept");
        }
        is_done(nvim)
    });
    ids.len() - 1
}

/// All folders, the names, modes and contents of all files, with git's index and refs, and where each link leads.
fn everything(nvim: &Nvim) -> String {
    let each = "find . -type f | sort | xargs";
    let modes = r#"perl -e 'printf "%s %o\n", $_, (stat)[2] for @ARGV'"#;
    let links = r#"find . -type l | sort | perl -lne 'print "$_ ", readlink'"#;
    nvim.run(
        "sh",
        &["-c", &format!("{each} {modes}; {each} cksum; {links}; find . -type d | sort")],
    )
}

#[test]
fn undo_takes_back_whatever_a_command_did_and_stores_no_secret() {
    let mut nvim = free();
    for (name, content) in [
        ("clean", &b"a\n"[..]),
        ("dirty", b"a\n"),
        ("dos", b"a\r\nb\r\n"),
        ("binary", b"\0\x01"),
        ("script", b"a"),
        ("dir/moved", b"a\n"),
    ] {
        nvim.write(name, content);
    }
    nvim.write(".gitignore", "ignored\n");
    nvim.commit_all();
    for name in ["dirty", "untracked", "ignored"] {
        nvim.write(name, "mine\n");
    }
    nvim.run("touch", &["-d", "yesterday", "ignored", "dir/moved"]);
    let before = everything(&nvim);
    nvim.result(bash("perl -pi -e s/a/z/ clean dos; echo more >> dirty; rm untracked; printf x >> binary; chmod +x script; mv dir other; echo n > new; printf '\\0' > new.bin; : > .gitignore"));
    assert_has!(nvim.chat(), "Changed 11 files", "dirty +1 -0");
    undo(&mut nvim);
    assert_eq!(everything(&nvim), before);

    nvim.write(".env", "KEY=hush1234\n");
    nvim.result(bash("echo KEY=hush5678 > .env; echo x >> clean"));
    assert_has!(nvim.chat(), "can't take back what a command did to .env");
    assert_lacks!(
        nvim.run("sh", &["-c", "cat ../.local/state/nvim/copilot-ask/checkpoints/*"]),
        "hush"
    );
}

fn with_links() -> Nvim {
    let nvim = free();
    for name in ["a", "b", "plain", "dir/file"] {
        nvim.write(name, format!("a in {name}\n"));
    }
    nvim.write("dir/binary", b"\0\x01");
    nvim.write("../out/file", "hush\n");
    for (name, target) in
        [("dir/up", "../a"), ("turned", "a"), ("filled", "a"), ("old", "nowhere"), ("way", "dir")]
    {
        nvim.link(name, target);
    }
    nvim.commit_all();
    nvim
}

#[test]
fn undo_takes_back_any_mix_of_links_lines_and_bytes_and_writes_through_no_link() {
    let mut nvim = with_links();
    nvim.command("edit b");
    let before = everything(&nvim);
    // The commands of one turn, and the reviews that its undo takes.
    let cases: [(&[&str], _); 12] = [
        (
            &[
                "rm -r dir; ln -sf b turned; perl -pi -e s/a/z/ filled; mv old moved; ln -s gone new; ln -sf ../out/file plain",
            ],
            1,
        ),
        (&["rm b", "ln -s ../out/file b"], 2),
        (&["rm -r dir; ln -s ../out dir"], 2),
        (&["mv dir other; ln -s other dir"], 2),
        (&["rm way; mkdir -p way/deep; echo n > way/deep/new; printf '\\0' > way/new.bin"], 1),
        (&["rm turned", "echo f > turned"], 2),
        (&["perl -pi -e s/a/z/ filled", "echo more >> filled"], 2),
        (&["echo more >> b", "ln -sf a b"], 2),
        (&["echo n > new", "ln -sf b new"], 2),
        (&["echo text > dir/binary", "echo more >> dir/binary"], 2),
        (&["echo 1 >> b", "chmod +x b", "echo 2 >> b"], 3),
        (&["echo n > script", "chmod +x script"], 1),
    ];
    for (commands, reviews) in cases {
        commands.iter().for_each(|it| nvim.model.reply([bash(it)]));
        nvim.ask("go");
        assert_ne!(everything(&nvim), before);
        assert_eq!((undo(&mut nvim), everything(&nvim)), (reviews, before.clone()), "{commands:?}");
        assert_eq!(nvim.read("../out/file"), "hush\n");
        assert_lacks!(nvim.chat(), "Can't", "hush");
    }
    // Neovim itself tells of a file that goes while it is on screen.
    nvim.command("messages clear");
}

#[test]
fn undo_follows_a_link_that_an_edit_took_and_none_that_came_later() {
    let mut nvim = with_links();
    nvim.result(replace("way/file", "a in", "z in"));
    undo(&mut nvim);
    assert_eq!(nvim.read("dir/file"), "a in dir/file\n");

    nvim.result(bash("echo more >> b"));
    nvim.run("sh", &["-c", "mv b mine; ln -s mine b"]);
    nvim.say("/undo");
    nvim.note("Can't take back b, which changed since");
    assert_eq!(nvim.read("mine"), "a in b\nmore\n");
}

#[test]
fn undo_leaves_the_folders_as_they_were_before_its_turn() {
    let mut nvim = free();
    nvim.run("mkdir", &["-p", "mine", "logs", "old/empty"]);
    nvim.write(".gitignore", "logs/\n");
    nvim.write("old/file", "a\n");
    let before = everything(&nvim);
    let patch = |lines: &str| {
        tool("apply_patch", json!({"input": format!("*** Begin Patch\n{lines}\n*** End Patch")}))
    };
    for turn in [
        vec![bash("mkdir -p new/{deep,empty}"), patch("*** Add File: new/deep/a\n+a")],
        vec![patch("*** Add File: mine/new/deep/a\n+a\n*** Add File: mine/b\n+b")],
        vec![patch("*** Update File: old/file\n*** Move to: new/file\n@@\n-a\n+b")],
        vec![bash("mv old/file mine; mkdir new; printf '\\0' > new/binary")],
        vec![bash("rmdir mine"), bash("mkdir mine; echo r > mine/r")],
        vec![bash("mv old new; mv mine yours")],
        vec![bash(": > .gitignore; touch logs/.gitkeep")],
    ] {
        turn.into_iter().for_each(|it| nvim.model.reply([it]));
        nvim.ask("go");
        assert_ne!(everything(&nvim), before);
        undo(&mut nvim);
        assert_eq!(everything(&nvim), before);
    }

    assert_has!(nvim.chat(), "  new/file +1 -1");

    nvim.result(bash("mkdir new; echo a > new/a"));
    nvim.write("new/mine", "mine\n");
    undo(&mut nvim);
    assert_eq!((nvim.has("new/a"), nvim.read("new/mine")), (false, "mine\n".to_owned()));
}

#[test]
fn an_undo_that_removes_the_file_and_folder_in_use_leads_back_to_the_earlier_ones() {
    let mut nvim = free();
    nvim.edit("a", "a\n");
    nvim.result(bash("mkdir new; echo b > new/b"));
    nvim.command("cd new");
    undo(&mut nvim);
    nvim.wait("vim.fn.isdirectory('.git') == 1");
    assert_eq!(nvim.eval("vim.fn.expand('%:.')"), "a");

    nvim.command("call mkdir('gone') | cd gone | call delete(getcwd(), 'd')");
    nvim.ask("/new hello");
    assert!(nvim.chat().ends_with("ok"));
}

#[test]
fn rewind_takes_back_turns_that_changed_one_file_by_lines_and_whole() {
    let mut nvim = with_links();
    for command in ["mkdir new", "echo 1 >> b", "ln -sf a b", "rm b; echo 2 > b", "echo 3 >> b"] {
        nvim.result(bash(command));
    }
    nvim.say("/rewind");
    nvim.wait("picker");
    nvim.lua("local it = picker picker = nil it.callback(it.items[#it.items], #it.items)");
    let is_back =
        |nvim: &mut Nvim| std::fs::read(nvim.workspace.join("b")).is_ok_and(|it| it == b"a in b\n");
    assert_eq!(accept_until(&mut nvim, is_back), 3);
    nvim.until("the folder to go", |nvim| !nvim.has("new"));
    assert_eq!(nvim.read("a"), "a in a\n");
}

#[test]
fn what_the_user_saves_during_or_between_commands_stays() {
    let mut nvim = free();
    nvim.run("mkfifo", &["../gate"]);
    nvim.edit("mine.txt", "one\n");
    nvim.result(bash("echo 1 > first"));
    nvim.write("between.txt", "mine\n");
    nvim.model.reply([bash("echo started; echo 2 > second; cat ../gate")]);
    nvim.say("go");
    nvim.wait("text('chat'):find('\\n  started')");
    nvim.keys("Otyped<Esc>:w<CR>");
    nvim.turn(|nvim| drop(nvim.write("../gate", "")));
    undo(&mut nvim);
    assert_eq!(["first", "second", "between.txt"].map(|it| nvim.has(it)), [true, false, true]);
    assert_eq!(nvim.read("mine.txt"), "typed\none\n");
}

#[test]
fn diff_keeps_or_reverts_by_hunk_and_rewind_takes_back_the_rest() {
    let mut nvim = free();
    nvim.edit("a.txt", "one\n.\n.\ntwo\n");
    nvim.result(replace("a.txt", "one", "1"));
    assert_has!(nvim.chat(), "Ran edit: a.txt +1 -1\n@@", "-one\n+1\n");
    nvim.result(bash("perl -pi -e s/two/2/ a.txt; echo b > b.txt"));
    nvim.say("/diff");
    nvim.request("edit");
    assert_lacks!(nvim.eval("pending()[1].detail"), "+1\n");
    nvim.keys("q");
    nvim.wait("not pending()[1]");
    nvim.say("/diff all");
    assert_eq!(nvim.request("edit"), "Keep the changes in a.txt, b.txt");
    nvim.see("ga keep  gX revert");
    nvim.keys("gagX<C-y>");
    nvim.see("Reverted what you chose in a.txt");
    assert_eq!((nvim.read("a.txt"), nvim.has("b.txt")), ("1\n.\n.\ntwo\n".to_owned(), true));
    assert_has!(nvim.sent("next"), "The user reverted", "+two");

    nvim.say("/rewind");
    nvim.wait("picker");
    nvim.lua("local it = picker picker = nil it.callback(it.items[#it.items], #it.items)");
    nvim.request("edit");
    nvim.answer("accept");
    nvim.until("the undo", |nvim| !nvim.has("b.txt") && nvim.read("a.txt") == "one\n.\n.\ntwo\n");
}

#[test]
fn the_model_gets_the_diagnostics_that_its_edit_brings() {
    let mut nvim = free();
    nvim.edit("a.lua", "print(old)\nprint(1)\n");
    // A server in Neovim's own process answers in no time, whatever the machine is doing.
    nvim.lua("vim.lsp.start({ name = 'stand-in', cmd = function(to) return {
        request = function(method, _, reply)
          reply(nil, method == 'initialize' and { capabilities = { textDocumentSync = 1 } } or nil)
          return true, 1
        end,
        notify = function(method, it)
          if method:find('didOpen') or method:find('didChange$') then
            local all = {}
            for name in (it.textDocument.text or it.contentChanges[1].text):gmatch('%((%a+)%)') do
              local at = { line = 0, character = 0 }
              table.insert(all, { message = 'Undefined ' .. name, severity = 1, range = { start = at, ['end'] = at } })
            end
            to.notification('textDocument/publishDiagnostics', { uri = it.textDocument.uri, diagnostics = all })
            wake()
          end
        end,
        is_closing = function() return false end, terminate = function() end,
      } end })");
    nvim.wait("vim.diagnostic.get(0)[1]");
    let result = nvim.result(replace("a.lua", "print(1)", "print(fresh)"));
    assert_has!(&result, "a.lua:1: error: Undefined fresh");
    assert_lacks!(result, "Undefined old");
}

#[test]
fn a_change_behind_unsaved_text_is_named_and_waits_for_its_undo() {
    let mut nvim = free();
    nvim.result(bash("touch earlier"));
    nvim.edit("a.txt", "one\ntwo\n");
    nvim.keys("Gotyped<Esc>");
    nvim.result(bash("perl -pi -e s/one/1/ a.txt"));
    nvim.say("/undo");
    nvim.note("behind your unsaved text");
    nvim.command("edit!");
    undo(&mut nvim);
    assert_eq!((nvim.read("a.txt"), nvim.has("earlier")), ("one\ntwo\n".to_owned(), true));
}

#[test]
fn a_stopped_command_lists_what_it_changed() {
    let mut nvim = free();
    nvim.model.reply([bash("echo half > half.txt; echo ma''de; sleep 1000")]);
    nvim.say("go");
    nvim.see("  made");
    nvim.say("/stop");
    nvim.see("Changed 1 file");
}

#[test]
fn what_a_command_did_stays_with_its_turn_when_the_connection_ends() {
    let mut nvim = free();
    nvim.model.reply([bash("echo half > half.txt; echo ma''de; sleep 1000")]);
    nvim.say("go");
    nvim.see("  made");
    nvim.say("/mode read");
    nvim.say("/mode agent");
    nvim.wait("status().mode == 'agent' and status().activity == 'idle'");
    nvim.result(bash("touch later"));
    undo(&mut nvim);
    assert_eq!((nvim.has("half.txt"), nvim.has("later")), (true, false));
}
