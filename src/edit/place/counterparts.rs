//! Which of the file's definitions each of a block's rewrites.

use std::ops::Range;

use super::text::{File, outline, telling};
use super::{BlockLine, Doubt};
use crate::edit::outline::{Definition, Ending};

#[derive(Clone)]
pub struct Counterpart {
    pub new: Definition,
    /// None if the file doesn't have it.
    pub old: Option<Definition>,
    /// The block has all of it, and so it replaces all of the old one.
    pub is_whole: bool,
    pub doubt: Option<Doubt>,
}

/// In the block's order. It looks inside a definition only if that is a class, or is not whole.
pub fn find(
    block: &[BlockLine],
    file: &File,
    rows: &Range<usize>,
    near: Option<usize>,
) -> Vec<Counterpart> {
    let all = outline(block);
    let mut found: Vec<Counterpart> = Vec::new();
    for new in &all {
        let owner = found.iter().rfind(|it| it.new.encloses(new));
        if owner.is_some_and(|it| it.is_whole || it.old.is_none() && !it.new.is_type) {
            continue;
        }
        let range = owner
            .and_then(|it| it.old.as_ref())
            .map_or(rows.clone(), |it| it.head + 1..it.end.min(rows.end));
        let has_elision = block[new.head..new.end].iter().any(BlockLine::elides);
        let is_free = |old: &&Definition| found.iter().all(|it| it.old.as_ref() != Some(old));
        // An overload is left to the one that has its very signature.
        let is_claimed = |old: &&Definition| {
            let is_same = |it: &Definition| block[it.head].print.hash == file.prints[old.head].hash;
            !is_same(new) && all.iter().any(is_same)
        };
        let named = |range: &Range<usize>| -> Vec<_> {
            let all = file.definitions.iter().filter(|it| {
                it.name == new.name && range.contains(&it.head) && it.is_type == new.is_type
            });
            all.filter(is_free).filter(|it| !is_claimed(it)).collect()
        };
        let mut candidates = named(&range);
        // After an elision, indentation no longer shows whose it is.
        if candidates.is_empty()
            && owner.is_some_and(|it| block[it.new.head..new.head].iter().any(BlockLine::elides))
        {
            candidates = named(&(range.start..rows.end));
            candidates.retain(|it| shared(block, new, file, it) > 1);
        }
        let (mut old, doubt) = best(block, new, file, candidates, near);
        let is_complete = new.ending != Ending::Missing && !has_elision;
        if old.is_none() && is_complete {
            let is_unnamed = |old: &&Definition| all.iter().all(|it| it.name != old.name);
            old = file
                .within(range)
                .filter(is_free)
                .filter(is_unnamed)
                .find(|it| is_renamed(block, new, file, it))
                .cloned();
        }
        let has_members =
            |it: &Definition| it.is_type && file.within(it.head + 1..it.end).next().is_some();
        let is_whole =
            is_complete && old.as_ref().is_none_or(|it| it.end <= rows.end && !has_members(it));
        found.push(Counterpart { new: new.clone(), old, is_whole, doubt });
    }
    found
}

fn best(
    block: &[BlockLine],
    new: &Definition,
    file: &File,
    candidates: Vec<&Definition>,
    near: Option<usize>,
) -> (Option<Definition>, Option<Doubt>) {
    // The lines around it tell apart two that read the same.
    let around =
        |start: usize, end: usize, length: usize| start.saturating_sub(4)..length.min(end + 4);
    let context = telling(&block[around(new.start, new.end, block.len())]);
    let fit = |old: &Definition| {
        let is_same_head = block[new.head].print.hash == file.prints[old.head].hash;
        2 * shared(block, new, file, old)
            + 5 * usize::from(is_same_head)
            + file
                .telling(around(old.start, old.end, file.lines.len()))
                .intersection(&context)
                .count()
    };
    let distance = |old: &Definition| {
        near.filter(|it| !old.contains(*it)).map_or(0, |it| 1 + it.abs_diff(old.head))
    };
    let mut ranked: Vec<_> = candidates.into_iter().map(|it| (fit(it), it)).collect();
    ranked.sort_by_key(|it| (std::cmp::Reverse(it.0), distance(it.1)));
    let doubt = match ranked[..] {
        [first, second, ..]
            if first.0 <= second.0 + 2
                || 2 * shared(block, new, file, second.1)
                    > shared(block, new, file, first.1) + 2 =>
        {
            Some(Doubt::FitsTwice(second.1.head))
        }
        // An overload has the name, and nothing else.
        [(_, old), ..]
            if shared(block, new, file, old) == 0 && near.is_none_or(|it| !old.contains(it)) =>
        {
            Some(Doubt::Unlike(old.name.clone()))
        }
        _ => None,
    };
    (ranked.first().map(|it| it.1.clone()), doubt)
}

fn shared(block: &[BlockLine], new: &Definition, file: &File, old: &Definition) -> usize {
    telling(&block[new.head..new.end]).intersection(&file.telling(old.head..old.end)).count()
}

/// New tests are often much like an old one, so only the name may differ.
fn is_renamed(block: &[BlockLine], new: &Definition, file: &File, old: &Definition) -> bool {
    let is_same = |(line, other): (&BlockLine, &&str)| {
        line.text.trim().replace(new.own_name(), old.own_name()) == other.trim()
    };
    new.end - new.head == old.end - old.head
        && file.telling(old.body..old.end).len() > 1
        && block[new.head..new.end].iter().zip(&file.lines[old.head..]).all(is_same)
}
