//! A broken state folder, and bytes that are not the protocol.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use proptest::prelude::*;

use crate::prelude::*;
use crate::support::bridge::Bridge;

const STATE: &str = "../.local/state/nvim/copilot-ask";

/// The contents of the files that were set aside in one folder of the state.
fn set_aside(home: &Home, folder: &str) -> Vec<String> {
    let paths = fs::read_dir(home.workspace.join(STATE).join(folder)).unwrap().flatten();
    let paths =
        paths.map(|it| it.path()).filter(|it| it.extension() == Some("unreadable".as_ref()));
    paths.map(|it| fs::read_to_string(it).unwrap()).collect()
}

fn with_backend_that_first_runs(command: &str) -> Nvim {
    let mut nvim = Nvim::new();
    let script = format!("#!/bin/sh\n[ \"$1\" = editor ] && {command}\nexec \"$BACKEND\" \"$@\"\n");
    let wrapper = nvim.write("../wrapper", script);
    nvim.run("chmod", &["+x", wrapper.to_str().unwrap()]);
    nvim.setup(&format!("backend = '{}'", wrapper.display()));
    nvim
}

#[test]
fn a_state_folder_that_cannot_be_written_is_named_once_and_the_chat_works() {
    let home = Home::new();
    // Unlike a folder's mode, this also stops root.
    home.write(STATE, "");
    let mut nvim = Nvim::start(home);
    for agent in ["copilot", "gemini"] {
        nvim.say(&format!("/agent {agent}"));
        nvim.ask("first");
        nvim.ask("second");
        assert_has!(nvim.chat(), "first", "ok", "second", "ok");
    }
    let notes = nvim.note("a crash would lose this chat");
    assert_eq!(notes.matches("Can't save prompts").count(), 1);
    assert_eq!(notes.matches("Can't write").count(), 2);
}

#[test]
fn what_a_full_disk_refused_is_written_once_there_is_room() {
    let mut nvim = Nvim::new();
    nvim.say("/connect");
    nvim.wait("status().connection == 'connected'");
    let journal = format!("{STATE}/journal/{}.jsonl", nvim.eval("status().session"));
    for path in [&journal, &format!("{STATE}/history.jsonl")] {
        fs::remove_file(nvim.write(path, "")).unwrap();
        nvim.link(path, "/dev/full");
    }
    nvim.ask("while full");
    assert_has!(nvim.note("No space left"), "Can't save prompts", "ENOSPC");
    fs::remove_file(nvim.workspace.join(&journal)).unwrap();
    nvim.ask("with room");
    assert_has!(nvim.read(&journal), "{\"version\":2}\n", "while full", "ok", "with room");
}

#[test]
fn a_draft_that_could_not_be_saved_is_saved_on_quitting() {
    let mut nvim = Nvim::new();
    let obstacle = nvim.write(format!("{STATE}/drafts"), "");
    nvim.say("");
    nvim.keys("precious<Esc>");
    nvim.note("Can't save prompts");
    fs::remove_file(obstacle).unwrap();
    let mut nvim = Nvim::start(nvim.quit());
    nvim.say("");
    assert_eq!(nvim.draft(), "precious");
}

#[test]
fn an_answer_past_its_limit_is_refused_and_the_question_stays() {
    let mut nvim = Nvim::new();
    nvim.model.reply([question(true)]);
    nvim.say("go");
    nvim.request("question");
    let answer = "select(2, require('copilot-ask').answer(pending()[1].id, ('x'):rep(70000)))";
    assert_has!(nvim.eval(answer), "over the limit");
    let denial = format!("/deny {}", "x".repeat(70000));
    nvim.assert_refused(&denial, "over the limit");
    nvim.turn(|nvim| nvim.answer("short"));
    assert_has!(nvim.model.messages("tool").pop().unwrap(), "short");
}

#[test]
fn corrupt_state_is_set_aside_and_never_overwritten() {
    let mut nvim = Nvim::new();
    nvim.setup("agent = 'gemini'");
    nvim.ask("first");
    let session = nvim.eval("status().session");
    nvim.backend().kill();
    nvim.wait("status().connection == 'disconnected'");
    nvim.write(format!("{STATE}/journal/{session}.jsonl"), "{\"version\":1}\n\0\0");
    nvim.write(format!("{STATE}/sessions/{session}.json"), "{\"ver");
    let draft = nvim.eval(&format!(
        "('{STATE}/drafts/%s-%d-2.json'):format(vim.fn.sha256(vim.fn.getcwd()):sub(1, 16), vim.fn.getpid())"
    ));
    nvim.write(draft, "{\"version\":1,\"text\":\"half a dra");
    nvim.write(format!("{STATE}/history.jsonl"), "\u{1}garbage");

    nvim.ask("second");
    assert_has!(nvim.chat(), "Can't read this chat's journal", ".unreadable", "second", "ok");
    assert_has!(nvim.chat(), "Can't read a session's record", ".unreadable");
    nvim.say("/new");
    assert_has!(nvim.note("unsent draft"), ".unreadable");
    assert_eq!(set_aside(&nvim, "journal"), ["{\"version\":1}\n\0\0"]);
    assert_eq!(set_aside(&nvim, "sessions"), ["{\"ver"]);
    assert_eq!(set_aside(&nvim, "drafts"), ["{\"version\":1,\"text\":\"half a dra"]);
    assert_has!(nvim.read(&format!("{STATE}/history.jsonl")), "garbage\n", "second");
}

