//! The real binary, used as people and clients use it. One module a command.
// The tests read `/proc` and use namespaces. On Windows, where `HOME` counts for nothing, they would edit real files.
#![cfg(target_os = "linux")]

mod architecture;
mod check;
mod completions;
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
mod support;
mod tls;
mod upstream;
mod workspace;
mod wrap;
