//! A tool or a reference gives the whole and right result, or says what it lacks.

use crate::prelude::*;
use crate::run::run;

fn reading() -> Nvim {
    let mut nvim = Nvim::new();
    nvim.setup("mode = 'read', attach_buffer = false");
    nvim
}

#[test]
fn a_search_finds_any_encoding_size_and_column() {
    let mut nvim = reading();
    nvim.write("latin", b"un caf\xe9 noir\n");
    nvim.write(
        "utf16",
        [0xff, 0xfe]
            .into_iter()
            .chain("café\r\n".encode_utf16().flat_map(u16::to_le_bytes))
            .collect::<Vec<_>>(),
    );
    nvim.write("large", "filler line\n".repeat(450_000) + "café\n");
    nvim.write("wide", "x".repeat(5000) + " café " + &"y".repeat(5000));
    nvim.write("program", b"\0\x01caf\xc3\xa9");
    assert_has!(
        nvim.result(grep("café")),
        "large:450001:café\nlatin:1:un café noir\nutf16:1:café\nwide:1:[…]xx",
        "x café y",
        "yy[…]\n[Left out program: it is binary.]"
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs bubblewrap")]
fn a_search_names_a_folder_that_it_cant_read() {
    let home = Home::with_shared_cli();
    home.write("shut/a", "word");
    home.run("chmod", &["0", "shut"]);
    home.model.reply([grep("word")]);
    // Root reads anything, until it gives that up.
    let plain = ["--dev-bind", "/", "/", "--cap-drop", "ALL", env!("CARGO_BIN_EXE_copilot-ask")];
    home.run("bwrap", &[&plain[..], &["run", "--mode", "read", "go"]].concat());
    home.run("chmod", &["700", "shut"]);
    assert_eq!(home.model.messages("tool"), ["Nothing found.\n[Left out shut: it can't be read.]"]);
}

#[test]
fn a_diff_and_a_file_read_as_the_editor_shows_them() {
    let mut nvim = Nvim::new();
    nvim.write("latin", b"th\xe9\n");
    nvim.write("ends", "one\n");
    nvim.write("utf8", "thé\n");
    nvim.commit_all();
    nvim.write("latin", b"caf\xe9\n");
    nvim.write("ends", "one\r\n");
    nvim.write("utf8", "café\n");
    assert_has!(nvim.sent("#gitdiff"), "-one\n+one^M", "-thé\n+café", "-thé\n+café");
    run(&nvim, &["#file:latin"], "");
    assert_has!(nvim.model.last_prompt(), "\ncafé\n");
}

#[test]
fn a_line_that_the_cli_masks_can_be_edited() {
    let mut nvim = Nvim::agent("rules = { allow = { 'edit(**)' } }");
    nvim.write("a.js", "get({ Authorization: `Bearer ${token}` });\n");
    let seen = nvim.result(view("a.js")).replace("1. ", "");
    nvim.result(replace("a.js", &seen, &seen.replace("get", "post")));
    assert_eq!(nvim.read("a.js"), "post({ Authorization: `Bearer ${token}` });\n");
}

#[test]
fn nobody_is_asked_about_a_tool_that_doesnt_exist() {
    let mut nvim = Nvim::agent("");
    assert_has!(nvim.result(tool("report_intent", json!({"intent": "Looking"}))), "no such tool");
    assert_eq!(nvim.eval("status().denied"), "0");
}

#[test]
fn the_repositorys_settings_may_have_comments() {
    let mut nvim = Nvim::agent("");
    let hooks = json!({"userPromptSubmitted": [{"type": "command", "bash": "touch ran"}]});
    nvim.write(
        ".github/copilot/settings.json",
        format!("\u{feff}// Ours\r\n{{\"hooks\": {hooks},}}"),
    );
    nvim.result_after(view("."), "trust", "accept");
    assert!(nvim.has("ran"));
}

#[test]
fn prompt_files_work_as_in_vs_code() {
    let mut nvim = Nvim::new();
    nvim.write("docs/style.md", "THE STYLE");
    nvim.write(".github/prompts/near.md", "THE NEIGHBOUR");
    nvim.write(
        ".github/prompts/a.b.prompt.md",
        "---\rmodel: other\r---\rPort ${selection} of ${file} to ${input:language}.\r",
    );
    nvim.write(
        ".github/prompts/links.prompt.md",
        "Follow [it](../../docs/style.md) and #file:./near.md",
    );
    nvim.edit("src/a.py", "one\ntwo\n");
    nvim.assert_refused("/a.b", "needs an input. Add language=");
    nvim.turn(|nvim| nvim.command("2CopilotAsk /a.b Rust"));
    assert_has!(nvim.model.last_prompt(), "Port two of src/a.py to Rust.");
    assert_lacks!(nvim.model.last_prompt(), "model: other");
    let sent = nvim.sent("/links");
    ["THE STYLE", "THE NEIGHBOUR"].iter().for_each(|it| assert_has!(&sent, it));
}

#[test]
fn geminis_search_runs_past_many_ignored_files_and_a_secret_elsewhere() {
    let mut nvim = Nvim::new();
    nvim.setup("agent = 'gemini', mode = 'agent'");
    nvim.write(".gitignore", "built/\n");
    nvim.write("src/a.txt", "word");
    nvim.run("sh", &["-c", "mkdir built; cd built; seq 20000 | xargs touch"]);
    let search = |arguments| tool("grep_search", arguments);
    assert_has!(nvim.result(search(json!({"pattern": "word"}))), "a.txt");
    nvim.write("deploy/.env", "hush");
    assert_has!(nvim.result(search(json!({"pattern": "word", "dir_path": "src"}))), "a.txt");
    nvim.model.reply([search(json!({"pattern": "word"}))]);
    nvim.say("go");
    nvim.request("approval");
    assert_has!(nvim.eval("pending()[1]"), "deploy/.env");
}

#[test]
fn no_buffer_is_left_out_in_silence() {
    let home = Home::with_shared_cli();
    home.write("a", "text of a");
    home.write("b", "text of b");
    let mut nvim =
        Nvim::spawn(home, &["-u", &format!("{ROOT}/tests/support/init.lua"), "a", "b"], (120, 40));
    nvim.wait("vim.v.vim_did_enter == 1");
    assert_has!(nvim.sent("#buffers"), "text of a", "text of b");
    nvim.command("enew | call setline(1, 'pasted')");
    assert_lacks!(nvim.sent("hello"), "pasted");
    assert_has!(nvim.chat(), "#buffer sends it");
    assert_has!(nvim.sent("#buffer"), "pasted");
}

#[test]
fn a_tool_with_varargs_may_answer_later() {
    let run =
        "function(...) local done = select(2, ...); vim.schedule(function() done('late') end) end";
    let mut nvim = Nvim::agent(&format!(
        "rules = {{ allow = {{ 'tool(*)' }} }}, tools = {{ mine = {{ description = 'x', run = {run} }} }}"
    ));
    assert_eq!(nvim.result(tool("mine", json!({}))), "late");
}

#[test]
fn checkhealth_and_run_follow_the_users_set_up() {
    let mut home = Home::new();
    home.environment.insert("NVIM_APPNAME", "other".into());
    run(&home, &["hello"], "");
    assert!(home.has("../.local/state/other/copilot-ask") && !home.has("../.local/state/nvim"));
    let mut nvim = Nvim::start(home);
    nvim.setup("agent = 'gemini', cli = { 'no-such-copilot' }");
    nvim.command("checkhealth copilot-ask");
    assert_has!(nvim.lines(), "OK Gemini CLI");
    assert_lacks!(nvim.lines(), "ERROR");
}
