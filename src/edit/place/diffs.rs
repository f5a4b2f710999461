//! Blocks that are diffs, or searches and replacements. Their line numbers only choose among places that fit.

use super::{Doubt, Placed, Site};
use crate::edit::matching::{self, Mismatch};
use crate::edit::{hunks, lines};

/// Lines to find, and what they become.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    /// Where it says that it starts.
    pub row: Option<usize>,
    pub old: Vec<String>,
    pub new: Vec<String>,
}

/// The changes to each file, with the name that the block gives it.
pub type Sections = Vec<(Option<String>, Vec<Change>)>;

/// None if the block is neither.
pub fn read(code: &str, is_labelled_diff: bool) -> Option<Sections> {
    let lines: Vec<_> = code.lines().collect();
    let starts = |prefix: &str| lines.iter().any(|it| it.starts_with(prefix));
    let is_marked = |it: &&str| it.is_empty() || it.starts_with([' ', '+', '-', '@', '\\']);
    let looks_like_diff = starts("@@") && (starts("+++ ") || lines.iter().all(is_marked))
        || starts("*** Begin Patch")
        || lines.iter().all(is_marked) && starts("+") && starts("-");
    let mut sections = match lines.iter().any(|it| marker(it, '<', "SEARCH")) {
        true => replacements(&lines),
        false if is_labelled_diff || looks_like_diff => unified(&lines),
        false => return None,
    };
    sections.iter_mut().for_each(|it| it.1.retain(|it| it.old != it.new));
    sections.retain(|it| !it.1.is_empty());
    (is_labelled_diff || !sections.is_empty()).then_some(sections)
}

fn marker(line: &str, sign: char, word: &str) -> bool {
    let rest = line.trim().trim_start_matches([sign, '-', '+']);
    line.trim().len() - rest.len() >= 5 && rest.trim().eq_ignore_ascii_case(word)
}

fn replacements(lines: &[&str]) -> Sections {
    let mut sections: Sections = vec![(None, Vec::new())];
    let mut rest = lines;
    while let Some(start) = rest.iter().position(|it| marker(it, '<', "SEARCH")) {
        let Some(end) = rest[start..].iter().position(|it| marker(it, '>', "REPLACE")) else {
            break;
        };
        let name = rest[..start]
            .iter()
            .rfind(|it| !it.trim().is_empty())
            .and_then(|it| it.split_whitespace().next_back());
        sections.extend(
            name.filter(|it| it.contains(['.', '/'])).map(|it| (Some(it.to_owned()), Vec::new())),
        );
        let body = &rest[start + 1..start + end];
        let is_rule = |it: &&str| it.trim().len() >= 5 && it.trim().bytes().all(|it| it == b'=');
        let middle =
            body.iter().position(|it| it.trim() == "=======").or(body.iter().position(is_rule));
        if let (Some(middle), Some(section)) = (middle, sections.last_mut()) {
            let owned = |lines: &[&str]| lines.iter().map(|it| it.to_string()).collect();
            section.1.push(Change {
                row: None,
                old: owned(&body[..middle]),
                new: owned(&body[middle + 1..]),
            });
        }
        rest = &rest[start + end + 1..];
    }
    sections
}

