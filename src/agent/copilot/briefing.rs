//! What the model is told at the start of a session, and when the mode denies a call.

use async_trait::async_trait;
use copilot_sdk::transforms::{SystemMessageTransform, TransformContext};

use crate::domain::Mode;

const TONE: &str =
    "Be concise and direct. Start with the answer, and give it the length that the question needs.";

/// It starts a paragraph that has the model give up at the sandbox, where in auto mode it can ask.
const GIVING_UP: &str = "If a command fails with a permission error";

/// Takes out of the CLI's own prompt what holds only in a terminal, such as a limit of 100 words, and what
/// it says of tools that this mode doesn't run.
pub struct Trim {
    pub mode: Mode,
    pub is_in_editor: bool,
}

#[async_trait]
impl SystemMessageTransform for Trim {
    fn section_ids(&self) -> Vec<String> {
        let all = "identity tone tool_efficiency code_change_rules guidelines safety tool_instructions last_instructions";
        all.split(' ').map(String::from).collect()
    }

    async fn transform_section(
        &self,
        section: &str,
        content: &str,
        _: TransformContext,
    ) -> Option<String> {
        let absent: &[&str] = match self.mode {
            Mode::Passive => &["sub-agent", "bash", "grep", "view"],
            Mode::Read => &["sub-agent", "bash", "edit directly"],
            Mode::Agent | Mode::Auto => &[],
        };
        let holds = |line: &&str| {
            let is_terminals = self.mode == Mode::Auto && line.starts_with(GIVING_UP);
            !(is_terminals || line.starts_with("* ") && absent.iter().any(|it| line.contains(it)))
        };
        Some(match section {
            "tone" if self.is_in_editor => TONE.to_owned(),
            "tool_efficiency" if self.mode == Mode::Passive => String::new(),
            "tool_instructions" | "last_instructions" if !self.mode.acts() => String::new(),
            _ => content
                .split_inclusive('\n')
                .filter(holds)
                .collect::<String>()
                .replace("Your output appears in a command-line interface.", ""),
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
             read its result before a command that depends on it. Do not work around a denial."
        }
        Mode::Auto => {
            "The user is in Neovim, in auto mode: your edits apply at once, and commands run unasked \
             in a sandbox. Read, search and edit with the tools for that, which see unsaved text; \
             commands see only the disk. In the sandbox only the workspace and $TMPDIR can be written, \
             and any other file in /tmp is gone after its command. \
             It hides secret files and the home folder, keeps .git and tool configuration read-only, \
             and gives each command a network of its own. If a command needs more, make its first line \
             `# needs: WHAT`, and the user is asked to let it out. Do not work around a denial."
        }
    }
}
