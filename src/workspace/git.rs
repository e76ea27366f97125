//! Runs one git command.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::process::path_from_bytes;

/// Settings through which even a command that only reads could run a program.
const RUN_NOTHING: [&str; 3] = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "protocol.allow=never"];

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
    pub(super) fn first_bytes(mut self, limit: u64) -> Result<Vec<u8>> {
        let pipes = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = pipes.spawn().context("cannot run git; is it installed?")?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut output, mut complaint) = (Vec::new(), Vec::new());
        std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin.filter(|_| !self.input.is_empty()) {
                let input = &self.input;
                scope.spawn(move || stdin.write_all(input));
            }
            scope.spawn(|| stderr.map(|mut stderr| stderr.read_to_end(&mut complaint)));
            stdout.map(|stdout| stdout.take(limit).read_to_end(&mut output)).transpose()
        })?;
        let succeeded = child.wait()?.success() || output.len() as u64 == limit;
        ensure!(succeeded, "git failed: {}", String::from_utf8_lossy(&complaint).trim());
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
