//! Real Codex on a scripted model, for the tests, the demo and the benchmark. All traffic stays on loopback.
#![expect(clippy::unwrap_used, reason = "a broken fixture should stop the test at once")]

mod client;
pub mod faults;
mod http;
mod install;
mod model;
mod processes;
mod scripted;
mod step;
mod world;

use std::time::{Duration, Instant};

pub use client::{Client, NEW_REVISION, OLD_REVISION, Reply};
pub use faults::capped;
pub use http::{HttpAnswer, HttpServe};
pub use install::{Codex, built, codex, codex_version, npm_package, reference_server, target_folder};
pub use model::{Model, ModelRequest};
pub use processes::{Process, descendants};
use proptest::test_runner::{Config, RngSeed};
pub use scripted::{HttpServer, scripted_entry, scripted_log, scripted_server};
pub use step::Step;
pub use world::World;

/// Only a failing test ever waits this long, so it can be generous to a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `probe` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        // Short steps at first, since a benchmark counts them.
        std::thread::sleep((began.elapsed() / 20).min(Duration::from_millis(10)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Property tests try the same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0xC0DE), failure_persistence: None, ..Config::default() }
}

/// Holds a committed page against the text that the code gives for it. `UPDATE_DOCS=1` rewrites the page.
#[track_caller]
pub fn assert_generated(path_in_repository: &str, text: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path_in_repository);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let is_current = std::fs::read_to_string(path).is_ok_and(|page| page == text);
    assert!(is_current, "{path_in_repository} is out of date: run this test with UPDATE_DOCS=1");
}
