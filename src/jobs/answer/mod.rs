//! What the special tasks need before their turn, and make of the answer after it.

mod findings;
mod review;
mod schema;
mod sources;
mod unfolding;

pub use findings::{Finding, findings_in};
pub use review::{ReviewMode, ReviewScope};
pub use schema::AnswerSchema;
pub(super) use sources::sources_in;
