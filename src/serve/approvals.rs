//! Puts approvals to the client's user. Older revisions take a request from us; newer ones repeat the call with the answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, InputRequest, InputRequests, InputRequiredResult,
    ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{Peer, RoleServer};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::watch::Watch;
use crate::jobs::limits::Limits;
use crate::jobs::{Approval, Caller, Decision, Failure, Job, Kind};

/// How long after its approval has lapsed a repeated call can still collect the job's result.
const LATE_REPEAT: Duration = Duration::from_hours(1);
/// A client need never repeat a call. Past this many the oldest is forgotten, and `wait` still gives its result.
const MAX_SUSPENDED: usize = 4096;

/// rmcp sends an elicitation whether or not the client declared it. An empty capability means forms.
pub(super) fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let declared = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    declared.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// Only an explicit `accept` allows anything.
pub(super) fn decision(answer: Option<&Value>) -> Decision {
    match answer.map(|answer| (answer["action"].as_str(), answer["content"].as_object())) {
        Some((Some("accept"), form)) => Decision::Accept(form.cloned().unwrap_or_default()),
        Some((Some("decline" | "cancel"), _)) => Decision::Decline("the user declined"),
        _ => Decision::Decline("the client gave no usable answer"),
    }
}

/// Declines an approval whose form MCP cannot carry.
fn request_for(job: &Job, approval: &Approval) -> Option<ElicitRequest> {
    let form = serde_json::from_value(approval.form.clone());
    let requested_schema =
        form.inspect_err(|_| job.decide(&approval.id, Decision::Decline("its form is not valid in MCP"))).ok()?;
    Some(ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: approval.message.clone(),
        requested_schema,
    }))
}

pub(super) fn input_requests(job: &Job, approvals: &[Approval]) -> InputRequests {
    let request =
        |approval: &Approval| Some((approval.id.clone(), InputRequest::Elicitation(request_for(job, approval)?)));
    approvals.iter().filter_map(request).collect()
}

/// Sends each question that nobody has put yet. Its answer counts even after the call that asked has returned.
pub(super) async fn elicit(job: &Arc<Job>, approvals: Vec<Approval>, peer: &Peer<RoleServer>) {
    for approval in approvals.into_iter().filter(Approval::claim) {
        let Some(request) = request_for(job, &approval) else { continue };
        let sent = peer
            .send_cancellable_request(ServerRequest::ElicitRequest(request), PeerRequestOptions::no_options())
            .await;
        let job = job.clone();
        tokio::spawn(async move {
            let Ok(mut asking) = sent else { return job.decide(&approval.id, decision(None)) };
            tokio::select! {
                answer = &mut asking.rx => {
                    let answer = answer.ok().and_then(Result::ok).map(|answer| json!(answer));
                    job.decide(&approval.id, decision(answer.as_ref()));
                }
                // Takes the dialogue down.
                () = job.settled(&approval.id) => drop(asking.cancel(Some("no longer needed".into())).await),
            }
        });
    }
}

/// Calls that wait to be repeated with answers. The client holds only a random handle, which works once.
#[derive(Default)]
pub(super) struct Suspensions(Mutex<HashMap<String, Suspended>>);

struct Suspended {
    watch: Watch,
    asked: Vec<String>,
    call: [u8; 32],
    expires: Instant,
}

impl Suspensions {
    pub(super) fn suspend(
        &self,
        mut watch: Watch,
        asked: &[Approval],
        call: &CallToolRequestParams,
        limits: &Limits,
    ) -> InputRequiredResult {
        let (handle, requests) = (uuid::Uuid::new_v4().to_string(), input_requests(&watch.job, asked));
        watch.rounds += 1;
        let expires = Instant::now() + limits.approval_timeout + LATE_REPEAT;
        self.0.lock().insert(
            handle.clone(),
            Suspended { watch, asked: requests.keys().cloned().collect(), call: fingerprint(call), expires },
        );
        InputRequiredResult::new(Some(requests).filter(|requests| !requests.is_empty()), Some(handle))
    }

    /// Those that have expired, and the oldest if there is no room for another.
    pub(super) fn take_abandoned(&self) -> Vec<Watch> {
        let mut all = self.0.lock();
        let oldest = all.values().map(|suspended| suspended.expires).min().filter(|_| all.len() >= MAX_SUSPENDED);
        let gone =
            all.extract_if(|_, suspended| suspended.expires <= Instant::now() || Some(suspended.expires) == oldest);
        gone.map(|(_, suspended)| suspended.watch).collect()
    }

    /// Never starts the job again, whatever the handle is.
    pub(super) fn resume(&self, handle: &str, caller: &Caller, call: &CallToolRequestParams) -> Result<Watch, Failure> {
        let mut all = self.0.lock();
        let is_theirs =
            all.get(handle).is_some_and(|found| found.watch.owner == caller.name && found.call == fingerprint(call));
        let Some(Suspended { watch, asked, .. }) = is_theirs.then(|| all.remove(handle)).flatten() else {
            let message = "This `requestState` is unknown, used, expired or from another call, so nothing was approved. \
                           `listSessions` shows the job, and `wait` its result.";
            return Err(Failure::new(Kind::NotFound, message));
        };
        for id in asked {
            watch.job.decide(&id, decision(call.input_responses.as_ref().and_then(|answers| answers.get(&id))));
        }
        Ok(watch)
    }
}

fn fingerprint(call: &CallToolRequestParams) -> [u8; 32] {
    let mut call = json!([call.name, call.arguments]);
    call.sort_all_objects();
    Sha256::digest(call.to_string()).into()
}
