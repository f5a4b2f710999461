//! Searches the workspace as the editor has it: unsaved text over the disk, and no secret file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use serde::Deserialize;
use tokio::runtime::Handle;

use super::Refusal;
use super::scope::Scope;
use super::walk::{Filter, Unsaved, walk};
use crate::host::Host;
use crate::platform::text;
use crate::policy::holds_private_key;

const MAX_LINES: usize = 500;
/// Up to here a search goes on, so that it gives the same first lines each time.
const ENOUGH_LINES: usize = 20 * MAX_LINES;
const MAX_LINE_BYTES: usize = 500;
/// Such a file is searched in one piece.
const SMALL_BYTES: u64 = 256 << 10;

#[derive(Deserialize)]
pub struct SearchArguments {
    pattern: String,
    #[serde(alias = "path")]
    paths: Option<SearchRoots>,
    output_mode: Option<OutputMode>,
    glob: Option<String>,
    #[serde(rename = "type")]
    file_type: Option<String>,
    #[serde(rename = "-i")]
    ignore_case: Option<bool>,
    #[serde(rename = "-A")]
    after: Option<f64>,
    #[serde(rename = "-B")]
    before: Option<f64>,
    #[serde(rename = "-C")]
    around: Option<f64>,
    head_limit: Option<f64>,
    multiline: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum SearchRoots {
    One(PathBuf),
    Many(Vec<PathBuf>),
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    Content,
    FilesWithMatches,
    Count,
}

/// The lines of the result, by file, and how many there are.
#[derive(Default)]
struct Found(Mutex<(BTreeMap<PathBuf, Vec<String>>, usize)>);

/// What one thread uses for every file.
struct Room {
    searcher: Searcher,
    matcher: RegexMatcher,
    bytes: Vec<u8>,
}

/// Takes one file's matches.
struct Matches<'a> {
    scope: &'a Scope,
    path: &'a Path,
    matcher: &'a RegexMatcher,
    output: OutputMode,
    count: usize,
    lines: Vec<String>,
}

/// A file's text as UTF-8 with plain line ends. It stops at a piece that is binary.
struct Decoded<P> {
    pieces: P,
    piece: io::Cursor<String>,
    is_binary: bool,
    has_key: bool,
}

impl SearchArguments {
    /// Where to search. An empty path is the workspace.
    pub fn roots(&self) -> Vec<&Path> {
        match &self.paths {
            Some(SearchRoots::One(path)) => vec![path],
            Some(SearchRoots::Many(paths)) if !paths.is_empty() => {
                paths.iter().map(PathBuf::as_path).collect()
            }
            _ => vec![Path::new("")],
        }
    }
}

pub(super) fn glob(
    scope: &Scope,
    query: SearchArguments,
    unsaved: &Unsaved,
) -> Result<String, Refusal> {
    let found = Found::default();
    let filter = Filter { glob: Some(&query.pattern), file_type: None };
    walk(scope, filter, unsaved, || |path: &Path| found.add(path, vec![scope.name(path)]))?;
    Ok(found.report(scope, &query))
}

pub(super) fn grep(
    scope: &Scope,
    query: SearchArguments,
    unsaved: &Unsaved,
    host: &dyn Host,
) -> Result<String, Refusal> {
    let spans_lines = query.multiline == Some(true);
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(query.ignore_case == Some(true))
        .multi_line(true)
        .dot_matches_new_line(spans_lines)
        .line_terminator((!spans_lines).then_some(b'\n'))
        .build(&query.pattern)
        .map_err(|error| {
            format!(
                "the pattern is wrong: {}",
                error.to_string().lines().last().unwrap_or_default()
            )
        })?;
    let reach = |side: Option<f64>| {
        side.filter(|it| *it > 0.0).or(query.around).unwrap_or(0.0).min(MAX_LINES as f64) as usize
    };
    let mut searcher = SearcherBuilder::new();
    searcher
        .multi_line(spans_lines)
        .bom_sniffing(false)
        .before_context(reach(query.before))
        .after_context(reach(query.after));
    let output = query.output_mode.unwrap_or(OutputMode::FilesWithMatches);
    let found = Found::default();
    let runtime = Handle::current();
    let filter = Filter { glob: query.glob.as_deref(), file_type: query.file_type.as_deref() };
    let visit = |path: &Path, room: &mut Room| {
        let mut matches =
            Matches { scope, path, matcher: &matcher, output, count: 0, lines: Vec::new() };
        let buffer = Some(unsaved).filter(|it| !it.is_empty()).and_then(|it| it.get(path));
        let searched =
            match buffer.and_then(|it| runtime.block_on(host.unsaved_text(it.clone())).ok()) {
                Some(buffer) => {
                    if buffer.cut_from.is_some() {
                        let reason = format!(
                            "only the first {} lines of its unsaved text were searched",
                            buffer.last
                        );
                        scope.leave_out(Some(path), &reason);
                    }
                    matches.search(room, buffer.text.as_bytes())
                }
                None => fs::File::open(path).and_then(|file| matches.search(room, file)),
            };
        let has_key = match searched {
            Ok(Some(has_key)) if matches.count > 0 => has_key,
            Ok(Some(_)) => return true,
            unsearched => {
                scope.leave_out(
                    Some(path),
                    if unsearched.is_ok() { "it is binary" } else { "it can't be read" },
                );
                return true;
            }
        };
        let mut file = scope
            .attempt
            .gate
            .workspace
            .file_by_name(path.to_owned(), &scope.attempt.settings.secrets);
        file.secret |= has_key;
        has_key && !runtime.block_on(scope.shows(file)) || found.add(path, matches.into_lines())
    };
    walk(scope, filter, unsaved, || {
        // A matcher that threads share is slower for all but one of them.
        let mut room =
            Room { searcher: searcher.build(), matcher: matcher.clone(), bytes: Vec::new() };
        move |path: &Path| visit(path, &mut room)
    })?;
    Ok(found.report(scope, &query))
}

