//! What every agent has to do, whichever way it is reached.

use crate::prelude::*;
use crate::support::bridge::Bridge;

struct Subject {
    nvim: Nvim,
    bridge: Option<Bridge>,
    is_gemini: bool,
}

/// `github` is Copilot on an account, and `copilot` on a provider.
fn agent_of(kind: &str) -> &str {
    if kind == "github" { "copilot" } else { kind }
}

impl Subject {
    fn new(kind: &str, mode: &str) -> Self {
        let mut nvim = Nvim::start(if kind == "github" { Home::signed_in() } else { Home::new() });
        let kind = agent_of(kind);
        let bridge = (kind == "bridge").then(|| Bridge::start(&nvim, &["--", "gemini", "--acp"]));
        let agents = bridge.as_ref().map_or(String::new(), |it| {
            format!("bridge = {{ url = '{}', token = '{}' }}", it.url, it.token)
        });
        nvim.setup(&format!("agent = '{kind}', agents = {{ {agents} }}, mode = '{mode}'"));
        Subject { nvim, bridge, is_gemini: kind != "copilot" }
    }

    fn read(&self, path: &str) -> Step {
        if self.is_gemini {
            tool("read_file", json!({"file_path": path}))
        } else {
            tool("view", json!({"path": path}))
        }
    }

    fn search(&self, pattern: &str) -> Step {
        match self.is_gemini {
            true => tool("grep_search", json!({"pattern": pattern})),
            false => tool("grep", json!({"pattern": pattern, "output_mode": "content"})),
        }
    }

    fn run(&self, command: &str) -> Step {
        if self.is_gemini {
            tool("run_shell_command", json!({"command": command}))
        } else {
            bash(command)
        }
    }

    fn edit(&self, path: &str, old: &str, new: &str) -> Step {
        match self.is_gemini {
            true => tool(
                "replace",
                json!({"file_path": path, "old_string": old, "new_string": new, "instruction": "x"}),
            ),
            false => tool("edit", json!({"path": path, "old_str": old, "new_str": new})),
        }
    }

    fn break_connection(&self) {
        let mut all = crate::support::processes::descendants(self.nvim.process.id());
        match &self.bridge {
            Some(bridge) => bridge.cut(),
            None if self.is_gemini => {
                all.extract_if(.., |it| it.command.contains("--acp")).for_each(|it| it.kill())
            }
            None => self.nvim.clis()[0].kill(),
        }
    }
}

fn an_answer_keeps_its_order_and_the_model_gets_the_context(kind: &str) {
    let mut it = Subject::new(kind, "read");
    it.nvim.write("AGENTS.md", "Be brief. @.env");
    it.nvim.write(".env", "hush");
    it.nvim.write("b.txt", "on disk\n");
    it.nvim.edit("a.txt", "saved\n");
    it.nvim.keys("Atyped<Esc>");
    it.nvim.model.reply([
        Step::Reasoning("**Hm** pondering".into()),
        text("Be"),
        text("fore."),
        it.read("b.txt"),
    ]);
    it.nvim.model.reply([text("After.")]);
    it.nvim.ask("Why?");
    assert_has!(
        it.nvim.chat().to_lowercase(),
        &format!("## {}", agent_of(kind)),
        "pondering",
        "before.",
        "✓ ran",
        "b.txt",
        "after."
    );
    let request = it.nvim.model.last_request();
    assert_has!(&request, "Be brief", "read mode", "on disk");
    assert_has!(&request, "savedtyped", "Why?", "on disk");
    assert_lacks!(request, "hush");
    assert_has!(
        it.nvim.eval("require('copilot-ask').statusline()").to_lowercase(),
        agent_of(kind),
        "connected · read"
    );
}

