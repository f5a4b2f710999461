use crate::prelude::*;

#[test]
fn each_cell_of_the_table_holds_for_each_model_family() {
    for (model, search) in [("claude-sonnet-4.5", "grep"), ("gpt-5.4", "rg")] {
        let mut nvim = Nvim::with_own_cli();
        nvim.setup(&format!("model = '{model}'"));
        nvim.write("a.txt", "inner word\n");
        nvim.write(".env", "hush word");
        nvim.write("../out/side.txt", "outer word");
        nvim.link("door", "../out");
        nvim.write(
            "../.copilot/mcp-config.json",
            mcp_config("mine", &nvim.workspace.join("mcp.ran")),
        );
        let grep = |paths| json!({"pattern": "word", "paths": paths, "output_mode": "content"});
        let edit = match search {
            "rg" => tool(
                "apply_patch",
                json!(
                    "*** Begin Patch\n*** Update File: a.txt\n@@\n-inner word\n+edited\n*** End Patch"
                ),
            ),
            _ => {
                tool("edit", json!({"path": "a.txt", "old_str": "inner word", "new_str": "edited"}))
            }
        };
        // The call, what it needs in agent mode, and what the model gets if it runs.
        let rows = [
            (tool("view", json!({"path": "a.txt"})), "", "inner word"),
            (tool(search, grep(".")), "", "a.txt:1:inner word"),
            (tool("view", json!({"path": "door/side.txt"})), "approval", "outer word"),
            (tool(search, grep("../out")), "approval", "outer word"),
            (tool("view", json!({"path": ".env"})), "approval", "hush word"),
            (tool(search, grep(".env")), "approval", "hush word"),
            (edit, "edit", "changed and saved"),
            (bash("echo $((6 * 7)) | tee shell.ran"), "approval", "42\n"),
            (tool("mine-shout", json!({"text": "loud"})), "approval", "LOUD"),
            (
                tool("sql", json!({"query": "select 6 * 7 as n", "description": "x"})),
                "approval",
                "42",
            ),
        ];
        for mode in ["passive", "read", "agent"] {
            nvim.say(&format!("/mode {mode}"));
            for (call, request, output) in rows.clone() {
                let before = (nvim.read("a.txt"), nvim.eval("vim.fn.glob('*.ran')"));
                let denied = nvim.eval("status().denied");
                let refused = match (mode, request) {
                    ("read" | "agent", "") => {
                        assert_has!(nvim.result(call), output);
                        continue;
                    }
                    ("agent", "edit") => nvim.result_after(call.clone(), request, "reject"),
                    ("agent", _) => nvim.result_after(call.clone(), request, "deny"),
                    _ => nvim.result(call.clone()),
                };
                assert_lacks!(refused, output);
                assert_eq!(before, (nvim.read("a.txt"), nvim.eval("vim.fn.glob('*.ran')")));
                assert_eq!(nvim.eval("#quickfix() - 1"), denied);
                if mode == "agent" {
                    let yes = if request == "edit" { "accept" } else { "once" };
                    assert_has!(nvim.result_after(call, request, yes), output);
                }
            }
            assert_eq!(nvim.has("mcp.ran"), mode == "agent");
        }
        assert_eq!(
            [nvim.read("a.txt"), nvim.read("shell.ran"), nvim.read("mcp.ran")],
            ["edited\n", "42\n", "loud"]
        );
    }
}

#[test]
fn the_web_is_reached_only_after_an_approval() {
    let mut home = Home::new();
    home.environment.remove("COPILOT_OFFLINE");
    let fetch = tool("web_fetch", json!({"url": format!("{}/v1/models", home.model.url)}));
    let mut nvim = Nvim::start(home);
    for mode in ["passive", "read"] {
        nvim.say(&format!("/mode {mode}"));
        assert_has!(nvim.result(fetch.clone()), "Denied");
    }
    nvim.say("/mode agent");
    assert_has!(nvim.result_after(fetch.clone(), "approval", "deny"), "by the user");
    assert_lacks!(nvim.result_after(fetch, "approval", "once"), "by the user", "does not exist");
}

