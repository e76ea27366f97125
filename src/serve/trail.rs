//! Notes each call as it arrives, and writes it to the audit trail before its reply.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RequestContext;
use serde_json::json;

use crate::audit::{self, ErrorType, Journal, Record};
use crate::disk::StateFolder;
use crate::jobs::{Kind, Layer, Report};
use crate::text::Redactor;

/// The trail's name for this server, beside those of guarded ones.
const SERVER: &str = "codex";

const KILLED: &str = "The server stopped while this call was open. `listSessions` shows what became of it.";

pub(super) struct Trail {
    state: StateFolder,
    /// Opened at the first call, so that the handshake touches no file.
    journal: Mutex<Option<Journal>>,
    calls: AtomicU64,
}

/// A call that has arrived.
pub(super) struct Entry {
    number: u64,
    record: Box<Record>,
    began: Instant,
}

impl Entry {
    pub(super) fn elapsed_ms(&self) -> u64 {
        u64::try_from(self.began.elapsed().as_millis()).unwrap_or(u64::MAX)
    }

    pub(super) fn with_input(mut self, request: &CallToolRequestParams, redactor: &Redactor) -> Self {
        self.record.set_input(request.arguments.clone().unwrap_or_default().into(), redactor);
        self
    }
}

impl Trail {
    pub(super) fn new(state: StateFolder) -> Self {
        Self { state, journal: Mutex::default(), calls: AtomicU64::default() }
    }

    /// The note has no input: the secrets to mask in it may not be known before Codex has read its config.
    pub(super) fn begin(&self, request: &CallToolRequestParams, context: &RequestContext<RoleServer>) -> Entry {
        let (number, began) = (self.calls.fetch_add(1, Ordering::Relaxed), Instant::now());
        let mut record = Box::new(Record::begin(SERVER, &request.name, &json!(context.meta)));
        record.server_version = Some(env!("CARGO_PKG_VERSION").to_owned());
        record.finish(audit::Status::Cancelled, KILLED, Duration::ZERO);
        // A repeat carries on the call that it answers. A fault here is reported when the call ends.
        if request.request_state.is_none() {
            let _ = self.write(|journal| journal.begin(number, &record));
        }
        Entry { number, record, began }
    }

    /// `report` is masked. It comes back with a warning if the record could not be written.
    pub(super) fn record(&self, entry: Entry, mut report: Report) -> Report {
        let mut record = entry.record;
        record.thread_id = report.thread_id.clone().or(record.thread_id);
        record.turn_id = report.details.turn_id.clone().or(record.turn_id);
        record.confirmed_by = (report.details.approvals_granted > 0).then(|| "user".to_owned());
        record.tokens = report.usage.map(|usage| usage.total_tokens);
        record.remaining_capacity = report.details.remaining_capacity;
        let counted = report.findings.as_ref().map(Vec::len).or(report.sources.as_ref().map(Vec::len));
        record.item_count =
            counted.or(report.changes.as_ref().map(|changes| changes.files.len())).map(|count| count as u64);
        record.error_type = report.error.as_ref().map(|failure| match failure.layer {
            Layer::Request => ErrorType::Client,
            Layer::Link | Layer::Codex | Layer::Sandbox => ErrorType::Server,
            Layer::Model => ErrorType::External,
        });
        let status = report.error.as_ref().map_or(audit::Status::Success, |failure| match failure.kind {
            Kind::Timeout => audit::Status::Timeout,
            Kind::Quota | Kind::RateLimited => audit::Status::RateLimited,
            Kind::NotAllowed => audit::Status::Denied,
            Kind::Cancelled | Kind::ServerStopped => audit::Status::Cancelled,
            _ => audit::Status::Error,
        });
        let outcome = report
            .error
            .as_ref()
            .map(|failure| &failure.message)
            .or(report.activity.as_ref())
            .unwrap_or(&report.content);
        record.finish(status, outcome, entry.began.elapsed());
        if let Err(error) = self.write(|journal| journal.end(entry.number, &record)) {
            report.warnings.push(format!("This call is missing from the audit trail: {error}"));
        }
        report
    }

    fn write(&self, write: impl FnOnce(&mut Journal) -> io::Result<()>) -> io::Result<()> {
        match &mut *self.journal.lock() {
            Some(journal) => write(journal),
            unopened => write(unopened.insert(Journal::open(&self.state)?)),
        }
    }
}
