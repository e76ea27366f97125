//! `codex-link guard`: the proxy. Its standard output belongs to the protocol.

use std::io::Write;
use std::process::ExitCode;

use crate::policy::Guarded;
use crate::text::printable;

pub fn run(guarded: Guarded) -> anyhow::Result<ExitCode> {
    // One thread: a hand-over between two would cost more than all the work on a call.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // A client that has closed our stderr must not end us, as `eprintln!` would.
    let warn = |text: &str| _ = writeln!(std::io::stderr(), "codex-link guard: {}", printable(text));
    let outcome = runtime.block_on(crate::guard::run(guarded, &warn));
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}
