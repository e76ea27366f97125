//! File modes, owners, links and path bytes on Unix.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::OFlags;

/// Creates the folder and its missing parents for this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options under which a new file is for this user alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Options under which a new file has at most the permissions of `model`.
pub fn file_like(model: &Metadata) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(model.mode() & 0o777);
    options
}

/// Options that open neither what a link points to, nor a pipe's waiting end.
pub fn file_itself() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed());
    options
}

/// Makes a folder that is no more open to others than `model`.
pub fn folder_like(model: &Metadata) -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(model.mode() & 0o777 | 0o700);
    builder
}

pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

pub fn is_own_file(file: &Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw()
}

/// The owner and group follow where we may give them, which matters under `sudo`.
pub fn copy_access(from: &Metadata, to: &File) -> io::Result<()> {
    let give = |owner| std::os::unix::fs::fchown(to, owner, Some(from.gid()));
    let _ = give(Some(from.uid())).or_else(|_| give(None));
    to.set_permissions(from.permissions())
}

/// Lets its owner list a folder and remove what is in it.
pub fn open_up(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// When a file was last written or moved. Unlike its modification time, `tar` and `cp -p` cannot set this back.
pub fn touched_at(file: &Metadata) -> Option<SystemTime> {
    Some(SystemTime::UNIX_EPOCH + Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?))
}

pub fn is_executable(file: &Metadata) -> bool {
    file.permissions().mode() & 0o100 != 0
}

/// For whoever may read the file.
pub fn set_executable(permissions: &mut Permissions, executable: bool) {
    let mode = permissions.mode();
    permissions.set_mode(if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 });
}

pub fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
