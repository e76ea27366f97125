//! Frames that cannot be passed on: too long, too deep, or no message. Whoever waits for one is told at once.

use super::{Failure, Kind, Relay, Request};
use crate::guard::message::{INVALID_REQUEST, MAX_DEPTH, PARSE_ERROR, nests_too_deeply};
use crate::rpc::Id;
use crate::text::{excerpt, head};
use crate::upstream::MAX_FRAME_BYTES;

const STRAY_CHARS: usize = 200;
/// How far such a line is searched for a secret that begins in the part that is shown.
const MASKED_CHARS: usize = 4096;
/// A server that logs to its output must not crowd out every other warning.
const MAX_STRAYS_SHOWN: usize = 20;

impl Relay {
    pub(super) fn oversized_from_client(&mut self, head: &[u8]) {
        let why = format!("the message is larger than {} MiB", MAX_FRAME_BYTES >> 20);
        self.turn_away(head, INVALID_REQUEST, &why);
    }

    pub(super) fn unreadable_from_client(&mut self, frame: &[u8]) {
        if serde_json::from_slice::<serde::de::IgnoredAny>(frame).is_err() {
            self.turn_away(frame, PARSE_ERROR, "a message must be one line of JSON");
        } else if nests_too_deeply(&String::from_utf8_lossy(frame)) {
            self.turn_away(frame, INVALID_REQUEST, &format!("the message nests {MAX_DEPTH} levels deep or more"));
        } else {
            let why =
                "a message must be one JSON object in UTF-8 with no repeated or miscased key; a batch is not accepted";
            self.turn_away(frame, INVALID_REQUEST, why);
        }
    }

    /// Both sides number their own requests, so an error sent back for an answer could end some other call.
    fn turn_away(&mut self, frame: &[u8], code: i64, why: &str) {
        let id = Id::salvage(frame);
        let answered = id.as_ref().filter(|_| !is_request(frame));
        if let Some(request) = answered.and_then(|id| self.asking.remove(id)) {
            self.decline(request, "the client's answer could not be read");
        } else if let Some(server_id) = answered.and_then(|id| self.close_question(id)) {
            self.refuse_question(&server_id, &format!("the client's answer was dropped: {why}"));
        } else {
            self.reject(id.as_ref(), code, why);
        }
    }

    pub(super) fn unreadable_from_server(&mut self, frame: &[u8]) {
        let text = String::from_utf8_lossy(frame);
        self.strays += 1;
        if self.strays <= MAX_STRAYS_SHOWN {
            let shown = excerpt(&self.rules.secrets.records.mask_unfinished(head(&text, MASKED_CHARS)), STRAY_CHARS);
            let last = if self.strays == MAX_STRAYS_SHOWN { " (further ones are not shown)" } else { "" };
            self.warn(&format!("dropped output that is no JSON-RPC message{last}: {shown}"));
        }
        if let Some(id) = text.contains("\"jsonrpc\"").then(|| Id::salvage(frame)).flatten() {
            let too_deep = format!("the server's message nests {MAX_DEPTH} levels deep or more, and was withheld");
            self.drop_message(&id, frame, &if nests_too_deeply(&text) { too_deep } else { unreadable_answer().text });
        }
    }

    pub(super) fn oversized_from_server(&mut self, head: &[u8]) {
        self.warn(&too_long());
        match Id::salvage(head) {
            Some(id) => self.drop_message(&id, head, &too_long()),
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

    fn drop_message(&mut self, id: &Id, frame: &[u8], why: &str) {
        if is_request(frame) { self.refuse_question(id, why) } else { self.unanswered(id, why, true) }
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
        "the server's message is malformed or repeats a key, so it could not be checked and was withheld".into(),
    )
}
