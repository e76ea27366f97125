//! Gets a planned thread loaded in Codex with the settings that its job needs.

use std::path::PathBuf;
use std::sync::Arc;

use super::open::open;
use super::{Claimed, Lane, Loaded, Plan, Setup, Shape};
use crate::codex::Subscription;
use crate::codex::wire::ApprovalPolicy;
use crate::jobs::limits::{dotted, merge};
use crate::jobs::{Engine, Failure, Job, JobRequest, Settings, Task, isolation};

/// Uses the thread as it is loaded if nothing about it has changed, which costs no request at all.
pub(in crate::jobs) async fn load(
    engine: &Engine,
    job: &Job,
    request: &JobRequest,
    plan: &mut Plan,
) -> Result<(Claimed, Subscription), Failure> {
    let cwd = match (&request.task, &plan.settings.worktree) {
        (Task::Query, _) => engine.limits.places.own_folder("empty")?,
        (_, None) => plan.cwd.clone(),
        (_, Some(id)) => isolation::enter(engine, job, &request.caller, id, &plan.cwd).await?,
    };
    let (shape, current) = (shape(request, plan, cwd), engine.host.instance().await?);
    let is_usable = |loaded: &&mut Loaded| loaded.shape == shape && Arc::ptr_eq(&loaded.instance, &current);
    let mut lane = match plan.lane.take().map(|lane| Lane::try_map(lane, |slot| slot.as_mut().filter(is_usable))) {
        Some(Ok(loaded)) => {
            let events = current.server.subscribe(&loaded.id);
            loaded.sub_agents.iter().for_each(|sub_agent| events.include(sub_agent));
            return Ok((loaded, events));
        }
        unusable => unusable.and_then(Result::err),
    };
    // Codex ignores new settings for a thread that is loaded, and leaving full access on a turn would lose the denials.
    if let Some(outdated) = lane.as_mut().and_then(|lane| lane.take()) {
        outdated.unload().await;
    }

    let connection = engine.host.connect(&shape.cwd).await?;
    if connection.config.needs_login(&connection.account) {
        return Err(Failure::not_logged_in());
    }
    let (mut setup, Settings { model, effort, .. }) =
        (Setup::new(&shape, &connection, &engine.limits)?, &plan.settings);
    setup.options.model = model.clone();
    // A review has no turn settings of its own.
    let review_model = model.as_deref().filter(|_| matches!(request.task, Task::Review(_)));
    for (key, value) in [("model_reasoning_effort", effort.as_deref()), ("review_model", review_model)] {
        if let Some(value) = value {
            merge(&mut setup.options.config, dotted(key, value.into()));
        }
    }
    let (loaded, events) = open(engine, job, connection.instance, &plan.origin, shape, setup).await?;
    let lane = match lane {
        Some(lane) => lane,
        None => engine.lanes.claim(&loaded.id).await,
    };
    Ok((Lane::map(lane, |slot| slot.insert(loaded)), events))
}

fn shape(request: &JobRequest, plan: &Plan, cwd: PathBuf) -> Shape {
    let approval_policy = match (&request.task, plan.settings.approval_policy) {
        (Task::Agent, Some(named)) => named,
        (Task::Agent, None) if request.can_ask => ApprovalPolicy::OnRequest,
        _ => ApprovalPolicy::Never,
    };
    Shape {
        caller: request.caller.clone(),
        cwd,
        sandbox: plan.sandbox,
        approval_policy,
        text_only: matches!(request.task, Task::Query),
        live_search: matches!(request.task, Task::Search),
        settings: Settings { model: None, effort: None, ..plan.settings.clone() },
    }
}
