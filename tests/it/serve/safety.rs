//! The defaults that only the operator can loosen.

use serde_json::json;
use testkit::{Client, Step, World, scripted_entry, scripted_log, wait_until};

use super::{ask, command, require_login, serve, shell};
use crate::support::BINARY;

#[test]
fn the_sandbox_has_a_ceiling_in_every_spelling() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    client.call("codex", json!({"prompt": "x", "sandbox": "danger-full-access"})).fails_with("--max-sandbox");
    client
        .call("codex", json!({"prompt": "x", "config": {"sandbox_mode": "danger-full-access"}}))
        .fails_with("--max-sandbox");
    for config in [
        json!({"notify": ["touch", "x"]}),
        json!({"mcp_servers.x.command": "touch"}),
        json!({"permissions": {"a": {"extends": "b"}}}),
    ] {
        client.call("codex", json!({"prompt": "x", "config": config})).fails_with("--allow-config");
    }
    assert_eq!(world.model.requests().len(), 0);
    serve(&world, &["--allow-config", "web_search"])
        .call("codex", json!({"prompt": "x", "config": {"web_search": "live"}}))
        .ok();
}

#[test]
fn directories_are_checked_after_links_are_resolved() {
    let world = World::new();
    world.write("home/.ssh/key", "");
    std::os::unix::fs::symlink(world.path("home"), world.path("project/link")).unwrap();
    let mut client = serve(&world, &[]);
    for cwd in ["/", "../home", "link", "link/.ssh", "link/.codex", ".."] {
        client
            .call("codex", json!({"prompt": "x", "cwd": cwd, "sandbox": "workspace-write"}))
            .fails_with("may not write");
    }
    client.call("codex", json!({"prompt": "x", "cwd": "missing"})).fails_with("does not exist");
    let at_home = client.call("codex", json!({"prompt": "x", "cwd": "link"})).ok();
    client
        .call("codex-reply", json!({"prompt": "x", "threadId": at_home["threadId"], "sandbox": "full-auto"}))
        .fails_with("may not write");

    let mut rooted = serve(&world, &["--root", "~/../project"]);
    for cwd in ["..", "link", "/missing", "../missing"] {
        rooted.call("codex", json!({"prompt": "x", "cwd": cwd})).fails_with("--root");
    }
    rooted.call("codex-reply", json!({"prompt": "x", "threadId": at_home["threadId"]})).fails_with("--root");
}

