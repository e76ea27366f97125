//! Brings a worktree's changes into the real tree, all or nothing, keeping what the user has changed meanwhile.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use super::shadow::{Blob, Difference, Shadow};
use super::{ChangedFile, Hidden};
use crate::process::{create_link, is_executable, path_from_bytes, set_executable};

/// Always the same name, so that the run after a crash clears away the one that was left.
const DRAFT: &str = ".codex-link-draft";
const LINK_MODE: u32 = 0o120_000;
const EXECUTABLE_MODE: u32 = 0o100_755;

#[derive(Debug, Default)]
pub struct Applied {
    pub files: Vec<ChangedFile>,
    /// If there are any, nothing was changed.
    pub conflicts: Vec<String>,
    /// Where the files that git ignores are kept.
    pub set_aside: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
enum Entry {
    Absent,
    File { bytes: Vec<u8>, executable: bool },
    Link(PathBuf),
}

/// What one path is now, and is to become.
struct Edit {
    path: PathBuf,
    from: Entry,
    to: Entry,
}

/// Running it again after a crash finishes the job: a file that is already right is left alone.
pub(super) fn apply(shadow: &Shadow, baseline: &str, root: &Path, hidden: &Hidden) -> Result<Applied> {
    let differences = shadow.differences(baseline)?;
    let deleted: BTreeSet<_> =
        differences.iter().filter(|file| file.new.mode == 0).map(|file| root.join(&file.path)).collect();
    let (mut edits, mut conflicts) = (Vec::new(), Vec::new());
    for difference in &differences {
        match plan(shadow, difference, root, &deleted)?.filter(|edit| !hidden(&edit.path)) {
            Some(edit) if edit.from == edit.to => {}
            Some(edit) => edits.push(edit),
            None => conflicts.push(difference.summary().path),
        }
    }
    if !conflicts.is_empty() {
        return Ok(Applied { conflicts, ..Applied::default() });
    }
    // Deletions first: a file may be making way for a folder, or the other way round.
    edits.sort_by_key(|edit| edit.to != Entry::Absent);
    for (done, edit) in edits.iter().enumerate() {
        if let Err(error) = put(root, &edit.path, &edit.to) {
            edits[..done].iter().rev().for_each(|edit| drop(put(root, &edit.path, &edit.from)));
            return Err(error.context("the changes were taken back"));
        }
    }
    Ok(Applied { files: differences.iter().map(Difference::summary).collect(), ..Applied::default() })
}

/// `None` is a conflict.
fn plan(shadow: &Shadow, difference: &Difference, root: &Path, deleted: &BTreeSet<PathBuf>) -> Result<Option<Edit>> {
    let path = root.join(&difference.path);
    let new = if difference.new.mode == 0 { Entry::Absent } else { read(&shadow.files.join(&difference.path))? };
    let mut above = path.ancestors().skip(1).take_while(|above| *above != root);
    // Never through a link: it could lead anywhere.
    let blocker = above.find(|above| above.symlink_metadata().is_ok_and(|found| !found.is_dir()));
    let from = match blocker {
        Some(blocker) if !deleted.contains(blocker) && new != Entry::Absent => return Ok(None),
        Some(_) => Entry::Absent,
        None if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) => read(&path)?,
        None if new == Entry::Absent || holds_only(&path, deleted)? => Entry::Absent,
        None => return Ok(None),
    };
    let old = stored(shadow, &difference.old)?;
    Ok(merge(&old, &from, &new, |versions| merge_lines(shadow, versions)).map(|to| Edit { path, from, to }))
}

/// The usual three-way rule, for the content and the executable bit separately.
fn merge(old: &Entry, user: &Entry, new: &Entry, merge_lines: impl Fn([&[u8]; 3]) -> Option<Vec<u8>>) -> Option<Entry> {
    fn pick<T: PartialEq>(old: T, user: T, new: T) -> Option<T> {
        if user == old || user == new { Some(new) } else { (new == old).then_some(user) }
    }
    match (old, user, new) {
        (
            Entry::File { bytes: old, executable: old_bit },
            Entry::File { bytes: user, executable: user_bit },
            Entry::File { bytes: new, executable: new_bit },
        ) => Some(Entry::File {
            bytes: pick(old, user, new).cloned().or_else(|| merge_lines([user, old, new]))?,
            executable: *pick(old_bit, user_bit, new_bit)?,
        }),
        _ => pick(old, user, new).cloned(),
    }
}

