//! From a histogram to a bound on the gain in each of its buckets.
//!
//! Sums over the buckets give an estimate of each cut between two buckets. They also confine the
//! sums at any cut inside a bucket to a hexagon, and a convex gain is greatest at a corner of that.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::{Limits, NO_CUT};
use crate::criterion::Residuals;
use crate::util::lanes::Floats;

/// A histogram's sums, in the planes that [`super::histogram`] describes.
#[derive(Clone, Copy)]
pub struct Histogram<'a, S: Simd> {
    pub residuals: &'a Residuals,
    pub sums: &'a [Floats],
    pub buckets: usize,
    /// The lanes whose first bucket holds one rank at most, and those whose every bucket does.
    pub single_ranks: [mask32x16<S>; 2],
}

/// What is worked out for one bucket.
#[derive(Clone, Copy, Default)]
pub struct Bucket {
    weight: Floats,
    /// The weight of all classes but the dominant one. It is summed separately, since subtracting
    /// the dominant class from the total would round it away.
    others: Floats,
    /// The weight to the right of the bucket.
    weight_after: Floats,
    /// For the current component, `rise` sums the positive residuals, `fall` the sizes of the
    /// negative ones, and `excess_after` all those to the right of the bucket.
    rise: Floats,
    fall: Floats,
    excess_after: Floats,
    /// The estimate of the cut after the bucket.
    edge: Floats,
    /// At least the estimate of every cut that follows a rank in the bucket.
    pub bound: Floats,
}

