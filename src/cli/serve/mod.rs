//! `codex-link serve`: the operator's settings, and the choice of transport.

mod codex_flags;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use codex_flags::ConfigFlags;
pub use codex_flags::LeadingFlags;

use super::paths::{existing_directory, expanded};
use crate::disk::{StateFolder, home_folder, resolved};
use crate::jobs::limits::{Limits, PARENT_VARIABLE, Places, Sandbox, ServerChoice, TOKEN_VARIABLE};
use crate::serve::tools::ToolSet;
use crate::serve::{Server, http, stdio};
use crate::store::Store;

const DEFAULT_CONCURRENT: usize = 8;
/// Far past what one Codex can serve.
const MAX_CONCURRENT: usize = 1024;
/// Anything shorter can be guessed.
const MIN_TOKEN_CHARS: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// Offer only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Vec<String>,
    /// Turn a call that takes longer than this into a job, before the client gives up
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    detach_after: Option<Duration>,
    /// The time limit of a job that names none, queueing included
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "3600")]
    timeout: Duration,
    /// Decline an approval that nobody has answered by then
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "600")]
    approval_timeout: Duration,
    /// Turns at once; the rest queue in order [default: 8]
    #[arg(long, value_name = "N", env = "CODEX_MAX_CONCURRENT", hide_env_values = true)]
    max_concurrent: Option<String>,

    /// The sandbox of a new thread that names none
    #[arg(long, default_value = "read-only", help_heading = "Access")]
    sandbox: Sandbox,
    /// The highest sandbox that a caller may name [default: workspace-write, or --sandbox if that is higher]
    #[arg(long, value_name = "SANDBOX", help_heading = "Access")]
    max_sandbox: Option<Sandbox>,
    /// Allow only directories inside this one (repeatable)
    #[arg(long = "root", value_name = "DIR", value_parser = existing_directory, help_heading = "Access")]
    roots: Vec<PathBuf>,
    /// Make this path unreadable too (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Access")]
    deny_read: Vec<PathBuf>,
    /// Leave this key store, or this part of one, readable, such as ~/.ssh or ~/.aws/config (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Access")]
    allow_read: Vec<PathBuf>,
    /// Let commands read the key stores, Codex's credentials, config and history, and our state. Those that the user's Codex rules allow then run outside the sandbox, as they do in Codex
    #[arg(long, help_heading = "Access")]
    no_deny_read: bool,
    /// Give commands the network without asking
    #[arg(long, help_heading = "Access")]
    network: bool,
    /// Let callers set this key, and all below it, in `config` (repeatable)
    #[arg(long, value_name = "KEY", help_heading = "Access")]
    allow_config: Vec<String>,
    /// Pass this variable on to Codex and its commands (repeatable)
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Access")]
    pass_env: Vec<String>,
    /// The user's MCP servers to keep on: names, `inherit`, or a TOML table [default: only required ones]
    #[arg(long, value_name = "SERVERS", env = "CODEX_MCP_SERVERS", hide_env_values = true, help_heading = "Access")]
    mcp_servers: Option<String>,
    /// Do not mask secrets
    #[arg(long, help_heading = "Access")]
    no_redact: bool,

    /// The Codex program [default: `codex` on PATH]
    #[arg(long, value_name = "PATH", env = "CODEX_CLI_PATH", hide_env_values = true, help_heading = "Codex")]
    codex_cli_path: Option<String>,
    /// The model of a new thread that names none [default: the user's Codex config]
    #[arg(long, value_name = "MODEL", env = "CODEX_DEFAULT_MODEL", hide_env_values = true, help_heading = "Codex")]
    default_model: Option<String>,
    /// The model that finishes a turn when the quota runs out [default: none]
    #[arg(long, value_name = "MODEL", env = "CODEX_FALLBACK_MODEL", hide_env_values = true, help_heading = "Codex")]
    fallback_model: Option<String>,
    #[command(flatten)]
    config: ConfigFlags,

    /// Serve Streamable HTTP at /mcp on this address, such as 127.0.0.1:8080, instead of stdio
    #[arg(long, value_name = "ADDR", help_heading = "HTTP")]
    http: Option<String>,
    /// A name under which clients reach this server, besides localhost (repeatable)
    #[arg(long, value_name = "HOST", requires = "http", help_heading = "HTTP")]
    allow_host: Vec<String>,
    /// A web origin that may call, such as https://app.example.com:443 (repeatable)
    #[arg(long, value_name = "ORIGIN", requires = "http", help_heading = "HTTP")]
    allow_origin: Vec<String>,
    /// How long running turns get to finish after SIGTERM
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "600", help_heading = "HTTP")]
    drain_timeout: Duration,
}

