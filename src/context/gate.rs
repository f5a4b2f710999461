//! The one way to the model. Every attachment, instruction and tool result passes `Gate::pass`, which
//! takes out what it repeats of secret and excluded files, and of secret variables.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::instructions::Later;
use super::inventory::Inventory;
use super::secret_files::read_repository_file;
use super::skills::Skill;
use super::workspace::Workspace;
use super::{Restrictions, git};
use crate::config::Settings;
use crate::domain::{Attachment, AttachmentKind, Content, Prompt};
use crate::platform::paths::{display_path, resolve};
use crate::platform::shared::Shared;
use crate::platform::tasks::blocking;
use crate::platform::text::read_text_file;
use crate::policy::values::{Strength, Values, blanked, mask_keys, open_key};
use crate::policy::{FileInfo, diffs, holds_private_key};

const MAX_KEY_FILE_BYTES: usize = 1 << 20;

/// How far the wish to send a text reaches.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// It is sent unasked, or a repository's prompt asks for it.
    Workspace,
    /// The user asks for it.
    Anywhere,
    /// The user asks for it with `#secret`.
    Secrets,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    /// A file's text. Its lines keep their numbers, and only what is plainly a secret is masked.
    Source,
    Output,
}

/// What one chat may send. Its clones follow each change of the settings and restrictions.
#[derive(Clone)]
pub struct Gate {
    pub workspace: Arc<Workspace>,
    pub settings: Shared<Settings>,
    /// Known once the session has connected.
    pub restrictions: Shared<Restrictions>,
    pub skills: Shared<Vec<Skill>>,
    pub later: Shared<Later>,
    inventory: Arc<Inventory>,
}

/// What may go of a text.
#[derive(Default)]
pub struct Passed {
    pub text: String,
    /// One for each thing that was taken out.
    pub withheld: Vec<Attachment>,
}

impl Gate {
    pub fn new(workspace: Workspace, settings: Settings) -> Self {
        Gate {
            workspace: Arc::new(workspace),
            settings: Shared::new(settings),
            restrictions: Shared::default(),
            skills: Shared::default(),
            later: Shared::default(),
            inventory: Arc::default(),
        }
    }

    /// Starts finding the secret values, so that the first prompt doesn't wait for that.
    pub fn find_secrets(&self) {
        let gate = self.clone();
        tokio::task::spawn_blocking(move || gate.read_values());
    }

    /// The secret values that it knows, with any that have come since it last looked.
    pub async fn values(&self) -> Arc<Values> {
        let gate = self.clone();
        blocking(move || gate.read_values()).await
    }

    /// It blocks.
    fn read_values(&self) -> Arc<Values> {
        self.inventory.values(&self.workspace, &self.settings.get())
    }

    pub async fn file(&self, path: &Path) -> FileInfo {
        let gate = self.clone();
        let path = path.to_owned();
        blocking(move || gate.workspace.file(&path, &gate.settings.get().secrets)).await
    }

    /// `allowed` are the secret files that the user has let this text show.
    pub async fn pass(&self, text: &str, form: TextKind, allowed: &[PathBuf]) -> Passed {
        let gate = self.clone();
        let own = text.to_owned();
        let names: Vec<_> =
            allowed.iter().map(|it| display_path(it, &self.workspace.root)).collect();
        let first = blocking(move || {
            let values = gate.read_values();
            let unwrapped = if form == TextKind::Output {
                values.mask_wrapped(&own, &names)
            } else {
                (own, BTreeSet::new())
            };
            (unwrapped, values, names)
        });
        let ((text, mut sources), values, names) = first.await;
        let passed = self.without_diffs(&text, form, allowed).await;
        let Passed { text, mut withheld } =
            if form == TextKind::Output { self.without_matches(passed).await } else { passed };
        let least = if form == TextKind::Source { Strength::Anywhere } else { Strength::InItsLine };
        let (mut text, more) = blocking(move || values.mask(&text, least, &names)).await;
        sources.extend(more);
        // A source is one file's text, which may be unsaved.
        let has_key = |path: &PathBuf| {
            form == TextKind::Source
                || read_text_file(path, MAX_KEY_FILE_BYTES).is_ok_and(|it| holds_private_key(&it))
        };
        if let Some(masked) = mask_keys(&text).filter(|_| !allowed.iter().any(has_key)) {
            text = masked;
            sources.insert("a private key".to_owned());
        }
        // The CLI masks what follows that word.
        if !sources.is_empty() || text.contains("Bearer ") {
            self.note_mask();
        }
        withheld.extend(sources.into_iter().map(|it| Attachment::withheld(it, Content::Masked)));
        Passed { text, withheld }
    }

