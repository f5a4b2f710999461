//! Which lines of the file the lines of one run stand for.

use std::ops::Range;

use super::Doubt;
use super::align::{Print, align};
use super::merge::Target;
use super::text::{BlockLine, File, Kind};
use crate::edit::indent::indentation;
use crate::edit::outline::is_closer;

const LONGEST_QUOTE: usize = 30;

/// Without those that are too weak to say where a piece between two elisions goes.
pub fn pairs(
    run: &[BlockLine],
    rows: &Range<usize>,
    file: &File,
    target: &Target,
    doubts: &mut Vec<Doubt>,
) -> Vec<(usize, usize)> {
    let prints = &file.prints;
    let near = target.near.map(|it| it.saturating_sub(rows.start));
    let openings = openings(run, prints, rows);
    let mut block: Vec<_> = run.iter().map(BlockLine::row).collect();
    for (line, places) in &openings {
        block[*line].pin = places.first().filter(|_| places.len() == 1).map(|it| it - rows.start);
    }
    let all = align(&block, &prints[rows.clone()], near, true);
    let all: Vec<_> = all.into_iter().map(|it| (it.0, it.1 + rows.start)).collect();
    let is_same = |it: &(usize, usize)| run[it.0].print.hash == prints[it.1].hash;
    let mut kept: Vec<(usize, usize)> = Vec::new();
    let mut start = 0;
    for piece in run.split(BlockLine::is_gap) {
        let lines = start..start + piece.len();
        start = lines.end + 1;
        let mut own: Vec<_> = all.iter().copied().filter(|it| lines.contains(&it.0)).collect();
        let is_open = (lines.start > 0, lines.end < run.len());
        // A blank line is found anywhere.
        while is_open.0 && own.first().is_some_and(|it| file.is_blank(it.1)) {
            own.remove(0);
        }
        while is_open.1 && own.last().is_some_and(|it| file.is_blank(it.1)) {
            own.pop();
        }
        let telling =
            piece.iter().filter(|it| it.kind != Kind::New && it.print.is_telling()).count();
        let same = own.iter().filter(|it| is_same(it) && prints[it.1].is_telling()).count();
        let alike = own.iter().filter(|it| !is_same(it)).count();
        let follows_anchor = !kept.is_empty() || rows.start > target.rows.start;
        let closes = own.last().is_some_and(|it| {
            it.0 + 1 == lines.end
                && is_closer(&run[it.0].text)
                && run[it.0].kind == Kind::Code
                && indentation(&run[it.0].text).len()
                    < indentation(&piece[0].text).len() + usize::from(piece.len() == 1)
        });
        let has_edge = own.iter().any(|it| {
            is_same(it)
                && prints[it.1].is_telling()
                && (it.0 == lines.start || it.0 + 1 == lines.end)
        });
        if is_open == (true, true)
            && !(follows_anchor && closes
                || same > 1
                || has_edge
                || same + alike > 0 && 2 * (same + alike) >= telling)
        {
            continue;
        }
        let edges = [
            own.first().filter(|_| is_open.0),
            own.last().filter(|_| is_open.1 && run[lines.end].kind != Kind::Tail),
        ];
        doubts.extend(
            edges
                .into_iter()
                .flatten()
                .filter(|it| !is_same(it) && !run[it.0].print.has_same_key(&prints[it.1]))
                .map(|it| Doubt::MayStay(it.1)),
        );
        if let (Some(first), Some(last), (true, true)) = (own.first(), own.last(), is_open)
            && (own.len() != piece.len()
                || own.len() != last.1 + 1 - first.1
                || !own.iter().all(is_same))
        {
            let free = kept.last().map_or(rows.start, |it| it.1 + 1)
                ..all.iter().find(|it| it.0 >= lines.end).map_or(rows.end, |it| it.1);
            doubts.extend(twin(prints, first.1..last.1 + 1, free).map(Doubt::FitsTwice));
        }
        let replaces = own.windows(2).any(|it| it[1].1 > it[0].1 + 1) || !own.iter().all(is_same);
        let rivals = openings
            .iter()
            .filter(|it| replaces && lines.contains(&it.0))
            .flat_map(|(line, rows)| rows.iter().map(|row| (*line, *row)));
        doubts
            .extend(rivals.filter(|it| !own.contains(it)).map(|it| Doubt::FitsTwice(it.1)).take(1));
        kept.extend(own);
    }
    kept
}

/// Another place among the `free` rows that reads the same as these.
fn twin(prints: &[Print], rows: Range<usize>, free: Range<usize>) -> Option<usize> {
    let is_same = |row: &usize| {
        prints[*row..].iter().zip(&prints[rows.clone()]).all(|it| it.0.hash == it.1.hash)
    };
    (free.start..(free.end + 1).saturating_sub(rows.len()))
        .filter(|it| *it != rows.start)
        .find(is_same)
}

/// The lines beside a gap are quoted to show the place. For each such line of the run, these are the rows
/// from which the file goes on longest as the run does.
fn openings(run: &[BlockLine], prints: &[Print], rows: &Range<usize>) -> Vec<(usize, Vec<usize>)> {
    let from = |line: usize, step: isize| {
        let repeated = |row: usize| {
            let pair = |distance: isize| {
                Some((
                    run.get(line.checked_add_signed(distance * step)?)?,
                    row.checked_add_signed(distance * step).filter(|it| rows.contains(it))?,
                ))
            };
            let same = (0..)
                .map_while(pair)
                .take_while(|(line, row)| !line.is_gap() && line.print.hash == prints[*row].hash);
            same.filter(|it| it.0.print.is_telling()).take(LONGEST_QUOTE).count()
        };
        let counts: Vec<_> = rows.clone().map(repeated).collect();
        let most = counts.iter().copied().max().filter(|it| *it > 1)?;
        Some((line, rows.clone().filter(|row| counts[row - rows.start] == most).collect()))
    };
    let gaps = (0..run.len()).filter(|it| run[*it].is_gap());
    gaps.flat_map(|gap| [from(gap + 1, 1), gap.checked_sub(1).and_then(|it| from(it, -1))])
        .flatten()
        .collect()
}