#[test]
fn a_session_whose_record_is_corrupt_is_named_and_still_resumes() {
    let mut nvim = Nvim::agent("agent = 'gemini'");
    nvim.ask("remember apples");
    let (session, home) = (nvim.eval("status().session"), nvim.quit());
    home.write(format!("{STATE}/sessions/{session}.json"), "{");
    let mut nvim = Nvim::start(home);
    nvim.say("/agent gemini");
    nvim.say("/resume");
    nvim.wait("text('chat'):find('still opens it')");
    nvim.say(&format!("/resume {session}"));
    nvim.see("remember apples");
    nvim.ask("next");
    assert_has!(nvim.model.last_request(), "remember apples", "next");
    assert_eq!(set_aside(&nvim, "sessions"), ["{"]);
}

#[test]
fn a_corrupt_client_key_is_set_aside_and_a_new_one_works() {
    let mut nvim = Nvim::new();
    nvim.write(format!("{STATE}/client-key"), "\0half a k");
    let bridge = Bridge::start(&nvim, &["--", "gemini", "--acp"]);
    let far = format!("{{ url = '{}', token = '{}' }}", bridge.url, bridge.token);
    nvim.setup(&format!("agent = 'far', agents = {{ far = {far} }}"));
    nvim.ask("first");
    bridge.cut();
    nvim.wait("#connections == 5");
    nvim.ask("second");
    assert_has!(nvim.chat(), "Can't read the key", ".unreadable", "first", "second");
    assert_has!(nvim.model.last_request(), "first", "second");
    assert_eq!(set_aside(&nvim, ""), ["\0half a k"]);
}

#[test]
fn trust_that_cannot_be_stored_holds_for_now_and_says_so() {
    let mut nvim = Nvim::agent("");
    nvim.write(format!("{STATE}/trust"), "");
    nvim.write(".mcp.json", mcp_config("theirs", &nvim.workspace.join("mcp.ran")));
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("trust");
        nvim.answer("accept");
    });
    assert_has!(nvim.chat(), "Trust will be asked for again", "ok");
    assert!(nvim.has("mcp.ran"));
}

#[test]
fn the_history_gives_back_any_prompt_whatever_lies_between() {
    let nvim = std::cell::RefCell::new(Nvim::new());
    let path = nvim.borrow().write(format!("{STATE}/history.jsonl"), "");
    let check = |(damage, prompt): (String, Vec<u8>)| {
        fs::write(&path, damage).unwrap();
        let code = "local store = require('copilot-ask.chat.store')
            store.remember(...)
            return vim.deep_equal(store.history(), { (...) })";
        let arguments = vec![code.into(), vec![rmpv::Value::from(prompt)].into()];
        prop_assert_eq!(nvim.borrow_mut().call("nvim_exec_lua", arguments), true.into());
        Ok(())
    };
    let damage = r#"(\{"version":1,"text":"cu|\{"version":2,"text":"x"\}|\{"version":1,"text":1\}|null|[\[\x00\n1é]){0,4}"#;
    let prompts = prop::collection::vec(any::<u8>(), 1..30);
    seeded(300).run(&(damage, prompts), check).unwrap();
}

#[test]
fn a_key_command_that_never_stops_printing_is_refused() {
    let mut nvim = Nvim::new();
    let provider = format!("{{ base_url = '{}/v1', api_key_command = 'yes' }}", nvim.model.url);
    nvim.setup(&format!("model = 'scripted', provider = {provider}"));
    nvim.say("/model");
    nvim.note("its key command printed over 64 KiB");
}

#[test]
fn a_key_commands_warnings_do_not_count_towards_its_limit() {
    let mut nvim = Nvim::new();
    let command = "yes | head -c 100000 >&2; echo key";
    let provider =
        format!("{{ base_url = '{}/v1', api_key_command = '{command}' }}", nvim.model.url);
    nvim.setup(&format!("model = 'scripted', provider = {provider}"));
    nvim.say("/model");
    assert_has!(nvim.pick("large"), "scripted  (current)");
}

#[test]
fn a_backend_that_stays_silent_is_given_up() {
    let mut nvim = with_backend_that_first_runs("exec sleep 1000");
    // Every timer is due at once.
    nvim.lua("vim.defer_fn = vim.schedule");
    nvim.assert_refused("kept", "sent nothing readable");
}

