//! Fits rows to a window, and makes the frames that bring Neovim's buffer there.
//!
//! The buffer holds each row's source, and Neovim wraps that as if nothing were hidden. Where this breaks
//! the line at the right words, hiding and padding are enough. Any other row gets a cover: its screen rows
//! are painted over. If the cover has screen rows to spare, it takes in the next rows, which are then hidden.

mod covers;
mod glyphs;
mod tables;
#[cfg(test)]
mod tests;

use covers::Cover;
use glyphs::{Chunk, Line};
use serde::Serialize;
use tables::Table;

use super::rows::{Role, Row, Rows, Span, Style};

/// A frame is capped, so that catching up on a long chat never holds Neovim for long.
const FRAME_ROWS: usize = 250;
const FRAME_BYTES: usize = 32 << 10;
/// A mark costs Neovim about as much as this much text.
const MARK_BYTES: usize = 24;
/// Neovim wraps a longer row by itself, since each mark makes it slower to draw.
const MAX_FITTED_BYTES: usize = 4000;
const MAX_FITTED_CODE_BYTES: usize = 400;
const MIN_WIDTH: usize = 12;
const MAX_TAKEN_IN: usize = 8;

/// Bytes that are hidden, and any one character in their place.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hidden(pub usize, pub usize, pub String, pub Style);

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ShownRow {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<Hidden>,
    /// Text to show before a byte.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inserts: Vec<(usize, Vec<Chunk>)>,
    /// It shows in place of the three above, until the cursor enters the row.
    pub cover: Option<Cover>,
    /// The cover above shows it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_taken_in: bool,
    pub role: Option<Role>,
    /// The first row of its table.
    #[serde(skip)]
    table: Option<usize>,
}

/// Overwrites the buffer from row `first`, then cuts it to `total` rows.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Frame {
    pub first: usize,
    pub rows: Vec<ShownRow>,
    pub total: usize,
    /// The first row of what is true only for now.
    pub footer: usize,
    /// The code block that is still streaming.
    pub open_block: Option<usize>,
}

#[derive(Default)]
pub struct Layout {
    /// None shows the source as it is.
    width: Option<usize>,
    /// As Neovim has them.
    shown: Vec<ShownRow>,
}

impl Layout {
    pub fn resize(&mut self, width: Option<usize>, rows: &mut Rows) {
        let width = width.map(|it| it.clamp(MIN_WIDTH, 1000));
        if std::mem::replace(&mut self.width, width) != width {
            rows.mark(0..rows.all().len());
        }
    }

    pub fn forget_buffer(&mut self, rows: &mut Rows) {
        self.shown.clear();
        rows.mark(0..rows.all().len());
    }

    pub fn next_frame(
        &mut self,
        source: &mut Rows,
        footer: usize,
        open_block: Option<usize>,
    ) -> Option<Frame> {
        let stale = source.stale.take()?;
        let rows = source.all();
        let is_cut = self.shown.len() > rows.len();
        self.shown.truncate(rows.len());
        let mut next = self.first_affected(stale.start.min(self.shown.len()));
        let mut changed: Option<(usize, usize)> = None;
        let mut table = None;
        let mut bytes = 0;
        // What a change does to a table or a cover may reach past the rows that changed.
        let mut goes_on = true;
        while next < rows.len() && (next < stale.end || goes_on) {
            if changed.is_some_and(|(first, _)| next - first >= FRAME_ROWS || bytes >= FRAME_BYTES)
            {
                source.stale = Some(next..stale.end.max(next + 1));
                break;
            }
            goes_on = next < stale.end;
            for row in self.lay_out_group(rows, next, &mut table) {
                if self.shown.get(next) != Some(&row) {
                    changed = Some((changed.map_or(next, |it| it.0), next + 1));
                    goes_on = true;
                }
                bytes += changed.map_or(0, |_| row.cost());
                goes_on |=
                    row.table.is_some_and(|first| stale.start < first + tables::MEASURED_ROWS);
                self.shown.splice(next..self.shown.len().min(next + 1), [row]);
                next += 1;
            }
        }
        let total = source.all().len();
        let (first, end) = changed.or(is_cut.then_some((total, total)))?;
        Some(Frame { first, rows: self.shown[first..end].to_vec(), total, footer, open_block })
    }

    /// The row above may take this one in, or be in a table whose columns it widens.
    fn first_affected(&self, row: usize) -> usize {
        let above = row.saturating_sub(1);
        let table = self
            .shown
            .get(above)
            .and_then(|it| it.table)
            .filter(|first| row < first + tables::MEASURED_ROWS);
        let start = table.unwrap_or(above);
        (0..=start).rfind(|it| !self.shown.get(*it).is_some_and(|it| it.is_taken_in)).unwrap_or(0)
    }