impl<S: Simd> Histogram<'_, S> {
    /// Fills in a bound for each of the `buckets`. Returns each lane's best estimate of a cut
    /// between two buckets, and its highest bound.
    #[inline(always)]
    pub fn bound(
        &self,
        limits: &Limits<S>,
        missing_left: bool,
        buckets: &mut [Bucket],
    ) -> [f32x16<S>; 2] {
        let simd = limits.forbidden.simd;
        let (zero, no_cut) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, NO_CUT));
        let dominant = self.weigh(simd, buckets);
        // Each side is summed from its own end, so that a light side keeps its precision.
        let ends = |missing| if missing_left { [missing, zero] } else { [zero, missing] };
        let [first_weight, mut weight] = ends(buckets[0].weight.load(simd));
        for bucket in buckets[1..].iter_mut().rev() {
            (bucket.weight_after, bucket.edge, bucket.bound) =
                (weight.into(), zero.into(), zero.into());
            weight += bucket.weight.load(simd);
        }
        let has_interiors =
            (!self.single_ranks[1] & limits.least_weight.simd_lt(f32::INFINITY)).any_true();
        for (index, component) in self.residuals.components.iter().enumerate() {
            self.take_residuals(simd, index, dominant, buckets);
            let [first_excess, mut excess] =
                ends(buckets[0].rise.load(simd) - buckets[0].fall.load(simd));
            for bucket in buckets[1..].iter_mut().rev() {
                bucket.excess_after = excess.into();
                excess += bucket.rise.load(simd) - bucket.fall.load(simd);
            }
            let (mut left, [per_rise, per_fall]) =
                ([first_weight, first_excess], component.weight_per_excess);
            let mut edge = limits.gain(component, left, [weight, excess]);
            for bucket in &mut buckets[1..] {
                let (rise, fall) = (bucket.rise.load(simd), bucket.fall.load(simd));
                let right = [bucket.weight_after.load(simd), bucket.excess_after.load(simd)];
                let (last_edge, passed) =
                    (edge, [left[0] + bucket.weight.load(simd), left[1] + (rise - fall)]);
                edge = limits.gain(component, passed, right);
                bucket.edge = (bucket.edge.load(simd)
                    + limits.unless_empty(edge, component, [passed, right]))
                .into();
                if has_interiors {
                    // The excess peaks if the rows that raise it come first and weigh the least
                    // that they can. It bottoms out if those that lower it do.
                    let (rising, falling) = (rise * per_rise, fall * per_fall);
                    let top = limits.gain(
                        component,
                        [left[0] + rising, left[1] + rise],
                        [right[0] + falling, right[1] - fall],
                    );
                    let bottom = limits.gain(
                        component,
                        [left[0] + falling, left[1] - fall],
                        [right[0] + rising, right[1] + rise],
                    );
                    bucket.bound =
                        (bucket.bound.load(simd) + top.max(bottom).max(edge.max(last_edge))).into();
                }
                left = passed;
            }
        }

        let (mut left, mut best, mut highest) = (first_weight, no_cut, no_cut);
        let mut is_single = self.single_ranks[0];
        buckets[0].bound = no_cut.into();
        for bucket in &mut buckets[1..] {
            let (weight, right) = (bucket.weight.load(simd), bucket.weight_after.load(simd));
            left += weight;
            let has_rows = weight.simd_gt(0.0);
            let edge = (has_rows & limits.meets_leaf_limits(left, right))
                .select(bucket.edge.load(simd), no_cut);
            let inside = (has_rows & limits.meets_leaf_limits(left, right + weight))
                .select(bucket.bound.load(simd), no_cut);
            let bound = is_single.select(edge, inside);
            (bucket.bound, best, highest) = (bound.into(), best.max(edge), highest.max(bound));
            is_single = self.single_ranks[1];
        }
        [best, highest]
    }

    /// A class's plane.
    #[inline(always)]
    fn class(&self, class: usize) -> &[Floats] {
        &self.sums[class * self.buckets..][..self.buckets]
    }

    /// A component's planes of positive and of negative residuals, bucket by bucket.
    #[inline(always)]
    fn signs(&self, component: usize) -> impl Iterator<Item = (&[Floats; 2], &[Floats; 2])> {
        let planes = &self.sums.as_chunks::<2>().0[2 * component * self.buckets..];
        planes[..self.buckets].iter().zip(&planes[self.buckets..])
    }

    /// Sets each bucket's weight, and returns the class that its `others` leave out.
    #[inline(always)]
    fn weigh(&self, simd: S, buckets: &mut [Bucket]) -> usize {
        let Residuals { runs, components, .. } = self.residuals;
        if runs.is_empty() {
            for (bucket, (up, down)) in buckets.iter_mut().zip(self.signs(0)) {
                let [first, second] =
                    [up[0].load(simd) + down[0].load(simd), up[1].load(simd) + down[1].load(simd)];
                bucket.weight = first.unzip_low(second).into();
            }
            return 0;
        }
        let dominant = components.iter().position(|component| component.mean > 0.5);
        let dominant = dominant.map_or(0, |index| runs.len() - components.len() + index);
        for (at, bucket) in buckets.iter_mut().enumerate() {
            let mut others = f32x16::splat(simd, 0.0);
            for class in (0..dominant).chain(dominant + 1..runs.len()) {
                others += self.class(class)[at].load(simd);
            }
            (bucket.others, bucket.weight) =
                (others.into(), (others + self.class(dominant)[at].load(simd)).into());
        }
        dominant
    }

    /// Sets each bucket's rise and fall to those of one component.
    #[inline(always)]
    fn take_residuals(&self, simd: S, index: usize, dominant: usize, buckets: &mut [Bucket]) {
        let Residuals { runs, components, .. } = self.residuals;
        if runs.is_empty() {
            for (bucket, (up, down)) in buckets.iter_mut().zip(self.signs(index)) {
                bucket.rise = up[0].load(simd).unzip_high(up[1].load(simd)).into();
                bucket.fall = down[0].load(simd).unzip_high(down[1].load(simd)).into();
            }
            return;
        }
        let (class, component) = (runs.len() - components.len() + index, &components[index]);
        for (bucket, own) in buckets.iter_mut().zip(self.class(class)) {
            let own = own.load(simd);
            let rest = if class == dominant {
                bucket.others.load(simd)
            } else {
                bucket.weight.load(simd) - own
            };
            bucket.rise = (own * component.weight_per_excess[0].recip()).into();
            bucket.fall = (rest * component.mean).into();
        }
    }
}
