//! One piece of context, and how the user and the model see it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Image, MASK, backticks_around};

/// Text from the front end.
#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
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
    pub anchor: Option<Anchor>,
}

/// How a selection is found again after its buffer has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Anchor {
    /// Names the Neovim whose buffer and mark these are.
    pub neovim: Option<String>,
    pub buf: Option<u64>,
    pub mark: Option<u64>,
    pub shape: Shape,
    /// The rest of its first and of its last line, unless the buffer had those lines twice.
    pub around: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    #[default]
    Lines,
    Characters,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttachmentKind {
    /// The current buffer.
    Buffer,
    Selection,
    File,
    /// Some lines of a file.
    Lines,
    /// Diagnostics, a diff or other output, which is not a file's text.
    Report,
    /// Where the cursor is, in words. Its name is a summary, and its first line the cursor's.
    Focus,
    /// The imports and scopes around a selection, with their line numbers.
    Surroundings,
    /// Lines of a file that the model may consult, such as a symbol's definition.
    Reference,
    /// Those of the repository for one of the other attachments.
    Instructions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: AttachmentKind,
    pub name: String,
    pub path: PathBuf,
    pub language: String,
    pub first: usize,
    pub last: usize,
    pub cut_from: Option<usize>,
    pub anchor: Option<Anchor>,
    pub content: Content,
    /// The text as the user has it, if a part of it is masked. It is never sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmasked: Option<String>,
    /// The model already has this text, so only the name is sent.
    pub unchanged: bool,
    /// The model has an earlier text, so only this diff is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Image(Image),
    Secret,
    Binary,
    /// Outside the workspace, and the user didn't ask for it.
    Outside,
    /// A policy keeps it back, for this reason.
    Barred(String),
    /// Git ignores it, and the user didn't ask for it.
    Ignored,
    /// The current buffer has no file.
    Unnamed,
    /// Its values are masked in another text.
    Masked,
}

impl Attachment {
    pub fn new(kind: AttachmentKind, name: String, excerpt: Excerpt) -> Self {
        let Excerpt { path, language, first, last, cut_from, text, anchor, .. } = excerpt;
        let content = Content::Text(text);
        Self {
            kind,
            name,
            path,
            language,
            first,
            last,
            cut_from,
            anchor,
            content,
            unmasked: None,
            unchanged: false,
            changes: None,
        }
    }