    /// The row at `start`, and those that its cover takes in.
    fn lay_out_group(
        &self,
        rows: &[Row],
        start: usize,
        table: &mut Option<Table>,
    ) -> Vec<ShownRow> {
        let Some(width) = self.width else { return vec![ShownRow::source(&rows[start])] };
        let above = start.checked_sub(1).and_then(|it| self.shown[it].table);
        let (mut host, lines) = fit(rows, start, above, width, table);
        let Some(mut lines) = lines.filter(|it| !it.is_in_place).map(|it| it.lines) else {
            return vec![host];
        };
        let starts = covers::screen_rows(&host.text, width);
        let mut taken: Vec<ShownRow> = Vec::new();
        for index in (start + 1..rows.len()).take(MAX_TAKEN_IN) {
            let row = &rows[index];
            let is_free = matches!(row.role, None | Some(Role::Rule | Role::TableRow { .. }))
                && (row.is_prose || row.text.is_empty());
            if lines.len() >= starts.len() || !is_free {
                break;
            }
            let (shown, Some(more)) =
                fit(rows, index, taken.last().unwrap_or(&host).table, width, table)
            else {
                break;
            };
            lines.extend(more.lines);
            taken.push(ShownRow { is_taken_in: true, ..shown });
        }
        host.cover = Some(Cover::new(lines, &starts, width));
        [vec![host], taken].concat()
    }
}

/// How a row should look.
struct Fitted {
    lines: Vec<Line>,
    /// Hiding and padding make it look so.
    is_in_place: bool,
}

/// `above` is the first row of the table that the row above is in.
fn fit(
    rows: &[Row],
    index: usize,
    above: Option<usize>,
    width: usize,
    table: &mut Option<Table>,
) -> (ShownRow, Option<Fitted>) {
    let row = &rows[index];
    let mut shown = ShownRow {
        table: row.is_in_table().then(|| above.unwrap_or(index)),
        ..ShownRow::in_place(row)
    };
    // Only Neovim knows how wide a tab or a control character is where it stands.
    if row.text.len() > MAX_FITTED_BYTES || row.text.contains(char::is_control) {
        return (shown, None);
    } else if matches!(row.role, Some(Role::Code { .. })) {
        if (width..MAX_FITTED_CODE_BYTES).contains(&row.text.len()) {
            let all = glyphs::of(row);
            let depth = all.iter().take_while(|it| [' ', '│'].contains(&it.sign)).count() + 2;
            let hang = glyphs::text(&" ".repeat(depth.min(width / 3)), &[Style::CodeBlock]);
            shown.pad(&all, &glyphs::wrap(&all, width, hang.len(), true), &hang, width);
        }
        return (shown, None);
    }
    let all = glyphs::of(row);
    let hang = glyphs::hanging_indent(row, &all, width);
    let breaks = glyphs::wrap(&all, width, hang.len(), false);
    let breaks_in_place = glyphs::wrap(&all, width, hang.len(), true);
    shown.pad(&all, &breaks_in_place, &hang, width);
    if let Some(first) = shown.table
        && table.as_ref().is_none_or(|it| it.first != first)
    {
        *table = Some(Table::measure(rows, first, width));
    }
    let in_table =
        table.as_ref().filter(|_| shown.table.is_some()).and_then(|it| it.draw(row, index));
    let fitted = match in_table.or_else(|| covers::ornament(row, width)) {
        Some(lines) => Fitted { lines, is_in_place: false },
        None => Fitted {
            is_in_place: breaks == breaks_in_place
                && glyphs::fits_in_place(&all, row, width - hang.len()),
            lines: glyphs::lines(&all, &breaks, &hang),
        },
    };
    (shown, Some(fitted))
}

impl ShownRow {
    fn source(row: &Row) -> Self {
        let note = row
            .note
            .iter()
            .map(|it| (row.text.len(), vec![Chunk(format!("  {it}"), vec![Style::Muted])]));
        ShownRow {
            text: row.text.clone(),
            spans: row.spans.clone(),
            role: row.role.clone(),
            inserts: note.collect(),
            ..ShownRow::default()
        }
    }

    fn in_place(row: &Row) -> Self {
        let mut shown = ShownRow::source(row);
        for swap in &row.swaps {
            let is_one = swap.text.chars().count() <= 1;
            shown.hidden.push(Hidden(
                swap.bytes.start,
                swap.bytes.end,
                if is_one { swap.text } else { "" }.to_owned(),
                swap.style,
            ));
            shown.inserts.extend(
                (!is_one).then(|| {
                    (swap.bytes.start, vec![Chunk(swap.text.to_owned(), vec![swap.style])])
                }),
            );
        }
        shown
    }

    /// Fills each screen row up to the edge, so that Neovim wraps at these breaks.
    fn pad(
        &mut self,
        all: &[glyphs::Glyph],
        breaks: &[usize],
        hang: &[glyphs::Glyph],
        width: usize,
    ) {
        let is_code = matches!(self.role, Some(Role::Code { .. }));
        let mut from = 0;
        for &to in breaks {
            let used = all[from..to].iter().map(glyphs::Glyph::cells).sum::<usize>()
                + if from > 0 { hang.len() } else { 0 };
            let filler = " ".repeat(used.next_multiple_of(width) - used);
            let chunks: Vec<_> =
                [Chunk(filler, Vec::from_iter(is_code.then_some(Style::CodeBlock)))]
                    .into_iter()
                    .filter(|it| !it.0.is_empty())
                    .chain(glyphs::chunks(hang))
                    .collect();
            let byte = all[to].byte;
            match self.inserts.iter_mut().find(|it| it.0 == byte) {
                Some((_, own)) => drop(own.splice(..0, chunks)),
                None => self.inserts.extend((!chunks.is_empty()).then_some((byte, chunks))),
            }
            from = to;
        }
    }

    fn cost(&self) -> usize {
        let covered = self.cover.as_ref().map_or(0, Cover::chunk_count);
        self.text.len()
            + MARK_BYTES * (self.spans.len() + self.hidden.len() + 2 * self.inserts.len() + covered)
    }
}
