//! Changes of mode: the user's own, and the one that is lent to retry a denied call.

use super::{Chat, ConnectionState, Effect, Level, Part, Ticket};
use crate::domain::{Call, Command, Control, Denial, Mode, Outcome, Prompt, WAIT_FOR_ANSWER};

/// A list of denied calls shows this much of each.
pub const SUMMARY_CHARS: usize = 200;

/// "Allow and retry": one call is allowed once, in a mode that is lent for one turn.
pub struct AllowedRetry {
    ticket: Ticket,
    call: Option<Call>,
    mode_before: Mode,
}

impl Chat {
    /// Stops the answer. Prompts then wait until the session has the new mode.
    pub fn set_mode(&mut self, mode: Mode) {
        self.retry = None;
        if let Some(reason) = self.control.why_no_modes() {
            self.say(Level::Error, reason);
        } else if mode != self.mode {
            self.stop();
            self.switch_mode(mode, "");
        }
    }

    pub(super) fn switch_mode(&mut self, mode: Mode, how_long: &str) {
        if mode != self.mode {
            self.mode = mode;
            if !self.transcript.parts().is_empty() {
                self.transcript
                    .notice(Level::Info, format!("Now in {} mode{how_long}.", mode.name()));
            }
            if !matches!(self.connection, ConnectionState::Error(_)) {
                self.lose(ConnectionState::Connecting);
                self.effects.push(Effect::Agent(Command::SetMode(mode)));
            }
        }
    }

    /// Asks the model to make the denied call at `index` again, and lets that one through.
    pub fn allow_and_retry(&mut self, ticket: Ticket, index: usize) {
        let (call, mode) = match self.call_to_retry(index) {
            Ok(found) => found,
            Err(problem) => return self.refuse(ticket, problem),
        };
        let text = format!("Allow and retry {call}");
        let expansion = Some(format!("Try this call again, I allow it now. {call}"));
        // What the list didn't show in full is asked about in full.
        let call = Some(call).filter(|call| call.target.chars().count() <= SUMMARY_CHARS);
        let retry = AllowedRetry { ticket, call, mode_before: self.mode };
        self.switch_mode(mode, " for one turn");
        self.enqueue(ticket, &text);
        self.retry = Some(retry);
        self.prepared(ticket, Ok(Prompt { text, expansion, ..Prompt::default() }));
    }

    /// Lends passive mode the reading that a plan needs. Returns whether the session has to connect for that.
    pub(super) fn lend_reading(&mut self, ticket: Ticket) -> bool {
        let is_needed = self.mode == Mode::Passive && self.control == Control::Modes;
        if is_needed {
            self.switch_mode(Mode::Read, " for one turn");
            self.retry = Some(AllowedRetry { ticket, call: None, mode_before: Mode::Passive });
        }
        is_needed
    }

    /// The denied call at `index`, and the mode that it needs. Fails with a message for the user.
    fn call_to_retry(&self, index: usize) -> Result<(Call, Mode), String> {
        if let (Control::Attached, Some(reason)) = (self.control, self.control.why_no_modes()) {
            return Err(reason.to_owned());
        } else if self.is_working() {
            return Err(WAIT_FOR_ANSWER.to_owned());
        }
        let Some(Part::Call { call, outcome: Outcome::Denied(denial), .. }) =
            self.transcript.parts().get(index)
        else {
            return Err("That call was not denied.".to_owned());
        };
        let mode = match denial.root_cause() {
            Denial::Rule(_) => {
                return Err(format!("That is denied {denial}. Change `rules.deny`."));
            }
            Denial::Policy(_) => return Err(format!("That is denied {denial}.")),
            _ if self.control != Control::Modes => self.mode,
            Denial::Mode(Mode::Passive) if call.only_reads && !self.mode.acts() => Mode::Read,
            _ if self.mode.acts() => self.mode,
            _ => Mode::Agent,
        };
        Ok((call.clone(), mode))
    }

    /// Goes back to the user's own mode once the retry is over, or can no longer happen.
    pub(super) fn end_retry(&mut self) {
        let is_over = |retry: &mut AllowedRetry| {
            !self.transcript.in_turn() && self.queue.iter().all(|it| it.ticket != retry.ticket)
        };
        if let Some(retry) = self.retry.take_if(is_over) {
            self.switch_mode(retry.mode_before, " again");
        }
    }

    /// Whether this is the call that was allowed. It is so only once.
    pub(super) fn use_retry(&mut self, call: &Call) -> bool {
        let is_same =
            |allowed: &mut Call| (&allowed.tool, &allowed.target) == (&call.tool, &call.target);
        self.retry.as_mut().and_then(|retry| retry.call.take_if(is_same)).is_some()
    }
}
