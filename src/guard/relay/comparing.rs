//! Compares the server's tools with the lock, while calls wait.

use std::time::{Duration, Instant};

use super::listing::read_page;
use super::{Failure, Relay};
use crate::guard::message;
use crate::rpc::json::Object;
use crate::upstream::MAX_PAGES;

/// Not every server announces a change, and one without sessions can be replaced unnoticed.
const HOLDS_FOR: Duration = Duration::from_secs(300);
/// A server that announces a change each time it is listed must not hold its calls back for ever.
const MAX_ROUNDS: u32 = 3;

#[derive(Default)]
pub(super) struct Comparison {
    /// When the last one ended, unless the tools may have changed since.
    ended: Option<Instant>,
    /// Whether this server has been through one, and so answers `tools/list` itself.
    pub lists_live: bool,
    /// Whether the client holds a list that was made from the lock.
    pub listed_from_lock: bool,
    pages: usize,
    rounds: u32,
    /// Whether the tools changed during this round.
    is_outdated: bool,
}

impl Comparison {
    pub fn void(&mut self) {
        (self.ended, self.is_outdated) = (None, true);
    }
}

impl Relay {
    pub(super) fn needs_comparing(&self) -> bool {
        self.rules.pins.is_some() && self.comparison.ended.is_none_or(|ended| ended + HOLDS_FOR <= self.now)
    }

    /// Does nothing while that is under way or cannot be yet.
    pub(super) fn compare(&mut self) {
        if self.rules.pins.is_some() && self.link.is_free() {
            (self.comparison.ended, self.comparison.rounds) = (None, 0);
            self.begin_round();
        }
    }

    fn begin_round(&mut self) {
        self.rules.pins.iter_mut().for_each(|pins| pins.forget());
        (self.comparison.pages, self.comparison.is_outdated) = (0, false);
        self.comparison.rounds += 1;
        self.ask_server("tools/list", self.link.own_params());
    }

    pub(super) fn compare_page(&mut self, result: &str) {
        let (Some((page, tools)), Some(pins)) = (read_page(result), &mut self.rules.pins) else {
            return self.give_up_comparing("its tool list is malformed");
        };
        let withheld = tools.iter().filter(|(name, definition)| !pins.observe(name, definition)).count();
        if withheld > 0 {
            self.warn(&format!("{withheld} new or changed tools are withheld; review them with `codex-link lock`"));
        }
        self.comparison.pages += 1;
        match page.get("nextCursor") {
            Some(_) if self.comparison.pages == MAX_PAGES => self.give_up_comparing("its tool list never ends"),
            Some(cursor) => {
                let params = self.link.own_params().to_string();
                self.ask_server("tools/list", Object::parse(&params).unwrap_or_default().with("cursor", cursor));
            }
            None if self.comparison.is_outdated && self.comparison.rounds < MAX_ROUNDS => self.begin_round(),
            None => self.finish_comparing(),
        }
    }

    fn finish_comparing(&mut self) {
        let is_misled = self.comparison.listed_from_lock && self.rules.pins.iter().any(|pins| pins.lock_is_outdated());
        if is_misled && !self.link.is_new_style() {
            self.reply(message::notification("notifications/tools/list_changed"));
        }
        self.comparison = Comparison { ended: Some(self.now), lists_live: true, ..Comparison::default() };
        self.link.rest();
        self.drain_waiting();
    }

    pub(super) fn give_up_comparing(&mut self, reason: &str) {
        self.link.rest();
        let reason = self.rules.secrets.records.mask(reason);
        let text = format!("not sent: the server could not be compared with the lock: {reason}");
        self.fail_waiting(&Failure::of_server(text));
    }
}
