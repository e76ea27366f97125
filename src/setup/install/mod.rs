//! Registers `serve` in an MCP client's config.

mod choice;
mod clients;
mod entry;
mod machine;
mod options;
mod server_list;
mod trial;

pub use choice::{DEFAULT_NAME, Wanted};
pub use clients::{Client, Place, Scope};
pub use entry::{Entry, Runs};
pub use machine::Wishes;
pub use options::{anchored, as_the_client_expands};
pub use server_list::ServerList;
pub use trial::ping;
