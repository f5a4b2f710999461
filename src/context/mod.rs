//! A prompt and what is attached to it become what the model gets.

mod attachment;
pub mod instructions;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::policy::Secrets;
use crate::settings::Settings;
pub use attachment::{Attachment, Excerpt, Kind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

/// What the user sends, before any check.
#[derive(Debug, Deserialize)]
pub struct Draft {
    pub text: String,
    pub selections: Vec<Excerpt>,
    /// The current buffer, if it is an ordinary file.
    pub buffer: Option<Excerpt>,
}

impl Draft {
    /// Fails with a message for the user if the draft can't be sent as it is.
    pub fn prepare(self, workspace: &Path, settings: &Settings) -> Result<Prompt, String> {
        let attach = |kind, excerpt| Attachment::new(kind, excerpt, workspace, settings);
        let buffer = self.buffer.into_iter().map(|it| attach(Kind::Buffer, it));
        let selections = self.selections.into_iter().map(|it| attach(Kind::Selection, it));
        let attachments = buffer.chain(selections).collect();
        Ok(Prompt { text: self.text, attachments })
    }
}

impl Prompt {
    /// The text for the model: the attachments, then the question.
    pub fn body(&self) -> String {
        let blocks = self.attachments.iter().map(Attachment::for_model);
        blocks.chain([self.text.clone()]).collect::<Vec<_>>().join("\n\n")
    }
}

/// Relative to the workspace where possible.
pub fn display_path(path: &Path, workspace: &Path) -> String {
    let relative = path.strip_prefix(workspace).ok().filter(|path| path != &Path::new(""));
    relative.unwrap_or(path).to_string_lossy().into_owned()
}

/// Follows symlinks as far as the path exists: a buffer's file may not be saved yet.
pub fn resolve(path: &Path) -> PathBuf {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    }
}

/// Checks every name on the way through symlinks.
pub fn is_secret(path: &Path, secrets: &Secrets) -> bool {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let hops = std::iter::successors(Some(path.to_owned()), follow).take(40);
    hops.chain([resolve(path)]).any(|name| secrets.matches(&name))
}

/// The text of a repository's own file: UTF-8, or UTF-16 with a byte order mark.
fn decode(bytes: &[u8]) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n")),
        _ => Err("it is not UTF-8 text; save it as UTF-8".to_owned()),
    }
}
