//! Which folders a token may use, and which belong to other tokens.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::tokens::FIXED_NAME;
use crate::disk::StateFolder;
use crate::jobs::{Caller, Engine, Failure, Kind};

pub(in crate::serve) async fn caller_for(engine: &Engine, name: &str) -> Result<Caller, Failure> {
    let (places, tokens) = (&engine.limits().places, engine.store().run(|database| database.tokens()).await?);
    let own = tokens.iter().find(|token| token.name == name).map(|token| token.roots.as_slice());
    let roots = match own.or((name == FIXED_NAME).then_some(&[])) {
        Some([]) => places.roots.clone(),
        own => own
            .into_iter()
            .flatten()
            .filter(|root| places.roots.iter().any(|allowed| root.starts_with(allowed)))
            .cloned()
            .collect(),
    };
    if roots.is_empty() {
        return Err(Failure::new(
            Kind::NotAllowed,
            "None of this token's directories is inside the server's `--root`.",
        ));
    }
    let mut caller = Caller { name: name.to_owned(), roots, off_limits: Vec::new() };

    // All that the server serves is someone's, so whatever is not this token's is off limits.
    let others = tokens.iter().filter(|token| token.name != name).flat_map(|token| &token.roots);
    let mut off_limits = BTreeSet::new();
    for root in places.roots.iter().chain(others) {
        fence_off(root, &caller.roots, &mut off_limits);
    }
    // Codex's program and our own folders may lie beside the projects, and have rules of their own.
    off_limits
        .retain(|folder| ![&places.codex_home, places.state.path()].iter().any(|needed| needed.starts_with(folder)));
    let worktrees = places.state.path().join(StateFolder::WORKTREES);
    let owners = tokens.iter().map(|token| token.name.as_str()).chain([FIXED_NAME, ""]);
    let expected = owners.map(|owner| worktrees.join(Caller { name: owner.to_owned(), ..Caller::default() }.folder()));
    off_limits.extend(expected.chain(entries(&worktrees)).filter(|folder| !folder.ends_with(caller.folder())));
    caller.off_limits = off_limits.into_iter().collect();
    Ok(caller)
}

/// A thread cannot start below a denied folder, so one that holds a root of ours is denied piece by piece around it.
fn fence_off(folder: &Path, own_roots: &[PathBuf], off_limits: &mut BTreeSet<PathBuf>) {
    if own_roots.iter().any(|own| own == folder) {
    } else if own_roots.iter().any(|own| own.starts_with(folder)) {
        entries(folder).for_each(|entry| fence_off(&entry, own_roots, off_limits));
    } else {
        off_limits.insert(folder.to_owned());
    }
}

/// Without links: denying one would deny what it points to, which may be ours.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| !path.is_symlink())
}
