//! Finds the text that an edit quotes, and puts the new text in its place.
//!
//! A quote is looked for exactly, and then more and more leniently. The first way that finds it decides,
//! and if that finds it twice the edit is refused.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use super::hunks::Hunk;
use super::indent::Indenter;
use super::nearest::nearest;
use super::{hunks, join, lines};
use crate::domain::PatchHunk;

const LINES_NAMED: usize = 5;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Mismatch {
    /// With the nearest text and the number of its first line, if any is near.
    #[error("the text that it would change is not there.{}", describe_nearest(.0))]
    Missing(Option<(usize, String)>),
    /// With the numbers of the first lines that have it.
    #[error("the text that it would change is there more than once, at {}. Quote more of it.", list(.0))]
    Ambiguous(Vec<usize>),
}

/// What may differ. Each allows all that those before it do.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Leniency {
    Exact,
    /// Trailing blanks and carriage returns.
    LineEnds,
    /// Indentation, and the width of a gap.
    Blanks,
    /// Curly quotes and dashes.
    Typography,
}

const LENIENCIES: [Leniency; 4] =
    [Leniency::Exact, Leniency::LineEnds, Leniency::Blanks, Leniency::Typography];

/// A text with all that a leniency ignores taken out.
struct Reduced {
    text: String,
    line_starts: Vec<usize>,
}

/// A file's lines, and each reduction of them that has been needed.
struct Haystack<'a> {
    lines: Vec<&'a str>,
    reduced: [OnceCell<Reduced>; 4],
}

/// The file's lines from `row` on, as an edit quotes them and as it wants them.
struct Rewrite<'a> {
    row: usize,
    quoted: Vec<&'a str>,
    new: Vec<&'a str>,
    /// The rows of `quoted` whose indentation is the edit's own, and not taken from the file.
    own_rows: Range<usize>,
    leniency: Leniency,
}

/// `old` may start and end within a line.
pub fn replace(text: &str, old: &str, new: &str) -> Result<String, Mismatch> {
    // A text has carriage returns only if the file's line ends are mixed.
    let plain =
        |it: &str| if text.contains("\r\n") { it.to_owned() } else { it.replace("\r\n", "\n") };
    let old = plain(old);
    let new = plain(new);
    let haystack = Haystack::new(text.split('\n').collect());
    let pieces: Vec<_> = old.split('\n').collect();
    let last_piece = pieces[pieces.len() - 1];
    for leniency in
        LENIENCIES.into_iter().take(if old.trim().is_empty() { 1 } else { LENIENCIES.len() })
    {
        // A blank that is ignored still shows that the quote reaches that end of its line.
        let starts_line = leniency >= Leniency::Blanks && pieces[0].starts_with([' ', '\t']);
        let ends_line =
            leniency > Leniency::Exact && last_piece.trim_start().ends_with(char::is_whitespace);
        let reduced = haystack.reduced(leniency);
        let Some(found) =
            reduced.only(reduced.find(&pieces, leniency, 0, starts_line, ends_line))?
        else {
            continue;
        };
        let (row, before) = reduced.locate(found.start);
        let (last_row, through) = reduced.locate(found.end);
        let first_line = haystack.lines[row];
        let last_line = haystack.lines[last_row];
        let (prefix, suffix) = match leniency {
            Leniency::Exact | Leniency::LineEnds => {
                (&first_line[..before.len()], &last_line[through.len()..])
            }
            _ => (
                &first_line[..first_line.len() - after(first_line, before).trim_start().len()],
                after(last_line, through),
            ),
        };
        // One line that is quoted with too little indentation is still found exactly.
        let is_shifted = prefix.trim().is_empty()
            && (old.starts_with("  ") || old.starts_with('\t'))
            && !old.trim_end().contains('\n');
        let prefix = if starts_line || is_shifted { "" } else { prefix };
        let suffix = match suffix {
            _ if ends_line => "",
            _ if leniency > Leniency::Exact
                && !last_piece.is_empty()
                && last_piece.trim().is_empty() =>
            {
                suffix.trim_start()
            }
            _ => suffix,
        };
        let quoted = format!("{prefix}{old}{suffix}");
        let new = format!("{prefix}{new}{suffix}");
        let rewrite = Rewrite {
            row,
            quoted: quoted.split('\n').collect(),
            new: new.split('\n').collect(),
            own_rows: usize::from(!prefix.is_empty())
                ..pieces.len() - usize::from(last_piece.is_empty()),
            leniency,
        };
        let middle = rewrite.fit(&haystack.lines);
        let all = [
            &haystack.lines[..row],
            &middle.iter().map(String::as_str).collect::<Vec<_>>(),
            &haystack.lines[last_row + 1..],
        ];
        let result = all.concat().join("\n");
        return Ok(if result.is_empty() || result.ends_with('\n') {
            result
        } else {
            result + "\n"
        });
    }
    Err(Mismatch::Missing(nearest(&lines(text), &pieces)))
}

