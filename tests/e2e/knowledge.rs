//! Skills, instructions and the CLI's prompts reach the model as they do in the terminal.

use crate::prelude::*;

fn skill(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n---\n{body}\n")
}

#[test]
fn skills_are_offered_and_callable_and_pull_in_no_secret() {
    let mut nvim = Nvim::with_own_cli();
    nvim.write(".env", "hush");
    nvim.write(".github/skills/deploy/SKILL.md", skill("deploy", "Ship it. #secret:.env @.env"));
    nvim.write("../.copilot/skills/mine/SKILL.md", skill("mine", "My way."));
    nvim.write("../far/SKILL.md", skill("far", "From outside."));
    nvim.link(".github/skills/far", "../../../far");
    assert_has!(nvim.sent("/deploy to staging"), "Ship it.", "to staging");
    assert_has!(nvim.sent("/init"), "copilot-instructions.md");
    nvim.say("/mode read");
    assert_has!(nvim.result(tool("skill", json!({"skill": "mine"}))), "My way.");
    for name in ["deploy", "mine"] {
        assert_has!(nvim.model.messages("system").concat(), format!("About {name}"));
    }
    assert_lacks!(nvim.model.everything(), "hush", "About far", "From outside");
}

#[test]
fn instructions_arrive_when_they_do_in_the_terminal() {
    let mut home = Home::new();
    home.environment
        .insert("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", home.path.join("extra").display().to_string());
    let marks = ["ROOT", "FENCED", "RULE", "EXCLUDED", "PYTHON", "NESTED", "EXTRA"];
    for (name, text) in [
        ("AGENTS.md", "ROOT-MARK\n```\n@fenced.md\n```"),
        ("CLAUDE.md", "ROOT-MARK\n```\n@fenced.md\n```"),
        ("fenced.md", "FENCED-MARK"),
        (".claude/rules/a.md", "RULE-MARK"),
        (
            ".github/instructions/a.instructions.md",
            "---\nexcludeAgent: [\"coding-agent\"]\n---\nEXCLUDED-MARK",
        ),
        (".github/instructions/b.instructions.md", "---\napplyTo: \"**/*.py\"\n---\nPYTHON-MARK"),
        ("sub/AGENTS.md", "NESTED-MARK"),
        ("../extra/a.instructions.md", "EXTRA-MARK"),
        ("sub/a.py", "x = 1"),
    ] {
        home.write(name, text);
    }
    let counts = |request: String| marks.map(|it| request.matches(&format!("{it}-MARK")).count());
    home.run("copilot", &["-p", "go", "--no-auto-update"]);
    let control = counts(home.model.last_request());
    assert_eq!(control, [1, 0, 1, 0, 0, 0, 1]);
    let mut nvim = Nvim::start(home);
    nvim.setup("mode = 'read'");
    nvim.ask("go");
    assert_eq!(counts(nvim.model.last_request()), control);
    nvim.result(view("sub/a.py"));
    nvim.result(view("sub/a.py"));
    assert_eq!(counts(nvim.model.last_request()), [1, 0, 1, 0, 1, 1, 1]);

    nvim.command("edit sub/a.py");
    nvim.ask("/new what is this?");
    nvim.ask("and this?");
    assert_eq!(counts(nvim.model.last_request()), [1, 0, 1, 0, 1, 1, 1]);
}

#[test]
fn the_system_prompt_describes_no_tool_that_cannot_run() {
    let mut nvim = Nvim::new();
    nvim.ask("go");
    assert_lacks!(
        nvim.model.messages("system").concat(),
        "read_bash",
        "sub-agent",
        "Chain related",
        "command-line interface"
    );
    nvim.say("/mode agent");
    nvim.ask("go");
    assert_has!(nvim.model.messages("system").concat(), "read_bash");
}
