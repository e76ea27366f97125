//! What change tracking and isolation cost on a large repository.

use std::sync::Arc;

use codex_link::disk::StateFolder;
use codex_link::workspace::{Hidden, Repository, Tracker, Worktree};
use testkit::World;

use crate::measure::{compare, time};

/// Called directly: the cost is far smaller than the noise of a whole turn would be.
pub fn changes() {
    for count in [5_000, 50_000] {
        let world = World::new();
        for number in 0..count {
            world.write(&format!("project/{}/{}/{number}.txt", number / 1000, number / 20), format!("{number}\n"));
        }
        // Git rereads files that are no older than its index.
        std::thread::sleep(std::time::Duration::from_secs(1));
        world.commit();
        world.write("project/0/0/0.txt", "the user's edit\n");
        let (hidden, mut turn): (Hidden, _) = (Arc::new(|_| false), 0);
        compare(
            &format!("Tracking one turn's changes among {count} files"),
            15,
            &mut [
                ("git status", &mut || time(|| world.git(&["status", "--porcelain"]))),
                ("codex-link", &mut || {
                    turn += 1;
                    time(|| {
                        let tracker = Tracker::begin(&world.project(), &world.path("tmp"), hidden.clone()).unwrap();
                        world.write("project/1/50/1000.txt", format!("turn {turn}\n"));
                        assert_eq!(tracker.finish(&[]).unwrap().files.len(), 1);
                    })
                }),
            ],
        );

        let worktree = Worktree::locate(&StateFolder::at(world.path("state")), "local", "bench").unwrap();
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
                    let took =
                        time(|| worktree.create(&Repository::around(&world.project()).unwrap(), &hidden).unwrap());
                    worktree.discard().unwrap();
                    took
                }),
            ],
        );
    }
}
