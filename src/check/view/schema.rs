//! A tool's input schema as Codex rewrites it: the keywords that it keeps, and what it cuts to fit a budget.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::{Map, Value, json};

use super::pointer_of;
use crate::check::MAX_KEY_CHARACTERS;
use crate::text::head;

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "object", "array", "null"];
const COMPOSITIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// The keywords from which Codex guesses a missing `type`.
const SIGNS: [(&str, &[&str]); 4] = [
    ("object", &["properties", "required", "additionalProperties"]),
    ("array", &["items", "prefixItems"]),
    ("string", &["enum", "const", "format"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
];
/// From this level down, a schema that is over budget loses its structure.
const COLLAPSE_DEPTH: usize = 3;
/// Enough of one tool's untyped parameters to make the point.
const MAX_BLANKED: usize = 20;

#[derive(Debug)]
pub struct Schema {
    pub json: Value,
    /// Its size before any shortening.
    pub bytes: usize,
    /// The last step that was needed, after all the earlier ones.
    pub shortening: Option<Shortening>,
    /// Paths of parameters that lose their description for want of a type.
    pub blanked: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortening {
    Descriptions,
    Definitions,
    DeepLevels,
    Alternatives,
}

/// Why Codex drops a tool.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    pub path: String,
    pub reason: Reason,
}

/// Shown as what follows the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// For this one Codex drops the whole server.
    NoSchema,
    Duplicate,
    NotForTheModel,
    NullType,
    Tuple,
    /// It is not what is named here.
    IsNot(&'static str),
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoSchema => "is missing or is not an object",
            Self::Duplicate => "is that of an earlier tool",
            Self::NotForTheModel => "does not include `model`",
            Self::NullType => "is `null`",
            Self::Tuple => "is an array, as in a tuple, where Codex needs one schema",
            Self::IsNot(expected) => return write!(formatter, "is not {expected}"),
        })
    }
}

impl Flaw {
    pub(super) fn at(key: &str, reason: Reason) -> Self {
        Self { path: key.to_owned(), reason }
    }

    fn within(self, key: &str) -> Self {
        Self { path: joined(key, &self.path), ..self }
    }
}

fn joined(key: &str, rest: &str) -> String {
    if rest.is_empty() { key.to_owned() } else { format!("{key}.{rest}") }
}

impl Schema {
    pub(super) fn of(written: &Value, budget: usize) -> Result<Self, Flaw> {
        let mut rewriter = Rewriter::default();
        let mut json = rewriter.root(written).map_err(|flaw| flaw.within("inputSchema"))?;
        let (bytes, mut shortening) = (json.to_string().len(), None);
        let mut size = bytes;
        for step in
            [Shortening::Descriptions, Shortening::Definitions, Shortening::DeepLevels, Shortening::Alternatives]
        {
            if size > budget {
                shorten(&mut json, step, 0);
                let shorter = json.to_string().len();
                (shortening, size) = (if shorter < size { Some(step) } else { shortening }, shorter);
            }
        }
        Ok(Self {
            json,
            bytes,
            shortening,
            blanked: rewriter.blanked.iter().map(|path| joined("inputSchema", path)).collect(),
        })
    }
}

#[derive(Default)]
struct Rewriter<'a> {
    /// Every `$ref` met so far.
    references: Vec<&'a str>,
    blanked: Vec<String>,
}

impl<'a> Rewriter<'a> {
    /// Keeps only the definitions that something refers to.
    fn root(&mut self, written: &'a Value) -> Result<Value, Flaw> {
        if !written.is_object() {
            return Err(Flaw::at("", Reason::NoSchema));
        }
        if written["type"] == "null" {
            return Err(Flaw::at("type", Reason::NullType));
        }
        let (mut root, mut followed) = (self.rewrite(written, true)?, BTreeSet::new());
        while let Some(reference) = self.references.pop() {
            let pointer = pointer_of(reference).unwrap_or_default();
            let mut steps = pointer.split('/').skip(1);
            if let (Some(table), Some(name)) = (steps.next().filter(|table| DEFINITIONS.contains(table)), steps.next())
                && let name = name.replace("~1", "/").replace("~0", "~")
                && let Some(definition) = written[table].get(&name)
                && followed.insert((table.to_owned(), name.clone()))
            {
                root[table][&name] =
                    self.child(definition, || format!("{table}.{}", head(&name, MAX_KEY_CHARACTERS)))?;
            }
        }
        Ok(root)
    }

    fn child(&mut self, written: &'a Value, key: impl Fn() -> String) -> Result<Value, Flaw> {
        let earlier = self.blanked.len();
        let rewritten = self.rewrite(written, false).map_err(|flaw| flaw.within(&key()))?;
        self.blanked[earlier..].iter_mut().for_each(|path| *path = joined(&key(), path));
        Ok(rewritten)
    }

