//! Fills a new worktree. It copies: a checkout would run the user's filters, and give other bytes than their files have.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::parallel::in_shares;
use crate::workspace::files::{self, Stamp};
use crate::workspace::shadow::{Keep, Scan, Shadow};
use crate::workspace::{Hidden, Repository};

/// Returns the tree of what was copied.
pub(super) fn with_current_files(repository: &Repository, shadow: &Shadow, hidden: &Hidden) -> Result<String> {
    let mut listed = repository.git(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).fields()?;
    // In git's order. A file in conflict is listed once for each side.
    listed.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    listed.dedup();
    let copier = Copier { root: &repository.root, shadow, hidden };
    let copied = in_shares(&listed, |_, share| copier.copy(share))?;
    shadow.record(&Scan::of_new(copied), Keep::Content)?;
    shadow.write_tree()
}

struct Copier<'a> {
    root: &'a Path,
    shadow: &'a Shadow,
    hidden: &'a Hidden,
}

impl Copier<'_> {
    /// Returns the files that now have a copy.
    fn copy(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut copied = Vec::new();
        for neighbours in paths.chunk_by(|a, b| a.parent() == b.parent()) {
            let folder = neighbours[0].parent().unwrap_or("".as_ref());
            // The index may still list a folder that is now gone, or a link to somewhere private.
            let is_folder = |above: &Path| self.root.join(above).symlink_metadata().is_ok_and(|found| found.is_dir());
            if !folder.ancestors().all(is_folder) {
                continue;
            }
            let original = |twin: &Path| self.root.join(twin.strip_prefix(&self.shadow.files).ok()?).metadata().ok();
            files::create_folders(&self.shadow.files.join(folder), &original)?;
            for (path, source) in neighbours.iter().map(|path| (path, self.root.join(path))) {
                if (self.hidden)(&source) {
                    continue;
                } else if Stamp::at(&source).is_some() {
                    match files::copy(&source, &self.shadow.files.join(path)) {
                        Ok(()) => copied.push(path.clone()),
                        // An editor or a build may be at work in the real tree.
                        Err(error) if [ErrorKind::NotFound, ErrorKind::PermissionDenied].contains(&error.kind()) => {}
                        Err(error) => return Err(error.into()),
                    }
                } else if source.join(".git").exists() {
                    copied.extend(self.copy(&self.shadow.nested_files(self.root, std::slice::from_ref(path))?)?);
                }
            }
        }
        Ok(copied)
    }
}
