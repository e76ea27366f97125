//! Bounds what is parsed into a `Value`, which can take forty times the memory of its text.

/// Five hundred for each of the most tools that Codex takes.
pub(super) const MAX_VALUES: usize = 1 << 20;

/// Commas stand in for them.
pub(super) fn count_values(json: &[u8]) -> usize {
    memchr::memchr_iter(b',', json).count()
}
