use std::os::unix::fs::PermissionsExt;

use crate::prelude::*;

const STATE: &str = "../.local/state/nvim/copilot-ask";

#[test]
fn two_chats_stream_at_once_over_one_cli() {
    let mut nvim = Nvim::with_own_cli();
    for (question, answer) in [("apples", "red"), ("/new plums", "blue")] {
        nvim.model.reply([text(answer), Step::Hold, text(" and ripe")]);
        nvim.say(question);
        nvim.see(answer);
    }
    nvim.say("/chats");
    assert_eq!(nvim.pick("apples"), "apples (working)\nplums (current)");
    nvim.model.release();
    nvim.model.release();
    nvim.wait("turns == 2");
    nvim.see("red and ripe");
    assert_has!(nvim.eval("text('chat', 2)"), "blue and ripe");
    nvim.ask("more");
    assert_lacks!(nvim.model.last_request(), "plums");
    assert_eq!(nvim.clis().len(), 1);
}

#[test]
fn prompts_queue_in_order_and_can_be_withdrawn() {
    let mut nvim = Nvim::new();
    nvim.write("a.txt", "alpha");
    nvim.model.reply([text("busy"), Step::Hold]);
    nvim.keys(":CopilotAsk<CR>first<C-s>");
    nvim.see("busy");
    nvim.keys("second #file:a.txt<C-s>third<C-s>fourth<C-s>");
    nvim.see("Queued: fourth");
    nvim.keys("/withdraw<C-s>");
    nvim.wait("text('prompt') == 'fourth'");
    nvim.model.release();
    nvim.wait("turns == 3");
    assert_has!(nvim.model.last_request(), "first", "alpha", "second", "third");
    assert_eq!(
        (nvim.model.request_count(), nvim.eval("status().activity")),
        (3, "idle".to_owned())
    );
}

#[test]
fn history_and_drafts_survive_a_restart_and_are_shared_by_two_neovims() {
    let mut first = Nvim::new();
    first.ask("from the\nfirst");
    first.keys(":CopilotAsk<CR>first draft<Esc>");
    first.lua("vim.api.nvim_exec_autocmds('VimLeavePre', {})");
    let mut second = Nvim::start(first.home.clone());
    second.ask("from the second");
    assert_eq!(second.draft(), "", "the first Neovim still owns its draft");
    second.model.reply([text("busy"), Step::Hold]);
    second.keys(":CopilotAsk<CR>last<C-s>queued<C-s>second draft<Esc>");
    second.see("busy");
    second.see("Queued: queued");
    second.quit();
    let home = first.quit();

    let mut nvim = Nvim::start(home);
    nvim.keys(":CopilotAsk<CR><Esc>");
    let restored = nvim.draft();
    assert_has!(&restored, "first draft");
    assert_has!(&restored, "queued\n\nsecond draft");
    for (keys, expected) in
        [("3<C-p>", "from the second"), ("<C-p>", "from the\nfirst"), ("4<C-n>", &restored)]
    {
        nvim.keys(keys);
        assert_eq!(nvim.draft(), expected);
    }
    nvim.turn(|nvim| nvim.keys("2<C-p><CR>"));
    assert_eq!((nvim.model.last_prompt().ends_with("last"), nvim.draft()), (true, restored));

    assert_has!(nvim.read(&format!("{STATE}/history.jsonl")), "\"version\":1");
    let draft =
        nvim.workspace.join(STATE).join("drafts").read_dir().unwrap().next().unwrap().unwrap();
    for file in [nvim.workspace.join(STATE).join("history.jsonl"), draft.path()] {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_closed_terminal_keeps_the_draft_and_neovim_ends() {
    let mut nvim = Nvim::new();
    nvim.keys(":CopilotAsk<CR>half a thought");
    // Stands for any work on the dropped buffers that is still due.
    nvim.command("autocmd VimLeavePre * lua require('copilot-ask.later').schedule(function() error(('x\\n'):rep(99)) end)");
    nvim.run("sh", &["-c", &format!("kill -HUP {}", nvim.process.id())]);
    nvim.wait_for_exit();
    let mut next = Nvim::start(nvim.home.clone());
    next.say("");
    assert_eq!(next.draft(), "half a thought");
}
