//! Spreads blocking work over a few threads.

use std::panic::resume_unwind;
use std::thread;

/// Whatever the number of cores: they mostly wait for the disk, which serves many waiters with one flush.
const THREADS: usize = 16;
/// Fewer files than this are done before a thread has started.
const MIN_SHARE: usize = 8;

pub(super) fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// Gives each thread one run of the items, with the position of its first, and joins what they return in order.
pub(super) fn in_shares<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(usize, &[T]) -> anyhow::Result<Vec<R>> + Sync,
) -> anyhow::Result<Vec<R>> {
    let (size, work) = (items.len().div_ceil(THREADS).max(MIN_SHARE), &work);
    thread::scope(|scope| {
        let shares = items.chunks(size).enumerate().map(|(at, share)| scope.spawn(move || work(at * size, share)));
        let mut all = Vec::new();
        for share in Vec::from_iter(shares) {
            all.extend(share.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        }
        Ok(all)
    })
}
