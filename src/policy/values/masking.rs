//! Masks known values wherever a text repeats them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::keys::START_OF_KEY;
use super::{Strength, Value};
use crate::domain::MASK;

/// Each value, with the files and variables that hold it.
pub struct Values {
    all: Vec<(Value, BTreeSet<String>)>,
    finder: Option<AhoCorasick>,
}

impl Values {
    pub fn new(all: &BTreeMap<Value, BTreeSet<String>>) -> Self {
        let all: Vec<_> = all.clone().into_iter().collect();
        let finder =
            AhoCorasick::new(all.iter().map(|it| &it.0.text)).ok().filter(|_| !all.is_empty());
        Values { all, finder }
    }

    /// Masks the long values that a terminal has wrapped, and so joins their lines again.
    pub fn mask_wrapped(&self, text: &str, allowed: &[String]) -> (String, BTreeSet<String>) {
        let joined = text.replace('\n', "");
        let mut ranges = Vec::new();
        let mut sources = BTreeSet::new();
        // Where each line ends in the joined text.
        let ends = LazyCell::new(|| {
            Vec::from_iter(text.match_indices('\n').enumerate().map(|(count, it)| it.0 - count))
        });
        for found in self.finder.iter().flat_map(|it| it.find_overlapping_iter(&joined)) {
            let (value, holders) = &self.all[found.pattern()];
            let is_long = value.strength > Strength::InItsLine && found.len() >= 12;
            if is_long && !allowed.iter().any(|it| holders.contains(it)) {
                let before = ends.partition_point(|it| *it <= found.start());
                let within = ends.partition_point(|it| *it < found.end());
                if within > before {
                    ranges.push(found.start() + before..found.end() + within);
                    sources.extend(holders.first().cloned());
                }
            }
        }
        (cover(text, ranges, |_| MASK.to_owned()), sources)
    }

    /// Where the end of the text may be the start of a value, or of a private key.
    pub fn unfinished(&self, text: &str) -> Option<usize> {
        let starts = |value: &str| {
            let mut cuts = value.char_indices().rev().map(|it| it.0);
            cuts.find(|cut| *cut > 0 && text.ends_with(&value[..*cut])).map(|cut| text.len() - cut)
        };
        let header = START_OF_KEY.find(text).map(|it| it.start());
        self.all.iter().filter_map(|it| starts(&it.0.text)).chain(header).min()
    }

    /// Returns the text, and whose values were masked. Those of `allowed` sources stay.
    pub fn mask(
        &self,
        text: &str,
        least: Strength,
        allowed: &[String],
    ) -> (String, BTreeSet<String>) {
        let mut ranges = Vec::<Range<usize>>::new();
        let mut sources = BTreeSet::new();
        for found in self.finder.iter().flat_map(|it| it.find_overlapping_iter(text)) {
            let (value, holders) = &self.all[found.pattern()];
            let before = &text[..found.start()];
            let after = &text[found.end()..];
            let stands_alone = match value.strength {
                Strength::Anywhere if value.text.len() >= 12 => true,
                Strength::InItsLine
                    if !after.trim_start_matches(['\r', ' ']).starts_with(['\n', '\x1b'])
                        && !after.is_empty() =>
                {
                    false
                }
                // It is the end of another name.
                Strength::InItsLine if before.ends_with('_') => false,
                _ => {
                    !before.ends_with(char::is_alphanumeric)
                        && !after.starts_with(char::is_alphanumeric)
                }
            };
            if value.strength >= least
                && stands_alone
                && !allowed.iter().any(|it| holders.contains(it))
            {
                ranges.push(found.start() + value.hidden.0..found.start() + value.hidden.1);
                sources.extend(holders.first().cloned());
            }
        }
        (cover(text, ranges, blanked), sources)
    }
}

/// How many masks the text has. A longer row of asterisks is none.
pub fn count_masks(text: &str) -> usize {
    text.split(|it| it != '*').filter(|it| *it == MASK).count()
}

pub(super) fn cover(
    text: &str,
    mut ranges: Vec<Range<usize>>,
    mask: impl Fn(&str) -> String,
) -> String {
    ranges.sort_by_key(|it| it.start);
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for range in ranges {
        if range.start >= copied {
            masked += &text[copied..range.start];
            masked += &mask(&text[range.clone()]);
        } else if range.end > copied {
            masked += &mask(&text[copied..range.end]).replacen(MASK, "", 1);
        }
        copied = copied.max(range.end);
    }
    masked + &text[copied..]
}

/// A mask for each line, so that the lines after it keep their numbers.
pub fn blanked(text: &str) -> String {
    text.split('\n')
        .map(|line| if line.is_empty() { "" } else { MASK })
        .collect::<Vec<_>>()
        .join("\n")
}
