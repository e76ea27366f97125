//! `lock` on a disk that fails, and killed as it writes: the old lock or the new one, and nothing between.

use std::fs;
use std::path::Path;
use std::process::Command;

use testkit::World;
use testkit::faults::{SmallDisk, run_killed_at};

use super::{LOCK, offer, run, tool};
use crate::support::BINARY;

/// A locked server that has changed since, and its lock.
fn drifted(world: &World) -> String {
    offer(world, &[tool("add", "Adds one note.")]);
    assert_eq!(run(world, &["lock"]).0, 0);
    offer(world, &[tool("add", &"Adds two notes. ".repeat(1000))]);
    world.read(LOCK)
}

/// Without Codex, whose own files are not under test.
fn lock(world: &World) -> Command {
    let mut command = world.command(BINARY);
    command.arg("lock").env("CODEX_CLI_PATH", "/nowhere");
    command
}

fn our_files(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.contains("codex-link")).collect()
}

#[test]
fn a_full_or_read_only_disk_is_an_error_that_keeps_the_old_lock() {
    let world = World::new();
    let (old, home) = (drifted(&world), world.path("home/.codex"));
    let disk = SmallDisk::over(&home);
    let stored = || fs::read_to_string(disk.inside(&world.path(LOCK))).unwrap();
    let fails = |cause: &str| {
        let output = disk.enter(&lock(&world)).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && said.contains(cause) && said.contains("codex-link.lock"), "{said}");
        assert!(output.stdout.is_empty(), "nothing is said to be locked");
        assert_eq!((stored(), our_files(&disk.inside(&home))), (old.clone(), vec!["codex-link.lock".to_owned()]));
    };
    disk.fill(1);
    fails("No space left");
    disk.make_room();
    disk.set_read_only(true);
    fails("Read-only");
    disk.set_read_only(false);
    assert!(disk.enter(&lock(&world)).output().unwrap().status.success() && stored().contains("two notes"));
}

#[test]
fn a_lock_that_is_killed_at_any_step_is_old_or_new_and_the_next_run_finishes() {
    let world = World::new();
    let old = drifted(&world);
    assert_eq!(run(&world, &["lock"]).0, 0);
    let (new, mut steps) = (world.read(LOCK), 0);
    while {
        world.write(LOCK, &old);
        steps += 1;
        run_killed_at(steps, &lock(&world)).is_none()
    } {
        assert!([&old, &new].contains(&&world.read(LOCK)), "step {steps}");
        assert!(lock(&world).output().unwrap().status.success() && world.read(LOCK) == new, "step {steps}");
        assert_eq!(our_files(&world.path("home/.codex")), ["codex-link.lock"], "step {steps}");
    }
    assert!(steps > 2 && world.read(LOCK) == new);
}
