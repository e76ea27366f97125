//! What a server costs in o200k tokens, counted over the JSON that Codex sends for it.

use serde::Serialize;
use serde_json::{Value, json};

use super::view::{Exposure, ToolView, View};
use crate::parallel::in_parallel;
use crate::text::{count_tokens, head};

/// Codex's three tools for reading resources, sent once if there is any server and the model runs no code.
pub const RESOURCE_TOOL_TOKENS: usize = 371;
/// Codex cuts a server's line to this.
pub const LINE_CHARS: usize = 250;
/// The block of all such lines is cut to 4096 bytes, of which its frame and Codex's own lines take some.
const BLOCK_BYTES: usize = 4096 - 130;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    /// `code`, `search` or `inline`.
    pub mode: &'static str,
    pub per_request: usize,
    /// For looking up all of its tools. What is looked up stays in the history.
    pub on_lookup: usize,
    /// What every request would carry for a model that defers nothing.
    pub inline: usize,
    /// For each tool of the view, by the route that it takes.
    #[serde(skip)]
    pub tools: Vec<usize>,
    /// One copy of its instructions.
    #[serde(skip)]
    pub instructions: usize,
}

impl Cost {
    pub fn of_all(views: &[View]) -> Vec<Self> {
        let deferred: Vec<_> = views
            .iter()
            .filter(|view| view.has_tools() && matches!(view.exposure, Exposure::Code | Exposure::Search))
            .collect();
        let fits = |chars: &usize| deferred.iter().map(|view| line(view, *chars).len()).sum::<usize>() <= BLOCK_BYTES;
        let line_chars = (0..=LINE_CHARS).rev().find(fits).unwrap_or(0);
        in_parallel(views, |view| Self::of(view, line_chars))
    }

    fn of(view: &View, line_chars: usize) -> Self {
        let is_code = matches!(view.exposure, Exposure::Code | Exposure::CodeInline);
        // Counted once, though code mode repeats it for every tool.
        let instructions =
            if view.instructions.is_empty() { 0 } else { in_string(&format!("{}\n\n", view.instructions)) };
        let functions: Vec<_> = view.tools.iter().map(|tool| in_array(&function(tool))).collect();
        let description = if view.instructions.is_empty() {
            format!("Tools in the {} namespace.", view.namespace)
        } else {
            view.instructions.to_owned()
        };
        let namespace =
            in_array(&json!({"type": "namespace", "name": view.namespace, "description": description, "tools": []}));
        let inline = namespace + functions.iter().sum::<usize>();

        let declared = |tool: &ToolView| {
            (view.qualified(tool), format!("{}\n\n{}", tool.tool.description().trim(), view.declaration(tool)))
        };
        let tools: Vec<_> = match view.exposure {
            Exposure::Code => view
                .tools
                .iter()
                .map(declared)
                .map(|(name, text)| in_array(&json!({"name": name, "description": text})) + instructions)
                .collect(),
            Exposure::CodeInline => view
                .tools
                .iter()
                .map(declared)
                .map(|(name, text)| in_string(&format!("### `{name}`\n{text}\n\n")))
                .collect(),
            Exposure::Search => {
                let flag = count_tokens(r#"defer_loading":true,""#);
                functions.iter().map(|tokens| tokens + flag).collect()
            }
            Exposure::Inline | Exposure::Hidden => functions,
        };
        let (all_tools, line) = (tools.iter().sum::<usize>(), in_string(&line(view, line_chars)));
        let (per_request, on_lookup) = match view.exposure {
            _ if !view.has_tools() => (0, 0),
            Exposure::Code => (line, all_tools),
            Exposure::Search => (line, namespace + all_tools),
            Exposure::CodeInline if instructions > 0 => {
                (in_string(&format!("## {}\n", view.namespace)) + instructions + all_tools, 0)
            }
            Exposure::CodeInline => (all_tools, 0),
            Exposure::Inline | Exposure::Hidden => (inline, 0),
        };
        let mode = if is_code {
            "code"
        } else if view.exposure == Exposure::Search {
            "search"
        } else {
            "inline"
        };
        Self {
            mode,
            per_request,
            on_lookup,
            inline: if view.tools.is_empty() { 0 } else { inline },
            tools,
            instructions,
        }
    }
}

fn line(view: &View, max_chars: usize) -> String {
    match view.first_line() {
        summary if summary.is_empty() || max_chars == 0 => format!("- {}\n", view.namespace),
        summary if head(summary, max_chars) == summary => format!("- {}: {summary}\n", view.namespace),
        summary => format!("- {}: {}...\n", view.namespace, head(summary, max_chars.saturating_sub(3))),
    }
}

fn function(tool: &ToolView) -> Value {
    json!({"type": "function", "name": tool.name, "description": tool.tool.description(), "strict": false, "parameters": tool.schema.json})
}

/// The tokens that an object adds to an array of objects: its opening `{"` merges with its neighbour's end.
fn in_array(object: &Value) -> usize {
    count_tokens(&format!("{object},{{\"")[2..])
}

/// The tokens that text adds to a JSON string.
fn in_string(text: &str) -> usize {
    let quoted = Value::from(text).to_string();
    count_tokens(&quoted[1..quoted.len() - 1])
}
