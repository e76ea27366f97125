//! Tracking and worktrees through the library, where a case costs no turn: odd repositories, kills and large inputs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use codex_link::disk::StateFolder;
use codex_link::workspace::{ChangeKind, ChangedFile, Changes, Hidden, Repository, Tracker, Worktree};
use testkit::faults::{SmallDisk, run_killed_at};
use testkit::{World, capped, wait_until};

use crate::support::{Files, files_below, is_new_state};

const ROLE: &str = "TEST_WORKSPACE_ROLE";

/// This test again, in a process that can be killed or confined, where [`plays_a_role`] takes over.
fn in_role(world: &World, role: &str) -> Command {
    let mut command = world.command(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(ROLE, role);
    command
}

fn plays_a_role() -> bool {
    let Ok(role) = std::env::var(ROLE) else { return false };
    let project = std::env::current_dir().unwrap();
    let worktree = worktree(&project);
    match role.split_once(' ') {
        None if role == "create" => create(&project),
        None => assert!(worktree.apply(&nothing()).unwrap().unwrap().conflicts.is_empty()),
        Some((_, script)) => {
            let changes = changes_by(worktree.track(nothing()).unwrap(), script);
            fs::write("../counts", format!("{} {}", changes.files.len(), changes.diff.len())).unwrap();
        }
    }
    true
}

/// What it printed, if it failed.
fn failure_of(mut command: Command) -> Option<String> {
    let output = command.output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy_owned(output.stderr))
}

fn nothing() -> Hidden {
    Arc::new(|_| false)
}

fn worktree(project: &Path) -> Worktree {
    Worktree::locate(&StateFolder::at(project.with_file_name("state")), "local", "id").unwrap()
}

fn create(project: &Path) {
    worktree(project).create(&Repository::around(project).unwrap(), &nothing()).unwrap();
}

/// Makes the worktree and does a job's work in it.
fn work(world: &World, script: &str) -> PathBuf {
    create(&world.project());
    let checkout = worktree(&world.project()).twin_of(&world.project()).unwrap().unwrap();
    run_in(&checkout, script);
    checkout
}

fn run_in(folder: &Path, script: &str) {
    let mut shell = Command::new("sh");
    // The developer's `GIT_DIR` would point git at a real repository.
    shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    assert!(shell.args(["-ec", script]).current_dir(folder).status().unwrap().success(), "{script}");
}

fn changes_by(tracker: Tracker, script: &str) -> Changes {
    run_in(tracker.root(), script);
    tracker.finish(&[]).unwrap()
}

fn listed_after(world: &World, script: &str) -> Vec<String> {
    let changes = changes_by(Tracker::begin(&world.project(), &world.path("tmp"), nothing()).unwrap(), script);
    changes.files.iter().map(|file| format!("{} {}", file.kind.as_str(), file.path)).collect()
}

fn committed(script: &str) -> World {
    let world = World::new();
    run_in(&world.project(), script);
    world.commit();
    world
}

fn working_files(project: &Path) -> Files {
    files_below(project).into_iter().filter(|(path, _)| !path.starts_with(".git")).collect()
}

/// Any use of a worktree sweeps. A git that outlives its killed parent can put that off for a moment.
#[track_caller]
fn assert_the_next_use_leaves_no_worktree(world: &World, step: usize) {
    let other = Worktree::locate(&StateFolder::at(world.path("state")), "local", "other").unwrap();
    let empty = ["snapshots", "snapshots/lock", "worktrees", "worktrees/local"].map(PathBuf::from);
    wait_until(&format!("a clean state after step {step}"), || {
        !other.discard().unwrap() && files_below(&world.path("state")).keys().eq(&empty)
    });
    assert!(!world.path("project/.git/worktrees").exists(), "step {step}");
}

#[test]
fn files_that_git_is_told_not_to_watch_are_tracked() {
    let world = committed("for name in assumed skipped edited-before removed sparse; do echo a > $name; done");
    world.git(&["update-index", "--assume-unchanged", "assumed", "edited-before"]);
    world.git(&["update-index", "--skip-worktree", "skipped", "removed", "sparse"]);
    run_in(&world.project(), "echo mine >> edited-before; rm sparse");
    let index = fs::read(world.path("project/.git/index")).unwrap();
    assert_eq!(
        listed_after(&world, "echo b >> assumed; echo b >> skipped; rm removed"),
        ["modified assumed", "deleted removed", "modified skipped"]
    );
    assert_eq!(fs::read(world.path("project/.git/index")).unwrap(), index);
}

