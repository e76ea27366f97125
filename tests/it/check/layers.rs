//! Which servers there are, and from which file: profiles, projects, plugins, and files that Codex cannot load.

use serde_json::{Value, json};
use testkit::{World, scripted_log, scripted_server};

use super::{Report, check, codex_turn, configure, entry};
use crate::support::BINARY;

fn trust(world: &World) -> String {
    format!("[projects.{}]\ntrust_level = \"trusted\"\n", json!(world.project()))
}

#[test]
fn each_server_comes_with_the_file_that_defines_it() {
    let world = World::new();
    world.commit();
    configure(&world, &(entry(&world, "mine", &json!({"tools": ["a", "b"]})) + &trust(&world)));
    world.write("home/.codex/work.config.toml", entry(&world, "profiled", &json!({})));
    world.write(
        "project/.codex/config.toml",
        entry(&world, "shared", &json!({})) + "[mcp_servers.mine]\nenabled_tools = [\"b\"]",
    );
    world.write("project/sub/.codex/config.toml", entry(&world, "nested", &json!({})));

    let report =
        Report::of(check(&world).args(["--profile", "work", "--no-cost"]).current_dir(world.path("project/sub")));
    let files = [
        ("mine", "home/.codex/config.toml"),
        ("profiled", "home/.codex/work.config.toml"),
        ("shared", "project/.codex/config.toml"),
        ("nested", "project/sub/.codex/config.toml"),
    ];
    for (name, file) in files {
        assert_eq!((&report.server(name)["origin"], report.tools(name).len()), (&json!(world.path(file)), 1));
    }
    assert_eq!(Report::of(check(&world).args(["shared", "--no-cost"])).servers().len(), 1);
}

#[test]
fn an_untrusted_project_is_listed_and_never_started() {
    let world = World::new();
    let touch = "command = \"touch\"\nargs = [\"marker\"]\n";
    world.write(
        "project/.codex/config.toml",
        format!("{}[mcp_servers.theirs]\n{touch}[mcp_servers.mine]\n{touch}", trust(&world)),
    );
    // The same must hold when Codex cannot load its config, and so cannot be asked.
    for mistake in ["", "[mcp_servers.broken]"] {
        configure(&world, &(entry(&world, "mine", &json!({})) + mistake));
        let report = Report::of(check(&world).arg("--no-cost"));
        assert_eq!((&report.server("theirs")["status"], report.tools("mine")), (&json!("skipped"), vec!["echo"]));
        report.expect("config/untrusted-project", "trust_level");
        assert!(!world.path("project/marker").exists());
    }
}

#[test]
fn sound_entries_are_examined_when_codex_cannot_load_the_file() {
    let world = World::new();
    let tracker = entry(&world, "tracker", &json!({}));
    let broken = "[mcp_servers.cut]\nargs = [\"a\n[mcp_servers.notes]\ntool_timeout_sec = 5\n";
    configure(&world, &format!("{broken}{}{tracker}{}", entry(&world, "sound", &json!({})), trust(&world)));
    world.write("project/.codex/config.toml", "[mcp_servers.tracker]\nurl = \"http://127.0.0.1:1\"\n");

    let report = Report::of(check(&world).arg("--no-cost"));
    let statuses = ["cut", "notes", "tracker", "sound"].map(|name| report.server(name)["status"].clone());
    assert_eq!(
        (statuses, report.tools("sound")),
        (["failed", "failed", "failed", "warning"].map(Value::from), vec!["echo"])
    );
    assert_eq!((report.status, &report.json["codexStarts"]), (1, &json!(false)));
    report.expect("config/mixed-transport", "home/.codex/config.toml");
}

