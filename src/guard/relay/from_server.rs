//! Frames from the server. Each is masked before anything else reads or cuts it.

use std::borrow::Cow;

use tokio_util::bytes::Bytes;

use super::asking::ANSWER_LIMIT;
use super::from_client::MAX_OPEN_REQUESTS;
use super::{Failure, Kind, Question, Relay, Request};
use crate::guard::budget::pager_definition;
use crate::guard::json::{self, Object};
use crate::guard::mask::mask;
use crate::guard::message::{self, ENVELOPE, INTERNAL_ERROR, Id, Message};
use crate::policy::{Action, PAGER_TOOL, ServerPolicy};
use crate::rpc::Frame;
use crate::text::excerpt;
use crate::upstream::MAX_FRAME_BYTES;

const STRAY_CHARS: usize = 200;
/// A server that logs to its output must not fill our stderr, which the client may never read.
const MAX_STRAYS_SHOWN: usize = 20;

/// What a rule makes of a result: nothing, another result, or a refusal to pass what it could not read.
pub(super) enum Edit {
    Keep,
    Replace(String),
    Unreadable,
}

impl Relay {
    pub(super) fn read_server(&mut self, frame: Frame) {
        let frame = match frame {
            Frame::Line(line) if line.trim_ascii().is_empty() => return,
            Frame::Line(line) => line,
            Frame::TooLong { head } => return self.oversized(&head),
        };
        let Some(message) = Message::parse(&frame) else { return self.unreadable(&frame) };
        if let Some(trimmed) = self.without_extras(&message) {
            return self.read_server(Frame::Line(trimmed));
        }
        match (message.method.as_deref(), &message.id) {
            (Some(method), Some(id)) => self.server_request(id, method, &message, &frame),
            (Some(method), None) => self.server_notification(method, &message, &frame),
            (None, Some(id)) if self.link.awaits(id) => self.own_answer(&message),
            // An answer that nobody waits for is dropped: no rule could be chosen for it.
            (None, Some(id)) => {
                self.sent.remove(id).into_iter().for_each(|request| self.answer(request, &message, &frame))
            }
            (None, None) if message.members.get("error").is_some() => self.pass_masked(&message, &frame),
            (None, None) => self.unreadable(&frame),
        }
    }

    /// Drops what would pass unexamined: a result beside an error, or a member outside the envelope that holds a secret.
    fn without_extras(&self, message: &Message) -> Option<Bytes> {
        let is_extra = |(name, json): &(Cow<str>, &str)| match &**name {
            "result" => *json != "null" && message.members.get("error").is_some(),
            name => !ENVELOPE.contains(&name) && matches!(mask(json, &self.rules.results, None), Cow::Owned(_)),
        };
        let members = &message.members.0;
        let kept = || Object(members.iter().filter(|member| !is_extra(member)).cloned().collect());
        members.iter().any(is_extra).then(|| kept().to_string().into())
    }

    fn server_request(&mut self, id: &Id, method: &str, message: &Message, frame: &Bytes) {
        if self.questions.len() >= MAX_OPEN_REQUESTS {
            return self.send(message::error(Some(id), INTERNAL_ERROR, "codex-link guard: too many open requests"));
        }
        let with_a_person = (method == "elicitation/create").then_some(self.now);
        if with_a_person.is_some() {
            self.wake_at(self.now + ANSWER_LIMIT);
        }
        // A restarted server counts from the start again, while the client may still hold the old question.
        let known_as = if self.questions.contains_key(id) { Id::fresh() } else { id.clone() };
        let frame = self.masked(message, frame, with_a_person.map(|_| "url"));
        let renamed = Some(&frame).filter(|_| known_as != *id).and_then(|frame| Message::parse(frame));
        self.reply(renamed.map_or(frame.clone(), |message| message.with("id", known_as.as_json())));
        self.questions.insert(known_as, Question { server_id: Some(id.clone()), with_a_person });
    }

