//! Lists of paths to hide, in the form that Codex's sandbox needs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The entries of `folder` that are private, and the `expected` ones whether or not they exist yet.
pub fn private_entries(folder: &Path, expected: &[&str], is_private: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let found =
        std::fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    // A file that vanishes while the sandbox starts fails the command, and these hold no text anyway.
    let is_fleeting = |name: &str| {
        ["-journal", "-shm", ".lock", ".sock"].iter().any(|end| name.ends_with(end)) || name.starts_with(".tmp")
    };
    let names = found
        .filter(|name| is_private(name) && !is_fleeting(name))
        .chain(expected.iter().map(|name| (*name).to_owned()));
    let with_logs =
        names.flat_map(|name| [name.ends_with(".sqlite").then(|| format!("{name}-wal")), Some(name)]).flatten();
    with_logs.map(|name| folder.join(name)).collect()
}

/// Sorted, without those that lie inside another. Codex's sandbox cannot start with one denied path inside another.
pub fn outermost<P: AsRef<Path> + Ord>(paths: impl Iterator<Item = P>) -> Vec<P> {
    let mut sorted = Vec::from_iter(BTreeSet::from_iter(paths));
    sorted.dedup_by(|inner, outer| inner.as_ref().starts_with(outer));
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_denials_collapse() {
        let paths = ["/a/b/c", "/a/b-2", "/a/b", "/a/b/d"].map(PathBuf::from);
        assert_eq!(outermost(paths.into_iter()), ["/a/b", "/a/b-2"].map(PathBuf::from));
    }
}
