//! Temporary folders that go when they are dropped or, if their process was killed, when the next one is made.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use uuid::Uuid;

use crate::process::{create_private_dir, is_own_file, open_up, private_file};

const PREFIX: &str = "codex-link-scratch-";
const LOCK: &str = "in-use";

pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        Self::sweep(parent);
        // Someone else's sweep can take a folder in the instant before it is locked.
        loop {
            let path = parent.join(format!("{PREFIX}{}", Uuid::new_v4().simple()));
            let claimed = create_private_dir(&path).and_then(|()| Self::claim(path.clone())).map_err(|error| {
                let _ = fs::remove_dir(&path);
                io::Error::new(error.kind(), format!("cannot write in {}: {error}", parent.display()))
            });
            if let Some(scratch) = claimed? {
                return Ok(scratch);
            }
        }
    }

    /// Removes those whose process is gone.
    pub fn sweep(parent: &Path) {
        for other in fs::read_dir(parent).into_iter().flatten().flatten() {
            if other.file_name().to_str().is_some_and(is_our_name)
                && other.metadata().is_ok_and(|found| found.is_dir() && is_own_file(&found))
            {
                drop(Self::claim(other.path()));
            }
        }
    }

    fn claim(path: PathBuf) -> io::Result<Option<Self>> {
        let lock = match private_file().write(true).create(true).truncate(false).open(path.join(LOCK)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            lock => lock?,
        };
        let is_taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
        Ok((!is_taken && path.join(LOCK).exists()).then(|| Self { path, _lock: lock }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_tree(&self.path);
    }
}

/// The parent may be the user's project, where a folder can begin with the same words.
fn is_our_name(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|id| Uuid::try_parse(id).is_ok())
}

/// Removes a folder if it exists, with the read-only ones that tools such as Go leave inside.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    match fs_err::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !folder.is_symlink() => {
            open_all_up(folder);
            fs_err::remove_dir_all(folder)
        }
        outcome => outcome,
    }
}

fn open_all_up(folder: &Path) {
    let entries = open_up(folder).and_then(|()| fs::read_dir(folder)).into_iter().flatten().flatten();
    for inner in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        open_all_up(&inner.path());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_only_what_a_dead_process_of_ours_left() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::new(parent.path()).unwrap();
        let [dead, users] = [Uuid::new_v4().simple().to_string(), "notes".into()]
            .map(|end| parent.path().join(format!("{PREFIX}{end}")));
        [&dead, &users].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        Scratch::sweep(parent.path());
        assert_eq!([live.path(), &dead, &users].map(Path::exists), [true, false, true]);
    }
}
