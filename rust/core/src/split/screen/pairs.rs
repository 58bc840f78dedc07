//! Screening a node of few rows by all pairs of them.
//!
//! Each row serves as a *probe* in turn: comparing every row's ranks with the probe's gives the
//! sums at the cut that follows it, in all the lanes at once. That tries every cut without a sort.
//! Where the columns span fewer ranks than there are rows, those ranks are the probes instead.

use fearless_simd::prelude::*;

use super::probes::PROBES;
use super::sums::{Part, series};
use super::{CHUNK_ROWS, Limits, NO_CUT, Screen, ScreenScratch};
use crate::criterion::Residuals;
use crate::index::{ColumnInfo, MISSING};
use crate::split::Rules;
use crate::util::lanes::{Floats, LANES, Words};
use crate::{Result, memory};

/// With more pairs of rows, a histogram is quicker. Its set-up weighs more where there are few
/// columns, and the second limit is for those.
const MOST_PAIRS: [usize; 2] = [1_400, 6_400];
/// The left side's sums are found by subtraction, which magnifies their rounding by up to the
/// ratio of the node's weight to a row's.
const MOST_UNEVEN: f32 = 500.0;

/// Whether a node is to be screened by pairs.
#[inline]
pub fn suits(rules: &Rules, residuals: &Residuals) -> bool {
    // Each class also takes an estimate for each probe, which costs as much as eight rows.
    let (rows, classes) = (rules.rows, residuals.runs.len().saturating_sub(2));
    let most = MOST_PAIRS[usize::from(rules.has_few_columns)];
    rows <= CHUNK_ROWS
        && residuals.weight <= MOST_UNEVEN * residuals.lightest
        && rules.strategy.pair_rows.map_or(rows * (rows + 8 * classes) <= most, |most| rows <= most)
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn pairs<S: Simd>(
        &mut self,
        simd: S,
        batch: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<u64> {
        let (rows, mut varied) = (&mut scratch.rows[..self.ids.len()], 0);
        self.table.ranks().read_rows(batch, self.ids, 0..rows.len(), LANES, rows);
        let estimates = memory::at_least(&mut scratch.work, rows.len().next_multiple_of(PROBES))?;
        let sums = memory::at_least(&mut scratch.sums, (PROBES + 1) * series(self.residuals))?;
        for (index, columns) in batch.chunks(S::u32s::LEN).enumerate() {
            let mut part = Part::<S> { rows, index, shift: S::u32s::splat(simd, 0) };
            let range = part.range();
            let (mut shift, mut lanes) = (0, range.varying(columns));
            varied |= lanes << (index * S::u32s::LEN);
            let probes = part.probes(range, columns, &mut scratch.probes)?;
            while lanes != 0 {
                part.shift = S::u32s::splat(simd, shift);
                if self.has_estimates {
                    let best = part.estimate_probes(
                        (probes, columns.len(), !self.rules.constrained),
                        (&mut scratch.shared, estimates),
                        #[inline(always)]
                        |part, probes, used, estimates| {
                            let limits = Limits::of_lanes(simd, self, columns, used);
                            self.estimate_pairs((part, probes), &limits, sums, estimates)
                        },
                    )?;
                    if self.raise_provisional_bound::<S>(best) == 0 {
                        lanes = 0;
                    }
                } else {
                    let last = part.key_of(range.last(shift));
                    for (row, estimate) in probes.iter().zip(&mut *estimates) {
                        let is_cut = part.key(row).simd_lt(last);
                        let zero = S::f32s::splat(simd, 0.0);
                        estimate.set::<S>(0, is_cut.select(zero, zero + NO_CUT));
                    }
                }
                self.lister().list_pairs(
                    (part, columns),
                    lanes,
                    (probes, estimates),
                    &mut scratch.suspects,
                )?;
                (lanes, shift) = (if shift == 0 { range.with_missing(columns) } else { 0 }, 1);
            }
        }
        Ok(varied)
    }

    /// Estimates the cut after each probe, and returns each lane's best.
    #[inline(always)]
    fn estimate_pairs<S: Simd>(
        &self,
        (part, probes): (Part<S>, &[Words]),
        limits: &Limits<S>,
        sums: &mut [Floats],
        estimates: &mut [Floats],
    ) -> S::f32s {
        let (simd, residuals) = (part.shift.token(), self.residuals);
        let (no_cut, sums) =
            (S::f32s::splat(simd, NO_CUT), sums.as_chunks_mut::<{ PROBES + 1 }>().0);
        part.sum(
            (residuals, 0),
            #[inline(always)]
            |_| [S::mask32s::splat(simd, true)],
            #[inline(always)]
            |series, [all]| sums[series][PROBES].set::<S>(0, all),
        );
        let (mut best, missing) = (no_cut, part.key_of(S::u32s::splat(simd, MISSING)));
        for (probes, estimates) in probes.chunks(PROBES).zip(estimates.as_chunks_mut::<PROBES>().0)
        {
            let keys = part.probe_keys(probes);
            part.sum(
                (residuals, 0),
                #[inline(always)]
                |own| {
                    [
                        own.simd_gt(keys[0]),
                        own.simd_gt(keys[1]),
                        own.simd_gt(keys[2]),
                        own.simd_gt(keys[3]),
                    ]
                },
                #[inline(always)]
                |series, right| {
                    (0..PROBES).for_each(
                        #[inline(always)]
                        |at| sums[series][at].set::<S>(0, right[at]),
                    )
                },
            );
            for at in 0..probes.len().min(PROBES) {
                let estimate = limits.estimate(
                    residuals,
                    #[inline(always)]
                    |series| {
                        let right = sums[series][at].part(simd, 0);
                        [sums[series][PROBES].part(simd, 0) - right, right]
                    },
                );
                // Missing values on their own always go right.
                let estimate = keys[at].simd_eq(missing).select(no_cut, estimate);
                estimates[at].set::<S>(0, estimate);
                best = best.max(estimate);
            }
        }
        best
    }
}
