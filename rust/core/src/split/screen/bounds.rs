//! From a histogram to a bound on the gain in each of its buckets.
//!
//! Sums over the buckets give an estimate of each cut between two buckets. They also confine the
//! sums at any cut inside a bucket to a hexagon, and a convex gain is greatest at a corner of that.

use fearless_simd::prelude::*;

use super::sums::add_to;
use super::{Limits, NO_CUT};
use crate::criterion::Residuals;
use crate::util::lanes::{Floats, LANES};

/// A histogram's sums, in the planes that [`super::histogram`] describes.
#[derive(Clone, Copy)]
pub struct Histogram<'a, S: Simd> {
    pub residuals: &'a Residuals,
    pub sums: &'a [Floats],
    pub buckets: usize,
    /// Which part of the lanes is bounded.
    pub part: usize,
    /// The lanes whose first bucket holds one rank at most, and those whose every bucket does.
    pub single_ranks: [S::mask32s; 2],
}

/// What is worked out for one bucket, in the first part of each field.
#[derive(Clone, Copy, Default)]
pub struct Bucket {
    weight: Floats,
    /// The weight of all classes but the dominant one.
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
    ) -> [S::f32s; 2] {
        let simd = limits.forbidden.token();
        let (zero, no_cut) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, NO_CUT));
        self.weigh(simd, buckets);
        // Each side is summed from its own end, so that a light side keeps its precision.
        let ends = |missing| if missing_left { [missing, zero] } else { [zero, missing] };
        let [first_weight, mut weight] = ends(buckets[0].weight.part(simd, 0));
        for bucket in buckets[1..].iter_mut().rev() {
            bucket.weight_after.set::<S>(0, weight);
            bucket.edge.set::<S>(0, zero);
            bucket.bound.set::<S>(0, zero);
            weight += bucket.weight.part(simd, 0);
        }
        let has_interiors =
            (!self.single_ranks[1] & limits.least_weight.simd_lt(f32::INFINITY)).any_true();
        for (index, component) in self.residuals.components.iter().enumerate() {
            self.take_residuals(simd, index, buckets);
            let [first_excess, mut excess] =
                ends(buckets[0].rise.part(simd, 0) - buckets[0].fall.part(simd, 0));
            for bucket in buckets[1..].iter_mut().rev() {
                bucket.excess_after.set::<S>(0, excess);
                excess += bucket.rise.part(simd, 0) - bucket.fall.part(simd, 0);
            }
            let (mut left, [per_rise, per_fall]) =
                ([first_weight, first_excess], component.weight_per_excess);
            let mut edge = limits.gain(component, left, [weight, excess]);
            for bucket in &mut buckets[1..] {
                let (rise, fall) = (bucket.rise.part(simd, 0), bucket.fall.part(simd, 0));
                let right = [bucket.weight_after.part(simd, 0), bucket.excess_after.part(simd, 0)];
                let (last_edge, passed) =
                    (edge, [left[0] + bucket.weight.part(simd, 0), left[1] + (rise - fall)]);
                edge = limits.gain(component, passed, right);
                add_to::<S>(
                    &mut bucket.edge,
                    0,
                    limits.unless_empty(edge, component, [passed, right]),
                );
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
                    add_to::<S>(&mut bucket.bound, 0, top.max(bottom).max(edge.max(last_edge)));
                }
                left = passed;
            }
        }

        let (mut left, mut best, mut highest) = (first_weight, no_cut, no_cut);
        let mut is_single = self.single_ranks[0];
        buckets[0].bound.set::<S>(0, no_cut);
        for bucket in &mut buckets[1..] {
            let (weight, right) = (bucket.weight.part(simd, 0), bucket.weight_after.part(simd, 0));
            left += weight;
            let has_rows = weight.simd_gt(0.0);
            let edge = (has_rows & limits.meets_leaf_limits(left, right))
                .select(bucket.edge.part(simd, 0), no_cut);
            let inside = (has_rows & limits.meets_leaf_limits(left, right + weight))
                .select(bucket.bound.part(simd, 0), no_cut);
            let bound = is_single.select(edge, inside);
            bucket.bound.set::<S>(0, bound);
            (best, highest) = (best.max(edge), highest.max(bound));
            is_single = self.single_ranks[1];
        }
        [best, highest]
    }

    /// A class's plane.
    #[inline(always)]
    fn class(&self, class: usize) -> &[Floats] {
        &self.sums[class * self.buckets..][..self.buckets]
    }

    /// The weights and the sizes of a component's positive residuals in a bucket, and then those of
    /// its negative ones.
    #[inline(always)]
    fn signs(&self, simd: S, component: usize, bucket: usize) -> [[S::f32s; 2]; 2] {
        let planes = &self.sums.as_chunks::<2>().0[2 * component * self.buckets + bucket..];
        [self.unzip(simd, &planes[0]), self.unzip(simd, &planes[self.buckets])]
    }

    /// The first and the second number of each of the part's `cells`.
    #[inline(always)]
    fn unzip(&self, simd: S, cells: &[Floats; 2]) -> [S::f32s; 2] {
        let (first, parts) = (2 * self.part, LANES / S::f32s::LEN);
        let low = cells[first / parts % 2].part(simd, first);
        let high = cells[(first + 1) / parts % 2].part(simd, first + 1);
        [low.unzip_low(high), low.unzip_high(high)]
    }

    /// Sets each bucket's weight.
    #[inline(always)]
    fn weigh(&self, simd: S, buckets: &mut [Bucket]) {
        let Residuals { ref runs, dominant, .. } = *self.residuals;
        for (at, bucket) in buckets.iter_mut().enumerate() {
            if runs.is_empty() {
                let [up, down] = self.signs(simd, 0, at);
                bucket.weight.set::<S>(0, up[0] + down[0]);
                continue;
            }
            let mut others = S::f32s::splat(simd, 0.0);
            for class in (0..runs.len()).filter(|&class| class != dominant) {
                others += self.class(class)[at].part(simd, self.part);
            }
            bucket.others.set::<S>(0, others);
            bucket.weight.set::<S>(0, others + self.class(dominant)[at].part(simd, self.part));
        }
    }

    /// Sets each bucket's rise and fall to those of one component.
    #[inline(always)]
    fn take_residuals(&self, simd: S, index: usize, buckets: &mut [Bucket]) {
        let Residuals { runs, components, dominant, .. } = self.residuals;
        if runs.is_empty() {
            for (at, bucket) in buckets.iter_mut().enumerate() {
                let [up, down] = self.signs(simd, index, at);
                bucket.rise.set::<S>(0, up[1]);
                bucket.fall.set::<S>(0, down[1]);
            }
            return;
        }
        let (class, component) = (self.residuals.first_series() + index, components[index]);
        for (bucket, own) in buckets.iter_mut().zip(self.class(class)) {
            let own = [
                own.part(simd, self.part),
                bucket.others.part(simd, 0),
                bucket.weight.part(simd, 0),
            ];
            let [rise, fall] = component.of_class(class == *dominant, own);
            bucket.rise.set::<S>(0, rise);
            bucket.fall.set::<S>(0, fall);
        }
    }
}
