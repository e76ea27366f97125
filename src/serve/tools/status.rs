//! `ping` and `listSessions`. Their labels and field names are those that codex-mcp-bridge's clients read.

use std::num::NonZeroU32;

use rmcp::model::object;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Effect, Outcome, Tool};
use crate::codex::wire::RateLimits;
use crate::jobs::status::Health;
use crate::jobs::{Failure, Kind, Report};
use crate::serve::render::{ROOM, keep_within};

const DEFAULT_SESSIONS: u32 = 20;
/// About as many as fit in a result.
const MAX_SESSIONS: u32 = 100;

/// Check Codex: versions, login, models, rate limits and load. Calls no model.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Ping {}

/// List recent Codex threads, newest first, each with its latest job.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ListSessions {
    /// Default 20, at most 100.
    limit: Option<NonZeroU32>,
}

impl Tool for Ping {
    const NAME: &'static str = "ping";
    const TITLE: &'static str = "Health Check";
    const EFFECT: Effect = Effect::Looks;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let engine = &call.server.engine;
        let (health, limits, (active, queued)) = (engine.health(&call.caller).await, engine.limits(), engine.load());
        let is_found = !health.as_ref().is_err_and(|failure| failure.kind == Kind::CodexMissing);
        let mut lines = vec![format!("CLI found: {is_found}")];
        lines.extend(health.iter().flat_map(describe_health));
        lines.extend([
            format!("Fallback model: {}", limits.fallback_model.as_deref().unwrap_or("none")),
            format!("Server version: {}", env!("CARGO_PKG_VERSION")),
            format!("Max concurrent: {}", limits.max_concurrent),
            format!("Active count: {active}"),
            format!("Queue depth: {queued}"),
        ]);
        let mut facts = object(json!({
            "cliFound": is_found,
            "serverVersion": env!("CARGO_PKG_VERSION"),
            "fallbackModel": limits.fallback_model,
            "maxConcurrent": limits.max_concurrent,
            "activeCount": active,
            "queueDepth": queued,
        }));
        let mut report = Report::answer(lines.join("\n"));
        match health {
            Ok(health) => facts.extend(object(json!(health))),
            Err(failure) => report.fail(failure),
        }
        Ok(Outcome::Done { report: Box::new(report), facts: facts.into() })
    }
}

fn describe_health(health: &Health) -> Vec<String> {
    let windows =
        health.rate_limits.iter().flat_map(|RateLimits { primary, secondary }| [primary, secondary]).flatten();
    let used = windows.map(|window| {
        let span = window.window_duration_mins.map_or_default(|minutes| format!(" of the {minutes}-minute window"));
        format!("Rate limit: {}% used{span}", window.used_percent)
    });
    let lines = [
        format!("CLI version: {}", health.codex_version),
        format!("Auth status: {} ({})", if health.logged_in { "ok" } else { "missing" }, health.login),
        format!("Default model: {}", health.default_model.as_deref().unwrap_or("Codex's own")),
        format!("Supported models: {}", health.models.join(", ")),
    ];
    lines.into_iter().chain(used).collect()
}

impl Tool for ListSessions {
    const NAME: &'static str = "listSessions";
    const TITLE: &'static str = "List Sessions";
    const EFFECT: Effect = Effect::Looks;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let limit = self.limit.map_or(DEFAULT_SESSIONS, NonZeroU32::get).min(MAX_SESSIONS);
        let mut sessions = call.server.engine.sessions(&call.caller, limit).await?;
        keep_within(&mut sessions, ROOM);
        let sessions = json!(sessions);
        Ok(Outcome::Done {
            report: Box::new(Report::answer(sessions.to_string())),
            facts: json!({"sessions": sessions}),
        })
    }
}
