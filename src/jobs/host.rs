//! The one warm Codex, which is replaced after a crash, a change of login, many threads, or when the config needs more of our environment.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::process::Command;
use tokio_util::task::TaskTracker;

use super::limits::{API_KEY, FALLBACK_API_KEY, Limits, PARENT_VARIABLE, is_basic_variable};
use super::secrets::Secrets;
use super::thread::UserConfig;
use super::{Failure, blocking};
use crate::codex::wire::{AccountState, EffectiveConfig, Login, ReadAccount, ReadConfig, Request};
use crate::codex::{AppServer, CodexError, find_codex};
use crate::process::end_marked;

/// When several older Codexes create their databases at once, all but one may exit.
const START_ATTEMPTS: u32 = 5;
/// A sound Codex reads its settings in a millisecond. This leaves time to replace it before a client gives up at 60 s.
const FROZEN_AFTER: Duration = Duration::from_secs(30);
/// Codex keeps some 13 KB for each thread that it has ever opened.
const THREADS_PER_CODEX: u32 = 500;

pub(super) struct Host {
    limits: Arc<Limits>,
    secrets: Arc<Secrets>,
    starting: tokio::sync::Mutex<Launch>,
    current: Mutex<Option<Arc<Instance>>>,
    /// A replaced instance lives on until its last turn ends. `None` once we are shutting down.
    all: Mutex<Option<Vec<Weak<Instance>>>>,
    exits: TaskTracker,
}

/// What Codex is started with, beyond the basics.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Launch {
    /// Named by the config, and hidden from commands.
    pub variables: BTreeSet<String>,
    /// The variable whose key stands in for a login.
    pub api_key: Option<&'static str>,
    /// The stored login, which Codex reads only once.
    pub login: Vec<u8>,
}

pub(super) struct Instance {
    pub server: AppServer,
    pub launch: Launch,
    /// The value of [`PARENT_VARIABLE`] below it.
    pub mark: String,
    threads_opened: AtomicU32,
}

/// A Codex that is fit for one directory's config.
pub(super) struct Connection {
    pub instance: Arc<Instance>,
    pub config: UserConfig,
    pub account: AccountState,
}

impl Host {
    pub(super) fn new(limits: Arc<Limits>, secrets: Arc<Secrets>) -> Self {
        let (starting, current, all) = (Default::default(), Mutex::default(), Mutex::new(Some(Vec::new())));
        Self { limits, secrets, starting, current, all, exits: TaskTracker::new() }
    }

    /// The running Codex, started or replaced if need be.
    pub(super) async fn instance(&self) -> Result<Arc<Instance>, Failure> {
        let mut launch = self.starting.lock().await;
        let login = std::fs::read(self.limits.places.codex_home.join("auth.json")).unwrap_or_default();
        if login != launch.login {
            self.secrets.learn_login(&login);
            (launch.login, launch.api_key) = (login, None);
        }
        if key_in(API_KEY).is_some() {
            launch.api_key = Some(API_KEY);
        }
        if let Some(fit) = self.current().filter(|current| current.launch == *launch) {
            return Ok(fit);
        }
        let instance = self.start(launch.clone()).await?;
        *self.current.lock() = Some(instance.clone());
        Ok(instance)
    }

    pub(super) fn current(&self) -> Option<Arc<Instance>> {
        self.current.lock().clone().filter(|current| current.server.is_running())
    }

    /// The next call gets a new Codex, which reads its login afresh, also from a keyring.
    pub(super) fn retire(&self, instance: &Arc<Instance>) {
        self.current.lock().take_if(|current| Arc::ptr_eq(current, instance));
    }

    pub(super) fn count_opened_thread(&self, instance: &Arc<Instance>) {
        if instance.threads_opened.fetch_add(1, Ordering::Relaxed) + 1 == THREADS_PER_CODEX {
            self.retire(instance);
        }
    }

