//! Tells whether the process that locked a file is still alive: the system releases a lock however its holder ends.

use std::fs::{File, TryLockError};
use std::path::Path;

pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
