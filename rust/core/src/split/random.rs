//! The random splitter's one cut of a numeric column.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::{Division, Layout, Seed, SortedColumn, SplitEvaluator};
use crate::criterion::Scorer;
use crate::index::{Entry, key_above, split_missing, values_of_keys};

/// What a node draws for the column in each lane.
pub struct Draws<S: Simd>(S::u32s);

impl<S: Simd> Draws<S> {
    #[inline(always)]
    pub fn new(seed: Seed, features: S::u32s) -> Self {
        Self(seed.for_cuts().tickets(features))
    }

    /// How far along the column's range the threshold lies, from 0 to below 1.
    #[inline(always)]
    fn shares(&self) -> S::f32s {
        (self.0 >> 8).bitcast::<S::i32s>().to_float::<S::f32s>() * (f32::EPSILON / 2.0)
    }

    /// 1 where missing values go left, and else 0.
    #[inline(always)]
    pub fn missing_left(&self) -> S::u32s {
        self.0 & 1
    }

    /// Thresholds from `low` to below `high`, and the lanes that have one: those whose ends differ
    /// and are finite.
    ///
    /// The ends are a column's, rounded up to single precision. A value is at most such a threshold
    /// exactly if it is so when rounded up, so the cut is the same for the values as for their keys.
    #[inline(always)]
    pub fn between(&self, low: S::f32s, high: S::f32s) -> (S::f32s, S::mask32s) {
        let points = low * (-self.shares() + 1.0) + high * self.shares() + 0.0;
        let thresholds = (points.simd_ge(low) & points.simd_lt(high)).select(points, low);
        (thresholds, low.simd_lt(high) & low.is_finite() & high.is_finite())
    }

    /// The first lane's share, whether its missing values go left, and its threshold between two
    /// values. That is in double precision where single cannot tell them apart, and there is none in
    /// an infinite range.
    #[inline(always)]
    fn first(&self, low: f64, high: f64) -> (f64, bool, Option<f64>) {
        let simd = self.0.token();
        let ends = [low, high].map(|end| key_above(end).0);
        let (thresholds, is_drawn) = self.between(
            values_of_keys::<S>(S::u32s::splat(simd, ends[0])),
            values_of_keys::<S>(S::u32s::splat(simd, ends[1])),
        );
        let share = f64::from(self.shares()[0]);
        let point = low * (1.0 - share) + high * share + 0.0;
        let threshold = match is_drawn.test(0) {
            true => Some(thresholds[0].into()),
            false if low.is_infinite() || high.is_infinite() => None,
            false => Some(if (low..high).contains(&point) { point } else { low }),
        };
        (share, self.missing_left()[0] == 1, threshold)
    }
}

#[inline(always)]
fn draw<S: Simd>(
    simd: S,
    seed: Seed,
    feature: u32,
    [low, high]: [f64; 2],
) -> (f64, bool, Option<f64>) {
    Draws::<S>::new(seed, S::u32s::splat(simd, feature)).first(low, high)
}

impl<S: Scorer> SplitEvaluator<'_, S> {
    /// Draws a cut of a sorted column.
    pub(super) fn draw_threshold(&mut self, moved: &mut S::Moved, column: SortedColumn) {
        let SortedColumn { info, entries, zero_rank } = column;
        let (present, missing) = split_missing(entries);
        let value = |entry: &Entry| match &info.values {
            Some(values) => values[entry.rank() as usize],
            None => (self.rules.cell)(entry.row(), info.slot),
        };
        self.scorer.clear(moved);

        let ends = present.first().into_iter().chain(present.last());
        let ends = ends.map(value).chain(zero_rank.map(|_| 0.0));
        let (low, high) = ends.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
            (low.min(value), high.max(value))
        });
        if low == high {
            self.scorer.add(moved, missing);
            let layout = Layout { moved_left: false, missing_left: false };
            return self.consider(moved, missing.len(), info, layout, Division::Present);
        }

        let (share, missing_left, threshold) = dispatch!(self.rules.level, simd => draw(simd, self.rules.seed, info.feature, [low, high]));
        let threshold = threshold.unwrap_or_else(|| {
            // No draw is uniform over an infinite range: take the value of a row below `high`.
            let lower = &present[..present.partition_point(|entry| value(entry) < high)];
            let zeros = if high > 0.0 { self.rules.rows - entries.len() } else { 0 };
            let negatives = lower.partition_point(|entry| value(entry) < 0.0);
            match (share * (lower.len() + zeros) as f64) as usize {
                pick if pick < negatives => value(&lower[pick]),
                pick if pick < negatives + zeros => 0.0,
                pick => lower.get(pick - zeros).map_or(low, value),
            }
        });
        let (left, right) =
            present.split_at(present.partition_point(|entry| value(entry) <= threshold));
        let zeros_left = zero_rank.filter(|_| threshold >= 0.0);
        let zeros_right = zero_rank.filter(|_| threshold < 0.0);
        let below = left.last().map(|entry| entry.rank()).into_iter().chain(zeros_left).max();
        let above = right.first().map(|entry| entry.rank()).into_iter().chain(zeros_right).min();
        // The ranks are out of order only if another thread has written to X.
        let Some((below, above)) = below.zip(above).filter(|(below, above)| below < above) else {
            return;
        };

        let moved_left = zero_rank.map_or(left.len() < right.len(), |_| zeros_left.is_none());
        let layout = Layout { moved_left, missing_left };
        let side = if moved_left { left } else { right };
        let along = if layout.missing_left == moved_left { missing } else { &[] };
        self.scorer.add(moved, side);
        self.scorer.add(moved, along);
        let division = Division::between(below, above, Some(threshold));
        self.consider(moved, side.len() + along.len(), info, layout, division);
    }
}
