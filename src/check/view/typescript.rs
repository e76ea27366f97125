//! A JSON schema as the TypeScript type that Codex shows in code mode.

use serde_json::Value;

use super::pointer_of;

const UNKNOWN: &str = "unknown";
/// How often a recursive type is unrolled, and how many references are followed in all.
const MAX_RECURSION: usize = 2;
const MAX_REFERENCES: usize = 32;
/// Codex shows `unknown` for a longer type.
const MAX_TYPE_BYTES: usize = 16_000;
/// References let a type nest deeper than any JSON does, and deeper than the stack.
const MAX_DEPTH: usize = 128;

pub(super) fn render(schema: &Value) -> String {
    Renderer { root: schema, open: Vec::new(), followed: 0, depth: 0, is_too_large: false }.type_of(schema)
}

struct Renderer<'a> {
    root: &'a Value,
    /// The references that we are inside of.
    open: Vec<&'a str>,
    followed: usize,
    depth: usize,
    is_too_large: bool,
}

impl<'a> Renderer<'a> {
    fn type_of(&mut self, schema: &'a Value) -> String {
        self.is_too_large |= self.depth == MAX_DEPTH;
        self.depth += 1;
        let rendered = if self.is_too_large { String::new() } else { self.spell(schema) };
        self.depth -= 1;
        self.is_too_large |= rendered.len() > MAX_TYPE_BYTES;
        if self.is_too_large { UNKNOWN.to_owned() } else { rendered }
    }

    fn spell(&mut self, schema: &'a Value) -> String {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.referenced(reference).unwrap_or_else(|| UNKNOWN.to_owned());
        }
        if let Some(constant) = schema.get("const") {
            return constant.to_string();
        }
        if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.is_empty()) {
            return choices.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ");
        }
        for (key, operator) in [("anyOf", " | "), ("oneOf", " | "), ("allOf", " & ")] {
            if let Some(branches) = schema[key].as_array().filter(|branches| !branches.is_empty()) {
                return branches.iter().map(|branch| self.type_of(branch)).collect::<Vec<_>>().join(operator);
            }
        }
        match &schema["type"] {
            Value::String(name) => self.named(name, schema),
            Value::Array(names) => {
                // A type named twice would double the work at every level.
                let mut names: Vec<_> = names.iter().filter_map(Value::as_str).collect();
                let mut seen = std::collections::HashSet::new();
                names.retain(|name| seen.insert(*name));
                names.into_iter().map(|name| self.named(name, schema)).collect::<Vec<_>>().join(" | ")
            }
            _ if schema.get("properties").is_some() => self.object(schema),
            _ if schema.get("items").is_some() => self.named("array", schema),
            _ => UNKNOWN.to_owned(),
        }
    }

    fn referenced(&mut self, reference: &'a str) -> Option<String> {
        let is_allowed = self.followed < MAX_REFERENCES
            && self.open.iter().filter(|open| **open == reference).count() < MAX_RECURSION;
        let target = self.root.pointer(&pointer_of(reference)?).filter(|_| is_allowed)?;
        self.followed += 1;
        self.open.push(reference);
        let rendered = self.type_of(target);
        self.open.pop();
        Some(rendered)
    }

    fn named(&mut self, name: &str, schema: &'a Value) -> String {
        match name {
            "string" | "boolean" | "null" => name.to_owned(),
            "number" | "integer" => "number".to_owned(),
            "array" => schema
                .get("items")
                .map_or_else(|| "unknown[]".to_owned(), |items| format!("Array<{}>", self.type_of(items))),
            "object" => self.object(schema),
            _ => UNKNOWN.to_owned(),
        }
    }

    fn object(&mut self, schema: &'a Value) -> String {
        let mut properties: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
        properties.sort_by_key(|(name, _)| *name);
        let required: std::collections::HashSet<_> =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let (mut lines, mut has_comments) = (Vec::new(), false);
        for (name, property) in &properties {
            let comments = property["description"]
                .as_str()
                .unwrap_or_default()
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty());
            lines.extend(comments.inspect(|_| has_comments = true).map(|line| format!("// {line}")));
            let is_identifier = !name.starts_with(|first: char| first.is_ascii_digit())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte));
            let key = if is_identifier { (*name).clone() } else { Value::from(name.as_str()).to_string() };
            lines.push(format!(
                "{key}{}: {};",
                if required.contains(name.as_str()) { "" } else { "?" },
                self.type_of(property)
            ));
        }
        match &schema["additionalProperties"] {
            Value::Bool(false) => {}
            Value::Null if !properties.is_empty() => {}
            others => lines.push(format!("[key: string]: {};", self.type_of(others))),
        }
        match (lines.is_empty(), has_comments) {
            (true, _) => "{}".to_owned(),
            (false, true) => format!("{{\n  {}\n}}", lines.join("\n  ")),
            (false, false) => format!("{{ {} }}", lines.join(" ")),
        }
    }
}
