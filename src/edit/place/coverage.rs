//! How much of its place a block covers: all of it, or a part with silent jumps.

use std::ops::Range;

use super::align::align;
use super::counterparts::{self, Counterpart};
use super::shift::margin;
use super::text::{BlockLine, File, Kind, telling};
use crate::edit::indent::indentation;
use crate::edit::outline::is_closer;

/// A block is all of a class or file if it repeats this many unchanged lines for each that it lacks.
const REPEATED_FOR_EACH_OMITTED: usize = 3;

/// A model that gives only what it changes repeats nothing else. One that repeats nearly all means the rest to go.
pub fn is_complete(
    block: &[BlockLine],
    file: &File,
    rows: &Range<usize>,
    found: &[Counterpart],
) -> bool {
    let written = telling(block);
    let is_changed = |rows: &Range<usize>| !file.telling(rows.clone()).is_subset(&written);
    let wholes = found
        .iter()
        .filter(|it| it.is_whole)
        .filter_map(|it| it.old.as_ref())
        .map(|it| it.start..it.end);
    let rewritten: Vec<_> = wholes.filter(|it| is_changed(it) || found.len() == 1).collect();
    let others = rows.clone().filter(|row| {
        file.prints[*row].is_telling() && !rewritten.iter().any(|it| it.contains(row))
    });
    let (repeated, omitted): (Vec<_>, Vec<_>) =
        others.partition(|row| written.contains(&file.prints[*row].hash));
    let new_lines = written.difference(&file.telling(rows.clone())).count();
    let lacks_definition = file.within(rows.clone()).any(|it| {
        omitted.contains(&it.head) && found.iter().all(|other| other.old.as_ref() != Some(it))
    });
    // A line that is rewritten is not left out.
    let left_out = if lacks_definition {
        omitted.len()
    } else {
        omitted.len() - omitted.len().min(new_lines) / 2
    };
    let reaches = |row: Option<usize>| {
        row.is_some_and(|it| {
            repeated.contains(&it) || rewritten.iter().any(|rows| rows.contains(&it))
        })
    };
    let mut all = rows.clone().filter(|row| file.prints[*row].is_telling());
    let has_both_ends = reaches(all.next()) && reaches(all.next_back());
    // It takes more to believe that the first or last lines are meant to go.
    let factor = REPEATED_FOR_EACH_OMITTED * if has_both_ends { 1 } else { 3 };
    !block.iter().any(BlockLine::elides) && repeated.len() > factor * left_out && repeated.len() > 1
}

pub fn is_whole_file(block: &[BlockLine], file: &File) -> bool {
    let rows = file.trimmed(0..file.lines.len());
    is_complete(block, file, &rows, &counterparts::find(block, file, &rows, None))
}

/// Whether the block is too small for the selection, and fits somewhere inside it.
pub fn is_part_of(block: &[BlockLine], file: &File, rows: &Range<usize>) -> bool {
    let filled = block.iter().filter(|it| it.is_filled()).count();
    let selected = rows.clone().filter(|it| !file.is_blank(*it)).count();
    let has_elision = block.iter().any(BlockLine::elides);
    let pairs = loose_pairs(block, file, rows, None);
    let is_anchored = |row: Option<usize>| pairs.iter().any(|it| Some(it.0) == row);
    let mut telling =
        (0..block.len()).filter(|it| block[*it].is_filled() && block[*it].print.is_telling());
    let first = telling.next();
    let fits = is_anchored(first) && is_anchored(telling.next_back().or(first));
    let starts_with_it = pairs.first().is_some_and(|it| file.telling(rows.start..it.1).is_empty());
    let has_several = file
        .within(rows.clone())
        .filter(|it| {
            indentation(file.lines[it.head]) == margin(file.lines[rows.clone()].iter().copied())
        })
        .count()
        > 1;
    let has_both_ends = filled > 1 && file.shares_ends(rows, block) == [true; 2];
    has_elision
        || 2 * filled < selected
            && selected > 3
            && !has_both_ends
            && (has_several
                || fits
                    && !(starts_with_it
                        && pairs
                            .last()
                            .is_some_and(|it| file.telling(it.1 + 1..rows.end).is_empty())))
}

/// A model repeats unchanged code only to show what stands beside a change. So it jumps in silence only
/// from one change to the next.
pub fn may_jump(
    block: &[BlockLine],
    file: &File,
    found: &[Counterpart],
    row: usize,
    kind: Kind,
) -> bool {
    let known = file.telling(0..file.lines.len());
    let is_changed = |row: usize| match found
        .iter()
        .find(|it| it.new.contains(row) && (it.is_whole || it.new.head >= row))
    {
        Some(Counterpart { new, old: Some(old), is_whole: true, .. }) => {
            telling(&block[new.head..new.end]) != file.telling(old.head..old.end)
        }
        Some(Counterpart { new, .. }) => {
            new.is_type || !telling(&block[new.head..new.end]).is_subset(&known)
        }
        None => block[row].print.is_telling() && !known.contains(&block[row].print.hash),
    };
    let above = block[..row].iter().rposition(|it| !it.is_blank());
    let below = (row..block.len()).find(|it| !block[*it].is_blank());
    match (above, below) {
        (Some(above), Some(below)) if block[above].is_filled() && block[below].is_filled() => {
            let ends_type = is_closer(&block[below].text);
            kind == Kind::Tail || is_changed(above) && (ends_type || is_changed(below))
        }
        _ => true,
    }
}

/// The telling lines that pair up whatever their indentation, if the block may start and end anywhere.
pub fn loose_pairs(
    block: &[BlockLine],
    file: &File,
    rows: &Range<usize>,
    near: Option<usize>,
) -> Vec<(usize, usize)> {
    let open = || [BlockLine::new("", Kind::Implied).row()];
    let all: Vec<_> =
        open().into_iter().chain(block.iter().map(BlockLine::row)).chain(open()).collect();
    let pairs = align(
        &all,
        &file.prints[rows.clone()],
        near.map(|it| it.saturating_sub(rows.start)),
        false,
    );
    pairs
        .into_iter()
        .map(|it| (it.0 - 1, it.1 + rows.start))
        .filter(|it| file.prints[it.1].is_telling())
        .collect()
}
