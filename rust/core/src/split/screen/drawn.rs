//! Screening the cuts of the random splitter, of which each column has one.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::pairs::{MOST_ROWS, Probe, SmallNode};
use super::range::Range;
use super::{CHUNK_ROWS, Limits, Method, NO_CUT, Screen, ScreenScratch, Suspect};
use crate::index::ColumnInfo;
use crate::split::random::Draw;
use crate::util::lanes::{LANES, Words, members};
use crate::{Result, memory};

/// Up to this many rows, looking up each row's value finds a threshold's rank faster than a binary
/// search does.
const LOOKED_UP_ROWS: usize = 12;

/// Each lane's values by rank, and its threshold.
struct Cuts<'a> {
    values: [&'a [f64]; LANES],
    thresholds: [f64; LANES],
}

// Nearly every value that these read is a cache miss. They go through the lanes without a branch,
// so that the misses overlap.
impl Cuts<'_> {
    /// Each lane's greatest rank that goes left, by binary searches in step.
    #[inline(always)]
    fn search(&self, lanes: usize) -> Words {
        let (mut ranks, mut lengths) = (Words::default(), self.values.map(<[f64]>::len));
        let longest = lengths.iter().max().map_or(1, |&length| length.max(1));
        for _ in 0..=longest.ilog2() {
            for (lane, length) in lengths[..lanes].iter_mut().enumerate() {
                let half = *length / 2;
                *length -= half;
                ranks.0[lane] = self.further(lane, ranks.0[lane], ranks.0[lane] + half as u32);
            }
        }
        ranks
    }

    /// As [`Self::search`], among the ranks that these `rows` have.
    #[inline(always)]
    fn look_up(&self, lanes: usize, rows: &[Words]) -> Words {
        let mut ranks = Words::default();
        for row in rows {
            for lane in 0..lanes.min(LANES) {
                ranks.0[lane] = ranks.0[lane].max(self.further(lane, 0, row.0[lane]));
            }
        }
        ranks
    }

    /// The rank `tried` if its value goes left, and otherwise `known`, a rank that does.
    #[inline(always)]
    fn further(&self, lane: usize, known: u32, tried: u32) -> u32 {
        let value = *self.values[lane].get(tried as usize).unwrap_or(&f64::NAN);
        select_unpredictable(value <= self.thresholds[lane], tried, known)
    }
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn drawn<S: Simd>(
        &mut self,
        simd: S,
        columns: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<bool> {
        let range = Range::read(simd, (self.table, self.ids), columns, &mut scratch.rows);
        let (mut lanes, high) = (range.varying(columns), range.high());
        let mut cuts = Cuts { values: [&[]; LANES], thresholds: [0.0; LANES] };
        let (mut ends, mut shifts) = ([[0.0; 2]; LANES], Words::default());
        for lane in members(lanes) {
            let values = columns[lane].values();
            (cuts.values[lane], ends[lane]) =
                (values, [values[range.low[lane] as usize], values[high[lane] as usize]]);
        }
        for lane in members(lanes) {
            let (draw, [low, high]) = (Draw::new(self.rules.seed, columns[lane]), ends[lane]);
            // With just one value, the cut sets the missing ones apart, and those go right.
            shifts.0[lane] = u32::from(draw.missing_left & (low < high));
            match draw.between(low, high) {
                Some(threshold) => cuts.thresholds[lane] = threshold,
                None => {
                    lanes &= !(1 << lane);
                    memory::push(&mut scratch.unbounded, columns[lane].slot)?;
                }
            }
        }
        let rows = self.ids.len();
        let ranks = match rows <= LOOKED_UP_ROWS {
            true => cuts.look_up(columns.len(), &scratch.rows[..rows]),
            false => cuts.search(columns.len()),
        };
        let probe = Probe { key: ranks.load(simd) + shifts.load(simd), shift: shifts.load(simd) };
        let mut estimates = f32x16::splat(simd, f32::INFINITY);
        if self.method == Method::Drawn && lanes != 0 {
            estimates = self.estimate_drawn(probe, columns, scratch)?;
            estimates =
                mask32x16::from_bitmask(simd, lanes).select(estimates, f32x16::splat(simd, NO_CUT));
            self.raise_provisional_bound(estimates);
            lanes &= estimates.simd_ge(self.level).to_bitmask();
        }
        if rows <= MOST_ROWS && lanes != 0 {
            let small = SmallNode::new(self, columns, &scratch.rows[..rows]);
            small.list(probe, lanes, estimates, Some(&cuts.thresholds), &mut scratch.suspects)?;
        }
        for lane in members(lanes).filter(|_| rows > MOST_ROWS) {
            let (slot, ranks, missing_left) =
                (columns[lane].slot, [ranks.0[lane]; 2], shifts.0[lane] == 1);
            let (bound, drawn) = (estimates[lane], Some(cuts.thresholds[lane]));
            memory::push(
                &mut scratch.suspects,
                Suspect { slot, ranks, missing_left, bound, drawn, partition: None },
            )?;
        }
        Ok(range.varying(columns) != 0)
    }

    #[inline(always)]
    fn estimate_drawn<S: Simd>(
        &self,
        probe: Probe<S>,
        columns: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<f32x16<S>> {
        let (simd, components) = (probe.key.simd, &self.residuals.components);
        let zero = f32x16::splat(simd, 0.0);
        // The sums on the left and on the right: of the weights, and then of each component. They
        // are taken two at a time, so that no addition waits for the one before it.
        let pairs = components.len() / 2 + 1;
        let totals = memory::at_least(&mut scratch.sums, 4 * pairs)?;
        let series = |index: usize| match index.min(components.len()) {
            0 => self.residuals.weights(),
            index => self.residuals.of(index - 1),
        };
        for first in (0..self.ids.len()).step_by(CHUNK_ROWS) {
            let rows = &mut scratch.rows[..CHUNK_ROWS.min(self.ids.len() - first)];
            // If the node has just one chunk, `Range::read` has left its ranks in `rows`.
            if self.ids.len() > CHUNK_ROWS {
                self.table.read_rows(columns, self.ids, first..first + rows.len(), LANES, rows);
            }
            for (pair, totals) in totals.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let terms = series(2 * pair)[first..].iter().zip(&series(2 * pair + 1)[first..]);
                let mut sums = [zero; 4];
                for (row, (&one, &other)) in rows.iter().zip(terms) {
                    let goes_left = probe.goes_left(row);
                    for (at, term) in [(0, one), (2, other)] {
                        sums[at] = goes_left.select(sums[at] + term, sums[at]);
                        sums[at + 1] = goes_left.select(sums[at + 1], sums[at + 1] + term);
                    }
                }
                for at in 0..4 {
                    totals[at] =
                        if first == 0 { sums[at] } else { totals[at].load(simd) + sums[at] }.into();
                }
            }
        }
        let (limits, mut estimates) = (Limits::new(simd, self, columns), zero);
        let (left, right) = (totals[0].load(simd), totals[1].load(simd));
        for (component, sums) in components.iter().zip(totals[2..].as_chunks::<2>().0) {
            let sides = [[left, sums[0].load(simd)], [right, sums[1].load(simd)]];
            estimates += limits.estimate(component, sides);
        }
        Ok(estimates)
    }
}
