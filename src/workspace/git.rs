//! Runs one git command.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::process::path_from_bytes;

/// Settings through which even a command that only reads could run a program.
const RUN_NOTHING: [&str; 2] = ["core.hooksPath=/dev/null", "core.fsmonitor=false"];
/// Git waits for ever on a pipe named `.gitignore`. This is time enough to hash tens of gigabytes.
const DEADLINE: Duration = Duration::from_secs(300);

pub(super) struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    pub(super) fn new(folder: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new("git");
        // A client started from a git hook passes on variables that point at another repository or index.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"] {
            command.env_remove(name);
        }
        command.current_dir(folder).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_LITERAL_PATHSPECS", "1").env("LC_ALL", "C");
        // Fetching a missing object runs a program that the repository names, and its config outranks `protocol.allow`.
        command.env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
        command.args(RUN_NOTHING.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        Self { command, input: Vec::new() }
    }

    pub(super) fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// For `-z --stdin`.
    pub(super) fn reading<'a>(mut self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        for path in paths {
            self.input.extend(path.as_os_str().as_encoded_bytes().iter().chain(b"\0"));
        }
        self
    }

    /// Stops git once it has printed `limit` bytes.
    pub(super) fn first_bytes(self, limit: u64) -> Result<Vec<u8>> {
        self.run(limit, DEADLINE)
    }

    fn run(mut self, limit: u64, deadline: Duration) -> Result<Vec<u8>> {
        let pipes = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, began) = (pipes.spawn().context("cannot run git; is it installed?")?, Instant::now());
        if let Some(mut stdin) = child.stdin.take().filter(|_| !self.input.is_empty()) {
            thread::spawn(move || stdin.write_all(&self.input));
        }
        let readers = [read_aside(child.stdout.take(), limit), read_aside(child.stderr.take(), u64::MAX)];
        let [Ok(output), Ok(complaint)] =
            readers.map(|read| read.recv_timeout(deadline.saturating_sub(began.elapsed())))
        else {
            child.kill().and_then(|()| child.wait())?;
            bail!("git did not finish in {deadline:?}; a file that it reads, such as a `.gitignore`, may be a pipe");
        };
        let (status, output) = (child.wait()?, output?);
        let succeeded = status.success() || output.len() as u64 == limit;
        ensure!(succeeded, "git failed: {}", String::from_utf8_lossy(&complaint?).trim());
        Ok(output)
    }

    pub(super) fn bytes(self) -> Result<Vec<u8>> {
        self.first_bytes(u64::MAX)
    }

    pub(super) fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    /// The fields of `-z` output.
    pub(super) fn fields(self) -> Result<Vec<PathBuf>> {
        Ok(self.bytes()?.split(|byte| *byte == 0).filter(|field| !field.is_empty()).map(path_from_bytes).collect())
    }
}

fn read_aside(pipe: Option<impl Read + Send + 'static>, limit: u64) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.map(|pipe| pipe.take(limit).read_to_end(&mut bytes)).transpose();
        sender.send(read.map(|_| bytes))
    });
    receiver
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_git_that_waits_on_a_pipe_is_ended() {
        let folder = tempfile::tempdir().unwrap();
        Git::new(folder.path(), &["init"]).bytes().unwrap();
        assert!(Command::new("mkfifo").arg(folder.path().join(".gitignore")).status().unwrap().success());
        let list = Git::new(folder.path(), &["ls-files", "--others", "--exclude-standard"]);
        assert!(list.run(u64::MAX, Duration::from_millis(200)).unwrap_err().to_string().contains("did not finish"));
    }
}
