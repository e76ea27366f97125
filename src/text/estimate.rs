//! A token count that reads no vocabulary, for the record of every call. No limit may rest on it.

/// Kinds of byte: vowel, common consonant, rare consonant, capital, digit, space, other ASCII, not ASCII.
const KINDS: [u8; 256] = {
    let (mut kinds, mut byte) = ([0; 256], 0);
    while byte < kinds.len() {
        kinds[byte] = match byte as u8 {
            b'a' | b'e' | b'i' | b'o' | b'u' | b'y' => 0,
            b'j' | b'k' | b'q' | b'v' | b'w' | b'x' | b'z' => 2,
            b'a'..=b'z' => 1,
            b'A'..=b'Z' => 3,
            b'0'..=b'9' => 4,
            b' ' => 5,
            ..=127 => 6,
            _ => 7,
        };
        byte += 1;
    }
    kinds
};

/// Sixteenths of a token that a byte of the column's kind adds after one of the row's.
const COSTS: [[u8; 8]; 8] = [
    [2, 1, 3, 14, 16, 14, 14, 8],
    [1, 3, 14, 14, 16, 14, 14, 8],
    [2, 12, 14, 14, 16, 14, 14, 8],
    [2, 5, 10, 7, 16, 14, 14, 8],
    [16, 16, 16, 16, 6, 16, 16, 16],
    [1, 1, 1, 2, 16, 1, 2, 2],
    [8, 8, 8, 10, 16, 12, 6, 12],
    [6, 6, 6, 12, 16, 10, 14, 5],
];

pub fn estimate_tokens(text: &str) -> usize {
    let kind = |byte: u8| usize::from(KINDS[usize::from(byte)] & 7);
    let costs =
        text.bytes().zip(text.bytes().skip(1)).map(|(before, byte)| usize::from(COSTS[kind(before)][kind(byte)]));
    (costs.sum::<usize>() + 8).div_ceil(16).min(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::count_tokens;

    fn random(alphabet: &str) -> String {
        let alphabet: Vec<_> = alphabet.chars().collect();
        let states = std::iter::successors(Some(7_u64), |state| Some(state.wrapping_mul(0x5851_f42d_4c95_7f2d) | 1));
        states.take(4000).map(|state| alphabet[(state >> 33) as usize % alphabet.len()]).collect()
    }

    #[test]
    fn the_estimate_is_near_the_count_for_many_kinds_of_text() {
        let letters: String = ('a'..='z').collect();
        let rows = (0..100).map(|n| format!(r#"{{"id":{},"title":"Fix the login page","state":"open"}},"#, n * 977));
        for (kind, text) in [
            ("prose", include_str!("../../LICENSE").to_owned()),
            ("code", include_str!("estimate.rs").to_owned()),
            ("json", rows.collect()),
            ("hex", random("0123456789abcdef")),
            ("digits", random("0123456789 ,")),
            ("letters", random(&letters)),
            ("base64", random(&format!("{letters}{}0123456789+/", letters.to_uppercase()))),
            ("chinese", "服务器在启动时读取配置文件，然后等待客户端的连接。".repeat(50)),
            ("finnish", "Palvelin lukee asetustiedoston käynnistyessään ja odottaa yhteyksiä. ".repeat(50)),
            ("emoji", random("😀🎉🚀🔥👍🦀🧪")),
        ] {
            let (estimate, count) = (estimate_tokens(&text), count_tokens(&text));
            assert!(count <= estimate * 2 && estimate <= count * 2, "{kind}: {estimate} for {count}");
        }
    }
}
