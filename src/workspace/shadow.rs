//! A repository of our own over someone else's working files.
//!
//! It has its own config, index and objects, and borrows the user's objects for reading. Its config defines no
//! filter, driver or hook, so attributes that a job wrote name nothing that could run.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use fs_err as fs;

use super::changes::{ChangeKind, ChangedFile, Changes};
use super::git::Git;
use super::repository::Repository;

/// Far more than a result shows, so that a secret across the final cut is still whole when it is masked.
const MAX_DIFF_BYTES: u64 = 256 * 1024;

/// The user's settings that decide what counts as a change. None of them names a program.
const BORROWED_SETTINGS: &str = r"^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile)$";

const OWN_SETTINGS: &str =
    "compression = 0\nfsync = none\nsafecrlf = false\nquotepath = false\n[index]\nskipHash = true\n";

pub(super) enum Conversion {
    /// Starts from the user's index, so only changed files are read, and converts line ends as they do.
    AsTheUserHasIt,
    /// Starts empty and stores each file's exact bytes.
    None,
}

pub(super) struct Shadow {
    pub(super) git_dir: PathBuf,
    pub(super) files: PathBuf,
}

/// Paths that differ from the shadow's index.
#[derive(Default)]
pub(super) struct Scan {
    pub(super) present: Vec<PathBuf>,
    pub(super) deleted: Vec<PathBuf>,
    /// Untracked folders that are repositories themselves, into which git does not look.
    pub(super) nested: Vec<PathBuf>,
}

impl Scan {
    pub(super) fn is_empty(&self) -> bool {
        self.present.is_empty() && self.deleted.is_empty() && self.nested.is_empty()
    }
}

/// One path's difference between a tree and the shadow's index. A mode of `000000` means absent.
pub(super) struct Difference {
    pub(super) path: PathBuf,
    pub(super) old: Blob,
    pub(super) new: Blob,
}

pub(super) struct Blob {
    pub(super) mode: u32,
    pub(super) id: String,
}

