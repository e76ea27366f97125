//! Where a token stands in the vocabulary's hash table. `build.rs` fills the table by the same rule.

/// A slot holds a token's rank in these low bits, under a tag that spares most comparisons.
pub const RANK_BITS: u32 = 18;
pub const SLOTS: usize = 1 << RANK_BITS;
pub const VACANT: u32 = u32::MAX;

/// The token's tag, and the slots to try in order. The hash is FNV-1a, which is the same on every host and target.
pub fn places(token: &[u8]) -> (u32, impl Iterator<Item = usize> + use<>) {
    let hash = token.iter().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193));
    let first = (hash.wrapping_mul(0x9e37_79b9) >> (u32::BITS - RANK_BITS)) as usize;
    (hash << RANK_BITS, (first..first + SLOTS).map(|place| place % SLOTS))
}
