//! Finds `#references` in a prompt. Other `#words`, and anything in code, are just text.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// A path with spaces and no quotes may have this many words.
const MAX_PATH_WORDS: usize = 8;

const NAMES: [&str; 11] = [
    "buffer",
    "buffers",
    "diagnostics",
    "file:",
    "folder:",
    "gitdiff",
    "quickfix",
    "secret:",
    "selection",
    "symbol:",
    "terminal",
];

#[derive(Debug, PartialEq)]
pub enum Reference {
    Buffer,
    Buffers,
    Selection,
    Diagnostics,
    Quickfix,
    Terminal,
    GitDiff(Revision),
    Symbol(String),
    Folder(Vec<FilePart>),
    /// Where a path without quotes ends is unclear, so each reading is listed, shortest first.
    File {
        readings: Vec<FilePart>,
        secret: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct FilePart {
    pub path: String,
    pub lines: Option<(usize, usize)>,
}

#[derive(Debug, PartialEq)]
pub enum Revision {
    Unstaged,
    Staged,
    /// A commit or a range, as git names it.
    Named(String),
}

/// Returns each reference with its first word, by which a message can name it.
pub fn find(text: &str) -> Result<Vec<(&str, Reference)>, String> {
    let mut found = Vec::new();
    for line in marked(text) {
        let word = line.split_whitespace().next().unwrap_or_default();
        let reference = read(&line[1..]).map_err(|problem| format!("{word}: {problem}"))?;
        found.extend(reference.map(|reference| (word, reference)));
    }
    Ok(found)
}

/// One for each word that is a slip of the finger away from a reference.
pub fn hints(text: &str) -> Vec<String> {
    let hint = |line: &str| {
        let word = line[1..].split(|it: char| !it.is_alphanumeric() && it != '_').next()?;
        let is_code = line[1 + word.len()..].starts_with(['[', '('])
            || line[1 + word.len()..]
                .strip_prefix('.')
                .is_some_and(|it| it.starts_with(char::is_alphabetic));
        let is_near = |name: &&str| {
            let name = name.trim_end_matches(':');
            word.len() > 3 && strsim::osa_distance(&word.to_lowercase(), name) <= 1
                || word.len() > 2 && name == "gitdiff" && name.contains(word)
        };
        let name = NAMES
            .into_iter()
            .filter(is_near)
            .min_by_key(|it| strsim::osa_distance(word, it))
            .filter(|_| !is_code)?;
        Some(format!("#{word} is no reference, and went as text. Did you mean #{name}?"))
    };
    marked(text).filter(|line| read(&line[1..]) == Ok(None)).filter_map(hint).take(3).collect()
}

/// From each `#` that starts a word outside code, to the end of its line.
fn marked(text: &str) -> impl Iterator<Item = &str> {
    let code = code_ranges(text);
    text.match_indices('#').filter_map(move |(at, _)| {
        let starts_word =
            text[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || "([,".contains(c));
        let in_code =
            code.get(code.partition_point(|it| it.end <= at)).is_some_and(|it| it.start <= at);
        // No reference is longer, and this keeps a prompt full of `#` from taking quadratic time.
        text[at..text.floor_char_boundary(at + 4096)]
            .lines()
            .next()
            .filter(|_| starts_word && !in_code)
    })
}

fn code_ranges(text: &str) -> Vec<Range<usize>> {
    let is_code = |event: &Event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
    };
    // A line that starts with a tag would open an HTML block, in which Markdown has no code.
    let text = text.replace('<', "x");
    let events = Parser::new(&text).into_offset_iter();
    events.filter(|(event, _)| is_code(event)).map(|(_, range)| range).collect()
}

fn read(text: &str) -> Result<Option<Reference>, String> {
    let braced = text.strip_prefix('{').and_then(|rest| Some(rest.split_once('}')?.0));
    let text = braced.unwrap_or(text);
    let is_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let (name, rest) = text.split_at(text.find(|c| !is_name(c)).unwrap_or(text.len()));
    let argument = rest.strip_prefix(':').filter(|it| it.starts_with(|c: char| !c.is_whitespace()));
    // As in Lua's `#buffer.lines` or `#buffers[1]`.
    let is_code = rest.starts_with(['[', '(', '/'])
        || rest.strip_prefix('.').is_some_and(|it| it.starts_with(is_name));
    let reference = match (name, argument) {
        _ if is_code => return Ok(None),
        ("file" | "secret" | "folder", Some(argument)) => {
            let readings = if braced.is_some() { parts(argument) } else { readings(argument)? };
            return Ok(Some(match name {
                "folder" => Reference::Folder(readings),
                _ => Reference::File { readings, secret: name == "secret" },
            }));
        }
        ("symbol", Some(argument)) => {
            return Ok(Some(Reference::Symbol(
                first_word(argument).trim_end_matches('(').to_owned(),
            )));
        }
        ("file" | "secret" | "folder" | "symbol", None) if rest.starts_with(':') => {
            return Err(format!(
                "put a {} right after the colon.",
                if name == "symbol" { "name" } else { "path" }
            ));
        }
        ("gitdiff", _) => {
            return Ok(Some(Reference::GitDiff(match argument.map(first_word) {
                None | Some("unstaged") => Revision::Unstaged,
                Some("staged") => Revision::Staged,
                // An option could write a file, and `HEAD:path` names one past the gate.
                Some(it) if it.starts_with('-') || it.contains(':') || it.is_empty() => {
                    return Err(
                        "use #gitdiff, #gitdiff:staged or a revision, as in #gitdiff:main."
                            .to_owned(),
                    );
                }
                Some(it) => Revision::Named(it.to_owned()),
            })));
        }
        // As in CopilotChat.nvim.
        ("buffer", Some(it)) if it.starts_with("active") => return Ok(Some(Reference::Buffer)),
        ("buffer", _) => Reference::Buffer,
        ("buffers", _) => Reference::Buffers,
        ("selection", _) => Reference::Selection,
        ("diagnostics", _) => Reference::Diagnostics,
        ("quickfix", _) => Reference::Quickfix,
        ("terminal", _) => Reference::Terminal,
        _ => return Ok(None),
    };
    match argument {
        Some(_) => Err(format!("#{name} takes nothing after it. For a file, use #file:path.")),
        None => Ok(Some(reference)),
    }
}

/// Without the punctuation of the sentence around it.
fn first_word(text: &str) -> &str {
    let word = text.split(|it: char| it.is_whitespace() || it == ',').next().unwrap_or_default();
    word.trim_matches('`').trim_end_matches(['.', ';', ':', '?', '!', ')', ']', '`'])
}

fn readings(argument: &str) -> Result<Vec<FilePart>, String> {
    if let Some(quote) = argument.chars().next().filter(|c| "\"'`".contains(*c)) {
        let (path, after) = argument[1..].split_once(quote).ok_or("its quote is never closed.")?;
        let range = after.split(|c: char| !(c.is_ascii_digit() || ":-".contains(c))).next();
        return Ok(parts(&format!("{path}{}", range.unwrap_or_default().trim_end_matches(':'))));
    }
    let escaped = argument.replace("\\ ", "\0");
    let ends = escaped.match_indices(char::is_whitespace).map(|(at, _)| at).chain([escaped.len()]);
    let words = ends.take(MAX_PATH_WORDS).map(|end| escaped[..end].replace('\0', " "));
    let both = |path: String| {
        let bare = path.trim_end_matches(['.', ',', ';', ':', '?', '!', ')', ']']);
        let punctuated = if bare == path { Vec::new() } else { parts(&path) };
        parts(bare).into_iter().chain(punctuated)
    };
    Ok(words.flat_map(both).collect())
}

/// `a.rs:3-9` is lines of `a.rs`, or else a file of that very name.
fn parts(text: &str) -> Vec<FilePart> {
    let ranged = text.rsplit_once(':').and_then(|(path, range)| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let line = |number: &str| number.parse::<u32>().ok().map(|line| line as usize);
        Some(FilePart { path: path.to_owned(), lines: Some((line(first)?, line(last)?)) })
    });
    ranged.into_iter().chain([FilePart { path: text.to_owned(), lines: None }]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn first_reading(text: &str) -> (String, Option<(usize, usize)>) {
        let Ok([(_, Reference::File { readings, .. })]) = <[_; 1]>::try_from(find(text).unwrap())
        else {
            panic!("no file in {text}");
        };
        (readings[0].path.clone(), readings[0].lines)
    }

    #[test]
    fn other_words_and_code_stay_text() {
        for text in [
            "#include #123 #file #buffer_size a#buffer #{name} #buffer.lines #buffers[1]",
            "`#buffer` and ``#file:a``",
            "<div>\n```\n#buffer\n```",
            "~~~\n#gitdiff:x",
        ] {
            assert_eq!(find(text), Ok(Vec::new()), "{text}");
        }
    }

    #[test]
    fn a_near_miss_gets_a_hint_and_other_words_none() {
        for (text, name) in [
            ("#diagnostic", "diagnostics"),
            ("(#Buffer)", "buffer"),
            ("#diff", "gitdiff"),
            ("#flie:a", "file:"),
            ("#folder", "folder:"),
        ] {
            assert!(hints(text)[0].ends_with(&format!("#{name}?")), "{text}");
        }
        assert_eq!(
            hints("#include #if #123 #buffer #buffers[1] `#bufer` #section #define #main"),
            [""; 0]
        );
    }

    #[test]
    fn paths_may_be_quoted_escaped_or_braced() {
        for text in
            ["#file:\"a b\":2-3.", "(#file:a\\ b:2-3)", "#{file:a b:2-3}", "#file:`a b:2-3`"]
        {
            assert_eq!(first_reading(text), ("a b".to_owned(), Some((2, 3))), "{text}");
        }
        assert_eq!(first_reading("see #file:a.rs, then"), ("a.rs".to_owned(), None));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_read_and_none_inside_a_fence(
            text in "(#|file|:|buffer|[{}\"`\\\\ \n\u{a0}é1-]){0,30}",
        ) {
            let _ = find(&text);
            let fenced = format!("~~~\n{text}\n~~~");
            prop_assert_eq!(find(&fenced), Ok(Vec::new()));
        }
    }
}
