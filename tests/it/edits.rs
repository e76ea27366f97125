//! Every command that edits a config, when it is killed, has no space, or runs beside another.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use testkit::faults::{SmallDisk, run_killed_at};
use testkit::{World, capped, scripted_entry, wait_until};

use crate::support::{BINARY, Files, files_below, is_new_state, said, succeed};

const CONFIG: &str = "home/.codex/config.toml";
const CURSOR: &str = "home/.cursor/mcp.json";

/// The configs, and all that we put beside them or anywhere else.
fn traces(root: &Path) -> Files {
    let mut files = files_below(root);
    files.retain(|path, _| {
        let name = path.to_string_lossy();
        name.contains("codex-link") || [CONFIG, CURSOR].contains(&&*name)
    });
    files
}

fn restore(world: &World, files: &Files) {
    for path in traces(&world.path("")).keys().map(|path| world.path("").join(path)).filter(|path| path.is_file()) {
        fs::remove_file(path).unwrap();
    }
    for (path, content) in files.iter().filter(|(path, _)| !world.path("").join(path).is_dir()) {
        world.write(path.to_str().unwrap(), content);
    }
}

fn command(world: &World, line: &str) -> Command {
    let mut command = world.command(BINARY);
    command.args(line.split(' '));
    command
}

fn with_servers() -> World {
    let world = World::new();
    let entries = ["a", "b"].map(|name| format!("[mcp_servers.{name}]\n{}", scripted_entry(&json!({}))));
    world.append_to_config(&entries.concat());
    world.write(CURSOR, "{\n  \"mcpServers\": {\n    \"docs\": {}\n  }\n}\n");
    world
}

/// Kills the command at each step in turn. Its file is always whole, and a second run leaves what one run would have.
fn finishes_after_any_kill(world: &World, line: &str, file: &str) {
    let before = traces(&world.path(""));
    succeed(&mut command(world, line));
    let (after, mut previous) = (traces(&world.path("")), Vec::new());
    for step in 1.. {
        restore(world, &before);
        if let Some(output) = run_killed_at(step, &command(world, line)) {
            assert!(output.status.success() && step > 4, "{}", said(&output));
            return;
        }
        wait_until("what it started to end", || !world.is_in_use());
        let left = traces(&world.path(""));
        assert!([&before, &after].iter().any(|whole| whole[Path::new(file)] == left[Path::new(file)]), "step {step}");
        if left != after && is_new_state(&mut previous, left) {
            succeed(&mut command(world, line));
            let finished = traces(&world.path(""));
            assert!(finished == after, "step {step}: {:#?}", finished.keys());
        }
    }
}

#[test]
fn wrap_and_unwrap_finish_after_a_kill_at_any_step() {
    let world = with_servers();
    finishes_after_any_kill(&world, "wrap a", CONFIG);
    finishes_after_any_kill(&world, "unwrap a", CONFIG);
}

#[test]
fn install_and_uninstall_finish_after_a_kill_at_any_step() {
    let world = with_servers();
    // With no Codex and no database, the trial is quick and writes nothing.
    world.write("home/.codex-link/database", "");
    finishes_after_any_kill(&world, "install cursor -- --tools listSessions --codex-cli-path /bin/false", CURSOR);
    finishes_after_any_kill(&world, "uninstall cursor", CURSOR);
}

#[test]
fn the_same_command_finishes_the_servers_that_were_not_reached() {
    let world = with_servers();
    let before = world.read(CONFIG);
    succeed(&mut command(&world, "wrap b"));
    let finished = succeed(&mut command(&world, "wrap a b"));
    assert!(finished.contains("Wrapped a") && finished.contains("`b` is already wrapped"), "{finished}");
    succeed(&mut command(&world, "unwrap a"));
    assert!(succeed(&mut command(&world, "unwrap a b")).contains("`a` is not wrapped"));
    assert_eq!(world.read(CONFIG), before);
    assert_eq!(command(&world, "unwrap a b").output().unwrap().status.code(), Some(2));
}

