//! A repository's instruction files. They and their `@path` imports may not reach a secret or
//! leave the workspace.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Gate;
use super::gate::Reach;
use crate::domain::Attachment;
use crate::platform::paths::display_path;

const FILES: [&str; 5] =
    [".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"];
const FOLDER: &str = ".github/instructions";
const MAX_FILES: usize = 100;

const IN_EDITOR: &str = "\
You are in the user's editor, Neovim, and not in a terminal. Your answer is shown as Markdown beside \
their code. \"This\" and \"here\" mean the selection, or else the code at the cursor.

The editor places your code blocks in the user's files. So that it can:
- Put the language and the file's path on the opening fence, as in ```python src/app.py
- For a selection, give all that replaces it. Otherwise give each function that changes in full, with \
its signature, and none that doesn't change.
- Where you leave code out, write the comment `... existing code ...`, and repeat two unchanged lines \
on each side of a change. Write no line numbers.
- Keep commands and examples of use in blocks of their own, with no path.
- If the code holds a fence, make the outer one longer.

";

#[derive(Default)]
pub struct Instructions {
    pub text: String,
    pub names: Vec<String>,
    /// One for each file that was left out.
    pub warnings: Vec<String>,
}

impl Instructions {
    pub fn add(&mut self, name: &str, content: &str) {
        self.names.push(name.to_owned());
        self.text += &format!("<instructions source={name:?}>\n{content}\n</instructions>\n\n");
    }
}

pub async fn load(gate: &Gate, directory: &Path) -> Instructions {
    let workspace = &gate.workspace.root;
    let settings = gate.settings.get();
    let folders: Vec<_> = directory.ancestors().filter(|it| it.starts_with(workspace)).collect();
    let files = folders.iter().rev().flat_map(|folder| FILES.map(|name| folder.join(name)));
    let mut pending: Vec<_> = files.collect();
    collect(&workspace.join(FOLDER), &mut pending);
    pending.reverse();

    let mut instructions = Instructions::default();
    let mut seen = HashSet::new();
    while let Some(path) = pending.pop() {
        let Some(real) = fs::canonicalize(&path).ok().filter(|real| real.is_file()) else {
            continue;
        };
        if !seen.insert(real.clone()) {
            continue;
        }
        let name = display_path(&path, workspace);
        let room = settings.max_bytes.saturating_sub(instructions.text.len());
        let content = if seen.len() > MAX_FILES {
            Err(format!("there are over {MAX_FILES} instruction files"))
        } else {
            gate.read(&path, workspace, room).await
        };
        match content {
            Ok(content) => {
                let folder = path.parent().unwrap_or(workspace);
                pending.extend(imports(&content).rev().map(|import| folder.join(import)));
                instructions.add(&name, &content);
            }
            Err(reason) => {
                instructions
                    .warnings
                    .push(format!("Left {name} out of the instructions: {reason}."));
            }
        }
        if seen.len() > MAX_FILES {
            break;
        }
    }
    if !settings.is_unattended {
        instructions.text += IN_EDITOR;
    }
    let text = &settings.instructions;
    let file = &settings.instructions_file;
    if let Some(content) = gate.judge(file, text, Reach::Secrets).await {
        let withheld = Attachment::withheld(display_path(file, workspace), content);
        instructions.warnings.push(withheld.why_withheld());
    } else if !text.is_empty() {
        instructions.add("the user", text);
    }
    instructions
}

fn imports(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let paths = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    paths.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']))
}

/// Symlinked folders are not entered, so the walk ends.
fn collect(folder: &Path, found: &mut Vec<PathBuf>) {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            collect(&entry.path(), found);
        } else if entry.file_name().to_string_lossy().ends_with(".instructions.md") {
            found.push(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn imports_are_the_words_that_start_with_an_at_sign(paths in proptest::collection::vec("[a-z./é]{0,5}[a-z]", 0..4), gap in r"[.,)]?[ \n](a@b |é )?") {
            let text: String = paths.iter().map(|path| format!("@{path}{gap}")).collect();
            assert_eq!(imports(&text).collect::<Vec<_>>(), paths);
        }
    }
}
