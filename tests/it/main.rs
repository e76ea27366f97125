//! The real binary, used as people and clients use it. One module a command.
#![expect(clippy::unwrap_used, reason = "a broken fixture should stop the test at once")]

mod architecture;
mod check;
mod completions;
mod guard;
mod install;
mod log;
mod review;
mod serve;
mod upstream;
mod wrap;
