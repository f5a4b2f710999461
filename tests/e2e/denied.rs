use crate::prelude::*;

fn deny_a_command(nvim: &mut Nvim, command: &str) {
    nvim.model.reply([tool("bash", json!({"command": command}))]);
    nvim.ask("go");
}

#[test]
fn each_denial_is_one_line_and_one_entry_that_jumps_to_its_place() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "one\ntwo\n");
    nvim.write("b.txt", "1\r\n2\r\n3\r\n");
    nvim.keys("Ounsaved<Esc>");
    nvim.model.reply([
        tool(
            "edit",
            json!({"path": nvim.workspace.join("a.txt"), "old_str": "two", "new_str": "2"}),
        ),
        tool("bash", json!({"command": "echo x > a.txt\n\u{1b}[2Krm b.txt"})),
        tool("teleport", json!({"to": "moon"})),
        tool("view", json!({"path": "b.txt", "view_range": [2, 3]})),
        tool(
            "apply_patch",
            json!("*** Begin Patch\n*** Update File: b.txt\n@@\n 2\n-3\n+4\n*** End Patch"),
        ),
    ]);
    nvim.ask("go");
    let entries = [
        "a.txt:3 edit: a.txt",
        "copilot-ask://chat/1:9 bash: echo x > a.txt\\n\\u{1b}[2Krm b.txt",
        "copilot-ask://chat/1:10 teleport: {\"to\":\"moon\"}",
        "b.txt:2 view: b.txt",
        "b.txt:3 apply_patch: b.txt",
    ];
    let expected = entries.map(|entry| format!("{entry} (passive mode runs no tools)")).join("\n");
    assert_eq!(nvim.eval("table.concat(quickfix(), '\\n')"), expected);
    assert_eq!(nvim.chat().matches("✗ Denied").count(), 5);
    assert_eq!(nvim.eval("vim.fn.getqflist({ title = 0 }).title"), "Copilot: denied tool calls");
    assert_eq!(nvim.eval("{ #vim.diagnostic.get(), vim.diagnostic.get(0)[1].lnum }"), "{ 1, 2 }");
    assert_eq!((nvim.read("a.txt"), nvim.has("b.txt")), ("one\ntwo\n".to_owned(), true));

    nvim.keys(":CopilotAsk /denied<CR>jj<CR>");
    assert_has!(nvim.eval("vim.fn.getline('.')"), "Denied teleport");
    nvim.keys(":cfirst<CR>");
    nvim.wait("vim.fn.getline('.') == 'two' and window('chat')");
    nvim.keys(":cnext<CR>");
    nvim.wait(
        "vim.fn.getline('.'):find('Denied bash') and #vim.fn.win_findbuf(buffer('chat')) == 1",
    );
    nvim.see("unsaved");
    nvim.command("cfirst | silent cdo redraw");
    assert_eq!(nvim.eval("#vim.diagnostic.get()"), "2");
}

#[test]
fn the_users_list_is_never_replaced_or_left() {
    let mut nvim = Nvim::new();
    let lists =
        "{ vim.fn.getqflist({ nr = '$' }).nr, vim.fn.getqflist({ title = 0 }).title, #quickfix() }";
    let make_own = "vim.fn.setqflist({}, ' ', { title = 'mine', items = { { text = 'x' } } })";
    nvim.lua(make_own);
    deny_a_command(&mut nvim, "first");
    assert_eq!(nvim.eval(lists), r#"{ 1, "mine", 1 }"#);

    nvim.say("/denied");
    nvim.see("bash: first");
    nvim.lua(make_own);
    deny_a_command(&mut nvim, "second");
    assert_eq!(nvim.eval(lists), r#"{ 3, "mine", 1 }"#);
    nvim.command("colder");
    assert_eq!(nvim.eval(lists), r#"{ 3, "Copilot: denied tool calls", 2 }"#);

    nvim.lua("vim.fn.setqflist({}, 'f')");
    nvim.say("/denied");
    assert_eq!(nvim.eval(lists), r#"{ 1, "Copilot: denied tool calls", 2 }"#);
}

#[test]
fn the_list_follows_the_current_chat_and_survives_a_wipe() {
    let mut nvim = Nvim::new();
    deny_a_command(&mut nvim, "first");
    nvim.lua("vim.cmd.bwipeout(buffer('chat'))");
    nvim.wait("not window('prompt')");
    nvim.ask("more");
    nvim.keys(":cfirst<CR>");
    nvim.wait("vim.fn.getline('.'):find('Denied bash: first')");
    nvim.say("/new");
    assert_eq!(nvim.eval("{ #quickfix(), status().denied }"), "{ 0, 0 }");
}

#[test]
fn a_jump_to_a_hidden_transcript_opens_the_chat_beside_the_file() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "my file");
    deny_a_command(&mut nvim, "first");
    nvim.keys(":CopilotAsk /toggle<CR>:CopilotAsk /denied<CR><CR>");
    nvim.wait("window('prompt') and vim.fn.getline('.'):find('Denied bash')");
    nvim.keys("q");
    nvim.see("my file");
}

#[test]
fn the_diagnostic_goes_once_the_user_has_changed_that_text() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "one\ntwo\n");
    nvim.model.reply([tool("edit", json!({"path": "a.txt", "old_str": "two", "new_str": "2"}))]);
    nvim.ask("go");
    nvim.keys("jccmine<Esc>:write<CR>");
    nvim.wait("#vim.diagnostic.get() == 0");
    assert_eq!(nvim.eval("vim.fn.getqflist()[1].lnum"), "2");
}

#[test]
fn an_entry_whose_buffer_was_wiped_leads_there_again() {
    let mut nvim = Nvim::new();
    nvim.write("a.txt", "one\n");
    nvim.model.reply([tool("view", json!({"path": "a.txt"}))]);
    nvim.ask("go");
    nvim.command("bwipeout a.txt");
    deny_a_command(&mut nvim, "ls");
    assert_has!(nvim.eval("quickfix()"), "a.txt:1 view", "bash: ls");
}
