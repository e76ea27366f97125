//! A throwaway user: a home folder, a Codex config that points at the scripted model, and a project.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::install::run;
use crate::{Model, codex};

/// Paths given to its methods start at its root, which holds `home/`, `project/` and `tmp/`.
pub struct World {
    pub model: Model,
    root: PathBuf,
    _folder: TempDir,
}

impl World {
    #[expect(clippy::new_without_default, reason = "it starts a server")]
    pub fn new() -> Self {
        // Not `/tmp`, which Codex's sandbox leaves writable, and not `target/`, which is inside a repository.
        let base = Some(PathBuf::from("/var/tmp")).filter(|base| base.is_dir()).unwrap_or_else(std::env::temp_dir);
        let folder = tempfile::Builder::new().prefix("codex-link-").tempdir_in(base).unwrap();
        let world = Self { model: Model::start(), root: folder.path().canonicalize().unwrap(), _folder: folder };
        for folder in ["home", "project", "tmp"] {
            fs::create_dir(world.path(folder)).unwrap();
        }
        world.configure("");
        world
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Written by another process: a file that one of our threads has open cannot be run.
    pub fn program(&self, relative: &str, text: &str, mode: u32) -> PathBuf {
        let (draft, program) = (self.write("draft", text), self.path(relative));
        run(self.command("install").arg(format!("-Dm{mode:o}")).arg(draft).arg(&program));
        program
    }

    /// A shell script that can be run.
    pub fn script(&self, relative: &str, script: &str) -> PathBuf {
        self.program(relative, &format!("#!/bin/sh\n{script}\n"), 0o755)
    }

    /// Whether any file below `folder` matches this extended regular expression.
    #[track_caller]
    pub fn holds(&self, folder: &str, pattern: &str) -> bool {
        let grep = self.command("grep").args(["-raqE", "--", pattern]).arg(self.path(folder)).output().unwrap();
        // Codex deletes files as it goes.
        let is_sound = String::from_utf8_lossy(&grep.stderr).lines().all(|line| line.contains("No such file"));
        assert!(is_sound && self.path(folder).exists(), "{grep:?}");
        grep.status.success()
    }

    /// Whether any process has its working directory here.
    pub fn is_in_use(&self) -> bool {
        let mut processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        processes.any(|process| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&self.root)))
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("cannot read {relative}: {error}"))
    }

    /// Writes `home/.codex/config.toml`: the scripted model with `extra` merged over it, key by key.
    pub fn configure(&self, extra: &str) {
        let mut config: toml_edit::DocumentMut = self.base_config().parse().unwrap();
        merge(config.as_table_mut(), extra.parse::<toml_edit::DocumentMut>().unwrap().as_table());
        self.write("home/.codex/config.toml", config.to_string());
    }

    /// Writes the config with `text` at its end, exactly as it is.
    pub fn append_to_config(&self, text: &str) {
        self.write("home/.codex/config.toml", self.base_config() + text);
    }

    /// The config as text that ends in a table, for tests that append text of their own.
    pub fn base_config(&self) -> String {
        let url = self.model.url();
        format!(
            r#"model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
chatgpt_base_url = "{url}/backend-api/"
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#
        )
    }

    /// A command in the project folder with this user's environment and nothing of ours, and Codex first on `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = codex().program.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command.current_dir(self.project()).env_clear();
        command.env("PATH", std::env::join_paths(folders).unwrap());
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command
    }

    #[track_caller]
    pub fn run_codex(&self, arguments: &[&str]) -> String {
        run(self.command(&codex().program).args(arguments))
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"];
        run(self.command("git").args(identity).args(arguments))
    }

    /// Makes the project a repository if it is none yet, and commits all that is in it.
    pub fn commit(&self) {
        self.git(&["init", "--quiet"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", "work"]);
    }
}

impl Drop for World {
    /// A Codex that is still ending would make its folders again.
    fn drop(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(3);
        while self.is_in_use() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

fn merge(base: &mut dyn toml_edit::TableLike, extra: &dyn toml_edit::TableLike) {
    for (key, item) in extra.iter() {
        match (base.get_mut(key).and_then(|item| item.as_table_like_mut()), item.as_table_like()) {
            (Some(base), Some(extra)) => merge(base, extra),
            _ => drop(base.insert(key, item.clone())),
        }
    }
}
