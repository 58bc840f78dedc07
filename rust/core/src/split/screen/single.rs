//! Screening columns that have one cut each: flags, and any column under the random splitter.
//!
//! A threshold is drawn between two values, so the random splitter reads keys and not ranks.

use fearless_simd::prelude::*;

use super::range::Range;
use super::small::{Cuts, MOST_ROWS, features};
use super::sums::{self, Part};
use super::{Limits, Method, NO_CUT, RUN_ROWS, STEP_ROWS, Screen, ScreenScratch, Suspect};
use crate::index::{ColumnInfo, RankedTable, keys_of, values_of_keys};
use crate::split::Seed;
use crate::split::random::Draws;
use crate::util::lanes::{self, Floats, LANES, Words, members};
use crate::{Result, memory};

/// The parts of a row on the narrowest processor.
const MOST_PARTS: usize = LANES / 4;

/// The cuts of one part.
#[derive(Clone, Copy)]
pub struct Single<S: Simd> {
    lanes: u64,
    /// The greatest rank or key that goes left.
    pub last: S::u32s,
    /// As in [`Part`].
    shift: S::u32s,
    pub drawn: Option<S::f32s>,
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn single<S: Simd>(
        &mut self,
        simd: S,
        batch: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<u64> {
        let (len, parts) = (self.ids.len(), batch.len().div_ceil(S::u32s::LEN).min(MOST_PARTS));
        let (residuals, draws) = (self.residuals, self.method == Method::Drawn);
        let buffer = memory::at_least(&mut scratch.rows, len.min(RUN_ROWS))?;
        let ranges = &mut [Range::empty(simd); MOST_PARTS][..parts];
        let zero = S::u32s::splat(simd, 0);
        let cuts = &mut [Single::<S> { lanes: u64::MAX, last: zero, shift: zero, drawn: None };
            MOST_PARTS][..parts];
        // A node of one run is read once. Otherwise a draw must wait for a first pass.
        let is_read_first = draws || len <= RUN_ROWS;
        if is_read_first {
            for first in (0..len).step_by(RUN_ROWS) {
                self.read_run::<S>(batch, first, buffer, ranges)?;
            }
            for ((cut, range), columns) in
                cuts.iter_mut().zip(&*ranges).zip(batch.chunks(S::u32s::LEN))
            {
                cut.lanes = range.varying(columns);
                if draws {
                    let doubtful;
                    (*cut, doubtful) = draw::<S>((self.table, self.rules.seed), *range, columns);
                    for lane in members(doubtful) {
                        memory::push(&mut scratch.unscreened, columns[lane].slot)?;
                    }
                }
            }
        }
        let totals = memory::at_least(&mut scratch.sums, 2 * sums::series(residuals))?;
        let totals = totals.as_chunks_mut::<2>().0;
        if len > RUN_ROWS {
            totals.fill([Floats::default(); 2]);
        }
        for first in (0..len).step_by(RUN_ROWS).filter(|_| self.has_estimates) {
            if len > RUN_ROWS {
                self.read_run::<S>(batch, first, buffer, if draws { &mut [] } else { ranges })?;
            }
            let rows = &buffer[..RUN_ROWS.min(len - first)];
            for (index, cut) in cuts.iter().enumerate().filter(|(_, cut)| cut.lanes != 0) {
                let part = Part::<S> { rows, index, shift: cut.shift };
                let keys = part.key_of(cut.last);
                part.sum(
                    (residuals, first),
                    #[inline(always)]
                    |own| [!own.simd_gt(keys), own.simd_gt(keys)],
                    #[inline(always)]
                    |series, sides| {
                        for (total, side) in totals[series].iter_mut().zip(sides) {
                            match len > RUN_ROWS {
                                true => sums::add_to::<S>(total, index, side),
                                false => total.set::<S>(index, side),
                            }
                        }
                    },
                );
            }
        }
        let mut varied = 0;
        for (index, (columns, cut)) in batch.chunks(S::u32s::LEN).zip(&*cuts).enumerate() {
            let varying = ranges[index].varying(columns);
            let (mut lanes, mut estimates) = (cut.lanes & varying, S::f32s::splat(simd, 0.0));
            varied |= varying << (index * S::u32s::LEN);
            if self.has_estimates && lanes != 0 {
                let found = Limits::new(simd, self, columns).estimate(
                    residuals,
                    #[inline(always)]
                    |series| {
                        [totals[series][0].part(simd, index), totals[series][1].part(simd, index)]
                    },
                );
                estimates = S::mask32s::from_bitmask(simd, lanes).select(found, estimates + NO_CUT);
                lanes &= self.raise_provisional_bound::<S>(estimates);
            }
            if len <= MOST_ROWS && lanes != 0 {
                let part = Part::<S> { rows: buffer, index, shift: cut.shift };
                let cuts = Cuts { lanes, keys: part.key_of(cut.last), estimates, drawn: cut.drawn };
                self.lister().list((part, columns), cuts, &mut scratch.suspects)?;
                continue;
            }
            for lane in members(lanes) {
                let (ranks, missing_left) = ([cut.last[lane]; 2], cut.shift[lane] == 1);
                let suspect = Suspect::new(columns[lane], ranks, missing_left, estimates[lane]);
                let drawn = cut.drawn.map(|thresholds| thresholds[lane]);
                memory::push(&mut scratch.suspects, Suspect { drawn, ..suspect })?;
            }
        }
        Ok(varied)
    }

    /// Reads the run of rows from the `first`, and widens each part's range to hold them.
    #[inline(always)]
    fn read_run<S: Simd>(
        &self,
        batch: &[&ColumnInfo],
        first: usize,
        buffer: &mut [Words],
        ranges: &mut [Range<S::u32s>],
    ) -> Result<()> {
        self.rules.control.check()?;
        let tiles =
            if self.method == Method::Drawn { self.table.keys() } else { self.table.ranks() };
        let (mut rest, mut start) = (&mut buffer[..RUN_ROWS.min(self.ids.len() - first)], first);
        while let Some(rows) =
            rest.split_off_mut(..STEP_ROWS.min(rest.len())).filter(|it| !it.is_empty())
        {
            tiles.read_rows(batch, self.ids, start..start + rows.len(), LANES, rows);
            start += rows.len();
            for (index, all) in ranges.iter_mut().enumerate() {
                let (mut range, simd) = (*all, all.low.token());
                for row in &*rows {
                    range.include(row.part(simd, index));
                }
                *all = range;
            }
        }
        Ok(())
    }
}

/// Draws a cut in each of the `columns` that varies. It also returns the lanes in which single
/// precision cannot tell the ends of the `range`, and which get no cut.
#[inline(always)]
pub fn draw<S: Simd>(
    (table, seed): (&RankedTable, Seed),
    range: Range<S::u32s>,
    columns: &[&ColumnInfo],
) -> (Single<S>, u64) {
    let simd = range.low.token();
    let (low, high) = (values_of_keys::<S>(range.low), values_of_keys::<S>(range.high()));
    let draws = Draws::<S>::new(seed, features(simd, columns));
    let (thresholds, is_drawn) = draws.between(low, high);
    // With just one value, the cut sets the missing ones apart, and those go right.
    let (is_flat, lanes) = (range.low.simd_eq(range.high()), range.varying(columns));
    let mut doubtful = lanes & !(is_drawn | is_flat).to_bitmask();
    if table.merges_values() {
        let flat = members(is_flat.to_bitmask() & lanes::first(columns.len()));
        flat.for_each(|lane| doubtful |= u64::from(columns[lane].keys_merge) << lane);
    }
    let shift = is_drawn.select(draws.missing_left(), S::u32s::splat(simd, 0));
    (
        Single {
            lanes: lanes & !doubtful,
            last: keys_of::<S>(thresholds),
            shift,
            drawn: Some(thresholds),
        },
        doubtful,
    )
}
