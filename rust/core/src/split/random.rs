//! The random splitter's one cut of a numeric column.

use super::{Division, Judge, Layout, NodeColumn};
use crate::criterion::Scorer;
use crate::index::{Entry, split_missing};

impl<S: Scorer> Judge<'_, S> {
    pub(super) fn draw_threshold(&mut self, moved: &mut S::Moved, column: &NodeColumn) {
        let (present, missing) = split_missing(column.entries);
        let zero_rank = column.zero_rank();
        let mut random = self.rules.seed.for_cut(column.info.feature);
        self.scorer.clear(moved);

        let ends = present.first().into_iter().chain(present.last());
        let ends = ends.map(|&entry| column.value(entry)).chain(zero_rank.map(|_| 0.0));
        let (low, high) = ends.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
            (low.min(value), high.max(value))
        });
        if low == high {
            self.scorer.add(moved, missing);
            let layout = Layout { moved_left: false, missing_left: false };
            return self.consider(moved, missing.len(), column, layout, || Division::Present);
        }

        let threshold = draw_between(low, high, random.f64(), column, present);
        let (left, right) =
            present.split_at(present.partition_point(|&entry| column.value(entry) <= threshold));
        let zeros_left = zero_rank.filter(|_| threshold >= 0.0);
        let zeros_right = zero_rank.filter(|_| threshold < 0.0);
        let below = left.last().map(|entry| entry.rank()).into_iter().chain(zeros_left).max();
        let above = right.first().map(|entry| entry.rank()).into_iter().chain(zeros_right).min();
        let (Some(below), Some(above)) = (below, above) else { return };

        let moved_left = zero_rank.map_or(left.len() < right.len(), |_| zeros_left.is_none());
        let layout = Layout { moved_left, missing_left: random.bool() };
        let side = if moved_left { left } else { right };
        let along = if layout.missing_left == moved_left { missing } else { &[] };
        self.scorer.add(moved, side);
        self.scorer.add(moved, along);
        let division = || Division::Between { below, above, drawn: Some(threshold) };
        self.consider(moved, side.len() + along.len(), column, layout, division);
    }
}

/// The point a `share` of the way from `low` to `high`, and below `high`.
fn draw_between(low: f64, high: f64, share: f64, column: &NodeColumn, present: &[Entry]) -> f64 {
    if low.is_finite() && high.is_finite() {
        let point = low * (1.0 - share) + high * share + 0.0;
        return if (low..high).contains(&point) { point } else { low + 0.0 };
    }
    // No draw is uniform over an infinite range: take the value of a random row below `high`.
    let lower = &present[..present.partition_point(|&entry| column.value(entry) < high)];
    let zeros = if high > 0.0 { column.cells.ids.len() - column.entries.len() } else { 0 };
    let negatives = lower.partition_point(|&entry| column.value(entry) < 0.0);
    match (share * (lower.len() + zeros) as f64) as usize {
        pick if pick < negatives => column.value(lower[pick]),
        pick if pick < negatives + zeros => 0.0,
        pick => lower.get(pick - zeros).map_or(low, |&entry| column.value(entry)) + 0.0,
    }
}
