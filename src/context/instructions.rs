//! A repository's instruction files. They and their `@path` imports may not reach a secret or
//! leave the workspace.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use globset::{GlobBuilder, GlobSet};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::gate::Reach;
use super::{Gate, front_matter};
use crate::domain::Attachment;
use crate::platform::paths::{canonicalize, display_path, resolve};

const FILES: [&str; 5] =
    [".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"];
/// Each with the ending of its files.
const FOLDERS: [(&str, &str); 2] =
    [(".github/instructions", ".instructions.md"), (".claude/rules", ".md")];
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
    /// Those that are only for some files.
    scoped: Vec<Scoped>,
    seen: HashSet<PathBuf>,
    texts: HashSet<String>,
}

/// The instructions that wait until a file of theirs is in play.
#[derive(Default)]
pub struct Later {
    scoped: Vec<Scoped>,
    /// The files that are dealt with on connecting.
    seen: HashSet<PathBuf>,
    /// The names of those that the model has.
    sent: Mutex<HashSet<String>>,
}

#[derive(Clone)]
struct Scoped {
    name: String,
    text: String,
    files: GlobSet,
}

impl Instructions {
    pub fn add(&mut self, name: &str, content: &str) {
        if self.texts.insert(content.trim().to_owned()) {
            self.names.push(name.to_owned());
            self.text += &wrapped(name, content);
        }
    }

    /// With no `globs` it is for every file.
    pub fn add_for(&mut self, name: &str, content: &str, globs: &[String]) {
        let glob = |it: &String| {
            GlobBuilder::new(it.trim_start_matches("./"))
                .literal_separator(it.contains('/'))
                .build()
                .ok()
        };
        let files = GlobSet::new(globs.iter().filter_map(glob)).unwrap_or_default();
        match files.is_empty() || globs.iter().any(|it| ["*", "**", "**/*"].contains(&&**it)) {
            true => self.add(name, content),
            false => {
                self.scoped.push(Scoped { name: name.to_owned(), text: content.to_owned(), files })
            }
        }
    }

    /// Takes the files in their order, each followed by what it imports. None may be outside `within`.
    async fn add_files(&mut self, gate: &Gate, within: &Path, mut pending: Vec<PathBuf>) {
        let workspace = &gate.workspace.root;
        let mut count = 0;
        pending.reverse();
        while let Some(path) = pending.pop().filter(|_| count <= MAX_FILES) {
            if !canonicalize(&path).is_ok_and(|real| real.is_file() && self.seen.insert(real)) {
                continue;
            }
            count += 1;
            let name = display_path(&path, workspace);
            let room = gate.settings.get().max_bytes.saturating_sub(self.text.len());
            let content = match count > MAX_FILES {
                true => Err(format!("there are over {MAX_FILES} instruction files")),
                false => gate.read(&path, within, room).await,
            };
            match content {
                Ok(content)
                    if front_matter::values(&content, "excludeAgent")
                        .iter()
                        .any(|it| it == "coding-agent") => {}
                Ok(content) => {
                    let folder = path.parent().unwrap_or(workspace);
                    pending
                        .extend(imports(&content).iter().rev().map(|import| folder.join(import)));
                    self.add_for(
                        &name,
                        &content,
                        &["applyTo", "paths"].map(|it| front_matter::values(&content, it)).concat(),
                    );
                }
                Err(reason) => {
                    self.warnings.push(format!("Left {name} out of the instructions: {reason}."))
                }
            }
        }
    }
}

impl Later {
    pub fn note_sent(&self, names: impl Iterator<Item = String>) {
        self.sent.lock().expect("no holder panics").extend(names);
    }

    /// The model may have lost them.
    pub fn forget(&self) {
        self.sent.lock().expect("no holder panics").clear();
    }
}

/// The name and the text of each that is for these files, and that the model doesn't have yet.
pub async fn for_files(gate: &Gate, paths: &[PathBuf]) -> Vec<(String, String)> {
    let later = gate.later.get();
    let root = &gate.workspace.root;
    let inside: Vec<_> = paths
        .iter()
        .filter_map(|it| Some(resolve(&root.join(it)).strip_prefix(root).ok()?.to_owned()))
        .collect();
    let scoped = later.scoped.iter().filter(|it| inside.iter().any(|path| it.files.is_match(path)));
    let mut all: Vec<_> = scoped.map(|it| (it.name.clone(), wrapped(&it.name, &it.text))).collect();
    let folders: BTreeSet<_> =
        inside.iter().flat_map(|it| it.ancestors().skip(1)).filter(|it| *it != "").collect();
    for path in folders
        .into_iter()
        .flat_map(|folder| FILES.map(|name| root.join(folder).join(name)))
        .filter(|it| it.is_file())
    {
        let mut own = Instructions { seen: later.seen.clone(), ..Instructions::default() };
        own.add_files(gate, root, vec![path.clone()]).await;
        all.extend((!own.text.is_empty()).then(|| (display_path(&path, root), own.text)));
    }
    let sent = later.sent.lock().expect("no holder panics");
    all.into_iter().filter(|it| !sent.contains(&it.0)).collect()
}

/// The same, to follow the result of a call.
pub async fn for_call(gate: &Gate, paths: &[PathBuf]) -> String {
    let all = for_files(gate, paths).await;
    gate.later.get().note_sent(all.iter().map(|it| it.0.clone()));
    all.into_iter().map(|it| format!("\n\n{}", it.1.trim_end())).collect()
}

/// Adds the repository's and those of the settings, and hands the gate those that are for later.
pub async fn load(gate: &Gate, directory: &Path, mut instructions: Instructions) -> Instructions {
    let workspace = &gate.workspace.root;
    let settings = gate.settings.get();
    let folders: Vec<_> = directory.ancestors().filter(|it| it.starts_with(workspace)).collect();
    let mut files: Vec<_> =
        folders.iter().rev().flat_map(|folder| FILES.map(|name| folder.join(name))).collect();
    for (folder, ending) in FOLDERS {
        collect(&workspace.join(folder), ending, &mut files);
    }
    instructions.add_files(gate, workspace, files).await;
    let named = std::env::var("COPILOT_CUSTOM_INSTRUCTIONS_DIRS").unwrap_or_default();
    for folder in named
        .split(',')
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .map(|it| resolve(&workspace.join(it)))
    {
        let mut files = vec![folder.join("AGENTS.md")];
        collect(&folder, FOLDERS[0].1, &mut files);
        instructions.add_files(gate, &folder, files).await;
    }
    gate.later.set(Later {
        scoped: instructions.scoped.clone(),
        seen: instructions.seen.clone(),
        sent: Mutex::default(),
    });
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

fn wrapped(name: &str, content: &str) -> String {
    format!("<instructions source={name:?}>\n{content}\n</instructions>\n\n")
}

/// Code imports nothing.
fn imports(text: &str) -> Vec<String> {
    let mut prose = text.to_owned();
    for (event, range) in Parser::new(text).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
        {
            prose.replace_range(range.clone(), &" ".repeat(range.len()));
        }
    }
    let paths = prose.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    paths.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']).to_owned()).collect()
}

/// Symlinked folders are not entered, so the walk ends.
fn collect(folder: &Path, ending: &str, found: &mut Vec<PathBuf>) {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            collect(&entry.path(), ending, found);
        } else if entry.file_name().to_string_lossy().ends_with(ending) {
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
            assert_eq!(imports(&text), paths);
        }
    }
}
