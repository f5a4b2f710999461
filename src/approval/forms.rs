//! Fills in an elicitation form, by asking one question for each field of its JSON schema.

use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::domain::{Denial, EventBus, Request, SKIP};

const MAX_FIELDS: usize = 30;
/// A channel may give the same wrong answer for ever.
const MAX_TRIES: usize = 3;

pub struct Form {
    /// The scope of its questions.
    pub id: String,
    pub message: String,
    pub schema: Value,
    /// The agent's own lists only suggest. Those of an MCP server are binding.
    pub lists_are_open: bool,
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_optional: bool,
    /// Each label, with its value.
    options: Vec<(String, Value)>,
    takes_text: bool,
    takes_any_item: bool,
}

impl Form {
    pub async fn fill(&self, events: &EventBus, turn: CancellationToken) -> Result<Value, Denial> {
        let fields = self.schema["properties"].as_object().cloned().unwrap_or_default();
        let mut content = Map::new();
        let ask = async |text, choices, takes_text| match turn.is_cancelled() {
            true => Err(Denial::TurnEnded),
            false => {
                events
                    .ask(Request {
                        scope: self.id.clone(),
                        ..Request::question(text, choices, takes_text)
                    })
                    .await
            }
        };
        if fields.len() > MAX_FIELDS {
            return Err(Denial::other(format!("the form has over {MAX_FIELDS} fields")));
        } else if fields.is_empty()
            && ask(self.message.clone(), vec!["yes".into(), "no".into()], false).await? == "no"
        {
            return Err(Denial::User(None));
        }
        for (number, (name, schema)) in (1..).zip(&fields) {
            let is_required =
                self.schema["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
            let field =
                Field::new(name, schema, !is_required && fields.len() > 1, self.lists_are_open);
            let place = if fields.len() > 1 {
                format!("{number} of {}, ", fields.len())
            } else {
                String::new()
            };
            let question = format!("{}\n{place}{}", self.message, field.describe());
            let mut complaint = String::new();
            for tries in 1.. {
                let answer =
                    ask(format!("{question}{complaint}"), field.choices(), field.takes_text)
                        .await?;
                match field.read(&answer) {
                    Ok(value) => {
                        content.extend(value.map(|it| (name.clone(), it)));
                        break;
                    }
                    Err(need) if tries == MAX_TRIES => {
                        return Err(Denial::other(format!("{name} must be {need}")));
                    }
                    Err(need) => complaint = format!("\nThat must be {need}."),
                }
            }
        }
        Ok(content.into())
    }
}

impl<'a> Field<'a> {
    fn new(name: &'a str, schema: &'a Value, is_optional: bool, lists_are_open: bool) -> Self {
        let list = |value: &'a Value| value.as_array().into_iter().flatten();
        let label = |title: &Value, value: &Value| {
            (
                title.as_str().or(value.as_str()).map_or(value.to_string(), String::from),
                value.clone(),
            )
        };
        let item = schema.get("items").unwrap_or(schema);
        let plain =
            list(&item["enum"]).enumerate().map(|(index, it)| label(&item["enumNames"][index], it));
        let titled = list(&item["oneOf"])
            .chain(list(&item["anyOf"]))
            .map(|it| label(&it["title"], &it["const"]));
        let mut options: Vec<_> = plain.chain(titled).collect();
        let takes_text = match schema["type"].as_str() {
            Some("boolean") => {
                options = vec![("yes".to_owned(), json!(true)), ("no".to_owned(), json!(false))];
                false
            }
            kind => options.is_empty() || lists_are_open || kind == Some("array"),
        };
        let takes_any_item = options.is_empty() || lists_are_open;
        Field { name, schema, is_optional, options, takes_text, takes_any_item }
    }

    fn describe(&self) -> String {
        let text = |key: &str| self.schema[key].as_str();
        let description = text("description").map_or(String::new(), |it| format!(": {it}"));
        let several =
            if self.schema["type"] == "array" { " (several, with commas between)" } else { "" };
        let default =
            self.schema.get("default").map_or(String::new(), |it| format!(" (default {it})"));
        format!("{}{description}{several}{default}", text("title").unwrap_or(self.name))
    }

    fn choices(&self) -> Vec<String> {
        let skip =
            (self.is_optional || self.schema.get("default").is_some()).then(|| SKIP.to_owned());
        self.options.iter().map(|it| it.0.clone()).chain(skip).collect()
    }

    /// The value, unless the field is skipped. Fails with what it must be.
    fn read(&self, answer: &str) -> Result<Option<Value>, String> {
        let option = |label: &str| {
            self.options
                .iter()
                .find(|it| it.0 == label.trim() || it.1 == label.trim())
                .map(|it| it.1.clone())
        };
        let within = |size: f64, [least, most]: [&str; 2], what: &str| match (
            self.schema[least].as_f64(),
            self.schema[most].as_f64(),
        ) {
            (Some(least), _) if size < least => Err(format!("at least {least}{what}")),
            (_, Some(most)) if size > most => Err(format!("at most {most}{what}")),
            _ => Ok(()),
        };
        if answer == SKIP && self.choices().iter().any(|it| it == SKIP) {
            return Ok(self.schema.get("default").cloned());
        }
        Ok(Some(match (self.schema["type"].as_str(), option(answer)) {
            (Some("array"), whole) => {
                let item = |label: &str| {
                    option(label).or(self.takes_any_item.then(|| json!(label.trim())))
                };
                let items =
                    whole.map(|it| vec![it]).or_else(|| answer.split(',').map(item).collect());
                let items = items.ok_or("a list of the choices")?;
                within(items.len() as f64, ["minItems", "maxItems"], " items")?;
                items.into()
            }
            (_, Some(value)) => value,
            (Some(kind @ ("number" | "integer")), None) => {
                let number = answer.trim().parse::<serde_json::Number>().ok();
                let number = number.filter(|it| kind == "number" || !it.is_f64());
                let number =
                    number.ok_or(if kind == "number" { "a number" } else { "a whole number" })?;
                within(number.as_f64().unwrap_or_default(), ["minimum", "maximum"], "")?;
                number.into()
            }
            _ => {
                within(answer.chars().count() as f64, ["minLength", "maxLength"], " characters")?;
                answer.into()
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_answer_that_is_taken_fits_its_field(kind in "integer|number|string|array", answer in r"[0-9e.,aé -]{0,5}") {
            let schema = json!({"type": kind, "minimum": 2, "maximum": 50, "maxLength": 3, "maxItems": 2});
            if let Ok(Some(value)) = Field::new("n", &schema, false, false).read(&answer) {
                assert!(match kind.as_str() {
                    "integer" => value.as_i64().is_some_and(|it| (2..=50).contains(&it)),
                    "number" => value.as_f64().is_some_and(|it| (2.0..=50.0).contains(&it)),
                    "string" => value == answer && answer.chars().count() <= 3,
                    _ => value.as_array().is_some_and(|it| it.len() <= 2),
                });
            }
        }
    }
}
