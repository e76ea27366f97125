//! Hard conditions for the program under test: caps on its resources, a full disk, and death at a chosen step.
//!
//! A command given to these keeps its program, arguments, folder and the variables set on it, and nothing else.

#[cfg(target_os = "linux")]
mod disk;
#[cfg(target_os = "linux")]
mod tripwire;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

#[cfg(target_os = "linux")]
pub use disk::SmallDisk;
#[cfg(target_os = "linux")]
pub use tripwire::{Tripwire, run_killed_at};

use crate::install::run;
use crate::{codex, target_folder};

/// Room for an unoptimised build, and for the servers that it starts, which inherit both caps.
const MEMORY_CAP_KIB: u32 = 512 * 1024;
const CPU_CAP_SECONDS: u32 = 30;

/// The same command, which dies if it allocates 512 MiB or computes for 30 seconds. The Codex on its `PATH` is exempt.
pub fn capped(command: &Command) -> Command {
    let caps = format!("ulimit -S -d {MEMORY_CAP_KIB} && ulimit -S -t {CPU_CAP_SECONDS}");
    after_shell(&format!("{caps} && PATH='{}':$PATH", folder_of_exempt_codex().display()), command)
}

/// Codex reserves a large stack for each of its threads, and would hit the cap now and then.
fn folder_of_exempt_codex() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = target_folder().join("uncapped").join(&codex().version);
        std::fs::create_dir_all(&folder).unwrap();
        let lift = r#"ulimit -S -d "$(ulimit -H -d)"; ulimit -S -t "$(ulimit -H -t)""#;
        let script = format!("#!/bin/sh\n{lift}\nexec '{}' \"$@\"", codex().program.display());
        // By a child: a descriptor of ours could leak into another test's fork, and leave the script busy.
        let install = r#"printf '%s\n' "$0" > $$ && chmod +x $$ && mv $$ codex"#;
        run(Command::new("sh").args(["-c", install, &script]).current_dir(&folder));
        folder
    });
    &FOLDER
}

/// The shell becomes the program, which so keeps its process id.
fn after_shell(script: &str, command: &Command) -> Command {
    behind(&["/bin/sh", "-c", &format!(r#"{script} && exec "$0" "$@""#)], command)
}

fn behind(launcher: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(launcher[0]);
    outer.args(&launcher[1..]).arg(command.get_program()).args(command.get_args());
    outer.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    outer
}
