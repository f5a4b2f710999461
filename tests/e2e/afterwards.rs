//! Reviewing and taking back what edits and commands did.

use crate::prelude::*;

fn free() -> Nvim {
    Nvim::agent("rules = { allow = { 'shell(*)', 'edit(**)' } }")
}

fn undo(nvim: &mut Nvim) {
    let count = nvim.chat().matches("Undid").count();
    nvim.say("/undo");
    nvim.request("edit");
    nvim.answer("accept");
    nvim.until("the undo", |nvim| nvim.chat().matches("Undid").count() > count);
}

/// The names, modes and contents of all files, with git's index and refs.
fn everything(nvim: &Nvim) -> String {
    let each = "find . -type f | sort | xargs";
    let modes = r#"perl -e 'printf "%s %o\n", $_, (stat)[2] for @ARGV'"#;
    nvim.run("sh", &["-c", &format!("{each} {modes}; {each} cksum")])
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

#[test]
fn undo_takes_back_symlinks_and_writes_through_none() {
    let mut nvim = free();
    for name in ["a", "b", "plain", "dir/file", "../outside"] {
        nvim.write(name, "a\n");
    }
    for (name, target) in [("dir/up", "../a"), ("turned", "a"), ("filled", "a"), ("old", "nowhere")]
    {
        nvim.link(name, target);
    }
    nvim.commit_all();
    let links = |nvim: &Nvim| {
        nvim.run(
            "sh",
            &["-c", "find . -type l | sort | while read -r it; do echo $it $(readlink $it); done"],
        )
    };
    let before = (everything(&nvim), links(&nvim));
    nvim.result(bash("rm -r dir; ln -sf b turned; perl -pi -e s/a/z/ filled; mv old moved; ln -s gone new; ln -sf ../outside plain"));
    assert_has!(nvim.chat(), "Changed 8 files");
    undo(&mut nvim);
    assert_eq!((everything(&nvim), links(&nvim)), before);
    assert_eq!(nvim.read("../outside"), "a\n");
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
