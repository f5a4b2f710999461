//! Codex. No setting makes it ask before a command that it thinks safe, such as `cat .env`.

use serde_json::Value;

use super::{AtRefusal, GENERIC, Profile};
use crate::agent::acp::calls::PathMap;
use crate::agent::acp::edits::on_disk;
use crate::domain::{Edit, FileEdit};

pub const PROFILE: Profile = Profile {
    name: "codex",
    reported_name: "codex-acp",
    command: &["codex-acp"],
    title: "Codex",
    package: "@zed-industries/codex-acp",
    tools: &["read", "search", "edit", "execute", "fetch"],
    terms: Some(
        "It reads any file, secret ones too, and runs commands in its own sandbox without asking.",
    ),
    edits,
    at_refusal: AtRefusal::EndsTurn,
    ..GENERIC
};

/// Its diffs have no line numbers, and show a deleted file as an emptied one.
fn edits(call: &Value, paths: &PathMap) -> Option<Vec<FileEdit>> {
    let file_edit = |(path, change): (&String, &Value)| {
        let path = paths.to_local(path.as_ref());
        let base = on_disk(&path);
        let edit = match change["type"].as_str()? {
            "delete" => Edit::Delete,
            "add" => Edit::Rewrite { base, text: change["content"].as_str()?.to_owned() },
            _ => Edit::Rewrite {
                text: patched(base.as_ref()?, change["unified_diff"].as_str()?)?,
                base,
            },
        };
        let move_to = change["move_path"].as_str().map(|it| paths.to_local(it.as_ref()));
        Some(FileEdit { path, edit, move_to })
    };
    call["rawInput"]["changes"].as_object()?.iter().map(file_edit).collect()
}

/// None unless the diff fits at its own line numbers.
fn patched(base: &str, diff: &str) -> Option<String> {
    let old: Vec<_> = base.lines().collect();
    let mut new = Vec::new();
    let mut row = 0;
    for line in diff.lines() {
        if let Some(head) = line.strip_prefix("@@ -") {
            let range = head.split(' ').next()?;
            let (first, count) = range.split_once(',').unwrap_or((range, "1"));
            let first = first.parse::<usize>().ok()?.checked_sub(usize::from(count != "0"))?;
            new.extend(old.get(row..first)?);
            row = first;
        } else if let Some(text) = line.strip_prefix('+') {
            new.push(text);
        } else if let Some(text) = line.strip_prefix([' ', '-']) {
            old.get(row).filter(|it| **it == text)?;
            new.extend(line.starts_with(' ').then_some(text));
            row += 1;
        }
    }
    Some(new.iter().chain(&old[row..]).map(|it| format!("{it}\n")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_goes_to_its_own_lines() {
        for (base, diff, text) in [
            ("a\nx\na\nx\n", "@@ -3,2 +3,2 @@\n a\n-x\n+y\n", Some("a\nx\na\ny\n")),
            ("", "@@ -0,0 +1 @@\n+a\n", Some("a\n")),
            ("a\nb", "@@ -2 +2 @@\n-b\n\\ No newline at end of file\n+c\n", Some("a\nc\n")),
            ("a\n", "@@ -1 +1 @@\n-b\n+c\n", None),
            ("a\n", "@@ -9 +9 @@\n+c\n", None),
        ] {
            assert_eq!(patched(base, diff).as_deref(), text, "{diff}");
        }
    }
}
