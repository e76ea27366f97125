//! A tool call's way through the rules, and its record.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio_util::bytes::Bytes;

use super::from_server::unreadable_answer;
use super::{Effect, Failure, Kind, Relay, Request};
use crate::audit::{ErrorType, MAX_INPUT_BYTES, Record, Status};
use crate::guard::json::{self, Object};
use crate::guard::mask::holds_mask;
use crate::guard::message::{self, CAPABILITIES_KEY, INVALID_PARAMS, Message};
use crate::guard::outcome::{ToolResult, classify};
use crate::guard::pins::Withheld;
use crate::guard::{approval, budget};
use crate::policy::{Action, Limits, Tier, Verdict};
use crate::text::{MASK, estimate_tokens, head};

/// The most of an outcome that the trail's summary can show, with room to recognise a secret that starts within it.
const SUMMARY_SOURCE_CHARS: usize = 1024;
const ABRIDGED_BYTES: usize = 2 * MAX_INPUT_BYTES;

pub(super) struct Call {
    pub tool: String,
    /// The text as one string, where it could be read in more than one way.
    pub arguments: Value,
    pub record: Record,
    pub tier: Option<Tier>,
    /// The rule that makes it wait for a person, until one has said yes.
    pub needs_approval: Option<String>,
    pub can_ask: bool,
    limits: Limits,
    began: Instant,
}

/// A rule's name for the trail, and its reason for the model.
struct Objection(String, String);

impl Relay {
    /// The rules that need no server come first, so a refusal never waits for one.
    pub(super) fn admit_call(&mut self, mut request: Request, message: &Message, params: &Object, meta: &Value) {
        let Some(tool) = params.text("name") else {
            return self.reject(Some(&request.id), INVALID_PARAMS, "`tools/call` needs a `name`");
        };
        let raw = params.get("arguments").unwrap_or("{}");
        let verdict = self.rules.policy.verdict(&self.rules.server, &tool);
        let mut call = Box::new(Call {
            arguments: read_arguments(raw, &verdict),
            record: Record::begin(&self.rules.server, &self.rules.results.mask(&tool), meta),
            tier: verdict.tier,
            needs_approval: (verdict.action == Action::Ask).then(|| self.source(&verdict)),
            can_ask: approval::can_ask(if request.new_style { &meta[CAPABILITIES_KEY] } else { &self.capabilities }),
            limits: verdict.limits,
            began: self.now,
            tool: tool.into_owned(),
        });
        if self.is_pager(&call.tool) {
            return self.page(&request, *call);
        }
        call.record.tier = verdict.tier.map(|tier| tier.to_string());
        call.record.decision = Some(verdict.action.to_string());
        call.record.rule = Some(verdict.rule.map_or("default", |(key, _)| key).to_owned());
        let objection = self.objection(&verdict, &call.arguments, raw);
        request.kind = Kind::Call(call);
        match objection {
            Some(objection) => self.refuse(request, objection),
            None if request.new_style => self.continue_or_begin(request, message, params),
            None => self.begin_call(request),
        }
    }

    fn objection(&self, verdict: &Verdict, arguments: &Value, raw: &str) -> Option<Objection> {
        let file = self.rules.policy_path.display();
        let by = |rule: &str, reason: String| Some(Objection(rule.to_owned(), reason));
        let only_reads = matches!(verdict.tier, Some(Tier::Read | Tier::Observe));
        let masks = self.rules.policy.server(&self.rules.server).is_none_or(|server| !server.shows_secrets);
        if let (Action::Deny, Some((key, _))) = (verdict.action, verdict.rule) {
            by(key, format!("it is denied by {}", self.source(verdict)))
        } else if !arguments.is_object() && (verdict.action == Action::Ask || !verdict.deny_if.is_empty()) {
            let flaw = "are no object, repeat a key, nest too deeply or hold half of a surrogate pair";
            by("unreadable", format!("its arguments {flaw}, so the rules of {file} cannot be applied to them"))
        } else if let Some(rule) = verdict.broken_by(arguments) {
            let name = format!("{}.deny_if.{}", rule.tool, rule.argument);
            by(
                &name,
                format!("an argument matches `{}`, denied by rule `{name}` at {file}:{}", rule.pattern, rule.line),
            )
        } else if masks && (self.has_masked || !only_reads) && holds_mask(raw) {
            let way_out = format!("Leave that part out, or have the user set `redact = false` in {file}");
            by(
                "redact",
                format!(
                    "its arguments hold {MASK}, which stands for a masked secret and would replace the real value. {way_out}"
                ),
            )
        } else {
            by("audit", format!("calls cannot be recorded: {}", self.audit_fault.as_ref()?))
        }
    }

