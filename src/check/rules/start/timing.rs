//! A server that answers, but later than Codex waits.

use std::time::Duration;

use super::{SLOW, TIMEOUT};
use crate::check::finding::Finding;
use crate::check::probe::Probe;
use crate::check::rules::place::at_pair;
use crate::codex::config::{Config, Server};

/// How long Codex holds its first request back for servers that are not `required`.
const DEFAULT_GRACE_MS: u64 = 1000;

/// Whether the server answered, but only after Codex would have given up.
pub fn is_too_late(server: &Server, probe: &Probe) -> bool {
    probe.outcome.is_ok() && probe.transcript.slowest_answer > server.settings.startup_timeout()
}

pub(super) fn lateness(server: &Server, probe: &Probe, config: &Config) -> Option<Finding> {
    let (seen, limit) = (&probe.transcript, server.settings.startup_timeout());
    if is_too_late(server, probe) {
        let message = format!(
            "the server answered after {}, but Codex gives up after {}",
            seconds(seen.slowest_answer),
            seconds(limit)
        );
        let setting = format!("startup_timeout_sec = {}", (seen.slowest_answer.as_secs() * 2 + 2).max(30));
        let finding = TIMEOUT.high(message).hint(format!("set `{setting}`"));
        let node = server.key("startup_timeout_sec").or(server.key("startup_timeout_ms"));
        return Some(Finding { source: node.map(at_pair), replacement: node.map(|_| setting), ..finding });
    }
    let grace = config.merged.get("mcp_optional_startup_grace_ms").and_then(|node| node.to_json().as_u64());
    let grace = Duration::from_millis(grace.unwrap_or(DEFAULT_GRACE_MS));
    let is_awaited = server.settings.required || grace.is_zero();
    if !seen.lost_on_discovery.is_zero() {
        let message = format!(
            "Codex loses {} at every start, waiting for an answer to `server/discover`",
            seconds(seen.lost_on_discovery)
        );
        let hint = match seen.stray.is_empty() {
            true => "skip that step with `env.CODEX_MCP_PROTOCOL_VERSION = \"2025-06-18\"`",
            false => "the stray output spoils that answer: remove it",
        };
        return Some(SLOW.medium(message).hint(hint));
    }
    let message = format!(
        "the server took {} to start, and Codex waits only {}, so the model's first request lacks its tools",
        seconds(probe.elapsed),
        seconds(grace)
    );
    let enough = (probe.elapsed.as_secs() + 2) * 1000;
    let hint =
        format!("set `required = true` on it, or `mcp_optional_startup_grace_ms = {enough}` at the top of config.toml");
    (!is_awaited && probe.elapsed > grace).then(|| SLOW.medium(message).hint(hint))
}

pub(super) fn seconds(time: Duration) -> String {
    format!("{:.1} s", time.as_secs_f64()).replace(".0 ", " ")
}
