//! Appends records. Any number of processes may do so at once.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::files::{MAX_FILE_BYTES, Segment, remove_expired, segments};
use crate::disk::{STATE_VARIABLE, StateFolder};
use crate::process::{create_private_dir, is_same_file, private_file};

pub struct Writer {
    folder: PathBuf,
    current: Option<OpenSegment>,
}

struct OpenSegment {
    day: Date,
    path: PathBuf,
    file: File,
    identity: Metadata,
    /// The length after our last record. Any other length means that someone else has written since.
    end: u64,
}

impl Writer {
    /// Fails now, rather than at the first call, if the trail cannot be written.
    pub fn open(state: &StateFolder) -> io::Result<Self> {
        let mut writer = Self { folder: state.subfolder(StateFolder::AUDIT)?, current: None };
        let advise = |error: io::Error| {
            io::Error::new(error.kind(), format!("{error}; set {STATE_VARIABLE} to a writable folder"))
        };
        writer.append_line(b"").map_err(advise)?;
        Ok(writer)
    }

    /// Returns once the system has the record, so it survives our death. It is not synced to the disk.
    pub(super) fn append_line(&mut self, line: &[u8]) -> io::Result<()> {
        let today = Offset::UTC.to_datetime(Timestamp::now()).date();
        let usable = |open: &OpenSegment| open.day == today && open.end < MAX_FILE_BYTES && open.is_in_place();
        let mut append = || {
            let mut open =
                self.current.take().filter(usable).map_or_else(|| OpenSegment::latest(&self.folder, today), Ok)?;
            open.append(line)?;
            self.current = Some(open);
            Ok(())
        };
        append().map_err(|error| unwritable(&self.folder, &error))
    }
}

pub(super) fn unwritable(folder: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the audit trail in {}: {error}", folder.display()))
}

impl OpenSegment {
    fn latest(folder: &Path, day: Date) -> io::Result<Self> {
        create_private_dir(folder)?;
        let segments = segments(folder)?;
        let mut segment = segments.iter().copied().rfind(|found| found.day == day).unwrap_or(Segment { day, part: 0 });
        if segment.path(folder).metadata().is_ok_and(|file| file.len() >= MAX_FILE_BYTES) {
            segment.part += 1;
        }
        if !segments.contains(&segment) {
            remove_expired(folder, &segments, day);
        }
        let path = segment.path(folder);
        let file = private_file().read(true).append(true).create(true).open(&path)?;
        Ok(Self { day, identity: file.metadata()?, file, path, end: 0 })
    }

    /// The user may delete the file, and another writer then make one of the same name.
    fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|now| is_same_file(&now, &self.identity))
    }

    /// After an error the caller drops the file, which releases the lock.
    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        self.file.lock()?;
        let mut end = self.file.seek(SeekFrom::End(0))?;
        if end != self.end && end > 0 {
            // A writer that died may have left half a line, which must not swallow this one.
            let mut last = [0];
            self.file.seek(SeekFrom::End(-1))?;
            self.file.read_exact(&mut last)?;
            if last != *b"\n" {
                self.file.write_all(b"\n")?;
                end += 1;
            }
        }
        // A full disk may take half of it.
        self.file.write_all(line).inspect_err(|_| _ = self.file.set_len(end))?;
        self.end = end + line.len() as u64;
        self.file.unlock()
    }
}
