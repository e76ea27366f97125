//! Descendants that left their process group, such as a daemon or a stuck sandbox helper. Only Linux can find them.
//!
//! They are known by a mark that every descendant inherits and that survives `setsid`, a double fork and a cleared
//! environment: a random value of the limit on file locks, which Linux has not enforced since 2.4.

/// When this is dropped, or we are killed, every process that we started meanwhile is ended.
///
/// It is for commands whose children nobody else relies on. `guard` has none: its server may share a daemon.
pub struct Orphans {
    _sweeper: Option<os::Sweeper>,
}

impl Orphans {
    /// Call it before starting anything.
    pub fn adopt() -> Self {
        Self { _sweeper: os::Sweeper::start() }
    }
}

#[cfg(unix)]
pub(super) use os::are_adopted;

#[cfg(target_os = "linux")]
mod os {
    use std::io::Write;
    use std::os::unix::process::CommandExt;
    use std::process::Child;
    use std::sync::atomic::{AtomicBool, Ordering};

    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    use crate::process::os::watchdog;

    /// A line means "now". The bare end of input means that we were killed, and the trees' own watchdogs go first.
    /// It kills in rounds, since a process may fork as it is found.
    const SWEEP: &str = r#"marked() { found=$(grep -ls "^Max file locks  *$mark " /proc/[0-9]*/limits); [ "$found" ]; }
mark=$1; read -r line || for half in 1 2 3 4 5 6 7 8; do marked && sleep 0.5; done
for round in 1 2 3; do
    marked || break
    for path in $found; do path=${path%/*}; kill -KILL "${path##*/}"; done
done"#;

    static ADOPTED: AtomicBool = AtomicBool::new(false);

    pub(in crate::process) fn are_adopted() -> bool {
        ADOPTED.load(Ordering::Relaxed)
    }

    pub(super) struct Sweeper {
        shell: Child,
        unmarked: Rlimit,
    }

    impl Sweeper {
        pub(super) fn start() -> Option<Self> {
            let (unmarked, mark) = (getrlimit(Resource::Locks), uuid::Uuid::new_v4().as_u64_pair().1 >> 1);
            // In a group of its own, since clients end a server by killing its group.
            let shell = watchdog(SWEEP).arg(mark.to_string()).process_group(0).spawn().ok()?;
            let is_marked = setrlimit(Resource::Locks, Rlimit { current: Some(mark), ..unmarked }).is_ok();
            ADOPTED.store(is_marked, Ordering::Relaxed);
            Some(Self { shell, unmarked })
        }
    }

    impl Drop for Sweeper {
        fn drop(&mut self) {
            if setrlimit(Resource::Locks, self.unmarked).is_ok() {
                let _ = self.shell.stdin.take().map(|mut input| input.write_all(b"\n"));
                let _ = self.shell.wait();
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    #[cfg(unix)]
    pub(in crate::process) fn are_adopted() -> bool {
        false
    }

    pub(super) enum Sweeper {}

    impl Sweeper {
        pub(super) fn start() -> Option<Self> {
            None
        }
    }
}
