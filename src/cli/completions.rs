//! `codex-link completions`.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut super::Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    // For bash, clap_complete 4.6 spells a hyphenated name in two ways, and then matches no command.
    let script = String::from_utf8(script)?.replace("codex__subcmd__link", "codex__link");
    std::io::stdout().write_all(script.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
