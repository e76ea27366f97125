//! The table of servers, and the line that ends the report.

use anstyle::{AnsiColor, Style};

use crate::check::finding::Severity;
use crate::check::report::{Report, ServerReport, Status};
use crate::cli::findings::one_line;

const BAR_CELLS: usize = 12;
/// A longer name pushes its own row out of line, not the whole table.
const MAX_NAME_COLUMN: usize = 32;

pub fn render(report: &Report, with_tools: bool) -> String {
    if report.servers.is_empty() {
        return String::new();
    }
    let width = report
        .servers
        .iter()
        .map(|server| server.name.chars().count())
        .max()
        .unwrap_or(0)
        .clamp("server".len(), MAX_NAME_COLUMN);
    let dearest = report.servers.iter().map(total).max().unwrap_or(0);
    let (bold, dim) = (Style::new().bold(), Style::new().dimmed());
    let prices = if dearest > 0 { "  every request  look-up   inline" } else { "" };
    let mut text = format!("{bold}{:width$}  status    start  tools{prices}{bold:#}\n", "server");
    for server in &report.servers {
        let (word, colour) = match server.status {
            Status::Ok => ("ok", AnsiColor::Green.on_default()),
            Status::Warning => ("warning", AnsiColor::Yellow.on_default()),
            Status::Failed => ("failed", AnsiColor::Red.on_default().bold()),
            Status::Skipped => ("skipped", dim),
        };
        let mut row = format!("{:width$}  {colour}{word:7}{colour:#}", one_line(&server.name));
        if server.startup_ms.is_some() || !server.tools.is_empty() {
            let start = server.startup_ms.map_or_else(String::new, |ms| {
                if ms < 1000 { format!("{ms} ms") } else { format!("{:.1} s", ms as f64 / 1e3) }
            });
            row += &format!("{start:>8}{:>7}", server.tools.len());
        }
        if let Some(cost) = &server.tokens {
            let bar = "█".repeat((total(server) * BAR_CELLS).div_ceil(dearest.max(1)));
            row += &format!("{:>15}{:>9}{:>9}  {dim}{bar}{dim:#}", cost.per_request, cost.on_lookup, cost.inline);
        }
        let cause = report.findings.iter().find(|finding| finding.server.as_ref() == Some(&server.name));
        if let Some(note) =
            server.reason.or(cause.filter(|_| server.status == Status::Failed).map(|finding| finding.rule))
        {
            row += &format!("  {dim}{note}{dim:#}");
        }
        text += &format!("{}\n", row.trim_end());
        if with_tools {
            text += &format!("{dim}  from {}{dim:#}\n", one_line(&server.origin));
            for tool in &server.tools {
                let tokens = tool.tokens.map_or_default(|tokens| format!("{tokens:>6}  "));
                text += &format!("  {tokens}{}\n", one_line(&tool.name));
            }
        }
    }
    text
}

fn total(server: &ServerReport) -> usize {
    server.tokens.as_ref().map_or(0, |cost| cost.per_request + cost.on_lookup)
}

pub fn summary(report: &Report) -> String {
    if report.servers.is_empty() && report.findings.is_empty() {
        return "Codex has no MCP servers here. Add one with `codex mcp add`.\n".to_owned();
    }
    let counted = [Severity::High, Severity::Medium, Severity::Low].map(|severity| {
        let count = report.findings.iter().filter(|finding| finding.severity == severity).count();
        (count > 0).then(|| format!("{count} {severity}"))
    });
    let counted: Vec<_> = counted.into_iter().flatten().collect();
    let mut text =
        if counted.is_empty() { "No findings.".to_owned() } else { format!("Findings: {}.", counted.join(", ")) };
    let costs: Vec<_> = report.servers.iter().filter_map(|server| server.tokens.as_ref()).collect();
    if !report.codex_starts {
        text += " Codex will not start until its configuration is corrected.";
    } else if let (Some(shared), Some(first)) = (report.shared_tokens, costs.first()) {
        let model = if report.model.is_empty() { "the default model".to_owned() } else { one_line(&report.model) };
        let mode = if costs.iter().all(|cost| cost.mode == first.mode) { first.mode } else { "mixed" };
        let tokens = shared + costs.iter().map(|cost| cost.per_request).sum::<usize>();
        text += &format!(" MCP adds {tokens} tokens to every request for {model} ({mode} mode).");
        if report.model_is_unknown {
            text += " Codex does not know this model, so it defers no tool.";
        }
    }
    text + "\n"
}
