//! Process groups and signals on Unix.

pub(super) mod files;

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::signal::unix::{SignalKind, signal};

use super::orphans::are_adopted;

/// Runs inside the child's group. By the time it wakes the child has seen the end of its input; it gets three seconds
/// to exit (Codex needs two). The rest is what [`Group::end_strays`] does.
const WATCHDOG: &str = r#"trap '' TERM
patience() { i=0; while [ $i -lt $1 ] && kill -0 "$child"; do sleep 0.1; i=$((i + 1)); done; }
child=$1; read -r line; patience 30; kill -TERM 0; patience 10
kill -KILL $(ls -l /proc/[0-9]*/fd/[12] | grep -F -e "$2" -e "$3" | sed -n 's|.* /proc/\([0-9]*\)/fd/.*|\1|p') 0"#;

/// A shell whose input is a pipe that only we hold, so that its `read` returns even when we are killed outright.
pub(super) fn watchdog(script: &str) -> std::process::Command {
    let mut shell = std::process::Command::new("/bin/sh");
    let path = format!("/usr/bin:/bin:{}", std::env::var_os("PATH").unwrap_or_default().display());
    shell.args(["-c", script, "codex-link-watchdog"]).env_clear().env("PATH", path).current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

pub(super) struct Group {
    leader: Child,
    /// Also keeps the group's id from being given to a stranger while we may still signal it.
    watchdog: Option<Child>,
    id: Pid,
    /// The pipes for the child's output and errors, as `/proc` names them.
    outputs: [PathBuf; 2],
}

impl Group {
    pub(super) fn spawn(mut command: Command) -> io::Result<Self> {
        let leader = command.process_group(0).kill_on_drop(true).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        let outputs = [pipe_name(leader.stdout.as_ref())?, pipe_name(leader.stderr.as_ref())?];
        let watchdog = Command::from(watchdog(WATCHDOG))
            .arg(id.as_raw_pid().to_string())
            .args(&outputs)
            .process_group(id.as_raw_pid())
            .spawn()
            // It cannot join a child that has already left the group, and that child's own fate is the news.
            .ok();
        Ok(Self { leader, watchdog, id, outputs })
    }

    pub(super) fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.leader.stdin.take(), self.leader.stdout.take(), self.leader.stderr.take())
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    pub(super) fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    pub(super) async fn kill(&mut self) -> io::Result<ExitStatus> {
        self.signal(Signal::KILL);
        let _ = self.leader.start_kill();
        if let Some(mut watchdog) = self.watchdog.take() {
            watchdog.wait().await?;
        }
        self.leader.wait().await
    }

    fn signal(&self, signal: Signal) {
        if self.watchdog.is_some() || self.leader.id().is_some() {
            let _ = kill_process_group(self.id, signal);
        }
    }

    /// Ends what left the group but still writes to the child's pipes. A daemon that is meant to stay lets go of them.
    fn end_strays(&self) {
        let is_ours = |stream: PathBuf| stream.read_link().is_ok_and(|pipe| self.outputs.contains(&pipe));
        // One sweep at the end then does for all our trees.
        if !are_adopted() {
            kill_each(|process| is_ours(process.join("fd/1")) || is_ours(process.join("fd/2")));
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.end_strays();
    }
}

fn pipe_name(pipe: Option<impl AsFd>) -> io::Result<PathBuf> {
    Ok(format!("pipe:[{}]", rustix::fs::fstat(pipe.ok_or(io::ErrorKind::BrokenPipe)?)?.st_ino).into())
}

/// Kills every process whose environment has `name=value`: descendants that left their group. Linux only.
pub fn end_marked(name: &str, value: &str) {
    let mark = format!("{name}={value}\0");
    kill_each(|process| {
        std::fs::read(process.join("environ")).is_ok_and(|all| memchr::memmem::find(&all, mark.as_bytes()).is_some())
    });
}

/// `is_ours` gets a process's folder in `/proc`.
fn kill_each(is_ours: impl Fn(&Path) -> bool) {
    for process in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(id) = process.file_name().to_str().and_then(|id| Pid::from_raw(id.parse().ok()?))
            && is_ours(&process.path())
        {
            let _ = kill_process(id, Signal::KILL);
        }
    }
}

/// Starts listening at once, and resolves when we are told to stop: Ctrl-C, SIGTERM or SIGHUP.
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// The variables that Codex passes on to an MCP server unasked, apart from those for certificates.
pub const INHERITED_BY_SERVERS: &[&str] =
    &["HOME", "LOGNAME", "PATH", "SHELL", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR", "TZ", "__CF_USER_TEXT_ENCODING"];

/// The program and the flag that run a command line.
pub const SHELL: [&str; 2] = ["sh", "-c"];
