//! Merges a block of code into some rows of a file.
//!
//! The definitions that it rewrites cut both into runs. Wherever the block may have left code out without
//! saying so, it gets an implied elision. Each run is then aligned line by line.

use std::ops::Range;

use super::counterparts::{self, Counterpart};
use super::coverage::{is_complete, is_part_of, loose_pairs, may_jump};
use super::shift::{margin, margin_of, shift};
use super::splice::Splicer;
use super::text::{File, telling};
use super::{BlockLine, Doubt, Kind};
use crate::edit::indent::indentation;
use crate::edit::outline::Ending;

pub struct Target {
    pub rows: Range<usize>,
    /// The block is meant to replace these rows, unless it is plainly just a part of them.
    pub is_selection: bool,
    /// Of several places that fit equally well, the nearest to this row is taken.
    pub near: Option<usize>,
}

#[derive(Default)]
pub struct Merged {
    /// In place of the rows.
    pub lines: Vec<String>,
    pub doubts: Vec<Doubt>,
    /// The definitions that it rewrites, without the classes around them.
    pub names: Vec<String>,
    /// The rows that it gives in full, with no elision.
    pub rewritten: Vec<Range<usize>>,
    /// The rows whose telling lines the block repeats, and those that it has versions of.
    pub same: Vec<usize>,
    pub alike: Vec<usize>,
}

/// Where a run ends: its row in the block, and in the file.
type Cut = (usize, usize);

pub fn merge(mut block: Vec<BlockLine>, file: &File, target: &Target) -> Merged {
    let find = |block: &[BlockLine]| counterparts::find(block, file, &target.rows, target.near);
    let mut found = find(&block);
    let is_complete = is_complete(&block, file, &target.rows, &found);
    if !is_complete && sort(&mut block, &found) {
        found = find(&block);
    }
    indent(&mut block, file, target, &found, is_complete);
    let (implied, cuts) = structure(&mut block, file, target, &found, is_complete);

    let mut splicer = Splicer::new(file, target);
    let mut from = (0, target.rows.start);
    for (index, to) in cuts.iter().copied().chain([(block.len(), target.rows.end)]).enumerate() {
        let mut run = Vec::new();
        for row in from.0..=to.0 {
            let here =
                implied.iter().filter(|it| it.row == row && it.run.is_none_or(|it| it == index));
            run.extend(
                here.filter(|it| it.run.is_some() || row < to.0)
                    .map(|it| BlockLine::new("", it.kind))
                    .take(1),
            );
            run.extend(block[..to.0].get(row).cloned());
        }
        splicer.add_run(run, from.1..to.1, block.get(to.0).is_some_and(BlockLine::elides));
        from = to;
    }
    let mut merged = splicer.finish();
    for it in found
        .iter()
        .filter(|it| it.old.as_ref().is_some_and(|old| cuts.contains(&(it.new.head, old.head))))
    {
        merged.doubts.extend(it.doubt.clone());
        let has_members =
            found.iter().any(|other| it.new.encloses(&other.new) && other.old.is_some());
        merged.names.extend((!has_members).then(|| it.new.name.clone()));
    }
    merged
}

/// An elision to add before a row of the block. At a cut, `run` tells on which side.
struct Implied {
    row: usize,
    run: Option<usize>,
    kind: Kind,
}

