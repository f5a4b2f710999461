//! Just enough of the shell's grammar to match rules. Whatever is not understood is not allowed.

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

/// Whether the words occur in this order in one command of the line, however it is quoted, wrapped
/// or nested. The first may have a folder in front.
pub fn mentions(line: &str, words: &[String]) -> bool {
    let unquoted = line.replace("\\\n", "").replace(['\'', '"', '\\'], "");
    let wanted: Vec<_> = words.iter().flat_map(|word| word.split_whitespace()).collect();
    unquoted.split([';', '\n', '|', '&', '(', ')', '`']).any(|command| {
        let mut found = command.split(|c: char| c.is_whitespace() || "<>{}".contains(c));
        wanted.iter().enumerate().all(|(index, wanted)| {
            found.any(|word| word == *wanted || index == 0 && word.ends_with(&format!("/{wanted}")))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
