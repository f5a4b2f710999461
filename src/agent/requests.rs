//! What waits for a person: an approval, the review of an edit, or trust in a repository's files.

use serde::Serialize;
use tokio::sync::oneshot;

use super::Call;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Unique across backends, so that a late answer can't meet another request.
    pub id: String,
    pub kind: RequestKind,
    pub heading: String,
    /// The whole command, the arguments, the diff, or what would run.
    pub body: String,
    /// The call that waits, and its id. Such a request ends with its turn.
    pub call: Option<(String, Call)>,
    /// "Always" also answers later requests of the same scope.
    pub scope: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Approval,
    Edit,
    Trust,
}

/// A refusal has a reason, for the transcript and the model.
pub type Answer = Result<(), String>;

/// Dropping it refuses the request.
#[derive(Debug)]
pub struct Pending {
    pub request: Request,
    pub reply: oneshot::Sender<Answer>,
}

impl Request {
    pub fn new(kind: RequestKind, heading: String, body: String) -> Self {
        let (id, scope) = (uuid::Uuid::new_v4().to_string(), format!("{heading}\n{body}"));
        Request { id, kind, heading, body, call: None, scope }
    }

    /// The last one refuses.
    pub fn choices(&self) -> &'static [&'static str] {
        match self.kind {
            RequestKind::Approval => &["once", "always", "deny"],
            RequestKind::Edit | RequestKind::Trust => &["accept", "reject"],
        }
    }

    /// One line that is enough to decide an approval by.
    pub fn title(&self) -> String {
        match self.kind {
            RequestKind::Approval => visible(&format!("{}: {}", self.heading, self.body)),
            RequestKind::Edit | RequestKind::Trust => visible(&self.heading),
        }
    }
}

/// Spells out control and invisible characters, so that a command can't hide part of itself.
pub fn visible(text: &str) -> String {
    // After a letter, `escape_debug` leaves accents and vowel signs alone.
    let is_hidden =
        |c: char| c.is_control() || !c.is_ascii() && format!("a{c}").escape_debug().count() > 2;
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
