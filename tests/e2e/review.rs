use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;

use crate::prelude::*;

fn replace(path: &str, old: &str, new: &str) -> Step {
    tool("edit", json!({"path": path, "old_str": old, "new_str": new}))
}

fn patch(body: &str) -> Step {
    tool("apply_patch", json!(format!("*** Begin Patch\n{body}\n*** End Patch\n")))
}

/// Goes to the review of the call, and types the keys there. Returns what the model is told.
fn review(nvim: &mut Nvim, call: Step, keys: &str) -> String {
    nvim.model.reply([call]);
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("edit");
        nvim.keys(&format!(":CopilotAsk /preview<CR>{keys}"));
    });
    nvim.model.messages("tool").pop().unwrap()
}

fn bytes(nvim: &Nvim, path: &str) -> Vec<u8> {
    std::fs::read(nvim.workspace.join(path)).unwrap()
}

fn mode(nvim: &Nvim, path: &str) -> u32 {
    nvim.workspace.join(path).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn any_subset_of_hunks_gives_the_expected_bytes() {
    let nvim = std::cell::RefCell::new(Nvim::agent(""));
    let hunk = (0..3usize, 0..3usize, any::<bool>()).prop_filter("changes", |it| it.0 + it.1 > 0);
    let file = (prop::collection::vec(hunk, 1..6), any::<[bool; 4]>(), 0..3usize);
    let check = |(hunks, [is_dos, has_end, has_head, has_tail], encoding): (
        Vec<(usize, usize, bool)>,
        [bool; 4],
        usize,
    )| {
        let nvim = &mut *nvim.borrow_mut();
        let (mut old, mut new, mut expected, mut keys) =
            (Vec::new(), Vec::new(), Vec::new(), String::new());
        for (index, &(removed, added, accept)) in hunks.iter().enumerate() {
            let lines = |name: &str, count| {
                (0..count).map(|it| format!("{name} é {index}.{it}")).collect::<Vec<_>>()
            };
            let kept = lines("kept", usize::from(index > 0 || has_head || !has_tail));
            old.extend([kept.clone(), lines("old", removed)].concat());
            new.extend([kept.clone(), lines("new", added)].concat());
            expected.extend(
                [kept, if accept { lines("new", added) } else { lines("old", removed) }].concat(),
            );
            keys += if accept { "ga" } else { "gr" };
        }
        for lines in [&mut old, &mut new, &mut expected] {
            lines.extend(has_tail.then(|| "tail é".to_owned()));
        }
        let encode = |lines: &[String]| -> Vec<u8> {
            let ending = if is_dos && old.len() + usize::from(has_end) > 1 { "\r\n" } else { "\n" };
            let text = lines.join(ending) + if has_end { ending } else { "" };
            match encoding {
                0 => text.into_bytes(),
                1 => text.chars().map(|c| c as u8).collect(),
                _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            }
        };
        let name = format!("{}.txt", nvim.eval("turns"));
        nvim.write(&name, encode(&old));
        review(nvim, replace(&name, &old.join("\n"), &new.join("\n")), &keys);
        prop_assert_eq!(bytes(nvim, &name), encode(&expected));
        Ok(())
    };
    seeded(40).run(&file, check).unwrap();
}

#[test]
fn an_edit_shows_in_the_buffer_and_is_one_saved_undo_step_that_keeps_the_rest() {
    let mut nvim = Nvim::agent("");
    nvim.edit("a.sh", "one\r\ntwo\r\nthree\r\nfour");
    nvim.run("chmod", &["751", "a.sh"]);
    nvim.command("autocmd BufWritePre * %substitute/o/formatted/");
    nvim.keys("3Gmk");
    nvim.model.reply([replace("a.sh", "one\ntwo\nthree\nfour", "1\n1b\ntwo\nthree\n4")]);
    nvim.say("go");
    nvim.request("edit");
    nvim.assert_highlight("four", "CopilotAskRemoved");
    assert_eq!(nvim.screen.rows().filter(|row| row.starts_with("  1b ")).count(), 1);
    assert_eq!(
        nvim.eval("{ vim.fn.maparg('ga'), vim.fn.line('.'), vim.bo.modified }"),
        r#"{ "", 3, false }"#
    );
    nvim.turn(|nvim| nvim.answer("accept"));
    assert_eq!(
        (nvim.read("a.sh").as_str(), mode(&nvim, "a.sh")),
        ("1\r\n1b\r\ntwo\r\nthree\r\n4", 0o751)
    );
    assert_eq!(nvim.eval("{ vim.fn.line(\"'k\"), vim.bo.modified }"), "{ 4, false }");
    nvim.keys("u");
    assert_eq!(nvim.lines(), "one\ntwo\nthree\nfour");
}

#[test]
fn a_clean_buffer_is_saved_and_a_modified_one_keeps_its_unsaved_text() {
    let mut nvim = Nvim::agent("");
    nvim.write("clean.txt", "one\n");
    nvim.write("third.txt", "one\n");
    nvim.edit("dirty.txt", "one\n");
    nvim.keys("otyped<Esc>");
    let body = ["dirty", "clean", "third"]
        .map(|name| format!("*** Update File: {name}.txt\n@@\n-one\n+1"))
        .join("\n");
    let told = review(&mut nvim, patch(&body), "gAgAgR");
    assert_has!(
        told,
        "dirty.txt: changed in the editor and not saved",
        "clean.txt: changed and saved",
        "third.txt: the user rejected"
    );
    assert_eq!(
        ["dirty.txt", "clean.txt", "third.txt"].map(|it| nvim.read(it)),
        ["one\n", "1\n", "one\n"]
    );
    nvim.command("buffer dirty.txt");
    assert_eq!(nvim.lines(), "1\ntyped");
    nvim.keys("u");
    assert_eq!(
        (nvim.lines(), nvim.eval("vim.fn.maparg('ga')")),
        ("one\ntyped".to_owned(), String::new())
    );
}

#[test]
fn hunks_follow_what_is_typed_between_them_and_changed_text_is_a_conflict() {
    let mut nvim = Nvim::agent("");
    nvim.edit("a.txt", "a\nb\nc\nd\ne\n");
    let told = review(
        &mut nvim,
        replace("a.txt", "a\nb\nc\nd\ne", "A\nb\nC\nd\nE"),
        "ga2GOmine<CR>too<Esc>5Ggagr",
    );
    assert_eq!(nvim.lines(), "A\nmine\ntoo\nb\nC\nd\ne");
    assert_has!(&told, "accepted 2 of 3 hunks", "-a\n+A", "-c\n+C");
    assert_lacks!(told, "+E");

    nvim.command("write");
    nvim.model.reply([replace("a.txt", "mine", "theirs")]);
    nvim.say("go");
    nvim.request("edit");
    nvim.keys(":CopilotAsk /preview<CR>A!<Esc>ga");
    nvim.note("There is a conflict in a.txt");
    nvim.see("conflict: this text has changed");
    nvim.turn(|nvim| nvim.answer("accept"));
    assert_has!(
        nvim.model.messages("tool").pop().unwrap(),
        "Failed",
        "conflict",
        "Nothing was applied"
    );
    assert_has!(nvim.lines(), "mine!");

    // The same goes for a change on disk, behind a clean buffer.
    nvim.command("write");
    nvim.model.reply([replace("a.txt", "too", "2")]);
    nvim.say("go");
    nvim.request("edit");
    nvim.write("a.txt", "rewritten\n");
    nvim.turn(|nvim| nvim.answer("accept"));
    assert_eq!(nvim.read("a.txt"), "rewritten\n");
}

#[test]
fn a_proposal_can_be_changed_first_and_the_model_is_told() {
    let mut nvim = Nvim::agent("");
    nvim.edit("a.txt", "one\ntwo\n");
    let told = review(&mut nvim, replace("a.txt", "two", "2"), "geA and mine<Esc>:wq<CR><C-y>");
    assert_eq!(nvim.read("a.txt"), "one\n2 and mine\n");
    assert_has!(told, "The user changed the proposal", "+2 and mine");

    let create = tool("create", json!({"path": ".env", "file_text": "KEY=\n"}));
    assert_lacks!(review(&mut nvim, create, "geAhush<Esc>:wq<CR>ga"), "hush");
    assert_eq!(nvim.read(".env"), "KEY=hush\n");
    let rename = patch("*** Update File: a.txt\n*** Move to: b.env\n-one\n+KEY=");
    assert_lacks!(review(&mut nvim, rename, "geAhush<Esc>:wq<CR><C-y>"), "hush");
    nvim.keys("u");
    assert_eq!([nvim.read("b.env"), nvim.lines()], ["KEY=hush\n2 and mine\n", "one\n2 and mine"]);
}

#[test]
fn edits_of_one_reply_build_on_each_other_and_misfits_fail_unasked() {
    let mut nvim = Nvim::agent("");
    nvim.write("a.txt", "one x x\n");
    nvim.model.reply([replace("a.txt", "one", "two"), replace("a.txt", "two", "three")]);
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("edit");
        nvim.answer("accept");
    });
    assert_eq!(nvim.read("a.txt"), "three x x\n");
    nvim.link("dangling", "../elsewhere");
    nvim.link("alias", "a.txt");
    for (call, cause) in [
        (replace("a.txt", "x", "y"), "more than once"),
        (replace("gone.txt", "x", "y"), "no such file"),
        (tool("create", json!({"path": "a.txt", "file_text": "x"})), "exists"),
        (
            tool("create", json!({"path": "dangling", "file_text": "x"})),
            "not a buffer that can be edited",
        ),
        (tool("edit", json!({"path": 7})), "name no file"),
        (patch("*** Delete File: alias"), "no symlink"),
        (patch("*** Update File: a.txt\n*** Move to: alias"), "alias is taken"),
    ] {
        assert_has!(nvim.result(call), "Failed", cause);
    }
    // Whether an edit fits would tell what a secret holds.
    nvim.write(".env", "KEY=a");
    nvim.result_after(replace(".env", "KEY=b", ""), "approval", "deny");
}

