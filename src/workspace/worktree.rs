//! A git worktree for one isolated thread, which starts as a copy of the user's current files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::apply::{self, Applied};
use super::shadow::{Conversion, Scan, Shadow, copy_index, is_file_or_link};
use super::{FOLDER, Hidden, Repository, Tracker};
use crate::disk::{StateFolder, resolved, write_atomically};
use crate::process::{create_link, private_file};

/// Ignored folders that a tool fills and can fill again, besides those that mark themselves with `CACHEDIR.TAG`.
const CACHES: [&str; 4] = ["__pycache__", "node_modules", ".venv", ".gradle"];

/// Where one lives, whether or not it exists now.
#[derive(Clone, Debug)]
pub struct Worktree {
    /// Holds the checkout and nothing else.
    folder: PathBuf,
    /// Holds what the job must not touch: the shadow repository and [`Origin`].
    private: PathBuf,
}

/// Written last, so a worktree without it was never handed to a job.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Origin {
    root: PathBuf,
    checkout: PathBuf,
    /// Git's entry for the worktree, noted before the job could change the `.git` file that points to it.
    git_dir: PathBuf,
    /// The files as they were at the start.
    baseline: String,
}

impl Worktree {
    /// Each owner has a folder of their own, so that it can be hidden from the others.
    pub fn locate(state: &StateFolder, owner_folder: &str, id: &str) -> Result<Self> {
        let resolved = |name: &str| state.subfolder(name).and_then(dunce::canonicalize);
        let folder = resolved(&format!("{}/{owner_folder}", StateFolder::WORKTREES))?.join(id);
        Ok(Self { folder, private: resolved(FOLDER)?.join(id) })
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

    pub fn track(&self) -> Result<Tracker> {
        Tracker::in_worktree(self.shadow(&self.origin()?.context("the worktree is gone")?))
    }

    /// `None` if it was already applied or discarded. Unless there is a conflict, the worktree then goes.
    pub fn apply(&self, hidden: &Hidden) -> Result<Option<Applied>> {
        let _turn = self.take_turn()?;
        let Some(origin) = self.origin()? else { return Ok(None) };
        let shadow = self.shadow(&origin);
        record_all(&shadow)?;
        let mut applied = apply::apply(&shadow, &origin.baseline, &origin.root, hidden)?;
        if applied.conflicts.is_empty() {
            applied.set_aside = self.set_ignored_files_aside(&shadow)?;
            self.remove(&origin.git_dir)?;
        }
        Ok(Some(applied))
    }

    /// They are not applied, but they may be work all the same. Returns where each is now.
    fn set_ignored_files_aside(&self, shadow: &Shadow) -> Result<Vec<PathBuf>> {
        let ignored =
            shadow.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]).fields()?;
        let (batch, mut moved) =
            (self.aside().join(jiff::Timestamp::now().as_millisecond().to_string()), Vec::<PathBuf>::new());
        for path in &ignored {
            let (file, place) = (shadow.files.join(path), batch.join(path));
            let is_cache =
                path.iter().any(|name| CACHES.iter().any(|cache| name == *cache)) || file.join("CACHEDIR.TAG").exists();
            // Git lists a folder that holds only ignored files, and then those files too.
            if !is_cache && !ignored.iter().any(|other| other != path && other.starts_with(path)) {
                fs::create_dir_all(place.parent().unwrap_or(&batch))?;
                fs::rename(file, &place)?;
                moved.push(place);
            }
        }
        Ok(moved)
    }

    fn aside(&self) -> PathBuf {
        self.folder.with_extension("ignored")
    }

    /// Returns whether there was anything to discard.
    pub fn discard(&self) -> Result<bool> {
        let _turn = self.take_turn()?;
        let had_ignored_files = fs::remove_dir_all(self.aside()).is_ok();
        Ok(self.origin()?.map(|origin| self.remove(&origin.git_dir)).transpose()?.is_some() || had_ignored_files)
    }

    pub fn create(&self, repository: &Repository, hidden: &Hidden) -> Result<()> {
        let head = repository.commit("HEAD").context("the repository has no commit yet")?;
        let checkout = self.folder.join(repository.root.file_name().unwrap_or("repository".as_ref()));
        let git_dir = {
            let _turn = self.take_turn()?;
            self.remove_folders()?;
            let add = repository.git(&["worktree", "add", "--force", "--detach", "--no-checkout"]);
            add.args([checkout.as_os_str(), head.as_ref()]).bytes()?;
            Repository::around(&checkout)?.git_dir
        };
        let fill = || {
            // The job's own `git status` then shows what the user's does.
            copy_index(&repository.git_dir, &git_dir)?;
            let shadow = Shadow::create(&self.private, repository, &checkout, Conversion::None)?;
            let present = copy_current_files(repository, &shadow, hidden)?;
            shadow.record(&Scan { present, ..Scan::default() })?;
            let origin = Origin {
                root: repository.root.clone(),
                checkout,
                git_dir: git_dir.clone(),
                baseline: shadow.write_tree()?,
            };
            self.save(&origin)
        };
        fill().inspect_err(|_| drop(self.remove(&git_dir)))
    }

    fn shadow(&self, origin: &Origin) -> Shadow {
        Shadow { git_dir: self.private.clone(), files: origin.checkout.clone() }
    }

    fn origin(&self) -> Result<Option<Origin>> {
        let path = self.private.join("origin.json");
        path.try_exists()?.then(|| Ok(serde_json::from_slice(&fs::read(path)?)?)).transpose()
    }

    fn save(&self, origin: &Origin) -> Result<()> {
        Ok(write_atomically(&self.private.join("origin.json"), &serde_json::to_vec(origin)?)?)
    }

    fn remove(&self, git_dir: &Path) -> Result<()> {
        // Git gives the name of a pruned worktree to the next one, so the entry may be another's by now.
        if fs::read_to_string(git_dir.join("gitdir"))
            .is_ok_and(|points_to| Path::new(points_to.trim()).starts_with(&self.folder))
        {
            fs::remove_dir_all(git_dir)?;
        }
        self.remove_folders()
    }

    fn remove_folders(&self) -> Result<()> {
        // Without its origin it no longer counts as a worktree, so a removal that is cut short is never applied as deletions.
        let _ = fs::remove_file(self.private.join("origin.json"));
        Ok([&self.private, &self.folder]
            .into_iter()
            .filter(|folder| folder.exists())
            .try_for_each(fs::remove_dir_all)?)
    }

    /// Git's list of worktrees, and an `apply`, are for one process at a time.
    fn take_turn(&self) -> Result<std::fs::File> {
        let lock = private_file().write(true).create(true).truncate(false).open(self.private.with_file_name("lock"))?;
        lock.lock()?;
        Ok(lock)
    }
}

