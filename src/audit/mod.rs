//! The audit trail: JSON Lines in the state folder, one record a call. One writer, one reader.

mod files;
mod filter;
mod input;
mod journal;
mod reader;
mod record;
mod stats;
#[cfg(test)]
mod tests;
mod writer;

pub use filter::Filter;
pub use input::MAX_INPUT_BYTES;
pub use journal::{Journal, recover};
pub use reader::{Entry, Reader};
pub use record::{ErrorType, Record, Status};
pub use stats::{ServerStats, Tally, ToolStats};
pub use writer::Writer;
