//! Finds the working files that differ from a shadow's index.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Shadow, staged};
use crate::parallel::both;
use crate::process::path_from_bytes;
use crate::workspace::files::{Stamp, is_real_folder};

const SUBMODULE_MODE: &str = "160000";
/// Few enough for a command line on Windows.
const PATHS_PER_RUN: usize = 100;

#[derive(Default)]
pub(in crate::workspace) struct Scan {
    /// Or merely touched.
    pub modified: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    pub deleted: Vec<PathBuf>,
    /// Untracked folders that are repositories themselves, into which git does not look.
    pub nested: Vec<PathBuf>,
    /// Marked `assume-unchanged` or `skip-worktree`, so git did not look at them.
    unwatched: Vec<PathBuf>,
}

impl Scan {
    pub(in crate::workspace) fn of_new(untracked: Vec<PathBuf>) -> Self {
        Self { untracked, ..Self::default() }
    }

    pub(in crate::workspace) fn is_empty(&self) -> bool {
        [&self.modified, &self.untracked, &self.deleted, &self.nested].iter().all(|paths| paths.is_empty())
    }
}

impl Shadow {
    /// Not `git status` or `git add`: they run git inside each submodule, under a config that a job could write.
    pub(in crate::workspace) fn scan(&self, scope: &Path) -> Result<Scan> {
        let git = |arguments: &[&str]| self.git(arguments).args(["--".as_ref(), scope]);
        let (listed, changed) = both(
            || git(&["ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard"]).bytes(),
            || git(&["diff-files", "-z", "--name-status", "--ignore-submodules=all"]).fields(),
        );
        let mut scan = Scan::default();
        for [status, path] in changed?.as_chunks::<2>().0 {
            let exists = status.as_os_str() != "D" && Stamp::at(&self.files.join(path)).is_some();
            if exists { &mut scan.modified } else { &mut scan.deleted }.push(path.clone());
        }
        for (tag, path) in listed?.split(|byte| *byte == 0).filter_map(|entry| entry.split_at_checked(2)) {
            let paths = match tag[0] {
                b'?' if path.ends_with(b"/") => &mut scan.nested,
                b'?' => &mut scan.untracked,
                b'h' => &mut scan.unwatched,
                // A sparse checkout gives this mark to all the files that it leaves out.
                b'S' | b's' if Stamp::at(&self.files.join(path_from_bytes(path))).is_some() => &mut scan.unwatched,
                _ => continue,
            };
            paths.push(path_from_bytes(path));
        }
        Ok(scan)
    }

    /// Completes a scan with the files that the user has told git not to look at.
    pub(in crate::workspace) fn look_past_marks(&self, scan: Scan, scope: &Path) -> Result<Scan> {
        if scan.unwatched.is_empty() {
            return Ok(scan);
        }
        for option in ["--no-assume-unchanged", "--no-skip-worktree"] {
            self.update_index(&[option], scan.unwatched.iter())?;
        }
        self.scan(scope)
    }

    /// Those of the tracked `paths` that were not merely touched. Git reads only the ones that have kept their size.
    pub(in crate::workspace) fn truly_modified(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let list = |some| self.git(&["ls-files", "-z", "--modified", "--"]).args(some).fields();
        Ok(paths.chunks(PATHS_PER_RUN).map(list).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Repositories made in folders that had tracked files, which a scan takes for plain folders. The scan must have
    /// been recorded. Where files remain it gives the `.git` alone, since moving them would look like deleting them.
    pub(in crate::workspace) fn repositories_among_tracked(&self, scan: &Scan) -> Result<Vec<PathBuf>> {
        fn folders(files: &[PathBuf]) -> BTreeSet<&Path> {
            files.iter().flat_map(|file| file.ancestors().skip(1)).chain([Path::new("")]).collect()
        }
        let tracked = self.git(&["ls-files", "-z"]).fields()?;
        let (in_use, emptied) = (folders(&tracked), folders(&scan.deleted));
        // Codex's sandbox may leave an empty one.
        let is_repository = |git: PathBuf| is_real_folder(&git) && git.join("HEAD").exists();
        let found = in_use.union(&emptied).filter(|folder| is_repository(self.files.join(folder).join(".git")));
        Ok(found.map(|folder| if in_use.contains(folder) { folder.join(".git") } else { folder.into() }).collect())
    }

    /// Those that are checked out, each with the commit that the index has for it.
    pub(in crate::workspace) fn submodules(&self) -> Result<Vec<(PathBuf, String)>> {
        if !self.files.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let listing = self.git(&["ls-files", "-z", "--stage"]).bytes()?;
        let found = staged(&listing)
            .filter(|(path, mode, _)| *mode == SUBMODULE_MODE && self.files.join(path).join(".git").exists());
        Ok(found.map(|(path, _, commit)| (path, commit.to_owned())).collect())
    }

    /// The files of repositories nested at `folders`, as paths from the top, without those that they ignore.
    pub(in crate::workspace) fn nested_files(&self, top: &Path, folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for folder in folders {
            let list = self.git_in(&top.join(folder), &["ls-files", "-z", "--others", "--exclude-standard"]);
            let listed = list.env("GIT_INDEX_FILE", self.git_dir.join("no-index")).fields()?;
            let (inner, own): (Vec<_>, Vec<_>) = listed
                .iter()
                .map(|path| folder.join(path))
                .partition(|path| path.as_os_str().as_encoded_bytes().ends_with(b"/"));
            files.extend(own.into_iter().chain(self.nested_files(top, &inner)?));
        }
        Ok(files)
    }
}
