//! Every tool over stdio and HTTP, on an input and on one ten times its size.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{HttpServe, Reply, Step, World, scripted_entry, wait_until};

use super::floor::Floor;
use super::load::TOKEN;
use super::{command, serve, settled};
use crate::measure::{medians, time};

const ROUNDS: usize = 7;

type Caller<'a> = &'a mut dyn FnMut(&str, Value) -> Reply;

/// Prepares one call at a scale of 1 or 10, and returns the time that counts.
type Case = fn(&World, Caller, usize) -> Duration;

/// The same work by a bare client of Codex.
type Bare = fn(&World, &mut Floor, usize) -> Duration;

const CASES: &[(&str, Case, Option<Bare>)] = &[
    ("codex, a 95 KB file", attach, Some(attach_bare)),
    ("codex, a 400 KB answer", answer, Some(answer_bare)),
    ("codex-reply, after 100 KB", reply, None),
    ("review, 50 new files", review, Some(review_bare)),
    ("search, 30 sources", search, None),
    ("query, 100 KB of context", query, None),
    ("structured, 1,000 records", structured, None),
    ("wait, all pages of 400 KB", read_pages, None),
    ("steer, 10 KB", steer, None),
    ("cancel, after 40 KB", cancel, None),
    ("apply, 20 files", apply, None),
    ("listSessions, 1,000 stored", list_sessions, None),
    ("mcpStatus, 1 server", mcp_status, None),
    ("ping", |_, call, _| settled(|| call("ping", json!({})).ok()), None),
];

pub fn tools() {
    println!("\nms (median of {ROUNDS})              stdio     HTTP    floor | ten times: stdio     HTTP    floor");
    for (title, case, bare) in CASES {
        let cells = [1, 10].map(|scale| {
            let times = measure(*case, *bare, scale);
            let cells = times.iter().map(|took| format!("{:>9.1}", took.as_secs_f64() * 1e3));
            format!("{:<27}", cells.collect::<String>())
        });
        println!("  {title:<28}{}{:>9}{}", cells[0], "", cells[1]);
    }
}

fn measure(case: Case, bare: Option<Bare>, scale: usize) -> Vec<Duration> {
    let world = World::new();
    world.write("project/a.txt", "a");
    world.commit();
    let mut floor = bare.map(|bare| (bare, Floor::start(&world, true)));
    let mut stdio = serve(&world, &[]);
    let http = HttpServe::start(command(&world, &["--root", "."]).env("CODEX_LINK_TOKEN", TOKEN));
    medians(ROUNDS, 2 + floor.iter().len(), |contender| {
        world.model.take_requests();
        match (contender, &mut floor) {
            (2, Some((bare, floor))) => bare(&world, floor, scale),
            (1, _) => case(&world, &mut |tool, arguments| http.call(TOKEN, tool, arguments), scale),
            _ => case(&world, &mut |tool, arguments| stdio.call(tool, arguments), scale),
        }
    })
}

fn prose(kilobytes: usize) -> String {
    "The quick line of a plain file, that is 50 bytes.\n".repeat(20 * kilobytes)
}

fn attach(world: &World, call: Caller, scale: usize) -> Duration {
    world.write("project/large.txt", prose(95 * scale));
    settled(|| call("codex", json!({"prompt": "hi", "files": ["large.txt"]})).ok())
}

fn attach_bare(_: &World, floor: &mut Floor, scale: usize) -> Duration {
    let prompt = prose(95 * scale);
    settled(|| floor.new_thread(&prompt))
}

fn answer(world: &World, call: Caller, scale: usize) -> Duration {
    world.model.on("long", [Step::say(prose(400 * scale))]);
    settled(|| call("codex", json!({"prompt": "long"})).ok())
}

fn answer_bare(world: &World, floor: &mut Floor, scale: usize) -> Duration {
    world.model.on("long", [Step::say(prose(400 * scale))]);
    settled(|| floor.new_thread("long"))
}

fn reply(_: &World, call: Caller, scale: usize) -> Duration {
    let thread = call("codex", json!({"prompt": prose(100 * scale)})).ok();
    settled(|| call("codex-reply", json!({"prompt": "hi", "threadId": thread["threadId"]})).ok())
}

