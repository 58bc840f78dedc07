//! Screening a node of few rows by all pairs of them.
//!
//! Each row serves as a *probe* in turn: comparing every row's ranks with the probe's gives the
//! sums at the cut that follows it, in all the lanes at once. That tries every cut without a sort.
//! Where the columns span fewer ranks than there are rows, those ranks are the probes instead.

use fearless_simd::prelude::*;

use super::range::Range;
use super::small::{Cuts, MOST_ROWS};
use super::sums::{Part, series};
use super::{CHUNK_ROWS, Limits, NO_CUT, Screen, ScreenScratch, Suspect};
use crate::criterion::Residuals;
use crate::index::{ColumnInfo, MISSING};
use crate::util::lanes::{Floats, LANES, Words, members};
use crate::{Result, memory};

/// With more pairs of rows, for each series that every row has, another screen is quicker.
const MOST_WORK: usize = 6_400;
/// The left side's sums are found by subtraction, which magnifies their rounding by up to the
/// ratio of the node's weight to a row's.
const MOST_UNEVEN: f32 = 500.0;
/// This many probes share the loads, and keep the adders busy.
const PROBES: usize = 4;

/// Whether a node of this many `rows` is to be screened by pairs, given any `forced` limit.
#[inline]
pub fn suits(rows: usize, residuals: &Residuals, forced: Option<usize>) -> bool {
    let components = residuals.components.len();
    let work = match residuals.runs.is_empty() {
        true => rows.saturating_mul(rows).saturating_mul(components + 1),
        false => rows.saturating_mul(rows + 8 * components),
    };
    rows <= CHUNK_ROWS
        && residuals.weight <= MOST_UNEVEN * residuals.lightest
        && forced.map_or(work <= MOST_WORK, |most| rows <= most)
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn pairs<S: Simd>(
        &mut self,
        simd: S,
        batch: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<bool> {
        let (rows, mut varied) = (&mut scratch.rows[..self.ids.len()], false);
        self.table.ranks().read_rows(batch, self.ids, 0..rows.len(), LANES, rows);
        let estimates = memory::at_least(&mut scratch.work, rows.len().next_multiple_of(PROBES))?;
        let sums = memory::at_least(&mut scratch.sums, (PROBES + 1) * series(self.residuals))?;
        for (index, columns) in batch.chunks(S::u32s::LEN).enumerate() {
            let mut range = Range::empty(simd);
            rows.iter().for_each(
                #[inline(always)]
                |row| range.include(row.part(simd, index)),
            );
            let (mut shift, mut lanes) = (0, range.varying(columns));
            varied |= lanes != 0;
            let mut probes = &*rows;
            if rows.len() > PROBES {
                let spans = range.high().max(range.low) - range.low;
                let spans =
                    S::mask32s::from_bitmask(simd, lanes).select(spans, S::u32s::splat(simd, 0));
                let count =
                    spans.reduce_max() as usize + usize::from(range.with_missing(columns) != 0);
                if count < rows.len() {
                    let ranks = memory::at_least(&mut scratch.probes, count)?;
                    for (probe, step) in ranks.iter_mut().zip(0..) {
                        probe.set::<S>(index, (range.low + step).min(range.high()));
                    }
                    probes = ranks;
                }
            }
            while lanes != 0 {
                let part = Part { rows, index, shift: S::u32s::splat(simd, shift) };
                if self.has_estimates {
                    let limits = Limits::new(simd, self, columns);
                    let best = self.estimate_pairs((part, probes), &limits, sums, estimates);
                    lanes &= self.raise_provisional_bound::<S>(best);
                } else {
                    let last = part.key_of(range.last(shift));
                    for (row, estimate) in probes.iter().zip(&mut *estimates) {
                        let is_cut = part.key(row).simd_lt(last);
                        let zero = S::f32s::splat(simd, 0.0);
                        estimate.set::<S>(0, is_cut.select(zero, zero + NO_CUT));
                    }
                }
                self.list_pairs(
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
            let mut keys = [missing; PROBES];
            for (at, key) in keys.iter_mut().enumerate() {
                *key = part.key(&probes[at.min(probes.len() - 1)]);
            }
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

    /// Lists the cuts in the `lanes` whose `estimates` are high enough.
    #[inline(always)]
    fn list_pairs<S: Simd>(
        &self,
        (part, columns): (Part<S>, &[&ColumnInfo]),
        mut lanes: u64,
        (probes, estimates): (&[Words], &[Floats]),
        suspects: &mut Vec<Suspect>,
    ) -> Result<()> {
        let simd = part.shift.token();
        let mut start = part.key_of(S::u32s::splat(simd, 0));
        // Each round lists every lane's lowest suspect that is left. Most lanes have just one.
        while lanes != 0 {
            let (mut keys, mut last) = (S::i32s::splat(simd, i32::MAX), start);
            let mut highest = S::f32s::splat(simd, NO_CUT);
            for (row, estimate) in probes.iter().zip(estimates) {
                let (own, estimate) = (part.key(row), estimate.part(simd, 0));
                let is_unlisted = estimate.simd_ge(self.level) & !start.simd_gt(own);
                keys = is_unlisted.select(keys.min(own), keys);
                last = is_unlisted.select(last.max(own), last);
                highest = highest.max(estimate);
            }
            lanes &= keys.simd_lt(i32::MAX).to_bitmask();
            if part.rows.len() > MOST_ROWS {
                let (low, high) = (part.rank_of(keys), part.rank_of(last));
                return members(lanes).try_for_each(|lane| {
                    let (ranks, missing_left) = ([low[lane], high[lane]], part.shift[0] == 1);
                    memory::push(
                        suspects,
                        Suspect::new(columns[lane], ranks, missing_left, highest[lane]),
                    )
                });
            }
            let cuts = Cuts { lanes, keys, estimates: highest, drawn: None };
            self.list_small((part, columns), cuts, suspects)?;
            lanes &= keys.simd_lt(last).to_bitmask();
            start = keys + 1;
        }
        Ok(())
    }
}
