//! Hunks: the differences between two texts, and where they belong in a third.

use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};
use serde::{Deserialize, Serialize};

use super::{join, lines};

const CONTEXT_LINES: u32 = 2;

/// Rows `first` up to `after`, counted from 0, become `lines`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hunk {
    pub first: usize,
    pub after: usize,
    pub lines: Vec<String>,
}

/// The same texts always give the same hunks, so a hunk can be named by its index.
fn diff<T: AsRef<[u8]>>(input: &InternedInput<T>) -> Diff {
    let mut diff = Diff::compute(Algorithm::Histogram, input);
    diff.postprocess_lines(input);
    diff
}

pub fn between(old: &str, new: &str) -> Vec<Hunk> {
    let new_lines = lines(new);
    let hunk = |it: imara_diff::Hunk| Hunk {
        first: it.before.start as usize,
        after: it.before.end as usize,
        lines: it.after.map(|row| new_lines[row as usize].to_owned()).collect(),
    };
    diff(&InternedInput::new(old, new)).hunks().map(hunk).collect()
}

/// As `diff -u` shows it, with no newline at the end.
pub fn unified(old: &str, new: &str) -> String {
    let input = InternedInput::new(old, new);
    let mut config = UnifiedDiffConfig::default();
    config.context_len(CONTEXT_LINES);
    let printer = BasicLineDiffPrinter(&input.interner);
    let mut text = diff(&input).unified_diff(&printer, config, &input).to_string();
    text.pop();
    text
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
            shift += other.lines.len() as isize - (other.after - other.first) as isize;
        }
        let is_conflict = touching(&others, &hunk).any(|other| collide(&hunk, other, &base));
        let moved = |row: usize| row.saturating_add_signed(shift).min(row_count);
        (Hunk { first: moved(hunk.first), after: moved(hunk.after), ..hunk }, is_conflict)
    };
    hunks.into_iter().map(place).collect()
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
