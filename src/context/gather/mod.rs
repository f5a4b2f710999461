//! Resolves a draft's references, and decides for each text whether it may be sent.

mod repository;
mod screen;

use std::path::{Path, PathBuf};

use super::gate::{Gate, Reach};
use super::references::{FilePart, Reference};
use super::{files, images, instructions, prompts, references};
use crate::domain::{Attachment, AttachmentKind, Content, Draft, Excerpt, Mode, Prompt, Purpose};
use crate::host::{FileLines, FileRequest, Host};
use crate::platform::paths::{display_path, resolve, without_dots};

/// A path, and its first and last line.
type Place = (PathBuf, Option<(usize, usize)>);

const MAX_REFERENCES: usize = 100;
/// All of a prompt's text may be this many times `max_bytes`.
const TOTAL_FACTOR: usize = 2;

/// Fails with a message for the user if the draft can't be sent as it is.
pub async fn gather(draft: Draft, gate: &Gate, host: &dyn Host) -> Result<Prompt, String> {
    let Draft {
        text,
        directory,
        selections,
        buffer,
        surroundings,
        focus,
        prompt,
        offered,
        files,
        piped,
    } = draft;
    let settings = gate.settings.get();
    let mut all = Gathering { gate, directory, prompt_folder: None, host, attachments: Vec::new() };
    let named = if offered.is_some() { None } else { prompts::expand(&text, prompt, gate).await? };
    let current = buffer.as_ref().map(|it| it.path.clone());
    let name = named.as_ref().map(|named| named.name);
    let purpose = match name {
        Some("review") => Purpose::Review,
        Some("fix" | "docs") => Purpose::Rewrite,
        Some("edit") => Purpose::Edit,
        Some("insert") => Purpose::Insert,
        Some("explain") => Purpose::Explain,
        Some("tests") => Purpose::Tests,
        Some("commit") => Purpose::Commit,
        Some("plan") => Purpose::Plan,
        Some("steer") => Purpose::Steer,
        _ => Purpose::Question,
    };
    if let Some(named) = named
        .as_ref()
        .filter(|it| it.rest.is_empty() && matches!(purpose, Purpose::Plan | Purpose::Steer))
    {
        return Err(format!("Use /{} TEXT.", named.name));
    }
    let may_add_unasked = buffer.is_some() || !surroundings.is_empty() || settings.is_unattended;
    for selection in selections {
        all.add(AttachmentKind::Selection, selection, Reach::Anywhere).await;
    }
    if let Some(text) = piped {
        let input = Excerpt { text, ..Excerpt::default() };
        all.add_as(AttachmentKind::Report, "piped input".to_owned(), input, Reach::Anywhere).await;
    }
    for path in &files {
        let result = all
            .add_file(
                vec![FilePart { path: path.to_string_lossy().into_owned(), lines: None }],
                Reach::Anywhere,
            )
            .await;
        result.map_err(|problem| format!("{}: {problem}", all.name(path)))?;
    }
    if let Some(named) = &named {
        all.add_prompts_own(named)
            .await
            .map_err(|problem| format!("/{}: {problem}", named.name))?;
    }
    all.add_references(named.as_ref().map_or(&text, |named| named.rest), Reach::Anywhere).await?;
    if let Some(buffer) = buffer.filter(|it| purpose != Purpose::Commit && !all.has(&it.path)) {
        all.add(AttachmentKind::Buffer, buffer, Reach::Workspace).await;
    }
    if name == Some("fix") {
        all.add_report("diagnostics", host.diagnostics().await?, Reach::Anywhere).await;
    }

    match purpose {
        Purpose::Commit => all.add_recent_messages().await,
        Purpose::Tests if may_add_unasked => all.add_neighbouring_test().await,
        _ => {}
    }
    for file in surroundings {
        all.add_surroundings(file, all.room()).await;
    }
    if let Some(focus) = focus.filter(|_| purpose != Purpose::Commit) {
        all.add_focus(focus).await;
    }

    let paths: Vec<_> =
        all.attachments.iter().filter(|it| it.text().is_some()).map(|it| it.path.clone()).collect();
    for (name, text) in instructions::for_files(gate, &paths).await {
        all.push(Attachment::new(
            AttachmentKind::Instructions,
            name,
            Excerpt { text, ..Excerpt::default() },
        ));
    }

    let limit = TOTAL_FACTOR * settings.max_bytes;
    if all.bytes() > limit {
        let fix = "Attach less, or raise `max_bytes`";
        return Err(format!("The attachments are over the limit of {limit} bytes in all. {fix}."));
    }
    let selected = all.attachments.iter().filter(|it| it.kind == AttachmentKind::Selection);
    let place = prompts::Variables {
        workspace: &gate.workspace.root,
        file: selected.clone().next().map(|it| it.path.clone()).or(current),
        selection: selected.filter_map(Attachment::text).collect::<Vec<_>>().join("\n"),
    };
    let prompt = Prompt {
        expansion: named.as_ref().map(|it| it.fill(&place)).transpose()?.or(offered),
        hints: references::hints(&text),
        attachments: all.attachments,
        added: files,
        purpose,
        text: text.clone(),
        ..Prompt::default()
    };
    if matches!(purpose, Purpose::Edit | Purpose::Insert) {
        check_subject(&prompt, name.unwrap_or_default())?;
    }
    // As after `git diff |` on a clean tree. The model would answer all the same.
    let is_bare = prompt.attachments.is_empty() && prompt.text.trim() == "/review";
    if is_bare && settings.is_unattended && settings.mode == Mode::Passive {
        return Err("/review has nothing to review. Pipe a text in, or attach a file.".to_owned());
    }
    Ok(prompt)
}