impl Shadow {
    pub(super) fn create(git_dir: &Path, user: &Repository, files: &Path, conversion: Conversion) -> Result<Self> {
        for folder in ["objects/info", "refs", "info"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/none\n")?;
        let objects = user.common_dir.join("objects");
        fs::write(git_dir.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        let _ = fs::copy(user.common_dir.join("info/exclude"), git_dir.join("info/exclude"));

        let mut config =
            format!("[extensions]\nobjectformat = {}\n[core]\nrepositoryformatversion = 1\n", user.object_format);
        for setting in user.git(&["config", "-z", "--get-regexp", BORROWED_SETTINGS]).fields().unwrap_or_default() {
            if let Some((name, value)) = setting.to_str().and_then(|text| text.strip_prefix("core.")?.split_once('\n'))
            {
                config += &format!("{name} = {}\n", serde_json::Value::from(value));
            }
        }
        fs::write(git_dir.join("config"), config + OWN_SETTINGS)?;

        match conversion {
            Conversion::None => fs::write(git_dir.join("info/attributes"), "* -text -ident -working-tree-encoding\n")?,
            Conversion::AsTheUserHasIt => copy_index(&user.git_dir, git_dir)?,
        }
        Ok(Self { git_dir: git_dir.to_owned(), files: files.to_owned() })
    }

    pub(super) fn git(&self, arguments: &[&str]) -> Git {
        self.git_in(&self.files, arguments)
    }

    fn git_in(&self, files: &Path, arguments: &[&str]) -> Git {
        let git = Git::new(files, arguments).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", files);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
    }

    /// Not `git status` or `git add`: they run git inside each submodule, under a config that a job could write.
    pub(super) fn scan(&self, scope: &Path) -> Result<Scan> {
        let list = |arguments| self.git(arguments).args([scope]).fields();
        let (tracked, untracked) = std::thread::scope(|threads| {
            let untracked = threads.spawn(|| list(&["ls-files", "-z", "--others", "--exclude-standard", "--"]));
            (list(&["diff-files", "-z", "--name-status", "--ignore-submodules=all", "--"]), untracked.join())
        });
        let mut scan = Scan::default();
        for [status, path] in tracked?.as_chunks::<2>().0 {
            let exists = status.as_os_str() != "D" && is_file_or_link(&self.files.join(path));
            if exists { &mut scan.present } else { &mut scan.deleted }.push(path.clone());
        }
        for path in untracked.map_err(|_| anyhow!("listing untracked files failed"))?? {
            if is_folder(&path) { &mut scan.nested } else { &mut scan.present }.push(path);
        }
        Ok(scan)
    }

    /// Those that are checked out, each with the commit that the index has for it.
    pub(super) fn submodules(&self) -> Result<Vec<(PathBuf, String)>> {
        if !self.files.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let entries = self.git(&["ls-files", "-z", "--stage"]).fields()?;
        let gitlinks = entries.iter().filter_map(|entry| entry.to_str()?.strip_prefix("160000 ")?.split_once(" 0\t"));
        let gitlinks = gitlinks.map(|(commit, path)| (PathBuf::from(path), commit.to_owned()));
        Ok(gitlinks.filter(|(path, _)| self.files.join(path).join(".git").exists()).collect())
    }

    /// The files of a repository nested at `folder`, as paths from the top, without those that it ignores.
    pub(super) fn nested_files(&self, top: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
        let list = self.git_in(&top.join(folder), &["ls-files", "-z", "--others", "--exclude-standard"]);
        let mut files = Vec::new();
        for path in list.env("GIT_INDEX_FILE", self.git_dir.join("no-index")).fields()? {
            let from_top = folder.join(&path);
            files.extend(if is_folder(&path) { self.nested_files(top, &from_top)? } else { vec![from_top] });
        }
        Ok(files)
    }

    /// Brings the index up to date with the scanned paths.
    pub(super) fn record(&self, scan: &Scan) -> Result<()> {
        for (paths, how) in [(&scan.deleted, "--force-remove"), (&scan.present, "--replace")] {
            if !paths.is_empty() {
                self.git(&["update-index", "--add", "--remove", how, "-z", "--stdin"]).reading(paths).bytes()?;
            }
        }
        Ok(())
    }

    pub(super) fn write_tree(&self) -> Result<String> {
        self.git(&["write-tree", "--missing-ok"]).line()
    }

    pub(super) fn differences(&self, tree: &str) -> Result<Vec<Difference>> {
        let fields = self.git(&["diff-index", "--cached", "-z", "--raw", "--no-renames", tree]).fields()?;
        let read = |[header, path]: &[PathBuf; 2]| {
            let header: Vec<_> = header.to_str()?.trim_start_matches(':').split(' ').collect();
            let blob = |mode, id: usize| {
                Some(Blob {
                    mode: u32::from_str_radix(header.get(mode).copied()?, 8).ok()?,
                    id: (*header.get(id)?).into(),
                })
            };
            Some(Difference { path: path.clone(), old: blob(0, 2)?, new: blob(1, 3)? })
        };
        fields.as_chunks().0.iter().map(read).collect::<Option<_>>().ok_or_else(|| anyhow!("git's diff is unreadable"))
    }

    /// How the index differs from `tree`, with paths below `prefix`.
    pub(super) fn changes_since(&self, tree: &str, prefix: &Path) -> Result<Changes> {
        let sides = [("src", "a"), ("dst", "b")]
            .map(|(side, top)| format!("--{side}-prefix={}", Path::new(top).join(prefix).join("").display()));
        let (differences, diff) = std::thread::scope(|scope| {
            let patch = ["diff-index", "--cached", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", tree];
            let diff = scope.spawn(move || self.git(&patch).args(sides).first_bytes(MAX_DIFF_BYTES));
            (self.differences(tree), diff.join())
        });
        let diff = String::from_utf8_lossy(&diff.map_err(|_| anyhow!("making the diff failed"))??).into_owned();
        let summary = |file: &Difference| ChangedFile::new(&prefix.join(&file.path), file.summary().kind);
        Ok(Changes { files: differences?.iter().map(summary).collect(), diff, ..Changes::default() })
    }
}

impl Difference {
    pub(super) fn summary(&self) -> ChangedFile {
        ChangedFile::new(&self.path, ChangeKind::between(self.old.mode != 0, self.new.mode != 0))
    }
}

/// Git compares a file's time with its index's, so the copy keeps that too. A split index is several files.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let (entry, is_part) = entry.map(|entry| {
            let is_part =
                entry.file_name().to_str().is_some_and(|name| name == "index" || name.starts_with("sharedindex."));
            (entry, is_part)
        })?;
        if is_part {
            let (modified, copy) = (entry.metadata()?.modified()?, to.join(entry.file_name()));
            fs::copy(entry.path(), &copy)?;
            fs::OpenOptions::new().write(true).open(copy)?.set_modified(modified)?;
        }
    }
    Ok(())
}

pub(super) fn is_file_or_link(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
}

fn is_folder(listed: &Path) -> bool {
    listed.as_os_str().as_encoded_bytes().ends_with(b"/")
}
