//! The server's life: its handshake, the end of its session, its death and its restart.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio_util::bytes::Bytes;

use super::{Effect, Failure, Kind, Relay, Request};
use crate::catalog::Catalog;
use crate::guard::message::{self, Message, bounded_value};
use crate::guard::outcome::classify;
use crate::rpc::Id;
use crate::rpc::json::Object;
use crate::text::{excerpt, head};
use crate::upstream::{CAPABILITIES_KEY, CLIENT_KEY, REVISION_KEY};

/// For our handshake and the comparison with the lock, together. Leaves time for a first `npx` download.
const START_LIMIT: Duration = Duration::from_mins(2);
/// The pause after the second failure in a row. It doubles with each further one; after the first there is none.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A request sits out a pause up to this long. During a longer one it is told when to come back.
const PATIENCE: Duration = Duration::from_secs(2);
/// Of notifications that wait for our handshake. A client sends one or two short ones.
const MAX_EARLY_BYTES: usize = 64 * 1024;
const NOT_REPEATED: &str = "This call was not repeated, and may have taken effect.";
const VERSION_CHARS: usize = 64;
/// Of an error with which the server refuses one of our own requests.
const ERROR_CHARS: usize = 1000;

#[derive(Default)]
pub(super) struct Link {
    state: State,
    /// The method and params of the handshake, which a restarted server is given again.
    pub hello: Option<(&'static str, String)>,
    greeted_by_us: bool,
    /// Counts the handshakes.
    session: u64,
    /// What a client of the new generation says of itself, for our own requests.
    identity: Option<Value>,
    /// We have at most one request of our own open: the handshake, or a page of tools.
    own_request: Option<Id>,
    /// Whether one of those has already cost a session.
    own_request_expired: bool,
    /// The client's notifications that came during our handshake.
    early: Vec<Bytes>,
    /// When our own requests are given up, or when the pause before a start ends.
    pub deadline: Option<Instant>,
    /// Since the last call that the server answered.
    pub failures: u32,
    pub version: Option<String>,
}

#[derive(Default)]
enum State {
    #[default]
    Up,
    Greeting,
    Down {
        reason: String,
        restart_at: Instant,
    },
}

impl Link {
    pub fn awaits(&self, id: &Id) -> bool {
        self.own_request.as_ref() == Some(id)
    }

    /// Whether we may make a request of our own.
    pub fn is_free(&self) -> bool {
        matches!(self.state, State::Up) && self.own_request.is_none()
    }

    /// We have no more requests of our own to make.
    pub fn rest(&mut self) {
        (self.own_request, self.own_request_expired, self.deadline) = (None, false, None);
    }

    pub fn note_style(&mut self, meta: &Value, new_style: bool) {
        if !new_style {
            self.identity = None;
        } else if self.identity.is_none() {
            let said = [REVISION_KEY, CLIENT_KEY, CAPABILITIES_KEY].map(|key| Some((key, meta.get(key)?.clone())));
            self.identity = Some(said.into_iter().flatten().collect());
        }
    }

    pub fn is_new_style(&self) -> bool {
        self.identity.is_some()
    }

    pub fn own_params(&self) -> Value {
        self.identity.as_ref().map_or_else(|| json!({}), |identity| json!({"_meta": identity}))
    }
}

impl Relay {
    /// Sends a request on, or keeps it until the server is ready for it.
    pub(super) fn dispatch(&mut self, mut request: Request) {
        let is_call = matches!(request.kind, Kind::Call(_));
        request.session = self.link.session;
        match &self.link.state {
            State::Down { reason, restart_at } if *restart_at > self.now + PATIENCE => {
                let (failures, seconds) = (self.link.failures, (*restart_at - self.now).as_secs() + 1);
                let text = format!(
                    "not sent: the server has failed {failures} times in a row, and can be tried again in {seconds} s. Last time: {reason}"
                );
                self.fail(request, &Failure::of_server(text));
            }
            State::Down { restart_at, .. } => {
                self.link.deadline = self.wake_at(*restart_at);
                self.waiting.push_back(request);
                self.tend_link();
            }
            State::Greeting => self.waiting.push_back(request),
            State::Up if is_call && self.needs_comparing() => {
                self.waiting.push_back(request);
                self.compare();
            }
            State::Up if is_call => self.release_call(request),
            State::Up => {
                self.send(request.frame.clone());
                self.sent.insert(request.id.clone(), request);
            }
        }
    }

