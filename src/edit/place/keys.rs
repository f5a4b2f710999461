//! Merges a fragment of JSON, YAML or CSS by its keys. Such a fragment repeats the keys that lead to a
//! change, and leaves the others out without a word.

use std::collections::HashSet;
use std::ops::Range;

use super::merge::Merged;
use super::shift::shift;
use super::text::{BlockLine, File};
use super::{Clues, Doubt};
use crate::edit::indent::indentation;
use crate::edit::outline::is_comment;

const MAX_DEPTH: usize = 32;

struct Entry {
    key: String,
    rows: Range<usize>,
    /// Empty unless its value is a map of several lines.
    entries: Vec<Entry>,
}

/// The rows of one map, and what the block makes of them. None if the block has no map of the file's.
pub fn merge(block: &[BlockLine], file: &File, clues: &Clues) -> Option<(Range<usize>, Merged)> {
    let block: Vec<_> = block.iter().filter(|it| !it.is_gap()).cloned().collect();
    let lines: Vec<_> = block.iter().map(|it| it.text.as_str()).collect();
    let new = entries(&lines, 0..lines.len(), 0);
    let all = entries(&file.lines, 0..file.lines.len(), 0);
    let mut maps = vec![&all[..]];
    for index in 0.. {
        let Some(map) = maps.get(index).copied() else { break };
        maps.extend(map.iter().map(|it| &it.entries[..]));
    }
    let near = clues.selection.as_ref().map(|it| it.start).or(clues.cursor).unwrap_or(0);
    maps.retain(|map| {
        let is_selected = |it: &Range<usize>| it.start < span(map).end && span(map).start < it.end;
        shared(map, &new).any(|(old, new)| are_maps(old, new))
            && clues.selection.as_ref().is_none_or(is_selected)
    });
    maps.sort_by_key(|it| (std::cmp::Reverse(fit(it, &new)), span(it).start.abs_diff(near)));
    let old = *maps.first()?;

    let mut merger = Merger { file, block: &block, kept: Vec::new() };
    let lines = merger.map(old, &new);
    let twin = maps.get(1).filter(|it| fit(it, &new) == fit(old, &new));
    let is_meant_to_go = |rows: &Range<usize>| {
        clues.must_replace && clues.selection.as_ref().is_some_and(|it| it.contains(&rows.start))
    };
    let doubts = twin
        .map(|it| Doubt::FitsTwice(span(it).start))
        .into_iter()
        .chain(merger.kept.into_iter().find(is_meant_to_go).map(Doubt::Keeps))
        .collect();
    (lines != file.lines[span(old)])
        .then(|| (span(old), Merged { lines, doubts, ..Merged::default() }))
}

struct Merger<'a> {
    file: &'a File<'a>,
    block: &'a [BlockLine],
    /// The rows of the entries that the block leaves out.
    kept: Vec<Range<usize>>,
}

impl Merger<'_> {
    fn map(&mut self, old: &[Entry], new: &[Entry]) -> Vec<String> {
        let file = self.file;
        let copy = |rows: Range<usize>| file.lines[rows].iter().map(|it| it.to_string());
        let has_comma = |entry: &Entry| file.lines[entry.rows.end - 1].trim_end().ends_with(',');
        let is_json = old[0].key.starts_with('"');
        let mut lines = Vec::new();
        let mut row = span(old).start;
        for entry in old {
            lines.extend(copy(row..entry.rows.start));
            row = entry.rows.end;
            match new.iter().find(|it| it.key == entry.key) {
                Some(own) if are_maps(entry, own) => {
                    lines.extend(copy(entry.rows.start..span(&entry.entries).start));
                    lines.extend(self.map(&entry.entries, &own.entries));
                    lines.extend(copy(span(&entry.entries).end..row));
                }
                Some(own) => {
                    lines.extend(self.written(own.rows.clone(), own, entry));
                    set_comma(&mut lines, is_json, has_comma(entry));
                }
                None => {
                    self.kept.push(entry.rows.clone());
                    lines.extend(copy(entry.rows.clone()));
                }
            }
        }
        let last = &old[old.len() - 1];
        for (index, own) in new.iter().enumerate() {
            if old.iter().all(|it| it.key != own.key) {
                let start = index.checked_sub(1).map_or(own.rows.start, |it| new[it].rows.end);
                set_comma(&mut lines, is_json, true);
                lines.extend(self.written(start..own.rows.end, own, last));
                set_comma(&mut lines, is_json, has_comma(last));
            }
        }
        lines
    }

    /// These rows of the block, with `own` as deep as `sibling`.
    fn written(&self, rows: Range<usize>, own: &Entry, sibling: &Entry) -> Vec<String> {
        let mut lines = self.block[rows].to_vec();
        let from = indentation(&self.block[own.rows.start].text);
        shift(&mut lines, from, indentation(self.file.lines[sibling.rows.start]), self.file, &[]);
        lines.into_iter().map(|it| it.text).collect()
    }
}

