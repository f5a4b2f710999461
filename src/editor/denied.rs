//! A chat's denied calls as quickfix lists them, with the line at which each edit would apply.

use std::collections::HashMap;

use super::calls;
use super::messages::{DeniedCall, DeniedChange};
use super::view::View;
use crate::chat::{Chat, Part};
use crate::domain::{Call, Denial, FileEdit, Outcome};

#[derive(Default)]
pub struct DeniedList {
    /// By the part of the call. An edit that is not here has yet to be looked for.
    places: HashMap<usize, EditPlace>,
    /// As Neovim has it.
    sent: Vec<DeniedCall>,
    /// Neovim doesn't have the list as it is now.
    pub has_changed: bool,
    pub is_locating: bool,
}

#[derive(Clone, Copy, Default)]
struct EditPlace {
    line: Option<usize>,
    is_outdated: bool,
    /// Its file may have changed since it was looked for.
    is_stale: bool,
}

impl DeniedList {
    pub fn mark_stale(&mut self) {
        self.places.values_mut().for_each(|it| it.is_stale = true);
        self.sent.clear();
        self.has_changed = true;
    }

    pub fn forget_from(&mut self, part: usize) {
        self.places.retain(|it, _| *it < part);
    }

    /// The edits that must be located before the list is sent, each with its part.
    pub fn take_unlocated(&mut self, chat: &Chat) -> Vec<(usize, FileEdit)> {
        let mut edits = Vec::new();
        for (part, call, _) in denied_calls(chat) {
            if let Some(edit) =
                call.edits.first().filter(|_| self.places.get(&part).is_none_or(|it| it.is_stale))
            {
                self.places.entry(part).or_default().is_stale = false;
                edits.push((part, edit.clone()));
            }
        }
        self.is_locating = !edits.is_empty();
        edits
    }

    /// Each part comes with the line of its edit, if that fits.
    pub fn note_located(&mut self, lines: Vec<(usize, Option<usize>)>) {
        for (part, line) in lines {
            let place = self.places.entry(part).or_default();
            place.is_outdated = line.is_none() && place.line.is_some();
            place.line = line.or(place.line);
        }
        self.is_locating = false;
    }

    pub fn take_change(&mut self, chat: &Chat, view: &View) -> Option<DeniedChange> {
        let all = std::mem::take(&mut self.has_changed).then(|| self.entries(chat, view))?;
        let kept = all.iter().zip(&self.sent).take_while(|it| it.0 == it.1).count();
        self.sent = all;
        Some(DeniedChange { kept, added: self.sent[kept..].to_vec() })
    }

    /// For when what the entries point into is gone.
    pub fn forget_sent(&mut self) {
        self.sent.clear();
    }

    fn entries(&self, chat: &Chat, view: &View) -> Vec<DeniedCall> {
        let entry = |(part, call, denial): (usize, &Call, &Denial)| {
            let EditPlace { line, is_outdated, .. } =
                self.places.get(&part).copied().unwrap_or_default();
            Some(DeniedCall {
                text: format!("{} ({})", calls::name(call), calls::summary(&denial.to_string())),
                row: view.row_of_call(part)?,
                place: call.place.clone(),
                is_edit: !call.edits.is_empty(),
                new_text: call.edits.first().and_then(|it| it.edit.new_text()),
                part,
                line,
                is_outdated,
            })
        };
        denied_calls(chat).filter_map(entry).collect()
    }
}

fn denied_calls(chat: &Chat) -> impl Iterator<Item = (usize, &Call, &Denial)> {
    chat.transcript.parts().iter().enumerate().filter_map(|(index, part)| match part {
        Part::Call { call, outcome: Outcome::Denied(denial), .. } => Some((index, call, denial)),
        _ => None,
    })
}
