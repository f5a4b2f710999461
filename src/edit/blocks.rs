//! The code blocks of an answer, with the files that it names for them.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::outline::is_comment;
use super::place::diffs;
use super::{fences, languages};

/// The words that may stand beside a path without making a sentence of it.
const CAPTIONS: &str =
    "file filepath filename path new in at create update updated modified add to edit";

const COMMANDS: &str =
    "$,cargo,cd,git,go run,go test,make,npm,npx,pip,pnpm,pytest,python,python3,uv,yarn";

/// A line of these words alone leads from a block of old code to its replacement.
const CONNECTIVES: &str = "with to by into after becomes new fixed should be it this that the following \
    code version one line lines replace change and use instead";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The lines of the text that it takes, with its fences.
    pub lines: Range<usize>,
    /// In lower case, and empty if it has none.
    pub language: String,
    pub code: String,
    pub is_closed: bool,
    pub path: Option<NamedPath>,
    /// Its first line, if that only names the file. It is not part of `code`.
    pub caption: Option<String>,
    /// The code of the block before it, if the answer says that it replaces that.
    pub replaces: Option<String>,
    /// Set for a diff, or a search and replacement.
    pub changes: Option<Vec<diffs::Change>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedPath {
    pub name: String,
    /// A sentence mentions it, perhaps for another reason.
    pub is_mention: bool,
}

/// A diff of several files gives a block for each.
pub fn blocks(text: &str) -> Vec<Block> {
    let source = fences::disarmed(text);
    let ends: Vec<_> = text.match_indices('\n').map(|it| it.0).collect();
    let line_at = |offset: usize| ends.partition_point(|it| *it < offset);
    let mut all: Vec<Block> = Vec::new();
    let mut open: Option<(String, String)> = None;
    let mut prose_start = 0;
    for (event, range) in Parser::new(&source).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                open = Some((info.to_string(), String::new()))
            }
            // The parser makes up the blanks for half a tab.
            (Event::Text(own), Some((_, code))) => {
                *code += if own.len() == range.len() { &text[range] } else { &own }
            }
            (Event::End(TagEnd::CodeBlock), Some((info, code))) => {
                let lines = line_at(range.start)..line_at(range.end - 1) + 1;
                let is_closed = lines.len() == code.lines().count() + 2;
                let prose = &text[prose_start.min(range.start)..range.start];
                let mut block = Block { lines, is_closed, ..read(info, code, prose) };
                if let Some(old) = all.last().filter(|_| is_connective(prose)) {
                    block.replaces = Some(old.code.clone());
                    block.path = block.path.or(old.path.clone());
                }
                all.extend(split(block));
                prose_start = range.end;
                open = None;
            }
            _ => {}
        }
    }
    all
}

impl Block {
    /// Whether it has no label, and is plainly for a shell.
    pub fn is_command(&self) -> bool {
        let starts = |line: &str| {
            COMMANDS.split(',').any(|it| {
                line.strip_prefix(it).is_some_and(|rest| {
                    rest.is_empty() || rest.starts_with(' ') && !rest.starts_with(" =")
                })
            })
        };
        languages::is_plain(&self.language)
            && self.changes.is_none()
            && self.code.lines().next().is_some_and(starts)
    }

    /// With its caption, if the file starts with that very line.
    pub fn code_for(&self, text: &str) -> String {
        match self.caption.as_ref().filter(|it| text.lines().next() == Some(it)) {
            Some(caption) => format!("{caption}\n{}", self.code),
            None => self.code.clone(),
        }
    }
}

fn read(info: &str, code: &str, prose: &str) -> Block {
    let mut words = info
        .split(|it: char| it.is_whitespace() || ":=,{}()\"'".contains(it))
        .filter(|it| !it.is_empty());
    let in_fence =
        words.clone().find(|it| is_path(it) && !(it.starts_with('.') && info.starts_with('{')));
    let label = words.next().filter(|it| Some(*it) != in_fence && it.parse::<u32>().is_err());
    let language = label
        .map(|it| it.trim_start_matches('.').to_lowercase())
        .or(in_fence.map(languages::of_path))
        .unwrap_or_default();

    let code = code.replace("\r\n", "\n");
    let (first, rest) = code.split_once('\n').unwrap_or((&code, ""));
    let suits = |path: &&str| languages::suits(&language, path, "");
    // A shell block may hold the commands for a script that the text above names.
    let is_shell = languages::suits(&language, "a.sh", "") && !languages::is_plain(&language);
    let in_comment = is_comment(first).then(|| caption(first)).flatten().filter(suits);
    let mut above = prose.lines().rev().skip_while(|it| !it.contains(char::is_alphanumeric));
    let heading = above.clone().find(|it| it.trim_start().starts_with(['#', '*']));
    let sentence: Vec<_> = above.clone().take_while(|it| !it.trim().is_empty()).collect();
    let captions =
        [above.next().and_then(caption), heading.and_then(caption)].map(|it| it.filter(suits));
    let mentioned =
        |line: &&'_ str| mentions(line).rfind(|it| suits(it) && !is_shell).map(String::from);
    let mention = sentence.iter().chain(&heading).find_map(mentioned);
    let certain = in_fence
        .or(in_comment)
        .or(captions[0])
        .or(captions[1].filter(|_| !is_shell && sentence.iter().all(|it| mentioned(it).is_none())));
    let path = certain.map(|it| (it.to_owned(), false)).or(mention.map(|it| (it, true)));
    Block {
        code: if in_comment.is_some() { rest } else { &code }.trim_end_matches('\n').to_owned(),
        caption: in_comment.map(|_| first.to_owned()),
        path: path.map(|(name, is_mention)| NamedPath { name, is_mention }),
        language,
        ..Block::default()
    }
}

