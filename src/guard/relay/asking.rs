//! Calls that wait for a person. The old generation is sent a request; the new one repeats its call with the answer.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::calls::Call;
use super::{Kind, Relay, Request, Rules};
use crate::audit::Status;
use crate::guard::approval;
use crate::guard::json::Object;
use crate::guard::message::{self, Id, Message};

/// Nobody is there, and a yes that came later would be for a call that its caller has forgotten.
pub(super) const ANSWER_LIMIT: Duration = Duration::from_secs(600);
/// A client need never repeat a call, so the oldest make way.
const MAX_SUSPENDED: usize = 256;
/// The name of our question among a result's `inputRequests`.
const QUESTION_KEY: &str = "codex-link-approval";

/// Good for one repeat, of the same tool with the same arguments.
pub(super) struct Suspended {
    pub call: Box<Call>,
    pub deadline: Instant,
    state: Option<String>,
    /// Otherwise the server asked, and the repeat goes to it as it is.
    asked_by_us: bool,
}

impl Relay {
    pub(super) fn ask(&mut self, mut request: Request) {
        let Some(call) = request.call() else { return };
        if !call.can_ask {
            return self.decline(request, "this client cannot ask anyone");
        }
        let Rules { server, results, .. } = &self.rules;
        let (id, question) = (Id::fresh(), approval::question(server, &call.tool, call.tier, &call.arguments, results));
        match request.kind {
            Kind::Call(call) if request.new_style => {
                let state = id.as_json().trim_matches('"');
                let asks = json!({QUESTION_KEY: {"method": "elicitation/create", "params": question}});
                let result = json!({"resultType": "input_required", "inputRequests": asks, "requestState": state});
                self.reply(message::result(&request.id, result));
                self.suspend(call, Some(state.to_owned()), true);
            }
            _ => {
                request.deadline = self.wake_at(self.now + ANSWER_LIMIT);
                self.reply(message::request(&id, "elicitation/create", question));
                self.asking.insert(id, request);
            }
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

    fn decline(&mut self, mut request: Request, why: &str) {
        let rule = request.call().and_then(|call| call.needs_approval.take()).unwrap_or_default();
        self.deny(request, &format!("it needs a person's approval, by {rule}, and {why}"));
    }

    pub(super) fn suspend(&mut self, call: Box<Call>, state: Option<String>, asked_by_us: bool) {
        if self.suspended.len() == MAX_SUSPENDED {
            let oldest = self.suspended.remove(0);
            self.record(*oldest.call, Status::Cancelled, "the client never repeated the call");
        }
        let deadline = self.now + ANSWER_LIMIT;
        self.wake_at(deadline);
        self.suspended.push(Suspended { call, deadline, state, asked_by_us });
    }

    /// A repeat takes over its first call's approval and record. Anything else is a new call, whatever state it claims.
    pub(super) fn continue_or_begin(&mut self, mut request: Request, message: &Message, params: &Object) {
        let (state, Some(call)) = (params.text("requestState"), request.call()) else { return };
        let is_repeat = state.is_some() || params.get("inputResponses").is_some();
        let is_continued = |first: &Suspended| {
            (first.state.as_deref(), &first.call.tool, &first.call.arguments)
                == (state.as_deref(), &call.tool, &call.arguments)
        };
        let Some(at) = self.suspended.iter().position(|first| is_repeat && is_continued(first)) else {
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
    pub(super) fn withdraw_question(&mut self, call_id: &Id) -> Option<Request> {
        let (id, request) = self.asking.extract_if(|_, request| request.id == *call_id).next()?;
        self.reply(message::cancellation(&id, "the call was cancelled"));
        Some(request)
    }

    /// When the clocks run again at the latest, if a person has one of the server's questions. Nobody need ever answer it.
    pub(super) fn pause_end(&mut self) -> Option<Instant> {
        let now = self.now;
        let asked = self.questions.values_mut().map(|question| &mut question.with_a_person);
        let forgotten: Vec<_> = asked.filter_map(|since| since.take_if(|since| *since + ANSWER_LIMIT <= now)).collect();
        forgotten.into_iter().for_each(|since| self.give_time_back(since));
        self.questions.values().filter_map(|question| Some(question.with_a_person? + ANSWER_LIMIT)).min()
    }

    pub(super) fn expire_questions(&mut self) {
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
