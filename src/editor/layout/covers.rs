//! What is painted over a row.

use serde::Serialize;

use super::glyphs::{self, Chunk, Glyph, Line};
use crate::editor::rows::{Role, Row, Style};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cover {
    /// Whole screen rows to insert before the text, which has too few of its own.
    pub before: Vec<Chunk>,
    /// One for each screen row of the text, with a byte that is on it.
    pub rows: Vec<(usize, Vec<Chunk>)>,
}

impl Cover {
    pub fn new(mut lines: Vec<Line>, starts: &[usize], width: usize) -> Self {
        lines.resize(lines.len().max(starts.len()), Line::new());
        let mut filled = lines.into_iter().map(|line| glyphs::chunks(&fill(line, ' ', &[], width)));
        let extra = filled.len() - starts.len();
        let before = filled.by_ref().take(extra).flatten().collect();
        Cover { before, rows: starts.iter().copied().zip(filled).collect() }
    }

    pub fn chunk_count(&self) -> usize {
        self.before.len() + self.rows.iter().map(|it| 1 + it.1.len()).sum::<usize>()
    }
}

/// A byte on each screen row that this text takes when nothing of it is hidden.
pub fn screen_rows(text: &str, width: usize) -> Vec<usize> {
    let mut bytes = vec![0];
    let mut used = 0;
    let mut was_moved = false;
    for (at, _, cells) in glyphs::widths(text).filter(|it| it.2 > 0) {
        // A wide character that doesn't fit is begun on the row above.
        if let Some(last) = bytes.last_mut().filter(|_| std::mem::take(&mut was_moved)) {
            *last = at;
        }
        if used + cells > width {
            was_moved = used < width;
            bytes.push(at);
            used = 0;
        }
        used += cells;
    }
    bytes
}

/// For a row that is drawn, and not written.
pub fn ornament(row: &Row, width: usize) -> Option<Vec<Line>> {
    Some(match row.role.as_ref()? {
        Role::Header | Role::Speaker => {
            let style = row.spans.first()?.2;
            let name = glyphs::text(
                &format!("{} ", row.text.trim_start_matches(['#', ' '])),
                &[style, Style::Strong],
            );
            vec![fill(
                glyphs::text("━━ ", &[style]).into_iter().chain(name).take(width).collect(),
                '━',
                &[style],
                width,
            )]
        }
        Role::Rule => vec![fill(Line::new(), '─', &[Style::Markup], width)],
        Role::Fence { opens: false } => vec![fill(Line::new(), ' ', &[Style::CodeBlock], width)],
        Role::Fence { opens: true } => {
            let info = row.text.trim_start_matches([' ', '>', '`', '~']);
            let label =
                info.split([' ', ':']).next().filter(|_| row.note.is_some()).unwrap_or(info);
            let is_streaming = glyphs::of(row).is_empty();
            let label = if is_streaming {
                ""
            } else if label.is_empty() {
                "text"
            } else {
                label
            };
            let mut line = glyphs::text(label, &[Style::CodeBlock, Style::Muted]);
            // A place comes once the answer has ended, and must not move what is below it.
            if let Some(note) = &row.note {
                let room = width.saturating_sub(line.len() + 2);
                let short: Vec<_> =
                    note.split(' ').map(|it| it.rsplit('/').next().unwrap_or(it)).collect();
                let note = if note.chars().count() > room { &short.join(" ") } else { note };
                line.extend(glyphs::text(
                    &format!("  {note}"),
                    &[Style::CodeBlock, Style::Attachment],
                ));
            }
            if glyphs::width(&line) > width {
                line = fill(line, ' ', &[Style::CodeBlock], width - 1);
                line.push(Glyph::new('…', &[Style::CodeBlock, Style::Attachment]));
            }
            vec![fill(line, ' ', &[Style::CodeBlock], width)]
        }
        _ => return None,
    })
}

/// To exactly this width.
pub fn fill(mut line: Line, sign: char, styles: &[Style], width: usize) -> Line {
    while glyphs::width(&line) > width {
        line.pop();
    }
    line.extend(vec![Glyph::new(sign, styles); width - glyphs::width(&line)]);
    line
}
