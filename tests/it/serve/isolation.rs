//! Jobs in worktrees of their own, and bringing their work home.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;
use testkit::{Client, Reply, Step, World};

use super::changes::listed;
use super::{serve, shell, wait};

fn isolated(world: &World, client: &mut Client, script: &str) -> Reply {
    shell(world, client, "codex", json!({"isolate": true}), script)
}

fn apply(client: &mut Client, job: &Reply) -> Reply {
    client.call("apply", json!({"jobId": job["jobId"]}))
}

fn worktree(job: &Reply) -> &Path {
    job["cwd"].as_str().unwrap().as_ref()
}

#[test]
fn a_worktree_starts_from_the_current_files_and_every_kind_of_change_comes_back() {
    let world = World::new();
    for file in ["dirty", "gone", "old-name", "script", "becomes-folder", "folder/inner"] {
        world.write(&format!("project/{file}"), format!("{file}\n"));
    }
    world.write("project/.gitignore", "ignored\n");
    world.write("project/.gitattributes", "* text=auto\n");
    world.commit();
    for (file, content) in
        [("dirty", "UNCOMMITTED\r\n"), ("untracked", "UNTRACKED\n"), ("ignored", "IGNORED\n"), ("denied", "DENIED\n")]
    {
        world.write(&format!("project/{file}"), content);
    }
    let (status, index) = (world.git(&["status", "--short"]), fs::read(world.path("project/.git/index")).unwrap());

    let mut client = serve(&world, &["--deny-read", "denied"]);
    let script = format!(
        "cat dirty untracked ignored denied; git log --oneline; touch {}/leak; printf 'more\\r\\n' >> dirty; rm -r gone becomes-folder folder; \
         mv old-name new-name; chmod +x script; printf '\\0\\377' > binary; ln -s dirty link; echo x > folder; mkdir becomes-folder; \
         echo ghp_q8Zr3LmX0vTb7YcK2nWd5HsJ9pFg4AeU > becomes-folder/key",
        world.project().display()
    );
    let job = isolated(&world, &mut client, &script);
    let seen = ["UNCOMMITTED", "UNTRACKED", " work", "IGNORED", "DENIED"].map(|words| job.text().contains(words));
    assert_eq!(seen, [true, true, true, false, false], "{}", job.text());
    assert!(job.all_text().contains("git ignores") && !job.all_text().contains("ghp_"));
    assert_eq!(fs::read(world.path("project/.git/index")).unwrap(), index);
    assert_eq!(world.git(&["status", "--short"]), status);

    let mut client = serve(&world, &["--deny-read", "denied"]);
    let second = shell(&world, &mut client, "codex-reply", json!({"threadId": job["threadId"]}), "echo later > later");
    assert!(second["cwd"] == job["cwd"] && listed(&second) == ["added later"]);
    assert_eq!(listed(&apply(&mut client, &job).ok()).len(), 12);

    let project = |file: &str| world.project().join(file);
    assert_eq!(
        ["dirty", "new-name", "folder", "later"].map(|file| fs::read_to_string(project(file)).unwrap()),
        ["UNCOMMITTED\r\nmore\r\n", "old-name\n", "x\n", "later\n"]
    );
    assert!(
        world.read("project/becomes-folder/key").starts_with("ghp_")
            && fs::read(project("binary")).unwrap() == [0, 255]
    );
    assert!(project("script").metadata().unwrap().permissions().mode() & 0o100 != 0 && project("link").is_symlink());
    assert!(
        !project("gone").exists()
            && !project("old-name").exists()
            && project("denied").exists()
            && !worktree(&job).exists()
    );
    assert_eq!((world.git(&["worktree", "list"]).lines().count(), world.git(&["branch"]).as_str()), (1, "* main\n"));
    apply(&mut client, &job).fails_with("already applied");

    // The thread stays isolated, in a fresh copy.
    let third =
        shell(&world, &mut client, "codex-reply", json!({"threadId": job["threadId"]}), "cat later; touch third");
    assert!(third.text().contains("later") && !project("third").exists());
}