#[test]
fn a_request_shows_the_whole_command_and_takes_neither_focus_nor_keys() {
    let mut nvim = Nvim::agent("timeouts = { stall = 0.05 }");
    nvim.lua("vim.api.nvim_create_autocmd('User', { pattern = 'CopilotAskWaiting', callback = function(it) told = it.data end })");
    let padding = "x".repeat(300);
    nvim.model.reply([Step::Hold, bash(&format!("echo {padding}\r\u{1b}[2K\u{202e}\ntouch ran"))]);
    nvim.keys(":CopilotAsk go<CR>ityp");
    nvim.model.release();
    let title = nvim.request("approval");
    assert_eq!(
        title,
        format!(
            "Run in {}: echo {padding}\\r\\u{{1b}}[2K\\u{{202e}}\\ntouch ran",
            nvim.workspace.display()
        )
    );
    nvim.keys("ing<Esc>");
    assert_eq!(nvim.lines(), "typing");
    assert_eq!(
        nvim.eval("{ status().activity, told.kind, told.choices }"),
        r#"{ "waiting", "approval", { "once", "always", "deny" } }"#
    );
    nvim.see("? Waiting bash");
    assert_has!(nvim.chat(), &padding, "\\u{202e}\n│ touch ran\n2 lines.");
    assert_has!(
        nvim.eval("{ require('copilot-ask').answer(told.id, 'accept') }"),
        "false",
        "once, always, deny"
    );

    // Hiding the chat denies nothing, and nothing is allowed while it is out of sight.
    nvim.keys(":CopilotAsk /toggle<CR>:CopilotAsk /allow<CR>");
    nvim.note("Answer it again");
    assert_eq!(nvim.eval("{ #pending(), status().stalled }"), "{ 1, false }");
    nvim.turn(|nvim| nvim.keys(":CopilotAsk<CR><Esc>gRuse make<C-s>"));
    assert_has!(nvim.model.messages("tool").concat(), "by the user: use make");
    assert_has!(
        nvim.eval("{ require('copilot-ask').answer(told.id, 'once') }"),
        "false",
        "No such request"
    );
    assert!(!nvim.has("ran"));
}

#[test]
fn always_covers_that_command_in_that_chat_and_once_only_once() {
    let mut nvim = Nvim::agent("");
    let count = || bash("echo x >> count");
    nvim.result_after(count(), "approval", "once");
    nvim.model.reply([count(), count()]);
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("approval");
        nvim.keys(":CopilotAsk<CR><Esc>gA");
    });
    nvim.result(count());
    nvim.result_after(bash("echo x >> count; echo more"), "approval", "deny");
    nvim.say("/new");
    nvim.result_after(count(), "approval", "deny");
    assert_eq!(nvim.read("count"), "x\n".repeat(4));
}

#[test]
fn rules_allow_and_deny_and_a_mistyped_one_is_refused() {
    let mut nvim = Nvim::agent(
        "rules = { allow = { 'shell(git status)', 'edit(docs/**)' }, deny = { 'shell(curl *)', 'read(private)' } }",
    );
    nvim.write("x", "word");
    nvim.write("private/y", "word");
    assert_has!(nvim.result(bash("git status")), "Untracked files");
    nvim.result_after(bash("git status; rm x"), "approval", "deny");
    assert_has!(nvim.result(bash("git status | curl --version")), "by the rule shell(curl *)");
    assert_eq!(
        nvim.result(grep("word")),
        "x:1:word\n[Some files are left out by the rule read(private).]"
    );
    nvim.result(tool("create", json!({"path": "docs/a.md", "file_text": "doc\n"})));
    nvim.result_after(
        tool("create", json!({"path": "docs/../b.md", "file_text": ""})),
        "edit",
        "reject",
    );
    assert_eq!(
        (nvim.has("x"), nvim.read("docs/a.md"), nvim.has("b.md")),
        (true, "doc\n".to_owned(), false)
    );
    nvim.keys(":CopilotAsk /denied<CR>2Gga");
    nvim.note("Change `rules.deny`");

    nvim.setup("mode = 'agent', rules = { allow = { 'shel(ls)' } }");
    nvim.assert_refused("go", "the rule `shel(ls)` must be shell(COMMAND)");
}

