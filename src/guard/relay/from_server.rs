//! Frames from the server. Each is masked before anything else reads or cuts it.

use std::borrow::Cow;

use tokio_util::bytes::Bytes;

use super::garbled::unreadable_answer;
use super::{Kind, Relay, Request};
use crate::guard::mask::mask;
use crate::guard::message::{self, ENVELOPE, Message};
use crate::rpc::Frame;
use crate::rpc::json::{self, Object};

/// What a rule makes of a result: nothing, another result, or a refusal to pass what it could not read.
pub(super) enum Edit {
    Keep,
    Replace(String),
    Unreadable,
}

impl Relay {
    pub(super) fn read_server(&mut self, frame: Frame) {
        let line = match frame {
            Frame::Line(line) => line,
            Frame::TooLong { head } => return self.oversized_from_server(&head),
        };
        let Some(frame) = message::cleaned(line) else { return };
        let Some(message) = Message::parse(&frame) else { return self.unreadable_from_server(&frame) };
        if let Some(trimmed) = self.without_extras(&message) {
            return self.read_server(Frame::Line(trimmed));
        }
        match (message.method.as_deref(), &message.id) {
            (Some(method), Some(id)) => self.server_request(id, method, &message, &frame),
            (Some(method), None) => self.server_notification(method, &message, &frame),
            (None, Some(id)) if self.link.awaits(id) => self.own_answer(&message),
            // An answer that nobody waits for is dropped: no rule could be chosen for it.
            (None, Some(id)) => {
                if let Some(request) = self.sent.remove(id) {
                    self.answer(request, &message, &frame);
                }
            }
            (None, None) if message.members.get("error").is_some() => self.pass_masked(&message, &frame),
            (None, None) => self.unreadable_from_server(&frame),
        }
    }

    /// Drops what would pass unexamined: a result beside an error, or a member outside the envelope that holds a secret.
    fn without_extras(&self, message: &Message) -> Option<Bytes> {
        let is_extra = |(name, json): &(Cow<str>, &str)| match &**name {
            "result" => *json != "null" && message.members.get("error").is_some(),
            name => !ENVELOPE.contains(&name) && matches!(mask(json, &self.rules.secrets.results, None), Cow::Owned(_)),
        };
        let members = &message.members.0;
        let kept = || Object(members.iter().filter(|member| !is_extra(member)).cloned().collect());
        members.iter().any(is_extra).then(|| kept().to_string().into())
    }

    fn server_notification(&mut self, method: &str, message: &Message, frame: &Bytes) {
        if let Some(id) = message.cancelled() {
            if let Some(known_as) = self.question_known_as(&id) {
                self.close_question(&known_as);
                if known_as != id {
                    return self.reply(message::cancellation(&known_as, "the server withdrew it"));
                }
            } else if self.sent.get(&id).is_some_and(|request| matches!(request.kind, Kind::Listen)) {
                // This is how a server of the new generation ends a subscription.
                self.sent.remove(&id);
            }
        } else if method == "notifications/tools/list_changed" {
            self.comparison.void();
        }
        self.pass_masked(message, frame);
    }

    fn answer(&mut self, request: Request, message: &Message, frame: &Bytes) {
        if matches!(request.kind, Kind::Call(_)) {
            self.link.failures = 0;
        }
        let Some(raw) = message.members.get("result") else {
            let frame = self.masked(message, frame, None);
            if let (Kind::Call(call), Some(message)) = (request.kind, Message::parse(&frame)) {
                let error = message.members.get("error").and_then(Object::parse).unwrap_or_default();
                let code = error.get("code").and_then(|code| code.parse().ok());
                self.record_error(*call, code, &error.text("message").unwrap_or_default());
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
        if matches!(request.kind, Kind::Initialize) {
            self.client_greeted(request);
        }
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

    fn pass_masked(&mut self, message: &Message, frame: &Bytes) {
        let frame = self.masked(message, frame, None);
        self.reply(frame);
    }

    pub(super) fn masked(&mut self, message: &Message, frame: &Bytes, spared: Option<&str>) -> Bytes {
        let bodies =
            ["params", "result", "error"].map(|name| Some((name, self.mask(message.members.get(name)?, spared))));
        if bodies.iter().flatten().all(|(_, json)| matches!(json, Cow::Borrowed(_))) {
            return frame.clone();
        }
        let members = message.members.clone();
        bodies.iter().flatten().fold(members, |members, (name, json)| members.with(name, json)).to_string().into()
    }

    pub(super) fn mask<'a>(&mut self, json: &'a str, spared: Option<&str>) -> Cow<'a, str> {
        let masked = mask(json, &self.rules.secrets.results, spared);
        self.has_masked |= matches!(masked, Cow::Owned(_));
        masked
    }
}
