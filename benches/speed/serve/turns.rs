//! One call at a time, beside the floor, `codex exec` and a peer.

use std::time::Duration;

use serde_json::json;
use testkit::{Client, Step, World, descendants};

use super::floor::Floor;
use super::{call, command, megabytes, serve, settled};
use crate::measure::{compare, time};

const ROUNDS: usize = 60;
const PEER: &str = "codex-mcp-server@1.4.10";
/// Four ordinary servers, started as users' are, by Node.
const SERVERS: [&str; 4] = ["filesystem", "memory", "everything", "sequential-thinking"];

fn exec(world: &World, options: &[&str]) -> Duration {
    settled(|| world.run_codex(&[&["exec", "--json", "--skip-git-repo-check"], options, &["hi"]].concat()))
}

fn peer(world: &World) -> Client {
    let mut peer = world.command(testkit::npm_package(PEER).join(".bin/codex-mcp-server"));
    Client::connect(peer.stderr(std::process::Stdio::null()))
}

pub fn turns() {
    let (world, hi) = (World::new(), json!({"prompt": "hi"}));
    world.commit();
    let (mut floor, mut open_floor) = (Floor::start(&world, true), Floor::start(&world, false));
    let (mut ours, mut open, mut peer) = (serve(&world, &[]), serve(&world, &["--no-deny-read"]), peer(&world));
    let contenders: &mut [crate::measure::Contender] = &mut [
        ("floor, with the same denial", &mut || settled(|| floor.new_thread("hi"))),
        ("codex-link", &mut || call(&mut ours, "codex", hi.clone())),
    ];
    compare("A new thread", ROUNDS, contenders);
    compare(
        "A new thread, nothing denied",
        ROUNDS,
        &mut [
            ("floor", &mut || settled(|| open_floor.new_thread("hi"))),
            ("codex-link --no-deny-read", &mut || call(&mut open, "codex", hi.clone())),
            ("codex exec", &mut || exec(&world, &[])),
            (PEER, &mut || call(&mut peer, "codex", json!({"prompt": "hi", "model": "scripted"}))),
        ],
    );
    for (title, floor, client) in
        [("A reply", &mut floor, &mut ours), ("A reply, nothing denied", &mut open_floor, &mut open)]
    {
        let (thread_id, again) =
            (floor.new_thread("hi"), json!({"prompt": "hi", "threadId": client.call("codex", hi.clone())["threadId"]}));
        compare(
            title,
            ROUNDS,
            &mut [
                ("floor", &mut || settled(|| floor.reply(&thread_id, "hi"))),
                ("codex-link", &mut || call(client, "codex-reply", again.clone())),
            ],
        );
    }
    println!("\nResident memory, and that of the processes that stay below");
    for (name, client) in [("codex-link", &ours), (PEER, &peer)] {
        let below: u64 = descendants(client.process().id).iter().map(|process| process.resident_kib).sum();
        println!("  {name:<44} {:>7.1} MB {:>7.1} MB", megabytes(client), below as f64 / 1024.0);
    }

    let entry = |name: &str| {
        let arguments = if name == "filesystem" { "['.']" } else { "[]" };
        format!("[mcp_servers.{name}]\ncommand = {:?}\nargs = {arguments}\n", testkit::reference_server(name))
    };
    world.configure(&SERVERS.map(entry).concat());
    floor.leave_off(&SERVERS);
    let mut inheriting = Client::connect(command(&world, &[]).env("CODEX_MCP_SERVERS", "inherit"));
    compare(
        "A new thread, four MCP servers configured, which codex-link leaves off unless told",
        20,
        &mut [
            ("codex-link", &mut || call(&mut ours, "codex", hi.clone())),
            ("floor, with the same denial and no servers", &mut || settled(|| floor.new_thread("hi"))),
            ("codex-link --no-deny-read", &mut || call(&mut open, "codex", hi.clone())),
            ("codex-link, with the servers on", &mut || call(&mut inheriting, "codex", hi.clone())),
            ("codex exec", &mut || exec(&world, &[])),
        ],
    );
}

pub fn start() {
    let (world, hi) = (World::new(), json!({"prompt": "hi"}));
    let listing = |connect: &dyn Fn() -> Client| {
        let mut kept = None;
        time(|| kept.insert(connect()).request("tools/list", json!({})))
    };
    let mut ours = command(&world, &[]);
    let ours = std::cell::RefCell::new(&mut ours);
    compare(
        "Spawn to `tools/list`",
        ROUNDS,
        &mut [
            ("codex-link", &mut || listing(&|| Client::connect(&mut ours.borrow_mut()))),
            (PEER, &mut || listing(&|| peer(&world))),
        ],
    );

    let mut warm = serve(&world, &[]);
    compare(
        "The first call, one second after the start",
        15,
        &mut [
            ("a later call", &mut || call(&mut warm, "codex", hi.clone())),
            ("the first", &mut || {
                let mut fresh = serve(&world, &[]);
                std::thread::sleep(Duration::from_secs(1));
                call(&mut fresh, "codex", hi.clone())
            }),
        ],
    );
}

pub fn query() {
    let world = World::new();
    world.write("project/a.txt", "a");
    world.commit();
    let mut client = serve(&world, &[]);
    for model in ["gpt-5.5", "gpt-5.6-sol"] {
        let mut sizes = [0, 0];
        let [our_size, their_size] = &mut sizes;
        let sized = |took, size: &mut usize| {
            *size = world.model.last_request().bytes;
            took
        };
        compare(
            &format!("`query` on {model}"),
            ROUNDS,
            &mut [
                ("codex-link", &mut || {
                    sized(call(&mut client, "query", json!({"prompt": "hi", "model": model})), our_size)
                }),
                ("codex exec --ephemeral", &mut || sized(exec(&world, &["--ephemeral", "-m", model]), their_size)),
            ],
        );
        println!(
            "  request: {} bytes against {}, {:.1}x smaller",
            sizes[0],
            sizes[1],
            sizes[1] as f64 / sizes[0] as f64
        );
    }
}

pub fn wait() {
    let world = World::new();
    // Both are timed from the moment at which the model answers.
    let after_answer = |client: &mut Client, background: bool| {
        let (answered, when) = std::sync::mpsc::channel();
        world.model.on(
            "late",
            [Step::with(move |_| {
                std::thread::sleep(Duration::from_millis(100));
                answered.send(std::time::Instant::now()).unwrap();
                Step::say("ok")
            })],
        );
        let result = client.call("codex", json!({"prompt": "late", "background": background})).ok();
        if background {
            assert_eq!(client.call("wait", json!({"jobId": result["jobId"]}))["status"], "completed");
        }
        when.recv().unwrap().elapsed()
    };
    let (mut client, mut other) = (serve(&world, &[]), serve(&world, &[]));
    compare(
        "From the model's answer to the result",
        15,
        &mut [
            ("a blocking call", &mut || after_answer(&mut client, false)),
            ("wait", &mut || after_answer(&mut other, true)),
        ],
    );
}
