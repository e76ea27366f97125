//! Files as git sees them: a symbolic link is a file too, and is never followed.

use std::fs::{DirBuilder, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use fs_err::{File, OpenOptions};

use crate::disk::resolved;
use crate::process::{create_link, file_itself, file_like, folder_like};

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

/// Opens a regular file, and nothing that a running job has put in its place since we looked.
pub(super) fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let file = OpenOptions::from_options(file_itself()).read(true).open(path)?;
    let found = file.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other(format!("{} is not a regular file", path.display())));
    }
    Ok((file, found))
}

/// Git gives up altogether at such a file.
pub(super) fn is_unreadable(path: &Path) -> bool {
    open(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

pub(super) fn ensure_readable<'a>(root: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    match paths.into_iter().map(|path| root.join(path)).find(|path| is_unreadable(path)) {
        Some(path) => bail!("{} cannot be read; make it readable or remove it, and apply again", path.display()),
        None => Ok(()),
    }
}

/// Whether `path` is a folder with no link on the way to it.
pub(super) fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && resolved(path) == path
}

pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_symlink() { create_link(&fs_err::read_link(from)?, to) } else { copy_regular(from, to) }
}

/// Keeps the time too: git reads a file again whenever it is no older than the index, and the other way round.
pub(super) fn copy_regular(from: &Path, to: &Path) -> io::Result<()> {
    let (mut source, found) = open(from)?;
    let mut copy = OpenOptions::from_options(file_like(&found)).write(true).create_new(true).open(to)?;
    io::copy(source.file_mut(), copy.file_mut())?;
    let _ = found.modified().and_then(|time| copy.file().set_modified(time));
    copy.set_permissions(found.permissions())
}

/// Creates `folder` and its missing parents, each no more open to others than its model.
pub(super) fn create_folders(folder: &Path, model: &impl Fn(&Path) -> Option<Metadata>) -> io::Result<()> {
    let missing = Vec::from_iter(folder.ancestors().take_while(|above| !above.is_dir()));
    for folder in missing.into_iter().rev() {
        let mut builder = model(folder).map_or_else(DirBuilder::new, |model| folder_like(&model));
        // So that it is no error if another thread was first.
        let created = builder.recursive(true).create(folder);
        created
            .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", folder.display())))?;
    }
    Ok(())
}
