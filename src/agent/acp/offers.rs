//! What an agent offers in a session, as its replies and updates tell: commands, modes and models.

use serde_json::{Value, json};

use super::calls::items;
use crate::domain::{ModelInfo, OwnMode, SlashCommand};

/// The reply that began the session, kept up to date.
#[derive(Default)]
pub struct Offers(pub Value);

/// A setting with its choices, in either of the protocol's forms.
pub struct Setting<'a> {
    /// None in the older form, which has a method for each setting.
    option: Option<&'a Value>,
    category: &'a str,
    pub current: Option<&'a str>,
    choices: Vec<&'a Value>,
}

impl Offers {
    /// Takes an update, or the reply to a change.
    pub fn take(&mut self, news: &Value) {
        for key in
            ["availableCommands", "configOptions"].into_iter().filter(|it| news[it].is_array())
        {
            self.put(key, news[key].clone());
        }
        if let Some(id) = news["currentModeId"].as_str() {
            self.set("mode", id);
        }
    }

    pub fn setting<'a>(&'a self, category: &'a str) -> Setting<'a> {
        let option = items(&self.0["configOptions"]).find(|it| it["category"] == category);
        let (current, listed) = match (option, category) {
            (Some(option), _) => (&option["currentValue"], &option["options"]),
            (_, "mode") => (&self.0["modes"]["currentModeId"], &self.0["modes"]["availableModes"]),
            (_, "model") => {
                (&self.0["models"]["currentModelId"], &self.0["models"]["availableModels"])
            }
            _ => (&Value::Null, &Value::Null),
        };
        // A group holds its choices.
        let choices = items(listed)
            .flat_map(|it| items(&it["options"]).chain([it]))
            .filter(|it| id_of(it).is_some());
        Setting { option, category, current: current.as_str(), choices: choices.collect() }
    }

    pub fn set(&mut self, category: &str, id: &str) {
        let options = self.0.get_mut("configOptions").and_then(Value::as_array_mut);
        match options.into_iter().flatten().find(|it| it["category"] == category) {
            Some(option) => option["currentValue"] = id.into(),
            None => {
                let old = self.0.pointer_mut(&format!(
                    "/{category}s/currentMode{}Id",
                    if category == "model" { "l" } else { "" }
                ));
                old.into_iter().for_each(|it| *it = id.into());
            }
        }
    }

    pub fn models(&self) -> Vec<ModelInfo> {
        let efforts: Vec<_> = self
            .setting("thought_level")
            .choices
            .into_iter()
            .filter_map(id_of)
            .map(String::from)
            .collect();
        let model = |it: &Value| {
            let name = it["name"].as_str().map(String::from);
            Some(ModelInfo {
                id: id_of(it)?.to_owned(),
                name,
                efforts: efforts.clone(),
                ..ModelInfo::default()
            })
        };
        self.setting("model").choices.into_iter().filter_map(model).collect()
    }

    pub fn modes(&self) -> Vec<OwnMode> {
        let Setting { current, choices, .. } = self.setting("mode");
        let mode = |it: &Value| {
            let id = id_of(it)?;
            let [name, description] =
                [it["name"].as_str().unwrap_or(id), it["description"].as_str().unwrap_or_default()]
                    .map(String::from);
            Some(OwnMode { id: id.to_owned(), name, description, is_current: current == Some(id) })
        };
        choices.into_iter().filter_map(mode).collect()
    }

    pub fn commands(&self) -> Vec<SlashCommand> {
        let command = |it: &Value| {
            let description = it["description"].as_str().unwrap_or_default().to_owned();
            Some(SlashCommand { name: typeable(it["name"].as_str()?), description })
        };
        items(&self.0["availableCommands"]).filter_map(command).collect()
    }

    /// The line for the command that the user calls `name`. Where we have that name too, theirs is `AGENT-NAME`.
    pub fn command_line(&self, agent: &str, name: &str, input: &str) -> Option<String> {
        let own = items(&self.0["availableCommands"]).filter_map(|it| it["name"].as_str());
        let mut own = own.filter(|it| {
            [typeable(it), format!("{agent}-{}", typeable(it))].iter().any(|it| it == name)
        });
        Some(format!("/{} {input}", own.next()?).trim_end().to_owned())
    }

    fn put(&mut self, key: &str, value: Value) {
        self.0
            .as_object_mut()
            .into_iter()
            .for_each(|it| drop(it.insert(key.to_owned(), value.clone())));
    }
}

impl Setting<'_> {
    /// The method and parameters that choose `id`.
    pub fn request(&self, session: &str, id: &str) -> (String, Value) {
        match self.option {
            Some(option) => (
                "session/set_config_option".to_owned(),
                json!({"sessionId": session, "configId": option["id"], "value": id}),
            ),
            None => (
                format!("session/set_{}", self.category),
                json!({"sessionId": session, format!("{}Id", self.category): id}),
            ),
        }
    }
}

fn id_of(choice: &Value) -> Option<&str> {
    ["value", "modelId", "id"].into_iter().find_map(|it| choice[it].as_str())
}

/// Our commands' names have no `:` or `/`.
fn typeable(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_read_and_changed_in_both_forms() {
        let groups =
            json!([{"group": "g", "name": "G", "options": [{"value": "a"}, {"value": "b"}]}]);
        let mut offers = Offers(json!({
            "configOptions": [{"id": "m", "category": "model", "currentValue": "a", "options": groups}],
            "modes": {"currentModeId": "x", "availableModes": [{"id": "x"}, {"id": "y"}]},
        }));
        assert_eq!(offers.models().iter().map(|it| &it.id).collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(offers.setting("model").request("s", "b").1["configId"], "m");
        assert_eq!(
            offers.setting("mode").request("s", "y"),
            ("session/set_mode".into(), json!({"sessionId": "s", "modeId": "y"}))
        );
        offers.take(&json!({"currentModeId": "y"}));
        assert_eq!(
            offers.modes().iter().map(|it| it.is_current).collect::<Vec<_>>(),
            [false, true]
        );
    }

    #[test]
    fn a_command_is_called_by_a_name_that_can_be_typed() {
        let offers =
            Offers(json!({"availableCommands": [{"name": "kit:plan"}, {"name": "review"}]}));
        for (name, line) in
            [("kit-plan", Some("/kit:plan it")), ("a-review", Some("/review it")), ("kit", None)]
        {
            assert_eq!(offers.command_line("a", name, "it").as_deref(), line);
        }
    }
}
