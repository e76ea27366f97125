//! Where our files live, and how a file is replaced safely.

mod atomic;
mod paths;
mod state;

pub use atomic::write_atomically;
pub use paths::resolved;
pub use state::{STATE_VARIABLE, StateFolder, home_folder};