    /// For output that comes in pieces. Takes from `held` all that no later piece can make a secret of.
    pub async fn pass_start(&self, held: &mut String, is_all: bool, allowed: &[PathBuf]) -> Passed {
        if is_all {
            return self.pass(&std::mem::take(held), TextKind::Output, allowed).await;
        }
        let sections = diffs::sections(held);
        let mut end = open_key(held).unwrap_or(held.len());
        if let Some(open) = sections.last().filter(|it| it.is_open(held)) {
            let alone =
                self.without_diffs(&held[open.range.clone()], TextKind::Output, allowed).await;
            end = if alone.withheld.is_empty() { end } else { end.min(open.range.start) };
        }
        // Without its header, the rest of a section would not show whose it is.
        let end =
            sections.iter().find(|it| it.range.contains(&end)).map_or(end, |it| it.range.start);
        let mut passed = self.pass(held.drain(..end).as_str(), TextKind::Output, allowed).await;
        if !passed.text.ends_with('\n') {
            let start = self.values().await.unfinished(&passed.text).unwrap_or(passed.text.len());
            held.insert_str(0, &passed.text.split_off(start));
        }
        passed
    }

    pub fn note_mask(&self) {
        self.inventory.has_masked.store(true, Ordering::Relaxed);
    }

    /// Whether the model may have seen a mask in this chat.
    pub fn has_masked(&self) -> bool {
        self.inventory.has_masked.load(Ordering::Relaxed)
    }

    /// Why this text of this file must stay back, if it must.
    pub async fn judge(&self, path: &Path, text: &str, reach: Reach) -> Option<Content> {
        let file = if path == "" { None } else { Some(self.file(path).await) };
        if let Some(file) = &file
            && let Some(reason) = self.restrictions.get().bar(file, reach != Reach::Workspace).await
        {
            return Some(Content::Barred(reason));
        }
        match (reach, file) {
            (Reach::Secrets, _) => None,
            (_, file) if file.as_ref().is_some_and(|it| it.secret) || holds_private_key(text) => {
                Some(Content::Secret)
            }
            (Reach::Workspace, None) => Some(Content::Unnamed),
            (Reach::Workspace, Some(file)) if file.outside => Some(Content::Outside),
            (Reach::Workspace, Some(file)) => git::ignores(&file).await.then_some(Content::Ignored),
            (Reach::Anywhere, _) => None,
        }
    }

    /// What may go of an attachment, and then one for each thing that was taken out of it. `above` is
    /// the text before it in its file.
    pub async fn admit(
        &self,
        mut attachment: Attachment,
        above: &str,
        reach: Reach,
    ) -> Vec<Attachment> {
        if attachment.is_withheld() {
            return vec![attachment];
        }
        let is_output = matches!(attachment.kind, AttachmentKind::Report | AttachmentKind::Focus)
            || ["diff", "qf"].contains(&&*attachment.language);
        let form = if is_output { TextKind::Output } else { TextKind::Source };
        let allowed = Vec::from_iter((reach == Reach::Secrets).then(|| resolve(&attachment.path)));
        let text = &attachment.text().unwrap_or_default().to_owned();
        // A key in one file's part of a diff takes only that part with it.
        let own = if is_output {
            String::new()
        } else {
            above.to_owned() + &self.without_diffs(text, form, &[]).await.text
        };
        let verdict = self.judge(&attachment.path, &own, reach).await;
        let mut withheld = Vec::new();
        if let Some(content) = verdict.or(text.contains('\0').then_some(Content::Binary)) {
            attachment.content = content;
        } else if attachment.text().is_some() {
            let passed = self.pass(text, form, &allowed).await;
            if passed.text != *text
                && attachment.kind != AttachmentKind::Report
                && attachment.unmasked.is_none()
            {
                attachment.unmasked = Some(text.to_owned());
            }
            attachment.content = Content::Text(passed.text);
            withheld = passed.withheld;
        }
        withheld.insert(0, attachment);
        withheld
    }

    /// For a prompt that is sent again, since the rules may have changed.
    pub async fn readmit(&self, prompt: Prompt) -> Prompt {
        let mut attachments = Vec::new();
        let has_secret = [Some(&prompt.text), prompt.expansion.as_ref()]
            .iter()
            .flatten()
            .any(|it| it.contains("secret:"));
        for attachment in prompt.attachments {
            let may_be_named = has_secret
                && matches!(attachment.kind, AttachmentKind::File | AttachmentKind::Lines);
            attachments.extend(
                self.admit(
                    attachment,
                    "",
                    if may_be_named { Reach::Secrets } else { Reach::Anywhere },
                )
                .await,
            );
        }
        Prompt { attachments, ..prompt }
    }