#[test]
fn unpacked_files_are_new_whatever_their_dates() {
    let script = "mkdir app; touch -t 198510260815 app/main.js app/.gitignore";
    assert_eq!(listed_after(&committed("true"), script), ["added app/.gitignore", "added app/main.js"]);
}

#[test]
fn a_turn_in_a_subfolder_reports_its_patch_beside_it_and_ignores_a_conflict_there() {
    let world = committed("mkdir app lib; echo a | tee app/own lib/patched > lib/disputed");
    let blob = world.git(&["rev-parse", "HEAD:lib/disputed"]);
    let sides = format!("100644 {0} 2\tlib/disputed\n100644 {0} 3\tlib/disputed", blob.trim());
    run_in(
        &world.project(),
        &format!("git rm -q --cached lib/disputed; echo '{sides}' | git update-index --index-info"),
    );
    let tracker = Tracker::begin(&world.path("project/app"), &world.path("tmp"), nothing()).unwrap();
    run_in(&world.project(), "echo b | tee app/own > lib/patched");
    let changes = tracker.finish(&[ChangedFile::new("lib/patched".as_ref(), ChangeKind::Modified)]).unwrap();
    assert_eq!(Vec::from_iter(changes.files.iter().map(|file| &file.path)), ["app/own", "lib/patched"]);
}

#[test]
fn apply_widens_no_permission_and_takes_no_ignored_mode_for_an_edit() {
    let world = committed("git init -q; git config core.fileMode false; touch gone edited; chmod 744 gone edited");
    work(&world, "rm gone; echo b > edited; umask 77; echo secret > key");
    assert!(worktree(&world.project()).apply(&nothing()).unwrap().unwrap().conflicts.is_empty());
    let mode = |name| Some(world.project().join(name).metadata().ok()?.mode() & 0o777);
    assert_eq!(["gone", "edited", "key"].map(mode), [None, Some(0o744), Some(0o600)]);
}

#[test]
fn a_worktree_that_the_user_removed_deletes_nothing() {
    let world = committed("echo a > precious");
    let checkout = work(&world, "true");
    world.git(&["worktree", "remove", "--force", checkout.to_str().unwrap()]);
    let worktree = worktree(&world.project());
    assert!(worktree.twin_of(&world.project()).unwrap().is_none() && worktree.apply(&nothing()).unwrap().is_none());
    assert!(work(&world, "true").join("precious").exists());
}

#[test]
fn a_repository_that_the_job_made_is_set_aside_with_its_history() {
    let world = committed("true");
    work(&world, "git init -q new; echo '*.out' > new/.gitignore; touch new/code new/report.out");
    let applied = worktree(&world.project()).apply(&nothing()).unwrap().unwrap();
    assert!(world.path("project/new/code").exists() && !world.path("project/new/.git").exists());
    assert!([".git", "report.out"].iter().all(|name| applied.set_aside[0].join(name).exists()));
}

#[test]
fn a_repository_made_among_tracked_files_is_set_aside_too() {
    let world = committed("mkdir kept emptied linked; touch kept/f emptied/f linked/f; git init -q ../other");
    let script = "git init -q kept; git init -q emptied; rm -r emptied/f linked; ln -s";
    work(&world, &format!("{script} {} linked", world.path("other").display()));
    let aside = worktree(&world.project()).apply(&nothing()).unwrap().unwrap().set_aside;
    assert!(aside.len() == 2 && aside[0].join(".git/HEAD").exists() && aside[1].join("HEAD").exists(), "{aside:?}");
    assert!(world.path("project/kept/f").exists() && world.path("other/.git").exists());
}

#[test]
fn folders_keep_their_modes_and_go_only_if_the_job_removed_them() {
    let world = committed("mkdir -m 700 keys emptied old; touch keys/a emptied/a old/a");
    work(&world, "mv keys/a keys/b; rm emptied/a; mv old moved; mkdir -m 700 new; mkdir new/in; touch new/in/a");
    worktree(&world.project()).apply(&nothing()).unwrap();
    let mode = |name| Some(world.project().join(name).metadata().ok()?.mode() & 0o777);
    assert_eq!((["keys", "emptied", "moved", "new"].map(mode), mode("old")), ([Some(0o700); 4], None));
}

#[test]
fn a_link_beside_the_index_is_not_copied() {
    let world = committed("echo private > ../denied; git init -q; ln -s ../../denied .git/sharedindex.x");
    create(&world.project());
    let entry = world.path("project/.git/worktrees/project");
    assert!(entry.join("index").exists() && !entry.join("sharedindex.x").exists());
}

