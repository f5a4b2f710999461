//! The narrowest rule that is still of use for a call, for the user to save.

use super::{Access, shell};
use crate::policy::rules::host;

/// Programs whose arguments say only what to look at, check or format.
const OPEN: &str = "ls cat head tail wc grep egrep rg pwd stat file diff du which echo jq pytest mypy pyright \
    pylint flake8 black isort eslint tsc jest vitest mocha prettier stylua luacheck selene busted rspec rubocop \
    phpunit shellcheck ctest gofmt rustfmt unittest";
/// Programs that are one of many, by their first argument.
const BY_SUBCOMMAND: &str = "cargo go npm pnpm yarn bun uv poetry pip pip3 ruff biome make just mvn gradle \
    gradlew dotnet mix zig swift bundle composer golangci-lint";
/// Subcommands whose arguments could be any program, or do lasting harm.
const DELICATE: &str =
    "config clean rm remove uninstall install add i create init publish tool env generate";
/// Most others of git's can destroy work with the right argument, as `git branch -D` does.
const OPEN_IN_GIT: &str =
    "status diff log show blame grep ls-files ls-tree rev-parse rev-list shortlog describe";
/// A program and the word after which another command follows.
const RUNNERS: [&str; 12] = [
    "uv run",
    "poetry run",
    "pipenv run",
    "pdm run",
    "bundle exec",
    "npm exec",
    "pnpm exec",
    "yarn exec",
    "python -m",
    "python3 -m",
    "py -m",
    "npx",
];
/// Options with which a program that only reads would write, or run another.
const RISKY_OPTIONS: [&str; 12] = [
    "--output",
    "--pre",
    "--hostname-bin",
    "--ext-diff",
    "--exec",
    "-exec",
    "-toolexec",
    "--upload-pack",
    "--config",
    "--open-files-in-pager",
    "--basetemp",
    "--eval",
];

/// None if a rule would cover too much. `is_exact` allows no other arguments.
pub fn for_command(words: &[String], is_exact: bool) -> Option<String> {
    let length = open_length(words).filter(|_| !is_exact && !has_risky_option(words));
    let shown = words[..length.unwrap_or(words.len())].iter().map(|it| shell::quoted(it));
    let end = if length.is_some() { " *" } else { "" };
    Some(format!("shell({}{end})", shown.collect::<Option<Vec<_>>>()?.join(" ")))
}

/// For any call but a command.
pub fn for_access(tool: &str, access: &Access) -> Option<String> {
    match access {
        Access::Read(file) if !file.secret => {
            // That of the home folder or above would cover every login.
            let is_wide = file.real.parent().is_none() || file.workspace.starts_with(&file.real);
            (!is_wide).then_some(format!("read({})", globset::escape(file.real.to_str()?)))
        }
        Access::Url(url) => Some(format!("url({})", globset::escape(&host(url)?))),
        Access::Other => Some(format!("tool({})", globset::escape(tool))),
        _ => None,
    }
}

pub fn has_risky_option(words: &[String]) -> bool {
    let is_risky = |word: &String| {
        RISKY_OPTIONS.contains(&word.split('=').next().unwrap_or_default())
            || words[0] == "git" && word.starts_with("-O")
    };
    words.iter().any(is_risky)
}

/// After how many words any others may follow, if any may.
fn open_length(words: &[String]) -> Option<usize> {
    let lists = |list: &str, word: &str| list.split_whitespace().any(|it| it == word);
    let program = words.first()?.rsplit('/').next()?;
    let program = program.split_once('.').filter(|it| it.0 == "python3").map_or(program, |it| it.0);
    let is_name = |word: &&String| word.starts_with(char::is_alphabetic) && !word.contains('=');
    let second = words.get(1).map_or("", String::as_str);
    if let Some(runner) =
        RUNNERS.iter().find(|it| **it == program || **it == format!("{program} {second}"))
    {
        let length = runner.split(' ').count();
        return Some(length + open_length(&words[length..])?);
    }
    match second {
        _ if lists(OPEN, program) => Some(1),
        _ if program == "git" => lists(OPEN_IN_GIT, second).then_some(2),
        _ if !lists(BY_SUBCOMMAND, program) || lists(DELICATE, second) => None,
        "run" | "run-script" if lists("npm pnpm yarn", program) => {
            words.get(2).filter(is_name).map(|_| 3)
        }
        "run" | "exec" | "x" | "dlx" | "pip" => None,
        _ => words.get(1).filter(is_name).map(|_| 2),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_open_only_where_its_arguments_can_run_nothing_else() {
        for (line, expected) in [
            ("pytest -q tests", "pytest *"),
            (".venv/bin/python3.12 -m pytest -q", ".venv/bin/python3.12 -m pytest *"),
            ("git status --short", "git status *"),
            ("uv run ruff check src", "uv run ruff check *"),
            ("npm run lint -- --fix", "npm run lint *"),
            ("git diff --output=a", "git diff --output=a"),
            ("git -c a=b log", "git -c a=b log"),
            ("git stash list", "git stash list"),
            ("git branch -a", "git branch -a"),
            ("git push origin", "git push origin"),
            ("python3 -c 'import a'", "python3 -c 'import a'"),
            ("python3 -m pdb a.py", "python3 -m pdb a.py"),
            ("python3", "python3"),
            ("sudo ls", "sudo ls"),
            ("uv run bash a", "uv run bash a"),
            ("find . -name '*'", "find . -name '*'"),
        ] {
            let words = &shell::plain_commands(line).unwrap()[0];
            assert_eq!(for_command(words, false), Some(format!("shell({expected})")));
        }
    }
}