#[test]
fn a_config_in_another_form_is_refused_by_name() {
    let world = with_servers();
    let utf16 = Vec::from_iter("\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes));
    let bare_returns = world.read(CONFIG).replace('\n', "\r").into_bytes();
    for (file, content, line, why) in [
        (CURSOR, utf16, "install cursor", "save it as UTF-8"),
        (CONFIG, bare_returns, "unwrap a", "cannot be read as TOML"),
    ] {
        let path = world.write(file, &content);
        let refusal = said(&command(&world, line).output().unwrap());
        assert!(refusal.contains(why) && refusal.contains(file) && fs::read(path).unwrap() == content, "{refusal}");
    }
}

#[test]
fn a_token_is_whole_or_absent_after_a_kill_at_any_step() {
    let world = World::new();
    for step in 1.. {
        let _ = fs::remove_dir_all(world.path("home/.codex-link"));
        if let Some(output) = run_killed_at(step, &command(&world, "token add ci")) {
            assert!(output.stdout.starts_with(b"cxl_") && step > 10, "{}", said(&output));
            break;
        }
        let again = said(&command(&world, "token add ci").output().unwrap());
        assert!(again.starts_with("cxl_") || again.contains("remove it first"), "step {step}: {again}");
        assert_eq!(fs::read_dir(world.path("home/.codex-link/database/servers")).unwrap().count(), 1);
    }
}

#[test]
fn a_token_that_cannot_be_printed_is_not_added() {
    let world = World::new();
    let output = command(&world, "token add ci").stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert!(said(&output).contains("was not added"), "{}", said(&output));
    succeed(&mut command(&world, "token add ci"));
}

#[test]
fn a_full_or_read_only_disk_is_named_and_changes_no_config() {
    for (folder, file, lines) in [
        ("home/.cursor", CURSOR, &["install cursor -- --tools listSessions", "uninstall cursor"][..]),
        ("project/.codex", "project/.codex/config.toml", &["wrap c", "unwrap c"]),
        ("home/.codex-link", CONFIG, &["wrap a", "token add ci"]),
    ] {
        let world = with_servers();
        world.write(
            CONFIG,
            world.read(CONFIG) + &format!("[projects.{}]\ntrust_level = 'trusted'\n", json!(world.project())),
        );
        world.write("project/.codex/config.toml", format!("[mcp_servers.c]\n{}", scripted_entry(&json!({}))));
        let disk = SmallDisk::over(&world.path(folder));
        let config = || fs::read(disk.inside(&world.path(file))).unwrap();
        for line in lines {
            let before = config();
            let refused = |causes: &[&str]| {
                let output = disk.enter(&command(&world, line)).output().unwrap();
                let is_clear =
                    causes.iter().any(|cause| said(&output).contains(cause)) && said(&output).contains(folder);
                assert!(output.status.code() == Some(2) && is_clear && config() == before, "{line}: {}", said(&output));
                let left = files_below(&disk.inside(&world.path(folder))).into_keys();
                assert_eq!(left.filter(|path| path.to_string_lossy().contains("codex-link-")).count(), 0, "{line}");
            };
            disk.set_read_only(true);
            refused(&["Read-only"]);
            disk.set_read_only(false);
            disk.fill(0);
            refused(&["No space left", "free space"]);
            disk.make_room();
            succeed(&mut disk.enter(&command(&world, line)));
        }
    }
}

#[test]
fn edits_at_the_same_time_lose_nothing() {
    let world = with_servers();
    let before = [CONFIG, CURSOR].map(|file| world.read(file));
    let together = |lines: &[&str]| {
        let start = |line: &&str| command(&world, line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        for child in Vec::from_iter(lines.iter().map(start)) {
            let output = child.wait_with_output().unwrap();
            let was_second = ["changed meanwhile", "already wrapped"].iter().any(|why| said(&output).contains(why));
            assert!(output.status.success() || was_second && said(&output).contains("`a`"), "{}", said(&output));
        }
    };
    let install = |name| format!("install cursor --name {name} -- --tools listSessions");
    together(&["wrap a", "wrap b", "wrap a", &install("x"), &install("y")]);
    assert_eq!(world.read(CONFIG).matches(r#""guard""#).count(), 2, "{}", world.read(CONFIG));
    for name in ["a", "b"] {
        assert!(world.read("home/.codex/codex-link.toml").contains(&format!("[servers.{name}.tools]")));
    }
    assert_eq!(world.read(CURSOR).matches(r#""serve""#).count(), 2);

    together(&["unwrap a", "unwrap b", "uninstall cursor --name x", "uninstall cursor --name y"]);
    let parsed = |text: &str| toml_edit::de::from_str::<Value>(text).unwrap();
    assert_eq!((parsed(&world.read(CONFIG)), &world.read(CURSOR)), (parsed(&before[0]), &before[1]));
}

#[test]
fn a_huge_client_config_is_edited_or_refused_within_the_caps() {
    let world = World::new();
    let history = r#"{"display": "a prompt", "pastedContents": {}, "at": [1, 2, 3]},"#.repeat(130_000);
    let before = format!("{{\"history\": [{history}0],\n  \"mcpServers\": {{\n    \"docs\": {{}}\n  }}\n}}");
    let path = world.write(
        CURSOR,
        before.replace("{}\n", "{},\n    \"ours\": {\"command\": \"codex-link\", \"args\": [\"serve\"]}\n"),
    );
    succeed(&mut capped(&command(&world, "uninstall cursor")));
    assert!(world.read(CURSOR) == before);

    fs::File::create(&path).unwrap().set_len(1 << 40).unwrap();
    assert!(said(&capped(&command(&world, "install cursor")).output().unwrap()).contains("too large"));
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink("/dev/zero", &path).unwrap();
    assert!(said(&capped(&command(&world, "install cursor")).output().unwrap()).contains("not a regular file"));
}
