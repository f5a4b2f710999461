use crate::prelude::*;

#[test]
fn the_command_line_is_plain_text() {
    let mut nvim = Nvim::new();
    let question = r#"/usr/bin/env fails | "why" 100% # \n?"#;
    nvim.turn(|nvim| nvim.keys(&format!(":CopilotAsk {question}<CR>")));
    assert!(nvim.model.last_prompt().ends_with(question));
}

#[test]
fn a_mistyped_command_suggests_one_and_keeps_the_text() {
    let mut nvim = Nvim::new();
    nvim.keys(":CopilotAsk /rerty<CR>");
    nvim.note("Unknown command /rerty. Did you mean /retry?");
    assert_eq!(nvim.draft(), "/rerty");
    nvim.say("/modle");
    nvim.note("Did you mean /model?");
}

#[test]
fn commands_complete_in_both_places() {
    let mut nvim = Nvim::new();
    nvim.keys(":CopilotAsk /tog<Tab><CR>");
    nvim.wait("window('chat')");
    nvim.keys(":CopilotAsk<CR>/conn<C-x><C-o>");
    assert_eq!(nvim.draft(), "/connect");
}

#[test]
fn new_chats_share_one_cli_and_nothing_else() {
    let mut nvim = Nvim::with_own_cli();
    nvim.ask("apples");
    let first = nvim.eval("status().session");
    nvim.turn(|nvim| nvim.command("CopilotAsk! quinces"));
    assert_lacks!(nvim.model.last_request(), "apples");
    nvim.ask("/new plums");
    assert_lacks!(nvim.model.last_request(), "quinces");
    assert_ne!(nvim.eval("status().session"), first);
    assert_eq!((nvim.clis().len(), nvim.eval("#vim.api.nvim_list_wins()")), (1, "3".to_owned()));
    assert_has!(nvim.eval("text('chat', 1)"), "apples");
}

#[test]
fn the_statusline_redraws_on_change() {
    let mut nvim = Nvim::new();
    nvim.command("set laststatus=3 statusline=[%{%v:lua.require'copilot-ask'.statusline()%}]");
    nvim.model.reply([tool("bash", json!({"command": "ls"}))]);
    nvim.model.reply([Step::Hold, text("done")]);
    nvim.say("go");
    nvim.see("[Copilot working · passive · scripted · 1 denied]");
    nvim.model.release();
    nvim.see("[Copilot connected · passive · scripted · 1 denied]");
}

#[test]
fn checkhealth_reports_each_part_and_names_fixes() {
    let mut nvim = Nvim::new();
    let report = |nvim: &mut Nvim| {
        nvim.command("checkhealth copilot-ask");
        nvim.lines()
    };
    let healthy = report(&mut nvim);
    assert_has!(&healthy, "OK Backend", "OK GitHub Copilot CLI 1.");
    assert_lacks!(healthy, "ERROR");
    nvim.setup("cli = { 'no-such-copilot' }");
    assert_has!(report(&mut nvim), "ERROR", "npm install -g @github/copilot");
}

#[test]
fn the_help_opens_and_covers_commands_options_keys_events_and_colours() {
    let mut nvim = Nvim::new();
    let help = std::fs::read_to_string(format!("{ROOT}/doc/copilot-ask.txt")).unwrap();
    nvim.write("plugin/doc/copilot-ask.txt", &help);
    nvim.command("set rtp+=plugin | helptags plugin/doc | help copilot-ask");
    nvim.see("Ask GitHub Copilot");
    nvim.ask("So that the status has its fields");
    let (schema, setting) = ("require('copilot-ask.config.schema').options", r"(?m)^ +NAME = ");
    let plugs = "vim.iter(vim.api.nvim_get_keymap('x')):fold({}, function(all, it)
        all[it.lhs:match('^<Plug>%((copilot.*)%)') or 'copilot-ask'] = true
        return all
      end)";
    for (entry, table) in [
        (r"(?m)^/NAME\s", "require('copilot-ask.commands').with_prompts()"),
        (setting, schema),
        (setting, &format!("{schema}.window")),
        (setting, &format!("{schema}.timeouts")),
        (r"`NAME`|\{ NAME = ", &format!("{schema}.provider")),
        (r"(?m)^NAME  +\S+  +[A-Z]", "require('copilot-ask.config').get().keys"),
        (r"\*<Plug>\(NAME\)\*", plugs),
        (r"(?m)^CopilotAskNAME  ", "require('copilot-ask.ui.highlights')"),
        (r"\*copilot-ask\.NAME\(\)\*", "require('copilot-ask')"),
        (r"(?m)^\t  (\w+, )*NAME\b", "status()"),
    ] {
        let names = nvim.eval(&format!("table.concat(vim.tbl_keys(({table})), ' ')"));
        assert!(names.contains(' '), "{table}");
        for name in names.split(' ') {
            let entry = regex::Regex::new(&entry.replace("NAME", name)).unwrap();
            assert!(entry.is_match(&help), "{entry}");
        }
    }
    let events =
        nvim.run("grep", &["-rohP", r#"pattern = "\KCopilotAsk\w+"#, &format!("{ROOT}/lua")]);
    assert!(events.contains("CopilotAskTurnEnd"));
    events.lines().for_each(|tag| assert!(help.contains(&format!("*{tag}*")), "{tag}"));
}

#[test]
fn setup_names_what_it_cannot_install() {
    let home = Home::new();
    let script =
        home.write("scripts/setup", std::fs::read(format!("{ROOT}/scripts/setup")).unwrap());
    for program in ["dirname", "uname", "cut", "grep"] {
        home.link(program, home.run("which", &[program]).trim());
    }
    let mut setup = home.command("/bin/bash");
    let output =
        setup.arg(script).args(["build", "run"]).env("PATH", &home.workspace).output().unwrap();
    assert!(!output.status.success());
    assert_has!(
        String::from_utf8_lossy(&output.stderr),
        "rustup",
        "libssl-dev",
        "nodejs",
        "micromamba"
    );
}

#[test]
fn a_command_beside_a_kept_question_leaves_it_there() {
    let mut nvim = Nvim::new();
    nvim.keys(":CopilotAsk<CR>my question<CR>/drop<C-s>");
    assert_eq!(nvim.draft(), "my question");
    nvim.keys("<Esc>O/connect<C-s>");
    assert_eq!((nvim.draft(), nvim.model.request_count()), ("my question".to_owned(), 0));
    nvim.keys("<Esc>o/mode read<C-s>");
    nvim.wait("status().mode == 'read'");
    assert_eq!((nvim.draft(), nvim.model.request_count()), ("my question".to_owned(), 0));
    // A program's text may end in anything.
    assert_has!(nvim.sent("Explain:\n/stop"), "Explain:\n/stop");
}
