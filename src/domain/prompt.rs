//! A prompt, from what the user typed to what the model gets.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Anchor, Attachment, AttachmentKind, Content, Excerpt, FileEdit, Image, Message};

/// What the user sends, before any check.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub text: String,
    /// The working directory, where a relative path is looked for after the workspace.
    pub directory: PathBuf,
    pub selections: Vec<Excerpt>,
    /// The current buffer, if it is an ordinary one and nothing is selected.
    pub buffer: Option<Excerpt>,
    /// To attach as `#file` would.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
    #[serde(skip)]
    pub piped: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// As typed.
    pub text: String,
    /// What a `/name` at the start of the text stands for, with the rest of the text.
    pub expansion: Option<String>,
    pub purpose: Purpose,
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Question,
    /// The answer names lines, so the model gets them numbered.
    Review,
    /// The answer's code is meant to replace what was sent.
    Rewrite,
    /// A rewrite whose review starts by itself.
    Edit,
}

/// What a code block in the answer may replace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Selection {
    pub label: String,
    pub path: PathBuf,
    pub text: String,
    /// What the model saw of it, if that differs.
    pub masked: Option<String>,
    pub is_whole_buffer: bool,
    pub anchor: Option<Anchor>,
}

impl Prompt {
    pub fn selections(&self) -> Vec<Selection> {
        let selected = self.attachments.iter().filter(|it| match it.kind {
            AttachmentKind::Selection | AttachmentKind::Lines => true,
            AttachmentKind::Buffer => {
                matches!(self.purpose, Purpose::Rewrite | Purpose::Edit) && it.cut_from.is_none()
            }
            AttachmentKind::File | AttachmentKind::Report => false,
        });
        let selection = |it: &Attachment| {
            Some(Selection {
                label: it.for_user(),
                path: it.path.clone(),
                text: it.users_text()?.to_owned(),
                masked: it.unmasked.as_ref().and(it.text()).map(String::from),
                is_whole_buffer: it.kind == AttachmentKind::Buffer,
                anchor: it.anchor.clone(),
            })
        };
        selected.filter_map(selection).collect()
    }

    /// What `/edit` rewrites: the one selection, or else the whole buffer.
    pub fn rewritten(&self) -> Option<Selection> {
        let count =
            self.attachments.iter().filter(|it| it.kind == AttachmentKind::Selection).count();
        let kind = [AttachmentKind::Buffer, AttachmentKind::Selection].get(count)?;
        let attachments = self.attachments.iter().filter(|it| it.kind == *kind).cloned().collect();
        Prompt { attachments, purpose: self.purpose, ..Prompt::default() }.selections().pop()
    }

    /// For the model: the attachments, then the question.
    pub fn message(&self) -> Message {
        let blocks =
            self.attachments.iter().map(|it| it.for_model(self.purpose == Purpose::Review));
        let question = self.expansion.as_ref().unwrap_or(&self.text).clone();
        let images = self.attachments.iter().filter_map(|it| match &it.content {
            Content::Image(image) => Some(Image::clone(image)),
            _ => None,
        });
        Message {
            typed: self.text.clone(),
            body: blocks.chain([question]).collect::<Vec<_>>().join("\n\n"),
            images: images.collect(),
        }
    }
}

/// A change that the user asked for.
#[derive(Debug)]
pub enum Proposal {
    /// The edits of a call that was denied.
    Edits(Vec<FileEdit>),
    Rewrite {
        selection: Box<Selection>,
        code: String,
    },
    /// Reverts what was accepted in the last turn that changed anything.
    Undo,
}