#[test]
fn a_link_above_a_nested_repository_is_not_followed() {
    let world = committed("mkdir -p ../denied/keys; echo private > ../denied/keys/key");
    run_in(&world.project(), "git init -q above/keys");
    assert_eq!(listed_after(&world, "rm -r above; ln -s ../denied above"), ["added above", "deleted above/keys/"]);
}

#[test]
fn discard_removes_nothing_through_a_link_in_the_repository() {
    let world = committed("mkdir -p ../other/project");
    create(&world.project());
    run_in(&world.project(), "rm -r .git/worktrees; ln -s ../../other .git/worktrees");
    assert!(worktree(&world.project()).discard().unwrap() && world.path("other/project").exists());
}

#[test]
fn a_pipe_in_place_of_a_nested_repositorys_excludes_is_not_read() {
    let world = committed("true");
    run_in(&world.project(), "git init -q --template= inner; mkdir inner/.git/info; mkfifo inner/.git/info/exclude");
    assert_eq!(listed_after(&world, "touch inner/new"), ["added inner/new"]);
}

#[test]
fn announced_and_merely_touched_files_are_no_changes() {
    let world = committed("mkdir app; truncate -s 5M app/touched app/edited");
    run_in(&world.project(), "echo a | tee other > app/announced; git add -N other app/announced");
    let tracker = Tracker::begin(&world.path("project/app"), &world.path("tmp"), nothing()).unwrap();
    let changes = changes_by(tracker, "cd app; echo a 1<> edited; touch -t 200001010000 touched edited new");
    assert_eq!(Vec::from_iter(changes.files.iter().map(|file| &file.path)), ["app/edited", "app/new"]);
    assert!(!changes.diff.contains("other"), "{}", changes.diff);
}

#[test]
fn an_unreadable_file_is_listed_and_apply_names_it() {
    if plays_a_role() {
        return;
    }
    let world = committed("true");
    let checkout = work(&world, "touch earlier; chmod 0 earlier");
    // In a user namespace with no mapping, root too is held to a file's mode.
    let failure_in = |role| {
        let (plain, mut confined) = (in_role(&world, role), world.command("unshare"));
        confined.arg("--user").arg(plain.get_program()).args(plain.get_args()).env(ROLE, role);
        failure_of(confined)
    };
    assert_eq!(failure_in("track touch plain locked; chmod 0 locked"), None);
    assert!(world.read("counts").starts_with("2 "));
    let said = failure_in("apply").unwrap();
    assert!(said.contains("earlier cannot be read; make it readable"), "{said}");
    run_in(&checkout, "rm -f earlier; chmod 600 locked");
    assert_eq!(failure_in("apply"), None);
}

#[test]
fn a_git_that_is_too_old_is_named() {
    if plays_a_role() {
        return;
    }
    let world = committed("true");
    world.script("bin/git", "printf '%s\\n' --path-format=absolute \"$PWD\" .git .git sha1");
    let mut command = in_role(&world, "create");
    command.env("PATH", world.path("bin"));
    assert!(failure_of(command).unwrap().contains("git 2.31 or later"));
}

const START: &str = "mkdir -p deep/er folder/empty; seq 9 > merged; touch deep/er/gone folder/inner file";
const JOB: &str = "rm -r deep folder file; echo a > folder; mkdir file; ln -s a file/link; echo job >> merged";

#[test]
fn apply_finishes_after_a_kill_at_any_step() {
    if plays_a_role() {
        return;
    }
    let (world, mut expected) = (committed(START), None);
    work(&world, JOB);
    run_in(
        &world.project(),
        "sed -i s/1/user/ merged; rm -r .git/hooks; cd ..; mkdir saved; cp -a project state saved",
    );
    let (before, mut previous) = (working_files(&world.project()), Vec::new());
    for step in 0.. {
        run_in(&world.path(""), "rm -r project state; cp -a saved/* .");
        let got_through = step > 0 && run_killed_at(step, &in_role(&world, "apply")).is_some();
        let left = working_files(&world.project());
        if !got_through && !is_new_state(&mut previous, files_below(&world.path(""))) {
            continue;
        }

        let again = worktree(&world.project()).apply(&nothing()).unwrap();
        assert!(again.is_none_or(|applied| applied.conflicts.is_empty() && !got_through), "step {step}");
        let after = expected.get_or_insert_with(|| working_files(&world.project()));
        assert_eq!(working_files(&world.project()), *after, "step {step}");
        assert!([&before, after].iter().any(|whole| whole[Path::new("merged")] == left[Path::new("merged")]));
        assert_the_next_use_leaves_no_worktree(&world, step);
        if got_through {
            assert!(step > 20 && world.read("project/merged") == "user\n2\n3\n4\n5\n6\n7\n8\n9\njob\n");
            break;
        }
    }
}