    /// Reads a file that the repository, not the user, wants sent. It must be in `folder`. Fails with the reason.
    pub async fn read(
        &self,
        path: &Path,
        folder: &Path,
        max_bytes: usize,
    ) -> Result<String, String> {
        let file = self.file(path).await;
        self.restrictions.get().bar(&file, false).await.map_or(Ok(()), Err)?;
        let text = self.read_repository_file(path, folder, max_bytes).await?;
        Ok(self.pass(&text, TextKind::Source, &[]).await.text)
    }

    /// The file as it is, unless it is secret or outside `folder`. Fails with the reason.
    pub async fn read_repository_file(
        &self,
        path: &Path,
        folder: &Path,
        max_bytes: usize,
    ) -> Result<String, String> {
        let settings = self.settings.get();
        let path = path.to_owned();
        let folder = folder.to_owned();
        blocking(move || read_repository_file(&path, &folder, &settings.secrets, max_bytes)).await
    }

    async fn without_diffs(&self, text: &str, form: TextKind, allowed: &[PathBuf]) -> Passed {
        let mut passed = Passed::default();
        let mut copied = 0;
        for diffs::Section { range, names } in diffs::sections(text) {
            let section = &text[range.clone()];
            // A diff that is piped in may have names from the current folder.
            let here =
                std::env::current_dir().ok().filter(|it| it.starts_with(&self.workspace.root));
            let folders = [Some(&self.workspace.root), here.as_ref()].into_iter().flatten();
            let paths: Vec<_> =
                folders.flat_map(|folder| names.iter().map(|it| folder.join(it))).collect();
            let shown = paths.iter().find(|it| allowed.contains(&resolve(it)));
            for path in &paths {
                // `b/.env` is only git's name for `.env`.
                let is_alias =
                    shown.is_some_and(|it| it.file_name() == path.file_name()) && !path.exists();
                let is_allowed = is_alias || allowed.contains(&resolve(path));
                let reach = if is_allowed { Reach::Secrets } else { Reach::Anywhere };
                if let Some(content) = self.judge(path, section, reach).await {
                    passed.text += &text[copied..range.start];
                    passed.text +=
                        &if form == TextKind::Source { blanked(section) } else { String::new() };
                    passed.withheld.push(Attachment::withheld(names[0].clone(), content));
                    copied = range.end;
                    break;
                }
            }
        }
        passed.text += &text[copied..];
        passed
    }

    /// The lines that `grep` and compilers print about an excluded file, which start with its name.
    async fn without_matches(&self, Passed { text, mut withheld }: Passed) -> Passed {
        if !self.restrictions.get().bars_files() {
            return Passed { text, withheld };
        }
        let mut kept = String::new();
        let mut verdicts = HashMap::new();
        for line in text.split_inclusive('\n') {
            let mut is_barred = false;
            let ends = line
                .match_indices([':', '-', '|'])
                .take(8)
                .map(|it| it.0)
                .take_while(|it| *it < 500);
            for name in ends
                .map(|end| &line[..end])
                .filter(|it| !it.starts_with(|c: char| c.is_ascii_digit()))
            {
                if !verdicts.contains_key(name) {
                    let path = self.workspace.root.join(name);
                    let verdict = if path.is_file() {
                        self.judge(&path, "", Reach::Secrets).await
                    } else {
                        None
                    };
                    verdicts.insert(name, verdict.is_some());
                    withheld.extend(verdict.map(|it| Attachment::withheld(name.to_owned(), it)));
                }
                is_barred |= verdicts[name];
            }
            kept += if is_barred { "" } else { line };
        }
        Passed { text: kept, withheld }
    }
}

impl Passed {
    /// A line for each thing that was taken out, to follow a tool's result.
    pub fn notes(&self) -> String {
        let mut notes: Vec<_> =
            self.withheld.iter().map(|it| format!("\n[{}]", it.why_withheld())).collect();
        notes.sort();
        notes.dedup();
        notes.concat()
    }

    /// The notes in a text that has passed another process's gate.
    pub fn notes_in(text: &str) -> impl Iterator<Item = &str> {
        let lines =
            text.lines().filter_map(|it| it.trim_end().strip_prefix('[')?.strip_suffix(']'));
        lines.filter(|it| it.contains(" withheld: ") || it.contains(" withheld, as "))
    }

    pub fn with_notes(self) -> String {
        let notes = self.notes();
        if notes.is_empty() { self.text } else { format!("{}{notes}", self.text.trim_end()) }
    }
}
