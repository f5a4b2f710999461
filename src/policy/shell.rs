//! Just enough of the shell's grammar to match rules. Whatever is not understood is not allowed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use reqwest::Url;

use super::filters::is_filter;

const MAX_FOLDERS: usize = 32;
/// The names of one command in PowerShell and cmd.
const ALIASES: [&str; 6] = [
    "rm remove-item ri del erase rd rmdir",
    "mv move-item mi move",
    "cp copy-item cpi copy",
    "cat get-content gc type",
    "curl invoke-webrequest iwr invoke-restmethod irm",
    "kill stop-process spps taskkill",
];
/// What follows one of these words may be a command.
const LAUNCHERS: [&str; 11] =
    ["=", "cmd", "powershell", "pwsh", "start", "env", "sudo", "xargs", "time", "nohup", "command"];

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"'[^']*'|"[^"]*""#).expect("it is valid"));

/// The simple commands of a line, each as its words. None if the line holds anything but words,
/// quotes, pipes and `;`, `&&` or `||`: the shell might then run what the words don't show.
pub fn plain_commands(line: &str) -> Option<Vec<Vec<String>>> {
    Some(parse(line, false)?.into_iter().map(|it| it.1).collect())
}

/// As `plain_commands`, without what only goes to a folder of the workspace or shapes the output.
pub fn essential_commands(line: &str, workspace: &Path) -> Option<Vec<Vec<String>>> {
    let stays_inside = |folder: &str| {
        let path = workspace.join(folder);
        !folder.starts_with(['~', '-'])
            && path.starts_with(workspace)
            && path.iter().all(|it| it != "..")
    };
    let is_essential = |(is_piped, words): &&(bool, Vec<String>)| match &words[..] {
        [cd, folder] if cd == "cd" => !stays_inside(folder),
        words => !(*is_piped && is_filter(words)),
    };
    let all = parse(line, true)?;
    let essential: Vec<_> = all.iter().filter(is_essential).map(|it| it.1.clone()).collect();
    Some(if essential.is_empty() { all.into_iter().map(|it| it.1).collect() } else { essential })
}

pub fn without_pager(mut words: Vec<String>) -> Vec<String> {
    if words.len() > 1 && words[0] == "git" && words[1] == "--no-pager" {
        words.remove(1);
    }
    words
}

/// The commands of any line. Unlike `rough_commands`, it finds none in a quoted text with a separator.
pub fn likely_commands(line: &str) -> Vec<Vec<String>> {
    let plain = parse(line, true).map(|all| all.into_iter().map(|it| it.1).collect());
    plain.unwrap_or_else(|| rough_commands(&QUOTED.replace_all(line, "_")))
}

/// So that a shell takes it as one word, and expands nothing.
pub fn literal(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// As a rule would spell it, if one can.
pub fn quoted(word: &str) -> Option<String> {
    let spellings = [word.to_owned(), format!("'{word}'"), format!("\"{word}\"")];
    spellings.into_iter().find(|it| plain_commands(it).is_some_and(|all| all == [[word]]))
}

/// Each command, and whether it reads a pipe. `skips_output` passes over redirections that write no file.
fn parse(line: &str, skips_output: bool) -> Option<Vec<(bool, Vec<String>)>> {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([12]?>&[12]|[12&]?> ?/dev/null|< ?/dev/null)(?:$|[ \t\n;|]|&&)")
            .expect("it is valid")
    });
    let mut commands = vec![(false, Vec::new())];
    let mut characters = line.chars();
    let mut word = None::<String>;
    loop {
        let rest = characters.as_str();
        if skips_output
            && word.is_none()
            && rest.starts_with(['1', '2', '&', '<', '>'])
            && let Some(found) = HARMLESS.captures(rest)
        {
            characters = rest[found[1].len()..].chars();
        }
        let next = characters.next();
        match next {
            Some(quote @ ('\'' | '"')) => loop {
                let word = word.get_or_insert_default();
                match characters.next()? {
                    c if c == quote => break,
                    '$' | '`' | '\\' | '!' if quote == '"' => return None,
                    // PowerShell takes curly quotes for straight ones.
                    c if c.is_control() || ('‘'..='„').contains(&c) => return None,
                    c => word.push(c),
                }
            },
            Some(c) if c.is_alphanumeric() || "-_./:=@+,%^~".contains(c) => {
                word.get_or_insert_default().push(c);
            }
            Some(' ' | '\t') => commands.last_mut()?.1.extend(word.take()),
            None | Some(';' | '\n' | '|' | '&') => {
                let is_doubled =
                    next.is_some_and(|it| "|&".contains(it) && characters.as_str().starts_with(it));
                if is_doubled {
                    characters.next();
                } else if next == Some('&') {
                    return None;
                }
                commands.last_mut()?.1.extend(word.take());
                commands.push((next == Some('|') && !is_doubled, Vec::new()));
            }
            Some(_) => return None,
        }
        if next.is_none() {
            commands.retain(|it| !it.1.is_empty());
            return Some(commands).filter(|commands| !commands.is_empty());
        }
    }
}

