//! The JSON Schema that a structured answer must fit. Codex forwards a schema but never checks the answer.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use super::unfolding::{children, is_affordable};
use crate::jobs::{Failure, Kind};
use crate::text::excerpt;

/// Five times what the older bridge took, and a tenth of a prompt.
const MAX_SCHEMA_BYTES: usize = 100_000;
/// Only patterns with look-around or back-references backtrack at all.
const MAX_BACKTRACKS: usize = 100_000;
/// Shared among a schema's patterns. An ordinary one takes a few kilobytes, but `\p{L}{100}` takes megabytes.
const MAX_COMPILED_PATTERN_BYTES: usize = 64 << 20;
/// Enough for the model to see the pattern of its mistakes.
const MAX_VIOLATIONS: usize = 20;

/// The keywords that strict mode is sure to take. A schema with any other goes into the prompt instead.
const STRICT_KEYWORDS: &str = "type properties required additionalProperties items enum const anyOf $ref $defs $schema \
    description title minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems";
const STRICT_MAX_DEPTH: usize = 10;

pub struct AnswerSchema {
    schema: Value,
    validator: Validator,
}

impl AnswerSchema {
    /// Fetches no `$ref`, and no pattern can take for ever.
    pub fn new(schema: Value) -> Result<Self, Failure> {
        if schema.to_string().len() > MAX_SCHEMA_BYTES {
            return Err(Failure::new(
                Kind::TooLarge,
                format!("`schema` is over {MAX_SCHEMA_BYTES} bytes. Ask for less at a time."),
            ));
        }
        let share = MAX_COMPILED_PATTERN_BYTES / (1 + count_patterns(&schema));
        let patterns =
            PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS).size_limit(share).dfa_size_limit(share);
        let validator = jsonschema::options().offline().with_pattern_options(patterns).build(&schema).map_err(|error| {
            let advice = match error.kind() {
                ValidationErrorKind::Referencing(_) => " Each `$ref` must point inside it.",
                ValidationErrorKind::Format { format } if format == "regex" => {
                    " The pattern is mistaken, or too large beside the schema's others: write `maxLength` for a long `{n}`."
                }
                _ => "",
            };
            let (error, place) = (excerpt(&error.to_string(), 300), error.instance_path().to_string());
            let place = if place.is_empty() { place } else { format!(" at {place}") };
            Failure::invalid(format!("`schema` is not a usable JSON Schema{place}: {error}.{advice}"))
        })?;
        Ok(Self { schema, validator })
    }

    /// The schema for the provider to enforce, if it can; otherwise [`AnswerSchema::instruction`] carries it.
    pub(in crate::jobs) fn strict(&self) -> Option<Value> {
        let fits =
            self.schema["type"] == "object" && self.schema.get("anyOf").is_none() && fits_strict_mode(&self.schema, 0);
        fits.then(|| self.schema.clone())
    }

    /// To follow the prompt.
    pub(in crate::jobs) fn instruction(&self) -> String {
        match self.strict() {
            Some(_) => String::new(),
            None => format!(
                "\n\nAnswer with one JSON value and nothing else. It must fit this JSON Schema:\n{}",
                self.schema
            ),
        }
    }

    /// The JSON in the answer, as text and as a value, or else the violations as `path: message`.
    pub(in crate::jobs) fn check<'a>(&self, answer: &'a str) -> Result<(&'a str, Value), String> {
        let mut first_misfit = None;
        for (text, value) in candidates(answer).filter_map(|text| Some((text, serde_json::from_str(text).ok()?))) {
            if self.validator.is_valid(&value) {
                return Ok((text, value));
            }
            first_misfit.get_or_insert(value);
        }
        Err(first_misfit.map_or_else(|| "/: the answer is not JSON".to_owned(), |value| self.violations(&value)))
    }

    fn violations(&self, value: &Value) -> String {
        if !is_affordable(&self.schema, value) {
            return "/: the value does not fit the schema".to_owned();
        }
        let describe = |error: jsonschema::ValidationError| {
            let path = error.instance_path().to_string();
            format!("{}: {}", if path.is_empty() { "/" } else { &path }, error.masked_with("the value"))
        };
        self.validator.iter_errors(value).take(MAX_VIOLATIONS).map(describe).collect::<Vec<_>>().join("; ")
    }
}