    /// Only Codex can say what its config needs, so the first Codex may be started just to be asked.
    pub(super) async fn connect(&self, cwd: &Path) -> Result<Connection, Failure> {
        let mut second_chance = true;
        loop {
            let instance = self.instance().await?;
            let (config, account) = match ask_for_settings(&instance.server, cwd).await {
                // It may have died or frozen while idle.
                Err(CodexError::Exited { .. } | CodexError::Silent { .. }) if std::mem::take(&mut second_chance) => {
                    continue;
                }
                asked => asked?,
            };
            let config = UserConfig::new(config, &self.limits);
            self.secrets.learn_config(&config.values);
            let variables = set_among(config.variables(&self.limits.servers));
            self.secrets.learn_variables(variables.clone());

            let use_fallback_key =
                config.needs_login(&account) && instance.launch.api_key.is_none() && key_in(FALLBACK_API_KEY).is_some();
            if !use_fallback_key && variables.is_subset(&instance.launch.variables) {
                return Ok(Connection { instance, config, account });
            }
            let mut launch = self.starting.lock().await;
            launch.variables.extend(variables);
            launch.api_key = launch.api_key.or(use_fallback_key.then_some(FALLBACK_API_KEY));
        }
    }

    /// A Codex of its own, which ends when it is dropped.
    pub(super) async fn start(&self, launch: Launch) -> Result<Arc<Instance>, Failure> {
        let mark = uuid::Uuid::new_v4().to_string();
        let mut attempts = 1..START_ATTEMPTS;
        let server = loop {
            match AppServer::start(self.command(&launch, &mark)?).await {
                Err(error) if error.is_about_its_databases() && attempts.next().is_some() => {}
                started => break started?,
            }
        };
        let (exited, left_behind) = (server.exited(), mark.clone());
        self.exits.spawn(async move {
            exited.await;
            blocking(move || end_marked(PARENT_VARIABLE, &left_behind)).await;
        });
        if let Some(api_key) = launch.api_key.and_then(key_in) {
            server.request(&Login::ApiKey { api_key }).await?;
        }
        let instance = Arc::new(Instance { server, launch, mark, threads_opened: AtomicU32::new(0) });
        let mut all = self.all.lock();
        let all = all.as_mut().ok_or_else(Failure::server_stopped)?;
        all.retain(|earlier| earlier.strong_count() > 0);
        all.push(Arc::downgrade(&instance));
        Ok(instance)
    }

    fn command(&self, launch: &Launch, mark: &str) -> Result<Command, CodexError> {
        let is_passed = |name: &str| {
            is_basic_variable(name)
                || launch.variables.contains(name)
                || self.limits.pass_env.iter().any(|passed| passed == name)
        };
        let mut command = Command::new(find_codex(self.limits.codex_program.as_deref())?);
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
        command.env(PARENT_VARIABLE, mark).args(&self.limits.codex_arguments);
        command.args(self.limits.strict_config.then_some("--strict-config"));
        if launch.api_key.is_some() {
            // Otherwise logging in with the key would write it to disk, over the user's own login.
            command.args(["-c", r#"cli_auth_credentials_store="ephemeral""#]);
        }
        Ok(command)
    }

    /// Returns once every Codex, and all that they started, is gone.
    pub(super) async fn close(&self) {
        let all = self.all.lock().take().unwrap_or_default();
        futures::future::join_all(
            all.iter().filter_map(Weak::upgrade).map(|instance| async move { instance.server.close().await }),
        )
        .await;
        self.exits.close();
        self.exits.wait().await;
    }
}

/// Ends a Codex that does not answer.
async fn ask_for_settings(server: &AppServer, cwd: &Path) -> Result<(EffectiveConfig, AccountState), CodexError> {
    let read_config = ReadConfig { cwd: cwd.to_owned(), include_layers: true };
    let both = futures::future::try_join(server.request(&read_config), server.request(&ReadAccount {}));
    let Ok(answers) = tokio::time::timeout(FROZEN_AFTER, both).await else {
        server.close().await;
        return Err(CodexError::Silent { method: ReadConfig::METHOD, waited: FROZEN_AFTER });
    };
    answers
}

/// Those of the variables that we have.
pub(super) fn set_among(mut names: BTreeSet<String>) -> BTreeSet<String> {
    names.retain(|name| std::env::var_os(name).is_some());
    names
}

fn key_in(variable: &str) -> Option<String> {
    std::env::var(variable).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty())
}