fn structure(
    block: &mut [BlockLine],
    file: &File,
    target: &Target,
    found: &[Counterpart],
    is_complete: bool,
) -> (Vec<Implied>, Vec<Cut>) {
    let mut cuts = Vec::new();
    // Each with the cut that it touches, and whether it comes after that.
    let mut gaps = Vec::new();
    let has_elision = block.iter().any(BlockLine::elides);
    for it in found {
        let new = &it.new;
        let owner = found
            .iter()
            .rfind(|other| other.new.encloses(new))
            .and_then(|it| Some((it, it.old.as_ref()?)));
        let is_alone = !owner.map_or(is_complete, |(owner, old)| {
            self::is_complete(
                &block[owner.new.head..owner.new.end],
                file,
                &(old.head..old.end),
                found,
            )
        });
        let Some(old) = &it.old else {
            if it.is_whole
                && is_alone
                && !(target.is_selection && found.iter().all(|it| it.old.is_none()))
            {
                block[new.start..new.end].iter_mut().for_each(|it| it.kind = Kind::New);
            }
            continue;
        };
        let head = (new.head, old.head);
        let end = (new.end, old.end.min(target.rows.end));
        cuts.push(head);
        // In a selection, statements around a definition are rewritten with it.
        let is_open = is_alone
            && !(target.is_selection
                && file.within(target.rows.clone()).all(|it| it == old || old.encloses(it))
                && !old.is_type);
        if is_open {
            gaps.push((new.start, (new.start == new.head).then_some((head, false)), Kind::Implied));
        }
        if it.is_whole {
            cuts.push(end);
            let may_be_cut_short = new.ending == Ending::Indentation
                && block[new.end..].iter().find(|it| !it.is_blank()).is_none_or(BlockLine::elides);
            gaps.extend((may_be_cut_short && !is_complete && !target.is_selection).then_some((
                new.end,
                Some((end, false)),
                Kind::Tail,
            )));
            gaps.extend(is_open.then_some((new.end, Some((end, true)), Kind::Implied)));
        } else if old.body <= target.rows.end
            && block[new.head..new.body].iter().all(|it| !it.elides())
            && (block[new.body - 1].text.trim_end().ends_with([':', '{'])
                == file.lines[old.body - 1].trim_end().ends_with([':', '{']))
            && !block[new.body - 1].text.trim_end().ends_with(['(', ','])
        {
            let body = (new.body, old.body);
            cuts.push(body);
            if old.is_type
                && !self::is_complete(&block[new.head..new.end], file, &(old.head..old.end), found)
            {
                gaps.push((new.body, Some((body, true)), Kind::Implied));
                if !has_elision && new.ending != Ending::Missing {
                    cuts.push(end);
                    let closer = usize::from(new.ending == Ending::Marked && new.end > new.body);
                    gaps.push((
                        new.end - closer,
                        (closer == 0).then_some((end, false)),
                        Kind::Implied,
                    ));
                    gaps.extend(is_open.then_some((new.end, Some((end, true)), Kind::Implied)));
                }
            }
        }
    }
    cuts.sort();
    cuts.dedup();
    let cuts = longest_rising(&cuts);
    let mut implied = Vec::new();
    let is_careful = has_elision
        || target.is_selection
        || 2 * telling(block).intersection(&file.telling(target.rows.clone())).count()
            > file.telling(target.rows.clone()).len();
    gaps.retain(|(row, _, kind)| !is_careful || may_jump(block, file, found, *row, *kind));
    for (row, at, kind) in gaps {
        let run = at.map(|(cut, is_after)| {
            cuts.iter().position(|it| *it == cut).map(|it| it + usize::from(is_after))
        });
        implied.extend((run != Some(None)).then(|| Implied { row, run: run.flatten(), kind }));
    }
    let is_part = !target.is_selection || is_part_of(block, file, &target.rows);
    let edges = [(0, 0), (block.len(), cuts.len())];
    let open = edges.into_iter().filter(|_| is_part && !is_complete);
    implied.extend(open.map(|(row, run)| Implied { row, run: Some(run), kind: Kind::Implied }));
    (implied, cuts)
}

