use crate::prelude::*;

fn ask_with_keys(nvim: &mut Nvim, keys: &str) -> String {
    nvim.turn(|nvim| nvim.keys(keys));
    nvim.model.last_prompt()
}

#[test]
fn a_selection_is_sent_exactly() {
    let mut nvim = Nvim::new();
    nvim.edit("a.lua", "名前 = 日本語 end\nabcdef\nghijklmn\nop\n");
    nvim.command("xmap X <Plug>(copilot-ask)");
    for (keys, lines, selected) in [
        ("gg0f日vll:CopilotAsk q<CR>", "1-1", "日本語"),
        ("2G0l<C-v>jl:CopilotAsk q<CR>", "2-3", "bc\nhi"),
        ("2G0lllv$:CopilotAsk q<CR>", "2-2", "def"),
        ("2G0l<C-v>jj$:CopilotAsk q<CR>", "2-4", "bcdef\nhijklmn\np"),
        ("3GVk:CopilotAsk q<CR>", "2-3", "abcdef\nghijklmn"),
        ("2G0lvjj<Esc>:2,4CopilotAsk q<CR>", "2-4", "abcdef\nghijklmn\nop"),
        ("3G0lvlXq<C-s><Esc>", "3-3", "hi"),
    ] {
        let expected = format!("Selected in a.lua, lines {lines}:\n```lua\n{selected}\n```\n\nq");
        assert_has!(ask_with_keys(&mut nvim, keys), expected);
    }
    assert_has!(nvim.chat(), "+ a.lua:1\n", "+ a.lua:2-3\n");
    assert_lacks!(ask_with_keys(&mut nvim, ":CopilotAsk q<CR>"), "Selected");
}

#[test]
fn the_wrapper_is_longer_than_any_fence_inside() {
    let mut nvim = Nvim::new();
    nvim.edit("a.md", "````\n```\n````\n");
    assert_has!(
        ask_with_keys(&mut nvim, ":%CopilotAsk q<CR>"),
        "`````markdown\n````\n```\n````\n`````\n"
    );
}

#[test]
fn selections_can_be_added_during_an_answer_and_dropped() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "one\ntwo\nthree\n");
    nvim.model.reply([text("busy"), Step::Hold]);
    nvim.say("go");
    nvim.see("busy");
    nvim.keys(
        ":1CopilotAsk<CR>/drop<C-s><Esc><C-w>h:2CopilotAsk<CR>these<Esc><C-w>h:3CopilotAsk<CR>?",
    );
    nvim.see("Ask + a.txt:2 + a.txt:3");
    nvim.turn(|nvim| nvim.model.release());
    let prompt = ask_with_keys(&mut nvim, "<C-s>");
    assert_has!(&prompt, "two", "three", "these?");
    assert_lacks!(prompt, "one");
}

#[test]
fn the_buffer_is_sent_as_it_is_now_and_only_when_it_changed() {
    let mut nvim = Nvim::new();
    nvim.edit("a.py", "saved = 1\n");
    assert_has!(
        ask_with_keys(&mut nvim, ":CopilotAsk<CR>q<C-s>"),
        "a.py",
        "```python\nsaved = 1\n```"
    );
    assert_lacks!(ask_with_keys(&mut nvim, "q<C-s>"), "saved = 1");
    assert_has!(
        ask_with_keys(&mut nvim, "<Esc><C-w>hccunsaved = 2<Esc>:CopilotAsk q<CR>"),
        "unsaved = 2"
    );
    assert_has!(nvim.chat(), "+ a.py\n", "+ a.py (unchanged", "+ a.py\n");
}

#[test]
fn only_ordinary_files_in_the_workspace_are_sent_unasked() {
    let mut nvim = Nvim::new();
    nvim.write("../outside.txt", "MARK");
    nvim.write("inside.txt", "MARK");
    nvim.link("link.txt", "../outside.txt");
    let scratch = "enew | setlocal buftype=nofile | file scratch.txt | call setline(1, 'MARK')";
    for command in ["edit link.txt", "bwipeout | edit ../outside.txt", scratch] {
        nvim.command(command);
        nvim.ask("q");
    }
    nvim.setup("attach_buffer = false");
    nvim.command("edit inside.txt");
    nvim.ask("q");
    assert_lacks!(nvim.model.last_request(), "MARK");
    assert_has!(nvim.chat(), "link.txt left out: it is outside the workspace");
}

