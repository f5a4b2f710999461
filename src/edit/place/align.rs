//! Pairs the lines of a block with those of a file, as two sequences are aligned in biology: each pair
//! scores by how alike its lines are, and each run of the file's lines that is left out has a cost.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::edit::indent::indentation;

/// Scores are this fine so that a distance in rows can break a tie.
const POINT: i32 = 1000;
/// The share of their words that two lines must have in common to be versions of one line, in percent.
const LEAST_LIKENESS: u32 = 50;
const PIN: i32 = 400 * POINT;
const BLANK_WEIGHT: i32 = 6;
/// The lines of a block times those of a file. It takes a byte for each.
pub const MAX_CELLS: usize = 100 << 20;

/// A line, reduced to what is quick to compare.
#[derive(Clone, Copy, Default)]
pub struct Print {
    /// Of its text without blanks.
    pub hash: u64,
    /// Of what it assigns to, or else 0.
    key: u64,
    /// One bit for each of its words.
    words: u128,
    word_count: u32,
    weight: i32,
    depth: usize,
}

/// What it means to leave out the file's lines at some place in a block.
#[derive(Clone, Copy, PartialEq)]
pub enum Skip {
    Deletion,
    /// A comment here may stand for them.
    Doubtful,
    /// The block may jump here, though it doesn't say so.
    Allowed,
    Elided,
}

/// One line of a block.
#[derive(Clone, Copy)]
pub struct Row {
    /// None if it can pair with no line.
    pub print: Option<Print>,
    /// The line of the file that it is known to pair with.
    pub pin: Option<usize>,
    /// For the lines after it.
    pub skip: Skip,
}

impl Print {
    pub fn new(line: &str) -> Self {
        let words = line.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        let letters = line.chars().filter(|it| it.is_alphanumeric()).count() as i32;
        let bits = words.fold(0, |bits, word| bits | 1u128 << (hash(word) % 128));
        let text: String = line.split_whitespace().collect();
        let key = text
            .split_once(['=', ':'])
            .map(|it| it.0)
            .filter(|it| it.len() > 1 && !it.contains(['(', '/']));
        Print {
            key: text.starts_with("return").then_some("return").or(key).map_or(0, hash),
            weight: match letters {
                _ if text.is_empty() => BLANK_WEIGHT,
                _ if letters == 0 || text.trim_end_matches([')', ',']) == "end" => 14,
                _ => 20 + 3 * letters.min(20),
            },
            hash: hash(&text),
            words: bits,
            word_count: bits.count_ones(),
            depth: indentation(line).len(),
        }
    }

    /// Whether it says enough to tell one place from another.
    pub fn is_telling(&self) -> bool {
        self.weight > 20
    }

    /// Whether both assign to one name, or both return.
    pub fn has_same_key(&self, other: &Print) -> bool {
        self.key != 0 && self.key == other.key
    }

    fn score(&self, other: &Print, minds_depth: bool) -> i32 {
        let is_level = !minds_depth || self.depth == other.depth || self.weight == BLANK_WEIGHT;
        let percent = match (self.hash == other.hash, is_level) {
            (true, true) => 100,
            (true, false) if self.is_telling() => 60,
            _ if self.words & other.words == 0 => 0,
            _ => {
                let shared = 200 * (self.words & other.words).count_ones()
                    / (self.word_count + other.word_count);
                let likeness =
                    if self.has_same_key(other) { shared.max(LEAST_LIKENESS) + 10 } else { shared };
                if likeness < LEAST_LIKENESS {
                    0
                } else {
                    likeness as i32 / if is_level { 2 } else { 5 }
                }
            }
        };
        self.weight.min(other.weight) * percent * (POINT / 100)
    }
}

impl Skip {
    /// To begin and for each line, of a short run and of a long one.
    fn costs(self) -> [(i32, i32); 2] {
        match self {
            Skip::Deletion => [(10 * POINT, 6 * POINT), (70 * POINT, POINT / 2)],
            Skip::Doubtful => [(10 * POINT, 6 * POINT), (15 * POINT, POINT / 10)],
            Skip::Allowed | Skip::Elided => [(0, 2); 2],
        }
    }
}

/// The rows of each pair, the block's first. Of places that fit equally well, it takes the one `near` this row.
pub fn align(
    block: &[Row],
    file: &[Print],
    near: Option<usize>,
    minds_depth: bool,
) -> Vec<(usize, usize)> {
    const PAIR: u8 = 0;
    const INSERT: u8 = 1;
    const NEVER: i32 = i32::MIN / 2;
    let width = file.len() + 1;
    // The two low bits hold the step into a cell: one of those, or 2 plus the kind of run that it
    // ends. The next two say whether each kind of run goes on from the cell before.
    let mut steps = vec![0u8; (block.len() + 1) * width];
    let mut above = vec![NEVER; width];
    let mut scores = above.clone();
    let is_open = |row: &Row| matches!(row.skip, Skip::Allowed | Skip::Elided);
    let starts_open = block.first().is_some_and(is_open);
    for row in 0..=block.len() {
        let line = row.checked_sub(1).map(|it| block[it]);
        let ends_open = row == block.len() && line.as_ref().is_some_and(is_open);
        let costs =
            if ends_open { [(0, 0); 2] } else { line.map_or(Skip::Deletion, |it| it.skip).costs() };
        let mut runs = [NEVER; 2];
        for column in 0..width {
            let mut best = (above[column], INSERT);
            let mut goes_on = 0;
            if row == 0 && (column == 0 || starts_open) {
                best.0 = -(near.map_or(0, |it| it.abs_diff(column).min(5 * POINT as usize)) as i32);
            } else if column > 0 && !(row == 1 && starts_open && !ends_open) {
                let print = line.and_then(|it| it.print);
                let score = print.map_or(0, |it| it.score(&file[column - 1], minds_depth));
                let score =
                    score + if line.is_some_and(|it| it.pin == Some(column - 1)) { PIN } else { 0 };
                if score > 0 && above[column - 1] + score > best.0 {
                    best = (above[column - 1] + score, PAIR);
                }
                for (kind, (to_begin, each)) in costs.into_iter().enumerate() {
                    let begun = scores[column - 1] - to_begin;
                    goes_on |= u8::from(runs[kind] >= begun) << (2 + kind);
                    runs[kind] = runs[kind].max(begun) - each;
                    if runs[kind] >= best.0 {
                        best = (runs[kind], 2 + kind as u8);
                    }
                }
            }
            scores[column] = best.0;
            steps[row * width + column] = best.1 | goes_on;
        }
        std::mem::swap(&mut above, &mut scores);
    }

    let mut pairs = Vec::new();
    let mut row = block.len();
    let mut column = file.len();
    while row > 0 && column > 0 {
        match steps[row * width + column] & 3 {
            PAIR => {
                row -= 1;
                column -= 1;
                pairs.push((row, column));
            }
            INSERT => row -= 1,
            run => {
                while column > 1 && steps[row * width + column] >> run & 1 == 1 {
                    column -= 1;
                }
                column -= 1;
            }
        }
    }
    pairs.reverse();
    pairs
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
