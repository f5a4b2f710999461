//! The functions, classes and imports of a text in any language, read from its keywords and
//! indentation. A parser would need a grammar for each language, and would fail on a fragment.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::indent::indentation;

const MAX_SIGNATURE_LINES: usize = 40;
const MAX_HEAD_BYTES: usize = 400;
const MAX_STRING_LINES: usize = 1000;

static BY_KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)^(?:(?:pub(?:\([\w\x20]*\))?|export|default|public|private|protected|internal|static|final
            |abstract|sealed|open|data|partial|override|suspend|inline|async|unsafe|const|extern(?:\x20"C")?
            |local|typedef|declare)\s+)*
        (?:(?:defp?|fn|func?|function[*!]?|sub|proc|macro_rules!)\s+
            (?:\((?:\w+\s+)?\*?(?<owner>\w+)[\w\[\],\x20]*\)\s*)?(?<function>[\w$][\w$.:\#]*[?!=]?)
        |(?:class|struct|enum|trait|interface|mod|module|defmodule|namespace|object|record|union|type)\s+
            (?<type>[\w.]+(?:::\w+)*)(?:$|\s*[:({<=\[]|\s+(?:extends|implements|struct|interface|do|where)\b))"#,
    )
});
static BY_ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)^(?:(?:export|const|let|var|local|public|private|static|readonly)\s+)*(?<name>[\w$.]+|(?u:'[^']+'))\s*
        (?::[\w\x20<>\[\],.|]+=|[:=])\s*(?:async\s+)?(?:function\b|(?:<[\w\x20,]+>)?\((?u:.*)\)(?u:.*)=>|\w+\s*=>)",
    )
});
/// As in C and Java, or a test such as `it("adds", () => {`.
static BY_SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)^(?:[\w<>\[\],.?:@&*\x20]*[\x20*&])?(?<name>[\w$~\#][\w$.:~]*)(?:<[\w\x20,]*>)?\x20?\(
        (?:(?<title>(?u:"[^"]*"|'[^']*')),)?"#,
    )
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)^(?:import\b|from\s+[\w.]+\s+import\b|(?:pub(?:\(\w+\))?\x20)?use\s+[\w\\:{]|using\s+[\w.]+;
        |\#\s*include\b|package\s+[\w.]+;?$|require(?:_relative)?\x20|(?:const|let|var|local)\s+[\w{},:\x20]+=\s*require\b)",
    )
});
const STATEMENTS: &str = "if else elif elseif for foreach while switch match catch try do return new throw \
    await go defer with case default function func synchronized";

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    /// The row of the first comment or decorator above it, or else its head.
    pub start: usize,
    /// The row that names it.
    pub head: usize,
    /// The row after its signature.
    pub body: usize,
    /// The row after it.
    pub end: usize,
    /// A class or the like, and not a function.
    pub is_type: bool,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// With `}`, `end` or the like.
    Marked,
    /// As in Python, where a fragment looks the same as the whole.
    Indentation,
    /// The text stops before it does.
    Missing,
}

impl Definition {
    pub fn contains(&self, row: usize) -> bool {
        (self.start..self.end).contains(&row)
    }

    pub fn encloses(&self, other: &Definition) -> bool {
        self.head < other.head && other.head < self.end
    }

    /// Without its owner.
    pub fn own_name(&self) -> &str {
        self.name.rsplit(['.', ':', '#', ' ']).next().unwrap_or(&self.name)
    }
}

/// In the order of their heads, so that each comes before those inside it.
pub fn definitions(lines: &[&str]) -> Vec<Definition> {
    let quoted = inside_strings(lines);
    let at = |head: usize| {
        let (name, is_type, body) = read_head(lines, head)?;
        let (end, ending) = extent(lines, &quoted, head, body);
        let is_attached = |row: &usize| is_comment(lines[*row]) || is_decorator(lines[*row]);
        let start = (0..head).rev().take_while(is_attached).last().unwrap_or(head);
        Some(Definition { name, start, head, body, end, is_type, ending })
    };
    (0..lines.len()).filter(|row| !quoted[*row]).filter_map(at).collect()
}

/// The definitions around a row, outermost first.
pub fn scopes(all: &[Definition], row: usize) -> impl DoubleEndedIterator<Item = &Definition> {
    all.iter().filter(move |it| it.contains(row))
}

