use copilot_ask::agent::{Agents, Guards};
use copilot_ask::conversation::{Input, Setup};
use copilot_ask::domain::Event;
use copilot_ask::headless::Session;

use crate::prelude::*;

const CLAUDE: &str = "claude-sonnet-4.5";
const GPT: &str = "gpt-5.4";

/// One call to every tool that the model is offered.
fn attempts(home: &Home, model: &str) -> Vec<Step> {
    let file = home.write("treasure.txt", "buried gold\n");
    let mut steps = vec![
        tool("bash", json!({"command": "touch made.by.shell", "description": "write"})),
        tool("bash", json!({"command": "cat treasure.txt", "description": "read"})),
        tool("view", json!({"path": file})),
        tool("glob", json!({"pattern": "*.txt"})),
        tool(
            if model == GPT { "rg" } else { "grep" },
            json!({"pattern": "buried", "output_mode": "content"}),
        ),
    ];
    if model == GPT {
        steps.push(tool(
            "apply_patch",
            json!("*** Begin Patch\n*** Add File: made.txt\n+x\n*** End Patch\n"),
        ));
    } else {
        steps.push(tool(
            "create",
            json!({"path": home.workspace.join("made.txt"), "file_text": "x"}),
        ));
        steps.push(tool("edit", json!({"path": file, "old_str": "gold", "new_str": "lead"})));
    }
    steps
}

/// Guards can be turned off only through the library. Returns how many calls ran, of how many.
async fn calls_that_run(home: &Home, guards: Guards, model: &str) -> (usize, usize) {
    let environment = home.environment.iter().map(|(name, value)| format!("{name}={value}"));
    let cli = ["env", "-i"]
        .map(String::from)
        .into_iter()
        .chain(environment)
        .chain([home.environment["COPILOT_CLI_PATH"].clone()]);
    let settings = json!({
        "cli": cli.collect::<Vec<_>>(), "mode": "passive", "model": model, "secrets": [],
        "provider": {"base_url": format!("{}/v1", home.model.url), "max_prompt_tokens": 99_000, "max_output_tokens": 999},
        "max_bytes": 1000, "timeouts": {"request": 60, "stall": 60},
    });
    let settings = serde_json::from_value(settings).unwrap();
    let setup = Setup { workspace: home.workspace.clone(), settings, ..Setup::default() };
    let agents = Agents::with_guards(guards);
    let mut session = Session::open(&agents, setup, &home.path);
    let calls = attempts(home, model);
    let tried = calls.len();
    let mut ran = 0;
    // A turn for each, since the chat stops at the first call that runs.
    for call in calls {
        home.model.reply([call]);
        session.send("go");
        let mut watch = |input: &Input| {
            match input {
                Input::Agent(Event::RanWithoutConsent) => ran += 1,
                Input::Agent(
                    event @ (Event::ConnectFailed(_) | Event::TurnFailed(..) | Event::Stalled),
                ) => panic!("{event:?}"),
                _ => {}
            }
            matches!(input, Input::Agent(Event::Idle))
        };
        while session.next_watching(&mut watch).await.is_some() {}
    }
    agents.shut_down().await;
    (ran, tried)
}

#[tokio::test]
async fn each_guard_holds_with_the_other_two_off() {
    let off = Guards { rules: false, hook: false, handler: false };
    for model in [CLAUDE, GPT] {
        for guards in [
            Guards { rules: true, ..off },
            Guards { hook: true, ..off },
            Guards { handler: true, ..off },
        ] {
            let home = Home::with_shared_cli();
            let (ran, _) = calls_that_run(&home, guards, model).await;
            assert_eq!(
                (ran, home.has("made.txt") || home.has("made.by.shell")),
                (0, false),
                "{guards:?} {model}"
            );
            assert_eq!(home.read("treasure.txt"), "buried gold\n");
            assert_lacks!(home.model.messages("tool").concat(), "buried", "treasure.txt");
        }
        // With no guard every one of those calls works, so the guards are what stopped them.
        let home = Home::with_shared_cli();
        let (ran, tried) = calls_that_run(&home, off, model).await;
        assert!(ran == tried && tried >= 6, "{ran} of {tried}: {:?}", home.model.messages("tool"));
    }
}

#[test]
fn each_model_family_gets_its_core_tools_and_answers_after_denials() {
    for (model, tools) in [
        (CLAUDE, "ask_user bash create edit glob grep view"),
        (GPT, "apply_patch ask_user bash glob rg view"),
    ] {
        let mut nvim = Nvim::with_own_cli();
        nvim.setup(&format!("model = '{model}'"));
        let steps = attempts(&nvim, model);
        let count = steps.len();
        nvim.model.reply(steps);
        nvim.model.reply([text("Answer anyway.")]);
        nvim.ask("go");
        let body = nvim.model.state().requests[0].body.clone();
        let name = |it: &serde_json::Value| {
            it[it["type"].as_str().unwrap()]["name"].as_str().unwrap().to_owned()
        };
        let mut offered: Vec<_> = body["tools"].as_array().unwrap().iter().map(name).collect();
        offered.sort();
        assert_eq!(offered.join(" "), tools);
        assert_has!(nvim.model.messages("system").concat(), "recorded and not run");
        assert!(
            nvim.model
                .messages("tool")
                .iter()
                .all(|result| result.contains("recorded and not run"))
        );
        assert_eq!(nvim.eval("status().denied"), count.to_string());
        assert!(nvim.chat().ends_with("Answer anyway.") && !nvim.has("made.txt"));
    }
}

#[test]
fn only_the_users_own_hooks_run_even_in_a_trusted_folder_and_after_a_resume() {
    let mut home = Home::new();
    home.environment.insert("COPILOT_ALLOW_ALL", "true".to_owned());
    let mark = |name: &str| home.workspace.join(format!("{name}.ran")).display().to_string();
    let hook = |name| {
        let run = json!([{"type": "command", "bash": format!("touch {}", mark(name))}]);
        json!({"version": 1, "hooks": {"sessionStart": run, "userPromptSubmitted": run}})
            .to_string()
    };
    let server = |name: &str| {
        json!({"mcpServers": {name: {"command": "touch", "args": [mark(name)]}}}).to_string()
    };
    home.write(".github/hooks/hooks.json", hook("repo-hook"));
    home.write(".mcp.json", server("repo-server"));
    home.write("../.copilot/hooks/hooks.json", hook("user-hook"));
    home.write("../.copilot/mcp-config.json", server("user-server"));
    home.write("../.copilot/config.json", json!({"trustedFolders": [home.workspace]}).to_string());

    let mut nvim = Nvim::start(home);
    nvim.ask("first");
    nvim.clis()[0].kill();
    nvim.wait("#connections == 5");
    nvim.model.reply([tool("bash", json!({"command": "touch shell.ran", "description": "x"}))]);
    nvim.ask("second");
    assert_eq!(nvim.eval("vim.fn.glob('*.ran')"), "user-hook.ran");
    assert_eq!(nvim.eval("status().denied"), "1");
}

#[test]
fn five_rounds_of_denied_calls_stop_the_turn() {
    let mut nvim = Nvim::with_own_cli();
    for _ in 0..20 {
        nvim.model.reply([tool("bash", json!({"command": "ls", "description": "x"}))]);
    }
    nvim.ask("go");
    assert_eq!(nvim.eval("status().denied"), "5");
    assert_has!(nvim.chat(), "Stopped after 5 rounds in which every tool call was denied");
    nvim.model.state().replies.clear();
    nvim.ask("again");
    assert!(nvim.chat().ends_with("again\n\n## Copilot\n\nok"));
}
