//! `files`, `review`, `search`, `query`, `structured`, `ping` and `mcpStatus`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testkit::{Client, Step, World, scripted_entry};

use super::{CODE_MODE_MODEL, PATCHING_MODEL, command, reply, serve};
use crate::support::BINARY;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[test]
fn a_code_mode_model_runs_commands_under_the_same_limits() {
    let world = World::new();
    world.write("home/.codex/auth.json", r#"{"note": "HIDDEN"}"#);
    let script =
        "text((await tools.exec_command({cmd: 'echo made > out.txt; cat ~/.codex/auth.json', login: false})).output)";
    world.model.on("work", [Step::freeform("exec", script), Step::say_output()]);
    let result = serve(&world, &[])
        .call("codex", json!({"prompt": "work", "model": CODE_MODE_MODEL, "sandbox": "full-auto"}))
        .ok();
    assert!(result.text().contains("auth.json") && !result.text().contains("HIDDEN"), "{}", result.text());
    assert_eq!(world.read("project/out.txt"), "made\n");
}

#[test]
fn files_are_attached_or_skipped_with_their_reason() {
    let world = World::new();
    world.write("project/src/a.txt", "\u{feff}one\r\ntwo\r\nthree\r\n");
    world.write("project/wide.txt", [0xff, 0xfe, b'w', 0, b'i', 0, b'd', 0, b'e', 0]);
    world.write("project/dot.PNG", BASE64_STANDARD.decode(PIXEL).unwrap());
    world.write("project/fake.png", "text");
    world.write("project/big.txt", "x".repeat(1_000_001));
    world.write("project/secret.txt", "HIDDEN");
    std::os::unix::fs::symlink(world.write("outside.txt", "HIDDEN"), world.path("project/link.txt")).unwrap();
    let skipped = [
        ("missing.txt", "not found"),
        ("link.txt", "outside"),
        ("../outside.txt", "outside"),
        ("secret.txt", "unreadable"),
        ("big.txt", "too large"),
        ("fake.png", "not an image"),
        ("src", "not a regular file"),
        ("src/a.txt:3-2", "invalid line range"),
    ];
    let files: Vec<_> =
        ["src\\a.txt:2-9", "wide.txt", "dot.PNG:1-2"].into_iter().chain(skipped.map(|(file, _)| file)).collect();
    let mut client = serve(&world, &["--deny-read", "secret.txt"]);
    let result = client
        .call("codex", json!({"prompt": "look", "files": files, "model": PATCHING_MODEL, "maxResponseLength": 50}))
        .ok();

    let request = world.model.last_request();
    let expected = "look\n\nKeep your answer under 50 words.\n\n--- src/a.txt:2-3 (2 of 3 lines) ---\ntwo\nthree\n\n--- wide.txt ---\nwide";
    assert_eq!(request.prompt(), expected);
    assert!(request.contains("input_image") && !request.contains("HIDDEN"));
    for (file, reason) in skipped {
        assert!(result.all_text().contains(&format!("{file} ({reason}")), "{}", result.all_text());
    }
    client.call("codex", json!({"prompt": "x", "files": vec!["a"; 21]})).fails_with("limit is 20");
    let at_home = client.call("codex", json!({"prompt": "x", "cwd": "../home", "files": [".codex/config.toml"]})).ok();
    assert!(at_home.all_text().contains("unreadable"));
}

#[test]
fn a_review_uses_target_effort_and_instructions_and_returns_findings() {
    let world = World::new();
    world.commit();
    world.git(&["worktree", "add", "--quiet", "-b", "feature", "../linked"]);
    world.write("linked/lock.rs", "fn main() {}\n");
    let location = json!({"absolute_file_path": "/a b/lock.rs", "line_range": {"start": 3, "end": 4}});
    let finding = json!({"title": "[P1] Held — too long", "body": "one\n\ntwo", "confidence_score": 0.9, "priority": 1, "code_location": location});
    let verdict = json!({"findings": [finding], "overall_correctness": "patch is incorrect", "overall_explanation": "Risky.", "overall_confidence_score": 0.5});
    world.model.on("", [Step::run("touch written; cat lock.rs"), Step::say(verdict.to_string())]);
    let mut client = serve(&world, &["--sandbox", "workspace-write"]);
    let arguments = json!({
        "mode": "base", "base": "main", "workingDirectory": "../linked",
        "instructions": "look at locking", "model": PATCHING_MODEL, "reasoningEffort": "high",
    });
    let review = client.call("review", arguments).ok();

    let request = world.model.last_request();
    assert!(
        request.prompt().contains("main")
            && request.contains("look at locking")
            && request.body["reasoning"]["effort"] == "high"
    );
    let expected = json!({"priority": 1, "title": "Held — too long", "body": "one\n\ntwo", "path": "/a b/lock.rs", "startLine": 3, "endLine": 4});
    assert_eq!(review["findings"], json!([expected]));
    assert!(review.text().starts_with("Risky.") && !world.path("linked/written").exists());
    assert!(review.0["_meta"]["mode"] == "base" && review.0["_meta"]["commands"][0].to_string().contains("fn main"));
    reply(&mut client, &review, "explain").ok();
    assert!(world.model.last_request().contains("too long"));
}

#[test]
fn a_review_checks_the_repository_before_calling_the_model() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    client.call("review", json!({"mode": "base", "base": "main"})).fails_with("not in a git repository");
    world.write("project/a.txt", "a");
    world.commit();
    world.commit();
    world.write("project/a.txt", "a");
    client.call("review", json!({"mode": "base", "base": "mian"})).fails_with("Did you mean `main`?");
    client.call("review", json!({"mode": "commit", "commit": "--all"})).fails_with("no branch or commit");
    for arguments in [
        json!({"mode": "uncommitted"}),
        json!({"mode": "base", "base": "main"}),
        json!({"mode": "commit", "commit": "HEAD"}),
    ] {
        let review = client.call("review", arguments).ok();
        assert!(review.text().starts_with("Nothing to review") && review["findings"] == json!([]), "{review:?}");
    }
    assert_eq!(world.model.requests().len(), 0);

    // Codex is given the target, not the files, however many there are.
    (0..500).for_each(|number| drop(world.write(&format!("project/{number}.txt"), "x".repeat(20_000))));
    client.call("review", json!({"mode": "uncommitted"})).ok();
    assert!(world.model.last_request().bytes < 100_000);
}