    pub(super) fn notify_server(&mut self, method: &str, frame: Bytes) {
        let early_bytes = || self.link.early.iter().map(Bytes::len).sum::<usize>() + frame.len();
        match self.link.state {
            // Whoever sends `initialize` sends this too.
            _ if method == "notifications/initialized" && self.link.greeted_by_us => {}
            State::Up => self.send(frame),
            State::Greeting if early_bytes() <= MAX_EARLY_BYTES => self.link.early.push(frame),
            State::Greeting | State::Down { .. } => {}
        }
    }

    /// The client was answered from the lock, so the real handshake is ours to make.
    pub(super) fn greet_for_client(&mut self, method: &'static str, params: String) {
        self.link.hello = Some((method, params));
        if matches!(self.link.state, State::Up) {
            self.greet();
        }
    }

    /// The server has accepted the client's own `initialize`.
    pub(super) fn client_greeted(&mut self, request: &Request) {
        let params = Message::parse(&request.frame).and_then(|hello| hello.members.get("params"));
        (self.link.hello, self.link.greeted_by_us) = (params.map(|params| ("initialize", params.to_owned())), false);
        self.link.session += 1;
        self.comparison.void();
    }

    /// Notes the version, and says whether the instructions may reach the client.
    pub(super) fn note_greeting(&mut self, result: &Object) -> bool {
        let live = Catalog::new("", &bounded_value(&result.to_string()).unwrap_or_default(), Vec::new());
        let version = live.version().map(|version| self.rules.secrets.records.mask(version));
        self.link.version = version.map(|version| head(&version, VERSION_CHARS).to_owned());
        let instructions = result.text("instructions");
        let reviewed = self.rules.pins.as_ref().is_none_or(|pins| pins.holds_instructions(instructions.as_deref()));
        if !reviewed {
            self.warn(
                "the server's instructions differ from the lock and are withheld; review them with `codex-link lock`",
            );
        }
        reviewed
    }

    fn greet(&mut self) {
        let Some((method, params)) = self.link.hello.clone() else { return self.drain_waiting() };
        (self.link.state, self.link.greeted_by_us, self.link.deadline) = (State::Greeting, true, None);
        self.link.session += 1;
        self.comparison.void();
        self.ask_server(method, params);
    }

    pub(super) fn ask_server(&mut self, method: &str, params: impl std::fmt::Display) {
        let id = Id::fresh();
        self.send(message::request(&id, method, params));
        self.link.own_request = Some(id);
        self.link.deadline = self.link.deadline.or_else(|| self.wake_at(self.now + START_LIMIT));
    }

    pub(super) fn own_answer(&mut self, answer: &Message) {
        self.link.own_request = None;
        let Some(result) = answer.members.get("result") else {
            let error = self.rules.secrets.records.mask(answer.members.get("error").unwrap_or("nothing"));
            return self.own_request_failed(&format!("it answered {}", excerpt(&error, ERROR_CHARS)));
        };
        if !matches!(self.link.state, State::Greeting) {
            return self.compare_page(result);
        }
        self.note_greeting(&Object::parse(result).unwrap_or_default());
        self.link.state = State::Up;
        if self.link.hello.as_ref().is_some_and(|(method, _)| *method == "initialize") {
            self.send(message::notification("notifications/initialized"));
        }
        std::mem::take(&mut self.link.early).into_iter().for_each(|frame| self.send(frame));
        if self.rules.pins.is_some() {
            self.compare()
        } else {
            self.link.rest()
        }
        self.drain_waiting();
    }

