//! The characters that a row shows, and where its lines break.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use unicode_width::UnicodeWidthChar;

use crate::editor::rows::{Row, Style};

/// Quote marks, indentation, and the mark of a list item, an attachment or a call.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[ >│]*(?:(?:[-*+✓✗?…]|[0-9]{1,9}[.)]) +)?(?:\[[ xX>!]\] )?").expect("it is valid")
});

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Chunk(pub String, pub Vec<Style>);

pub type Line = Vec<Glyph>;

#[derive(Clone, Debug, Default)]
pub struct Glyph {
    pub sign: char,
    pub width: usize,
    /// Where it starts in the source, with what is hidden just before it.
    pub byte: usize,
    /// The cells of the hidden text that goes with it.
    hidden: usize,
    /// It continues a text that is inserted as one piece.
    is_joined: bool,
    pub styles: Vec<Style>,
}

impl Glyph {
    pub fn new(sign: char, styles: &[Style]) -> Self {
        Glyph {
            sign,
            width: sign.width().unwrap_or(1),
            styles: styles.to_vec(),
            ..Glyph::default()
        }
    }

    /// What it takes of a screen row, as Neovim counts when it wraps.
    pub fn cells(&self) -> usize {
        self.width + self.hidden
    }
}

pub fn text(text: &str, styles: &[Style]) -> Line {
    text.chars().map(|it| Glyph::new(it, styles)).collect()
}

pub fn width(line: &[Glyph]) -> usize {
    line.iter().map(|it| it.width).sum()
}

/// The cells of each character. One that follows a joiner is part of the emoji before it.
pub fn widths(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    text.char_indices().map(|(at, sign)| {
        let is_emoji = text[at + sign.len_utf8()..].starts_with('\u{fe0f}') && !sign.is_ascii();
        let is_part =
            text[..at].ends_with('\u{200d}') || ('\u{1f3fb}'..='\u{1f3ff}').contains(&sign);
        (
            at,
            sign,
            if is_part {
                0
            } else if is_emoji {
                2
            } else {
                sign.width().unwrap_or(1)
            },
        )
    })
}

pub fn of(row: &Row) -> Line {
    let mut all: Line = Vec::new();
    let mut swaps = row.swaps.iter().peekable();
    // The start and the cells of what is hidden since the last glyph.
    let mut hidden: Option<(usize, usize)> = None;
    for (at, sign, width) in widths(&row.text) {
        while swaps.next_if(|it| it.bytes.end <= at).is_some() {}
        let swap = swaps.peek().filter(|it| it.bytes.start <= at);
        let shown = match swap {
            Some(swap) if swap.bytes.start == at => inserted(swap.text, swap.style),
            Some(_) => Vec::new(),
            None => {
                let styles = row
                    .spans
                    .iter()
                    .filter(|it| (it.0..it.1).contains(&at))
                    .map(|it| it.2)
                    .collect();
                vec![Glyph { sign, width, styles, ..Glyph::default() }]
            }
        };
        // One character is shown by the hiding itself, in the first hidden cell.
        let is_hidden = swap.is_some() && shown.len() != 1;
        let follows_word = all.last().is_some_and(|it| it.sign != ' ') && hidden.is_none();
        for glyph in shown {
            let (byte, cells) = hidden.take().unwrap_or((at, 0));
            all.push(Glyph { byte, hidden: cells, ..glyph });
        }
        match all.last_mut().filter(|_| follows_word || swap.is_some_and(|it| !it.text.is_empty()))
        {
            _ if !is_hidden => {}
            Some(last) => last.hidden += width,
            None => hidden.get_or_insert((at, 0)).1 += width,
        }
    }
    if let (Some(last), Some((_, cells))) = (all.last_mut(), hidden) {
        last.hidden += cells;
    }
    let note = row.note.iter().flat_map(|it| inserted(&format!("  {it}"), Style::Muted));
    all.extend(note.map(|it| Glyph { byte: row.text.len(), ..it }));
    all
}

fn inserted(own: &str, style: Style) -> Line {
    (0..).zip(text(own, &[style])).map(|(index, it)| Glyph { is_joined: index > 0, ..it }).collect()
}

/// What each line after the first starts with.
pub fn hanging_indent(row: &Row, all: &[Glyph], width: usize) -> Line {
    let end = PREFIX.find(&row.text).map_or(0, |it| it.end());
    let blank = |it: &Glyph| if it.sign == '│' { it.clone() } else { Glyph::new(' ', &[]) };
    all.iter().take_while(|it| it.byte < end).take(width / 2).map(blank).collect()
}

/// The index at which each line after the first starts. A word takes the blank after it along.
pub fn wrap(all: &[Glyph], width: usize, hang: usize, counts_hidden: bool) -> Vec<usize> {
    let cells = |it: &Glyph| if counts_hidden { it.cells() } else { it.width };
    let may_break = |index: usize| {
        let (before, own) = (&all[index - 1], &all[index]);
        let is_between = before.sign == ' ' && own.sign != ' '
            || (before.width == 2 || own.width == 2) && !" ，。、）：；！？,.)".contains(own.sign);
        is_between && own.width > 0 && !own.is_joined
    };
    let mut breaks = Vec::new();
    let (mut start, mut used) = (0, 0);
    for (index, glyph) in all.iter().enumerate() {
        if used + cells(glyph) > width && index > start && glyph.width > 0 {
            let earliest = start + 1 + if start == 0 { hang } else { 0 };
            let fits =
                |it: &usize| hang + all[*it..=index].iter().map(cells).sum::<usize>() <= width;
            let between_words = (earliest..=index).rfind(|it| may_break(*it)).filter(fits);
            let Some(at) = between_words.or((!glyph.is_joined).then_some(index)) else {
                used += cells(glyph);
                continue;
            };
            breaks.push(at);
            (start, used) = (at, hang + all[at..index].iter().map(cells).sum::<usize>());
        }
        used += cells(glyph);
    }
    breaks
}

/// Hidden text that is wider than a line takes screen rows of its own.
pub fn fits_in_place(all: &[Glyph], row: &Row, room: usize) -> bool {
    all.iter().all(|it| it.cells() <= room) && (!all.is_empty() || row.text.len() <= room)
}

pub fn lines(all: &[Glyph], breaks: &[usize], hang: &[Glyph]) -> Vec<Line> {
    let starts = [0].into_iter().chain(breaks.iter().copied());
    let ends = breaks.iter().copied().chain([all.len()]);
    starts
        .zip(ends)
        .map(|(start, end)| [if start == 0 { &[] } else { hang }, &all[start..end]].concat())
        .collect()
}

pub fn chunks(line: &[Glyph]) -> Vec<Chunk> {
    let chunk =
        |run: &[Glyph]| Chunk(run.iter().map(|it| it.sign).collect(), run[0].styles.clone());
    line.chunk_by(|a, b| a.styles == b.styles).map(chunk).collect()
}
