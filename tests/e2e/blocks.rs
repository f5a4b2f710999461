//! Answers as models write them, and where their code ends up.

use crate::prelude::*;

const SOURCE: &str = "\
import os


class Store:
    def get(self, key):
        row = self.lookup(key)
        self.log(key)
        self.count += 1
        return row

    def put(self, key, row):
        self.rows[key] = row
";
const FIXED: &str = "def get(self, key):\n    row = self.lookup(key)\n    self.log(key)\n    self.count += 1\n    return row or None";
const PROSE: &str = "The lookup can give an empty row, which the callers then take for a real one. So that they can tell:";

fn fixed() -> String {
    SOURCE.replace("return row", "return row or None").trim_end().to_owned()
}

/// `question` starts with its range, and the chat's window is then the current one.
fn answered(question: &str, answer: &str) -> Nvim {
    let mut nvim = Nvim::new();
    nvim.edit("a.py", SOURCE);
    again(&mut nvim, question, answer);
    nvim
}

fn again(nvim: &mut Nvim, question: &str, answer: &str) {
    nvim.model.reply([text(answer)]);
    nvim.turn(|nvim| nvim.command(question));
}

fn from_prompt(nvim: &mut Nvim, keys: &str) {
    nvim.lua("vim.fn.win_gotoid(window('prompt'))");
    nvim.keys(keys);
}

#[test]
fn the_fix_is_applied_at_once_in_each_form_and_not_the_command_after_it() {
    let mut nvim = answered("CopilotAsk hello", "Hello.");
    for code in [
        FIXED,
        "    def get(self, key):\n        # ... existing code ...\n        return row or None",
        "def get(self, key):\n  row = self.lookup(key)\n  # (logging as before)\n  return row or None",
    ] {
        again(
            &mut nvim,
            "5,9CopilotAsk why?",
            &format!("{PROSE}\n```python\n{code}\n```\nThen:\n```bash\npytest -q\n```\n"),
        );
        nvim.see("→ replaces the selection in a.py");
        from_prompt(&mut nvim, "<C-y>");
        assert_eq!(nvim.lines(), fixed(), "{code}");
        nvim.keys("u");
    }
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys("?pytest<CR><C-y>");
    nvim.note("not in the language of yours");
}

#[test]
fn a_diff_a_replacement_and_a_function_find_their_place_with_no_selection() {
    let mut nvim = answered("CopilotAsk hello", "Hello.");
    for block in [
        "```diff\n@@ -70,2 +70,2 @@\n         self.count += 1\n-        return row\n+        return row or None\n```".to_owned(),
        "a.py\n```\n<<<<<<< SEARCH\n    return row\n=======\n    return row or None\n>>>>>>> REPLACE\n```".to_owned(),
        format!("```py\n{FIXED}\n```\nUse it so:\n```py\nprint(Store().get('a'))\n```"),
    ] {
        again(&mut nvim, "CopilotAsk fix get", &block);
        nvim.see(if block.starts_with("```py") { "→ changes get in a.py" } else { "→ changes a.py:9" });
        from_prompt(&mut nvim, "<C-y>");
        assert_eq!(nvim.lines(), SOURCE.trim_end(), "it is reviewed first");
        nvim.keys("<C-y>");
        assert_eq!(nvim.lines(), fixed(), "{block}");
        nvim.keys("u");
    }
}

#[test]
fn a_line_written_since_the_question_is_kept() {
    let mut nvim = answered("CopilotAsk fix get", &format!("```python\n{FIXED}\n```"));
    nvim.keys("6Gomine()<Esc>");
    from_prompt(&mut nvim, "<C-y><C-y>");
    assert_has!(nvim.lines(), "mine()", "return row or None");
}

#[test]
fn a_whole_answer_is_one_review_and_makes_or_extends_the_files_that_it_names() {
    let mut nvim = Nvim::new();
    nvim.write("tests/test_old.py", "def test_put():\n    assert put()\n");
    nvim.edit("a.py", SOURCE);
    let answer = "### tests/test_a.py\n```python\ndef test_get():\n    assert Store().get(1) is None\n```\n\
        Add to `test_old.py`:\n```python\ndef test_more():\n    assert more()\n```\n\
        ```python\n# ../outside.py\nx = 1\n```\n```sh\npytest\n```";
    again(&mut nvim, "5,9CopilotAsk /tests", answer);
    assert_has!(nvim.model.last_prompt(), "For reference, from tests/test_old.py", "assert put()");
    nvim.see("→ creates tests/test_a.py");
    nvim.see("→ adds to tests/test_old.py");
    from_prompt(&mut nvim, "gD");
    nvim.see("outside.py is left out");
    nvim.keys("<C-y>:wall<CR>");
    assert_eq!(
        nvim.read("tests/test_a.py"),
        "def test_get():\n    assert Store().get(1) is None\n"
    );
    assert_eq!(
        nvim.read("tests/test_old.py"),
        "def test_put():\n    assert put()\n\n\ndef test_more():\n    assert more()\n"
    );
    assert!(nvim.read("a.py") == SOURCE && !nvim.has("../outside.py"));
}