/// The commands that any line may hold, each as its words. It ignores quotes, so it may find too many.
pub fn rough_commands(line: &str) -> Vec<Vec<String>> {
    let unquoted = line.replace("\\\n", "").replace(['\'', '"', '\\'], "");
    let words = |command: &str| {
        let words = command.split(|c: char| c.is_whitespace() || "<>{}".contains(c));
        words.filter(|it| !it.is_empty()).map(String::from).collect()
    };
    unquoted.split([';', '\n', '|', '&', '(', ')', '`']).map(words).collect()
}

/// Whether the words occur in this order in one command of the line, however it is quoted, wrapped
/// or nested. The first may have a folder in front, or be spelled as macOS and Windows allow.
pub fn mentions(line: &str, words: &[String]) -> bool {
    let wanted: Vec<_> = words.iter().flat_map(|word| word.split_whitespace()).collect();
    in_any_shell(line).iter().any(|command| {
        let mut found = command.iter().enumerate();
        let is_launched = |place| command[..place].iter().any(|it| LAUNCHERS.contains(&&*stem(it)));
        wanted.iter().enumerate().all(|(index, wanted)| {
            found.any(|(place, word)| match index {
                _ if word == wanted => true,
                0 if word.ends_with(&format!("/{wanted}")) => true,
                0 if wanted.contains('/') => false,
                0 if word.contains(['.', '/']) => stem(word) == stem(wanted),
                0 => (place == 0 || is_launched(place)) && names(word) == names(wanted),
                _ => false,
            })
        })
    })
}

/// As a POSIX shell and as Windows may read the line.
fn in_any_shell(line: &str) -> Vec<Vec<String>> {
    let as_on_windows = line.replace('\\', "/").replace(['`', '^'], "");
    [rough_commands(line), rough_commands(&as_on_windows)].concat()
}

fn stem(program: &str) -> String {
    let name = program.rsplit('/').next().unwrap_or(program).to_lowercase();
    let stem = [".exe", ".cmd", ".bat", ".ps1"].iter().find_map(|it| name.strip_suffix(it));
    stem.unwrap_or(&name).to_owned()
}

/// The same for each alias of a command.
fn names(program: &str) -> String {
    let stem = stem(program);
    ALIASES.iter().find(|it| it.split(' ').any(|it| it == stem)).map_or(stem, |it| it.to_string())
}

/// What the line's arguments would be as paths.
pub fn named_paths(line: &str, start: &Path) -> BTreeSet<PathBuf> {
    // Only the plain reading keeps a quoted name with spaces whole.
    let line = &line.replace("${PWD}", "$PWD").replace("${HOME}", "$HOME");
    let commands = [in_any_shell(line), plain_commands(line).unwrap_or_default()].concat();
    let words = commands.iter().flat_map(|it| it.iter().skip(1));
    // As in `--file=a` and `HEAD:a`.
    let ends = words.flat_map(|it| [it, it.rsplit(['=', ':']).next().unwrap_or(it)]);
    places(ends, line, start)
}

/// The paths that need not exist: patterns that the shell expands, and files that it writes.
pub fn patterns_and_targets(line: &str, start: &Path) -> BTreeSet<PathBuf> {
    static TARGET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#">\s*['"]?([^\s'";|&()<>]+)"#).expect("it is valid"));
    let bare = in_any_shell(&QUOTED.replace_all(line, "")).concat();
    let patterns =
        bare.iter().map(String::as_str).filter(|it| it.contains('*') && !it.starts_with('-'));
    let targets = TARGET.captures_iter(line).filter_map(|it| Some(it.get(1)?.as_str()));
    places(patterns.chain(targets), line, start)
}

