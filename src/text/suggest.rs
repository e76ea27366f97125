//! Finds the name that a misspelt one was meant to be.

/// Below this, suggestions are more often wrong than right.
const MIN_SIMILARITY: f64 = 0.6;

/// Case and separators do not count, and a word is near a longer name that contains it.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| super::head(name, 128).replace(['-', '_'], "").to_lowercase();
    let word = fold(word);
    let similarity = |candidate: &str| {
        let candidate = fold(candidate);
        let contained =
            word.len().min(candidate.len()) >= 4 && (candidate.contains(&word) || word.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&word, &candidate).max(if contained { MIN_SIMILARITY } else { 0.0 })
    };
    let scored = candidates.into_iter().map(|candidate| (similarity(candidate), candidate));
    scored.filter(|(score, _)| *score >= MIN_SIMILARITY).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}

/// A sentence to append to an error, with its leading space, or nothing.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates).map_or_else(String::new, |name| format!(" Did you mean `{name}`?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_are_found_and_strangers_are_not() {
        let names = ["prompt", "approval-policy", "reasoningEffort", "threadId"];
        let found = ["promt", "approvalPolicy", "effort", "thread_id", "colour"].map(|word| nearest(word, names));
        assert_eq!(found, [Some("prompt"), Some("approval-policy"), Some("reasoningEffort"), Some("threadId"), None]);
    }
}
