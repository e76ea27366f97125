//! Lays tiktoken's o200k vocabulary out as a hash table, which `src/text/tokens` reads in place: nothing is loaded.

#[path = "src/text/tokens/layout.rs"]
mod layout;

use std::path::PathBuf;

/// The special tokens come after these, and no text is counted as one.
const ORDINARY_TOKENS: u32 = 199_998;
/// The end of tiktoken's pattern, which needs a backtracking engine. `src/text/tokens/pieces.rs` does its work.
const SPACES_PATTERN: &str = r"|\s+(?!\S)|\s+";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let encoding = tiktoken_rs::o200k_base()?;
    let (mut spellings, mut starts, mut slots) = (Vec::new(), vec![0], vec![layout::VACANT; layout::SLOTS]);
    for rank in 0..ORDINARY_TOKENS {
        let token = encoding.decode_bytes(&[rank])?;
        let (tag, mut places) = layout::places(&token);
        let place = places.find(|place| slots[*place] == layout::VACANT).ok_or("the table is full")?;
        slots[place] = tag | rank;
        spellings.extend(token);
        starts.push(u32::try_from(spellings.len())?);
    }
    let bytes = |numbers: Vec<u32>| numbers.into_iter().flat_map(u32::to_le_bytes).collect();
    let pattern = tiktoken_rs::O200K_BASE_PAT_STR.strip_suffix(SPACES_PATTERN).ok_or("the pattern has changed")?;

    let folder = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("Cargo sets OUT_DIR")?);
    for (name, content) in
        [("spellings", spellings), ("starts", bytes(starts)), ("slots", bytes(slots)), ("pattern", pattern.into())]
    {
        std::fs::write(folder.join(name), content)?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
