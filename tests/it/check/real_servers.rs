//! Servers from npm, as people run them.

use serde_json::json;
use testkit::{World, reference_server};

use super::cost::compare_with_codex;
use super::output::without_times;
use super::{Report, WAIT_FOR_ALL, check, configure};

fn real_entry(name: &str, package: &str, arguments: &[&str]) -> String {
    let program = reference_server(package);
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

/// The README's block is real output, but for its times and the home folder. `UPDATE_DOCS=1` rewrites it.
#[test]
fn the_readme_shows_what_check_prints() {
    const PROMPT: &str = "$ codex-link check\n";
    let world = World::new();
    let node = world.command("node").args(["-p", "process.execPath"]).output().unwrap().stdout;
    std::fs::create_dir(world.path("home/bin")).unwrap();
    for (name, target) in [
        ("mcp-server-filesystem", reference_server("filesystem")),
        ("node", String::from_utf8(node).unwrap().trim().into()),
        ("codex", testkit::codex().program.clone()),
    ] {
        std::os::unix::fs::symlink(target, world.path("home/bin").join(name)).unwrap();
    }
    let servers = "[mcp_servers.files]\ncommand = \"mcp-server-filesystem\"\nargs = [\".\"]\n\n\
                   [mcp_servers.notes]\ncommand = \"mcp-server-filesytem\"\n";
    world.write(
        "home/.codex/config.toml",
        format!("model = \"gpt-5.6-sol\"\n{WAIT_FOR_ALL}features.plugins = false\n\n{servers}"),
    );
    let output = check(&world).env("PATH", world.path("home/bin")).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap().replace(world.path("home").to_str().unwrap(), "~");

    let readme = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/README.md")).unwrap();
    let (before, rest) = readme.split_once(PROMPT).unwrap();
    let (shown, after) = rest.split_once("```").unwrap();
    let block = if without_times(shown) == without_times(&text) { shown } else { &text };
    testkit::assert_generated("README.md", &format!("{before}{PROMPT}{block}```{after}"));
}
