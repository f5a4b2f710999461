//! What is looked for in the repository: folders, symbols, diffs, and the examples of built-in prompts.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Gathering, TOTAL_FACTOR};
use crate::context::gate::{Passed, Reach, TextKind};
use crate::context::references::Revision;
use crate::context::{files, git, images};
use crate::domain::{Attachment, AttachmentKind, Content, Excerpt};
use crate::edit::languages;
use crate::edit::outline::definitions;
use crate::host::FileRequest;
use crate::platform::paths::resolve;
use crate::platform::text::read_text_file;

const MAX_FOLDER_FILES: usize = 100;
const MAX_DEFINITIONS: usize = 10;
const MAX_SOURCE_BYTES: usize = 1 << 20;
const EXAMPLE_LINES: usize = 150;

impl Gathering<'_> {
    /// Its text files that git doesn't ignore.
    pub(super) async fn add_folder(&mut self, folder: &Path, reach: Reach) -> Result<(), String> {
        let workspace = &self.gate.workspace;
        let limit = TOTAL_FACTOR * self.gate.settings.get().max_bytes;
        let all =
            files::list(workspace, &resolve(folder)).into_iter().map(|it| workspace.root.join(it));
        let paths: Vec<_> = all
            .filter(|it| !images::is_image(it) && !is_binary(it))
            .take(MAX_FOLDER_FILES + 1)
            .collect();
        let bytes: u64 = paths.iter().filter_map(|it| Some(it.metadata().ok()?.len())).sum();
        if paths.is_empty() {
            return Err("it has no text file that git doesn't ignore.".to_owned());
        } else if paths.len() > MAX_FOLDER_FILES || bytes > limit as u64 {
            return Err(format!(
                "a folder can have up to {MAX_FOLDER_FILES} files and {limit} bytes. Name one inside it."
            ));
        }
        for path in paths {
            let request = FileRequest { path: path.clone(), lines: None, is_attachment: true };
            let excerpt = self
                .host
                .read_file(request)
                .await
                .map_err(|problem| format!("{}: {problem}", self.name(&path)))?;
            self.add(AttachmentKind::File, Excerpt { path, ..excerpt }, reach).await;
        }
        Ok(())
    }

    /// Each definition of a name such as `send` or `Client.send`.
    pub(super) async fn add_symbol(&mut self, symbol: &str, reach: Reach) -> Result<(), String> {
        let workspace = &self.gate.workspace;
        let unsaved = self.host.unsaved_files().await?;
        let is_code = |name: &String| {
            languages::is_known(&languages::of_path(name))
                && !languages::is_markdown(&languages::of_path(name))
        };
        let listed = files::list(workspace, &workspace.root)
            .into_iter()
            .filter(is_code)
            .map(|it| workspace.root.join(it));
        let saved = listed.filter(|path| !unsaved.contains(path));
        let saved =
            saved.filter_map(|path| Some((read_text_file(&path, MAX_SOURCE_BYTES).ok()?, path)));
        let mut buffers = Vec::new();
        for path in unsaved.iter().filter(|it| workspace.holds(&resolve(it))) {
            buffers.push((self.host.unsaved_text(path.clone()).await?.text, path.clone()));
        }
        let texts = buffers.into_iter().chain(saved);
        let mut found: Vec<(PathBuf, Range<usize>)> = Vec::new();
        for (text, path) in texts {
            found.extend(rows_defining(&text, symbol).into_iter().map(|rows| (path.clone(), rows)));
            if found.len() > MAX_DEFINITIONS {
                return Err(format!(
                    "it has over {MAX_DEFINITIONS} definitions. Put its class before it, as in Class.{symbol}."
                ));
            }
        }
        if found.is_empty() {
            return Err("no file of the workspace defines that.".to_owned());
        }
        for (path, rows) in found {
            let request = FileRequest {
                path: path.clone(),
                lines: Some((rows.start + 1, rows.end)),
                is_attachment: true,
            };
            self.add(
                AttachmentKind::Reference,
                Excerpt { path, ..self.host.read_file(request).await? },
                reach,
            )
            .await;
        }
        Ok(())
    }

    pub(super) async fn add_diff(&mut self, revision: &Revision) -> Result<(), String> {
        let workspace = &self.gate.workspace;
        let settings = self.gate.settings.get();
        let here = resolve(&self.directory);
        if let Some(other) =
            here.ancestors().find(|it| it.join(".git").exists()).filter(|it| *it != workspace.root)
        {
            return Err(format!(
                "this chat is about {}, and you are now in {}. Ask again after /new, which starts a chat there.",
                workspace.root.display(),
                other.display()
            ));
        }
        let (name, argument) = match revision {
            Revision::Unstaged => ("unstaged changes".to_owned(), None),
            Revision::Staged => ("staged changes".to_owned(), Some("--staged")),
            Revision::Named(name) if name.contains("..") => {
                (format!("changes in {name}"), Some(&**name))
            }
            Revision::Named(name) => (format!("changes since {name}"), Some(&**name)),
        };
        let limit = settings.max_bytes;
        let diff = git::diff(&workspace.root, argument, settings.timeouts.request).await;
        let mut diff = diff.map_err(|problem| match problem.contains("bad revision") {
            true => {
                "git knows no such revision. Use #gitdiff, #gitdiff:staged, or a branch or commit."
                    .to_owned()
            }
            false => problem,
        })?;
        if argument.is_none_or(|it| it != "--staged" && !it.contains("..")) {
            diff += &git::untracked(
                workspace,
                limit.saturating_sub(diff.len()),
                settings.timeouts.request,
            )
            .await?;
        }
        let Passed { text, withheld } = self.gate.pass(&diff, TextKind::Output, &[]).await;
        if text.is_empty() {
            let but =
                withheld.first().map_or(String::new(), |it| format!(" to send. {}", it.for_user()));
            return Err(format!("there are no {name}{}.", but.trim_end_matches('.')));
        } else if text.len() > limit {
            return Err(format!(
                "the diff is over the limit of {limit} bytes. Stage less, or raise `max_bytes`."
            ));
        }
        let text = text.trim_end_matches('\n').to_owned();
        let excerpt = Excerpt { text, language: "diff".to_owned(), ..Excerpt::default() };
        self.push(Attachment::new(AttachmentKind::Report, name, excerpt));
        withheld.into_iter().for_each(|it| self.push(it));
        Ok(())
    }

    pub(super) async fn add_recent_messages(&mut self) {
        let text = git::recent_messages(
            &self.gate.workspace.root,
            self.gate.settings.get().timeouts.request,
        )
        .await;
        if !text.is_empty() {
            let name = "recent commit messages".to_owned();
            self.add_as(
                AttachmentKind::Report,
                name,
                Excerpt { text, ..Excerpt::default() },
                Reach::Anywhere,
            )
            .await;
        }
    }

    /// The start of one, if it may be sent unasked.
    pub(super) async fn add_neighbouring_test(&mut self) {
        let workspace = &self.gate.workspace;
        let is_subject = |it: &&Attachment| {
            it.text().is_some() && it.path != Path::new("") && workspace.holds(&resolve(&it.path))
        };
        let Some(subject) = self.attachments.iter().find(is_subject) else { return };
        let names = files::list(workspace, &workspace.root);
        let Some(path) = files::neighbouring_test(&names, &subject.name)
            .map(|it| workspace.root.join(it))
            .filter(|it| !self.has(it))
        else {
            return;
        };
        let request = FileRequest {
            path: path.clone(),
            lines: Some((1, EXAMPLE_LINES)),
            is_attachment: false,
        };
        let Ok(excerpt) = self.host.read_file(request).await else { return };
        let example = Attachment::new(
            AttachmentKind::Reference,
            self.name(&path),
            Excerpt { path, ..excerpt },
        );
        let admitted = self.gate.admit(example, "", Reach::Workspace).await;
        if matches!(&admitted[0].content, Content::Text(text) if text.len() <= self.room()) {
            admitted.into_iter().for_each(|it| self.push(it));
        }
    }
}

