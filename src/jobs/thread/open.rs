//! Starts, resumes or forks a thread, and checks that Codex did as it was told.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Loaded, Origin, Setup, Shape};
use crate::codex::wire::{ForkThread, OpenedThread, ResumeThread, StartThread, ThreadOptions, UnarchiveThread};
use crate::codex::{AppServer, Subscription};
use crate::jobs::host::Instance;
use crate::jobs::{Engine, Failure, Job, Kind};
use crate::store::Message;

/// Another server of ours lets go of an idle thread within a second or two. Any other holder will not.
const HOLDER_WAIT: Duration = Duration::from_secs(6);
const CLOSING_RETRY: Duration = Duration::from_millis(20);
const HOLDER_RETRY: Duration = Duration::from_millis(150);

pub(in crate::jobs) async fn open(
    engine: &Engine,
    job: &Job,
    instance: std::sync::Arc<Instance>,
    origin: &Origin,
    shape: Shape,
    setup: Setup,
) -> Result<(Loaded, Subscription), Failure> {
    let server = &instance.server;
    let existing =
        |id: &str| ResumeThread { thread_id: id.to_owned(), exclude_turns: true, options: setup.options.clone() };
    let attempt = || async {
        Ok::<_, Failure>(match origin {
            Origin::New => {
                let (ephemeral, environments) = (shape.text_only, shape.text_only.then(Vec::new));
                (server.request(&StartThread { options: setup.options.clone(), ephemeral, environments }).await?, None)
            }
            Origin::ForkOf(id) => (server.request(&ForkThread { like: existing(id) }).await?, None),
            Origin::Existing { id, ours } => {
                // A resume replays the thread's usage so far, which the turn's own is measured from.
                let subscription = server.subscribe(id);
                (resume(engine, job, server, &existing(id), *ours).await?, Some(subscription))
            }
        })
    };
    let (opened, subscription) = match attempt().await {
        Err(failure) if failure.is_sandbox_race() => attempt().await?,
        outcome => outcome?,
    };
    engine.host.count_opened_thread(&instance);
    let mismatch = mismatch(&opened, &setup.options, setup.profile);
    let subscription = subscription.unwrap_or_else(|| server.subscribe(&opened.thread.id));
    let loaded = Loaded {
        id: opened.thread.id,
        instance,
        shape,
        setup,
        model: opened.model,
        effort: opened.reasoning_effort,
        sub_agents: Default::default(),
        tokens: Default::default(),
        used_at: Instant::now(),
    };
    let Some(mismatch) = mismatch else { return Ok((loaded, subscription)) };
    loaded.unload().await;
    let message = format!(
        "Codex opened the thread with {mismatch}, which is not what was asked, so nothing was run. A managed config or \
         requirements.toml may be forcing it."
    );
    Err(Failure::new(Kind::Config, message))
}

async fn resume(
    engine: &Engine,
    job: &Job,
    server: &AppServer,
    request: &ResumeThread,
    ours: bool,
) -> Result<OpenedThread, Failure> {
    let (id, mut give_up) = (&request.thread_id, Instant::now() + HOLDER_WAIT);
    loop {
        job.check_not_stopped()?;
        let error = match server.request(request).await {
            Ok(opened) => return Ok(opened),
            Err(error) => error,
        };
        let may_retry = Instant::now() < give_up;
        if error.says("active writer") {
            let (thread_id, this_job) = (id.clone(), job.id.clone());
            let busy = engine.store.run(move |database| {
                database.post(&thread_id, &Message::Release)?;
                database.job_running_in(&thread_id, &this_job)
            });
            if busy.await?.is_some() {
                job.set_activity("Waiting for this thread's turn on another server to end");
                give_up = Instant::now() + HOLDER_WAIT;
            } else if !may_retry {
                let message =
                    format!("Thread {id} is open in another Codex process. Close it there, or reply with `fork`.");
                return Err(Failure::new(Kind::Busy, message));
            }
            tokio::time::sleep(HOLDER_RETRY).await;
        } else if error.says("is closing") && may_retry {
            tokio::time::sleep(CLOSING_RETRY).await;
        } else if error.says("is archived") && ours && may_retry {
            // Unloading on an older Codex archives for a moment, and may have been cut short.
            let _ = server.request(&UnarchiveThread { thread_id: id.clone() }).await;
        } else {
            let is_lost = error.says("no rollout") || error.says(".jsonl is empty");
            return Err(if is_lost { Failure::lost_thread(id) } else { error.into() });
        }
    }
}

fn mismatch(opened: &OpenedThread, asked: &ThreadOptions, profile: &str) -> Option<String> {
    let echoed_profile = opened.active_permission_profile.as_ref().map_or("none", |active| &active.id);
    let checks = [
        ("the sandbox", json!(opened.sandbox.r#type), json!("readOnly")),
        ("the permission profile", json!(echoed_profile), json!(profile)),
        ("the approval policy", opened.approval_policy.clone(), json!(asked.approval_policy)),
        ("the approvals reviewer", json!(opened.approvals_reviewer), json!(asked.approvals_reviewer)),
        ("the directory", json!(opened.cwd), json!(asked.cwd)),
    ];
    checks.into_iter().find(|(_, echoed, wanted)| echoed != wanted).map(|(what, echoed, _)| format!("{what} {echoed}"))
}
