//! Failures say what to do, and are never confused with success.

use serde_json::json;
use testkit::faults::SmallDisk;
use testkit::{Client, Step, World};

use super::{ask, command, reply, require_login, serve};

fn quota_spent() -> Step {
    Step::Fail(429, json!({"type": "usage_limit_reached", "message": "spent"}))
}

#[test]
fn a_missing_codex_says_where_we_looked() {
    let world = World::new();
    let mut client = Client::connect(command(&world, &[]).env("PATH", "/short/path"));
    assert_eq!(
        ask(&mut client, "hi").fails_with("/short/path").fails_with("CODEX_CLI_PATH")["error"]["kind"],
        "codex_missing"
    );
    client.call("ping", json!({})).fails_with("CLI found: false");

    ask(
        &mut Client::connect(
            command(&world, &[]).env("PATH", "/usr/bin:/bin").env("CODEX_CLI_PATH", &testkit::codex().program),
        ),
        "hi",
    )
    .ok();
}

#[test]
fn an_old_codex_is_refused_with_both_versions() {
    let world = World::new();
    let old = testkit::codex_version("0.147.0").program;
    ask(&mut serve(&world, &["--codex-cli-path", old.to_str().unwrap()]), "hi")
        .fails_with("0.147.0")
        .fails_with("0.153");
}

#[test]
fn a_codex_that_dies_at_the_start_is_quoted() {
    let world = World::new();
    let broken =
        world.script("broken", "yes noise | head -c 300000 >&2; printf 'libfoo is \\033[31mmissing' >&2; exit 3");
    ask(&mut serve(&world, &["--codex-cli-path", broken.to_str().unwrap()]), "hi")
        .fails_with("libfoo is missing")
        .fails_with("status: 3");
}

#[test]
fn a_request_from_codex_that_we_do_not_know_is_answered() {
    let world = World::new();
    let script = r#"echo 'not json'; echo '{"id":0,"method":"future/thing","params":{}}'; grep -m1 -e -32601 >&2"#;
    let stand_in = world.script("stand-in", script);
    ask(&mut serve(&world, &["--codex-cli-path", stand_in.to_str().unwrap()]), "hi")
        .fails_with("cannot answer `future/thing`");
}

#[test]
fn without_a_login_the_model_is_not_called() {
    let world = World::new();
    require_login(&world);
    let mut client = serve(&world, &[]);
    assert_eq!(ask(&mut client, "hi").fails_with("codex login")["error"]["kind"], "not_logged_in");
    assert!(client.call("ping", json!({})).ok().text().contains("Auth status: missing"));
    assert_eq!(world.model.requests().len(), 0);
}

#[test]
fn model_errors_keep_codexs_words_and_the_thread() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    for (step, words, kind, retryable) in [
        (Step::Fail(401, json!({"message": "bad key"})), "codex login", "unauthorized", false),
        (quota_spent(), "usage limit", "quota", false),
        (Step::Fail(500, json!({"message": "oops"})), "later", "unreachable", true),
        (Step::Fail(400, json!({"message": "no such effort"})), "no such effort", "model_error", false),
    ] {
        world.model.on(kind, [step]);
        let failed = ask(&mut client, kind).fails_with(words);
        assert_eq!(
            json!([failed["error"]["kind"], failed["error"]["layer"], failed["error"]["retryable"]]),
            json!([kind, "model", retryable])
        );
        reply(&mut client, &failed, "again").ok();
    }
}

#[test]
fn an_unreachable_model_ends_the_turn() {
    let world = World::new();
    // A bound socket that does not listen refuses connections, and nobody else can take its port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    world.configure(&format!("model_providers.scripted.base_url = 'http://{}/v1'", socket.local_addr().unwrap()));
    assert_eq!(ask(&mut serve(&world, &[]), "hi").fails_with("could not be reached")["error"]["kind"], "unreachable");
}

#[test]
fn a_retry_that_recovers_is_progress_and_a_success() {
    let world = World::new();
    world.configure("model_providers.scripted.stream_max_retries = 3");
    world.model.on("flaky", [Step::Drop, Step::Drop, Step::say("made it")]);
    let mut client = serve(&world, &[]);
    let call = client.begin_call("codex", json!({"prompt": "flaky"}));
    client.progress("Retrying");
    assert_eq!(client.finish_call(call).ok().text(), "made it");
}

#[test]
fn a_broken_config_is_located_and_a_mended_one_works_at_once() {
    let world = World::new();
    world.write("home/.codex/config.toml", "model = 'x'\nbroken here");
    let mut client = serve(&world, &[]);
    assert_eq!(ask(&mut client, "hi").fails_with("config.toml:2")["error"]["kind"], "config");
    world.configure("");
    ask(&mut client, "hi").ok();
    client.call("codex", json!({"prompt": "x", "config": {"model_verbosity": 3}})).fails_with("model_verbosity");
}

