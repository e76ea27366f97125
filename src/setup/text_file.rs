//! Reads a user's file and edits it, whatever its format.

use std::path::Path;

use anyhow::ensure;

use crate::disk::{Draft, read_text};

pub const BOM: &str = "\u{feff}";

/// Claude Code keeps its history beside its servers, in a file that reaches some megabytes. An edit takes ten times
/// the size in memory.
const MAX_BYTES: u64 = 32 * 1024 * 1024;

/// Empty if there is no file.
pub fn read(path: &Path) -> anyhow::Result<String> {
    Ok(read_text(path, MAX_BYTES)?.unwrap_or_default())
}

/// Replaces the file's text with what `change` makes of it. Our own edits take turns; if another program saves the
/// file meanwhile, its version stays.
pub fn edit(path: &Path, change: impl FnOnce(&str) -> anyhow::Result<String>) -> anyhow::Result<()> {
    // A folder that cannot be written is no fault while there is nothing to write.
    let (draft, old) = (Draft::begin(path), read(path)?);
    let new = change(&old)?;
    if new != old {
        let mut draft = draft?;
        draft.write(new.as_bytes())?;
        ensure!(read(path)? == old, "{} was changed meanwhile; run the command again", path.display());
        draft.publish()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_another_program_saves_during_an_edit_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        let outcome = edit(&path, |_| Ok(fs_err::write(&path, "theirs").map(|()| "ours".to_owned())?));
        assert!(outcome.unwrap_err().to_string().contains("changed meanwhile"));
        assert_eq!((read(&path).unwrap().as_str(), folder.path().read_dir().unwrap().count()), ("theirs", 1));
    }
}
