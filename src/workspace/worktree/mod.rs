//! A git worktree for one isolated thread, which starts as a copy of the user's current files.

mod fill;
mod ignored;
mod origin;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use self::origin::{Origin, Record};
use super::apply::{self, Applied};
use super::files::ensure_readable;
use super::shadow::{Keep, Shadow, copy_index};
use super::{Hidden, Repository, Tracker};
use crate::disk::{Scratch, StateFolder, remove_tree, resolved, take_turn};

/// Where one lives, whether or not it exists now.
#[derive(Clone, Debug)]
pub struct Worktree {
    /// Holds the checkout and nothing else.
    folder: PathBuf,
    /// Holds the records of all worktrees, and temporary shadows.
    snapshots: PathBuf,
    record: Record,
}

impl Worktree {
    /// Each owner has a folder of their own, so that it can be hidden from the others.
    pub fn locate(state: &StateFolder, owner_folder: &str, id: &str) -> Result<Self> {
        let resolved = |name: &str| state.subfolder(name).and_then(dunce::canonicalize);
        let (folder, snapshots) =
            (resolved(&format!("{}/{owner_folder}", StateFolder::WORKTREES))?, resolved(StateFolder::SNAPSHOTS)?);
        Ok(Self { folder: folder.join(id), record: Record::at(snapshots.join(id)), snapshots })
    }

    pub fn create(&self, repository: &Repository, hidden: &Hidden) -> Result<()> {
        // Taking a turn sweeps away what a failure has left.
        self.make(repository, hidden).inspect_err(|_| drop(self.take_turn()))
    }

    fn make(&self, repository: &Repository, hidden: &Hidden) -> Result<()> {
        let head = repository.commit("HEAD").context("the repository has no commit yet")?;
        let checkout = self.folder.join(repository.root.file_name().unwrap_or("repository".as_ref()));
        let (mut origin, turn) = (Origin::planned(repository, checkout), self.take_turn()?);
        ensure!(self.origin()?.is_none(), "another server has just made this worktree");
        self.record.remove()?;
        let _at_work = self.record.begin(&origin)?;
        let add = repository.git(&["worktree", "add", "--force", "--detach", "--no-checkout"]);
        add.args([origin.checkout.as_os_str(), head.as_ref()]).bytes()?;
        drop(turn);

        origin.git_dir = Repository::around(&origin.checkout)?.git_dir;
        // The job's own `git status` then shows what the user's does.
        copy_index(&repository.git_dir, &origin.git_dir)?;
        let shadow = Shadow::create(self.record.folder(), repository, &origin.checkout)?;
        origin.baseline = fill::with_current_files(repository, &shadow, hidden)?;
        self.record.complete(&origin)
    }

    /// Its twin of `cwd`, or `None` if it does not exist now.
    pub fn twin_of(&self, cwd: &Path) -> Result<Option<PathBuf>> {
        let Some(origin) = self.origin()? else { return Ok(None) };
        let twin = origin.checkout.join(cwd.strip_prefix(&origin.root)?).components().collect::<PathBuf>();
        // An earlier turn could have left a link here, which would move the sandbox's writable root.
        ensure!(resolved(&twin) == twin, "{} is no longer a folder", twin.display());
        fs::create_dir_all(&twin)?;
        Ok(Some(twin))
    }

    pub fn track(&self, hidden: Hidden) -> Result<Tracker> {
        Tracker::in_worktree(self.shadow(&self.origin()?.context("the worktree is gone")?)?, hidden)
    }

    /// `None` if it was already applied or discarded. Unless there is a conflict, the worktree then goes.
    pub fn apply(&self, hidden: &Hidden) -> Result<Option<Applied>> {
        let _turn = self.take_turn()?;
        let Some(origin) = self.origin()? else { return Ok(None) };
        let shadow = self.shadow(&origin)?;
        let mut scan = shadow.scan(".".as_ref())?;
        // Files inside a repository that the job created or cloned count like any others.
        scan.untracked.extend(shadow.nested_files(&shadow.files, &scan.nested)?);
        ensure_readable(&shadow.files, scan.modified.iter().chain(&scan.untracked))?;
        shadow.record(&scan, Keep::IdOnly)?;
        let mut applied = apply::apply(&shadow, &origin.baseline, &origin.root, hidden)?;
        if applied.conflicts.is_empty() {
            let mut clear_up = || {
                let repositories = [shadow.repositories_among_tracked(&scan)?, scan.nested.clone()].concat();
                applied.set_aside = ignored::set_aside(&shadow, &repositories, &self.aside())?;
                self.record.remove()
            };
            clear_up().context("the changes were applied, but clearing up failed; apply again")?;
        }
        Ok(Some(applied))
    }

    /// Returns whether there was anything to discard.
    pub fn discard(&self) -> Result<bool> {
        let _turn = self.take_turn()?;
        let (origin, had_ignored_files) = (self.record.read()?, self.has_files_aside());
        // An `apply` that was killed leaves its stage in the real tree.
        if let Some(origin) = &origin {
            Scratch::sweep(&origin.root);
        }
        remove_tree(&self.aside())?;
        self.record.remove()?;
        Ok(origin.is_some() || had_ignored_files)
    }

    /// Whether an `apply` has set ignored files aside that have not been discarded.
    pub fn has_files_aside(&self) -> bool {
        self.aside().exists()
    }

    fn aside(&self) -> PathBuf {
        self.folder.with_extension("ignored")
    }

    /// A checkout that the user has removed is gone. It must never count as a job that deleted every file.
    fn origin(&self) -> Result<Option<Origin>> {
        let Some(origin) = self.record.read()? else { return Ok(None) };
        Ok(fs::exists(&origin.checkout)?.then_some(origin))
    }

    fn shadow(&self, origin: &Origin) -> Result<Shadow> {
        Shadow::resume(self.record.folder(), &origin.checkout, &self.snapshots)
    }

    /// Git's list of worktrees, and an `apply`, are for one process at a time, which first clears up after dead ones.
    fn take_turn(&self) -> Result<File> {
        let turn = take_turn(&self.snapshots.join("lock"))?;
        Record::sweep(&self.snapshots);
        Scratch::sweep(&self.snapshots);
        Ok(turn)
    }
}
