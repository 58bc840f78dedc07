//! Estimating one cut in every lane at once, by comparing each row's ranks with a *probe*.
//!
//! In a small node each row serves as a probe in turn, which tries every cut without a sort. The
//! random splitter has just one probe, which it draws.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, i32x16, mask32x16, u32x16};

use super::range::Range;
use super::{CHUNK_ROWS, Limits, Method, NO_CUT, Room, Screen, Side, Suspect};
use crate::index::{ColumnInfo, MISSING};
use crate::lanes::{Floats, LANES, Words, members};
use crate::split::candidate::Precedence;
use crate::split::random::Draw;
use crate::{Monotonic, Result, memory};

/// A set of a small node's rows is a word.
pub const MOST_ROWS: usize = u32::BITS as usize;
/// With more pairs of rows × components, a histogram is quicker.
pub const MOST_WORK: usize = 1_024;

/// A cut in every lane: the rows go left whose rank plus `shift` is at most `key`. A shift of 1
/// wraps [`MISSING`] round to the left.
#[derive(Clone, Copy)]
struct Probe<S: Simd> {
    key: u32x16<S>,
    shift: u32x16<S>,
}

impl<S: Simd> Probe<S> {
    #[inline(always)]
    fn goes_left(&self, row: &Words) -> mask32x16<S> {
        (row.load(self.key.simd) + self.shift).simd_le(self.key)
    }

    /// Both sides' sums over some `rows`.
    #[inline(always)]
    fn sides(&self, rows: &[Words], weights: &[f32], residuals: &[f32]) -> [Side<S>; 2] {
        let zero = f32x16::splat(self.key.simd, 0.0);
        let (mut left, mut right) = ([zero; 2], [zero; 2]);
        for ((row, &weight), &residual) in rows.iter().zip(weights).zip(residuals) {
            let goes_left = self.goes_left(row);
            let terms = [f32x16::splat(zero.simd, weight), f32x16::splat(zero.simd, residual)];
            for at in 0..2 {
                left[at] += goes_left.select(terms[at], zero);
                right[at] += goes_left.select(zero, terms[at]);
            }
        }
        [left, right]
    }
}

impl<S: Simd> Limits<S> {
    /// The estimate of a cut in one component.
    #[inline(always)]
    fn estimate(
        &self,
        screen: &Screen,
        component: usize,
        [left, right]: [Side<S>; 2],
    ) -> f32x16<S> {
        let component = &screen.residuals.components[component];
        let gain = self.unless_empty(self.gain(component, left, right), component, [left, right]);
        self.has_room(left[0], right[0]).select(gain, f32x16::splat(gain.simd, NO_CUT))
    }
}

