//! The skills and the prompt commands that the CLI knows. It only finds skills: we read them, through the gate.

use serde_json::json;

use super::error::Error;
use super::link::SessionLink;
use super::process::Cli;
use crate::agent::SessionSpec;
use crate::context::skills::{self, Skill};
use crate::domain::SlashCommand;

/// The CLI's commands that are only a prompt, each with its description.
pub const PROMPT_COMMANDS: [(&str, &str); 3] = [
    ("init", "Write instructions for this repository"),
    ("research", "Have subagents research a topic"),
    ("security-review", "Review the uncommitted changes for security faults"),
];

/// Hands them to the gate. Returns a warning for each that is left out.
pub async fn load(cli: &Cli, spec: &SessionSpec) -> Vec<String> {
    let found = cli
        .call_if_known("find skills", "skills.discover", json!({"projectPaths": [spec.root()]}))
        .await;
    let found = found.unwrap_or_default();
    let skill = |it: &serde_json::Value| {
        Some(Skill {
            name: it["commandName"].as_str().or(it["name"].as_str())?.to_owned(),
            description: it["description"].as_str()?.to_owned(),
            path: it["path"].as_str()?.into(),
            is_users: it["projectPath"].is_null(),
            is_command: it["userInvocable"] != false,
            is_for_model: true,
        })
    };
    let all = found["skills"].as_array().into_iter().flatten().filter(|it| it["enabled"] != false);
    let mut warnings = skills::admit(&spec.gate, all.filter_map(skill).collect()).await;
    let errors = found["errors"].as_array().into_iter().flatten().filter_map(|it| it.as_str());
    warnings.extend(errors.map(|it| format!("A skill is left out: {it}")));
    warnings
}

pub fn commands(spec: &SessionSpec) -> Vec<SlashCommand> {
    let own = PROMPT_COMMANDS.iter().map(|it| (it.0, it.1));
    let skills = spec.gate.skills.get();
    let all =
        skills.iter().filter(|it| it.is_command).map(|it| (&*it.name, &*it.description)).chain(own);
    all.map(|it| SlashCommand { name: it.0.to_owned(), description: it.1.to_owned() }).collect()
}

/// None if the name is not of either kind.
pub async fn expand(link: &SessionLink, name: &str, input: &str) -> Result<Option<String>, Error> {
    let Some(gate) = link.guard.as_ref().map(|it| &it.spec.gate) else { return Ok(None) };
    if let Some(skill) = gate.skills.get().iter().find(|it| it.name == name && it.is_command) {
        let text = skill
            .read(gate)
            .await
            .map_err(|reason| Error::Refused(format!("Can't use /{name}: {reason}.")))?;
        return Ok(Some(format!("{text}\n\nFollow that skill now. {input}")));
    } else if PROMPT_COMMANDS.iter().all(|it| it.0 != name) {
        return Ok(None);
    }
    let reply = link
        .call("run that command", "session.commands.invoke", json!({"name": name, "input": input}))
        .await?;
    let problem = || {
        Error::Refused(
            reply["text"].as_str().unwrap_or("The CLI gave no prompt for that.").to_owned(),
        )
    };
    let prompt = reply["prompt"].as_str().ok_or_else(problem)?;
    Ok(Some(if prompt.contains(input) {
        prompt.to_owned()
    } else {
        format!("{prompt}\n\n{input}")
    }))
}
