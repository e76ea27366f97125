//! Counts tokens in o200k_base, the encoding of Codex's models. The tables are loaded on first use.

use std::collections::HashSet;

/// The tokenizer slows down, then fails, on very long runs of one kind of character.
const SLICE_BYTES: usize = 32 * 1024;

/// Exact up to 32 KiB; beyond that it may be off by a token for each such slice.
pub fn count_tokens(mut text: &str) -> usize {
    let mut count = 0;
    while !text.is_empty() {
        let (slice, rest) = text.split_at(text.floor_char_boundary(SLICE_BYTES));
        // No token is shorter than a byte, so the fallback errs on the high side.
        count += tiktoken_rs::o200k_base_singleton().count(slice, &HashSet::new()).unwrap_or(slice.len());
        text = rest;
    }
    count
}

/// Loads the tables on another thread, for a caller that will soon count and has something else to wait for.
pub fn preload_tokens() {
    std::thread::spawn(tiktoken_rs::o200k_base_singleton);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_special_and_very_long_text_is_counted() {
        assert_eq!([count_tokens(""), count_tokens("hello world")], [0, 2]);
        assert!(count_tokens("<|endoftext|>") > 1);
        assert!((30_000..30_010).contains(&count_tokens(&" hello".repeat(30_000))));
    }
}
