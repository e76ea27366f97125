//! Where one sentence ends and the next begins, in prose, wrapped docstrings and lists.

/// Words whose full stop ends no sentence.
const ABBREVIATIONS: [&str; 5] = ["e.g", "i.e", "etc", " vs", "(eg"];

/// A line that ends in one of these was wrapped, however the next one starts.
const OPEN_ENDINGS: [&str; 12] = [",", " the", " a", " to", " of", " and", " or", " in", " as", " at", " you", " must"];

pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let (sentence, after) = rest.split_at(first_end(rest));
        rest = after;
        (!sentence.is_empty()).then(|| sentence.trim_end())
    })
}

fn first_end(text: &str) -> usize {
    let ends = |&(at, character): &(usize, char)| {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        match character {
            '。' | '；' | '！' | '？' => true,
            '.' | '!' | '?' => {
                after.starts_with(char::is_whitespace) && !ABBREVIATIONS.iter().any(|word| before.ends_with(word))
            }
            '\n' => !is_wrapped(before, after),
            _ => false,
        }
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, character)| at + character.len_utf8())
}

fn is_wrapped(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_end_matches([' ', '\r']), after.trim_start_matches([' ', '\t']));
    if after.starts_with(['\n', '\r', '-', '*']) {
        return false;
    }
    let names_an_argument = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').starts_with(':');
    let continues = after.starts_with(|c: char| c.is_ascii_lowercase() || "`~/".contains(c)) && !names_an_argument;
    continues || OPEN_ENDINGS.iter().any(|ending| before.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapped_lines_join_and_list_items_do_not() {
        let text = "Reads a.txt, e.g. this\r\n   one. Args:\n  path: where\n- first\n\n读取文件。返回内容";
        let expected =
            ["Reads a.txt, e.g. this\r\n   one.", "Args:", "path: where", "- first", "读取文件。", "返回内容"];
        assert_eq!(sentences(text).collect::<Vec<_>>(), expected);
    }
}
