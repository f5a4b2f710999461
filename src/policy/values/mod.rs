//! The values that secret files and variables hold, and masking them wherever a text repeats them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;

use super::holds_private_key;
use crate::domain::MASK;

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

const MAX_KEY_BYTES: usize = 16 << 10;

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
static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|\z)"));
static START_OF_KEY: LazyLock<Regex> = LazyLock::new(|| regex(r"-{1,5}(B[A-Z ]*-{0,4})?\z"));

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

impl Values {
    pub fn new(all: &BTreeMap<Value, BTreeSet<String>>) -> Self {
        let all: Vec<_> = all.clone().into_iter().collect();
        let finder =
            AhoCorasick::new(all.iter().map(|it| &it.0.text)).ok().filter(|_| !all.is_empty());
        Values { all, finder }
    }

    /// Masks the long values that a terminal has wrapped, and so joins their lines again.
    pub fn mask_wrapped(&self, text: &str, allowed: &[String]) -> (String, BTreeSet<String>) {
        let joined = text.replace('\n', "");
        let mut ranges = Vec::new();
        let mut sources = BTreeSet::new();
        // Where each line ends in the joined text.
        let ends = LazyCell::new(|| {
            Vec::from_iter(text.match_indices('\n').enumerate().map(|(count, it)| it.0 - count))
        });
        for found in self.finder.iter().flat_map(|it| it.find_overlapping_iter(&joined)) {
            let (value, holders) = &self.all[found.pattern()];
            let is_long = value.strength > Strength::InItsLine && found.len() >= 12;
            if is_long && !allowed.iter().any(|it| holders.contains(it)) {
                let before = ends.partition_point(|it| *it <= found.start());
                let within = ends.partition_point(|it| *it < found.end());
                if within > before {
                    ranges.push(found.start() + before..found.end() + within);
                    sources.extend(holders.first().cloned());
                }
            }
        }
        (cover(text, ranges, |_| MASK.to_owned()), sources)
    }

    /// Where the end of the text may be the start of a value, or of a private key.
    pub fn unfinished(&self, text: &str) -> Option<usize> {
        let starts = |value: &str| {
            let mut cuts = value.char_indices().rev().map(|it| it.0);
            cuts.find(|cut| *cut > 0 && text.ends_with(&value[..*cut])).map(|cut| text.len() - cut)
        };
        let header = START_OF_KEY.find(text).map(|it| it.start());
        self.all.iter().filter_map(|it| starts(&it.0.text)).chain(header).min()
    }

