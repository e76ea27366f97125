//! Byte-pair encoding of one piece, in n log n time: the two neighbours that make the lowest rank are joined first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::vocabulary::rank;

/// Its buffers serve one piece after another.
#[derive(Default)]
pub struct Merger {
    /// By the offset at which each starts.
    parts: Vec<Part>,
    /// A rank, and the offset of the left part.
    queue: BinaryHeap<Reverse<(u32, u32)>>,
}

struct Part {
    previous: Option<u32>,
    end: u32,
    /// What it would make with the next part. An entry of the queue that says otherwise is stale.
    joined: Option<u32>,
}

impl Merger {
    pub fn count(&mut self, piece: &[u8]) -> usize {
        if piece.len() == 1 || rank(piece).is_some() {
            return 1;
        }
        let offsets = 0..piece.len() as u32;
        self.parts.clear();
        self.parts.extend(offsets.clone().map(|at| Part { previous: at.checked_sub(1), end: at + 1, joined: None }));
        offsets.for_each(|at| self.offer(piece, at));

        let mut count = piece.len();
        while let Some(Reverse((joined, left))) = self.queue.pop() {
            if self.parts[left as usize].joined == Some(joined) {
                self.join(left);
                self.offer(piece, left);
                self.parts[left as usize].previous.into_iter().for_each(|previous| self.offer(piece, previous));
                count -= 1;
            }
        }
        count
    }

    fn offer(&mut self, piece: &[u8], left: u32) {
        let right = self.parts.get(self.parts[left as usize].end as usize);
        let joined = right.and_then(|right| rank(&piece[left as usize..right.end as usize]));
        self.parts[left as usize].joined = joined;
        if let Some(joined) = joined {
            self.queue.push(Reverse((joined, left)));
        }
    }

    fn join(&mut self, left: u32) {
        let right = self.parts[left as usize].end as usize;
        let end = self.parts[right].end;
        self.parts[right].joined = None;
        self.parts[left as usize].end = end;
        if let Some(next) = self.parts.get_mut(end as usize) {
            next.previous = Some(left);
        }
    }
}
