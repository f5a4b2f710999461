//! Writes the merged lines: what the block replaces, what its elisions keep, and what is unclear.

use std::ops::Range;

use super::insertion::{end_of_scope, usual_spacing};
use super::merge::{Merged, Target};
use super::pairs::pairs;
use super::shift::margin_of;
use super::text::{File, outline};
use super::{BlockLine, Doubt, Kind};
use crate::edit::indent::indentation;
use crate::edit::outline::{Definition, Ending, is_closer, is_comment, is_decorator};

/// To drop this many lines of code with nothing in their place is worth a word.
const NOTABLE_DROP: usize = 3;

pub struct Splicer<'a> {
    file: &'a File<'a>,
    target: &'a Target,
    merged: Merged,
}

impl<'a> Splicer<'a> {
    pub fn new(file: &'a File<'a>, target: &'a Target) -> Self {
        Splicer { file, target, merged: Merged::default() }
    }

    pub fn finish(self) -> Merged {
        self.merged
    }

    /// Adds what one run of the block makes of these rows.
    pub fn add_run(&mut self, run: Vec<BlockLine>, rows: Range<usize>, elision_follows: bool) {
        let run = without_blanks_at_gaps(run);
        let pairs = pairs(&run, &rows, self.file, self.target, &mut self.merged.doubts);
        let is_closed = run.iter().all(|it| !it.is_gap() || it.kind == Kind::Tail);
        let is_definition =
            self.file.within(rows.clone()).next().is_some_and(|it| rows == (it.head..it.end));
        self.merged.rewritten.extend(
            (is_closed && (is_definition || self.target.is_selection)).then(|| rows.clone()),
        );
        let mut from = (0, rows.start);
        for (index, (line, row)) in pairs.iter().copied().chain([(run.len(), rows.end)]).enumerate()
        {
            let last_is_same =
                index.checked_sub(1).is_some_and(|it| self.is_kept(&run[pairs[it].0], pairs[it].1));
            match &run[from.0..line] {
                [.., tail] if tail.kind == Kind::Tail => self.add_tail(
                    &run[from.0..line - 1],
                    from.1..row,
                    last_is_same,
                    elision_follows,
                ),
                between => self.add_between(between, from.1..row),
            }
            if let Some(line) = run.get(line) {
                if self.file.prints[row].is_telling() {
                    if line.print.hash == self.file.prints[row].hash {
                        &mut self.merged.same
                    } else {
                        &mut self.merged.alike
                    }
                    .push(row);
                }
                if self.is_kept(line, row) && !is_closed {
                    self.keep(row..row + 1)
                } else {
                    self.write(std::slice::from_ref(line))
                }
            }
            from = (line + 1, row + 1);
        }
    }

    fn is_kept(&self, line: &BlockLine, row: usize) -> bool {
        line.text.trim_end() == self.file.lines[row].trim_end()
    }

    /// For the end of a definition that has no closing line. If the block stops at a line that it leaves
    /// as it is, it has only shown that much.
    fn add_tail(
        &mut self,
        lines: &[BlockLine],
        rows: Range<usize>,
        last_is_same: bool,
        elision_follows: bool,
    ) {
        if lines.is_empty() && last_is_same {
            self.merged
                .doubts
                .extend((!rows.is_empty() && !elision_follows).then(|| Doubt::Keeps(rows.clone())));
            self.keep(rows);
        } else {
            self.merged.doubts.extend(
                (self.file.count_code(rows.clone()) > lines.len())
                    .then(|| Doubt::Drops(self.file.trimmed(rows.clone()))),
            );
            self.add_between(lines, rows);
        }
    }

