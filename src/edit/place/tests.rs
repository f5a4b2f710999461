use proptest::prelude::*;

use super::*;

/// A function's head and closing line, the margin of its body, and how a comment starts.
const STYLES: [(&str, &str, &str, &str); 5] = [
    ("def NAME(a):", "", "    ", "# "),
    ("fn NAME(a: u8) {", "}", "    ", "// "),
    ("func NAME(a int) {", "}", "\t", "// "),
    ("local function NAME(a)", "end", "  ", "-- "),
    ("def NAME(a)", "end", "  ", "# "),
];
const ELISIONS: [&str; 5] = [
    "... existing code ...",
    "...",
    "rest of the file is unchanged",
    "(same as before)",
    "… resto del código …",
];

fn placed(text: &str, code: &str, clues: Clues) -> (String, Vec<Doubt>) {
    let placed = place(text, code, &clues).unwrap();
    (placed.text, placed.doubts)
}

#[test]
fn what_is_unclear_is_named() {
    let class = "class A:\n    def f(self):\n        one()\n        two()\n        three()\n        four()\n        five()\n        six()\n";
    for (code, doubt) in [
        ("def f(self):\n    one()\n    # and on it goes\n    six()", Doubt::Keeps(3..7)),
        ("def f(self):\n    one()\n    six()", Doubt::Drops(3..7)),
        (
            "def g(self):\n    one()\n    two()\n    three()\n    four()\n    five()\n    six()",
            Doubt::Loses("f".to_owned()),
        ),
    ] {
        assert_eq!(placed(class, code, Clues::default()).1, [doubt], "{code}");
    }
}

#[test]
fn new_code_goes_beside_the_cursor_and_its_imports_to_the_top() {
    let text = "import os\n\n\ndef a():\n    return 1\n\n\ndef b():\n    return 2\n";
    let at = |row| Clues { cursor: Some(row), ..Clues::default() };
    for (code, row, expected) in [
        (
            "import sys\n\ndef c():\n    sys.exit()",
            4,
            text.replace("os\n", "os\nimport sys\n")
                .replace("def b", "def c():\n    sys.exit()\n\n\ndef b"),
        ),
        ("log('start')", 3, text.replace("a():\n", "a():\n    log('start')\n")),
    ] {
        assert_eq!(placed(text, code, at(row)), (expected, Vec::new()));
    }
}

#[test]
fn a_rewrite_that_leaves_no_trace_of_lines_says_so() {
    let python =
        "def get(self, key):\n    check(key)\n    self.hits += 1\n    return self.items[key]\n";
    let script = "function f(a) {\n  check(a);\n  const b = load(a);\n  save(b);\n  return b;\n}\n";
    for (text, code) in [
        (python, "def get(self, key: str):\n    pass"),
        (python, "def get(self, key: str):\n    \"\"\"Body is the same as before.\"\"\""),
        (script, "/** Loads a. */\nfunction f(a) {\n  const b = load(a); // etc.\n}"),
    ] {
        let clues = Clues { selection: Some(0..lines(text).len()), ..Clues::default() };
        assert!(matches!(placed(text, code, clues).1[..], [Doubt::Drops(_)]), "{code}");
    }
}

#[test]
fn a_fragment_of_data_is_merged_by_its_keys() {
    let json = "{\n  \"name\": \"x\",\n  \"scripts\": {\n    \"build\": \"tsc\"\n  },\n  \"files\": [\n    \"a\"\n  ]\n}\n";
    let linted = json.replace("\"tsc\"", "\"tsc\",\n    \"lint\": \"eslint .\"");
    let yaml = "services:\n  web:\n    image: a\n  db:\n    image: pg\n    ports:\n    - 5432\n    restart: always\n";
    let css = ".a {\n  color: red;\n  margin: 0;\n}\n\n.a:hover {\n  color: blue;\n}\n";
    for (text, code, expected) in [
        (json, "{\n  \"scripts\": {\n    \"lint\": \"eslint .\"\n  }\n}", linted.clone()),
        (json, "\"scripts\": {\n  // ...\n  \"lint\": \"eslint .\",\n}", linted),
        (json, "{\n  \"name\": \"y\"\n}", json.replace("\"x\"", "\"y\"")),
        (yaml, "services:\n  db:\n    restart: \"no\"", yaml.replace("always", "\"no\"")),
        (
            yaml,
            "db:\n  image: pg\n  volumes:\n    - data",
            format!("{yaml}    volumes:\n      - data\n"),
        ),
        (css, ".a {\n  display: flex;\n}", css.replace("0;", "0;\n  display: flex;")),
    ] {
        for selection in [None, Some(0..lines(text).len())] {
            let clues = Clues { has_keys: true, selection, ..Clues::default() };
            assert_eq!(placed(text, code, clues), (expected.clone(), Vec::new()));
        }
    }
}