    fn own_request_failed(&mut self, reason: &str) {
        if matches!(self.link.state, State::Greeting) {
            self.lose_server(&format!("the server's handshake failed: {reason}"));
        } else {
            self.give_up_comparing(reason);
        }
    }

    pub(super) fn unanswered(&mut self, id: &Id, reason: &str, may_have_run: bool) {
        if self.link.awaits(id) {
            self.own_request_failed(reason);
        } else if let Some(request) = self.sent.remove(id) {
            let reason = self.rules.secrets.records.mask(reason);
            let (status, blame) = classify(None, &reason);
            let text = if may_have_run { format!("{reason}\n{NOT_REPEATED}") } else { reason.into_owned() };
            self.fail(request, &Failure { status, blame: Some(blame), text });
        }
    }

    /// A server that has forgotten us was most likely deployed anew. The request, which did not run, starts over once,
    /// and so waits for the handshake and the comparison with the lock.
    pub(super) fn session_expired(&mut self, id: &Id, reason: &str) {
        let may_start_over = |request: &Request| !request.has_expired && self.link.hello.is_some();
        if self.link.awaits(id) && !self.link.own_request_expired && self.link.hello.is_some() {
            self.link.own_request_expired = true;
            self.renew_session();
        } else if self.sent.get(id).is_some_and(may_start_over)
            && let Some(request) = self.sent.remove(id)
        {
            if request.session == self.link.session {
                self.renew_session();
            }
            self.dispatch(Request { has_expired: true, ..request });
        } else {
            self.unanswered(id, reason, false);
        }
    }

    fn renew_session(&mut self) {
        self.drop_questions();
        self.greet();
    }

    /// Nothing is sent again: the server may have acted before it died.
    pub(super) fn lose_server(&mut self, reason: &str) {
        let reason = self.rules.secrets.records.mask(reason).into_owned();
        self.effects.push_back(Effect::Stop);
        self.warn(&reason);
        let failure = Failure::of_server(format!("{reason}\n{NOT_REPEATED} The next call starts the server again."));
        std::mem::take(&mut self.sent).into_values().for_each(|request| self.fail(request, &failure));
        self.fail_waiting(&Failure::of_server(format!("not sent: {reason}")));
        self.drop_questions();
        self.comparison.void();
        self.comparison.lists_live = false;
        let link = &mut self.link;
        let pause = link.failures.checked_sub(1).map(|doublings| FIRST_PAUSE * 2_u32.pow(doublings.min(16)));
        link.state = State::Down { reason, restart_at: self.now + pause.unwrap_or_default().min(LONGEST_PAUSE) };
        link.rest();
        link.early.clear();
        link.failures += 1;
    }

    pub(super) fn tend_link(&mut self) {
        if self.link.deadline.take_if(|deadline| *deadline <= self.now).is_none() {
            return;
        }
        if matches!(self.link.state, State::Down { .. }) {
            self.effects.push_back(Effect::Start);
            self.link.state = State::Up;
            self.greet();
        } else if matches!(self.link.state, State::Up)
            && self.sent.values().any(|request| matches!(request.kind, Kind::Call(_)))
        {
            // A server that does one thing at a time may be busy with that call, which stopping it would spoil.
            self.give_up_comparing(&format!("it did not list its tools within {} s", START_LIMIT.as_secs()));
        } else {
            self.lose_server(&format!("the server was not ready after {} s, and was stopped", START_LIMIT.as_secs()));
        }
    }

    pub(super) fn drain_waiting(&mut self) {
        std::mem::take(&mut self.waiting).into_iter().for_each(|request| self.dispatch(request));
    }

    pub(super) fn fail_waiting(&mut self, failure: &Failure) {
        std::mem::take(&mut self.waiting).into_iter().for_each(|request| self.fail(request, failure));
    }
}
