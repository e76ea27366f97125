//! Where our files live, and how a file is replaced safely.

mod atomic;
mod bounded;
mod lock;
mod paths;
mod state;

pub use atomic::write_atomically;
pub use bounded::read_bounded;
pub use lock::is_locked;
pub use paths::resolved;
pub use state::{STATE_VARIABLE, StateFolder, home_folder};
