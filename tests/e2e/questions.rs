use crate::prelude::*;

#[test]
fn a_question_waits_in_every_mode_and_takes_no_keys() {
    let mut nvim = Nvim::new();
    for mode in ["passive", "read", "agent"] {
        nvim.say(&format!("/mode {mode}"));
        nvim.model.reply([question(false)]);
        nvim.keys(":CopilotAsk go<CR>cctyp");
        assert_eq!(nvim.request("question"), "Which database?");
        nvim.keys("ing<Esc>");
        assert_eq!(
            nvim.eval("{ vim.fn.getline(1), status().activity, pending()[1].choices }"),
            r#"{ "typing", "waiting", { "Postgres", "SQLite" } }"#
        );
        assert!(
            nvim.chat()
                .ends_with("│ Which database?\n1. Postgres\n2. SQLite\n/answer NUMBER, or /deny")
        );
        assert_has!(
            nvim.eval("{ require('copilot-ask').answer(pending()[1].id, 'Oracle') }"),
            "false",
            "Postgres, SQLite"
        );
        nvim.ask("/answer 2");
        assert_eq!(nvim.model.messages("tool").pop().unwrap(), "The user chose: SQLite");
        assert_has!(nvim.chat(), "Answered in Neovim: SQLite");
    }
    assert_eq!(nvim.eval("status().denied"), "0");
}

#[test]
fn the_prompt_window_answers_unless_it_held_a_draft() {
    let mut nvim = Nvim::new();
    let mut told_after = |first: &str, then: &dyn Fn(&mut Nvim)| {
        nvim.model.reply([Step::Hold, question(true)]);
        nvim.turn(|nvim| {
            nvim.keys(&format!("<Esc>:CopilotAsk go<CR>:CopilotAsk<CR>{first}"));
            nvim.model.release();
            nvim.request("question");
            then(nvim);
        });
        nvim.model.messages("tool").pop().unwrap()
    };
    assert_eq!(
        told_after("", &|nvim| nvim.keys("a flat<CR>file<C-s>")),
        "The user answered: a flat\nfile"
    );
    assert_has!(told_after("", &|nvim| nvim.keys("/deny not now<C-s>")), "no answer", "not now");
    let picked = told_after("my next prompt", &|nvim| {
        nvim.keys("<C-s>");
        nvim.see("Queued: my next prompt");
        nvim.keys("<Esc>ga");
        assert_eq!(nvim.pick("Postgres"), "Postgres\nSQLite\nSomething else…");
    });
    assert_eq!(picked, "The user chose: Postgres");
}

#[test]
fn a_servers_form_is_asked_field_by_field_and_checked() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("rules = { allow = { 'tool(mine-*)' } }");
    nvim.write("../.copilot/mcp-config.json", mcp_config("mine", &nvim.workspace.join("mcp.ran")));
    let properties = json!({
        "env": {"type": "string", "oneOf": [{"const": "prod", "title": "Production"}]},
        "count": {"type": "integer", "maximum": 5},
        "dry": {"type": "boolean"},
        "tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b", "c"]}},
        "note": {"type": "string"},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["env", "count", "dry", "tags"]});
    let call = tool("mine-shout", json!({"text": "", "schema": schema}));
    nvim.model.reply([call.clone()]);
    nvim.turn(|nvim| {
        nvim.say("go");
        // The CLI may put the fields in any order.
        let mut counts = ["3", "9", "many"].to_vec();
        for _ in 0..7 {
            let title = nvim.request("question");
            assert_has!(&title, "mine asks: Deploy?", " of 5, ");
            assert_eq!(title.contains("That must be"), title.contains("count") && counts.len() < 3);
            let answers =
                [("env", "Production"), ("dry", "no"), ("tags", "a, c"), ("note", "(skip)")];
            let answer = answers.iter().find(|it| title.contains(it.0)).map(|it| it.1);
            nvim.answer(answer.unwrap_or_else(|| counts.pop().unwrap()));
        }
    });
    let got: serde_json::Value =
        serde_json::from_str(&nvim.model.messages("tool").pop().unwrap()).unwrap();
    assert_eq!(
        got,
        json!({"action": "accept", "content": {"env": "prod", "count": 3, "dry": false, "tags": ["a", "c"]}})
    );

    nvim.model.reply([call]);
    nvim.say("go");
    nvim.request("question");
    nvim.ask("/deny");
    assert_has!(nvim.model.messages("tool").pop().unwrap(), "decline");
}

#[test]
fn a_number_stays_a_number_where_it_could_be_the_answer() {
    let mut nvim = Nvim::new();
    nvim.model.reply([tool("ask_user", json!({"question": "How many?", "choices": ["4", "8"]}))]);
    nvim.say("go");
    nvim.see("- 8");
    nvim.ask("/answer 2");
    assert_eq!(nvim.model.messages("tool").pop().unwrap(), "The user answered: 2");
}
