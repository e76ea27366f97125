//! `log stats`: a table for each server, and the lines that its use suggests.

use std::io::Write;

use comfy_table::{CellAlignment, Table, presets};
use serde_json::json;

use super::timeline::{duration, inert};
use crate::audit::{ServerStats, ToolStats};
use crate::policy::PAGER_TOOL;
use crate::text::{printable_json, toml_key, toml_string};

const NAME_CHARS: usize = 60;

pub fn print(mut servers: Vec<ServerStats>, json: bool, out: &mut impl Write) -> anyhow::Result<()> {
    for server in &mut servers {
        // Under a budget, now or later, Codex would otherwise hide the tool that reads the rest of a result.
        if !server.enabled_tools.is_empty() && !server.enabled_tools.iter().any(|tool| tool == PAGER_TOOL) {
            server.enabled_tools.push(PAGER_TOOL.to_owned());
        }
    }
    if json {
        return Ok(writeln!(out, "{}", printable_json(&format!("{:#}", json!({"servers": servers}))))?);
    }
    for server in &servers {
        writeln!(out, "{}\n", table(server).trim_fmt())?;
        let name = toml_key(&server.name);
        if !server.enabled_tools.is_empty() {
            let tools: Vec<_> = server.enabled_tools.iter().map(toml_string).collect();
            writeln!(out, " To offer only the tools that were used, in config.toml under [mcp_servers.{name}]:")?;
            writeln!(out, "   enabled_tools = [{}]\n", tools.join(", "))?;
        }
        if let Some(budget) = server.max_result_tokens {
            writeln!(out, " To cut the largest results, in codex-link.toml under [servers.{name}]:")?;
            writeln!(out, "   max_result_tokens = {budget}\n")?;
        }
    }
    Ok(())
}

fn table(server: &ServerStats) -> Table {
    let row = |tool: &ToolStats| {
        let known = |value: Option<String>| value.unwrap_or_else(|| "-".to_owned());
        let counts = [tool.calls, tool.errors, tool.denied, tool.empty].map(|count| count.to_string());
        let times = [tool.median_ms, tool.p95_ms].map(|time| known(time.map(duration)));
        let tokens = [tool.tokens.to_string(), known(tool.max_tokens.map(|tokens| tokens.to_string()))];
        [&[format!("  {}", inert(&tool.name, NAME_CHARS))][..], &counts, &times, &tokens].concat()
    };
    let mut table = Table::new();
    let name = inert(&server.name, NAME_CHARS);
    table.load_style(presets::NOTHING).add_rows(server.tools.iter().map(row));
    table.set_header([name.as_str(), "calls", "errors", "denied", "empty", "median", "p95", "tokens", "largest"]);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
