//! opencode. No setting makes it ask before a line with no command in it, such as `> file`.

use super::{AtRefusal, GENERIC, Profile};

pub const PROFILE: Profile = Profile {
    name: "opencode",
    reported_name: "OpenCode",
    command: &["opencode", "acp"],
    title: "opencode",
    package: "opencode-ai",
    tools: &["read", "search", "edit", "execute", "fetch"],
    terms: Some(
        "It edits files and runs any command without asking, unless its own `permission` setting says otherwise.",
    ),
    at_refusal: AtRefusal::EndsTurn,
    plan_tool: Some("todowrite"),
    ..GENERIC
};