fn is_binary(path: &Path) -> bool {
    use std::io::Read;
    let mut start = Vec::new();
    let _ = std::fs::File::open(path).and_then(|it| it.take(8000).read_to_end(&mut start));
    crate::platform::text::decode(&start).contains('\0')
}

/// Those of functions and types, or else of a constant at the top level.
fn rows_defining(text: &str, symbol: &str) -> Vec<Range<usize>> {
    let mut parts = symbol.rsplit(['.', ':', '#']).filter(|it| !it.is_empty());
    let Some(name) = parts.next().filter(|it| text.contains(it)) else { return Vec::new() };
    let owner = parts.next();
    let lines: Vec<_> = text.lines().collect();
    let all = definitions(&lines);
    let has_word = |text: &str, word: &str| {
        text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|it| it == word)
    };
    let is_owned = |it: &&crate::edit::outline::Definition| {
        owner.is_none_or(|owner| {
            has_word(&it.name, owner)
                || all.iter().any(|outer| outer.encloses(it) && has_word(&outer.name, owner))
        })
    };
    let found: Vec<_> = all
        .iter()
        .filter(|it| it.own_name() == name)
        .filter(is_owned)
        .map(|it| it.start..it.end)
        .collect();
    let assigns = |line: &&str| {
        let left = line
            .split_once('=')
            .filter(|_| !line.starts_with([' ', '\t', '#', '/']))
            .and_then(|it| it.0.split(':').next());
        left.and_then(|it| it.split_whitespace().next_back()) == Some(name)
    };
    let constant = lines.iter().position(assigns).filter(|_| found.is_empty() && owner.is_none());
    let continued = |row: usize| {
        lines[row + 1..].iter().take_while(|it| it.starts_with([' ', '\t', ')', ']', '}'])).count()
    };
    found.into_iter().chain(constant.map(|row| row..row + 1 + continued(row))).collect()
}
