//! The imports at the top of a block that goes on with other code. They join the file's own.

use std::collections::HashSet;

use super::BlockLine;
use super::text::File;
use crate::edit::Hunk;
use crate::edit::outline::imports;

/// Takes them out of the block, and returns what they change. An import replaces only one that it extends.
pub fn take(block: &mut Vec<BlockLine>, file: &File) -> Vec<Hunk> {
    let lines: Vec<_> = block.iter().map(|it| it.text.as_str()).collect();
    let existing = imports(&file.lines);
    let mut hunks: Vec<Hunk> = Vec::new();
    let mut end = 0;
    let mut after = None;
    for rows in imports(&lines) {
        if block[end.min(rows.start)..rows.start].iter().any(|it| !it.is_blank())
            || rows.start < end
        {
            break;
        }
        end = rows.end;
        let new = &lines[rows];
        let names = words(new);
        let is_covered =
            |old: &&std::ops::Range<usize>| names.is_subset(&words(&file.lines[(*old).clone()]));
        let is_extended = |old: &&std::ops::Range<usize>| {
            let source = |line: &str| {
                line.split([',', '{', '('])
                    .next()
                    .and_then(|it| it.split(" import ").next())
                    .map(str::to_owned)
            };
            words(&file.lines[(*old).clone()]).is_subset(&names)
                && source(new[0]).is_some_and(|it| file.lines[old.start].starts_with(it.trim_end()))
        };
        let new_lines = new.iter().map(|it| it.to_string()).collect();
        if let Some(old) = existing.iter().find(is_covered) {
            after = Some(old.end);
        } else if let Some(old) = existing
            .iter()
            .find(is_extended)
            .filter(|old| hunks.iter().all(|it| it.after != old.end || it.first == it.after))
        {
            after = Some(old.end);
            hunks.push(Hunk { first: old.start, after: old.end, lines: new_lines });
        } else if let Some(group) = existing
            .iter()
            .find(|it| file.lines[it.start] == "import (")
            .filter(|_| new[0].starts_with("import"))
        {
            // Go has one list for all.
            let listed = new.iter().map(|it| it.trim_start_matches("import").trim());
            let missing = listed.filter(|it| {
                it.contains('"') && !file.lines[group.clone()].iter().any(|old| old.trim() == *it)
            });
            hunks.push(Hunk {
                first: group.end - 1,
                after: group.end - 1,
                lines: missing.map(|it| format!("\t{it}")).collect(),
            });
        } else {
            let row = after.or(neighbour(new[0], file, &existing)).unwrap_or_else(|| top(file));
            let is_first = existing.is_empty() && hunks.is_empty();
            hunks.insert(
                hunks.len() - usize::from(existing.is_empty() && !is_first),
                Hunk { first: row, after: row, lines: new_lines },
            );
            if is_first {
                hunks.push(Hunk { first: row, after: row, lines: vec![String::new()] });
            }
        }
    }
    block.drain(..end);
    block.drain(..block.iter().take_while(|it| it.is_blank()).count());
    hunks.sort_by_key(|it| (it.first, it.after));
    hunks
}

/// The row beside the import that starts most like this one, on the side that keeps them sorted.
fn neighbour(line: &str, file: &File, existing: &[std::ops::Range<usize>]) -> Option<usize> {
    let common =
        |other: &str| line.bytes().zip(other.bytes()).take_while(|it| it.0 == it.1).count();
    let most = existing.iter().map(|it| common(file.lines[it.start])).max()?;
    let closest = existing.iter().filter(|it| common(file.lines[it.start]) == most);
    let before =
        closest.clone().rfind(|it| most == 0 || file.lines[it.start] < line).map(|it| it.end);
    before.or(closest.map(|it| it.start).next())
}

/// The row after a file's opening comment or docstring.
fn top(file: &File) -> usize {
    let first = file.lines.first().copied().unwrap_or_default();
    let end = match first.matches("\"\"\"").count() {
        1 => (1..file.lines.len())
            .find(|it| file.lines[*it].contains("\"\"\""))
            .map_or(0, |it| it + 1),
        2 => 1,
        _ => file
            .lines
            .iter()
            .take_while(|it| crate::edit::outline::is_comment(it) || it.starts_with("#!"))
            .count(),
    };
    let is_apart = end < file.lines.len() && file.is_blank(end);
    if is_apart { end + 1 } else { usize::from(first.starts_with("#!")) }
}

fn words<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    lines
        .iter()
        .flat_map(|it| it.split(|it: char| !it.is_alphanumeric() && it != '_'))
        .filter(|it| !it.is_empty())
        .collect()
}
