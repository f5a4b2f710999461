//! The ways to add context beside `#file`.

use crate::prelude::*;

#[test]
fn files_are_added_from_a_picker_a_command_or_lua_and_go_once() {
    let mut nvim = Nvim::new();
    for name in ["picked", "named one", "from_lua", "dropped", ".env"] {
        nvim.write(format!("src/{name}"), format!("text of {name}"));
    }
    nvim.say("/add src/dropped");
    nvim.say("/drop");
    nvim.say("/add");
    assert_has!(nvim.pick("picked"), "src/from_lua");
    nvim.say("/add src/named one");
    nvim.lua(
        "require('copilot-ask').add({ 'src/from_lua', vim.fn.getcwd() .. '/src/.env', 'missing' })",
    );
    nvim.note("Can't add missing");
    nvim.see("+ picked + named one");
    nvim.assert_refused("#file:nowhere", "no such file");
    let prompt = nvim.sent("q");
    assert_has!(&prompt, "text of picked", "text of named one", "text of from_lua");
    assert_lacks!(prompt, "dropped", "text of .env");
    assert_lacks!(nvim.sent("q"), "text of");
}

#[test]
fn a_folder_a_symbol_and_a_bare_name_are_found() {
    let mut nvim = Nvim::new();
    nvim.write(".gitignore", "*.log\n");
    nvim.write("app/cli.py", "LIMIT = 3\n\nclass Cli:\n    def run(self):\n        return 'ours'\n\ndef run():\n    return 'free'\n");
    nvim.write("app/deep/util.py", "deep = 1\n");
    nvim.write("lib/util.py", "other = 1\n");
    for (name, content) in [("app/x.log", "hush"), ("app/.env", "A=hush"), ("app/x.bin", "hush\0")]
    {
        nvim.write(name, content);
    }
    assert_has!(nvim.sent("(#folder:app)"), "class Cli", "deep = 1");
    let prompt = nvim.sent("#symbol:Cli.run, #symbol:LIMIT?");
    assert_has!(&prompt, "app/cli.py, lines 4-5", "'ours'", "LIMIT = 3");
    assert_lacks!(prompt, "'free'");
    assert_has!(nvim.sent("#file:cli.py:8"), "app/cli.py", "'free'");
    assert_lacks!(nvim.model.last_request(), "hush");
    nvim.assert_refused("#file:util.py", "2 files have that name");
    nvim.assert_refused("#symbol:nothing", "no file of the workspace defines that");
    nvim.assert_refused("#folder:none", "no such folder");
    nvim.ask("#diagnostic");
    nvim.note("Did you mean #diagnostics?");
}

#[test]
fn a_diff_has_untracked_files_and_can_start_at_any_revision() {
    let mut nvim = Nvim::new();
    for version in ["first\n", "second\n"] {
        nvim.write("a.txt", version);
        nvim.commit_all();
    }
    nvim.write("new file.txt", "fresh\n");
    nvim.write("secrets.json", "{\"a\": \"hush\"}");
    assert_has!(nvim.sent("#gitdiff"), "+++ b/new file.txt", "+fresh");
    assert_has!(
        nvim.sent("see #gitdiff:HEAD~1."),
        "changes since HEAD~1",
        "-first\n+second",
        "+fresh"
    );
    assert_lacks!(nvim.sent("#gitdiff:HEAD~1..HEAD"), "fresh");
    assert_lacks!(nvim.model.last_request(), "hush");
    nvim.assert_refused("#gitdiff:--output=x", "a revision, as in");
    nvim.assert_refused("#gitdiff:nowhere", "no such revision");
}

#[test]
fn the_clipboards_image_is_attached() {
    let mut nvim = Nvim::new();
    let program = nvim.write("../bin/wl-paste", "#!/bin/sh\ncat clipboard\n");
    nvim.run("chmod", &["+x", program.to_str().unwrap()]);
    nvim.lua(&format!("vim.env.PATH = '{}:' .. vim.env.PATH", program.parent().unwrap().display()));
    nvim.write("clipboard", "only text");
    nvim.say("/paste");
    nvim.note("holds no image");
    nvim.write("clipboard", std::fs::read(format!("{ROOT}/doc/review.png")).unwrap());
    nvim.say("/paste");
    nvim.see("+ clipboard-1.png");
    nvim.ask("what is this?");
    assert_has!(nvim.model.last_request(), "data:image/");
}

#[test]
fn completion_is_fuzzy_and_knows_arguments_and_references_are_highlighted() {
    let mut nvim = Nvim::new();
    nvim.write("src/flask/cli.py", "");
    nvim.write("clients/x", "");
    for (typed, expected) in [
        ("[#file:cli", r#"{ "[#file:clients/", "[#file:clients/x", "[#file:src/flask/cli.py" }"#),
        ("(#folder:flk", r#"{ "(#folder:src/flask/" }"#),
        ("#dgn", r##"{ "#diagnostics" }"##),
        ("/mode a", r#"{ "agent", "auto" }"#),
        ("/agent g", r#"{ "gemini" }"#),
        ("/add sfcli", r#"{ "src/flask/cli.py" }"#),
    ] {
        let found = nvim.eval(&format!("vim.fn.getcompletion('CopilotAsk {typed}', 'cmdline')"));
        assert_eq!(found, expected);
    }
    nvim.keys(":CopilotAsk<CR>`#buffers` or [#file:fcli<C-x><C-o>");
    nvim.see("[#file:src/flask/cli.py");
    nvim.keys("]<Esc>");
    nvim.assert_highlight("#file:src/flask/cli.py", "CopilotAskReference");
    nvim.assert_highlight("#buffers", "CopilotAskCode");
}

#[test]
fn a_users_prompt_can_be_described_and_be_a_function() {
    let mut nvim = Nvim::new();
    nvim.edit("a.lua", "one\ntwo\n");
    nvim.setup("prompts = { broken = function() end, port = { description = 'Port it', prompt = function(it)
        return ('From %s to %s: %s'):format(vim.bo[it.buf].filetype, it.args, it.selection) end } }");
    nvim.turn(|nvim| nvim.command("2CopilotAsk /port go"));
    assert_has!(nvim.model.last_prompt(), "From lua to go: two");
    nvim.assert_refused("/broken", "must return a text");
    nvim.keys(":CopilotAsk<CR>/po<C-x><C-o>");
    assert_has!(nvim.eval("require('copilot-ask.ui.completion').omnifunc(0, '')"), "Port it");
}
