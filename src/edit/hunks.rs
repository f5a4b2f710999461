//! Hunks: the differences between two texts, and where they belong in a third.

use imara_diff::{Algorithm, Diff, InternedInput};
use serde::{Deserialize, Serialize};

use super::{join, lines};

const CONTEXT_LINES: usize = 2;

/// Rows `first` up to `after`, counted from 0, become `lines`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hunk {
    pub first: usize,
    pub after: usize,
    pub lines: Vec<String>,
}

impl Hunk {
    /// By how many lines it makes the text longer.
    pub(super) fn growth(&self) -> isize {
        self.lines.len() as isize - (self.after - self.first) as isize
    }
}

/// The same texts always give the same hunks, so a hunk can be named by its index.
pub fn between(old: &str, new: &str) -> Vec<Hunk> {
    let new_lines = lines(new);
    let hunk = |it: imara_diff::Hunk| Hunk {
        first: it.before.start as usize,
        after: it.before.end as usize,
        lines: it.after.map(|row| new_lines[row as usize].to_owned()).collect(),
    };
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);
    diff.hunks().map(hunk).collect()
}

/// As `diff -u` shows it, with no newline at the end.
pub fn unified(old: &str, new: &str) -> String {
    let hunks = between(old, new);
    let old = lines(old);
    let mut shown = Vec::new();
    let mut shift = 0;
    for group in hunks.chunk_by(|a, b| b.first - a.after <= 2 * CONTEXT_LINES) {
        let start = group[0].first.saturating_sub(CONTEXT_LINES);
        let end = old.len().min(group[group.len() - 1].after + CONTEXT_LINES);
        let growth: isize = group.iter().map(Hunk::growth).sum();
        // An empty range is named by the line before it.
        let range =
            |start: usize, count: usize| format!("{},{count}", start + usize::from(count > 0));
        let new_range =
            range(start.saturating_add_signed(shift), (end - start).saturating_add_signed(growth));
        shown.push(format!("@@ -{} +{new_range} @@", range(start, end - start)));
        let mut row = start;
        for hunk in group {
            shown.extend(old[row..hunk.first].iter().map(|line| format!(" {line}")));
            shown.extend(old[hunk.first..hunk.after].iter().map(|line| format!("-{line}")));
            shown.extend(hunk.lines.iter().map(|line| format!("+{line}")));
            row = hunk.after;
        }
        shown.extend(old[row..end].iter().map(|line| format!(" {line}")));
        shift += growth;
    }
    shown.join("\n")
}

/// The hunks must be in order, and fit the text.
pub fn apply<'a>(hunks: impl IntoIterator<Item = &'a Hunk>, text: &str) -> String {
    let mut old = lines(text).into_iter();
    let mut result = String::new();
    let mut row = 0;
    for hunk in hunks {
        result += &join(old.by_ref().take(hunk.first.saturating_sub(row)));
        result += &join(&hunk.lines);
        old.by_ref().take(hunk.after.saturating_sub(hunk.first)).for_each(drop);
        row = hunk.after;
    }
    result + &join(old)
}

/// Moves hunks made for `base` to their rows in `text`. Each comes with whether its text has changed.
pub fn follow(hunks: Vec<Hunk>, base: &str, text: &str) -> Vec<(Hunk, bool)> {
    let others = between(base, text);
    let base = lines(base);
    let row_count = lines(text).len();
    let mut passed = others.iter().peekable();
    let mut shift = 0;
    let place = |hunk: Hunk| {
        while let Some(other) = passed.next_if(|it| it.after <= hunk.first) {
            shift += other.growth();
        }
        let is_conflict = touching(&others, &hunk).any(|other| collide(&hunk, other, &base));
        let moved = |row: usize| row.saturating_add_signed(shift).min(row_count);
        (Hunk { first: moved(hunk.first), after: moved(hunk.after), ..hunk }, is_conflict)
    };
    hunks.into_iter().map(place).collect()
}

/// Where a row of `base` is in `text`.
pub fn follow_row(row: usize, base: &str, text: &str) -> usize {
    row.saturating_add_signed(
        between(base, text).iter().filter(|it| it.after <= row).map(Hunk::growth).sum(),
    )
}

/// Whose lines stay where a hunk meets another change.
#[derive(Clone, Copy)]
pub enum Winner {
    Hunks,
    Text,
}

/// `text` with hunks that were made for `base`.
pub fn merge(hunks: &[Hunk], base: &str, text: &str, winner: Winner) -> String {
    let others = between(base, text);
    let base_lines = lines(base);
    let hunks = &match winner {
        Winner::Hunks => hunks.iter().flat_map(|it| without_overlaps(it, &others)).collect(),
        Winner::Text => hunks.to_vec(),
    };
    let hunk_stays = |hunk: &&Hunk| {
        matches!(winner, Winner::Hunks)
            || !touching(&others, hunk).any(|it| collide(hunk, it, &base_lines))
    };
    let other_stays = |other: &&Hunk| {
        matches!(winner, Winner::Text)
            || !touching(hunks, other).any(|it| collide(it, other, &base_lines))
    };
    let mut all: Vec<_> =
        hunks.iter().filter(hunk_stays).chain(others.iter().filter(other_stays)).collect();
    all.sort_by_key(|it| (it.first, it.after));
    apply(all, base)
}

/// A removal leaves alone the lines that a wider change has replaced, since they are gone already.
fn without_overlaps(hunk: &Hunk, others: &[Hunk]) -> Option<Hunk> {
    let mut rest = hunk.clone();
    for other in touching(others, hunk).filter(|_| hunk.lines.is_empty()) {
        if other.first < hunk.first {
            rest.first = rest.first.max(other.after);
        }
        if other.after > hunk.after {
            rest.after = rest.after.min(other.first);
        }
    }
    (rest == *hunk || rest.first < rest.after).then_some(rest)
}

fn touching<'a>(sorted: &'a [Hunk], hunk: &Hunk) -> impl Iterator<Item = &'a Hunk> {
    let start = sorted.partition_point(|it| it.after < hunk.first);
    sorted[start..].iter().take_while(|it| it.first <= hunk.after)
}

/// For two hunks that touch or overlap.
fn collide(hunk: &Hunk, other: &Hunk, base: &[&str]) -> bool {
    if hunk.first == hunk.after || other.first < hunk.after && other.after > hunk.first {
        return true;
    }
    // They only touch, but of two lines that read the same, the diff may have picked the wrong one.
    let edge = base.get(if other.after <= hunk.first { hunk.first } else { hunk.after - 1 });
    edge.is_none_or(|edge| {
        other.lines.iter().any(|it| it == edge) || base[other.first..other.after].contains(edge)
    })
}
