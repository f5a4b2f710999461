use proptest::prelude::*;

use super::hunks::{Winner, between, follow, merge, unified};
use super::*;
use crate::domain::{Anchor, Edit, FileEdit, PatchHunk, Selection, Shape};

fn document(text: &str) -> Document {
    Document { text: text.to_owned(), on_disk: OnDisk::File, ..Document::default() }
}

fn replace(old: &str, new: &str) -> Edit {
    Edit::Replace { old: old.to_owned(), new: new.to_owned() }
}

/// One hunk, whose lines start as in a diff.
fn patch(body: &str) -> Edit {
    let side = |marks: &[char]| {
        body.split('\n').filter_map(|it| Some(it.strip_prefix(marks)?.to_owned())).collect()
    };
    let hunk = PatchHunk {
        after: side(&['@']),
        old: side(&[' ', '-']),
        new: side(&[' ', '+']),
        at_end: body.ends_with('$'),
    };
    Edit::Patch { hunks: vec![hunk] }
}

fn edited(text: &str, edits: &[Edit]) -> Result<String, String> {
    let mut plan = FilePlan::new(document(text));
    for edit in edits {
        plan.add(
            &FileEdit { path: "".into(), edit: edit.clone(), move_to: None },
            &FileStyle::default(),
        )?;
    }
    Ok(plan.proposal)
}

