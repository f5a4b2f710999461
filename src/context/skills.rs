//! Skills: instructions that the model loads when it needs them, and that the user can call by name.

use std::path::{Path, PathBuf};

use super::{Gate, front_matter};

const MAX_SKILLS: usize = 200;

pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// It is not the repository's, and so may be anywhere.
    pub is_users: bool,
    pub is_command: bool,
    pub is_for_model: bool,
}

impl Skill {
    /// As the model gets it. Fails with the reason.
    pub async fn read(&self, gate: &Gate) -> Result<String, String> {
        let text = super::without_front_matter(&self.source(gate).await?)?;
        let folder = self.path.parent().unwrap_or(&self.path);
        Ok(format!("<skill name={:?} folder={folder:?}>\n{text}\n</skill>", self.name))
    }

    async fn source(&self, gate: &Gate) -> Result<String, String> {
        let folder = if self.is_users { Path::new("") } else { &gate.workspace.root };
        gate.read(&self.path, folder, gate.settings.get().max_bytes).await
    }
}

/// Keeps those whose files may be sent. Returns a warning for each other.
pub async fn admit(gate: &Gate, found: Vec<Skill>) -> Vec<String> {
    let mut warnings = Vec::from_iter(
        (found.len() > MAX_SKILLS)
            .then(|| format!("Only the first {MAX_SKILLS} skills are offered.")),
    );
    let mut kept = Vec::new();
    for skill in found.into_iter().take(MAX_SKILLS) {
        match skill.source(gate).await {
            Ok(text) => kept.push(Skill {
                description: gate.pass(&skill.description, super::TextKind::Source, &[]).await.text,
                is_for_model: front_matter::values(&text, "disable-model-invocation") != ["true"],
                ..skill
            }),
            Err(reason) => warnings.push(format!(
                "Left out the skill in {}: {reason}.",
                gate.workspace.name(&skill.path)
            )),
        }
    }
    gate.skills.set(kept);
    warnings
}

/// For the system message. It is empty if there are none.
pub fn list(gate: &Gate, has_tool: bool) -> String {
    let skills = gate.skills.get();
    let lines: String = skills
        .iter()
        .filter(|it| it.is_for_model)
        .map(|it| format!("- {}: {}\n", it.name, it.description))
        .collect();
    match has_tool {
        _ if lines.is_empty() => lines,
        true => format!(
            "When a task fits one of these skills, first load it with the `skill` tool:\n{lines}\n"
        ),
        false => format!(
            "When a task fits one of these skills, tell the user that /NAME loads it:\n{lines}\n"
        ),
    }
}
