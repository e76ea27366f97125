//! A tool call's way through the rules, and its record.

use std::borrow::Cow;
use std::time::Instant;

use serde_json::Value;
use tokio_util::bytes::Bytes;

use super::garbled::unreadable_answer;
use super::{Effect, Failure, Kind, Relay, Request};
use crate::audit::{ErrorType, Record, Status};
use crate::catalog::Tool;
use crate::guard::mask::holds_mask;
use crate::guard::message::{self, INVALID_PARAMS, MAX_PARSED_BYTES, Message};
use crate::guard::outcome::{ToolResult, classify};
use crate::guard::pins::Withheld;
use crate::guard::{approval, arguments, budget};
use crate::policy::{Action, Limits, Tier, Verdict};
use crate::rpc::Id;
use crate::rpc::json::Object;
use crate::text::{MASK, estimate_tokens, head};
use crate::upstream::CAPABILITIES_KEY;

/// The most of an outcome that the trail's summary can show, with room to recognise a secret that starts within it.
const SUMMARY_SOURCE_CHARS: usize = 1024;
/// The protocol suggests 128.
const MAX_NAME_BYTES: usize = 1024;
/// The summary of a call whose guard did not live to write another.
const KILLED: &str = "the guard was killed before this call ended, and it may have taken effect";

pub(super) struct Call {
    number: u64,
    pub tool: String,
    pub record: Record,
    pub tier: Option<Tier>,
    /// The rule that makes it wait for a person, until one has said yes.
    pub needs_approval: Option<String>,
    pub can_ask: bool,
    pub limits: Limits,
    began: Instant,
}

/// A rule's name for the trail, and its reason for the model.
struct Objection(String, String);

impl Relay {
    /// The rules that need no server come first, so a refusal never waits for one.
    pub(super) fn admit_call(&mut self, mut request: Request, message: &Message, params: &Object, meta: &Value) {
        let Some(tool) = params.text("name").filter(|name| name.len() <= MAX_NAME_BYTES) else {
            let why = format!("`tools/call` needs a `name` of at most {MAX_NAME_BYTES} bytes");
            return self.reject(Some(&request.id), INVALID_PARAMS, &why);
        };
        let raw = params.get("arguments").unwrap_or("{}");
        let verdict = self.rules.policy.verdict(&self.rules.server, &tool);
        let arguments = arguments::read(raw, &verdict);
        self.calls_admitted += 1;
        let mut call = Box::new(Call {
            number: self.calls_admitted,
            record: Record::begin(&self.rules.server, &self.rules.secrets.results.mask(&tool), meta),
            tier: verdict.tier,
            needs_approval: (verdict.action == Action::Ask).then(|| self.source(&verdict)),
            can_ask: approval::can_ask(if request.new_style { &meta[CAPABILITIES_KEY] } else { &self.capabilities }),
            limits: verdict.limits,
            began: self.now,
            tool: tool.into_owned(),
        });
        let page = self.is_pager(&call.tool).then(|| self.shelf.read(arguments.as_ref().unwrap_or(&Value::Null)));
        let objection = self.objection(&call.tool, &verdict, arguments.as_ref(), raw);
        call.record.set_input(arguments.unwrap_or_else(|| arguments::outline(raw)), &self.rules.secrets.records);
        if let Some(page) = page {
            return self.show_page(&request, *call, page);
        }
        call.record.tier = verdict.tier.map(|tier| tier.to_string());
        call.record.decision = Some(verdict.action.to_string());
        call.record.rule = Some(verdict.rule.map_or("default", |(key, _)| key).to_owned());
        request.kind = Kind::Call(call);
        match objection {
            Some(objection) => self.refuse(request, objection),
            None if request.new_style => self.continue_or_begin(request, message, params),
            None => self.begin_call(request),
        }
    }