#[test]
fn what_fits_nowhere_leaves_the_structure_whole() {
    let class = "class Store:\n    def get(self):\n        return 1\n\n    def put(self):\n        return 2\n";
    let go = "package a\n\nimport \"fmt\"\n\nfunc A() {\n}\n";
    for (text, row, code, expected) in [
        (
            class,
            3,
            "def more(self):\n    go()",
            class.replace("    def put", "    def more(self):\n        go()\n\n    def put"),
        ),
        (
            class,
            4,
            "store = Store()",
            class.replace("put(self):\n", "put(self):\n        store = Store()\n"),
        ),
        (
            go,
            0,
            "import \"errors\"\n\nfunc C() error {\n\treturn errors.New(\"c\")\n}",
            go.replace("import", "import \"errors\"\nimport")
                .replace("func", "func C() error {\n\treturn errors.New(\"c\")\n}\n\nfunc"),
        ),
    ] {
        assert_eq!(placed(text, code, Clues { cursor: Some(row), ..Clues::default() }).0, expected);
    }
}

#[test]
fn a_test_of_the_selection_does_not_replace_it() {
    let text = "def area(width, height):\n    return width * height\n";
    let clues = Clues { selection: Some(0..2), ..Clues::default() };
    let (new, _) = placed(
        text,
        "def test_area(width, height):\n    assert area(width, height) == width * height",
        clues,
    );
    assert!(new.starts_with(text), "{new}");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_change_lands_exactly_in_each_form(
        style in 0..STYLES.len(),
        lengths in proptest::collection::vec(1..9usize, 2..6),
        (which, at) in (0..5usize, 0..8usize),
        (removes, adds) in (0..2usize, 1..3usize),
        wording in 0..ELISIONS.len(),
        drift in 0..40usize,
    ) {
        let (head, closer, margin, comment) = STYLES[style];
        let function = |(number, length): (usize, &usize)| {
            let body = (0..*length).map(move |line| format!("{margin}value{number}x{line} = step{number}x{line}(a)"));
            let closer = (!closer.is_empty()).then(|| closer.to_owned());
            [head.replace("NAME", &format!("work{number}"))].into_iter().chain(body).chain(closer).collect::<Vec<_>>()
        };
        let old: Vec<_> = lengths.iter().enumerate().map(function).collect();
        let which = which % old.len();
        let at = 1 + at % lengths[which];
        let mut new = old.clone();
        new[which].splice(at..at + removes, (0..adds).map(|it| format!("{margin}report(fresh{it})")));
        let text = |functions: &[Vec<String>]| functions.iter().map(join).collect::<Vec<_>>().join("\n");
        let (before, after) = (text(&old), text(&new));
        let first: usize = old[..which].iter().map(|it| it.len() + 1).sum();
        let selection = Clues { selection: Some(first..first + old[which].len()), ..Clues::default() };

        let (all, row) = (lines(&after), first + at);
        let shown = row.saturating_sub(3)..all.len().min(row + adds + 3);
        let elision = |is_needed: bool| format!("{margin}{comment}{}\n", ELISIONS[wording]).repeat(is_needed.into());
        let elided = elision(shown.start > 0) + &join(&all[shown.clone()]) + &elision(shown.end < all.len());
        let sloppy = join(new[which].iter().map(|it| format!("    {}", it.replace('\t', "    "))));
        for (code, clues) in [(&after, Clues::default()), (&sloppy, selection), (&join(&new[which]), Clues::default()), (&elided, Clues::default())] {
            let (result, doubts) = placed(&before, code, clues);
            // Only a last line that is left out can be taken for one that stays.
            let is_loss = lines(&after).iter().any(|it| !result.contains(it));
            prop_assert!(result == after || !is_loss && (!doubts.is_empty() || shown.end == all.len()), "{code}\ngave\n{result}");
        }
        let diff = hunks::unified(&before, &after);
        let diff = format!("@@ -{drift},1 +1,1 @@\n{}", diff.split_once('\n').unwrap().1);
        prop_assert_eq!(diffs::apply(&before, &diffs::read(&diff, true).unwrap()[0].1, None).unwrap().text, after);
    }

    #[test]
    fn no_text_panics(
        text in r"(def f\(\):|fn g\(\) \{|class A:|\}|end|import a|// \.\.\.|# …|\.\.\.|@x|é|x = 1|a:|b: 1|'''|[ \t\n\n\r]){0,30}",
        code in r"(def f\(\):|fn g\(\) \{|class A:|\}|end|import b|// \.\.\.|# …|\.\.\.|@x|é|x = 2|a:|c: 1|@@|[-+ \t\n\n]){0,30}",
        (first, length, must_replace) in (0..9usize, 0..5usize, any::<bool>()),
    ) {
        let text = join(text.split('\n'));
        for selection in [None, Some(first..first + length)] {
            place(&text, &code, &Clues { selection, must_replace, has_keys: length % 2 == 0, cursor: Some(first), ..Clues::default() }).unwrap();
        }
        for (_, changes) in diffs::read(&code, true).unwrap() {
            let _ = diffs::apply(&text, &changes, None);
        }
    }
}
