//! Screening the cuts of the random splitter, of which each column has one.
//!
//! A threshold is drawn between two values, so this reads the table's keys and not its ranks.

use fearless_simd::prelude::*;

use super::range::Range;
use super::small::{Cuts, MOST_ROWS};
use super::sums::{self, Part};
use super::{CHUNK_ROWS, Limits, NO_CUT, STEP_ROWS, Screen, ScreenScratch, Suspect};
use crate::index::{ColumnInfo, keys_of, values_of_keys};
use crate::split::random::Draws;
use crate::util::lanes::{self, Floats, LANES, Words, members};
use crate::{Result, memory};

/// The keys of up to this many rows stay in the cache between the pass that finds their range and
/// the one that sums them. Those of a larger node are read twice.
const KEPT_ROWS: usize = 4_096;
/// The parts of a row on the narrowest processor.
const MOST_PARTS: usize = LANES / 4;

/// What was drawn for one part.
#[derive(Clone, Copy)]
struct Drawn<S: Simd> {
    lanes: u64,
    thresholds: S::f32s,
    keys: S::u32s,
    /// As in [`Part`].
    shift: S::u32s,
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn drawn<S: Simd>(
        &mut self,
        simd: S,
        batch: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<bool> {
        let (len, parts) = (self.ids.len(), batch.len().div_ceil(S::u32s::LEN).min(MOST_PARTS));
        let is_kept = len <= KEPT_ROWS;
        let buffer = memory::at_least(&mut scratch.rows, if is_kept { len } else { STEP_ROWS })?;
        let mut ranges = [Range::empty(simd); MOST_PARTS];
        for first in (0..len).step_by(STEP_ROWS) {
            let rows = &mut buffer[if is_kept { first } else { 0 }..][..STEP_ROWS.min(len - first)];
            self.table.keys().read_rows(batch, self.ids, first..first + rows.len(), LANES, rows);
            for (index, all) in ranges[..parts].iter_mut().enumerate() {
                let mut range = *all;
                rows.iter().for_each(
                    #[inline(always)]
                    |row| range.include(row.part(simd, index)),
                );
                *all = range;
            }
        }
        let zero = S::u32s::splat(simd, 0);
        let nothing = Drawn::<S> { lanes: 0, thresholds: zero.bitcast(), keys: zero, shift: zero };
        let (mut drawn, mut varied) = ([nothing; MOST_PARTS], false);
        for (index, columns) in batch.chunks(S::u32s::LEN).enumerate() {
            drawn[index] = self.draw::<S>(ranges[index], columns, &mut scratch.unscreened)?;
            varied |= ranges[index].varying(columns) != 0;
        }
        let (drawn, residuals) = (&drawn[..parts], self.residuals);
        let totals = memory::at_least(&mut scratch.sums, 2 * sums::series(residuals))?;
        let totals = totals.as_chunks_mut::<2>().0;
        if self.has_estimates && varied {
            totals.fill([Floats::default(); 2]);
            let step = if is_kept { CHUNK_ROWS } else { STEP_ROWS };
            for first in (0..len).step_by(step) {
                let rows = &mut buffer[if is_kept { first } else { 0 }..][..step.min(len - first)];
                if !is_kept {
                    self.rules.control.check()?;
                    self.table.keys().read_rows(
                        batch,
                        self.ids,
                        first..first + rows.len(),
                        LANES,
                        rows,
                    );
                }
                for (index, own) in drawn.iter().enumerate().filter(|(_, own)| own.lanes != 0) {
                    let part = Part::<S> { rows, index, shift: own.shift };
                    let keys = part.key_of(own.keys);
                    part.sum(
                        (residuals, first),
                        #[inline(always)]
                        |own| [!own.simd_gt(keys), own.simd_gt(keys)],
                        #[inline(always)]
                        |series, [left, right]| {
                            sums::add_to::<S>(&mut totals[series][0], index, left);
                            sums::add_to::<S>(&mut totals[series][1], index, right);
                        },
                    );
                }
            }
        }
        for (index, (columns, own)) in batch.chunks(S::u32s::LEN).zip(drawn).enumerate() {
            let (mut lanes, mut estimates) = (own.lanes, S::f32s::splat(simd, 0.0));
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
                let part = Part::<S> { rows: buffer, index, shift: own.shift };
                let cuts = Cuts {
                    lanes,
                    keys: part.key_of(own.keys),
                    estimates,
                    drawn: Some(own.thresholds),
                };
                self.list_small((part, columns), cuts, &mut scratch.suspects)?;
                continue;
            }
            for lane in members(lanes) {
                let (keys, missing_left) = ([own.keys[lane]; 2], own.shift[lane] == 1);
                let suspect = Suspect::new(columns[lane], keys, missing_left, estimates[lane]);
                let drawn = Some::<f32>(own.thresholds[lane]);
                memory::push(&mut scratch.suspects, Suspect { drawn, ..suspect })?;
            }
        }
        Ok(varied)
    }

    /// Draws a cut in each of the `columns` that varies. Where single precision cannot tell the
    /// ends of a column's `range`, the column is left `unscreened`.
    #[inline(always)]
    fn draw<S: Simd>(
        &self,
        range: Range<S::u32s>,
        columns: &[&ColumnInfo],
        unscreened: &mut Vec<u32>,
    ) -> Result<Drawn<S>> {
        let simd = range.low.token();
        let (low, high) = (values_of_keys::<S>(range.low), values_of_keys::<S>(range.high()));
        let draws =
            Draws::<S>::new(self.rules.seed, Words::of_each(simd, columns, |it| it.feature));
        let (thresholds, is_drawn) = draws.between(low, high);
        // With just one value, the cut sets the missing ones apart, and those go right.
        let is_flat = range.low.simd_eq(range.high());
        let mut lanes = range.varying(columns);
        let mut doubtful = lanes & !(is_drawn | is_flat).to_bitmask();
        if self.table.merges_values() {
            let flat = members(is_flat.to_bitmask() & lanes::first(columns.len()));
            flat.for_each(|lane| doubtful |= u64::from(columns[lane].keys_merge) << lane);
        }
        members(doubtful).try_for_each(|lane| memory::push(unscreened, columns[lane].slot))?;
        lanes &= !doubtful;
        let shift = is_drawn.select(draws.missing_left(), S::u32s::splat(simd, 0));
        Ok(Drawn { lanes, thresholds, keys: keys_of::<S>(thresholds), shift })
    }
}
