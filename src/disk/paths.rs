//! Paths in the one form in which they can be compared.

use std::path::{Path, PathBuf};

/// Absolute, with the links and `..` resolved in as much of it as exists.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |existing: &Path| Some(dunce::canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?));
    path.ancestors().find_map(resolve).map_or_else(|| path.clone(), |path| path.components().collect())
}