#[test]
fn files_are_created_deleted_and_renamed_after_review_and_undo_brings_them_back() {
    let mut nvim = Nvim::agent("");
    nvim.write("gone.sh", b"caf\xe9\r\nend");
    nvim.run("chmod", &["700", "gone.sh"]);
    nvim.edit("old.txt", "one\ntwo\n");
    let body = "*** Add File: deep/new.txt\n+fresh\n*** Delete File: gone.sh\n*** Update File: old.txt\n*** Move to: moved/to.txt\n@@\n-two\n+2";
    let tree = |nvim: &mut Nvim| nvim.run("git", &["ls-files", "-o"]);
    assert_has!(review(&mut nvim, patch(body), "q"), "Denied: by the user");
    assert_eq!(tree(&mut nvim), "gone.sh\nold.txt\n");
    assert_has!(
        review(&mut nvim, patch(body), "<C-y>"),
        "new.txt: created",
        "gone.sh: deleted",
        "old.txt: renamed to"
    );
    assert_eq!(tree(&mut nvim), "deep/new.txt\nmoved/to.txt\n");
    assert_eq!([nvim.read("deep/new.txt"), nvim.read("moved/to.txt")], ["fresh\n", "one\n2\n"]);
    assert_eq!(
        nvim.eval("{ vim.fn.bufloaded('moved/to.txt'), vim.fn.bufexists('old.txt') }"),
        "{ 1, 0 }"
    );

    nvim.say("/undo");
    nvim.request("edit");
    nvim.keys("<C-y>");
    nvim.see("Undid what you chose");
    assert_eq!(tree(&mut nvim), "gone.sh\nold.txt\n");
    assert_eq!(
        (bytes(&nvim, "gone.sh"), mode(&nvim, "gone.sh")),
        (b"caf\xe9\r\nend".to_vec(), 0o700)
    );
    assert_eq!(nvim.read("old.txt"), "one\ntwo\n");

    for (index, content) in ["", "no end", "a\r\nb\r\n", "\n"].into_iter().enumerate() {
        let create = tool("create", json!({"path": index.to_string(), "file_text": content}));
        nvim.result_after(create, "edit", "accept");
        assert_eq!(nvim.read(&index.to_string()), content);
    }
}

