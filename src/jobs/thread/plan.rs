//! Works out which thread a job means and with which settings, and takes its turn in that thread.

use std::path::PathBuf;

use futures::FutureExt;

use super::Lane;
use crate::codex::wire::ReadThread;
use crate::jobs::limits::{Sandbox, screen_overrides};
use crate::jobs::{Engine, Failure, Job, JobRequest, Kind, Settings, ThreadChoice};
use crate::store::ThreadRow;

const EARLIER_TURN: &str = "the thread's earlier turn";

pub(in crate::jobs) enum Origin {
    New,
    /// `ours` is whether we have a record of it.
    Existing {
        id: String,
        ours: bool,
    },
    ForkOf(String),
}

pub(in crate::jobs) struct Plan {
    pub origin: Origin,
    /// With the directory resolved and the sandbox filled in.
    pub settings: Settings,
    pub cwd: PathBuf,
    pub sandbox: Sandbox,
    /// The start of the first prompt, where that is older than this job.
    pub preview: Option<String>,
    pub warnings: Vec<String>,
    /// Held until the job ends. A second turn in a busy thread would be merged into the first.
    pub lane: Option<Lane>,
    _name_lane: Option<Lane>,
}

impl Plan {
    /// Waits for earlier jobs in the same thread, since they may change its settings. Safe to cancel.
    pub async fn make(engine: &Engine, job: &Job, request: &JobRequest) -> Result<Self, Failure> {
        let (owner, mut warnings, mut name_lane) = (request.caller.name.clone(), Vec::new(), None);
        let thread_id = match &request.thread {
            ThreadChoice::New => None,
            ThreadChoice::Continue(id) | ThreadChoice::Fork(id) => Some(canonical_thread_id(id)?),
            ThreadChoice::Named { name, reset } => {
                name_lane = Some(job.queue_for(engine.lanes.claim(&format!("{owner}/{name}")), EARLIER_TURN).await);
                let (wanted, home) = (name.clone(), engine.limits.places.codex_home.display().to_string());
                let found = engine.store.run(move |database| database.thread_named(&owner, &home, &wanted)).await?;
                if found.is_none() || *reset {
                    warnings.push(format!("The session `{name}` starts a new thread, with no earlier history."));
                }
                found.filter(|_| !reset).map(|thread| thread.id)
            }
        };
        let is_fork = matches!(request.thread, ThreadChoice::Fork(_));
        let (mut lane, mut preview) = (None, None);
        let (origin, earlier) = match thread_id {
            None => (Origin::New, defaults(engine, request)),
            Some(id) => {
                let claim = async {
                    if is_fork { None } else { Some(job.queue_for(engine.lanes.claim(&id), EARLIER_TURN).await) }
                };
                // Side by side, so that the place in line is taken now and another's thread is refused without a wait.
                let admitted = async {
                    check_owner(engine, request, &id).await?;
                    job.update(|report| report.thread_id = (!is_fork).then(|| id.clone()));
                    Ok::<_, Failure>(())
                };
                (lane, ()) = tokio::try_join!(claim.map(Ok), admitted)?;
                let (earlier, ours, first_prompt) = recall(engine, &id).await?;
                preview = Some(first_prompt);
                refuse_impossible_changes(request, &earlier, is_fork)?;
                (if is_fork { Origin::ForkOf(id) } else { Origin::Existing { id, ours } }, earlier)
            }
        };

        let mut settings = request.settings.clone().over(earlier);
        // The thread may come from a server with looser limits.
        screen_overrides(&settings.config, &engine.limits.allow_config)?;
        let wanted = settings.sandbox.unwrap_or(Sandbox::ReadOnly);
        let sandbox = wanted.min(engine.limits.max_sandbox);
        if sandbox != wanted {
            warnings
                .push(format!("The thread's sandbox was lowered to this server's ceiling, `{}`.", sandbox.as_str()));
        }
        let cwd = engine.limits.places.admit(settings.cwd.as_deref(), sandbox, &request.caller)?;
        (settings.cwd, settings.sandbox) = (Some(cwd.clone()), Some(sandbox));
        Ok(Self { origin, settings, cwd, sandbox, preview, warnings, lane, _name_lane: name_lane })
    }
}

