//! The audit trail: JSON Lines in the state folder, one record a call. One writer, one reader.

mod files;
mod filter;
mod journal;
mod reader;
mod record;
mod stats;
#[cfg(test)]
mod tests;
mod writer;

pub use files::FOLDER;
pub use filter::Filter;
pub use journal::{Journal, recover};
pub use reader::{Entry, Reader};
pub use record::{ErrorType, MAX_INPUT_BYTES, Record, Status};
pub use stats::{ServerStats, Tally, ToolStats};
pub use writer::Writer;