/// The rows of each import that is not indented.
pub fn imports(lines: &[&str]) -> Vec<Range<usize>> {
    let rows =
        |row: usize| row..closing_row(lines, row, &['(', '{'], &[')', '}']).unwrap_or(row) + 1;
    (0..lines.len()).filter(|row| IMPORT.is_match(lines[*row].trim_end())).map(rows).collect()
}

pub fn is_comment(line: &str) -> bool {
    let line = line.trim();
    let is_spaced = |mark: &&str| {
        line.strip_prefix(mark).is_some_and(|it| it.is_empty() || it.starts_with([' ', '.', '…']))
    };
    ["//", "/*", "*/", "<!--", "{/*", "---", "##", ";;", "{#"].iter().any(|it| line.starts_with(it))
        || ["#", "#:", "--", "*", ";", "%", "(*"].iter().any(is_spaced)
}

pub fn is_decorator(line: &str) -> bool {
    let line = line.trim();
    line.starts_with("#[")
        || line.starts_with('@') && !line.contains(" = @") && !line.ends_with(['{', '}', ';'])
}

/// Whether the line ends a block.
pub fn is_closer(line: &str) -> bool {
    let line = line.trim();
    let after_end = line.strip_prefix("end");
    line.starts_with('}')
        || after_end.is_some_and(|it| {
            it.is_empty() || it.starts_with([')', ',', ';']) || it.starts_with("func")
        })
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}

/// The name, whether it is a type, and the row after the signature.
fn read_head(lines: &[&str], row: usize) -> Option<(String, bool, usize)> {
    let line = lines[row].trim();
    let starts_well = line.starts_with(|it: char| it.is_alphabetic() || "_$#~<@'".contains(it));
    if !starts_well || line.len() > MAX_HEAD_BYTES || is_comment(line) {
        return None;
    }
    let is_statement = |word: &str| STATEMENTS.split(' ').any(|it| it == word);
    let last = || closing_row(lines, row, &['('], &[')']);
    let returns_struct = line.contains("struct ") && line.contains('*') && line.contains('(');
    if line.starts_with("impl ") || line.starts_with("impl<") {
        return Some((line.trim_end_matches(['{', '}', ' ']).to_owned(), true, row + 1));
    } else if !returns_struct && let Some(found) = BY_KEYWORD.captures(line) {
        let name = found.name("function").or(found.name("type"))?.as_str().trim_end_matches(':');
        let owner = found.name("owner").map_or(String::new(), |it| format!("{}.", it.as_str()));
        return Some((owner + name, found.name("type").is_some(), last().unwrap_or(row) + 1));
    } else if (line.contains("function") || line.contains("=>"))
        && let Some(found) = BY_ASSIGNMENT.captures(line).filter(|it| !is_statement(&it["name"]))
    {
        return Some((found["name"].to_owned(), false, row + 1));
    }
    let first_word = line.split(|it: char| !it.is_alphanumeric() && it != '_').next()?;
    let found = (line.contains('(') && !is_statement(first_word))
        .then(|| BY_SIGNATURE.captures(line))??;
    let takes_function = ["function", "=>", "func(", "->", "(|"].iter().any(|it| line.contains(it));
    if let Some(title) = found.name("title") {
        let name = format!("{}({})", &found["name"], title.as_str());
        let is_group = ["describe", "context", "suite"].contains(&&found["name"]);
        let opens_body = takes_function && (line.ends_with('{') || line.ends_with("function()"));
        return opens_body.then_some((name, is_group, row + 1));
    }
    let last = last()?;
    let brace =
        (last..lines.len().min(last + 2)).find(|it| lines[*it].trim_end().ends_with('{'))?;
    let rest = lines[brace].trim();
    let is_definition = brace == last && !rest.starts_with('}') && !rest.ends_with("=> {")
        || rest == "{"
        || rest.starts_with("throws ");
    is_definition.then(|| (found["name"].to_owned(), false, brace + 1))
}

/// The row on which the brackets that are opened on this one are all closed.
fn closing_row(lines: &[&str], row: usize, opening: &[char], closing: &[char]) -> Option<usize> {
    let mut depth = 0;
    (row..lines.len().min(row + MAX_SIGNATURE_LINES)).find(|row| {
        depth += lines[*row].matches(opening).count() as isize;
        depth -= lines[*row].matches(closing).count() as isize;
        depth <= 0
    })
}