    /// Returns the text, and whose values were masked. Those of `allowed` sources stay.
    pub fn mask(
        &self,
        text: &str,
        least: Strength,
        allowed: &[String],
    ) -> (String, BTreeSet<String>) {
        let mut ranges = Vec::<Range<usize>>::new();
        let mut sources = BTreeSet::new();
        for found in self.finder.iter().flat_map(|it| it.find_overlapping_iter(text)) {
            let (value, holders) = &self.all[found.pattern()];
            let before = &text[..found.start()];
            let after = &text[found.end()..];
            let stands_alone = match value.strength {
                Strength::Anywhere if value.text.len() >= 12 => true,
                Strength::InItsLine
                    if !after.trim_start_matches(['\r', ' ']).starts_with(['\n', '\x1b'])
                        && !after.is_empty() =>
                {
                    false
                }
                // It is the end of another name.
                Strength::InItsLine if before.ends_with('_') => false,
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
        (cover(text, ranges, blanked), sources)
    }
}

/// None if the text holds no private key.
pub fn mask_keys(text: &str) -> Option<String> {
    let keys = KEY.captures_iter(text).filter(|it| holds_private_key(&it[0]));
    let ranges: Vec<_> = keys.filter_map(|it| Some(it.get(1)?.range())).collect();
    (!ranges.is_empty()).then(|| cover(text, ranges, blanked))
}

/// Where a private key starts whose end may be yet to come.
pub fn open_key(text: &str) -> Option<usize> {
    let last = KEY.find_iter(text).last()?;
    let key = last.as_str();
    // Source code has the header too, with no key after it.
    let may_be_one = holds_private_key(key) || !key.trim_end().contains('\n');
    (may_be_one && !key.ends_with("-----END") && key.len() < MAX_KEY_BYTES).then_some(last.start())
}

/// How many masks the text has. A longer row of asterisks is none.
pub fn count_masks(text: &str) -> usize {
    text.split(|it| it != '*').filter(|it| *it == MASK).count()
}

fn cover(text: &str, mut ranges: Vec<Range<usize>>, mask: impl Fn(&str) -> String) -> String {
    ranges.sort_by_key(|it| it.start);
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for range in ranges {
        if range.start >= copied {
            masked += &text[copied..range.start];
            masked += &mask(&text[range.clone()]);
        } else if range.end > copied {
            masked += &mask(&text[copied..range.end]).replacen(MASK, "", 1);
        }
        copied = copied.max(range.end);
    }
    masked + &text[copied..]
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
        export API_KEY='sk-live-1a2b3c'\nDEBUG=true\nPORT=8080\nAPP=shop-front # ours\nDB_PASSWORD=postgres\n\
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
                "key=xsk-live-1a2b3cx, Tr0ub4dor two words n3tpass ghx_abcdef",
                "key=x******x, ****** ****** ****** ******",
            ),
            ("./.env:4:APP=shop-front # ours\r\n", "./.env:4:APP=****** # ours\r\n"),
            ("+URL=postgres://app:Tr0ub4dor@db/x\nnext", "+URL=******\nnext"),
        ] {
            assert_eq!(mask(output, Strength::InItsLine, &[]), expected);
        }
        assert_eq!(mask(FILE, Strength::InItsLine, &[".env".to_owned()]), FILE);
    }

    fn values(file: &str) -> Values {
        Values::new(&of_file(file).into_iter().map(|it| (it, BTreeSet::new())).collect())
    }

    #[test]
    fn a_value_is_found_in_any_dress() {
        for (line, value) in [
            (
                "AWS_SECRET_ACCESS_KEY=/JalrXUtnFEMIK7MDENGbPxRfiCY9",
                "/JalrXUtnFEMIK7MDENGbPxRfiCY9",
            ),
            ("SMTP_PASSWORD={x7Gq!pLm92}", "{x7Gq!pLm92}"),
            ("MAIL_PW=Summer!Rain", "Summer!Rain"),
            ("DBPASS=Autumn!Wind", "Autumn!Wind"),
            ("  - AKlist0123456789abcdef", "AKlist0123456789abcdef"),
            (r#""secret_string": "{\"password\": \"Nested9Pass77\"}""#, "Nested9Pass77"),
            ("HOOK_URL=https://hooks.test/T1/abcDEF123456ghiJKL", "abcDEF123456ghiJKL"),
        ] {
            assert_eq!(
                values(line).mask(&format!("a '{value}'"), Strength::InItsLine, &[]).0,
                "a '******'",
                "{line}"
            );
        }
        let scalar = "zzTop9981-abcdef!xyz";
        assert_eq!(
            values(scalar).mask(&format!("a:2:  {scalar}"), Strength::InItsLine, &[]).0,
            "a:2:  ******"
        );
        let wrapped = values("KEY=sk-a8Kq27fPz03mVx51")
            .mask_wrapped("$ cat\nKEY=sk-a8\nKq27fPz0\n3mVx51\n$", &[]);
        assert_eq!(wrapped.0, "$ cat\nKEY=******\n$");
        let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END", "Ab1+".repeat(16));
        assert_eq!(mask_keys(&key).unwrap(), "-----BEGIN PRIVATE KEY-----\n******\n-----END");
    }

    #[test]
    fn a_short_secret_is_masked_in_its_line_and_nowhere_else() {
        let found = values(
            "PIN=4821\nexport DB_PW='xyz' # ours\nKEY=a\nPORT=8080\nAUTH=0\nLED_PIN=17\nPIN_PYTHON=3.11.4\n",
        );
        let mask = |output| found.mask(output, Strength::InItsLine, &[]).0;
        assert_eq!(mask(".env:PIN=4821\nDB_PW=xyz\n"), ".env:PIN=******\nDB_PW=******\n");
        let ordinary = "4821 xyz\nSORT_KEY=a\nPORT=8080\nAUTH=0\nLED_PIN=17\nPython 3.11.4\n";
        assert_eq!(mask(ordinary), ordinary);
        assert!(!is_secret_variable("LED_PIN", "17"));
    }

    #[test]
    fn a_name_may_run_its_words_together() {
        for (name, is_secret) in [
            ("SSHPASS", true),
            ("ROOTPW", true),
            ("dbpwd", true),
            ("GIT_ASKPASS", false),
            ("PROXY_BYPASS", false),
            ("OLDPWD", false),
        ] {
            assert_eq!(is_secret_variable(name, "qrs"), is_secret, "{name}");
        }
    }

    #[test]
    fn a_text_may_end_in_the_start_of_a_secret() {
        let found = values("PASSWORD='hush é horse9'");
        for (text, start) in [
            ("pw: hush é h", Some(4)),
            ("a h", Some(2)),
            ("a -----BEGIN RS", Some(2)),
            ("hush!", None),
            ("", None),
        ] {
            assert_eq!(found.unfinished(text), start, "{text}");
        }
        for (rest, start) in
            [("", Some(2)), ("KEY\n", Some(2)), ("KEY\n-----END", None), ("test 1 ok\n", None)]
        {
            let text = format!(
                "a\n-----BEGIN PRIVATE KEY-----\n{}",
                rest.replace("KEY", &"Ab1+".repeat(16))
            );
            assert_eq!(open_key(&text), start, "{rest}");
        }
    }

    #[test]
    fn words_and_names_stay_in_source() {
        for (line, value, least) in [
            ("JWT_SECRET=secret_key", "secret_key", Strength::Anywhere),
            ("POSTGRES_PASSWORD=myapp_dev", "myapp_dev", Strength::Anywhere),
            (r#""id": "subnet-0a1b2c3d4e5f6a7b8""#, "subnet-0a1b2c3d4e5f6a7b8", Strength::Anywhere),
            ("MODEL=claude-3-5-sonnet-20241022", "claude-3-5-sonnet-20241022", Strength::InItsLine),
            (r#""hash_key": "user_id""#, "user_id", Strength::InItsLine),
            ("secretKey: DATABASE_URL", "DATABASE_URL", Strength::InItsLine),
            (
                "merge = refs/heads/ABC-1234-add-login",
                "refs/heads/ABC-1234-add-login",
                Strength::InItsLine,
            ),
        ] {
            assert_eq!(values(line).mask(value, least, &[]).0, value);
        }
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
            let file = format!("{file}TOKEN=tok-0123456789a1b\n");
            let all = of_file(&file).into_iter().map(|it| (it, BTreeSet::new())).collect();
            let text = format!("{around}tok-0123456789a1b{around}{file}");
            let masked = Values::new(&all).mask(&text, Strength::InItsLine, &[]).0;
            assert!(!masked.contains("0123456789") && masked.lines().count() == text.lines().count());
        }
    }
}
