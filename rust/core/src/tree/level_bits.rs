//! The levels of a tree's category splits as bit sets, which are tested without a branch.

use crate::{Result, memory};

/// A set may take this many words, and one more for each of its levels. A split of a few levels
/// with very high codes therefore gets no set, which keeps the memory in proportion to the tree's.
const FREE_WORDS: usize = 16;
/// A set's number must fit in the spare bits of a NaN.
const MOST_WORDS: usize = 1 << 22;
/// Single precision holds every code below this exactly.
const MOST_CODES: u32 = 1 << 24;

/// Each set is a word that gives its last bit, which is never set, and then the words of its bits.
/// It is known by where it starts. Set 0 is empty.
#[derive(Debug)]
pub(super) struct LevelBits(Vec<u32>);

impl LevelBits {
    pub fn new() -> Self {
        Self(vec![0, 0])
    }

    /// Adds a set of rising codes and returns its number, unless it is too large.
    pub fn add(&mut self, codes: &[u32]) -> Result<Option<u32>> {
        let last_bit = codes.last().map_or(0, |code| code.saturating_add(1));
        let (set, words) = (self.0.len(), last_bit as usize / 32 + 1);
        if words > FREE_WORDS + codes.len() || set >= MOST_WORDS || last_bit >= MOST_CODES {
            return Ok(None);
        }
        memory::reserve(&mut self.0, 1 + words)?;
        self.0.push(last_bit);
        self.0.resize(set + 1 + words, 0);
        codes.iter().for_each(|&code| self.0[set + 1 + code as usize / 32] |= 1 << (code % 32));
        Ok(Some(set as u32))
    }

    /// Whether a cell holds one of the set's codes.
    #[inline(always)]
    pub fn contains(&self, set: u32, cell: f32) -> bool {
        let (set, code) = (set as usize, cell as i32);
        let bit = (code as u32).min(self.0[set]);
        (code as f32 == cell) & ((self.0[set + 1 + bit as usize / 32] >> (bit % 32)) & 1 != 0)
    }
}
