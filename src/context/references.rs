//! Finds `#references` in a prompt. Other `#words`, and anything in code, are just text.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// A path with spaces and no quotes may have this many words.
const MAX_PATH_WORDS: usize = 8;

#[derive(Debug, PartialEq)]
pub enum Reference {
    Buffer,
    Buffers,
    Selection,
    Diagnostics,
    Quickfix,
    Terminal,
    GitDiff {
        staged: bool,
    },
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

/// Returns each reference with its first word, by which a message can name it.
pub fn find(text: &str) -> Result<Vec<(&str, Reference)>, String> {
    let code = code_ranges(text);
    let mut found = Vec::new();
    for (at, _) in text.match_indices('#') {
        let starts_word =
            text[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || "([,".contains(c));
        let in_code =
            code.get(code.partition_point(|it| it.end <= at)).is_some_and(|it| it.start <= at);
        if starts_word && !in_code {
            // No reference is longer, and this keeps a prompt full of `#` from taking quadratic time.
            let rest = &text[at..text.floor_char_boundary(at + 4096)];
            let line = rest.lines().next().unwrap_or_default();
            let word = line.split_whitespace().next().unwrap_or_default();
            let reference = read(&line[1..]).map_err(|problem| format!("{word}: {problem}"))?;
            found.extend(reference.map(|reference| (word, reference)));
        }
    }
    Ok(found)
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
        ("file" | "secret", Some(argument)) => {
            let readings = if braced.is_some() { parts(argument) } else { readings(argument)? };
            return Ok(Some(Reference::File { readings, secret: name == "secret" }));
        }
        ("file" | "secret", None) if rest.starts_with(':') => {
            return Err("put a path right after the colon.".to_owned());
        }
        ("gitdiff", _) => match argument.map(|it| it.split(|c| !is_name(c)).next()) {
            None | Some(Some("unstaged")) => return Ok(Some(Reference::GitDiff { staged: false })),
            Some(Some("staged")) => return Ok(Some(Reference::GitDiff { staged: true })),
            _ => return Err("use #gitdiff or #gitdiff:staged.".to_owned()),
        },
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
