//! Codex's own view of the user's MCP servers.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::codex::CodexError;
use crate::codex::wire::{
    ApprovalPolicy, Event, ListServerStatus, Reviewer, ServerStatus, StartThread, StatusDetail, ThreadOptions,
};
use crate::jobs::host::{Instance, Launch, set_among};
use crate::jobs::limits::{Sandbox, ServerChoice, Table, dotted, is_ourselves, merge};
use crate::jobs::thread::UserConfig;
use crate::jobs::{Caller, Engine, Failure};

pub struct ServerView {
    pub name: String,
    pub is_configured: bool,
    /// Or why Codex said nothing about it.
    pub status: Result<ServerStatus, String>,
    pub startup_error: Option<String>,
    pub timed_out: bool,
}

impl ServerView {
    fn unreported(name: &str, is_configured: bool, reason: impl Into<String>) -> Self {
        Self { name: name.to_owned(), is_configured, status: Err(reason.into()), startup_error: None, timed_out: false }
    }
}

impl Engine {
    /// Codex's version and its servers, each started afresh in a Codex of its own: the warm one would answer from its cache.
    pub async fn mcp_servers(
        &self,
        caller: &Caller,
        cwd: Option<&Path>,
        patience: Duration,
    ) -> Result<(String, Vec<ServerView>), Failure> {
        let cwd = self.limits.places.admit(cwd, Sandbox::ReadOnly, caller)?;
        let connection = self.host.connect(&cwd).await?;
        let config = &connection.config;
        let variables: BTreeSet<_> = set_among(config.variables(&ServerChoice::Inherit(Table::new())));
        self.secrets.learn_variables(variables.clone());
        let _turn = self.surveying.lock().await;
        let instance = self.host.start(Launch { variables, ..connection.instance.launch.clone() }).await?;

        let (mut views, mut wanted) = (Vec::new(), vec![None]);
        for (name, server) in config.servers() {
            match server {
                _ if is_ourselves(server) => {
                    views.push(ServerView::unreported(name, true, "this is codex-link itself"))
                }
                _ if server["enabled"] == false => {
                    views.push(ServerView::unreported(name, true, "disabled in Codex's config"))
                }
                _ => wanted.push(Some(name)),
            }
        }
        let looks = wanted.into_iter().map(|only| look_at(&instance, config, &cwd, only, patience));
        views.extend(futures::future::join_all(looks).await.into_iter().flatten());
        views.sort_by(|a, b| a.name.cmp(&b.name));
        Ok((instance.server.version().to_string(), views))
    }
}

/// Codex's list waits for the slowest server in a thread, so each gets a thread to itself. `None` is for plugins and apps.
async fn look_at(
    instance: &Instance,
    user: &UserConfig,
    cwd: &Path,
    only: Option<&String>,
    patience: Duration,
) -> Vec<ServerView> {
    let (server, mut startup_error) = (&instance.server, None);
    let list = async {
        let start =
            StartThread { options: options_with(instance, user, cwd, only), ephemeral: true, environments: None };
        let thread_id = server.request(&start).await?.thread.id;
        let mut events = server.subscribe(&thread_id);
        let request =
            ListServerStatus { thread_id: Some(thread_id), server_name: only.cloned(), detail: StatusDetail::Full };
        let mut listed = std::pin::pin!(server.request(&request));
        loop {
            tokio::select! {
                biased;
                Some(news) = events.next() => if let Event::ServerStartup(startup) = news.event {
                    startup_error = startup.error.or(startup_error.take());
                },
                listed = &mut listed => break Ok::<_, CodexError>(listed?.data),
            }
        }
    };
    let outcome = tokio::time::timeout(patience, list).await;
    let (name, timed_out) = (only.map_or("(plugins and apps)", String::as_str), outcome.is_err());
    let reason = match outcome {
        Ok(Ok(listed)) => {
            let is_wanted = |name: &String| {
                only.map_or_else(|| user.servers().all(|(known, _)| known != name), |only| only == name)
            };
            let view = |status: ServerStatus| ServerView {
                name: status.name.clone(),
                is_configured: only.is_some(),
                status: Ok(status),
                startup_error: only.and(startup_error.clone()),
                timed_out,
            };
            let views: Vec<_> = listed.into_iter().filter(|status| is_wanted(&status.name)).map(view).collect();
            if only.is_none() || !views.is_empty() {
                return views;
            }
            "Codex did not report it".to_owned()
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("no answer within {} ms; `codex-link check` looks closer", patience.as_millis()),
    };
    vec![ServerView { startup_error, timed_out, ..ServerView::unreported(name, only.is_some(), reason) }]
}

fn options_with(instance: &Instance, user: &UserConfig, cwd: &Path, only: Option<&String>) -> ThreadOptions {
    let mut config = user.overlay.clone();
    merge(&mut config, user.with_only(|name| only.is_some_and(|only| only == name), &instance.mark));
    let mut set = |key, value| merge(&mut config, dotted(key, value));
    set("default_permissions", ":read-only".into());
    set("features", json!({"shell_snapshot": false, "hooks": false}));
    if let Some(name) = only {
        // A required server that fails would fail the thread, and leave nothing to list.
        set("mcp_servers", json!({name: {"required": false}}));
        set("features", json!({"plugins": false, "apps": false}));
    }
    ThreadOptions {
        cwd: cwd.to_owned(),
        model: None,
        approval_policy: ApprovalPolicy::Never,
        approvals_reviewer: Reviewer::User,
        base_instructions: None,
        developer_instructions: None,
        config,
    }
}
