//! Reads the records that a filter chooses, from the oldest on, and then whatever is added.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use jiff::civil::Date;
use jiff::tz::Offset;
use memchr::memmem::Finder;

use super::files::{Segment, segments};
use super::{Filter, Record};
use crate::disk::StateFolder;

const BUFFER_BYTES: usize = 64 * 1024;
/// How much is read at a time on the way back from the end: several screens of calls.
const WINDOW_BYTES: u64 = 256 * 1024;

pub struct Entry<'a> {
    pub record: Record,
    /// As it was stored, with any fields that this release does not know.
    pub line: &'a str,
    place: Range<u64>,
}

pub struct Reader {
    folder: PathBuf,
    filter: Filter,
    /// A line is parsed only if it holds one word of each group.
    clues: Vec<Vec<Finder<'static>>>,
    /// Earlier files are not opened.
    first: Segment,
    /// How far each file has been read.
    read: BTreeMap<Segment, u64>,
    /// Lines that might have been chosen but were no record, such as the half that a dying writer left.
    pub damaged: usize,
}

impl Reader {
    pub fn new(state: &StateFolder, filter: Filter) -> Self {
        let day = filter.since.map_or(Date::MIN, |since| Offset::UTC.to_datetime(since).date());
        let finders = |words: Vec<&str>| words.into_iter().map(|word| Finder::new(word).into_owned()).collect();
        Self {
            folder: state.path().join(StateFolder::AUDIT),
            clues: filter.clues().map(finders).collect(),
            filter,
            first: Segment { day, part: 0 },
            read: BTreeMap::new(),
            damaged: 0,
        }
    }

    /// Visits and counts the records not visited before, in the order in which the calls ended.
    pub fn read(&mut self, mut visit: impl FnMut(Entry) -> io::Result<()>) -> io::Result<usize> {
        let mut count = 0;
        for segment in self.segments()? {
            let start = self.read.get(&segment).copied().unwrap_or(0);
            let (end, damaged) = self.scan(segment, start..u64::MAX, |entry| {
                count += 1;
                visit(entry)
            })?;
            self.read.insert(segment, end);
            self.damaged += damaged;
        }
        Ok(count)
    }

    /// Passes over all but the last `count` records without reading them, and says whether there were any.
    pub fn skip_to_last(&mut self, count: usize) -> io::Result<bool> {
        let (segments, mut found) = (self.segments()?, 0);
        self.first = segments.last().copied().unwrap_or(self.first);
        for segment in segments.into_iter().rev() {
            let length = segment.path(&self.folder).metadata().map_or(0, |file| file.len());
            for window in (0..length.div_ceil(WINDOW_BYTES)).rev() {
                let mut places = Vec::new();
                self.scan(segment, window * WINDOW_BYTES..(window + 1) * WINDOW_BYTES, |entry| {
                    places.push(entry.place);
                    Ok(())
                })?;
                for place in places.into_iter().rev() {
                    let is_extra = found == count;
                    if !is_extra || count == 0 {
                        (self.first, self.read) =
                            (segment, [(segment, if is_extra { place.end } else { place.start })].into());
                    }
                    if is_extra {
                        return Ok(true);
                    }
                    found += 1;
                }
            }
        }
        Ok(false)
    }

    fn segments(&self) -> io::Result<Vec<Segment>> {
        Ok(segments(&self.folder)?.into_iter().filter(|segment| *segment >= self.first).collect())
    }

    /// Visits the chosen lines that start within `range`. Returns where the last line ended, and how many were damaged.
    fn scan(
        &self,
        segment: Segment,
        range: Range<u64>,
        mut visit: impl FnMut(Entry) -> io::Result<()>,
    ) -> io::Result<(u64, usize)> {
        let mut file = match fs_err::File::open(segment.path(&self.folder)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((range.start, 0)),
            file => BufReader::with_capacity(BUFFER_BYTES, file?),
        };
        let (mut end, mut damaged, mut line) = (0, 0, Vec::new());
        if range.start > 0 {
            end = file.seek(SeekFrom::Start(range.start - 1))?;
            end += io::Read::take(&mut file, range.end - end).skip_until(b'\n')? as u64;
        }
        // A line without its end may still be being written.
        while end < range.end && file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let place = end..end + line.len() as u64;
            end = place.end;
            if self.clues.iter().all(|words| words.iter().any(|word| word.find(&line).is_some())) {
                let text = str::from_utf8(&line).unwrap_or("\u{fffd}").trim_ascii();
                match serde_json::from_str(text) {
                    Ok(record) if self.filter.matches(&record) => visit(Entry { record, line: text, place })?,
                    Ok(_) => {}
                    Err(_) => damaged += usize::from(!text.is_empty()),
                }
            }
            line.clear();
        }
        Ok((end.max(range.start), damaged))
    }
}