/// An edit needs a text that the model may see.
fn check_subject(prompt: &Prompt, name: &str) -> Result<(), String> {
    let of_kind = |kind| prompt.attachments.iter().filter(move |it| it.kind == kind);
    let selected: Vec<_> = of_kind(AttachmentKind::Selection).collect();
    let subject =
        if selected.is_empty() { of_kind(AttachmentKind::Buffer).collect() } else { selected };
    match subject.iter().find(|it| it.is_withheld()) {
        Some(it) if !matches!(it.content, Content::Unnamed) => {
            Err(format!("/{name} can't go on. {}.", it.for_user().trim_end_matches('.')))
        }
        None if !subject.is_empty() || !prompt.selections().is_empty() => Ok(()),
        _ => Err(format!("/{name} needs one selection, or a whole file. Select the text.")),
    }
}

struct Gathering<'a> {
    gate: &'a Gate,
    directory: PathBuf,
    /// While a prompt file's references are read, its own folder.
    prompt_folder: Option<PathBuf>,
    host: &'a dyn Host,
    attachments: Vec<Attachment>,
}

impl Gathering<'_> {
    /// A prompt file names files from its own folder, with references and with Markdown links.
    async fn add_prompts_own(&mut self, named: &prompts::Named<'_>) -> Result<(), String> {
        let Some(folder) = &named.folder else {
            return self.add_references(&named.text, Reach::Anywhere).await;
        };
        self.prompt_folder = Some(folder.clone());
        self.add_references(&named.text, Reach::Workspace).await?;
        for path in named.links().into_iter().filter(|it| folder.join(it).is_file()) {
            let result = self
                .add_file(vec![FilePart { path: path.clone(), lines: None }], Reach::Workspace)
                .await;
            result.map_err(|problem| format!("{path}: {problem}"))?;
        }
        self.prompt_folder = None;
        Ok(())
    }

    async fn add_references(&mut self, text: &str, reach: Reach) -> Result<(), String> {
        let references = references::find(text)?;
        if references.len() > MAX_REFERENCES {
            return Err(format!("A prompt can hold up to {MAX_REFERENCES} references."));
        }
        for (word, reference) in references {
            let result = self.add_reference(reference, reach).await;
            result.map_err(|problem| format!("{word}: {problem}"))?;
        }
        Ok(())
    }

    async fn add_reference(&mut self, reference: Reference, reach: Reach) -> Result<(), String> {
        let has_selection = self.attachments.iter().any(|it| it.kind == AttachmentKind::Selection);
        match reference {
            Reference::Terminal | Reference::File { secret: true, .. }
                if reach == Reach::Workspace =>
            {
                return Err("a repository's prompt can't send that.".to_owned());
            }
            Reference::Selection if has_selection => {}
            Reference::Selection => {
                self.add_text(AttachmentKind::Selection, self.host.last_selection().await?, reach)
                    .await?
            }
            Reference::Buffer => {
                self.add_text(AttachmentKind::Buffer, self.host.current_buffer().await?, reach)
                    .await?
            }
            Reference::Buffers => {
                for excerpt in self.host.open_buffers().await? {
                    self.add(AttachmentKind::File, excerpt, reach).await;
                }
            }
            Reference::File { readings, secret } => {
                self.add_file(readings, if secret { Reach::Secrets } else { reach }).await?
            }
            Reference::Folder(readings) => match self.find(&readings, Path::is_dir) {
                Some((folder, _)) => {
                    self.add_file(
                        vec![FilePart { path: folder.to_string_lossy().into_owned(), lines: None }],
                        reach,
                    )
                    .await?
                }
                None => return Err("there is no such folder.".to_owned()),
            },
            Reference::Symbol(name) => self.add_symbol(&name, reach).await?,
            Reference::GitDiff(revision) => self.add_diff(&revision).await?,
            Reference::Diagnostics => match self.host.diagnostics().await? {
                found if found.is_empty() => {
                    return Err("there are no diagnostics here.".to_owned());
                }
                found => self.add_report("diagnostics", found, reach).await,
            },
            Reference::Quickfix => {
                self.add_report("quickfix list", self.host.quickfix().await?, reach).await
            }
            Reference::Terminal => {
                let output = self.host.terminal().await?;
                self.add_as(AttachmentKind::Report, "terminal".to_owned(), output, Reach::Anywhere)
                    .await;
            }
        }
        Ok(())
    }

    /// The longest reading that leads to something of this kind.
    fn find(&self, readings: &[FilePart], is_wanted: fn(&Path) -> bool) -> Option<Place> {
        readings.iter().rev().flat_map(|it| self.places(it)).find(|it| is_wanted(&it.0))
    }

    fn places(&self, part: &FilePart) -> Vec<Place> {
        let bases = self.prompt_folder.iter().chain([&self.gate.workspace.root, &self.directory]);
        match (part.path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => vec![(home.join(rest), part.lines)],
            _ => bases.map(|base| (base.join(&part.path), part.lines)).collect(),
        }
    }

    /// For a name that is no path: a buffer that is not saved yet, or else the one file whose path ends so.
    async fn find_by_name(&self, part: &FilePart) -> Result<Place, String> {
        let (path, lines) =
            self.places(part).into_iter().rev().take(2).next_back().expect("it has a place");
        let is_open = self
            .host
            .read_file(FileRequest {
                path: path.clone(),
                lines: Some((1, 1)),
                is_attachment: false,
            })
            .await
            .is_ok();
        let workspace = &self.gate.workspace;
        match &if is_open || path.exists() {
            Vec::new()
        } else {
            files::named(workspace, &part.path)
        }[..]
        {
            [] => Ok((path, lines)),
            [only] => Ok((workspace.root.join(only), lines)),
            all => Err(format!(
                "{} files have that name, such as {} and {}. Give more of its path.",
                all.len(),
                all[0],
                all[1]
            )),
        }
    }

    /// A folder stands for its files.
    async fn add_file(&mut self, readings: Vec<FilePart>, reach: Reach) -> Result<(), String> {
        let (path, lines) = match self.find(&readings, Path::is_file) {
            Some(place) => place,
            None => self.find_by_name(&readings[0]).await?,
        };
        let path = without_dots(&path);
        if reach == Reach::Workspace && !self.gate.workspace.holds(&resolve(&path)) {
            return Err("a repository's prompt can't reach outside the workspace.".to_owned());
        }
        if path.is_dir() && reach != Reach::Secrets {
            return self.add_folder(&path, reach).await;
        } else if images::is_image(&path) {
            return self.add_image(path, reach).await;
        }
        let kind = if lines.is_some() { AttachmentKind::Lines } else { AttachmentKind::File };
        let excerpt = self
            .host
            .read_file(FileRequest { path: path.clone(), lines, is_attachment: true })
            .await?;
        // A buffer's name may not show the symlink that led to it.
        self.add_text(kind, Excerpt { path, ..excerpt }, reach).await
    }

    async fn add_image(&mut self, path: PathBuf, reach: Reach) -> Result<(), String> {
        let name = self.name(&path);
        let verdict = self.gate.judge(&path, "", reach).await;
        let content = match verdict {
            Some(content) => content,
            None => Content::Image(images::read(path.clone(), name.clone()).await?),
        };
        self.push(Attachment {
            content,
            ..Attachment::new(AttachmentKind::File, name, Excerpt { path, ..Excerpt::default() })
        });
        Ok(())
    }

    /// Joins what the front end has on several files. Lines about a secret file may quote it.
    async fn add_report(&mut self, name: &str, found: Vec<FileLines>, reach: Reach) {
        let mut report = Excerpt::default();
        for FileLines { path, text } in found {
            let verdict =
                if path == *"" { None } else { self.gate.judge(&path, &text, reach).await };
            match verdict {
                Some(content) => self.push(Attachment {
                    path: path.clone(),
                    ..Attachment::withheld(self.name(&path), content)
                }),
                None => report.text += &format!("{text}\n"),
            }
        }
        if report.text.pop().is_some() {
            self.add_as(AttachmentKind::Report, name.to_owned(), report, Reach::Anywhere).await;
        }
    }

    /// For a file that the user named: a binary one stops the send.
    async fn add_text(
        &mut self,
        kind: AttachmentKind,
        excerpt: Excerpt,
        reach: Reach,
    ) -> Result<(), String> {
        self.add(kind, excerpt, reach).await;
        match self.attachments.last().filter(|it| it.content == Content::Binary) {
            Some(it) => {
                Err(format!("{} is binary, and only text and images can be sent.", it.name))
            }
            None => Ok(()),
        }
    }

    async fn add(&mut self, kind: AttachmentKind, excerpt: Excerpt, reach: Reach) {
        self.add_as(kind, self.name(&excerpt.path), excerpt, reach).await;
    }

    async fn add_as(&mut self, kind: AttachmentKind, name: String, excerpt: Excerpt, reach: Reach) {
        let above = excerpt.above.clone();
        for attachment in self.gate.admit(Attachment::new(kind, name, excerpt), &above, reach).await
        {
            self.push(attachment);
        }
    }

    fn name(&self, path: &Path) -> String {
        Some(display_path(path, &self.gate.workspace.root))
            .filter(|it| !it.is_empty())
            .unwrap_or("[No Name]".to_owned())
    }

    fn push(&mut self, attachment: Attachment) {
        let same = |other: &Attachment| {
            (&other.name, other.first, &other.content)
                == (&attachment.name, attachment.first, &attachment.content)
        };
        if !self.attachments.iter().any(same) {
            self.attachments.push(attachment);
        }
    }

    fn has(&self, path: &Path) -> bool {
        self.attachments
            .iter()
            .any(|it| it.kind != AttachmentKind::Reference && resolve(&it.path) == resolve(path))
    }

    fn bytes(&self) -> usize {
        self.attachments
            .iter()
            .filter(|it| it.kind != AttachmentKind::Focus)
            .filter_map(Attachment::text)
            .map(str::len)
            .sum()
    }

    /// How many more bytes fit.
    fn room(&self) -> usize {
        (TOTAL_FACTOR * self.gate.settings.get().max_bytes).saturating_sub(self.bytes())
    }
}
