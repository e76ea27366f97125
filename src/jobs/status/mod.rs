//! Questions about Codex and its threads that need no model.

mod servers;

use serde::Serialize;
pub use servers::ServerView;

use super::limits::Sandbox;
use super::thread::settings_of;
use super::{Caller, Engine, Failure};
use crate::codex::wire::{ListModels, RateLimits};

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
        let (owner, home) = (caller.name.clone(), self.limits.places.codex_home.display().to_string());
        let threads = self.store.run(move |database| database.recent_threads(&owner, &home, limit)).await?;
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
}
