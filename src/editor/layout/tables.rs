//! Lines a table up, and wraps its cells where the window is too narrow.

use super::covers::fill;
use super::glyphs::{self, Glyph, Line};
use crate::editor::rows::{Role, Row, Style};

/// Only these set the columns' widths, so that a long table costs no more for each row.
pub const MEASURED_ROWS: usize = 50;
const GAP: &str = " │ ";
const GAP_CELLS: usize = 3;
/// A longer word is broken in its cell.
const LONGEST_WORD: usize = 26;

pub struct Table {
    pub first: usize,
    indent: Line,
    headers: Vec<Line>,
    /// What the window has after the indent.
    room: usize,
    /// Empty if the columns don't fit side by side.
    widths: Vec<usize>,
    /// How many halves of a cell's spare room go before its text.
    alignments: Vec<usize>,
    /// What the window has left, which the last column may use.
    spare: usize,
}

impl Table {
    pub fn measure(rows: &[Row], first: usize, width: usize) -> Self {
        let own: Vec<_> =
            rows[first..].iter().take_while(|it| it.is_in_table()).take(MEASURED_ROWS).collect();
        let is_measured = |(index, row): &(usize, &&Row)| {
            *index == 0 || !is_delimiter(row) && row.role == Some(Role::TableRow { is_open: false })
        };
        let mut wanted = Vec::new();
        for (_, row) in own.iter().enumerate().filter(is_measured) {
            for (column, cell) in cells(row).iter().enumerate() {
                wanted.resize(wanted.len().max(column + 1), (1, 1));
                let words = cell.split(|it| it.sign == ' ' || it.width > 1).map(glyphs::width);
                let longest =
                    words.max().unwrap_or(0).clamp(4, LONGEST_WORD).min(glyphs::width(cell));
                wanted[column] =
                    (longest.max(wanted[column].0), glyphs::width(cell).max(wanted[column].1));
            }
        }
        let indent = glyphs::hanging_indent(own[0], &glyphs::of(own[0]), width);
        let room = (width + GAP_CELLS).saturating_sub(indent.len() + GAP_CELLS * wanted.len());
        // The widest columns give way first.
        let capped = |cap: usize| wanted.iter().map(move |(least, most)| cap.clamp(*least, *most));
        let total = |cap: usize| capped(cap).sum::<usize>();
        let cap = (1..=width).rfind(|it| total(*it) <= room);
        let marks = own.get(1).filter(|it| is_delimiter(it)).map_or(Vec::new(), |it| cells(it));
        let has_colon = |glyph: Option<&Glyph>| usize::from(glyph.is_some_and(|it| it.sign == ':'));
        Table {
            widths: cap.map_or(Vec::new(), |cap| capped(cap).collect()),
            headers: cells(own[0]),
            room: width - indent.len(),
            alignments: marks
                .iter()
                .map(|it| has_colon(it.last()) * (2 - has_colon(it.first())))
                .collect(),
            spare: cap.map_or(0, |cap| room - total(cap)),
            first,
            indent,
        }
    }

    pub fn draw(&self, row: &Row, index: usize) -> Option<Vec<Line>> {
        let Some(last) = self.widths.len().checked_sub(1) else {
            return Some(self.stack(row, index));
        };
        if index == self.first + 1 && is_delimiter(row) {
            let rule = self.widths.iter().map(|it| "─".repeat(*it)).collect::<Vec<_>>().join("─┼─");
            return Some(vec![
                [self.indent.clone(), glyphs::text(&rule, &[Style::Markup])].concat(),
            ]);
        }
        let mut all = whole_cells(row);
        // A row with more cells than the table has columns loses none of them.
        let surplus: Vec<_> = all.drain(all.len().min(last + 1)..).collect();
        all.resize(last + 1, Line::new());
        surplus
            .into_iter()
            .for_each(|it| all[last].extend([glyphs::text(" | ", &[]), it].concat()));
        let room =
            |column: usize| self.widths[column] + if column == last { self.spare } else { 0 };
        let wrapped: Vec<_> =
            (0..).zip(&all).map(|(column, cell)| wrap(cell, room(column))).collect();
        let line = |number: usize| {
            let mut line = self.indent.clone();
            for (column, lines) in wrapped.iter().enumerate() {
                let own = lines.get(number).cloned().unwrap_or_default();
                let spare = self.widths[column].saturating_sub(glyphs::width(&own));
                let lead = glyphs::text(
                    &" ".repeat(spare * self.alignments.get(column).unwrap_or(&0) / 2),
                    &[],
                );
                line.extend(fill([lead, own].concat(), ' ', &[], room(column)));
                line.extend(glyphs::text(if column < last { GAP } else { "" }, &[Style::Markup]));
            }
            line
        };
        Some((0..wrapped.iter().map(Vec::len).max()?).map(line).collect())
    }

    /// Each cell on lines of its own, after its header.
    fn stack(&self, row: &Row, index: usize) -> Vec<Line> {
        let rule = glyphs::text(&"─".repeat(self.room), &[Style::Markup]);
        let labelled = |(column, cell): (usize, Line)| {
            let label = self.headers.get(column).cloned().unwrap_or_default();
            wrap(&[label, glyphs::text(": ", &[Style::Markup]), cell].concat(), self.room)
        };
        let lines = match index - self.first {
            0 => wrap(&self.headers.join(&Glyph::new('/', &[Style::Markup])), self.room),
            1 if is_delimiter(row) => vec![rule],
            _ => {
                whole_cells(row).into_iter().enumerate().flat_map(labelled).chain([rule]).collect()
            }
        };
        lines.into_iter().map(|it| [self.indent.clone(), it].concat()).collect()
    }
}

/// A row that still streams shows none, since the columns may have to widen for it.
fn whole_cells(row: &Row) -> Vec<Line> {
    if row.role == Some(Role::TableRow { is_open: true }) { Vec::new() } else { cells(row) }
}

/// The blank at the end of a line may stand in the gap.
fn wrap(cell: &[Glyph], width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut rest = cell;
    while glyphs::width(rest) > width {
        let first =
            |width| glyphs::wrap(rest, width, 0, false).first().copied().unwrap_or(rest.len());
        let end = Some(first(width + 1))
            .filter(|it| glyphs::width(trimmed(&rest[..*it])) <= width)
            .unwrap_or_else(|| first(width));
        lines.push(trimmed(&rest[..end]).to_vec());
        rest = trimmed(&rest[end..]);
    }
    lines.extend((lines.is_empty() || !rest.is_empty()).then(|| rest.to_vec()));
    lines
}

fn cells(row: &Row) -> Vec<Line> {
    let all = glyphs::of(row);
    let start = all.iter().take_while(|it| [' ', '│'].contains(&it.sign)).count();
    let is_border = |it: &Glyph| {
        let source = &row.text[it.byte..];
        it.sign == '|' && !row.text[..it.byte + source.find('|').unwrap_or(0)].ends_with('\\')
    };
    let mut inner = trimmed(&all[start..]);
    inner = inner.split_first().filter(|it| is_border(it.0)).map_or(inner, |it| it.1);
    inner = inner.split_last().filter(|it| is_border(it.0)).map_or(inner, |it| it.1);
    inner.split(is_border).map(|it| trimmed(it).to_vec()).collect()
}

fn trimmed(line: &[Glyph]) -> &[Glyph] {
    let start = line.iter().take_while(|it| it.sign == ' ').count();
    &line[start..line.iter().rposition(|it| it.sign != ' ').map_or(start, |it| it + 1)]
}

fn is_delimiter(row: &Row) -> bool {
    row.text.chars().all(|it| "|-: >".contains(it))
}
