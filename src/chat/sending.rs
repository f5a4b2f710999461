//! What goes to the model with a prompt, and what it has had already.

use serde::Serialize;

use super::queue::Queued;
use super::{Activity, Change, Chat, ConnectionState, Effect, Level, News, Part};
use crate::domain::{Attachment, AttachmentKind, Command, Message, Prompt, Purpose, StepState};
use crate::edit::unified;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Preview {
    pub body: String,
    pub bytes: usize,
    pub attachments: Vec<String>,
    pub instructions: Vec<String>,
}

/// A buffer as the model has it.
pub struct KnownBuffer {
    text: String,
    /// The size of the diffs that it takes to get there from the last whole text.
    diff_bytes: usize,
}

impl Chat {
    /// What sending this prompt now would send.
    pub fn preview(&self, mut prompt: Prompt) -> Preview {
        self.mark_unchanged(&mut prompt);
        let Message { body, images, .. } = self.message(&prompt);
        Preview {
            bytes: body.len() + images.iter().map(|image| image.base64.len()).sum::<usize>(),
            attachments: prompt.attachments.iter().map(Attachment::for_user).collect(),
            instructions: self.instructions.clone(),
            body,
        }
    }

    pub(super) fn send_next(&mut self) {
        self.end_retry();
        let has_purpose =
            |it: &Queued, purpose| it.prompt.as_ref().is_some_and(|it| it.purpose == purpose);
        let steering = self.queue.iter().position(|it| has_purpose(it, Purpose::Steer));
        let steering = steering
            .filter(|_| self.takes_steering && matches!(self.activity, Activity::Answering(_)));
        if let Some(queued) = steering.and_then(|index| self.queue.remove(index)) {
            self.queue.push_front(queued);
        } else if self.connection != ConnectionState::Connected
            || !matches!(self.activity, Activity::Idle)
        {
            return;
        } else if let Some(ticket) =
            self.queue.front().filter(|it| has_purpose(it, Purpose::Plan)).map(|it| it.ticket)
        {
            if let Some(reason) = self.control.why_no_modes() {
                self.queue.pop_front();
                return self
                    .refuse(ticket, format!("/plan can't keep it from making changes. {reason}"));
            } else if self.lend_reading(ticket) {
                return;
            }
        }
        let Some(mut prompt) = self.queue.front_mut().and_then(|first| first.prompt.take()) else {
            return;
        };
        let Some(Queued { ticket, replaces, .. }) = self.queue.pop_front() else { return };
        let replaces = replaces.map(|part| self.forget(part));
        prompt.number = self.transcript.prompts_sent() + 1;
        prompt.refines |= self.is_refinement(&prompt);
        for hint in std::mem::take(&mut prompt.hints) {
            self.say(Level::Warning, hint);
        }
        self.mark_unchanged(&mut prompt);
        let message = Message { replaces, steers: steering.is_some(), ..self.message(&prompt) };
        if self.plan.iter().all(|step| step.state == StepState::Done) {
            self.plan.clear();
        }
        self.transcript.apply(Change::Push(Part::Prompt(prompt)));
        match &mut self.activity {
            Activity::Answering(_) => {}
            _ => self.activity = Activity::Answering(Box::default()),
        }
        self.failure = None;
        self.drop_plan();
        self.tell(News::Sent { ticket });
        self.effects.push(Effect::Agent(Command::Send(message)));
    }

    /// The notes that went with a refused prompt have to go with the next.
    pub(super) fn take_back(&mut self) {
        self.transcript
            .notice(Level::Info, "The model doesn't have that prompt. It is back in its window.");
        if let Some(part) = self.transcript.parts().iter().rposition(|it| it.prompt().is_some()) {
            self.repeat_notes(part);
            self.transcript.apply(Change::Forget(part));
        }
        self.tell(News::Refused);
    }

    /// With the notes that the model hasn't had yet.
    fn message(&self, prompt: &Prompt) -> Message {
        let mut message = prompt.message();
        if prompt.refines && prompt.purpose == Purpose::Question {
            message.body += "\n\nYour last proposal is not applied yet. If this calls for a change to it, give a whole new one in the same form.";
        }
        for part in
            self.transcript.parts().iter().rev().take_while(|it| !matches!(it, Part::Prompt(_)))
        {
            if let Part::Aside(text) | Part::Note(text) = part {
                message.body = format!("From the editor: {text}\n\n{}", message.body);
            }
        }
        message
    }

    fn mark_unchanged(&self, prompt: &mut Prompt) {
        for attachment in
            prompt.attachments.iter_mut().filter(|it| it.kind == AttachmentKind::Buffer)
        {
            let known = self.known_buffers.get(&attachment.name).zip(attachment.text());
            // A review needs the lines with their numbers.
            let known = known.filter(|_| prompt.purpose != Purpose::Review);
            let unchanged = known.is_some_and(|(known, text)| known.text == text);
            // Past some point a model loses track of what the diffs add up to.
            let diff = |(known, text): (&KnownBuffer, &str)| {
                let diff = unified(&format!("{}\n", known.text), &format!("{text}\n"));
                (3 * diff.len() < text.len() && known.diff_bytes + diff.len() < text.len())
                    .then_some(diff)
            };
            attachment.changes =
                known.filter(|_| !unchanged && attachment.cut_from.is_none()).and_then(diff);
            attachment.unchanged = unchanged;
        }
    }

    /// Not done on sending: the agent drops a prompt that is stopped at once.
    pub(super) fn remember_buffers(&mut self) {
        let attachments = self.transcript.prompts().next_back().map(|it| &it.attachments);
        for attachment in
            attachments.into_iter().flatten().filter(|it| it.kind == AttachmentKind::Buffer)
        {
            if let Some(text) = attachment.text() {
                let earlier =
                    self.known_buffers.get(&attachment.name).map_or(0, |it| it.diff_bytes);
                let diff_bytes = match &attachment.changes {
                    Some(diff) => earlier + diff.len(),
                    None => {
                        if attachment.unchanged {
                            earlier
                        } else {
                            0
                        }
                    }
                };
                self.known_buffers.insert(
                    attachment.name.clone(),
                    KnownBuffer { text: text.to_owned(), diff_bytes },
                );
            }
        }
    }
}
