//! The command line: one file a command, and the only code that prints for people.
#![expect(clippy::print_stderr, reason = "this module is the one that talks to people")]

mod check;
mod guard;
mod lock;
mod log;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit status of a command that could not run; 1 is left for "ran, and found something".
const COULD_NOT_RUN: u8 = 2;

#[derive(Parser)]
#[command(version, about, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Start, diagnose, price and review the MCP servers that Codex is configured with
    Check(check::Arguments),
    /// Stand between an MCP client and one server, and enforce a policy. `wrap` sets this up
    Guard(Box<crate::policy::Guarded>),
    /// Read the audit trail of `serve` and `guard`
    Log(log::Arguments),
    /// Record those servers' tool definitions as reviewed, in codex-link.lock
    Lock(lock::Arguments),
}

pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(COULD_NOT_RUN)
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    match cli.command {
        None => anyhow::bail!("no command given; see `codex-link --help`"),
        Some(Command::Check(arguments)) => check::run(arguments),
        Some(Command::Guard(guarded)) => guard::run(*guarded),
        Some(Command::Log(arguments)) => log::run(arguments),
        Some(Command::Lock(arguments)) => lock::run(arguments),
    }
}
