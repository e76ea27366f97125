//! Spreads work over threads.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::thread;

/// Whatever the number of cores: they mostly wait for the disk, which serves many waiters with one flush.
const THREADS: usize = 16;
/// Fewer files than this are done before a thread has started.
const MIN_SHARE: usize = 8;

pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// For pure work. Maps `jobs` on every core, and keeps their order.
pub fn in_parallel<'a, T: Sync, R: Send + Sync>(jobs: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let results: Vec<OnceLock<R>> = jobs.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for (job, result) in indices.map_while(|index| jobs.get(index).zip(results.get(index))) {
            result.get_or_init(|| work(job));
        }
    };
    // Asking for the cores reads several files.
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    thread::scope(|scope| {
        for _ in 1..jobs.len().min(*CORES) {
            scope.spawn(worker);
        }
        worker();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// For work on files. Gives each thread one run of the items, with the position of its first, and joins what they
/// return in order.
pub fn in_shares<T: Sync, R: Send>(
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
