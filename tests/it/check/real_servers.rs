//! Servers from npm, as people run them.

use serde_json::json;
use testkit::{World, npm_package};

use super::cost::compare_with_codex;
use super::{Report, check, configure};

fn real_entry(name: &str, package: &str, arguments: &[&str]) -> String {
    let program = npm_package(&format!("@modelcontextprotocol/server-{package}@2026.8.31"))
        .join(format!(".bin/mcp-server-{package}"));
    format!("[mcp_servers.{name}]\ncommand = {}\nargs = {}\n", json!(program), json!(arguments))
}

#[test]
fn the_reference_servers_pass() {
    let world = World::new();
    configure(&world, &(real_entry("files", "filesystem", &["."]) + &real_entry("all", "everything", &[])));
    let report = Report::of(&mut check(&world));
    assert_eq!((report.status, report.tools("files").len()), (0, 14), "{:#}", report.json);
    assert!(report.tools("all").contains(&"echo"));
}

#[test]
fn a_real_server_is_priced_as_codex_sends_it() {
    let modes = [("gpt-5.6-sol", "", "code"), ("gpt-5.5", "", "search"), ("scripted", "", "inline")];
    compare_with_codex(&|_| real_entry("subject", "everything", &[]), &modes);
}
