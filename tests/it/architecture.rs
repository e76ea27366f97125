//! The import rule of ARCHITECTURE.md.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only from later rows, so those in one row never import each other.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["setup"],
    &["serve", "check", "guard"],
    &["jobs"],
    &["workspace"],
    &["policy"],
    &["codex"],
    &["catalog"],
    &["upstream"],
    &["store"],
    &["audit"],
    &["rpc"],
    &["text"],
    &["disk"],
    &["process"],
    &["parallel"],
];

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("`{module}` has no layer"))
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn imports_point_down() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let import = regex::Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    let mut upward = Vec::new();
    for file in files_below(&source).iter().filter(|file| file.parent() != Some(&source)) {
        let module = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        for found in import.captures_iter(&String::from_utf8_lossy(&fs::read(file).unwrap())) {
            if &found[1] != module && (&found[1] == "{" || layer(&found[1]) <= layer(module)) {
                upward.push(format!("{}: {}", file.display(), &found[0]));
            }
        }
    }
    assert_eq!(upward, [""; 0], "write one `use crate::module` a line, and import only from lower layers");
}
