//! Looks at the processes that a test started, through `ps` and `/proc`.

use std::process::Command;

use crate::install::run;

#[derive(Clone, Debug)]
pub struct Process {
    pub id: u32,
    parent: u32,
    pub resident_kib: u64,
    pub command: String,
}

impl Process {
    /// A zombie has ended, whether or not anyone has reaped it.
    pub fn find(id: u32) -> Option<Self> {
        all().into_iter().find(|process| process.id == id)
    }

    pub fn is_running(&self) -> bool {
        Self::find(self.id).is_some()
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id.to_string()]));
    }

    /// A field of `/proc/ID/status`, such as `VmHWM:`. Linux only.
    pub fn megabytes(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id)).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// Linux only.
    pub fn open_files(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.id)).unwrap().count()
    }
}

pub fn descendants(id: u32) -> Vec<Process> {
    let (all, mut found, mut parents) = (all(), Vec::new(), vec![id]);
    while let Some(parent) = parents.pop() {
        for child in all.iter().filter(|process| process.parent == parent) {
            parents.push(child.id);
            found.push(child.clone());
        }
    }
    found
}

fn all() -> Vec<Process> {
    let parse = |row: &str| {
        let mut columns = row.split_whitespace();
        let (id, parent) = (columns.next()?.parse().ok()?, columns.next()?.parse().ok()?);
        let (resident_kib, state) = (columns.next()?.parse().ok()?, columns.next()?);
        let command = columns.collect::<Vec<_>>().join(" ");
        (!state.starts_with('Z')).then_some(Process { id, parent, resident_kib, command })
    };
    run(Command::new("ps").args(["-Aww", "-o", "pid=,ppid=,rss=,stat=,args="])).lines().filter_map(parse).collect()
}
