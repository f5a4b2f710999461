//! Nothing is lost: no part of the conversation, no prompt, and no byte of a file.

use crate::prelude::*;
use crate::references::PNG;
use crate::run::result;

const ALLOW: &str = "rules = { allow = { 'shell(*)' } }";

/// Has the edit wait for its review, does something meanwhile, and accepts it.
fn accept_after(nvim: &mut Nvim, edit: Step, meanwhile: impl FnOnce(&mut Nvim)) -> String {
    nvim.model.reply([edit]);
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("edit");
        meanwhile(nvim);
        nvim.answer("accept");
    });
    nvim.model.messages("tool").pop().unwrap()
}

#[test]
fn a_long_output_keeps_its_ends_the_conversation_and_a_way_to_the_rest() {
    let mut nvim = Nvim::agent(ALLOW);
    nvim.ask("Always answer in French.");
    let shown = nvim.result(bash("seq 1 60000; echo '3 passed'"));
    assert_has!(nvim.model.last_request(), "Always answer in French.");
    assert_has!(&shown, "1\n2\n", "[…]", "60000\n3 passed", "It has 60001 lines", "exit code 0");
    assert!(shown.len() < 20_000);

    let path = shown.split(" all of it in ").nth(1).unwrap().split(" ]").next().unwrap();
    let page = json!({"path": path, "view_range": [30000, 30001]});
    assert_eq!(nvim.result(tool("view", page)), "30000. 30000\n30001. 30001");
    let search = json!({"pattern": "^41234$", "paths": path, "output_mode": "content"});
    assert_has!(nvim.result(tool("grep", search)), ":41234:41234");

    assert_has!(nvim.result(view(path)), "1. 1\n", "\n1000. 1000\n[There is more");
    nvim.write("medium", "some words\n".repeat(1500));
    assert_has!(nvim.result(view("medium")), "1. some", "\n1000. some words");
    assert_eq!(nvim.result(bash("cat medium")).matches("some words").count(), 1500);

    assert_has!(nvim.chat(), "Ran bash: seq", "3 passed", path);
    nvim.lua("vim.api.nvim_set_current_win(window('chat')); vim.fn.search('all of it in /', 'e')");
    nvim.keys("zvgf");
    nvim.wait("vim.fn.line('$') == 60001");
    assert_eq!(nvim.eval("text('chat') ~= '' and window('chat') ~= nil"), "true");
}