#[test]
fn secrets_are_withheld_with_a_note() {
    let mut nvim = Nvim::new();
    nvim.ask("connect first");
    nvim.setup("secrets = { '*.private' }");
    nvim.command("new");
    nvim.write(".env", "TOKEN=hush");
    nvim.link("innocent.txt", ".env");
    nvim.write("notes.private", "hush");
    nvim.write("deploy", format!("-----BEGIN RSA PRIVATE KEY-----\n{}\nend", "hush".repeat(16)));
    for name in ["innocent.txt", ".env", "notes.private", "deploy"] {
        nvim.command(&format!("bwipeout | edit {name}"));
        nvim.ask("what is in @.env ?");
        ask_with_keys(
            &mut nvim,
            if name == "deploy" { ":2CopilotAsk q<CR>" } else { ":1CopilotAsk q<CR>" },
        );
        assert_eq!(
            nvim.chat().matches(&format!("+ {name} withheld")).count(),
            2,
            "{}",
            nvim.chat()
        );
        nvim.command("new | wincmd p");
    }
    assert_has!(nvim.chat(), "on purpose");
    assert_lacks!(nvim.model.last_request(), "hush");
}

#[test]
fn past_the_limit_a_buffer_is_cut_and_a_selection_refused() {
    let mut nvim = Nvim::new();
    nvim.edit("big.txt", (1..=40_000).map(|n| format!("row {n:05}\n")).collect::<String>());
    let prompt = ask_with_keys(&mut nvim, "20000G:CopilotAsk q<CR>");
    assert_has!(&prompt, "cut to lines 10171-29829 of 40000", "row 10171", "row 29829\n```");
    assert_has!(nvim.chat(), "big.txt:10171-29829 of 40000 lines (too large");

    nvim.keys(":%CopilotAsk all of it<CR>");
    nvim.note("The selection is over the limit of 196608 bytes");
    assert_eq!((nvim.model.request_count(), nvim.draft()), (1, "all of it".to_owned()));
}

#[test]
fn instructions_reach_the_model_with_their_harmless_imports() {
    let mut nvim = Nvim::with_own_cli();
    nvim.write("AGENTS.md", "\u{feff}Use tabs.\r\nSee @docs/style.md.\r\n");
    nvim.write("docs/style.md", "No globals. @../AGENTS.md");
    nvim.write(".github/copilot-instructions.md", "Be brief.");
    nvim.write(".github/instructions/a/rust.instructions.md", "No unwrap.");
    nvim.write("../.copilot/copilot-instructions.md", "Call me captain.");
    nvim.ask("q");
    let system = nvim.model.messages("system").concat();
    assert_has!(
        &system,
        "Call me captain.",
        "Be brief.",
        "\nUse tabs.\nSee",
        "No globals.",
        "No unwrap."
    );
    assert_eq!(system.matches("Use tabs.").count(), 1);
}

#[test]
fn instructions_pull_in_no_secret_and_nothing_from_outside_even_after_a_resume() {
    let mut nvim = Nvim::with_own_cli();
    nvim.write(".env", "TOKEN=hush");
    let outside = nvim.write("../outside.md", "hush");
    nvim.write("AGENTS.md", format!("Rules\n@.env\n@../outside.md\n@{}", outside.display()));
    nvim.link("CLAUDE.md", ".env");
    nvim.link("GEMINI.md", "../outside.md");
    nvim.ask("q");
    assert_lacks!(nvim.model.last_request(), "hush");
    assert_has!(nvim.chat(), "Left .env out of the instructions", "outside the workspace");
    nvim.clis()[0].kill();
    nvim.wait("#connections == 5");
    nvim.ask("q");
    assert_lacks!(nvim.model.last_request(), "hush");
}

#[test]
fn a_new_chat_takes_the_selection_and_the_instructions_of_its_folder() {
    let mut nvim = Nvim::new();
    nvim.write("sub/AGENTS.md", "Local rule.");
    nvim.edit("a.txt", "one\ntwo\n");
    nvim.command("cd sub");
    assert_has!(ask_with_keys(&mut nvim, "jvl<Esc>:*CopilotAsk /new q<CR>"), "\ntw\n```\n\nq");
    assert_has!(nvim.model.messages("system").concat(), "Local rule.");
}