#[test]
fn search_is_live_and_returns_its_sources() {
    let world = World::new();
    let opened = json!({"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "open_page", "url": "https://b.example/"}});
    let Step::Items(said) = Step::say("See [this](https://a.example/x).") else { unreachable!() };
    world.model.on("news", [Step::Items([vec![opened], said].concat())]);
    let mut client = serve(&world, &[]);
    let found = client.call("search", json!({"query": "news", "model": PATCHING_MODEL})).ok();
    assert_eq!(found["sources"], json!(["https://a.example/x", "https://b.example/"]));
    assert!(world.model.last_request().contains(r#""external_web_access":true"#));

    reply(&mut client, &found, "more").ok();
    assert!(!world.model.last_request().contains(r#""external_web_access":true"#));
}

#[test]
fn a_code_mode_model_searches_and_reviews_and_an_answer_without_a_search_says_so() {
    let world = World::new();
    world.configure("model_providers.scripted.supports_standalone_web_search = true");
    world.model.on("news", [Step::freeform("exec", "text(await tools.web__run({search_query: [{q: 'news'}]}))")]);
    let mut client = serve(&world, &["--default-model", CODE_MODE_MODEL]);
    let found = client.call("search", json!({"query": "news"})).ok();
    assert_eq!((&found["sources"], &found["warnings"]), (&json!(["https://found.example/"]), &Value::Null));
    assert!(client.call("search", json!({"query": "from memory"})).ok().all_text().contains("did not search the web"));

    world.write("project/a.txt", "CONTENT");
    world.commit();
    world.model.on(
        "",
        [
            Step::freeform("exec", "text((await tools.exec_command({cmd: 'git show', login: false})).output)"),
            Step::say_output(),
        ],
    );
    assert!(client.call("review", json!({"mode": "commit", "commit": "HEAD"})).ok().text().contains("+CONTENT"));
}

#[test]
fn a_query_is_small_has_nothing_to_work_with_and_is_not_kept() {
    let world = World::new();
    world.write("project/AGENTS.md", "PROJECT-RULES");
    world.append_to_config(&format!(
        "[mcp_servers.needed]\nrequired = true\n{}",
        scripted_entry(&json!({"log": world.path("started")}))
    ));
    let mut client = serve(&world, &["--strict-config"]);
    for (model, most_bytes) in [("scripted", 4_000), (PATCHING_MODEL, 5_000), (CODE_MODE_MODEL, 16_000)] {
        world.model.on("QUESTION", [Step::run("touch ran; echo RAN$?"), Step::say_output()]);
        let answer = client.call("query", json!({"prompt": "QUESTION", "context": "BACKGROUND", "model": model})).ok();
        let request = world.model.take_requests().remove(0);
        assert!(
            request.bytes < most_bytes && request.contains("BACKGROUND") && !request.contains("PROJECT-RULES"),
            "{}",
            request.body
        );
        assert!(!answer.text().contains("RAN") && answer["threadId"].is_null());
    }
    assert_eq!(client.call("listSessions", json!({})).ok()["sessions"], json!([]));
    client.close();
    assert!(!world.path("started").exists());
    assert!(!world.holds("home/.codex", "QUESTION"));
}

#[test]
fn a_structured_answer_is_validated_and_repaired_once() {
    let world = World::new();
    let strict = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": false});
    let loose = json!({"type": "array", "items": {"type": "integer"}});
    let mut client = serve(&world, &[]);

    world.model.on("count", [Step::say(r#"{"n": "two"}"#)]);
    world.model.on("/n: the value is not", [Step::say(r#"{"n": 2}"#)]);
    let repaired =
        client.call("structured", json!({"prompt": "count", "schema": strict, "model": CODE_MODE_MODEL})).ok();
    assert_eq!((repaired.text(), &repaired["data"]), (r#"{"n": 2}"#, &json!({"n": 2})));
    assert!(world.model.take_requests().iter().all(|request| request.body["text"]["format"]["schema"] == strict));

    let long = Value::from_iter(0..20_000);
    world.model.on("list", [Step::say(format!("Here:\n```json\n{long}\n```"))]);
    let fenced = client.call("structured", json!({"prompt": "list", "schema": loose.to_string()})).ok();
    assert!(serde_json::from_str::<Value>(fenced.text()).unwrap() == long && fenced["nextOffset"].is_null());
    let request = world.model.take_requests().remove(0);
    assert!(request.body["text"]["format"].is_null() && request.prompt().contains(&loose.to_string()));

    world.model.on("", [Step::say("[1.5]"), Step::say("[1, true]")]);
    let failed = client
        .call("structured", json!({"prompt": "again", "schema": loose}))
        .fails_with("Schema validation failed. Errors: /1:");
    assert_eq!((failed.text(), world.model.take_requests().len()), ("[1, true]", 2));

    let file = format!("file://{}", world.write("other.json", "{}").display());
    for schema in [
        json!("{"),
        json!({"type": "nope"}),
        json!({"$ref": format!("{}/x", world.model.url())}),
        json!({"$ref": file}),
    ] {
        client.call("structured", json!({"prompt": "x", "schema": schema})).fails_with("`schema`");
    }
    assert_eq!(world.model.requests().len(), 0);
}

#[test]
fn ping_reports_what_codex_knows() {
    let world = World::new();
    let mut client =
        Client::connect(command(&world, &[]).env("CODEX_DEFAULT_MODEL", "chosen").env("CODEX_FALLBACK_MODEL", "none"));
    assert_eq!(super::ask(&mut client, "hi").ok()["model"], "chosen");
    let ping = client.call("ping", json!({})).ok();
    let version = format!("CLI version: {}", testkit::codex().version);
    for line in [
        &version,
        "Auth status: ok",
        "Default model: chosen",
        "Fallback model: none",
        PATCHING_MODEL,
        "12% used",
        "Queue depth: 0",
    ] {
        assert!(ping.text().contains(line), "{line} in {}", ping.text());
    }
    assert_eq!(ping["rateLimits"]["primary"]["usedPercent"], 12.0);
}

#[test]
fn a_hung_mcp_server_costs_only_its_own_row() {
    let world = World::new();
    let entries = [
        format!(
            "[mcp_servers.good]\nenv_vars = ['NEEDED']\n{}",
            scripted_entry(&json!({"tools": ["a", "b"], "needsEnv": "NEEDED"}))
        ),
        format!("[mcp_servers.hung]\n{}", scripted_entry(&json!({"mute": true}))),
        format!("[mcp_servers.off]\nenabled = false\n{}", scripted_entry(&json!({}))),
        format!("[mcp_servers.ourselves]\ncommand = {BINARY:?}\nargs = ['serve']\n"),
        "[mcp_servers.typo]\nrequired = true\ncommand = 'no-such-program'\n".to_owned(),
    ];
    world.append_to_config(&entries.concat());
    let mut client = Client::connect(command(&world, &[]).env("NEEDED", "1"));
    let call = client.begin_call("mcpStatus", json!({"diagnostics": true, "timeout": 8000}));
    client.call("query", json!({"prompt": "meanwhile"})).ok();
    let status = client.finish_call(call).ok();

    let rows = status["servers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["name"], row["state"], row["origin"], row["toolCount"]]));
    let expected = json!([
        ["good", "initialized", "configured", 2],
        ["hung", "unknown", "configured", 0],
        ["off", "unknown", "configuredButUnreported", 0],
        ["ourselves", "unknown", "configuredButUnreported", 0],
        ["typo", "failed", "configured", 0],
    ]);
    assert_eq!(Value::from_iter(rows), expected);
    let points_to_check = !testkit::codex().is_pinned() && status.text().contains("`codex-link check` shows why");
    assert!(
        (status.text().contains("No such file") || points_to_check) && status.0["_meta"]["incomplete"] == true,
        "{}",
        status.text()
    );
    let server = client.process();
    testkit::wait_until("the servers to end", || {
        testkit::descendants(server.id).iter().all(|process| !process.command.contains("scripted-server"))
    });
}
