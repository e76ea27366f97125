//! Installs npm packages under `target/`, once, and builds this workspace's programs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const PINNED_CODEX: &str = "0.182.0";

pub struct Codex {
    pub version: String,
    /// The native program.
    pub program: PathBuf,
    /// The Node launcher that npm puts on `PATH`.
    pub launcher: PathBuf,
}

impl Codex {
    pub fn is_pinned(&self) -> bool {
        self.version == PINNED_CODEX
    }
}

/// The Codex under test: `$TEST_CODEX_VERSION`, else the pinned one.
pub fn codex() -> &'static Codex {
    static CODEX: LazyLock<Codex> =
        LazyLock::new(|| codex_version(&std::env::var("TEST_CODEX_VERSION").unwrap_or_else(|_| PINNED_CODEX.into())));
    &CODEX
}

pub fn codex_version(version: &str) -> Codex {
    let modules = npm_install(&target_folder().join("codex").join(version), &format!("@openai/codex@{version}"));
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let program = entries(modules.join("@openai"))
        .flat_map(|package| entries(package.join("vendor")))
        .flat_map(|target| ["bin", "codex"].map(|folder| target.join(folder).join(executable("codex"))))
        .find(|program| program.is_file())
        .expect("npm installed no Codex for this platform");
    Codex { version: version.to_owned(), program, launcher: modules.join(".bin/codex") }
}

/// The `node_modules` folder that holds `name@version`.
pub fn npm_package(spec: &str) -> PathBuf {
    npm_install(&target_folder().join("npm").join(spec.replace('/', "+")), spec)
}

/// The program of one of the protocol's own servers, such as `filesystem`.
pub fn reference_server(name: &str) -> PathBuf {
    npm_package(&format!("@modelcontextprotocol/server-{name}@2026.8.31")).join(format!(".bin/mcp-server-{name}"))
}

fn npm_install(folder: &Path, spec: &str) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    let lock = File::create(folder.join("installing")).unwrap();
    lock.lock().unwrap();
    // npm writes its lock file last.
    if !folder.join("package-lock.json").exists() {
        let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
        run(npm.args(["install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix"]).arg(folder).arg(spec));
    }
    folder.join("node_modules").canonicalize().unwrap()
}

/// Builds `--bin NAME` or `--example NAME` in the profile of the running program, and returns its path.
pub fn built(kind: &str, name: &str) -> PathBuf {
    let profile = profile_folder();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", kind, name]).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    cargo.args(profile.ends_with("release").then_some("--release"));
    // Build scripts watch the variables that Cargo set for this program, and would run again.
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.contains("MANIFEST")) {
        cargo.env_remove(name);
    }
    run(cargo.env_remove("OUT_DIR"));
    profile.join(if kind == "--example" { "examples" } else { "" }).join(executable(name))
}

pub fn target_folder() -> PathBuf {
    profile_folder().parent().unwrap().to_owned()
}

/// Tests, examples and benchmarks all run from inside `target/PROFILE`, at different depths.
fn profile_folder() -> PathBuf {
    let program = std::env::current_exe().unwrap();
    program.ancestors().find(|folder| folder.ends_with("debug") || folder.ends_with("release")).unwrap().to_owned()
}

fn executable(name: &str) -> String {
    format!("{name}{}", std::env::consts::EXE_SUFFIX)
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy_owned(output.stdout)
}
