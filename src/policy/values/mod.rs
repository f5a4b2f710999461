//! Finds the values that secret files and variables hold, and grades how plainly secret each is.

mod keys;
mod masking;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub use keys::{mask_keys, open_key};
pub use masking::{Values, blanked, count_masks};
use regex::Regex;

/// These count at the end of a word too, as in `SSHPASS`.
const SECRET_WORDS: [&str; 10] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pw",
    "pwd",
    "credential",
    "key",
];
const SHORT_SECRET_WORDS: [&str; 5] = ["auth", "pat", "salt", "dsn", "credentials"];
const LOOKALIKES: [&str; 4] = ["askpass", "bypass", "compass", "oldpwd"];
/// As in `TOKEN_URL`.
const ABOUT_A_SECRET: [&str; 18] = [
    "url", "uri", "path", "file", "dir", "host", "name", "id", "type", "user", "sock", "command",
    "endpoint", "length", "arn", "sha", "hash", "version",
];
const PLACEHOLDERS: [&str; 26] = [
    "0",
    "1",
    "yes",
    "no",
    "on",
    "off",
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
        r#"([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|([^\s{\["'].*?|[{\[][^\s"',]{6,})(?:\s+#.*)?,?$)"#,
    )
});
/// In an address, and as `.netrc` and `.pgpass` have it.
static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"://[^/\s:@]*:([^/\s@]+)@|://([\w-]{20,})@|\bpassword\s+([^\s=:]\S*)|^[^:\s]+:[\d*]+:[^:]+:[^:]+:(.+)$",
    )
});
static TOKEN: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z0-9_+-]{12,}"));
static WORD: LazyLock<Regex> = LazyLock::new(|| regex("[A-Z]?[a-z]+|[A-Z]+"));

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

pub fn of_file(text: &str) -> Vec<Value> {
    let mut found = Vec::new();
    for line in text.lines().map(str::trim).filter(|it| !it.starts_with("-----")) {
        found.extend(passwords(line));
        // In a list, an address or a nested text.
        let tokens = TOKEN.find_iter(line).map(|it| it.as_str()).filter(|it| looks_random(it));
        found.extend(tokens.map(|it| Value::whole(it, Strength::InOutput)));
        let is_base64 = line
            .trim_end_matches('=')
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "+/_.-".contains(it));
        if is_base64 || !PAIR.is_match(line) && !line.contains([' ', ':', '=', '[', '{', '<']) {
            found.extend(graded("", line, line, 0));
            continue;
        }
        for pair in PAIR.captures_iter(line) {
            let value = pair.iter().skip(2).flatten().next().expect("one of them matches");
            let (name, text) = (&pair[1], value.as_str());
            found.extend(graded(name, text, line, value.start()));
            // As `env` shows it, with no quotes or comment.
            if is_secret_pair(name, text) {
                found.extend(graded(name, text, &format!("{name}={text}"), name.len() + 1));
            }
        }
    }
    found
}

pub fn of_variable(name: &str, value: &str) -> Vec<Value> {
    let own = graded(name, value, value, 0)
        .filter(|it| is_secret_name(name) && it.strength > Strength::InItsLine);
    own.into_iter().chain(passwords(value)).collect()
}

/// By its name, or by a password in its value.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    !value.is_empty() && (is_secret_name(name) || passwords(value).next().is_some())
}

fn passwords(line: &str) -> impl Iterator<Item = Value> {
    let password = |found: regex::Captures| {
        let value = found.iter().skip(1).flatten().next()?;
        graded("password", value.as_str(), line, value.start())
    };
    PASSWORD.captures_iter(line).filter_map(password)
}

fn words(name: &str) -> Vec<String> {
    WORD.find_iter(name).map(|it| it.as_str().to_lowercase()).collect()
}

fn is_about_a_secret(name: &str) -> bool {
    words(name).last().is_some_and(|it| ABOUT_A_SECRET.contains(&&**it))
}

fn is_secret_name(name: &str) -> bool {
    let is_secret = |word: &String| {
        SECRET_WORDS.iter().any(|it| word.ends_with(it)) && !LOOKALIKES.contains(&&**word)
            || SHORT_SECRET_WORDS.contains(&&**word)
    };
    words(name).iter().any(is_secret) && !is_about_a_secret(name)
}

/// A `pin` is as often a version, or that of a chip.
fn is_secret_pair(name: &str, value: &str) -> bool {
    let is_pin = words(name).last().is_some_and(|it| it == "pin" || it == "pincode");
    is_secret_name(name)
        || is_pin && value.len() >= 4 && value.bytes().all(|it| it.is_ascii_digit())
}

/// Names such as `claude-3-5-sonnet-20241022` keep their letters and digits apart.
fn looks_random(value: &str) -> bool {
    let runs = || value.as_bytes().split(|it| !it.is_ascii_alphanumeric());
    let changes = |run: &[u8]| {
        run.windows(2).filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit()).count()
    };
    let humps = |run: &[u8]| {
        run.windows(2).filter(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase()).count()
    };
    value.len() >= 8
        && (runs().map(changes).sum::<usize>() >= 4
            || runs().any(|run| match run.len() {
                ..8 => false,
                8..16 => changes(run) >= 3,
                length => changes(run) > 0 || humps(run) * 5 > length,
            }))
}

/// `value` starts at byte `at` of `line`. None if it tells nothing.
fn graded(name: &str, value: &str, line: &str, at: usize) -> Option<Value> {
    let is_random = looks_random(value) && !value.contains("://");
    let is_path = value.starts_with('/')
        && (!is_random || value.contains('.') || !is_secret_name(name) && !name.is_empty());
    let is_reference =
        is_path || ["~", "<", "./", "${", "$("].iter().any(|it| value.starts_with(it));
    // A `key` is as often that of a table.
    let is_identifier = value.bytes().all(|it| it.is_ascii_alphabetic() || b"_./-".contains(&it));
    let is_table_key = is_identifier && value.len() < 24 && name.to_lowercase().ends_with("key");
    let strength = match value.len() {
        _ if value.is_empty() || is_reference || PLACEHOLDERS.contains(&&*value.to_lowercase()) => {
            return None;
        }
        _ if is_secret_name(name) && is_random => Strength::Anywhere,
        6.. if is_secret_name(name) && !is_table_key => Strength::InOutput,
        ..4 if !is_secret_pair(name, value) => return None,
        ..6 if !is_secret_pair(name, value) && !value.contains(char::is_alphabetic) => return None,
        20.. if is_random && !value.contains(['.', ':', ' ']) && !is_about_a_secret(name) => {
            Strength::Anywhere
        }
        10.. if is_random => Strength::InOutput,
        _ => {
            return Some(Value {
                text: line.to_owned(),
                strength: Strength::InItsLine,
                hidden: (at, at + value.len()),
            });
        }
    };
    Some(Value::whole(value, strength))
}

impl Value {
    fn whole(text: &str, strength: Strength) -> Self {
        Value { text: text.to_owned(), strength, hidden: (0, text.len()) }
    }
}
