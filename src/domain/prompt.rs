//! A prompt, from what the user typed to what the model gets.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    Attachment, AttachmentKind, Content, Excerpt, Image, Message, SeenFile, Selection, title_of,
};

/// What the user sends, before any check.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub text: String,
    /// The working directory, where a relative path is looked for after the workspace.
    pub directory: PathBuf,
    pub selections: Vec<Excerpt>,
    /// The current buffer, if it is an ordinary one and nothing is selected.
    pub buffer: Option<Excerpt>,
    /// The buffers that the selections are in, unless only those may be sent.
    pub surroundings: Vec<Excerpt>,
    pub focus: Option<Focus>,
    /// What the user's function gave for the `/name` that the text starts with.
    pub prompt: Option<String>,
    /// To attach as `#file` or `#folder` would.
    pub files: Vec<PathBuf>,
    /// What the agent gave for that name. It may be a repository's, so nothing in it is a reference.
    #[serde(skip)]
    pub offered: Option<String>,
    #[serde(skip)]
    pub piped: Option<String>,
}

/// Where the user is in the current buffer. Lines count from 1.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Focus {
    pub path: PathBuf,
    pub line: usize,
    /// The first and the last line on screen.
    pub visible: (usize, usize),
    /// Those of these lines.
    pub diagnostics: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompt {
    /// As typed.
    pub text: String,
    /// What a `/name` at the start of the text stands for, with the rest of the text.
    pub expansion: Option<String>,
    pub purpose: Purpose,
    pub attachments: Vec<Attachment>,
    /// The files and folders that were added beside its text.
    pub added: Vec<PathBuf>,
    /// It counts every prompt of the chat from 1, those that were rewound too.
    pub number: u64,
    /// It asks for another version of the proposal that waited.
    pub refines: bool,
    /// It was asked again, and the model no longer has it.
    pub is_forgotten: bool,
    /// For the user, about words that are nearly references.
    #[serde(skip)]
    pub hints: Vec<String>,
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
    /// New code at the cursor, whose review starts by itself.
    Insert,
    /// The answer's code is an example.
    Explain,
    /// The answer's code goes beside what was sent.
    Tests,
    Commit,
    /// The model only reads, and its answer is a plan to approve.
    Plan,
    /// It reaches a turn that is under way.
    Steer,
}

impl Prompt {
    /// Of a session that it begins. An agent that has no better `name` repeats the prompt.
    pub fn title(&self, name: Option<&str>) -> String {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let is_echo = |name: &&str| {
            squeezed(&self.text).starts_with(squeezed(name).trim_end_matches(['.', '…']))
        };
        let of_kind =
            |kind| self.attachments.iter().find(|it| it.kind == kind && !it.is_withheld());
        let subject =
            [AttachmentKind::Selection, AttachmentKind::Buffer].into_iter().find_map(of_kind);
        match (name.filter(|it| !is_echo(it)), subject.and_then(|it| it.path.file_name())) {
            (Some(name), _) => title_of(name),
            (None, Some(file)) => title_of(&format!("{}: {}", file.display(), self.text)),
            (None, None) => title_of(&self.text),
        }
    }

    /// What a code block in the answer may replace.
    pub fn selections(&self) -> Vec<Selection> {
        let selected = self
            .attachments
            .iter()
            .filter(|it| matches!(it.kind, AttachmentKind::Selection | AttachmentKind::Lines));
        let selection = |it: &Attachment| {
            Some(Selection {
                path: it.path.clone(),
                language: it.language.clone(),
                text: it.users_text()?.to_owned(),
                masked: it.unmasked.as_ref().and(it.text()).map(String::from),
                anchor: it.anchor.clone(),
            })
        };
        selected.filter_map(selection).collect()
    }

    /// The files that the model got, or got a definition of. The current one comes first.
    pub fn files(&self) -> Vec<SeenFile> {
        let of_kind =
            |kind| self.attachments.iter().filter(move |it| it.kind == kind && it.text().is_some());
        let mut files: Vec<SeenFile> = Vec::new();
        for it in [AttachmentKind::Buffer, AttachmentKind::File, AttachmentKind::Reference]
            .into_iter()
            .flat_map(of_kind)
        {
            let is_whole = it.kind != AttachmentKind::Reference && it.cut_from.is_none();
            let file = SeenFile {
                path: it.path.clone(),
                language: it.language.clone(),
                text: it.users_text().filter(|_| is_whole).map(String::from),
                cursor: of_kind(AttachmentKind::Focus)
                    .find(|focus| focus.path == it.path)
                    .map(|it| it.first.saturating_sub(1)),
            };
            files.extend(files.iter().all(|other| other.path != it.path).then_some(file));
        }
        files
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
            ..Message::default()
        }
    }
}
