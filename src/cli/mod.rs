//! The command line: one file a command, and the only code that prints for people.
#![expect(clippy::print_stderr, reason = "this module is the one that talks to people")]

mod check;
mod completions;
mod guard;
mod install;
mod lock;
mod log;
mod login;
mod serve;
mod token;
mod wrap;

// What several commands share.
mod findings;
mod paths;
mod progress;
mod servers;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};

use crate::process::stop_requested;
use crate::text::printable;

/// The exit status of a command that could not run; 1 is left for "ran, and found something".
const COULD_NOT_RUN: u8 = 2;

#[derive(Parser)]
#[command(version, about, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    leading: serve::LeadingFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Run Codex as an MCP server, over stdio or HTTP
    #[command(visible_alias = "mcp-server")]
    Serve(Box<serve::Arguments>),
    /// Add `serve` to an MCP client's config, and try it
    Install(install::Arguments),
    /// Remove it from there
    Uninstall(install::Removal),
    /// Manage the named bearer tokens of `serve --http`
    #[command(subcommand)]
    Token(token::Arguments),
    /// Start, diagnose, price and review the MCP servers that Codex is configured with
    Check(check::Arguments),
    /// Record those servers' tool definitions as reviewed, in codex-link.lock
    Lock(lock::Arguments),
    /// Put `guard` in front of a configured server, with a proposed policy and a lock
    Wrap(wrap::Arguments),
    /// Take `guard` away from a server, and restore its entry
    Unwrap(wrap::Arguments),
    /// Stand between an MCP client and one server, and enforce a policy. `wrap` sets this up
    Guard(Box<crate::policy::Guarded>),
    /// Log in to a guarded HTTP server with OAuth
    Login(login::Arguments),
    /// Delete the tokens of such a login
    Logout(login::Target),
    /// Read the audit trail of `serve` and `guard`
    Log(log::Arguments),
    /// Print a completion script for a shell
    Completions(completions::Arguments),
}

pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        // Not `eprintln!`, which panics when nobody reads.
        let _ = writeln!(std::io::stderr(), "error: {}", printable(&format!("{error:#}")));
        ExitCode::from(COULD_NOT_RUN)
    })
}

fn run(Cli { command, leading }: Cli) -> anyhow::Result<ExitCode> {
    let takes_leading_flags = matches!(command, Command::Serve(_)) || leading == serve::LeadingFlags::default();
    anyhow::ensure!(takes_leading_flags, "options go after the command");
    match command {
        Command::Serve(arguments) => block_on(serve::run(*arguments, leading)),
        Command::Install(arguments) => install::install(&arguments),
        Command::Uninstall(removal) => install::uninstall(&removal),
        Command::Completions(arguments) => completions::run(&arguments),
        Command::Token(arguments) => block_on(token::run(arguments)),
        Command::Check(arguments) => check::run(arguments),
        Command::Guard(guarded) => block_on(guard::run(*guarded)),
        Command::Log(arguments) => log::run(arguments),
        Command::Lock(arguments) => lock::run(arguments),
        Command::Wrap(arguments) => wrap::wrap(&arguments),
        Command::Unwrap(arguments) => wrap::unwrap(&arguments),
        Command::Login(arguments) => login::login(arguments),
        Command::Logout(target) => login::logout(&target),
    }
}

/// One thread is plenty: we mostly wait for other programs.
fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A read of stdin or a name lookup cannot be cancelled, and would hold the exit up.
    runtime.shutdown_background();
    outcome
}

/// Runs `work`, unless Ctrl-C comes first. Either way, the servers that it started are gone afterwards.
fn until_stopped<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    block_on(async {
        let stop = stop_requested()?;
        tokio::select! {
            outcome = work => outcome,
            () = stop => anyhow::bail!("interrupted"),
        }
    })
}

/// Runs `work` on another thread, so that Ctrl-C is heard while it computes, or waits for a file or a reader.
async fn stoppable(work: impl FnOnce() -> anyhow::Result<ExitCode> + Send + 'static) -> anyhow::Result<ExitCode> {
    tokio::task::spawn_blocking(work).await?
}

/// A reader that has seen enough changes no verdict.
fn print(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot print the report"),
    }
}
