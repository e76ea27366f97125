//! How a shadow's index differs from an earlier tree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Shadow;
use crate::workspace::ChangeKind;

/// Far more than a result shows, so that a secret across the final cut is still whole when it is masked.
const MAX_DIFF_BYTES: u64 = 256 * 1024;
/// Git compares every added file with every deleted one, up to this many of each.
const RENAME_LIMIT: &str = "-l100";
/// A tree leaves out what `git add -N` has only announced, so the index must too.
const DIFF_INDEX: [&str; 3] = ["diff-index", "--cached", "--ita-invisible-in-index"];

pub(in crate::workspace) struct Difference {
    pub path: PathBuf,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

pub(in crate::workspace) struct Blob {
    pub mode: u32,
    pub id: String,
}

impl Shadow {
    pub(in crate::workspace) fn differences(&self, tree: &str) -> Result<Vec<Difference>> {
        let fields = self.git(&DIFF_INDEX).args(["-z", "--raw", "--no-renames", tree]).fields()?;
        fields.as_chunks().0.iter().map(Difference::read).collect::<Option<_>>().context("git's diff is unreadable")
    }

    /// With paths below `prefix`.
    pub(in crate::workspace) fn patch(&self, tree: &str, prefix: &Path) -> Result<String> {
        let sides = [("src", "a"), ("dst", "b")]
            .map(|(side, top)| format!("--{side}-prefix={}", Path::new(top).join(prefix).join("").display()));
        let git = self.git(&DIFF_INDEX).args(["--patch", "--no-ext-diff", "--no-textconv", "-M", RENAME_LIMIT]);
        Ok(String::from_utf8_lossy_owned(git.args(sides).args([tree]).first_bytes(MAX_DIFF_BYTES)?))
    }
}

impl Difference {
    /// The header is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, and a mode of 0 means absent.
    fn read([header, path]: &[PathBuf; 2]) -> Option<Self> {
        let words: Vec<_> = header.to_str()?.trim_start_matches(':').split(' ').collect();
        let side = |at: usize| {
            let blob = Blob { mode: u32::from_str_radix(words.get(at)?, 8).ok()?, id: (*words.get(at + 2)?).into() };
            Some((blob.mode != 0).then_some(blob))
        };
        Some(Self { path: path.clone(), old: side(0)?, new: side(1)? })
    }

    pub(in crate::workspace) fn kind(&self) -> ChangeKind {
        ChangeKind::between(self.old.is_some(), self.new.is_some())
    }
}
