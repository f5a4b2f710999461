//! The lines by which a model says "the code here stays as it is".

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{BlockLine, Kind};
use crate::edit::indent::indentation;
use crate::edit::outline::is_comment;

/// A longer comment says more than that.
const MAX_WORDS: usize = 14;

static WORDING: LazyLock<Regex> = LazyLock::new(|| {
    let source = r"(?xi-u)\b(?:
        (?:existing|remaining|previous|original|other|more|same|earlier|old)\s+(?:\w+\s+)?
            (?:code|methods|functions|fields|imports|logic|implementation|tests|lines|cases|contents?|body|members
            |properties|helpers|setup|stuff)\b
        |rest\s+of\s+(?:the\s+|your\s+)?(?:code|file|class|function|method|impl|module|body|logic|test)
        |unchanged|unmodified|untouched|everything\s+else|not\s+shown|\bas[\s-]is\b|code\s+remains|omitted|elided|^snip$|^truncated$|for\s+brevity|^no\s+changes?\b|^etc\b
        |\bas\s+(?:before|it\s+was)\b|(?:stays?|remains?)\s+(?:the\s+same|as\b)|goes\s+here|and\s+so\s+on$)";
    Regex::new(source).expect("it is valid")
});
/// As in `fn f() { ... }`, `def f(): ...` and `f() { /* unchanged */ }`.
static FOLDED_BODY: LazyLock<Regex> = LazyLock::new(|| {
    let source = r"(?x)^(.*\S\s*\{)\s*(\.\.\.|…|/\*.*\*/)\s*(\}[,;)]*)\s*$
        |^(\s*(?:async\ def|def|class)\ .*:)\s+(\.\.\..*|….*|\#.*)$
        |^(.*function.*\))\s+(\.\.\.|…)\s+(end[,)]*)\s*$";
    Regex::new(source).expect("it is valid")
});

/// Gives each line of a block its kind. A line that the file has is code, whatever it says.
pub fn classify(block: &[&str], file: &[&str]) -> Vec<BlockLine> {
    let known: HashSet<_> = file.iter().map(|it| it.trim()).collect();
    let lines: Vec<_> = block.iter().flat_map(|line| unfold(line, file, &known)).collect();
    let is_new_comment =
        |row: usize| lines.get(row).is_some_and(|it| is_comment(it) && !known.contains(it.trim()));
    let kind = |row: usize| {
        let line = lines[row].trim();
        let above = lines[..row].last().map(|it| it.trim());
        let follows_same_line =
            || file.windows(2).any(|it| Some(it[0].trim()) == above && it[1].trim() == line);
        let has_neighbour = is_new_comment(row + 1) || row > 0 && is_new_comment(row - 1);
        let stands_alone = is_new_comment(row) && !has_neighbour && !is_documentation(line);
        let precedes_deeper = || {
            lines
                .get(row + 1)
                .is_some_and(|it| indentation(it).len() > indentation(&lines[row]).len())
        };
        let repeats = || lines.iter().filter(|it| it.trim() == line).count() > 1;
        match by_wording(line) {
            Some(Kind::Elision) if !known.contains(line) || !follows_same_line() => Kind::Elision,
            Some(Kind::Worded) if stands_alone || !is_comment(line) && !known.contains(line) => {
                Kind::Worded
            }
            // No code ends with a comment, or starts with one that is shallower than itself.
            _ if stands_alone
                && (row + 1 == lines.len() && row > 0
                    || row == 0 && precedes_deeper()
                    || repeats()) =>
            {
                Kind::Worded
            }
            _ if stands_alone => Kind::Comment,
            _ => Kind::Code,
        }
    };
    (0..lines.len()).map(|row| BlockLine::new(&lines[row], kind(row))).collect()
}

fn is_documentation(line: &str) -> bool {
    ["///", "//!", "/**", "*", "---", "#:", "##"].iter().any(|it| line.starts_with(it))
}

fn by_wording(line: &str) -> Option<Kind> {
    let is_dressing = |it: char| it.is_whitespace() || "/*#-<!>;%{}()[]\",".contains(it);
    let has_dots = |it: &str| ["...", "…", "⋮", ". . ."].iter().any(|dots| it.starts_with(dots));
    let after_stub =
        ["pass", "..."].iter().find_map(|it| line.strip_prefix(it).filter(|it| is_comment(it)));
    let words = after_stub.unwrap_or(line).trim_matches(is_dressing);
    let is_aside =
        line.starts_with(['(', '[', '<']) && !words.contains(['(', '"', '\'', '=', ',', '_', '>']);
    let is_remark = is_comment(line)
        || after_stub.is_some()
        || is_aside
        || line.starts_with("\" ") && !line[1..].contains('"');
    // `...rest` spreads an object, and `... x = 1` goes on with a doctest.
    let is_bare = has_dots(line)
        && (!words.contains(char::is_alphanumeric) && !line.contains([')', '}', ']'])
            || line.trim_start_matches(['.', '…']).starts_with(' ')
                && (WORDING.is_match(words)
                    || has_dots(&line[line.floor_char_boundary(line.len() - 3)..])));
    if words.split_whitespace().count() > MAX_WORDS
        || is_documentation(line) && !line.starts_with("/** ..")
    {
        None
    } else if is_bare || is_remark && has_dots(words) {
        Some(Kind::Elision)
    } else {
        let trails_off = is_comment(line) && (words.ends_with("...") || words.ends_with('…'));
        (is_remark && (trails_off || WORDING.is_match(words))).then_some(Kind::Worded)
    }
}

/// What is elided within a line gets a line of its own.
fn unfold(line: &str, file: &[&str], known: &HashSet<&str>) -> Vec<String> {
    if !line.contains(['.', '…', '*', '#']) || known.contains(line.trim()) {
        return vec![line.to_owned()];
    }
    let margin = indentation(line);
    let elision = format!("{margin}    // ...");
    let found = FOLDED_BODY.captures(line);
    let parts: Vec<_> =
        found.iter().flat_map(|it| it.iter().skip(1).flatten()).map(|it| it.as_str()).collect();
    let (head, closer) = match parts[..] {
        [head, body, ref closer @ ..] if by_wording(body).is_some() => (head, Some(closer)),
        _ => (line, None),
    };
    // As in `def send(self, ...):`.
    let signature = head.split_once("...)").and_then(|(start, _)| {
        let start = start.trim().trim_end_matches(',');
        let mut same = file
            .iter()
            .map(|it| it.trim())
            .filter(|it| it.starts_with(start) && !it.contains("...") && start.contains(' '));
        same.next().filter(|_| same.next().is_none() && !is_comment(head))
    });
    let head = signature.map_or(head.to_owned(), |it| format!("{margin}{it}"));
    match closer {
        Some(closer) if known.contains(head.trim()) => [head, elision]
            .into_iter()
            .chain(closer.iter().map(|it| format!("{margin}{it}")))
            .collect(),
        None if signature.is_some_and(|it| it.ends_with(['(', ','])) => vec![head, elision],
        None => vec![head],
        Some(_) => vec![line.to_owned()],
    }
}
