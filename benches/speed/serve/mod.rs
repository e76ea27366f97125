//! `serve` on real Codex and a model that answers at once, so that only overhead is measured.
#![expect(clippy::unwrap_used, reason = "a broken fixture should stop the benchmark at once")]

mod floor;
mod load;
mod tools;
mod turns;
mod workspace;

use std::process::Command;
use std::time::Duration;

pub use load::{http, soak};
use serde_json::Value;
use testkit::{Client, World};
pub use tools::tools;
pub use turns::{query, start, turns, wait};
pub use workspace::changes;

use crate::measure::{BINARY, time};

/// A turn leaves Codex some work to do afterwards, which would be charged to whoever runs next.
const SETTLE: Duration = Duration::from_millis(60);

fn command(world: &World, options: &[&str]) -> Command {
    let mut command = world.command(BINARY);
    command.arg("serve").args(options);
    command
}

fn serve(world: &World, options: &[&str]) -> Client {
    Client::connect(&mut command(world, options))
}

fn settled<T>(work: impl FnOnce() -> T) -> Duration {
    let took = time(work);
    std::thread::sleep(SETTLE);
    took
}

fn call(client: &mut Client, tool: &str, arguments: Value) -> Duration {
    settled(|| client.call(tool, arguments).ok())
}

fn megabytes(client: &Client) -> f64 {
    client.process().resident_kib as f64 / 1024.0
}
