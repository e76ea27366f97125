//! Parses the command line, runs the command, and turns its outcome into an exit status.

fn main() -> std::process::ExitCode {
    codex_link::cli::main()
}
