//! `install` and `uninstall`, in a throwaway home.

use serde_json::{Value, json};
use testkit::{Client, World};

use crate::support::{BINARY, finish};

const CURSOR: &str = "home/.cursor/mcp.json";

#[track_caller]
fn run(world: &World, line: &str, status: i32) -> String {
    let (found, text) = finish(world.command(BINARY).args(line.split(' ')));
    assert_eq!(found, status, "{line}: {text}");
    text
}

fn read(world: &World, file: &str) -> Value {
    serde_json::from_str(&world.read(file)).unwrap()
}

#[test]
fn each_client_gets_its_own_file_and_form() {
    let world = World::new();
    let settings = "home/.config";
    for (target, file, key, transport, options) in [
        ("claude-code", "home/.claude.json", "mcpServers", Some("stdio"), ""),
        ("claude-code --scope project", "project/.mcp.json", "mcpServers", Some("stdio"), ""),
        ("claude-desktop", &format!("{settings}/Claude/claude_desktop_config.json"), "mcpServers", None, "45"),
        ("cursor", CURSOR, "mcpServers", Some("stdio"), "45"),
        ("cursor --scope project", "project/.cursor/mcp.json", "mcpServers", Some("stdio"), "45"),
        ("windsurf", "home/.codeium/windsurf/mcp_config.json", "mcpServers", None, "45"),
        ("vscode", &format!("{settings}/Code/User/mcp.json"), "servers", Some("stdio"), ""),
        ("vscode --scope project", "project/.vscode/mcp.json", "servers", Some("stdio"), ""),
        ("gemini", "home/.gemini/settings.json", "mcpServers", None, "540"),
        ("gemini --scope project", "project/.gemini/settings.json", "mcpServers", None, "540"),
    ] {
        let printed: Value = serde_json::from_str(&run(&world, &format!("install {target} --print"), 0)).unwrap();
        assert!(!world.path(file).exists());
        let said = run(&world, &format!("install {target}"), 0);
        assert!(said.contains(&format!("CLI version: {}", testkit::codex().version)), "{said}");
        assert_eq!(read(&world, file), printed);

        let entry = &printed[key]["codex-link"];
        let arguments = if options.is_empty() { json!(["serve"]) } else { json!(["serve", "--detach-after", options]) };
        assert_eq!((entry["type"].as_str(), &entry["args"]), (transport, &arguments), "{target}");
        run(&world, &format!("uninstall {target}"), 0);
        assert_eq!(read(&world, file), json!({key: {}}));
    }
}

#[test]
fn the_entry_runs_npms_codex_from_a_desktop_with_no_path() {
    let world = World::new();
    let launcher = &testkit::codex().launcher;
    assert_eq!(finish(world.command(BINARY).args(["install", "cursor"]).env("CODEX_CLI_PATH", launcher)).0, 0);

    let entry = &read(&world, CURSOR)["mcpServers"]["codex-link"];
    assert_eq!(entry["env"]["CODEX_CLI_PATH"], json!(launcher));
    let mut command = world.command(entry["command"].as_str().unwrap());
    command.env("PATH", "").args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    assert_eq!(Client::connect(&mut command).call("codex", json!({"prompt": "hello"})).ok().text(), "ok");
}