    fn server_notification(&mut self, method: &str, message: &Message, frame: &Bytes) {
        if let Some(id) = message.cancelled() {
            let asked = self.questions.iter().find(|(_, question)| question.server_id.as_ref() == Some(&id));
            let Some(known_as) = asked.map(|(known_as, _)| known_as.clone()) else {
                return self.pass_masked(message, frame);
            };
            self.close_question(&known_as);
            if known_as != id {
                return self.reply(message::cancellation(&known_as, "the server withdrew it"));
            }
        }
        if method == "notifications/tools/list_changed" {
            self.tools_changed();
        }
        self.pass_masked(message, frame);
    }

    /// Returns the server's id for it. The time that a person took is given back to the calls.
    pub(super) fn close_question(&mut self, id: &Id) -> Option<Id> {
        let question = self.questions.remove(id)?;
        question.with_a_person.into_iter().for_each(|since| self.give_time_back(since));
        question.server_id
    }

    fn answer(&mut self, request: Request, message: &Message, frame: &Bytes) {
        let Some(raw) = message.members.get("result") else {
            let frame = self.masked(message, frame, None);
            if let (Kind::Call(call), Some(message)) = (request.kind, Message::parse(&frame)) {
                self.record_error(*call, &message.members.value("error"));
            }
            return self.reply(frame);
        };
        let edit = match &request.kind {
            Kind::Call(_) => return self.finish_call(request, raw, message, frame),
            Kind::Initialize | Kind::Discover => self.live_greeting(&request, raw),
            Kind::List { first_page } => self.live_tools(raw, *first_page),
            Kind::Listen | Kind::Other => Edit::Keep,
        };
        match edit {
            Edit::Keep => self.pass_masked(message, frame),
            Edit::Replace(result) => {
                let result = self.mask(&result, None);
                self.reply(message.with("result", &result));
            }
            Edit::Unreadable => self.fail(request, &unreadable_answer()),
        }
    }

    fn live_greeting(&mut self, request: &Request, raw: &str) -> Edit {
        self.client_greeted(request);
        let Some(result) = Object::parse_strictly(raw) else {
            return if self.rules.pins.is_some() { Edit::Unreadable } else { Edit::Keep };
        };
        if self.note_greeting(&result) {
            return Edit::Keep;
        }
        let locked =
            self.rules.pins.as_ref().and_then(|pins| pins.catalog()?.instructions.as_deref()).map(json::encode);
        let result =
            locked.iter().fold(result.without("instructions"), |result, text| result.with("instructions", text));
        Edit::Replace(result.to_string())
    }

    fn live_tools(&mut self, raw: &str, first_page: bool) -> Edit {
        let Some((page, mut tools)) = read_page(raw) else { return Edit::Unreadable };
        let listed = json::array(&tools.iter().map(|(_, json)| *json).collect::<Vec<_>>());
        if let Some(pins) = &mut self.rules.pins {
            tools.retain(|(name, json)| pins.observe(name, json));
        }
        match self.offered(tools.iter().map(|(name, json)| (&**name, *json)), first_page) {
            offered if offered == listed => Edit::Keep,
            offered => Edit::Replace(page.with("tools", &offered).to_string()),
        }
    }

