//! The main screens, as snapshots.

use insta::assert_snapshot;

use crate::prelude::*;

const SOURCE: &str = "def is_on(value):\n    return value not in ('0', 'no')\n";
const FIXED: &str =
    "```python\ndef is_on(value):\n    return value.strip() not in ('0', 'no')\n```";
const ANSWER: &str = "\
## Why it is on

`is_on` compares the **whole** value, and so [the check](https://example.com/a/long/address/that/would/leave/a/gap#L2) misses `' 0'`.

> [!TIP]
> A `.env` file that was edited by hand often has such blanks.

| Value | 結果 | Why |
|---|:-:|---|
| `'0'` | 無効 | It is listed |
| `' 0'` | **on** | The blank makes it another text altogether |

1. Strip the value before you compare it with the list.
   - [x] blanks
   - [ ] ~~case~~

---

";

fn sized(columns: u32, lines: u32, options: &str) -> Nvim {
    let mut nvim = Nvim::new();
    nvim.call("nvim_ui_try_resize", vec![columns.into(), lines.into()]);
    nvim.setup(options);
    nvim.command("set shortmess+=F");
    nvim.edit("a.py", SOURCE);
    nvim
}

/// Without the command line, and the context's fill, which depends on the CLI's prompt.
fn screen(nvim: &mut Nvim, last: &str) -> String {
    nvim.see(last);
    nvim.command("redraw");
    let text = nvim.screen.text();
    let fill = regex::Regex::new(r" · \d%").unwrap();
    let rows: Vec<_> =
        text.lines().map(|it| fill.replace(it, "     ").trim_end().to_owned()).collect();
    rows[..rows.len() - 1].join("\n")
}

#[test]
fn an_answer_is_rendered_and_its_source_is_what_a_yank_gives() {
    let mut nvim = sized(100, 50, "");
    nvim.model.reply([text(ANSWER), text(FIXED)]);
    nvim.ask("why is ' 0' on?");
    assert_snapshot!(screen(&mut nvim, "→ changes is_on"));
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys("?## Why<CR>yG");
    assert_eq!(nvim.eval("vim.fn.getreg()"), format!("{ANSWER}{FIXED}\n"));

    nvim.command("vertical resize 70");
    assert_snapshot!(
        "an_answer_in_a_wider_window",
        screen(&mut nvim, "makes it another text altogether\n")
    );
}

#[test]
fn each_layout_is_usable_on_a_small_screen() {
    for layout in ["side", "left", "bottom", "float", "tab"] {
        let mut nvim = sized(80, 24, &format!("window = {{ layout = '{layout}' }}"));
        nvim.command("CopilotAsk");
        nvim.see("/help lists");
        assert_snapshot!(layout, screen(&mut nvim, "connected · passive · scripted"));
    }
}

#[test]
fn there_is_a_sign_of_life_until_the_first_token_and_then_no_timer() {
    let mut nvim = Nvim::new();
    nvim.lua("function timers()
        local count = 0
        vim.uv.walk(function(it) count = count + (it:get_type() == 'timer' and it:is_active() and 1 or 0) end)
        return count
    end");
    nvim.ask("hello");
    let before = nvim.eval("timers()");
    nvim.model.reply([Step::Hold, text("Here.")]);
    nvim.say("go");
    nvim.see("Working ··");
    nvim.turn(|nvim| nvim.model.release());
    assert_eq!(nvim.eval(&format!("timers() <= {before}")), "true");
}

#[test]
fn an_edit_waits_for_review_and_the_help_starts_with_its_keys() {
    let mut nvim = sized(100, 24, "mode = 'agent', attach_buffer = false");
    nvim.model.reply([
        text("I'll strip the value."),
        tool(
            "edit",
            json!({"path": "a.py", "old_str": "value not", "new_str": "value.strip() not"}),
        ),
    ]);
    nvim.say("fix it");
    nvim.request("edit");
    assert_snapshot!(screen(&mut nvim, "waiting for you"));
    nvim.say("/help");
    nvim.wait("vim.fn.getline(1) == 'Now' and vim.fn.getline(2):find('^ ga ')");
}

#[test]
fn an_inline_edit_shows_its_input_and_then_its_diff() {
    let mut nvim = sized(80, 12, "");
    nvim.model.reply([text(FIXED)]);
    nvim.keys("Vj<Plug>(copilot-ask-edit)allow blanks");
    assert_snapshot!("inline_input", screen(&mut nvim, "allow blanks"));
    nvim.keys("<C-s>");
    assert_snapshot!("inline_diff", screen(&mut nvim, "ga accept"));
}