impl Screen<'_> {
    pub(super) fn pairs(&mut self, columns: &[&ColumnInfo], room: &mut Room) -> Result<bool> {
        dispatch!(self.rules.level, simd => self.pairs_with(simd, columns, room))
    }

    #[inline(always)]
    fn pairs_with<S: Simd>(
        &mut self,
        simd: S,
        columns: &[&ColumnInfo],
        room: &mut Room,
    ) -> Result<bool> {
        let range = Range::read(simd, (self.table, self.ids), columns, &mut room.rows);
        let (rows, limits) = (&room.rows[..self.ids.len()], Limits::new(simd, self, columns));
        let estimates = memory::at_least(&mut room.work, rows.len())?;
        for (shift, lanes) in [(0, range.varying(columns)), (1, range.with_missing(columns))] {
            if lanes == 0 {
                continue;
            }
            let (shift, no_cut) = (u32x16::splat(simd, shift), f32x16::splat(simd, NO_CUT));
            let mut best = no_cut;
            for (row, slot) in rows.iter().zip(&mut *estimates) {
                let probe = Probe { key: row.load(simd) + shift, shift };
                let mut estimate = f32x16::splat(simd, 0.0);
                for component in 0..self.residuals.components.len() {
                    let sides =
                        probe.sides(rows, self.residuals.weights(), self.residuals.of(component));
                    estimate += limits.estimate(self, component, sides);
                }
                // Missing values on their own always go right.
                estimate = row.load(simd).simd_eq(MISSING).select(no_cut, estimate);
                (*slot, best) = (estimate.into(), best.max(estimate));
            }
            self.hope(best);
            if best.simd_lt(self.level).all_true() {
                continue;
            }
            for (row, estimate) in rows.iter().zip(&*estimates) {
                let lanes = lanes & estimate.load(simd).simd_ge(self.level).to_bitmask();
                if lanes != 0 {
                    let probe = Probe { key: row.load(simd) + shift, shift };
                    self.list_small(
                        probe,
                        (columns, lanes),
                        rows,
                        (estimate, None),
                        &mut room.suspects,
                    )?;
                }
            }
        }
        Ok(range.varying(columns) != 0)
    }

    /// Lists the cuts of a probe's `lanes` in a small node. There, many columns part the rows in
    /// the same way and so gain the same, and only the one that would win the tie is listed.
    #[inline(always)]
    fn list_small<S: Simd>(
        &self,
        probe: Probe<S>,
        (columns, mut lanes): (&[&ColumnInfo], u64),
        rows: &[Words],
        (estimates, thresholds): (&Floats, Option<&[Option<f64>; LANES]>),
        suspects: &mut Vec<Suspect>,
    ) -> Result<()> {
        let simd = probe.key.simd;
        let (zero, first_side) = (u32x16::splat(simd, 0), probe.goes_left(&rows[0]));
        let (mut partings, mut below, mut above) = (zero, zero, u32x16::splat(simd, MISSING));
        for row in rows {
            let (goes_left, keys) = (probe.goes_left(row), row.load(simd) + probe.shift);
            partings = (goes_left ^ first_side).select(partings << 1, (partings << 1) + 1);
            below = goes_left.select(below.max(keys), below);
            above = goes_left.select(above, above.min(keys));
        }
        let (mut spans, mut free) = (Floats([1.0; LANES]), 0);
        for lane in members(lanes) {
            spans.0[lane] = columns[lane].span() as f32;
            free |= u64::from(columns[lane].monotonic == Monotonic::Free) << lane;
        }
        let widths = above.simd_eq(MISSING).select(zero, above - below);
        let gaps = widths.bitcast::<i32x16<S>>().to_float::<f32x16<S>>() / spans.load(simd);
        while lanes != 0 {
            let first = lanes.trailing_zeros() as usize;
            // A constraint can make a cut illegal where its equal in another column is not.
            let is_free = free >> first & 1 == 1;
            let alike = if is_free {
                lanes & free & partings.simd_eq(partings[first]).to_bitmask()
            } else {
                1 << first
            };
            lanes &= !alike;
            let widest = mask32x16::from_bitmask(simd, alike)
                .select(gaps, f32x16::splat(simd, 0.0))
                .reduce_max();
            for lane in
                members(alike & gaps.simd_ge(widest * (1.0 - 4.0 * f32::EPSILON)).to_bitmask())
            {
                let (column, shift) = (columns[lane], probe.shift[lane]);
                let (rank, missing_left) = (below[lane] - shift, shift == 1);
                let position = if widths[lane] == 0 { u32::MAX } else { rank };
                let standing = Precedence::of_cut(column, widths[lane], position, missing_left);
                let new = Suspect {
                    slot: column.slot,
                    ranks: [rank; 2],
                    missing_left,
                    bound: estimates.0[lane],
                    drawn: thresholds.and_then(|thresholds| thresholds[lane]),
                    parting: is_free.then_some((partings[lane], standing)),
                };
                let is_alike =
                    |old: &&mut Suspect| old.parting.is_some_and(|old| old.0 == partings[lane]);
                match suspects.iter_mut().find(is_alike).filter(|_| is_free) {
                    Some(old) if new.parting < old.parting => *old = new,
                    Some(_) => (),
                    None => memory::push(suspects, new)?,
                }
            }
        }
        Ok(())
    }

    pub(super) fn drawn(&mut self, columns: &[&ColumnInfo], room: &mut Room) -> Result<bool> {
        dispatch!(self.rules.level, simd => self.drawn_with(simd, columns, room))
    }

    #[inline(always)]
    fn drawn_with<S: Simd>(
        &mut self,
        simd: S,
        columns: &[&ColumnInfo],
        room: &mut Room,
    ) -> Result<bool> {
        let range = Range::read(simd, (self.table, self.ids), columns, &mut room.rows);
        let (mut lanes, is_small) = (range.varying(columns), self.ids.len() <= MOST_ROWS);
        let (mut ranks, mut shifts, mut thresholds) =
            (Words::from(range.low), Words::default(), [None; LANES]);
        let high = range.high();
        for lane in members(lanes & range.low.simd_lt(high).to_bitmask()) {
            let (column, values) = (columns[lane], columns[lane].values());
            let draw = Draw::new(self.rules.seed, column);
            let Some(threshold) =
                draw.between(values[range.low[lane] as usize], values[high[lane] as usize])
            else {
                lanes &= !(1 << lane);
                memory::push(&mut room.unbounded, column.slot)?;
                continue;
            };
            (thresholds[lane], shifts.0[lane]) = (Some(threshold), u32::from(draw.missing_left));
            if self.ids.len() > LANES {
                ranks.0[lane] = values.partition_point(|&value| value <= threshold) as u32 - 1;
                continue;
            }
            // The values of a few rows are found sooner than a search would find the threshold.
            for row in &room.rows[..self.ids.len()] {
                let is_left =
                    values.get(row.0[lane] as usize).is_some_and(|&value| value <= threshold);
                ranks.0[lane] = ranks.0[lane].max(if is_left { row.0[lane] } else { 0 });
            }
        }
        let probe = Probe { key: ranks.load(simd) + shifts.load(simd), shift: shifts.load(simd) };
        let mut estimates = f32x16::splat(simd, f32::INFINITY);
        if self.method == Method::Drawn && lanes != 0 {
            estimates = self.estimate_drawn(probe, columns, room)?;
            estimates =
                mask32x16::from_bitmask(simd, lanes).select(estimates, f32x16::splat(simd, NO_CUT));
            self.hope(estimates);
            lanes &= estimates.simd_ge(self.level).to_bitmask();
        }
        if is_small && lanes != 0 {
            let (rows, found) =
                (&room.rows[..self.ids.len()], (&estimates.into(), Some(&thresholds)));
            self.list_small(probe, (columns, lanes), rows, found, &mut room.suspects)?;
        }
        for lane in members(lanes).filter(|_| !is_small) {
            let (slot, ranks, missing_left) =
                (columns[lane].slot, [ranks.0[lane]; 2], shifts.0[lane] == 1);
            let (bound, drawn) = (estimates[lane], thresholds[lane]);
            memory::push(
                &mut room.suspects,
                Suspect { slot, ranks, missing_left, bound, drawn, parting: None },
            )?;
        }
        Ok(range.varying(columns) != 0)
    }

    #[inline(always)]
    fn estimate_drawn<S: Simd>(
        &self,
        probe: Probe<S>,
        columns: &[&ColumnInfo],
        room: &mut Room,
    ) -> Result<f32x16<S>> {
        let (simd, components) = (probe.key.simd, self.residuals.components.len());
        let sums = memory::at_least(&mut room.sums, 4 * components)?.as_chunks_mut::<4>().0;
        sums.fill(Default::default());
        for (ids, first) in self.ids.chunks(CHUNK_ROWS).zip((0..).step_by(CHUNK_ROWS)) {
            let rows = &mut room.rows[..ids.len()];
            // The only chunk of a small node is still there.
            if self.ids.len() > CHUNK_ROWS {
                self.table.read_rows(columns, ids, rows);
            }
            for (component, sums) in sums.iter_mut().enumerate() {
                let (weights, residuals) = (self.residuals.weights(), self.residuals.of(component));
                let sides = probe.sides(rows, &weights[first..], &residuals[first..]);
                for (sum, &term) in sums.iter_mut().zip(sides.as_flattened()) {
                    *sum = (sum.load(simd) + term).into();
                }
            }
        }
        let (limits, mut estimates) = (Limits::new(simd, self, columns), f32x16::splat(simd, 0.0));
        for (component, sums) in sums.iter().enumerate() {
            let sides = [
                [sums[0].load(simd), sums[1].load(simd)],
                [sums[2].load(simd), sums[3].load(simd)],
            ];
            estimates += limits.estimate(self, component, sides);
        }
        Ok(estimates)
    }
}
