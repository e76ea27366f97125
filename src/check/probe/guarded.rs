//! Sees through an entry that runs `guard`. The guard would answer from its lock, so the server itself is probed.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::Launch;
use crate::catalog::{Catalog, LOCK_FILE};
use crate::check::review::Records;
use crate::codex::config::{Approval, Server, Settings};
use crate::policy::{Action, Guarded, Policy, ServerPolicy};

/// What stands in front of a server.
pub struct Guarding {
    pub policy_file: PathBuf,
    /// Whether Codex gets the tools from the lock, without waiting for the server.
    pub is_pinned: bool,
    pub(super) name: String,
    policy: Policy,
}

impl Guarding {
    /// Gives a wrapped entry the settings of the server behind it. Fails where the guard itself would not start.
    pub fn uncover(server: &mut Server, cwd: &Path, records: &mut Records) -> anyhow::Result<Option<Self>> {
        let Some(guarded) = Guarded::of(&server.settings) else { return Ok(None) };
        let launch = Launch::new(&server.settings, cwd);
        let program = server.settings.command.as_deref().unwrap_or_default();
        launch.find(program).with_context(|| format!("`{program}` was not found"))?;
        for name in guarded.bearer_token_env_var.iter().chain(&guarded.url_env_var) {
            let is_stripped = !launch.environment.contains_key(name) && std::env::var_os(name).is_some();
            ensure!(!is_stripped, "Codex does not pass `{name}` on to it; add that to `env_vars`");
        }
        let (policy_file, policy) = guarded.read_policy(&launch.directory)?;
        let lock = records.lock(&policy_file.with_file_name(LOCK_FILE))?;
        ensure!(
            lock.is_none() || guarded.name == server.name,
            "its `--name` must be the entry's, under which it is locked"
        );
        server.settings = guarded.server(&server.settings);
        let is_pinned = lock.is_some_and(|lock| lock.server(&guarded.name).is_some());
        let guarding = Self { policy_file, is_pinned, name: guarded.name, policy };
        ensure!(!(guarding.is_sandboxed() && server.settings.is_http()), "an HTTP server cannot have a `sandbox`");
        Ok(Some(guarding))
    }

    /// For a server that is about to be wrapped.
    pub fn planned(name: &str, policy_file: &Path) -> anyhow::Result<Self> {
        let policy = Policy::read(policy_file)?.unwrap_or_default();
        Ok(Self { policy_file: policy_file.to_owned(), is_pinned: true, name: name.to_owned(), policy })
    }

    pub fn typos(&self, catalog: &Catalog) -> Vec<(usize, String)> {
        self.policy.typos(&self.name, catalog)
    }

    pub fn is_sandboxed(&self) -> bool {
        self.settings().is_some_and(|settings| settings.sandbox.is_some())
    }

    /// The settings that start the server as the guard does: in its sandbox, if it has one.
    pub(super) fn confine(&self, settings: &Settings) -> anyhow::Result<Settings> {
        let directory = std::path::absolute(settings.cwd.as_deref().unwrap_or("."))?;
        let words = self.settings().cloned().unwrap_or_default().command_line(&settings.words(), &directory)?;
        let mut words = words.iter().map(|word| word.to_string_lossy().into_owned());
        Ok(Settings { command: words.next(), args: words.collect(), ..settings.clone() })
    }

    /// Puts the policy in Codex's terms, so that a denied tool is not priced and `approve` is no blanket approval.
    pub fn narrow(&self, settings: &mut Settings, catalog: &Catalog) {
        let names = catalog.tools.iter().map(|tool| tool.name());
        let denied = names.filter(|tool| self.policy.verdict(&self.name, tool).action == Action::Deny);
        settings.disabled_tools.extend(denied.map(str::to_owned));
        settings.default_tools_approval_mode = Some(Approval::Prompt);
        settings.tools.values_mut().for_each(|tool| tool.approval_mode = None);
    }

    fn settings(&self) -> Option<&ServerPolicy> {
        self.policy.server(&self.name)
    }
}
