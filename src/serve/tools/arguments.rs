//! From a tool's struct to a schema that the strictest client accepts, and from a call's arguments back to the struct.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use rmcp::model::{JsonObject, object};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::jobs::limits::Sandbox;
use crate::jobs::{Failure, Settings};
use crate::text::{did_you_mean, excerpt};

/// Older names, accepted wherever the newer one is.
const ALIASES: [(&str, &str); 2] = [("workingDirectory", "cwd"), ("conversationId", "threadId")];
/// Of a name or a value quoted in an error, and of the values that must be names.
const QUOTED_CHARS: usize = 200;

/// A tool's description and its flat input schema.
pub(super) fn describe<T: JsonSchema>() -> (String, JsonObject) {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    properties.values_mut().filter_map(Value::as_object_mut).for_each(simplify);
    let mut flat = object(json!({"type": "object", "properties": properties}));
    flat.extend(schema.get("required").map(|required| ("required".to_owned(), required.clone())));
    (schema["description"].as_str().unwrap_or_default().replace('\n', " "), flat)
}

/// Drops what costs tokens or trips a client: null as a second type, formats, defaults and bounds.
fn simplify(property: &mut JsonObject) {
    property.retain(|key, _| ["type", "description", "enum", "items"].contains(&key.as_str()));
    if let Some(Value::Array(types)) = property.get("type") {
        property["type"] = types[0].clone();
    }
    if let Some(Value::Array(values)) = property.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

pub(super) fn decode<T: DeserializeOwned>(
    tool: &str,
    mut given: JsonObject,
    schema: &JsonObject,
) -> Result<T, Failure> {
    let no_properties = JsonObject::new();
    let properties = schema["properties"].as_object().unwrap_or(&no_properties);
    given.retain(|_, value| !value.is_null());
    for (alias, name) in ALIASES.into_iter().filter(|(_, name)| properties.contains_key(*name)) {
        if let Some(value) = given.remove(alias)
            && *given.entry(name).or_insert_with(|| value.clone()) != value
        {
            return Err(Failure::invalid(format!(
                "`{alias}` is another name for `{name}`, and the two differ. Pass only `{name}`."
            )));
        }
    }
    for (name, value) in &given {
        let Some(property) = properties.get(name) else {
            let names = || properties.keys().map(String::as_str);
            let (suggestion, all) = (did_you_mean(name, names()), names().collect::<Vec<_>>().join(", "));
            let all = if all.is_empty() { "none" } else { &all };
            return Err(Failure::invalid(format!(
                "`{tool}` has no argument `{}`.{suggestion} It takes: {all}.",
                excerpt(name, QUOTED_CHARS)
            )));
        };
        if let Some((choices, text)) =
            property["enum"].as_array().zip(value.as_str()).filter(|(choices, _)| !choices.contains(value))
        {
            let choices = || choices.iter().filter_map(Value::as_str);
            let (suggestion, all) = (did_you_mean(text, choices()), choices().collect::<Vec<_>>().join(", "));
            return Err(Failure::invalid(format!(
                "`{name}` cannot be `{}`.{suggestion} It is one of: {all}.",
                excerpt(text, QUOTED_CHARS)
            )));
        }
    }
    serde_path_to_error::deserialize(Value::from(given)).map_err(|error| {
        let (name, cause) = (error.path().to_string(), error.inner().to_string());
        Failure::invalid(match (cause.strip_prefix("missing field "), properties.get(&name)) {
            (Some(missing), _) => format!("`{tool}` needs the argument {missing}."),
            (None, Some(property)) if property["type"] == "integer" => format!("`{name}` must be a positive integer."),
            (None, Some(property)) => format!("`{name}` must be of type {}.", property["type"]),
            (None, None) => format!("`{name}` is not valid: {}.", excerpt(&cause, QUOTED_CHARS)),
        })
    })
}

pub(super) fn milliseconds(timeout: Option<NonZeroU64>) -> Option<Duration> {
    timeout.map(|timeout| Duration::from_millis(timeout.get()))
}

/// The limit is a request to the model: cutting an answer at a word count would only spoil it.
pub(super) fn with_word_limit(prompt: String, words: Option<NonZeroU64>) -> String {
    match words {
        Some(words) => format!("{prompt}\n\nKeep your answer under {words} words."),
        None => prompt,
    }
}

/// For a value that is stored and shown again with every result.
pub(super) fn short_name(argument: &str, value: Option<String>) -> Result<Option<String>, Failure> {
    match value.filter(|value| !value.trim().is_empty()) {
        Some(long) if long.chars().count() > QUOTED_CHARS => {
            Err(Failure::invalid(format!("`{argument}` is over {QUOTED_CHARS} characters.")))
        }
        value => Ok(value),
    }
}

pub(super) fn not_blank(argument: &str, text: String) -> Result<String, Failure> {
    if text.trim().is_empty() { Err(Failure::invalid(format!("`{argument}` is empty."))) } else { Ok(text) }
}

/// Any name will do: Codex and the provider know the models and efforts, and we keep no list.
pub(super) fn model_choice(model: Option<String>, effort: Option<String>) -> Result<Settings, Failure> {
    Ok(Settings {
        model: short_name("model", model)?,
        effort: short_name("reasoningEffort", effort)?,
        ..Settings::default()
    })
}

/// For the tools that never write, whatever the server's default sandbox is.
pub(super) fn read_only(
    cwd: Option<PathBuf>,
    model: Option<String>,
    effort: Option<String>,
) -> Result<Settings, Failure> {
    Ok(Settings { cwd, sandbox: Some(Sandbox::ReadOnly), ..model_choice(model, effort)? })
}
