//! Replaces many files together. All that needs space is done first, so the rest is renames, which can be taken back.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;

use crate::disk::Scratch;
use crate::parallel::in_shares;
use crate::process::{copy_access, file_like, is_executable, set_executable};
use crate::workspace::files;

pub(super) struct Edit {
    pub path: PathBuf,
    /// Whether a file or link is there now.
    pub exists: bool,
    pub to: Option<Replacement>,
}

pub(super) struct Replacement {
    pub source: PathBuf,
    pub executable: bool,
}

pub(super) struct Swap<'a> {
    root: &'a Path,
    steps: Vec<Step>,
    _stage: Scratch,
}

/// A path, and where its two versions wait.
struct Step {
    path: PathBuf,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
}

impl<'a> Swap<'a> {
    pub(super) fn prepare(root: &'a Path, mut edits: Vec<Edit>) -> Result<Self> {
        // Deletions first: a file may be making way for a folder, or the other way round.
        edits.sort_by_key(|edit| edit.to.is_some());
        let stage = || {
            // In the tree itself, since a rename cannot leave its file system.
            let stage = Scratch::new(root)?;
            fs::write(stage.path().join(".gitignore"), "*\n")?;
            let steps = in_shares(&edits, |first, share| {
                let folder = stage.path().join(first.to_string());
                fs::create_dir(&folder)?;
                share
                    .iter()
                    .zip(0..)
                    .map(|(edit, number)| Step::prepare(edit, &folder.join(number.to_string())))
                    .collect()
            });
            anyhow::Ok(Self { root, steps: steps?, _stage: stage })
        };
        stage().context("nothing was applied")
    }

    /// Folders come and go as their twins in `checkout` did.
    pub(super) fn commit(self, checkout: &Path) -> Result<()> {
        let folder_at = |path: &Path| files::is_real_folder(path).then(|| path.metadata().ok()).flatten();
        let mut before = BTreeMap::new();
        for path in self.steps.iter().flat_map(|step| step.path.ancestors().skip(1)) {
            before.entry(path).or_insert_with(|| folder_at(path));
        }
        let former = |folder: &Path| before.get(folder).cloned().flatten();
        let twin = |folder: &Path| folder_at(&checkout.join(folder.strip_prefix(self.root).ok()?));
        for (done, step) in self.steps.iter().enumerate() {
            if let Err(error) = self.put(&step.path, step.new.as_deref(), &twin) {
                let undo = |step: &Step| self.put(&step.path, step.old.as_deref(), &former);
                let undone = self.steps[..done].iter().rev().try_for_each(undo);
                let outcome =
                    if undone.is_ok() { "nothing was applied" } else { "only a part was applied; apply again" };
                return Err(error).context(outcome);
            }
        }
        Ok(())
    }

    /// `model` tells what a folder should be like, if it should exist.
    fn put(&self, path: &Path, staged: Option<&Path>, model: &impl Fn(&Path) -> Option<Metadata>) -> io::Result<()> {
        let folder = path.parent().unwrap_or(self.root);
        let Some(staged) = staged else {
            fs::remove_file(path)
                .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
            // A folder that is not empty simply stays.
            let is_gone = |folder: &Path| std::fs::remove_dir(folder).is_ok() || !folder.exists();
            let _ = folder.ancestors().take_while(|above| *above != self.root && model(above).is_none()).all(is_gone);
            return Ok(());
        };
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => remove_empty_folders(path)?,
            Err(_) => files::create_folders(folder, model)?,
            _ => {}
        }
        match fs::rename(staged, path) {
            // Something is mounted inside the tree.
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let near = Scratch::new(folder)?;
                files::copy(staged, &near.path().join("file"))?;
                fs::rename(near.path().join("file"), path)
            }
            outcome => outcome,
        }
    }
}

impl Step {
    fn prepare(edit: &Edit, stem: &Path) -> Result<Self> {
        let (old, new) = (stem.with_extension("old"), stem.with_extension("new"));
        if edit.exists {
            std::fs::hard_link(&edit.path, &old).or_else(|_| files::copy(&edit.path, &old))?;
        }
        if let Some(replacement) = &edit.to {
            replacement.write(&new, edit.exists.then_some(&edit.path))?;
        }
        Ok(Self { path: edit.path.clone(), old: edit.exists.then_some(old), new: edit.to.is_some().then_some(new) })
    }
}

impl Replacement {
    /// It takes the owner and permissions of the file that it replaces. A new one is no more open than the job's.
    fn write(&self, path: &Path, replaced: Option<&PathBuf>) -> io::Result<()> {
        if self.source.is_symlink() {
            return files::copy(&self.source, path);
        }
        let (mut source, found) = files::open(&self.source)?;
        let options = file_like(&found).write(true).create_new(true).clone();
        let mut file = fs::OpenOptions::from_options(options).open(path)?;
        io::copy(source.file_mut(), file.file_mut())?;
        if let Some(model) = replaced.and_then(|path| path.symlink_metadata().ok()).filter(Metadata::is_file) {
            copy_access(&model, file.file())?;
        }
        let written = file.metadata()?;
        if is_executable(&written) != self.executable {
            let mut permissions = written.permissions();
            set_executable(&mut permissions, self.executable);
            file.set_permissions(permissions)?;
        }
        // The worktree, which holds the only other copy, is about to be removed.
        file.sync_data()
    }
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
