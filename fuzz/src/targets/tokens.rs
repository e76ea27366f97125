//! Our count of tokens is tiktoken's.

pub const SEEDS: &[&str] = &[
    "It's HTTPServer's   job,\r\n\r\n\t we'LL see: {\"a\":[1234567,\"/x\"]}//\n  ",
    "服务器ABC ǅx ʰa\u{301}\u{301} Ⅻ²٣ 😀🦀\u{a0}\u{a0}x'ſ \u{2028}\u{85} <|endoftext|>",
];

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    assert_eq!(codex_link::text::count_tokens(&text), tiktoken_rs::o200k_base_singleton().count_ordinary(&text));
}