impl Found {
    /// Whether the search should go on.
    fn add(&self, path: &Path, lines: Vec<String>) -> bool {
        let (files, count) = &mut *self.0.lock().expect("no holder panics");
        *count += lines.len();
        files.insert(path.to_owned(), lines);
        *count < ENOUGH_LINES
    }

    fn report(self, scope: &Scope, query: &SearchArguments) -> String {
        let limit = query
            .head_limit
            .map(|it| it as usize)
            .filter(|it| (1..MAX_LINES).contains(it))
            .unwrap_or(MAX_LINES);
        let files = self.0.into_inner().expect("no holder panics").0;
        let mut lines: Vec<_> = files.into_values().flatten().take(limit + 1).collect();
        if let Some(extra) = lines.get_mut(limit) {
            *extra = "[There is more. Narrow the search.]".to_owned();
        }
        let has_rules = scope.attempt.gate.workspace.root.join(".gitignore").exists();
        if lines.is_empty() && has_rules && scope.admitted.iter().any(|it| it.real.is_dir()) {
            scope.leave_out(None, "if git ignores them. Name their folder to search them");
        }
        scope.with_notes(lines)
    }
}

impl Matches<'_> {
    /// Whether the file has matches and a private key. None if it is binary.
    fn search(&mut self, room: &mut Room, mut file: impl Read) -> io::Result<Option<bool>> {
        let Room { searcher, matcher, bytes } = room;
        bytes.clear();
        if file.by_ref().take(SMALL_BYTES).read_to_end(bytes)? < SMALL_BYTES as usize {
            let Some(text) = plain(text::decode(bytes)) else { return Ok(None) };
            searcher.search_slice(&*matcher, text.as_bytes(), &mut *self)?;
            return Ok(Some(self.count > 0 && holds_private_key(&text)));
        }
        let mut text = Decoded {
            pieces: text::pieces(bytes.chain(file)),
            piece: Default::default(),
            is_binary: false,
            has_key: false,
        };
        searcher.search_reader(&*matcher, &mut text, &mut *self)?;
        Ok((!text.is_binary).then_some(text.has_key))
    }

    fn add(&mut self, mark: char, first: Option<u64>, bytes: &[u8]) -> bool {
        if self.output == OutputMode::Content {
            let name = self.scope.name(self.path);
            for (number, line) in (first.unwrap_or(1)..).zip(text::decode(bytes).lines()) {
                let at =
                    self.matcher.find(line.as_bytes()).ok().flatten().map_or(0, |it| it.start());
                self.lines.push(format!("{name}{mark}{number}{mark}{}", around(line, at)));
            }
        }
        self.output != OutputMode::FilesWithMatches && self.lines.len() <= MAX_LINES
            || self.count == 0
    }

    fn into_lines(self) -> Vec<String> {
        match self.output {
            OutputMode::FilesWithMatches => vec![self.scope.name(self.path)],
            OutputMode::Count => vec![format!("{}:{}", self.scope.name(self.path), self.count)],
            OutputMode::Content => self.lines,
        }
    }
}

impl Sink for Matches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.count += 1;
        Ok(self.add(':', found.line_number(), found.bytes()))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.add('-', line.line_number(), line.bytes()))
    }
}

impl<P: Iterator<Item = io::Result<String>>> io::Read for Decoded<P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 && !self.is_binary {
            let piece = self.pieces.next().transpose()?.unwrap_or_default();
            self.has_key |= holds_private_key(&piece);
            let piece = plain(piece.into());
            self.is_binary = piece.is_none();
            self.piece = io::Cursor::new(piece.unwrap_or_default().into_owned());
        }
        if self.is_binary { Ok(0) } else { self.piece.read(buffer) }
    }
}

/// With plain line ends. None if it is binary.
fn plain(text: Cow<str>) -> Option<Cow<str>> {
    match memchr::memchr2(0, b'\r', text.as_bytes()) {
        None => Some(text),
        Some(_) => (!text.contains('\0')).then(|| text.replace("\r\n", "\n").into()),
    }
}

/// Of a long line, the part around this byte.
fn around(line: &str, at: usize) -> String {
    let start = if line.len() > MAX_LINE_BYTES { at.saturating_sub(MAX_LINE_BYTES / 4) } else { 0 };
    let end = line.floor_char_boundary(start + MAX_LINE_BYTES);
    let start = line.floor_char_boundary(start);
    let mark = |is_cut| if is_cut { "[…]" } else { "" };
    format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len()))
}
