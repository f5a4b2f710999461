use crate::prelude::*;

#[test]
fn an_answer_streams_in_and_a_follow_up_continues_it() {
    let mut nvim = Nvim::new();
    nvim.model.reply([text("Half"), Step::Hold, text(" and whole.")]);
    nvim.keys(":CopilotAsk why?<CR>");
    nvim.see("Half");
    nvim.see("working · passive · scripted");
    nvim.turn(|nvim| nvim.model.release());
    nvim.ask("and then?");
    let turns = "## You\n\nwhy?\n\n## Copilot\n\nHalf and whole.\n\n## You\n\nand then?\n\n## Copilot\n\nok";
    assert_eq!(nvim.eval("text_at_turn_end"), turns);
    assert_eq!(nvim.model.messages("assistant"), ["Half and whole."]);
    assert_eq!(nvim.eval("{ turns, vim.bo[buffer('chat')].modifiable }"), "{ 2, false }");
}

#[test]
fn text_appears_once_however_it_arrives() {
    for fault in ["lose-assistant.message_delta", "lose-assistant.message", "repeat", "shuffle"] {
        let mut nvim = Nvim::new();
        nvim.tamper(fault, "");
        nvim.model.reply(["one ", "two\n", "two\n", "three"].map(text));
        nvim.ask("count");
        assert!(
            nvim.chat().ends_with("## Copilot\n\none two\ntwo\nthree"),
            "{fault}: {}",
            nvim.chat()
        );
    }
}

#[test]
fn a_burst_is_exact_and_is_written_in_batches() {
    let mut nvim = Nvim::new();
    nvim.ask("warm up");
    nvim.lua("writes = 0 vim.api.nvim_buf_attach(buffer('chat'), false, { on_lines = function() writes = writes + 1 end })");
    let words: Vec<_> =
        (0..6000).map(|n| format!("w{n}{}", if n % 9 == 0 { "\n" } else { " " })).collect();
    nvim.model.reply(words.iter().map(|word| text(word)));
    nvim.ask("go");
    assert!(nvim.chat().ends_with(&format!("## Copilot\n\n{}", words.concat())));
    assert_eq!(nvim.eval("writes < 3000"), "true");
}

#[test]
fn model_text_stays_text() {
    let mut nvim = Nvim::new();
    nvim.model.reply(["a\r", "\nb\rc\0d\u{1b}[2Je\n", "vim: set shiftwidth=3 :"].map(text));
    nvim.ask("go");
    assert_has!(nvim.chat(), "a\nb\rc\0d\u{1b}[2Je\n");
    nvim.see("b^Mc^@d^[[2Je");
    nvim.lua(
        "vim.o.modeline = true vim.fn.win_gotoid(window('chat')) vim.cmd('doautocmd BufRead')",
    );
    assert_ne!(nvim.eval("vim.bo.shiftwidth"), "3");
}

#[test]
fn reasoning_is_folded_in_every_window() {
    let mut nvim = Nvim::new();
    let thoughts = ["pondering\n", "deeply\n"].map(|thought| Step::Reasoning(thought.to_owned()));
    nvim.model.reply(thoughts.into_iter().chain([text("Forty-two.")]));
    nvim.turn(|nvim| nvim.keys(":CopilotAsk<CR>think<C-s>"));
    assert_has!(nvim.chat(), "pondering\ndeeply", "Forty-two.");
    for keys in ["", "<Esc>q:CopilotAsk /toggle<CR>"] {
        nvim.keys(keys);
        nvim.see("▸ Thinking …");
        assert_lacks!(nvim.screen.text(), "pondering", "deeply");
    }
}

#[test]
fn retries_and_errors_show_in_place_and_the_chat_goes_on() {
    let mut nvim = Nvim::new();
    for status in [500, 500, 400] {
        nvim.model.reply([Step::Fail(status)]);
    }
    nvim.ask("first");
    assert_eq!(nvim.chat().matches("Retrying").count(), 1);
    nvim.model.reply([text("Better.")]);
    nvim.ask("/retry");
    assert_has!(
        nvim.chat(),
        "first",
        "Retrying",
        "Error: 400 scripted failure",
        "first",
        "Better."
    );
    assert_eq!(nvim.eval("{ turns, status().connection }"), r#"{ 2, "connected" }"#);
}

#[test]
fn stop_keeps_the_text_and_the_next_turn_is_clean() {
    let mut nvim = Nvim::new();
    nvim.model.reply([text("partial"), Step::Hold, text("LATE")]);
    nvim.keys(":CopilotAsk<CR>first<C-s>");
    nvim.see("partial");
    nvim.keys("<C-c>second<C-s>");
    nvim.wait("turns == 2");
    nvim.model.release();
    nvim.ask("third");
    assert_has!(nvim.chat(), "partial\n\nStopped.", "second\n\n## Copilot\n\nok\n");
    assert_lacks!(nvim.chat(), "LATE");
}

#[test]
fn a_stall_is_shown_and_retry_replaces_it() {
    let mut nvim = Nvim::new();
    nvim.setup("timeouts = { stall = 0.2 }");
    nvim.model.reply([text("partial"), Step::Hold]);
    nvim.say("question");
    nvim.see("partial");
    nvim.see("stalled · passive");
    nvim.say("/retry");
    nvim.wait("turns == 2");
    assert_has!(nvim.chat(), "partial", "Stopped.", "question", "ok");
    assert_lacks!(nvim.chat(), "stalled");
}

#[test]
fn a_turn_ends_even_if_the_cli_never_says_idle() {
    let mut nvim = Nvim::new();
    nvim.tamper("lose-session.idle", "timeouts = { stall = 0.5 }");
    nvim.ask("hello");
    assert!(nvim.chat().ends_with("ok"));
}

#[test]
fn the_late_end_of_one_turn_does_not_end_the_next() {
    let mut nvim = Nvim::new();
    nvim.tamper("late-idle", "");
    nvim.ask("first");
    nvim.model.reply([text("Second answer.")]);
    nvim.ask("second");
    assert!(nvim.chat().ends_with("Second answer."), "{}", nvim.chat());
}

#[test]
fn an_answer_that_arrives_under_textlock_is_kept() {
    let mut nvim = Nvim::new();
    nvim.model.reply([text("before "), Step::Hold, text("during")]);
    nvim.say("go");
    nvim.see("before");
    nvim.lua(
        "local backend = require('copilot-ask.backend')
         local receive = backend.receive
         function backend.receive(update) arrived = true receive(update) end
         vim.keymap.set('n', 'X', function()
           vim.rpcnotify(1, 'locked')
           vim.wait(60000, function() return arrived end)
           while_locked = text('chat')
         end, { expr = true })",
    );
    nvim.send("nvim_input", vec!["X".into()]);
    let deadline = std::time::Instant::now() + crate::support::nvim::PATIENCE;
    while nvim.receive(deadline).unwrap()[1].as_str() != Some("locked") {}
    nvim.model.release();
    nvim.wait("turns == 1");
    assert_lacks!(nvim.eval("while_locked"), "during");
    assert!(nvim.chat().ends_with("before during"));
}
