//! How much ordinary code masking touches, and whether its time is linear.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use codex_link::text::Redactor;

use crate::measure::{compare, time};

/// Real source trees that are at hand after a build: the crates that Cargo fetched, and the npm packages of the tests.
fn trees() -> [PathBuf; 2] {
    let cargo_home = std::env::var_os("CARGO_HOME")
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(".cargo"), PathBuf::from);
    [cargo_home.join("registry/src"), testkit::target_folder().join("npm")]
}

fn source_files(folder: &Path, found: &mut Vec<PathBuf>) {
    for path in std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.is_dir() && !path.is_symlink() {
            source_files(&path, found);
        } else if path.extension().is_some_and(|kind| {
            ["rs", "c", "h", "js", "ts", "py", "json", "toml", "lock", "md"].iter().any(|known| kind == *known)
        }) {
            found.push(path);
        }
    }
}

/// `SHOW_MASKED=1` prints each line that was changed.
pub fn run() {
    let (redactor, mut files) = (Redactor::shapes_only(), Vec::new());
    trees().iter().for_each(|tree| source_files(tree, &mut files));
    let (mut lines, mut masks, mut touched, mut bytes, mut took) = (0, 0, 0, 0, std::time::Duration::ZERO);
    for (path, text) in files.iter().filter_map(|path| Some((path, std::fs::read_to_string(path).ok()?))) {
        let mut masked = Cow::Borrowed("");
        took += time(|| masked = redactor.mask(&text));
        (lines, bytes) = (lines + text.lines().count(), bytes + text.len());
        if let Cow::Owned(masked) = masked {
            (touched, masks) = (touched + 1, masks + masked.matches(codex_link::text::MASK).count());
            for line in
                text.lines().filter(|line| std::env::var_os("SHOW_MASKED").is_some() && redactor.mask(line) != *line)
            {
                println!("{}: {}", path.display(), codex_link::text::excerpt(line, 160));
            }
        }
    }
    let speed = bytes as f64 / 1e6 / took.as_secs_f64();
    println!("\n{masks} masks in {touched} of {} files ({lines} lines), at {speed:.0} MB/s", files.len());

    for bait in ["token=", "://a:", "-----BEGIN PRIVATE KEY-----\n", "eyJaaaaaaaaa-", "sk-", "Bearer "] {
        let (small, large) = (bait.repeat(1_000_000 / bait.len()), bait.repeat(10_000_000 / bait.len()));
        compare(
            &format!("{bait:?}, repeated"),
            3,
            &mut [("1 MB", &mut || time(|| redactor.mask(&small))), ("10 MB", &mut || time(|| redactor.mask(&large)))],
        );
    }
}
