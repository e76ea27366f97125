//! File modes, links and path bytes on Windows, which has no executable bit.

use std::fs::{Metadata, OpenOptions, Permissions};
use std::io;
use std::path::{Path, PathBuf};

/// A folder in the user's profile inherits an access list for that user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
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
