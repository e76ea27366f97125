//! Finds what changed in a directory between two moments, whoever wrote it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use super::scratch::Scratch;
use super::shadow::{Conversion, Scan, Shadow};
use super::worktree::record_all;
use super::{ChangeKind, ChangedFile, Changes, Hidden, Repository};

/// A larger file is compared by size and time, so an untracked data set is not copied before every turn.
const MAX_COMPARED_BYTES: u64 = 4 * 1024 * 1024;

type Stamps = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

pub struct Tracker {
    shadow: Shadow,
    /// The files as they were.
    tree: String,
    /// `None` in a worktree, whose shadow already holds every file, nested ones included.
    in_place: Option<InPlace>,
}

struct InPlace {
    /// The turn's directory, from the top of the repository. What happens beside it is someone else's doing.
    scope: PathBuf,
    hidden: Hidden,
    began: SystemTime,
    large: Stamps,
    /// Submodules and other repositories inside, into which git does not look.
    nested: Vec<(PathBuf, Option<Tracker>)>,
    _git_dir: Scratch,
}

impl Tracker {
    /// Notes the state of `folder`, keeping what it needs in `scratch`.
    pub fn begin(folder: &Path, scratch: &Path, hidden: Hidden) -> Result<Self> {
        let repository = Repository::around(folder)?;
        ensure!(!repository.ignores(folder), "git ignores it");
        let (git_dir, began) = (Scratch::new(scratch)?, SystemTime::now());
        let shadow = Shadow::create(git_dir.path(), &repository, &repository.root, Conversion::AsTheUserHasIt)?;
        let below = folder.strip_prefix(&repository.root)?;
        let scope = Path::new(".").join(below);
        let mut scan = shadow.scan(&scope)?;
        let submodules = shadow.submodules()?.into_iter().map(|(path, _)| path).filter(|path| path.starts_with(below));
        let track = |path: PathBuf| {
            let inner = repository.root.join(&path).components().collect::<PathBuf>();
            let is_own_top = !hidden(&inner) && Repository::around(&inner).is_ok_and(|found| found.root == inner);
            (path, is_own_top.then(|| Self::begin(&inner, scratch, hidden.clone()).ok()).flatten())
        };
        let nested = scan.nested.drain(..).chain(submodules).map(track).collect();
        let large = record_small_files(&shadow, scan, &hidden)?;
        let in_place = InPlace { scope, hidden, began, large, nested, _git_dir: git_dir };
        Ok(Self { tree: shadow.write_tree()?, shadow, in_place: Some(in_place) })
    }

    pub(super) fn in_worktree(shadow: Shadow) -> Result<Self> {
        record_all(&shadow)?;
        Ok(Self { tree: shadow.write_tree()?, shadow, in_place: None })
    }

    /// The top of the working tree.
    pub fn root(&self) -> &Path {
        &self.shadow.files
    }

    /// `patched` is what Codex says it edited. That adds the files which git does not look at, such as ignored ones.
    pub fn finish(self, patched: &[ChangedFile]) -> Result<Changes> {
        let mut changes = self.changes("".as_ref())?;
        for file in patched {
            let (path, is_listed) = (Path::new(&file.path), changes.files.iter().any(|seen| seen.path == file.path));
            let still_holds = self.root().join(path).exists() == (file.kind != ChangeKind::Deleted);
            if !is_listed && still_holds && !is_indexed(&self.shadow, path) {
                changes.files.push(file.clone());
            }
        }
        changes.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    fn changes(&self, prefix: &Path) -> Result<Changes> {
        let shadow = &self.shadow;
        let Some(start) = &self.in_place else {
            record_all(shadow)?;
            return shadow.changes_since(&self.tree, prefix);
        };
        let mut scan = shadow.scan(&start.scope)?;
        // A file that has only stopped being ignored is not new. Without a deletion, no old file can have been moved here.
        if scan.deleted.is_empty() && scan.present.iter().any(|path| path.ends_with(".gitignore")) {
            let is_older = |path: &PathBuf| modified(&shadow.files.join(path)).is_some_and(|time| time < start.began);
            scan.present.retain(|path| start.large.contains_key(path) || !is_older(path));
        }
        for created in scan.nested.iter().filter(|path| start.nested.iter().all(|(known, _)| known != *path)) {
            scan.present.extend(shadow.nested_files(&shadow.files, created)?);
        }
        let large = record_small_files(shadow, scan, &start.hidden)?;
        let mut changes = shadow.changes_since(&self.tree, prefix)?;
        for path in start.large.keys().chain(large.keys()).filter(|path| start.large.get(*path) != large.get(*path)) {
            let existed = start.large.contains_key(path) || is_indexed(shadow, path);
            let file =
                ChangedFile::new(&prefix.join(path), ChangeKind::between(existed, shadow.files.join(path).exists()));
            changes.files.retain(|seen| seen.path != file.path);
            changes.files.push(file);
        }
        for (path, inner) in start.nested.iter().filter_map(|(path, inner)| Some((prefix.join(path), inner.as_ref()?)))
        {
            if inner.root().is_dir() && !inner.root().is_symlink() {
                let within = inner.changes(&path)?;
                changes.files.extend(within.files);
                changes.diff += &within.diff;
            } else {
                changes.files.push(ChangedFile::new(&path, ChangeKind::Deleted));
            }
        }
        Ok(changes)
    }
}

/// Returns the stamps of the files that were too large to record.
fn record_small_files(shadow: &Shadow, mut scan: Scan, hidden: &Hidden) -> Result<Stamps> {
    let mut large = Stamps::new();
    for paths in [&mut scan.present, &mut scan.deleted] {
        paths.retain(|path| !hidden(&shadow.files.join(path)));
    }
    scan.present.retain(|path| match shadow.files.join(path).symlink_metadata() {
        Ok(file) if file.len() > MAX_COMPARED_BYTES => {
            large.insert(path.clone(), (file.len(), file.modified().ok()));
            false
        }
        _ => true,
    });
    shadow.record(&scan)?;
    Ok(large)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|file| file.modified()).ok()
}

fn is_indexed(shadow: &Shadow, path: &Path) -> bool {
    shadow.git(&["ls-files", "--error-unmatch", "--"]).args([path]).bytes().is_ok()
}
