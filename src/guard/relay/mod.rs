//! One client, one server, and every request between them. Events come in and effects go out.
//!
//! A frame that no rule touches is passed on as it came, id included; the relay's own requests have random ids.

mod asking;
mod calls;
mod comparing;
mod from_client;
mod from_server;
mod garbled;
mod link;
mod listing;
mod questions;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Instant;

use serde_json::Value;
use tokio_util::bytes::Bytes;

use self::asking::Suspended;
use self::calls::Call;
use self::comparing::Comparison;
use self::link::Link;
use self::questions::Question;
use super::budget::Shelf;
use super::message::{self, INTERNAL_ERROR, Message};
use super::pins::Pins;
use super::secrets::Secrets;
use crate::audit::{ErrorType, Record, Status};
use crate::codex::config::GivenSecrets;
use crate::policy::Policy;
use crate::rpc::{Frame, Id};

/// In each direction. Far above what an agent runs side by side.
const MAX_OPEN_REQUESTS: usize = 4096;

/// What the relay enforces.
pub struct Rules {
    pub server: String,
    pub policy: Policy,
    pub policy_path: PathBuf,
    pub pins: Option<Pins>,
    pub secrets: Secrets,
}

pub enum Event {
    Client(Frame),
    Server(Frame),
    /// This request will get no answer, though the server may be well.
    Unanswered {
        id: Id,
        reason: String,
        may_have_run: bool,
    },
    /// The server is gone, or could not be started.
    Lost {
        reason: String,
    },
    /// The server has forgotten our session, and did not run this request.
    Expired {
        id: Id,
        reason: String,
    },
    /// An [`Effect::Run`] could not be noted, so its call was not sent.
    Unrecorded {
        id: Id,
        reason: String,
    },
    /// The server is being given new credentials.
    Secrets(GivenSecrets),
    /// [`Relay::alarm`] has come.
    Alarm,
    Closing,
}

#[derive(Debug)]
pub enum Effect {
    ToClient(Bytes),
    ToServer(Bytes),
    /// Notes the record that stands if we are killed, and only then sends the call.
    Run {
        id: Id,
        frame: Bytes,
        call: u64,
        record: Box<Record>,
    },
    Record {
        call: u64,
        record: Box<Record>,
    },
    Start,
    Stop,
    Warn(String),
}

pub struct Relay {
    rules: Rules,
    now: Instant,
    effects: VecDeque<Effect>,
    /// No deadline is earlier than this.
    alarm: Option<Instant>,
    link: Link,
    comparison: Comparison,
    /// What the client declared in `initialize`.
    capabilities: Value,
    /// Requests that wait for the server to be ready.
    waiting: VecDeque<Request>,
    /// Requests that the server has.
    sent: HashMap<Id, Request>,
    /// How many of those marked `suspect` were answered by a message too long to show its id.
    lost_answers: usize,
    /// Calls that wait for a person, by the id of our question.
    asking: HashMap<Id, Request>,
    /// Calls of the new generation that the client is expected to repeat.
    suspended: Vec<Suspended>,
    /// The server's open requests, by the id that the client knows.
    questions: HashMap<Id, Question>,
    /// Whether the client may still answer a question of an earlier server.
    renames_questions: bool,
    shelf: Shelf,
    has_masked: bool,
    /// Lines from the server that were no message.
    strays: usize,
    calls_admitted: u64,
}

struct Request {
    id: Id,
    frame: Bytes,
    kind: Kind,
    new_style: bool,
    deadline: Option<Instant>,
    /// Whether an oversized answer may have been its.
    suspect: bool,
    /// The handshake after which it was sent, and whether an earlier session has already turned it away.
    session: u64,
    has_expired: bool,
}

enum Kind {
    Initialize,
    Discover,
    List {
        first_page: bool,
    },
    Call(Box<Call>),
    /// Stays open for as long as the client wants notifications.
    Listen,
    Other,
}

/// Why a request ends without the server's answer.
struct Failure {
    status: Status,
    blame: Option<ErrorType>,
    text: String,
}

impl Relay {
    /// The first effect starts the server.
    pub fn new(rules: Rules, now: Instant) -> Self {
        Self {
            rules,
            now,
            effects: [Effect::Start].into(),
            alarm: None,
            link: Link::default(),
            comparison: Comparison::default(),
            capabilities: Value::Null,
            waiting: VecDeque::new(),
            sent: HashMap::new(),
            lost_answers: 0,
            asking: HashMap::new(),
            suspended: Vec::new(),
            questions: HashMap::new(),
            renames_questions: false,
            shelf: Shelf::default(),
            has_masked: false,
            strays: 0,
            calls_admitted: 0,
        }
    }

