//! Saves what `apply` leaves out but may be work all the same: ignored files, and repositories that the job made.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use crate::disk::outermost;
use crate::workspace::shadow::Shadow;

/// Ignored folders that a tool fills and can fill again, besides those that mark themselves with `CACHEDIR.TAG`.
const CACHES: [&str; 4] = ["__pycache__", "node_modules", ".venv", ".gradle"];

/// Returns where each is now, below `aside`.
pub(super) fn set_aside(shadow: &Shadow, repositories: &[PathBuf], aside: &Path) -> Result<Vec<PathBuf>> {
    let list = shadow.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
    let mut ignored = BTreeSet::from_iter(list.fields()?);
    ignored.retain(|path| !repositories.iter().any(|repository| path.starts_with(repository)));
    // Git lists a folder that holds only ignored files, and then those files too.
    let is_innermost =
        |path: &&PathBuf| ignored.range::<PathBuf, _>(*path..).nth(1).is_none_or(|next| !next.starts_with(path));
    let worth_keeping = ignored.iter().filter(is_innermost).filter(|path| !is_cache(&shadow.files, path));
    // What lies inside another moves with it.
    let mut saved = outermost(worth_keeping.chain(repositories));
    // Or the run after a crash would apply the files that they ignore.
    saved.sort_by_key(|path| path.ends_with(".gitignore"));

    // Those of a run that was cut short have not been reported yet.
    let mut places: Vec<_> = fs::read_dir(aside).into_iter().flatten().flatten().map(|batch| batch.path()).collect();
    let batch = aside.join(jiff::Timestamp::now().as_millisecond().to_string());
    for path in saved {
        let place = batch.join(path).components().collect::<PathBuf>();
        fs::create_dir_all(place.parent().unwrap_or(&batch))?;
        fs::rename(shadow.files.join(path), &place)?;
        places.push(place);
    }
    Ok(places)
}

fn is_cache(top: &Path, path: &Path) -> bool {
    let is_tagged = |folder: &Path| !folder.is_empty() && top.join(folder).join("CACHEDIR.TAG").exists();
    path.iter().any(|name| CACHES.iter().any(|cache| name == *cache)) || path.ancestors().any(is_tagged)
}