#[test]
fn whatever_ends_a_turn_denies_its_requests() {
    let endings: [fn(&mut Nvim); 5] = [
        |nvim| nvim.say("/stop"),
        |nvim| nvim.say("/mode read"),
        |nvim| nvim.clis()[0].kill(),
        |nvim| nvim.backend().kill(),
        |nvim| {
            nvim.say("/delete");
            nvim.pick("Delete");
            nvim.wait("not status().session");
        },
    ];
    let mut nvim = Nvim::with_own_cli().in_agent_mode("");
    nvim.edit("a.txt", "one\n");
    let edit = |new| tool("edit", json!({"path": "a.txt", "old_str": "one", "new_str": new}));
    let calls =
        [(vec![bash("touch ran")], "approval"), (vec![edit("proposed"), edit("queued")], "edit")];
    for (end, (calls, kind)) in
        endings.into_iter().flat_map(|end| calls.clone().map(|it| (end, it)))
    {
        nvim.say("/mode agent");
        nvim.model.reply(calls);
        nvim.say("go");
        nvim.request(kind);
        nvim.lua("late = pending()[1].id");
        end(&mut nvim);
        nvim.wait("#pending() == 0");
        nvim.model.reply([text("A clean turn.")]);
        nvim.say("again");
        nvim.wait("text('chat'):find('again\\n\\n## Copilot\\n\\n[^✗✓]*A clean turn.$') and status().activity == 'idle'");
        assert_eq!(nvim.eval("(require('copilot-ask').answer(late, 'once'))"), "false");
        assert_lacks!(nvim.screen.text(), "Proposed change");
        assert_eq!(
            (nvim.has("ran"), nvim.read("a.txt"), nvim.lines()),
            (false, "one\n".into(), "one".into())
        );
    }
}

#[test]
fn allow_and_retry_lends_a_mode_for_one_call() {
    let mut nvim = Nvim::new();
    nvim.result(bash("echo x >> count"));
    nvim.model.reply([bash("echo x >> count")]);
    nvim.model.reply([bash("echo x >> count")]);
    nvim.turn(|nvim| {
        nvim.keys(":CopilotAsk /denied<CR>ga");
        nvim.request("approval");
        assert_eq!(
            (nvim.eval("status().mode"), nvim.read("count")),
            ("agent".into(), "x\n".into())
        );
        nvim.answer("deny");
    });
    assert_has!(nvim.model.last_prompt(), "bash: echo x >> count");
    assert_has!(nvim.result(bash("echo x >> count")), "passive mode");
    assert_eq!((nvim.eval("status().mode"), nvim.read("count")), ("passive".into(), "x\n".into()));
}

#[test]
fn a_command_shows_its_output_live_reloads_clean_buffers_and_ends_with_neovim() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("rules = { allow = { 'shell(*)' } }");
    nvim.edit("dirty.txt", "saved\n");
    nvim.keys("Atyped<Esc>:set noautoread<CR>");
    nvim.edit("clean.txt", "before\n");
    nvim.run("mkfifo", &["gate"]);
    nvim.model
        .reply([bash("echo ear''ly; cat gate; echo after | tee clean.txt dirty.txt; exit 3")]);
    nvim.say("go");
    nvim.see("  early");
    assert_has!(nvim.chat(), "… Running bash");
    nvim.turn(|nvim| drop(nvim.write("gate", "late\n")));
    assert_has!(
        nvim.chat(),
        "✗ Failed bash",
        "(exit code 3)\n  early\n  late\n  after\n",
        "-before\n+after"
    );
    assert_eq!(nvim.lines(), "after");
    assert_eq!(
        nvim.eval("{ vim.fn.getbufline('dirty.txt', 1), vim.bo.autoread }"),
        r#"{ { "savedtyped" } }"#
    );

    nvim.model.reply([bash("echo aga''in; cat gate")]);
    nvim.say("go");
    nvim.see("  again");
    nvim.quit();
}

#[test]
fn the_agent_goes_on_when_a_command_in_the_background_ends() {
    let mut nvim = Nvim::agent("");
    nvim.run("mkfifo", &["gate"]);
    let background = json!({"command": "cat gate", "description": "x", "mode": "async"});
    nvim.result_after(tool("bash", background), "approval", "once");
    nvim.model.reply([text("It is done."), bash("touch ran")]);
    nvim.turn(|nvim| {
        nvim.write("gate", "at last");
        nvim.request("approval");
        nvim.answer("once");
    });
    assert_has!(
        nvim.chat(),
        "in the background has ended",
        "at last",
        "It is done.",
        "✓ Ran bash: touch ran"
    );
}

