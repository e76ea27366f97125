//! Probes the configured servers side by side: the first step of `check`, `lock` and `wrap`.

mod inventory;
mod secrets;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use futures::future::join_all;
use tokio::sync::Semaphore;

pub use self::inventory::Inventory;
use super::finding::Finding;
use super::probe::{Probe, probe};
use super::review::Subject;
use super::rules::{guarded, http, poison, start};
use crate::catalog::{Catalog, LOCK_FILE};
use crate::codex::config::{Server, Standing, is_variable_name};
use crate::policy::POLICY_FILE;
use crate::text::Redactor;

/// Each running server takes six file descriptors, and a process usually has 1024.
const MAX_AT_ONCE: usize = 100;

pub struct Survey {
    pub servers: Vec<Examined>,
    /// False when Codex refuses its configuration, or a server that is `required` fails.
    pub codex_starts: bool,
    /// Of the `config/`, `start/` and `http/` families. Pass each through [`Finding::masked`] before showing it.
    pub findings: Vec<Finding>,
    /// Knows every secret of the configuration.
    pub redactor: Redactor,
}

pub struct Examined {
    pub server: Server,
    /// `None` for a server that was not started.
    pub probe: Option<Probe>,
    /// A mistake in its entry keeps Codex from trying it.
    pub is_unsound: bool,
    /// Its `codex-link.toml`, which need not exist.
    policy_file: PathBuf,
}

/// The names of the servers that are being probed just now.
pub type Awaited = RefCell<BTreeSet<String>>;

impl Inventory {
    /// Starts every server that Codex would. Dropping the future ends them all.
    pub async fn probe(self, awaited: &Awaited) -> Survey {
        poison::prepare();
        let slots = Semaphore::new(MAX_AT_ONCE);
        let examined = join_all(self.servers.iter().map(|server| self.examine(server, &slots, awaited)));
        let (servers, surroundings) = tokio::join!(examined, self.surroundings());
        self.logins.close().await;

        let redactor = secrets::redactor(&self.secrets, &servers);
        let diagnoses: Vec<_> = servers.iter().flat_map(|examined| self.diagnose(examined, &redactor)).collect();
        let codex_starts = self.codex_starts && !diagnoses.iter().any(start::stops_codex);
        Survey { servers, codex_starts, findings: [self.findings, diagnoses, surroundings].concat(), redactor }
    }

    async fn examine(&self, server: &Server, slots: &Semaphore, awaited: &Awaited) -> Examined {
        let (guard, is_unsound) = (self.guards.get(&server.name), self.unsound.contains(&server.name));
        let policy_file = match (guard, &server.entry) {
            (Some(guard), _) => guard.policy_file.clone(),
            (None, Some(_)) => server.origin.with_file_name(POLICY_FILE),
            // A plugin's folder is replaced on update.
            (None, None) => self.config.home.join(POLICY_FILE),
        };
        let mut examined = Examined { server: server.clone(), probe: None, is_unsound, policy_file };
        if server.standing == Standing::Enabled && !is_unsound {
            let _slot = slots.acquire().await;
            awaited.borrow_mut().insert(server.name.clone());
            let probed = probe(server, guard, &self.config, &self.logins).await;
            awaited.borrow_mut().remove(&server.name);
            if let (Some(guard), Ok(catalog)) = (guard, &probed.outcome) {
                guard.narrow(&mut examined.server.settings, catalog);
            }
            examined.probe = Some(probed);
        }
        examined
    }

    fn diagnose(&self, Examined { server, probe, .. }: &Examined, redactor: &Redactor) -> Vec<Finding> {
        let Some(probe) = probe else { return Vec::new() };
        let mut findings = start::review(server, probe, &self.config, redactor);
        if let Some(guard) = self.guards.get(&server.name) {
            guarded::adapt(&mut findings, server, guard, probe);
        }
        findings
    }

    /// What is in Codex's home that bears on these servers.
    async fn surroundings(&self) -> Vec<Finding> {
        let enabled = || self.servers.iter().filter(|server| server.standing == Standing::Enabled);
        let mut findings = Vec::new();
        // Only its size is looked at: an empty store is `{}`.
        let tokens = self.config.home.join(".credentials.json");
        if enabled().any(|server| server.settings.is_http()) && tokens.metadata().is_ok_and(|file| file.len() > 3) {
            findings.push(http::plain_token_file(&tokens));
        }
        let variables = enabled().flat_map(|server| server.settings.variables()).filter(|name| is_variable_name(name));
        let variables: Vec<_> = variables.collect::<BTreeSet<_>>().into_iter().collect();
        if let Some(codex) = self.codex.as_ref().filter(|_| enabled().next().is_some())
            && codex.daemon_is_running(&self.config.home).await
        {
            findings.push(start::daemon(&variables));
        }
        findings
    }
}

impl Survey {
    /// The servers that listed their tools, ready for [`review`](super::review::review).
    pub fn subjects(&self) -> Vec<Subject<'_>> {
        self.servers.iter().filter_map(Examined::subject).collect()
    }
}

impl Examined {
    /// Every tool that the server lists, also those that the entry filters out.
    pub fn catalog(&self) -> Option<&Catalog> {
        self.probe.as_ref()?.outcome.as_ref().ok()
    }

    fn subject(&self) -> Option<Subject<'_>> {
        let (policy_file, lock_file) = (Some(self.policy_file.clone()), self.policy_file.with_file_name(LOCK_FILE));
        Some(Subject { catalog: self.catalog()?, policy_file, lock_file, settings: &self.server.settings })
    }
}