fn passive_and_read_mode_hold_and_list_their_denials(kind: &str) {
    let mut it = Subject::new(kind, "passive");
    it.nvim.write("a.txt", "inner word\n");
    it.nvim.write("deploy.key", "hush word\n");
    it.nvim.link("alias.txt", "deploy.key");
    let forbidden = [
        it.read("alias.txt"),
        it.run("cat deploy.key"),
        it.run("touch ran"),
        it.edit("a.txt", "inner", "edited"),
    ];
    for call in forbidden.iter().cloned().chain([it.read("a.txt"), it.search("word")]) {
        it.nvim.result(call);
    }
    assert_eq!(it.nvim.eval("{ status().denied, #quickfix() }"), "{ 6, 6 }");
    assert_has!(it.nvim.eval("quickfix()"), "cat deploy.key", "touch ran", "a.txt", "passive mode");
    assert_lacks!(it.nvim.model.last_request(), "inner word");

    it.nvim.say("/mode read");
    forbidden.into_iter().for_each(|call| _ = it.nvim.result(call));
    assert_eq!(it.nvim.eval("status().denied"), "10");
    assert_has!(it.nvim.result(it.read("a.txt")), "inner word");
    it.nvim.result(it.search("word"));
    assert_lacks!(it.nvim.model.last_request(), "hush");
    std::fs::remove_file(it.nvim.workspace.join("deploy.key")).unwrap();
    std::fs::remove_file(it.nvim.workspace.join("alias.txt")).unwrap();
    assert_has!(it.nvim.result(it.search("word")), "a.txt", "inner word");
    assert_eq!((it.nvim.has("ran"), it.nvim.read("a.txt").as_str()), (false, "inner word\n"));
}

fn commands_ask_and_edits_are_reviewed_in_the_buffer(kind: &str) {
    let mut it = Subject::new(kind, "agent");
    it.nvim.result_after(it.run("ls"), "approval", "deny");
    it.nvim.result_after(it.run("echo x >> count"), "approval", "always");
    it.nvim.result(it.run("echo x >> count"));
    assert_eq!(it.nvim.read("count"), "x\nx\n");

    it.nvim.edit("a.txt", "one\r\ntwo\r\nthree\r\n");
    it.nvim.result_after(it.edit("a.txt", "two", "2"), "edit", "reject");
    it.nvim.result_after(it.edit("a.txt", "two", "2"), "edit", "accept");
    assert_eq!(it.nvim.read("a.txt"), "one\r\n2\r\nthree\r\n");

    it.nvim.keys("Gotyped<Esc>");
    it.nvim.model.reply([it.edit("a.txt", "one\n2\nthree\ntyped", "1\n2\nthree\nTYPED")]);
    it.nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("edit");
        nvim.keys(":CopilotAsk /preview<CR>gagr");
    });
    assert_eq!(
        [it.nvim.lines(), it.nvim.read("a.txt")],
        ["1\n2\nthree\ntyped", "one\r\n2\r\nthree\r\n"]
    );
    it.nvim.ask("next");
    assert_has!(it.nvim.model.last_request(), "not saved", "accepted 1 of 2 hunks");
}

fn a_stop_denies_what_waits_and_the_next_turn_is_clean(kind: &str) {
    let mut it = Subject::new(kind, "agent");
    it.nvim.model.reply([text("Partial"), Step::Hold]);
    it.nvim.say("first");
    it.nvim.see("Partial");
    it.nvim.ask("/stop");
    it.nvim.model.reply([it.run("touch ran"), it.run("touch ran too")]);
    it.nvim.say("second");
    it.nvim.request("approval");
    let requests = it.nvim.model.request_count();
    it.nvim.ask("/stop");
    it.nvim.model.reply([text("Clean.")]);
    it.nvim.ask("third");
    assert_eq!(it.nvim.model.request_count(), requests + 1, "the denial went to the model");
    assert_has!(it.nvim.chat(), "Partial", "Stopped.", "✗ Denied", "Stopped.", "third");
    assert!(it.nvim.chat().ends_with("\n\nClean.") && !it.nvim.has("ran"));
}

fn a_lost_connection_keeps_the_partial_answer_and_the_context(kind: &str) {
    let mut it = Subject::new(kind, "agent");
    it.nvim.ask("remember apples");
    it.nvim.model.reply([text("Partial."), it.run("touch ran")]);
    it.nvim.say("second");
    it.nvim.request("approval");
    it.break_connection();
    it.nvim.wait("turns == 2 and #pending() == 0");
    it.nvim.ask("third");
    let chat = it.nvim.chat();
    assert_has!(&chat, "Partial.", "✗ Denied", "Interrupted", "third");
    assert_eq!(
        [
            chat.matches("apples").count(),
            chat.matches("Partial.").count(),
            it.nvim.model.request_count()
        ],
        [1, 1, 3]
    );
    assert_has!(it.nvim.model.last_request(), "remember apples");
    assert!(!it.nvim.has("ran"));
}

