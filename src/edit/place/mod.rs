//! Finds the place of a model's code in a file, and works out the file's new text.

mod align;
mod counterparts;
mod coverage;
pub mod diffs;
mod doubts;
mod elision;
mod imports;
mod insertion;
mod keys;
mod losses;
mod merge;
mod pairs;
mod shift;
mod splice;
mod text;

use std::ops::Range;

pub use doubts::Doubt;
use insertion::insertion;
use merge::{Merged, Target, merge};
use text::{BlockLine, File, Kind, outline, telling, words};

use super::{Hunk, hunks, join, lines};

/// The percentage of a selection's words that code must have to be a version of it.
const LEAST_RESEMBLANCE: usize = 40;

const NEAR_ROWS: usize = 30;

/// What is known of a block's place beside its text.
#[derive(Clone, Debug, Default)]
pub struct Clues {
    pub selection: Option<Range<usize>>,
    /// The code was asked for in place of the selection, and so need not resemble it.
    pub must_replace: bool,
    /// The row of the cursor, where code goes that fits nowhere.
    pub cursor: Option<usize>,
    /// The answer names this file, so such code goes at its end.
    pub is_named: bool,
    /// New code was asked for, so a line or two that are like the file's mean nothing.
    pub is_new: bool,
    /// The file is made of keys and values.
    pub has_keys: bool,
    /// The lines that the answer says it replaces.
    pub quoted: Option<String>,
}