/// Each look-around is compiled apart, so it counts as one more.
fn count_patterns(schema: &Value) -> usize {
    let keys = schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.keys());
    let patterns = keys.map(String::as_str).chain(schema["pattern"].as_str());
    patterns
        .map(|pattern| 1 + pattern.matches("(?").count() - pattern.matches("(?:").count())
        .chain(children(schema).map(count_patterns))
        .sum()
}

/// The whole answer, then each code fence, then the outermost brackets.
fn candidates(answer: &str) -> impl Iterator<Item = &str> {
    let fenced = answer.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
    let bracketed =
        answer.find(['{', '[']).zip(answer.rfind(['}', ']'])).and_then(|(start, end)| answer.get(start..=end));
    std::iter::once(answer).chain(fenced).chain(bracketed).map(str::trim)
}

/// Strict mode wants every node typed, every object closed, and every property required.
fn fits_strict_mode(schema: &Value, depth: usize) -> bool {
    let Some(node) = schema.as_object().filter(|_| depth <= STRICT_MAX_DEPTH) else { return false };
    let is = |kind: &str| {
        schema["type"] == kind || schema["type"].as_array().is_some_and(|kinds| kinds.contains(&kind.into()))
    };
    let (properties, required) = (schema["properties"].as_object(), schema["required"].as_array());
    let is_closed = schema["additionalProperties"] == false
        && properties.zip(required).is_some_and(|(properties, required)| {
            properties.len() == required.len() && properties.keys().all(|name| required.contains(&name.as_str().into()))
        });
    let named =
        ["properties", "$defs"].into_iter().filter_map(|key| schema[key].as_object()).flat_map(|map| map.values());
    let mut children = named.chain(schema["anyOf"].as_array().into_iter().flatten()).chain(node.get("items"));
    node.keys().all(|key| STRICT_KEYWORDS.split_whitespace().any(|known| known == key))
        && (node.contains_key("type") || node.contains_key("anyOf") || (node.contains_key("$ref") && node.len() == 1))
        && (!is("object") || is_closed)
        && (!is("array") || node.contains_key("items"))
        && children.all(|child| fits_strict_mode(child, depth + 1))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn closed(property: Value) -> Value {
        json!({"type": "object", "properties": {"a": property}, "required": ["a"], "additionalProperties": false})
    }

    #[test]
    fn only_closed_and_fully_required_objects_are_strict() {
        for (schema, strict) in [
            (closed(json!({"type": "array", "items": closed(json!({"type": ["string", "null"]}))})), true),
            (closed(json!({"type": "object"})), false),
            (closed(json!({"type": "array"})), false),
            (closed(json!({"oneOf": [{"type": "string"}]})), false),
            (
                json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": [], "additionalProperties": false}),
                false,
            ),
            (json!({"type": "array", "items": {"type": "string"}}), false),
        ] {
            assert_eq!(AnswerSchema::new(schema.clone()).unwrap().strict().is_some(), strict, "{schema}");
        }
    }

    #[test]
    fn ordinary_patterns_fit_their_share_of_memory() {
        let patterns =
            [r"^[\p{L} ]{1,100}$", r"^(?=.*\d)\S{8,64}$", "^.{1,200}$"].map(|pattern| json!({"pattern": pattern}));
        assert!(AnswerSchema::new(json!({"anyOf": patterns})).is_ok());
    }

    #[test]
    fn a_violation_behind_references_has_its_path() {
        let node =
            json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}, "id": {"type": "integer"}}});
        let schema = AnswerSchema::new(json!({"$ref": "#/$defs/node", "$defs": {"node": node}})).unwrap();
        assert!(schema.check(r#"{"next": {"next": {"id": "x"}}}"#).unwrap_err().starts_with("/next/next/id: "));
    }

    #[test]
    fn json_is_found_in_prose_and_violations_have_paths() {
        let schema = AnswerSchema::new(closed(json!({"type": "integer"}))).unwrap();
        for answer in [" {\"a\": 1}\n", "So [1]:\n```json\n{\"a\": 1}\n```", "Here: {\"a\": 1}."] {
            assert_eq!(schema.check(answer), Ok(("{\"a\": 1}", json!({"a": 1}))));
        }
        assert_eq!(schema.check("{\"a\": \"x\"}"), Err("/a: the value is not of type \"integer\"".into()));
        assert_eq!(schema.check("} no {"), Err("/: the answer is not JSON".into()));
    }
}