fn is_connective(prose: &str) -> bool {
    let prose = prose.to_lowercase();
    let words: Vec<_> =
        prose.split(|it: char| !it.is_alphabetic()).filter(|it| !it.is_empty()).collect();
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|it| it == word);
    words.iter().all(|it| is_among(CONNECTIVES, it))
        && words.iter().any(|it| is_among("with to by into becomes new fixed be instead", it))
        || words == ["after"]
}

fn split(block: Block) -> Vec<Block> {
    let is_labelled = ["diff", "patch", "udiff"].contains(&&*block.language);
    let is_prose =
        languages::is_markdown(&block.language) && !block.code.contains("<<<<<<< SEARCH");
    let sections = diffs::read(&block.code, is_labelled).filter(|_| !is_prose);
    let Some(mut sections) = sections else { return vec![block] };
    sections.extend(sections.is_empty().then(Default::default));
    let section = |(name, changes): (Option<String>, _)| Block {
        path: name.map(|name| NamedPath { name, is_mention: false }).or(block.path.clone()),
        changes: Some(changes),
        ..block.clone()
    };
    sections.into_iter().map(section).collect()
}

/// The path in a line that says nothing else, such as `### src/a.rs (new)` or `// File: a.rs`.
fn caption(line: &str) -> Option<&str> {
    let line = line.split(" (").next()?.split(" - ").next()?.split(" — ").next()?;
    let is_filler = |it: &&str| {
        !it.contains(char::is_alphabetic)
            || CAPTIONS.split(' ').any(|word| it.eq_ignore_ascii_case(word))
    };
    let mut words = line.split_whitespace().map(undressed).filter(|it| !is_filler(it));
    words.next().filter(|it| is_path(it) && words.next().is_none())
}

/// A name with no folder counts only as code, since `Node.js` is no file.
fn mentions(line: &str) -> impl DoubleEndedIterator<Item = &str> {
    let marked = line
        .split_whitespace()
        .filter(|it| it.contains(['`', '/', '*', '_']) || it.starts_with(char::is_lowercase));
    marked.map(undressed).filter(|it| is_path(it))
}

/// Without Markdown, punctuation and a line number.
fn undressed(word: &str) -> &str {
    let word = word.split("](").next().unwrap_or(word);
    let word = word
        .trim_start_matches(['`', '*', '"', '\'', '(', '['])
        .trim_end_matches(|it: char| "`*\"')].,:;".contains(it));
    word.split_once([':', '#'])
        .filter(|it| it.1.starts_with(|c: char| c.is_ascii_digit() || c == 'L'))
        .map_or(word, |it| it.0)
}

fn is_path(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or_default();
    let extension = languages::of_path(name);
    let has_extension =
        name.contains('.') && extension.starts_with(char::is_alphabetic) && extension.len() < 12;
    let is_usual = ["Makefile", "Dockerfile", "Gemfile", "Rakefile", ".gitignore"].contains(&name);
    word.chars().all(|it| it.is_alphanumeric() || "/._-@+~[]$".contains(it))
        && (is_usual || has_extension && (word.contains('/') || languages::is_known(&extension)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_read_wherever_models_write_it() {
        for (answer, expected) in [
            ("```python:src/a.py\nx\n```", "src/a.py"),
            ("```python title=\"src/a.py\"\nx\n```", "src/a.py"),
            ("```12:15:src/a.py\nx\n```", "src/a.py"),
            ("### 2. `src/a.py` (new)\n\nIt needs:\n\n```python\nx\n```", "src/a.py"),
            ("**File: src/a.py:12**\n```py\nx\n```", "src/a.py"),
            ("```python\n# filepath: src/a.py\nx\n```", "src/a.py"),
            ("1. In `a.py`, as `b.json` says:\n   ```python\n   x\n   ```", "a.py?"),
            ("With Node.js, call `os.path`:\n```js\nx\n```", ""),
            ("Run `tests/a.py`:\n```bash\nx\n```", ""),
            ("```{.python}\nx\n```", ""),
        ] {
            let [block] = &blocks(answer)[..] else { panic!("{answer}") };
            let path =
                block.path.iter().map(|it| it.name.clone() + if it.is_mention { "?" } else { "" });
            assert_eq!((&*path.collect::<String>(), &*block.code), (expected, "x"), "{answer}");
        }
    }

    #[test]
    fn a_fence_inside_a_block_does_not_end_it() {
        for (answer, expected) in [
            ("```md\na\n```sh\nb\n```\nc\n```\nd", &["a\n```sh\nb\n```\nc"][..]),
            ("```markdown\na\n```\nb\n```\nc\n```", &["a\n```\nb\n```\nc"]),
            ("```md\na\n```\nRun:\n```sh\nb\n```", &["a", "b"]),
            ("```\na\n```\nor\n```\nb\n```", &["a", "b"]),
        ] {
            assert_eq!(blocks(answer).iter().map(|it| &it.code).collect::<Vec<_>>(), expected);
            assert_eq!(fences::missing_fence(answer), None);
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_block_is_closed_only_by_its_own_fence(code in "[a-zé](\n|\n```\n|\n~~~\n|[ a#*]){0,6}[a-z]", before in "([a*#]{1,4}\n\n){0,2}") {
            let read = |text: &str| blocks(text).into_iter().map(|it| (it.code, it.is_closed)).collect::<Vec<_>>();
            let open = format!("{before}````lua\n{code}");
            assert_eq!((fences::missing_fence(&open).as_deref(), read(&open)), (Some("````"), vec![(code.clone(), false)]));
            assert_eq!(read(&format!("{open}\n````\n{before}")), [(code, true)]);
        }
    }
}
