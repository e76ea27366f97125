//! Where our files live, and how files are replaced, locked and cleared away safely.

mod atomic;
mod bounded;
mod lock;
mod paths;
mod private;
mod scratch;
mod state;

pub use atomic::{Draft, write_atomically};
pub use bounded::{read_bounded, read_text};
pub use lock::{is_locked, take_turn};
pub use paths::resolved;
pub use private::{outermost, private_entries};
pub use scratch::{Scratch, remove_tree};
pub use state::{STATE_VARIABLE, StateFolder, home_folder};
