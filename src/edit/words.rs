//! Which words of a hunk have changed.

use std::collections::HashSet;

use imara_diff::{Algorithm, Diff, InternedInput};
use serde::Serialize;

/// A larger hunk is not read word by word.
const MAX_BYTES: usize = 20_000;

/// A row within the hunk's old or new lines, and a start and an end in bytes.
pub type Span = (usize, usize, usize);

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ChangedWords {
    pub old: Vec<Span>,
    pub new: Vec<Span>,
}

/// None are marked if the lines have little in common.
pub fn changed(old: &[&str], new: &[&str]) -> ChangedWords {
    if old.is_empty()
        || new.is_empty()
        || old.iter().chain(new).map(|it| it.len()).sum::<usize>() > MAX_BYTES
    {
        return ChangedWords::default();
    }
    let [old, new] = [old, new].map(words);
    let mut input = InternedInput::default();
    input.update_before(old.iter().map(|it| it.1));
    input.update_after(new.iter().map(|it| it.1));
    let diff = Diff::compute(Algorithm::Myers, &input);
    let kept = old.len() - diff.count_removals() as usize;
    if 2 * kept < old.len().min(new.len()) {
        return ChangedWords::default();
    }
    ChangedWords {
        old: spans(&old, |it| diff.is_removed(it)),
        new: spans(&new, |it| diff.is_added(it)),
    }
}

/// Each name and each other sign, but no blank.
fn words<'a>(lines: &[&'a str]) -> Vec<(Span, &'a str)> {
    let is_name = |it: char| it.is_alphanumeric() || it == '_';
    let mut all = Vec::new();
    for (row, line) in lines.iter().enumerate() {
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next() {
            let length = if is_name(first) {
                rest.find(|it| !is_name(it)).unwrap_or(rest.len())
            } else {
                first.len_utf8()
            };
            let start = line.len() - rest.len();
            all.push(((row, start, start + length), &rest[..length]));
            rest = rest[length..].trim_start();
        }
    }
    all
}

/// Changed words that follow each other in a line are one span.
fn spans(words: &[(Span, &str)], is_changed: impl Fn(u32) -> bool) -> Vec<Span> {
    let mut all: Vec<Span> = Vec::new();
    for (index, (span, _)) in (0..).zip(words).filter(|it| is_changed(it.0)) {
        match all.last_mut() {
            Some(last) if last.0 == span.0 && is_changed(index - 1) => last.2 = span.2,
            _ => all.push(*span),
        }
    }
    // A line that is new as a whole has its colour already.
    let names = (0..).zip(words).filter(|it| it.1.1.len() > 1 && !is_changed(it.0));
    let alike: HashSet<_> = names.map(|it| it.1.0.0).collect();
    all.retain(|it| alike.contains(&it.0));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_marked_only_in_lines_that_are_alike() {
        let words = changed(&["é = get(a, b)"], &["é = await get(a)", "log"]);
        assert_eq!(words.old, [(0, 10, 13)]);
        assert_eq!(words.new, [(0, 5, 10)]);
        assert_eq!(changed(&["one two"], &["three"]), ChangedWords::default());
    }
}
