//! What a turn changed, as results report it.

use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Changes {
    /// Paths start at the top of the repository or, outside git, at the turn's directory.
    pub files: Vec<ChangedFile>,
    pub diff: String,
    /// Another turn was writing in the same place, so some of these may be its.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// The list or the diff was cut to fit the result.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub kind: ChangeKind,
}

/// A rename is one file deleted and one added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

impl ChangedFile {
    pub fn new(path: &Path, kind: ChangeKind) -> Self {
        Self { path: path.to_string_lossy().into_owned(), kind }
    }
}

impl ChangeKind {
    pub fn between(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (false, _) => Self::Added,
            (true, true) => Self::Modified,
            (true, false) => Self::Deleted,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        }
    }
}
