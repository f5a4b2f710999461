//! A copy of a repository's hooks as they were trusted. The CLI would run a hook's script as it is at
//! that moment, even just after a command has changed it.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::domain::digest;
use crate::platform::files::{private_folder, remove_older};
use crate::platform::os::{SHELL, Shell};
use crate::policy::shell::literal;

const MAX_AGE: Duration = Duration::from_secs(90 * 24 * 60 * 60);

pub struct Snapshot {
    /// The CLI reads its JSON files.
    pub folder: TempDir,
    /// What comes before each command, and ends it if a script has changed.
    sh: String,
    powershell: String,
}

impl Snapshot {
    /// `scripts` are names in the workspace, with their trusted contents.
    pub fn new(state: &Path, workspace: &Path, scripts: &[(String, Vec<u8>)]) -> io::Result<Self> {
        let parent = state.join("hooks");
        // A backend that was killed leaves its copies.
        remove_older(&parent, MAX_AGE);
        let folder = private_folder(&parent).and_then(|()| TempDir::new_in(&parent))?;
        let mut sh = String::new();
        let mut powershell = String::new();
        for (number, (name, content)) in scripts.iter().enumerate() {
            let script = workspace.join(name).display().to_string();
            let copy = folder.path().join(number.to_string());
            fs::write(&copy, content)?;
            sh += &format!(
                "cmp -s {} {} || exit 0\n",
                literal(&script),
                literal(&copy.to_string_lossy())
            );
            let hash = digest(content);
            powershell += &format!(
                "if ((Get-FileHash -LiteralPath '{}').Hash -ne '{hash}') {{ exit 0 }}\n",
                script.replace('\'', "''")
            );
        }
        Ok(Snapshot { folder, sh, powershell })
    }

    /// `files` each hold the `hooks` of one of the repository's.
    pub fn write(&self, files: &[Value]) -> io::Result<()> {
        files.iter().enumerate().try_for_each(|(number, hooks)| {
            let file = json!({"version": 1, "hooks": self.guarded(hooks.clone())});
            fs::write(self.folder.path().join(format!("{number:03}.json")), file.to_string())
        })
    }

    pub fn guarded(&self, mut hooks: Value) -> Value {
        self.guard(&mut hooks);
        hooks
    }

    fn guard(&self, value: &mut Value) {
        match value {
            _ if self.sh.is_empty() => {}
            Value::Array(items) => items.iter_mut().for_each(|it| self.guard(it)),
            Value::Object(fields) => {
                // A program with no shell has no place for the check.
                if let Some(Value::String(program)) = fields.remove("exec") {
                    let arguments = fields.remove("args").unwrap_or_default();
                    let words =
                        arguments.as_array().into_iter().flatten().filter_map(Value::as_str);
                    let line = [&*program]
                        .into_iter()
                        .chain(words)
                        .map(literal)
                        .collect::<Vec<_>>()
                        .join(" ");
                    fields.insert("powershell".to_owned(), format!("& {line}").into());
                    fields.insert("bash".to_owned(), line.into());
                }
                for (key, value) in fields.iter_mut().filter(|it| it.0 != "env") {
                    match (key.as_str(), value) {
                        ("powershell", Value::String(line)) => line.insert_str(0, &self.powershell),
                        ("command", Value::String(line)) if SHELL == Shell::PowerShell => {
                            line.insert_str(0, &self.powershell)
                        }
                        ("bash" | "command", Value::String(line)) => line.insert_str(0, &self.sh),
                        (_, value) => self.guard(value),
                    }
                }
            }
            _ => {}
        }
    }
}