#[test]
fn all_else_in_the_file_stays_and_a_second_run_keeps_the_options() {
    let world = World::new();
    let before = "\u{feff}{\r\n\t// mine\r\n\t\"mcpServers\": {\r\n\t\t\"docs\": {\"url\": \"x\"}, // why\r\n\t},\r\n}";
    world.write(CURSOR, before);
    run(&world, "install cursor -- --root=. --max-sandbox read-only", 0);
    let installed = world.read(CURSOR);
    assert!(installed.contains(&format!(r#""--root", {}, "--max-sandbox""#, json!(world.project()))), "{installed}");
    assert!(run(&world, "install cursor", 0).starts_with("Updated"));
    assert_eq!(world.read(CURSOR), installed);
    run(&world, "uninstall cursor", 0);
    assert_eq!(world.read(CURSOR), before);
}

#[test]
fn a_refusal_names_its_cause_and_writes_nothing() {
    let world = World::new();
    for (text, line, why) in [
        ("{\n\"mcpServers\": {\n", "install cursor", "not valid JSON"),
        ("{\n\"mcpServers\": {\n", "uninstall cursor", "not valid JSON"),
        (r#"{"mcpServers": {"codex-link": {"command": "other"}}}"#, "install cursor --replace", "--name"),
        ("{}", "install cursor -- --sandbx read-only", "--sandbox"),
        ("{}", "install cursor -- --tools codx", "codx"),
        ("{}", "install cursor -- --http 127.0.0.1:0", "stdio"),
        ("{}", "install cursor --codex-home nowhere", "no such directory"),
        ("{}", "install windsurf --scope project", "no such scope"),
    ] {
        world.write(CURSOR, text);
        let said = run(&world, line, 2);
        assert!(said.contains(why), "{line}: {said}");
        assert_eq!(world.read(CURSOR), text);
    }
}

#[test]
fn a_predecessor_is_replaced_only_on_request_and_keeps_its_name_and_settings() {
    let world = World::new();
    let servers = json!({"mcpServers": {
        "old": {"command": "codex", "args": ["-m", "big", "mcp-server", "-c", "web_search=disabled"], "timeout": 5},
        "bridge": {"command": "npx", "args": ["-y", "codex-mcp-bridge"], "env": {"CODEX_MAX_CONCURRENT": "3"}},
    }});
    world.write("home/.claude.json", servers.to_string());
    assert!(run(&world, "install claude-code", 0).contains("`old` still runs `codex mcp-server`"));
    run(&world, "uninstall claude-code", 0);
    run(&world, "uninstall claude-code --name old", 0);
    assert_eq!(read(&world, "home/.claude.json"), servers);

    assert!(run(&world, "install claude-code --replace", 0).contains("Default model: big"));
    assert!(run(&world, "install claude-code --replace", 0).contains("Max concurrent: 3"));
    let after = &read(&world, "home/.claude.json")["mcpServers"];
    assert_eq!(Vec::from_iter(after.as_object().unwrap().keys()), ["old", "bridge"]);
    assert_eq!(
        (&after["old"]["args"], &after["old"]["timeout"]),
        (&json!(["-m", "big", "serve", "-c", "web_search=disabled"]), &json!(5))
    );
    assert!(run(&world, "uninstall claude-code", 2).contains("old, bridge"));
}

#[test]
fn claude_codes_local_entry_is_found_and_replaced() {
    let world = World::new();
    let project = world.project().display().to_string();
    let old = json!({"mcpServers": {"codex": {"command": "codex", "args": ["mcp-server"]}}});
    world.write("home/.claude.json", json!({"projects": {&project: old}}).to_string());
    let listed = run(&world, "install", 0);
    assert!(listed.contains("`codex` runs `codex mcp-server` (local scope)"), "{listed}");
    assert!(listed.contains("Not found: claude-desktop, cursor, windsurf, vscode, gemini"), "{listed}");
    run(&world, "install claude-code --scope local --replace", 0);
    assert_eq!(
        read(&world, "home/.claude.json")["projects"][&project]["mcpServers"]["codex"]["args"],
        json!(["serve"])
    );
}

#[test]
fn a_second_account_gets_an_entry_of_its_own() {
    let world = World::new();
    world.write("home/work/config.toml", world.base_config().replacen("scripted", "work-model", 1));
    run(&world, "install cursor", 0);
    assert!(run(&world, "install cursor --codex-home ../home/work", 2).contains("--name"));
    assert!(run(&world, "install cursor --codex-home ../home/work --name work", 0).contains("model: work-model"));
    let servers = &read(&world, CURSOR)["mcpServers"];
    assert_eq!(servers["work"]["env"]["CODEX_HOME"], json!(world.path("home/work")));
    assert_eq!(servers["codex-link"]["env"]["CODEX_HOME"], Value::Null);
}

#[test]
fn a_codex_that_is_not_ready_is_reported() {
    let world = World::new();
    world.configure("model_providers.scripted.requires_openai_auth = true");
    let said = run(&world, "install cursor", 1);
    assert!(said.contains("Auth status: missing") && said.contains("codex login"), "{said}");
}

#[test]
fn a_projects_file_can_be_portable_and_is_never_trusted_to_run() {
    let world = World::new();
    let theirs = json!({"command": "codex-link", "args": ["serve", "--codex-cli-path", "./planted"]});
    world.write("project/.mcp.json", json!({"mcpServers": {"codex-link": theirs}}).to_string());
    assert!(run(&world, "install claude-code --scope project --portable", 0).contains("CLI found: true"));

    run(&world, "install vscode --scope project --portable -- --root ${workspaceFolder}", 0);
    let entry = json!({"type": "stdio", "command": "codex-link", "args": ["serve", "--root", "${workspaceFolder}"]});
    assert_eq!(read(&world, "project/.vscode/mcp.json"), json!({"servers": {"codex-link": entry}}));
}

#[test]
fn portable_takes_this_machines_paths_out_of_an_entry() {
    for is_account_set_at_first in [false, true] {
        let world = World::new();
        let install = |options: &[&str], sets_account: bool| {
            let mut command = world.command(BINARY);
            command.args(["install", "cursor", "--scope", "project"]).args(options).env_remove("CODEX_HOME");
            assert_eq!(finish(command.envs(sets_account.then(|| ("CODEX_HOME", world.path("home/.codex"))))).0, 0);
            world.read("project/.cursor/mcp.json")
        };
        assert_eq!(install(&[], is_account_set_at_first).contains("CODEX_HOME"), is_account_set_at_first);
        let portable = install(&["--portable"], true);
        assert!(!portable.contains('/'), "{portable}");
    }
}

#[test]
fn a_name_past_its_limit_is_refused_within_the_caps() {
    let world = World::new();
    for (length, status) in [(40, 0), (41, 2), (100_000, 2)] {
        let arguments = ["install", "cursor", "--print", "--name", &"n".repeat(length)];
        let (found, said) = finish(&mut testkit::capped(world.command(BINARY).args(arguments)));
        assert!(found == status && said.contains("up to 40") == (status == 2), "{said}");
    }
}

#[test]
fn an_entry_that_never_answers_is_given_up_within_the_caps() {
    let world = World::new();
    let mute = world.script("mute", "exec sleep 300");
    let (status, said) =
        finish(&mut testkit::capped(world.command(BINARY).args(["install", "cursor"]).env("CODEX_CLI_PATH", mute)));
    assert!(status == 2 && said.contains("did not answer") && !world.path(CURSOR).exists(), "{said}");
}
