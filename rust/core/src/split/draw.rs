//! Random draws, which depend on the seed and the node's path from the root and on nothing else.

use std::num::Wrapping;
use std::ops::{BitXor, Mul};

use fastrand::Rng;
use fearless_simd::prelude::*;

use crate::util::lanes::members;
use crate::{Result, memory};

#[derive(Debug, Clone, Copy)]
pub struct Seed(pub u64);

impl Seed {
    #[inline(always)]
    fn stream(self, purpose: u64) -> Rng {
        let salt = Rng::with_seed(purpose).u64(..);
        Rng::with_seed(self.0 ^ salt)
    }

    pub fn child(self, side: usize) -> Self {
        Self(self.stream(side as u64).u64(..))
    }

    /// The generator from which the random splitter draws a subset of a column's levels.
    pub fn for_levels(self, feature: u32) -> Rng {
        self.stream(1 << 32 | u64::from(feature))
    }

    /// The random words from which it draws the numeric columns' cuts.
    #[inline(always)]
    pub fn for_cuts(self) -> Lottery {
        Lottery(self.stream(4).u32(..))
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
    /// The column with the lowest ticket wins.
    #[inline(always)]
    pub fn ticket(self, feature: u32) -> u32 {
        mix(Wrapping(feature), self.0, Wrapping, |bits, by| bits >> by as usize).0
    }

    /// [`Self::ticket`] in each lane.
    #[inline(always)]
    pub fn tickets<S: Simd, V: ExtractToken<S = S> + SimdInt<S, Element = u32>>(
        self,
        features: V,
    ) -> V {
        let simd = features.token();
        mix(
            features,
            self.0,
            #[inline(always)]
            |word| V::splat(simd, word),
            #[inline(always)]
            |bits, by| bits >> by,
        )
    }
}

/// MurmurHash3's finaliser, for words or vectors of them. It is one to one, so no two columns get
/// the same ticket.
#[inline(always)]
fn mix<T: Copy + Mul<Output = T> + BitXor<Output = T>>(
    feature: T,
    salt: u32,
    word: impl Fn(u32) -> T,
    shifted: impl Fn(T, u32) -> T,
) -> T {
    let mut bits = (feature * word(0x9e37_79b9)) ^ word(salt);
    bits = (bits ^ shifted(bits, 16)) * word(0x85eb_ca6b);
    bits = (bits ^ shifted(bits, 13)) * word(0xc2b2_ae35);
    bits ^ shifted(bits, 16)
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
        self.features.iter().for_each(|&feature| words[feature as usize / 64] = 0);
        let (features, mut random) = (memory::at_least(&mut self.features, count)?, seed.stream(2));
        for (feature, last) in features.iter_mut().zip((n_features - count) as u32..) {
            let pick = random.u32(..last + 1);
            let is_taken = words[pick as usize / 64] >> (pick % 64) & 1 == 1;
            *feature = std::hint::select_unpredictable(is_taken, last, pick);
            words[*feature as usize / 64] |= 1 << (*feature % 64);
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

    /// Calls `each` with the columns, rising.
    #[inline(always)]
    pub fn for_each(&self, mut each: impl FnMut(u32)) {
        for (index, &word) in self.bits.iter().enumerate() {
            members(word).for_each(|bit| each((64 * index + bit) as u32));
        }
    }
}
