//! Reads the trail from its oldest record on, and then whatever is added.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::Record;
use super::files::{FOLDER, Segment, segments};
use crate::disk::StateFolder;

pub struct Entry<'a> {
    pub record: Record,
    /// As it was stored, with any fields that this release does not know.
    pub line: &'a str,
}

pub struct Reader {
    folder: PathBuf,
    first_day: Date,
    /// How far each file has been read.
    read: BTreeMap<Segment, u64>,
    /// Lines that were no record, such as the half that a dying writer left.
    pub damaged: usize,
}

impl Reader {
    /// Files that end before `since` are not opened.
    pub fn new(state: &StateFolder, since: Option<Timestamp>) -> Self {
        let first_day = since.map_or(Date::MIN, |since| Offset::UTC.to_datetime(since).date());
        Self { folder: state.path().join(FOLDER), first_day, read: BTreeMap::new(), damaged: 0 }
    }

    /// Visits each record not visited before, in the order in which the calls ended.
    pub fn read<B>(&mut self, mut visit: impl FnMut(Entry) -> ControlFlow<B>) -> io::Result<ControlFlow<B>> {
        let mut line = Vec::new();
        for segment in segments(&self.folder)?.into_iter().filter(|segment| segment.day >= self.first_day) {
            let mut file = match fs_err::File::open(segment.path(&self.folder)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                file => BufReader::new(file?),
            };
            let offset = self.read.entry(segment).or_default();
            file.seek(SeekFrom::Start(*offset))?;
            // A line without its end may still be being written.
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                *offset += line.len() as u64;
                let text = str::from_utf8(&line).unwrap_or("\u{fffd}").trim();
                match serde_json::from_str(text).map(|record| visit(Entry { record, line: text })) {
                    Ok(ControlFlow::Break(reason)) => return Ok(ControlFlow::Break(reason)),
                    Ok(ControlFlow::Continue(())) => {}
                    Err(_) => self.damaged += usize::from(!text.is_empty()),
                }
                line.clear();
            }
            line.clear();
        }
        Ok(ControlFlow::Continue(()))
    }
}
