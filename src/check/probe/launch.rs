//! The environment, directory and program that Codex gives a stdio server, and why one cannot be started.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::codex::config::Settings;
use crate::process::{INHERITED_BY_SERVERS, find_program};
use crate::text::nearest;
use crate::upstream::Connection;

const CERTIFICATE_VARIABLES: [&str; 9] = [
    "SSL_CERT_FILE",
    "CODEX_CA_CERTIFICATE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "npm_config_cafile",
];
/// Where installers and version managers put programs, below the home folder. `*` stands for each version.
const USUAL_FOLDERS: [&str; 10] = [
    ".local/bin",
    ".cargo/bin",
    ".bun/bin",
    ".volta/bin",
    ".asdf/shims",
    ".local/share/mise/shims",
    ".nvm/versions/node/*/bin",
    ".local/share/fnm/node-versions/*/installation/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
];
/// The kernel reads no more of a `#!` line.
const SHEBANG_BYTES: u64 = 256;

pub struct Launch<'a> {
    settings: &'a Settings,
    pub directory: PathBuf,
    pub environment: BTreeMap<String, OsString>,
}

/// Codex says "No such file or directory" for most of these.
#[derive(Debug)]
pub enum Unstartable {
    MissingDirectory(PathBuf),
    ArgumentsInCommand(Vec<String>),
    /// It is on our `PATH`, but not on the one that the entry sets.
    HiddenByPath(PathBuf),
    NotFound {
        searched: Vec<PathBuf>,
        elsewhere: Option<PathBuf>,
        /// A `PATH` for it, where its whole path is not enough: `npx` needs the `node` beside it.
        needed_path: Option<String>,
        similar: Option<String>,
    },
    NotExecutable(PathBuf),
    CrlfShebang(PathBuf),
    MissingInterpreter {
        script: PathBuf,
        interpreter: String,
    },
    NoShebang(PathBuf),
    Other(io::Error),
}

impl<'a> Launch<'a> {
    pub fn new(settings: &'a Settings, cwd: &Path) -> Self {
        let names = INHERITED_BY_SERVERS.iter().copied();
        let names = names.chain(settings.env_vars.iter().map(|variable| variable.name()));
        let names = names.chain(settings.http_headers_helper_env_vars.iter().map(String::as_str));
        let inherited = names.filter_map(|name| Some((name.to_owned(), std::env::var_os(name)?)));
        let whole_path = |name: &str| {
            Some((name.to_owned(), cwd.join(std::env::var_os(name).filter(|path| !path.is_empty())?).into()))
        };
        let environment = inherited
            .chain(CERTIFICATE_VARIABLES.into_iter().filter_map(whole_path))
            .chain(settings.env.iter().map(|(name, value)| (name.clone(), value.into())));
        let directory = match settings.cwd.as_deref() {
            None => cwd.to_owned(),
            Some("") => PathBuf::new(),
            Some(folder) => cwd.join(folder),
        };
        Self { settings, directory, environment: environment.collect() }
    }

