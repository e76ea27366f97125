//! A child process and everything it starts, which never outlives us.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout, Command};

use super::{StderrTail, os};

/// Dropping it kills the tree. So does our own death, however it comes. A daemon that has detached itself from the
/// child's group and output is spared, unless [`Orphans`](super::Orphans) are adopted.
pub struct Tree(os::Group);

pub struct Spawned {
    pub tree: Tree,
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: StderrTail,
}

impl Tree {
    /// The child gets three pipes of its own, so it can never read or write our protocol stream.
    pub fn spawn(mut command: Command) -> io::Result<Spawned> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut group = os::Group::spawn(command)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = group.take_pipes() else {
            return Err(io::Error::other("the child process has no pipes"));
        };
        Ok(Spawned { tree: Self(group), stdin, stdout, stderr: StderrTail::drain(stderr) })
    }

    /// Waits for the child itself, not for what it started. Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.wait().await
    }

    /// Asks the whole tree to exit.
    pub fn terminate(&mut self) {
        self.0.terminate();
    }

    /// Gives the child `grace` to exit by itself (close its stdin or `terminate` it first), then kills all that is left.
    pub async fn end(mut self, grace: Duration) -> io::Result<ExitStatus> {
        let _ = tokio::time::timeout(grace, self.0.wait()).await;
        self.0.kill().await
    }
}
