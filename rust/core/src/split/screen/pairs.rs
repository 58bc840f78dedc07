//! Screening a small node by all pairs of its rows.
//!
//! Each row serves as a *probe* in turn: comparing every row's ranks with the probe's gives the
//! sums at the cut that follows it, in all the lanes at once. That tries every cut without a sort.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16, u32x16};

use super::range::Range;
use super::{Limits, NO_CUT, Screen, ScreenScratch, Suspect};
use crate::criterion::Residuals;
use crate::index::{ColumnInfo, MISSING};
use crate::split::candidate::Precedence;
use crate::util::lanes::{Floats, LANES, Words, members};
use crate::{Monotonic, Result, memory};

/// A set of a small node's rows must fit in the bits of a `u32`.
pub const MOST_ROWS: usize = u32::BITS as usize;
/// With more pairs of rows × components, a histogram is quicker.
const MOST_WORK: usize = 1_024;
/// The right side's sums are found by subtraction, which magnifies their rounding by up to the
/// ratio of the node's weight to a row's.
const MOST_UNEVEN: f32 = 500.0;

/// Whether a node of this many `rows` is to be screened by pairs, given any `forced` limit.
#[inline]
pub fn suits(rows: usize, residuals: &Residuals, forced: Option<usize>) -> bool {
    rows <= MOST_ROWS
        && residuals.weight <= MOST_UNEVEN * residuals.lightest
        && forced.map_or(rows * rows * residuals.components.len() <= MOST_WORK, |most| rows <= most)
}

/// A cut in every lane: the rows go left whose rank plus `shift` is at most `key`. A shift of 1
/// wraps [`MISSING`] round to the left.
#[derive(Clone, Copy)]
pub struct Probe<S: Simd> {
    pub key: u32x16<S>,
    pub shift: u32x16<S>,
}

impl<S: Simd> Probe<S> {
    #[inline(always)]
    pub fn goes_left(&self, row: &Words) -> mask32x16<S> {
        (row.load(self.key.simd) + self.shift).simd_le(self.key)
    }
}

/// The columns of a small node.
pub struct SmallNode<'a> {
    columns: &'a [&'a ColumnInfo],
    rows: &'a [Words],
    spans: Floats,
    /// Each lane's ticket, if ties are drawn.
    tickets: Option<Words>,
    /// The lanes that have no monotonic constraint.
    free: u64,
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn pairs<S: Simd>(
        &mut self,
        simd: S,
        columns: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<bool> {
        let range = Range::read(simd, (self.table, self.ids), columns, &mut scratch.rows);
        if range.varying(columns) == 0 {
            return Ok(false);
        }
        let rows = &scratch.rows[..self.ids.len()];
        let (small, limits) =
            (SmallNode::new(self, columns, rows), Limits::new(simd, self, columns));
        let estimates = memory::at_least(&mut scratch.work, rows.len() + 1)?;
        let (mut shift, mut lanes) = (0, range.varying(columns));
        while lanes != 0 {
            let best = self.estimate_pairs(&limits, u32x16::splat(simd, shift), rows, estimates);
            self.raise_provisional_bound(best);
            lanes &= best.simd_ge(self.level).to_bitmask();
            // Each round lists every lane's lowest suspect that is left. Most lanes have just one.
            let mut start = u32x16::splat(simd, shift);
            while lanes != 0 {
                let (mut key, mut last, mut estimate) = (u32x16::splat(simd, MISSING), start, best);
                for (row, own) in rows.iter().zip(&*estimates) {
                    let (keys, own) = (row.load(simd) + shift, own.load(simd));
                    let is_unlisted = own.simd_ge(self.level) & keys.simd_ge(start);
                    let is_lower = is_unlisted & keys.simd_lt(key);
                    (key, estimate) = (is_lower.select(keys, key), is_lower.select(own, estimate));
                    last = is_unlisted.select(last.max(keys), last);
                }
                let probe = Probe { key, shift: u32x16::splat(simd, shift) };
                small.list(probe, lanes, estimate, None, &mut scratch.suspects)?;
                lanes &= key.simd_lt(last).to_bitmask();
                start = key + 1;
            }
            (lanes, shift) = (if shift == 0 { range.with_missing(columns) } else { 0 }, 1);
        }
        Ok(true)
    }

    /// Estimates the cut after each of the `rows`, and returns each lane's best.
    #[inline(always)]
    fn estimate_pairs<S: Simd>(
        &self,
        limits: &Limits<S>,
        shift: u32x16<S>,
        rows: &[Words],
        estimates: &mut [Floats],
    ) -> f32x16<S> {
        let (simd, weights) = (shift.simd, self.residuals.weights());
        let (zero, no_cut) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, NO_CUT));
        let mut best = no_cut;
        for (index, component) in self.residuals.components.iter().enumerate() {
            let residuals = self.residuals.of(index);
            let totals = [
                f32x16::splat(simd, self.residuals.weight),
                f32x16::splat(simd, residuals.iter().sum()),
            ];
            best = no_cut;
            // Two probes at a time share the loads, and keep the adders busy.
            for (probes, estimates) in rows.chunks(2).zip(estimates.as_chunks_mut::<2>().0) {
                let probes = [probes[0].load(simd), probes[probes.len() - 1].load(simd)];
                let mut sums = [[zero; 2]; 2];
                for ((row, &weight), &residual) in rows.iter().zip(weights).zip(residuals) {
                    let keys = row.load(simd) + shift;
                    for at in 0..2 {
                        let (goes_left, [weights, excess]) =
                            (keys.simd_le(probes[at] + shift), sums[at]);
                        sums[at] = [
                            goes_left.select(weights + weight, weights),
                            goes_left.select(excess + residual, excess),
                        ];
                    }
                }
                for at in 0..2 {
                    let sides = [sums[at], [totals[0] - sums[at][0], totals[1] - sums[at][1]]];
                    // Missing values on their own always go right.
                    let earlier = if index > 0 {
                        estimates[at].load(simd)
                    } else {
                        probes[at].simd_eq(MISSING).select(no_cut, zero)
                    };
                    let estimate = earlier + limits.estimate(component, sides);
                    (estimates[at], best) = (estimate.into(), best.max(estimate));
                }
            }
        }
        best
    }
}

