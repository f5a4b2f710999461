//! The last check of a placed block. It compares the two texts, and so doesn't depend on how they were merged.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::text::{BlockLine, File, Kind, words};
use super::{Doubt, Placed, Site};
use crate::edit::outline::{definitions, is_comment};
use crate::edit::{Hunk, hunks, join, lines};

/// To replace more lines than this between two quoted ones is worth a word.
const MAX_REPLACED: usize = 3;
/// A copy of this many lines suggests that the block was meant for their place.
const LEAST_REPEATED: usize = 10;
/// A rewrite may leave no trace of this many lines.
const MAX_VANISHED: usize = 1;
const MAX_QUOTED: usize = 12;

/// What the new text lacks. The rows that the block `rewrites` in full may change at will, unless it
/// elides anything, but lines that leave no trace may have been left out only for brevity.
pub fn find(
    file: &File,
    block: &[BlockLine],
    placed: &Placed,
    rewrites: &[Range<usize>],
    selection: Option<&Range<usize>>,
) -> Vec<Doubt> {
    let new = lines(&placed.text);
    let all = hunks::between(&join(&file.lines), &placed.text);
    let removed = || all.iter().flat_map(|it| it.first..it.after);
    // How many more times the file has each line than the new text does.
    let mut counts: HashMap<&str, isize> = HashMap::new();
    removed().for_each(|row| *counts.entry(file.lines[row].trim()).or_default() += 1);
    all.iter().flat_map(|it| &it.lines).for_each(|it| *counts.entry(it.trim()).or_default() -= 1);
    let surplus = |line: &str| counts.get(line.trim()).copied().unwrap_or(0);
    let is_gone = |row: &usize| !file.is_blank(*row) && surplus(file.lines[*row]) > 0;
    let rewrites = if block.iter().any(BlockLine::elides) { &[] } else { rewrites };
    let remarks: HashSet<_> = block
        .iter()
        .filter(|it| matches!(it.kind, Kind::Comment | Kind::Worded))
        .map(|it| it.text.trim())
        .collect();
    let written = words(block.iter().filter(|it| it.is_filled()).map(|it| it.text.as_str()));
    let has_vanished = |row: &usize| {
        let own = words([file.lines[*row]]);
        !is_comment(file.lines[*row]) && 2 * own.difference(&written).count() >= own.len().max(1)
    };
    let is_loss = |hunk: &&Hunk| {
        let gone = (hunk.first..hunk.after).filter(is_gone);
        let written = hunk.lines.iter().filter(|it| !it.trim().is_empty());
        // The comment may be an elision in words that we don't know.
        let has_remark = hunk.lines.iter().any(|it| remarks.contains(it.trim()));
        let code_gone = gone
            .clone()
            .filter(|it| !is_comment(file.lines[*it]) || !file.prints[*it].is_telling());
        has_remark && code_gone.count() > written.clone().filter(|it| !is_comment(it)).count()
            || gone.clone().filter(has_vanished).count() > MAX_VANISHED
                && gone.clone().count() > written.clone().count()
            || gone.filter(|row| !rewrites.iter().any(|it| it.contains(row))).count()
                > written.count().min(MAX_REPLACED)
    };
    // These read the whole file, and few changes need them.
    let known =
        LazyCell::new(|| HashMap::<_, _>::from_iter(file.lines.windows(LEAST_REPEATED).zip(0..)));
    let names =
        LazyCell::new(|| HashSet::<_>::from_iter(definitions(&new).into_iter().map(|it| it.name)));
    let kept = LazyCell::new(|| HashSet::<_>::from_iter(new.iter().map(|it| it.trim())));
    let copied = |hunk: &Hunk| {
        let added: Vec<_> = hunk.lines.iter().map(String::as_str).collect();
        let is_extra =
            |row: &usize| file.lines[*row..row + LEAST_REPEATED].iter().all(|it| surplus(it) < 0);
        added.windows(LEAST_REPEATED).find_map(|it| known.get(it).copied().filter(is_extra))
    };
    let lost = file.definitions.iter().filter(|it| is_gone(&it.head) && !names.contains(&it.name));
    let elsewhere =
        selection.filter(|_| !matches!(placed.site, Site::Selection | Site::OverSelection));
    let outside =
        elsewhere.and_then(|rows| removed().filter(is_gone).find(|it| !rows.contains(it)));

    let mut doubts: Vec<_> = all
        .iter()
        .filter(is_loss)
        .map(|it| Doubt::Drops(file.trimmed(it.first..it.after)))
        .collect();
    doubts.extend(lost.map(|it| Doubt::Loses(it.name.clone())));
    doubts.extend(all.iter().find_map(copied).map(Doubt::Repeats));
    let replacing = all.iter().filter(|it| {
        block.iter().any(BlockLine::elides) && (it.first..it.after).any(|row| is_gone(&row))
    });
    doubts.extend(
        replacing
            .filter_map(|it| twin_of(file, block, it, selection))
            .take(1)
            .map(Doubt::FitsTwice),
    );
    let added = all.iter().flat_map(|it| &it.lines).map(String::as_str);
    let tips_balance = unclosed(added) != unclosed(removed().map(|row| file.lines[row]));
    doubts.extend(
        (tips_balance
            && !file.definitions.is_empty()
            && unclosed(file.lines.iter().copied()) == [0, 0])
        .then_some(Doubt::Unbalanced),
    );
    // An import that the file seemed to have already may have been in a part that is rewritten.
    let wanted: HashSet<_> =
        block.iter().filter(|it| it.is_filled()).map(|it| it.text.trim()).collect();
    let is_missing = |row: &usize| {
        wanted.contains(file.lines[*row].trim()) && !kept.contains(file.lines[*row].trim())
    };
    doubts.extend(removed().find(is_missing).map(|row| Doubt::Drops(row..row + 1)));
    doubts.extend(outside.map(Doubt::OutsideSelection));
    doubts
}