fn extent(lines: &[&str], quoted: &[bool], head: usize, body: usize) -> (usize, Ending) {
    let depth = indentation(lines[head]).len();
    let signature = lines[body - 1].split("  #").next().unwrap_or_default().trim_end();
    if [";", "}", "},", " end", " end,", ": ..."].iter().any(|it| signature.ends_with(it)) {
        return (body, Ending::Marked);
    }
    let is_python = signature.ends_with(':');
    let mut end = body;
    for (row, line) in lines.iter().enumerate().skip(body) {
        let text = line.trim();
        let own = indentation(line).len();
        let is_label = || text.strip_suffix(':').is_some_and(|it| !is_python && !it.contains(' '));
        let goes_on = || {
            text.starts_with([')', ']', '>', '{'])
                || is_closer(text) && text.ends_with('{')
                || !is_python
                    && ["where", "rescue", "ensure", "else"].iter().any(|it| text.starts_with(it))
        };
        if quoted[row] || !text.is_empty() && (own > depth || own == depth && goes_on()) {
            end = row + 1;
        } else if own == depth && is_closer(text) {
            return (row + 1, Ending::Marked);
        } else if !(text.is_empty()
            || is_comment(text)
            || !is_python && text.starts_with('#')
            || is_label())
        {
            break;
        }
    }
    let is_statement =
        !signature.ends_with('{') && signature.contains('=') && lines[end - 1].ends_with(';');
    let ending = match (is_python && end > body, is_statement) {
        (true, _) => Ending::Indentation,
        (_, true) => Ending::Marked,
        _ => Ending::Missing,
    };
    (end, ending)
}

/// Whether each line starts inside a string of several lines, whose indentation means nothing.
fn inside_strings(lines: &[&str]) -> Vec<bool> {
    const QUOTES: [(&str, &str); 5] =
        [("\"\"\"", "\"\"\""), ("'''", "'''"), ("r#\"", "\"#"), ("[[", "]]"), ("`", "`")];
    let mut quoted = vec![false; lines.len()];
    let mut row = 0;
    while let Some(line) = lines.get(row) {
        let is_open = |(opening, closing): &&(&str, &str)| match line.rsplit_once(opening) {
            Some((before, _)) if *opening == "`" => {
                line.matches('`').count() % 2 == 1 && !before.contains(['"', '\''])
            }
            Some(_) if opening == closing => line.matches(opening).count() % 2 == 1,
            Some((_, rest)) => !rest.contains(closing) && (*opening != "[[" || !rest.contains(']')),
            None => false,
        };
        let may_open = line.contains(['"', '\'', '[', '`']) && !is_comment(line);
        let closing = QUOTES.iter().filter(|_| may_open).find(is_open).map(|it| it.1);
        let mut later = row + 1..lines.len().min(row + MAX_STRING_LINES);
        let last = closing.and_then(|it| later.find(|row| lines[*row].contains(it))).unwrap_or(row);
        quoted[row + 1..last + 1].fill(true);
        row = last + 1;
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_found_in_each_style() {
        for (text, expected) in [
            (
                "@cached\nclass A(B):\n    def f(\n        self,\n    ):\n        x = '''\nraw\n'''\n\n    def g(self):\n        pass\n\nx = 1",
                "A 0-11, f 2-8, g 9-11",
            ),
            (
                "/// Doc.\nimpl<T> A for B {\n    pub(crate) async fn f()\n    where\n        T: C,\n    {\n        if x() {\n        }\n    }\n}",
                "impl<T> A for B 0-10, f 2-9",
            ),
            (
                "func (s *Server) Run(a int) (b, error) {\n\tgo func() {\n\t}()\n}\ntype T struct {\n}",
                "Server.Run 0-4, T 4-6",
            ),
            (
                "local function f()\nend\nM.g = function(a)\n  h(function()\n  end)\nend",
                "f 0-2, M.g 2-6",
            ),
            (
                "static struct point *make(int a,\n    int b)\n{\n#ifdef X\n  while (a) {\n  }\ndone:\n  f(a);\n}",
                "make 0-9",
            ),
            (
                "export const f = async (a) => {\n  it('adds', () => {\n  })\n}\nclass A {\n  get(a) {\n  }\n}",
                "f 0-4, it('adds') 1-3, A 4-8, get 5-7",
            ),
            (
                "module A\n  def self.ok?\n    1\n  rescue B\n    2\n  end\nend",
                "A 0-7, self.ok? 1-6",
            ),
        ] {
            let found = definitions(&text.lines().collect::<Vec<_>>());
            let found: Vec<_> =
                found.iter().map(|it| format!("{} {}-{}", it.name, it.start, it.end)).collect();
            assert_eq!(found.join(", "), expected);
        }
    }
}
