//! What differs between clients: where each keeps its servers, and how long it waits for a tool.

use std::path::{Path, PathBuf};

use anyhow::bail;

use crate::disk::home_folder;
use crate::process::{packaged_settings_folder, settings_folder};
use crate::setup::program::path_text;

/// Inside the minute that the TypeScript SDK allows a call, with room for Codex to start.
const WITHIN_A_MINUTE: u32 = 45;
/// Gemini CLI allows ten minutes, and progress does not extend them.
const WITHIN_TEN_MINUTES: u32 = 540;

const CLAUDE_DESKTOP_FILE: &str = "Claude/claude_desktop_config.json";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Windsurf,
    Vscode,
    Gemini,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Scope {
    /// For you, in every project
    User,
    /// In a file of the current directory
    Project,
    /// For you, in the current directory (Claude Code only)
    Local,
}

/// One list of servers: a file, and the keys that lead to the list inside it.
#[derive(PartialEq)]
pub struct Place {
    pub file: PathBuf,
    pub keys: Vec<String>,
}

impl Client {
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Cursor => "Cursor",
            Self::Windsurf => "Windsurf",
            Self::Vscode => "VS Code",
            Self::Gemini => "Gemini CLI",
        }
    }

    pub fn place(self, scope: Scope) -> anyhow::Result<Place> {
        let project = std::env::current_dir()?;
        let mut keys = vec![if self == Self::Vscode { "servers" } else { "mcpServers" }.to_owned()];
        let file = match (scope, self) {
            (Scope::User, _) => self.user_file()?,
            (Scope::Project, Self::ClaudeCode) => project.join(".mcp.json"),
            (Scope::Project, Self::Cursor) => project.join(".cursor").join("mcp.json"),
            (Scope::Project, Self::Vscode) => project.join(".vscode").join("mcp.json"),
            (Scope::Project, Self::Gemini) => project.join(".gemini").join("settings.json"),
            (Scope::Local, Self::ClaudeCode) => {
                // Claude Code files a repository under its root, with forward slashes on every system.
                let root = project.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&project);
                keys.splice(..0, ["projects".to_owned(), path_text(root)?.replace(std::path::MAIN_SEPARATOR, "/")]);
                self.user_file()?
            }
            (Scope::Project | Scope::Local, _) => bail!("{} has no such scope; leave --scope out", self.title()),
        };
        Ok(Place { file, keys })
    }

    fn user_file(self) -> anyhow::Result<PathBuf> {
        let home = home_folder()?;
        let moved_by =
            |variable| std::env::var_os(variable).filter(|path| !path.is_empty()).map_or(home.clone(), PathBuf::from);
        let (base, below) = match self {
            Self::ClaudeCode => (moved_by("CLAUDE_CONFIG_DIR"), ".claude.json"),
            Self::ClaudeDesktop => (claude_desktop_settings(settings_folder(&home), &home), CLAUDE_DESKTOP_FILE),
            Self::Cursor => (home, ".cursor/mcp.json"),
            Self::Windsurf => (home, ".codeium/windsurf/mcp_config.json"),
            Self::Vscode => (settings_folder(&home), "Code/User/mcp.json"),
            Self::Gemini => (moved_by("GEMINI_CLI_HOME"), ".gemini/settings.json"),
        };
        Ok(std::path::absolute(base.join(below))?)
    }

    /// Whether it has left its settings for this user. Claude Code's file is the only one with no folder of its own.
    pub fn is_found(self) -> bool {
        self.user_file()
            .is_ok_and(|file| if self == Self::ClaudeCode { file } else { file.with_file_name("") }.exists())
    }

    /// A desktop application does not get the shell's `PATH` or its variables.
    pub(super) fn is_desktop(self) -> bool {
        !matches!(self, Self::ClaudeCode | Self::Gemini)
    }

    pub(super) fn names_transport(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Cursor | Self::Vscode)
    }

    pub(super) fn detach_after_seconds(self) -> Option<u32> {
        match self {
            Self::ClaudeDesktop | Self::Cursor | Self::Windsurf => Some(WITHIN_A_MINUTE),
            Self::Gemini => Some(WITHIN_TEN_MINUTES),
            Self::ClaudeCode | Self::Vscode => None,
        }
    }
}

/// A packaged application sees its private copy of a file if there is one, then the usual one, and creates private ones.
fn claude_desktop_settings(usual: PathBuf, home: &Path) -> PathBuf {
    let has_file = |folder: &Path| folder.join(CLAUDE_DESKTOP_FILE).exists();
    packaged_settings_folder(home, "Claude").filter(|private| has_file(private) || !has_file(&usual)).unwrap_or(usual)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_packaged_claude_desktop_is_set_up_where_it_reads() {
        let home = tempfile::tempdir().unwrap();
        let [usual, private] =
            ["usual", "AppData/Local/Packages/Claude_id/LocalCache/Roaming"].map(|it| home.path().join(it));
        let chosen = || claude_desktop_settings(usual.clone(), home.path());
        assert_eq!(chosen(), usual);
        [&usual, &private].iter().for_each(|folder| std::fs::create_dir_all(folder.join("Claude")).unwrap());
        assert_eq!(chosen(), private);
        for folder in [&usual, &private] {
            std::fs::write(folder.join(CLAUDE_DESKTOP_FILE), "{}").unwrap();
            assert_eq!(chosen(), *folder);
        }
    }
}
