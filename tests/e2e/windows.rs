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
    nvim.keys("<C-w>cq");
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
    nvim.see("│connected · passive\n");
}

#[test]
fn quitting_the_last_file_window_quits_and_keeps_the_draft() {
    let mut nvim = Nvim::new();
    nvim.keys(":CopilotAsk<CR>half a thought<Esc><C-w>h");
    assert!(nvim.quits_on(":q<CR>"));
    let mut nvim = Nvim::start(nvim.home.clone());
    nvim.command("CopilotAsk");
    assert_eq!(nvim.draft(), "half a thought");
}

#[test]
fn a_session_file_restores_none_of_the_chat_and_blocks_no_quitting() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "mine");
    nvim.ask("go");
    nvim.command("mksession");
    let mut nvim = Nvim::start(nvim.quit());
    nvim.command("source Session.vim");
    nvim.wait("not buffer('chat') and not buffer('prompt') and vim.fn.winnr('$') == 1");
    assert_eq!(nvim.lines(), "mine");
    nvim.ask("again");
    assert!(nvim.quits_on(":qall<CR>"));
}

#[test]
fn a_path_in_an_answer_opens_at_its_line_and_not_in_a_fixed_or_diff_window() {
    let mut nvim = Nvim::new();
    nvim.write("src/app.py", "1\n2\n3\n4\n");
    nvim.edit("a.txt", "mine");
    nvim.model.reply([text(
        "`src/app.py:2`\n\n[here](app.py#L3)\n\n**src/app.py**, line 4.\n\nmissing.py",
    )]);
    nvim.ask("where?");
    for (line, key, option) in [(2, "gf", "winfixbuf"), (3, "<CR>", "diff"), (4, "gf", "nodiff")] {
        nvim.command(&format!("set {option}"));
        let before = nvim.eval("vim.fn.win_getid()");
        nvim.lua("vim.fn.win_gotoid(window('chat'))");
        nvim.keys(&format!("G{}k0w{key}", 10 - 2 * line));
        nvim.wait(&format!("vim.fn.getline('.') == '{line}'"));
        assert_eq!(nvim.eval("vim.fn.win_getid()") == before, line > 2);
    }
    nvim.see("mine");
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys("Ggf");
    nvim.note("no file of that name");
}

#[test]
fn a_reader_who_scrolled_up_sees_that_there_is_more_and_sending_follows_again() {
    let mut nvim = Nvim::new();
    nvim.model.reply([numbered(0..100)]);
    nvim.ask("go");
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys("gg");
    nvim.see("↓ more");
    nvim.model.reply([text(&format!("{}finis", "word ".repeat(700)))]);
    nvim.ask("again");
    nvim.see("finis");
    assert_lacks!(nvim.screen.text(), "↓ more");
}

#[test]
fn the_prompt_window_grows_with_its_text_and_motions_work_in_a_float() {
    let mut nvim = Nvim::new();
    nvim.setup("window = { layout = 'float' }");
    nvim.keys(":CopilotAsk<CR>1<CR>2<CR>3<CR>4<CR>5<CR>6<Esc>");
    nvim.wait("vim.fn.winheight(0) == 6 and vim.fn.line('w0') == 1");
    nvim.keys("<C-w>k");
    nvim.wait("vim.fn.win_getid() == window('chat')");
    nvim.keys("<C-w>jggdG");
    nvim.wait("vim.fn.win_getid() == window('prompt') and vim.fn.winheight(0) == 3");
}

#[test]
fn a_review_shadows_no_longer_mapping_and_a_key_may_be_a_list() {
    let mut nvim = Nvim::agent("keys = { accept = { 'ga', '<F2>' } }");
    nvim.edit("a.txt", "one\n");
    nvim.lua("vim.keymap.set('n', 'grr', function() references = true end)");
    nvim.model.reply([tool("edit", json!({"path": "a.txt", "old_str": "one", "new_str": "1"}))]);
    nvim.say("go");
    nvim.request("edit");
    nvim.keys(":CopilotAsk /preview<CR>grr");
    assert_eq!(nvim.eval("{ references, #pending() }"), "{ true, 1 }");
    nvim.turn(|nvim| nvim.keys("<F2>"));
    assert_eq!(nvim.read("a.txt"), "1\n");
}

#[test]
fn the_key_that_a_denied_call_names_works_on_its_line() {
    let mut nvim = Nvim::new();
    nvim.model.reply([tool("bash", json!({"command": "touch made"}))]);
    nvim.ask("go");
    nvim.see("ga allows");
    nvim.model.reply([tool("bash", json!({"command": "touch made"}))]);
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.turn(|nvim| nvim.keys("?Denied<CR>ga"));
    assert!(nvim.has("made"));
}