#[derive(Debug)]
pub struct Placed {
    pub text: String,
    pub site: Site,
    pub doubts: Vec<Doubt>,
    /// The rows of `text` that have taken the selection's place.
    pub selection: Option<Range<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Site {
    /// It is a version of the selection.
    Selection,
    /// It replaces the selection, which it is not much like.
    OverSelection,
    Definitions(Vec<String>),
    Lines,
    End,
    Cursor,
    NewFile,
    CommitMessage,
}

/// Fails with the reason.
pub fn place(text: &str, code: &str, clues: &Clues) -> Result<Placed, String> {
    if let Some(rows) = quoted_rows(text, clues).filter(|it| Some(it) != clues.selection.as_ref()) {
        let clues = Clues { selection: Some(rows), must_replace: true, ..Clues::default() };
        return Ok(Placed { site: Site::Lines, selection: None, ..place(text, code, &clues)? });
    }
    let file = File::new(lines(text));
    let written: Vec<_> = code.lines().skip_while(|it| it.trim().is_empty()).collect();
    let written =
        &written[..written.iter().rposition(|it| !it.trim().is_empty()).map_or(0, |it| it + 1)];
    if (written.len() + 1) * (file.lines.len() + 1) > align::MAX_CELLS || written.len() > 20_000 {
        return Err("it is too long to compare with this file".to_owned());
    }
    let block = elision::classify(written, &file.lines);
    let near = clues.selection.as_ref().map(|it| it.start).or(clues.cursor);
    // Prose has no definitions by which to tell a rewrite from a part.
    let is_rewrite =
        clues.must_replace && file.definitions.is_empty() && 2 * block.len() >= file.lines.len();
    let selection = clues.selection.clone().or(is_rewrite.then_some(0..file.lines.len()));
    let selection = selection
        .map(|it| file.trimmed(it.start.min(file.lines.len())..it.end.min(file.lines.len())));

    let mut rest = block.clone();
    let mut added = imports::take(&mut rest, &file);
    let selected: Vec<_> =
        file.lines[selection.clone().unwrap_or(0..0)].iter().map(|it| it.trim_start()).collect();
    if !super::outline::imports(&selected).is_empty() || !is_excerpt(&block, &rest, &file) {
        (rest, added) = (block.clone(), Vec::new());
    }
    let merged = |rows: Range<usize>, is_selection| {
        merge(rest.clone(), &file, &Target { rows, is_selection, near })
    };
    let all = file.trimmed(0..file.lines.len());
    let anywhere = merged(all.clone(), false);
    let finish = |rows: Range<usize>, merged: Merged, site| {
        let added_above: isize =
            added.iter().filter(|it| it.after <= rows.start).map(Hunk::growth).sum();
        let growth = added_above + merged.lines.len() as isize - rows.len() as isize;
        let moved = |old: Range<usize>| {
            old.start.saturating_add_signed(added_above)..old.end.saturating_add_signed(growth)
        };
        let selection = clues
            .selection
            .clone()
            .filter(|_| matches!(site, Site::Selection | Site::OverSelection))
            .map(moved);
        let own = Hunk { first: rows.start, after: rows.end, lines: merged.lines };
        let text = match added.iter().all(|it| it.after <= own.first) {
            true => hunks::apply(added.iter().chain([&own]), text),
            false => hunks::merge(&added, text, &hunks::apply([&own], text), hunks::Winner::Text),
        };
        let text = with_line_ends(text, &file);
        let mut placed = Placed { text, site, doubts: merged.doubts, selection };
        for loss in
            losses::find(&file, &block, &placed, &merged.rewritten, clues.selection.as_ref())
        {
            if !placed.doubts.iter_mut().any(|it| it.absorbs(&loss)) {
                placed.doubts.push(loss);
            }
        }
        let changes = hunks::between(&join(&file.lines), &placed.text);
        placed.doubts.iter_mut().for_each(|it| it.narrow_to(&changes));
        placed.doubts.dedup();
        Ok(placed)
    };

    if clues.has_keys
        && !coverage::is_complete(&block, &file, selection.as_ref().unwrap_or(&all), &[])
        && let Some((rows, merged)) = keys::merge(&block, &file, clues)
    {
        return finish(rows, merged, Site::Lines);
    }
    if let Some(rows) = selection.clone().filter(|it| !reaches_outside(&anywhere, &file, it, &rest))
    {
        let inside = merged(rows.clone(), true);
        let resembles = !inside.names.is_empty()
            || file.shares_ends(&rows, &rest)[0]
            || resemblance(&rest, &file.lines[rows.clone()]) >= LEAST_RESEMBLANCE;
        // A function is not replaced by an example of its use, nor by another function.
        let is_definition = file.within(rows.clone()).any(|it| it.end == rows.end);
        let is_version = !is_definition
            || !inside.names.is_empty()
            || (!outline(&rest).is_empty()
                || rest.iter().any(BlockLine::elides)
                || !inside.same.is_empty())
                && !calls(&rest, &file, &rows);
        let fits_elsewhere = is_anchored(&anywhere, &rest, &file, clues)
            && anywhere.same.iter().chain(&anywhere.alike).any(|it| !rows.contains(it));
        if resembles && is_version {
            return finish(rows, inside, Site::Selection);
        } else if clues.must_replace
            || !is_definition && !fits_elsewhere && outline(&rest).is_empty()
        {
            return finish(rows, inside, Site::OverSelection);
        }
    }
    if is_anchored(&anywhere, &rest, &file, clues) {
        let mut anywhere = anywhere;
        anywhere.doubts.extend(unlike(&anywhere, &file, near));
        let site = if anywhere.names.is_empty() {
            Site::Lines
        } else {
            Site::Definitions(anywhere.names.clone())
        };
        return finish(all, anywhere, site);
    }
    let (row, site) = match selection.map(|it| it.end.saturating_sub(1)).or(clues.cursor) {
        _ if rest.is_empty() && !added.is_empty() => (None, Site::Lines),
        Some(row) if !clues.is_named && !file.lines.is_empty() => {
            (Some(row.min(file.lines.len() - 1)), Site::Cursor)
        }
        _ => (None, if clues.is_named { Site::End } else { Site::Cursor }),
    };
    let (rows, lines) = insertion(rest.clone(), &file, row);
    finish(rows, Merged { lines, doubts: Vec::new(), ..anywhere }, site)
}

/// Whether the block is some imports and then code from elsewhere in the file, or new code.
fn is_excerpt(block: &[BlockLine], rest: &[BlockLine], file: &File) -> bool {
    let all = file.telling(0..file.lines.len());
    let is_most = 2 * telling(block).intersection(&all).count() > all.len();
    let after_imports = super::outline::imports(&file.lines).last().map_or(0, |it| it.end);
    let next = (after_imports..file.lines.len())
        .find(|it| !file.is_blank(*it))
        .map(|it| file.prints[it].hash);
    let goes_on = rest.iter().find(|it| it.is_filled()).map(|it| it.print.hash) == next;
    let imports = &block[..block.len() - rest.len()];
    let has_context =
        imports.iter().filter(|it| it.is_filled() && all.contains(&it.print.hash)).count();
    let is_snippet = rest.is_empty() || rest[0].elides();
    !imports.is_empty()
        && !coverage::is_whole_file(block, file)
        && !(goes_on && (is_most || has_context > 0))
        && !(is_snippet && has_context > 0)
        && !(is_most && has_context > 1)
}

fn quoted_rows(text: &str, clues: &Clues) -> Option<Range<usize>> {
    let quoted: Vec<_> = clues.quoted.as_ref()?.lines().map(String::from).collect();
    let found = super::matching::find_lines(text, &quoted).filter(|_| !quoted.is_empty())?;
    let near = clues.selection.as_ref().map(|it| it.start).or(clues.cursor).unwrap_or(0);
    found.rows.into_iter().min_by_key(|it| it.abs_diff(near)).map(|it| it..it + quoted.len())
}

fn is_anchored(merged: &Merged, block: &[BlockLine], file: &File, clues: &Clues) -> bool {
    // A statement that uses a definition has many of the words of its head.
    let is_head = |row: &usize| file.definitions.iter().any(|it| it.head == *row);
    if merged.same.is_empty() && merged.alike.iter().any(is_head) && outline(block).is_empty() {
        return false;
    }
    // Some line of a long file is a little like any short one.
    let near =
        clues.selection.as_ref().map(|it| it.start).or(clues.cursor).filter(|_| !clues.is_named);
    let is_far = |row: &usize| near.is_some_and(|it| it.abs_diff(*row) > NEAR_ROWS);
    if merged.same.is_empty()
        && merged.names.is_empty()
        && matches!(&merged.alike[..], [row] if is_far(row))
        && block.len() == 1
    {
        return false;
    }
    let third = telling(block).len() / 3;
    let paired = merged.same.len() + merged.alike.len();
    !merged.names.is_empty()
        || match (clues.is_new, block.iter().any(BlockLine::elides)) {
            (true, _) => merged.same.len() >= third.max(2),
            (false, true) => paired > 0,
            (false, false) => paired >= third.max(1) || merged.same.len() > 2,
        }
}

/// Whether the block also has code from around the selection, or from elsewhere.
fn reaches_outside(
    anywhere: &Merged,
    file: &File,
    rows: &Range<usize>,
    block: &[BlockLine],
) -> bool {
    let selected = file.telling(rows.clone());
    let is_foreign =
        |row: &&usize| !rows.contains(row) && !selected.contains(&file.prints[**row].hash);
    let outside: Vec<_> = anywhere.same.iter().filter(is_foreign).collect();
    let is_beside = |row: &&usize| {
        file.telling(if **row < rows.start { **row + 1..rows.start } else { rows.end..**row })
            .is_empty()
    };
    let is_outside = |name: &String| {
        file.definitions.iter().all(|it| it.name != *name || !rows.contains(&it.head))
    };
    let inside = telling(block).intersection(&selected).count();
    let [starts_alike, ends_alike] = file.shares_ends(rows, block);
    let is_new_side = |row: &&&usize| {
        if ***row < rows.start { !starts_alike } else { !(starts_alike && ends_alike) }
    };
    // A block that starts in the middle of a definition, just as the selection does, can only be that.
    let is_midway = starts_alike
        && file
            .definitions
            .iter()
            .any(|it| !it.is_type && it.head < rows.start && rows.start < it.end);
    !is_midway && anywhere.names.iter().any(is_outside)
        || outside.iter().filter(is_new_side).any(is_beside)
        || !starts_alike
            && outside.len() > 2 * inside + 1
            && 2 * outside.len() > telling(block).len()
}

/// Whether the block uses a definition of these rows, as a test or an example does.
fn calls(block: &[BlockLine], file: &File, rows: &Range<usize>) -> bool {
    let has = |name: &str| {
        block.iter().any(|line| {
            line.text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|it| it == name)
        })
    };
    file.within(rows.clone()).next().is_some_and(|it| has(it.own_name()))
}

