//! The URLs behind a search's answer.

/// Far more than an answer cites.
const MAX_SOURCES: usize = 100;

/// Those that the answer cites, then those that its searches found or opened, each once.
pub(in crate::jobs) fn sources_in(answer: &str, opened: &[String]) -> Vec<String> {
    let mut finder = linkify::LinkFinder::new();
    let cited = finder.kinds(&[linkify::LinkKind::Url]).links(answer).map(|link| link.as_str());
    let mut sources: Vec<String> = Vec::new();
    for url in cited.chain(opened.iter().map(String::as_str)).filter(|url| url.starts_with("http")) {
        if sources.len() < MAX_SOURCES && !sources.iter().any(|seen| seen == url) {
            sources.push(url.to_owned());
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_lose_the_punctuation_around_them() {
        let answer = "See [this](https://a.example/x_(y)), <https://b.example/?q=1> and https://c.example.";
        let sources = sources_in(answer, &["https://c.example".into(), "https://d.example".into()]);
        assert_eq!(
            sources,
            ["https://a.example/x_(y)", "https://b.example/?q=1", "https://c.example", "https://d.example"]
        );
    }
}
