use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;

use crate::prelude::*;
use crate::support::processes::descendants;

const JOURNALS: &str = "../.local/state/nvim/copilot-ask/journal";

/// A chat with one finished turn and a denial, in the middle of its second answer.
fn mid_answer() -> Nvim {
    let mut nvim = Nvim::with_own_cli();
    nvim.model.reply([tool("bash", json!({"command": "ls"}))]);
    nvim.ask("remember apples");
    nvim.model.reply([text("partial"), Step::Hold]);
    nvim.say("go on");
    nvim.see("partial");
    nvim
}

#[test]
fn a_dead_cli_is_restarted_and_the_prompt_is_not_sent_again() {
    let mut nvim = mid_answer();
    let session = nvim.eval("status().session");
    nvim.clis()[0].kill();
    nvim.wait("#connections == 5");
    let steps = r#"{ "connecting", "connected", "disconnected", "connecting", "connected" }"#;
    assert_eq!((nvim.eval("connections"), nvim.eval("turns")), (steps.into(), "2".into()));
    nvim.ask("still there?");
    assert_has!(nvim.chat(), "apples", "partial\n\nInterrupted", "still there?");
    assert_has!(nvim.model.last_request(), "remember apples");
    assert_eq!((nvim.model.request_count(), nvim.eval("status().session")), (4, session));
}

#[test]
fn a_session_that_never_got_a_prompt_recovers_too() {
    let mut nvim = Nvim::with_own_cli();
    nvim.say("/connect");
    nvim.wait("status().connection == 'connected'");
    nvim.clis()[0].kill();
    nvim.wait("status().connection ~= 'connected' or #connections == 5");
    nvim.ask("hello");
    assert!(nvim.chat().ends_with("ok"));
}

#[test]
fn repeated_failure_ends_in_an_error_with_the_stderr() {
    let mut nvim = Nvim::with_own_cli();
    nvim.setup("cli = { 'sh', '-c', 'echo x >> ~/starts; echo disk on fire >&2; exit 3' }");
    nvim.say("kept");
    assert_has!(nvim.note("disk on fire"), "exit status: 3", "/connect");
    assert_eq!((nvim.eval("status().connection"), nvim.draft()), ("error".into(), "kept".into()));
    assert_eq!(nvim.read("../starts").lines().count(), 4);
}

#[test]
fn stopping_a_frozen_cli_replaces_it() {
    let mut nvim = mid_answer();
    let frozen = nvim.clis().remove(0);
    frozen.signal(Signal::STOP);
    nvim.ask("/stop");
    nvim.ask("again");
    assert!(nvim.chat().ends_with("again\n\n## Copilot\n\nok"));
    frozen.wait_for_exit();
}

#[test]
fn a_change_of_mode_does_not_wait_for_a_frozen_cli() {
    let mut nvim = mid_answer();
    nvim.clis()[0].signal(Signal::STOP);
    nvim.say("/mode read");
    nvim.ask("next");
    nvim.see("ok");
    assert_lacks!(nvim.eval("connections"), "error");
}

#[test]
fn a_cli_that_froze_at_rest_is_replaced_though_another_chat_holds_it() {
    let mut nvim = Nvim::with_own_cli();
    nvim.ask("first");
    let frozen = nvim.clis().remove(0);
    frozen.signal(Signal::STOP);
    nvim.ask("/new second");
    assert!(nvim.chat().ends_with("second\n\n## Copilot\n\nok"));
    frozen.wait_for_exit();
}

#[test]
fn a_dead_backend_leaves_no_request_on_screen() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("");
    nvim.model.reply([text("Before."), bash("touch ran")]);
    nvim.say("go");
    nvim.see("/allow [always|remember]");
    nvim.turn(|nvim| nvim.backend().kill());
    assert_has!(nvim.chat(), "Before.", "touch ran", "The backend stopped");
    assert_lacks!(nvim.chat(), "/allow");
}

#[test]
fn a_dropped_session_is_resumed_and_the_prompt_sent_once() {
    let mut nvim = Nvim::with_own_cli();
    nvim.tamper("drop-session", "");
    nvim.ask("first");
    nvim.ask("second");
    assert_eq!((nvim.model.request_count(), nvim.model.messages("user").len()), (2, 2));
    assert_has!(nvim.read("../.local/state/nvim/copilot-ask.log"), "resumed=true");
}

#[test]
fn a_dead_backend_comes_back_on_the_next_ask_with_all_its_text() {
    let mut nvim = mid_answer();
    let (before, cli) = (nvim.chat(), nvim.clis().remove(0));
    nvim.say("queued");
    nvim.backend().kill();
    nvim.wait("status().connection == 'disconnected' and turns == 2");
    assert_eq!(nvim.draft(), "queued");
    cli.wait_for_exit();

    // A kill can also cut the journal's last line short.
    let journal = format!("{JOURNALS}/{}.jsonl", nvim.eval("status().session"));
    nvim.write(&journal, nvim.read(&journal) + "{\"append\":[");
    nvim.lua("vim.cmd.bwipeout(buffer('chat'))");
    nvim.ask("back?");
    assert_has!(nvim.chat(), before, "Interrupted", "back?", "ok");
    assert_has!(nvim.model.last_request(), "remember apples");
    assert_eq!(nvim.eval("{ status().denied, #quickfix() }"), "{ 1, 1 }");
}

#[test]
fn journals_are_private_versioned_and_pruned() {
    let home = Home::new();
    for (name, days) in [("old", 31), ("recent", 29)] {
        let file = std::fs::File::open(home.write(format!("{JOURNALS}/{name}.jsonl"), "")).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    }
    let mut nvim = Nvim::start(home);
    nvim.ask("hello");
    let journal = format!("{JOURNALS}/{}.jsonl", nvim.eval("status().session"));
    assert!(nvim.read(&journal).starts_with("{\"version\":2}\n"));
    assert_eq!(
        nvim.workspace.join(journal).metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(
        !nvim.has(&format!("{JOURNALS}/old.jsonl"))
            && nvim.has(&format!("{JOURNALS}/recent.jsonl"))
    );
}

#[test]
fn quitting_or_killing_neovim_leaves_no_process() {
    for quit in [true, false] {
        let mut nvim = mid_answer();
        let processes = descendants(nvim.process.id());
        assert!(processes.len() >= 3);
        if quit {
            // Were Neovim to wait for the backend, it could not quit now.
            let backend = nvim.backend();
            backend.signal(Signal::STOP);
            assert!(nvim.quits_on(":qall<CR>"));
            assert!(!backend.has_exited());
            backend.signal(Signal::CONT);
        } else {
            nvim.process.kill().unwrap();
            nvim.process.wait().unwrap();
        }
        processes.iter().for_each(|process| process.wait_for_exit());
    }
}

#[test]
fn a_sleep_while_connecting_is_no_failure() {
    let mut nvim = Nvim::with_own_cli();
    // The first start stops the backend for longer than its time limit, as a sleep would, and never answers.
    let script = "[ -e slept ] && exec copilot \"$@\"\ntouch slept\nkill -STOP $PPID; sleep 5; kill -CONT $PPID\nexec sleep 1000";
    nvim.write("cli.sh", script);
    nvim.setup("cli = { 'sh', 'cli.sh' }, timeouts = { request = 4 }");
    nvim.ask("go");
    assert!(nvim.has("slept") && nvim.chat().ends_with("ok"));
}
