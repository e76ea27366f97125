//! Frames from the client.

use serde_json::json;
use tokio_util::bytes::Bytes;

use super::{Kind, Relay, Request};
use crate::guard::json::Object;
use crate::guard::message::{self, INVALID_PARAMS, INVALID_REQUEST, Id, Message, PARSE_ERROR, REVISION_KEY};
use crate::guard::pins::{Pins, uncached};
use crate::rpc::{Frame, METHOD_NOT_FOUND};
use crate::upstream::MAX_FRAME_BYTES;

/// Far above what an agent runs side by side.
pub(super) const MAX_OPEN_REQUESTS: usize = 4096;

impl Relay {
    pub(super) fn read_client(&mut self, frame: Frame) {
        let frame = match frame {
            Frame::Line(line) if line.trim_ascii().is_empty() => return,
            Frame::Line(line) => line,
            Frame::TooLong { head } => {
                let why = format!("the message is larger than {} MiB", MAX_FRAME_BYTES >> 20);
                return self.reject(Id::salvage(&head).as_ref(), INVALID_REQUEST, &why);
            }
        };
        let Some(message) = Message::parse(&frame) else {
            let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&frame).is_ok();
            let why =
                "a message must be one JSON object in UTF-8 with no repeated or miscased key; a batch is not accepted";
            return self.reject(Id::salvage(&frame).as_ref(), if is_json { INVALID_REQUEST } else { PARSE_ERROR }, why);
        };
        match (message.method.as_deref(), message.id.clone()) {
            (Some(method), Some(id)) => self.client_request(id, method, &message, frame.clone()),
            (Some(method), None) => self.client_notification(method, &message, frame.clone()),
            (None, Some(id)) => self.client_response(&id, &message, frame.clone()),
            (None, None) if message.members.get("error").is_some() => {}
            (None, None) => self.reject(None, INVALID_REQUEST, "the message has neither `method` nor `id`"),
        }
    }

    pub(super) fn reject(&mut self, id: Option<&Id>, code: i64, why: &str) {
        self.reply(message::error(id, code, &format!("codex-link guard: {why}")));
    }

    fn client_request(&mut self, id: Id, method: &str, message: &Message, frame: Bytes) {
        if self.sent.len() + self.waiting.len() + self.asking.len() >= MAX_OPEN_REQUESTS {
            return self.reject(Some(&id), INVALID_REQUEST, &format!("{MAX_OPEN_REQUESTS} requests are already open"));
        }
        let kind = if method == "subscriptions/listen" { Kind::Listen } else { Kind::Other };
        let mut request = Request { id, frame, kind, new_style: false, deadline: None, suspect: false };
        if !["initialize", "server/discover", "tools/list", "tools/call"].contains(&method) {
            return self.dispatch(request);
        }
        let Some(params) = message.params() else {
            return self.reject(
                Some(&request.id),
                INVALID_PARAMS,
                "`params` must be an object with no repeated or miscased key",
            );
        };
        let meta = params.value("_meta");
        request.new_style = method != "initialize" && meta.get(REVISION_KEY).is_some();
        self.link.note_style(&meta, request.new_style);
        match method {
            "initialize" => self.initialize(Request { kind: Kind::Initialize, ..request }, &params),
            "server/discover" => self.discover(Request { kind: Kind::Discover, ..request }),
            "tools/list" => self.list_tools(request, params.get("cursor").is_none()),
            _ => self.admit_call(request, message, &params, &meta),
        }
    }

    fn initialize(&mut self, request: Request, params: &Object) {
        self.capabilities = params.value("capabilities");
        let pins = self.rules.pins.as_ref().filter(|_| self.link.hello.is_none());
        let Some(greeting) = pins.and_then(|pins| pins.old_greeting(&params.text("protocolVersion")?)) else {
            self.link.hello = None;
            return self.dispatch(request);
        };
        self.reply(message::result(&request.id, &greeting));
        let revision = greeting["protocolVersion"].to_string();
        self.greet_for_client("initialize", params.clone().with("protocolVersion", &revision).to_string());
    }

    fn discover(&mut self, request: Request) {
        let Some(pins) = self.rules.pins.as_ref().filter(|pins| pins.catalog().is_some()) else {
            return self.dispatch(request);
        };
        let Some(greeting) = pins.new_greeting() else {
            return self.reject(Some(&request.id), METHOD_NOT_FOUND, "this server was locked through `initialize`");
        };
        self.reply(message::result(&request.id, greeting));
        if self.link.hello.is_none() {
            self.greet_for_client("server/discover", self.link.own_params().to_string());
        }
    }

    /// From the lock until the server has been verified, and from the server after that.
    fn list_tools(&mut self, request: Request, first_page: bool) {
        self.rules.pins.iter_mut().for_each(Pins::release_accepted);
        let Some(catalog) =
            self.rules.pins.as_ref().and_then(|pins| pins.catalog()).filter(|_| first_page && !self.link.lists_live)
        else {
            return self.dispatch(Request { kind: Kind::List { first_page }, ..request });
        };
        let locked: Vec<_> = catalog.tools.iter().map(|tool| (tool.name(), tool.definition().to_string())).collect();
        let tools = self.offered(locked.iter().map(|(name, json)| (*name, json.as_str())), true);
        let envelope = if request.new_style { uncached(json!({})) } else { json!({}) }.to_string();
        let result = Object::parse(&envelope).unwrap_or_default().with("tools", &tools).to_string();
        self.reply(message::result(&request.id, result));
        self.link.listed_from_lock = true;
        self.verify();
    }

    fn client_notification(&mut self, method: &str, message: &Message, frame: Bytes) {
        if let Some(id) = message.cancelled() {
            return self.cancel(&id, frame);
        }
        // Some servers would run it, and no refusal or answer could be tied to it.
        if method == "tools/call" {
            return self.reject(None, INVALID_REQUEST, "`tools/call` needs an `id`");
        }
        self.notify_server(method, frame);
    }

    fn cancel(&mut self, id: &Id, frame: Bytes) {
        let request = if let Some(request) = self.sent.remove(id) {
            self.send(frame);
            Some(request)
        } else if let Some(at) = self.waiting.iter().position(|request| request.id == *id) {
            self.waiting.remove(at)
        } else {
            self.withdraw_question(id)
        };
        request.into_iter().for_each(|request| self.abandon(request, "the client cancelled it"));
    }

    fn client_response(&mut self, id: &Id, message: &Message, frame: Bytes) {
        if let Some(request) = self.asking.remove(id) {
            return self.resume(request, &message.members.value("result"));
        }
        match self.close_question(id) {
            Some(server_id) if server_id == *id => self.send(frame),
            Some(server_id) => self.send(message.with("id", server_id.as_json())),
            None => {}
        }
    }
}