    fn source(&self, verdict: &Verdict) -> String {
        let file = self.rules.policy_path.display();
        let tier = verdict.tier.map(|tier| format!(" (tier {tier})")).unwrap_or_default();
        match verdict.rule {
            Some((key, line)) => format!("rule `{key}`{tier} at {file}:{line}"),
            None => format!("the default for a tool that no rule in {file} matches"),
        }
    }

    /// Starts the call's clock, which an approval winds back.
    pub(super) fn begin_call(&mut self, mut request: Request) {
        let timeout = request.call().and_then(|call| call.limits.timeout);
        request.deadline = timeout.and_then(|timeout| self.wake_at(self.now + timeout));
        self.dispatch(request);
    }

    /// A person had a question from `since` until now. A call that began meanwhile gets no more than its whole limit.
    pub(super) fn give_time_back(&mut self, since: Instant) {
        for request in self.sent.values_mut() {
            let limit = request.call().and_then(|call| call.limits.timeout);
            let extended =
                |(deadline, limit): (Instant, Duration)| (deadline + (self.now - since)).min(self.now + limit);
            request.deadline = request.deadline.zip(limit).map(extended);
        }
        self.wake_at(self.now);
    }

    /// The server is ready and verified. Nobody is asked about a call that the lock would stop anyway.
    pub(super) fn release_call(&mut self, mut request: Request) {
        let Some(call) = request.call() else { return };
        if let Some(objection) = self.lock_objection(&call.tool) {
            self.refuse(request, objection);
        } else if call.needs_approval.is_some() {
            self.ask(request);
        } else {
            self.forward(request);
        }
    }

    fn lock_objection(&mut self, tool: &str) -> Option<Objection> {
        let pins = self.rules.pins.as_mut().filter(|pins| pins.objection(tool).is_some())?;
        pins.release_accepted();
        let (lock, server) = (pins.path.display(), &self.rules.server);
        let review = format!("It is withheld until the user reviews it with `codex-link lock {server}`");
        let reason = match pins.objection(tool)? {
            Withheld::New => format!("it is not in the lock {lock}. {review}"),
            Withheld::Changed => format!("its definition has changed since it was recorded in {lock}. {review}"),
            Withheld::NotOffered => format!("the server offers no such tool now, so it cannot be compared with {lock}"),
        };
        Some(Objection("lock".to_owned(), reason))
    }

    fn refuse(&mut self, mut request: Request, Objection(rule, reason): Objection) {
        if let Some(call) = request.call() {
            (call.record.decision, call.record.rule) = (Some(Action::Deny.to_string()), Some(rule));
        }
        self.deny(request, &reason);
    }

    pub(super) fn deny(&mut self, mut request: Request, reason: &str) {
        let tool = request.call().map(|call| call.record.tool.clone()).unwrap_or_default();
        let text = format!("`{tool}` was refused and did not run: {reason}.");
        self.fail(request, &Failure { status: Status::Denied, blame: None, text });
    }

    pub(super) fn time_out(&mut self, mut request: Request, consequence: &str) {
        self.stop_suspecting(&request);
        let seconds = request.call().and_then(|call| call.limits.timeout).unwrap_or_default().as_secs_f64();
        let file = self.rules.policy_path.display();
        let text = format!("the call timed out after {seconds} s (`timeout_sec` in {file}). {consequence}");
        self.fail(request, &Failure { status: Status::Timeout, blame: Some(ErrorType::Server), text });
    }

