//! Random draws, which depend on the seed and the node's path from the root and on nothing else.

use fastrand::Rng;

use crate::util::lanes::members;
use crate::{Result, memory};

#[derive(Debug, Clone, Copy)]
pub struct Seed(pub u64);

impl Seed {
    fn stream(self, purpose: u64) -> Rng {
        let salt = Rng::with_seed(purpose).u64(..);
        Rng::with_seed(self.0 ^ salt)
    }

    pub fn child(self, side: usize) -> Self {
        Self(self.stream(side as u64).u64(..))
    }

    /// The generator from which the random splitter draws a column's threshold or subset of levels.
    pub fn for_cut(self, feature: u32) -> Rng {
        self.stream(1 << 32 | u64::from(feature))
    }

    /// The random order that settles the node's ties between columns.
    pub fn lottery(self) -> Lottery {
        Lottery(self.stream(3).u32(..))
    }

    /// A sort key for the columns that the node did not draw. If it needs more, it takes the lowest
    /// first.
    pub fn reserve_order(self, feature: u32) -> u64 {
        self.stream(2 << 32 | u64::from(feature)).u64(..)
    }
}

/// A node's random order of the columns, which settles their ties.
#[derive(Debug, Clone, Copy)]
pub struct Lottery(u32);

impl Lottery {
    /// The column with the lowest ticket wins. The hash is MurmurHash3's finaliser, which is one
    /// to one, so no two columns get the same ticket.
    #[inline(always)]
    pub fn ticket(self, feature: u32) -> u32 {
        let mut bits = feature.wrapping_mul(0x9e37_79b9) ^ self.0;
        bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
        bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
        bits ^ bits >> 16
    }
}

/// The columns that a node may split on.
#[derive(Default)]
pub struct Drawn {
    bits: Vec<u64>,
    features: Vec<u32>,
}

impl Drawn {
    /// Draws `count` of `n_features` afresh, without replacement, by Floyd's algorithm.
    pub fn draw(&mut self, seed: Seed, count: usize, n_features: usize) -> Result<()> {
        let words = memory::at_least(&mut self.bits, n_features.div_ceil(64))?;
        self.features.drain(..).for_each(|feature| words[feature as usize / 64] = 0);
        memory::reserve(&mut self.features, count)?;
        let mut random = seed.stream(2);
        for last in (n_features - count) as u32..n_features as u32 {
            let pick = random.u32(..=last);
            let feature = if self.contains(pick) { last } else { pick };
            self.bits[feature as usize / 64] |= 1 << (feature % 64);
            self.features.push(feature);
        }
        Ok(())
    }

    #[inline]
    pub fn contains(&self, feature: u32) -> bool {
        self.bits[feature as usize / 64] >> (feature % 64) & 1 == 1
    }

    /// The columns in the order of their draws.
    pub fn unsorted(&self) -> &[u32] {
        &self.features
    }

    /// The columns, rising.
    pub fn features(&self) -> impl Iterator<Item = u32> {
        let words = self.bits.iter().zip((0..).step_by(64));
        words.flat_map(|(&word, first)| members(word).map(move |bit| first + bit as u32))
    }
}
