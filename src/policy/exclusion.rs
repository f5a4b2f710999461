//! The rules by which an organization keeps a repository's files from Copilot.

use std::cell::LazyCell;
use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::{RegexSet, RegexSetBuilder};
use serde::Deserialize;

#[derive(Default, Deserialize)]
pub struct Exclusions {
    #[serde(default)]
    rules: Vec<ExclusionRule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExclusionRule {
    #[serde(default)]
    paths: Globs,
    /// These two are about the file's text.
    #[serde(default)]
    if_any_match: Expressions,
    #[serde(default)]
    if_none_match: Expressions,
    source: Source,
}

#[derive(Deserialize)]
struct Source {
    name: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Option<Vec<String>>")]
struct Globs {
    /// Those that start with `/`.
    rooted: GlobSet,
    anywhere: GlobSet,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Option<Vec<String>>")]
struct Expressions(RegexSet);

impl Exclusions {
    /// Who excludes the file, as in "the organization acme". `root` is that of its repository.
    pub fn source(
        &self,
        path: &Path,
        root: &Path,
        text: impl FnOnce() -> String,
    ) -> Option<String> {
        let relative = path.strip_prefix(root).unwrap_or(path);
        let text = LazyCell::new(text);
        let excludes =
            |ExclusionRule { paths, if_any_match, if_none_match, .. }: &&ExclusionRule| {
                paths.anywhere.is_match(relative)
                    || paths.rooted.is_match(Path::new("/").join(relative))
                    || paths.rooted.is_match(path)
                    || !if_any_match.0.is_empty() && if_any_match.0.is_match(&text)
                    || !if_none_match.0.is_empty() && !if_none_match.0.is_match(&text)
            };
        let Source { name, kind } = &self.rules.iter().find(excludes)?.source;
        Some(format!("the {} {name}", kind.to_lowercase()))
    }
}

impl TryFrom<Option<Vec<String>>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Option<Vec<String>>) -> Result<Self, Self::Error> {
        let mut rooted = GlobSetBuilder::new();
        let mut anywhere = GlobSetBuilder::new();
        for pattern in patterns.into_iter().flatten() {
            let (set, start) =
                if pattern.starts_with('/') { (&mut rooted, "") } else { (&mut anywhere, "**/") };
            let end = if pattern.ends_with('/') { "**" } else { "" };
            let pattern = format!("{start}{pattern}{end}");
            // As in the CLI, a malformed pattern matches nothing.
            if let Ok(glob) =
                GlobBuilder::new(&pattern).case_insensitive(true).literal_separator(true).build()
            {
                set.add(glob);
            }
        }
        Ok(Globs { rooted: rooted.build()?, anywhere: anywhere.build()? })
    }
}

impl TryFrom<Option<Vec<String>>> for Expressions {
    type Error = regex::Error;

    /// Each is bare, or written as `/expression/flags`.
    fn try_from(expressions: Option<Vec<String>>) -> Result<Self, Self::Error> {
        let translate =
            |text: String| match text.strip_prefix('/').and_then(|it| it.rsplit_once('/')) {
                Some((body, flags)) if flags.chars().all(|it| "gimsuy".contains(it)) => {
                    format!("(?{}:{body})", flags.replace(['g', 'y'], ""))
                }
                _ => text,
            };
        RegexSetBuilder::new(expressions.into_iter().flatten().map(translate)).build().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The expected files are those that the CLI's `checkPaths` gives, except in the last two rows.
    #[test]
    fn a_rule_excludes_what_it_does_in_the_cli() {
        let files =
            ["a.txt", "A.TXT", "sub/a.txt", "private/x", "sub/private/x", "private/d/y", ".env"];
        for (mut rule, expected) in [
            (json!({"paths": ["a.txt"]}), "a.txt A.TXT sub/a.txt"),
            (json!({"paths": ["/a.txt"]}), "a.txt A.TXT"),
            (json!({"paths": ["private", "!a.txt", "[", "**/w/.env"]}), ""),
            (json!({"paths": ["private/*"]}), "private/x sub/private/x"),
            (json!({"paths": ["/private/**"]}), "private/x private/d/y"),
            (json!({"paths": ["{x,y}", ".e?v"]}), "private/x sub/private/x private/d/y .env"),
            (
                json!({"paths": [".env"], "ifAnyMatch": ["/IN SUB/i"]}),
                "sub/a.txt sub/private/x .env",
            ),
            (json!({"ifNoneMatch": ["/"]}), "a.txt A.TXT .env"),
            (json!({"paths": ["/private/"]}), "private/x private/d/y"),
            (json!({"paths": ["/w/sub/*"]}), "sub/a.txt"),
        ] {
            rule["source"] = json!({"name": "acme", "type": "Organization"});
            let rules: Exclusions = serde_json::from_value(json!({"rules": [rule]})).unwrap();
            let source = |it: &&str| {
                rules.source(&Path::new("/w").join(it), "/w".as_ref(), || format!("in {it}"))
            };
            let excluded = files
                .into_iter()
                .filter(|it| source(it).as_deref() == Some("the organization acme"));
            assert_eq!(excluded.collect::<Vec<_>>().join(" "), expected, "{rule}");
        }
    }
}
