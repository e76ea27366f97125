//! A repository of our own over someone else's working files.
//!
//! It has its own config, index and objects, and borrows the user's objects for reading. Its config defines no
//! filter, driver or hook, so attributes that a job wrote name nothing that could run.

mod diff;
mod scan;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub(super) use diff::Difference;
use fs_err as fs;
pub(super) use scan::Scan;

use super::files;
use super::git::Git;
use super::repository::Repository;
use crate::disk::{Scratch, read_bounded};
use crate::process::path_from_bytes;

/// Git streams a larger file instead of loading it, and makes no diff of it.
pub(super) const MAX_COMPARED_BYTES: u64 = 4 * 1024 * 1024;
/// Room for some hundred thousand patterns.
const MAX_EXCLUDE_BYTES: u64 = 16 * 1024 * 1024;

pub(super) struct Shadow {
    pub(super) git_dir: PathBuf,
    pub(super) files: PathBuf,
    _temporary: Option<Scratch>,
}

/// What is kept of a file that is recorded.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    Content,
    IdOnly,
}

impl Shadow {
    /// A temporary one that starts from the user's index, so that only changed files are read.
    pub(super) fn over(user: &Repository, scratch: &Path) -> Result<Self> {
        let shadow = Self::temporary(scratch, &user.root)?;
        shadow.borrow_from(user)?;
        copy_index(&user.git_dir, &shadow.git_dir)?;
        Ok(shadow)
    }

    /// A lasting one that starts empty and stores each file's exact bytes.
    pub(super) fn create(git_dir: &Path, user: &Repository, files: &Path) -> Result<Self> {
        let shadow = Self::at(git_dir, files);
        shadow.borrow_from(user)?;
        fs::write(git_dir.join("info/attributes"), "* -text -ident -working-tree-encoding\n")?;
        Ok(shadow)
    }

    /// A temporary copy of a lasting one, which so is never written again: no crash can leave it locked or damaged.
    pub(super) fn resume(git_dir: &Path, files: &Path, scratch: &Path) -> Result<Self> {
        let shadow = Self::temporary(scratch, files)?;
        shadow.lay_out(git_dir)?;
        for part in ["config", "info/attributes"] {
            fs::copy(git_dir.join(part), shadow.git_dir.join(part))?;
        }
        copy_index(git_dir, &shadow.git_dir)?;
        Ok(shadow)
    }

    fn at(git_dir: &Path, files: &Path) -> Self {
        Self { git_dir: git_dir.to_owned(), files: files.to_owned(), _temporary: None }
    }

    fn temporary(scratch: &Path, files: &Path) -> Result<Self> {
        let folder = Scratch::new(scratch)?;
        Ok(Self { git_dir: folder.path().to_owned(), files: files.to_owned(), _temporary: Some(folder) })
    }

    fn borrow_from(&self, user: &Repository) -> Result<()> {
        self.lay_out(&user.common_dir)?;
        let Repository { object_format, settings, .. } = user;
        let config = format!(
            "[extensions]\nobjectformat = {object_format}\n[index]\nskipHash = true\n[core]\nrepositoryformatversion = 1\n\
             compression = 0\nfsync = none\nsafecrlf = false\nquotepath = false\nbigFileThreshold = {MAX_COMPARED_BYTES}\n{settings}"
        );
        Ok(fs::write(self.git_dir.join("config"), config)?)
    }

    fn lay_out(&self, lender: &Path) -> Result<()> {
        for folder in ["objects/info", "refs", "info"] {
            fs::create_dir_all(self.git_dir.join(folder))?;
        }
        fs::write(self.git_dir.join("HEAD"), "ref: refs/heads/none\n")?;
        fs::write(self.git_dir.join("objects/info/alternates"), lender.join("objects").as_os_str().as_encoded_bytes())?;
        if let Ok(patterns) = read_bounded(&lender.join("info/exclude"), MAX_EXCLUDE_BYTES) {
            fs::write(self.git_dir.join("info/exclude"), patterns)?;
        }
        Ok(())
    }

    pub(super) fn git(&self, arguments: &[&str]) -> Git {
        self.git_in(&self.files, arguments)
    }

    fn git_in(&self, files: &Path, arguments: &[&str]) -> Git {
        let git = Git::new(files, arguments).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", files);
        let git = git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.env("GIT_CONFIG_PARAMETERS", "").env("GIT_CONFIG_COUNT", "0")
    }

    /// Brings the index up to date with the scanned paths.
    pub(super) fn record(&self, scan: &Scan, keep: Keep) -> Result<()> {
        // From the end, so that git has few entries to shift.
        self.update_index(&["--force-remove"], scan.deleted.iter().rev())?;
        let add = ["--add", "--remove", "--replace", "--info-only"];
        let options = match keep {
            Keep::Content => &add[..3],
            Keep::IdOnly => &add,
        };
        self.update_index(options, scan.modified.iter().chain(&scan.untracked))
    }

    fn update_index<'a>(&self, options: &[&str], paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let mut paths = paths.peekable();
        if paths.peek().is_some() {
            self.git(&["update-index"]).args(options).args(["-z", "--stdin"]).reading(paths).bytes()?;
        }
        Ok(())
    }

    /// The ids that files below `root` would have here.
    pub(super) fn identify(&self, root: &Path, paths: &[&PathBuf]) -> Result<BTreeMap<PathBuf, String>> {
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let git = |arguments| self.git_in(root, arguments).env("GIT_INDEX_FILE", self.git_dir.join("other-index"));
        git(&["update-index", "--add", "--info-only", "-z", "--stdin"]).reading(paths.iter().copied()).bytes()?;
        Ok(staged(&git(&["ls-files", "-z", "--stage"]).bytes()?).map(|(path, _, id)| (path, id.to_owned())).collect())
    }

    /// A tree cannot hold a merge conflict, so one that was not recorded, as beside the scanned folder, is left out.
    pub(super) fn write_tree(&self) -> Result<String> {
        let write = || self.git(&["write-tree", "--missing-ok"]).line();
        write().or_else(|_| {
            let listing = self.git(&["ls-files", "-z", "--unmerged"]).bytes()?;
            self.update_index(&["--force-remove"], Vec::from_iter(staged(&listing).map(|(path, ..)| path)).iter())?;
            write()
        })
    }
}

/// The path, mode and id of each entry that `ls-files -z --stage` printed.
fn staged(listing: &[u8]) -> impl Iterator<Item = (PathBuf, &str, &str)> {
    listing.split(|byte| *byte == 0).filter_map(|entry| {
        let tab = memchr::memchr(b'\t', entry)?;
        let mut words = str::from_utf8(&entry[..tab]).ok()?.split(' ');
        Some((path_from_bytes(&entry[tab + 1..]), words.next()?, words.next()?))
    })
}

/// A split index is several files. A link among them could lead to a file that jobs must not read.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name();
        if name.to_str().is_some_and(|name| name == "index" || name.starts_with("sharedindex."))
            && entry.file_type()?.is_file()
        {
            files::copy_regular(&entry.path(), &to.join(name))?;
        }
    }
    Ok(())
}