    /// For the lines between two pairs.
    fn add_between(&mut self, lines: &[BlockLine], rows: Range<usize>) {
        let dropped = self.file.count_code(rows.clone());
        let filled: Vec<_> = lines.iter().filter(|it| it.is_filled()).collect();
        let written = filled.iter().filter(|it| !is_comment(&it.text)).count();
        let has_comment = filled.iter().any(|it| it.kind == Kind::Comment);
        let shown = self.file.trimmed(rows.clone());
        if lines.iter().any(|it| it.is_gap() && (it.kind != Kind::Worded || !shown.is_empty())) {
            let certain = |it: &BlockLine| BlockLine {
                kind: if it.elides() { Kind::Elision } else { it.kind },
                ..it.clone()
            };
            return self
                .add_elided(&without_blanks_at_gaps(lines.iter().map(certain).collect()), rows);
        } else if has_comment && filled.len() == 1 && dropped > 0 {
            self.merged.doubts.push(Doubt::Keeps(shown));
            return self.keep(rows);
        }
        let is_gone = |name: &String| !filled.iter().any(|it| it.text.contains(name.as_str()));
        let is_all = shown == self.target.rows
            && self
                .file
                .within(rows.clone())
                .filter(|it| it.head == shown.start || it.end == shown.end)
                .count()
                <= 1;
        let drops_definition = self.file.within(rows.clone()).any(|it| is_gone(&it.name))
            && (!is_all || outline(lines).is_empty());
        if drops_definition
            || dropped >= NOTABLE_DROP && written == 0
            || has_comment && dropped > written && !is_all
        {
            self.merged.doubts.push(Doubt::Drops(shown));
        }
        // A comment at an end of the block stood for code all the same.
        let is_edge = |index: usize| {
            rows.end == self.target.rows.end && index + 1 == lines.len()
                || rows.start == self.target.rows.start && index == 0
        };
        let is_written = |it: &(usize, &BlockLine)| !(it.1.is_gap() && is_edge(it.0));
        self.write(
            &lines.iter().enumerate().filter(is_written).map(|it| it.1.clone()).collect::<Vec<_>>(),
        );
    }

    /// What comes before the first gap follows the pair above, and what comes after the last precedes
    /// the pair below. Any other piece has nothing to go by but its indentation.
    fn add_elided(&mut self, lines: &[BlockLine], mut rows: Range<usize>) {
        let gaps: Vec<_> = (0..lines.len()).filter(|it| lines[*it].is_gap()).collect();
        let first = &lines[..gaps[0]];
        let last = &lines[gaps[gaps.len() - 1] + 1..];
        let is_stub = lines[gaps[0]].text.trim() == "..."
            && first.last().is_some_and(|it| it.text.trim_end().ends_with(':'));
        self.write(&lines[..gaps[0] + usize::from(is_stub)]);
        let mut spacing = self.spacing(first, &lines[gaps[0]], false);
        for pair in gaps.windows(2).filter(|it| it[1] > it[0] + 1) {
            let piece = &lines[pair[0] + 1..pair[1]];
            let row = self.seam(piece, &rows, &lines[pair[0]], &lines[pair[1]]);
            self.keep_after(rows.start..row, spacing);
            spacing = self.spacing(piece, &lines[pair[0]], true);
            self.separate(spacing);
            self.write(piece);
            spacing = self.spacing(piece, &lines[pair[1]], false);
            rows.start = row;
        }
        // A definition's new comment takes the place of its old one.
        let is_attached = |it: &str| is_comment(it) || is_decorator(it);
        let starts_definition =
            self.file.definitions.iter().find(|it| it.start < rows.end && rows.end <= it.head);
        let has_comment =
            last.iter().rev().take_while(|it| is_attached(&it.text)).any(|it| is_comment(&it.text));
        let own = starts_definition
            .filter(|_| !last.is_empty())
            .map_or(rows.end, |it| it.start.max(rows.start));
        let stays: Vec<_> = (own..rows.end)
            .filter(|it| !has_comment || !is_comment(self.file.lines[*it]))
            .collect();
        self.merged.doubts.extend(
            (stays.len() < rows.end - own && lines[gaps[gaps.len() - 1]].elides())
                .then_some(Doubt::MayStay(own)),
        );
        let is_documented = has_comment || last.iter().any(|it| !is_attached(&it.text));
        self.keep_after(rows.start..if is_documented { own } else { rows.end }, spacing);
        if rows.start == own
            && rows.end < self.file.lines.len()
            && last.first().is_none_or(|it| !it.is_blank())
            && !is_closer(self.file.lines[rows.end])
        {
            self.separate(spacing);
        }
        self.separate(self.spacing(last, &lines[gaps[gaps.len() - 1]], true));
        self.write(last);
        stays.into_iter().filter(|_| is_documented).for_each(|row| self.keep(row..row + 1));
    }

