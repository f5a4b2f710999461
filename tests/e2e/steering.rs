//! `/steer`, `/plan`, `/tasks` and `/mcp`, and subagents in the background.

use crate::prelude::*;
use crate::support::model::Model;

#[test]
fn steering_reaches_the_turn_that_runs() {
    let mut nvim = Nvim::agent("rules = { allow = { 'shell(*)' } }");
    nvim.run("mkfifo", &["../gate"]);
    nvim.model.reply([bash("echo started; cat ../gate")]);
    nvim.model.reply([text("Changing course.")]);
    nvim.say("go");
    nvim.wait("text('chat'):find('\\n  started')");
    nvim.turn(|nvim| nvim.keys(":CopilotAsk<CR>use tabs<M-s>"));
    assert_eq!((nvim.model.last_prompt().as_str(), nvim.eval("turns").as_str()), ("use tabs", "1"));
    assert_has!(nvim.chat(), "/steer use tabs", "Changing course.");

    nvim.model.reply([text("Half"), Step::Hold]);
    nvim.model.reply([text("With spaces.")]);
    nvim.say("go on");
    nvim.see("Half");
    nvim.say("/steer or spaces");
    nvim.see("/steer or spaces");
    nvim.model.release();
    nvim.see("With spaces.");
}

#[test]
fn a_plan_only_reads_and_can_be_changed_rejected_or_approved() {
    for mode in ["passive", "agent"] {
        let mut nvim = Nvim::new();
        nvim.setup(&format!("mode = '{mode}', rules = {{ allow = {{ 'shell(*)', 'edit(**)' }} }}"));
        nvim.write("a.txt", "apples\n");
        nvim.model.reply([view("a.txt"), replace("a.txt", "apples", "pears"), bash("touch ran")]);
        nvim.model.reply([text("1. Change a.txt")]);
        nvim.say("/plan use pears");
        assert_has!(nvim.request("question"), "Carry this plan out?");
        assert_has!(nvim.model.messages("tool")[0], "apples");
        assert_eq!((nvim.read("a.txt"), nvim.has("ran")), ("apples\n".to_owned(), false));
        nvim.turn(|nvim| nvim.answer("plums instead"));
        assert_has!(nvim.model.last_prompt(), "whole plan again", "plums instead");
        nvim.request("question");
        nvim.answer("reject");
        nvim.see("not carried out");
        assert_eq!(nvim.eval("status().mode"), mode);

        nvim.ask("/plan use pears");
        nvim.request("question");
        nvim.model.reply([replace("a.txt", "apples", "pears")]);
        nvim.turn(|nvim| nvim.answer("approve"));
        assert_eq!(
            (nvim.read("a.txt"), nvim.eval("status().mode")),
            ("pears\n".to_owned(), "agent".to_owned())
        );
    }
}

#[test]
fn a_server_outlives_the_stop_of_another_answer_until_tasks_stops_it() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("rules = { allow = { 'shell(*)' } }");
    let find = |nvim: &Nvim, command: &str| {
        crate::support::processes::descendants(nvim.process.id())
            .into_iter()
            .find(|it| it.command.starts_with(command))
    };
    nvim.result(tool(
        "bash",
        json!({"command": "sleep 8801", "description": "x", "mode": "async"}),
    ));
    nvim.model.reply([bash("echo started; sleep 8802")]);
    nvim.say("go");
    nvim.wait("text('chat'):find('\\n  started')");
    let (server, own) = (find(&nvim, "sleep 8801").unwrap(), find(&nvim, "sleep 8802"));
    nvim.turn(|nvim| nvim.say("/stop"));
    own.iter().for_each(|it| it.wait_for_exit());
    nvim.ask("still there?");
    assert!(!server.has_exited());
    nvim.say("/tasks");
    assert_eq!(nvim.pick("sleep"), "command   sleep 8801");
    server.wait_for_exit();
}

#[test]
fn a_subagent_in_the_background_asks_as_any_other() {
    let script = |request: &serde_json::Value| {
        let all = request["messages"].as_array().unwrap();
        let is_subagent = all[1]["content"].to_string().contains("SUBTASK");
        let task = json!({"agent_type": "general-purpose", "name": "n", "description": "d", "prompt": "SUBTASK", "mode": "background"});
        match (is_subagent, all.len()) {
            (true, 2) => vec![Step::Hold, bash("touch made")],
            (true, _) => vec![text("Made it.")],
            (false, 2) => vec![tool("task", task)],
            (false, _) if request.to_string().contains("Made it.") => vec![text("It is done.")],
            (false, _) => vec![text("It has begun.")],
        }
    };
    let mut nvim = Nvim::start(Home::with_model(Model::start(script)))
        .in_agent_mode("rules = { allow = { 'tool(task)' } }");
    nvim.say("go");
    nvim.see("It has begun.");
    nvim.say("/tasks");
    nvim.wait("picker and picker.labels[1] == 'subagent  d'");
    nvim.model.release();
    assert_has!(nvim.request("approval"), "touch made");
    nvim.answer("once");
    nvim.see("It is done.");
    assert!(nvim.has("made"));
    assert_has!(nvim.chat(), "Ran task: d\n  ✓ Ran bash: touch made");
}

#[test]
fn mcp_shows_each_server_with_its_tools() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("");
    nvim.write("../.copilot/mcp-config.json", mcp_config("mine", &nvim.path.join("ran")));
    nvim.ask("hello");
    nvim.say("/mcp");
    nvim.see("mine: connected");
    assert!(nvim.lines().lines().count() > 1);
}
