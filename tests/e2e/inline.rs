use crate::prelude::*;

const SOURCE: &str = "def one():\n    return fetch(1)\n\n\ndef two():\n    return fetch(2)\n";

fn editing() -> Nvim {
    let mut nvim = Nvim::new();
    nvim.edit("a.py", SOURCE);
    nvim.command("map X <Plug>(copilot-ask-edit)");
    nvim
}

fn block(code: &str) -> Step {
    text(&format!("```python a.py\n{code}\n```"))
}

#[test]
fn it_shows_its_progress_and_then_a_coloured_diff_in_place() {
    let mut nvim = editing();
    nvim.model.reply([
        text("```python\nasync def one():\n"),
        Step::Hold,
        text("    return await fetch(1)\n```"),
    ]);
    nvim.keys("VjXmake it async");
    nvim.see("Edit the selection");
    nvim.keys("<C-s>");
    nvim.see("Copilot is writing line 1: make it async");
    assert_has!(
        nvim.model.last_prompt(),
        "def two",
        "Selected in a.py, lines 1-2",
        "make it async"
    );
    nvim.model.release();
    nvim.see("ga accept");
    nvim.assert_highlight("await", "CopilotAskAddedWord");
    nvim.lua("vim.api.nvim_set_hl(0, 'Function', { fg = 7 })");
    nvim.until("colours", |nvim| nvim.screen.foregrounds("async def one")[10..] == [Some(7); 3]);
    assert_eq!(nvim.eval("{ #vim.api.nvim_list_wins(), vim.fn.mode() }"), r#"{ 1, "n" }"#);
    nvim.keys("ga");
    assert_has!(nvim.lines(), "async def one():\n    return await fetch(1)\n\n\ndef two");
    assert_eq!(nvim.eval("{ vim.fn.maparg('ga'), #pending() }"), r#"{ "", 0 }"#);
}

#[test]
fn it_writes_at_the_cursor_and_asking_again_replaces_the_proposal() {
    let mut nvim = editing();
    nvim.model.reply([block("log('first')")]);
    nvim.keys("5GXlog it<C-s>");
    nvim.see("    log('first')");
    for (key, word) in [("X", "second"), ("gR", "third")] {
        nvim.model.reply([block(&format!("log('{word}')"))]);
        nvim.keys(&format!("{key}say {word}<C-s>"));
        nvim.see(&format!("    log('{word}')"));
        assert_has!(nvim.model.last_request(), "log it", format!("say {word}"));
    }
    nvim.keys("ga");
    assert_eq!(nvim.lines(), SOURCE.replace("two():\n", "two():\n    log('third')\n").trim_end());
}

#[test]
fn several_run_at_once_and_take_no_focus() {
    let mut nvim = editing();
    nvim.model.reply([text("```python\ndef one():\n"), Step::Hold, text("    return 11\n```")]);
    nvim.keys("VjXa<C-s>");
    nvim.see("is writing line 1: a");
    nvim.model.reply([block("def two():\n    return 22")]);
    nvim.keys("5GVjXb<C-s>:vnew<CR>ityping");
    nvim.see("return 22");
    nvim.model.release();
    nvim.see("return 11");
    assert_eq!(nvim.eval("{ vim.fn.mode(), vim.fn.getline(1) }"), r#"{ "i", "typing" }"#);
    nvim.keys("<Esc><C-w>pGgagggr");
    assert_eq!(nvim.lines(), SOURCE.replace("fetch(2)", "22").trim_end());
    nvim.wait("#pending() == 0 and vim.fn.maparg('gr') == ''");
}

#[test]
fn a_request_that_comes_to_nothing_is_kept_and_leaves_no_session() {
    let mut nvim = editing();
    nvim.model.reply([text("It is as short as it gets.")]);
    nvim.keys("VXshorten<C-s>");
    nvim.note("No code came. It is as short as it gets.");
    nvim.model.reply([Step::Hold]);
    nvim.keys("VX more<C-s>");
    nvim.see("is thinking: shorten more");
    nvim.say("/stop");
    nvim.until("no progress", |nvim| !nvim.screen.text().contains("thinking"));
    assert_eq!(nvim.lines(), SOURCE.trim_end());

    nvim.edit(".env", "TOKEN=hush");
    nvim.keys("VX<C-s>");
    nvim.note("/edit can't go on. .env withheld");
    assert_lacks!(nvim.model.everything(), "hush");
}
