//! Where our files live, and how a file is replaced safely.

mod atomic;
mod state;

pub use atomic::write_atomically;
pub use state::{STATE_VARIABLE, StateFolder, home_folder};
