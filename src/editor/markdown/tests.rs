use proptest::prelude::*;

use super::*;
use crate::editor::rows::Role;

fn streamed<'a>(chunks: impl IntoIterator<Item = &'a str>) -> Vec<Row> {
    let mut markdown = Markdown::new(0);
    let mut rows = Rows::default();
    for chunk in chunks {
        markdown.push(chunk, &mut rows);
        let end = markdown.show_unfinished_line(&mut rows);
        rows.truncate(end);
    }
    let end = markdown.finish(&mut rows);
    rows.all()[..end].to_vec()
}

/// One parse of the whole text, with no window.
fn at_once(text: &str) -> Vec<Row> {
    let line =
        |(row, text): (usize, &str)| ParsedLine { row, text: text.to_owned(), restyle: true };
    parse(&text.lines().enumerate().map(line).collect::<Vec<_>>()).rows
}

fn styles(text: &str) -> Vec<String> {
    let describe = |row: &Row| -> Vec<_> {
        row.spans.iter().map(|span| format!("{:?} {}", span.2, &row.text[span.0..span.1])).collect()
    };
    streamed([text]).iter().flat_map(describe).collect()
}

#[test]
fn inline_styles_cover_their_text() {
    assert_eq!(styles("a **b** `c`"), ["Strong b", "Code c"]);
    assert_eq!(styles("1. [é](u)"), ["List 1.", "Link é"]);
    assert_eq!(styles("*a\nb*"), ["Emphasis a", "Emphasis b"]);
    assert_eq!(styles("snake_case_name * 2, __init__"), [""; 0]);
}

#[test]
fn no_marker_shows_while_a_line_streams() {
    for (line, shown) in [
        ("## A **bold** word, `x*y` and [a link](to/it).", "▌ A bold word, x*y and a link."),
        ("- [x] *so* ~~not~~ it", "☑ so not it"),
    ] {
        let (mut markdown, mut rows) = (Markdown::new(0), Rows::default());
        for sign in line.chars() {
            markdown.push(&sign.to_string(), &mut rows);
            markdown.show_unfinished_line(&mut rows);
            let row = &rows.all()[0];
            let visible = row.swaps.iter().rev().fold(row.text.clone(), |mut text, it| {
                text.replace_range(it.bytes.clone(), it.text);
                text
            });
            assert!(
                shown.starts_with(visible.trim_end().trim_end_matches(']')),
                "{:?} shows as {visible:?}",
                row.text
            );
        }
    }
}

#[test]
fn code_in_a_list_knows_its_block_and_column() {
    let rows = streamed(["- a\n  ```Lua title\n  **x**\n\n  ```\n"]);
    let code = |column| Some(Role::Code { block: 1, language: "lua".to_owned(), column });
    let roles: Vec<_> = rows.iter().map(|row| row.role.clone()).collect();
    assert_eq!(
        roles,
        [
            None,
            Some(Role::Fence { opens: true }),
            code(2),
            code(0),
            Some(Role::Fence { opens: false })
        ]
    );
    assert!(rows[2].spans.is_empty());
}

#[test]
fn the_window_stays_small_on_long_blocks() {
    let shapes =
        [("```\n", "x\n"), ("a|b\n-|-\n", "1|2\n"), ("", "x\n"), ("- a\n  - b\n", "    - c\n")];
    for (start, line) in shapes.into_iter().chain([("", "\n"), ("> a\n", "> ```\n")]) {
        let text = start.to_owned() + &line.repeat(1000);
        let mut markdown = Markdown::new(0);
        let mut rows = Rows::default();
        markdown.push(&text, &mut rows);
        assert!(markdown.window.len() <= MAX_WINDOW_LINES + 2, "{line:?}");
        assert!(rows.all() == at_once(&text), "{line:?}");
    }
}

#[test]
fn a_long_line_streams_in_pieces_and_ends_whole() {
    let text = "é".repeat(3 * LONG_LINE);
    let mut markdown = Markdown::new(0);
    let mut rows = Rows::default();
    markdown.push(&text, &mut rows);
    assert_eq!(markdown.show_unfinished_line(&mut rows), 6);
    assert_eq!(rows.all().iter().map(|row| row.text.as_str()).collect::<String>(), text);
    assert_eq!(markdown.finish(&mut rows), 1);
    assert_eq!(rows.all()[0].text, text);
}

pub fn markdown_text() -> impl Strategy<Value = String> {
    let prefixes = vec!["", "", "", "> ", "- ", "  ", "  - ", "1. ", "    ", "\t"];
    let bodies = vec![
        "",
        "",
        "text é",
        "# h",
        "===",
        "---",
        "```",
        "```lua",
        "~~~",
        "a | b",
        "| 日本語 | **a cell** of some length |",
        "|--|:-:|",
        "[!NOTE]",
        "see [the docs](https://example.com/a/long/path) or `some code` here",
        "-|-",
        "**b** *i*",
        "*open",
        "close*",
        "`c",
        "[l](u)",
        "~~s~~",
        "[ ] todo",
        "<div>",
        "\0\u{1b}",
    ];
    let line = (prop::sample::select(prefixes), prop::sample::select(bodies));
    let join = |lines: Vec<(&str, &str)>| lines.iter().map(|(a, b)| format!("{a}{b}\n")).collect();
    prop::collection::vec(line, 0..30).prop_map(join)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn streamed_highlighting_equals_highlighting_at_once(text in markdown_text(), size in 1..9usize) {
        let chars: Vec<_> = text.chars().collect();
        let chunks: Vec<String> = chars.chunks(size).map(String::from_iter).collect();
        let rows = streamed(chunks.iter().map(String::as_str));
        for row in &rows {
            prop_assert!(row.spans.iter().all(|span| row.text.get(span.0..span.1).is_some()));
        }
        prop_assert_eq!(rows, at_once(&text));
    }
}
