//! Builds the entry that starts `serve` on this machine.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::entry::ACCOUNT_VARIABLE;
use super::options::with_detach;
use super::{Client, Entry, Runs};
use crate::codex::{PROGRAM_VARIABLE, find_codex};
use crate::disk::{STATE_VARIABLE, StateFolder};
use crate::process::find_program;
use crate::setup::program::{PROGRAM, our_path, path_text};

/// What the user asked for.
pub struct Wishes {
    pub client: Client,
    pub options: Vec<String>,
    pub codex_home: Option<PathBuf>,
    /// Name no path of this machine that the user did not give.
    pub portable: bool,
}

impl Wishes {
    /// The entry that takes the place of `old`. Its variables stay, and so do its options unless there are new ones:
    /// dropping a `--root` unasked would widen access.
    pub fn entry(&self, old: &Entry) -> anyhow::Result<Entry> {
        let (leading, carried) = old.carried_arguments();
        let kept = if old.runs() == Runs::Us && !self.options.is_empty() { &[] } else { carried };
        let options = with_detach([kept, &self.options].concat(), self.client.detach_after_seconds());
        let mut entry = Entry {
            transport: self.client.names_transport().then(|| "stdio".to_owned()),
            command: PROGRAM.to_owned(),
            args: [leading, &["serve".to_owned()], &options].concat(),
            env: old.env.clone(),
        };
        if let Some(home) = &self.codex_home {
            entry.env.insert(ACCOUNT_VARIABLE.to_owned(), path_text(home)?.into());
        } else if self.portable && old.account().is_some_and(|home| Path::new(home).is_absolute()) {
            entry.env.shift_remove(ACCOUNT_VARIABLE);
        }
        if self.portable {
            entry.env.retain(|name, _| ![PROGRAM_VARIABLE, STATE_VARIABLE, "PATH"].contains(&name.as_str()));
        } else {
            self.add_paths(&mut entry)?;
        }
        Ok(entry)
    }

    fn add_paths(&self, entry: &mut Entry) -> anyhow::Result<()> {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = find_program(PROGRAM.as_ref(), Some(&search_path), &std::env::current_dir()?).ok();
        entry.command = our_path(on_path.as_deref().map(lasting).as_deref())?;

        let named = entry.env.get(PROGRAM_VARIABLE).and_then(|program| program.as_str()).map(Path::new);
        // The entry's Codex stays while it exists, unless this shell names another.
        let named = named.filter(|_| std::env::var_os(PROGRAM_VARIABLE).is_none_or(|program| program.is_empty()));
        if let Ok(codex) = find_codex(named).or_else(|_| find_codex(None)) {
            entry.env.insert(PROGRAM_VARIABLE.to_owned(), path_text(&lasting(&codex))?.into());
        }
        if std::env::var_os(STATE_VARIABLE).is_some_and(|folder| !folder.is_empty()) {
            entry.env.insert(STATE_VARIABLE.to_owned(), path_text(StateFolder::locate()?.path())?.into());
        }
        if self.client.is_desktop() {
            // npm's Codex needs `node`, and a turn needs git and the user's toolchains.
            let earlier = entry.env.get("PATH").and_then(|path| path.as_str()).unwrap_or_default();
            let usable = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute() && folder.is_dir());
            let folders = std::env::split_paths(earlier).chain(usable.map(|folder| lasting(&folder)));
            let mut seen = HashSet::from([PathBuf::new()]);
            let joined = std::env::join_paths(folders.filter(|folder| seen.insert(folder.clone())))?;
            entry.env.insert("PATH".to_owned(), path_text(joined.as_ref())?.into());
        }
        Ok(())
    }
}

/// fnm puts a link on `PATH` that is gone when the shell is. Other links stay, since they follow upgrades.
fn lasting(path: &Path) -> PathBuf {
    let is_fleeting = path.iter().any(|folder| folder == "fnm_multishells");
    dunce::canonicalize(path).ok().filter(|_| is_fleeting).unwrap_or_else(|| path.to_owned())
}
