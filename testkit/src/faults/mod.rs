//! Hard conditions for the program under test: caps on its resources, a full disk, and death at a chosen step.
//!
//! A command given to these keeps its program, arguments, folder and the variables set on it, and nothing else.

#[cfg(target_os = "linux")]
mod disk;
#[cfg(target_os = "linux")]
mod tripwire;

use std::process::Command;

#[cfg(target_os = "linux")]
pub use disk::SmallDisk;
#[cfg(target_os = "linux")]
pub use tripwire::{Tripwire, run_killed_at};

/// Children inherit both caps, so there is room for Codex and for an unoptimised build.
const MEMORY_CAP_KIB: u32 = 512 * 1024;
const CPU_CAP_SECONDS: u32 = 30;

/// The same command, which dies if it allocates 512 MiB or computes for 30 seconds.
pub fn capped(command: &Command) -> Command {
    after_shell(&format!("ulimit -d {MEMORY_CAP_KIB} && ulimit -t {CPU_CAP_SECONDS}"), command)
}

/// The shell becomes the program, which so keeps its process id.
fn after_shell(script: &str, command: &Command) -> Command {
    behind(&["sh", "-c", &format!(r#"{script} && exec "$0" "$@""#)], command)
}

fn behind(launcher: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(launcher[0]);
    outer.args(&launcher[1..]).arg(command.get_program()).args(command.get_args());
    outer.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    outer
}
