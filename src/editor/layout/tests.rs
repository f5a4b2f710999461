use proptest::prelude::*;

use super::*;
use crate::editor::markdown::{Markdown, tests::markdown_text};

/// The buffer that the frames build, with one after each chunk, and a change of width on the way.
fn buffer(chunks: &[String], widths: [usize; 2]) -> Vec<ShownRow> {
    let (mut markdown, mut rows, mut layout) =
        (Some(Markdown::new(0)), Rows::default(), Layout::default());
    let mut buffer = Vec::new();
    for index in 0..=chunks.len() {
        let end = match (chunks.get(index), markdown.as_mut()) {
            (Some(chunk), Some(markdown)) => {
                markdown.push(chunk, &mut rows);
                markdown.show_unfinished_line(&mut rows)
            }
            _ => markdown.take().unwrap().finish(&mut rows),
        };
        rows.truncate(end);
        layout.resize(Some(widths[usize::from(2 * index >= chunks.len())]), &mut rows);
        while rows.stale.is_some() {
            if let Some(Frame { first, rows, total, .. }) = layout.next_frame(&mut rows, 0, None) {
                buffer.splice(first..buffer.len().min(first + rows.len()), rows);
                buffer.truncate(total);
            }
        }
    }
    buffer
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, ..crate::seeded() })]

    #[test]
    fn a_streamed_text_looks_as_the_whole_one_does(text in markdown_text(), size in 1..9usize, widths in [12..40usize, 12..40usize]) {
        let chars: Vec<_> = text.chars().collect();
        let chunks: Vec<String> = chars.chunks(size).map(String::from_iter).collect();
        let whole = buffer(std::slice::from_ref(&text), [widths[1]; 2]);
        prop_assert_eq!(&buffer(&chunks, widths), &whole);
        prop_assert_eq!(whole.iter().map(|it| it.text.clone() + "\n").collect::<String>(), text);
        for (_, chunks) in whole.iter().flat_map(|it| &it.cover).flat_map(|it| &it.rows) {
            let line: String = chunks.iter().map(|it| &*it.0).collect();
            prop_assert_eq!(glyphs::widths(&line).map(|it| it.2).sum::<usize>(), widths[1]);
        }
    }
}

#[test]
fn a_row_far_down_a_table_changes_no_other() {
    let (mut markdown, mut rows, mut layout) =
        (Markdown::new(0), Rows::default(), Layout::default());
    layout.resize(Some(40), &mut rows);
    markdown.push(&format!("| a | b |\n|-|-|\n{}", "| 1 | 2 |\n".repeat(100)), &mut rows);
    layout.next_frame(&mut rows, 0, None);
    markdown.push("| much wider | 2 |\n", &mut rows);
    assert_eq!(
        layout.next_frame(&mut rows, 0, None).map(|it| (it.first, it.rows.len())),
        Some((102, 1))
    );
}
