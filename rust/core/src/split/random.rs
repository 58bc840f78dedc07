//! The random splitter's one cut of a numeric column.

use super::{Division, Layout, Seed, SortedColumn, SplitEvaluator};
use crate::criterion::Scorer;
use crate::index::{ColumnInfo, Entry, split_missing};

/// What a node draws for one column.
pub struct Draw {
    /// How far along the column's range the threshold lies.
    share: f64,
    pub missing_left: bool,
}

impl Draw {
    #[inline(always)]
    pub fn new(seed: Seed, column: &ColumnInfo) -> Self {
        let mut random = seed.for_cut(column.feature);
        Self { share: random.f64(), missing_left: random.bool() }
    }

    /// A threshold from `low` to below `high`; `None` if the range is infinite.
    #[inline(always)]
    pub fn between(&self, low: f64, high: f64) -> Option<f64> {
        let point = low * (1.0 - self.share) + high * self.share + 0.0;
        let threshold = if (low..high).contains(&point) { point } else { low };
        (low.is_finite() && high.is_finite()).then_some(threshold)
    }
}

impl<S: Scorer> SplitEvaluator<'_, S> {
    /// Draws a cut of a sorted column.
    pub(super) fn draw_threshold(&mut self, moved: &mut S::Moved, column: SortedColumn) {
        let SortedColumn { info, entries, zero_rank } = column;
        let (present, missing) = split_missing(entries);
        let value = |entry: &Entry| info.values()[entry.rank() as usize];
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

        let draw = Draw::new(self.rules.seed, info);
        let threshold = draw.between(low, high).unwrap_or_else(|| {
            // No draw is uniform over an infinite range: take the value of a row below `high`.
            let lower = &present[..present.partition_point(|entry| value(entry) < high)];
            let zeros = if high > 0.0 { self.rules.rows - entries.len() } else { 0 };
            let negatives = lower.partition_point(|entry| value(entry) < 0.0);
            match (draw.share * (lower.len() + zeros) as f64) as usize {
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
        let (Some(below), Some(above)) = (below, above) else { return };

        let moved_left = zero_rank.map_or(left.len() < right.len(), |_| zeros_left.is_none());
        let layout = Layout { moved_left, missing_left: draw.missing_left };
        let side = if moved_left { left } else { right };
        let along = if layout.missing_left == moved_left { missing } else { &[] };
        self.scorer.add(moved, side);
        self.scorer.add(moved, along);
        let division = Division::between(below, above, Some(threshold));
        self.consider(moved, side.len() + along.len(), info, layout, division);
    }
}