    pub fn apply(&mut self, event: Event, now: Instant) {
        self.now = now;
        match event {
            Event::Client(frame) => self.read_client(frame),
            Event::Server(frame) => self.read_server(frame),
            Event::Unanswered { id, reason, may_have_run } => self.unanswered(&id, &reason, may_have_run),
            Event::Lost { reason } => self.lose_server(&reason),
            Event::Expired { id, reason } => self.session_expired(&id, &reason),
            Event::Unrecorded { id, reason } => self.refuse_unrecorded(&id, &reason),
            Event::Secrets(given) => self.rules.secrets.add(given),
            Event::Alarm => self.enforce_deadlines(),
            Event::Closing => self.close(),
        }
        self.fail_lost_answers();
    }

    /// To be performed in order: a call's record comes before its reply.
    pub fn next_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    pub fn alarm(&self) -> Option<Instant> {
        self.alarm
    }

    /// Whether the server still owes the client an answer.
    pub fn is_busy(&self) -> bool {
        self.sent.values().chain(&self.waiting).any(|request| !matches!(request.kind, Kind::Listen))
    }

    fn wake_at(&mut self, time: Instant) -> Option<Instant> {
        self.alarm = Some(self.alarm.map_or(time, |alarm| alarm.min(time)));
        Some(time)
    }

    fn enforce_deadlines(&mut self) {
        let now = self.now;
        let is_due = |request: &Request| request.deadline.is_some_and(|deadline| deadline <= now);
        let pause_end = self.pause_end();
        if pause_end.is_none() {
            for request in self.sent.extract_if(|_, request| is_due(request)).map(|(_, late)| late).collect::<Vec<_>>()
            {
                self.send(message::cancellation(&request.id, "timed out"));
                self.time_out(request, "It was cancelled, but may have taken effect.");
            }
        }
        let (late, in_time): (VecDeque<_>, _) = std::mem::take(&mut self.waiting).into_iter().partition(is_due);
        self.waiting = in_time;
        late.into_iter().for_each(|request| self.time_out(request, "The server was not ready, and never got it."));
        self.expire_approvals();
        self.tend_link();

        let running = self.sent.values().filter(|_| pause_end.is_none());
        let deadlines = running.chain(&self.waiting).chain(self.asking.values()).filter_map(|request| request.deadline);
        let suspended = self.suspended.iter().map(|call| call.deadline);
        self.alarm = deadlines.chain(suspended).chain(self.link.deadline).chain(pause_end).min();
    }

    fn close(&mut self) {
        let open: Vec<_> = self.sent.drain().chain(self.asking.drain()).map(|(_, request)| request).collect();
        for request in open.into_iter().chain(std::mem::take(&mut self.waiting)) {
            self.abandon(request, "the client went away");
        }
        for Suspended { call, .. } in std::mem::take(&mut self.suspended) {
            self.record(*call, Status::Cancelled, "the client went away");
        }
    }

    /// Ends a request that the client no longer waits for.
    fn abandon(&mut self, request: Request, reason: &str) {
        self.stop_suspecting(&request);
        if let Kind::Call(call) = request.kind {
            self.record(*call, Status::Cancelled, reason);
        }
    }

    /// A tool call fails in its result, where the model reads it; anything else fails as a JSON-RPC error.
    fn fail(&mut self, request: Request, failure: &Failure) {
        let reply = match request.kind {
            Kind::Call(mut call) => {
                call.record.error_type = failure.blame;
                self.record(*call, failure.status, &failure.text);
                message::result(
                    &request.id,
                    message::tool_result(&[&message::signed(&failure.text)], true, request.new_style),
                )
            }
            _ => message::error(Some(&request.id), INTERNAL_ERROR, &failure.text),
        };
        self.reply(reply);
    }

    fn reject(&mut self, id: Option<&Id>, code: i64, why: &str) {
        self.reply(message::error(id, code, why));
    }

    fn reply(&mut self, frame: Bytes) {
        self.effects.push_back(Effect::ToClient(frame));
    }

    fn send(&mut self, frame: Bytes) {
        self.effects.push_back(Effect::ToServer(frame));
    }

    fn warn(&mut self, text: &str) {
        self.effects.push_back(Effect::Warn(self.rules.secrets.records.mask(text).into_owned()));
    }
}

impl Request {
    fn new(id: Id, frame: Bytes, kind: Kind) -> Self {
        Self { id, frame, kind, new_style: false, deadline: None, suspect: false, session: 0, has_expired: false }
    }

    fn call(&mut self) -> Option<&mut Call> {
        if let Kind::Call(call) = &mut self.kind { Some(call) } else { None }
    }

    /// Found again when they are needed, which few calls do.
    fn arguments(&self) -> &str {
        Message::parse(&self.frame).and_then(|message| message.params()?.get("arguments")).unwrap_or("{}")
    }
}

impl Failure {
    fn of_server(text: String) -> Self {
        Self { status: Status::Error, blame: Some(ErrorType::Server), text }
    }
}
