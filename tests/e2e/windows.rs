use crate::prelude::*;

#[test]
fn the_view_follows_only_while_the_cursor_is_at_the_end() {
    let mut nvim = Nvim::new();
    nvim.model.reply([
        numbered(0..100),
        Step::Hold,
        numbered(100..200),
        Step::Hold,
        numbered(200..300),
    ]);
    let source = nvim.eval("vim.fn.win_getid()");
    nvim.say("go");
    nvim.see("line 99.");
    nvim.keys("<C-w>l<C-w>k20G<C-w>h");
    let view = "vim.api.nvim_win_call(window('chat'), vim.fn.winsaveview)";
    let before = nvim.eval(view);
    nvim.model.release();
    nvim.until("more text", |nvim| {
        nvim.lua("vim.api.nvim_buf_attach(buffer('chat'), false, { on_lines = function() wake() return true end })");
        nvim.chat().contains("line 199.")
    });
    assert_eq!((nvim.eval(view), nvim.eval("vim.fn.win_getid()")), (before, source));
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys("G");
    nvim.model.release();
    nvim.see("line 299.");
}

#[test]
fn our_windows_set_their_own_options_and_leak_none() {
    let mut nvim = Nvim::new();
    nvim.command("set foldmethod=expr spell number");
    nvim.ask("go");
    let options = "{ vim.wo.foldmethod, vim.wo.spell, vim.wo.number, vim.wo.winbar ~= '' }";
    for role in ["chat", "prompt"] {
        nvim.lua(&format!("vim.fn.win_gotoid(window('{role}'))"));
        assert_eq!(nvim.eval(options), r#"{ "manual", false, false, true }"#);
    }
    nvim.edit("other.txt", "");
    nvim.wait("window('prompt')");
    assert_eq!(nvim.eval(options), r#"{ "expr", true, true, false }"#);
}

#[test]
fn a_closed_or_wiped_chat_comes_back_whole() {
    for command in ["quit", "bwipeout", "bdelete", "edit | CopilotAsk /toggle"] {
        let mut nvim = Nvim::new();
        nvim.model.reply([numbered(0..300), Step::Hold, numbered(300..600)]);
        nvim.keys(":CopilotAsk<CR>go<C-s>my draft<Esc>");
        nvim.see("line 299.");
        nvim.keys(&format!("<C-w>k:{command}<CR>"));
        nvim.wait("not window('prompt')");
        nvim.turn(|nvim| nvim.model.release());
        nvim.say("/toggle");
        nvim.see("line 599.");
        assert_eq!(nvim.chat().matches("line ").count(), 600, "{command}");
        assert_eq!(nvim.draft(), "my draft");
    }
}

#[test]
fn a_draft_survives_hiding_and_wiping() {
    let mut nvim = Nvim::new();
    nvim.keys(":CopilotAsk<CR>two<CR>lines<Esc>q");
    assert_eq!(nvim.eval("#vim.api.nvim_list_wins()"), "1");
    nvim.keys(":CopilotAsk<CR><Esc>:bwipeout<CR>");
    nvim.wait("not window('chat')");
    nvim.turn(|nvim| nvim.keys(":CopilotAsk<CR>!<Esc><CR>"));
    assert!(nvim.model.last_prompt().ends_with("two\nlines!"));
    assert_eq!(nvim.draft(), "");
}

#[test]
fn hiding_works_when_the_chat_is_all_there_is() {
    let mut nvim = Nvim::new();
    nvim.ask("go");
    nvim.keys("<C-w>qq");
    nvim.wait("not window('chat') and not window('prompt')");
}

#[test]
fn keys_move_by_turn_list_themselves_and_can_be_changed() {
    let mut nvim = Nvim::new();
    nvim.setup("keys = { hide = 'Q', stop = false }");
    nvim.model.reply([text("## You\n\nnot a turn")]);
    nvim.ask("first");
    nvim.ask("second");
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    for (keys, question) in [("[[", "second"), ("[[", "first"), ("]]", "second")] {
        nvim.keys(keys);
        assert_eq!(nvim.eval("vim.fn.getline(vim.fn.line('.') + 2)"), question);
    }
    nvim.keys("g?");
    nvim.see("Q             Hide the chat");
    assert_lacks!(nvim.screen.text(), "<C-c>");
    nvim.keys("qQ");
    assert_eq!(nvim.eval("#vim.api.nvim_list_wins()"), "1");
}

#[test]
fn each_layout_keeps_the_prompt_under_the_transcript() {
    let shape = "(function()
        local above, below = vim.fn.getwininfo(window('chat'))[1], vim.fn.getwininfo(window('prompt'))[1]
        assert(below.winrow > above.winrow and below.wincol == above.wincol)
        return { above.tabnr, above.width, vim.fn.win_gettype(above.winid) }
    end)()";
    let mut nvim = Nvim::new();
    for (layout, command, expected) in [
        ("side", "CopilotAsk", r#"{ 1, 48, "" }"#),
        ("bottom", "CopilotAsk", r#"{ 1, 120, "" }"#),
        ("float", "CopilotAsk", r#"{ 1, 96, "popup" }"#),
        ("tab", "CopilotAsk", r#"{ 2, 120, "" }"#),
        ("float", "vertical CopilotAsk", r#"{ 1, 48, "" }"#),
        ("side", "tab CopilotAsk", r#"{ 2, 120, "" }"#),
    ] {
        nvim.setup(&format!("window = {{ layout = '{layout}' }}"));
        nvim.keys(&format!(":{command}<CR>"));
        assert_eq!(nvim.eval(shape), expected);
        nvim.keys("<Esc>q");
        assert_eq!(nvim.eval("#vim.api.nvim_list_wins()"), "1");
    }
}

#[test]
fn the_start_of_a_long_paragraph_can_be_read_while_it_grows() {
    let mut nvim = Nvim::new();
    nvim.model.reply([
        text(&"word ".repeat(100)),
        Step::Hold,
        text("more"),
        Step::Hold,
        text(" end"),
    ]);
    nvim.say("go");
    nvim.see("word word");
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys("0");
    nvim.model.release();
    nvim.see("more");
    assert_eq!(nvim.eval("vim.fn.col('.')"), "1");
    nvim.keys("G");
    nvim.turn(|nvim| nvim.model.release());
    assert_eq!(nvim.eval("vim.fn.col('.')"), "508");
}

#[test]
fn with_no_room_for_a_split_the_chat_floats() {
    let mut nvim = Nvim::new();
    nvim.call("nvim_ui_try_resize", vec![60.into(), 6.into()]);
    nvim.turn(|nvim| nvim.keys(":split<CR>:horizontal CopilotAsk go<CR>"));
    assert_eq!(nvim.eval("vim.fn.win_gettype(window('chat'))"), "popup");
}

#[test]
fn a_narrow_winbar_keeps_the_state_and_the_mode() {
    let mut nvim = Nvim::new();
    nvim.setup("model = 'a-model-with-a-long-name', window = { width = 36 }");
    nvim.ask("go");
    nvim.see("connected · passive · <");
}
