//! What a chat tells an agent.

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio_util::sync::DropGuard;

use super::{Mode, Query, Reply};

#[derive(Debug)]
pub enum Command {
    Send(Message),
    /// The guard is dropped once the agent has been told.
    Stop(DropGuard),
    /// Connects again, in this mode.
    SetMode(Mode),
    Query(Query, ReplySender),
}

/// An error is a message for the user.
pub type ReplySender = oneshot::Sender<Result<Reply, String>>;

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// What the user typed, which the agent's history shows.
    pub typed: String,
    /// What the model gets.
    pub body: String,
    pub images: Vec<Image>,
    /// What has to leave the model's context first.
    pub replaces: Option<Cut>,
    /// It goes into the turn under way.
    pub steers: bool,
}

/// A conversation's prompts as they were typed, before a point and from it on.
#[derive(Clone, Debug)]
pub struct Cut {
    pub kept: Vec<String>,
    pub dropped: Vec<String>,
}

impl Cut {
    /// The index of the first of the agent's own prompts to drop. It may lack some that it never got.
    pub fn start(&self, own: &[&str]) -> Option<usize> {
        let same = |a: &str, b: &str| a.trim() == b.trim();
        let kept = self.kept.iter().fold(0, |count, text| {
            count + usize::from(own.get(count).is_some_and(|it| same(it, text)))
        });
        let earliest = kept.max(own.len().saturating_sub(self.dropped.len()));
        (earliest..own.len()).find(|index| self.dropped.iter().any(|it| same(it, own[*index])))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub name: String,
    pub mime_type: String,
    pub base64: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_takes_an_earlier_prompt_of_the_same_text() {
        for (kept, dropped, own, expected) in [
            ("ab", "c", "abc", Some(2)),
            ("a", "a", "a", None),
            ("xa", "ab", "aab", Some(1)),
            ("aa", "a", "xaaa", Some(3)),
            ("a", "bc", "ac", Some(1)),
        ] {
            let texts = |letters: &str| letters.chars().map(String::from).collect::<Vec<_>>();
            let own = texts(own);
            assert_eq!(
                Cut { kept: texts(kept), dropped: texts(dropped) }
                    .start(&own.iter().map(String::as_str).collect::<Vec<_>>()),
                expected
            );
        }
    }
}
