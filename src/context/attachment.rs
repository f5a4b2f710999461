//! One piece of context: whether it may be sent, and how the user and the model see it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{display_path, is_secret, resolve};
use crate::policy::holds_private_key;
use crate::settings::Settings;

/// Text from the editor.
#[derive(Debug, Deserialize)]
pub struct Excerpt {
    /// Empty for a buffer with no name.
    pub path: PathBuf,
    pub language: String,
    pub first: usize,
    pub last: usize,
    /// The number of lines in the buffer, if the text was cut to fit the size limit.
    pub cut_from: Option<usize>,
    pub text: String,
    /// The text just above, which is never sent. It shows whether `text` is part of a key.
    #[serde(default)]
    pub above: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Selection,
    Buffer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: Kind,
    pub name: String,
    pub language: String,
    pub first: usize,
    pub last: usize,
    pub cut_from: Option<usize>,
    pub content: Content,
    /// The model already has this text, so only the name is sent.
    pub unchanged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Secret,
    Binary,
    /// The current buffer, but not in the workspace.
    Outside,
}

impl Attachment {
    pub fn new(kind: Kind, excerpt: Excerpt, workspace: &Path, settings: &Settings) -> Self {
        let Excerpt { path, language, first, last, cut_from, text, above } = excerpt;
        let content = if is_secret(&path, &settings.secrets) || holds_private_key(&(above + &text))
        {
            Content::Secret
        } else if kind == Kind::Buffer && !resolve(&path).starts_with(workspace) {
            Content::Outside
        } else if text.contains('\0') {
            Content::Binary
        } else {
            Content::Text(text)
        };
        let name = match display_path(&path, workspace) {
            name if name.is_empty() => "[No Name]".to_owned(),
            name => name,
        };
        Attachment { kind, name, language, first, last, cut_from, content, unchanged: false }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The line that the transcript shows.
    pub fn for_user(&self) -> String {
        let Attachment { name, first, last, .. } = self;
        match (&self.content, self.kind, self.cut_from) {
            (Content::Secret, ..) => format!(
                "{name} withheld: it may hold secrets. To send it on purpose, paste the text."
            ),
            (Content::Binary, ..) => format!("{name} withheld: it is binary"),
            (Content::Outside, ..) => {
                format!("{name} left out: it is outside the workspace. Select it to send it.")
            }
            _ if self.unchanged => format!("{name} (unchanged, not sent again)"),
            (_, Kind::Selection, _) if first == last => format!("{name}:{first}"),
            (_, Kind::Selection, _) => format!("{name}:{first}-{last}"),
            (_, _, Some(total)) => format!(
                "{name}:{first}-{last} of {total} lines (too large, cut to the part around the cursor)"
            ),
            _ => name.clone(),
        }
    }

    pub fn for_model(&self) -> String {
        let Attachment { name, language, first, last, .. } = self;
        let Some(text) = self.text() else {
            return "The editor withheld a file here.".to_owned();
        };
        let title = match (self.kind, self.cut_from) {
            _ if self.unchanged => {
                return format!("This is about {name}, as it was last sent.");
            }
            (Kind::Selection, _) => format!("Selected in {name}, lines {first}-{last}"),
            (Kind::Buffer, None) => format!("The current file, {name}, lines {first}-{last}"),
            (Kind::Buffer, Some(total)) => format!(
                "The current file, {name}, cut to lines {first}-{last} of {total} around the cursor"
            ),
        };
        format!("{title}:\n{}", fenced(language, text))
    }
}

/// Wraps text in a fence longer than any run of backticks in it.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}
