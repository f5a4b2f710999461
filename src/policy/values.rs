//! The values that secret files and variables hold, and masking them wherever a text repeats them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;

use super::holds_private_key;

/// The CLI masks what looks like a token in the same way.
pub const MASK: &str = "******";

const SECRET_WORDS: [&str; 7] =
    ["token", "secret", "password", "passwd", "passphrase", "credential", "key"];
const SHORT_SECRET_WORDS: [&str; 7] = ["pass", "pwd", "auth", "pat", "salt", "dsn", "credentials"];
/// As in `TOKEN_URL`.
const ABOUT_A_SECRET: [&str; 14] = [
    "url", "uri", "path", "file", "dir", "host", "name", "id", "type", "user", "sock", "command",
    "endpoint", "length",
];
const PLACEHOLDERS: [&str; 20] = [
    "true",
    "false",
    "null",
    "none",
    "localhost",
    "127.0.0.1",
    "0.0.0.0",
    "development",
    "production",
    "test",
    "debug",
    "info",
    "password",
    "secret",
    "changeme",
    "example",
    "postgres",
    "admin",
    "root",
    "local",
];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|([^\s{\["'].*?)(?:\s+#.*)?,?$)"#,
    )
});
/// In an address, and as `.netrc` and `.pgpass` have it.
static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"://[^/\s:@]*:([^/\s@]+)@|://([\w-]{20,})@|\bpassword\s+([^\s=:]\S*)|^[^:\s]+:[\d*]+:[^:]+:[^:]+:(.+)$",
    )
});
static WORD: LazyLock<Regex> = LazyLock::new(|| regex("[A-Z]?[a-z]+|[A-Z]+"));
static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|\z)"));

/// Where a value is taken for a secret. The more ordinary it looks, the fewer places.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Strength {
    /// In output, with the rest of its line.
    InItsLine,
    InOutput,
    /// In source files too.
    Anywhere,
}

#[derive(Clone, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub struct Value {
    text: String,
    pub strength: Strength,
    /// The part of `text` that is masked.
    hidden: (usize, usize),
}

/// Each value, with the files and variables that hold it.
pub struct Values {
    all: Vec<(Value, BTreeSet<String>)>,
    finder: Option<AhoCorasick>,
}

pub fn of_file(text: &str) -> Vec<Value> {
    let mut found = Vec::new();
    for line in text.lines().map(str::trim).filter(|it| !it.starts_with("-----")) {
        found.extend(passwords(line));
        let is_token = line
            .trim_end_matches('=')
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "+/_.-".contains(it));
        if is_token {
            found.extend(graded("", line, line, 0));
            continue;
        }
        for pair in PAIR.captures_iter(line) {
            let value = pair.iter().skip(2).flatten().next().expect("one of them matches");
            found.extend(graded(&pair[1], value.as_str(), line, value.start()));
        }
    }
    found
}

pub fn of_variable(name: &str, value: &str) -> Vec<Value> {
    let own = graded(name, value, value, 0)
        .filter(|it| is_secret_name(name) && it.strength > Strength::InItsLine);
    own.into_iter().chain(passwords(value)).collect()
}

fn passwords(line: &str) -> impl Iterator<Item = Value> {
    let password = |found: regex::Captures| {
        let value = found.iter().skip(1).flatten().next()?;
        graded("password", value.as_str(), line, value.start())
    };
    PASSWORD.captures_iter(line).filter_map(password)
}

fn is_secret_name(name: &str) -> bool {
    let words: Vec<_> = WORD.find_iter(name).map(|it| it.as_str().to_lowercase()).collect();
    let is_secret = |word: &String| {
        SECRET_WORDS.iter().any(|it| word.ends_with(it)) || SHORT_SECRET_WORDS.contains(&&**word)
    };
    words.iter().any(is_secret) && words.last().is_some_and(|it| !ABOUT_A_SECRET.contains(&&**it))
}

/// `value` starts at byte `at` of `line`. None if it tells nothing.
fn graded(name: &str, value: &str, line: &str, at: usize) -> Option<Value> {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let (has_digit, has_letter) = (has(u8::is_ascii_digit), has(u8::is_ascii_alphabetic));
    let is_reference = value.starts_with(['/', '~', '<'])
        || ["./", "${", "$("].iter().any(|it| value.starts_with(it));
    let is_word = value.len() < 10 && value.bytes().all(|it| it.is_ascii_lowercase());
    let is_random = has_digit && has_letter && !value.contains([' ', ':', '@']);
    let strength = match value.len() {
        _ if value.len() < 4 || is_reference || PLACEHOLDERS.contains(&&*value.to_lowercase()) => {
            return None;
        }
        6.. if is_secret_name(name) && (is_word || !has_letter) => Strength::InOutput,
        6.. if is_secret_name(name) => Strength::Anywhere,
        ..6 if !has_letter => return None,
        20.. if is_random && !value.contains('.') || name.is_empty() => Strength::Anywhere,
        10.. if is_random => Strength::InOutput,
        _ => {
            return Some(Value {
                text: line.to_owned(),
                strength: Strength::InItsLine,
                hidden: (at, at + value.len()),
            });
        }
    };
    Some(Value { text: value.to_owned(), strength, hidden: (0, value.len()) })
}