pub fn resembles(code: &str, text: &str) -> bool {
    let block: Vec<_> = code.lines().map(|it| BlockLine::new(it, Kind::Code)).collect();
    resemblance(&block, &lines(text)) >= LEAST_RESEMBLANCE
}

/// The percentage of the words in `lines` that the block has.
fn resemblance(block: &[BlockLine], lines: &[&str]) -> usize {
    let old = words(lines.iter().copied());
    let new = words(block.iter().filter(|it| it.is_filled()).map(|it| it.text.as_str()));
    // A part of it is a version too.
    100 * old.intersection(&new).count() / old.len().min(new.len() * 3 / 2).max(1)
}

/// A function of the same name may be another's, unless the user is looking at this one.
fn unlike(merged: &Merged, file: &File, near: Option<usize>) -> Option<Doubt> {
    let is_unlike = |name: &&String| {
        file.definitions
            .iter()
            .filter(|it| it.name == **name && file.telling(it.body..it.end).len() > 1)
            .any(|it| {
                let has = |rows: Range<usize>| {
                    merged.same.iter().chain(&merged.alike).any(|row| rows.contains(row))
                };
                has(it.head..it.body)
                    && !has(it.body..it.end)
                    && near.is_none_or(|row| !it.contains(row))
                    && !file.lines[it.body..it.end]
                        .iter()
                        .all(|old| merged.lines.iter().any(|it| it == old))
            })
    };
    merged.names.iter().find(is_unlike).cloned().map(Doubt::Unlike)
}

/// In a file with mixed line ends, a new line takes after the one above it.
fn with_line_ends(text: String, file: &File) -> String {
    match file.lines.iter().any(|it| it.ends_with('\r')) {
        true => super::matching::rewrite(&join(&file.lines), &text),
        false => text,
    }
}

#[cfg(test)]
mod tests;
