//! Replaces a file so that a reader, or a crash, sees the old content or the new and nothing between.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::resolved;
use crate::process::{copy_access, is_same_file, private_file};

/// Keeps the file's owner and permissions, and writes through a symbolic link. A new file is for this user alone.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = Draft::begin(path)?;
    draft.write(content)?;
    draft.publish()
}

/// The next content of a file, beside it. A file has one draft at a time, so what is read after [`Draft::begin`] is
/// not replaced by another of our processes, and the draft of one that was killed is cleared away by the next.
pub struct Draft {
    target: PathBuf,
    /// `None` once it has taken the target's place.
    path: Option<PathBuf>,
    file: File,
}

impl Draft {
    /// Waits for any other writer of the same file.
    pub fn begin(target: &Path) -> io::Result<Self> {
        // A link whose file does not exist yet cannot be resolved.
        let target =
            resolved(&target.read_link().map_or_else(|_| target.to_owned(), |to| target.with_file_name("").join(to)));
        let mut name = OsString::from(".");
        name.extend([target.file_name().unwrap_or_default(), ".codex-link-draft".as_ref()]);
        let path = target.with_file_name(name);
        loop {
            if let Some(file) = claim(&path).map_err(|error| unwritable(&target, &error))? {
                return Ok(Self { target, path: Some(path), file });
            }
        }
    }

    /// Returns once the content is on the disk.
    pub fn write(&mut self, content: &[u8]) -> io::Result<()> {
        let mut write = || {
            self.file.write_all(content)?;
            self.target.metadata().map_or(Ok(()), |old| copy_access(&old, &self.file))?;
            self.file.sync_all()
        };
        write().map_err(|error| unwritable(&self.target, &error))
    }

    pub fn publish(mut self) -> io::Result<()> {
        let renamed = self.path.iter().try_for_each(|path| fs::rename(path, &self.target));
        renamed.map_err(|error| unwritable(&self.target, &error))?;
        self.path = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}

/// A new, locked file at `path`, or `None` to try again. Only the holder of its lock moves or removes a draft.
fn claim(path: &Path) -> io::Result<Option<File>> {
    let (file, is_new) = match private_file().write(true).create_new(true).open(path) {
        Ok(file) => (file, true),
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        // A project can hold a link of this name.
        Err(_) if path.symlink_metadata().is_ok_and(|found| !found.is_file()) => {
            return fs::remove_file(path).map(|()| None);
        }
        Err(_) => match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => (other?, false),
        },
    };
    // Where the file system has no locks, the last writer wins.
    let _ = file.lock();
    let opened = file.metadata()?;
    match (path.symlink_metadata().is_ok_and(|found| is_same_file(&found, &opened)), is_new) {
        (true, true) => Ok(Some(file)),
        (true, false) => fs::remove_file(path).map(|()| None),
        (false, _) => Ok(None),
    }
}

fn unwritable(target: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {error}", target.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_take_turns() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let append = || {
            let mut draft = Draft::begin(&path).unwrap();
            draft.write(&[fs::read(&path).unwrap_or_default(), b"x".into()].concat()).unwrap();
            draft.publish().unwrap();
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| (0..5).for_each(|_| append())))));
        assert_eq!((fs::read(&path).unwrap().len(), fs::read_dir(&folder).unwrap().count()), (40, 1));
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_written_through_unless_it_poses_as_the_draft() {
        let folder = tempfile::tempdir().unwrap();
        let [link, real, draft, other] =
            ["link", "real", ".real.codex-link-draft", "other"].map(|name| folder.path().join(name));
        fs::write(&other, "other").unwrap();
        std::os::unix::fs::symlink("real", &link).unwrap();
        std::os::unix::fs::symlink("other", draft).unwrap();
        write_atomically(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!([real, other].map(|file| fs::read_to_string(file).unwrap()), ["new", "other"]);
    }
}
