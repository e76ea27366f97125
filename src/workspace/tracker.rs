//! Finds what changed in a directory between two moments, whoever wrote it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use super::files::{Stamp, is_real_folder, is_unreadable};
use super::shadow::{Keep, MAX_COMPARED_BYTES, Scan, Shadow};
use super::{ChangeKind, ChangedFile, Changes, Hidden, Repository};
use crate::parallel::both;
use crate::process::touched_at;

/// Untracked files are copied to be compared. Past either limit they are known by size and time alone, so that a data
/// set or a `node_modules` that nobody ignored is not copied for every turn.
const MAX_COPIED_FILES: usize = 10_000;
const MAX_COPIED_BYTES: u64 = 128 * 1024 * 1024;

pub struct Tracker {
    /// Its index holds the files as they were.
    shadow: Shadow,
    /// The turn's directory, from the top of the repository. What happens beside it is someone else's doing.
    scope: PathBuf,
    hidden: Hidden,
    began: SystemTime,
    /// The files that were unreadable, or too large or too many for the index.
    stamped: BTreeMap<PathBuf, Stamp>,
    /// Submodules and other repositories inside, into which git does not look.
    nested: Vec<(PathBuf, Option<Tracker>)>,
}

impl Tracker {
    /// Notes the state of `folder`, keeping what it needs in `scratch`.
    pub fn begin(folder: &Path, scratch: &Path, hidden: Hidden) -> Result<Self> {
        Self::in_repository(&Repository::around(folder)?, folder, scratch, hidden)
    }

    fn in_repository(repository: &Repository, folder: &Path, scratch: &Path, hidden: Hidden) -> Result<Self> {
        let below = folder.strip_prefix(&repository.root)?;
        let mut tracker = Self::new(Shadow::over(repository, scratch)?, below, hidden.clone());
        let Self { shadow, scope, .. } = &tracker;
        let (scan, (is_ignored, submodules)) =
            both(|| shadow.scan(scope), || (repository.ignores(folder), shadow.submodules()));
        ensure!(!is_ignored, "git ignores it");
        let mut scan = shadow.look_past_marks(scan?, scope)?;
        let track = |path: PathBuf| {
            let top = repository.root.join(&path).components().collect::<PathBuf>();
            let inner =
                (!hidden(&top)).then(|| Repository::around(&top).ok()).flatten().filter(|found| found.root == top);
            (path, inner.and_then(|inner| Self::in_repository(&inner, &top, scratch, hidden.clone()).ok()))
        };
        let submodules = submodules?.into_iter().map(|(path, _)| path).filter(|path| path.starts_with(below));
        tracker.nested = scan.nested.drain(..).chain(submodules).map(track).collect();
        tracker.start_from(scan)
    }

    /// Repositories that a job made in a worktree are plain folders here.
    pub(super) fn in_worktree(shadow: Shadow, hidden: Hidden) -> Result<Self> {
        let tracker = Self::new(shadow, "".as_ref(), hidden);
        let scan = tracker.shadow.scan(&tracker.scope)?;
        tracker.start_from(scan)
    }

    fn new(shadow: Shadow, below: &Path, hidden: Hidden) -> Self {
        let (scope, began) = (Path::new(".").join(below), SystemTime::now());
        Self { shadow, scope, hidden, began, stamped: BTreeMap::new(), nested: Vec::new() }
    }

    fn start_from(mut self, mut scan: Scan) -> Result<Self> {
        self.stamped = self.sift(&mut scan)?.into_iter().map(|(path, _, stamp)| (path, stamp)).collect();
        self.shadow.record(&scan, Keep::Content)?;
        Ok(self)
    }

    /// The top of the working tree.
    pub fn root(&self) -> &Path {
        &self.shadow.files
    }

