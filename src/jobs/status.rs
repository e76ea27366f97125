//! Questions about Codex and its threads that need no model.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::host::{Instance, Launch, set_among};
use super::limits::{PARENT_VARIABLE, Sandbox, ServerChoice, Table, dotted, is_ourselves, merge};
use super::thread::{UserConfig, settings_of};
use super::{Caller, Engine, Failure};
use crate::codex::wire::{
    ApprovalPolicy, ListModels, ListServerStatus, RateLimits, Reviewer, ServerStatus, StartThread, StatusDetail,
    ThreadOptions,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub codex_version: String,
    pub logged_in: bool,
    /// How Codex is logged in, or why it need not be.
    pub login: String,
    pub default_model: Option<String>,
    pub models: Vec<String>,
    pub rate_limits: Option<RateLimits>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    /// Its name, or else its thread's id. Either continues it.
    pub session_id: String,
    pub thread_id: String,
    /// The older name of `thread_id`.
    pub conversation_id: String,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub sandbox: Option<Sandbox>,
    pub isolated: bool,
    pub turn_count: u32,
    pub created_at: i64,
    pub last_used_at: i64,
    pub preview: String,
    pub job_id: Option<String>,
    pub job_status: Option<String>,
}

/// One MCP server as Codex sees it.
pub struct ServerView {
    pub name: String,
    pub is_configured: bool,
    /// Or why Codex said nothing about it.
    pub status: Result<ServerStatus, String>,
    pub startup_error: Option<String>,
}

