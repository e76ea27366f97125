//! One client, one server, and every request between them. Events come in and effects go out.
//!
//! A frame that no rule touches is passed on as it came, id included; the relay's own requests have random ids.

mod asking;
mod calls;
mod from_client;
mod from_server;
mod link;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Instant;

use serde_json::Value;
use tokio_util::bytes::Bytes;

use self::asking::Suspended;
use self::calls::Call;
use self::link::Link;
use super::budget::Shelf;
use super::message::{self, INTERNAL_ERROR, Id};
use super::pins::Pins;
use crate::audit::{ErrorType, Record, Status};
use crate::policy::Policy;
use crate::rpc::Frame;
use crate::text::Redactor;

/// What the relay enforces.
pub struct Rules {
    pub server: String,
    pub policy: Policy,
    pub policy_path: PathBuf,
    pub pins: Option<Pins>,
    /// For what the server says to the client.
    pub results: Redactor,
    /// For the audit trail and quoted errors, where masking too much does no harm.
    pub records: Redactor,
}

pub enum Event {
    Client(Frame),
    Server(Frame),
    /// This request will get no answer, though the server may be well.
    Unanswered {
        id: Id,
        reason: String,
    },
    /// The server is gone, or could not be started.
    Lost {
        reason: String,
    },
    /// Whether the last record could be written.
    Recorded(Result<(), String>),
    /// [`Relay::alarm`] has come.
    Alarm,
    Closing,
}

#[derive(Debug)]
pub enum Effect {
    ToClient(Bytes),
    ToServer(Bytes),
    Start,
    Stop,
    Record(Box<Record>),
    Warn(String),
}

pub struct Relay {
    rules: Rules,
    now: Instant,
    effects: VecDeque<Effect>,
    /// No deadline is earlier than this.
    alarm: Option<Instant>,
    link: Link,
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
    shelf: Shelf,
    has_masked: bool,
    /// Lines from the server that were no message.
    strays: usize,
    audit_fault: Option<String>,
}

struct Request {
    id: Id,
    frame: Bytes,
    kind: Kind,
    new_style: bool,
    deadline: Option<Instant>,
    suspect: bool,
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

struct Question {
    /// The id that the server knows. `None` once that server is gone: the answer must not reach its successor.
    server_id: Option<Id>,
    /// Since when a person has had it, which stops the clock of every call.
    with_a_person: Option<Instant>,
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
            capabilities: Value::Null,
            waiting: VecDeque::new(),
            sent: HashMap::new(),
            lost_answers: 0,
            asking: HashMap::new(),
            suspended: Vec::new(),
            questions: HashMap::new(),
            shelf: Shelf::default(),
            has_masked: false,
            strays: 0,
            audit_fault: None,
        }
    }

    pub fn apply(&mut self, event: Event, now: Instant) {
        self.now = now;
        match event {
            Event::Client(frame) => self.read_client(frame),
            Event::Server(frame) => self.read_server(frame),
            Event::Unanswered { id, reason } => self.unanswered(&id, &reason),
            Event::Lost { reason } => self.lose_server(&reason),
            Event::Recorded(outcome) => self.audit_fault = outcome.err(),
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
        !self.sent.is_empty() || !self.waiting.is_empty()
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
        self.expire_questions();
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
        let text = format!("codex-link guard: {}", failure.text);
        let reply = match request.kind {
            Kind::Call(mut call) => {
                call.record.error_type = failure.blame;
                self.record(*call, failure.status, &failure.text);
                message::result(&request.id, message::tool_result(&[&text], true, request.new_style))
            }
            _ => message::error(Some(&request.id), INTERNAL_ERROR, &text),
        };
        self.reply(reply);
    }

    fn reply(&mut self, frame: Bytes) {
        self.effects.push_back(Effect::ToClient(frame));
    }

    fn send(&mut self, frame: Bytes) {
        self.effects.push_back(Effect::ToServer(frame));
    }

    fn warn(&mut self, text: &str) {
        self.effects.push_back(Effect::Warn(self.rules.records.mask(text).into_owned()));
    }
}

impl Failure {
    fn of_server(text: String) -> Self {
        Self { status: Status::Error, blame: Some(ErrorType::Server), text }
    }
}