#[test]
fn what_a_quote_may_get_wrong() {
    const GO: &str = "func a() {\n\tif x {\n\t\tb()\n\t}\n}\n";
    const PYTHON: &str = "class A:\n    def f(self):\n        return 1\n";
    let create = |text: &str| Edit::Create { text: text.to_owned() };
    let cases = [
        ("within a line", "a = b + c\n", vec![replace("b", "x")], "a = x + c\n"),
        ("a whole line goes", "a\nb\nc\n", vec![replace("b\n", "")], "a\nc\n"),
        ("the last newline stays", "a\nb\n", vec![replace("b\n", "c")], "a\nc\n"),
        ("exact before lenient", "a \nb\na\nb\n", vec![replace("a\nb", "x")], "a \nb\nx\n"),
        (
            "blanks in the file",
            "a  \nb\t\nc \n",
            vec![replace("a\nb\nc", "a\nB\nc")],
            "a  \nB\nc \n",
        ),
        ("blanks in the quote", "a\nab\n", vec![replace("a  ", "x")], "x\nab\n"),
        ("blanks that are to go", "a  \n", vec![replace("a  ", "a")], "a\n"),
        (
            "spaces for tabs",
            GO,
            vec![replace(
                "    if x {\n        b()",
                "    if x {\n        for {\n            b()\n        }",
            )],
            "func a() {\n\tif x {\n\t\tfor {\n\t\t\tb()\n\t\t}\n\t}\n}\n",
        ),
        (
            "two spaces for tabs",
            GO,
            vec![replace("    b()\n", "    b(\n      1)\n")],
            "func a() {\n\tif x {\n\t\tb(\n\t\t\t1)\n\t}\n}\n",
        ),
        (
            "from within a line",
            GO,
            vec![replace("x {\n        b()", "y {\n        c()")],
            "func a() {\n\tif y {\n\t\tc()\n\t}\n}\n",
        ),
        (
            "no indentation quoted",
            GO,
            vec![replace("a() {", "a() {\n    /*\n     * c\n     */")],
            "func a() {\n\t/*\n\t * c\n\t */\n\tif x {\n\t\tb()\n\t}\n}\n",
        ),
        ("tabs that are to go", "\ta\n\tb\n", vec![replace("\ta", "  a")], "  a\n\tb\n"),
        (
            "tabs for spaces",
            PYTHON,
            vec![replace("\t\treturn 1", "\t\tif a:\n\t\t\treturn 2")],
            "class A:\n    def f(self):\n        if a:\n            return 2\n",
        ),
        (
            "shifted",
            PYTHON,
            vec![patch(" def f(self):\n+    if a:\n+        b()\n     return 1")],
            "class A:\n    def f(self):\n        if a:\n            b()\n        return 1\n",
        ),
        (
            "halved",
            PYTHON,
            vec![patch("   def f(self):\n+    if a:\n+      b()\n     return 1")],
            "class A:\n    def f(self):\n        if a:\n            b()\n        return 1\n",
        ),
        (
            "an indented quote starts its line",
            "max = 1\n\tx = 1\n",
            vec![replace("  x = 1", "  x = 2")],
            "max = 1\n\tx = 2\n",
        ),
        (
            "a tab in a gap",
            "a\t= 1\nb\t= 2\n",
            vec![replace("a = 1\nb = 2", "a = 1\nb = 3")],
            "a\t= 1\nb\t= 3\n",
        ),
        (
            "curly quotes in the file",
            "“a” – b’s\nc\n",
            vec![patch(" \"a\" - b's\n-c\n+d")],
            "“a” – b’s\nd\n",
        ),
        ("curly quotes in the quote", "x('é') + y\n", vec![replace("x(‘é’)", "z")], "z + y\n"),
        (
            "mixed line ends",
            "a\r\nb\nc\r\n",
            vec![replace("a\nb\nc", "A\na2\nb\nC")],
            "A\r\na2\r\nb\nC\r\n",
        ),
        ("a line among carriage returns", "a\r\nb\n", vec![replace("a", "a\nx")], "a\r\nx\r\nb\n"),
        (
            "the same in a patch",
            "a\r\nb\nc\n",
            vec![patch(" a\n+x\n b\n-c\n+C")],
            "a\r\nx\r\nb\nC\n",
        ),
        ("line ends that are spelt out", "a\r\nb\n", vec![replace("a\r\nb", "a\nb")], "a\nb\n"),
        ("carriage returns in the quote", "a\nb\n", vec![replace("a\r\nb", "x\r\ny")], "x\ny\n"),
        (
            "under a heading",
            "fn a\n x\nfn b\n x\n",
            vec![patch("@fn b\n- x\n+ y")],
            "fn a\n x\nfn b\n y\n",
        ),
        ("at the end", "x\ny\nx\n", vec![patch("-x\n+z\n$")], "x\ny\nz\n"),
        ("after a heading", "a\nb\n", vec![patch("@a\n+x")], "a\nx\nb\n"),
        ("with no context", "a\n", vec![patch("+x")], "a\nx\n"),
        (
            "deleted and added",
            "a\nkey = 'hush'\n",
            vec![Edit::Delete, create("b\nkey = '******'\n")],
            "b\nkey = 'hush'\n",
        ),
        (
            "a rewrite keeps line ends",
            "a\r\nb\nc\r\n",
            vec![Edit::Delete, create("a\nb\nc\nd\n")],
            "a\r\nb\nc\r\nd\r\n",
        ),
        (
            "a last line keeps its end",
            "b\nc\r\nd\n",
            vec![replace("b\nc", "B\nc\nc2")],
            "B\nc\r\nc2\r\nd\n",
        ),
        (
            "one shifted line",
            PYTHON,
            vec![replace("    return 1", "    log()\n    return 1")],
            "class A:\n    def f(self):\n        log()\n        return 1\n",
        ),
        (
            "spaces far from any tab",
            "- a\n\n```\nb:\n\tc\n",
            vec![replace("- a", "- a\n    - d")],
            "- a\n    - d\n\n```\nb:\n\tc\n",
        ),
        (
            "a changed line keeps straight quotes",
            "x = \"a\"\n",
            vec![replace("x = “a”", "x = “b”")],
            "x = \"b\"\n",
        ),
        ("and curly ones", "'it’s a'\n", vec![replace("'it's a'", "'it's b'")], "'it’s b'\n"),
        ("one after another", "a\n", vec![replace("a", "b"), patch("-b\n+c")], "c\n"),
    ];
    let check = |(name, text, edits, expected): (&str, &str, Vec<Edit>, &str)| {
        let result = edited(text, &edits);
        (result.as_deref() != Ok(expected)).then(|| format!("{name}: {result:?}"))
    };
    assert_eq!(cases.into_iter().filter_map(check).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn what_is_refused_and_why() {
    const CODE: &str = "use std::fs;\n\nfn total(items: &[Item]) -> u64 {\n    items.iter().map(|it| it.price).sum()\n}\n";
    const KEY: &str = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n-----END PRIVATE KEY-----\n";
    let cases = [
        ("x\nx\n", vec![replace("x", "y")]),
        ("aaa\n", vec![replace("aa", "b")]),
        ("\tx \n\t\tx\n", vec![replace("  x", "  y")]),
        ("x\na\nx\n", vec![patch("-x\n+y")]),
        ("foobar\n", vec![replace("foo ", "x")]),
        ("a b\n", vec![replace("ab", "x")]),
        ("retries  =  30\n", vec![replace("retries = 3", "retries = 5")]),
        ("max_count = 1\n", vec![replace("count  = 1", "count = 2")]),
        ("a\n", vec![replace("\t", "x")]),
        (
            CODE,
            vec![replace(
                "fn total(items: &[Item]) -> u32 {\n    items.iter().map(|i| i.price).sum()",
                "",
            )],
        ),
        (CODE, vec![patch("@fn totals(items: &[Item]) {\n-}\n+};")]),
        (CODE, vec![replace("nothing like it", "")]),
        (KEY, vec![replace("BEGIN PRIVATE KEY x\ny", "")]),
        ("a\n", vec![replace("", "x")]),
        ("a\n", vec![Edit::Create { text: "b".to_owned() }]),
        ("a\n", vec![Edit::Delete, replace("a", "b")]),
    ];
    let describe = |(text, edits): (&str, Vec<Edit>)| {
        format!("{edits:?}\n=> {}\n", edited(text, &edits).unwrap_err())
    };
    insta::assert_snapshot!(cases.map(describe).join("\n"));
}

#[test]
fn what_the_model_is_told_of_each_decision() {
    let plan =
        FilePlan { proposal: "A\nb\nC\n".to_owned(), ..FilePlan::new(document("a\nb\nc\n")) };
    let rejecting = |rejected: &[usize]| Decisions { rejected: rejected.into(), edited: None };
    let edited = Decisions {
        rejected: Vec::new(),
        edited: Some(Proposed { proposal: "a\nb\nmine\n".to_owned(), ..plan.proposed() }),
    };
    let cases = [
        ("all kept", rejecting(&[]), "a\nb\nc\n", true),
        ("not saved", rejecting(&[]), "a\nb\nc\n", false),
        ("one rejected, and lines added", rejecting(&[0]), "new\na\nb\nc\n", true),
        ("all rejected", rejecting(&[0, 1]), "a\nb\nc\n", true),
        ("changed first", edited, "a\nb\nc\n", true),
        ("a conflict", rejecting(&[]), "a!\nb\nc\n", true),
        ("a conflict that is rejected", rejecting(&[0]), "a!\nb\nc\n", true),
    ];
    let describe = |(name, decisions, now, is_saved): (&str, Decisions, &str, bool)| {
        let report = |resolved: Resolved| {
            let written = Written { text: Some(resolved.after()), is_saved, ..Written::default() };
            resolved.report(&written, false, |_| String::new()).to_string()
        };
        format!(
            "{name}\n=> {}\n",
            plan.resolve(&decisions, document(now)).map_or_else(|problem| problem, report)
        )
    };
    insta::assert_snapshot!(cases.map(describe).join("\n"));
}

#[test]
fn a_selection_is_replaced_at_its_mark_or_at_its_only_twin() {
    let changed = Err("the selection has changed since it was sent".to_owned());
    for (text, mark, shape, around, expected) in [
        ("old\nold\n", Some((1, 0)), Shape::Lines, None, Ok("old\nnew\n".to_owned())),
        ("é old;\n", Some((0, 3)), Shape::Characters, None, Ok("é new;\n".to_owned())),
        ("a\n(old)\n", None, Shape::Characters, Some(("(", ")")), Ok("a\n(new)\n".to_owned())),
        ("old\nold\n", None, Shape::Lines, Some(("", "")), changed.clone()),
        ("older\n", Some((0, 0)), Shape::Lines, Some(("", "")), changed.clone()),
        ("é old\n", Some((0, 1)), Shape::Characters, None, changed.clone()),
        ("old\n", Some((9, 0)), Shape::Lines, None, changed),
    ] {
        let around = around.map(|it: (&str, &str)| (it.0.to_owned(), it.1.to_owned()));
        let anchor = Some(Anchor { shape, around, ..Anchor::default() });
        let selection = Some(Selection { text: "old".into(), anchor, ..Selection::default() });
        let mut plan = FilePlan::new(document(text));
        let result = plan.add_block(
            &blocks::blocks("```\nnew\n```")[0],
            &Aim { selection, mark, ..Aim::default() },
        );
        assert_eq!(result.map(|_| plan.proposal), expected, "{text:?}");
    }
}

#[test]
fn a_diff_numbers_its_lines_as_git_does() {
    let old = join(["1", "2", "3", "4", "5", "6", "7", "8"]);
    let diff = "@@ -1,3 +1,4 @@\n 1\n+a\n 2\n 3\n@@ -6,3 +7,2 @@\n 6\n 7\n-8";
    assert_eq!(unified(&old, &old.replace("1\n", "1\na\n").replace("8\n", "")), diff);
    assert_eq!(unified("", "a\n"), "@@ -0,0 +1,1 @@\n+a");
}

#[test]
fn a_new_file_is_restyled_only_where_that_is_safe() {
    let style = |indentation| FileStyle {
        indentation: Some(indentation),
        trims_trailing_blanks: true,
        ..FileStyle::default()
    };
    let four = Indentation::Spaces(Some(4));
    for (name, wanted, written, expected) in [
        (
            "a.c",
            Indentation::Tabs,
            "/*\n * a\n */\n{ \n  b\n    c\n",
            Some("/*\n * a\n */\n{\n\tb\n\t\tc\n"),
        ),
        ("a.c", four, "{\n\ta\n\t\tb\n", Some("{\n    a\n        b\n")),
        ("a.c", four, "{\n  a\n    b\n", Some("{\n    a\n        b\n")),
        ("a.py", four, "def a():\n    \"\"\"\nOptions:\n  -h\nMore:\n  -v\n", None),
        ("a.go", Indentation::Tabs, "{\n\ta := `\nk:\n    v: 1`\n", None),
        ("a.sh", four, "cat <<-END\n\ta\n\tEND\n", None),
        ("Makefile.am", four, "a:\n\tb\n", None),
        ("a.yml", Indentation::Tabs, "a:\n  b: 1\n", None),
        ("a.patch", four, "@@\n \n-a\n", None),
    ] {
        let (text, _) = new_file::create(name.as_ref(), written, &style(wanted));
        assert_eq!(text, expected.unwrap_or(written), "{name}");
    }
}

#[test]
fn an_undo_takes_back_no_more_than_is_left_of_its_edit() {
    let back = between("1\nx\ny\n2\n", "1\n2\n");
    for (now, expected) in
        [("all\nnew\n", "all\nnew\n"), ("mine\ny\n2\n", "mine\n2\n"), ("1\nx!\ny\n2\n", "1\n2\n")]
    {
        assert_eq!(merge(&back, "1\nx\ny\n2\n", now, Winner::Hunks), expected);
    }
}

const TEXT: &str = "([abc]?\n){0,8}";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn hunks_turn_one_text_into_the_other(old in TEXT, new in TEXT) {
        prop_assert_eq!(apply(&between(&old, &new), &old), new);
    }

    #[test]
    fn hunks_that_follow_a_text_replace_what_they_were_made_for(base in TEXT, proposal in TEXT, text in TEXT) {
        let hunks = between(&base, &proposal);
        let placed = follow(hunks.clone(), &base, &text);
        for (hunk, (moved, _)) in hunks.iter().zip(&placed).filter(|it| !it.1.1) {
            prop_assert_eq!(&lines(&base)[hunk.first..hunk.after], &lines(&text)[moved.first..moved.after]);
        }
        let fitting = placed.iter().filter(|it| !it.1).map(|it| &it.0);
        prop_assert_eq!(apply(fitting, &text), merge(&hunks, &base, &text, Winner::Text));
        prop_assert_eq!(merge(&hunks, &base, &proposal, Winner::Hunks), proposal);
    }

    #[test]
    fn a_quote_that_is_there_once_is_plainly_replaced(text in "(([abc]| a)\n){1,6}", old in "[ab\n]{1,3}", new in "[c\n]{0,3}") {
        prop_assume!(text.find(&old).is_some_and(|at| text.rfind(&old) == Some(at)));
        let plain = text.replacen(&old, &new, 1);
        prop_assert_eq!(edited(&text, &[replace(&old, &new)]), Ok(join(lines(&plain))));
    }

    #[test]
    fn an_edit_that_changes_nothing_keeps_every_byte(text in "([aé’' \t\u{a0}]{0,4}\r?\n){1,5}", old in "[aé’' \t\r\n]{1,5}", new in "[b \t\r\n]{0,4}") {
        let as_patch = patch(&old.split('\n').map(|it| format!(" {it}")).collect::<Vec<_>>().join("\n"));
        for edit in [replace(&old, &old), as_patch] {
            prop_assert!(edited(&text, &[edit]).ok().is_none_or(|it| it == text));
        }
        if let Ok(result) = edited(&format!("0\n{text}9\n"), &[replace(&old, &new)]) {
            prop_assert!(result.starts_with('0') && result.ends_with("9\n"));
        }
    }
}
