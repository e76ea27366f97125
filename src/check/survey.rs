//! Loads the configured servers and probes them side by side: the first step of `check`, `lock` and `wrap`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::ensure;
use futures::future::join_all;
use tokio::sync::Semaphore;

use super::finding::Finding;
use super::probe::{Guarding, Logins, Probe, probe};
use super::review::Subject;
use super::rules::{config, guarded, http, start};
use crate::catalog::{Catalog, LOCK_FILE};
use crate::codex::config::{CodexCli, Config, Listed, Server, Standing, secrets_in_words};
use crate::codex::{self, CodexError};
use crate::policy::POLICY_FILE;
use crate::text::{Redactor, did_you_mean, is_secret_name};

/// Each running server takes six file descriptors, and a process usually has 1024.
const MAX_AT_ONCE: usize = 100;

/// The servers that were asked for, and what is wrong with their configuration. Nothing has been started yet.
pub struct Inventory {
    pub config: Config,
    /// In the order of the files.
    pub servers: Vec<Server>,
    /// `None` when it could not be asked.
    pub codex: Option<CodexCli>,
    /// False when a mistake makes Codex refuse its whole configuration.
    pub codex_starts: bool,
    /// By server. Their entries in `servers` have the settings of what stands behind the guard.
    pub guards: BTreeMap<String, Guarding>,
    findings: Vec<Finding>,
    /// The servers that such a mistake is in, or that Codex would not try for another.
    unsound: BTreeSet<String>,
    secrets: Vec<String>,
    logins: Logins,
}

pub struct Survey {
    pub config: Config,
    pub servers: Vec<Examined>,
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
    /// The policy of the guard in front of it.
    guard_policy: Option<PathBuf>,
}

/// Told a server's name when its probe begins and ends.
pub trait Progress {
    fn started(&self, _server: &str) {}
    fn finished(&self, _server: &str) {}
}

/// Shows nothing.
impl Progress for () {}

impl Inventory {
    /// All servers if `names` is empty. Fails only on a name, a profile or a `CODEX_HOME` that does not exist.
    pub async fn load(names: &[String], profile: Option<&str>) -> anyhow::Result<Self> {
        let home = codex::home()?;
        let is_default = std::env::var_os("CODEX_HOME").is_none_or(|home| home.is_empty());
        ensure!(
            is_default || home.is_dir(),
            "CODEX_HOME is {}, which is no folder, so Codex will not start; create it, or unset the variable",
            home.display()
        );
        let profile_file = profile.map(|profile| Config::profile_file(&home, profile));
        if let Some(file) = &profile_file {
            ensure!(file.exists(), "there is no such profile: {} does not exist", file.display());
        }
        let config = Config::load(&home, &std::env::current_dir()?, profile);
        let (mut servers, mut findings) = (config.servers(), Vec::new());
        let mut fatal = config::fatal_mistakes(&config);
        let asked = async {
            let codex = CodexCli::find(profile)?;
            Ok((codex.servers().await, codex))
        };
        let codex = match asked.await {
            Ok((Ok(listed), codex)) => {
                fatal.clear();
                reconcile(&mut servers, &listed, &codex, &config).await;
                Some(codex)
            }
            Ok((Err(CodexError::Exited { stderr, .. }), codex)) if stderr.contains("config") => {
                if fatal.is_empty() {
                    fatal.push(config::refused(&stderr));
                }
                Some(codex)
            }
            Ok((Err(error), _)) | Err(error) => {
                findings.push(config::codex_unavailable(&error));
                None
            }
        };
        let feature = config.merged.get("features").and_then(|features| features.get("mcp_2026_07_28"));
        for server in &mut servers {
            server.discovers_over_http = feature.is_some_and(|feature| feature.to_json() == true);
        }
        let codex_starts = fatal.is_empty();
        let program = codex.as_ref().filter(|_| codex_starts).map(|codex| codex.program().to_owned());
        let (logins, secrets) = (Logins::new(program, &servers, profile_file.as_deref()), secrets(&config, &servers));

        for name in names {
            let known = || servers.iter().map(|server| server.name.as_str());
            let is_known = known().any(|known| known == name) || !codex_starts;
            ensure!(is_known, "Codex has no MCP server called `{name}`.{}", did_you_mean(name, known()));
        }
        let is_wanted = |name: &String| names.is_empty() || names.contains(name);
        servers.retain(|server| is_wanted(&server.name));
        findings
            .extend(config::file_advice(&config).into_iter().filter(|finding| finding.server.iter().all(is_wanted)));
        findings.extend(servers.iter().flat_map(|server| config::entry_advice(server, &config)));
        let blocking = fatal.iter().chain(findings.iter().filter(|finding| config::prevents_start(finding)));
        let mut unsound: BTreeSet<_> = blocking.filter_map(|finding| finding.server.clone()).collect();
        let mut guards = BTreeMap::new();
        for server in servers.iter_mut().filter(|server| server.standing == Standing::Enabled) {
            match Guarding::uncover(server, &config.cwd) {
                Ok(guarding) => guards.extend(guarding.map(|guarding| (server.name.clone(), guarding))),
                Err(why) => {
                    findings.push(guarded::unstartable(server, &why));
                    unsound.insert(server.name.clone());
                }
            }
        }
        findings.splice(..0, fatal);
        Ok(Self { config, servers, codex, codex_starts, guards, findings, unsound, secrets, logins })
    }