pub fn patch(text: &str, hunks: &[PatchHunk]) -> Result<String, Mismatch> {
    let haystack = Haystack::new(lines(text));
    let mut result = String::new();
    let mut copied = 0;
    for hunk in hunks {
        let quoted: Vec<_> = hunk.old.iter().map(String::as_str).collect();
        let (row, leniency) = haystack.place(hunk, &quoted, copied)?;
        let new = hunk.new.iter().map(String::as_str).collect();
        let rewrite = Rewrite { row, own_rows: 0..quoted.len(), quoted, new, leniency };
        result += &join(&haystack.lines[copied..row]);
        result += &join(rewrite.fit(&haystack.lines));
        copied = row + hunk.old.len();
    }
    Ok(result + &join(&haystack.lines[copied..]))
}

/// `new` in place of the whole text. Lines that stay keep their line ends.
pub fn rewrite(text: &str, new: &str) -> String {
    let file = lines(text);
    let rewrite = Rewrite {
        row: 0,
        quoted: file.clone(),
        new: new.lines().collect(),
        own_rows: 0..0,
        leniency: Leniency::LineEnds,
    };
    join(rewrite.fit(&file))
}

/// Every place that has some whole lines, under the least leniency that finds any.
pub struct FoundLines {
    pub rows: Vec<usize>,
    leniency: Leniency,
}

/// No lines are found at the end.
pub fn find_lines(text: &str, wanted: &[String]) -> Option<FoundLines> {
    let haystack = Haystack::new(lines(text));
    let wanted: Vec<_> = wanted.iter().map(String::as_str).collect();
    if wanted.is_empty() {
        return Some(FoundLines { rows: vec![haystack.lines.len()], leniency: Leniency::Exact });
    }
    LENIENCIES.into_iter().find_map(|leniency| {
        let reduced = haystack.reduced(leniency);
        let found = reduced.find(&wanted, leniency, 0, true, true);
        let rows: Vec<_> = found.map(|it| reduced.locate(it.start).0).collect();
        (!rows.is_empty()).then_some(FoundLines { rows, leniency })
    })
}

impl FoundLines {
    /// The text with `new` in place of the lines at one of the rows.
    pub fn replace(&self, text: &str, row: usize, old: &[String], new: &[String]) -> String {
        let rewrite = Rewrite {
            row,
            quoted: old.iter().map(String::as_str).collect(),
            new: new.iter().map(String::as_str).collect(),
            own_rows: 0..old.len(),
            leniency: self.leniency,
        };
        hunks::apply(
            [&Hunk { first: row, after: row + old.len(), lines: rewrite.fit(&lines(text)) }],
            text,
        )
    }
}

/// The row of these whole lines, if the text has them exactly once.
pub fn only_row_of(text: &str, wanted: &str) -> Option<usize> {
    let reduced = Reduced::new(&lines(text), Leniency::Exact);
    let wanted: Vec<_> = wanted.split('\n').collect();
    let found = reduced.only(reduced.find(&wanted, Leniency::Exact, 0, true, true)).ok()??;
    Some(reduced.locate(found.start).0)
}

