//! Where a thread may run, and where it may write.

use std::path::{Component, Path, PathBuf};

use super::Sandbox;
use crate::disk::{StateFolder, resolved};
use crate::jobs::{Caller, Failure, Kind};

/// Linux opens no longer path.
const MAX_CWD_BYTES: usize = 4096;

/// All resolved, so that a link cannot lead around a rule.
#[derive(Clone, Debug)]
pub struct Places {
    pub server_cwd: PathBuf,
    /// Empty means anywhere.
    pub roots: Vec<PathBuf>,
    pub home: PathBuf,
    pub codex_home: PathBuf,
    pub state: StateFolder,
}

impl Places {
    /// A subfolder of the state folder.
    pub(in crate::jobs) fn own_folder(&self, name: &str) -> Result<PathBuf, Failure> {
        self.state.subfolder(name).map_err(|error| Failure::new(Kind::Storage, error.to_string()))
    }

    /// The directory that a caller means, resolved, if `sandbox` is allowed there.
    pub(in crate::jobs) fn admit(
        &self,
        asked: Option<&Path>,
        sandbox: Sandbox,
        caller: &Caller,
    ) -> Result<PathBuf, Failure> {
        if asked.is_some_and(|cwd| cwd.as_os_str().len() > MAX_CWD_BYTES) {
            return Err(Failure::new(Kind::TooLarge, format!("`cwd` is over {MAX_CWD_BYTES} bytes.")));
        }
        let roots = if caller.roots.is_empty() { &self.roots } else { &caller.roots };
        let is_within = |path: &Path| {
            (roots.is_empty() || roots.iter().any(|root| path.starts_with(root)))
                && !caller.off_limits.iter().any(|other| path.starts_with(other))
        };
        let base = roots.first().filter(|_| !is_within(&self.server_cwd)).unwrap_or(&self.server_cwd);
        let asked = asked.map_or_else(|| base.clone(), |asked| base.join(asked));
        let cwd = resolved(&asked);
        // The same answer whether or not it exists, so that nothing is learnt about other places.
        if !is_within(&cwd) {
            let roots: Vec<_> = roots.iter().map(|root| root.to_string_lossy()).collect();
            let message = format!(
                "The directory {} is outside those that this server allows ({}). The operator sets them with `--root`.",
                asked.display(),
                roots.join(", ")
            );
            return Err(Failure::new(Kind::NotAllowed, message));
        }
        if !cwd.is_dir() {
            let message = format!(
                "The directory {} does not exist, or is not a directory. Create it, or start a thread with another `cwd`.",
                asked.display()
            );
            return Err(Failure::new(Kind::NotFound, message));
        }
        match self.why_not_writable(&cwd, roots).filter(|_| sandbox.can_write()) {
            None => Ok(cwd),
            Some(reason) => {
                let message = format!(
                    "Codex may not write in {}: {reason}. Pass a project's directory as `cwd`, or use the `read-only` sandbox.",
                    cwd.display()
                );
                Err(Failure::new(Kind::NotAllowed, message))
            }
        }
    }

    pub(in crate::jobs) fn why_not_writable(&self, cwd: &Path, roots: &[PathBuf]) -> Option<&'static str> {
        let overlaps = |private: &Path| cwd.starts_with(private) || private.starts_with(cwd);
        let is_hidden = |path: &Path| {
            let first = path.strip_prefix(&self.home).ok().and_then(|below| below.components().next());
            matches!(first, Some(Component::Normal(name)) if name.as_encoded_bytes().starts_with(b"."))
        };
        if self.home.starts_with(cwd) {
            Some("it is, or holds, the home folder")
        } else if overlaps(&self.codex_home) {
            Some("it is in or above Codex's home")
        } else if overlaps(self.state.path()) {
            Some("it is in or above codex-link's state folder")
        } else if is_hidden(cwd) && !roots.iter().any(|root| is_hidden(root) && cwd.starts_with(root)) {
            Some("it is in a hidden folder of the home folder, which only `--root` can open")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ordinary_folders_are_writable() {
        let places = Places {
            server_cwd: "/".into(),
            roots: Vec::new(),
            home: "/home/u".into(),
            codex_home: "/data/codex".into(),
            state: StateFolder::at("/srv/a/state".into()),
        };
        let roots = ["/home/u".into(), "/home/u/.config/nvim".into()];
        for refused in
            ["/", "/home", "/home/u", "/home/u/.ssh", "/home/u/.config", "/data", "/data/codex/skills", "/srv"]
        {
            assert!(places.why_not_writable(refused.as_ref(), &roots).is_some(), "{refused}");
        }
        for allowed in ["/home/u/code", "/home/u/code/.github", "/data/codex2", "/srv/b", "/home/u/.config/nvim/lua"] {
            assert_eq!(places.why_not_writable(allowed.as_ref(), &roots), None, "{allowed}");
        }
    }
}
