//! Interleaved timing, so that a busy moment costs every contender alike.

use std::process::Command;
use std::time::{Duration, Instant};

pub const BINARY: &str = env!("CARGO_BIN_EXE_codex-link");

/// A name, and one run that returns the time that counts.
pub type Contender<'a> = (&'a str, &'a mut dyn FnMut() -> Duration);

/// Linux maps a file that was just written in larger pieces, which adds over a megabyte to what counts as resident.
pub fn drop_cached_binary() {
    std::fs::File::open(BINARY).and_then(|file| file.sync_all()).expect("the binary can be synced");
    let dropped =
        Command::new("dd").arg(format!("if={BINARY}")).args(["iflag=nocache", "count=0", "status=none"]).status();
    assert!(dropped.expect("dd runs").success());
}

pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _outcome = work();
    start.elapsed()
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// Each contender's median, after one round to warm up. `run` is given the contender's number.
pub fn medians(rounds: usize, contenders: usize, mut run: impl FnMut(usize) -> Duration) -> Vec<Duration> {
    let mut times = vec![Vec::new(); contenders];
    for round in 0..=rounds {
        for turn in 0..contenders {
            // Whoever runs next inherits the background work of the one before, so the order varies.
            let index = (round / 2 + if round % 2 == 0 { turn } else { contenders - 1 - turn }) % contenders;
            let took = run(index);
            times[index].extend((round > 0).then_some(took));
        }
    }
    times.into_iter().map(median).collect()
}

/// Prints each contender's median and its ratio to the first one's.
pub fn compare(title: &str, rounds: usize, contenders: &mut [Contender]) -> Vec<Duration> {
    let medians = medians(rounds, contenders.len(), |index| (contenders[index].1)());
    println!("\n{title} (median of {rounds})");
    for ((name, _), took) in contenders.iter().zip(&medians) {
        println!("  {name:<44} {:>10.3} ms {:>7.2}x", took.as_secs_f64() * 1e3, took.div_duration_f64(medians[0]));
    }
    medians
}