impl<'a> SmallNode<'a> {
    #[inline(always)]
    pub fn new(screen: &Screen, columns: &'a [&'a ColumnInfo], rows: &'a [Words]) -> Self {
        let spans = Floats([1.0; LANES]);
        let mut small = Self { columns, rows, spans, tickets: None, free: u64::MAX };
        if let Some(lottery) = screen.rules.lottery {
            let mut features = [0; LANES];
            features.iter_mut().zip(columns).for_each(|(own, column)| *own = column.feature);
            small.tickets = Some(Words(features.map(|feature| lottery.ticket(feature))));
        }
        for (span, column) in small.spans.0.iter_mut().zip(columns) {
            *span = column.span() as i32 as f32;
        }
        if screen.rules.constrained {
            let is_free = |column: &&ColumnInfo| u64::from(column.monotonic == Monotonic::Free);
            small.free = columns.iter().rev().fold(0, |free, column| free << 1 | is_free(column));
        }
        small
    }

    /// Lists the cuts of a probe's `lanes`. In a small node, many columns part the rows in the
    /// same way and so gain the same. Only the one that would win that tie is listed.
    #[inline(always)]
    pub fn list<S: Simd>(
        &self,
        probe: Probe<S>,
        mut lanes: u64,
        estimates: f32x16<S>,
        thresholds: Option<&[f64; LANES]>,
        suspects: &mut Vec<Suspect>,
    ) -> Result<()> {
        let simd = probe.key.simd;
        let (zero, first_side) = (u32x16::splat(simd, 0), probe.goes_left(&self.rows[0]));
        let (mut partitions, mut below, mut above) = (zero, zero, u32x16::splat(simd, MISSING));
        for row in self.rows {
            let (goes_left, keys) = (probe.goes_left(row), row.load(simd) + probe.shift);
            partitions = (goes_left ^ first_side).select(partitions << 1, (partitions << 1) + 1);
            below = goes_left.select(below.max(keys), below);
            above = goes_left.select(above, above.min(keys));
        }
        let margins = above.simd_eq(MISSING).select(zero, above - below);
        let relative_margins =
            margins.bitcast::<i32x16<S>>().to_float::<f32x16<S>>() / self.spans.load(simd);
        while lanes != 0 {
            let first = lanes.trailing_zeros() as usize;
            // A constraint can make a cut illegal where its equal in another column is not.
            let (is_free, partition) = (self.free >> first & 1 == 1, partitions[first % LANES]);
            let mut alike = if is_free {
                lanes & self.free & partitions.simd_eq(partition).to_bitmask()
            } else {
                1 << first
            };
            lanes &= !alike;
            if let Some(tickets) = self.tickets.as_ref().filter(|_| !alike.is_power_of_two()) {
                let tickets = tickets.load(simd);
                let lowest = mask32x16::from_bitmask(simd, alike)
                    .select(tickets, u32x16::splat(simd, u32::MAX))
                    .reduce_min();
                alike &= tickets.simd_eq(lowest).to_bitmask();
            } else if !alike.is_power_of_two() {
                let widest = mask32x16::from_bitmask(simd, alike)
                    .select(relative_margins, f32x16::splat(simd, 0.0))
                    .reduce_max();
                alike &= relative_margins.simd_ge(widest * (1.0 - 4.0 * f32::EPSILON)).to_bitmask();
            }
            for lane in members(alike) {
                let (column, shift) = (self.columns[lane], probe.shift[lane]);
                let (rank, missing_left) = (below[lane] - shift, shift == 1);
                let ticket = self.tickets.as_ref().map_or(0, |tickets| tickets.0[lane]);
                let position = if margins[lane] == 0 { u32::MAX } else { rank };
                let precedence =
                    Precedence::of_cut(column, ticket, margins[lane], position, missing_left);
                let new = Suspect {
                    slot: column.slot,
                    ranks: [rank; 2],
                    missing_left,
                    bound: estimates[lane],
                    drawn: thresholds.map(|thresholds| thresholds[lane]),
                    partition: is_free.then_some((partition, precedence)),
                };
                let is_alike =
                    |old: &&mut Suspect| old.partition.is_some_and(|old| old.0 == partition);
                match suspects.iter_mut().find(is_alike).filter(|_| is_free) {
                    Some(old) if old.partition.is_some_and(|old| precedence < old.1) => *old = new,
                    Some(_) => (),
                    None => memory::push(suspects, new)?,
                }
            }
        }
        Ok(())
    }
}
