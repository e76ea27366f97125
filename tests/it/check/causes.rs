//! The usual mistakes: each is told from its neighbours, with its evidence and a fix that works.

use serde_json::{Value, json};
use testkit::{HttpServer, World, capped, scripted_log, scripted_server};

use super::{Report, check, codex_but, configure, entry, shell_entry};

fn report(world: &World) -> Report {
    Report::of(check(world).arg("--no-cost"))
}

#[test]
fn a_program_under_a_version_manager_is_found_and_the_advised_entry_works() {
    let (world, folder) = (World::new(), "home/.nvm/versions/node/v22.1.0/bin");
    world.program(&format!("{folder}/npx"), "#!/usr/bin/env node\n", 0o755);
    world.program(&format!("{folder}/node"), &format!("#!/bin/sh\nexec {}\n", json!(scripted_server())), 0o755);
    let run = |lines: &str| {
        configure(&world, &format!("[mcp_servers.docs]\n{lines}"));
        Report::of(
            check(&world).arg("--no-cost").env("PATH", "/short").env("CODEX_CLI_PATH", &testkit::codex().program),
        )
    };
    let before = run("command = 'npx'");
    before.says("docs", "start/not-found", &["looked in /short", folder]);
    let advice = |key| before.finding("docs", "start/not-found")[key].as_str().unwrap().lines().last().unwrap();
    assert_eq!(run(&format!("command = {}\n{}", advice("replacement"), advice("hint"))).tools("docs"), ["echo"]);
}

#[test]
fn a_bad_entry_is_named_with_its_file_its_fix_and_what_codex_does_about_it() {
    let world = World::new();
    let bad = "[mcp_servers.notes]\ntool_timeout_sec = 5\n[mcpServers.wiki]\ncommand = 'wiki'\n";
    configure(&world, &format!("{bad}{}{}", entry(&world, "tracker", &json!({})), entry(&world, "sound", &json!({}))));
    world.write("home/.codex/work.config.toml", "[mcp_servers.tracker]\nurl = 'http://127.0.0.1:1'\n");
    let report = Report::of(check(&world).args(["--no-cost", "--profile", "work"]));
    let (file, refuses) = (".codex/config.toml", "Codex refuses to start");
    report.says("notes", "config/no-transport", &[file, "[mcp_servers.notes]", refuses, "add `command"]);
    report.says("wiki", "config/misplaced-table", &[file, "ignores `[mcpServers.wiki]`", "write `[mcp_servers.wiki]`"]);
    report.says("tracker", "config/mixed-transport", &[file, "work.config.toml", refuses, "rename one"]);
    assert_eq!((report.tools("sound"), &report.json["codexStarts"]), (vec!["echo"], &json!(false)));
}

