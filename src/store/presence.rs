//! Which servers are alive. Each holds a lock on a file, which the system releases however the server ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::disk::{is_locked, take_turn};
use crate::process::create_private_dir;

pub(super) struct Presence {
    pub(super) id: String,
    folder: PathBuf,
    _lock: File,
}

impl Presence {
    /// One server at a time, or another could take the new file for a dead server's before it is locked.
    pub(super) fn announce(database_folder: &Path) -> io::Result<Self> {
        let (id, folder) = (uuid::Uuid::new_v4().to_string(), database_folder.join("servers"));
        create_private_dir(&folder)?;
        for dead in fs::read_dir(&folder)?.flatten().filter(|other| !is_locked(&other.path())) {
            let _ = fs::remove_file(dead.path());
        }
        Ok(Self { _lock: take_turn(&folder.join(&id))?, id, folder })
    }

    pub(super) fn is_alive(&self, server: &str) -> bool {
        server == self.id || is_locked(&self.folder.join(server))
    }
}
