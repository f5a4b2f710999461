//! Just enough of the shell's grammar to match rules. Whatever is not understood is not allowed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use reqwest::Url;

/// The simple commands of a line, each as its words. None if the line holds anything but words,
/// quotes, pipes and `;`, `&&` or `||`: the shell might then run what the words don't show.
pub fn plain_commands(line: &str) -> Option<Vec<Vec<String>>> {
    let mut commands = vec![Vec::new()];
    let (mut characters, mut word) = (line.chars().peekable(), None::<String>);
    loop {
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
            Some(' ' | '\t') => commands.last_mut()?.extend(word.take()),
            None | Some(';' | '\n' | '|' | '&') => {
                if next == Some('&') {
                    characters.next_if_eq(&'&')?;
                }
                commands.last_mut()?.extend(word.take());
                commands.push(Vec::new());
            }
            Some(_) => return None,
        }
        if next.is_none() {
            commands.retain(|words| !words.is_empty());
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
/// or nested. The first may have a folder in front.
pub fn mentions(line: &str, words: &[String]) -> bool {
    let wanted: Vec<_> = words.iter().flat_map(|word| word.split_whitespace()).collect();
    rough_commands(line).iter().any(|command| {
        let mut found = command.iter();
        wanted.iter().enumerate().all(|(index, wanted)| {
            found.any(|word| word == wanted || index == 0 && word.ends_with(&format!("/{wanted}")))
        })
    })
}

/// What the line's arguments would be as paths, in the folder where it starts and after each `cd`.
pub fn named_paths(line: &str, start: &Path) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::new();
    // Only the plain reading keeps a quoted name with spaces whole.
    for commands in [rough_commands(line), plain_commands(line).unwrap_or_default()] {
        let mut folder = start.to_owned();
        for words in commands {
            let place = |word: &str| match (word.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => folder.join(word),
            };
            // As in `--file=a` and `HEAD:a`.
            let ends = words
                .iter()
                .skip(1)
                .flat_map(|it| [it.as_str(), it.rsplit(['=', ':']).next().unwrap_or(it)]);
            paths.extend(ends.map(place));
            if let [cd, target] = &words[..]
                && cd == "cd"
            {
                folder = place(target);
            }
        }
    }
    paths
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

    #[test]
    fn a_line_names_its_files_and_addresses() {
        for (line, path) in [
            ("cd sub && head -3 a 2>&1 | tail", "/w/sub/a"),
            ("cat 'my notes'", "/w/my notes"),
            ("git show HEAD:a", "/w/a"),
            ("wc <a", "/w/a"),
        ] {
            assert!(named_paths(line, "/w".as_ref()).contains(Path::new(path)), "{line}");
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

        #[cfg(unix)]
        #[test]
        fn a_plain_command_has_the_words_that_the_shell_finds(arguments in r#"([a-c =,%é]|'[a "$;*]{0,3}'|"[a '$;*]{0,3}"|[$*\\#<({`]){0,8}"#) {
            let line = format!("printf '%s\\0' first {arguments}");
            if let Some([words]) = plain_commands(&line).as_deref() {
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
