//! Where the code blocks of a Markdown text start and end.
//!
//! Models put a fence inside a block without making the outer one longer. By the letter of Markdown
//! that ends the block, so such fences are disarmed before the text is parsed.

use std::borrow::Cow;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::languages;

struct Fence<'a> {
    line: usize,
    depth: usize,
    marks: &'a str,
    label: &'a str,
}

/// The indexes of the lines that would end a block, but belong to one inside it.
pub fn inner_fences(text: &str) -> Vec<usize> {
    let all: Vec<_> = text.split('\n').enumerate().filter_map(Fence::read).collect();
    let mut inner = Vec::new();
    let mut rest = &all[..];
    while let [outer, later @ ..] = rest {
        let is_rival =
            |it: &&Fence| it.marks.starts_with(outer.marks) && it.depth < outer.depth + 4;
        let rivals = later.iter().filter(is_rival);
        let Some(first_end) = rivals.clone().find(|it| it.label.is_empty()) else { break };
        let end = nested_end(outer, rivals.clone()).unwrap_or(first_end).line;
        inner.extend(rivals.map(|it| it.line).take_while(|it| *it < end));
        rest = &later[later.partition_point(|it| it.line <= end)..];
    }
    inner
}

/// The line as text that is no fence, at the same length.
pub fn disarm(line: &str) -> String {
    line.replace(['`', '~'], "'")
}

/// The text with every inner fence disarmed. Each byte keeps its offset.
pub fn disarmed(text: &str) -> Cow<'_, str> {
    let inner = inner_fences(text);
    if inner.is_empty() {
        return text.into();
    }
    let line = |(index, line): (usize, &str)| match inner.binary_search(&index) {
        Ok(_) => disarm(line),
        Err(_) => line.to_owned(),
    };
    text.split_inclusive('\n').enumerate().map(line).collect()
}

/// The fence that would close a text which ends inside a code block. Without it, whatever reads
/// the chat as one document takes all that follows for code.
pub fn missing_fence(text: &str) -> Option<String> {
    let followed = format!("{}\n\nnext", disarmed(text));
    let (_, block) = Parser::new(&followed).into_offset_iter().find(|(event, range)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
            && range.end == followed.len()
    })?;
    Some(followed[block].chars().take_while(|c| "`~".contains(*c)).collect())
}

/// The fence that ends `outer` if those before it come in pairs. Only in Markdown may a pair have no label.
fn nested_end<'a>(
    outer: &Fence,
    mut later: impl Iterator<Item = &'a Fence<'a>>,
) -> Option<&'a Fence<'a>> {
    let mut end = None;
    while let Some(opening) = later.next() {
        if opening.label.is_empty() {
            end = Some(opening);
            if !languages::is_markdown(outer.label) {
                break;
            }
        }
        if later.next().is_none_or(|closing| !closing.label.is_empty()) {
            break;
        }
    }
    end
}

impl<'a> Fence<'a> {
    fn read((line, text): (usize, &'a str)) -> Option<Self> {
        let start = text.trim_start();
        let mark = ["```", "~~~"].into_iter().find(|it| start.starts_with(it))?.chars().next()?;
        let (marks, info) = start.split_at(start.len() - start.trim_start_matches(mark).len());
        let label = info.trim().split([' ', ':']).next()?;
        (!info.contains('`')).then_some(Fence {
            line,
            depth: text.len() - start.len(),
            marks,
            label,
        })
    }
}
