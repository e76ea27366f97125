//! Drains a child's stderr, which would otherwise fill up and freeze it, and keeps the end as evidence.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::watch;

/// Holds a stack trace.
const KEPT_BYTES: usize = 8 * 1024;
/// A grandchild may hold the pipe open for ever; what the child itself wrote is there at once.
const CLOSE_WAIT: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct StderrTail(watch::Receiver<Vec<u8>>);

impl StderrTail {
    pub(super) fn drain(mut stderr: ChildStderr) -> Self {
        let (kept, tail) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut chunk = vec![0; KEPT_BYTES];
            while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
                kept.send_modify(|kept| {
                    kept.extend_from_slice(&chunk[..count]);
                    keep_whole_words(kept);
                });
            }
        });
        Self(tail)
    }

    /// What was written so far. It is someone else's text: mask and escape it before showing it.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.borrow()).trim().to_owned()
    }

    /// The same, for a child that has exited, once its last words have been read.
    pub async fn last_words(&self) -> String {
        let mut tail = self.0.clone();
        let _ = tokio::time::timeout(CLOSE_WAIT, async { while tail.changed().await.is_ok() {} }).await;
        self.text()
    }
}

/// Half of a secret would no longer be recognised and masked, so the cut never falls inside a word.
fn keep_whole_words(kept: &mut Vec<u8>) {
    if let Some(excess @ 1..) = kept.len().checked_sub(KEPT_BYTES) {
        let word_end = kept[excess..].iter().position(u8::is_ascii_whitespace).unwrap_or(0);
        kept.drain(..excess + word_end);
    }
}
