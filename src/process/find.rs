//! Looks a program up the way a shell would, `.cmd` shims included, without running a shell.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, thiserror::Error)]
#[error("`{}` was not found{}", program.display(), places(searched))]
pub struct NotFound {
    pub program: PathBuf,
    /// Empty where `program` is a path, which is not searched for.
    pub searched: Vec<PathBuf>,
}

pub fn find_program(program: &Path, search_path: Option<&OsStr>, cwd: &Path) -> Result<PathBuf, NotFound> {
    which::which_in(program, search_path, cwd).map_err(|_| {
        let search_path = search_path.filter(|_| program.components().count() == 1);
        NotFound { program: program.to_owned(), searched: search_path.iter().flat_map(std::env::split_paths).collect() }
    })
}

fn places(searched: &[PathBuf]) -> String {
    if searched.is_empty() {
        return ", or is not executable".to_owned();
    }
    let folders: Vec<_> = searched.iter().map(|folder| folder.to_string_lossy()).collect();
    format!(" on PATH ({})", folders.join(", "))
}
