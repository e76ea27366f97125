//! `mcpStatus`. Its labels and field names are those that codex-mcp-bridge's clients read.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rmcp::model::object;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::milliseconds;
use super::{Call, Effect, Outcome, Tool};
use crate::jobs::status::ServerView;
use crate::jobs::{Failure, Report};
use crate::serve::render::{ROOM, wire_length};
use crate::text::excerpt;

/// Long enough for `npx` to start a server that it has cached.
const SERVER_PATIENCE: Duration = Duration::from_secs(10);
const DEGRADED_AFTER: Duration = Duration::from_secs(15);
const LISTED_TOOLS: usize = 100;
const ERROR_CHARS: usize = 500;

/// Start the MCP servers in Codex's config and report whether each works.
#[derive(Deserialize, JsonSchema)]
pub(super) struct McpStatus {
    /// Include error text.
    #[serde(default)]
    diagnostics: bool,
    /// Whose project config counts.
    cwd: Option<PathBuf>,
    /// Milliseconds for each server. Default 10000.
    timeout: Option<NonZeroU64>,
}

impl Tool for McpStatus {
    const NAME: &'static str = "mcpStatus";
    const TITLE: &'static str = "MCP Server Status";
    const EFFECT: Effect = Effect::Consults;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let (engine, began, patience) =
            (&call.server.engine, Instant::now(), milliseconds(self.timeout).unwrap_or(SERVER_PATIENCE));
        let (codex_version, views) = engine.mcp_servers(&call.caller, self.cwd.as_deref(), patience).await?;
        let quote = |error: &str| excerpt(&engine.redactor().mask(error), ERROR_CHARS);
        let mut rows: Vec<_> = views.iter().map(|view| row(view, self.diagnostics, quote)).collect();
        if wire_length(&rows) > ROOM {
            rows.iter_mut().for_each(|row| row["tools"] = json!([]));
        }

        let mut lines: Vec<_> = rows.iter().map(describe_row).collect();
        let working = rows.iter().filter(|row| row["state"] == "initialized").count();
        lines.push(format!("{} server(s), {working} initialized", rows.len()));
        let facts = json!({
            "servers": rows,
            "codexVersion": codex_version,
            "diagnostics": self.diagnostics,
            "listDurationMs": began.elapsed().as_millis(),
            "degraded": began.elapsed() > DEGRADED_AFTER,
            "incomplete": views.iter().any(|view| view.timed_out),
        });
        Ok(Outcome::Done { report: Box::new(Report::answer(lines.join("\n"))), facts })
    }
}

fn row(view: &ServerView, diagnostics: bool, quote: impl Fn(&str) -> String) -> Value {
    let status = view.status.as_ref().ok();
    let error = view.startup_error.as_ref().or(status.and_then(|status| status.tools_error.as_ref()));
    let has_failed = error.is_some() || status.is_some_and(|status| status.runtime_status.as_deref() == Some("failed"));
    let has_answered = status.is_some_and(|status| status.server_info.is_some() || !status.tools.is_empty());
    let (state, startup_status, note) = match &view.status {
        // Codex 0.153 gives the cause only in an event, which can come before the thread's id or after the list.
        _ if has_failed && diagnostics => {
            ("failed", Some("failed"), error.is_none().then(|| "`codex-link check` shows why".to_owned()))
        }
        _ if has_failed => ("unknown", Some("failed"), Some("it did not start; `diagnostics` shows why".to_owned())),
        Ok(_) if has_answered => ("initialized", Some("ready"), None),
        Ok(_) => ("unknown", None, None),
        Err(reason) => ("unknown", None, Some(quote(reason))),
    };
    let mut row = object(json!({
        "name": view.name,
        "state": state,
        "origin": match (view.is_configured, status) {
            (false, _) => "builtIn",
            (true, None) if !view.timed_out => "configuredButUnreported",
            (true, _) => "configured",
        },
        "authStatus": status.map_or("unknown", |status| &status.auth_status),
        "toolCount": status.map_or(0, |status| status.tools.len()),
        "tools": status.iter().flat_map(|status| status.tools.keys()).take(LISTED_TOOLS).collect::<Vec<_>>(),
        "resourceCount": status.map_or(0, |status| status.resources.len()),
        "startupStatus": startup_status,
        "error": error.filter(|_| diagnostics).map(|error| quote(error)),
        "note": note,
    }));
    row.retain(|_, value| !value.is_null());
    row.into()
}

fn describe_row(row: &Value) -> String {
    let text = |field: &str| row[field].as_str().unwrap_or_default();
    let remarks = ["error", "note"].into_iter().filter(|field| row[field].is_string());
    let remarks: String = remarks.map(|field| format!("\n  {field}: {}", text(field))).collect();
    format!(
        "{}: {} auth={} tools={} ({}){remarks}",
        text("name"),
        text("state"),
        text("authStatus"),
        row["toolCount"],
        text("origin")
    )
}
