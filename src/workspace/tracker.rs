//! Finds what changed in a working tree between two moments, whoever wrote it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::shadow::{Conversion, Scan, Shadow};
use super::{ChangeKind, ChangedFile, Changes, Hidden, Repository};

/// A larger file is compared by size and time, so an untracked data set is not copied before every turn.
const MAX_COMPARED_BYTES: u64 = 4 * 1024 * 1024;

type Stamps = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

pub struct Tracker {
    start: Start,
    hidden: Hidden,
}

enum Start {
    Shared { shadow: Shadow, tree: String, large: Stamps, _folder: TempDir },
    Isolated { shadow: Shadow, tree: String },
}

impl Tracker {
    /// Notes the state of the repository around `folder`, keeping what it needs in `scratch`.
    pub fn begin(folder: &Path, scratch: &Path, hidden: Hidden) -> Result<Self> {
        let repository = Repository::around(folder)?;
        ensure!(!repository.ignores(folder), "git ignores it");
        let git_dir = tempfile::tempdir_in(scratch)?;
        let shadow = Shadow::create(git_dir.path(), &repository, &repository.root, Conversion::AsTheUserHasIt)?;
        let large = record_small_files(&shadow, &hidden)?;
        Ok(Self { start: Start::Shared { tree: shadow.write_tree()?, shadow, large, _folder: git_dir }, hidden })
    }

    pub(super) fn in_worktree(shadow: Shadow, hidden: Hidden) -> Result<Self> {
        super::worktree::record_all(&shadow)?;
        Ok(Self { start: Start::Isolated { tree: shadow.write_tree()?, shadow }, hidden })
    }

    /// The top of the working tree.
    pub fn root(&self) -> &Path {
        let (Start::Shared { shadow, .. } | Start::Isolated { shadow, .. }) = &self.start;
        &shadow.files
    }

    /// `patched` is what Codex says it edited. That adds the files which git does not look at, such as ignored ones.
    pub fn finish(self, patched: &[ChangedFile]) -> Result<Changes> {
        let (shadow, mut changes) = match &self.start {
            Start::Isolated { shadow, tree } => {
                super::worktree::record_all(shadow)?;
                (shadow, shadow.changes_since(tree)?)
            }
            Start::Shared { shadow, tree, large, .. } => {
                let large_now = record_small_files(shadow, &self.hidden)?;
                let mut changes = shadow.changes_since(tree)?;
                add_large_files(shadow, large, &large_now, &mut changes.files)?;
                (shadow, changes)
            }
        };
        for file in
            patched.iter().filter(|file| changes.files.iter().all(|seen| seen.path != file.path)).collect::<Vec<_>>()
        {
            let path = Path::new(&file.path);
            if shadow.files.join(path).exists() == (file.kind != ChangeKind::Deleted) && !is_indexed(shadow, path) {
                changes.files.push(file.clone());
            }
        }
        changes.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }
}

/// Returns the stamps of the files that were too large to record.
fn record_small_files(shadow: &Shadow, hidden: &Hidden) -> Result<Stamps> {
    let Scan { mut present, mut deleted, .. } = shadow.scan()?;
    let mut large = Stamps::new();
    deleted.retain(|path| !hidden(&shadow.files.join(path)));
    present.retain(|path| match shadow.files.join(path) {
        absolute if hidden(&absolute) => false,
        absolute => match absolute.symlink_metadata() {
            Ok(file) if file.len() > MAX_COMPARED_BYTES => {
                large.insert(path.clone(), (file.len(), file.modified().ok())).is_some()
            }
            _ => true,
        },
    });
    shadow.record(&Scan { present, deleted, nested: Vec::new() })?;
    Ok(large)
}

fn add_large_files(shadow: &Shadow, before: &Stamps, after: &Stamps, files: &mut Vec<ChangedFile>) -> Result<()> {
    for path in before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)) {
        let existed = before.contains_key(path) || is_indexed(shadow, path);
        let file = ChangedFile::new(path, ChangeKind::between(existed, shadow.files.join(path).try_exists()?));
        files.retain(|seen| seen.path != file.path);
        files.push(file);
    }
    Ok(())
}

fn is_indexed(shadow: &Shadow, path: &Path) -> bool {
    shadow.git(&["ls-files", "--error-unmatch", "--"]).args([path]).bytes().is_ok()
}
