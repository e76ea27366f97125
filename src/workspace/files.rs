//! Files as git sees them: a symbolic link is a file too, and is never followed.

use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use crate::process::create_link;

/// Tells two states of a file apart without reading it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    pub(super) bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    /// `None` unless a file or a link is there.
    pub(super) fn at(path: &Path) -> Option<Self> {
        Self::of(&path.symlink_metadata().ok()?)
    }

    pub(super) fn of(found: &Metadata) -> Option<Self> {
        (found.is_file() || found.is_symlink()).then(|| Self { bytes: found.len(), modified: found.modified().ok() })
    }
}

/// Keeps the time too: git reads a file again whenever it is no older than the index, and the other way round.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let found = fs_err::symlink_metadata(from)?;
    if found.is_symlink() {
        return create_link(&fs_err::read_link(from)?, to);
    }
    fs_err::copy(from, to)?;
    // Windows wants a file open for writing, and Unix would refuse that for a read-only one.
    let _ = std::fs::File::options()
        .read(true)
        .write(cfg!(windows))
        .open(to)
        .and_then(|copy| copy.set_modified(found.modified()?));
    Ok(())
}
