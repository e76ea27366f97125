//! Splits a byte stream into lines without ever holding more than a limit.

use std::io;

use tokio::io::AsyncRead;
use tokio_util::bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::{Decoder, FramedRead};

/// Enough of an oversized line to find its JSON-RPC id and to show as evidence.
const HEAD_BYTES: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    /// The bytes as they came, without the closing `\n`. The stream's last line may have had none.
    Line(Bytes),
    /// A line past the limit. The rest of it is skipped, and the stream goes on.
    TooLong { head: Bytes },
}

pub fn read_lines<R: AsyncRead>(reader: R, max_bytes: usize) -> FramedRead<R, LineCodec> {
    FramedRead::new(reader, LineCodec { max_bytes, searched: 0, skipping: false })
}

/// Unlike tokio's `LinesCodec`, this passes bytes that are not UTF-8 and survives an oversized line.
pub struct LineCodec {
    max_bytes: usize,
    searched: usize,
    skipping: bool,
}

impl Decoder for LineCodec {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        loop {
            let end = memchr::memchr(b'\n', &buffer[self.searched..]).map(|at| self.searched + at);
            self.searched = 0;
            match end {
                Some(end) if self.skipping => {
                    buffer.advance(end + 1);
                    self.skipping = false;
                }
                None if self.skipping => {
                    buffer.clear();
                    return Ok(None);
                }
                _ if end.unwrap_or(buffer.len()) > self.max_bytes => {
                    self.skipping = true;
                    let head = Bytes::copy_from_slice(&buffer[..HEAD_BYTES.min(self.max_bytes)]);
                    return Ok(Some(Frame::TooLong { head }));
                }
                Some(end) => return Ok(Some(Frame::Line(buffer.split_to(end + 1).freeze().slice(..end)))),
                None => {
                    self.searched = buffer.len();
                    return Ok(None);
                }
            }
        }
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        Ok(self.decode(buffer)?.or_else(|| {
            self.searched = 0;
            (!buffer.is_empty()).then(|| Frame::Line(buffer.split().freeze()))
        }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn lines_come_back_however_the_stream_is_chunked(
            lines in prop::collection::vec(prop::collection::vec(11..=255u8, 1..40), 0..12),
            chunk_bytes in 1..64usize,
        ) {
            let mut codec = LineCodec { max_bytes: 24, searched: 0, skipping: false };
            let (mut buffer, mut frames) = (BytesMut::new(), Vec::new());
            for chunk in lines.join(&b'\n').chunks(chunk_bytes) {
                buffer.extend_from_slice(chunk);
                frames.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
                prop_assert!(buffer.len() <= 24);
            }
            frames.extend(std::iter::from_fn(|| codec.decode_eof(&mut buffer).unwrap()));

            let expected: Vec<_> = lines.into_iter().map(Bytes::from).map(|line| match line.len() {
                ..=24 => Frame::Line(line),
                _ => Frame::TooLong { head: line.slice(..24) },
            }).collect();
            prop_assert_eq!(frames, expected);
        }
    }
}
