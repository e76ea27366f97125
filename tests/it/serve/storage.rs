//! The state folder: shared, private, pruned, and clear about its own faults.

use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;
use serde_json::json;
use testkit::faults::SmallDisk;
use testkit::{Client, Step, World, capped, wait_until};

use super::{ask, command, held, reply, serve, shell, wait};
use crate::support::BINARY;

const DATABASE: &str = "home/.codex-link/database/state.sqlite";
const PAGE_BYTES: usize = 4096;

#[test]
fn eight_servers_start_together_on_one_new_private_folder() {
    let world = World::new();
    let mut clients: Vec<_> = (0..8).map(|_| serve(&world, &[])).collect();
    let calls: Vec<_> = clients.iter_mut().map(|client| client.begin_call("codex", json!({"prompt": "hi"}))).collect();
    clients.iter_mut().zip(calls).for_each(|(client, call)| drop(client.finish_call(call).ok()));
    assert_eq!(clients[0].call("listSessions", json!({}))["sessions"].as_array().unwrap().len(), 8);

    assert_eq!(world.path("home/.codex-link").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let open_to_others =
        world.command("find").arg(world.path("home/.codex-link")).args(["-perm", "-004"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&open_to_others.stdout), "");
}

#[test]
fn a_damaged_or_unusable_database_is_named_and_recovered_from() {
    let world = World::new();
    let thread = serve(&world, &[]).call("codex", json!({"prompt": "heron", "sandbox": "workspace-write"})).ok();
    let (whole, jobs_page) = settled_database(&world);
    let mut bad_page = whole.clone();
    bad_page[jobs_page..][..PAGE_BYTES].fill(0xff);
    for damaged in [b"garbage ".repeat(1000), whole[..PAGE_BYTES + 100].to_vec(), bad_page] {
        std::fs::remove_dir_all(world.path("home/.codex-link/database")).unwrap();
        world.write(DATABASE, &damaged);
        let (mut client, asked) = (serve(&world, &[]), world.model.requests().len());
        assert_eq!(ask(&mut client, "hi").fails_with("move it away")["error"]["kind"], "storage");
        assert!(std::fs::read(world.path(DATABASE)).unwrap() == damaged && world.model.requests().len() == asked);

        // The same server goes on, though it may have had the damaged file open.
        std::fs::rename(world.path(DATABASE), world.path("damaged")).unwrap();
        assert_eq!(reply(&mut client, &thread, "again").ok()["sandbox"], "read-only");
    }

    let below_a_file = world.write("file", "").join("state");
    ask(&mut Client::connect(command(&world, &[]).env("CODEX_LINK_HOME", below_a_file)), "hi")
        .fails_with("CODEX_LINK_HOME");
}

/// Its bytes with nothing left in the log, and where the table of jobs starts.
fn settled_database(world: &World) -> (Vec<u8>, usize) {
    let find = "SELECT rootpage FROM sqlite_schema WHERE name = 'jobs'";
    let page: u32 = Connection::open(world.path(DATABASE)).unwrap().query_row(find, [], |row| row.get(0)).unwrap();
    (std::fs::read(world.path(DATABASE)).unwrap(), (page as usize - 1) * PAGE_BYTES)
}

#[test]
fn a_database_from_a_newer_release_is_left_alone() {
    let world = World::new();
    Connection::open(world.write(DATABASE, "")).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(world.path(DATABASE)).unwrap();
    ask(&mut serve(&world, &[]), "hi").fails_with("a newer codex-link wrote it (format 999). Update this");
    assert_eq!(std::fs::read(world.path(DATABASE)).unwrap(), before);
}

#[test]
fn a_read_only_state_folder_is_named_and_works_once_it_is_writable() {
    let world = World::new();
    let disk = SmallDisk::over(&world.path("home/.codex-link"));
    assert!(disk.enter(world.command(BINARY).args(["token", "list"])).status().unwrap().success());
    disk.set_read_only(true);
    let mut client = Client::connect(&mut disk.enter(&command(&world, &[])));
    ask(&mut client, "hi").fails_with("Read-only").fails_with("CODEX_LINK_HOME");
    disk.set_read_only(false);
    ask(&mut client, "hi").ok();
}

#[test]
fn a_disk_that_fills_during_an_isolated_turn_loses_no_work() {
    let world = World::new();
    world.commit();
    let disk = SmallDisk::over(&world.path("home/.codex-link"));
    let mut client = Client::connect(&mut disk.enter(&command(&world, &[])));
    let (step, gate) = held(Step::run("seq 9999 > late"));
    world.model.on("work", [Step::run("echo early > early"), step, Step::say_output()]);
    let call = client.begin_call("codex", json!({"prompt": "work", "isolate": true}));
    gate.wait();
    disk.fill(0);
    gate.wait();
    let job = client.finish_call(call).ok();
    assert!(job.text().contains("No space left") && job["warnings"].to_string().contains("No space left"), "{job:?}");

    disk.make_room();
    let (step, gate) = held(Step::say("heron"));
    world.model.on("think", [step]);
    let call = client.begin_call("codex", json!({"prompt": "think"}));
    gate.wait();
    disk.fill(0);
    gate.wait();
    let unstored = client.finish_call(call).ok();
    assert_eq!(wait(&mut client, &unstored).ok().text(), "heron");
    ask(&mut client, "hi").fails_with("space");
    client.call("apply", json!({"jobId": job["jobId"]})).fails_with("No space left").fails_with("worktree is kept");

    disk.make_room();
    ask(&mut client, "hi").ok();
    client.close();
    let mut client = Client::connect(&mut disk.enter(&command(&world, &[])));
    assert_eq!(wait(&mut client, &unstored).ok().text(), "heron");
    client.call("apply", json!({"jobId": job["jobId"]})).ok();
    assert_eq!(world.read("project/early"), "early\n");

    world.write("project/large", vec![1; 1 << 20]);
    disk.fill(100);
    client.call("codex", json!({"prompt": "hi", "isolate": true})).fails_with("No space left");
    assert!(!world.path("project/.git/worktrees").exists());
    assert_eq!(disk.inside(&world.path("home/.codex-link/worktrees/local")).read_dir().unwrap().count(), 0);
}

#[test]
fn a_database_of_format_1_opens_whole() {
    let world = World::new();
    let home = world.path("home/.codex");
    Connection::open(world.write(DATABASE, ""))
        .unwrap()
        .execute_batch(
            &include_str!("../../fixtures/formats/database-1.sql").replace("/srv/codex", home.to_str().unwrap()),
        )
        .unwrap();
    let mut client = Client::connect(&mut command(&world, &[]));
    let session = client.call("listSessions", json!({})).ok()["sessions"][0].clone();
    let fields = ["sessionId", "cwd", "model", "sandbox", "isolated", "turnCount"].map(|field| session[field].clone());
    assert_eq!(json!(fields), json!(["refactor", "/srv/project", "gpt-5.5", "workspace-write", true, 2]));

    let job = client.call("wait", json!({"jobId": session["jobId"]})).fails_with("The job timed out");
    assert_eq!(
        (job.text(), &job["usage"]["totalTokens"], super::changes::listed(&job)),
        ("Half done.", &json!(110), vec!["added a.txt".to_owned()])
    );
    assert!(
        String::from_utf8(world.command(BINARY).args(["token", "list"]).output().unwrap().stdout)
            .unwrap()
            .starts_with("ci\t")
    );
}

#[test]
fn old_results_are_pruned_but_not_the_way_to_unapplied_work() {
    let world = World::new();
    world.commit();
    let mut client = serve(&world, &[]);
    let (plain, isolated) =
        (ask(&mut client, "hi").ok(), shell(&world, &mut client, "codex", json!({"isolate": true}), "touch work"));
    let recent = ask(&mut client, "hi").ok();
    client.close();
    // Eight days old, but for one that is six days old; and a busy week's worth of others.
    let aged = "UPDATE jobs SET ended_at = ended_at - (CASE id WHEN 'RECENT' THEN 6 ELSE 8 END) * 86400000;
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO jobs SELECT i, '', '', NULL, 'completed', NULL, 0, 0, 0, hex(zeroblob(2000)) FROM n;";
    let database = Connection::open(world.path(DATABASE)).unwrap();
    database.execute_batch(&aged.replace("RECENT", recent["jobId"].as_str().unwrap())).unwrap();

    let mut client = Client::connect(&mut capped(&command(&world, &[])));
    wait_until("the pruning", || wait(&mut client, &plain).is_error());
    wait(&mut client, &recent).ok();
    assert!(database.pragma_query_value(None, "page_count", |row| row.get::<_, u32>(0)).unwrap() < 100);
    client.call("apply", json!({"jobId": isolated["jobId"]})).ok();
    reply(&mut client, &plain, "the thread itself stays").ok();
}
