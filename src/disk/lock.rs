//! Locks on files, which the system releases however their holder ends.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::process::private_file;

/// Waits for the lock on a file that exists only to be locked. Closing the file ends the turn.
pub fn take_turn(path: &Path) -> io::Result<File> {
    let file = private_file().write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    Ok(file)
}

/// Whether someone who is still alive holds it.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