impl Values {
    pub fn new(all: &BTreeMap<Value, BTreeSet<String>>) -> Self {
        let all: Vec<_> = all.clone().into_iter().collect();
        let finder =
            AhoCorasick::new(all.iter().map(|it| &it.0.text)).ok().filter(|_| !all.is_empty());
        Values { all, finder }
    }

    /// Returns the text, and whose values were masked. Those of `allowed` sources stay.
    pub fn mask(
        &self,
        text: &str,
        least: Strength,
        allowed: &[String],
    ) -> (String, BTreeSet<String>) {
        let (mut ranges, mut sources) = (Vec::<Range<usize>>::new(), BTreeSet::new());
        for found in self.finder.iter().flat_map(|it| it.find_overlapping_iter(text)) {
            let (value, holders) = &self.all[found.pattern()];
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            let stands_alone = match value.strength {
                Strength::Anywhere if value.text.len() >= 12 => true,
                Strength::InItsLine
                    if !after.trim_start_matches(['\r', ' ']).starts_with(['\n', '\x1b'])
                        && !after.is_empty() =>
                {
                    false
                }
                _ => {
                    !before.ends_with(char::is_alphanumeric)
                        && !after.starts_with(char::is_alphanumeric)
                }
            };
            if value.strength >= least
                && stands_alone
                && !allowed.iter().any(|it| holders.contains(it))
            {
                ranges.push(found.start() + value.hidden.0..found.start() + value.hidden.1);
                sources.extend(holders.first().cloned());
            }
        }
        if allowed.is_empty() && text.contains("PRIVATE KEY") {
            for key in KEY.captures_iter(text).filter(|it| holds_private_key(&it[0])) {
                ranges.extend(key.get(1).map(|it| it.range()));
                sources.insert("a private key".to_owned());
            }
        }
        ranges.sort_by_key(|it| it.start);
        let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
        for range in ranges {
            if range.start >= copied {
                masked += &text[copied..range.start];
                masked += &blanked(&text[range.clone()]);
            } else if range.end > copied {
                masked += &blanked(&text[copied..range.end]).replacen(MASK, "", 1);
            }
            copied = copied.max(range.end);
        }
        (masked + &text[copied..], sources)
    }
}

/// A mask for each line, so that the lines after it keep their numbers.
pub fn blanked(text: &str) -> String {
    text.split('\n')
        .map(|line| if line.is_empty() { "" } else { MASK })
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\
        export API_KEY='sk-live-1234'\nDEBUG=true\nPORT=8080\nAPP=shop-front # ours\nDB_PASSWORD=postgres\n\
        URL=postgres://app:Tr0ub4dor@db/x\n{\"id\": \"a\", \"clientSecret\": \"two words\"}\nmachine h password n3tpass\n";

    fn mask(text: &str, least: Strength, allowed: &[String]) -> String {
        let variables = [
            ("GH_TOKEN", "ghx_abcdef"),
            ("GIT_AUTHOR_NAME", "Someone"),
            ("SSH_AUTH_SOCK", "/tmp/a1b2c3"),
            ("TOKEN_URL", "https://a.test"),
        ];
        let of_variables = variables
            .iter()
            .flat_map(|(name, value)| of_variable(name, value))
            .map(|it| (it, ["$".to_owned()].into()));
        let all = of_file(FILE)
            .into_iter()
            .map(|it| (it, [".env".to_owned()].into()))
            .chain(of_variables);
        Values::new(&all.collect()).mask(text, least, allowed).0
    }

    #[test]
    fn output_loses_values_and_lines() {
        for (output, expected) in [
            (
                "key=xsk-live-1234x, Tr0ub4dor two words n3tpass ghx_abcdef",
                "key=x******x, ****** ****** ****** ******",
            ),
            ("./.env:4:APP=shop-front # ours\r\n", "./.env:4:APP=****** # ours\r\n"),
            ("+URL=postgres://app:Tr0ub4dor@db/x\nnext", "+URL=******\nnext"),
            (
                &format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END", "Ab1+".repeat(16)),
                "-----BEGIN PRIVATE KEY-----\n******\n-----END",
            ),
        ] {
            assert_eq!(mask(output, Strength::InItsLine, &[]), expected);
        }
        assert_eq!(mask(FILE, Strength::InItsLine, &[".env".to_owned()]), FILE);
    }

    #[test]
    fn ordinary_text_stays() {
        let output = "DEBUG=true\nPORT=8080\nshop-front uses postgres, by Someone, at https://a.test and /tmp/a1b2c3";
        assert_eq!(mask(output, Strength::InItsLine, &[]), output);
        let source = "APP=shop-front # ours\nkey = env('API_KEY')\nif line == '-----BEGIN PRIVATE KEY-----' {}";
        assert_eq!(mask(source, Strength::Anywhere, &[]), source);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_token_is_masked_in_any_text_and_lines_are_kept(file in r#"(\PC{0,12}[=:"']\PC{0,12}\n){0,3}"#, around in r"(\PC|\n){0,12}") {
            let file = format!("{file}TOKEN=tok-0123456789\n");
            let all = of_file(&file).into_iter().map(|it| (it, BTreeSet::new())).collect();
            let text = format!("{around}tok-0123456789{around}{file}");
            let masked = Values::new(&all).mask(&text, Strength::InItsLine, &[]).0;
            assert!(!masked.contains("0123456789") && masked.lines().count() == text.lines().count());
        }
    }
}
