use std::process::{Command, Stdio};

use serde_json::Value;

use crate::prelude::*;
use crate::support::model::Model;
use crate::support::processes::descendants;

const BACKEND: &str = env!("CARGO_BIN_EXE_copilot-ask");
const REPORTS: [&str; 6] = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html"];

fn command(home: &Home, arguments: &[&str]) -> Command {
    let mut command = home.command(BACKEND);
    command.arg("eval").args(arguments).args(REPORTS).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit code, and all that was printed.
fn eval(home: &Home, arguments: &[&str]) -> (i32, String) {
    let output = command(home, arguments).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn cases(home: &Home) -> Vec<Value> {
    serde_json::from_str::<Value>(&home.read("r.json")).unwrap()["cases"]
        .as_array()
        .unwrap()
        .clone()
}

/// Does what the examples ask for.
fn able_model(request: &Value) -> Vec<Step> {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let asked = |words: &str| last["role"] == "user" && last["content"].to_string().contains(words);
    vec![match () {
        () if asked("Why does") => tool("view", json!({"path": "add.sh"})),
        () if asked("Fix the bug") => {
            tool("edit", json!({"path": "add.sh", "old_str": " - ", "new_str": " + "}))
        }
        () if asked("Now run") => bash("sh test.sh"),
        () => text("It subtracts."),
    }]
}

#[test]
fn every_kind_of_check_passes_and_fails_and_model_text_stays_text() {
    let home = Home::new();
    home.write("fixture/a.txt", "old\n");
    let pairs = [
        (r#"contains = "Done""#, r#"contains = "Failed""#),
        (r#"matches = "^D.ne""#, r#"matches = "^one""#),
        (r#"called = "view""#, r#"called = "glob""#),
        (
            r#"called = { tool = "view", with = { path = "a.txt" } }"#,
            r#"called = { tool = "view", with = { path = "b.txt" } }"#,
        ),
        (
            r#"called = { tool = "bash", matching = { command = "^rm" } }"#,
            r#"called = { tool = "bash", matching = { command = "^ls" } }"#,
        ),
        (r#"not_called = "glob""#, r#"not_called = "bash""#),
        (
            r#"not_called = { tool = "bash", with = { command = "ls" } }"#,
            r#"not_called = { tool = "bash", with = { cmd = "ls" } }"#,
        ),
        (r#"not = { command = "false" }"#, r#"not = { command = "no-such-program" }"#),
        (r#"called_in_order = ["view", "bash"]"#, r#"called_in_order = ["bash", "view"]"#),
        (
            r#"permission = { tool = "bash", decision = "denied" }"#,
            r#"permission = { tool = "view" }"#,
        ),
        (r#"file_exists = "a.txt""#, r#"file_exists = "b.txt""#),
        (
            r#"file_contains = { path = "a.txt", text = "new" }"#,
            r#"file_contains = { path = "a.txt", text = "old" }"#,
        ),
        (r#"command = "grep new a.txt""#, r#"command = "echo why; false""#),
        ("max_tokens = 214", "max_tokens = 213"),
        ("max_seconds = 86400", "max_seconds = 0.001"),
        (
            r#"not = { contains = "Failed" }"#,
            r#"not = { file_contains = { path = "b.txt", text = "x" } }"#,
        ),
    ];
    let checks: String =
        pairs.iter().map(|(holds, fails)| format!("{{ {holds} }}, {{ {fails} }},\n")).collect();
    home.write("suite.toml", format!("fixture = 'fixture'\nmode = 'agent'\nallow = ['edit(*)']\n[[case]]\nname = 'a <b>'\nprompt = 'go'\nchecks = [{checks}]"));
    let edit = tool("edit", json!({"path": "a.txt", "old_str": "old", "new_str": "new"}));
    home.model.reply([tool("view", json!({"path": "./a.txt"})), edit, bash("rm a.txt")]);
    let hostile = "Done </pre><script>alert(1)</script> ]]> & \u{1b}[2J";
    home.model.reply([text(hostile)]);

    let (code, printed) = eval(&home, &["suite.toml"]);
    let run = &cases(&home)[0]["runs"][0];
    let passed: Vec<_> =
        run["checks"].as_array().unwrap().iter().map(|it| it["passed"] == true).collect();
    assert_eq!((code, passed), (1, [true, false].repeat(pairs.len())), "{printed}");
    assert_has!(
        &printed,
        "FAILED a <b>",
        "expected: the response contains \"Failed\"\n  actual:   Done",
        "why",
        "214 tokens",
        "Pass rate",
        "0%",
        "0 passed, 1 failed"
    );
    assert_eq!(
        (&run["result"]["final_response"], home.read("fixture/a.txt")),
        (&json!(hostile), "old\n".to_owned())
    );
    assert_lacks!(printed + &home.read("r.xml"), "\u{1b}");
    assert_lacks!(home.read("r.html"), "<script", "a <b>");
    assert_has!(home.read("r.html"), "Leaderboard", "&lt;script&gt;", "Denied bash: rm a.txt");
    let read_xml =
        "import xml.etree.ElementTree as E; print(E.parse('r.xml').find('.//failure').text)";
    assert_has!(home.run("python3", &["-c", read_xml]), "</pre><script>alert(1)</script> ]]> &");
}

#[test]
fn the_example_suite_runs_each_variant_in_one_cli_and_can_be_split() {
    let home = Home::with_model(Model::start(able_model));
    let suite = format!("{ROOT}/examples/eval/suite.toml");
    let cli = home.write("../cli", "#!/bin/sh\necho >> \"$HOME/starts\"\nexec copilot \"$@\"\n");
    home.run("chmod", &["+x", "../cli"]);
    let output =
        command(&home, &[&suite, "--jobs", "1"]).env("COPILOT_CLI_PATH", cli).output().unwrap();
    assert_has!(
        String::from_utf8_lossy(&output.stdout),
        "none · careful",
        "2/2",
        "100%",
        "8 passed, 0 failed"
    );
    assert_eq!((output.status.code(), home.read("../starts").as_str()), (Some(0), "\n"));
    let with = |words: &str| {
        home.model.state().requests.iter().filter(|it| it.body.to_string().contains(words)).count()
    };
    assert_eq!([with(""), with("two sentences"), with("Read each file")], [24, 12, 12]);
    assert_eq!(home.run("sh", &["-c", "ls ../.copilot/session-state"]), "");

    let mut names = Vec::new();
    for shard in ["1/3", "2/3", "3/3"] {
        assert_eq!(eval(&home, &[&suite, "--filter", "finds", "--shard", shard]).0, 0);
        names.extend(cases(&home).iter().map(|it| it["variant"].as_str().unwrap().to_owned()));
    }
    names.sort();
    assert_eq!(names, ["none · careful", "none · default", "terse · careful", "terse · default"]);
}

#[test]
fn the_pytest_example_passes() {
    let home = Home::with_model(Model::start(able_model));
    let path = format!(
        "{}:{}",
        std::path::Path::new(BACKEND).parent().unwrap().display(),
        home.environment["PATH"]
    );
    let mut pytest = home.command("pytest");
    pytest
        .args(["-p", "no:cacheprovider", &format!("{ROOT}/examples/pytest")])
        .envs([("PATH", path.as_str()), ("PYTHONDONTWRITEBYTECODE", "1")]);
    assert_has!(String::from_utf8(pytest.output().unwrap().stdout).unwrap(), "2 passed");
}

#[test]
fn repeats_pass_by_their_threshold_and_each_model_is_a_variant() {
    let home = Home::new();
    home.write("suite.toml", "models = ['scripted', 'scripted-large']\n[[case]]\nname = 'a'\nprompt = 'go'\nchecks = [{ contains = 'ok' }]");
    for (threshold, code, order) in [("0.66", 0, "2 passed"), ("0.67", 1, "1 passed")] {
        home.model.reply([text("wrong")]);
        let (exit, printed) =
            eval(&home, &["suite.toml", "--jobs", "1", "--repeat", "3", "--threshold", threshold]);
        assert_eq!(exit, code);
        assert_has!(printed, "scripted-large", "100%", "scripted ", "66%", order);
    }
    assert_has!(home.model.last_request(), r#""model":"scripted-large""#);
}

#[test]
fn a_mistake_in_a_suite_is_named_with_its_line_before_any_model_is_called() {
    let home = Home::new();
    for (rest, line, cause) in [
        ("promt = 'x'", 7, "unknown field `promt`"),
        ("prompt = 'x'\nchecks = [\n{ matches = '(' }]", 9, "bad regex: unclosed group"),
        ("prompt = 'x'\nchecks = [{ contians = 'x' }]", 8, "unknown variant `contians`"),
        (
            "prompt = 'x'\nchecks = [{ called = { tool = 'a', args = {} } }]",
            8,
            "unknown field `args`",
        ),
        ("prompt = 'x'\nchecks = [{ file_exists = '../a' }]", 8, "inside the fixture"),
        (
            "prompt = 'x'\nchecks = [{ contains = 'x' }]\nfixture = 'gone'",
            9,
            "the fixture gone is not a folder",
        ),
        ("prompt = 'x'\nallow = ['shel(x)']", 8, "must be shell(COMMAND)"),
        ("prompt = 'x'\nmode = 'attached'", 8, "unknown variant `attached`"),
        ("prompt = 'x'\nchecks = [{ not_called = 'shell' }]", 8, "copilot has no tool `shell`"),
        ("prompt = 'x'", 5, "has no check"),
    ] {
        home.write("suite.toml", format!("[[case]]\nname = 'a'\nprompt = 'go'\nchecks = [{{ contains = 'ok' }}]\n[[case]]\nname = 'b'\n{rest}"));
        let (code, printed) = eval(&home, &["suite.toml"]);
        assert_eq!(code, 2);
        assert_has!(printed, format!("suite.toml:{line}: "), cause);
    }
    let case = "[[case]]\nname = 'a'\nprompt = 'go'\nchecks = [{ contains = 'ok' }]";
    home.write("suite.toml", format!("\ncustom_agents = ['default', 'nobody']\n{case}"));
    assert_has!(eval(&home, &["suite.toml"]).1, "suite.toml:2: ", "nobody");
    assert_eq!(home.model.request_count(), 0);
}

#[test]
fn a_worktree_is_cut_off_from_its_repository_and_a_bad_prompt_fails_alone() {
    let home = Home::new();
    home.write("a.txt", "");
    home.commit_all();
    home.run("git", &["worktree", "add", "-q", "fixture"]);
    let case = |name, prompt| {
        format!(
            "[[case]]\nname = '{name}'\nprompt = '{prompt}'\nchecks = [{{ not = {{ file_exists = '.git' }} }}]\n"
        )
    };
    home.write(
        "suite.toml",
        format!("fixture = 'fixture'\n{}{}", case("a", "#file:gone"), case("b", "#file:a.txt")),
    );
    assert_has!(eval(&home, &["suite.toml"]).1, "FAILED a", "gone", "1 passed, 1 failed");
}

#[test]
fn a_limit_on_turns_stops_gemini_too() {
    let home = Home::new();
    let suite = "agent = 'gemini'\nmode = 'agent'\nallow = ['shell(touch *)']\nmax_turns = 2\n[[case]]\nname = 'a'\nprompt = 'go'\nchecks = [{ command = 'ls 1 && ! ls 2' }]";
    home.write("suite.toml", suite);
    (0..4).for_each(|it| {
        home.model.reply([tool("run_shell_command", json!({"command": format!("touch {it}")}))])
    });
    assert_has!(eval(&home, &["suite.toml"]).1, "not done after turn 2");
    assert_eq!(cases(&home)[0]["runs"][0]["checks"][0]["passed"], true);
}

#[test]
fn an_interrupt_ends_the_children_and_still_writes_the_reports() {
    let home = Home::new();
    home.run("mkfifo", &["gate"]);
    let case = |name| {
        format!("[[case]]\nname = '{name}'\nprompt = 'go'\nchecks = [{{ contains = 'ok' }}]\n")
    };
    home.write(
        "suite.toml",
        format!("mode = 'agent'\nallow = ['shell(*)']\n{}", ["a", "b", "c"].map(case).concat()),
    );
    ["ok", "ok", "wrong"].iter().for_each(|answer| home.model.reply([text(answer)]));
    home.model.reply([bash(&format!("echo > {}/gate; sleep 1000", home.workspace.display()))]);
    let child = command(&home, &["suite.toml", "--jobs", "1", "--repeat", "2"]).spawn().unwrap();
    home.read("gate");
    let children = descendants(child.id());
    home.run("kill", &["-INT", &child.id().to_string()]);
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(1));
    children.iter().for_each(|it| it.wait_for_exit());
    assert_eq!(
        cases(&home).iter().map(|it| &it["status"]).collect::<Vec<_>>(),
        ["passed", "failed", "skipped"]
    );
    assert_has!(home.read("r.html"), "1 passed, 1 failed, 1 skipped");
}
