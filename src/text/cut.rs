//! Cuts text on character boundaries. Mask first: half of a secret is no longer recognised.

/// The first `max_chars` characters.
pub fn head(text: &str, max_chars: usize) -> &str {
    // `Chars` skips whole blocks at a time, and `CharIndices` does not.
    let mut rest = text.chars();
    let first_cut = rest.nth(max_chars).map_or(0, char::len_utf8);
    &text[..text.len() - rest.as_str().len() - first_cut]
}

/// The last `max_chars` characters.
pub fn tail(text: &str, max_chars: usize) -> &str {
    text.char_indices().rev().take(max_chars).last().map_or("", |(start, _)| &text[start..])
}

/// The text on one line of at most `max_chars` characters, ending in `…` where it was cut.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let mut chars = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() && line.pop().is_some() {
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_excerpt_is_one_marked_line() {
        assert_eq!(excerpt(" one\n\ttwo ", 7), "one two");
        assert_eq!(excerpt("one two three", 7), "one tw…");
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn head_and_tail_split_the_text_exactly(text in ".{0,40}", count in 0..50usize) {
            let rest = text.chars().count().saturating_sub(count);
            prop_assert_eq!([head(&text, count), tail(&text, rest)].concat(), text.as_str());
            prop_assert!(excerpt(&text, count).chars().count() <= count);
        }
    }
}
