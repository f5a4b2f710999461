use rustix::process::Signal;

use crate::prelude::*;

fn answered(source: &str, keys: &str, answer: &str) -> Nvim {
    let mut nvim = Nvim::new();
    nvim.edit("a.lua", source);
    nvim.model.reply([text(answer)]);
    nvim.turn(|nvim| nvim.keys(&format!("{keys}CopilotAsk rewrite<CR>")));
    nvim
}

fn in_transcript(nvim: &mut Nvim, keys: &str) {
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys(keys);
}

#[test]
fn the_block_under_the_cursor_is_yanked_without_its_nesting() {
    let mut nvim =
        answered("", ":", "- a\n  ```lua\n  if x then\n    y()\n  ```\n\n```\nsecond\n```\nDone.");
    in_transcript(&mut nvim, "gy");
    assert_eq!(nvim.eval("vim.fn.getreg('\"')"), "second\n");
    nvim.keys("?if x<CR>\"agy");
    assert_eq!(nvim.eval("vim.fn.getreg('a')"), "if x then\n  y()\n");
    nvim.keys("<C-y>");
    nvim.see("Proposed change");
}

#[test]
fn keys_go_on_while_the_backend_is_frozen_and_the_preview_comes_later() {
    let mut nvim = answered("old\nkeep\n", ":%", "```lua\nnew\nkeep\n```");
    nvim.lua("keeps_limits = true");
    let backend = nvim.backend();
    backend.signal(Signal::STOP);
    nvim.keys(":CopilotAsk /preview<CR>Gotyped<Esc>");
    nvim.see("typed");
    backend.signal(Signal::CONT);
    nvim.see("Proposed change");
    nvim.keys("<C-y>");
    assert_eq!(nvim.lines(), "new\nkeep\ntyped");
}

#[test]
fn a_block_is_previewed_follows_its_selection_and_applies_as_one_undo_step() {
    let mut nvim =
        answered("head\r\nold\r\nkeep\r\ngone\r\ntail\r\n", ":2,4", "```lua\nnew\nkeep\n```");
    nvim.keys("ggOabove<Esc>:nnoremap <lt>buffer> q <lt>Nop><CR>");
    in_transcript(&mut nvim, "gd");
    nvim.assert_highlight("gone", "CopilotAskRemoved");
    assert_eq!(nvim.screen.rows().filter(|row| row.starts_with("  new ")).count(), 1);
    let before = "above\nhead\nold\nkeep\ngone\ntail";
    assert_eq!(nvim.lines(), before);

    nvim.keys("4Gmk<C-y>");
    assert_eq!(nvim.lines(), "above\nhead\nnew\nkeep\ntail");
    assert_eq!(
        nvim.eval("{ vim.fn.line(\"'k\"), vim.fn.maparg('q'), vim.fn.maparg('<C-y>') }"),
        r#"{ 4, "<Nop>", "" }"#
    );
    nvim.keys(":write<CR>u");
    assert_eq!(
        (nvim.lines().as_str(), nvim.read("a.lua").as_str()),
        (before, "above\r\nhead\r\nnew\r\nkeep\r\ntail\r\n")
    );
}

#[test]
fn a_changed_selection_is_refused_even_if_a_twin_is_intact() {
    let mut nvim = answered("same\nsame\n", ":2", "```\nnew\n```");
    nvim.keys("2GA!<Esc>");
    in_transcript(&mut nvim, "<C-y>");
    nvim.note("the selection has changed");
    nvim.keys("<C-w>hu");
    in_transcript(&mut nvim, "gdq");
    assert_eq!(nvim.lines(), "same\nsame");
    nvim.say("/apply");
    assert_eq!(nvim.lines(), "same\nnew");
}