    fn page(&mut self, request: &Request, mut call: Call) {
        (call.record.decision, call.record.rule) = (Some(Action::Allow.to_string()), Some("max_result_tokens".into()));
        let result = match self.shelf.read(&call.arguments) {
            Ok([page, note]) => {
                call.record.tokens = Some(estimate_tokens(&page) as u64);
                self.record(call, Status::Success, &note);
                message::tool_result(&[&page, &note], false, request.new_style)
            }
            Err(mistake) => {
                call.record.error_type = Some(ErrorType::Client);
                self.record(call, Status::Error, &mistake);
                message::tool_result(&[&mistake], true, request.new_style)
            }
        };
        self.reply(message::result(&request.id, result));
    }

    pub(super) fn finish_call(&mut self, mut request: Request, raw: &str, answer: &Message, frame: &Bytes) {
        self.link.failures = 0;
        let budget = request.call().and_then(|call| call.limits.max_result_tokens);
        let wants_input = |result: &Object| result.text("resultType").is_some_and(|kind| kind == "input_required");
        let interim = request.new_style.then(|| Object::parse_strictly(raw)).flatten().filter(wants_input);
        // A link that a person is to open may hold a token of its own.
        let masked = self.mask(raw, interim.as_ref().map(|_| "url"));
        let result = ToolResult::parse(&masked);
        if result.is_none() && budget.is_some() {
            return self.fail(request, &unreadable_answer());
        }
        let cut = result.as_ref().zip(budget).and_then(|(result, budget)| budget::cut(result, budget, &mut self.shelf));
        let Kind::Call(mut call) = request.kind else { return };
        match (interim, &result) {
            (Some(interim), _) => self.suspend(call, interim.text("requestState").map(Cow::into_owned), false),
            (None, Some(result)) if result.is_error() => {
                let (status, blame) = classify(None, &result.summary());
                (call.record.error_type, call.record.tokens) = (Some(blame), Some(result.tokens()));
                self.record(*call, status, &result.summary());
            }
            (None, Some(result)) => {
                (call.record.item_count, call.record.tokens) = (result.item_count(), Some(result.tokens()));
                self.record(*call, Status::Success, &result.summary());
            }
            (None, None) => self.record(*call, Status::Success, &masked),
        }
        self.reply(match (&cut, &masked) {
            (Some(result), _) | (None, Cow::Owned(result)) => answer.with("result", result),
            (None, Cow::Borrowed(_)) => frame.clone(),
        });
    }

    pub(super) fn record_error(&mut self, mut call: Call, error: &Value) {
        self.link.failures = 0;
        let text = error["message"].as_str().unwrap_or_default();
        let (status, blame) = classify(error["code"].as_i64(), text);
        call.record.error_type = Some(blame);
        self.record(call, status, text);
    }

    pub(super) fn record(&mut self, call: Call, status: Status, outcome: &str) {
        let (mut record, redactor) = (call.record, &self.rules.records);
        record.server_version.clone_from(&self.link.version);
        record.set_input(call.arguments, redactor);
        record.finish(status, &redactor.mask(head(outcome, SUMMARY_SOURCE_CHARS)), self.now - call.began);
        self.effects.push_back(Effect::Record(Box::new(record)));
    }
}

/// Long strings are cut short unless a rule or a person will read them. The trail keeps less than that.
fn read_arguments(raw: &str, verdict: &Verdict) -> Value {
    let abridged = json::abridge(raw, ABRIDGED_BYTES);
    let is_enough = |outline: &Value| {
        matches!(abridged, Cow::Borrowed(_)) || (verdict.action != Action::Ask && !verdict.reads(outline))
    };
    json::unambiguous(&abridged).filter(is_enough).or_else(|| json::unambiguous(raw)).unwrap_or_else(|| raw.into())
}

impl Request {
    pub(super) fn call(&mut self) -> Option<&mut Call> {
        if let Kind::Call(call) = &mut self.kind { Some(call) } else { None }
    }
}