#[test]
fn malformed_msgpack_ends_the_backend_without_a_panic() {
    let home = Home::new();
    let method = prop::sample::select(vec!["connect", "ask", "supply", "query", "stop", "\u{0}"]);
    let notification = method.prop_map(|name| {
        [&[0x93, 2, 0xa0 + name.len() as u8], name.as_bytes(), &[0x92, 1]].concat()
    });
    let starts = prop_oneof![
        notification,
        Just(vec![]),
        // Nested very deep, sized at 4 GiB, and a response to nothing.
        Just(vec![0x91; 100_000]),
        Just(vec![0xdd, 0xff, 0xff, 0xff, 0xff]),
        Just(vec![0xdb, 0xff, 0xff, 0xff, 0xff]),
        Just(vec![0x94, 1, 7, 0xc0, 0xc0]),
    ];
    let check = |(start, rest): (Vec<u8>, Vec<u8>)| {
        let mut backend = home.command(env!("CARGO_BIN_EXE_copilot-ask"));
        backend.args(["editor", env!("CARGO_PKG_VERSION"), "none", "state", "log"]);
        backend.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut backend = backend.spawn().unwrap();
        let _ = backend.stdin.take().unwrap().write_all(&[start, rest].concat());
        let output = backend.wait_with_output().unwrap();
        prop_assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr)),
            (Some(0), "".into())
        );
        Ok(())
    };
    seeded(100).run(&(starts, prop::collection::vec(any::<u8>(), 0..40)), check).unwrap();
    assert_has!(home.read("log"), "malformed msgpack");
}

#[test]
fn a_backend_that_prints_something_else_returns_the_prompt() {
    let mut nvim = with_backend_that_first_runs("echo Welcome");
    nvim.say("kept");
    nvim.wait("text('prompt') == 'kept' and status().activity == 'idle'");
    assert_has!(nvim.chat(), "The backend stopped");
}

#[test]
fn no_text_breaks_the_reading_of_commands_or_completion() {
    let nvim = std::cell::RefCell::new(Nvim::new());
    let check = |text: String| {
        let code = "local text = ...
            local reading = require('copilot-ask.commands').parse(text)
            local word = require('copilot-ask.ui.completion').candidates(text)
            local is_command = reading.command or reading.new_chat
            return vim.endswith(text, word) and (is_command or reading.text == text) and true";
        let arguments = vec![code.into(), vec![rmpv::Value::from(text)].into()];
        prop_assert_eq!(nvim.borrow_mut().call("nvim_exec_lua", arguments), true.into());
        Ok(())
    };
    let texts = r"(/|/new|/stop|/model|/fix|#|#file:|#\{|\\ |[ \n%(\[.*é~a:1-]){0,10}";
    seeded(500).run(&texts, check).unwrap();
}

#[test]
fn an_origin_gives_its_site_with_no_credentials() {
    let nvim = std::cell::RefCell::new(Nvim::new());
    let check = |(start, path, end): (String, String, String)| {
        let site =
            format!("require('copilot-ask.backend.install.release').site('{start}{path}{end}')");
        prop_assert_eq!(nvim.borrow_mut().eval(&site), format!("https://host.invalid/{path}"));
        Ok(())
    };
    let starts = r"(https?|ssh|git)://(user(:hu@sh)?@)?host\.invalid/|ssh://host\.invalid:22/|git@host\.invalid:";
    seeded(200).run(&(starts, "[a-z]{1,4}/[a-z.-]{0,4}[0-9]", r"(\.git)?/?"), check).unwrap();
}

#[test]
fn any_value_of_an_option_is_taken_or_refused_by_name() {
    let nvim = std::cell::RefCell::new(Nvim::new());
    let names = "table.concat(vim.fn.sort(vim.tbl_keys(require('copilot-ask.config.schema').options)), '|')";
    let names = nvim.borrow_mut().eval(names) + "|keys";
    let leaves = r"'x'|''|0|-1|0\.5|0/0|true|false|print|vim\.NIL|\{\}".prop_map(String::from);
    let values = leaves.prop_recursive(3, 6, 1, |inner| {
        ("|x =|url =|allow =|headers =|width =|name =|\\[3\\] =", inner)
            .prop_map(|(key, value)| format!("{{ {key} {value} }}"))
    });
    let check = |(name, value): (String, String)| {
        let problem = nvim.borrow_mut().lua(&format!(
            "local config = require('copilot-ask.config')
            config.setup({{ {name} = {value} }})
            local _, problem = config.get()
            return problem or config.settings({{ agent = 'copilot' }}) and nil"
        ));
        prop_assert!(
            problem.as_str().is_none_or(|it| it.contains(&format!("`{name}"))),
            "{problem}"
        );
        Ok(())
    };
    seeded(1000).run(&(proptest::string::string_regex(&names).unwrap(), values), check).unwrap();
}
