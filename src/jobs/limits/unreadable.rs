//! The paths that neither commands nor `files` may read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::Value;

use super::key_stores::key_stores;
use super::{Limits, Table, merge};
use crate::disk::{outermost, private_entries, resolved};
use crate::jobs::Caller;
use crate::policy::CODEX_PRIVATE;

/// Denying Codex's whole home would break skills and `apply_patch`, so everything in it is denied but these.
const CODEX_PUBLIC: &[&str] = &[
    ".personality_migration",
    ".sandbox_migration",
    "AGENTS.md",
    "AGENTS.override.md",
    "bin",
    "installation_id",
    "models_cache.json",
    "packages",
    "plugins",
    "prompts",
    "skills",
    "thread-writer-locks",
    "tmp",
    "vendor_imports",
    "version.json",
    "worktrees",
];

/// Stands for the thread's directory in a permission profile.
const WORKSPACE: [&str; 2] = [":workspace_roots", ":project_roots"];

pub(in crate::jobs) struct Unreadable {
    /// The `filesystem` table of a permission profile.
    pub rules: Table,
    paths: Vec<PathBuf>,
    patterns: GlobSet,
}

impl Unreadable {
    /// `config` is Codex's effective config, whose own denials stay in force.
    ///
    /// `origin` is the user's directory, where `cwd` is its twin in a worktree: their rules hold in both.
    pub fn gather(limits: &Limits, caller: &Caller, config: &Value, cwd: &Path, origin: &Path) -> Self {
        let places = &limits.places;
        let mut paths = [&limits.deny_read[..], &caller.off_limits].concat();
        if limits.hide_private {
            let databases = config["sqlite_home"]
                .as_str()
                .map(PathBuf::from)
                .or(std::env::var_os("CODEX_SQLITE_HOME").map(PathBuf::from));
            for home in BTreeSet::from([places.codex_home.clone(), places.home.join(".codex")])
                .iter()
                .filter(|home| home.exists())
            {
                paths.extend(private_entries(home, CODEX_PRIVATE, |name| !CODEX_PUBLIC.contains(&name)));
            }
            paths.extend(
                databases.iter().flat_map(|folder| private_entries(folder, &[], |name| name.contains(".sqlite"))),
            );
            paths.extend(places.state.private_paths());
            paths.extend(key_stores(&places.home, &limits.allow_read));
        }
        let mut rules = users_denials(config);
        let spelt: BTreeSet<_> =
            [cwd, origin].into_iter().flat_map(|folder| spell_out(&rules, &places.home, folder)).collect();
        let (patterns, plain): (Vec<_>, Vec<_>) =
            spelt.into_iter().partition(|rule| rule.to_string_lossy().contains(['*', '?', '[']));
        // The others come back spelt out, without those that lie inside another.
        rules.retain(|key, _| {
            key == "glob_scan_max_depth" || (key.starts_with(':') && !WORKSPACE.contains(&key.as_str()))
        });
        let paths = outermost(paths.into_iter().chain(plain).map(|path| resolved(&path)));
        rules.extend(paths.iter().chain(&patterns).map(|path| (path.to_string_lossy().into_owned(), "deny".into())));
        Self { rules, paths, patterns: compile(&patterns) }
    }

    /// `path` is absolute and resolved.
    pub fn covers(&self, path: &Path) -> bool {
        self.paths.iter().any(|denied| path.starts_with(denied))
            || (!self.patterns.is_empty() && path.ancestors().any(|above| self.patterns.is_match(above)))
    }
}

/// The denials of the user's default permission profile and of those that it extends. Ours replaces that profile.
fn users_denials(config: &Value) -> Table {
    let profile = |name: &Value| config["permissions"].get(name.as_str()?);
    let chain = std::iter::successors(profile(&config["default_permissions"]), |child| profile(&child["extends"]));
    let mut rules = Table::new();
    // A chain longer than this is a cycle, which Codex reports itself.
    for profile in chain.take(16).collect::<Vec<_>>().into_iter().rev() {
        merge(&mut rules, profile["filesystem"].as_object().cloned().unwrap_or_default());
    }
    keep_denials(&mut rules);
    rules
}

fn keep_denials(rules: &mut Table) {
    rules.retain(|key, access| match access {
        Value::Object(below) => {
            keep_denials(below);
            !below.is_empty()
        }
        Value::Number(_) => key == "glob_scan_max_depth",
        _ => *access == "deny" || *access == "none",
    });
}

/// Each rule as an absolute path or pattern.
fn spell_out(rules: &Table, home: &Path, cwd: &Path) -> Vec<PathBuf> {
    let mut spelt = Vec::new();
    for (key, access) in rules {
        let base = match key.strip_prefix("~/") {
            Some(below) => home.join(below),
            None if WORKSPACE.contains(&key.as_str()) => cwd.to_owned(),
            None => PathBuf::from(key),
        };
        match access.as_object() {
            _ if !base.is_absolute() => {}
            Some(below) => spelt.extend(below.keys().map(|path| base.join(path))),
            None => spelt.push(base),
        }
    }
    spelt
}

fn compile(patterns: &[PathBuf]) -> GlobSet {
    let mut set = GlobSetBuilder::new();
    for glob in
        patterns.iter().flat_map(|pattern| GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build())
    {
        set.add(glob);
    }
    set.build().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_users_denials_are_kept_and_their_grants_are_not() {
        let config = json!({"default_permissions": "mine", "permissions": {
            "base": {"filesystem": {"~/.ssh": "deny", "/opened": "deny"}},
            "mine": {"extends": "base", "filesystem": {"/opened": "write", ":workspace_roots": {".": "write", "**/*.env": "deny"}}},
            "unused": {"filesystem": {"/other": "deny"}},
        }});
        let spelt = spell_out(&users_denials(&config), "/home/u".as_ref(), "/p".as_ref());
        assert_eq!(spelt, ["/home/u/.ssh", "/p/**/*.env"].map(PathBuf::from));
    }
}
