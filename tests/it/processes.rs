//! Descendants that leave their process group: which are ended with us, and which are not ours to end.

use std::process::{Command, Stdio};

use serde_json::json;
use testkit::{Client, Process, Step, World, scripted_server, wait_for, wait_until};

use crate::support::BINARY;

/// Leaves two orphans in sessions of their own and with no environment. The daemon also lets go of its output.
const ESCAPE: &str = r#"away() { (setsid env -i sh -c 'echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 300' "$1" &); }
away stray; away daemon > /dev/null 2>&1"#;

fn escaped(world: &World) -> [Process; 2] {
    let id = |name: &str| std::fs::read_to_string(world.project().join(name)).ok()?.trim().parse().ok();
    ["stray", "daemon"].map(|name| Process::find(wait_for(name, || id(name))).unwrap())
}

#[test]
fn guard_ends_a_stray_child_of_its_server_and_spares_a_daemon() {
    for signal in ["TERM", "KILL"] {
        let world = World::new();
        world.write("project/codex-link.toml", "[servers.s]");
        let mut guard = world.command(BINARY);
        guard.args(["guard", "--name", "s", "--policy", "codex-link.toml", "--", "sh", "-c"]);
        let client = Client::connect(guard.arg(format!("{ESCAPE}; exec \"$0\"")).arg(scripted_server()));
        let [stray, daemon] = escaped(&world);
        let started = testkit::descendants(client.process().id);
        client.process().signal(signal);
        wait_until("the stray to end", || !started.iter().chain([&stray]).any(Process::is_running));
        assert!(daemon.is_running());
        daemon.signal("KILL");
    }
}

#[test]
fn a_check_that_is_killed_ends_all_that_it_started_and_nothing_else() {
    let world = World::new();
    world.configure(&format!(
        "mcp_servers.mute = {{ command = 'sh', args = ['-c', {}] }}",
        json!(format!("{ESCAPE}; cat > /dev/null"))
    ));
    let mut bystander = Command::new("sleep").arg("300").spawn().unwrap();
    let mut check = world.command(BINARY).args(["check", "--no-cost"]).stdout(Stdio::null()).spawn().unwrap();
    let left = escaped(&world);
    check.kill().unwrap();
    check.wait().unwrap();
    wait_until("the orphans to end", || !left.iter().any(Process::is_running));
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

#[test]
fn serve_ends_what_its_own_commands_left_behind_however_it_goes() {
    let [(_closed_world, mut closed, of_closed), (_killed_world, killed, of_killed)] = [(); 2].map(|()| {
        let world = World::new();
        world.model.on("escape", [Step::run(format!("{ESCAPE}; sleep 300"))]);
        let mut client = Client::connect(world.command(BINARY).args(["serve", "--sandbox", "danger-full-access"]));
        client.begin_call("codex", json!({"prompt": "escape"}));
        let left = escaped(&world);
        (world, client, left)
    });
    closed.close();
    wait_until("the first server's orphans to end", || !of_closed.iter().any(Process::is_running));
    assert!(of_killed.iter().all(Process::is_running));
    killed.process().signal("KILL");
    wait_until("the second server's orphans to end", || !of_killed.iter().any(Process::is_running));
}
