//! What "this" means in a question: where the cursor is, and what stands around a selection.

use std::collections::BTreeSet;

use super::Gathering;
use crate::context::gate::Reach;
use crate::domain::{Attachment, AttachmentKind, Content, Excerpt, Focus};
use crate::edit::outline::{definitions, imports, scopes};

/// A selection goes with all of a file up to this size.
const SMALL_FILE_BYTES: usize = 16 << 10;
/// Of a longer function, only the signature goes with a selection in it.
const MAX_SCOPE_LINES: usize = 150;
const MAX_IMPORT_LINES: usize = 100;
const MAX_LINE_BYTES: usize = 300;

impl Gathering<'_> {
    /// Only beside the text of that very buffer.
    pub(super) async fn add_focus(
        &mut self,
        Focus { path, line, visible, mut diagnostics }: Focus,
    ) {
        let is_whole = |it: &&Attachment| {
            it.path == path && matches!(it.kind, AttachmentKind::Buffer | AttachmentKind::File)
        };
        let Some((file, text)) =
            self.attachments.iter().filter(is_whole).find_map(|it| Some((it, it.text()?)))
        else {
            return;
        };
        let lines: Vec<_> = text.split('\n').collect();
        let Some((row, own)) =
            line.checked_sub(file.first).and_then(|row| Some((row, lines.get(row)?)))
        else {
            return;
        };
        let all = definitions(&lines);
        let around: Vec<_> = scopes(&all, row).collect();
        let scope = around.iter().map(|it| &*it.name).collect::<Vec<_>>().join(" > ");
        let (top, bottom) = visible;
        if self.attachments.iter().any(|it| it.name == "diagnostics") {
            diagnostics.clear();
        }

        // A small file that was only just opened.
        if (line, bottom) == (1, file.last) && around.is_empty() && diagnostics.is_empty() {
            return;
        }

        let mut name = format!("cursor at line {line}");
        let mut text = format!("The cursor is on line {line} of {}", file.name);
        if let Some(inner) = around.last() {
            name += &format!(" in {scope}");
            text += &format!(
                ", in {scope} (lines {}-{})",
                inner.head + file.first,
                inner.end + file.first - 1
            );
        }
        name += &format!(", {top}-{bottom} on screen");
        text += &format!(
            ". Lines {top}-{bottom} are on screen. The cursor's line is:\n{}",
            &own[..own.floor_char_boundary(MAX_LINE_BYTES)]
        );
        if !diagnostics.is_empty() {
            name += &format!(
                ", {} diagnostic{}",
                diagnostics.len(),
                if diagnostics.len() == 1 { "" } else { "s" }
            );
            text += &format!("\nThe diagnostics on screen:\n{}", diagnostics.join("\n"));
        }
        let excerpt = Excerpt { path, first: line, last: line, text, ..Excerpt::default() };
        self.add_as(AttachmentKind::Focus, name, excerpt, Reach::Anywhere).await;
    }

    /// The user didn't ask for them, so whatever can't go is left out in silence.
    pub(super) async fn add_surroundings(&mut self, file: Excerpt, room: usize) {
        let in_file = self.attachments.iter().filter(|it| it.path == file.path);
        let selected: Vec<_> = in_file
            .clone()
            .filter(|it| it.kind == AttachmentKind::Selection && it.text().is_some())
            .collect();
        let has_all = in_file.clone().any(|it| {
            it.text().is_some_and(|text| text.trim() == file.text.trim())
                || it.kind == AttachmentKind::Surroundings
        });
        let rows: Vec<_> = selected
            .iter()
            .map(|it| it.first.saturating_sub(file.first)..(it.last + 1).saturating_sub(file.first))
            .collect();
        if rows.is_empty() || has_all {
            return;
        }
        let whole = Attachment::new(AttachmentKind::Buffer, self.name(&file.path), file);
        let mut admitted = self.gate.admit(whole, "", Reach::Workspace).await;
        let Some(text) = admitted[0].text() else { return };
        if text.len() > SMALL_FILE_BYTES || admitted[0].cut_from.is_some() {
            let content = Content::Text(outline_around(text, admitted[0].first, &rows));
            admitted[0] = Attachment {
                kind: AttachmentKind::Surroundings,
                content,
                unmasked: None,
                cut_from: None,
                ..admitted[0].clone()
            };
        }
        if admitted[0].text().is_some_and(|it| !it.is_empty() && it.len() <= room) {
            admitted.retain(|it| !self.attachments.contains(it));
            self.attachments.splice(..0, admitted);
        }
    }
}

/// The imports, and the definitions around these rows, with the number of each line.
fn outline_around(text: &str, first: usize, selected: &[std::ops::Range<usize>]) -> String {
    let lines: Vec<_> = text.split('\n').collect();
    let all = definitions(&lines);
    let mut rows: BTreeSet<_> =
        imports(&lines).into_iter().flatten().take(MAX_IMPORT_LINES).collect();
    for selection in selected {
        for scope in scopes(&all, selection.start)
            .filter(|it| it.head < selection.start || it.end > selection.end)
        {
            let is_short = scope.end - scope.start <= MAX_SCOPE_LINES;
            rows.extend(scope.start..if is_short { scope.end } else { scope.body });
        }
    }
    let mut shown = Vec::new();
    for &row in &rows {
        shown.extend((!shown.is_empty() && !rows.contains(&(row - 1))).then(|| "⋮".to_owned()));
        shown.push(format!(
            "{}: {}",
            row + first,
            &lines[row][..lines[row].floor_char_boundary(MAX_LINE_BYTES)]
        ));
    }
    shown.join("\n")
}
