//! What the editor makes of an answer to `/review` or `/edit`.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::{Chat, Effect, Level, News, Part, findings, missing_fence};
use crate::domain::{Proposal, Purpose, RequestKind};

impl Chat {
    /// Starts the review of what would take back the last turn's edits.
    pub fn undo(&mut self) {
        if self.is_working() || self.pending().any(|it| it.kind == RequestKind::Edit) {
            return self.say(Level::Error, "Finish or /stop what is under way first.");
        }
        self.effects.push(Effect::Offer(Proposal::Undo));
    }

    /// `is_complete` is false for an answer that was stopped or interrupted.
    pub(super) fn use_answer(&mut self, is_complete: bool) {
        let parts = self.transcript.parts();
        let Some(start) = parts.iter().rposition(|it| matches!(it, Part::Prompt(_))) else {
            return;
        };
        let (Part::Prompt(prompt), answer) = (&parts[start], &parts[start + 1..]) else { return };
        let texts = answer.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            _ => None,
        });
        let has_edited =
            |part: &Part| matches!(part, Part::Call { call, .. } if !call.edits.is_empty());
        match (prompt.purpose, prompt.rewritten()) {
            (Purpose::Review, _) => {
                let findings =
                    texts.flat_map(|it| findings::find(it, &prompt.attachments)).collect();
                self.tell(News::Findings { findings });
            }
            (Purpose::Edit, Some(selection)) if is_complete && self.failure.is_none() => {
                match &texts.flat_map(code_blocks).collect::<Vec<_>>()[..] {
                    [code] => {
                        let proposal = Proposal::Rewrite {
                            selection: Box::new(selection),
                            code: code.clone(),
                        };
                        self.effects.push(Effect::Offer(proposal));
                    }
                    [] if answer.iter().any(has_edited) => {}
                    [] => self.transcript.notice(
                        Level::Warning,
                        "The answer holds no whole code block, so nothing is changed.",
                    ),
                    _ => self.transcript.notice(
                        Level::Warning,
                        "The answer holds several code blocks. Preview the one that you want.",
                    ),
                }
            }
            _ => {}
        }
    }
}

fn code_blocks(text: &str) -> Vec<String> {
    let mut blocks = Vec::<String>::new();
    let mut is_inside = false;
    for event in Parser::new(text) {
        match (event, blocks.last_mut()) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                blocks.push(String::new());
                is_inside = true;
            }
            (Event::Text(code), Some(block)) if is_inside => block.push_str(&code),
            _ => is_inside = false,
        }
    }
    blocks.truncate(blocks.len().saturating_sub(usize::from(missing_fence(text).is_some())));
    blocks.into_iter().map(|it| it.strip_suffix('\n').unwrap_or(&it).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_block_is_read_whole_and_only_once_it_is_closed(code in "[a-zé](\n|\n```\n|\n~~~\n|[ a#*]){0,6}[a-z]", before in "([a*#]{1,4}\n\n){0,2}") {
            let open = format!("{before}````lua\n{code}");
            assert_eq!((missing_fence(&open).as_deref(), code_blocks(&open)), (Some("````"), Vec::new()));
            assert_eq!(code_blocks(&format!("{open}\n````\n{before}")), [code]);
        }
    }
}
