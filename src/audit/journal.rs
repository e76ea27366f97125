//! Notes each call before it runs, so that neither a kill nor a full disk leaves one without a record.
//!
//! A process has one file in `audit/open/`, locked while it lives. Each open call has a slot there, whose first line is
//! the record to use if no other follows. Whoever finds such a file unlocked moves its records to the trail.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::writer::unwritable;
use super::{Record, Writer};
use crate::disk::StateFolder;
use crate::process::{create_private_dir, private_file};

const OPEN_FOLDER: &str = "open";
/// Twice the longest record. Only the part of a slot that is written takes room on the disk.
const SLOT_BYTES: u64 = 32 * 1024;
/// Refusals that are kept while the trail cannot be written. The record of a call that ran always is.
const MAX_UNWRITTEN: usize = 1024;

/// A writer for calls that must not run unrecorded. The caller numbers them.
pub struct Journal {
    trail: Writer,
    folder: PathBuf,
    /// Made for the first call.
    file: Option<(PathBuf, File)>,
    /// The slot of each call that is open, or whose record is `unwritten`.
    slots: HashMap<u64, u64>,
    free_slots: Vec<u64>,
    unwritten: VecDeque<(u64, Vec<u8>)>,
}

impl Journal {
    /// Fails now, rather than at the first call, if the trail cannot be opened.
    pub fn open(state: &StateFolder) -> io::Result<Self> {
        let trail = Writer::open(state)?;
        recover(state);
        Ok(Self {
            trail,
            folder: open_folder(state),
            file: None,
            slots: HashMap::new(),
            free_slots: Vec::new(),
            unwritten: VecDeque::new(),
        })
    }

    /// After an error the call must not run. `record` is what the trail will say if we are killed before [`Self::end`].
    pub fn begin(&mut self, call: u64, record: &Record) -> io::Result<()> {
        self.catch_up()?;
        self.note(call, &record.to_line()?).map_err(|error| unwritable(&self.folder, &error))
    }

    /// A record that the trail does not take now is written when it does, by us or by a later process.
    pub fn end(&mut self, call: u64, record: &Record) -> io::Result<()> {
        let line = record.to_line()?;
        let outcome = self.catch_up().and_then(|()| self.trail.append_line(&line));
        if outcome.is_ok() {
            self.release(call);
        } else if self.unwritten.len() < MAX_UNWRITTEN || self.slots.contains_key(&call) {
            let _ = self.note(call, &line);
            self.unwritten.push_back((call, line));
        }
        outcome
    }

    fn catch_up(&mut self) -> io::Result<()> {
        while let Some((call, line)) = self.unwritten.front() {
            self.trail.append_line(line)?;
            self.release(*call);
            self.unwritten.pop_front();
        }
        Ok(())
    }

    fn note(&mut self, call: u64, line: &[u8]) -> io::Result<()> {
        if line.len() as u64 > SLOT_BYTES {
            return Err(io::Error::other("the record is too long"));
        }
        self.file.take_if(|(path, _)| !path.exists());
        let (_, file) = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(create_locked(&self.folder)?),
        };
        let unused = self.slots.len() as u64;
        write_slot(file, *self.slots.entry(call).or_insert_with(|| self.free_slots.pop().unwrap_or(unused)), line)
    }

    fn release(&mut self, call: u64) {
        if let Some((slot, (_, file))) = self.slots.remove(&call).zip(self.file.as_ref()) {
            let _ = write_slot(file, slot, b"\n");
            self.free_slots.push(slot);
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.catch_up();
        if let Some((path, _)) = self.file.as_ref().filter(|_| self.slots.is_empty()) {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Records the calls that dead processes left open. What cannot be written now stays for the next try.
pub fn recover(state: &StateFolder) {
    for entry in std::fs::read_dir(open_folder(state)).into_iter().flatten().flatten() {
        let path = entry.path();
        if let Ok(file) = File::options().read(true).write(true).open(&path)
            && file.try_lock().is_ok()
            && move_to_trail(&file, state).is_ok()
        {
            let _ = std::fs::remove_file(path);
        }
    }
}

fn move_to_trail(mut file: &File, state: &StateFolder) -> io::Result<()> {
    let mut trail = Writer::open(state)?;
    for slot in 0..file.metadata()?.len().div_ceil(SLOT_BYTES) {
        let mut line = Vec::new();
        file.seek(SeekFrom::Start(slot * SLOT_BYTES))?;
        BufReader::new(file.take(SLOT_BYTES)).read_until(b'\n', &mut line)?;
        if line.ends_with(b"\n") && serde_json::from_slice::<Record>(&line).is_ok() {
            trail.append_line(&line)?;
            write_slot(file, slot, b"\n")?;
        }
    }
    Ok(())
}

fn open_folder(state: &StateFolder) -> PathBuf {
    state.path().join(StateFolder::AUDIT).join(OPEN_FOLDER)
}

fn create_locked(folder: &Path) -> io::Result<(PathBuf, File)> {
    create_private_dir(folder)?;
    loop {
        let path = folder.join(uuid::Uuid::new_v4().simple().to_string());
        let file = private_file().write(true).create_new(true).open(&path)?;
        file.lock()?;
        // Until it was locked, it looked like a dead process's.
        if path.try_exists()? {
            return Ok((path, file));
        }
    }
}

fn write_slot(mut file: &File, slot: u64, line: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(slot * SLOT_BYTES))?;
    file.write_all(line)
}