#[test]
fn five_jobs_run_at_once_and_two_conflict() {
    let world = World::new();
    world.write("project/shared", "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
    world.commit();
    let mut client = serve(&world, &[]);
    let all_running = std::sync::Arc::new(std::sync::Barrier::new(5));
    let edits = [("1", "a"), ("9", "b"), ("5", "c"), ("5", "d"), ("none", "e")];
    let jobs = edits.map(|(line, name)| {
        let (together, script) =
            (all_running.clone(), format!("sed s/{line}/{name}/ shared > {name}; cp {name} shared"));
        let step = Step::with(move |_| {
            together.wait();
            Step::run(&script)
        });
        world.model.on(&format!("job {name}"), [step]);
        client.call("codex", json!({"prompt": format!("job {name}"), "isolate": true, "background": true})).ok()
    });
    let jobs = jobs.map(|job| wait(&mut client, &job).ok());
    assert!(jobs.iter().all(|job| job["changes"]["shared"].is_null()));

    for job in [&jobs[0], &jobs[1], &jobs[2], &jobs[4]] {
        apply(&mut client, job).ok();
    }
    assert_eq!(apply(&mut client, &jobs[3]).fails_with("real tree: shared.")["error"]["kind"], "conflict");
    assert_eq!(world.read("project/shared"), "a\n2\n3\n4\nc\n6\n7\n8\nb\n");
    assert!(!world.path("project/d").exists() && worktree(&jobs[3]).join("d").exists());
    client.call("apply", json!({"jobId": jobs[3]["jobId"], "discard": true})).ok();
    assert!(!worktree(&jobs[3]).exists());
}

#[test]
fn work_that_git_ignores_is_kept_until_it_is_discarded() {
    let world = World::new();
    world.write("project/.gitignore", "*.out\n");
    world.write("project/sub/file", "");
    world.commit();
    let mut client = serve(&world, &[]);
    let script = "mkdir __pycache__; touch report.out code __pycache__/x.out";
    let job = shell(&world, &mut client, "codex", json!({"isolate": true, "cwd": "sub"}), script);
    let applied = apply(&mut client, &job).ok();
    let kept = Path::new(applied["warnings"][0].as_str().unwrap().split_once("them: ").unwrap().1);
    assert!(kept.ends_with("sub/report.out") && kept.exists(), "{kept:?}");
    assert!(world.path("project/sub/code").exists() && !worktree(&job).exists());
    client.call("apply", json!({"jobId": job["jobId"], "discard": true})).ok();
    assert!(!kept.exists());
}

#[test]
fn the_users_own_denials_hold_in_the_real_tree_and_in_the_copy() {
    let world = World::new();
    world.configure("default_permissions = 'mine'\n[permissions.mine.filesystem.':workspace_roots']\nplain = 'deny'\n'**/*.env' = 'deny'");
    ["plain", "sub/a.env"].iter().for_each(|file| drop(world.write(&format!("project/{file}"), "HIDDEN")));
    let open = world.write("project/open", "VISIBLE");
    world.commit();
    let mut client = serve(&world, &[]);
    for isolate in [false, true] {
        let script = format!("cat plain sub/a.env open; cd {}; cat plain sub/a.env", world.project().display());
        let seen =
            shell(&world, &mut client, "codex", json!({"isolate": isolate, "files": [open, "sub/a.env"]}), &script);
        assert!(seen.text().contains("VISIBLE") && world.model.last_request().prompt().contains("VISIBLE"));
        assert!(!world.model.last_request().contains("HIDDEN"));
    }
}

#[test]
fn cancelled_work_is_kept() {
    let world = World::new();
    world.commit();
    world.model.on("work", [Step::run("touch half"), Step::Stall("x".into())]);
    let mut client = serve(&world, &[]);
    let job = client.call("codex", json!({"prompt": "work", "isolate": true, "background": true})).ok();
    testkit::wait_until("the command", || world.model.requests().len() == 2);
    assert_eq!(listed(&client.call("cancel", json!({"jobId": job["jobId"]}))), ["added half"]);
    assert_eq!(listed(&apply(&mut client, &job).ok()), ["added half"]);
}

#[test]
fn work_is_kept_when_a_stop_outlasts_its_time_to_wind_down() {
    let world = World::new();
    world.commit();
    let (hold, path) = (world.path("hold"), std::env::var("PATH").unwrap());
    let slow_git = format!("while [ -e {hold:?} ]; do sleep 0.5; done; PATH={path:?} exec git \"$@\"");
    world.script("bin/git", &slow_git);
    let mut command = super::command(&world, &[]);
    command.env("CODEX_CLI_PATH", &testkit::codex().program);
    let mut client = Client::connect(command.env("PATH", format!("{}:{path}", world.path("bin").display())));
    world.model.on("work", [Step::run("touch half"), Step::Stall("x".into())]);
    let job = client.call("codex", json!({"prompt": "work", "isolate": true, "background": true})).ok();
    testkit::wait_until("the command", || world.model.requests().len() == 2);

    fs::write(&hold, "").unwrap();
    client.call("cancel", json!({"jobId": job["jobId"]}));
    let stopped = wait(&mut client, &job);
    assert!(stopped["status"] == "interrupted" && stopped["changes"].is_null(), "{stopped:?}");
    fs::remove_file(hold).unwrap();
    let ended = || Some(apply(&mut client, &job)).filter(|applied| !applied.text().contains("still running"));
    assert_eq!(listed(&testkit::wait_for("the thread to be free", ended).ok()), ["added half"]);
}

#[test]
fn apply_never_writes_through_a_link_or_leaves_half_its_work() {
    let world = World::new();
    world.write("project/folder/file", "");
    world.commit();
    let mut client = serve(&world, &[]);
    let job = isolated(&world, &mut client, "touch a folder/new");
    fs::rename(world.path("project/folder"), world.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(world.path("elsewhere"), world.path("project/folder")).unwrap();
    apply(&mut client, &job).fails_with("folder/new");
    assert!(!world.path("elsewhere/new").exists() && !world.path("project/a").exists());
}

#[test]
fn isolation_and_apply_say_what_they_need() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    client.call("codex", json!({"prompt": "x", "isolate": true})).fails_with("not in a git repository");
    let plain = super::ask(&mut client, "hi").ok();
    apply(&mut client, &plain).fails_with("no worktree");

    world.commit();
    let (step, gate) = super::held(Step::say("done"));
    world.model.on("slow", [step]);
    let running = client.call("codex", json!({"prompt": "slow", "isolate": true, "background": true})).ok();
    gate.wait();
    apply(&mut client, &running).fails_with("still running");
    gate.wait();

    super::require_login(&world);
    client.call("codex", json!({"prompt": "x", "isolate": true})).fails_with("not logged in");
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 2);
}