    /// Any program, with this server's environment and directory.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment).current_dir(&self.directory);
        command
    }

    pub(super) fn start(&self) -> Result<Connection, Unstartable> {
        if !self.directory.is_dir() {
            return Err(Unstartable::MissingDirectory(self.directory.clone()));
        }
        let program = self.find(self.name()).ok_or_else(|| self.why_not_found())?;
        let mut command = self.command(&program);
        command.args(&self.settings.args);
        Connection::stdio(command).map_err(|error| self.script_fault().unwrap_or(Unstartable::Other(error)))
    }

    /// What is wrong with the program's `#!` line, if anything. With `env` in it, that shows only as an exit.
    pub(super) fn script_fault(&self) -> Option<Unstartable> {
        self.shebang_fault(self.find(self.name())?)
    }

    fn shebang_fault(&self, script: PathBuf) -> Option<Unstartable> {
        let mut start = Vec::new();
        std::fs::File::open(&script).ok()?.take(SHEBANG_BYTES).read_to_end(&mut start).ok()?;
        let text = String::from_utf8_lossy(&start);
        let Some(line) = text.split('\n').next()?.strip_prefix("#!") else {
            return (cfg!(unix) && !start.contains(&0)).then_some(Unstartable::NoShebang(script));
        };
        if line.ends_with('\r') {
            return Some(Unstartable::CrlfShebang(script));
        }
        let mut words = line.split_whitespace().filter(|word| !word.ends_with("/env") && !word.starts_with('-'));
        let interpreter = words.find(|word| !word.contains('='))?.to_owned();
        self.find(&interpreter).is_none().then_some(Unstartable::MissingInterpreter { script, interpreter })
    }

    fn name(&self) -> &str {
        self.settings.command.as_deref().unwrap_or_default()
    }

    /// Relative folders start at the server's directory, and nothing expands `~`.
    fn search_path(&self) -> Vec<PathBuf> {
        let folders = self.environment.get("PATH").into_iter().flat_map(std::env::split_paths);
        folders.map(|folder| self.directory.join(folder)).collect()
    }

    pub(super) fn find(&self, program: &str) -> Option<PathBuf> {
        self.find_in(program, self.search_path())
    }

    fn find_in(&self, program: &str, folders: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
        find_program(program.as_ref(), std::env::join_paths(folders).ok().as_deref(), &self.directory).ok()
    }

    fn path_needed_by(&self, script: &Path) -> Option<String> {
        let Unstartable::MissingInterpreter { interpreter, .. } = self.shebang_fault(script.to_owned())? else {
            return None;
        };
        let folder = script.parent()?.to_owned();
        self.find_in(&interpreter, [folder.clone()])?;
        std::env::join_paths([folder].into_iter().chain(self.search_path())).ok()?.into_string().ok()
    }

    fn why_not_found(&self) -> Unstartable {
        let name = self.name();
        let is_path = Path::new(name).components().count() > 1;
        let searched = if is_path { vec![self.directory.clone()] } else { self.search_path() };
        if let Some(file) = searched.iter().map(|folder| folder.join(name)).find(|file| file.is_file()) {
            return Unstartable::NotExecutable(file);
        }
        if is_path && self.directory.join(name).is_dir() {
            return Unstartable::Other(io::ErrorKind::IsADirectory.into());
        }
        let words = shlex::split(name).filter(|words| words.len() > 1);
        if let Some(words) = words.filter(|words| !words[0].contains('/') || self.find(&words[0]).is_some()) {
            return Unstartable::ArgumentsInCommand(words);
        }
        let ours = std::env::var_os("PATH").unwrap_or_default();
        if let Some(found) =
            self.find_in(name, std::env::split_paths(&ours)).filter(|_| self.settings.env.contains_key("PATH"))
        {
            return Unstartable::HiddenByPath(found);
        }
        let file_name = Path::new(name).file_name().and_then(OsStr::to_str).unwrap_or(name);
        let elsewhere = self.find_in(file_name, self.search_path().into_iter().chain(usual_folders()));
        let needed_path = elsewhere.as_deref().and_then(|found| self.path_needed_by(found));
        let similar = if is_path { None } else { similar_program(name, &searched) };
        Unstartable::NotFound { searched: if is_path { Vec::new() } else { searched }, elsewhere, needed_path, similar }
    }
}

fn usual_folders() -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let expand = |folder: &str| match folder.split_once("/*/") {
        Some((versions, rest)) => entries(&home.join(versions)).map(|version| version.path().join(rest)).collect(),
        None => vec![home.join(folder)],
    };
    USUAL_FOLDERS.into_iter().flat_map(expand).collect()
}

/// Among thousands of programs only a slip of a key or two is worth suggesting.
fn similar_program(name: &str, folders: &[PathBuf]) -> Option<String> {
    let programs =
        folders.iter().flat_map(|folder| entries(folder)).filter_map(|file| file.file_name().into_string().ok());
    let close: Vec<_> =
        programs.filter(|program| strsim::damerau_levenshtein(program, name) <= 1 + name.len() / 8).collect();
    nearest(name, close.iter().map(String::as_str)).map(str::to_owned)
}

fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}
