//! The block of YAML at the top of a Markdown file.

/// The text after any front matter. Fails with the reason.
pub fn without_front_matter(text: &str) -> Result<String, String> {
    let mut lines = text.trim().lines().peekable();
    if lines.next_if(is_rule).is_some() && lines.find(is_rule).is_none() {
        return Err("its front matter has no closing `---`".to_owned());
    }
    match lines.collect::<Vec<_>>().join("\n").trim() {
        "" => Err("it holds no prompt".to_owned()),
        body => Ok(body.to_owned()),
    }
}

/// Those of one key, as a list or between commas. Globs are seldom quoted there, which a YAML parser refuses.
pub fn values(text: &str, key: &str) -> Vec<String> {
    let mut lines = text.trim().lines().peekable();
    if lines.next_if(is_rule).is_none() {
        return Vec::new();
    }
    let mut lines = lines.take_while(|it| !is_rule(it));
    let Some(first) = lines.find_map(|it| it.strip_prefix(key)?.strip_prefix(':')) else {
        return Vec::new();
    };
    let items = lines.map_while(|it| it.trim_start().strip_prefix("- "));
    let mut depth = 0;
    let mut is_separator = |it: char| {
        depth += i32::from(it == '{') - i32::from(it == '}');
        it == ',' && depth == 0
    };
    let first = first.trim().trim_start_matches('[').trim_end_matches(']');
    let all: Vec<_> = first
        .split(&mut is_separator)
        .chain(items)
        .map(|it| it.trim().trim_matches(['"', '\'']).trim())
        .collect();
    all.into_iter().filter(|it| !it.is_empty()).map(String::from).collect()
}

fn is_rule(line: &&str) -> bool {
    line.trim_end() == "---"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_has_its_values_in_each_spelling() {
        for matter in [
            "a: \"*.{c,h}, x/**\"",
            "b: 1\na: ['*.{c,h}', x/**]",
            "a:\n  - *.{c,h}\n  - \"x/**\"\nb: 1",
        ] {
            assert_eq!(values(&format!("---\n{matter}\n---\na: no"), "a"), ["*.{c,h}", "x/**"]);
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn front_matter_goes_and_the_prompt_stays(matter in "([a-z]{1,4}: [a-z-]{0,4}\n){0,3}", body in "[a-zé]([a-z\n]|---){0,9}[a-z]", end in "\r?\n") {
            let text = format!("---\n{matter}---\n{body}\n").replace('\n', &end);
            assert_eq!((without_front_matter(&text), without_front_matter(&body)), (Ok(body.clone()), Ok(body)));
        }
    }
}
