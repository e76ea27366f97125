//! Git: what a turn changed, worktrees for isolated work, and bringing that work home. Every function here blocks.
//!
//! This runs outside Codex's sandbox on files that a job wrote. So file contents are only ever read by a
//! [shadow](shadow) repository of our own, which has no hooks, filters or other commands to run.

mod apply;
mod changes;
mod files;
mod git;
mod repository;
mod shadow;
mod tracker;
mod worktree;

use std::path::Path;
use std::sync::Arc;

pub use apply::Applied;
pub use changes::{ChangeKind, ChangedFile, Changes};
pub use repository::Repository;
pub use tracker::Tracker;
pub use worktree::Worktree;

/// Tells, by absolute path, the files that must be neither copied nor shown.
pub type Hidden = Arc<dyn Fn(&Path) -> bool + Send + Sync>;
