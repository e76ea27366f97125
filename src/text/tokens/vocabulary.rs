//! Looks tokens up in the table that `build.rs` made. Only the pages that a lookup touches are ever resident.

use super::layout::{RANK_BITS, VACANT, places};

/// Every token's bytes, in the order of their ranks.
static SPELLINGS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/spellings"));
static STARTS: &[[u8; 4]] = include_bytes!(concat!(env!("OUT_DIR"), "/starts")).as_chunks().0;
static SLOTS: &[[u8; 4]] = include_bytes!(concat!(env!("OUT_DIR"), "/slots")).as_chunks().0;

/// Tokens of a lower rank are merged first.
pub fn rank(token: &[u8]) -> Option<u32> {
    let (tag, places) = places(token);
    let slots = places.map(|place| u32::from_le_bytes(SLOTS[place])).take_while(|slot| *slot != VACANT);
    slots.map(|slot| slot ^ tag).find(|rank| rank >> RANK_BITS == 0 && spelling(*rank) == token)
}

fn spelling(rank: u32) -> &'static [u8] {
    let start = |rank: u32| u32::from_le_bytes(STARTS[rank as usize]) as usize;
    &SPELLINGS[start(rank)..start(rank + 1)]
}
