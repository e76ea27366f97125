//! Picks, for all patterns at once, the few whose terms a sentence has.

use super::lexicon::MAX_TERMS;
use super::pattern::Pattern;
use super::reader::Reading;

/// This many of a pattern's steps are sifted on. More would rarely rule out another pattern.
const STEPS: usize = 4;

/// Enough for every form of every sign; the signs' test would fail on one more.
const MAX_PATTERNS: usize = 512;

/// One bit for each step of each pattern.
type Steps = [[u64; MAX_PATTERNS / 64]; STEPS];

pub struct Sieve {
    /// The steps that patterns do not have, and so always satisfy.
    absent: Steps,
    /// The steps that each term satisfies.
    satisfied: Vec<Steps>,
}

impl Sieve {
    pub fn new<'a>(patterns: impl Iterator<Item = &'a Pattern>) -> Self {
        let mut sieve = Self { absent: Steps::default(), satisfied: vec![Steps::default(); MAX_TERMS] };
        for (index, pattern) in patterns.enumerate() {
            let (word, bit) = (index / 64, 1 << (index % 64));
            let mut required = pattern.required();
            for step in 0..STEPS {
                match required.next() {
                    Some(terms) => terms.iter().for_each(|&term| sieve.satisfied[usize::from(term)][step][word] |= bit),
                    None => sieve.absent[step][word] |= bit,
                }
            }
        }
        sieve
    }

    /// The indices of the patterns that can match.
    pub fn candidates(&self, sentence: &Reading) -> impl Iterator<Item = usize> {
        let mut steps = self.absent;
        for mark in &sentence.marks {
            let satisfied = self.satisfied[usize::from(mark.term)].as_flattened();
            steps.as_flattened_mut().iter_mut().zip(satisfied).for_each(|(bits, more)| *bits |= more);
        }
        (0..MAX_PATTERNS / 64).flat_map(move |word| {
            let all = steps.iter().fold(u64::MAX, |all, step| all & step[word]);
            let remaining = std::iter::successors(Some(all), |bits| Some(bits & bits.wrapping_sub(1)));
            remaining.take_while(|&bits| bits != 0).map(move |bits| word * 64 + bits.trailing_zeros() as usize)
        })
    }
}
