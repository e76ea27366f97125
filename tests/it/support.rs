//! What the tests of several commands share: running the binary, and comparing folders.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use testkit::World;

pub const BINARY: &str = env!("CARGO_BIN_EXE_codex-link");

/// Stdout followed by stderr.
pub fn said(output: &Output) -> String {
    String::from_utf8_lossy_owned([&output.stdout[..], &output.stderr].concat())
}

/// The exit status, and all that was printed.
pub fn finish(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap_or_else(|| panic!("{output:?}")), said(&output))
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let (status, text) = finish(command);
    assert_eq!(status, 0, "{text}");
    text
}

/// What a command that must fail says.
#[track_caller]
pub fn complaint(command: &mut Command) -> String {
    let (status, text) = finish(command);
    assert_ne!(status, 0, "{text}");
    text
}

#[track_caller]
pub fn run(world: &World, arguments: &[&str]) -> String {
    succeed(world.command(BINARY).args(arguments))
}

/// The rules that `check` reports, but for those of design and the one that a loaded machine can set off.
pub fn findings(world: &World) -> Vec<String> {
    let output = world.command(BINARY).args(["check", "--json", "--no-cost"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let rules = report["findings"].as_array().unwrap().iter().map(|finding| finding["rule"].as_str().unwrap());
    rules.filter(|rule| !rule.starts_with("design/") && *rule != "start/slow").map(str::to_owned).collect()
}

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// All that is below a folder. A folder has no content, and a link has its target.
pub fn files_below(folder: &Path) -> Files {
    let mut files = Files::new();
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let (name, path) = (PathBuf::from(entry.file_name()), entry.path());
        let target = path.read_link().map(|target| target.into_os_string().into_encoded_bytes());
        if entry.file_type().unwrap().is_dir() {
            files.extend(files_below(&path).into_iter().map(|(inner, content)| (name.join(inner), content)));
        }
        files.insert(name, target.or_else(|_| fs::read(&path)).unwrap_or_default());
    }
    files
}

/// Whether a kill left something else than the one before, names aside, since temporary ones are random.
pub fn is_new_state(previous: &mut Vec<(usize, Vec<u8>)>, files: Files) -> bool {
    let mut state = Vec::from_iter(files.into_iter().map(|(path, content)| (path.as_os_str().len(), content)));
    state.sort();
    std::mem::replace(previous, state) != *previous
}