fn set_comma(lines: &mut [String], is_json: bool, has_comma: bool) {
    if let Some(last) = lines.last_mut().filter(|it| is_json && it.ends_with(',') != has_comma) {
        *last = last.trim_end().trim_end_matches(',').to_owned() + if has_comma { "," } else { "" };
    }
}

/// Empty unless each has a key, and no two have the same.
fn entries(lines: &[&str], rows: Range<usize>, depth: usize) -> Vec<Entry> {
    let is_code = |row: &usize| !lines[*row].trim().is_empty() && !is_comment(lines[*row]);
    let mut rows = rows.filter(is_code).peekable();
    let mut all = Vec::new();
    while let Some(head) = rows.next() {
        let Some(key) = key(lines[head]).filter(|_| depth < MAX_DEPTH) else { return Vec::new() };
        let margin = indentation(lines[head]).len();
        let is_inside = |row: &usize| {
            let own = indentation(lines[*row]).len();
            own > margin || own == margin && lines[*row][own..].starts_with("- ")
        };
        let body =
            head + 1..std::iter::from_fn(|| rows.next_if(is_inside)).last().unwrap_or(head) + 1;
        let closer = rows.next_if(|row| lines[*row].trim_start().starts_with(['}', ']']));
        let is_text = lines[head].trim_end().ends_with(['|', '>', '-', '[']);
        all.push(Entry {
            key: key.to_owned(),
            rows: head..closer.map_or(body.end, |it| it + 1),
            entries: if is_text { Vec::new() } else { entries(lines, body, depth + 1) },
        });
    }
    let is_map = all.iter().map(|it| &it.key).collect::<HashSet<_>>().len() == all.len();
    if is_map { all } else { Vec::new() }
}

/// A selector counts as one, and the outermost brace of JSON has the empty one.
fn key(line: &str) -> Option<&str> {
    let line = line.trim();
    let opened = line.strip_suffix('{').map(|it| it.trim_end().trim_end_matches(':'));
    let named = line.split_once(": ").map(|it| it.0).or(line.strip_suffix(':'));
    opened.or(named).filter(|_| !line.starts_with("- "))
}

fn span(map: &[Entry]) -> Range<usize> {
    map.first().zip(map.last()).map_or(0..0, |(first, last)| first.rows.start..last.rows.end)
}

fn shared<'a>(old: &'a [Entry], new: &'a [Entry]) -> impl Iterator<Item = (&'a Entry, &'a Entry)> {
    new.iter().filter_map(|own| Some((old.iter().find(|it| it.key == own.key)?, own)))
}

fn are_maps(old: &Entry, new: &Entry) -> bool {
    !old.entries.is_empty() && !new.entries.is_empty()
}

/// How many keys they share, at any depth.
fn fit(old: &[Entry], new: &[Entry]) -> usize {
    shared(old, new).map(|(old, new)| 1 + fit(&old.entries, &new.entries)).sum()
}
