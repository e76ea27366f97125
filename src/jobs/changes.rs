//! Watches the files around a turn that can write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::thread::Loaded;
use super::{Engine, Job, blocking, isolation};
use crate::codex::wire::PatchedFile;
use crate::disk::StateFolder;
use crate::store::now;
use crate::workspace::{ChangeKind, ChangedFile, Changes, Hidden, Tracker};

pub(super) struct Watch {
    /// Or why git cannot help here.
    tracker: anyhow::Result<Tracker>,
    root: PathBuf,
    since: i64,
}

impl Watch {
    pub(super) async fn begin(engine: &Engine, job: &Job, thread: &Loaded) -> Self {
        let (shape, unreadable, since) = (&thread.shape, thread.setup.unreadable.clone(), now());
        let hidden: Hidden = Arc::new(move |path| unreadable.covers(path));
        let worktree = shape.settings.worktree.as_ref().map(|id| isolation::worktree(engine, &shape.caller, id));
        let (cwd, state) = (shape.cwd.clone(), engine.limits.places.state.clone());
        let tracker = blocking(move || match worktree {
            Some(worktree) => worktree?.track(hidden),
            None => Tracker::begin(&cwd, &state.subfolder(StateFolder::SNAPSHOTS)?, hidden),
        })
        .await;
        let root = tracker.as_ref().map_or(shape.cwd.as_path(), Tracker::root).to_owned();
        let (id, folder) = (job.id.clone(), root.display().to_string());
        drop(engine.store.run(move |database| database.note_writing(&id, &folder)));
        Self { tracker, root, since }
    }

    pub(super) async fn finish(self, engine: &Engine, job: &Job, patches: Vec<PatchedFile>) {
        let reported = reported_by_codex(&patches, &self.root);
        let patched = reported.files.clone();
        let mut changes = blocking(move || self.tracker?.finish(&patched)).await.unwrap_or_else(|reason| {
            job.warn(format!("Only Codex's own edits are listed, not what its commands wrote: git cannot track this directory ({reason:#})."));
            reported
        });
        let (id, folder) = (job.id.clone(), self.root.display().to_string());
        changes.shared =
            engine.store.run(move |database| database.shared_writing(&id, &folder, self.since)).await.unwrap_or(false);
        if changes.shared {
            job.warn("These changes are shared: another turn was writing in the same directory. Use `isolate` to keep them apart.");
        }
        job.update(|report| report.changes = Some(changes));
    }
}

fn reported_by_codex(patches: &[PatchedFile], root: &Path) -> Changes {
    // For each path: whether it existed before the first patch, and after the last.
    let (mut lives, mut diff) = (BTreeMap::<&Path, (bool, bool)>::new(), String::new());
    for patch in patches {
        let shown = |path| Path::strip_prefix(path, root).unwrap_or(path);
        let (path, moved_to, kind) =
            (shown(&patch.path), patch.kind.move_path.as_deref().map(shown), patch.kind.r#type.as_str());
        lives.entry(path).or_insert((kind != "add", true)).1 = kind != "delete" && moved_to.is_none();
        if let Some(target) = moved_to {
            lives.entry(target).or_insert((false, true)).1 = true;
        }
        // For a whole file Codex gives its content rather than a diff.
        let sign = match kind {
            "add" => "+",
            "delete" => "-",
            _ => "",
        };
        diff += &format!("--- a/{}\n+++ b/{}\n", path.display(), moved_to.unwrap_or(path).display());
        diff.extend(patch.diff.lines().flat_map(|line| [sign, line, "\n"]));
    }
    let changed = lives.into_iter().filter(|(_, (existed, exists))| *existed || *exists);
    let files = changed.map(|(path, (existed, exists))| ChangedFile::new(path, ChangeKind::between(existed, exists)));
    Changes { files: files.collect(), diff, ..Changes::default() }
}
