//! A published server, locked and reviewed.

use serde_json::json;
use testkit::{World, reference_server};

use super::{rules, run};

#[test]
fn a_real_server_locks_with_no_poison_and_no_drift() {
    let world = World::new();
    let program = reference_server("filesystem");
    let (program, folder) = (json!(program), json!(world.project()));
    world
        .configure(&format!("[mcp_servers.files]\ncommand = {program}\nargs = [{folder}]\nstartup_timeout_sec = 60\n"));
    let (status, text) = run(&world, &["lock"]);
    assert!(status == 0 && text.contains("  + read_text_file: Read"), "{text}");
    let found = rules(&world, &[]);
    assert!(found.iter().all(|rule| rule.starts_with("design/")), "{found:?}");
}
