//! Codex as an MCP server. A tool describes a job; `watch` follows it for one request; `render` words its result.

mod approvals;
mod batch;
mod handler;
pub mod http;
mod line_ends;
mod render;
pub mod stdio;
mod tasks;
pub mod tools;
mod trail;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use approvals::Suspensions;
use rmcp::model::{ErrorData, ServerJsonRpcMessage};
use tools::ToolSet;
use trail::Trail;

use crate::jobs::Engine;
use crate::jobs::limits::Limits;
use crate::rpc::salvage_id;

/// The largest message from a client: a prompt at Codex's limit, with every character escaped, fits.
const MAX_MESSAGE_BYTES: usize = 16 * 1024 * 1024;
/// Codex starts just after the handshake, with which it would otherwise compete for the processor.
const WARM_UP_DELAY: Duration = Duration::from_millis(20);

/// What all connections share.
pub struct Server {
    engine: Arc<Engine>,
    tools: ToolSet,
    detach_after: Option<Duration>,
    suspensions: Suspensions,
    trail: Trail,
}

impl Server {
    /// Starts Codex in the background, unless there is no tool to need it.
    pub fn start(limits: Limits, tools: ToolSet, detach_after: Option<Duration>) -> Arc<Self> {
        let trail = Trail::new(limits.places.state.clone());
        let engine = Engine::new(limits);
        if !tools.is_empty() {
            let engine = engine.clone();
            tokio::spawn(async move {
                tokio::time::sleep(WARM_UP_DELAY).await;
                engine.keep_warm().await;
            });
        }
        Arc::new(Self { engine, tools, detach_after, suspensions: Suspensions::default(), trail })
    }
}

/// Whether the request is of 2026-07-28 or later, in which a server asks for input through its result.
fn has_new_revision(context: &rmcp::service::RequestContext<rmcp::RoleServer>) -> bool {
    context.protocol_version().is_some_and(|revision| !revision.has_initialize())
}

/// The answer to a message that cannot be taken, under its id if its `start` shows one.
fn refusal(error: ErrorData, start: &[u8]) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(error, salvage_id(start).and_then(|id| serde_json::from_value(id).ok()))
}
