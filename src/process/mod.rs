//! Finds, starts and ends process trees. Nearly all code that depends on the operating system is here.

mod browser;
mod find;
mod launcher;
mod orphans;
mod own_stdio;
mod settings;
mod stderr;
mod tree;

#[cfg(unix)]
#[path = "unix/mod.rs"]
mod os;
#[cfg(windows)]
#[path = "windows/mod.rs"]
mod os;

pub use browser::open_in_browser;
pub use find::{NotFound, find_program};
pub use launcher::{behind_runners, has_our_name, leads_elsewhere, program_name};
pub use orphans::Orphans;
pub use os::files::*;
pub use os::{INHERITED_BY_SERVERS, SHELL, end_marked, stop_requested};
pub use own_stdio::{own_input, own_output};
pub use settings::{packaged_settings_folder, settings_folder};
pub use stderr::StderrTail;
pub use tree::{Spawned, Tree};
