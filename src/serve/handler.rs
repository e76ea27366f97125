//! Answers MCP requests for one client: lists the tools, runs one, and records the call.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelTaskParams, GetTaskParams, GetTaskResult, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, UpdateTaskParams,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::Semaphore;

use super::tools::{Call, Outcome};
use super::trail::Entry;
use super::watch::{Ending, Watch};
use super::{Server, approvals, http, render, tasks};
use crate::jobs::{Caller, Failure, Kind};

/// Far more than the jobs that a client can have.
const MAX_OPEN_CALLS: usize = 4096;

#[derive(Clone)]
pub(super) struct Handler {
    server: Arc<Server>,
    /// The name of the client's bearer token; `None` over stdio.
    token: Option<String>,
    open_calls: Arc<Semaphore>,
}

impl Handler {
    pub(super) fn new(server: Arc<Server>, token: Option<String>) -> Self {
        Self { server, token, open_calls: Arc::new(Semaphore::new(MAX_OPEN_CALLS)) }
    }

    async fn caller(&self) -> Result<Caller, Failure> {
        match &self.token {
            Some(name) => http::caller_for(&self.server.engine, name).await,
            None => Ok(Caller::default()),
        }
    }

    async fn run(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Outcome, Failure> {
        let (server, caller) = (&*self.server, self.caller().await?);
        if let Some(handle) = &request.request_state {
            return server.suspensions.resume(handle, &caller, request).map(Outcome::Watch);
        }
        let call =
            Call { server, caller, can_ask: approvals::can_ask(context), takes_tasks: tasks::are_declared(context) };
        server.tools.run(&request.name, request.arguments.clone().unwrap_or_default(), call).await
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(
                Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")).with_title("Codex"),
            )
            .with_instructions(self.server.tools.instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.server.tools.definitions()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (server, mut entry) = (&self.server, self.server.trail.begin(&request, &context));
        let place = self.open_calls.try_acquire();
        let outcome = match place {
            Ok(_) => self.run(&request, &context).await,
            Err(_) => Err(Failure::new(Kind::Busy, format!("{MAX_OPEN_CALLS} calls are open. Wait for some to end."))),
        };
        let outcome = outcome.unwrap_or_else(|failure| Outcome::done(failure.into()));
        let with_input = |entry: Entry| entry.with_input(&request, &server.engine.redactor());
        let record = |entry, report| server.trail.record(with_input(entry), report);
        Ok(match outcome {
            Outcome::Done { mut report, mut facts } => {
                let redactor = server.engine.redactor();
                redactor.mask_json(&mut facts);
                report.details.duration_ms = entry.elapsed_ms();
                render::with_facts(record(entry, report.masked(&redactor)), facts).into()
            }
            Outcome::Watch(mut watch) => {
                entry = watch.entry.take().unwrap_or(entry);
                match watch.follow(server, &context).await {
                    Ending::Report => render::page(
                        record(entry, watch.job.report()),
                        server.tools.offers("wait").then_some(watch.offset),
                    )
                    .into(),
                    Ending::Task => tasks::created(&watch.job, &record(entry, watch.job.report())).into(),
                    Ending::NeedsInput(asked) => {
                        for Watch { entry, job, .. } in server.suspensions.take_abandoned() {
                            if let Some(entry) = entry {
                                server.trail.record(entry, job.report());
                            }
                        }
                        watch.entry = Some(with_input(entry));
                        server.suspensions.suspend(watch, &asked, &request, server.engine.limits()).into()
                    }
                }
            }
        })
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        let job = tasks::find(&self.server, self.caller().await, &request.task_id).await?;
        Ok(tasks::view(&job, approvals::can_ask(&context), self.server.tools.offers("wait")))
    }

    async fn update_task(&self, request: UpdateTaskParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        let job = tasks::find(&self.server, self.caller().await, &request.task_id).await?;
        request.input_responses.iter().for_each(|(id, answer)| job.decide(id, approvals::decision(Some(answer))));
        Ok(())
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        let job = tasks::find(&self.server, self.caller().await, &request.task_id).await?;
        job.cancel_and_wait().await;
        Ok(())
    }
}
