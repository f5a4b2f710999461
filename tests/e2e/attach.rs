use std::net::TcpListener;

use crate::prelude::*;
use crate::support::server::{Server, response};

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The CLI's own interface, in the pty of a second Neovim.
fn terminal(nvim: &Nvim, port: u16) -> Nvim {
    nvim.write("../.copilot/config.json", json!({"trustedFolders": [nvim.workspace]}).to_string());
    let mut terminal = Nvim::start(nvim.home.clone());
    terminal.command(&format!(
        "terminal copilot --no-auto-update --ui-server --host 127.0.0.1 --port {port}"
    ));
    terminal.see("Server listening");
    terminal.see("? help");
    terminal
}

fn press(terminal: &mut Nvim, keys: &str) {
    terminal.call(
        "nvim_exec_lua",
        vec!["vim.fn.chansend(vim.bo.channel, ...)".into(), vec![rmpv::Value::from(keys)].into()],
    );
}

fn submit(terminal: &mut Nvim, prompt: &str) {
    press(terminal, prompt);
    terminal.see(&format!("❯ {prompt}"));
    press(terminal, "\r");
}

fn form(message: &str) -> Step {
    let schema = json!({"properties": {"db": {"type": "string", "enum": ["Postgres", "SQLite"]}}});
    tool("ask_user", json!({"message": message, "requestedSchema": schema}))
}

#[test]
fn both_sides_share_prompts_and_questions_and_the_terminal_keeps_control() {
    let bot = Server::start(|request| match request.body["question"].as_str() {
        Some(text) if text.contains("For the bot") => {
            response("200 OK", json!({"status": "completed", "answer": "Redis"}))
        }
        _ => response("200 OK", json!({"status": "pending", "pollUrl": "/poll"})),
    });
    let (mut nvim, port) = (Nvim::with_own_cli(), free_port());
    nvim.setup(&format!("channels = {{ {{ name = 'bot', endpoint = '{}' }} }}", bot.url));
    let mut terminal = terminal(&nvim, port);
    let model = nvim.model.clone();
    let told = || model.messages("tool").pop().unwrap();

    // The question is open before we come.
    model.reply([text("Before."), form("Which one?")]);
    submit(&mut terminal, "first");
    terminal.see("ctrl+d decline");
    nvim.say(&format!("/attach {port}"));
    assert_has!(nvim.request("question"), "Which one?");
    assert_has!(nvim.eval("require('copilot-ask').statusline()"), "waiting · attached");
    nvim.ask("/answer SQLite");
    terminal.until("the dialog to close", |it| !it.screen.text().contains("ctrl+d decline"));
    assert_has!(told(), "SQLite");

    model.reply([form("For the bot")]);
    nvim.ask("second");
    terminal.see("❯ second");
    assert_has!(told(), "Redis");

    model.reply([form("For the terminal")]);
    model.reply([bash("touch ran")]);
    nvim.turn(|nvim| {
        submit(&mut terminal, "third");
        nvim.request("question");
        terminal.see("ctrl+d decline");
        press(&mut terminal, "\r");
        terminal.see("Do you want to run this command?");
        nvim.see("approval in the terminal");
        nvim.wait("status().activity == 'waiting'");
        assert_eq!((nvim.eval("#pending()"), nvim.has("ran")), ("0".to_owned(), false));
        press(&mut terminal, "\r");
    });
    let chat = nvim.chat();
    assert_has!(
        &chat,
        "first",
        "Before.",
        "Answered in Neovim",
        "second",
        "Answered by bot",
        "third",
        "Answered or dismissed in the terminal",
        "✓ Ran bash"
    );
    assert_eq!((chat.matches("## You").count(), nvim.has("ran"), nvim.clis().len()), (3, true, 0));
    let requests = model.state().requests.clone();
    assert_eq!(requests[0].body["tools"], requests.last().unwrap().body["tools"]);
    assert_lacks!(model.last_request(), "Neovim");
    nvim.say("/delete");
    nvim.note("is the terminal's");
    nvim.say("/mode agent");
    nvim.note("The terminal decides");

    // Leaving neither stops the turn nor closes its dialog.
    model.reply([form("Left open")]);
    model.reply([text("Still here.")]);
    nvim.say("fourth");
    nvim.request("question");
    nvim.say("/detach");
    assert_eq!(nvim.eval("{ #pending(), status().mode }"), r#"{ 0, "passive" }"#);
    nvim.quit();
    terminal.see("ctrl+d decline");
    press(&mut terminal, "\r");
    terminal.see("Still here.");
    assert_has!(told(), "Postgres");
}

#[test]
fn a_port_with_no_terminal_names_the_fix() {
    let (mut nvim, port) = (Nvim::with_own_cli(), free_port());
    nvim.say("/attach example.invalid:80");
    nvim.note("Use /attach PORT");
    nvim.say(&format!("/attach {port}"));
    assert_has!(nvim.note("Can't attach"), "refused", "copilot --ui-server");

    let terminal = terminal(&nvim, port);
    nvim.say("/connect");
    nvim.wait("status().connection == 'connected'");
    drop(terminal);
    nvim.wait("status().connection == 'error'");
    assert_has!(nvim.eval("status().error"), "Can't attach");
}
