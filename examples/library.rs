//! The core without Neovim: `cargo run --example library -- "What is a monad?"`.

use copilot_ask::agent::Agents;
use copilot_ask::chat::{Change, News, Part};
use copilot_ask::conversation::Setup;
use copilot_ask::headless::{Session, Update};

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    // The defaults are Copilot, in passive mode.
    let setup = Setup { workspace: std::env::current_dir()?, ..Setup::default() };
    let (agents, state) = (Agents::default(), tempfile::tempdir()?);
    let mut session = Session::open(&agents, setup, state.path());
    session.send(&std::env::args().nth(1).unwrap_or("Say hello.".to_owned()));
    loop {
        match session.next().await {
            Update::Change(Change::Push(Part::Text(text)) | Change::Append(_, text)) => {
                print!("{text}")
            }
            Update::Request(request) => session.answer(&request.id, Err("nobody is here to ask")),
            Update::News(News::TurnEnded | News::Returned { .. }) => break,
            _ => {}
        }
    }
    let status = session.status();
    println!("\n[{}]", status.error.or(status.model).unwrap_or_default());
    agents.shut_down().await;
    Ok(())
}
