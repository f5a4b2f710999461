//! What each of the agent's events does to a chat.

use super::turn::Turn;
use super::{Activity, Change, Chat, ConnectionState, Level, News, Part, history};
use crate::domain::{Control, Event, Outcome, Prompt, Throttle};
use crate::policy::MAX_DENIED_ROUNDS;

/// A wait of this many seconds stays in the transcript.
const LONG_WAIT: u64 = 4;

impl Chat {
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Connecting => self.lose(ConnectionState::Connecting),
            // The user has changed the mode since, and the agent will connect again.
            Event::Connected { mode, control: Control::Modes, .. } if mode != self.mode => {}
            Event::Connected { instructions, resumed, control, .. } => {
                self.control = control;
                self.connection = ConnectionState::Connected;
                self.instructions = instructions;
                if !resumed {
                    self.start_afresh();
                }
            }
            Event::Asked(pending) => self.receive(pending),
            Event::Disconnected => self.lose(ConnectionState::Disconnected),
            Event::ConnectFailed(reason) => {
                self.lose(ConnectionState::Error(reason.clone()));
                let refusal = if self.queue.is_empty() { "" } else { "No active session. " };
                self.return_queue();
                self.say(Level::Error, format!("{refusal}{reason}"));
            }
            Event::Model(choice) => {
                self.model = Some(choice.id);
                self.effort = choice.effort;
                self.answered_by = None;
            }
            Event::TokensUsed(usage) if usage.is_routed => {
                self.model.get_or_insert("auto".to_owned());
                self.answered_by.clone_from(&usage.model);
                if let Activity::Answering(turn) = &mut self.activity {
                    turn.routed_to = usage.model;
                }
            }
            // Without a choice of ours, this is the only way to learn the CLI's.
            Event::TokensUsed(usage) => self.model = self.model.take().or(usage.model),
            Event::Title(name) => self.name = Some(name),
            Event::Prompted(text) => {
                self.transcript
                    .apply(Change::Push(Part::Prompt(Prompt { text, ..Prompt::default() })));
                if !matches!(self.activity, Activity::Answering(_)) {
                    self.activity = Activity::Answering(Box::default());
                }
            }
            Event::Answered { id, answer, by } => self.answer_from_channel(&id, answer, &by),
            Event::AnsweredElsewhere { scope, by } => self.withdraw_requests(scope, &by),
            Event::Warning(text) => self.transcript.notice(Level::Warning, text),
            Event::Notice(text) => self.transcript.notice(Level::Info, text),
            Event::Plan(steps) => self.plan = steps,
            Event::Woke if matches!(self.activity, Activity::Idle) => {
                self.transcript.apply(Change::Wake);
                self.transcript.notice(Level::Info, "A command in the background has ended.");
                self.activity = Activity::Answering(Box::new(Turn::unprompted()));
            }
            Event::Resumed if matches!(self.activity, Activity::Idle) => {
                self.transcript.apply(Change::Wake);
                self.activity = Activity::Answering(Box::new(Turn::unprompted()));
            }
            Event::Offers { commands, takes_steering } => {
                self.takes_steering = takes_steering;
                self.tell(News::Commands { commands });
            }
            Event::ContextUsage(context) => self.context = Some(context),
            Event::History(_) if self.transcript.in_turn() => {}
            Event::History(past) => history::catch_up(&mut self.transcript, past),
            Event::Recap(past) if self.transcript.prompts().next().is_none() => {
                history::catch_up(&mut self.transcript, past)
            }
            Event::Recap(_) | Event::Raw(_) | Event::ChannelsDone { .. } => {}
            Event::Compacted(notice) => {
                self.known_buffers.clear();
                notice.into_iter().for_each(|text| self.transcript.notice(Level::Warning, text));
            }
            Event::Withdrawn => self.take_back(),
            // What a stopped command did is known only after its turn.
            Event::Changed { files, .. } if !matches!(self.activity, Activity::Answering(_)) => {
                self.list_changes(&files);
                self.files_touched();
            }
            Event::Received => self.remember_buffers(),
            Event::WarningOnce(text) => self.warn_once(text),
            Event::Idle => self.end_turn(Activity::Idle),
            event => self.continue_turn(event),
        }
        self.send_next();
    }

    fn continue_turn(&mut self, event: Event) {
        let denial_by_mode = self.denial_by_mode();
        let Activity::Answering(turn) = &mut self.activity else { return };
        let transcript = &mut self.transcript;
        // A command, or the user, may take any time.
        turn.stalled = matches!(event, Event::Stalled)
            && self.pending.is_empty()
            && !turn.has_running_call(transcript);
        let throttled_before = turn.throttle.take();
        match event {
            Event::Delta(piece) => turn.add_delta(transcript, piece),
            Event::Whole(piece) => turn.set_whole(transcript, piece),
            Event::Call { id, call, ours, parent, .. } => {
                let outcome =
                    denial_by_mode.filter(|_| !ours).map_or(Outcome::Running, Outcome::Denied);
                turn.add_call(transcript, id, call, outcome, parent);
            }
            Event::CallDescribed { id, call, .. } => {
                if let Some(index) = turn.part_of(&id) {
                    transcript.apply(Change::Describe(index, call));
                }
            }
            Event::CallProgress { id, text } => turn.show_progress(transcript, &id, &text),
            Event::CallEnded { id, outcome } => {
                turn.end_call(transcript, &id, outcome);
                self.files_touched();
            }
            Event::Changed { id, files } => turn
                .part_of(&id)
                .into_iter()
                .for_each(|it| transcript.apply(Change::Changed(it, files.clone()))),
            Event::WaitsElsewhere { id, waits } => {
                let text = if waits { "It waits for approval in the terminal." } else { "" };
                turn.show_progress(transcript, &id, text);
                turn.waiting_elsewhere.remove(&id);
                turn.waiting_elsewhere.extend(waits.then_some(id));
            }
            Event::RanWithoutConsent => self.abort(
                Level::Error,
                "Stopped: the agent ran a tool without consent. Please report this.",
            ),
            Event::Halt(reason) => self.abort(Level::Error, &reason),
            Event::RoundEnded => {
                let denied_rounds = turn.end_round(transcript);
                if denied_rounds == MAX_DENIED_ROUNDS {
                    let text = format!(
                        "Stopped after {MAX_DENIED_ROUNDS} rounds in which every tool call was \
                         denied. Give the model what it was looking for, and ask again."
                    );
                    self.abort(Level::Warning, &text);
                }
            }
            Event::Retrying(cause) => {
                turn.abandon_streams();
                let notice =
                    Part::Notice { level: Level::Warning, text: format!("{cause}. Retrying…") };
                if transcript.parts().last() != Some(&notice) {
                    transcript.apply(Change::Push(notice));
                }
            }
            Event::Throttled(throttle) => {
                if let (None, Throttle::Left(seconds @ LONG_WAIT..)) = (throttled_before, throttle)
                {
                    transcript.notice(
                        Level::Warning,
                        format!("The model is rate limited for {seconds} s."),
                    );
                }
                turn.throttle = Some(throttle);
            }
            Event::TurnFailed(cause, remedy) => {
                // The agent may drop a prompt that the model refused.
                self.known_buffers.clear();
                let cause = cause.trim_end().trim_end_matches('.');
                self.fail(Level::Error, &format!("Error: {cause}."), remedy);
            }
            _ => {}
        }
    }

    fn start_afresh(&mut self) {
        if self.transcript.parts().iter().any(|part| matches!(part, Part::Text(_))) {
            let text =
                "The agent no longer has this session, so the model can't see the text above.";
            self.transcript.notice(Level::Warning, text);
        }
    }

    /// Each reconnection finds the same things to warn of.
    fn warn_once(&mut self, text: String) {
        let part = Part::Notice { level: Level::Warning, text };
        if !self.transcript.parts().contains(&part) {
            self.transcript.apply(Change::Push(part));
        }
    }
}
