//! `codex-link guard`: the proxy. Its standard output belongs to the protocol.

use std::io::Write;
use std::process::ExitCode;

use crate::policy::Guarded;
use crate::text::printable;

pub async fn run(guarded: Guarded) -> anyhow::Result<ExitCode> {
    // A client that has closed our stderr must not end us, as `eprintln!` would.
    let warn = |text: &str| _ = writeln!(std::io::stderr(), "codex-link guard: {}", printable(text));
    crate::guard::run(guarded, &warn).await.map(|()| ExitCode::SUCCESS)
}
