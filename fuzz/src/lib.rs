//! For each parser that we wrote, the properties that hold on any input, and seeds for a fuzzer to start from.
#![expect(clippy::unwrap_used, reason = "a panic is how a target reports a fault")]

mod targets;

pub use targets::TARGETS;

pub struct Target {
    pub name: &'static str,
    pub seeds: &'static [&'static str],
    /// Panics if a property does not hold.
    pub check: fn(&[u8]),
}

/// A folder for the parsers that only read files. Each call of a target overwrites what the last one left.
fn scratch() -> std::path::PathBuf {
    thread_local!(static FOLDER: tempfile::TempDir = tempfile::tempdir().unwrap());
    FOLDER.with(|folder| folder.path().canonicalize().unwrap())
}

#[test]
fn every_target_passes_its_seeds() {
    for target in TARGETS {
        target.seeds.iter().for_each(|seed| (target.check)(seed.as_bytes()));
    }
}