fn unified(lines: &[&str]) -> Sections {
    let mut sections: Sections = Vec::new();
    let mut section = (None, vec![Change::default()]);
    for (row, line) in lines.iter().enumerate() {
        let names_files = |row: usize| {
            lines[row].starts_with("--- ")
                && lines.get(row + 1).is_some_and(|it| it.starts_with("+++ "))
        };
        let name = line.strip_prefix("+++ ").filter(|_| row == 0 || names_files(row - 1));
        let name = name.or(["*** Update File: ", "*** Add File: "]
            .iter()
            .find_map(|it| line.strip_prefix(it)));
        let is_header = names_files(row)
            || ["diff --git ", "index ", "new file mode", "\\ ", "*** "]
                .iter()
                .any(|it| line.starts_with(it));
        let is_elision = !line.starts_with(['+', '-'])
            && line.trim_start_matches([' ', '\t', '/', '#', '-']).starts_with("...")
            && !line.contains(['(', ',']);
        let Some(change) = section.1.last_mut() else { continue };
        if let Some(name) = name.and_then(|it| it.split('\t').next()) {
            let name = name.trim().strip_prefix("b/").unwrap_or(name.trim()).to_owned();
            sections.push(std::mem::replace(&mut section, (Some(name), vec![Change::default()])));
        } else if line.starts_with("@@") || is_elision {
            let number = line
                .strip_prefix("@@ -")
                .and_then(|it| it.split([',', ' ']).next()?.parse::<usize>().ok());
            section
                .1
                .push(Change { row: number.map(|it| it.saturating_sub(1)), ..Change::default() });
        } else if let Some(text) = line.strip_prefix('+') {
            change.new.push(text.to_owned());
        } else if let Some(text) = line.strip_prefix('-').filter(|_| !is_header) {
            change.old.push(text.to_owned());
        } else if !is_header {
            let text = line.strip_prefix(' ').unwrap_or(line);
            change.old.push(text.to_owned());
            change.new.push(text.to_owned());
        }
    }
    sections.push(section);
    sections
}

/// Fails with the reason.
pub fn apply(text: &str, changes: &[Change], near: Option<usize>) -> Result<Placed, String> {
    let mut placed =
        Placed { text: text.to_owned(), site: Site::Lines, doubts: Vec::new(), selection: None };
    // The row after the last change, and by how much its line number was off.
    let mut from = 0;
    let mut drift = 0;
    for change in changes {
        let expected = change
            .row
            .map(|it| it.saturating_add_signed(drift))
            .or(near.filter(|_| from == 0))
            .unwrap_or(from);
        let (change, found) = narrowed(change)
            .find_map(|it| Some((matching::find_lines(&placed.text, &it.old)?, it)))
            .map(|it| (it.1, it.0))
            .ok_or_else(|| {
                let line = change
                    .old
                    .iter()
                    .find(|it| !it.trim().is_empty() && !text.contains(it.trim()))
                    .or(change.old.first());
                format!(
                    "the file doesn't have the lines that it would change, such as `{}`",
                    line.map_or("", |it| it.trim())
                )
            })?;
        let later: Vec<_> =
            found.rows.iter().copied().filter(|it| *it + change.old.len() > from).collect();
        let rows = if later.is_empty() { found.rows.clone() } else { later };
        let row = rows
            .iter()
            .copied()
            .min_by_key(|it| it.abs_diff(expected))
            .ok_or(Mismatch::Missing(None).to_string())?;
        placed.doubts.extend(
            rows.iter()
                .find(|it| **it != row && (row != expected || change.row.is_none()))
                .map(|it| Doubt::FitsTwice(*it)),
        );
        placed.text = found.replace(&placed.text, row, &change.old, &change.new);
        from = row + change.new.len();
        drift = change.row.map_or(drift, |it| from as isize - (it + change.old.len()) as isize);
    }
    placed
        .doubts
        .retain(|_| !hunks::between(text, &placed.text).is_empty() && !lines(text).is_empty());
    Ok(placed)
}

/// The change, and then with less and less of its context, which a model may misremember.
fn narrowed(change: &Change) -> impl Iterator<Item = Change> {
    let Change { row, old, new } = change;
    let above = old.iter().zip(new).take_while(|it| it.0 == it.1).count();
    let below = old[above..]
        .iter()
        .rev()
        .zip(new[above..].iter().rev())
        .take_while(|it| it.0 == it.1)
        .count();
    let cuts =
        (0..=above + below).flat_map(move |total| (0..=total).map(move |it| (it, total - it)));
    let narrow = move |(top, bottom): (usize, usize)| Change {
        row: row.map(|it| it + top),
        old: old[top..old.len() - bottom].to_vec(),
        new: new[top..new.len() - bottom].to_vec(),
    };
    let says_where = |it: &Change| {
        old.is_empty()
            || it.old.iter().any(|it| it.contains(char::is_alphanumeric))
            || it.old.len() == old.len()
    };
    cuts.filter(move |it| it.0 <= above && it.1 <= below).take(50).map(narrow).filter(says_where)
}
