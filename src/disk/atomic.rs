//! Replaces a file so that a reader, or a crash, sees the old content or the new and nothing between.

use std::io::{self, Write};
use std::path::Path;

/// Keeps the file's permissions, and writes through a symbolic link. A new file is for this user alone.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let replace = || {
        let target = dunce::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let mut draft = tempfile::Builder::new().prefix(".codex-link-").tempfile_in(folder)?;
        draft.write_all(content)?;
        if let Ok(old) = target.metadata() {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(&target)?;
        Ok(())
    };
    replace()
        .map_err(|error: io::Error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
}