#[test]
fn undo_reverts_only_the_last_turns_edits_and_tells_the_model() {
    let mut nvim = Nvim::agent("");
    nvim.say("/undo");
    nvim.note("no change to undo");
    nvim.edit("a.txt", "one\ntwo\nthree\n");
    nvim.result_after(replace("a.txt", "one", "1"), "edit", "accept");
    nvim.result_after(replace("a.txt", "two", "2"), "edit", "accept");
    nvim.write("b.txt", "mine");
    nvim.keys("GA, mine<Esc>:write<CR>");

    nvim.say("/undo");
    assert_has!(nvim.request("edit"), "Undo the last turn's changes", "a.txt");
    assert_eq!(nvim.read("a.txt"), "1\n2\nthree, mine\n");
    nvim.answer("accept");
    nvim.see("Undid what you chose");
    assert_eq!([nvim.read("a.txt"), nvim.read("b.txt")], ["1\ntwo\nthree, mine\n", "mine"]);
    assert_has!(nvim.sent("next"), "undid your last", "a.txt", "next");
    assert_lacks!(nvim.sent("and then"), "undid");
}

#[test]
fn edit_rewrites_the_selection_through_a_review_in_passive_mode() {
    let mut nvim = Nvim::new();
    nvim.edit("a.js", "// top\nfunction f() {}\n// end\n");
    nvim.model.reply([text("Here:\n```js\nasync function f() {}\n```")]);
    nvim.turn(|nvim| nvim.keys("jV:CopilotAsk /edit make this async<CR>"));
    assert_has!(nvim.model.last_prompt(), "function f() {}", "make this async");
    nvim.request("edit");
    assert_eq!(nvim.eval("{ status().activity, vim.bo.modified }"), r#"{ "waiting", false }"#);
    nvim.say("/allow");
    nvim.see("Applied what you accepted");
    assert_eq!(nvim.read("a.js"), "// top\nasync function f() {}\n// end\n");

    for answer in ["```\ncut", "```\na\n```\n```\nb\n```"] {
        nvim.model.reply([text(answer)]);
        nvim.ask("/edit again");
    }
    assert_has!(nvim.chat(), "no whole code block");
    nvim.note("several code blocks");
    nvim.command("enew");
    nvim.assert_refused("/edit what", "needs one selection");
    assert_eq!(nvim.eval("#pending()"), "0");
}

#[test]
fn what_is_saved_is_what_was_reviewed_whatever_the_editor_is_set_to() {
    let mut nvim = Nvim::agent("");
    let accept = |nvim: &mut Nvim, call| nvim.result_after(call, "edit", "accept");
    nvim.write(
        ".editorconfig",
        "[*.txt]\nend_of_line = lf\ncharset = utf-8\ninsert_final_newline = true",
    );
    nvim.write("a.txt", b"caf\xe9\r\nold\r\nend");
    assert_has!(accept(&mut nvim, replace("a.txt", "old", "→")), "latin1", "Nothing was applied");
    accept(&mut nvim, replace("a.txt", "old\r\nend", "né\r\nend"));
    assert_eq!(bytes(&nvim, "a.txt"), b"caf\xe9\r\nn\xe9\r\nend");

    nvim.write("mixed", "a\r\nb\nc\n");
    accept(&mut nvim, replace("mixed", "a\r\nb", "A\r\nb"));
    assert_eq!(nvim.read("mixed"), "A\r\nb\nc\n");
    accept(&mut nvim, replace("mixed", "A\r\nb\nc\n", ""));
    assert_eq!(nvim.read("mixed"), "");

    nvim.command("autocmd BufReadPost *.rot execute 'normal! ggg?G' | setlocal nomodified");
    nvim.command(
        "autocmd BufWritePre,BufWritePost *.rot execute 'normal! ggg?G' | setlocal nomodified",
    );
    nvim.write("a.rot", "byq\n");
    accept(&mut nvim, replace("a.rot", "old", "new"));
    assert_eq!(nvim.read("a.rot"), "arj\n");

    nvim.command("autocmd BufWritePost *.fmt call setline(1, 'formatted') | noautocmd write");
    nvim.write("a.fmt", "raw\nold\n");
    assert_has!(
        accept(&mut nvim, replace("a.fmt", "old", "new")),
        "changed it on saving",
        "+formatted"
    );

    // Neither a swap file nor a fixed window may get in the way.
    nvim.edit("fixed", "x\n");
    nvim.command("set winfixbuf updatecount=200 directory=.");
    nvim.write("b", "old\n");
    nvim.write(".b.swp", "stale");
    accept(&mut nvim, patch("*** Delete File: fixed\n*** Update File: b\n-old\n+new"));
    assert_eq!((nvim.has("fixed"), nvim.read("b")), (false, "new\n".to_owned()));

    std::fs::remove_file(nvim.workspace.join("b")).unwrap();
    assert_has!(nvim.result(tool("view", json!({"path": "b"}))), "no such file");
    assert_has!(nvim.result(replace("b", "new", "newer")), "no such file");
}

#[test]
fn undo_can_be_taken_a_hunk_at_a_time_and_removes_an_empty_file() {
    let mut nvim = Nvim::agent("");
    nvim.write("a.txt", "a\nb\nc\n");
    nvim.result_after(replace("a.txt", "a\nb\nc", "A\nb\nC"), "edit", "accept");
    nvim.result_after(tool("create", json!({"path": "empty", "file_text": ""})), "edit", "accept");
    for (count, (keys, text)) in
        (1..).zip([("ga", "A\nb\nC\n"), ("gagr", "a\nb\nC\n"), ("ga", "a\nb\nc\n")])
    {
        nvim.say("/undo");
        nvim.request("edit");
        nvim.keys(keys);
        nvim.wait(&format!("select(2, text('chat'):gsub('Undid what you chose', '')) == {count}"));
        assert_eq!((nvim.has("empty"), nvim.read("a.txt").as_str()), (false, text));
    }
}

fn undo(nvim: &mut Nvim, keys: &str) {
    let count = nvim.chat().matches("Undid what you chose").count();
    nvim.say("/undo");
    nvim.request("edit");
    nvim.keys(keys);
    nvim.until("the undo", |nvim| nvim.chat().matches("Undid what you chose").count() > count);
}

#[test]
fn undo_works_after_a_restart_and_covers_what_run_wrote() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("");
    nvim.write("a.txt", "one\ntwo\nthree\n");
    nvim.write("gone", b"caf\xe9\n");
    nvim.run("chmod", &["751", "gone"]);
    nvim.result_after(
        patch("*** Update File: a.txt\n-one\n+1\n*** Delete File: gone"),
        "edit",
        "accept",
    );
    let session = nvim.eval("status().session");
    let home = nvim.quit();
    home.model.reply([replace("a.txt", "three", "3")]);
    crate::run::run(
        &home,
        &["--mode", "agent", "--allow", "edit(**)", "--resume", &session, "go"],
        "",
    );
    assert_eq!(home.read("a.txt"), "1\ntwo\n3\n");

    let mut nvim = Nvim::start(home);
    let log = format!("../.local/state/nvim/copilot-ask/checkpoints/{session}.1.jsonl");
    assert!(nvim.read(&log).starts_with("{\"version\":1}\n"));
    assert_eq!(mode(&nvim, &log), 0o600);
    nvim.say(&format!("/resume {session}"));
    nvim.wait(&format!("status().session == '{session}' and status().connection == 'connected'"));
    undo(&mut nvim, "<C-y>");
    assert_eq!(nvim.read("a.txt"), "1\ntwo\nthree\n");
    undo(&mut nvim, "<C-y>");
    assert_eq!(
        (nvim.read("a.txt").as_str(), bytes(&nvim, "gone"), mode(&nvim, "gone")),
        ("one\ntwo\nthree\n", b"caf\xe9\n".to_vec(), 0o751)
    );
    assert_has!(nvim.sent("next"), "-3\n+three", "-1\n+one", "gone: restored", "next");
    assert!(!nvim.has(&log));
}