    /// The JSON array of those tools that the policy lets the client see.
    pub(super) fn offered<'a>(&self, tools: impl Iterator<Item = (&'a str, &'a str)>, first_page: bool) -> String {
        let mut offered: Vec<Cow<str>> = Vec::new();
        for (name, definition) in tools.filter(|(name, _)| !self.is_pager(name)) {
            let verdict = self.rules.policy.verdict(&self.rules.server, name);
            // A result that was cut may no longer fit the schema, and strict clients would then throw it away.
            let promising = verdict.limits.max_result_tokens.and_then(|_| Object::parse(definition));
            offered.push(match promising.filter(|tool| tool.get("outputSchema").is_some()) {
                _ if verdict.action == Action::Deny => continue,
                Some(tool) => tool.without("outputSchema").to_string().into(),
                None => definition.into(),
            });
        }
        offered.extend((first_page && self.is_pager(PAGER_TOOL)).then(|| pager_definition().to_string().into()));
        json::array(&offered)
    }

    pub(super) fn is_pager(&self, tool: &str) -> bool {
        tool == PAGER_TOOL && self.rules.policy.server(&self.rules.server).is_some_and(ServerPolicy::has_budget)
    }

    fn pass_masked(&mut self, message: &Message, frame: &Bytes) {
        let frame = self.masked(message, frame, None);
        self.reply(frame);
    }

    fn masked(&mut self, message: &Message, frame: &Bytes, spared: Option<&str>) -> Bytes {
        let bodies =
            ["params", "result", "error"].map(|name| Some((name, self.mask(message.members.get(name)?, spared))));
        if bodies.iter().flatten().all(|(_, json)| matches!(json, Cow::Borrowed(_))) {
            return frame.clone();
        }
        let members = message.members.clone();
        bodies.iter().flatten().fold(members, |members, (name, json)| members.with(name, json)).to_string().into()
    }

    pub(super) fn mask<'a>(&mut self, json: &'a str, spared: Option<&str>) -> Cow<'a, str> {
        let masked = mask(json, &self.rules.results, spared);
        self.has_masked |= matches!(masked, Cow::Owned(_));
        masked
    }

    fn unreadable(&mut self, frame: &[u8]) {
        let text = String::from_utf8_lossy(frame);
        self.strays += 1;
        if self.strays <= MAX_STRAYS_SHOWN {
            let shown = excerpt(&self.rules.records.mask(&text), STRAY_CHARS);
            let last = if self.strays == MAX_STRAYS_SHOWN { " (further ones are not shown)" } else { "" };
            self.warn(&format!("dropped output that is no JSON-RPC message{last}: {shown}"));
        }
        if text.contains("\"jsonrpc\"")
            && !is_request(frame)
            && let Some(id) = Id::salvage(frame)
        {
            self.unanswered(&id, &unreadable_answer().text);
        }
    }

    fn oversized(&mut self, head: &[u8]) {
        self.warn(&too_long());
        match Id::salvage(head) {
            Some(id) if is_request(head) => self.send(message::error(Some(&id), INTERNAL_ERROR, &too_long())),
            Some(id) => self.unanswered(&id, &too_long()),
            None if is_request(head) || !head.trim_ascii_start().starts_with(b"{") => {}
            None => {
                // An old server may never answer `server/discover`, so neither of these would ever leave the suspects.
                let ending =
                    self.sent.values_mut().filter(|request| !matches!(request.kind, Kind::Discover | Kind::Listen));
                ending.for_each(|request| request.suspect = true);
                self.lost_answers += 1;
            }
        }
    }

    /// Some servers write the id last, so an oversized answer belongs to whichever request is left when the rest end.
    pub(super) fn fail_lost_answers(&mut self) {
        if self.lost_answers > 0 && self.sent.values().filter(|request| request.suspect).count() <= self.lost_answers {
            self.lost_answers = 0;
            for (_, request) in self.sent.extract_if(|_, request| request.suspect).collect::<Vec<_>>() {
                self.fail(request, &Failure::of_server(too_long()));
            }
        }
    }

    /// A suspect that ends unanswered may have been the one.
    pub(super) fn stop_suspecting(&mut self, request: &Request) {
        self.lost_answers = self.lost_answers.saturating_sub(request.suspect.into());
    }
}

type Page<'a> = (Object<'a>, Vec<(Cow<'a, str>, &'a str)>);

/// A page of `tools/list`, and the name and definition of each tool on it.
pub(super) fn read_page(raw: &str) -> Option<Page<'_>> {
    let page = Object::parse_strictly(raw)?;
    let named = |definition| Some((Object::parse_strictly(definition)?.text("name")?, definition));
    let tools = json::items(page.get("tools")?)?.into_iter().map(named).collect::<Option<_>>()?;
    Some((page, tools))
}

/// Whether `method` comes before any nested value, as it does in what common libraries write.
fn is_request(frame: &[u8]) -> bool {
    let outer = frame.split(|byte| *byte == b'{').nth(1).unwrap_or_default();
    memchr::memmem::find(outer, b"\"method\"").is_some()
}

fn too_long() -> String {
    format!("the server sent a message of more than {} MiB, which was dropped; ask for less", MAX_FRAME_BYTES >> 20)
}

pub(super) fn unreadable_answer() -> Failure {
    Failure::of_server(
        "the server's answer is malformed or repeats a key, so it could not be checked and was withheld".into(),
    )
}
