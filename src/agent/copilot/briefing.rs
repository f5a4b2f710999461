//! What the model is told at the start of a session, and when the mode denies a call.

use async_trait::async_trait;
use copilot_sdk::transforms::{SystemMessageTransform, TransformContext};

use crate::domain::Mode;

const TONE: &str =
    "Be concise and direct. Start with the answer, and give it the length that the question needs.";

/// Takes out of the CLI's own prompt what holds only in a terminal, such as a limit of 100 words.
pub struct ForEditor;

#[async_trait]
impl SystemMessageTransform for ForEditor {
    fn section_ids(&self) -> Vec<String> {
        ["tone", "tool_efficiency"].map(String::from).into()
    }

    async fn transform_section(
        &self,
        section: &str,
        content: &str,
        _: TransformContext,
    ) -> Option<String> {
        Some(match section {
            "tone" => TONE.to_owned(),
            _ => content.replace("Your output appears in a command-line interface.", ""),
        })
    }
}

pub fn briefing(mode: Mode) -> &'static str {
    match mode {
        Mode::Passive => {
            "The user is in Neovim, in passive mode: tool calls are recorded and not run, \
             except for ask_user. Do not retry a call or try another tool. Answer from the \
             text in the conversation, show changes as fenced code blocks, and ask the user \
             for any file or command output that you need."
        }
        Mode::Read => {
            "The user is in Neovim, in read mode: you can read and search the workspace, \
             unsaved text included, but not its secret files. Edits and commands are \
             recorded and not run, so do not retry them. Show changes as fenced code blocks."
        }
        Mode::Agent => {
            "The user is in Neovim, in agent mode: they review each edit and approve each \
             command. Read, search and edit with the tools for that, which see unsaved text; \
             commands see only the disk. The user may apply part of an edit or change it, so \
             read its result before a command that depends on it. Run subagents in sync mode. \
             Do not work around a denial."
        }
    }
}
