//! A server, Codex or `check` itself dies at each stage, or nobody reads: a clear end, and nothing left running.

use std::io::Read;
use std::process::{Child, Command, Stdio};

use serde_json::json;
use testkit::{HttpServer, Process, World, descendants, scripted_log, wait_for, wait_until};

use super::{Report, check, codex_but, configure, entry, shell_entry, side_by_side};
use crate::support::BINARY;

/// What `child` has started, once `sleep 600` is among it.
fn once_asleep(child: &Child) -> Vec<Process> {
    let has_sleep = |started: &Vec<Process>| started.iter().any(|process| process.command == "sleep 600");
    wait_for("the stage", || Some(descendants(child.id())).filter(has_sleep))
}

fn command(world: &World, name: &str) -> Command {
    let mut command = world.command(BINARY);
    command.arg(name).args((name == "check").then_some("--no-cost"));
    command
}

/// A server that hears only this many messages, and then runs `then`.
fn hears(name: &str, messages: usize, then: &str) -> String {
    let relay = format!(r#"i=0; while [ $i -lt {messages} ] && read -r line; do echo "$line"; i=$((i + 1)); done"#);
    shell_entry(name, &format!(r#"{{ {relay}; }} | "$0" '{{"tools": ["a", "b"], "pageSize": 1}}'; {then}"#))
}

#[test]
fn a_server_that_is_killed_at_any_stage_is_reported_and_its_children_are_ended() {
    let world = World::new();
    let stages = [("at_once", 0, "initialize"), ("greeted", 3, "tools/list"), ("half_listed", 4, "tools/list")];
    let die = "setsid sleep 600 >/dev/null 2>&1 & echo $! >> children; kill -KILL $$";
    configure(&world, &stages.map(|(name, messages, _)| hears(name, messages, die)).concat());
    let report = Report::of(&mut command(&world, "check"));
    for (name, _, method) in stages {
        report.says(name, "start/exited", &["SIGKILL", method]);
        assert_eq!((&report.server(name)["status"], report.tools(name)), (&json!("failed"), vec![]));
    }
    let children = world.read("project/children");
    wait_until("the children to end", || children.lines().all(|id| Process::find(id.parse().unwrap()).is_none()));
}

#[test]
fn an_http_server_that_is_killed_while_it_lists_is_reported() {
    let world = World::new();
    let server = HttpServer::start(json!({"log": world.path("log"), "answers": {"tools/list": null}}));
    configure(&world, &format!("[mcp_servers.wiki]\nurl = '{}'", server.url));
    std::thread::scope(|scope| {
        let report = scope.spawn(|| Report::of(&mut command(&world, "check")));
        wait_until("the request", || scripted_log(&world.path("log")).iter().any(|it| it["method"] == "tools/list"));
        drop(server);
        report.join().unwrap().says("wiki", "http/bad-answer", &["broke it off"]);
    });
}

#[test]
fn when_codex_is_killed_at_any_question_the_servers_are_still_checked() {
    let world = World::new();
    let challenge = r#"Bearer resource_metadata="{origin}/about""#;
    let wiki = HttpServer::start(json!({"http": {"token": "dummy-1", "challenge": challenge}}));
    configure(&world, &format!("{}[mcp_servers.wiki]\nurl = '{}'", entry(&world, "notes", &json!({})), wiki.url));
    let dying_at = |word| [("CODEX_CLI_PATH", codex_but(&world, word, "kill -KILL $$"))];

    let report = Report::of(command(&world, "check").envs(dying_at("mcp")));
    report.expect("config/codex-unavailable", "SIGKILL");
    assert_eq!(report.tools("notes"), ["echo"]);
    Report::of(command(&world, "check").envs(dying_at("app-server"))).expect("http/login-needed", "could not be asked");
    let report = Report::of(check(&world).args(["notes", "--model", "gpt-5.6-sol"]).envs(dying_at("models")));
    assert_eq!((report.status, &report.server("notes")["tokens"]["mode"]), (0, &json!("code")));

    // A plugin's servers would be missing from the lock.
    configure(&world, &entry(&world, "notes", &json!({})));
    let output = command(&world, "lock").envs(dying_at("mcp")).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.code() == Some(1) && text.contains("notes: locked") && text.contains("SIGKILL"), "{text}");
}

#[test]
fn nothing_outlives_a_check_that_is_ended_at_any_stage() {
    let stall = "trap '' TERM; sleep 600";
    let helper = format!("[mcp_servers.s]\nurl = 'http://127.0.0.1:1'\nhttp_headers_helper = {}", json!(stall));
    let stages =
        [(String::new(), "mcp"), (helper, "none"), (hears("s", 0, stall), "none"), (hears("s", 4, stall), "none")];
    let cases = ["TERM", "KILL"].into_iter().flat_map(|signal| stages.iter().map(move |stage| (signal, stage)));
    side_by_side(cases.collect(), |(signal, (servers, stalled_question))| {
        let world = World::new();
        configure(&world, servers);
        let mut check = command(&world, "check");
        check.env("CODEX_CLI_PATH", codex_but(&world, stalled_question, stall));
        let child = check.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let started = once_asleep(&child);
        Process::find(child.id()).unwrap().signal(signal);
        let output = child.wait_with_output().unwrap();
        wait_until("all to end", || !started.iter().any(Process::is_running));
        let is_clear = output.status.code() == Some(2) && output.stderr.ends_with(b"interrupted\n");
        (signal == "TERM" && !is_clear).then(|| format!("{servers}: {output:?}"))
    });
}

#[test]
fn a_closed_pipe_changes_no_verdict_and_a_full_disk_is_an_error() {
    let world = World::new();
    // Slow enough to be named on stderr.
    configure(&world, &entry(&world, "s", &json!({"delayMs": 3500})));
    let closed = || std::io::pipe().unwrap().1;
    side_by_side(vec!["check", "lock"], |name| {
        let unread = command(&world, name).stdout(closed()).stderr(closed()).status().unwrap();
        let full = command(&world, name).stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
        let is_clear = String::from_utf8_lossy(&full.stderr).contains("cannot print the report: No space left");
        (!unread.success() || full.status.code() != Some(2) || !is_clear).then(|| format!("{name}: {unread}, {full:?}"))
    });
}

#[test]
fn a_reader_that_stops_keeps_no_server_alive_and_ctrl_c_still_works() {
    let world = World::new();
    let tools: Vec<_> = (0..400).map(|number| format!("tool_{number}_{}", "x".repeat(200))).collect();
    let script = world.write("script.json", json!({"tools": tools}).to_string());
    let server = format!(r#"setsid sleep 600 >/dev/null 2>&1 & echo $! > child; exec "$0" {}"#, json!(script));
    configure(&world, &shell_entry("s", &server));
    for name in ["check", "lock"] {
        let mut command = command(&world, name);
        let mut child = command
            .args((name == "check").then_some("--json"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut stdout = child.stdout.take().unwrap();
        stdout.read_exact(&mut [0]).unwrap();
        let orphan = world.read("project/child").trim().parse().unwrap();
        wait_until("the server's child to end", || Process::find(orphan).is_none());
        Process::find(child.id()).unwrap().signal("INT");
        assert_eq!(wait_for("the exit", || child.try_wait().unwrap()).code(), Some(2));
    }
}
