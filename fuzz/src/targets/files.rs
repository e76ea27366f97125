//! An entry of `files` attaches the lines that it names or is skipped, and never reaches outside its directory.

use std::fs;

use codex_link::codex::wire::Input;
use codex_link::jobs::attachments::compose;

/// An entry, then the content of the file `f`.
pub const SEEDS: &[&str] = &[
    "f:2-3\na\r\nb\nc\n\nd",
    "./f:1\n\u{feff}é",
    "f:0-18446744073709551615\nx",
    "../outside:1\n",
    "..\\project/link\n",
    "denied:1-2\n",
];

pub fn check(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let (entry, content) = (String::from_utf8_lossy(parts.next().unwrap()), parts.next().unwrap_or_default());
    let (private, cwd) = ("not for the model", crate::scratch().join("project"));
    if fs::create_dir(&cwd).is_ok() {
        fs::write(cwd.join("../outside"), private).unwrap();
        fs::write(cwd.join("denied"), private).unwrap();
        #[cfg(unix)]
        std::os::unix::fs::symlink("../outside", cwd.join("link")).unwrap();
    }
    fs::write(cwd.join("f"), content).unwrap();

    let composed = compose("", &[entry.to_string()], &cwd, |path| path.ends_with("denied"));
    assert_eq!(composed.included.len() + composed.skipped.len(), 1);
    let Input::Text { text } = &composed.input[0] else { panic!("the prompt comes first") };
    assert_eq!(text.is_empty(), composed.included.is_empty());
    assert!(!text.contains(private) || String::from_utf8_lossy(input).contains(private));

    let range = entry.strip_prefix("f:").and_then(|range| range.split_once('-'));
    if let Some((Ok(first), Ok(last))) = range.map(|(first, last)| (first.parse::<usize>(), last.parse::<usize>()))
        && let Ok(content) = str::from_utf8(content)
        && !content.contains('\0')
    {
        let lines = (1..).zip(content.trim_prefix('\u{feff}').lines());
        let named = lines.filter(|(number, _)| first > 0 && (first..=last).contains(number));
        let named: Vec<_> = named.map(|(_, line)| line).collect();
        let attached = text.split_once(" ---\n").map(|(_, lines)| lines.to_owned());
        assert_eq!(attached, (!named.is_empty()).then(|| named.join("\n")));
    }
}