    fn rewrite(&mut self, written: &'a Value, is_root: bool) -> Result<Value, Flaw> {
        match written {
            Value::Object(_) => {}
            Value::Bool(_) => return Ok(json!({"type": "string"})),
            Value::Array(_) => return Err(Flaw::at("", Reason::Tuple)),
            Value::Null | Value::Number(_) | Value::String(_) => return Err(Flaw::at("", Reason::IsNot("a schema"))),
        }
        let field = |key: &str| written.get(key).filter(|value| !value.is_null());
        let Some(types) = types_of(written, is_root) else {
            self.blanked.extend(field("description").map(|_| String::new()));
            self.blanked.truncate(MAX_BLANKED);
            return Ok(json!({}));
        };
        let typed = |key: &str, fits: fn(&Value) -> bool, expected| match field(key) {
            Some(value) if !fits(value) => Err(Flaw::at(key, Reason::IsNot(expected))),
            value => Ok(value),
        };
        let mut kept = Map::new();
        let mut keep = |key: &str, value: Option<Value>| kept.extend(value.map(|value| (key.to_owned(), value)));

        let reference = typed("$ref", Value::is_string, "a string")?;
        self.references.extend(reference.and_then(Value::as_str));
        keep("$ref", reference.cloned());
        keep("type", if types.len() > 1 { Some(json!(types)) } else { types.first().map(|name| json!(name)) });
        keep("description", typed("description", Value::is_string, "a string")?.cloned());
        let choices = typed("enum", Value::is_array, "an array")?.cloned();
        keep("enum", written.get("const").map(|constant| json!([constant])).or(choices));
        let items = field("items").map(|items| self.child(items, || "items".to_owned())).transpose()?;
        keep("items", items.or_else(|| types.contains(&"array").then(|| json!({"type": "string"}))));
        keep("minItems", typed("minItems", Value::is_u64, "a whole number")?.cloned());

        let written_properties = typed("properties", Value::is_object, "an object")?.and_then(Value::as_object);
        let mut properties = Map::new();
        for (name, property) in written_properties.into_iter().flatten() {
            properties.insert(
                name.clone(),
                self.child(property, || format!("properties.{}", head(name, MAX_KEY_CHARACTERS)))?,
            );
        }
        properties.sort_keys();
        keep(
            "properties",
            (is_root || written_properties.is_some() || types.contains(&"object")).then_some(properties.into()),
        );
        let is_names = |value: &Value| value.as_array().is_some_and(|names| names.iter().all(Value::is_string));
        keep("required", typed("required", is_names, "an array of names")?.cloned());
        let extra = match field("additionalProperties") {
            Some(schema) if !schema.is_boolean() => Some(self.child(schema, || "additionalProperties".to_owned())?),
            flag => flag.cloned(),
        };
        keep("additionalProperties", extra);
        for key in COMPOSITIONS {
            if let Some(branches) = typed(key, Value::is_array, "an array")?.and_then(Value::as_array) {
                let branches =
                    branches.iter().enumerate().map(|(index, branch)| self.child(branch, || format!("{key}[{index}]")));
                keep(key, Some(branches.collect::<Result<_, _>>()?));
            }
        }
        Ok(kept.into())
    }
}

/// Whether Codex finds no type in a parameter's schema, and can guess none.
pub fn is_untyped(written: &Value) -> bool {
    types_of(written, false).is_none()
}

/// Empty where a `$ref` or a composition stands in for them.
fn types_of(written: &Value, is_root: bool) -> Option<Vec<&str>> {
    let declared = written["type"].as_array().map_or(std::slice::from_ref(&written["type"]), Vec::as_slice);
    let mut types: Vec<_> = declared.iter().filter_map(Value::as_str).filter(|name| TYPES.contains(name)).collect();
    if types.is_empty() && written["$ref"].is_null() && COMPOSITIONS.iter().all(|key| written[key].is_null()) {
        let guessed = SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| written.get(sign).is_some()));
        types.push(is_root.then_some("object").or(guessed.map(|(name, _)| *name))?);
    }
    Some(types)
}

fn shorten(schema: &mut Value, step: Shortening, depth: usize) {
    let Value::Object(keywords) = schema else { return };
    let has = |keys: &[&str]| keys.iter().any(|key| keywords.contains_key(*key));
    let is_cut = match step {
        Shortening::Descriptions => false,
        Shortening::Definitions => keywords
            .get("$ref")
            .and_then(Value::as_str)
            .is_some_and(|target| target.starts_with("#/$defs/") || target.starts_with("#/definitions/")),
        Shortening::DeepLevels => {
            depth >= COLLAPSE_DEPTH
                && (has(&["properties", "items", "additionalProperties", "$ref"]) || has(&COMPOSITIONS))
        }
        Shortening::Alternatives => has(&COMPOSITIONS),
    };
    keywords.retain(|key, _| match step {
        _ if is_cut => false,
        Shortening::Descriptions => key != "description",
        _ => !DEFINITIONS.contains(&key.as_str()),
    });
    for (key, value) in keywords {
        let children: Vec<_> = match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().collect(),
            ("anyOf" | "oneOf" | "allOf", Value::Array(branches)) => branches.iter_mut().collect(),
            ("items" | "additionalProperties", child) => vec![child],
            _ => Vec::new(),
        };
        children.into_iter().for_each(|child| shorten(child, step, depth + 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flaw_and_a_blanked_parameter_are_named_by_path() {
        let tuple = json!({"properties": {"pair": {"anyOf": [{"type": "array", "items": [{}, {}]}]}}});
        assert_eq!(Schema::of(&tuple, 5000).unwrap_err().path, "inputSchema.properties.pair.anyOf[0].items");
        let untyped = json!({"properties": {"a": {"properties": {"b": {"description": "Lost"}}}}});
        assert_eq!(Schema::of(&untyped, 5000).unwrap().blanked, ["inputSchema.properties.a.properties.b"]);
    }

    #[test]
    fn a_parameter_called_description_survives_the_loss_of_descriptions() {
        let schema =
            json!({"type": "object", "properties": {"description": {"type": "string", "description": "x".repeat(99)}}});
        let shortened = Schema::of(&schema, 100).unwrap();
        assert_eq!(shortened.shortening, Some(Shortening::Descriptions));
        assert_eq!(shortened.json, json!({"type": "object", "properties": {"description": {"type": "string"}}}));
    }
}