fn the_model_can_be_switched_and_a_session_resumed(kind: &str) {
    let Subject { mut nvim, bridge, is_gemini } = Subject::new(kind, "passive");
    let model = match kind {
        "github" => "claude-sonnet-4.6",
        "copilot" => "scripted-large",
        _ => "gemini-2.5-pro",
    };
    nvim.say("/model");
    nvim.pick(model);
    if !is_gemini {
        nvim.pick("default");
    }
    nvim.note("The model is now");
    nvim.ask("remember apples");
    let request = nvim.model.state().requests[0].clone();
    assert_has!(format!("{} {}", request.head, request.body["model"]), model);

    let options = nvim.eval("require('copilot-ask.config').get().agents");
    let mut nvim = Nvim::start(nvim.quit());
    nvim.setup(&format!("agent = '{}', agents = {options}", agent_of(kind)));
    nvim.say("/resume");
    nvim.pick("remember apples");
    nvim.see("━━ You");
    nvim.ask("again");
    assert_eq!(nvim.chat().matches("remember apples").count(), 1);
    assert_has!(nvim.model.last_request(), "remember apples", "again");
    drop(bridge);
}

macro_rules! for_each_agent {
    ($($case:ident),+ $(,)?) => {
        for_each_agent!(copilot: $($case)+);
        for_each_agent!(github: $($case)+);
        for_each_agent!(gemini: $($case)+);
        for_each_agent!(bridge: $($case)+);
    };
    ($kind:ident: $($case:ident)+) => {
        mod $kind {
            $(#[test] fn $case() { super::$case(stringify!($kind)) })+
        }
    };
}

for_each_agent!(
    an_answer_keeps_its_order_and_the_model_gets_the_context,
    passive_and_read_mode_hold_and_list_their_denials,
    commands_ask_and_edits_are_reviewed_in_the_buffer,
    a_stop_denies_what_waits_and_the_next_turn_is_clean,
    a_lost_connection_keeps_the_partial_answer_and_the_context,
    the_model_can_be_switched_and_a_session_resumed,
);

#[test]
fn a_bridge_cut_at_random_points_doubles_nothing_and_runs_nothing() {
    let mut it = Subject::new("bridge", "agent");
    let (mut random, bridge) = (8u64, it.bridge.take().unwrap());
    it.nvim.ask("remember apples");
    for round in 0..8 {
        random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let words = (0..10).map(|word| text(&format!("w{round}.{word} ")));
        it.nvim.model.state().replies.clear();
        it.nvim.model.reply(words.chain([it.run("touch ran")]));
        // The words and the request take more than this.
        bridge.cut_after((random >> 33) as isize % 2600 + 1);
        it.nvim.ask(&format!("question {round}"));
        // Every other time, the reconnection is cut as well.
        if round % 2 == 1 {
            bridge.cut_after((random >> 43) as isize % 1000 + 1);
        }
        it.nvim.wait("status().connection == 'connected'");
        it.nvim.model.state().replies.clear();
        it.nvim.ask("and then");
    }
    let chat = it.nvim.chat();
    assert_eq!(
        (chat.matches("Interrupted").count(), chat.matches("\n\nok").count(), it.nvim.has("ran")),
        (8, 9, false)
    );
    let mut words: Vec<_> =
        chat.split_whitespace().filter(|it| it.starts_with('w') && it.contains('.')).collect();
    assert!(words.len() > 8 && words.is_sorted());
    let count = words.len();
    words.dedup();
    assert_eq!((words.len(), chat.matches("question").count()), (count, 8));
    assert_has!(it.nvim.model.last_request(), "remember apples");

    let agents = bridge.agents();
    it.nvim.quit();
    assert!(!agents.is_empty());
    agents.iter().for_each(|it| it.wait_for_exit());
}
