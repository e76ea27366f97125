//! Finds the Codex program and its home folder, and knows which versions we support.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::CodexError;
use crate::disk::home_folder;
use crate::process::find_program;

pub const PROGRAM_VARIABLE: &str = "CODEX_CLI_PATH";

/// `program` if given, else `$CODEX_CLI_PATH`, else `codex` on `PATH`.
pub fn find_codex(program: Option<&Path>) -> Result<PathBuf, CodexError> {
    let named = program.map(Path::to_owned).or_else(|| std::env::var_os(PROGRAM_VARIABLE).map(PathBuf::from));
    let program = named.filter(|path| !path.is_empty()).unwrap_or_else(|| "codex".into());
    let cwd = std::env::current_dir().unwrap_or_default();
    find_program(&program, std::env::var_os("PATH").as_deref(), &cwd).map_err(CodexError::Missing)
}

/// `$CODEX_HOME`, else `~/.codex`.
pub fn home() -> io::Result<PathBuf> {
    match std::env::var_os("CODEX_HOME").filter(|path| !path.is_empty()) {
        Some(path) => std::path::absolute(path),
        None => Ok(home_folder()?.join(".codex")),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// Earlier versions let two processes write one thread, and run MCP tools that need approval without it.
    pub const OLDEST_SUPPORTED: Self = Self(0, 153, 0);

    /// Reads `client/0.177.4-alpha.1 (Debian; x86_64) …`.
    pub(super) fn from_user_agent(user_agent: &str) -> Option<Self> {
        let mut numbers = user_agent.split_once('/')?.1.split(['.', '-', '+', ' ']).map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next()??))
    }

    /// Earlier ones keep an unsubscribed thread loaded, and only archiving it helps.
    pub fn unloads_on_request(self) -> bool {
        self >= Self(0, 177, 0)
    }

    /// A build from source calls itself 0.0.0.
    pub(super) fn is_supported(self) -> bool {
        self >= Self::OLDEST_SUPPORTED || self == Self(0, 0, 0)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_from_the_user_agent() {
        assert_eq!(Version::from_user_agent("x/0.177.4-alpha.1 (Debian 12.0.0)"), Some(Version(0, 177, 4)));
        assert_eq!(Version::from_user_agent("something else"), None);
        assert!(!Version(0, 147, 9).is_supported());
    }
}
