//! Changes of mode: the user's own, and the one that is lent to retry a denied call.

use super::{Chat, Connection, Effect, Level, Part, Ticket};
use crate::agent::{self, Call, Command, Outcome, WAIT_FOR_ANSWER};
use crate::context::Prompt;
use crate::policy::{BY_POLICY, BY_RULE, Mode};

/// A list of denied calls shows this much of each.
pub const SUMMARY_CHARS: usize = 200;

/// "Allow and retry": one call is allowed once, in a mode that is lent for one turn.
pub struct Loan {
    ticket: Ticket,
    call: Option<Call>,
    mode_before: Mode,
}

impl Chat {
    /// Stops the answer. Prompts then wait until the session has the new mode.
    pub fn set_mode(&mut self, mode: Mode) {
        self.loan = None;
        if let Some(lock) = self.mode.lock() {
            self.say(Level::Error, lock);
        } else if mode != self.mode {
            self.stop();
            self.switch_mode(mode, "");
        }
    }

    fn switch_mode(&mut self, mode: Mode, how_long: &str) {
        if mode != self.mode {
            self.mode = mode;
            if !self.transcript.parts().is_empty() {
                self.transcript
                    .notice(Level::Info, format!("Now in {} mode{how_long}.", mode.name()));
            }
            if !matches!(self.connection, Connection::Error(_)) {
                self.lose(Connection::Connecting);
                self.effects.push(Effect::Agent(Command::SetMode(mode)));
            }
        }
    }

    /// Asks the model to make the denied call at `index` again, and lets that one through.
    pub fn allow_and_retry(&mut self, ticket: Ticket, index: usize) {
        let (call, reason) = match self.transcript.parts().get(index) {
            _ if self.mode == Mode::Attached => {
                return self.refuse(ticket, self.mode.lock().unwrap_or_default().to_owned());
            }
            _ if self.is_working() => {
                return self.refuse(ticket, WAIT_FOR_ANSWER.to_owned());
            }
            Some(Part::Call { outcome: Outcome::Denied(reason), .. })
                if reason.starts_with(BY_RULE) =>
            {
                return self
                    .refuse(ticket, format!("That is denied {reason}. Change `rules.deny`."));
            }
            Some(Part::Call { outcome: Outcome::Denied(reason), .. })
                if reason.starts_with(BY_POLICY) =>
            {
                return self.refuse(ticket, format!("That is denied {reason}."));
            }
            Some(Part::Call { call, outcome: Outcome::Denied(reason), .. }) => {
                (call.clone(), reason)
            }
            _ => return self.refuse(ticket, "That call was not denied.".to_owned()),
        };
        let only_reads = Mode::Passive.limit() == Some(reason) && agent::only_reads(&call.tool);
        let mode = if only_reads && self.mode != Mode::Agent { Mode::Read } else { Mode::Agent };
        let mode = if self.mode.lock().is_some() { self.mode } else { mode };
        let text = format!("Try this call again, I allow it now. {call}");
        // What the list didn't show in full is asked about in full.
        let call = Some(call).filter(|call| call.target.chars().count() <= SUMMARY_CHARS);
        let loan = Loan { ticket, call, mode_before: self.mode };
        self.switch_mode(mode, " for one turn");
        self.enqueue(ticket, &text);
        self.loan = Some(loan);
        self.prepared(ticket, Ok(Prompt { text, ..Prompt::default() }));
    }

    /// Goes back to the user's own mode once the retry is over, or can no longer happen.
    pub(super) fn end_loan(&mut self) {
        let is_over = |loan: &mut Loan| {
            !self.transcript.in_turn() && self.queue.iter().all(|it| it.ticket != loan.ticket)
        };
        if let Some(loan) = self.loan.take_if(is_over) {
            self.switch_mode(loan.mode_before, " again");
        }
    }

    /// Whether this is the call that was allowed. It is so only once.
    pub(super) fn spend_loan(&mut self, call: &Call) -> bool {
        let is_same = |lent: &mut Call| (&lent.tool, &lent.target) == (&call.tool, &call.target);
        self.loan.as_mut().and_then(|loan| loan.call.take_if(is_same)).is_some()
    }
}
