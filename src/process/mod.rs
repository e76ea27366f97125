//! Finds, starts and ends process trees. All code that depends on the operating system is here.

mod find;
mod own_stdio;
mod stderr;
mod tree;

#[cfg(unix)]
#[path = "unix.rs"]
mod os;
#[cfg(windows)]
#[path = "windows.rs"]
mod os;

pub use find::{NotFound, find_program};
pub use os::{INHERITED_BY_SERVERS, SHELL, create_private_dir, end_marked, private_file, stop_requested};
pub use own_stdio::{own_input, own_output};
pub use stderr::StderrTail;
pub use tree::{Spawned, Tree};
