//! Reads a user's file and replaces it, whatever its format.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::ensure;

use crate::disk::write_atomically;

pub const BOM: &str = "\u{feff}";

/// Empty if there is no file.
pub fn read(path: &Path) -> anyhow::Result<String> {
    match fs_err::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => Ok(text?),
    }
}

/// Refuses if someone else has saved the file since `old` was read.
pub fn replace(path: &Path, old: &str, new: &str) -> anyhow::Result<()> {
    ensure!(read(path)? == old, "{} was changed meanwhile; run the command again", path.display());
    Ok(write_atomically(path, new.as_bytes())?)
}