#[test]
fn what_is_not_plainly_the_replacement_changes_nothing_unseen() {
    let mut nvim = answered("CopilotAsk hello", "Hello.");
    for (question, code, shown) in [
        ("/explain", FIXED, "Proposed change"),
        ("how is it used?", "store = Store()\nstore.get('a')", "Proposed change"),
        ("/fix", "def get(self, key):\n    return row", "Check: it drops lines 6-8"),
    ] {
        again(&mut nvim, &format!("5,9CopilotAsk {question}"), &format!("```python\n{code}\n```"));
        from_prompt(&mut nvim, "<C-y>");
        nvim.see(shown);
        nvim.keys("q");
        assert_eq!(nvim.lines(), SOURCE.trim_end(), "{question}");
    }
}

#[test]
fn an_example_or_one_of_two_versions_is_reviewed_first() {
    let mut nvim = answered("CopilotAsk hello", "Hello.");
    let option = |code: &str| format!("Or:\n```python\n{code}\n```\n");
    for (question, answer, shown) in [
        (
            "6CopilotAsk what is it?",
            "For example:\n```python\nrow = self.lookup('a')\n```".to_owned(),
            "Proposed change",
        ),
        (
            "5,9CopilotAsk how else?",
            option(FIXED) + &option(&FIXED.replace("None", "0")),
            "Check: another block",
        ),
    ] {
        again(&mut nvim, question, &answer);
        from_prompt(&mut nvim, "<C-y>");
        nvim.see(shown);
        nvim.keys("q");
        assert_eq!(nvim.lines(), SOURCE.trim_end(), "{question}");
    }
}

#[test]
fn a_block_replaces_the_one_that_is_quoted_before_it() {
    let answer = "Replace this:\n```python\nself.log(key)\nself.count += 1\n```\nwith this:\n```python\nrecord()\n```";
    let mut nvim = answered("CopilotAsk simplify", answer);
    from_prompt(&mut nvim, "gD<C-y>");
    assert_eq!(
        nvim.lines(),
        SOURCE.replace("self.log(key)\n        self.count += 1", "record()").trim_end()
    );
}

#[test]
fn an_edit_of_a_file_changes_only_the_function_that_comes_back() {
    let mut nvim =
        answered("CopilotAsk /edit never give an empty row", &format!("```python\n{FIXED}\n```"));
    nvim.request("edit");
    nvim.answer("accept");
    nvim.see("Applied what you accepted");
    assert_eq!(nvim.read("a.py").trim_end(), fixed());
}

#[test]
fn prose_keeps_its_inner_fences_and_the_blank_line_after_it() {
    let mut nvim = Nvim::new();
    nvim.edit("a.md", "# Use\n\nRun it.\nSoon.\n\nThe end.\n");
    nvim.model.reply([text("```markdown\nRun:\n\n```sh\nmake\n```\n\nand wait.\n```")]);
    nvim.turn(|nvim| nvim.keys("3Gvap:CopilotAsk /edit show how<CR>"));
    nvim.request("edit");
    nvim.answer("accept");
    nvim.see("Applied what you accepted");
    assert_eq!(nvim.read("a.md"), "# Use\n\nRun:\n\n```sh\nmake\n```\n\nand wait.\n\nThe end.\n");
    from_prompt(&mut nvim, "gy");
    assert_eq!(nvim.eval("vim.fn.getreg('\"')"), "Run:\n\n```sh\nmake\n```\n\nand wait.\n");
}

#[test]
fn a_commit_message_follows_recent_ones_and_goes_above_gits_comments() {
    let mut nvim = answered("5,9CopilotAsk what is this?", "A getter.");
    nvim.run(
        "git",
        &[
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@a",
            "commit",
            "--allow-empty",
            "-m",
            "feat(store): begin",
        ],
    );
    nvim.run("git", &["add", "a.py"]);
    nvim.edit(".git/COMMIT_EDITMSG", "\nSigned-off-by: a\n# Please enter the commit message\n");
    again(&mut nvim, "CopilotAsk /commit", "```\nfeat(store): add it\n\nWhy.\n```");
    assert_has!(nvim.model.last_prompt(), "+class Store", "feat(store): begin");
    from_prompt(&mut nvim, "<C-y><C-y>");
    assert_eq!(
        nvim.lines(),
        "feat(store): add it\n\nWhy.\n\nSigned-off-by: a\n\n# Please enter the commit message"
    );
}

#[test]
fn asking_again_or_denying_with_a_reason_replaces_a_proposal() {
    let version =
        |value: &str| format!("{PROSE}\n```python\n{}\n```", FIXED.replace("None", value));
    let mut nvim = answered("5,9CopilotAsk /edit never give an empty row", &version("first"));
    nvim.request("edit");
    again(&mut nvim, "CopilotAsk why?", &format!("{PROSE}\n```python\nprint(Store().get(1))\n```"));
    assert_has!(nvim.eval("pending()[1].detail"), "or first");
    again(&mut nvim, "CopilotAsk no, keep the lookup", &version("second"));
    nvim.request("edit");
    assert_eq!(
        nvim.eval("{ #pending(), pending()[1].detail:match('or (%a+)') }"),
        r#"{ 1, "second" }"#
    );

    nvim.model.reply([text(&version("None"))]);
    nvim.ask("/deny use None");
    assert_has!(nvim.model.last_prompt(), "rejected", "use None");
    nvim.request("edit");
    nvim.answer("accept");
    nvim.see("Applied what you accepted");
    assert_eq!(nvim.read("a.py").trim_end(), fixed());
}