#[test]
fn a_sandbox_that_cannot_start_is_an_error_and_never_an_empty_answer() {
    let world = World::new();
    world.commit();
    world.write("project/new.txt", "x");
    let real = testkit::codex().program.parent().unwrap().join("../codex-resources/bwrap");
    let script = format!(
        "case $1 in --help|--version) exec {real:?} $1;; esac; echo 'bwrap: No permissions to create new namespace' >&2; exit 1"
    );
    let folder = world.script("bin/bwrap", &script).parent().unwrap().to_owned();
    for options in [&[][..], &["--no-deny-read"]] {
        world.model.on("", [Step::run("git diff"), Step::say("looks fine")]);
        let mut server = command(&world, options);
        server
            .env("PATH", format!("{}:/usr/bin:/bin", folder.display()))
            .env("CODEX_CLI_PATH", &testkit::codex().program);
        let failed =
            Client::connect(&mut server).call("review", json!({"mode": "uncommitted"})).fails_with("No permissions");
        assert_eq!(failed["error"]["layer"], "sandbox");
    }
}

#[test]
fn a_sandbox_that_loses_a_race_is_started_again() {
    let world = World::new();
    let real = testkit::codex().program.parent().unwrap().join("../codex-resources/bwrap");
    let armed = world.path("armed");
    let script = format!(
        "case \"$*\" in *auth.json*) /bin/rm {armed:?} 2>/dev/null && echo \"bwrap: Can't create file at x\" >&2 && exit 1;; esac; exec {real:?} \"$@\""
    );
    world.write("home/.codex/auth.json", "{}");
    let folder = world.script("bin/bwrap", &script).parent().unwrap().to_owned();
    let mut server = command(&world, &[]);
    server.env("PATH", format!("{}:/usr/bin:/bin", folder.display())).env("CODEX_CLI_PATH", &testkit::codex().program);
    let mut client = Client::connect(&mut server);

    world.write("armed", "");
    let thread = ask(&mut client, "hi").ok();
    assert!(!armed.exists());
    world.write("armed", "");
    reply(&mut client, &thread, "heron").ok();
    assert!(!armed.exists() || !testkit::codex().is_pinned(), "an older Codex starts no sandbox for a reply");
    assert_eq!(world.model.last_request().count("heron"), 1);
}

#[test]
fn a_history_that_codex_could_not_save_is_reported_and_spoils_no_session() {
    let world = World::new();
    let disk = SmallDisk::over(&world.path("home/.codex"));
    let connect = || Client::connect(&mut disk.enter(&command(&world, &[])));
    let (mut client, in_session) = (connect(), json!({"prompt": "hi", "sessionId": "work"}));
    let earlier = ask(&mut client, "heron").ok();
    disk.fill(0);
    assert!(client.call("codex", in_session.clone()).ok().all_text().contains("No space left"));
    client.close();

    disk.make_room();
    disk.set_read_only(true);
    let mut client = connect();
    ask(&mut client, "hi").fails_with("Make Codex's home writable");
    disk.set_read_only(false);
    assert!(client.call("codex", in_session).ok().all_text().contains("no earlier history"));
    reply(&mut client, &earlier, "again").ok();
    assert!(world.model.last_request().contains("heron"));
}

#[test]
fn a_result_names_the_model_that_the_provider_put_in() {
    let world = World::new();
    world.model.on("hi", [Step::As("stand-in", Box::new(Step::say("ok")))]);
    let result = ask(&mut serve(&world, &[]), "hi").ok();
    assert!(result["model"] == "stand-in" && result.all_text().contains("instead of scripted"), "{result:?}");
}

#[test]
fn the_fallback_model_finishes_the_turn_without_repeating_anything() {
    let world = World::new();
    world.model.on("heron", [Step::run("echo once >> log"), quota_spent(), Step::say("finished")]);
    let mut client = Client::connect(command(&world, &[]).env("CODEX_FALLBACK_MODEL", "spare"));
    let result = client.call("codex", json!({"prompt": "heron", "sandbox": "workspace-write"})).ok();

    let request = world.model.last_request();
    assert_eq!(
        (&request.body["model"], request.count("heron"), world.read("project/log").as_str()),
        (&json!("spare"), 1, "once\n")
    );
    assert_eq!(
        (result.text(), &result["model"], &result.0["_meta"]["fallbackUsed"]),
        ("finished", &json!("spare"), &json!(true))
    );
    assert_eq!(reply(&mut client, &result, "next").ok()["model"], "scripted");
    assert_eq!(world.model.last_request().body["model"], "scripted");

    world.commit();
    world.model.on("", [quota_spent(), Step::say("reviewed")]);
    assert_eq!(client.call("review", json!({"mode": "commit", "commit": "HEAD"})).ok().text(), "reviewed");
    assert_eq!(world.model.last_request().body["model"], "spare");
}
