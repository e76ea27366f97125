//! What is stored about a worktree, in such an order that a crash leaves it whole or lets the next process remove it.
//!
//! `ID/origin.json`, beside the shadow's own files, means that the worktree is whole. `ID.unfinished` holds the same
//! while it is being made or removed, so a removal that is cut short is never applied as deletions.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};

use crate::disk::{is_locked, read_bounded, remove_tree, resolved, take_turn, write_atomically};
use crate::process::path_from_bytes;
use crate::workspace::Repository;
use crate::workspace::files::is_real_folder;

const FORMAT_VERSION: u32 = 1;
const UNFINISHED: &str = "unfinished";
/// More than any system allows.
const MAX_PATH_BYTES: u64 = 128 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin {
    #[serde(flatten)]
    header: Header,
    pub root: PathBuf,
    pub checkout: PathBuf,
    /// Git's entry for the worktree, noted before the job could change the `.git` file that points to it.
    pub git_dir: PathBuf,
    /// The files as they were at the start.
    pub baseline: String,
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// Format 1 may leave it out.
    version: Option<u32>,
}

impl Origin {
    /// Git may yet choose another name for its entry.
    pub(super) fn planned(repository: &Repository, checkout: PathBuf) -> Self {
        let git_dir = repository.common_dir.join("worktrees").join(checkout.file_name().unwrap_or_default());
        let header = Header { version: Some(FORMAT_VERSION) };
        Self { header, root: repository.root.clone(), checkout, git_dir, baseline: String::new() }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let Header { version } = serde_json::from_slice(bytes)?;
        ensure!(version <= Some(FORMAT_VERSION), "a newer codex-link wrote it, so update this one");
        Ok(serde_json::from_slice(bytes)?)
    }

    /// Git gives the name of a pruned worktree to the next one, so its entries are told by where they point.
    fn remove_git_entry(&self) -> Result<()> {
        let entries = self.git_dir.with_file_name("");
        // A job can write the `.git` of a nested repository, and a link there could lead to any folder.
        if !is_real_folder(&entries) {
            return Ok(());
        }
        for entry in fs::read_dir(&entries).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let is_ours = match read_bounded(&entry.join("gitdir"), MAX_PATH_BYTES) {
                Ok(points_to) => {
                    resolved(&entry.join(path_from_bytes(points_to.trim_ascii()))).starts_with(&self.checkout)
                }
                // Half removed, unless git is just making it.
                Err(_) => entry == self.git_dir && !entry.join("locked").exists(),
            };
            if is_ours {
                remove_tree(&entry)?;
            }
        }
        let _ = fs::remove_dir(entries);
        Ok(())
    }
}

/// All but [`Record::read`] and [`Record::complete`] need the turn.
#[derive(Clone, Debug)]
pub(super) struct Record(PathBuf);

impl Record {
    pub(super) fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// The job cannot touch it.
    pub(super) fn folder(&self) -> &Path {
        &self.0
    }

    pub(super) fn read(&self) -> Result<Option<Origin>> {
        match fs::read(self.whole()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Origin::parse(&bytes?).map(Some).with_context(|| format!("cannot use {}", self.whole().display())),
        }
    }

    /// No sweep touches the worktree while the returned file is open.
    pub(super) fn begin(&self, origin: &Origin) -> Result<File> {
        ensure!(!is_locked(&self.unfinished()), "another server is making this worktree");
        let mut mark = take_turn(&self.unfinished())?;
        mark.set_len(0)?;
        mark.write_all(&serde_json::to_vec(origin)?)?;
        Ok(mark)
    }

    pub(super) fn complete(&self, origin: &Origin) -> Result<()> {
        write_atomically(&self.whole(), &serde_json::to_vec(origin)?)?;
        let _ = fs::remove_file(self.unfinished());
        Ok(())
    }

    /// The first step needs no free space and ends the worktree. What the rest cannot remove is left to a later sweep.
    pub(super) fn remove(&self) -> Result<()> {
        if self.whole().exists() {
            fs::rename(self.whole(), self.unfinished())?;
            let _ = self.clear_away();
        }
        Ok(())
    }

    pub(super) fn sweep(snapshots: &Path) {
        for mark in fs::read_dir(snapshots).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if mark.extension().is_some_and(|extension| extension == UNFINISHED) && !is_locked(&mark) {
                let _ = Self(mark.with_extension("")).clear_away();
            }
        }
    }

    fn clear_away(&self) -> Result<()> {
        let mark = fs::read(self.unfinished())?;
        // A mark is written before all else, so an empty one stands for nothing.
        if !mark.is_empty() && !fs::exists(self.whole())? {
            let origin = Origin::parse(&mark)?;
            origin.remove_git_entry()?;
            let own_folder = origin.checkout.parent().filter(|folder| folder.file_name() == self.0.file_name());
            own_folder.into_iter().chain([self.folder()]).try_for_each(remove_tree)?;
        }
        Ok(fs::remove_file(self.unfinished())?)
    }

    fn whole(&self) -> PathBuf {
        self.0.join("origin.json")
    }

    fn unfinished(&self) -> PathBuf {
        self.0.with_extension(UNFINISHED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_and_a_newer_one_is_named() {
        let origin = Origin::parse(include_bytes!("../../../tests/fixtures/formats/worktree-1.json")).unwrap();
        assert_eq!((origin.root.to_str(), origin.baseline.len()), (Some("/srv/project"), 40));
        assert!(origin.checkout.ends_with("0123456789ab/project") && origin.git_dir.ends_with("worktrees/project"));
        assert!(Origin::parse(br#"{"version": 2}"#).is_err_and(|error| error.to_string().contains("newer")));
    }
}