#[test]
fn commands_cannot_read_what_is_private_but_skills_work() {
    let world = World::new();
    world.configure(
        "default_permissions = 'mine'\n[permissions.mine]\nextends = ':workspace'\nfilesystem = { '~/diary' = 'deny' }",
    );
    for file in [".codex/.credentials.json", ".codex/history.jsonl", ".codex/work.config.toml", "diary", "extra/file"] {
        world.write(&format!("home/{file}"), "# HIDDEN");
    }
    world.write("home/.codex/auth.json", r#"{"note": "HIDDEN"}"#);
    world.write("home/.codex/skills/a/SKILL.md", "---\nname: a\ndescription: d\n---\nSKILL-BODY");
    let mut client = serve(&world, &["--deny-read", "~/extra"]);
    ask(&mut client, "another thread's HIDDEN prompt").ok();

    let script = "grep -rals 'HID[D]EN' ~; cat ~/.codex/config.toml ~/.codex/skills/a/SKILL.md";
    for sandbox in ["read-only", "workspace-write"] {
        let seen = shell(&world, &mut client, "codex", json!({"sandbox": sandbox}), script);
        let found: Vec<_> =
            seen.text().lines().filter(|line| line.starts_with('/') || line.contains("model_provider")).collect();
        assert!(found.is_empty() && seen.text().contains("SKILL-BODY"), "{}", seen.text());
    }
    let open = shell(&world, &mut serve(&world, &["--no-deny-read"]), "codex", json!({}), script);
    assert!(open.text().contains("auth.json") && !open.text().contains("home/diary"), "{}", open.text());
}

#[test]
fn the_users_key_stores_are_unreadable_unless_the_operator_opens_them() {
    let world = World::new();
    for (file, text) in [
        (".ssh/id_ed25519", "OF-SSH"),
        (".netrc", "OF-NETRC"),
        (".claude.json.backup.1767225600000", "OF-CLAUDE"),
        (".claude/backups/.claude.json.backup.1", "OF-CLAUDE"),
        (".npmrc", "OF-NPM"),
        ("dotfiles/aws/credentials", "OF-AWS"),
        (".ssh/known_hosts", "OF-HOSTS"),
    ] {
        world.write(&format!("home/{file}"), text);
    }
    std::os::unix::fs::symlink("dotfiles/aws", world.path("home/.aws")).unwrap();
    std::os::unix::fs::symlink("/dev/null", world.path("home/.pgpass")).unwrap();
    let readable = |options: &[&str]| {
        let script = "cd; cat /dev/null && cat .ssh/* .netrc .npmrc dotfiles/aws/* .claude.* .claude/*/.c*";
        let seen = shell(&world, &mut serve(&world, options), "codex", json!({}), script);
        assert!(seen.text().contains("OF-NPM"), "{seen:?}");
        let texts = ["OF-SSH", "OF-NETRC", "OF-NPM", "OF-AWS", "OF-HOSTS", "OF-CLAUDE"];
        Vec::from_iter(texts.into_iter().filter(|text| seen.text().contains(text)))
    };
    assert_eq!(readable(&[]), ["OF-NPM"]);
    assert_eq!(
        readable(&["--allow-read", "~/.ssh", "--allow-read", "~/.aws"]),
        ["OF-SSH", "OF-NPM", "OF-AWS", "OF-HOSTS"]
    );
    assert_eq!(readable(&["--allow-read", "~/.ssh/known_hosts"]), ["OF-NPM", "OF-HOSTS"]);

    let attached = serve(&world, &[]).call("codex", json!({"prompt": "x", "cwd": "../home", "files": [".netrc"]})).ok();
    assert!(attached.all_text().contains("unreadable") && !world.model.last_request().contains("OF-NETRC"));
}

#[test]
fn a_project_is_never_trusted_by_us() {
    let world = World::new();
    let marker = world.path("marker");
    world.write(
        "project/.codex/config.toml",
        format!("[mcp_servers.x]\nrequired = true\ncommand = 'touch'\nargs = [{marker:?}]"),
    );
    world.commit();
    let config = world.read("home/.codex/config.toml");
    let mut client =
        Client::connect(command(&world, &["--max-sandbox", "danger-full-access"]).env("CODEX_MCP_SERVERS", "inherit"));
    for sandbox in ["workspace-write", "danger-full-access"] {
        shell(&world, &mut client, "codex", json!({"sandbox": sandbox}), &format!("touch {sandbox}"));
        assert!(world.project().join(sandbox).exists());
    }
    client.call("mcpStatus", json!({})).ok();
    assert!(!marker.exists() && world.read("home/.codex/config.toml") == config);
}

#[test]
fn commands_get_what_builds_need_and_no_key() {
    for policy in ["exclude = ['JAVA_*']", "filters = { 'JAVA_*' = 'exclude' }"] {
        let world = World::new();
        world
            .configure(&format!("model_providers.scripted.env_key = 'PROVIDER'\n[shell_environment_policy]\n{policy}"));
        let variables = ["CHAT_BOT_TOKEN", "PROVIDER", "OPENAI_API_KEY", "JAVA_HOME", "CARGO_HOME", "WANTED"];
        let mut server = command(&world, &["--pass-env", "WANTED", "--no-redact"]);
        let mut client = Client::connect(server.envs(variables.map(|name| (name, format!("value-of-{name}")))));
        let seen = shell(&world, &mut client, "codex", json!({}), "env; cat /proc/*/environ");

        let visible: Vec<_> =
            variables.into_iter().filter(|name| seen.text().contains(&format!("value-of-{name}"))).collect();
        assert_eq!(visible, ["CARGO_HOME", "WANTED"]);
        assert_eq!(world.model.last_request().authorization.unwrap(), "Bearer value-of-PROVIDER");
        assert!(!world.holds("home", "value-of-PROVIDER"));
    }
}

#[test]
fn the_key_that_is_used_follows_codex_exec_and_is_never_stored() {
    let world = World::new();
    require_login(&world);
    let key_used = |client: &mut Client| {
        ask(client, "hi").ok();
        world.model.last_request().authorization.unwrap()
    };
    let log_in = |key: &str| world.write("home/.codex/auth.json", json!({"OPENAI_API_KEY": key}).to_string());

    let mut client = Client::connect(command(&world, &[]).env("OPENAI_API_KEY", "fallback-1"));
    assert_eq!(key_used(&mut client), "Bearer fallback-1");
    log_in("stored-1");
    assert_eq!(key_used(&mut client), "Bearer stored-1");
    log_in("stored-2");
    assert_eq!(key_used(&mut client), "Bearer stored-2");

    assert_eq!(
        key_used(&mut Client::connect(command(&world, &[]).env("CODEX_API_KEY", "override-1"))),
        "Bearer override-1"
    );
    assert!(
        world.holds("home", "stored-2") && !world.holds("home", "fallback-1") && !world.holds("home", "override-1")
    );
}

#[test]
fn the_users_mcp_servers_are_off_unless_required_or_named() {
    let inline = "{ plain = { enabled = false } }";
    for (setting, expected) in [
        ("", &["needed"][..]),
        ("a.b, nope", &["a.b", "needed"]),
        ("inherit", &["a.b", "needed", "plain"]),
        (inline, &["a.b", "needed"]),
    ] {
        let world = World::new();
        let entry = |name: &str, extra: &str| {
            format!("[mcp_servers.{name:?}]\n{extra}\n{}", scripted_entry(&json!({"log": world.path(name)})))
        };
        world.append_to_config(&[entry("a.b", ""), entry("needed", "required = true"), entry("plain", "")].concat());
        let result = ask(&mut Client::connect(command(&world, &[]).env("CODEX_MCP_SERVERS", setting)), "hi").ok();

        let started = || {
            Vec::from_iter(
                ["a.b", "needed", "plain"].into_iter().filter(|name| !scripted_log(&world.path(name)).is_empty()),
            )
        };
        wait_until("the servers to start", || started().len() >= expected.len());
        assert_eq!(started(), expected, "{setting}");
        assert_eq!(result.all_text().contains("`nope`"), setting.contains("nope"));
    }
}

#[test]
fn codex_is_never_offered_ourselves() {
    let world = World::new();
    let script = world.write("disguise.sh", format!("touch disguised; exec {BINARY} serve"));
    let entries = format!(
        "[mcp_servers.direct]\nrequired = true\ncommand = {BINARY:?}\nargs = ['serve']\n\
         [mcp_servers.disguised]\nrequired = true\ncommand = 'sh'\nargs = [{script:?}]\n"
    );
    world.append_to_config(&entries);
    ask(&mut Client::connect(command(&world, &[]).env("CODEX_MCP_SERVERS", "inherit")), "hi").ok();
    let request = world.model.last_request();
    assert!(
        world.path("project/disguised").exists()
            && !request.contains("mcp__direct")
            && !request.contains("codex_reply")
    );
}

#[test]
fn the_network_is_off_unless_the_user_or_the_operator_opens_it() {
    let world = World::new();
    let is_online = |options: &[&str], arguments| {
        let script = format!("bash -c 'echo > /dev/tcp/{}' && echo ONLINE", world.model.url()[7..].replace(':', "/"));
        shell(&world, &mut serve(&world, options), "codex", arguments, &script).text().contains("ONLINE")
    };
    assert!(!is_online(&[], json!({"sandbox": "workspace-write"})));
    assert!(is_online(&["--network"], json!({})) && is_online(&["--network"], json!({"sandbox": "workspace-write"})));
    world.configure("sandbox_workspace_write.network_access = true");
    assert!(is_online(&[], json!({"sandbox": "workspace-write"})));
    assert!(!is_online(
        &[],
        json!({"sandbox": "workspace-write", "config": {"sandbox_workspace_write.network_access": false}})
    ));
}

#[test]
fn a_profile_is_laid_over_the_config_however_it_was_saved() {
    let world = World::new();
    world.write(
        "home/.codex/work.config.toml",
        "\u{feff}# mine\r\nmodel   = 'from-profile'\r\nsandbox_mode = 'danger-full-access'\r\n",
    );
    let result = ask(&mut serve(&world, &["--profile", "work"]), "hi").ok();
    assert_eq!((&result["model"], &result["sandbox"]), (&json!("from-profile"), &json!("read-only")));
}

#[test]
fn secrets_are_masked_in_answers_progress_and_what_is_stored() {
    let world = World::new();
    world.append_to_config("[mcp_servers.w]\ncommand = 'w'\nargs = ['--api-key', 'dummy-3']\nenv = { WAREHOUSE = 'dummy-2', MODE = 'read-only', PGHOST = '127.0.0.1', AWS_REGION = 'us-east-1' }",
    );
    let text = "dummy-1 dummy-2 dummy-3 ghp_q8Zr3LmX0vTb7YcK2nWd5HsJ9pFg4AeU read-only 127.0.0.1 us-east-1";
    world.model.on("dummy-1", [Step::run(format!("true {text}")), Step::say(text)]);
    let mut client = Client::connect(command(&world, &[]).env("CHAT_BOT_TOKEN", "dummy-1"));
    let call = client.begin_call("codex", json!({"prompt": "say dummy-1"}));

    let masked = "[REDACTED] [REDACTED] [REDACTED] [REDACTED] read-only 127.0.0.1 us-east-1";
    client.progress(&format!("Running: true {masked}"));
    assert_eq!(client.finish_call(call).ok().text(), masked);
    assert!(!world.holds("home/.codex-link", "dummy-|ghp_"));

    world.model.on("plain", [Step::say(text)]);
    assert_eq!(ask(&mut serve(&world, &["--no-redact"]), "plain").text(), text);
}

#[test]
fn commands_get_the_users_shell_profile_under_the_denial() {
    let world = World::new();
    for file in [".profile", ".zprofile"] {
        world.write(&format!("home/{file}"), "export FROM_PROFILE=heron");
    }
    // The first gives Codex time to take its snapshot of the shell, if it takes one.
    let echo = Step::call("exec_command", json!({"cmd": "echo $FROM_PROFILE"}));
    world.model.on("echo", [Step::run("sleep 1"), echo, Step::say_output()]);
    let answer = ask(&mut serve(&world, &[]), "echo").ok();
    assert!(answer.text().contains("heron"), "{answer:?}");
}