fn write_new_files(world: &World, scale: usize) {
    (0..50 * scale).for_each(|number| drop(world.write(&format!("project/{number}.txt"), prose(20))));
}

fn review(world: &World, call: Caller, scale: usize) -> Duration {
    write_new_files(world, scale);
    settled(|| call("review", json!({"mode": "uncommitted"})).ok())
}

fn review_bare(world: &World, floor: &mut Floor, scale: usize) -> Duration {
    write_new_files(world, scale);
    settled(|| floor.review())
}

fn search(world: &World, call: Caller, scale: usize) -> Duration {
    let cited = (0..30 * scale).map(|number| format!("See [page {number}](https://example.com/{number}).\n"));
    world.model.on("news", [Step::say(cited.collect::<String>())]);
    settled(|| call("search", json!({"query": "news"})).ok())
}

fn query(_: &World, call: Caller, scale: usize) -> Duration {
    let arguments = json!({"prompt": "hi", "context": prose(100 * scale)});
    settled(|| call("query", arguments).ok())
}

fn structured(world: &World, call: Caller, scale: usize) -> Duration {
    let records = Value::from_iter((0..1000 * scale).map(|number| json!({"id": number, "name": "a plain name"})));
    world.model.on("list", [Step::say(records.to_string())]);
    let record = json!({"properties": {"id": {"type": "integer"}, "name": {"type": "string"}}, "required": ["id"]});
    settled(|| call("structured", json!({"prompt": "list", "schema": {"type": "array", "items": record}})).ok())
}

fn read_pages(world: &World, call: Caller, scale: usize) -> Duration {
    world.model.on("long", [Step::say(prose(400 * scale))]);
    let mut page = call("codex", json!({"prompt": "long"})).ok();
    time(|| {
        while !page["nextOffset"].is_null() {
            page = call("wait", json!({"jobId": page["jobId"], "offset": page["nextOffset"]})).ok();
        }
    })
}

fn stalled_job(world: &World, call: Caller, said: String) -> Value {
    world.model.on("stall", [Step::Stall(said)]);
    let id = call("codex", json!({"prompt": "stall", "background": true})).ok()["jobId"].clone();
    wait_until("its first words", || call("wait", json!({"jobId": id, "timeout": 10}))["content"] != "");
    id
}

fn steer(world: &World, call: Caller, scale: usize) -> Duration {
    let id = stalled_job(world, call, prose(1));
    let took = time(|| call("steer", json!({"jobId": id, "prompt": prose(10 * scale)})).ok());
    call("cancel", json!({"jobId": id}));
    took
}

fn cancel(world: &World, call: Caller, scale: usize) -> Duration {
    let id = stalled_job(world, call, prose(40 * scale));
    settled(|| call("cancel", json!({"jobId": id})).fails_with("cancelled"))
}

fn apply(world: &World, call: Caller, scale: usize) -> Duration {
    let write = format!("for n in $(seq {}); do date +%N > $n.txt; done", 20 * scale);
    world.model.on("write", [Step::run(write)]);
    let job = call("codex", json!({"prompt": "write", "isolate": true})).ok();
    settled(|| call("apply", json!({"jobId": job["jobId"]})).ok())
}

fn list_sessions(world: &World, call: Caller, scale: usize) -> Duration {
    if call("listSessions", json!({}))["sessions"] == json!([]) {
        let thread = call("codex", json!({"prompt": "hi"})).ok();
        let copies = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1) INSERT INTO threads
            SELECT id || i, owner, codex_home, 'name-' || i, settings, preview, turns, last_job, created_at, used_at - i
            FROM threads, n WHERE id = ?2";
        let database = rusqlite::Connection::open(world.path("home/.codex-link/database/state.sqlite")).unwrap();
        database.execute(copies, (1000 * scale as i64, thread["threadId"].as_str())).unwrap();
    }
    time(|| call("listSessions", json!({})).ok())
}

fn mcp_status(world: &World, call: Caller, scale: usize) -> Duration {
    let entries = (0..scale).map(|number| format!("[mcp_servers.s{number}]\n{}", scripted_entry(&json!({}))));
    world.append_to_config(&entries.collect::<String>());
    settled(|| assert!(call("mcpStatus", json!({})).ok().text().ends_with(&format!("{scale} initialized"))))
}
