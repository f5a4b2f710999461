//! What goes to the model with a prompt, and what it has had already.

use serde::Serialize;

use super::queue::Queued;
use super::{Activity, Change, Chat, ConnectionState, Effect, Level, News, Part};
use crate::domain::{Attachment, AttachmentKind, Command, Message, Prompt, Purpose, StepState};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Preview {
    pub body: String,
    pub bytes: usize,
    pub attachments: Vec<String>,
    pub instructions: Vec<String>,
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
        if self.connection != ConnectionState::Connected || !matches!(self.activity, Activity::Idle)
        {
            return;
        }
        let Some(mut prompt) = self.queue.front_mut().and_then(|first| first.prompt.take()) else {
            return;
        };
        let Some(Queued { ticket, .. }) = self.queue.pop_front() else { return };
        self.mark_unchanged(&mut prompt);
        let message = self.message(&prompt);
        if self.plan.iter().all(|step| step.state == StepState::Done) {
            self.plan.clear();
        }
        self.transcript.apply(Change::Push(Part::Prompt(prompt)));
        self.activity = Activity::Answering(Box::default());
        self.failure = None;
        self.tell(News::Sent { ticket });
        self.effects.push(Effect::Agent(Command::Send(message)));
    }

    /// The notes that went with a refused prompt have to go with the next.
    pub(super) fn take_back(&mut self) {
        let mut turns = self.transcript.parts().rsplit(|it| matches!(it, Part::Prompt(_)));
        let notes: Vec<_> = turns
            .nth(1)
            .into_iter()
            .flatten()
            .filter(|it| matches!(it, Part::Note(_)))
            .cloned()
            .collect();
        self.transcript
            .notice(Level::Info, "The model doesn't have that prompt. It is back in its window.");
        notes.into_iter().for_each(|note| self.transcript.apply(Change::Push(note)));
        self.tell(News::Refused);
    }

    /// With the notes that the model hasn't had yet.
    fn message(&self, prompt: &Prompt) -> Message {
        let mut message = prompt.message();
        for part in
            self.transcript.parts().iter().rev().take_while(|it| !matches!(it, Part::Prompt(_)))
        {
            if let Part::Note(text) = part {
                message.body = format!("From the editor: {text}\n\n{}", message.body);
            }
        }
        message
    }

    fn mark_unchanged(&self, prompt: &mut Prompt) {
        for attachment in
            prompt.attachments.iter_mut().filter(|it| it.kind == AttachmentKind::Buffer)
        {
            let known = self.known_buffers.get(&attachment.name).map(String::as_str);
            // A review needs the lines with their numbers.
            attachment.unchanged =
                prompt.purpose != Purpose::Review && known.is_some() && known == attachment.text();
        }
    }

    /// Not done on sending: the agent drops a prompt that is stopped at once.
    pub(super) fn remember_buffers(&mut self) {
        let attachments = self.transcript.prompts().next_back().map(|it| &it.attachments);
        for attachment in
            attachments.into_iter().flatten().filter(|it| it.kind == AttachmentKind::Buffer)
        {
            if let Some(text) = attachment.text() {
                self.known_buffers.insert(attachment.name.clone(), text.to_owned());
            }
        }
    }
}
