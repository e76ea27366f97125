//! Our token counter beside tiktoken-rs: the first count, ordinary text, and long runs.

use codex_link::text::count_tokens;
use testkit::Process;

use crate::measure::{compare, time};

type Counter = fn(&str) -> usize;

const COUNTERS: [(&str, Counter); 2] =
    [("tiktoken-rs", |text| tiktoken_rs::o200k_base_singleton().count_ordinary(text)), ("codex-link", count_tokens)];

pub fn run() {
    let prose = include_str!("../../LICENSE");
    let resident = || Process::find(std::process::id()).map_or(0, |process| process.resident_kib);
    println!("\nThe first count in a process, of {} bytes", prose.len());
    // Ours goes first, so that it finds no memory that the other has freed.
    for (name, count) in COUNTERS.iter().rev() {
        let (before, took) = (resident(), time(|| count(prose)));
        println!("  {name:<44} {:>10.3} ms {:>7} KiB", took.as_secs_f64() * 1e3, resident().saturating_sub(before));
    }

    let json = include_str!("../../packaging/npm/package-lock.json");
    let chinese = include_str!("../../src/check/rules/poison/language/chinese.txt");
    for (kind, unit) in [("prose", prose), ("JSON", json), ("Chinese", chinese), ("one letter", "a")] {
        let text = unit.repeat(500_000 / unit.len());
        let [(peer, theirs), (name, ours)] = COUNTERS;
        assert_eq!(ours(&text), theirs(&text));
        let tenfold = text.repeat(10);
        compare(
            &format!("500 kB of {kind}"),
            3,
            &mut [
                (peer, &mut || time(|| theirs(&text))),
                (name, &mut || time(|| ours(&text))),
                ("codex-link, ten times as much", &mut || time(|| ours(&tenfold))),
            ],
        );
    }
}
