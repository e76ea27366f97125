//! The real binary, used as people and clients use it. One module a command.
// A throwaway user is a `HOME` and a POSIX shell. On Windows these tests would edit the real user's files.
#![cfg(target_os = "linux")]

mod architecture;
mod check;
mod completions;
mod deadlines;
mod docs;
mod edits;
mod faults;
mod guard;
mod install;
mod log;
mod policy;
mod processes;
mod review;
mod serve;
mod upstream;
mod workspace;
mod wrap;