/// How many more round brackets and braces the code opens than it closes.
fn unclosed<'a>(lines: impl Iterator<Item = &'a str>) -> [isize; 2] {
    let signs = lines.filter(|it| !is_comment(it)).flat_map(str::bytes);
    signs.fold([0, 0], |[round, curly], sign| match sign {
        b'(' => [round + 1, curly],
        b')' => [round - 1, curly],
        b'{' => [round, curly + 1],
        b'}' => [round, curly - 1],
        _ => [round, curly],
    })
}

/// Another row that has the lines which the block quotes just above this hunk, unless those show just one place.
fn twin_of(
    file: &File,
    block: &[BlockLine],
    hunk: &Hunk,
    selection: Option<&Range<usize>>,
) -> Option<usize> {
    let rows = selection
        .filter(|it| it.contains(&hunk.first))
        .map_or(0..file.lines.len(), |it| it.start..it.end.min(file.lines.len()));
    let hash = |row: usize| file.prints[row].hash;
    let above: Vec<_> =
        (rows.start..hunk.first).rev().filter(|it| !file.is_blank(*it)).take(MAX_QUOTED).collect();
    let filled: Vec<_> = block.iter().filter(|it| !it.is_blank()).collect();
    let quoted_from = |end: usize| {
        filled[..=end]
            .iter()
            .rev()
            .zip(&above)
            .take_while(|(line, row)| line.print.hash == hash(**row))
            .count()
    };
    let quoted = &above[..(0..filled.len()).map(quoted_from).max()?];
    let nearest = *quoted.first()?;
    let is_twin = |row: &usize| {
        let theirs = (rows.start..=*row).rev().filter(|it| !file.is_blank(*it)).map(hash);
        *row != nearest
            && hash(*row) == hash(nearest)
            && theirs.take(quoted.len()).eq(quoted.iter().map(|it| hash(*it)))
    };
    rows.clone().find(is_twin)
}