#[test]
fn lines_that_changed_since_are_hunks_to_decide_and_block_no_earlier_turn() {
    let mut nvim = Nvim::agent("");
    nvim.edit("a.txt", "a\nb\nc\nd\ne\n");
    nvim.result_after(replace("a.txt", "e", "E"), "edit", "accept");
    nvim.result_after(replace("a.txt", "a\nb\nc", "A\nb\nC"), "edit", "accept");
    nvim.keys("ggA!<Esc>:write<CR>");
    nvim.say("/undo");
    nvim.see("over text that has changed since");
    nvim.keys("grga");
    nvim.see("Undid what you chose");
    assert_eq!(nvim.read("a.txt"), "A!\nb\nc\nd\nE\n");
    let told = nvim.sent("next");
    assert_has!(&told, "accepted 1 of 2 hunks", "-C\n+c");
    assert_lacks!(told, "+a");
    for text in ["A!\nb\nc\nd\ne\n", "a\nb\nc\nd\ne\n"] {
        undo(&mut nvim, "ga");
        assert_eq!(nvim.read("a.txt"), text);
    }
}

#[test]
fn a_new_file_follows_editorconfig_and_a_decrypted_one_is_not_stored() {
    let mut nvim = Nvim::agent("");
    nvim.write(".editorconfig", "[*.go]\nindent_style = tab\nend_of_line = crlf\ncharset = utf-8-bom\ninsert_final_newline = true");
    let create = tool("create", json!({"path": "new/a.go", "file_text": "func a() {\n    b()\n}"}));
    nvim.result_after(create, "edit", "accept");
    assert_eq!(nvim.read("new/a.go"), "\u{feff}func a() {\r\n\tb()\r\n}\r\n");

    nvim.command("autocmd BufReadPost,BufWritePre,BufWritePost *.rot execute 'normal! ggg?G' | setlocal nomodified");
    nvim.write("a.rot", "byq\nuhfu\n");
    nvim.result_after(replace("a.rot", "old", "new"), "edit", "accept");
    nvim.edit("b.rot", "byq\nuhfu\n");
    nvim.keys("Gounsaved<Esc>");
    nvim.result_after(replace("b.rot", "old", "new"), "edit", "accept");
    undo(&mut nvim, "ga");
    assert_eq!(nvim.lines(), "old\nhush\nunsaved");
    nvim.result_after(replace("b.rot", "old", "new"), "edit", "accept");
    let stored = nvim.run("grep", &["-rh", "", "../.local/state/nvim/copilot-ask/checkpoints"]);
    assert!(stored.contains("a.go") && !stored.contains("hush"));
    undo(&mut nvim, "ga");
    undo(&mut nvim, "ga");
    assert_eq!(nvim.read("a.rot"), "byq\nuhfu\n");
}

