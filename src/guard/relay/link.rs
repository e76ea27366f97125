//! The server's life: its handshake, its check against the lock, its death and its restart.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio_util::bytes::Bytes;

use super::from_client::MAX_OPEN_REQUESTS;
use super::from_server::read_page;
use super::{Effect, Failure, Kind, Relay, Request};
use crate::catalog::Catalog;
use crate::guard::json::Object;
use crate::guard::message::{self, CAPABILITIES_KEY, CLIENT_KEY, INVALID_REQUEST, Id, Message, REVISION_KEY};
use crate::guard::outcome::classify;
use crate::text::head;

/// Leaves time for a first `npx` download.
const START_LIMIT: Duration = Duration::from_secs(120);
/// The pause after the second failure in a row. It doubles with each further one; after the first there is none.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A request sits out a pause up to this long. During a longer one it is told when to come back.
const PATIENCE: Duration = Duration::from_secs(2);
/// As many as Codex reads.
const MAX_PAGES: usize = 100;
/// A server that announces a change each time it is listed must not hold its calls back for ever.
const MAX_RELISTINGS: u32 = 2;
const VERSION_CHARS: usize = 64;

#[derive(Default)]
pub(super) struct Link {
    state: State,
    /// The method and params of the handshake, which a restarted server is given again.
    pub hello: Option<(&'static str, String)>,
    greeted_by_us: bool,
    /// What a client of the new generation says of itself, for our own requests.
    identity: Option<Value>,
    /// We have at most one request of our own open: the handshake, or a page of tools.
    own_request: Option<Id>,
    listing: Listing,
    /// Whether this process's tools have been compared with the lock since they last changed.
    verified: bool,
    /// Whether they ever were, and so whether it answers `tools/list` itself.
    pub lists_live: bool,
    pub listed_from_lock: bool,
    /// The client's notifications that came during our handshake.
    early: Vec<Bytes>,
    /// When a start or a comparison with the lock is given up, or when the pause before a start ends.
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

#[derive(Default)]
struct Listing {
    pages: usize,
    rounds: u32,
    outdated: bool,
}

impl Link {
    pub fn awaits(&self, id: &Id) -> bool {
        self.own_request.as_ref() == Some(id)
    }

    pub fn note_style(&mut self, meta: &Value, new_style: bool) {
        if !new_style {
            self.identity = None;
        } else if self.identity.is_none() {
            let said = [REVISION_KEY, CLIENT_KEY, CAPABILITIES_KEY].map(|key| Some((key, meta.get(key)?.clone())));
            self.identity = Some(said.into_iter().flatten().collect());
        }
    }

    pub fn own_params(&self) -> Value {
        self.identity.as_ref().map_or_else(|| json!({}), |identity| json!({"_meta": identity}))
    }
}

impl Relay {
    /// Sends a request on, or keeps it until the server is ready for it.
    pub(super) fn dispatch(&mut self, request: Request) {
        let is_call = matches!(request.kind, Kind::Call(_));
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
            State::Up if is_call && self.rules.pins.is_some() && !self.link.verified => {
                self.waiting.push_back(request);
                self.verify();
            }
            // Its answer would be judged by the rules of the other request.
            State::Up if self.sent.contains_key(&request.id) => {
                self.reject(Some(&request.id), INVALID_REQUEST, "a request with this `id` is still open");
            }
            State::Up if is_call => self.release_call(request),
            State::Up => self.forward(request),
        }
    }

    pub(super) fn forward(&mut self, request: Request) {
        self.send(request.frame.clone());
        self.sent.insert(request.id.clone(), request);
    }

    pub(super) fn notify_server(&mut self, method: &str, frame: Bytes) {
        match self.link.state {
            // Whoever sends `initialize` sends this too.
            _ if method == "notifications/initialized" && self.link.greeted_by_us => {}
            State::Up => self.send(frame),
            State::Greeting if self.link.early.len() < MAX_OPEN_REQUESTS => self.link.early.push(frame),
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

    /// The server has accepted the client's own handshake.
    pub(super) fn client_greeted(&mut self, request: &Request) {
        let params = Message::parse(&request.frame).and_then(|hello| hello.members.get("params"));
        if matches!(request.kind, Kind::Initialize) {
            self.link.hello = params.map(|params| ("initialize", params.to_owned()));
            (self.link.verified, self.link.greeted_by_us) = (false, false);
        }
    }

    /// Notes the version, and says whether the instructions may reach the client.
    pub(super) fn note_greeting(&mut self, result: &Object) -> bool {
        let live = Catalog::new("", &serde_json::from_str(&result.to_string()).unwrap_or_default(), Vec::new());
        let version = live.version().map(|version| self.rules.records.mask(version));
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
        (self.link.state, self.link.greeted_by_us) = (State::Greeting, true);
        self.link.deadline = self.wake_at(self.now + START_LIMIT);
        self.ask_server(method, params);
    }

    /// Starts comparing the server's tools with the lock, unless that is under way or cannot be yet.
    pub(super) fn verify(&mut self) {
        if self.rules.pins.is_some() && matches!(self.link.state, State::Up) && self.link.own_request.is_none() {
            self.link.listing = Listing::default();
            self.link.deadline = self.link.deadline.or_else(|| self.wake_at(self.now + START_LIMIT));
            self.list_from_start();
        }
    }

    pub(super) fn tools_changed(&mut self) {
        (self.link.verified, self.link.listing.outdated) = (false, true);
    }

    fn list_from_start(&mut self) {
        self.rules.pins.iter_mut().for_each(|pins| pins.forget());
        self.link.listing = Listing { rounds: self.link.listing.rounds + 1, ..Listing::default() };
        self.ask_server("tools/list", self.link.own_params());
    }

    fn ask_server(&mut self, method: &str, params: impl std::fmt::Display) {
        let id = Id::fresh();
        self.send(message::request(&id, method, params));
        self.link.own_request = Some(id);
    }

    pub(super) fn own_answer(&mut self, answer: &Message) {
        self.link.own_request = None;
        let Some(result) = answer.members.get("result") else {
            return self.own_request_failed(&format!("it answered {}", answer.members.value("error")));
        };
        if !matches!(self.link.state, State::Greeting) {
            return self.next_page(result);
        }
        self.note_greeting(&Object::parse(result).unwrap_or_default());
        self.link.state = State::Up;
        if self.link.hello.as_ref().is_some_and(|(method, _)| *method == "initialize") {
            self.send(message::notification("notifications/initialized"));
        }
        std::mem::take(&mut self.link.early).into_iter().for_each(|frame| self.send(frame));
        self.link.deadline = self.link.deadline.filter(|_| self.rules.pins.is_some());
        self.verify();
        self.drain_waiting();
    }

    fn next_page(&mut self, result: &str) {
        let (Some((page, tools)), Some(pins)) = (read_page(result), &mut self.rules.pins) else {
            return self.own_request_failed("its tool list is malformed");
        };
        let withheld = tools.iter().filter(|(name, definition)| !pins.observe(name, definition)).count();
        let is_misled = self.link.listed_from_lock && page.get("nextCursor").is_none() && pins.lock_is_outdated();
        if withheld > 0 {
            self.warn(&format!("{withheld} new or changed tools are withheld; review them with `codex-link lock`"));
        }
        self.link.listing.pages += 1;
        match page.get("nextCursor") {
            Some(_) if self.link.listing.pages == MAX_PAGES => self.own_request_failed("its tool list never ends"),
            Some(cursor) => {
                let params = self.link.own_params().to_string();
                self.ask_server("tools/list", Object::parse(&params).unwrap_or_default().with("cursor", cursor));
            }
            None if self.link.listing.outdated && self.link.listing.rounds <= MAX_RELISTINGS => self.list_from_start(),
            None => {
                (self.link.verified, self.link.lists_live) = (true, true);
                (self.link.listed_from_lock, self.link.deadline) = (false, None);
                if is_misled && self.link.identity.is_none() {
                    self.reply(message::notification("notifications/tools/list_changed"));
                }
                self.drain_waiting();
            }
        }
    }

    fn own_request_failed(&mut self, reason: &str) {
        self.link.own_request = None;
        if matches!(self.link.state, State::Greeting) {
            return self.lose_server(&format!("the server's handshake failed: {reason}"));
        }
        self.link.deadline = None;
        let text =
            format!("not sent: the server could not be compared with the lock: {}", self.rules.records.mask(reason));
        self.fail_waiting(&Failure::of_server(text));
    }

    pub(super) fn unanswered(&mut self, id: &Id, reason: &str) {
        if self.link.awaits(id) {
            self.own_request_failed(reason);
        } else if let Some(request) = self.sent.remove(id) {
            let text = self.rules.records.mask(reason).into_owned();
            let (status, blame) = classify(None, &text);
            self.fail(request, &Failure { status, blame: Some(blame), text });
        }
    }

    /// Nothing is sent again: the server may have acted before it died.
    pub(super) fn lose_server(&mut self, reason: &str) {
        let reason = self.rules.records.mask(reason).into_owned();
        self.effects.push_back(Effect::Stop);
        self.warn(&reason);
        let text = format!(
            "{reason}\nThis call was not repeated, and may have taken effect. The next call starts the server again."
        );
        for (_, request) in std::mem::take(&mut self.sent) {
            self.fail(request, &Failure::of_server(text.clone()));
        }
        self.fail_waiting(&Failure::of_server(format!("not sent: {reason}")));
        for (id, question) in &mut self.questions {
            question.with_a_person = None;
            if question.server_id.take().is_some() {
                self.effects.push_back(Effect::ToClient(message::cancellation(id, "the server is gone")));
            }
        }
        let link = &mut self.link;
        let pause = link.failures.checked_sub(1).map(|doublings| FIRST_PAUSE * 2_u32.pow(doublings.min(16)));
        link.state = State::Down { reason, restart_at: self.now + pause.unwrap_or_default().min(LONGEST_PAUSE) };
        (link.own_request, link.deadline, link.verified, link.lists_live) = (None, None, false, false);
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
        } else if self.sent.values().any(|request| matches!(request.kind, Kind::Call(_))) {
            // A server that does one thing at a time may be busy with that call, which stopping it would spoil.
            self.own_request_failed(&format!("it did not list its tools within {} s", START_LIMIT.as_secs()));
        } else {
            self.lose_server(&format!("the server was not ready after {} s, and was stopped", START_LIMIT.as_secs()));
        }
    }

    fn drain_waiting(&mut self) {
        std::mem::take(&mut self.waiting).into_iter().for_each(|request| self.dispatch(request));
    }

    fn fail_waiting(&mut self, failure: &Failure) {
        std::mem::take(&mut self.waiting).into_iter().for_each(|request| self.fail(request, failure));
    }
}
