//! Named prompts: the user's own, the built-in ones, and last the repository's.

use super::Gate;

const REVIEW: &str = "\
Review this code for bugs, risks and unclear parts. Write each finding on a line of its own, as \
`path:line: severity: message`, or `path:first-last: severity: message` for several lines. The \
severity is error, warning or info. Use the line numbers shown. If you find nothing, say so.";

const BUILT_IN: [(&str, &str); 7] = [
    ("explain", "Explain what this code does and how, starting with a summary."),
    ("review", REVIEW),
    (
        "fix",
        "Find what is wrong with this code, using any diagnostics above. Say why, then give the \
         corrected code as one fenced block that can replace the code shown, indentation included.",
    ),
    (
        "edit",
        "Rewrite the selected text, or else the current file, as asked below. Call no tool to edit it. \
         Give the result as exactly one fenced block that replaces all of it, indentation included.",
    ),
    (
        "tests",
        "Write tests for this code in the project's usual framework, covering edge cases and errors.",
    ),
    (
        "docs",
        "Add documentation comments to this code in its language's usual style, and change nothing \
         else. Give the result as one fenced block that can replace the code shown.",
    ),
    (
        "commit",
        "Write a commit message for #gitdiff:staged in a fenced `gitcommit` block: an imperative \
         subject of at most 50 characters, then a body that says why, wrapped at 72.",
    ),
];

pub struct Named<'a> {
    pub name: &'a str,
    pub text: String,
    pub from_repository: bool,
    /// What the user typed after the name.
    pub rest: &'a str,
}

/// None if the text doesn't start with `/name`.
pub async fn expand<'a>(typed: &'a str, gate: &Gate) -> Result<Option<Named<'a>>, String> {
    let (word, rest) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let is_name = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let Some(name) = word.strip_prefix('/').filter(is_name) else { return Ok(None) };
    let built_in = BUILT_IN.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
    let own = gate.settings.prompts.get(name).cloned().or(built_in);
    let from_repository = own.is_none();
    let text = match own {
        Some(text) => text,
        None => read(name, gate).await?,
    };
    Ok(Some(Named { name, text, from_repository, rest: rest.trim() }))
}

async fn read(name: &str, gate: &Gate) -> Result<String, String> {
    let file = format!(".github/prompts/{name}.prompt.md");
    let refuse = |reason: &str| format!("Can't use {file}: {reason}.");
    let path = gate.workspace.join(&file);
    if !path.is_file() {
        return Err(format!("There is no prompt /{name}, built in or in {file}."));
    }
    let text = gate
        .read(&path, &gate.workspace, gate.settings.max_bytes)
        .await
        .map_err(|reason| refuse(&reason))?;
    // Front matter picks tools and models, which is not a repository's to do.
    without_front_matter(&text).map_err(|reason| refuse(&reason))
}

/// The text after any front matter. Fails with the reason.
pub fn without_front_matter(text: &str) -> Result<String, String> {
    let mut lines = text.trim().lines().peekable();
    let is_rule = |line: &&str| line.trim_end() == "---";
    if lines.next_if(is_rule).is_some() && lines.find(is_rule).is_none() {
        return Err("its front matter has no closing `---`".to_owned());
    }
    match lines.collect::<Vec<_>>().join("\n").trim() {
        "" => Err("it holds no prompt".to_owned()),
        body => Ok(body.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn front_matter_goes_and_the_prompt_stays(matter in "([a-z]{1,4}: [a-z-]{0,4}\n){0,3}", body in "[a-zé]([a-z\n]|---){0,9}[a-z]", end in "\r?\n") {
            let text = format!("---\n{matter}---\n{body}\n").replace('\n', &end);
            assert_eq!((without_front_matter(&text), without_front_matter(&body)), (Ok(body.clone()), Ok(body)));
        }
    }
}