    fn objection(&self, tool: &str, verdict: &Verdict, arguments: Option<&Value>, raw: &str) -> Option<Objection> {
        let file = self.rules.policy_path.display();
        let by = |rule: &str, reason: String| Some(Objection(rule.to_owned(), reason));
        let only_reads = matches!(verdict.tier, Some(Tier::Read | Tier::Observe));
        let masks = self.rules.secrets.masks_results();
        let locked = self.rules.pins.as_ref().and_then(|pins| pins.catalog()?.tool(tool));
        let schema = locked.map_or(&Value::Null, Tool::input_schema);
        if let (Action::Deny, Some((key, _))) = (verdict.action, verdict.rule) {
            by(key, format!("it is denied by {}", self.source(verdict)))
        } else if arguments::are_judged(verdict) && !arguments.is_some_and(Value::is_object) {
            let flaw = format!(
                "are no object, repeat a key, hold half of a surrogate pair or have over {} MiB of small values",
                MAX_PARSED_BYTES >> 20
            );
            by("unreadable", format!("its arguments {flaw}, so the rules of {file} cannot be applied to them"))
        } else if let Some(rule) = arguments.and_then(|arguments| verdict.broken_by(arguments, schema)) {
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
            None
        }
    }

    fn source(&self, verdict: &Verdict) -> String {
        let file = self.rules.policy_path.display();
        let tier = verdict.tier.map_or_default(|tier| format!(" (tier {tier})"));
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

    /// The server is ready, and compared with the lock. Nobody is asked about a call that the lock would stop anyway.
    pub(super) fn release_call(&mut self, mut request: Request) {
        let Kind::Call(call) = &mut request.kind else { return };
        if let Some(objection) = self.lock_objection(&call.tool) {
            if self.lock_has_changed() { self.dispatch(request) } else { self.refuse(request, objection) }
        } else if call.needs_approval.is_some() {
            self.ask(request);
        } else {
            let record = Box::new(Record {
                server_version: self.link.version.clone(),
                status: Status::Cancelled,
                summary: Some(KILLED.to_owned()),
                ..call.record.clone()
            });
            let (id, frame) = (request.id.clone(), request.frame.clone());
            self.effects.push_back(Effect::Run { id, frame, call: call.number, record });
            self.sent.insert(request.id.clone(), request);
        }
    }

    pub(super) fn refuse_unrecorded(&mut self, id: &Id, reason: &str) {
        if let Some(request) = self.sent.remove(id) {
            self.refuse(request, Objection("audit".to_owned(), format!("it cannot be recorded: {reason}")));
        }
    }

    fn lock_objection(&self, tool: &str) -> Option<Objection> {
        let pins = self.rules.pins.as_ref()?;
        let withheld = pins.objection(tool)?;
        let (lock, server) = (pins.path.display(), &self.rules.server);
        let review = format!("It is withheld until the user reviews it with `codex-link lock {server}`");
        let reason = match withheld {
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
        let tool = request.call().map_or_default(|call| call.record.tool.clone());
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

    fn show_page(&mut self, request: &Request, mut call: Call, page: Result<[String; 2], String>) {
        (call.record.decision, call.record.rule) = (Some(Action::Allow.to_string()), Some("max_result_tokens".into()));
        let result = match page {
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
        if let Some(interim) = interim {
            self.suspend(request, interim.text("requestState").as_deref(), false);
        } else if let Kind::Call(call) = request.kind {
            match &result {
                Some(result) => self.record_result(*call, result),
                None => self.record(*call, Status::Success, &masked),
            }
        }
        self.reply(match (&cut, &masked) {
            (Some(result), _) | (None, Cow::Owned(result)) => answer.with("result", result),
            (None, Cow::Borrowed(_)) => frame.clone(),
        });
    }

    fn record_result(&mut self, mut call: Call, result: &ToolResult) {
        let summary = result.summary();
        call.record.tokens = Some(result.tokens());
        if result.is_error() {
            return self.record_error(call, None, &summary);
        }
        call.record.item_count = result.item_count();
        self.record(call, Status::Success, &summary);
    }

    pub(super) fn record_error(&mut self, mut call: Call, code: Option<i64>, text: &str) {
        let (status, blame) = classify(code, text);
        call.record.error_type = Some(blame);
        self.record(call, status, text);
    }

    pub(super) fn record(&mut self, call: Call, status: Status, outcome: &str) {
        let mut record = Box::new(call.record);
        record.server_version.clone_from(&self.link.version);
        let outcome = self.rules.secrets.records.mask(head(outcome, SUMMARY_SOURCE_CHARS));
        record.finish(status, &outcome, self.now - call.began);
        self.effects.push_back(Effect::Record { call: call.number, record });
    }
}
