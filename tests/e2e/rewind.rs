use crate::prelude::*;

#[test]
fn a_retry_takes_the_bad_answer_out_of_the_models_context() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "the file's text");
    for (question, answer) in
        [("same", "good one"), ("same", "bad one"), ("/retry", "bad two"), ("/retry", "fine")]
    {
        nvim.model.reply([text(answer)]);
        nvim.ask(question);
    }
    assert_eq!(
        (nvim.model.messages("assistant"), nvim.model.messages("user").len()),
        (vec!["good one".to_owned()], 2)
    );
    assert_has!(nvim.chat(), "bad one", "bad two", "fine");

    nvim.say("/model other");
    nvim.note("The model is now other");
    nvim.ask("/retry");
    assert_has!(nvim.model.last_request(), r#""model":"other""#);

    nvim.say("/new");
    nvim.ask("first");
    assert_has!(nvim.sent("/retry"), "the file's text");
}

#[test]
fn a_rewind_returns_the_prompt_drops_what_followed_and_offers_to_undo_its_edits() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("rules = { allow = { 'edit(*.txt)' } }");
    nvim.edit("a.txt", "1\n2\n3\n");
    for (command, old, new) in [
        ("CopilotAsk kept", "1", "one"),
        ("2CopilotAsk wrong", "2", "two"),
        ("CopilotAsk later", "3", "three"),
    ] {
        nvim.model.reply([replace("a.txt", old, new)]);
        nvim.turn(|nvim| nvim.command(command));
    }
    nvim.say("/rewind");
    assert_eq!(nvim.pick("wrong"), "later\nwrong\nkept");
    assert_has!(nvim.request("edit"), "Undo the changes of the dropped turns");
    nvim.answer("accept");
    nvim.wait("vim.fn.getbufline('a.txt', 3)[1] == '3'");
    assert_eq!((nvim.read("a.txt").as_str(), nvim.draft().as_str()), ("one\n2\n3\n", "wrong"));
    assert_lacks!(nvim.chat(), "wrong", "later");
    nvim.turn(|nvim| nvim.keys("<Esc>:CopilotAsk<CR><C-w>right<C-s>"));
    assert_has!(nvim.model.last_request(), "kept", "Selected in a.txt, lines 2-2", "right");
    assert_lacks!(
        nvim.model.messages("user").concat() + &nvim.model.messages("tool").concat(),
        "wrong",
        "later",
        "three"
    );

    let session = nvim.eval("status().session");
    let mut nvim = Nvim::start(nvim.quit());
    nvim.say(&format!("/resume {session}"));
    nvim.wait("status().title and status().connection == 'connected'");
    assert_has!(nvim.chat(), "kept", "right");
    assert_lacks!(nvim.chat(), "wrong", "later");
}

#[test]
fn a_new_chat_has_the_model_last_chosen_unless_the_option_names_one() {
    let mut nvim = Nvim::new();
    nvim.say("/model chosen");
    nvim.note("The model is now chosen");
    let mut nvim = Nvim::start(nvim.quit());
    nvim.ask("q");
    assert_has!(nvim.model.last_request(), r#""model":"chosen""#);
    nvim.setup("model = 'configured'");
    nvim.ask("/new q");
    assert_has!(nvim.model.last_request(), r#""model":"configured""#);
}