/// Files inside a repository that the job created or cloned count like any others.
pub(super) fn record_all(shadow: &Shadow) -> Result<()> {
    let mut scan = shadow.scan(".".as_ref())?;
    for folder in &scan.nested {
        scan.present.extend(shadow.nested_files(&shadow.files, folder)?);
    }
    shadow.record(&scan)
}

/// Copies instead of checking out: that would run the user's filters, and give other bytes than their files have.
fn copy_current_files(repository: &Repository, shadow: &Shadow, hidden: &Hidden) -> Result<Vec<PathBuf>> {
    let mut files = BTreeSet::new();
    for path in repository.git(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).fields()? {
        let source = repository.root.join(&path);
        if is_file_or_link(&source) {
            files.insert(path);
        } else if source.join(".git").exists() {
            files.extend(shadow.nested_files(&repository.root, &path)?);
        }
    }
    let mut checked_folder = None;
    let mut copied = Vec::new();
    for path in &files {
        let (source, copy) = (repository.root.join(path), shadow.files.join(path));
        let folder = path.parent().unwrap_or(path);
        if checked_folder != Some(folder) {
            // The index may still list a folder that is now a link to somewhere private.
            if folder.ancestors().any(|above| repository.root.join(above).is_symlink()) {
                continue;
            }
            fs::create_dir_all(shadow.files.join(folder))?;
            checked_folder = Some(folder);
        }
        if !hidden(&source) {
            match fs::read_link(&source) {
                Ok(target) => create_link(&target, &copy)?,
                Err(_) => drop(fs::copy(source, copy)?),
            }
            copied.push(path.clone());
        }
    }
    Ok(copied)
}