#[test]
fn a_plugins_server_is_checked() {
    let world = World::new();
    let offer = json!({"name": "kit", "source": {"source": "local", "path": "./kit"}});
    let server = json!({"command": scripted_server(), "args": [r#"{"tools": ["a", "b"]}"#], "enabled_tools": ["a"]});
    world.write("market/.agents/plugins/marketplace.json", json!({"name": "shop", "plugins": [offer]}).to_string());
    world.write("market/kit/.codex-plugin/plugin.json", r#"{"name": "kit", "version": "1.0.0"}"#);
    world.write("market/kit/.mcp.json", json!({"mcpServers": {"bundled": server}}).to_string());
    world.configure("features.plugins = true");
    world.run_codex(&["plugin", "marketplace", "add", world.path("market").to_str().unwrap()]);
    world.run_codex(&["plugin", "add", "kit@shop"]);

    let report = Report::of(check(&world).arg("--no-cost"));
    assert_eq!(report.tools("bundled"), ["a"]);
    assert!(report.server("bundled")["origin"].as_str().unwrap().ends_with("kit/1.0.0/.mcp.json"));
}

#[test]
fn without_codex_the_files_are_still_checked() {
    let world = World::new();
    configure(&world, &entry(&world, "s", &json!({})));
    let report = Report::of(check(&world).arg("--no-cost").env("CODEX_CLI_PATH", "/nowhere/codex"));
    assert_eq!((report.status, report.tools("s")), (0, vec!["echo"]));
    report.expect("config/codex-unavailable", "Codex is missing");
}

#[test]
fn a_server_gets_what_codex_would_give_it_and_no_tool_is_called() {
    let world = World::new();
    let log = world.path("log");
    configure(
        &world,
        &(entry(&world, "s", &json!({"log": log})) + "env_vars = [\"WANTED\"]\nenv.OWN = \"1\"\ncwd = \"..\""),
    );
    let variables =
        ["WANTED", "UNWANTED", "LANG", "TZ", "NODE_OPTIONS", "XDG_DATA_DIRS", "PIP_CERT"].map(|name| (name, "C"));
    let observe = |command: &mut std::process::Command| {
        command.envs(variables).output().unwrap();
        let mut entries = scripted_log(&log);
        std::fs::remove_file(&log).unwrap();
        // Codex puts two folders of its own in front.
        entries[0]["env"]["PATH"].take();
        (
            entries[0]["env"].take(),
            entries[0]["cwd"].take(),
            entries[1..].iter().map(|entry| entry["method"].clone()).collect::<Vec<_>>(),
        )
    };
    let ours = observe(check(&world).arg("--no-cost"));
    assert_eq!(ours.2, ["server/discover", "initialize", "notifications/initialized", "tools/list"]);
    if testkit::codex().is_pinned() {
        assert_eq!(ours, observe(&mut codex_turn(&world)));
    }
}

#[test]
fn a_server_that_misses_the_wait_is_warned_about_unless_it_is_required() {
    let world = World::new();
    let slow = |name| entry(&world, name, &json!({"delayMs": 1200}));
    world.configure(&(slow("optional") + &slow("needed") + "required = true"));
    let report = Report::of(check(&world).arg("--no-cost"));
    report.expect("start/slow", "\"optional\"");
    assert!(!report.has("start/slow", "\"needed\""));
}

#[test]
fn a_running_daemon_is_warned_about() {
    let world = World::new();
    configure(&world, &(entry(&world, "s", &json!({})) + "env_vars = [\"TICKETS_KEY\"]"));
    let is_warned = || Report::of(check(&world).arg("--no-cost")).has("start/daemon-environment", "TICKETS_KEY");
    assert!(!is_warned());
    let mut command = world.command(&testkit::codex().program);
    let mut daemon =
        command.args(["app-server", "--listen", "unix://"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    let waited =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| testkit::wait_until("the warning", is_warned)));
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    waited.unwrap();
}

#[test]
fn a_higher_layer_that_takes_the_guard_away_is_reported() {
    let world = World::new();
    configure(&world, &(trust(&world) + &entry(&world, "s", &json!({}))));
    assert!(world.command(BINARY).args(["wrap", "s"]).output().unwrap().status.success());
    let under = |project: &str| {
        world.write("project/.codex/config.toml", project);
        Report::of(check(&world).arg("--no-cost"))
    };
    assert_eq!(under("[mcp_servers.s]\nstartup_timeout_sec = 60").status, 0);
    let words = [
        "this `command` replaces the guard",
        "without asking",
        "home/.codex/config.toml",
        "project/.codex/config.toml",
    ];
    under(&entry(&world, "s", &json!({}))).says("s", "config/guard-bypassed", &words);
    under("[mcp_servers.s]\nargs = ['--version']").says("s", "config/guard-bypassed", &["this `args`"]);
    // Codex takes no `url` over a `command`.
    under("[mcp_servers.s]\nurl = 'http://127.0.0.1:1'").says("s", "config/mixed-transport", &["refuses to start"]);
}
