//! The user's repository: where its parts are, and questions that read no working file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git::Git;
use super::shadow::Shadow;
use crate::parallel::both;
use crate::process::path_from_bytes;

/// The user's settings that decide what counts as a change. None of them names a program.
const BORROWED_SETTINGS: &str = r"^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile)$";

#[derive(Clone, Debug)]
pub struct Repository {
    pub root: PathBuf,
    pub(super) git_dir: PathBuf,
    /// The same as `git_dir`, except in a linked worktree.
    pub(super) common_dir: PathBuf,
    pub(super) object_format: String,
    /// Lines for the `[core]` section of a shadow's config.
    pub(super) settings: String,
}

impl Repository {
    /// The repository whose working tree holds `folder`, a resolved path.
    pub fn around(folder: &Path) -> Result<Self> {
        ensure!(folder.ancestors().any(|above| above.join(".git").exists()), "it is not in a git repository");
        let parts =
            ["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];
        let (output, settings) = both(|| Git::new(folder, &["rev-parse"]).args(parts).bytes(), || settings_in(folder));
        let output = output?;
        // An older git echoes the option that it does not know.
        ensure!(!output.starts_with(b"--path-format"), "git 2.31 or later is needed");
        let mut lines = output.split(|byte| *byte == b'\n').map(path_from_bytes);
        let mut next = || lines.next().context("git's answer is incomplete");
        let (root, git_dir, common_dir) = (dunce::canonicalize(next()?)?, next()?, next()?);
        ensure!(folder.starts_with(&root), "its repository's working tree is elsewhere, at {}", root.display());
        Ok(Self { root, git_dir, common_dir, object_format: next()?.display().to_string(), settings })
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
        let shadow = Shadow::over(self, scratch)?;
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

fn settings_in(folder: &Path) -> String {
    let line = |setting: &PathBuf| {
        let (name, value) = setting.to_str()?.strip_prefix("core.")?.split_once('\n')?;
        Some(format!("{name} = {}\n", serde_json::Value::from(value)))
    };
    let settings = Git::new(folder, &["config", "-z", "--get-regexp", BORROWED_SETTINGS]).fields();
    settings.iter().flatten().filter_map(line).collect()
}
