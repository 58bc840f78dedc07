//! Sums over the sides of cuts, a column to a lane, and the estimates that they give.
//!
//! What is summed comes in *series*. The classes of one output have a series each, which is their
//! rows' weights. Otherwise the weights are the first series, and each component's residuals follow.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Limits, NO_CUT};
use crate::criterion::Residuals;
use crate::util::lanes::{Floats, Words};

/// Some rows of the columns that fill one of the processor's vectors.
#[derive(Clone, Copy)]
pub struct Part<'a, S: Simd> {
    pub rows: &'a [Words],
    /// Which part of each row.
    pub index: usize,
    /// 1 in the lanes whose missing values go left, and else 0.
    pub shift: S::u32s,
}

impl<S: Simd> Part<'_, S> {
    /// Ranks as signed numbers, which are quicker to compare. Adding the shift wraps
    /// [`MISSING`](crate::index::MISSING) round to the front.
    #[inline(always)]
    pub fn key_of(&self, ranks: S::u32s) -> S::i32s {
        (ranks + (self.shift + (1 << 31))).bitcast()
    }

    /// Undoes [`Self::key_of`].
    #[inline(always)]
    pub fn rank_of(&self, keys: S::i32s) -> S::u32s {
        keys.bitcast::<S::u32s>() - (self.shift + (1 << 31))
    }

    #[inline(always)]
    pub fn key(&self, row: &Words) -> S::i32s {
        self.key_of(row.part(self.shift.token(), self.index))
    }

    /// Sums each series over each of the `sides` that a row's keys put it on. The rows are the
    /// node's from the `first` on. `found` gets the number of every series that has rows among them.
    #[inline(always)]
    pub fn sum<const SIDES: usize>(
        &self,
        (residuals, first): (&Residuals, usize),
        sides: impl Fn(S::i32s) -> [S::mask32s; SIDES] + Copy,
        mut found: impl FnMut(usize, [S::f32s; SIDES]),
    ) {
        let all = first..first + self.rows.len();
        let weights = |rows: Range<usize>| residuals.weights()[rows].iter().map(|&it| [it]);
        if residuals.width == 1 {
            let terms = weights(all).zip(residuals.of(0, first)).map(|([own], it)| [own, it]);
            let [weights, excess] = self.sum_some(0, terms, sides);
            found(0, weights);
            return found(1, excess);
        }
        for (class, run) in residuals.runs_in(all.clone()) {
            found(class, self.sum_some(run.start - first, weights(run), sides)[0]);
        }
        if residuals.runs.is_empty() {
            found(0, self.sum_some(0, weights(all), sides)[0]);
            // Either way, eight sums stay in registers.
            match SIDES {
                ..=2 => self.sum_components::<4, SIDES>((residuals, first), sides, found),
                _ => self.sum_components::<2, SIDES>((residuals, first), sides, found),
            }
        }
    }

    #[inline(always)]
    fn sum_components<const N: usize, const SIDES: usize>(
        &self,
        (residuals, first): (&Residuals, usize),
        sides: impl Fn(S::i32s) -> [S::mask32s; SIDES] + Copy,
        mut found: impl FnMut(usize, [S::f32s; SIDES]),
    ) {
        let (blocks, step) = (residuals.rows_from(first).as_chunks::<N>().0, residuals.width / N);
        for block in 0..residuals.components.len().div_ceil(N) {
            let sums =
                self.sum_some(0, (0..self.rows.len()).map(|row| blocks[row * step + block]), sides);
            for (at, sums) in sums.into_iter().enumerate() {
                found(1 + block * N + at, sums);
            }
        }
    }

    /// Sums `N` series at once, which share the comparisons.
    #[inline(always)]
    fn sum_some<const N: usize, const SIDES: usize>(
        &self,
        first: usize,
        terms: impl Iterator<Item = [f32; N]>,
        sides: impl Fn(S::i32s) -> [S::mask32s; SIDES],
    ) -> [[S::f32s; SIDES]; N] {
        let simd = self.shift.token();
        let zero = S::f32s::splat(simd, 0.0);
        let mut sums = [[zero; SIDES]; N];
        for (row, terms) in self.rows[first..].iter().zip(terms) {
            let sides = sides(self.key(row));
            for series in 0..N {
                let term = S::f32s::splat(simd, terms[series]);
                for side in 0..SIDES {
                    let sum = &mut sums[series][side];
                    // Many series share the turning of a side into zeros and ones.
                    *sum = match N {
                        ..=2 => *sum + sides[side].select(term, zero),
                        _ => sides[side].select(zero + 1.0, zero).mul_add(term, *sum),
                    };
                }
            }
        }
        sums
    }
}

/// How many series there are, with room for the padding of the last block of components.
#[inline(always)]
pub fn series(residuals: &Residuals) -> usize {
    residuals.components.len() + 4
}

impl<S: Simd> Limits<S> {
    /// The estimate of a cut, from the `sums` of each series on its left and on its right.
    #[inline(always)]
    pub fn estimate(&self, residuals: &Residuals, sums: impl Fn(usize) -> [S::f32s; 2]) -> S::f32s {
        let zero = S::f32s::splat(self.least_weight.token(), 0.0);
        let (mut weights, mut others) = (sums(residuals.dominant), [zero; 2]);
        for class in (0..residuals.runs.len()).filter(|&class| class != residuals.dominant) {
            let own = sums(class);
            others = [others[0] + own[0], others[1] + own[1]];
        }
        weights = [weights[0] + others[0], weights[1] + others[1]];
        let (mut gain, first) = (zero, residuals.first_series());
        for (component, series) in residuals.components.iter().zip(first..) {
            let mut excess = sums(series);
            if !residuals.runs.is_empty() {
                for side in 0..2 {
                    let own = [excess[side], others[side], weights[side]];
                    let [rise, fall] = component.of_class(series == residuals.dominant, own);
                    excess[side] = rise - fall;
                }
            }
            let [left, right] = [[weights[0], excess[0]], [weights[1], excess[1]]];
            gain += self.unless_empty(self.gain(component, left, right), component, [left, right]);
        }
        self.meets_leaf_limits(weights[0], weights[1]).select(gain, zero + NO_CUT)
    }
}

/// Adds a vector to a part of a `total`.
#[inline(always)]
pub fn add_to<S: Simd>(total: &mut Floats, part: usize, term: S::f32s) {
    total.set::<S>(part, total.part(term.token(), part) + term);
}
