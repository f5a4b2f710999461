use crate::prelude::*;

#[test]
fn markdown_is_highlighted_while_it_streams() {
    let mut nvim = Nvim::new();
    let answer = "# Title\n\n**bold** *slanted* ~~gone~~ `inline` [label](target)\n\n1. item\n\n> quoted\n\n\
                  | head |\n|:-:|\n| cell |\n\n```lua\nlocal greeting = 'hello'";
    nvim.model.reply([text(answer), Step::Hold]);
    nvim.say("go");
    for (shown, group) in [
        ("You", "User"),
        ("Title", "Title"),
        ("bold", "Strong"),
        ("slanted", "Emphasis"),
        ("gone", "Strikethrough"),
        ("inline", "Code"),
        ("label", "Link"),
        ("1.", "List"),
        ("quoted", "Quote"),
        ("head", "TableHeader"),
    ] {
        nvim.assert_highlight(shown, &format!("CopilotAsk{group}"));
    }
    nvim.assert_highlight("local", "@keyword.lua");
    nvim.assert_highlight("'hello'", "@string.lua");
    assert_eq!(nvim.eval("vim.treesitter.highlighter.active[buffer('chat')]"), "nil");
}

#[test]
fn code_is_highlighted_only_once_it_is_on_screen() {
    let mut nvim = Nvim::new();
    let body: String = (0..600).map(|number| format!("   return {number};\n")).collect();
    let answer = format!("1. See:\n   ```c\n   typedef int early;\n   /*\n{body}   */\n   ```\n\n");
    nvim.model.reply([text(&answer), numbered(0..100)]);
    nvim.tamper("lose-assistant.message_delta", "");
    nvim.ask("go");
    let marks = "#vim.api.nvim_buf_get_extmarks(buffer('chat'), vim.api.nvim_get_namespaces()['copilot-ask.code'], 0, -1, {})";
    assert_eq!(nvim.eval(marks), "0");
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys("gg");
    nvim.assert_highlight("typedef", "@keyword.type.c");
    // Only the whole block shows that this line is inside a comment.
    nvim.keys("500G");
    nvim.assert_highlight("return 490;", "@comment.c");
}

#[test]
fn code_with_no_parser_is_coloured_by_neovims_syntax_files() {
    let mut nvim = Nvim::new();
    nvim.model.reply([text("```python\nwhile x: pass\n```\n```bash\nls # listing\n```\n```json\n{\"a\": 4217}\n```\n```diff\n+fresh\n```")]);
    nvim.ask("go");
    for (shown, group) in
        [("while", "Statement"), ("listing", "Comment"), ("4217", "Number"), ("fresh", "Added")]
    {
        nvim.assert_highlight(shown, group);
    }
}

#[test]
fn colours_follow_the_colour_scheme() {
    let mut nvim = Nvim::new();
    nvim.model.reply([text("# Title")]);
    nvim.ask("go");
    nvim.command("colorscheme blue");
    nvim.assert_highlight("Title", "Title");
}

#[test]
fn treesitter_markdown_is_an_option() {
    let mut nvim = Nvim::new();
    nvim.setup("highlight = 'treesitter'");
    nvim.model.reply([text("some **bold** text")]);
    nvim.ask("go");
    nvim.assert_highlight("bold", "@markup.strong.markdown_inline");
    assert_eq!(nvim.eval("vim.bo[buffer('chat')].filetype"), "markdown");
}

#[test]
fn streaming_code_is_corrected_by_what_came_long_before() {
    let mut nvim = Nvim::new();
    let filler = "filler\n".repeat(60);
    nvim.model.reply([
        text(&format!("```lua\nx = [[\n{filler}")),
        Step::Hold,
        text("return inside\n]]\n"),
        Step::Hold,
    ]);
    nvim.say("go");
    nvim.see("filler");
    nvim.model.release();
    nvim.assert_highlight("return inside", "@string.lua");
}

#[test]
fn long_lines_keep_their_highlighting_and_that_of_their_neighbours() {
    let mut nvim = Nvim::new();
    let words = "word ".repeat(500);
    nvim.model.reply([
        text(&format!("{words}**early**")),
        Step::Hold,
        text(&format!("\n\n```lua\nx = [[ {words}")),
        Step::Hold,
        text("\nreturn inside\n]]\n```"),
    ]);
    nvim.say("go");
    nvim.assert_highlight("early", "CopilotAskStrong");
    nvim.model.release();
    nvim.until("the code", |nvim| !nvim.screen.text().contains("early"));
    nvim.turn(|nvim| nvim.model.release());
    // The block's place is found after the turn, and drawing that must not lose the end.
    nvim.wait("vim.inspect(vim.api.nvim_buf_get_extmarks(buffer('chat'), -1, 0, -1, { details = true })):find('→')");
    nvim.assert_highlight("return inside", "@string.lua");
}

#[test]
fn an_unfinished_block_does_not_spill_into_the_next_turn() {
    let mut nvim = Nvim::new();
    nvim.setup("highlight = 'treesitter'");
    nvim.model.reply([text("```lua\ncut")]);
    nvim.ask("go");
    nvim.ask("some **bold** text");
    nvim.assert_highlight("bold", "@markup.strong.markdown_inline");
}

#[test]
fn streamed_code_ends_with_the_marks_of_code_drawn_at_once() {
    let mut nvim = Nvim::new();
    let answer = "> ```lua\n> local function f(a)\n>   return [[\n> if]] .. a\n> end\n> ```\n\n- *x*\n  ```c\n  /* a\n  int */ int b;\n  ```";
    let marks = "vim.iter(vim.api.nvim_buf_get_extmarks(buffer('chat'), -1, 0, -1, { details = true })):map(function(it)
        return ('%03d %03d %s %s'):format(it[2], it[3], it[4].end_col, it[4].hl_group or it[4].line_hl_group)
    end):totable()";
    let mut results = Vec::new();
    for size in [answer.len(), 1, 7] {
        // The pause puts most chunks in frames of their own. The result must not depend on it.
        let pause = Step::Pause(std::time::Duration::from_millis(10));
        let chunks =
            answer.as_bytes().chunks(size).map(|chunk| text(str::from_utf8(chunk).unwrap()));
        nvim.model.reply(chunks.flat_map(|chunk| [chunk, pause.clone()]));
        nvim.ask("/new go");
        results.push(nvim.eval(&format!("vim.fn.sort({marks})")));
    }
    assert_has!(&results[0], "@keyword.function.lua", "@comment.c");
    assert_eq!([&results[1], &results[2]], [&results[0]; 2]);
}
