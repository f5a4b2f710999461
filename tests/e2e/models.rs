use crate::prelude::*;

fn last_model(nvim: &Nvim) -> String {
    let body = nvim.model.state().requests.last().unwrap().body.clone();
    format!("{} {}", body["model"], body["reasoning_effort"])
}

#[test]
fn a_providers_model_and_effort_are_picked_mid_chat_and_outlast_crashes() {
    let mut nvim = Nvim::with_own_cli();
    nvim.ask("first");
    nvim.say("/model");
    assert_eq!(nvim.pick("large"), "scripted  (current)\nscripted-large\ntiny");
    nvim.pick("high");
    nvim.see("passive · scripted-large (high) · 3%");
    nvim.ask("second");
    assert_has!(nvim.model.last_request(), "first", "second");
    assert_eq!(last_model(&nvim), r#""scripted-large" "high""#);

    nvim.clis()[0].kill();
    nvim.wait("#connections == 5");
    nvim.ask("third");
    assert_eq!(last_model(&nvim), r#""scripted-large" "high""#);
    nvim.backend().kill();
    nvim.wait("status().connection == 'disconnected'");
    nvim.ask("fourth");
    assert_eq!(last_model(&nvim), r#""scripted-large" "high""#);
    nvim.say("/model scripted");
    nvim.ask("fifth");
    assert_eq!(last_model(&nvim), r#""scripted" null"#);
}

#[test]
fn usage_shows_the_clis_figures() {
    let mut nvim = Nvim::new();
    nvim.ask("first");
    nvim.ask("second");
    nvim.say("/usage");
    nvim.see("scripted: 200 tokens in, 14 out; requests: 2");
    assert_has!(nvim.lines(), "of 128000 tokens", "Quota: none reported");
}

#[test]
fn a_local_servers_context_size_is_used_and_an_overflow_says_what_helps() {
    let mut nvim = Nvim::new();
    nvim.setup("model = 'tiny'");
    nvim.ask("hello");
    assert_eq!(nvim.eval("status().context.limit"), "8192");
    nvim.edit("a.txt", "text\n");
    nvim.model.reply([Step::Fail(422)]);
    nvim.turn(|nvim| nvim.command("%CopilotAsk /edit shorten"));
    assert_has!(nvim.chat(), "exceeds the context size", "Attach less, or use /new");
    assert_lacks!(nvim.chat(), "/retry", "no whole code block");
}

#[test]
fn a_model_that_the_cli_knows_gets_the_limits_of_the_bare_cli() {
    let mut home = Home::new();
    home.environment.insert("COPILOT_MODEL", "gpt-5.4".to_owned());
    let output_limit =
        |home: &Home| home.model.state().requests.last().unwrap().body["max_tokens"].clone();
    home.bare([text("ok")]);
    let expected = output_limit(&home);
    assert!(expected.is_u64());
    let mut nvim = Nvim::start(home);
    nvim.ask("hello");
    assert_eq!(
        (nvim.eval("status().context.limit").as_str(), output_limit(&nvim)),
        ("922000", expected)
    );
    for (model, limit, output) in [
        ("gpt-4o", "64000", json!(4096)),
        ("tiny", "8192", json!(null)),
        ("scripted", "128000", json!(null)),
    ] {
        nvim.say(&format!("/model {model}"));
        nvim.ask("hello");
        assert_eq!(
            (nvim.eval("status().context.limit").as_str(), output_limit(&nvim)),
            (limit, output)
        );
    }
}

#[test]
fn a_providers_list_is_read_to_its_last_page() {
    let mut nvim = Nvim::new();
    nvim.setup(&format!(
        "model = 'a', provider = {{ type = 'anthropic', base_url = '{}' }}",
        nvim.model.url
    ));
    nvim.model.route(
        "/v1/models",
        200,
        json!({"data": [{"id": "a"}, {"id": "b"}], "has_more": true}),
    );
    nvim.model.route(
        "/v1/models?after_id=b",
        200,
        json!({"data": [{"id": "c"}], "has_more": false}),
    );
    nvim.say("/model");
    assert_eq!(nvim.pick("c"), "a  (current)\nb\nc");
}
