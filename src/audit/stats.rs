//! What the trail says about each tool, and the settings that this suggests.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Record, Status};

/// A lower budget costs more in extra calls than it saves.
const LEAST_BUDGET: u64 = 2000;
/// About where Codex starts to cut a result itself, with no way to read the rest.
const GREATEST_BUDGET: u64 = 10_000;

#[derive(Default)]
pub struct Tally(BTreeMap<String, BTreeMap<String, Seen>>);

#[derive(Default)]
struct Seen {
    calls: u64,
    errors: u64,
    denied: u64,
    empty: u64,
    guarded: bool,
    durations: Vec<u64>,
    tokens: Vec<u64>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerStats {
    pub name: String,
    pub tools: Vec<ToolStats>,
    /// The tools that calls were let through to. Empty for `serve`, which is not one of Codex's servers.
    pub enabled_tools: Vec<String>,
    /// A budget that leaves nine results in ten whole, where some result was larger.
    pub max_result_tokens: Option<u64>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolStats {
    pub name: String,
    pub calls: u64,
    /// Timeouts and rate limits included.
    pub errors: u64,
    pub denied: u64,
    /// Successes with nothing in them.
    pub empty: u64,
    /// Of the calls that ran and did not wait for a person.
    pub median_ms: Option<u64>,
    pub p95_ms: Option<u64>,
    pub tokens: u64,
    pub max_tokens: Option<u64>,
}

impl Tally {
    pub fn add(&mut self, record: Record) {
        let seen = self.0.entry(record.server).or_default().entry(record.tool).or_default();
        seen.calls += 1;
        seen.guarded |= record.rule.is_some();
        match record.status {
            Status::Success => seen.empty += u64::from(record.item_count == Some(0)),
            Status::Error | Status::Timeout | Status::RateLimited => seen.errors += 1,
            Status::Denied => seen.denied += 1,
            Status::Cancelled => {}
        }
        if !matches!(record.status, Status::Denied | Status::Cancelled) && record.confirmed_by.is_none() {
            seen.durations.push(record.duration_ms);
        }
        seen.tokens.extend(record.tokens);
    }

    pub fn finish(self) -> Vec<ServerStats> {
        self.0.into_iter().map(|(name, tools)| server_stats(name, tools)).collect()
    }
}

fn server_stats(name: String, tools: BTreeMap<String, Seen>) -> ServerStats {
    let used = || tools.iter().filter(|(_, seen)| seen.guarded && seen.calls > seen.denied);
    let mut sizes: Vec<_> = used().flat_map(|(_, seen)| &seen.tokens).copied().collect();
    let budget =
        percentile(&mut sizes, 90).map(|usual| usual.clamp(LEAST_BUDGET, GREATEST_BUDGET).next_multiple_of(1000));
    let enabled_tools = used().map(|(tool, _)| tool.clone()).collect();
    let stats = |(name, mut seen): (String, Seen)| ToolStats {
        name,
        calls: seen.calls,
        errors: seen.errors,
        denied: seen.denied,
        empty: seen.empty,
        median_ms: percentile(&mut seen.durations, 50),
        p95_ms: percentile(&mut seen.durations, 95),
        tokens: seen.tokens.iter().fold(0, |sum, tokens| tokens.saturating_add(sum)),
        max_tokens: seen.tokens.iter().copied().max(),
    };
    let mut tools: Vec<_> = tools.into_iter().map(stats).collect();
    tools.sort_by_key(|tool| std::cmp::Reverse(tool.calls));
    let max_result_tokens = budget.filter(|budget| sizes.iter().any(|size| size > budget));
    ServerStats { name, tools, enabled_tools, max_result_tokens }
}

/// By nearest rank.
fn percentile(values: &mut [u64], percent: usize) -> Option<u64> {
    let rank = (values.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(*values.select_nth_unstable(rank).1)
}
