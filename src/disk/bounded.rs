//! Reads a file that someone else chose, which may be huge, or a link to a device or a pipe.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::Context;

/// An error of ours reads "not a regular file" or "too large: …", and does not name the file.
pub fn read_bounded(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    // The stated size is not trusted: a log grows, and the files of `/proc` state none.
    let mut bytes = Vec::new();
    if File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("too large: the limit is {max_bytes} bytes")));
    }
    Ok(bytes)
}

/// `None` if there is no such file. An error names the file.
pub fn read_text(path: &Path, max_bytes: u64) -> anyhow::Result<Option<String>> {
    let bytes = match read_bounded(path, max_bytes) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let text = String::from_utf8(bytes).ok();
    text.map(Some).with_context(|| format!("{} is not UTF-8; save it as UTF-8", path.display()))
}
