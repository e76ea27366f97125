//! What the model is given for a server: which tools, under which names, with which schemas, and by which route.

mod schema;
mod typescript;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

pub use self::schema::{Flaw, Reason, Schema, Shortening, is_untyped};
use crate::catalog::{Catalog, Tool};
use crate::codex::config::{ModelTraits, Settings, Surface};
use crate::parallel::in_parallel;

const MAX_NAME_BYTES: usize = 128;
/// Stands for the hash that Codex appends to a name that is too long or not unique.
pub const HASH_SUFFIX: &str = "_3f9a1c07be52";

/// The route by which a server's tools reach the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    /// Looked up by the model's script.
    Code,
    /// Called from a script, but declared in every request.
    CodeInline,
    Search,
    Inline,
    Hidden,
}

pub struct View<'a> {
    pub server: &'a str,
    pub namespace: String,
    pub instructions: &'a str,
    pub exposure: Exposure,
    /// The route that it would take without `omit_tools_from`.
    pub usual_exposure: Exposure,
    pub tools: Vec<ToolView<'a>>,
    pub dropped: Vec<(&'a Tool, Flaw)>,
}

pub struct ToolView<'a> {
    pub tool: &'a Tool,
    /// What the model calls it.
    pub name: String,
    pub schema: Schema,
}

impl Exposure {
    fn of(model: &ModelTraits, omitted: &[Surface]) -> Self {
        let allows = |surface| !omitted.contains(&surface);
        match (model.runs_code, model.searches && allows(Surface::Deferred)) {
            (true, true) if allows(Surface::CodeMode) => Self::Code,
            (true, false) if allows(Surface::CodeMode) => Self::CodeInline,
            (false, true) => Self::Search,
            _ if allows(Surface::Direct) => Self::Inline,
            _ => Self::Hidden,
        }
    }
}

impl<'a> View<'a> {
    /// Servers are viewed together, since their names can clash.
    pub fn of_all(servers: &[(&'a Catalog, &Settings)], model: &ModelTraits) -> Vec<Self> {
        let namespaces = unique_names(servers.iter().map(|(catalog, _)| prefixed(&catalog.name)), MAX_NAME_BYTES);
        let named: Vec<_> = servers.iter().zip(namespaces).collect();
        in_parallel(&named, |((catalog, settings), namespace)| Self::new(catalog, settings, namespace.clone(), model))
    }

    fn new(catalog: &'a Catalog, settings: &Settings, namespace: String, model: &ModelTraits) -> Self {
        let (mut kept, mut dropped, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        for tool in catalog.tools.iter().filter(|tool| settings.offers(tool.name())) {
            let visibility = tool.definition()["_meta"]["ui"]["visibility"].as_array();
            let is_first = names.insert(tool.name());
            let schema = match Schema::of(tool.input_schema(), settings.schema_budget()) {
                Err(flaw) if flaw.reason == Reason::NoSchema => Err(flaw),
                _ if !is_first => Err(Flaw::at("name", Reason::Duplicate)),
                _ if visibility.is_some_and(|audiences| !audiences.contains(&"model".into())) => {
                    Err(Flaw::at("_meta.ui.visibility", Reason::NotForTheModel))
                }
                schema => schema,
            };
            match schema {
                Ok(schema) => kept.push((tool, schema)),
                Err(flaw) => dropped.push((tool, flaw)),
            }
        }
        let room = MAX_NAME_BYTES.saturating_sub(namespace.len() + 2);
        let names = unique_names(kept.iter().map(|(tool, _)| tool.name().to_owned()), room);
        Self {
            server: &catalog.name,
            namespace,
            instructions: catalog.instructions.as_deref().unwrap_or_default().trim(),
            exposure: Exposure::of(model, &settings.omit_tools_from),
            usual_exposure: Exposure::of(model, &[]),
            tools: kept.into_iter().zip(names).map(|((tool, schema), name)| ToolView { tool, name, schema }).collect(),
            dropped,
        }
    }

    pub fn has_tools(&self) -> bool {
        let is_refused = self.dropped.iter().any(|(_, flaw)| flaw.reason == Reason::NoSchema);
        self.exposure != Exposure::Hidden && !self.tools.is_empty() && !is_refused
    }

    pub fn name_is_too_long(&self) -> bool {
        prefixed(self.server).chars().count() > MAX_NAME_BYTES
    }

    /// All that a model which defers tools knows of the server until it looks.
    pub fn first_line(&self) -> &str {
        self.instructions.lines().next().unwrap_or_default().trim()
    }

    /// The name by which a script calls `tool`.
    pub fn qualified(&self, tool: &ToolView) -> String {
        format!("{}__{}", self.namespace.trim_end_matches('_'), tool.name.trim_start_matches('_'))
    }

    /// The TypeScript that code mode shows for `tool`, after its description.
    pub fn declaration(&self, tool: &ToolView) -> String {
        let (name, arguments) = (self.qualified(tool), typescript::render(&tool.schema.json));
        let result = match &tool.tool.definition()["outputSchema"] {
            Value::Null => "CallToolResult".to_owned(),
            output => format!("CallToolResult<{}>", typescript::render(output)),
        };
        format!(
            "exec tool declaration:\n```ts\ndeclare const tools: {{ {name}(args: {arguments}): Promise<{result}>; }};\n```"
        )
    }
}

fn prefixed(server: &str) -> String {
    format!("mcp__{}", server.trim_prefix("mcp__"))
}

/// The JSON pointer in a `$ref` to a part of the same schema.
fn pointer_of(reference: &str) -> Option<Cow<'_, str>> {
    percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()
}

/// Names in the characters that Codex allows, hashed where they clash or pass `max_bytes`.
fn unique_names(names: impl Iterator<Item = String>, max_bytes: usize) -> Vec<String> {
    let plain = |name: String| {
        if name.is_empty() { "_".to_owned() } else { name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_") }
    };
    let names: Vec<_> = names.map(plain).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    names.iter().for_each(|name| *uses.entry(name).or_default() += 1);
    let hashed =
        |name: &str| format!("{}{HASH_SUFFIX}", &name[..name.len().min(max_bytes.saturating_sub(HASH_SUFFIX.len()))]);
    names
        .iter()
        .map(|name| if uses[name.as_str()] > 1 || name.len() > max_bytes { hashed(name) } else { name.clone() })
        .collect()
}