pub async fn run(args: Arguments, leading: LeadingFlags) -> Result<ExitCode> {
    let _orphans = crate::process::Orphans::adopt();
    let mut tools = ToolSet::named(&args.tools).map_err(|error| anyhow!("--tools: {error}"))?;
    ensure!(args.detach_after.is_none() || tools.offers("wait"), "--detach-after needs `wait` among the --tools");
    if std::env::var_os(PARENT_VARIABLE).is_some() {
        eprintln!(
            "warning: started below another codex-link's Codex ({PARENT_VARIABLE} is set), so no tools are offered"
        );
        tools = ToolSet::none();
    }
    let limits = limits(&args, leading)?;
    match args.http.clone() {
        Some(address) => serve_http(&address, args, limits, tools).await?,
        None => stdio::serve(Server::start(limits, tools, args.detach_after)).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve_http(address: &str, args: Arguments, limits: Limits, tools: ToolSet) -> Result<()> {
    ensure!(!args.roots.is_empty(), "--http needs at least one --root DIR, the directories that clients may use");
    let fixed_token = given(&std::env::var(TOKEN_VARIABLE).ok());
    ensure!(
        fixed_token.is_some()
            || !Store::new(limits.places.state.clone()).run(|database| database.tokens()).await?.is_empty(),
        "--http needs a bearer token: set {TOKEN_VARIABLE}, or run `codex-link token add NAME`"
    );
    let listener =
        tokio::net::TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let bound = listener.local_addr()?;
    if fixed_token.as_ref().is_some_and(|token| token.len() < MIN_TOKEN_CHARS) {
        let fault =
            format!("{TOKEN_VARIABLE} is short enough to guess; use at least {MIN_TOKEN_CHARS} random characters");
        ensure!(bound.ip().is_loopback() && args.allow_host.is_empty(), fault);
        eprintln!("warning: {fault}");
    }
    eprintln!("listening on http://{bound}/mcp");
    let options = http::Options {
        allowed_hosts: args.allow_host,
        allowed_origins: args.allow_origin,
        fixed_token,
        drain: args.drain_timeout,
    };
    Ok(http::serve(Server::start(limits, tools, args.detach_after), listener, options).await?)
}

fn limits(args: &Arguments, leading: LeadingFlags) -> Result<Limits> {
    let max_sandbox = args.max_sandbox.unwrap_or(args.sandbox.max(Sandbox::WorkspaceWrite));
    ensure!(args.sandbox <= max_sandbox, "--sandbox is above --max-sandbox");
    ensure!(!args.pass_env.iter().any(|name| name == TOKEN_VARIABLE), "{TOKEN_VARIABLE} is never passed to Codex");
    let places = Places {
        server_cwd: resolved(&std::env::current_dir().context("the current directory is gone")?),
        roots: args.roots.clone(),
        home: resolved(&home_folder()?),
        codex_home: resolved(&crate::codex::home()?),
        state: StateFolder::at(resolved(StateFolder::locate()?.path())),
    };
    let default_model = given(&args.default_model).or(leading.model.clone());
    let (overlay, codex_arguments) = args.config.resolve(leading, &places.codex_home)?;
    let max_concurrent = given(&args.max_concurrent).map_or(DEFAULT_CONCURRENT, |text| {
        // An entry written for codex-mcp-bridge, which ignores a bad value, must keep working.
        text.parse().ok().filter(|count| (1..=MAX_CONCURRENT).contains(count)).unwrap_or_else(|| {
            eprintln!("warning: CODEX_MAX_CONCURRENT must be from 1 to {MAX_CONCURRENT}; using {DEFAULT_CONCURRENT}");
            DEFAULT_CONCURRENT
        })
    });
    let servers: ServerChoice = args
        .mcp_servers
        .as_deref()
        .unwrap_or_default()
        .parse()
        .map_err(|error| anyhow!("CODEX_MCP_SERVERS: {error}"))?;
    let absolute = |paths: &[PathBuf]| paths.iter().map(|path| resolved(&expanded(path))).collect();
    Ok(Limits {
        deny_read: absolute(&args.deny_read),
        allow_read: absolute(&args.allow_read),
        places,
        default_sandbox: args.sandbox,
        max_sandbox,
        hide_private: !args.no_deny_read,
        network: args.network,
        allow_config: args.allow_config.clone(),
        overlay,
        codex_arguments,
        codex_program: given(&args.codex_cli_path).map(expanded),
        strict_config: args.config.strict_config,
        pass_env: args.pass_env.clone(),
        servers,
        default_model,
        fallback_model: given(&args.fallback_model).filter(|model| !model.eq_ignore_ascii_case("none")),
        max_concurrent,
        timeout: args.timeout,
        approval_timeout: args.approval_timeout,
        redact: !args.no_redact,
    })
}

/// Client configs often set a variable to nothing.
fn given(value: &Option<String>) -> Option<String> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 24.0 * 60.0 * 60.0;
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= YEAR);
    seconds.map(Duration::from_secs_f64).ok_or("it must be a positive number of seconds, at most a year")
}
