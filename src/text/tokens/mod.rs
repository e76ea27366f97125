//! Counts tokens in o200k_base, the encoding of Codex's models.
//!
//! The tokenizer libraries build their tables at each start, which costs more than all the rest of a `check`.

mod layout;
mod merge;
mod pieces;
mod vocabulary;

/// Merging takes some thirty bytes of memory a byte, so a longer run of one kind of character is counted in slices.
const MAX_RUN_BYTES: usize = 256 * 1024;

/// The same as tiktoken's count, but for a token or so at each slice of such a run.
pub fn count_tokens(text: &str) -> usize {
    let (mut merger, mut count) = (merge::Merger::default(), 0);
    pieces::for_each(text, |piece| piece.as_bytes().chunks(MAX_RUN_BYTES).for_each(|run| count += merger.count(run)));
    count
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tiktoken_rs::o200k_base_singleton as tiktoken;

    use super::*;

    #[test]
    fn every_token_has_its_rank() {
        let tokens = (0..).map_while(|rank| Some((rank, tiktoken().decode_bytes(&[rank]).ok()?)));
        assert_eq!(tokens.filter(|(rank, token)| vocabulary::rank(token) == Some(*rank)).count(), 199_998);
    }

    #[test]
    fn prose_code_and_long_runs_are_counted_as_tiktoken_counts_them() {
        let runs = ["a", "aB", " ", "\n ", "-", "字", "7"].map(|unit| unit.repeat(3000) + "x");
        let texts = ["", "<|endoftext|>", include_str!("../../../LICENSE"), include_str!("merge.rs")];
        for text in texts.into_iter().chain(runs.iter().map(String::as_str)) {
            assert_eq!(count_tokens(text), tiktoken().count_ordinary(text), "{text:.20}");
        }
    }

    #[test]
    fn a_run_is_counted_across_its_slices() {
        assert_eq!(count_tokens(&"a".repeat(MAX_RUN_BYTES + 8)), MAX_RUN_BYTES / "aaaaaaaa".len() + 1);
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_text_is_counted_as_tiktoken_counts_it(
            text in r"([a-z]{1,9}|[A-Z]{1,3}|'(s|LL|re|ſ)|\d{1,5}|[ \t\r\n]{1,4}|\s|[[:punct:]]{1,3}|[ǅʰ字\u{301}]|.){0,60}",
        ) {
            prop_assert_eq!(count_tokens(&text), tiktoken().count_ordinary(&text));
        }
    }
}
