//! File modes, owners, links and path bytes on Windows, which has no executable bit.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A folder in the user's profile inherits an access list for that user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

pub fn file_like(_model: &Metadata) -> OpenOptions {
    OpenOptions::new()
}

pub fn file_itself() -> OpenOptions {
    OpenOptions::new()
}

pub fn folder_like(_model: &Metadata) -> DirBuilder {
    DirBuilder::new()
}

/// The standard library has no file ids here.
pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.created().ok() == other.created().ok()
}

/// Each user has a temporary folder of their own.
pub fn is_own_file(_file: &Metadata) -> bool {
    true
}

pub fn copy_access(from: &Metadata, to: &File) -> io::Result<()> {
    to.set_permissions(from.permissions())
}

/// A folder's read-only attribute does not protect what is in it.
pub fn open_up(_folder: &Path) -> io::Result<()> {
    Ok(())
}

pub fn touched_at(file: &Metadata) -> Option<SystemTime> {
    file.modified().ok().max(file.created().ok())
}

pub fn is_executable(_file: &Metadata) -> bool {
    false
}

pub fn set_executable(_permissions: &mut Permissions, _executable: bool) {}

pub fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, link)
}

/// Git for Windows writes paths in UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