#[test]
fn the_removed_command_gets_its_successor_and_an_old_codex_is_named_by_version() {
    let world = World::new();
    configure(&world, "[mcp_servers.codex]\ncommand = 'codex'\nargs = ['mcp-server']\n");
    report(&world).says("codex", "config/codex-mcp-server", &[r#"command = "codex-link""#, r#"args = ["serve"]"#]);

    configure(&world, "");
    let old = codex_but(&world, "--version", "echo codex-cli 0.147.0; exit;; *) exit 1");
    let report = Report::of(check(&world).args(["--no-cost", "--fail-on", "medium"]).env("CODEX_CLI_PATH", old));
    report.expect("config/codex-unavailable", "Codex 0.147.0 is too old");
    assert_eq!(report.status, 1);
}

#[test]
fn a_relative_script_is_shown_with_the_directory_and_cwd_mends_it() {
    let world = World::new();
    world.write("app/scripts/start.sh", format!("exec {}", json!(scripted_server())));
    let server = "[mcp_servers.app]\ncommand = 'sh'\nargs = ['scripts/start.sh']\n";
    configure(&world, server);
    let message = format!("'scripts/start.sh' does not exist in {}", world.project().display());
    report(&world).says("app", "start/relative-path", &[&message, "set `cwd`"]);
    configure(&world, &format!("{server}cwd = {}", json!(world.path("app"))));
    assert_eq!(report(&world).tools("app"), ["echo"]);
}

#[test]
fn a_slow_server_is_told_from_a_mute_one_and_the_advised_timeout_works() {
    let world = World::new();
    let slow = entry(&world, "slow", &json!({"delayMs": 5000}));
    let mute = entry(&world, "mute", &json!({"mute": true}));
    configure(&world, &format!("{mute}startup_timeout_sec = 2\n{slow}startup_timeout_sec = 2\n"));
    let output = capped(check(&world).args(["--no-cost", "--json"])).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("no answer from mute, slow"), "they run side by side");
    let before =
        Report { json: serde_json::from_slice(&output.stdout).unwrap(), status: output.status.code().unwrap() };
    before.says("mute", "start/mute", &["never answered"]);
    before.says("slow", "start/timeout", &["answered after", "gives up after 2 s"]);
    assert!(before.status == 1 && before.server("slow")["startupMs"].as_u64() >= Some(5000));

    configure(&world, &(slow + before.finding("slow", "start/timeout")["replacement"].as_str().unwrap()));
    assert_eq!(report(&world).server("slow")["status"], "ok");
}

#[test]
fn enabled_is_not_taken_for_working() {
    let world = World::new();
    let (log, unstarted) = (world.path("log"), world.path("unstarted"));
    let servers = [
        entry(&world, "works", &json!({"log": log})),
        entry(&world, "dies", &json!({"exit": 3, "stderr": "no database"})),
        entry(&world, "empty", &json!({"tools": []})),
        entry(&world, "off", &json!({"log": unstarted})) + "enabled = false",
    ];
    configure(&world, &servers.concat());
    let report = report(&world);
    let row = |server: &Value| {
        json!([server["status"], server["startupMs"].is_u64(), server["tools"].as_array().unwrap().len()])
    };
    let rows: Value = report.servers().iter().map(row).collect();
    assert_eq!(rows, json!([["ok", true, 1], ["failed", true, 0], ["failed", true, 0], ["skipped", false, 0]]));
    report.says("dies", "start/exited", &["before it answered `initialize`", "no database", "should name the cause"]);
    report.says("empty", "start/no-tools", &["lists no tools", "only once an argument"]);
    assert_eq!((report.status, report.findings().len()), (1, 2));

    let output = check(&world).arg("--no-cost").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let expected =
        r"(?s)works +ok +\S+ m?s +1\ndies +failed +\S+ m?s +0 +start/exited.*`initialize`.*no database.*help:";
    assert!(output.status.code() == Some(1) && regex::Regex::new(expected).unwrap().is_match(&text), "{text}");
    assert!(scripted_log(&log).iter().all(|message| message["method"] != "tools/call") && !unstarted.exists());
}

#[test]
fn each_failed_handshake_has_its_own_diagnosis_and_evidence() {
    let world = World::new();
    let servers = [
        ("banner", json!({"banner": "ready!", "tools": [{"name": "count", "inputSchema": {}}]})),
        ("framed", json!({"framing": "contentLength"})),
        ("crash", json!({"exit": 3, "stderr": "no database"})),
        ("talker", json!({"stderr": "listening", "tools": ["ping"]})),
    ];
    configure(&world, &servers.map(|(name, script)| entry(&world, name, &script)).concat());
    let report = report(&world);
    report.says("banner", "start/stray-output", &["stdout: ready!"]);
    report.says("framed", "start/framing", &["stdout: Content-Length:"]);
    report.says("crash", "start/exited", &["status 3", "stderr: no database"]);
    assert_eq!(report.server("talker")["status"], "ok");
}

#[test]
fn a_variable_that_codex_strips_or_does_not_expand_is_named() {
    let world = World::new();
    let servers = [
        entry(&world, "loud", &json!({"needsEnv": "TICKETS_KEY"})),
        shell_entry("tickets", r#"[ -n "$TICKETS_KEY" ] && exec "$0""#),
        format!("[mcp_servers.literal]\ncommand = {}\nargs = ['{{}}', '${{TICKETS_KEY}}']", json!(scripted_server())),
    ];
    configure(&world, &servers.concat());
    let report = Report::of(check(&world).arg("--no-cost").env("TICKETS_KEY", "dummy-1"));
    report.says("loud", "start/variable-not-forwarded", &[r#"env_vars = ["TICKETS_KEY"]"#]);
    report.says("tickets", "start/exited", &[r#"add ["TICKETS_KEY"] to `env_vars`"#]);
    report.says("literal", "config/unexpanded", &["`${TICKETS_KEY}` as literal text", "env_vars"]);
}

#[test]
fn the_older_transport_and_a_dead_proxy_are_named() {
    let world = World::new();
    let stream = json!({"headers": {"content-type": "text/event-stream"}, "body": "event: endpoint\ndata: /m\n\n"});
    let server = HttpServer::start(json!({"http": {"routes": {"GET /sse": stream, "POST /sse": {"status": 405}}}}));
    let urls = [("old", server.at("/sse")), ("fine", server.url.clone())];
    configure(&world, &urls.map(|(name, url)| format!("[mcp_servers.{name}]\nurl = '{url}'\n")).concat());
    let direct = report(&world);
    direct.says("old", "http/legacy-sse", &["older SSE transport", "use the server's Streamable HTTP address"]);
    assert_eq!(direct.tools("fine"), ["echo"]);

    let proxied = Report::of(check(&world).args(["--no-cost", "fine"]).env("HTTP_PROXY", "http://127.0.0.1:1"));
    proxied.says("fine", "http/proxy", &["through the proxy in `HTTP_PROXY`", "add it to `NO_PROXY`"]);
}

#[test]
fn a_mistake_in_a_value_is_found_without_showing_a_secret_or_offering_a_wrong_correction() {
    let world = World::new();
    let cases = [
        ("enabled = 'on'", "wrong-type", "`true` or `false`", Some("true")),
        ("enabled = 'Off'", "wrong-type", "`true` or `false`", Some("false")),
        ("enabled = 'maybe'", "wrong-type", "`true` or `false`", None),
        ("env.PORT = 8080", "wrong-type", "a string", None),
        ("startup_timeout_ms = 1.5", "wrong-type", "whole number", None),
        ("startup_timeout_ms = '10s'", "wrong-type", "whole number", None),
        ("startup_timeout_sec = '1.5s'", "wrong-type", "a number", Some("1.5")),
        ("env.DSN = 'user=app pw=${PW:-hunter2Secret9}'", "unexpanded", "`${PW}`", None),
        ("env.DATA = '$HOME/data'", "unexpanded", "`$HOME`", None),
        ("env.DATA = '$HUNTER2/data'", "unexpanded", "`$…`", None),
        (r#"env.DIR = "C:\new\tools""#, "backslash", "single quotes", None),
        (r#"env.PATH = "C:\new\bin""#, "backslash", "single quotes", Some(r"'C:\new\bin'")),
    ];
    let server =
        |(index, (line, ..)): (usize, &(&str, _, _, _))| entry(&world, &format!("s{index}"), &json!({})) + line + "\n";
    let password = entry(&world, "password", &json!({})) + "env.A = 'x$HUNTER2!'\n";
    configure(&world, &(password + &String::from_iter(cases.iter().enumerate().map(server))));
    let report = report(&world);
    for (index, (line, rule, words, replacement)) in cases.into_iter().enumerate() {
        let (server, rule) = (format!("s{index}"), format!("config/{rule}"));
        report.says(&server, &rule, &[words]);
        assert_eq!(report.finding(&server, &rule)["replacement"].as_str(), replacement, "{line}");
    }
    assert!(
        !report.has("config/unexpanded", "password") && !report.json.to_string().to_lowercase().contains("hunter2")
    );
}

#[test]
fn a_redirect_is_advised_with_the_users_query_and_nothing_that_the_server_added() {
    let world = World::new();
    let elsewhere = HttpServer::start(json!({}));
    let location = elsewhere.url.replace("://", "://ann:pw@") + "?session=1#part";
    let routes = json!({"/moved": {"status": 307, "headers": {"location": location}}, "/nowhere": {"status": 302}});
    let server = HttpServer::start(json!({"http": {"routes": routes}}));
    let urls = [("moved", "/moved?team=a"), ("keyed", "/moved?token=dummy-1"), ("nowhere", "/nowhere")];
    configure(
        &world,
        &urls.map(|(name, path)| format!("[mcp_servers.{name}]\nurl = '{}'\n", server.at(path))).concat(),
    );
    let report = report(&world);
    report.says("moved", "http/redirect", &[&format!("to {},", elsewhere.url)]);
    assert_eq!(report.finding("moved", "http/redirect")["replacement"], format!("\"{}?team=a\"", elsewhere.url));
    assert_eq!(report.finding("keyed", "http/redirect")["replacement"], Value::Null);
    report.says("nowhere", "http/bad-answer", &["HTTP 302"]);
}
