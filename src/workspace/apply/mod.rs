//! Brings a worktree's changes into the real tree, all or nothing, keeping what the user has changed meanwhile.

mod merge;
mod swap;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use fs_err as fs;

use self::merge::{Content, Outcome, Version, merge};
use self::swap::{Edit, Replacement, Swap};
use super::files::{Stamp, ensure_readable};
use super::shadow::{Difference, Shadow};
use super::{ChangedFile, Hidden};
use crate::process::is_executable;

/// Merging by line holds three versions in memory. Nobody edits a larger file by hand.
const MAX_MERGED_BYTES: u64 = 16 * 1024 * 1024;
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

/// What stands at a path in the real tree.
#[derive(PartialEq)]
enum Found {
    Nothing,
    File(Stamp),
    Folder,
    /// A file or link stands in place of a folder above it. Nothing is done through a link: it could lead anywhere.
    Behind(PathBuf),
    /// A socket, a pipe or a device.
    Special,
}

/// Running it again after a crash finishes the job: a file that is already right is left alone.
pub(super) fn apply(shadow: &Shadow, baseline: &str, root: &Path, hidden: &Hidden) -> Result<Applied> {
    let differences = shadow.differences(baseline)?;
    let found: Vec<_> = differences.iter().map(|file| look(root, &file.path)).collect();
    let files = || differences.iter().zip(&found);
    let present = files().filter(|(_, found)| matches!(found, Found::File(_))).map(|(file, _)| &file.path);
    ensure_readable(root, present.clone())?;
    let users_ids = shadow.identify(root, &Vec::from_iter(present))?;
    let deleted = differences.iter().filter(|file| file.new.is_none()).map(|file| root.join(&file.path)).collect();

    let mut plan = Plan { shadow, root, deleted, edits: Vec::new() };
    let mut conflicts = Vec::new();
    for (file, found) in files() {
        if hidden(&root.join(&file.path)) || !plan.add(file, found, users_ids.get(&file.path))? {
            conflicts.push(file.path.display().to_string());
        }
    }
    if !conflicts.is_empty() {
        return Ok(Applied { conflicts, ..Applied::default() });
    }
    let swap = Swap::prepare(root, plan.edits)?;
    if let Some((file, _)) = files().find(|(file, found)| look(root, &file.path) != **found) {
        bail!("{} was saved just now, so nothing was applied; apply again", file.path.display());
    }
    swap.commit(&shadow.files)?;
    let files = differences.iter().map(|file| ChangedFile::new(&file.path, file.kind())).collect();
    Ok(Applied { files, ..Applied::default() })
}

fn look(root: &Path, path: &Path) -> Found {
    let mut reached = root.to_owned();
    let mut names = path.iter().peekable();
    while let Some(name) = names.next() {
        reached.push(name);
        match reached.symlink_metadata() {
            Err(_) => return Found::Nothing,
            Ok(found) if found.is_dir() => {}
            Ok(_) if names.peek().is_some() => return Found::Behind(reached),
            Ok(found) => return Stamp::of(&found).map_or(Found::Special, Found::File),
        }
    }
    Found::Folder
}

struct Plan<'a> {
    shadow: &'a Shadow,
    root: &'a Path,
    /// By the job, as paths in the real tree.
    deleted: BTreeSet<PathBuf>,
    edits: Vec<Edit>,
}

impl Plan<'_> {
    /// False is a conflict.
    fn add(&mut self, file: &Difference, found: &Found, users_id: Option<&String>) -> Result<bool> {
        let (path, jobs) = (self.root.join(&file.path), self.shadow.files.join(&file.path));
        let is_free = match found {
            Found::Nothing | Found::File(_) => true,
            _ if file.new.is_none() => return Ok(true),
            Found::Folder => holds_only(&path, &self.deleted)?,
            Found::Behind(blocker) => self.deleted.contains(blocker),
            Found::Special => false,
        };
        let old = file.old.as_ref().map(|blob| match blob.mode {
            LINK_MODE => Version::Link(&blob.id),
            mode => Version::File { id: &blob.id, executable: mode == EXECUTABLE_MODE },
        });
        let user = users_id.map(|id| version(&path, id)).transpose()?;
        let new = file.new.as_ref().map(|blob| version(&jobs, &blob.id)).transpose()?;
        let to = match merge(old, user, new).filter(|_| is_free) {
            None => return Ok(false),
            Some(Outcome::Keep) => return Ok(true),
            Some(Outcome::Delete) => None,
            Some(Outcome::Write { content, executable }) => {
                let source = match content {
                    Content::Jobs => Some(jobs),
                    Content::Users => Some(path.clone()),
                    Content::Both { ancestor } => self.merge_lines(&path, ancestor, &jobs)?,
                };
                let Some(source) = source else { return Ok(false) };
                Some(Replacement { source, executable })
            }
        };
        self.edits.push(Edit { path, exists: user.is_some(), to });
        Ok(true)
    }

    /// Where the merged file is. Git refuses binary files and overlapping edits.
    fn merge_lines(&self, user: &Path, ancestor: &str, new: &Path) -> Result<Option<PathBuf>> {
        let is_small = |bytes: u64| bytes <= MAX_MERGED_BYTES;
        if ![user, new].into_iter().all(|file| Stamp::at(file).is_some_and(|stamp| is_small(stamp.bytes))) {
            return Ok(None);
        }
        let old = self.shadow.git(&["cat-file", "blob", ancestor]).first_bytes(MAX_MERGED_BYTES + 1);
        let Some(old) = old.ok().filter(|old| is_small(old.len() as u64)) else { return Ok(None) };
        let file = self.shadow.git_dir.join(format!("merged-{}", self.edits.len()));
        fs::write(&file, old)?;
        let Ok(merged) = self.shadow.git(&["merge-file", "--stdout"]).args([user, &file, new]).bytes() else {
            return Ok(None);
        };
        fs::write(&file, merged)?;
        Ok(Some(file))
    }
}

/// The file's own mode, since git may be set to ignore modes.
fn version<'a>(path: &Path, id: &'a str) -> Result<Version<'a>> {
    let found = fs::symlink_metadata(path)?;
    Ok(if found.is_symlink() { Version::Link(id) } else { Version::File { id, executable: is_executable(&found) } })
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