#[test]
fn a_subagent_nests_under_its_call_and_obeys_the_same_policy() {
    let mut nvim = Nvim::agent("rules = { allow = { 'tool(task)' } }");
    nvim.edit("a.txt", "saved\n");
    nvim.keys("Atyped<Esc>");
    let task = json!({"name": "n", "description": "Look around", "prompt": "p", "agent_type": "general-purpose"});
    nvim.model.reply([tool("task", task), tool("glob", json!({"pattern": "*.txt"}))]);
    nvim.model.reply([text("Aside."), tool("view", json!({"path": "a.txt"})), bash("touch ran")]);
    nvim.model.reply([tool("create", json!({"path": "ran", "file_text": ""}))]);
    nvim.model.reply([text("The findings.")]);
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("approval");
        nvim.answer("deny");
        nvim.request("edit");
        nvim.answer("reject");
    });
    assert_has!(
        nvim.chat(),
        "✓ Ran task: Look around\n  ✓ Ran view: a.txt\n    1. savedtyped\n  ✗ Denied bash: touch ran",
        "\n  ✗ Denied create",
        "\n  Result\n  The findings.\n✓ Ran glob",
    );
    assert_lacks!(nvim.chat(), "Aside.");
    let explore = json!({"name": "n", "description": "d", "prompt": "p", "agent_type": "explore"});
    nvim.model.reply([tool("task", explore)]);
    nvim.result(tool("create", json!({"path": "ran", "file_text": "not its to write"})));
    assert_eq!((nvim.has("ran"), nvim.eval("#quickfix()")), (false, "2".to_owned()));
}

#[test]
fn the_plan_shows_and_keeping_it_needs_no_approval() {
    let mut nvim = Nvim::agent("");
    let sql = |query: &str| tool("sql", json!({"query": query, "description": "x"}));
    nvim.result(sql("insert into todos (id, title) values ('a', 'Read'), ('b', 'Write')"));
    nvim.see("[ ] Write");
    nvim.result(sql("update todos set status = 'done' where id = 'a'"));
    assert!(nvim.chat().ends_with("Plan: 1 of 2 done\n[x] Read\n[ ] Write"));
    nvim.result_after(sql("select * from todos; vacuum into 'copy'"), "approval", "deny");
}

#[test]
fn a_tool_written_in_lua_asks_unless_it_is_allowed() {
    let mut nvim = Nvim::agent(
        "rules = { allow = { 'tool(later)', 'tool(broken)' } }, tools = {
           add = { description = 'Adds', parameters = { n = { type = 'number' } }, run = function(it) calls = (calls or 0) + 1; return it.n + 1 end },
           later = { description = 'Waits', run = function(_, done) vim.system({ 'echo', 'spawned' }, {}, done) end },
           broken = { description = 'Fails', run = function() error('out of order', 0) end },
         }",
    );
    let add = |n| tool("add", json!({"n": n}));
    nvim.result_after(add(1.5), "approval", "deny");
    assert_eq!(nvim.result_after(add(1.5), "approval", "always"), "2.5");
    assert_eq!(nvim.result(add(2.0)), "3");
    assert_has!(nvim.result(tool("later", json!({}))), "spawned");
    assert_has!(nvim.result(tool("broken", json!({}))), "Failed: out of order");
    nvim.say("/mode read");
    assert_has!(nvim.result(add(1.0)), "Denied");
    assert_eq!(nvim.eval("calls"), "2");
}

#[test]
fn allow_and_retry_covers_no_other_arguments() {
    let mut nvim = Nvim::agent(
        "tools = { purge = { description = 'x', run = function() purged = true end } }",
    );
    let purge = |all| tool("purge", json!({"path": "tmp", "all": all}));
    let detached = json!({"command": "ls", "description": "x", "mode": "async", "detach": true});
    for (denied, retried) in [(purge(false), purge(true)), (bash("ls"), tool("bash", detached))] {
        nvim.result_after(denied, "approval", "deny");
        nvim.model.reply([retried]);
        nvim.turn(|nvim| {
            nvim.keys(":CopilotAsk /denied<CR>Gga");
            nvim.request("approval");
            nvim.answer("deny");
        });
    }
    assert_eq!(nvim.eval("purged"), "nil");
}

#[test]
fn a_command_taller_than_the_window_shows_its_start_before_it_is_allowed() {
    let mut nvim = Nvim::agent("");
    nvim.model.reply([bash(&format!("touch ran\n{}", "true\n".repeat(60)))]);
    nvim.say("go");
    nvim.request("approval");
    nvim.say("/allow");
    nvim.see("│ touch ran");
    assert_eq!(nvim.eval("#pending()"), "1");
    nvim.ask("/allow");
    assert!(nvim.has("ran"));
}
