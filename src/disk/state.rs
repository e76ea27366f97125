//! The state folder, `$CODEX_LINK_HOME`.

use std::io;
use std::path::{Path, PathBuf};

use super::private_entries;
use crate::process::create_private_dir;

pub const STATE_VARIABLE: &str = "CODEX_LINK_HOME";

/// Everything in it is hidden from the commands that Codex runs for `serve`, except [`StateFolder::WORKTREES`].
#[derive(Clone, Debug)]
pub struct StateFolder(PathBuf);

impl StateFolder {
    pub const AUDIT: &str = "audit";
    pub const DATABASE: &str = "database";
    pub const LOGINS: &str = "oauth";
    /// Copies of the files that `wrap` rewrote.
    pub const RECEIPTS: &str = "wrapped";
    pub const SNAPSHOTS: &str = "snapshots";
    pub const WORKTREES: &str = "worktrees";

    /// Codex strips `XDG_*` from the servers it starts, so the default depends on the home folder alone.
    pub fn locate() -> io::Result<Self> {
        match std::env::var_os(STATE_VARIABLE).filter(|path| !path.is_empty()) {
            Some(path) => std::path::absolute(path).map(Self),
            None => Ok(Self(home_folder()?.join(".codex-link"))),
        }
    }

    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// What no sandboxed program may read.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let expected = [Self::AUDIT, Self::DATABASE, Self::LOGINS, Self::RECEIPTS, Self::SNAPSHOTS];
        private_entries(&self.0, &expected, |name| name != Self::WORKTREES)
    }

    /// A subfolder, created for this user alone.
    pub fn subfolder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.0.join(name);
        create_private_dir(&path).map_err(|error| {
            let message =
                format!("cannot create {}: {error}; set {STATE_VARIABLE} to a writable folder", path.display());
            io::Error::new(error.kind(), message)
        })?;
        Ok(path)
    }
}

pub fn home_folder() -> io::Result<PathBuf> {
    std::env::home_dir().ok_or_else(|| io::Error::other("the home folder is unknown; set HOME"))
}
