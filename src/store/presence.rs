//! Which servers are alive. Each holds a lock on a file, which the system releases however the server ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::disk::is_locked;
use crate::process::{create_private_dir, private_file};

pub(super) struct Presence {
    pub(super) id: String,
    folder: PathBuf,
    _lock: File,
}

impl Presence {
    pub(super) fn announce(database_folder: &Path) -> io::Result<Self> {
        let (id, folder) = (uuid::Uuid::new_v4().to_string(), database_folder.join("servers"));
        create_private_dir(&folder)?;
        // Locked before it appears, or another server could take it for a dead one's.
        let draft = database_folder.join(&id);
        let lock = private_file().write(true).create_new(true).open(&draft)?;
        lock.lock()?;
        fs::rename(draft, folder.join(&id))?;
        for other in fs::read_dir(&folder)?.flatten().filter(|other| !is_locked(&other.path())) {
            let _ = fs::remove_file(other.path());
        }
        Ok(Self { id, folder, _lock: lock })
    }

    pub(super) fn is_alive(&self, server: &str) -> bool {
        server == self.id || is_locked(&self.folder.join(server))
    }
}
