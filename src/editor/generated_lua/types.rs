//! The messages' JSON schemas as LuaCATS.

use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::chat::Preview;
use crate::domain::Reply;
use crate::edit::{Decisions, Document};
use crate::editor::messages::{EditorRequest, EditorUpdate};
use crate::host::{FileLines, WriteOutcome};

pub fn all() -> String {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    generator.subschema_for::<(EditorRequest, EditorUpdate)>();
    // What the messages carry as untyped results.
    generator.subschema_for::<(Reply, Preview, Document, Decisions, FileLines, WriteOutcome)>();
    let mut definitions: Vec<_> = generator.take_definitions(true).into_iter().collect();
    definitions.sort_by(|a, b| a.0.cmp(&b.0));
    definitions
        .iter()
        .map(|(name, schema)| define(&format!("copilot_ask.{name}"), schema))
        .collect()
}

/// Each variant of an enum that is tagged with a `kind` gets a class, such as `Need.File`.
fn define(name: &str, schema: &Value) -> String {
    let variants = items(&schema["oneOf"]);
    if variants.first().is_some_and(|it| it["properties"]["kind"].is_object()) {
        let name_of = |variant: &Value| {
            let kind = variant["properties"]["kind"]["const"].as_str().unwrap();
            let words = kind.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
            format!("{name}.{}", words.collect::<String>())
        };
        let classes: String = variants.iter().map(|it| define(&name_of(it), it)).collect();
        return classes + &alias(name, schema, variants.iter().map(name_of));
    } else if !schema["properties"].is_object() {
        let variants = if variants.is_empty() { std::slice::from_ref(schema) } else { variants };
        return alias(name, schema, variants.iter().map(type_of));
    }
    let parent = schema.get("$ref").map_or(String::new(), |it| format!(": {}", referred(it)));
    let field = |(key, field): (String, &Value)| {
        let about = field["description"]
            .as_str()
            .map_or(String::new(), |it| format!(" # {}", it.replace('\n', " ")));
        format!("---@field {key} {}{about}\n", type_of(field))
    };
    format!(
        "\n{}---@class {name}{parent}\n{}",
        comment(schema),
        fields(schema).map(field).collect::<String>()
    )
}

fn alias(name: &str, schema: &Value, types: impl Iterator<Item = String>) -> String {
    let types: Vec<_> = types.collect();
    let is_short = types.iter().all(|it| it.starts_with('"'));
    let listed = if is_short {
        format!(" {}", types.join("|"))
    } else {
        format!("\n---| {}", types.join("\n---| "))
    };
    format!("\n{}---@alias {name}{listed}\n", comment(schema))
}

fn comment(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    text.lines().map(|line| format!("---{line}\n")).collect()
}

/// A null field is left out of a message, and so is optional.
fn fields(schema: &Value) -> impl Iterator<Item = (String, &Value)> {
    let mut all: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    all.sort_by_key(|it| it.0);
    all.into_iter().map(|(key, field)| {
        let is_required = items(&schema["required"]).iter().any(|it| it == key);
        (if is_required { key.clone() } else { format!("{key}?") }, field)
    })
}

fn type_of(schema: &Value) -> String {
    let joined = |types: Vec<String>, separator| {
        types.into_iter().filter(|it| it != "nil").collect::<Vec<_>>().join(separator)
    };
    let each = |key| items(&schema[key]).iter().map(type_of).collect::<Vec<_>>();
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match kind {
        _ if schema["$ref"].is_string() => referred(&schema["$ref"]),
        _ if schema["const"].is_string() => schema["const"].to_string(),
        _ if schema["enum"].is_array() => {
            joined(items(&schema["enum"]).iter().map(Value::to_string).collect(), "|")
        }
        _ if schema["anyOf"].is_array() => joined(each("anyOf"), "|"),
        Some("array") if schema["prefixItems"].is_array() => {
            format!("[{}]", joined(each("prefixItems"), ", "))
        }
        Some("array") => format!("{}[]", type_of(&schema["items"])),
        Some("object") if schema["properties"].is_object() => {
            let fields = fields(schema).map(|(key, field)| format!("{key}: {}", type_of(field)));
            format!("{{ {} }}", joined(fields.collect(), ", "))
        }
        Some("object") => format!("table<string, {}>", type_of(&schema["additionalProperties"])),
        Some("null") => "nil".to_owned(),
        Some(name) => name.to_owned(),
        None => "any".to_owned(),
    }
}

fn referred(reference: &Value) -> String {
    reference.as_str().unwrap().replace("#/$defs/", "copilot_ask.")
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
