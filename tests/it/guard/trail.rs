//! No call runs without a record, whatever becomes of the state folder.

use serde_json::json;
use testkit::Client;
use testkit::faults::SmallDisk;

use super::{ALLOW_ALL, Setup, records};
use crate::support::{BINARY, complaint};

fn small_state(setup: &Setup) -> SmallDisk {
    SmallDisk::over(&setup.world.path("home/.codex-link"))
}

fn statuses(setup: &Setup, disk: &SmallDisk) -> Vec<String> {
    let records = records(disk.enter(&setup.world.command(BINARY)));
    records.iter().map(|record| record["status"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn on_a_full_disk_no_call_runs_until_there_is_room() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let disk = small_state(&setup);
    disk.fill(0);
    let mut client = Client::connect(&mut disk.enter(&setup.guard()));
    client.call("echo", json!({})).fails_with("did not run: it cannot be recorded").fails_with("No space left");
    assert_eq!(setup.received("tools/call").len(), 0);
    disk.make_room();
    client.call("echo", json!({})).ok();
    assert_eq!(statuses(&setup, &disk), ["denied", "success"]);
}

#[test]
fn a_call_that_ran_as_the_disk_filled_keeps_its_record_past_the_guards_death() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let disk = small_state(&setup);
    let mut client = Client::connect(&mut disk.enter(&setup.guard()));
    client.call("echo", json!({})).ok();
    disk.fill(0);
    let ran = 1 + (0..100).take_while(|_| !client.call("echo", json!({})).is_error()).count();
    assert_eq!((setup.received("tools/call").len(), ran < 100), (ran, true));
    client.process().signal("KILL");
    client.close();

    disk.make_room();
    let log = disk.enter(setup.world.command(BINARY).arg("log")).output().unwrap();
    assert_eq!(String::from_utf8(log.stderr).unwrap(), "", "no line is torn");
    assert_eq!(statuses(&setup, &disk), vec!["success"; ran]);
}

#[test]
fn with_a_read_only_state_folder_the_guard_does_not_start_and_the_trail_still_reads() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    setup.connect().call("echo", json!({})).ok();
    let disk = small_state(&setup);
    disk.set_read_only(true);
    let said = complaint(&mut disk.enter(&setup.guard()));
    assert!(said.contains("Read-only file system") && said.contains("set CODEX_LINK_HOME"), "{said}");
    assert_eq!((setup.received("initialize").len(), statuses(&setup, &disk)), (1, vec!["success".to_owned()]));
}

#[test]
fn a_trail_that_goes_away_under_a_guard_stops_its_calls_and_gets_every_record_when_it_is_back() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let (mut client, folder) = (setup.connect(), setup.world.path("home/.codex-link/audit"));
    std::fs::remove_dir_all(&folder).unwrap();
    std::fs::write(&folder, "").unwrap();
    client.call("echo", json!({})).fails_with("cannot be recorded");
    std::fs::remove_file(&folder).unwrap();
    client.call("echo", json!({})).ok();
    assert_eq!((setup.received("tools/call").len(), setup.trail("rule")), (1, json!(["audit", "*"])));
}

#[test]
fn eight_guards_on_one_state_folder_record_each_call_once() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let work = |guard: usize| {
        let mut client = setup.connect();
        let calls: Vec<_> = (0..25).map(|call| client.begin_call("echo", json!({"n": guard * 25 + call}))).collect();
        calls.into_iter().for_each(|call| drop(client.finish_call(call).ok()));
    };
    std::thread::scope(|scope| (0..8).for_each(|guard| drop(scope.spawn(move || work(guard)))));
    let inputs = setup.trail("input");
    let mut numbers: Vec<_> = inputs.as_array().unwrap().iter().map(|input| input["n"].as_u64().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, (0..200).collect::<Vec<_>>());
    assert_eq!(std::fs::read_dir(setup.world.path("home/.codex-link/audit/open")).unwrap().count(), 0);
}
