//! What the model is told of the screen.

use crate::prelude::*;

fn long_source() -> String {
    let method = |n| {
        format!(
            "    def method{n}(self):\n        first = {n} * self.factor\n        return first + self.offset\n\n"
        )
    };
    format!("import os\nimport sys\n\nclass Big:\n{}", (0..400).map(method).collect::<String>())
}

#[test]
fn the_cursor_its_scope_and_its_diagnostics_go_even_with_an_unchanged_buffer() {
    let mut nvim = Nvim::new();
    nvim.edit("a.py", long_source());
    nvim.ask("hello");
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('t'), 0, {
        { lnum = 0, col = 0, message = 'far away' }, { lnum = 805, col = 0, message = 'right here' } })");
    nvim.keys("806Gzt");
    let prompt = nvim.sent("what is this?");
    assert_has!(
        &prompt,
        "as it was last sent",
        "line 806 of a.py, in Big > method200 (lines 805-807)",
        "Lines 806-8",
        "first = 200 *",
        "806: error: right here"
    );
    assert_lacks!(prompt, "far away", "method199");
    assert_has!(
        nvim.chat(),
        "+ a.py (unchanged",
        "+ cursor at line 806 in Big > method200, 806-8",
        "1 diagnostic\n"
    );
    nvim.say("/context q");
    nvim.see("The cursor is on line 806");
}

#[test]
fn ten_questions_with_small_edits_send_the_file_once() {
    let mut nvim = Nvim::new();
    nvim.edit("a.py", long_source());
    let mut bytes = 0;
    for round in 0..10 {
        nvim.command(&format!("{}s/first/edit{round}/", 6 + 40 * round));
        nvim.ask("q");
        bytes += nvim.model.messages("user").concat().len();
    }
    assert_has!(nvim.model.last_prompt(), "```diff\n@@ -364,5", "+        edit9 = 90");
    assert_has!(nvim.chat(), "+ a.py (only what has changed)");
    // Each request repeats those before it, so whole texts would add up to 55 files.
    assert!(5 * bytes < 55 * long_source().len(), "{bytes}");
}

#[test]
fn a_selection_has_surroundings_only_where_the_buffer_would_go() {
    let mut nvim = Nvim::new();
    let mut ask = |name: &str, source: &str, range: &str, options: &str| {
        nvim.setup(options);
        nvim.edit(name, source);
        nvim.turn(|nvim| nvim.command(&format!("{range}CopilotAsk q")));
        nvim.model.last_prompt()
    };
    assert_has!(
        ask("small.py", "around = 1\nchosen = 2\n", "2", ""),
        "around = 1",
        "Selected in small.py"
    );
    let prompt = ask("big.py", &long_source(), "806", "");
    assert_has!(
        &prompt,
        "1: import os",
        "4: class Big:",
        "805:     def method200",
        "807: ",
        "Selected in big.py"
    );
    assert_lacks!(prompt, "method199");
    for (name, options) in
        [("../outside.py", ""), (".env", ""), ("own.py", "attach_buffer = false")]
    {
        assert_lacks!(ask(name, "around = 1\nchosen = 2\n", "2", options), "around");
    }
    assert_has!(nvim.chat(), "+ small.py\n+ small.py:2", "+ big.py (its imports");
}

#[test]
fn the_system_prompt_is_an_editors_and_has_the_users_instructions() {
    let mut nvim = Nvim::new();
    nvim.setup("instructions = 'Answer in Dutch.'");
    nvim.ask("q");
    let system = nvim.model.messages("system").concat();
    assert_has!(&system, "the user's editor", "path on the opening fence", "Answer in Dutch.");
    assert_lacks!(system, "100 words", "appears in a command-line");
    nvim.say("/mode agent");
    nvim.ask("q");
    assert_lacks!(nvim.model.messages("system").concat(), "100 words", "no way to communicate");
}

#[test]
fn an_abandoned_selection_stays_behind() {
    let mut nvim = Nvim::new();
    nvim.setup("attach_buffer = false");
    nvim.edit("a.txt", "chosen\n");
    for leave in ["<Esc>q:CopilotAsk<CR>", "<Esc><C-w>h"] {
        nvim.keys(&format!("V:CopilotAsk<CR>{leave}"));
        assert_lacks!(nvim.sent("q"), "chosen");
        nvim.keys("<Esc><C-w>h");
    }
}
