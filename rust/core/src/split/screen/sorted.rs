//! Screening a node of many outputs: each column is sorted, and the lanes hold the components.
//!
//! The other screens take a pass for each component. This one takes a pass from either end of a
//! column, in which adding a row's residuals is a few vector additions.

use fearless_simd::prelude::*;

use super::{NO_CUT, RUN_ROWS, Screen, ScreenScratch, Suspect};
use crate::criterion::side_gain;
use crate::index::{ColumnInfo, Entry, split_missing};
use crate::util::lanes::{Floats, LANES};
use crate::{Result, memory};

/// The sums over the rows on one side of a cut.
struct Side<'a> {
    weight: f64,
    rows: usize,
    /// The excess of the finished runs of rows, that of the current run, and the components' means.
    sums: &'a mut [[Floats; 3]],
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn sorted<S: Simd>(
        &mut self,
        simd: S,
        batch: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<u64> {
        let ScreenScratch { ranks, entries, estimates, sums, suspects, .. } = scratch;
        let sums = memory::at_least(sums, 3 * self.residuals.width / LANES)?.as_chunks_mut().0;
        for (sums, components) in sums.iter_mut().zip(self.residuals.components.chunks(LANES)) {
            sums[2] =
                Floats(std::array::from_fn(|at| components.get(at).map_or(1.0, |it| it.mean)));
        }
        let (mut side, mut varied) = (Side { weight: 0.0, rows: 0, sums }, 0);
        for (lane, column) in batch.iter().enumerate() {
            self.rules.control.check()?;
            ranks.forget();
            ranks.read(self.table.ranks(), column, self.ids, 1)?;
            if !ranks.varies() {
                continue;
            }
            varied |= 1 << lane;
            let (present, missing) = split_missing(ranks.sorted(entries, self.rules.control)?);
            let estimates = memory::at_least(estimates, present.len())?;
            for missing_left in [false, true].into_iter().take(1 + missing.len().min(1)) {
                let [first, last] = if missing_left { [missing, &[]] } else { [&[], missing] };
                // The estimate at a place is that of the cut after it.
                self.restart(simd, &mut side, last);
                for (at, entry) in present.iter().enumerate().rev() {
                    let is_cut = present.get(at + 1).is_none_or(|it| it.rank() != entry.rank());
                    estimates[at] = if is_cut { self.gain_of(simd, &side) } else { NO_CUT };
                    self.add(simd, &mut side, *entry);
                }
                self.restart(simd, &mut side, first);
                let mut best = NO_CUT;
                for (entry, estimate) in present.iter().zip(&mut *estimates) {
                    self.add(simd, &mut side, *entry);
                    if *estimate >= 0.0 {
                        *estimate += self.gain_of(simd, &side);
                        best = if *estimate > best { *estimate } else { best };
                    }
                }
                self.raise_provisional_bound::<S>(S::f32s::splat(simd, best));
                let reaches = |estimate: &f32| *estimate >= self.level;
                if best >= self.level
                    && let Some(low) = estimates.iter().position(reaches)
                    && let Some(high) = estimates.iter().rposition(reaches)
                {
                    let ranks = [present[low].rank(), present[high].rank()];
                    memory::push(suspects, Suspect::new(column, ranks, missing_left, best))?;
                }
            }
        }
        Ok(varied)
    }

    /// Leaves only these `entries` on the `side`.
    #[inline(always)]
    fn restart<S: Simd>(&self, simd: S, side: &mut Side, entries: &[Entry]) {
        side.sums.iter_mut().for_each(|sums| sums[..2].fill(Floats::default()));
        (side.weight, side.rows) = (0.0, 0);
        for &entry in entries {
            self.add(simd, side, entry);
        }
    }

    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, side: &mut Side, entry: Entry) {
        side.weight += f64::from(self.residuals.weights()[entry.row()]);
        side.rows += 1;
        let residuals = self.residuals.row(entry.row()).as_chunks::<LANES>().0;
        for ([_, run, _], own) in side.sums.iter_mut().zip(residuals) {
            *run = (run.load(simd) + Floats(*own).load(simd)).into();
        }
        if side.rows.is_multiple_of(RUN_ROWS) {
            for [finished, run, _] in &mut *side.sums {
                *finished = (finished.load(simd) + std::mem::take(run).load(simd)).into();
            }
        }
    }

    /// What a side gains, or [`NO_CUT`] if it is too light.
    #[inline(always)]
    fn gain_of<S: Simd>(&self, simd: S, side: &Side) -> f32 {
        let weight = side.weight as f32;
        if side.rows < self.rules.min_rows || weight < self.least_weight {
            return NO_CUT;
        }
        let (weights, mut gains) = (S::f32s::splat(simd, weight), S::f32s::splat(simd, 0.0));
        for [finished, run, means] in &*side.sums {
            for part in 0..LANES / S::f32s::LEN {
                let excess = finished.part(simd, part) + run.part(simd, part);
                let means = self.residuals.is_deviance.then_some(means.part(simd, part));
                gains += side_gain::<S>(means, weights, excess);
            }
        }
        gains.reduce_sum().max(0.0)
    }
}
