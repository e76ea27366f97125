//! How an entry in someone's config names this program.

use std::path::Path;

use anyhow::{Context, ensure};

use crate::process::has_our_name;

pub const PROGRAM: &str = env!("CARGO_PKG_NAME");

/// The path on `PATH` if that is this program, since it is the one that survives an upgrade.
pub fn our_path(on_path: Option<&Path>) -> anyhow::Result<String> {
    let running = dunce::canonicalize(std::env::current_exe()?)?;
    let path = on_path.filter(|path| dunce::canonicalize(path).is_ok_and(|path| path == running)).unwrap_or(&running);
    ensure!(
        has_our_name(&path.to_string_lossy()),
        "an entry is known as ours by its program's name, so rename {} to `{PROGRAM}`",
        path.display()
    );
    path_text(path)
}

pub fn path_text(path: &Path) -> anyhow::Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not UTF-8, which a config cannot hold", path.display()));
    Ok(text?.to_owned())
}
