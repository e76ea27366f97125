//! The fault fixtures really inflict their faults, so that a test which relies on one cannot pass idly.

use std::process::Command;

use testkit::faults::{SmallDisk, run_killed_at};
use testkit::{World, capped};

fn script(world: &World, script: &str) -> Command {
    let mut command = world.command("sh");
    command.args(["-c", script]);
    command
}

#[test]
fn a_process_is_killed_before_each_step_in_turn() {
    let world = World::new();
    let steps = script(&world, "true > a; true > b; echo done");
    let made = || ["project/a", "project/b"].map(|file| world.path(file).exists());
    assert_eq!((run_killed_at(1, &steps), made()), (None, [false, false]));
    assert_eq!((run_killed_at(2, &steps), made()), (None, [true, false]));
    assert_eq!(run_killed_at(3, &steps).unwrap().stdout, b"done\n");
}

#[test]
fn a_small_disk_fills_and_turns_read_only() {
    let world = World::new();
    let file = world.write("project/a", "old");
    let disk = SmallDisk::over(&world.project());
    let complaint = || String::from_utf8(disk.enter(&script(&world, "cp a b")).output().unwrap().stderr).unwrap();
    let mut ids = script(&world, "id -u; id -g");
    assert_eq!(disk.enter(&ids).output().unwrap(), ids.output().unwrap());
    disk.fill(0);
    assert!(complaint().contains("No space left"));
    disk.make_room();
    disk.set_read_only(true);
    assert!(complaint().contains("Read-only"));
    disk.set_read_only(false);
    assert_eq!(complaint(), "");
    assert_eq!(std::fs::read(disk.inside(&file.with_file_name("b"))).unwrap(), b"old");
}

#[test]
fn a_capped_process_cannot_take_a_gigabyte() {
    let world = World::new();
    let output = capped(&script(&world, "dd if=/dev/zero of=/dev/null bs=1G count=1")).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("memory"));
}