fn defaults(engine: &Engine, request: &JobRequest) -> Settings {
    Settings {
        sandbox: Some(if request.isolate { Sandbox::WorkspaceWrite } else { engine.limits.default_sandbox }),
        model: engine.limits.default_model.clone(),
        worktree: request.isolate.then(|| uuid::Uuid::new_v4().simple().to_string()[..12].to_owned()),
        ..Settings::default()
    }
}

async fn record_of(engine: &Engine, id: &str) -> Result<Option<ThreadRow>, Failure> {
    let id = id.to_owned();
    Ok(engine.store.run(move |database| database.thread(&id)).await?)
}

/// A thread of which we have no record is the local user's.
async fn check_owner(engine: &Engine, request: &JobRequest, id: &str) -> Result<(), Failure> {
    let owner = record_of(engine, id).await?.map_or_default(|thread| thread.owner);
    if owner == request.caller.name { Ok(()) } else { Err(Failure::unknown_thread(id)) }
}

/// The thread's settings, whether they are from our own record, and its first prompt.
async fn recall(engine: &Engine, id: &str) -> Result<(Settings, bool, String), Failure> {
    if let Some(thread) = record_of(engine, id).await? {
        return Ok((settings_of(&thread)?, true, thread.preview));
    }
    let thread = match engine.host.instance().await?.server.request(&ReadThread { thread_id: id.to_owned() }).await {
        Err(error) if error.says("not loaded") || error.says("no rollout") => return Err(Failure::unknown_thread(id)),
        stored => stored?.thread,
    };
    Ok((
        Settings { cwd: Some(thread.cwd), sandbox: Some(Sandbox::ReadOnly), ..Settings::default() },
        false,
        thread.preview,
    ))
}

fn refuse_impossible_changes(request: &JobRequest, earlier: &Settings, is_fork: bool) -> Result<(), Failure> {
    let moves = request.settings.cwd.as_ref().is_some_and(|cwd| Some(cwd) != earlier.cwd.as_ref());
    let instructions = &request.settings.developer_instructions;
    match earlier.worktree {
        // Codex would accept them and never show them to the model.
        _ if instructions.is_some() && *instructions != earlier.developer_instructions => Err(Failure::invalid(
            "A session's `developer-instructions` cannot change. Put them in the prompt, or add `resetSession`.",
        )),
        None if request.isolate => {
            Err(Failure::invalid("`isolate` needs a new thread, and this session has one. Add `resetSession`."))
        }
        Some(_) if is_fork => {
            Err(Failure::invalid("An isolated thread cannot `fork`: the two would share one worktree."))
        }
        Some(_) if moves => {
            Err(Failure::invalid("An isolated thread stays in its worktree, so its `cwd` cannot change."))
        }
        _ => Ok(()),
    }
}

pub(in crate::jobs) fn settings_of(thread: &ThreadRow) -> Result<Settings, Failure> {
    serde_json::from_str(&thread.settings).map_err(|error| {
        Failure::new(
            Kind::Storage,
            format!("The stored settings of thread {} are damaged ({error}). Start a new thread.", thread.id),
        )
    })
}

/// Codex accepts several spellings of one id, which must not count as different threads.
fn canonical_thread_id(id: &str) -> Result<String, Failure> {
    let malformed = |_| {
        let id = crate::text::excerpt(id, 80);
        Failure::invalid(format!(
            "Failed to parse thread_id: `{id}` is not a UUID. Use the `threadId` of an earlier result."
        ))
    };
    uuid::Uuid::parse_str(id.trim()).map(|id| id.to_string()).map_err(malformed)
}
