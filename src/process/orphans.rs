//! Descendants that left their process group, such as a server's own daemon. Only Linux can keep track of them.

/// While it lives, such processes become our children; dropping it kills every child that we still have.
pub struct Orphans {
    adopting: bool,
}

impl Orphans {
    /// Call it before starting anything. Children that a shell left us are not ours to end, so with any it does nothing.
    pub fn adopt() -> Self {
        Self { adopting: os::become_adopter() }
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        if self.adopting {
            os::end_children();
        }
    }
}

#[cfg(target_os = "linux")]
mod os {
    use std::time::Duration;

    use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpid, kill_process, set_child_subreaper, waitid};

    /// Each round ends one generation, whose children then become ours.
    const MAX_ROUNDS: usize = 50;
    const ROUND_PAUSE: Duration = Duration::from_millis(2);

    pub(super) fn become_adopter() -> bool {
        !has_children() && set_child_subreaper(Some(getpid())).is_ok()
    }

    pub(super) fn end_children() {
        for _ in 0..MAX_ROUNDS {
            if running_children().inspect(|child| _ = kill_process(*child, Signal::KILL)).count() == 0 {
                break;
            }
            std::thread::sleep(ROUND_PAUSE);
        }
    }

    fn has_children() -> bool {
        waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
    }

    fn running_children() -> impl Iterator<Item = Pid> {
        let us = std::process::id().to_string();
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |process| {
            let id = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let stat = std::fs::read(process.path().join("stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            // The state and the parent follow the name, which may itself hold spaces and brackets.
            let mut fields = stat.rsplit_once(") ")?.1.split(' ');
            (fields.next()? != "Z" && fields.next()? == us).then_some(id)
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub(super) fn become_adopter() -> bool {
        false
    }

    pub(super) fn end_children() {}
}