/// Git refuses binary files and overlapping edits.
fn merge_lines(shadow: &Shadow, versions: [&[u8]; 3]) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir_in(&shadow.git_dir).ok()?;
    let paths = ["user", "old", "new"].map(|name| folder.path().join(name));
    paths.iter().zip(versions).try_for_each(|(path, bytes)| fs::write(path, bytes)).ok()?;
    shadow.git(&["merge-file", "--stdout"]).args(paths).bytes().ok()
}

fn stored(shadow: &Shadow, blob: &Blob) -> Result<Entry> {
    let bytes = || shadow.git(&["cat-file", "blob", &blob.id]).bytes();
    Ok(match blob.mode {
        0 => Entry::Absent,
        LINK_MODE => Entry::Link(path_from_bytes(&bytes()?)),
        mode => Entry::File { bytes: bytes()?, executable: mode == EXECUTABLE_MODE },
    })
}

fn read(path: &Path) -> Result<Entry> {
    Ok(match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Entry::Absent,
        Err(error) => return Err(error.into()),
        Ok(found) if found.is_symlink() => Entry::Link(fs::read_link(path)?),
        Ok(found) => Entry::File { bytes: fs::read(path)?, executable: is_executable(&found) },
    })
}

fn holds_only(folder: &Path, files: &BTreeSet<PathBuf>) -> Result<bool> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !(files.contains(&entry.path()) || (entry.file_type()?.is_dir() && holds_only(&entry.path(), files)?)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Each file is swapped in whole.
fn put(root: &Path, path: &Path, entry: &Entry) -> Result<()> {
    let folder = path.parent().unwrap_or(root);
    let draft = folder.join(DRAFT);
    let _ = fs::remove_file(&draft);
    match entry {
        Entry::Absent => {
            fs::remove_file(path)?;
            // As git does, and a folder that is not empty simply stays.
            let _ = folder.ancestors().take_while(|above| *above != root).try_for_each(fs::remove_dir);
            Ok(())
        }
        Entry::Link(target) => swap_in(&draft, path, || create_link(target, &draft)),
        Entry::File { bytes, executable } => swap_in(&draft, path, || {
            let mut file = fs::File::create_new(&draft)?;
            let model = path.symlink_metadata().ok().filter(std::fs::Metadata::is_file);
            let mut permissions = model.map_or_else(|| file.metadata(), Ok)?.permissions();
            set_executable(&mut permissions, *executable);
            file.set_permissions(permissions)?;
            file.write_all(bytes)
        }),
    }
}

fn swap_in(draft: &Path, path: &Path, make: impl FnOnce() -> std::io::Result<()>) -> Result<()> {
    let swapped =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| make()).and_then(|()| fs::rename(draft, path));
    Ok(swapped.inspect_err(|_| drop(fs::remove_file(draft)))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &str, executable: bool) -> Entry {
        Entry::File { bytes: text.into(), executable }
    }

    #[test]
    fn each_side_keeps_what_only_it_changed() {
        let (a, b, c) = (file("a", false), file("b", false), file("c", false));
        for (old, user, new, merged) in [
            (&a, &a, &b, Some(b.clone())),
            (&a, &b, &b, Some(b.clone())),
            (&a, &b, &c, None),
            (&a, &b, &file("a", true), Some(file("b", true))),
            (&a, &b, &Entry::Absent, None),
            (&a, &Entry::Absent, &b, None),
            (&Entry::Absent, &b, &c, None),
            (&a, &a, &Entry::Link("x".into()), Some(Entry::Link("x".into()))),
        ] {
            assert_eq!(merge(old, user, new, |_| None), merged, "{old:?} {user:?} {new:?}");
        }
    }
}
