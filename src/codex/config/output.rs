//! Runs a program that answers one question on stdout, within a limit of time and of size.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::process::{Spawned, Tree};

pub(super) enum NoOutput {
    /// It could not be started, or not be read.
    Broken(io::Error),
    TimedOut,
    Failed {
        status: ExitStatus,
        stderr: String,
    },
}

/// Output past `max_bytes` meets a closed pipe.
pub(super) async fn output_of(command: Command, max_bytes: u64, limit: Duration) -> Result<Vec<u8>, NoOutput> {
    let Spawned { mut tree, stdin, stdout, stderr } = Tree::spawn(command).map_err(NoOutput::Broken)?;
    drop(stdin);
    let mut output = Vec::new();
    let finished = async {
        let length = stdout.take(max_bytes + 1).read_to_end(&mut output).await?;
        if length as u64 > max_bytes {
            return Err(io::Error::other(format!("it printed more than {max_bytes} bytes")));
        }
        tree.wait().await
    };
    match tokio::time::timeout(limit, finished).await {
        Ok(Ok(status)) if status.success() => Ok(output),
        Ok(Ok(status)) => Err(NoOutput::Failed { status, stderr: stderr.last_words().await }),
        Ok(Err(error)) => Err(NoOutput::Broken(error)),
        Err(_) => Err(NoOutput::TimedOut),
    }
}
