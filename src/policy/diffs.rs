//! Finds each file's part of any diff in a text: git's, `diff -u`'s, coloured, cut short or amid other output.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

pub static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b(?:\[[0-9;]*[mK]|\(B)").expect("it is valid"));
static HUNK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@").expect("it is valid"));
/// A file's part of a diff is held back until it is whole, up to this size.
const MAX_SECTION_BYTES: usize = 32 << 20;
const MIN_TERMINAL_WIDTH: usize = 20;
const NAMING: [&str; 6] = ["--- ", "+++ ", "rename from ", "rename to ", "copy from ", "copy to "];
const OTHER_HEADERS: [&str; 8] = [
    "index ",
    "old mode",
    "new mode",
    "new file",
    "deleted file",
    "similarity",
    "dissimilarity",
    "Binary files",
];

#[derive(Debug, PartialEq)]
pub struct Section {
    /// In bytes, with its headers.
    pub range: Range<usize>,
    /// What it may be about, the likeliest first. A name may or may not have a prefix such as `a/`.
    pub names: Vec<String>,
}

impl Section {
    /// Whether more of it may follow this text.
    pub fn is_open(&self, text: &str) -> bool {
        self.range.end == text.len() && self.range.len() < MAX_SECTION_BYTES
    }
}

pub fn sections(text: &str) -> Vec<Section> {
    let mut found = Vec::<Section>::new();
    if !text.contains("diff --") && !text.contains("+++ ") {
        return found;
    }
    // The lines that the open hunk still has on each side. None outside a section.
    let mut left = None::<(u64, u64)>;
    let mut has_hunk = false;
    let mut end = 0;
    let mut lines = text
        .split_inclusive('\n')
        .map(|it| (it.len(), COLOUR.replace_all(it.trim_end_matches(['\r', '\n']), "")))
        .peekable();
    let width = |line: &str| line.chars().count();
    let widest =
        LazyCell::new(|| text.lines().map(width).max().unwrap_or(0).max(MIN_TERMINAL_WIDTH));
    let mut last_width = 0;
    while let Some((length, line)) = lines.next() {
        let width_above = std::mem::replace(&mut last_width, width(&line));
        let start = end;
        end += length;
        let is_in_hunk = left.is_some_and(|it| it != (0, 0));
        let header = ["diff --git ", "diff --cc ", "diff --combined "]
            .iter()
            .find_map(|it| line.strip_prefix(it));
        let starts_plain = line.starts_with("--- ")
            && (left.is_none() || has_hunk && !is_in_hunk)
            && lines.peek().is_some_and(|it| it.1.starts_with("+++ "));
        if header.is_some() || starts_plain {
            found.push(Section {
                range: start..end,
                names: header.map(in_header).unwrap_or_default(),
            });
            left = Some((0, 0));
            has_hunk = false;
        }
        let (Some((old, new)), Some(section)) = (left, found.last_mut()) else { continue };
        let named = NAMING.iter().find_map(|it| line.strip_prefix(it)).filter(|_| !has_hunk);
        left = if header.is_some()
            || !has_hunk && OTHER_HEADERS.iter().any(|it| line.starts_with(it))
        {
            left
        } else if let Some(name) = named {
            section.names.splice(..0, readings(name.split('\t').next().unwrap_or(name)));
            left
        } else if let Some(counts) = HUNK.captures(&line) {
            has_hunk = true;
            let count =
                |index| counts.get(index).map_or(1, |it| it.as_str().parse().unwrap_or(u64::MAX));
            Some((count(1), count(2)))
        } else if line.starts_with("@@@") || line == "GIT binary patch" {
            // These last until the next header.
            has_hunk = true;
            Some((u64::MAX, u64::MAX))
        } else {
            match line.bytes().next() {
                Some(b'\\') => left,
                _ if !is_in_hunk => None,
                Some(b'-') => Some((old.saturating_sub(1), new)),
                Some(b'+') => Some((old, new.saturating_sub(1))),
                Some(b' ') | None => Some((old.saturating_sub(1), new.saturating_sub(1))),
                // A terminal has wrapped the line before it.
                Some(_) if width_above + 1 >= *widest => left,
                // The diff was cut short.
                Some(_) => None,
            }
        };
        if left.is_some() {
            section.range.end = end;
        }
    }
    found
}

/// With no carriage returns, but `^M` for each in a file whose lines don't all have one. Otherwise a
/// change of line ends would look like no change.
pub fn with_plain_line_ends(text: &str) -> String {
    let mut plain = String::new();
    let mut copied = 0;
    for Section { range, .. } in sections(text) {
        let mut lines = text[range.clone()]
            .split('\n')
            .skip_while(|it| !it.starts_with("@@"))
            .filter(|it| it.starts_with(['+', '-', ' ']));
        if lines.any(|it| !it.ends_with('\r')) {
            plain += &text[copied..range.start];
            plain += &text[range.clone()].replace("\r\n", "^M\n");
            copied = range.end;
        }
    }
    (plain + &text[copied..]).replace("\r\n", "\n")
}

/// Unless a file was renamed, which other lines tell, the two halves name the same one.
fn in_header(names: &str) -> Vec<String> {
    let second = names.get(names.len() / 2..).and_then(|it| it.strip_prefix(' '));
    readings(second.or(names.rsplit(' ').next()).unwrap_or(names))
}

fn readings(name: &str) -> Vec<String> {
    let name = unquote(name);
    let bare = name.split_once('/').filter(|it| it.0.len() == 1).map(|it| it.1.to_owned());
    bare.into_iter().chain([name]).filter(|it| it != "/dev/null").collect()
}

/// Git quotes an unusual name as C would.
fn unquote(name: &str) -> String {
    let Some(mut rest) =
        name.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map(str::as_bytes)
    else {
        return name.to_owned();
    };
    let mut bytes = Vec::new();
    while !rest.is_empty() {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_section_is_found_in_any_dress() {
        for (before, section, after, name) in [
            (
                "$ git diff\n",
                "diff --git a/x y b/x y\nindex 1..2\n--- a/x y\t\n+++ b/x y\t\n@@ -1 +1,2 @@\n-a\n+b, as wide as the terminal\nwrapped\n+c\n\\ No newline\n",
                "$ ls\n",
                "x y",
            ),
            (
                "",
                "\x1b[1mdiff --git i/x w/x\x1b[m\r\n\x1b[36m@@ -0,0 +1 @@\x1b[m\r\n\x1b[32m+a\x1b[m\r\n",
                "\r\ncommit 1\r\n",
                "x",
            ),
            (
                "diff -ru old/x x\n",
                "--- old/x\t2027\n+++ x\t2027\n@@ -1,2 +1,2 @@\n--- a\n+++ b\n\n",
                "Only in old\n",
                "x",
            ),
            (
                "",
                "diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nBinary files differ\n",
                "done",
                "é",
            ),
            (
                "",
                "diff --git a/x b/long\nsimilarity index 100%\nrename from x\nrename to long\n",
                "",
                "long",
            ),
            ("", "diff --cc x\n@@@ -1,1 -1,1 +1,2 @@@\n++a\n +b\n", "", "x"),
            ("", "diff --git a/x b/x\n@@ -1,9 +1,9 @@\n-cut short\n", "1 failed\n", "x"),
        ] {
            let text = format!("{before}{section}{after}");
            let [found] = &sections(&text)[..] else { panic!("{text}") };
            assert_eq!((&text[found.range.clone()], found.names[0].as_str()), (section, name));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_line_that_looks_like_a_header_splits_no_file(files in vec(vec("[ +-](diff --git a/x b/x|-- a|\\+\\+ b|@@ -1 \\+1 @@|é)", 1..5), 0..5)) {
            let file = |(number, lines): (usize, &Vec<String>)| {
                let count = |other| lines.iter().filter(|it| !it.starts_with(other)).count();
                format!("--- a/{number}\n+++ b/{number}\n@@ -1,{} +1,{} @@\n{}\n", count('+'), count('-'), lines.join("\n"))
            };
            let files: Vec<_> = files.iter().enumerate().map(file).collect();
            let patch = files.concat();
            prop_assert_eq!(sections(&patch).into_iter().map(|it| &patch[it.range]).collect::<Vec<_>>(), files);
        }
    }
}