impl<'a> Haystack<'a> {
    fn new(lines: Vec<&'a str>) -> Self {
        Haystack { lines, reduced: Default::default() }
    }

    fn reduced(&self, leniency: Leniency) -> &Reduced {
        self.reduced[leniency as usize].get_or_init(|| Reduced::new(&self.lines, leniency))
    }

    /// The row at which a hunk's old lines start, from row `from` on.
    fn place(
        &self,
        hunk: &PatchHunk,
        quoted: &[&str],
        mut from: usize,
    ) -> Result<(usize, Leniency), Mismatch> {
        for heading in &hunk.after {
            let reduced = self.reduced(Leniency::Typography);
            let found = reduced.find(&[heading], Leniency::Typography, from, true, true).next();
            let found = found.ok_or_else(|| Mismatch::Missing(nearest(&self.lines, &[heading])))?;
            from = reduced.locate(found.start).0;
        }
        if hunk.at_end || quoted.is_empty() && hunk.after.is_empty() {
            from = from.max(self.lines.len().saturating_sub(quoted.len()));
        } else if quoted.is_empty() {
            from += 1;
        }
        if quoted.is_empty() {
            return Ok((from, Leniency::Exact));
        }
        for leniency in LENIENCIES {
            let reduced = self.reduced(leniency);
            let mut matches = reduced.find(quoted, leniency, from, true, true);
            // Under a heading, the first one is meant.
            let found = if hunk.after.is_empty() { reduced.only(matches)? } else { matches.next() };
            if let Some(found) = found {
                return Ok((reduced.locate(found.start).0, leniency));
            }
        }
        Err(Mismatch::Missing(nearest(&self.lines, quoted)))
    }
}

impl Reduced {
    fn new(lines: &[&str], leniency: Leniency) -> Self {
        let mut reduced = Reduced { text: String::new(), line_starts: Vec::new() };
        for line in lines {
            reduced.text.extend(reduced.line_starts.first().map(|_| '\n'));
            reduced.line_starts.push(reduced.text.len());
            reduced.text += &reduce(line, leniency);
        }
        reduced
    }

    /// Each match from this row on, overlapping ones too.
    fn find(
        &self,
        wanted: &[&str],
        leniency: Leniency,
        row: usize,
        starts_line: bool,
        ends_line: bool,
    ) -> impl Iterator<Item = Range<usize>> {
        let needle = Reduced::new(wanted, leniency).text;
        let mut from = self.line_starts.get(row).copied();
        let all = std::iter::from_fn(move || {
            let start = from? + self.text[from?..].find(&needle)?;
            from = self.text[start..].chars().next().map(|it| start + it.len_utf8());
            Some(start..start + needle.len())
        });
        let splits_word = move |at: usize| {
            let is_word = |it: char| it.is_alphanumeric() || it == '_';
            leniency > Leniency::Exact
                && self.text[..at].ends_with(is_word)
                && self.text[at..].starts_with(is_word)
        };
        all.filter(move |it| {
            !splits_word(it.start)
                && !splits_word(it.end)
                && (!starts_line || it.start == 0 || self.text[..it.start].ends_with('\n'))
                && (!ends_line
                    || it.end == self.text.len()
                    || self.text[it.end..].starts_with('\n'))
        })
    }

    fn only(
        &self,
        matches: impl Iterator<Item = Range<usize>>,
    ) -> Result<Option<Range<usize>>, Mismatch> {
        let mut found: Vec<_> = matches.take(LINES_NAMED).collect();
        if found.len() > 1 {
            return Err(Mismatch::Ambiguous(
                found.iter().map(|it| self.locate(it.start).0 + 1).collect(),
            ));
        }
        Ok(found.pop())
    }

    /// The row of this byte, and the part of the row before it.
    fn locate(&self, at: usize) -> (usize, &str) {
        let row = self.line_starts.partition_point(|start| *start <= at) - 1;
        (row, &self.text[self.line_starts[row]..at])
    }
}

