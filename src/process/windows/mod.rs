//! Job objects and console signals on Windows.

pub(super) mod files;

use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

/// The system ends the job when its last handle closes, so also when we are killed.
pub(super) struct Group(Box<dyn ChildWrapper>);

impl Group {
    pub(super) fn spawn(command: Command) -> io::Result<Self> {
        CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn().map(Self)
    }

    pub(super) fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.0.stdin().take(), self.0.stdout().take(), self.0.stderr().take())
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    /// Windows has no polite request for a process without a console.
    pub(super) fn terminate(&mut self) {
        let _ = self.0.start_kill();
    }

    pub(super) async fn kill(&mut self) -> io::Result<ExitStatus> {
        self.terminate();
        self.wait().await
    }
}

/// Nothing leaves a job object, so there is nothing to look for.
pub fn end_marked(_name: &str, _value: &str) {}

pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        ctrl_c.recv().await;
    })
}

pub const INHERITED_BY_SERVERS: &[&str] = &[
    "PATH",
    "PATHEXT",
    "COMSPEC",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "USERNAME",
    "USERDOMAIN",
    "USERPROFILE",
    "HOMEDRIVE",
    "HOMEPATH",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROGRAMW6432",
    "PROGRAMDATA",
    "LOCALAPPDATA",
    "APPDATA",
    "TEMP",
    "TMP",
];

pub const SHELL: [&str; 2] = ["cmd", "/C"];
