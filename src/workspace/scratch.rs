//! A folder for one turn's shadow repository, which goes with the turn or, if its server was killed, later.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use crate::disk::is_locked;

const PREFIX: &str = "turn-";
const LOCK: &str = "in-use";
/// A folder is not locked in its first instant.
const SWEEP_AGE: Duration = Duration::from_secs(5);

pub(super) struct Scratch {
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub(super) fn new(parent: &Path) -> io::Result<Self> {
        for other in
            std::fs::read_dir(parent)?.flatten().filter(|other| other.file_name().to_string_lossy().starts_with(PREFIX))
        {
            let is_old = other
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SWEEP_AGE));
            if is_old && !is_locked(&other.path().join(LOCK)) {
                let _ = std::fs::remove_dir_all(other.path());
            }
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        Ok(Self { _lock: lock, folder })
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }
}
