//! The trail's files. They are named by day and never renamed, so writers need not agree on when to rotate.

use std::io;
use std::path::{Path, PathBuf};

use jiff::ToSpan;
use jiff::civil::Date;

/// A busy day is split into files that an editor can still open.
pub(super) const MAX_FILE_BYTES: u64 = 32 << 20;
/// Long enough for a quarterly review.
const KEPT_DAYS: i64 = 90;
/// About two million calls. Past it the oldest files go early, so a runaway loop cannot fill the disk.
const KEPT_BYTES: u64 = 1 << 30;

/// `2027-01-02.000.jsonl`; the day is in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Segment {
    pub day: Date,
    pub part: u32,
}

impl Segment {
    pub fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.{:03}.jsonl", self.day, self.part))
    }

    fn parse(name: &str) -> Option<Self> {
        let (day, part) = name.strip_suffix(".jsonl")?.split_once('.')?;
        Some(Self { day: day.parse().ok()?, part: part.parse().ok()? })
    }
}

/// Oldest first. Files with other names are not ours, and are left alone.
pub(super) fn segments(folder: &Path) -> io::Result<Vec<Segment>> {
    let entries = match fs_err::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut segments: Vec<_> =
        entries.flatten().filter_map(|entry| Segment::parse(entry.file_name().to_str()?)).collect();
    segments.sort();
    Ok(segments)
}

/// Another process may be doing the same, so a file that is already gone is no fault.
pub(super) fn remove_expired(folder: &Path, segments: &[Segment], today: Date) {
    let (oldest, mut bytes) = (today.saturating_sub(KEPT_DAYS.days()), 0);
    for segment in segments.iter().rev() {
        let path = segment.path(folder);
        bytes += path.metadata().map_or(0, |file| file.len());
        if segment.day < oldest || bytes > KEPT_BYTES {
            let _ = std::fs::remove_file(path);
        }
    }
}
