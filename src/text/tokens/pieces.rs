//! Splits text into words, numbers, punctuation and spaces as o200k does. No token reaches across two pieces.

use std::cell::RefCell;
use std::sync::LazyLock;

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::{Anchored, Input};

const PATTERNS: [&str; 2] = [include_str!(concat!(env!("OUT_DIR"), "/pattern")), r"\s+"];
const SPACES: usize = 1;

/// A piece starts where the last one ended, so the half of a `Regex` that searches backwards need not be built.
static SPLITTER: LazyLock<DFA> = LazyLock::new(|| DFA::new_many(&PATTERNS).expect("the patterns are fixed"));

thread_local!(static STATES: RefCell<Cache> = RefCell::new(SPLITTER.create_cache()));

pub fn for_each(mut text: &str, mut visit: impl FnMut(&str)) {
    STATES.with_borrow_mut(|states| {
        while let Ok(Some(found)) = SPLITTER.try_search_fwd(states, &Input::new(text).anchored(Anchored::Yes)) {
            let mut end = found.offset();
            // The last of several spaces goes with what follows it.
            if found.pattern().as_usize() == SPACES && end < text.len() {
                end = Some(text.floor_char_boundary(end - 1)).filter(|last| *last > 0).unwrap_or(end);
            }
            visit(&text[..end]);
            text = &text[end..];
        }
    });
}