    /// The row at which to insert a piece that pairs with nothing.
    fn seam(
        &mut self,
        piece: &[BlockLine],
        rows: &Range<usize>,
        before: &BlockLine,
        after: &BlockLine,
    ) -> usize {
        let defines = !outline(piece).is_empty();
        let previous = (0..rows.start)
            .rfind(|it| !self.file.is_blank(*it))
            .filter(|_| rows.start > self.target.rows.start);
        let follows_head = previous.is_some_and(|row| {
            self.file.definitions.iter().any(|it| it.is_type && it.body == row + 1)
        });
        if !before.elides() && previous.is_some() && !(defines && follows_head) {
            return rows.start;
        } else if !after.elides() && rows.end < self.target.rows.end {
            return self.file.trimmed(rows.clone()).end;
        }
        self.merged.doubts.extend((!defines).then_some(Doubt::Unanchored));
        end_of_scope(self.file, rows.clone(), margin_of(piece).len())
    }

    /// How many blank lines a piece needs between itself and what a gap keeps.
    fn spacing(&self, piece: &[BlockLine], gap: &BlockLine, at_start: bool) -> usize {
        let edge = |it: &Definition| {
            if at_start { it.start == 0 } else { it.end == piece.len() }
        };
        let is_whole = |it: &&Definition| it.ending != Ending::Missing;
        match outline(piece).iter().filter(is_whole).find(|it| edge(it)) {
            Some(it) => usual_spacing(self.file, indentation(&piece[it.head].text)),
            None => {
                usize::from(gap.is_spaced && gap.elides() && piece.iter().any(BlockLine::is_filled))
            }
        }
    }

    fn separate(&mut self, count: usize) {
        let lines = &mut self.merged.lines;
        let blanks = lines.iter().rev().take_while(|it| it.trim().is_empty()).count();
        if lines.last().is_some_and(|it| blanks == 0 && !it.trim_end().ends_with(['{', ':', '('])) {
            lines.extend(vec![String::new(); count]);
        }
    }

    fn keep_after(&mut self, rows: Range<usize>, spacing: usize) {
        if !rows.is_empty()
            && !self.file.is_blank(rows.start)
            && !is_closer(self.file.lines[rows.start])
        {
            self.separate(spacing);
        }
        self.keep(rows);
    }

    fn keep(&mut self, rows: Range<usize>) {
        self.merged.lines.extend(self.file.lines[rows].iter().map(|it| it.to_string()));
    }

    fn write(&mut self, lines: &[BlockLine]) {
        self.merged.lines.extend(lines.iter().map(|it| it.text.clone()));
    }
}

/// The file has its own blank lines beside what it keeps. Gaps that meet become one.
fn without_blanks_at_gaps(run: Vec<BlockLine>) -> Vec<BlockLine> {
    let mut kept: Vec<BlockLine> = Vec::new();
    for mut line in run {
        let above = kept.iter().rposition(|it| !it.is_blank());
        if let Some(gap) =
            kept.last_mut().filter(|it| it.is_gap() && it.kind != Kind::Worded && line.is_blank())
        {
            gap.is_spaced = true;
            continue;
        } else if line.is_gap() && line.kind != Kind::Worded {
            line.is_spaced = kept.last().is_some_and(BlockLine::is_blank);
            kept.truncate(above.map_or(0, |it| it + 1));
        }
        let joins = line.is_gap() && above.is_some_and(|it| kept[it].is_gap());
        if let Some(above) = above.filter(|_| joins) {
            let is_spaced = kept[above].is_spaced || line.is_spaced || above + 1 < kept.len();
            let mut gap = if line.elides() { line } else { kept[above].clone() };
            gap.kind = if gap.elides() { Kind::Elision } else { gap.kind };
            kept.truncate(above);
            line = BlockLine { is_spaced, ..gap };
        }
        kept.push(line);
    }
    kept
}
