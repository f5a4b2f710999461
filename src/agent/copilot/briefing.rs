//! What the model is told at the start of a session, and when the mode denies a call.

use crate::domain::Mode;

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