impl Engine {
    pub async fn health(&self, caller: &Caller) -> Result<Health, Failure> {
        let cwd = self.limits.places.admit(None, Sandbox::ReadOnly, caller)?;
        let instance = self.host.instance().await?;
        let (connection, models) = tokio::join!(self.host.connect(&cwd), instance.server.request(&ListModels {}));
        let (connection, models) = (connection?, models?.data);
        let login = match (&connection.account.account, connection.instance.launch.api_key) {
            (Some(_), Some(variable)) => format!("API key from {variable}"),
            (Some(account), None) => [Some(account.r#type.as_str()), account.plan_type.as_deref()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", "),
            (None, _) if connection.config.needs_login(&connection.account) => {
                "not logged in; run `codex login`".to_owned()
            }
            (None, _) => "this model provider needs no login".to_owned(),
        };
        let configured = connection.config.values["model"].as_str().map(str::to_owned);
        let built_in = models.iter().find(|model| model.is_default).map(|model| model.id.clone());
        Ok(Health {
            codex_version: connection.instance.server.version().to_string(),
            logged_in: !connection.config.needs_login(&connection.account),
            login,
            default_model: self.limits.default_model.clone().or(configured).or(built_in),
            models: models.into_iter().map(|model| model.id).collect(),
            rate_limits: connection.instance.server.rate_limits(),
        })
    }

    /// Newest first.
    pub async fn sessions(&self, caller: &Caller, limit: u32) -> Result<Vec<Session>, Failure> {
        let owner = caller.name.clone();
        let threads = self.store.run(move |database| database.recent_threads(&owner, limit)).await?;
        let sessions = threads.into_iter().map(|(thread, job_status)| {
            let settings = settings_of(&thread).unwrap_or_default();
            Session {
                session_id: thread.name.unwrap_or_else(|| thread.id.clone()),
                conversation_id: thread.id.clone(),
                thread_id: thread.id,
                cwd: settings.cwd.map(|cwd| cwd.display().to_string()),
                model: settings.model,
                sandbox: settings.sandbox,
                isolated: settings.worktree.is_some(),
                turn_count: thread.turns,
                created_at: thread.created_at,
                last_used_at: thread.used_at,
                preview: thread.preview,
                job_id: job_status.is_some().then_some(thread.last_job),
                job_status,
            }
        });
        Ok(sessions.collect())
    }

    /// Starts every server afresh, in a Codex of its own: the warm one would answer from its cache.
    ///
    /// Codex's list waits for the slowest server in a thread, so each server gets a thread to itself.
    pub async fn mcp_servers(
        &self,
        caller: &Caller,
        cwd: Option<&Path>,
        patience: Duration,
    ) -> Result<(String, Vec<ServerView>), Failure> {
        let cwd = self.limits.places.admit(cwd, Sandbox::ReadOnly, caller)?;
        let connection = self.host.connect(&cwd).await?;
        let (config, all) = (&connection.config, ServerChoice::Inherit(Table::new()));
        let variables: BTreeSet<_> = set_among(config.variables(&all));
        self.secrets.learn(variables.iter().filter_map(|name| std::env::var(name).ok()));
        let instance = self.host.start(Launch { variables, ..connection.instance.launch.clone() }).await?;

        let configured = config.servers().map(|(name, server)| async {
            let (status, startup_error) = match server {
                _ if is_ourselves(server) => {
                    (Err("this is codex-link itself, which is never started from here".to_owned()), None)
                }
                _ if server["enabled"] == false => (Err("disabled in Codex's config".to_owned()), None),
                _ => {
                    let (listed, error) = list_alone(&instance, config, &cwd, Some(name), patience).await;
                    let own = |listed: Vec<ServerStatus>| listed.into_iter().find(|status| status.name == *name);
                    (listed.and_then(|listed| own(listed).ok_or_else(|| "Codex did not report it".to_owned())), error)
                }
            };
            ServerView { name: name.clone(), is_configured: true, status, startup_error }
        });
        let (mut views, (built_in, _)) =
            tokio::join!(futures::future::join_all(configured), list_alone(&instance, config, &cwd, None, patience));
        let view = |name, status| ServerView { name, is_configured: false, status, startup_error: None };
        match built_in {
            Ok(listed) => {
                let unlisted =
                    listed.into_iter().filter(|status| config.servers().all(|(name, _)| *name != status.name));
                views.extend(unlisted.map(|status| view(status.name.clone(), Ok(status))));
            }
            Err(reason) => views.push(view("(plugins and apps)".to_owned(), Err(reason))),
        }
        views.sort_by(|a, b| a.name.cmp(&b.name));
        Ok((instance.server.version().to_string(), views))
    }
}

/// Lists the servers of a thread that has only the one named, or else only those of plugins and apps.
async fn list_alone(
    instance: &Instance,
    user: &UserConfig,
    cwd: &Path,
    only: Option<&String>,
    patience: Duration,
) -> (Result<Vec<ServerStatus>, String>, Option<String>) {
    let entry = |name: &String, server: &Value| match server.get("command") {
        _ if Some(name) != only => json!({"enabled": false}),
        Some(_) => json!({"required": false, "env": {PARENT_VARIABLE: instance.mark}}),
        None => json!({"required": false}),
    };
    let mut config = user.overlay.clone();
    merge(
        &mut config,
        dotted(
            "mcp_servers",
            Value::from_iter(user.servers().map(|(name, server)| (name.clone(), entry(name, server)))),
        ),
    );
    merge(&mut config, dotted("default_permissions", ":read-only".into()));
    merge(&mut config, dotted("features", json!({"shell_snapshot": false, "hooks": false})));
    if only.is_some() {
        merge(&mut config, dotted("features", json!({"plugins": false, "apps": false})));
    }
    let options = ThreadOptions {
        cwd: cwd.to_owned(),
        model: None,
        approval_policy: ApprovalPolicy::Never,
        approvals_reviewer: Reviewer::User,
        base_instructions: None,
        developer_instructions: None,
        config,
    };
    let (server, mut startup_error) = (&instance.server, None);
    let list = async {
        let thread_id = server.request(&StartThread { options, ephemeral: true, environments: None }).await?.thread.id;
        let mut events = server.subscribe(&thread_id);
        let request =
            ListServerStatus { thread_id: Some(thread_id), server_name: only.cloned(), detail: StatusDetail::Full };
        let mut listed = std::pin::pin!(server.request(&request));
        loop {
            tokio::select! {
                biased;
                Some(news) = events.next() => if let crate::codex::wire::Event::ServerStartup(startup) = news.event {
                    startup_error = startup.error.or(startup_error.take());
                },
                listed = &mut listed => break listed,
            }
        }
    };
    let listed = match tokio::time::timeout(patience, list).await {
        Ok(listed) => listed.map(|listed| listed.data).map_err(|error| error.to_string()),
        Err(_) => Err(format!("no answer within {} ms; `codex-link check` looks closer", patience.as_millis())),
    };
    (listed, startup_error)
}
