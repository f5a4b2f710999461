use crate::prelude::*;

fn last_model(nvim: &Nvim) -> String {
    let body = nvim.model.state().requests.last().unwrap().body.clone();
    format!("{} {}", body["model"], body["reasoning_effort"])
}

#[test]
fn a_providers_model_and_effort_are_picked_mid_chat_and_outlast_crashes() {
    let mut nvim = Nvim::new();
    nvim.ask("first");
    nvim.say("/model");
    assert_eq!(nvim.pick("large"), "scripted  (current)\nscripted-large\ntiny");
    nvim.pick("high");
    nvim.see("passive · scripted-large (high) · 4%");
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
fn an_accounts_models_are_listed_and_checked() {
    let mut nvim = Nvim::start(Home::signed_out());
    nvim.tamper("account", "");
    nvim.say("/model nonesuch");
    nvim.note("Your account has no model nonesuch");
    nvim.say("/model thinker high");
    nvim.note("It has: low, xhigh");
    nvim.say("/model");
    assert_eq!(nvim.pick("thinker"), "blind  Blind  (current)\nthinker  Thinker");
    assert_eq!(nvim.pick("low"), "default\nlow\nxhigh");
    nvim.ask("hello");
    assert_eq!(last_model(&nvim), r#""thinker" "low""#);
    nvim.say("/usage");
    nvim.see("Quota, premium interactions: 12 of 300 used");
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
