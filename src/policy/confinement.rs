//! What a command needs that auto mode's sandbox lacks, as far as its words show it.

use super::shell;

/// A model starts a command with this comment to ask for more.
pub const REQUEST: &str = "# needs:";
const MAX_REQUEST_CHARS: usize = 100;

/// Files and folders at the workspace's root that an editor, git or an agent runs, or takes commands from.
pub const CONFIGURATION: [&str; 26] = [
    ".git",
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".nvim",
    ".nvim.lua",
    ".nvimrc",
    ".exrc",
    ".lazy.lua",
    ".neoconf.json",
    ".vscode",
    ".idea",
    ".mcp.json",
    ".github/mcp.json",
    ".github/hooks",
    ".github/agents",
    ".github/extensions",
    ".github/lsp.json",
    ".github/copilot",
    ".github/copilot-input-channels.json",
    ".claude",
    ".codex",
    ".gemini",
    ".opencode",
    "opencode.json",
];

/// Neovim runs these from whichever folder it starts in.
pub const EXRC: [&str; 4] = [".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua"];

const NETWORK: &str = "the network";
const GIT_WRITES: &str =
    "add am checkout cherry-pick commit gc init merge mv rebase reset restore revert rm switch";
/// Each program, and then its subcommands that download or upload. With none, it always does.
const ONLINE: [&str; 13] = [
    "git clone fetch pull push ls-remote",
    "pip install download",
    "pip3 install download",
    "uv add sync lock pip",
    "poetry add install lock update",
    "npm install i ci add update publish audit view",
    "pnpm install i add update",
    "yarn install add",
    "cargo add fetch install update publish search",
    "go get install",
    "gh",
    "ssh",
    "scp",
];

/// It follows "it needs".
pub fn need(line: &str) -> Option<String> {
    if let Some(rest) = line.trim_start().strip_prefix(REQUEST) {
        let own: String = rest
            .lines()
            .next()
            .unwrap_or_default()
            .trim()
            .chars()
            .take(MAX_REQUEST_CHARS)
            .collect();
        return Some(format!("\"{own}\", the model says"));
    }
    // A server that the line starts can be reached from it.
    let starts_server = line.contains(" & ") || line.contains(" &\n");
    let need = |words: &[String]| {
        let words: Vec<_> =
            words.iter().map(String::as_str).skip_while(|it| it.contains('=')).collect();
        let words = if words.get(1..3) == Some(&["-m", "pip"]) { &words[2..] } else { &words[..] };
        let (program, rest) = (words.first()?.rsplit('/').next()?, &words[1..]);
        let is_value = |index: usize| index > 0 && ["-C", "-c"].contains(&rest[index - 1]);
        let at = (0..rest.len()).find(|it| !rest[*it].starts_with('-') && !is_value(*it));
        let (action, rest) = at.map_or(("", rest), |at| (rest[at], &rest[at + 1..]));
        let is_online = |entry: &&str| {
            let mut names = entry.split(' ');
            names.next() == Some(program) && (*entry == program || names.any(|it| it == action))
        };
        let writes_git = match action {
            "stash" => !matches!(rest.first(), Some(&("list" | "show"))),
            "branch" | "tag" => {
                rest.iter().any(|it| !it.starts_with('-'))
                    && !rest
                        .iter()
                        .any(|it| ["-l", "--list", "--contains", "--merged"].contains(it))
            }
            _ => GIT_WRITES.split(' ').any(|it| it == action),
        };
        let deletes_ignored =
            |it: &&str| it.starts_with('-') && !it.starts_with("--") && it.contains(['x', 'X']);
        match program {
            "curl" | "wget" if !starts_server => Some(NETWORK),
            _ if ONLINE.iter().any(is_online) => Some(NETWORK),
            "git" if action == "clean" && rest.iter().any(deletes_ignored) => {
                Some("to delete ignored files, which /undo can't bring back")
            }
            "git" if writes_git => Some("to write in .git"),
            _ => None,
        }
    };
    shell::likely_commands(line).iter().find_map(|it| need(it)).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_shows_what_it_needs() {
        for (line, expected) in [
            ("cd a && git add . && git commit -m \"$(cat <<EOF\nx\nEOF\n)\"", "to write in .git"),
            ("git -C a stash", "to write in .git"),
            ("X=1 python3 -m pip install six 2>&1 | tail", NETWORK),
            ("curl -s https://a.test", NETWORK),
            ("# needs: the database\nmake seed", "\"the database\", the model says"),
            ("git --no-pager log --grep commit; git stash list; git branch -a", ""),
            ("grep -rn 'a; git push' docs/*.md", ""),
            ("python3 -m http.server & sleep 1; curl localhost:8000", ""),
            ("npm test && cargo test", ""),
        ] {
            assert_eq!(need(line).unwrap_or_default(), expected, "{line}");
        }
    }
}
