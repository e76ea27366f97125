//! What change tracking, isolation and `apply` cost. They are called directly: a whole turn's noise would hide them.

use std::sync::Arc;
use std::time::Duration;

use codex_link::disk::StateFolder;
use codex_link::workspace::{Hidden, Repository, Tracker, Worktree};
use testkit::World;

use crate::measure::{compare, time};

pub fn changes() {
    for count in [5_000, 50_000] {
        let world = repository(count);
        world.write("project/0/0/0.txt", "the user's edit\n");
        tracking(&world, count);
        isolating(&world, count);
    }
    let world = repository(500);
    [20, 200].into_iter().for_each(|changed| applying(&world, changed));
}

fn repository(files: usize) -> World {
    let world = World::new();
    for number in 0..files {
        world.write(&format!("project/{}", file(number)), format!("{number}\n"));
    }
    // Git rereads files that are no older than its index.
    std::thread::sleep(Duration::from_secs(1));
    // Straight into a pack, as most of a real repository is.
    world.git(&["init", "--quiet"]);
    world.git(&["-c", "core.bigFileThreshold=1", "add", "--all"]);
    world.commit();
    world
}

fn file(number: usize) -> String {
    format!("{}/{}/{number}.txt", number / 1000, number / 20)
}

fn nothing() -> Hidden {
    Arc::new(|_| false)
}

fn isolate(world: &World) -> Worktree {
    let worktree = Worktree::locate(&StateFolder::at(world.path("state")), "local", "bench").unwrap();
    worktree.create(&Repository::around(&world.project()).unwrap(), &nothing()).unwrap();
    worktree
}

fn tracking(world: &World, count: usize) {
    let mut turn = 0;
    compare(
        &format!("Tracking one turn's changes among {count} files"),
        15,
        &mut [
            ("git status", &mut || time(|| world.git(&["status", "--porcelain"]))),
            ("codex-link", &mut || {
                turn += 1;
                time(|| {
                    let tracker = Tracker::begin(&world.project(), &world.path("tmp"), nothing()).unwrap();
                    world.write("project/1/50/1000.txt", format!("turn {turn}\n"));
                    assert_eq!(tracker.finish(&[]).unwrap().files.len(), 1);
                })
            }),
        ],
    );
}

fn isolating(world: &World, count: usize) {
    compare(
        &format!("An isolated copy of {count} files"),
        3,
        &mut [
            ("git worktree add", &mut || {
                let took = time(|| world.git(&["worktree", "add", "--detach", "../plain"]));
                world.git(&["worktree", "remove", "../plain"]);
                took
            }),
            ("codex-link", &mut || {
                let mut worktree = None;
                let took = time(|| worktree = Some(isolate(world)));
                worktree.unwrap().discard().unwrap();
                took
            }),
        ],
    );
}

fn applying(world: &World, changed: usize) {
    let edit = |top: &std::path::Path| {
        (0..changed).for_each(|number| std::fs::write(top.join(file(2 * number + 1)), "edited\n").unwrap());
    };
    let undone = |took| {
        world.git(&["checkout", "--quiet", "."]);
        took
    };
    compare(
        &format!("Bringing {changed} changed files of 500 home, and removing the worktree"),
        3,
        &mut [
            ("git diff, apply and worktree remove", &mut || {
                world.git(&["worktree", "add", "--detach", "../plain"]);
                edit(&world.path("plain"));
                undone(time(|| {
                    world.git(&["-C", "../plain", "diff", "--binary", "--output=../patch"]);
                    world.git(&["apply", "../patch"]);
                    world.git(&["worktree", "remove", "--force", "../plain"]);
                }))
            }),
            ("codex-link", &mut || {
                let worktree = isolate(world);
                edit(&worktree.twin_of(&world.project()).unwrap().unwrap());
                undone(time(|| assert_eq!(worktree.apply(&nothing()).unwrap().unwrap().files.len(), changed)))
            }),
        ],
    );
}
