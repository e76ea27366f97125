//! Many clients, and many calls.

use serde_json::json;
use testkit::{Client, HttpServe, Process, Step, World, descendants};

use super::{command, serve};
use crate::measure::{compare, time};

pub const TOKEN: &str = "a-token-for-the-benchmark";

pub fn http() {
    let world = World::new();
    let server = HttpServe::start(command(&world, &["--root", "."]).env("CODEX_LINK_TOKEN", TOKEN));
    let mut stdio = Client::connect_as(&mut command(&world, &[]), testkit::NEW_REVISION, json!({}));
    compare(
        "`listSessions`",
        1001,
        &mut [
            ("stdio", &mut || time(|| stdio.call("listSessions", json!({})).ok())),
            ("HTTP", &mut || time(|| server.call(TOKEN, "listSessions", json!({})).ok())),
        ],
    );

    world.model.on("client", (0..100).map(|_| Step::with(|request| Step::say(request.prompt()))));
    let ask = |prompt: String| assert_eq!(server.call(TOKEN, "codex", json!({"prompt": prompt})).ok().text(), prompt);
    let took = time(|| {
        std::thread::scope(|scope| {
            (0..100).for_each(|number| drop(scope.spawn(move || ask(format!("client {number}")))))
        });
    });
    println!(
        "\n100 clients at once, each given its own answer: {took:.1?}, {:.1} MB at most",
        server.process().megabytes("VmHWM:")
    );
}

/// Linux only, for its count of descriptors.
pub fn soak() {
    let world = World::new();
    world.write("project/a.txt", "a");
    world.commit();
    let mut client = serve(&world, &[]);
    let server = client.process();
    println!("\ncalls   our MB  our files  Codex MB  Codex files  processes");
    for round in 1..=200 {
        world.model.on("run", [Step::run("date > a.txt")]);
        world.model.on("stall", [Step::Stall("x".into())]);
        let thread = client.call("codex", json!({"prompt": "run", "sandbox": "workspace-write"})).ok();
        client.call("codex-reply", json!({"prompt": "hi", "threadId": thread["threadId"]})).ok();
        let job = client.call("codex", json!({"prompt": "stall", "background": true})).ok();
        client.call("wait", json!({"jobId": job["jobId"], "timeout": 100})).ok();
        assert_eq!(client.call("cancel", json!({"jobId": job["jobId"]}))["status"], "interrupted");
        client.call("query", json!({"prompt": "hi"})).ok();
        client.call("review", json!({"mode": "uncommitted"})).ok();
        client.call("ping", json!({})).ok();
        client.call("listSessions", json!({})).ok();
        client.call("codex", json!({"promt": "x"})).fails_with("prompt");
        world.model.take_requests();
        if round % 40 == 0 {
            let below = descendants(server.id);
            let codex = below.iter().find(|process| process.command.ends_with("app-server")).unwrap();
            let columns = |process: &Process| {
                format!("{:>8.1} {:>10}", process.resident_kib as f64 / 1024.0, process.open_files())
            };
            println!("{:>5} {}  {}  {:>11}", round * 10, columns(&client.process()), columns(codex), below.len());
        }
    }
}
