//! The user's repository: where its parts are, and questions that read no working file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git::Git;
use super::scratch::Scratch;
use super::shadow::{Conversion, Shadow};
use crate::process::path_from_bytes;

#[derive(Clone, Debug)]
pub struct Repository {
    pub root: PathBuf,
    pub(super) git_dir: PathBuf,
    /// The same as `git_dir`, except in a linked worktree.
    pub(super) common_dir: PathBuf,
    pub(super) object_format: String,
}

impl Repository {
    /// The repository whose working tree holds `folder`, a resolved path.
    pub fn around(folder: &Path) -> Result<Self> {
        ensure!(folder.ancestors().any(|above| above.join(".git").exists()), "it is not in a git repository");
        let parts =
            ["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];
        let output = Git::new(folder, &["rev-parse"]).args(parts).bytes()?;
        let mut lines = output.split(|byte| *byte == b'\n').map(path_from_bytes);
        let mut next = || lines.next().context("git 2.31 or later is needed");
        let (root, git_dir, common_dir) = (dunce::canonicalize(next()?)?, next()?, next()?);
        ensure!(folder.starts_with(&root), "its repository's working tree is elsewhere, at {}", root.display());
        Ok(Self { root, git_dir, common_dir, object_format: next()?.display().to_string() })
    }

    pub(super) fn git(&self, arguments: &[&str]) -> Git {
        Git::new(&self.root, arguments)
    }

    /// The full id of the commit that a branch, tag or id names.
    pub fn commit(&self, name: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).line().ok()
    }

    pub fn branches(&self) -> Vec<String> {
        let names = self.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes"]).line();
        names.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    pub fn merge_base(&self, commit: &str) -> Option<String> {
        self.git(&["merge-base", "HEAD", commit]).line().ok()
    }

    pub fn commit_is_empty(&self, commit: &str) -> Result<bool> {
        Ok(self.git(&["diff-tree", "--root", "-r", "-m", "--no-commit-id", commit]).first_bytes(1)?.is_empty())
    }

    /// Whether the index or the working files differ from `commit`; `None` stands for no commit yet.
    pub fn differs_from(&self, commit: Option<&str>, scratch: &Path) -> Result<bool> {
        let staged =
            commit.map_or_else(|| self.git(&["ls-files"]), |commit| self.git(&["diff-index", "--cached", commit]));
        if !staged.first_bytes(1)?.is_empty() {
            return Ok(true);
        }
        let folder = Scratch::new(scratch)?;
        let shadow = Shadow::create(folder.path(), self, &self.root, Conversion::AsTheUserHasIt)?;
        // A file that was only touched looks changed until its content is compared.
        let _ = shadow.git(&["update-index", "-q", "--ignore-submodules", "--refresh"]).bytes();
        let differs = |(path, commit): &(PathBuf, String)| {
            Self::around(&self.root.join(path))
                .and_then(|submodule| submodule.differs_from(Some(commit), scratch))
                .unwrap_or(true)
        };
        Ok(!shadow.scan(".".as_ref())?.is_empty() || shadow.submodules()?.iter().any(differs))
    }

    /// Git sees nothing in an ignored folder, such as a scratch folder below a home that is a repository.
    pub(super) fn ignores(&self, folder: &Path) -> bool {
        let check = || Git::new(folder, &["check-ignore", "--quiet", "."]).env("GIT_LITERAL_PATHSPECS", "0").bytes();
        folder != self.root && check().is_ok()
    }
}
