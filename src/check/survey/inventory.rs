//! The servers that Codex is configured with, by our reading of its files and by its own account. Starts none.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{bail, ensure};
use futures::{StreamExt, stream};

use super::secrets::configured_secrets;
use crate::check::finding::Finding;
use crate::check::probe::{Guarding, Logins};
use crate::check::review::Records;
use crate::check::rules::{config, guarded};
use crate::codex::config::{CodexCli, Config, DamageKind, Listed, Server, Standing};
use crate::codex::{self, CodexError};
use crate::text::did_you_mean;

/// Twenty times the largest setups. Each costs a process, and is compared with the others.
const MAX_SERVERS: usize = 1000;
/// Each question about a plugin's server is a run of Codex.
const QUESTIONS_AT_ONCE: usize = 8;

/// The servers that were asked for, and what is wrong with their configuration.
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
    pub(super) findings: Vec<Finding>,
    /// The servers that such a mistake is in, or that Codex would not try for another.
    pub(super) unsound: BTreeSet<String>,
    pub(super) secrets: Vec<String>,
    pub(super) logins: Logins,
}

impl Inventory {
    /// All servers if `names` is empty. Fails on a name, profile or `CODEX_HOME` that does not exist, and past a limit.
    pub async fn load(names: &[String], profile: Option<&str>) -> anyhow::Result<Self> {
        let config = read_config(profile)?;
        let mut servers = config.servers();
        ensure!(
            servers.len() <= MAX_SERVERS,
            "the config files name {} servers, and codex-link takes at most {MAX_SERVERS}",
            servers.len()
        );
        let (mut fatal, mut findings) = (config::fatal_mistakes(&config), Vec::new());
        let codex = consult(&config, profile, &mut servers, &mut fatal).await;
        let codex = codex.inspect_err(|error| findings.push(config::codex_unavailable(error))).ok();
        let codex_starts = fatal.is_empty();
        let program = codex.as_ref().filter(|_| codex_starts).map(|codex| codex.program().to_owned());
        let profile_file = profile.map(|profile| Config::profile_file(&config.home, profile));
        let logins = Logins::new(program, &servers, profile_file.as_deref());
        let secrets = configured_secrets(&config, &servers);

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
        findings.extend(servers.iter().filter_map(|server| guarded::bypassed(server, &config)));
        let blocking = fatal.iter().chain(findings.iter().filter(|finding| config::prevents_start(finding)));
        let unsound = blocking.filter_map(|finding| finding.server.clone()).collect();
        findings.splice(..0, fatal);

        let guards = BTreeMap::new();
        let mut inventory = Self { config, servers, codex, codex_starts, guards, findings, unsound, secrets, logins };
        inventory.see_through_guards();
        Ok(inventory)
    }

    fn see_through_guards(&mut self) {
        let mut records = Records::default();
        for server in self.servers.iter_mut().filter(|server| server.standing == Standing::Enabled) {
            match Guarding::uncover(server, &self.config.cwd, &mut records) {
                Ok(guarding) => self.guards.extend(guarding.map(|guarding| (server.name.clone(), guarding))),
                Err(why) => {
                    self.findings.push(guarded::unstartable(server, &why));
                    self.unsound.insert(server.name.clone());
                }
            }
        }
    }
}

fn read_config(profile: Option<&str>) -> anyhow::Result<Config> {
    let home = codex::home()?;
    let is_default = std::env::var_os("CODEX_HOME").is_none_or(|home| home.is_empty());
    ensure!(
        is_default || home.is_dir(),
        "CODEX_HOME is {}, which is no folder, so Codex will not start; create it, or unset the variable",
        home.display()
    );
    if let Some(file) = profile.map(|profile| Config::profile_file(&home, profile)) {
        ensure!(file.exists(), "there is no such profile: {} does not exist", file.display());
    }
    let config = Config::load(&home, &std::env::current_dir()?, profile);
    // Codex has no such limit, so this is no finding about Codex.
    for layer in config.trusted_layers() {
        if let Some(DamageKind::TooLarge(why)) = layer.damage.first().map(|damage| &damage.kind) {
            bail!("cannot read {}: {why}; remove the entries that you no longer use", layer.root.file.path.display());
        }
    }
    Ok(config)
}

/// Codex's word on whether it loads its configuration, and on what is in it, outranks ours.
async fn consult(
    config: &Config,
    profile: Option<&str>,
    servers: &mut Vec<Server>,
    fatal: &mut Vec<Finding>,
) -> Result<CodexCli, CodexError> {
    let codex = CodexCli::find(profile)?;
    match codex.servers().await {
        Ok(listed) => {
            fatal.clear();
            reconcile(servers, &listed, &codex, config).await;
        }
        Err(CodexError::Exited { stderr, .. }) if stderr.contains("config") => {
            fatal.extend(fatal.is_empty().then(|| config::refused(&stderr)));
        }
        Err(error) => return Err(error),
    }
    Ok(codex)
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
    let adopted = stream::iter(foreign).map(async |listed| {
        let mut server =
            Server::named(&listed.name, &config.plugin_file(&listed.name).unwrap_or_else(|| config.home.clone()));
        server.confirm(codex.server(&listed.name).await.as_ref().unwrap_or(listed));
        server
    });
    let adopted: Vec<_> = adopted.buffered(QUESTIONS_AT_ONCE).collect().await;
    servers.extend(adopted);
}
