//! Where new code goes, and the blank lines around it.

use std::ops::Range;

use super::shift::{margin, margin_of, shift};
use super::text::{BlockLine, File, Kind, outline};
use crate::edit::indent::{USUAL_STEP, indentation, step_of};
use crate::edit::outline::{imports, is_closer, scopes};

/// New code at the cursor, or at the end. A definition goes after the one that the cursor is in.
pub fn insertion(
    mut block: Vec<BlockLine>,
    file: &File,
    cursor: Option<usize>,
) -> (Range<usize>, Vec<String>) {
    block.retain(|it| it.kind != Kind::Elision);
    block.drain(..block.iter().take_while(|it| it.is_blank() || it.elides()).count());
    block.truncate(block.iter().rposition(BlockLine::is_filled).map_or(0, |it| it + 1));
    let own = margin_of(&block);
    let defines = outline(&block).iter().any(|it| it.end == block.len() || it.start == 0);
    let is_member = !own.is_empty()
        || block.iter().any(|it| {
            ["(self", "(&self", "(&mut self", "this."].iter().any(|word| it.text.contains(word))
        }) && !outline(&block).iter().any(|it| it.is_type);
    let last_import = imports(&file.lines).last().map(|it| it.end - 1);
    let is_above_imports =
        |row: &usize| defines && file.definitions.first().is_none_or(|it| *row < it.start);
    let cursor = cursor.max(cursor.filter(is_above_imports).and(last_import));
    let around: Vec<_> = scopes(
        &file.definitions,
        cursor.unwrap_or(file.trimmed(0..file.lines.len()).end.saturating_sub(1)),
    )
    .collect();
    let sibling = around.iter().find(|it| !it.is_type || !is_member);
    let (rows, to) = match (cursor, sibling, around.last()) {
        (Some(row), ..)
            if file.is_blank(row) && !(defines && sibling.is_some_and(|it| !it.is_type)) =>
        {
            let end = file.trimmed(0..row).end;
            let method = file.definitions.iter().find(|it| it.end == end && !it.is_type);
            let margin = match method.filter(|_| defines && is_member) {
                Some(it) => indentation(file.lines[it.head]).to_owned(),
                None => margin_at(file, row, defines && !is_member),
            };
            (row..row + usize::from(!defines), margin)
        }
        (Some(row), ..) if !defines => (row + 1..row + 1, margin_at(file, row + 1, false)),
        (_, Some(it), _) if defines && (cursor.is_some() || is_member) => {
            (it.end..it.end, indentation(file.lines[it.head]).to_owned())
        }
        (_, _, Some(it)) if defines && is_member => {
            let inner = margin(
                file.lines[it.body.min(it.end - 1)..it.end]
                    .iter()
                    .copied()
                    .take(3)
                    .filter(|it| !is_closer(it))
                    .collect::<Vec<_>>()
                    .into_iter(),
            );
            let row = end_of_scope(file, it.body..it.end, inner.len());
            (row..row, inner.to_owned())
        }
        (Some(row), ..) => (row + 1..row + 1, margin_at(file, row + 1, true)),
        (None, ..) => {
            let row = end_of_scope(file, 0..file.lines.len(), 0);
            (row..row, String::new())
        }
    };
    shift(&mut block, &own, &to, file, &[]);
    let spacing = if defines {
        usual_spacing(file, &to)
    } else {
        usize::from(cursor.is_none() && block.len() > 1)
    };
    let above = file.lines[..rows.start].iter().rev();
    let below = file.lines[rows.end..].iter();
    let blanks = |mut side: Box<dyn Iterator<Item = &&str> + '_>, is_edge: fn(&str) -> bool| {
        let near: Vec<_> = side.by_ref().take(spacing).collect();
        let present = near.iter().take_while(|it| it.trim().is_empty()).count();
        vec![
            String::new();
            if near.first().is_none_or(|it| is_edge(it)) || block.is_empty() {
                0
            } else {
                spacing - present
            }
        ]
    };
    let lines = [
        blanks(Box::new(above), |it| it.trim_end().ends_with(['{', ':'])),
        block.iter().map(|it| it.text.clone()).collect(),
        blanks(Box::new(below), is_closer),
    ];
    (rows, lines.concat())
}

/// The indentation for a new line at this row: that of the deeper neighbour.
fn margin_at(file: &File, row: usize, is_top_level: bool) -> String {
    let is_filled = |it: &&&str| !it.trim().is_empty();
    let above = file.lines[..row].iter().rfind(is_filled);
    let below = file.lines[row..].iter().find(is_filled).map_or("", |it| indentation(it));
    match above {
        _ if is_top_level => below.to_owned(),
        Some(above)
            if below.len() <= indentation(above).len()
                && above.trim_end().ends_with([':', '{']) =>
        {
            let has_tabs = file.lines.iter().any(|it| it.starts_with('\t'));
            let step = " ".repeat(step_of(&file.lines).unwrap_or(USUAL_STEP));
            format!("{}{}", indentation(above), if has_tabs { "\t" } else { &step })
        }
        Some(above)
            if below.len() < indentation(above).len()
                && file.lines[..row].iter().rev().take_while(|it| it.trim().is_empty()).count()
                    == 0 =>
        {
            indentation(above).to_owned()
        }
        _ => below.to_owned(),
    }
}

/// The row after the last of these lines that is nested this deep, before the lines that end a module.
pub fn end_of_scope(file: &File, rows: Range<usize>, depth: usize) -> usize {
    const ENDINGS: [&str; 5] =
        ["if __name__", "return ", "module.exports", "export default ", "#[cfg(test)]"];
    let is_past = |row: &usize| match file.lines[*row] {
        line if depth == 0 => {
            ENDINGS.iter().any(|it| line.starts_with(it))
                && file
                    .within(*row + 3..rows.end)
                    .all(|it| !indentation(file.lines[it.head]).is_empty())
        }
        line => {
            !line.trim().is_empty()
                && indentation(line).len() < depth
                && !line.trim_start().starts_with([')', '#'])
        }
    };
    file.trimmed(rows.start..rows.clone().find(is_past).unwrap_or(rows.end)).end
}

/// The blank lines that the file most often has above a definition with this indentation.
pub fn usual_spacing(file: &File, margin: &str) -> usize {
    let level = file.definitions.iter().filter(|it| indentation(file.lines[it.head]) == margin);
    let counts: Vec<_> =
        level.map(|it| (0..it.start).rev().take_while(|row| file.is_blank(*row)).count()).collect();
    let is_python = margin.is_empty()
        && file.definitions.first().is_some_and(|it| file.lines[it.body - 1].ends_with(':'));
    let usual = if is_python { [1, 2] } else { [2, 1] };
    usual
        .into_iter()
        .max_by_key(|count| counts.iter().filter(|it| *it == count).count())
        .unwrap_or(1)
}
