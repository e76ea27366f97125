//! The MCP tasks extension: another view of the same jobs. A task's id is its job's.

use std::sync::Arc;

use jiff::Timestamp;
use rmcp::model::{CreateTaskResult, DetailedTask, GetTaskResult, Task, TaskPayload, TaskStatus};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

use super::{Server, approvals, render};
use crate::jobs::{Caller, Failure, Job, Kind, RESULT_LIFETIME, Report, Status};

/// A poll costs us next to nothing.
const POLL_INTERVAL_MS: u64 = 500;

/// Some clients declare the extension on older revisions too, where it does not exist and they cannot read a task.
pub(super) fn are_declared(context: &RequestContext<RoleServer>) -> bool {
    super::has_new_revision(context)
        && context.client_capabilities().is_some_and(|capabilities| capabilities.supports_tasks())
}

pub(super) async fn find(server: &Server, caller: Result<Caller, Failure>, id: &str) -> Result<Arc<Job>, ErrorData> {
    let found = async { server.engine.find(&caller?, id).await };
    found.await.map_err(|failure| match failure.kind {
        Kind::NotFound => ErrorData::invalid_params(failure.message, None),
        _ => ErrorData::internal_error(failure.message, None),
    })
}

pub(super) fn created(job: &Job, report: &Report) -> CreateTaskResult {
    CreateTaskResult::new(task(job, report))
}

pub(super) fn view(job: &Job, can_ask: bool, can_page: bool) -> GetTaskResult {
    let report = job.report();
    let task = task(job, &report);
    let input_requests = approvals::input_requests(job, &if can_ask { job.approvals() } else { Vec::new() });
    let payload = match report.status {
        Status::Running if input_requests.is_empty() => TaskPayload::Working,
        Status::Running => TaskPayload::InputRequired { input_requests },
        _ if report.error.as_ref().is_some_and(|failure| failure.kind == Kind::Cancelled) => TaskPayload::Cancelled,
        // A task fails only with a protocol error. A tool's failure is its result.
        _ => TaskPayload::Completed {
            result: rmcp::model::object(serde_json::json!(render::page(report, can_page.then_some(0)))),
        },
    };
    GetTaskResult::new(DetailedTask::new(task, payload))
}

fn task(job: &Job, report: &Report) -> Task {
    let time = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap_or_default().to_string();
    let updated_at = job.created_at.saturating_add_unsigned(report.details.duration_ms);
    let mut task = Task::new(job.id.clone(), TaskStatus::Working, time(job.created_at), time(updated_at))
        .with_ttl_ms(RESULT_LIFETIME.as_secs() * 1000)
        .with_poll_interval_ms(POLL_INTERVAL_MS);
    task.status_message = report.activity.clone();
    task
}