impl Rewrite<'_> {
    /// The new lines. Those that the edit leaves alone keep their bytes, and the others take the
    /// indentation and line ends of the file.
    fn fit(&self, file: &[&str]) -> Vec<String> {
        let (real, below) = file[self.row..].split_at(self.quoted.len());
        let spells_line_ends = self.leniency == Leniency::Exact
            && self.quoted.iter().rev().skip(1).any(|it| it.ends_with('\r'));
        if spells_line_ends {
            return self.new.iter().map(|it| it.to_string()).collect();
        }
        let pairs = self.own_rows.clone().map(|row| (self.quoted[row], real[row]));
        let indenter = Indenter::new(
            pairs,
            self.new.get(self.own_rows.start..).unwrap_or_default(),
            file,
            below,
        );
        let bare = |lines: &[&str]| join(lines.iter().map(|it| it.trim_end_matches('\r')));
        let mut changes = hunks::between(&bare(&self.quoted), &bare(&self.new));
        for Hunk { first, after, lines } in &mut changes {
            let is_line_for_line = lines.len() == *after - *first;
            for (row, line) in (*first..).zip(lines) {
                if is_line_for_line && self.leniency >= Leniency::Blanks {
                    *line = keep_ends(line, self.quoted[row], real[row]);
                }
                if row >= self.own_rows.start {
                    *line = indenter.indent(line, *first);
                }
                // An added line takes after the one above it.
                let model = (self.row + row + 1).min(self.row + *after).saturating_sub(1);
                if file.get(model).is_some_and(|it| it.ends_with('\r')) {
                    line.push('\r');
                }
            }
        }
        lines(&hunks::apply(&changes, &join(real))).into_iter().map(String::from).collect()
    }
}

/// What a changed line has in common with its quote, at its start and at its end, stays as the file has it.
fn keep_ends(new: &str, quoted: &str, real: &str) -> String {
    let words = new.trim();
    let quoted = quoted.trim();
    let real = real.trim();
    let common = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|it| it.0 == it.1).map(|it| it.0.len_utf8()).sum()
    };
    let start = words[..common(&mut words.chars().zip(quoted.chars()))].trim_end();
    let rest = &words[start.len()..];
    let end_bytes = common(&mut rest.chars().rev().zip(quoted[start.len()..].chars().rev()));
    let end = rest[rest.len() - end_bytes..].trim_start();
    let real_start = &real[..real.len() - after(real, start).len()];
    let real_end = after(real, &quoted[..quoted.len() - end.len()]).trim_start();
    let middle = &rest[..rest.len() - end.len()];
    new.replacen(words, &format!("{real_start}{middle}{real_end}"), 1)
}

fn reduce(line: &str, leniency: Leniency) -> Cow<'_, str> {
    let words = || line.split_whitespace().collect::<Vec<_>>().join(" ");
    match leniency {
        Leniency::Exact => line.into(),
        Leniency::LineEnds => line.trim_end().into(),
        Leniency::Blanks => words().into(),
        Leniency::Typography => words().chars().map(plain_character).collect(),
    }
}

fn plain_character(character: char) -> char {
    match character {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        other => other,
    }
}

/// The rest of a line after as many characters, other than blanks, as `start` has.
fn after<'a>(line: &'a str, start: &str) -> &'a str {
    let count = start.chars().filter(|it| !it.is_whitespace()).count();
    let last = line.char_indices().filter(|it| !it.1.is_whitespace()).take(count).last();
    &line[last.map_or(0, |(at, character)| at + character.len_utf8())..]
}

fn describe_nearest(nearest: &Option<(usize, String)>) -> String {
    let describe = |(line, text): &(usize, String)| {
        format!("\nThe nearest text starts at line {line}:\n{text}")
    };
    nearest.as_ref().map_or(String::new(), describe)
}

fn list(numbers: &[usize]) -> String {
    let mut numbers: Vec<_> = numbers.iter().map(usize::to_string).collect();
    numbers.dedup();
    format!("{} {}", if numbers.len() == 1 { "line" } else { "lines" }, numbers.join(", "))
}
