//! `codex-link guard`: the proxy. Its standard output belongs to the protocol.

use std::process::ExitCode;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use crate::policy::Guarded;
use crate::text::printable;

/// A client may never read our stderr. Further warnings are then dropped, and no call waits for them.
const MAX_UNREAD_WARNINGS: usize = 64;
const LAST_WARNINGS: Duration = Duration::from_secs(1);

pub async fn run(guarded: Guarded) -> anyhow::Result<ExitCode> {
    let (warnings, unread) = mpsc::channel(MAX_UNREAD_WARNINGS);
    let printer = tokio::spawn(print(unread));
    let warn = move |text: &str| _ = warnings.try_send(format!("codex-link guard: {}\n", printable(text)));
    let outcome = crate::guard::run(guarded, &warn).await;
    drop(warn);
    match tokio::time::timeout(LAST_WARNINGS, printer).await {
        // Printing the error would wait for ever too.
        Err(_) if outcome.is_err() => Ok(ExitCode::from(2)),
        _ => outcome.map(|()| ExitCode::SUCCESS),
    }
}

async fn print(mut warnings: mpsc::Receiver<String>) -> std::io::Result<()> {
    let mut stderr = tokio::io::stderr();
    while let Some(warning) = warnings.recv().await {
        stderr.write_all(warning.as_bytes()).await?;
        stderr.flush().await?;
    }
    Ok(())
}
