//! Assigning each lane's ranks to a histogram's buckets.
//!
//! Bucket 0 has the missing values, and bucket 1 the lowest rank, which in a skewed column may be
//! most of the rows. If a lane has few enough ranks, each gets a bucket of its own. Otherwise the
//! buckets narrow towards both ends: a bound's slack grows with the rows of its bucket, and the
//! excess that a cut needs in order to win grows with the square root of its smaller side.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16, u32x16};

use crate::index::MISSING;

/// Halving a float's bits and adding this gives its square root, to within 6%. That is close
/// enough to space buckets, and is easy to undo.
const ROOT_BIAS: u32 = 0x1fc0_0000;

#[derive(Clone, Copy)]
pub struct Buckets<S: Simd> {
    /// How many there are, with that of the missing values.
    pub count: usize,
    low: u32x16<S>,
    /// Ranks further than this above `low` share the last bucket.
    span: u32x16<S>,
    /// 2 ÷ `span`.
    scale: f32x16<S>,
    /// The lanes that have a bucket for each rank.
    counted: mask32x16<S>,
    all_counted: bool,
}

impl<S: Simd> Buckets<S> {
    /// About as many buckets as are `wanted`, for ranks that mostly lie from `low` to `high`.
    /// Twice as many are allowed if each rank then gets its own, since those need no bound.
    #[inline(always)]
    pub fn new([low, high]: [u32x16<S>; 2], wanted: usize) -> Self {
        let span = high.max(low) - low;
        let widest = span.reduce_max() as usize;
        let all_counted = widest < 2 * wanted;
        let count = 1 + if all_counted { widest + 1 } else { wanted.max(3) };
        let scale = f32x16::splat(low.simd, 2.0)
            / span.max(1).bitcast::<i32x16<S>>().to_float::<f32x16<S>>();
        Self { count, low, span, scale, counted: span.simd_lt(count as u32 - 1), all_counted }
    }

    #[inline(always)]
    pub fn simd(&self) -> S {
        self.low.simd
    }

    /// The buckets in each half of a lane that is not counted.
    #[inline(always)]
    fn half(&self) -> f32 {
        (self.count as f32 - 3.0) / 2.0
    }

    /// Each rank's bucket. A higher rank never gets a lower one.
    #[inline(always)]
    pub fn of(&self, ranks: u32x16<S>) -> u32x16<S> {
        let distance = (ranks.max(self.low) - self.low).min(self.span);
        let mut bucket = distance + 1;
        if !self.all_counted {
            let along = distance.bitcast::<i32x16<S>>().to_float::<f32x16<S>>() * self.scale;
            let from_end = along.min((-along + 2.0).max(0.0));
            let root: f32x16<S> = ((from_end.bitcast::<u32x16<S>>() >> 1) + ROOT_BIAS).bitcast();
            let position = along.simd_lt(1.0).select(root, -root + 2.0) * self.half() + 2.5;
            let curved: u32x16<S> = position.to_int::<i32x16<S>>().bitcast();
            bucket = (self.counted | distance.simd_eq(0)).select(bucket, curved);
        }
        ranks.simd_eq(MISSING).select(u32x16::splat(ranks.simd, 0), bucket)
    }

    /// The lanes whose first bucket holds one rank at most, and those whose every bucket does,
    /// given the ranks that were seen.
    #[inline(always)]
    pub fn single_ranks(&self, [low, high]: [u32x16<S>; 2]) -> [u64; 2] {
        let inside = high.simd_le(self.low + self.span) | low.simd_eq(MISSING);
        let first = low.simd_ge(self.low) & (inside | self.span.simd_gt(0));
        [first.to_bitmask(), (first & inside & self.counted).to_bitmask()]
    }

    /// Ranks that enclose those of a lane's buckets from `first` to `last`.
    #[inline(always)]
    pub fn ranks(&self, lane: usize, [first, last]: [usize; 2]) -> [u32; 2] {
        let (low, span) = (self.low[lane], self.span[lane]);
        let [mut start, mut end] = [first as u32 - 1, last as u32 - 1];
        if span as usize >= self.count - 1 {
            // This covers the rounding, both on the way to a bucket and on the way back.
            let slack = 1.0 + 1e-5 * span as f32;
            let distance = |position: f32| along(position / self.half()) * span as f32 / 2.0;
            start = start.min(1).max((distance(first as f32 - 2.5) - slack) as u32);
            end = end.min(1).saturating_mul((distance(last as f32 - 1.5) + slack) as u32);
        }
        [if start == 0 { 0 } else { low + start }, if end >= span { MISSING } else { low + end }]
    }
}

/// Undoes the curve of [`Buckets::of`], which takes the range from 0 to 2 to itself.
#[inline(always)]
fn along(position: f32) -> f32 {
    let square = |root: f32| f32::from_bits((root.max(1e-9).to_bits() - ROOT_BIAS) << 1);
    if position < 1.0 { square(position) } else { 2.0 - square(2.0 - position) }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    fn check<S: Simd>(simd: S, random: &mut fastrand::Rng) {
        let mut below = |bits: u32| random.u32(..1 << bits) >> random.u32(..=bits);
        let low = u32x16::from_fn(simd, |_| below(30));
        let high = low + u32x16::from_fn(simd, |_| below(30));
        let buckets = Buckets::new([low, high], 1 + below(8) as usize);
        let ranks = u32x16::from_fn(simd, |lane| match below(3) {
            0 => below(30),
            1 => high[lane].saturating_sub(below(30)),
            _ => low[lane] + below(30) % (high[lane] - low[lane] + 1),
        });
        let (found, next) = (buckets.of(ranks), buckets.of(ranks + 1));
        for lane in 0..16 {
            let [start, end] = buckets.ranks(lane, [found[lane] as usize; 2]);
            assert!((start..=end).contains(&ranks[lane]));
            assert!(
                0 < found[lane]
                    && found[lane] <= next[lane]
                    && (next[lane] as usize) < buckets.count
            );
        }
    }

    #[test]
    fn buckets_rise_with_ranks_and_enclose_them() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..50_000 {
            dispatch!(Level::new(), simd => check(simd, &mut random));
        }
    }
}
