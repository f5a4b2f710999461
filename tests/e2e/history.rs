//! Finding earlier chats.

use crate::prelude::*;

#[test]
fn search_lists_the_hits_of_every_chat_and_opens_one_at_its_hit() {
    let mut nvim = Nvim::with_own_cli();
    nvim.edit("a.txt", "mine");
    nvim.model.reply([numbered(0..60), text("The **Walrus** is here.\n"), numbered(0..60)]);
    nvim.ask("first");
    nvim.ask("/new a walrus?");
    let mut nvim = Nvim::start(nvim.quit());
    nvim.say("/search walrus");
    nvim.wait("#quickfix() == 2");
    nvim.see("a.txt: first");
    nvim.keys("/here<CR><CR>");
    nvim.wait("vim.fn.getline('.'):find('Walrus') and vim.fn.win_getid() == window('chat')");
    nvim.keys(":cfirst<CR>");
    nvim.wait("vim.fn.getline('.') == 'a walrus?'");
    nvim.say("/search Narwhal");
    nvim.note("No chat of this workspace has that text");
}

#[test]
fn resume_takes_the_session_that_was_used_last_whichever_closed_last() {
    let mut nvim = Nvim::with_own_cli();
    nvim.ask("older");
    let mut other = Nvim::start(nvim.home.clone());
    other.ask("newer");
    other.quit();
    let mut nvim = Nvim::start(nvim.quit());
    nvim.say("/resume last");
    nvim.see("Copilot · newer");
}
