//! Paths given as options.

use std::path::{Path, PathBuf};

use crate::disk::home_folder;

/// No shell stands between a client's config and us, so nothing else would expand `~`.
pub(super) fn expanded(path: impl AsRef<Path>) -> PathBuf {
    let below_home = path.as_ref().strip_prefix("~").ok().and_then(|below| Some(home_folder().ok()?.join(below)));
    below_home.unwrap_or_else(|| path.as_ref().to_owned())
}

pub(super) fn existing_directory(text: &str) -> Result<PathBuf, &'static str> {
    dunce::canonicalize(expanded(text)).ok().filter(|path| path.is_dir()).ok_or("there is no such directory")
}