#[test]
fn a_follow_ups_block_replaces_what_was_applied_within_a_line() {
    let mut nvim = answered("名前 = 日本語 end\n", "f日vll:", "```\nfirst\n```");
    nvim.say("/apply");
    assert_eq!(nvim.lines(), "名前 = first end");
    nvim.model.reply([text("```\nsecond\n```")]);
    nvim.ask("better");
    nvim.say("/apply");
    assert_eq!(
        nvim.lines(),
        "名前 = first end",
        "it was not asked about a selection, so it previews"
    );
    nvim.say("/apply");
    assert_eq!(nvim.lines(), "名前 = second end");

    nvim.model.reply([text("```\ncut sho")]);
    nvim.ask("again");
    nvim.say("/apply");
    nvim.note("unfinished");
}

#[test]
fn denied_edits_are_previewed_and_applied_from_quickfix() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "one\ntwo\n");
    nvim.write("b.txt", "fn a\n  x\nfn b\n  x\n");
    let patch = "*** Begin Patch\n*** Update File: b.txt\n@@ fn b\n-  x\n+  y\n*** Add File: new/c.txt\n+fresh\n*** End Patch\n";
    nvim.model.reply([
        tool("edit", json!({"path": "a.txt", "old_str": "two", "new_str": "2\n3"})),
        tool("apply_patch", json!(patch)),
        tool("edit", json!({"path": "b.txt", "old_str": "fn", "new_str": "def"})),
        tool("create", json!({"path": "a.txt", "file_text": "wiped"})),
        tool("apply_patch", json!("*** Begin Patch\n*** Delete File: a.txt\n*** End Patch")),
    ]);
    nvim.ask("go");
    nvim.keys("Ounsaved<Esc>:CopilotAsk /denied<CR>gd");
    assert_eq!(nvim.lines(), "unsaved\none\ntwo");
    nvim.keys("<C-y>");
    assert_eq!(nvim.lines(), "unsaved\none\n2\n3");

    nvim.keys(":copen<CR>2G<C-y>");
    assert_eq!(nvim.lines(), "fn a\n  x\nfn b\n  y");
    assert_eq!(nvim.eval("vim.fn.getbufline('new/c.txt', 1, '$')"), r#"{ "fresh" }"#);
    assert!(!nvim.has("new") && nvim.read("a.txt") == "one\ntwo\n");
    nvim.command("wall");
    assert_eq!(nvim.read("new/c.txt"), "fresh\n");
    for (line, cause) in
        [(3, "more than once"), (4, "would create exists"), (5, "it deletes the file")]
    {
        nvim.keys(&format!(":copen<CR>{line}G<C-y>"));
        nvim.note(cause);
    }
    nvim.command("cgetexpr ['mine']");
    assert_eq!(nvim.eval("{ vim.bo.filetype, vim.fn.maparg('gd') }"), r#"{ "qf", "" }"#);
}

#[test]
fn a_selection_is_found_after_a_formatter_but_not_in_a_twin_or_a_longer_line() {
    let mut nvim = answered("a\n  old\nb\n", "j^v$h:", "```\n  new\n```");
    nvim.lua("vim.api.nvim_buf_set_lines(0, 0, -1, true, { 'x', 'a', '  old', 'b' })");
    nvim.say("/apply");
    assert_eq!(nvim.lines(), "x\na\n  new\nb");

    let mut nvim = answered("a\nlog\nlog\n", ":2", "```\nnew\n```");
    nvim.keys(":2d<CR>:CopilotAsk /apply<CR>");
    nvim.note("the selection has changed");

    nvim.write("b.py", "retries = 1\n");
    nvim.model.reply([text("```\nretries = 5\n```")]);
    nvim.ask("#file:b.py:1");
    nvim.write("b.py", "max_retries = 100\n");
    nvim.say("/apply");
    nvim.note("Can't change b.py");
}

#[test]
fn a_fix_of_the_whole_buffer_is_previewed_first() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "one\ntwo\n");
    nvim.model.reply([text("```\none\n2\n```")]);
    nvim.ask("/fix");
    in_transcript(&mut nvim, "<C-y>");
    assert_eq!(nvim.lines(), "one\ntwo");
    nvim.keys("<C-y>");
    assert_eq!(nvim.lines(), "one\n2");
}
