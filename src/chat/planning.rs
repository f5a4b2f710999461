//! `/plan`: a turn that only reads, and then the question whether to carry its answer out.

use tokio::sync::oneshot;

use super::queue::Queued;
use super::{Activity, Chat, ConnectionState, Level};
use crate::domain::{Answer, Lifetime, Mode, Pending, Prompt, Purpose, Request};

const QUESTION: &str = "Carry this plan out? To change it, answer with what should be different.";
const APPROVE: &str = "approve";
const IN_AUTO_MODE: &str = "approve in auto mode";
const REJECT: &str = "reject";

#[derive(Default)]
pub enum Planning {
    #[default]
    None,
    /// The plan is whole. The question comes once the chat is back in its own mode.
    Ready,
    Asked(oneshot::Receiver<Answer>),
}

impl Chat {
    /// Asks about a plan that is ready, or acts on the answer.
    pub(super) fn follow_plan(&mut self) {
        let is_at_rest = self.connection == ConnectionState::Connected
            && matches!(self.activity, Activity::Idle);
        match &mut self.planning {
            Planning::Ready if is_at_rest => {
                let other_mode = Some(IN_AUTO_MODE).filter(|_| self.mode != Mode::Auto);
                let choices = [Some(APPROVE), other_mode, Some(REJECT)]
                    .into_iter()
                    .flatten()
                    .map(String::from);
                let request = Request::question(QUESTION.to_owned(), choices.collect(), true);
                // The answer can change the mode, which is not a channel's to do.
                let request =
                    Request { lifetime: Lifetime::Connection, is_reserved: true, ..request };
                let (reply, answer) = oneshot::channel();
                self.pending.push(Pending { request, reply });
                self.planning = Planning::Asked(answer);
            }
            Planning::Asked(answer) => {
                if let Ok(answer) = answer.try_recv() {
                    self.planning = Planning::None;
                    answer.into_iter().for_each(|it| self.act_on_plan(&it));
                }
            }
            _ => {}
        }
    }

    /// Another prompt takes the place of an answer.
    pub(super) fn drop_plan(&mut self) {
        self.planning = Planning::None;
    }

    fn act_on_plan(&mut self, answer: &str) {
        let (text, expansion, purpose) = match answer {
            REJECT => return self.transcript.notice(Level::Info, "The plan is not carried out."),
            APPROVE | IN_AUTO_MODE => {
                let mode = if answer == IN_AUTO_MODE || self.mode == Mode::Auto {
                    Mode::Auto
                } else {
                    Mode::Agent
                };
                self.switch_mode(mode, "");
                (
                    "Carry the plan out.",
                    "I approve the plan, and you are no longer only planning. Carry it out."
                        .to_owned(),
                    Purpose::Question,
                )
            }
            wish => (
                wish,
                format!(
                    "Still change nothing. Give the whole plan again, with this in mind:\n{wish}"
                ),
                Purpose::Plan,
            ),
        };
        let prompt = Prompt {
            text: text.to_owned(),
            expansion: Some(expansion),
            purpose,
            ..Prompt::default()
        };
        self.queue.push_back(Queued { prompt: Some(prompt), ..Queued::new(0, text) });
        self.send_next();
    }
}
