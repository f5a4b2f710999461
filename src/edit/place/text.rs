//! A file and a block, prepared for comparing.

use std::collections::HashSet;
use std::ops::Range;

use super::align::{Print, Row, Skip};
use crate::edit::outline::{Definition, definitions, is_comment};

pub struct File<'a> {
    pub lines: Vec<&'a str>,
    pub prints: Vec<Print>,
    pub definitions: Vec<Definition>,
}

#[derive(Clone)]
pub struct BlockLine {
    pub text: String,
    pub kind: Kind,
    pub print: Print,
    /// For an elision: the block had a blank line beside it.
    pub is_spaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Code,
    /// Part of a definition that the file doesn't have. It replaces no line, however alike they are.
    New,
    /// A new comment on a line of its own, which could be an elision in words that we don't know.
    Comment,
    /// It is worded as an elision, and is an ordinary comment if it turns out to stand for nothing.
    Worded,
    Elision,
    /// An elision that the block doesn't write, as between two functions that it rewrites.
    Implied,
    /// The end of a definition that has no closing line, and so may be only the start of one.
    Tail,
}

impl<'a> File<'a> {
    pub fn new(lines: Vec<&'a str>) -> Self {
        File {
            prints: lines.iter().map(|it| Print::new(it)).collect(),
            definitions: definitions(&lines),
            lines,
        }
    }

    pub fn is_blank(&self, row: usize) -> bool {
        self.lines[row].trim().is_empty()
    }

    /// The rows without the blank ones at either end.
    pub fn trimmed(&self, rows: Range<usize>) -> Range<usize> {
        let start = rows.clone().find(|it| !self.is_blank(*it)).unwrap_or(rows.start);
        start..rows.rev().find(|it| !self.is_blank(*it)).map_or(start, |it| it + 1)
    }

    /// The hashes of the telling lines.
    pub fn telling(&self, rows: Range<usize>) -> HashSet<u64> {
        self.prints[rows].iter().filter(|it| it.is_telling()).map(|it| it.hash).collect()
    }

    /// How many of the rows are neither blank nor comments.
    pub fn count_code(&self, rows: Range<usize>) -> usize {
        self.lines[rows].iter().filter(|it| !it.trim().is_empty() && !is_comment(it)).count()
    }

    /// Whether the block has the first of these rows as its first line, and the last as its last.
    pub fn shares_ends(&self, rows: &Range<usize>, block: &[BlockLine]) -> [bool; 2] {
        let prints = &self.prints[rows.clone()];
        [block.first().zip(prints.first()), block.last().zip(prints.last())]
            .map(|it| it.is_some_and(|(line, print)| line.print.hash == print.hash))
    }

    /// The definitions that lie wholly in these rows.
    pub fn within(&self, rows: Range<usize>) -> impl Iterator<Item = &Definition> {
        let first = self.definitions.partition_point(|it| it.head < rows.start);
        self.definitions[first..]
            .iter()
            .take_while(move |it| it.head < rows.end)
            .filter(move |it| it.end <= rows.end)
    }
}

impl BlockLine {
    pub fn new(text: &str, kind: Kind) -> Self {
        BlockLine { text: text.to_owned(), kind, print: Print::new(text), is_spaced: false }
    }

    pub fn is_gap(&self) -> bool {
        !matches!(self.kind, Kind::Code | Kind::New | Kind::Comment)
    }

    /// Whether the model wrote it as an elision.
    pub fn elides(&self) -> bool {
        matches!(self.kind, Kind::Worded | Kind::Elision)
    }

    pub fn is_blank(&self) -> bool {
        !self.is_gap() && self.text.trim().is_empty()
    }

    pub fn is_filled(&self) -> bool {
        !self.is_gap() && !self.is_blank()
    }

    pub fn row(&self) -> Row {
        let skip = match self.kind {
            Kind::Code | Kind::New => Skip::Deletion,
            Kind::Comment => Skip::Doubtful,
            Kind::Implied | Kind::Tail => Skip::Allowed,
            Kind::Worded | Kind::Elision => Skip::Elided,
        };
        Row {
            print: matches!(self.kind, Kind::Code | Kind::Comment).then_some(self.print),
            pin: None,
            skip,
        }
    }
}

/// The block's definitions. An elision counts as a comment, and never as the start of one.
pub fn outline(block: &[BlockLine]) -> Vec<Definition> {
    let text = |line: &BlockLine| match line.is_gap() {
        true => line.text[..line.text.len() - line.text.trim_start().len()].to_owned() + "// ...",
        false => line.text.clone(),
    };
    let lines: Vec<_> = block.iter().map(text).collect();
    let mut all = definitions(&lines.iter().map(String::as_str).collect::<Vec<_>>());
    for it in &mut all {
        it.start =
            (it.start..it.head).rfind(|row| block[*row].is_gap()).map_or(it.start, |row| row + 1);
    }
    all
}

/// The hashes of a block's telling lines.
pub fn telling(block: &[BlockLine]) -> HashSet<u64> {
    block
        .iter()
        .filter(|it| it.is_filled() && it.print.is_telling())
        .map(|it| it.print.hash)
        .collect()
}

pub fn words<'a>(lines: impl IntoIterator<Item = &'a str>) -> HashSet<&'a str> {
    let words = lines.into_iter().flat_map(|it| it.split(|it: char| !it.is_alphanumeric()));
    words.filter(|it| !it.is_empty()).collect()
}