/// Each word in each folder that the line may be in, since a `cd` can fail or end with its subshell.
fn places<'a>(words: impl Iterator<Item = &'a str>, line: &str, start: &Path) -> BTreeSet<PathBuf> {
    let place = |folder: &Path, word: &str| match (word.split_once('/'), std::env::home_dir()) {
        (Some(("~" | "$HOME", rest)), Some(home)) => home.join(rest),
        (Some(("$PWD", rest)), _) => folder.join(rest),
        _ => folder.join(word),
    };
    let mut folders = vec![start.to_owned()];
    for command in plain_commands(line).unwrap_or_else(|| rough_commands(line)) {
        if let [cd, target, ..] = &command[..]
            && (cd == "cd" || cd == "pushd")
            && folders.len() < MAX_FOLDERS
        {
            folders.extend([place(start, target), place(&folders[folders.len() - 1], target)]);
            folders.dedup();
        }
    }
    words.flat_map(|word| folders.iter().map(move |it| place(it, word))).collect()
}

/// The addresses in the line. `curl` and `wget` also take one with no scheme.
pub fn urls(line: &str) -> Vec<Url> {
    let in_command = |words: Vec<String>| {
        let fetches = words.iter().any(|it| matches!(it.rsplit('/').next(), Some("curl" | "wget")));
        let is_value = |index: usize| {
            index > 0 && ["-o", "-O", "-d", "-T", "--output"].contains(&&*words[index - 1])
        };
        let url = |(index, word): (usize, &String)| match word
            .find("http://")
            .or(word.find("https://"))
        {
            Some(start) => word[start..].parse().ok(),
            None => {
                let is_host = word.starts_with(char::is_alphanumeric)
                    && word.split('/').next()?.contains('.');
                format!("http://{word}")
                    .parse()
                    .ok()
                    .filter(|_| fetches && is_host && !is_value(index))
            }
        };
        words.iter().enumerate().filter_map(url).collect::<Vec<_>>()
    };
    rough_commands(line).into_iter().flat_map(in_command).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::os::{SHELL, Shell};

    #[test]
    fn a_line_names_its_files_and_addresses() {
        for (line, path) in [
            ("cd sub && head -3 a 2>&1 | tail", "/w/sub/a"),
            ("cat 'my notes'", "/w/my notes"),
            ("git show HEAD:a", "/w/a"),
            ("wc <a", "/w/a"),
            ("cat \"${PWD}/a\"", "/w/a"),
            ("cd sub 2>/dev/null && cat a", "/w/sub/a"),
            ("(cd sub && ls); cat a", "/w/a"),
        ] {
            assert!(named_paths(line, "/w".as_ref()).contains(Path::new(path)), "{line}");
        }
        for (line, expected) in [
            ("cat a/* >'b'", "/w/a/* /w/b"),
            ("find . -not -path './a/*'; grep -r x --exclude=a/*", ""),
        ] {
            let paths = patterns_and_targets(line, "/w".as_ref());
            assert!(paths.iter().eq(expected.split_whitespace().map(Path::new)), "{line}");
        }
        for (line, expected) in [
            ("curl -sL a.test/x -o out.txt | head b.txt", "http://a.test/x"),
            ("pip install --index-url='https://a.test' b.c", "https://a.test/"),
        ] {
            assert_eq!(urls(line), [expected.parse().unwrap()], "{line}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_plain_command_has_the_words_that_the_shell_finds(arguments in r#"([a-c =,%é]|'[a "$;*]{0,3}'|"[a '$;*]{0,3}"|[$*\\#<({`]){0,8}"#) {
            let line = format!("printf '%s\\0' first {arguments}");
            if let (Some([words]), Shell::Bash) = (plain_commands(&line).as_deref(), SHELL) {
                let found = std::process::Command::new("sh").args(["-c", &line]).output()?.stdout;
                assert_eq!(String::from_utf8(found)?, words[2..].join("\0") + "\0");
            }
        }

        #[test]
        fn a_command_is_mentioned_however_it_is_wrapped(before in r"(ls; |x && |\$\(|sudo |sh -c '|`|a\|){0,3}(/bin/)?", name in r#"rm|"rm"|r\\m"#, after in r"[ );'`]\PC{0,9}") {
            assert!(mentions(&format!("{before}{name} -v -rf {after}"), &["rm".into(), "-rf".into()]));
        }
    }
}