    /// Starts every server that Codex would. Dropping the future ends them all.
    pub async fn probe(self, progress: &dyn Progress) -> Survey {
        let slots = Semaphore::new(MAX_AT_ONCE);
        let examine = async |server: &Server| {
            let is_unsound = self.unsound.contains(&server.name);
            let guard = self.guards.get(&server.name);
            let guard_policy = guard.map(|guard| guard.policy_file.clone());
            let mut examined = Examined { server: server.clone(), probe: None, is_unsound, guard_policy };
            if server.standing == Standing::Enabled && !is_unsound {
                let _slot = slots.acquire().await;
                progress.started(&server.name);
                let probed = match guard {
                    Some(guard) => guard.probe(server, &self.config.cwd, &self.logins).await,
                    None => probe(server, &self.config.cwd, &self.logins).await,
                };
                if let (Some(guard), Ok(catalog)) = (guard, &probed.outcome) {
                    guard.narrow(&mut examined.server.settings, catalog);
                }
                examined.probe = Some(probed);
                progress.finished(&server.name);
            }
            examined
        };
        let (servers, surroundings) = tokio::join!(join_all(self.servers.iter().map(examine)), self.surroundings());
        self.logins.close().await;

        let probes = || servers.iter().filter_map(|examined| Some((&examined.server, examined.probe.as_ref()?)));
        let public = words_of_names(&servers);
        let secrets = self.secrets.iter().filter(|secret| !public.contains(secret.as_str()));
        let redactor = Redactor::new(secrets.chain(probes().flat_map(|(_, probe)| &probe.transcript.secrets)));
        let mut findings = self.findings;
        for (server, probe) in probes() {
            let mut found = start::review(server, probe, &self.config, &redactor);
            self.guards
                .get(&server.name)
                .into_iter()
                .for_each(|guard| guarded::adapt(&mut found, server, guard, probe));
            findings.extend(found);
        }
        findings.extend(surroundings);
        Survey { config: self.config, servers, codex_starts: self.codex_starts, findings, redactor }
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
        let variables = enabled().flat_map(variables).filter(|name| codex::config::is_variable_name(name));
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

    /// `codex-link.toml` beside the file that defines the server. A plugin's folder is replaced on update, so not there.
    pub fn policy_file(&self) -> PathBuf {
        match (&self.guard_policy, &self.server.entry, codex::home()) {
            (Some(file), ..) => file.clone(),
            (_, None, Ok(home)) => home.join(POLICY_FILE),
            _ => self.server.origin.with_file_name(POLICY_FILE),
        }
    }

    pub fn subject(&self) -> Option<Subject<'_>> {
        let (catalog, policy_file) = (self.catalog()?, self.policy_file());
        let lock_file = policy_file.with_file_name(LOCK_FILE);
        Some(Subject { catalog, policy_file: Some(policy_file), lock_file, settings: &self.server.settings })
    }
}

/// Makes our list agree with Codex's, which decides what may be started.
async fn reconcile(servers: &mut Vec<Server>, listed: &[Listed], codex: &CodexCli, config: &Config) {
    // An entry that Codex does not read must not stand in for a plugin's server of the same name.
    let is_read = |server: &Server| !matches!(server.standing, Standing::Untrusted | Standing::Ignored);
    servers.retain(|server| is_read(server) || listed.iter().all(|listed| listed.name != server.name));
    for server in servers.iter_mut().filter(|server| is_read(server)) {
        match listed.iter().find(|listed| listed.name == server.name) {
            Some(listed) => server.confirm(listed),
            None => server.standing = Standing::Forbidden("it is missing from `codex mcp list`".to_owned()),
        }
    }
    let foreign = listed.iter().filter(|listed| servers.iter().all(|server| server.name != listed.name));
    let adopted = join_all(foreign.map(async |listed| {
        let mut server =
            Server::named(&listed.name, &config.plugin_file(&listed.name).unwrap_or_else(|| config.home.clone()));
        server.confirm(codex.server(&listed.name).await.as_ref().unwrap_or(listed));
        server
    }));
    servers.extend(adopted.await);
}

/// A value such as `TOOLSETS = "issues"` is no secret, and masking it would garble the name `list_issues`.
fn words_of_names(servers: &[Examined]) -> BTreeSet<&str> {
    let tools = servers.iter().filter_map(Examined::catalog).flat_map(|catalog| &catalog.tools).map(|tool| tool.name());
    let names = tools.chain(servers.iter().map(|examined| examined.server.name.as_str()));
    let words = names.flat_map(|name| name.split(['_', '-', '.']).chain([name]));
    words.filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))).collect()
}

/// The variables that a server takes from Codex's environment.
fn variables(server: &Server) -> impl Iterator<Item = &str> {
    let settings = &server.settings;
    let for_http = settings.bearer_token_env_var.iter().chain(settings.env_http_headers.values());
    let for_http = for_http.chain(&settings.http_headers_helper_env_vars).map(String::as_str);
    settings.env_vars.iter().map(|variable| variable.name()).chain(for_http)
}

/// What the files hold, what plugins' entries hold, and the values of the variables that servers are given.
fn secrets(config: &Config, servers: &[Server]) -> Vec<String> {
    let written = config.layers.iter().flat_map(|layer| &layer.secrets).map(|secret| secret.value.as_str());
    let mut secrets: Vec<_> = written.map(str::to_owned).collect();
    for settings in servers.iter().filter(|server| server.entry.is_none()).map(|server| &server.settings) {
        let words = secrets_in_words(settings.args.iter().chain(&settings.url).map(String::as_str));
        let values =
            settings.env.values().chain(settings.http_headers.values()).filter_map(|value| value.rsplit(' ').next());
        secrets.extend(words.into_iter().chain(values).map(str::to_owned));
    }
    for name in servers.iter().flat_map(variables) {
        let Ok(value) = std::env::var(name) else { continue };
        if is_secret_name(name) || !std::env::split_paths(&value).any(|path| path.is_absolute() && path.exists()) {
            secrets.extend(secrets_in_words([value.as_str()]).into_iter().map(str::to_owned));
            secrets.push(value);
        }
    }
    secrets
}