    /// Stands for something that was taken out of another text.
    pub fn withheld(name: String, content: Content) -> Self {
        Attachment { content, ..Attachment::new(AttachmentKind::File, name, Excerpt::default()) }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn users_text(&self) -> Option<&str> {
        self.text().map(|it| self.unmasked.as_deref().unwrap_or(it))
    }

    /// As the front end gave it, unless it is withheld.
    pub fn excerpt(&self) -> Option<Excerpt> {
        let Attachment { path, language, first, last, cut_from, anchor, .. } = self.clone();
        Some(Excerpt {
            path,
            language,
            first,
            last,
            cut_from,
            anchor,
            text: self.users_text()?.to_owned(),
            above: String::new(),
        })
    }

    pub fn is_withheld(&self) -> bool {
        !matches!(self.content, Content::Text(_) | Content::Image(_))
    }

    /// Empty for one that is sent.
    pub fn why_withheld(&self) -> String {
        let name = &self.name;
        match &self.content {
            Content::Text(_) | Content::Image(_) => String::new(),
            Content::Secret if self.kind == AttachmentKind::Report => {
                format!("{name} withheld: it holds a private key")
            }
            Content::Secret => format!("{name} withheld: it may hold secrets"),
            Content::Barred(reason) => format!("{name} withheld: {reason}"),
            Content::Binary => format!("{name} withheld: it is binary"),
            Content::Masked => format!("values from {name} withheld, as {MASK}"),
            Content::Outside => format!("{name} left out: it is outside the workspace"),
            Content::Ignored => format!("{name} withheld: git ignores it"),
            Content::Unnamed => format!("{name} left out: it has no file"),
        }
    }

    /// The line that the transcript shows.
    pub fn for_user(&self) -> String {
        let Attachment { name, first, last, .. } = self;
        let why = self.why_withheld();
        match (&self.content, self.kind, self.cut_from) {
            (Content::Secret, kind, _) if kind != AttachmentKind::Report => {
                let path = if name.contains(' ') { format!("\"{name}\"") } else { name.clone() };
                format!("{why}. #secret:{path} sends it on purpose.")
            }
            (Content::Outside, ..) => format!("{why}. Select it to send it."),
            (Content::Ignored | Content::Unnamed, ..) => format!("{why}. #buffer sends it."),
            _ if self.is_withheld() => why,
            _ if self.unchanged => format!("{name} (unchanged, not sent again)"),
            _ if self.changes.is_some() => format!("{name} (only what has changed)"),
            (_, AttachmentKind::Surroundings, _) => {
                format!("{name} (its imports, and the scopes around the selection)")
            }
            (
                _,
                AttachmentKind::Selection | AttachmentKind::Lines | AttachmentKind::Reference,
                _,
            ) if first == last => {
                format!("{name}:{first}")
            }
            (
                _,
                AttachmentKind::Selection | AttachmentKind::Lines | AttachmentKind::Reference,
                _,
            ) => {
                format!("{name}:{first}-{last}")
            }
            (_, AttachmentKind::Report, Some(_)) => format!("{name} (too large, cut to its end)"),
            (_, _, Some(total)) => format!(
                "{name}:{first}-{last} of {total} lines (too large, cut to the part around the cursor)"
            ),
            _ => name.clone(),
        }
    }

    pub fn for_model(&self, numbered: bool) -> String {
        let Attachment { name, language, first, last, .. } = self;
        let text = match &self.content {
            Content::Text(_) if self.unchanged => {
                return format!("This is about {name}, as it was last sent.");
            }
            Content::Text(text) if self.changes.is_some() => self.changes.as_ref().unwrap_or(text),
            Content::Text(text) if self.kind == AttachmentKind::Focus => return text.clone(),
            Content::Text(text)
                if numbered
                    && !matches!(
                        self.kind,
                        AttachmentKind::Report | AttachmentKind::Surroundings
                    ) =>
            {
                let lines = (*first..).zip(text.split('\n'));
                &lines
                    .map(|(number, line)| format!("{number}: {line}"))
                    .collect::<Vec<_>>()
                    .join("\n")
            }
            Content::Text(text) => text,
            Content::Image(_) => return format!("The image {name} is attached."),
            Content::Masked => return format!("The editor put {MASK} in place of secret values."),
            _ => return "The editor withheld a file here.".to_owned(),
        };
        let title = match (self.kind, self.cut_from) {
            _ if self.changes.is_some() => {
                format!("The current file, {name}, has changed like this since it was last sent")
            }
            (AttachmentKind::Report, _) => format!("From the editor, {name}"),
            (AttachmentKind::Surroundings, _) => {
                format!("Around the selection in {name}, with line numbers")
            }
            (AttachmentKind::Reference, _) => {
                format!("For reference, from {name}, lines {first}-{last}")
            }
            (AttachmentKind::Selection, _) => format!("Selected in {name}, lines {first}-{last}"),
            (AttachmentKind::Buffer, None) => {
                format!("The current file, {name}, lines {first}-{last}")
            }
            (_, None) => format!("The file {name}, lines {first}-{last}"),
            (_, Some(total)) => {
                format!("The file {name}, cut to lines {first}-{last} of {total} around the cursor")
            }
        };
        let language = if self.changes.is_some() { "diff" } else { language };
        let fence = backticks_around(text, 3);
        format!("{title}:\n{fence}{language}\n{text}\n{fence}")
    }
}