    /// `patched` is what Codex says it edited. That adds the files which git does not look at, such as ignored ones.
    pub fn finish(self, patched: &[ChangedFile]) -> Result<Changes> {
        ensure!(is_real_folder(self.root()), "it was removed or replaced");
        let mut found = Found::default();
        self.find_changes("".as_ref(), &mut found)?;
        for file in patched {
            let path = Path::new(&file.path);
            let still_holds = self.root().join(path).exists() == (file.kind != ChangeKind::Deleted);
            let is_indexed = || self.shadow.git(&["ls-files", "--error-unmatch", "--"]).args([path]).bytes().is_ok();
            let was_compared = || Path::new(".").join(path).starts_with(&self.scope) && is_indexed();
            if !found.files.contains_key(path) && still_holds && !was_compared() {
                found.files.insert(path.to_owned(), file.kind);
            }
        }
        let mut files: Vec<_> = found.files.iter().map(|(path, kind)| ChangedFile::new(path, *kind)).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Changes { files, diff: found.diff, ..Changes::default() })
    }

    fn find_changes(&self, prefix: &Path, found: &mut Found) -> Result<()> {
        let Self { shadow, scope, .. } = self;
        let (scan, before) = both(|| shadow.scan(scope), || shadow.write_tree());
        let (mut scan, before) = (shadow.look_past_marks(scan?, scope)?, before?);
        self.drop_merely_unignored(&mut scan);
        let mut suspects = Vec::new();
        for (path, kind, _) in self.sift(&mut scan)? {
            match kind {
                ChangeKind::Modified => suspects.push(path),
                _ => drop(found.files.insert(prefix.join(path), kind)),
            }
        }
        found
            .files
            .extend(shadow.truly_modified(&suspects)?.iter().map(|path| (prefix.join(path), ChangeKind::Modified)));
        for (path, stamp) in &self.stamped {
            let now = Stamp::at(&self.root().join(path));
            found
                .files
                .extend((now != Some(*stamp)).then(|| (prefix.join(path), ChangeKind::between(true, now.is_some()))));
        }
        if !scan.is_empty() {
            shadow.record(&scan, Keep::Content)?;
            let (differences, diff) = both(|| shadow.differences(&before), || shadow.patch(&before, prefix));
            found.files.extend(differences?.iter().map(|file| (prefix.join(&file.path), file.kind())));
            found.diff += &diff?;
        }
        for (path, inner) in self.nested.iter().filter_map(|(path, inner)| Some((prefix.join(path), inner.as_ref()?))) {
            // Through a link, `hidden` would not know the files.
            if is_real_folder(inner.root()) {
                inner.find_changes(&path, found)?;
            } else {
                found.files.insert(path, ChangeKind::Deleted);
            }
        }
        Ok(())
    }

    /// A file that has only stopped being ignored is not new. Without a deletion, no old folder can have been moved here.
    fn drop_merely_unignored(&self, scan: &mut Scan) {
        if scan.deleted.is_empty()
            && scan.modified.iter().chain(&scan.untracked).any(|path| path.ends_with(".gitignore"))
        {
            let touched = |path: &PathBuf| touched_at(&self.root().join(path).symlink_metadata().ok()?);
            scan.untracked.retain(|path| touched(path).is_none_or(|time| time >= self.began));
        }
    }

    /// Leaves in the scan what is to be compared by content, and returns the new files to be known by their stamps.
    fn sift(&self, scan: &mut Scan) -> Result<Vec<(PathBuf, ChangeKind, Stamp)>> {
        let mut created = std::mem::take(&mut scan.nested);
        created.retain(|path| self.nested.iter().all(|(known, _)| known != path));
        scan.untracked.extend(self.shadow.nested_files(self.root(), &created)?);
        for paths in [&mut scan.modified, &mut scan.untracked, &mut scan.deleted] {
            paths.retain(|path| !self.stamped.contains_key(path) && !(self.hidden)(&self.root().join(path)));
        }
        // What people write lies nearer the top than what tools unpack.
        scan.untracked.sort_by_cached_key(|path| path.components().count());

        let (mut stamped, mut copied_files, mut copied_bytes) = (Vec::new(), 0, 0);
        for (paths, kind) in [(&mut scan.modified, ChangeKind::Modified), (&mut scan.untracked, ChangeKind::Added)] {
            paths.retain(|path| {
                let Some(stamp) = Stamp::at(&self.root().join(path)) else { return true };
                let mut fits = stamp.bytes <= MAX_COMPARED_BYTES;
                if fits && kind == ChangeKind::Added {
                    (copied_files, copied_bytes) = (copied_files + 1, copied_bytes + stamp.bytes);
                    fits = copied_files <= MAX_COPIED_FILES && copied_bytes <= MAX_COPIED_BYTES;
                }
                fits = fits && !is_unreadable(&self.root().join(path));
                stamped.extend((!fits).then(|| (path.clone(), kind, stamp)));
                fits
            });
        }
        Ok(stamped)
    }
}

#[derive(Default)]
struct Found {
    files: BTreeMap<PathBuf, ChangeKind>,
    diff: String,
}
