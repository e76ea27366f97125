//! Reads English and Chinese just well enough to tell what a sentence asks, and of what.
//!
//! A sentence becomes marks: the classes of its words, where an order or a prohibition starts, and what its
//! identifiers refer to. Patterns match marks, never characters, so one pattern covers many wordings. No regular
//! expression is involved, because compiling a few hundred of them would take longer than a whole review.

mod lexicon;
mod mood;
mod pattern;
mod reader;
mod referent;
mod sieve;

pub use lexicon::{Cue, Lexicon, LexiconBuilder};
pub use pattern::{Pattern, Purpose};
pub use reader::{Reader, Reading};
pub use referent::{Scope, ServerScope};
pub use sieve::Sieve;