#[test]
fn bytes_that_are_not_utf8_are_kept_or_the_edit_is_refused() {
    let mut nvim = Nvim::agent("");
    nvim.write("a", b"one \xff\ntwo\n");
    nvim.command("edit ++enc=utf-8 ++bad=keep a | set noreadonly");
    nvim.keys("Gothree<Esc>");
    nvim.result_after(replace("a", "two", "2"), "edit", "accept");
    assert_has!(nvim.result_after(replace("a", "one", "1"), "edit", "accept"), "not UTF-8");
    nvim.command("write");
    assert_eq!(bytes(&nvim, "a"), b"one \xff\n2\nthree\n");
}

#[test]
fn a_closed_chat_lets_go_of_its_review_and_of_its_agent() {
    let mut nvim = Nvim::agent("agent = 'gemini'");
    nvim.write("a.txt", "one\n");
    let edit =
        json!({"file_path": "a.txt", "old_string": "one", "new_string": "1", "instruction": "x"});
    nvim.model.reply([tool("replace", edit)]);
    nvim.say("go");
    nvim.request("edit");
    let agents = crate::support::processes::descendants(nvim.backend().pid);
    assert!(!agents.is_empty());
    nvim.lua(
        "require('copilot-ask.ui.buffers').discard(require('copilot-ask.chat.chats').current)",
    );
    agents.iter().for_each(|it| it.wait_for_exit());
    assert_eq!(nvim.eval("{ #pending(), vim.fn.bufloaded('a.txt') }"), "{ 0, 0 }");
    assert_eq!(nvim.read("a.txt"), "one\n");
}

