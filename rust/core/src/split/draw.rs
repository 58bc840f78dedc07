//! Random draws, which depend on the seed and the node's path from the root and on nothing else.

use fastrand::Rng;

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

    /// For a threshold or a subset of levels.
    pub fn for_cut(self, feature: u32) -> Rng {
        self.stream(1 << 32 | u64::from(feature))
    }

    /// If every drawn column is constant, the node takes the varying one for which this is least.
    pub fn reserve_order(self, feature: u32) -> u64 {
        self.stream(2 << 32 | u64::from(feature)).u64(..)
    }
}

/// The columns that a node may split on.
pub struct Drawn(Vec<u64>);

impl Drawn {
    /// `count` of `n_features`, without replacement, by Floyd's algorithm.
    pub fn new(seed: Seed, count: usize, n_features: usize) -> Result<Self> {
        let mut drawn = Self(memory::filled(n_features.div_ceil(64), 0)?);
        let mut random = seed.stream(2);
        for last in (n_features - count) as u32..n_features as u32 {
            let pick = random.u32(..=last);
            let feature = if drawn.contains(pick) { last } else { pick };
            drawn.0[feature as usize / 64] |= 1 << (feature % 64);
        }
        Ok(drawn)
    }

    #[inline]
    pub fn contains(&self, feature: u32) -> bool {
        self.0[feature as usize / 64] >> (feature % 64) & 1 == 1
    }

    pub fn features(&self) -> impl Iterator<Item = u32> {
        self.0.iter().zip((0..).step_by(64)).flat_map(|(&word, first)| {
            let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rest.take_while(|&word| word != 0).map(move |word| first + word.trailing_zeros())
        })
    }
}
