//! 100,000 mixed calls through one guard, over each transport. Linux only, for its count of descriptors.

use serde_json::json;
use testkit::descendants;

use super::Guarded;
use super::wire::Wire;
use crate::measure::{BINARY, time};

const ROUNDS: u64 = 10_000;
const CALLS_A_ROUND: u64 = 10;
/// Rounds between crashes of a stdio server.
const SERVER_LIFE: u64 = 100;

pub fn soak() {
    for (title, http) in [("stdio", None), ("HTTP", Some(json!({"sse": true, "session": true})))] {
        let guarded = Guarded::new("max_result_tokens = 100", http);
        let mut wire = Wire::open(&mut guarded.guard());
        println!("\n{title}\n  calls      MB  files  processes");
        let took = time(|| {
            for round in 1..=ROUNDS {
                mixed_calls(&mut wire, guarded.http.is_none() && round % SERVER_LIFE == 1);
                if round % (ROUNDS / 5) == 0 {
                    let (guard, calls) = (wire.process(), round * CALLS_A_ROUND);
                    let (megabytes, below) = (guard.resident_kib as f64 / 1024.0, descendants(guard.id).len());
                    println!("{calls:>7} {megabytes:>7.1} {:>6} {below:>10}", guard.open_files());
                }
            }
        });
        let trail = guarded.world.command(BINARY).args(["log", "--json"]).output().expect("it starts").stdout;
        let records = trail.iter().filter(|byte| **byte == b'\n').count() as u64;
        assert_eq!(records, ROUNDS * CALLS_A_ROUND);
        println!("  {records} records, in {took:.1?}");
    }
}

fn mixed_calls(wire: &mut Wire, crashes: bool) {
    let echo = |arguments| json!({"name": "echo", "arguments": arguments}).to_string();
    let cancelled = wire.begin("tools/call", &echo(json!({"sleepMs": 1})));
    wire.cancel(cancelled);
    let failure = match crashes {
        true => (json!({"exit": 3}), "exited with status 3"),
        false => (json!({"result": {"content": [], "isError": true}}), "isError"),
    };
    for (arguments, expected) in [
        failure,
        (json!({"text": "hello"}), "hello"),
        (json!({"text": "hello", "notify": {"jsonrpc": "2.0", "method": "notifications/progress"}}), "hello"),
        (json!({"text": "dummy-token"}), "REDACTED"),
        (json!({"sql": "drop table t"}), "was refused"),
        (json!({"error": {"code": 1, "message": "no such row"}}), "no such row"),
    ] {
        wire.call(&echo(arguments), expected);
    }
    wire.call(r#"{"name":"unknown"}"#, "not in the lock");
    let (cut, _) = wire.call(&echo(json!({"text": "gull ", "repeat": 400})), "TRUNCATED");
    let id = cut.split_once("id=").and_then(|(_, rest)| rest.split(' ').next());
    wire.call(&json!({"name": "codex_link_read_more", "arguments": {"id": id, "offset": 1900}}).to_string(), "The end");
}