#[test]
fn the_chat_says_when_a_full_context_is_cut() {
    let mut home = Home::new();
    home.environment.insert("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "12000".into());
    let mut nvim = Nvim::start(home);
    nvim.ask("The first rule.");
    for _ in 0..6 {
        nvim.ask(&"many different words ".repeat(900));
    }
    assert!(nvim.model.messages("user").len() < 7);
    assert_has!(nvim.chat(), "The context was full");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs bubblewrap")]
fn a_run_leaves_a_file_whole_if_it_cant_write_it() {
    let home = Home::new();
    let old = "start\n".to_owned() + &"line\n".repeat(9000);
    home.write("old", &old);
    home.write("small/.keep", "");
    home.model.reply([replace("small/a", "start", &"longer\n".repeat(6000))]);
    let script =
        "cp old small/a; \"$0\" run --json --mode agent --allow 'edit(**)' go; cp small/a after";
    let small = home.workspace.join("small");
    let disk = ["--dev-bind", "/", "/", "--size", "65536", "--tmpfs", small.to_str().unwrap()];
    let report = home.run(
        "bwrap",
        &[&disk[..], &["sh", "-c", script, env!("CARGO_BIN_EXE_copilot-ask")]].concat(),
    );
    assert_has!(report, r#""status": "failed""#);
    assert_has!(&home.model.messages("tool")[0], "Failed", "No space left");
    assert!(home.read("after") == old);

    home.run("chmod", &["a-w", "old"]);
    home.model.reply([replace("old", "start", "new")]);
    let (_, report) = result(&home, &["--mode", "agent", "--allow", "edit(**)", "go"]);
    assert_eq!(report["tool_calls"][0]["status"], "failed");
    assert!(home.read("old") == old);
}

#[test]
fn so_does_the_editor() {
    let mut nvim = Nvim::agent("");
    let old = "start\n".to_owned() + &"line\n".repeat(9000);
    nvim.write("locked", &old);
    nvim.run("chmod", &["a-w", "locked"]);
    assert_has!(nvim.result(replace("locked", "start", "new")), "Failed", "read-only");

    nvim.write("a", &old);
    let told = accept_after(&mut nvim, replace("a", "start", &"longer\n".repeat(6000)), |nvim| {
        nvim.lua("vim.uv.new_signal():start('sigxfsz', function() end)");
        nvim.run("prlimit", &["--fsize=65536", "--pid", &nvim.process.id().to_string()]);
    });
    assert_has!(told, "Failed", "no room");
    assert_has!(nvim.chat(), "✗ Failed edit: a");
    assert!(nvim.read("a") == old && nvim.read("locked") == old);
}

#[test]
fn a_change_on_disk_survives_whatever_neovim_knows_of_it() {
    let mut nvim = Nvim::agent("");
    let change = "touch -r $0 then; sed s/four/FOUR/ $0 > new; cat new > $0";
    let dismissed = "vim.api.nvim_create_autocmd('FileChangedShell', { once = true, command = 'let v:fcs_choice = \"\"' })";
    for (name, keys, script) in [
        ("dismissed", "Ax<Esc>", format!("{change}; touch -d tomorrow $0")),
        ("noautoread", ":set noautoread<CR>", format!("{change}; touch -d tomorrow $0")),
        ("same-time", "", format!("{change}; touch -r then $0")),
    ] {
        nvim.edit(name, "one\ntwo\nthree\nfour\n");
        nvim.keys(keys);
        nvim.eval("1");
        nvim.run("sh", &["-c", &script, name]);
        if name == "dismissed" {
            nvim.lua(dismissed);
            nvim.command("checktime | undo");
        }
        accept_after(&mut nvim, replace(name, "one", "ONE"), |_| {});
        assert_eq!(nvim.read(name), "ONE\ntwo\nthree\nFOUR\n", "{name}");
    }
}

#[test]
fn a_moved_file_doesnt_come_back_and_an_edit_needs_its_new_text() {
    let mut nvim = Nvim::agent("");
    nvim.write("a", "one\n");
    nvim.commit_all();
    let told = accept_after(&mut nvim, replace("a", "one", "two"), |nvim| {
        _ = nvim.run("git", &["mv", "a", "b"])
    });
    assert_has!(told, "conflict");
    assert_has!(
        nvim.result(tool("edit", json!({"path": "b", "old_str": "one"}))),
        "Failed",
        "new_str"
    );
    assert_eq!((nvim.has("a"), nvim.read("b").as_str()), (false, "one\n"));
}

#[test]
fn unsaved_work_in_another_neovim_or_from_a_crash_stops_an_edit() {
    let home = std::rc::Rc::new(Home::new());
    let (mut other, mut nvim) = (Nvim::start(home.clone()), Nvim::start(home));
    nvim.setup("mode = 'agent'");
    other.command("set updatecount=200 swapfile");
    other.edit("a", "one\n");
    other.command("call append(1, 'unsaved') | preserve");
    for _ in ["while it runs", "after its crash"] {
        assert_has!(nvim.result(replace("a", "one", "two")), "Failed", "swap file");
        other.process.kill().unwrap();
    }
    assert_has!(nvim.chat(), "has unsaved changes to it");
    assert_eq!((nvim.read("a"), nvim.eval("vim.fn.bufloaded('a')")), ("one\n".into(), "0".into()));
}

#[test]
fn a_refused_prompt_returns_and_the_chat_goes_on() {
    for agent in ["copilot", "gemini"] {
        let mut nvim = Nvim::new();
        nvim.setup(&format!("agent = '{agent}'"));
        nvim.write("shot.png", PNG);
        nvim.ask("Remember me.");
        for (prompt, status) in [("far too much", 413), ("see #file:shot.png", 400)] {
            nvim.model.state().refused =
                Some((if status == 413 { "far too much" } else { "iVBORw0KGgo" }, status));
            nvim.ask(prompt);
            nvim.until("the prompt", |nvim| nvim.draft() == prompt);
            nvim.lua("vim.api.nvim_buf_set_lines(buffer('prompt'), 0, -1, true, {})");
            nvim.ask("Something else.");
            assert!(nvim.chat().ends_with("ok"), "{agent}: {}", nvim.chat());
            assert_has!(nvim.model.last_request(), "Remember me.", "Something else.");
        }
    }
}

#[test]
fn a_call_waits_while_neovim_waits_for_its_user() {
    let mut nvim = Nvim::new();
    nvim.setup("mode = 'read', timeouts = { request = 4 }");
    nvim.write("a", "text");
    nvim.model.reply([text("Looking."), Step::Hold, view("a")]);
    nvim.model.reply([text("Seen.")]);
    nvim.say("go");
    nvim.see("Looking.");
    nvim.turn(|nvim| {
        nvim.send("nvim_input", vec!["\"".into()]);
        nvim.model.release();
        // Outlasting the limit is the point.
        std::thread::sleep(std::time::Duration::from_secs(5));
        nvim.send("nvim_input", vec!["<Esc>".into()]);
    });
    assert_eq!(nvim.model.messages("tool"), ["1. text"]);
}
