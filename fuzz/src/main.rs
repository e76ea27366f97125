//! Hands the target that `FUZZ_TARGET` names to libFuzzer. `fuzz/run` builds and starts it.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a file in fuzz/src/targets")
});

fn plant_seeds() {
    let Some(corpus) = std::env::var_os("FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (number, seed) in TARGET.seeds.iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus is a writable folder");
    }
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| (TARGET.check)(input));