fn indent(
    block: &mut [BlockLine],
    file: &File,
    target: &Target,
    found: &[Counterpart],
    is_complete: bool,
) {
    let margins = |block: &[BlockLine], pairs: Vec<(usize, usize)>| -> Vec<_> {
        let same = pairs.iter().filter(|it| block[it.0].print.hash == file.prints[it.1].hash);
        let best: Vec<_> =
            if same.clone().next().is_some() { same.copied().collect() } else { pairs };
        best.into_iter()
            .map(|it| (indentation(&block[it.0].text).to_owned(), indentation(file.lines[it.1])))
            .collect()
    };
    let outermost =
        found.iter().filter(|it| !found.iter().any(|other| other.new.encloses(&it.new)));
    let heads: Vec<_> =
        outermost.filter_map(|it| Some((&it.new, it.old.as_ref()?, it.is_whole))).collect();
    let rows = heads
        .first()
        .filter(|_| !is_complete)
        .map_or(target.rows.clone(), |it| it.1.head..it.1.end);
    let own =
        heads.first().filter(|_| !is_complete).map_or(0..block.len(), |it| it.0.head..it.0.end);
    let pairs = margins(&block[own.clone()], loose_pairs(&block[own], file, &rows, target.near));
    let selected = margin(file.lines[target.rows.clone()].iter().copied());
    let least = pairs.iter().map(|it| it.0.len()).min();
    let outer = pairs.iter().filter(|it| Some(it.0.len()) == least);
    let (from, to) = match heads.first() {
        Some((new, old, _)) => {
            (indentation(&block[new.head].text).to_owned(), indentation(file.lines[old.head]))
        }
        None if target.is_selection && !is_part_of(block, file, &target.rows) => {
            (margin_of(block), selected)
        }
        // One line that is as the file has it shows that the others were moved on purpose.
        None => match pairs
            .iter()
            .find(|it| it.0 == it.1 && !it.0.is_empty())
            .or(outer.clone().find(|it| it.0 == it.1))
            .or(outer.clone().next())
        {
            Some(pair) => pair.clone(),
            None if target.is_selection => (margin_of(block), selected),
            None => return,
        },
    };
    shift(block, &from, to, file, &pairs);
    // A method and a function may both be written flush left.
    for (new, old, _) in heads.into_iter().filter(|it| it.2 && !is_complete) {
        let from = indentation(&block[new.head].text).to_owned();
        if from != indentation(file.lines[old.head]) {
            shift(
                &mut block[new.start..new.end],
                &from,
                indentation(file.lines[old.head]),
                file,
                &[],
            );
        }
    }
}

/// Puts the definitions of each level in the file's order. Returns whether any has moved.
fn sort(block: &mut [BlockLine], found: &[Counterpart]) -> bool {
    let owner = |it: &Counterpart| found.iter().rposition(|other| other.new.encloses(&it.new));
    let mut has_moved = false;
    // The innermost first, since their rows stay the same only until their owner moves.
    for level in (0..found.len()).map(Some).rev().chain([None]) {
        let siblings = found.iter().filter(|it| owner(it) == level);
        let slots: Vec<_> = siblings
            .filter_map(|it| Some((it.old.as_ref()?.head, it.new.start..it.new.end)))
            .collect();
        if slots.is_sorted_by_key(|it| it.0) || !slots.is_sorted_by(|a, b| a.1.end <= b.1.start) {
            continue;
        }
        let mut sorted = slots.clone();
        sorted.sort_by_key(|it| it.0);
        let start = slots[0].1.start;
        let mut lines = Vec::new();
        for (index, (_, rows)) in sorted.into_iter().enumerate() {
            let between = slots[index].1.end
                ..slots.get(index + 1).map_or(slots[index].1.end, |it| it.1.start);
            lines.extend(block[rows].iter().chain(&block[between]).cloned());
        }
        block[start..start + lines.len()].clone_from_slice(&lines);
        has_moved = true;
    }
    has_moved
}

/// The most cuts, of those sorted by the block's rows, that are in the file's order too.
fn longest_rising(cuts: &[Cut]) -> Vec<Cut> {
    let mut ends: Vec<usize> = Vec::new();
    let mut before = Vec::new();
    for (index, cut) in cuts.iter().enumerate() {
        let length = ends.partition_point(|it| cuts[*it].1 <= cut.1);
        before.push(ends[..length].last().copied());
        ends.splice(length..ends.len().min(length + 1), [index]);
    }
    let mut chain: Vec<_> =
        std::iter::successors(ends.last().copied(), |it| before[*it]).map(|it| cuts[it]).collect();
    chain.reverse();
    chain
}