#[test]
fn a_worktree_whose_making_was_killed_is_cleared_away_by_the_next() {
    if plays_a_role() {
        return;
    }
    let world = committed("echo a > file");
    for step in 1.. {
        if run_killed_at(step, &in_role(&world, "create")).is_some() {
            assert!(step > 20 && worktree(&world.project()).discard().unwrap());
            break;
        }
        // The last steps come after it is whole.
        if let Some(checkout) = worktree(&world.project()).twin_of(&world.project()).unwrap() {
            assert!(checkout.join("file").exists() && worktree(&world.project()).discard().unwrap());
        }
        assert_the_next_use_leaves_no_worktree(&world, step);
    }
}

#[test]
fn apply_changes_nothing_where_it_runs_out_of_space_or_cannot_write() {
    if plays_a_role() {
        return;
    }
    let script = "rm -r a; echo job > b; mkdir c; seq 100000 > c/new; echo job > z/file";
    for (folder, cause) in [("project", "No space left"), ("project/z", "Read-only")] {
        let world = committed("mkdir -m 700 a z; echo old | tee a/old b z/file > /dev/null");
        work(&world, script);
        let disk = SmallDisk::over(&world.path(folder));
        let set_fault = |is_on: bool| match (folder, is_on) {
            ("project", true) => disk.fill(8),
            ("project", false) => disk.make_room(),
            _ => disk.set_read_only(is_on),
        };
        let files = || {
            let all = working_files(&disk.inside(&world.project())).into_iter();
            Files::from_iter(all.filter(|(path, _)| !path.ends_with("filler")))
        };
        let before = files();
        set_fault(true);
        let said = failure_of(disk.enter(&in_role(&world, "apply"))).unwrap();
        assert!(said.contains(cause) && said.contains("nothing was applied") && files() == before, "{said}");
        assert_eq!(disk.inside(&world.path("project/a")).metadata().unwrap().mode() & 0o777, 0o700);
        set_fault(false);
        assert_eq!(failure_of(disk.enter(&in_role(&world, "apply"))), None);
        assert_eq!(Vec::from_iter(files().into_keys()), ["b", "c", "c/new", "z", "z/file"].map(PathBuf::from));
        assert_eq!(files()[Path::new("z/file")], b"job\n");
    }
}

#[test]
fn a_file_larger_than_memory_is_tracked_and_applied_within_the_caps() {
    if plays_a_role() {
        return;
    }
    let world = committed("true");
    work(&world, "true");
    let script = r"track truncate -s 520M huge; printf '\0\1' > binary";
    assert_eq!(failure_of(capped(&in_role(&world, script))), None);
    assert!(world.read("counts").starts_with("2 "));
    assert_eq!(failure_of(capped(&in_role(&world, "apply"))), None);
    assert_eq!(world.path("project/huge").metadata().unwrap().size(), 520 << 20);
}

#[test]
fn a_file_that_is_too_large_to_merge_is_a_conflict() {
    if plays_a_role() {
        return;
    }
    let world = committed("seq 2500000 > large");
    work(&world, "echo last >> large");
    let edited = world.write("project/large", format!("first\n{}", world.read("project/large")));
    assert!(failure_of(capped(&in_role(&world, "apply"))).unwrap().contains("conflicts.is_empty()"));
    assert!(fs::read(edited).unwrap().ends_with(b"2500000\n"));
}

#[test]
fn a_hundred_thousand_new_files_are_listed_within_the_caps() {
    if plays_a_role() {
        return;
    }
    let world = committed("true");
    // In memory, where they take a tenth of the time.
    let disk = SmallDisk::over(&world.path("state"));
    assert_eq!(failure_of(disk.enter(&in_role(&world, "create"))), None);
    let script = "track mkdir many; echo by-hand > z; cd many; seq 100000 | xargs touch";
    assert_eq!(failure_of(disk.enter(&capped(&in_role(&world, script)))), None);
    assert_eq!(world.read("counts"), format!("100001 {}", 256 * 1024));
}
