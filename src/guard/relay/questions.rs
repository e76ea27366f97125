//! The server's own requests to the client. While a person has one, the clock of every call stands still.

use std::time::{Duration, Instant};

use tokio_util::bytes::Bytes;

use super::asking::ANSWER_LIMIT;
use super::{MAX_OPEN_REQUESTS, Relay};
use crate::guard::message::{self, INTERNAL_ERROR, Message};
use crate::rpc::Id;

/// They are kept until the client answers, and no server has a use for long ones.
const MAX_ID_BYTES: usize = 1024;

pub(super) struct Question {
    /// The id that the server knows.
    server_id: Id,
    /// Since when a person has had it.
    with_a_person: Option<Instant>,
}

impl Relay {
    pub(super) fn server_request(&mut self, id: &Id, method: &str, message: &Message, frame: &Bytes) {
        if self.questions.len() >= MAX_OPEN_REQUESTS {
            return self.refuse_question(id, &format!("{MAX_OPEN_REQUESTS} requests are already open"));
        } else if id.as_json().len() > MAX_ID_BYTES {
            return self.refuse_question(id, &format!("the `id` is longer than {MAX_ID_BYTES} bytes"));
        }
        let with_a_person = (method == "elicitation/create").then_some(self.now);
        if with_a_person.is_some() {
            self.wake_at(self.now + ANSWER_LIMIT);
        }
        let known_as = if self.renames_questions || self.questions.contains_key(id) { Id::fresh() } else { id.clone() };
        // A link that a person is to open may hold a token of its own.
        let frame = self.masked(message, frame, with_a_person.map(|_| "url"));
        let renamed = (known_as != *id).then(|| Message::parse(&frame)).flatten();
        self.reply(renamed.map_or(frame.clone(), |message| message.with("id", known_as.as_json())));
        self.questions.insert(known_as, Question { server_id: id.clone(), with_a_person });
    }

    pub(super) fn refuse_question(&mut self, server_id: &Id, why: &str) {
        self.send(message::error(Some(server_id), INTERNAL_ERROR, why));
    }

    /// The id by which the client knows the server's request.
    pub(super) fn question_known_as(&self, server_id: &Id) -> Option<Id> {
        self.questions.iter().find(|(_, question)| question.server_id == *server_id).map(|(id, _)| id.clone())
    }

    /// Returns the server's id for it.
    pub(super) fn close_question(&mut self, id: &Id) -> Option<Id> {
        let question = self.questions.remove(id)?;
        if let Some(since) = question.with_a_person {
            self.give_time_back(since);
        }
        Some(question.server_id)
    }

    /// Their server is gone. Its successor counts from the start again, and must not get an answer that comes late.
    pub(super) fn drop_questions(&mut self) {
        for id in std::mem::take(&mut self.questions).into_keys() {
            self.renames_questions = true;
            self.reply(message::cancellation(&id, "the server is gone"));
        }
        self.wake_at(self.now);
    }

    /// When the clocks run again at the latest. Nobody need ever answer a question.
    pub(super) fn pause_end(&mut self) -> Option<Instant> {
        let now = self.now;
        let asked = self.questions.values_mut().map(|question| &mut question.with_a_person);
        let forgotten: Vec<_> = asked.filter_map(|since| since.take_if(|since| *since + ANSWER_LIMIT <= now)).collect();
        forgotten.into_iter().for_each(|since| self.give_time_back(since));
        self.questions.values().filter_map(|question| Some(question.with_a_person? + ANSWER_LIMIT)).min()
    }

    /// A person had a question from `since` until now. A call that began meanwhile gets no more than its whole limit.
    fn give_time_back(&mut self, since: Instant) {
        for request in self.sent.values_mut() {
            let limit = request.call().and_then(|call| call.limits.timeout);
            let extended =
                |(deadline, limit): (Instant, Duration)| (deadline + (self.now - since)).min(self.now + limit);
            request.deadline = request.deadline.zip(limit).map(extended);
        }
        self.wake_at(self.now);
    }
}
