//! One actor a job: its place in the queue, its deadline, its approvals and its result. Knows nothing about MCP.
//!
//! A [`JobRequest`] goes to the [`Engine`], which returns a [`Job`] to watch. `run` follows one job from start to end.

mod answer;
pub mod attachments;
mod changes;
mod conversation;
mod engine;
mod failure;
mod host;
mod isolation;
mod job;
pub mod limits;
mod mirror;
mod report;
mod request;
mod run;
mod secrets;
pub mod status;
mod thread;
mod upkeep;

pub use answer::{AnswerSchema, ReviewMode, ReviewScope, findings_in};
pub use conversation::Approval;
pub use engine::{Engine, RESULT_LIFETIME};
pub use failure::{Failure, Kind, Layer};
pub use job::{Decision, Job, Stage};
pub use mirror::cancel_jobs_of;
pub use report::{Report, Status};
pub use request::{Caller, JobRequest, Settings, Task, ThreadChoice};

/// Runs file and git work off the thread that serves the protocol.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