#[test]
fn hunks_far_from_the_screen_show_once_it_gets_there() {
    let mut nvim = Nvim::agent("");
    nvim.edit("a.txt", (0..3000).map(|row| format!("row {row}.\n")).collect::<String>());
    let hunks = (0..300).map(|it| format!("@@\n-row {0}.\n+new {0}.", it * 10 + 5));
    nvim.model
        .reply([patch(&format!("*** Update File: a.txt\n{}", Vec::from_iter(hunks).join("\n")))]);
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("edit");
        nvim.keys(":CopilotAsk /preview<CR>:only<CR>1506G");
        nvim.see("new 1505.");
        nvim.keys("gXG");
        nvim.see("new 2995.");
        nvim.keys("gg:8,2000fold<CR>");
        nvim.see("new 2005.");
        nvim.keys("<C-y>");
    });
    assert_has!(nvim.read("a.txt"), "new 5.", "row 1505.", "new 2995.");
}

#[test]
fn a_file_that_changes_while_the_others_are_written_is_left_alone() {
    let mut nvim = Nvim::agent("");
    ["a.txt", "b.txt"].iter().for_each(|name| nvim.edit(name, "old\n"));
    nvim.command("autocmd BufWritePost a.txt call setbufline('b.txt', 1, 'typed')");
    let both = "*** Update File: a.txt\n@@\n-old\n+new\n*** Update File: b.txt\n@@\n-old\n+new";
    let result = review(&mut nvim, patch(both), "<C-y>");
    assert_has!(result, "a.txt: changed and saved", "b.txt: not carried out");
    assert_eq!(nvim.eval("vim.fn.getbufline('b.txt', 1)[1]"), "typed");
    assert_eq!([nvim.read("a.txt"), nvim.read("b.txt")], ["new\n", "old\n"]);
}

#[test]
fn a_conflict_on_disk_in_another_file_keeps_the_review_open() {
    let mut nvim = Nvim::agent("");
    ["a.txt", "b.txt"].iter().for_each(|name| _ = nvim.write(name, "old\n"));
    let both = "*** Update File: a.txt\n@@\n-old\n+new\n*** Update File: b.txt\n@@\n-old\n+new";
    nvim.model.reply([patch(both)]);
    nvim.say("go");
    nvim.request("edit");
    nvim.keys(":CopilotAsk /preview<CR>");
    nvim.write("b.txt", "another's\n");
    nvim.keys("<C-y>");
    nvim.note("There is a conflict in b.txt");
    nvim.turn(|nvim| nvim.keys("gagX"));
    assert_eq!([nvim.read("a.txt"), nvim.read("b.txt")], ["new\n", "another's\n"]);
}
