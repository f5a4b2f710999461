//! What waits for a person: an approval, the review of an edit, trust in a repository's files, or a
//! question.

use serde::Serialize;
use tokio::sync::oneshot;

use super::{Call, Denial, visible};

/// The choice that leaves a field of a form empty.
pub const SKIP: &str = "(skip)";

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Unique across backends, so that a late answer can't meet another request.
    pub id: String,
    pub kind: RequestKind,
    /// For a question, the question.
    pub heading: String,
    /// The whole command, the arguments, the diff, or what would run.
    pub body: String,
    /// Unless it is a question, the last one refuses.
    pub choices: Vec<String>,
    pub allows_free_text: bool,
    /// The call that waits, and its id.
    pub call: Option<(String, Call)>,
    pub lifetime: Lifetime,
    /// What it is about. "Always" answers every later request of the same scope.
    pub scope: String,
    /// Those of the folders around what it is about, whose "always" covers it too.
    pub wider_scopes: Vec<String>,
    /// What "remember" would save.
    pub rules: Vec<String>,
    /// The commands of its line that no rule covers.
    pub uncovered: Vec<String>,
    /// It shows a secret, and so goes to no channel.
    pub is_private: bool,
    /// Only the user can allow it, in the editor and for this one call.
    pub is_reserved: bool,
    /// It is the code of an answer, which asking again replaces.
    pub is_proposal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Approval,
    Edit,
    Trust,
    Question,
}

/// A request is refused when this ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifetime {
    Turn,
    AgentMode,
    Connection,
}

/// The choice or text, unless the request was refused.
pub type Answer = Result<String, Denial>;

/// Dropping it refuses the request.
#[derive(Debug)]
pub struct Pending {
    pub request: Request,
    pub reply: oneshot::Sender<Answer>,
}

impl Request {
    pub fn new(kind: RequestKind, heading: String, body: String) -> Self {
        let choices: &[&str] = match kind {
            RequestKind::Approval => &["once", "always", "deny"],
            RequestKind::Edit | RequestKind::Trust => &["accept", "reject"],
            RequestKind::Question => &[],
        };
        Request {
            id: uuid::Uuid::new_v4().to_string(),
            scope: format!("{heading}\n{body}"),
            choices: choices.iter().map(|it| it.to_string()).collect(),
            allows_free_text: false,
            call: None,
            wider_scopes: Vec::new(),
            rules: Vec::new(),
            uncovered: Vec::new(),
            lifetime: Lifetime::Connection,
            is_private: false,
            is_reserved: false,
            is_proposal: false,
            kind,
            heading,
            body,
        }
    }

    pub fn question(text: String, choices: Vec<String>, allows_free_text: bool) -> Self {
        Request {
            allows_free_text: allows_free_text || choices.is_empty(),
            choices,
            lifetime: Lifetime::Turn,
            ..Request::new(RequestKind::Question, text, String::new())
        }
    }

    pub fn reserved(mut self) -> Self {
        self.choices.retain(|it| it != "always");
        Request { is_reserved: true, ..self }
    }

    /// With the choice to save these rules, if there are any.
    pub fn with_rules(mut self, rules: Vec<String>) -> Self {
        let before_last = self.choices.len() - 1;
        self.choices.splice(before_last..before_last, rules.first().map(|_| "remember".to_owned()));
        Request { rules, ..self }
    }

    /// With the choice to accept every later edit of ordinary files too.
    pub fn for_ordinary_edit(mut self) -> Self {
        self.choices.insert(1, "always".to_owned());
        Request { scope: "edits of ordinary files".to_owned(), ..self }
    }

    /// A channel can allow once or deny, and never allow always.
    pub fn remote_choices(&self) -> Vec<String> {
        match self.kind {
            RequestKind::Question => self.choices.clone(),
            _ => vec!["once".to_owned(), "deny".to_owned()],
        }
    }

    /// Whether a number picks a choice. Where a number could be the answer itself, it must not.
    pub fn is_numbered(&self) -> bool {
        self.choices.iter().any(|it| it != SKIP)
            && !self.choices.iter().any(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    }

    pub fn takes(&self, answer: &str, choices: &[String]) -> bool {
        choices.iter().any(|it| it == answer) || self.allows_free_text && !answer.trim().is_empty()
    }

    /// One line that is enough to decide an approval by.
    pub fn title(&self) -> String {
        match self.kind {
            RequestKind::Approval => visible(&format!("{}: {}", self.heading, self.body)),
            _ => visible(&self.heading),
        }
    }
}
