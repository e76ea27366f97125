//! Frames from the client.

use tokio_util::bytes::Bytes;

use super::{Kind, MAX_OPEN_REQUESTS, Relay, Request};
use crate::guard::message::{self, INVALID_PARAMS, INVALID_REQUEST, Message};
use crate::rpc::json::Object;
use crate::rpc::{Frame, Id, METHOD_NOT_FOUND};
use crate::upstream::{MAX_FRAME_BYTES, REVISION_KEY};

/// Of all open requests together, which we hold until they end.
const MAX_OPEN_BYTES: usize = 2 * MAX_FRAME_BYTES;

impl Relay {
    pub(super) fn read_client(&mut self, frame: Frame) {
        let line = match frame {
            Frame::Line(line) => line,
            Frame::TooLong { head } => return self.oversized_from_client(&head),
        };
        let Some(frame) = message::cleaned(line) else { return };
        let Some(message) = Message::parse(&frame) else { return self.unreadable_from_client(&frame) };
        match (message.method.as_deref(), message.id.clone()) {
            (Some(method), Some(id)) => self.client_request(id, method, &message, frame.clone()),
            (Some(method), None) => self.client_notification(method, &message, frame.clone()),
            (None, Some(id)) => self.client_response(&id, &message, frame.clone()),
            (None, None) if message.members.get("error").is_some() => {}
            (None, None) => self.reject(None, INVALID_REQUEST, "the message has neither `method` nor `id`"),
        }
    }

    /// Why one more request cannot be taken on, if it cannot.
    fn obstacle(&self, id: &Id, frame: &Bytes) -> Option<String> {
        let open = || self.sent.values().chain(&self.waiting).chain(self.asking.values());
        if self.sent.len() + self.waiting.len() + self.asking.len() >= MAX_OPEN_REQUESTS {
            Some(format!("{MAX_OPEN_REQUESTS} requests are already open"))
        } else if open().map(|request| request.frame.len()).sum::<usize>() + frame.len() > MAX_OPEN_BYTES {
            Some(format!("the open requests would come to more than {} MiB; wait for one", MAX_OPEN_BYTES >> 20))
        } else {
            // Its answer would be judged by the rules of the other request.
            open().any(|request| request.id == *id).then(|| "a request with this `id` is still open".to_owned())
        }
    }

    fn client_request(&mut self, id: Id, method: &str, message: &Message, frame: Bytes) {
        if let Some(why) = self.obstacle(&id, &frame) {
            return self.reject(Some(&id), INVALID_REQUEST, &why);
        }
        let kind = if method == "subscriptions/listen" { Kind::Listen } else { Kind::Other };
        let mut request = Request::new(id, frame, kind);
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
            self.withdraw_approval(id)
        };
        if let Some(request) = request {
            self.abandon(request, "the client cancelled it");
        }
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
