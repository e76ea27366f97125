//! Calls that wait for a person. The old generation is sent a request; the new one repeats its call with the answer.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::calls::Call;
use super::{Kind, Relay, Request, Rules};
use crate::audit::Status;
use crate::catalog::Fingerprint;
use crate::guard::message::{self, Message, bounded_value};
use crate::guard::{approval, arguments};
use crate::rpc::Id;
use crate::rpc::json::Object;

/// Nobody is there, and a yes that came later would be for a call that its caller has forgotten.
pub(super) const ANSWER_LIMIT: Duration = Duration::from_mins(10);
/// A client need never repeat a call, so the oldest make way.
const MAX_SUSPENDED: usize = 256;
/// The name of our question among a result's `inputRequests`.
const QUESTION_KEY: &str = "codex-link-approval";

/// Good for one repeat, of the same tool with the same arguments.
pub(super) struct Suspended {
    pub call: Box<Call>,
    pub deadline: Instant,
    /// Of the tool, the arguments and the `requestState` that the repeat must have. These may be large.
    repeat: Fingerprint,
    /// Otherwise the server asked, and the repeat goes to it as it is.
    asked_by_us: bool,
}

impl Relay {
    pub(super) fn ask(&mut self, mut request: Request) {
        let arguments = bounded_value(request.arguments());
        let Some(call) = request.call() else { return };
        if !call.can_ask {
            return self.decline(request, "this client cannot ask anyone");
        }
        let Rules { server, secrets, .. } = &self.rules;
        let question = |arguments| approval::question(server, &call.tool, call.tier, arguments, &secrets.results);
        let Some(question) = arguments.and_then(question) else {
            return self.decline(request, "its arguments cannot all be shown");
        };
        let id = Id::fresh();
        if request.new_style {
            let state = id.as_json().trim_matches('"');
            let asks = json!({QUESTION_KEY: {"method": "elicitation/create", "params": question}});
            let result = json!({"resultType": "input_required", "inputRequests": asks, "requestState": state});
            self.reply(message::result(&request.id, result));
            self.suspend(request, Some(state), true);
        } else {
            request.deadline = self.wake_at(self.now + ANSWER_LIMIT);
            self.reply(message::request(&id, "elicitation/create", question));
            self.asking.insert(id, request);
        }
    }

    pub(super) fn resume(&mut self, mut request: Request, answer: &Value) {
        if let Err(why) = approval::read_answer(answer) {
            return self.decline(request, why);
        }
        if let Some(call) = request.call() {
            (call.needs_approval, call.record.confirmed_by) = (None, Some("user".to_owned()));
        }
        self.begin_call(request);
    }

    pub(super) fn decline(&mut self, mut request: Request, why: &str) {
        let rule = request.call().and_then(|call| call.needs_approval.take()).unwrap_or_default();
        self.deny(request, &format!("it needs a person's approval, by {rule}, and {why}"));
    }

    pub(super) fn suspend(&mut self, request: Request, state: Option<&str>, asked_by_us: bool) {
        let (repeat, Kind::Call(call)) = (fingerprint(&request, state), request.kind) else { return };
        if self.suspended.len() == MAX_SUSPENDED {
            let oldest = self.suspended.remove(0);
            self.record(*oldest.call, Status::Cancelled, "the client never repeated the call");
        }
        let deadline = self.now + ANSWER_LIMIT;
        self.wake_at(deadline);
        self.suspended.push(Suspended { call, deadline, repeat, asked_by_us });
    }

    /// A repeat takes over its first call's approval and record. Anything else is a new call, whatever state it claims.
    pub(super) fn continue_or_begin(&mut self, mut request: Request, message: &Message, params: &Object) {
        let state = params.text("requestState");
        let is_repeat = state.is_some() || params.get("inputResponses").is_some();
        let repeat = is_repeat.then(|| fingerprint(&request, state.as_deref()));
        let Some(at) = self.suspended.iter().position(|first| Some(&first.repeat) == repeat.as_ref()) else {
            return self.begin_call(request);
        };
        let first = self.suspended.remove(at);
        request.kind = Kind::Call(first.call);
        if !first.asked_by_us {
            return self.begin_call(request);
        }
        request.frame =
            message.with("params", &params.clone().without("requestState").without("inputResponses").to_string());
        self.resume(request, &params.value("inputResponses")[QUESTION_KEY]);
    }

    /// Takes back the question about a call that the client cancelled.
    pub(super) fn withdraw_approval(&mut self, call_id: &Id) -> Option<Request> {
        let (id, request) = self.asking.extract_if(|_, request| request.id == *call_id).next()?;
        self.reply(message::cancellation(&id, "the call was cancelled"));
        Some(request)
    }

    pub(super) fn expire_approvals(&mut self) {
        let (now, why) = (self.now, format!("nobody answered within {} minutes", ANSWER_LIMIT.as_secs() / 60));
        let late = self.asking.extract_if(|_, request| request.deadline.is_some_and(|deadline| deadline <= now));
        for (id, request) in late.collect::<Vec<_>>() {
            self.reply(message::cancellation(&id, &why));
            self.decline(request, &why);
        }
        for first in self.suspended.extract_if(.., |first| first.deadline <= now).collect::<Vec<_>>() {
            self.record(*first.call, if first.asked_by_us { Status::Denied } else { Status::Cancelled }, &why);
        }
    }
}

fn fingerprint(request: &Request, state: Option<&str>) -> Fingerprint {
    let tool = if let Kind::Call(call) = &request.kind { Some(&call.tool) } else { None };
    Fingerprint::of(json!([tool, arguments::fingerprint(request.arguments()), state]))
}
