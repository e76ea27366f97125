//! The state folder: shared, private, pruned, and clear about its own faults.

use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;
use serde_json::json;
use testkit::{Client, World, wait_until};

use super::{ask, command, reply, serve, shell, wait};

const DATABASE: &str = "home/.codex-link/database/state.sqlite";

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
    std::fs::remove_dir_all(world.path("home/.codex-link/database")).unwrap();
    world.write(DATABASE, "garbage ".repeat(1000));
    let mut client = serve(&world, &[]);
    assert_eq!(ask(&mut client, "hi").fails_with("move it away")["error"]["kind"], "storage");
    assert_eq!((world.read(DATABASE).len(), world.model.requests().len()), (8000, 1));

    std::fs::remove_file(world.path(DATABASE)).unwrap();
    assert_eq!(reply(&mut client, &thread, "again").ok()["sandbox"], "read-only");

    let below_a_file = world.write("file", "").join("state");
    ask(&mut Client::connect(command(&world, &[]).env("CODEX_LINK_HOME", below_a_file)), "hi")
        .fails_with("CODEX_LINK_HOME");
}

#[test]
fn a_database_from_a_newer_release_is_left_alone() {
    let world = World::new();
    Connection::open(world.write(DATABASE, "")).unwrap().pragma_update(None, "user_version", 999).unwrap();
    ask(&mut serve(&world, &[]), "hi").fails_with("a newer codex-link");
}

#[test]
fn a_database_of_format_1_opens_whole() {
    let world = World::new();
    Connection::open(world.write(DATABASE, ""))
        .unwrap()
        .execute_batch(include_str!("../../fixtures/formats/database-1.sql"))
        .unwrap();
    let mut client = Client::connect(command(&world, &[]).env("CODEX_HOME", "/srv/codex"));
    let session = client.call("listSessions", json!({})).ok()["sessions"][0].clone();
    let fields = ["sessionId", "cwd", "model", "sandbox", "isolated", "turnCount"].map(|field| session[field].clone());
    assert_eq!(json!(fields), json!(["refactor", "/srv/project", "gpt-5.5", "workspace-write", true, 2]));

    let job = client.call("wait", json!({"jobId": session["jobId"]})).fails_with("The job timed out");
    assert_eq!(
        (job.text(), &job["usage"]["totalTokens"], super::changes::listed(&job)),
        ("Half done.", &json!(110), vec!["added a.txt".to_owned()])
    );
    assert!(
        String::from_utf8(world.command(super::BINARY).args(["token", "list"]).output().unwrap().stdout)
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
    client.close();
    Connection::open(world.path(DATABASE)).unwrap().execute("UPDATE jobs SET ended_at = 0", []).unwrap();

    let mut client = serve(&world, &[]);
    wait_until("the pruning", || wait(&mut client, &plain).is_error());
    client.call("apply", json!({"jobId": isolated["jobId"]})).ok();
    reply(&mut client, &plain, "the thread itself stays").ok();
}
