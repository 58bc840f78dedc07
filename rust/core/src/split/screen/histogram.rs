//! Screening a node by histograms.
//!
//! Sums over the buckets give an estimate of each cut between two buckets. They also confine the
//! sums at any cut inside a bucket to a hexagon, and a convex gain is greatest at a corner of that.
//!
//! A histogram is made of *planes*, each with a vector for every bucket. The classes of one output
//! have a plane each. Otherwise the first plane is the weight, and each component has one for its
//! positive residuals and one for its negative ones.

use std::ops::Range as Rows;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, u32x16};

use super::buckets::Buckets;
use super::range::{Range, used};
use super::{CHUNK_ROWS, Limits, NO_CUT, Room, Screen, Suspect};
use crate::criterion::Residuals;
use crate::index::ColumnInfo;
use crate::lanes::{Floats, LANES, Words, members};
use crate::{Result, memory, parallel};

/// With more, a plane no longer fits the first-level cache beside a chunk of rows.
const MOST_BUCKETS: usize = 192;
/// A node of more than one chunk sets its buckets by the ranks of so many rows.
const SAMPLED_ROWS: usize = 96;

fn planes(residuals: &Residuals) -> usize {
    if residuals.runs.is_empty() {
        1 + 2 * residuals.components.len()
    } else {
        residuals.runs.len()
    }
}

/// How many rows are summed apart before they join the totals, which keeps the rounding small.
fn run_len(residuals: &Residuals) -> usize {
    CHUNK_ROWS * (2 * planes(residuals)).max(8)
}

/// The most additions that a term goes through.
pub fn additions(rows: usize, residuals: &Residuals) -> usize {
    let run = run_len(residuals);
    rows.min(run) + 2 * (rows / run) + rows.min(2 * MOST_BUCKETS)
}

/// Adds each row's amount to its bucket in its plane. `offsets` locate the buckets in a plane.
#[inline(always)]
fn scatter_lanes<const N: usize>(
    sums: &mut [f32],
    offsets: &[Words],
    terms: impl Iterator<Item = (usize, f32)>,
) {
    for (offsets, (plane, amount)) in offsets.iter().zip(terms) {
        let plane = &mut sums[plane..];
        for &offset in &offsets.0[..N] {
            plane[offset as usize] += amount;
        }
    }
}

/// [`scatter_lanes`], unrolled for at least so many `lanes`.
#[inline(never)]
fn scatter(
    lanes: usize,
    sums: &mut [f32],
    offsets: &[Words],
    terms: impl Iterator<Item = (usize, f32)>,
) {
    match lanes {
        1 => scatter_lanes::<1>(sums, offsets, terms),
        2..=3 => scatter_lanes::<3>(sums, offsets, terms),
        4..=5 => scatter_lanes::<5>(sums, offsets, terms),
        6..=8 => scatter_lanes::<8>(sums, offsets, terms),
        9..=12 => scatter_lanes::<12>(sums, offsets, terms),
        _ => scatter_lanes::<LANES>(sums, offsets, terms),
    }
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, totals: &mut [Floats], terms: &[Floats]) {
    for (total, term) in totals.iter_mut().zip(terms) {
        *total = (total.load(simd) + term.load(simd)).into();
    }
}

impl Screen<'_> {
    pub(super) fn histogram(&mut self, columns: &[&ColumnInfo], room: &mut Room) -> Result<bool> {
        dispatch!(self.rules.level, simd => self.histogram_with(simd, columns, room))
    }

    #[inline(always)]
    fn histogram_with<S: Simd>(
        &mut self,
        simd: S,
        columns: &[&ColumnInfo],
        room: &mut Room,
    ) -> Result<bool> {
        let rows = self.ids.len();
        let (buckets, range);
        if rows <= CHUNK_ROWS {
            range = Range::read(simd, (self.table, self.ids), columns, &mut room.rows);
            if range.varying(columns) == 0 {
                return Ok(false);
            }
            let high = used(simd, columns).select(range.high(), u32x16::splat(simd, 0));
            buckets = Buckets::new([range.low, high], self.wanted_buckets());
            let sums = memory::at_least(&mut room.sums, planes(self.residuals) * buckets.count)?;
            sums.fill(Floats::default());
            self.add_chunk(&buckets, columns.len(), 0, &mut room.rows[..rows], sums);
        } else {
            buckets = Buckets::new(
                self.guess_range(simd, columns, &mut room.rows),
                self.wanted_buckets(),
            );
            range = self.add_all(simd, &buckets, columns, room)?;
        }
        let limits = Limits::new(simd, self, columns);
        for (missing_left, lanes) in
            [(false, range.varying(columns)), (true, range.with_missing(columns))]
        {
            if lanes == 0 {
                continue;
            }
            let Room { sums, work, suspects, .. } = room;
            let work = memory::at_least(work, WORK_PLANES * buckets.count)?;
            let (bounds, best) = self.bound(&limits, &buckets, &range, missing_left, sums, work);
            self.hope(best);
            let mut highest = f32x16::splat(simd, NO_CUT);
            for bound in bounds {
                highest = highest.max(bound.load(simd));
            }
            for lane in members(lanes & highest.simd_ge(self.level).to_bitmask()) {
                let seen = [range.low[lane], range.high()[lane]];
                let lane_bounds = bounds.iter().map(|bound| bound.0[lane]);
                windows(lane_bounds, self.level, |window, bound| {
                    let [low, high] = buckets.ranks(lane, window);
                    let (slot, ranks) = (columns[lane].slot, [low.max(seen[0]), high.min(seen[1])]);
                    memory::push(
                        suspects,
                        Suspect { slot, ranks, missing_left, bound, drawn: None, parting: None },
                    )
                })?;
            }
        }
        Ok(range.varying(columns) != 0)
    }

    /// Bounding a bucket costs as much as adding a few rows does, and that for each component.
    #[inline(always)]
    fn wanted_buckets(&self) -> usize {
        let rows = self.ids.len();
        let usual =
            ((2.0 * (rows as f32).sqrt()) as usize).min(4 * rows / self.residuals.components.len());
        self.rules.strategy.buckets.unwrap_or(usual).clamp(3, MOST_BUCKETS)
    }

    /// The range of a sample of the rows, widened a little. A wrong guess only costs time.
    #[inline(always)]
    fn guess_range<S: Simd>(
        &self,
        simd: S,
        columns: &[&ColumnInfo],
        rows: &mut [Words],
    ) -> [u32x16<S>; 2] {
        let step = self.ids.len() / SAMPLED_ROWS;
        let ids: [u32; SAMPLED_ROWS] = std::array::from_fn(|at| self.ids[at * step + step / 2]);
        let range = Range::read(simd, (self.table, &ids), columns, rows);
        let mut last = Words::default();
        for (last, column) in last.0.iter_mut().zip(columns) {
            *last = column.distinct.saturating_sub(1);
        }
        let (high, last) = (range.high(), last.load(simd));
        let low = range.low.min(high);
        // A column of few values is taken whole, so that its rare ones get buckets too.
        let slack =
            last.simd_lt(self.wanted_buckets() as u32).select(last, ((high - low) >> 4) + 1);
        [low.max(slack) - slack, (high + slack).min(last)]
    }

    /// Adds the node's rows from `first` on, whose ranks are in `rows`, to the histogram.
    #[inline(always)]
    fn add_chunk<S: Simd>(
        &self,
        buckets: &Buckets<S>,
        lanes: usize,
        first: usize,
        rows: &mut [Words],
        sums: &mut [Floats],
    ) {
        let lane_numbers = u32x16::from_fn(buckets.simd(), |lane| lane as u32);
        for row in &mut *rows {
            *row = ((buckets.of(row.load(buckets.simd())) << LANES.ilog2()) + lane_numbers).into();
        }
        let (sums, plane) = (bytemuck::cast_slice_mut::<_, f32>(sums), buckets.count * LANES);
        let mut add_weights = |start: usize, run: &Rows<usize>| {
            let run = run.start.max(first)..run.end.min(first + rows.len());
            if !run.is_empty() {
                let weights =
                    self.residuals.weights()[run.clone()].iter().map(|&weight| (0, weight));
                scatter(lanes, &mut sums[start..], &rows[run.start - first..], weights);
            }
        };
        if !self.residuals.runs.is_empty() {
            return (0..)
                .step_by(plane)
                .zip(&self.residuals.runs)
                .for_each(|(start, run)| add_weights(start, run));
        }
        add_weights(0, &(0..usize::MAX));
        for component in 0..self.residuals.components.len() {
            let residuals = self.residuals.of(component)[first..].iter();
            let terms =
                residuals.map(|&residual| (plane * usize::from(residual < 0.0), residual.abs()));
            scatter(lanes, &mut sums[(1 + 2 * component) * plane..], rows, terms);
        }
    }

    /// Fills `room.sums` with the histogram of the node's rows in `stretch`.
    #[inline(always)]
    fn add_stretch<S: Simd>(
        &self,
        buckets: &Buckets<S>,
        columns: &[&ColumnInfo],
        stretch: Rows<usize>,
        room: &mut Room,
    ) -> Result<Range<S>> {
        let (simd, len, run) =
            (buckets.simd(), planes(self.residuals) * buckets.count, run_len(self.residuals));
        let (totals, later) = memory::at_least(&mut room.sums, 2 * len)?.split_at_mut(len);
        let (rows, mut range) = (memory::at_least(&mut room.rows, CHUNK_ROWS)?, Range::empty(simd));
        for start in stretch.clone().step_by(run) {
            self.rules.control.check()?;
            let sums = if start == stretch.start { &mut *totals } else { &mut *later };
            sums.fill(Floats::default());
            for first in (start..stretch.end.min(start + run)).step_by(CHUNK_ROWS) {
                let ids = &self.ids[first..stretch.end.min(first + CHUNK_ROWS)];
                range.join(Range::read(simd, (self.table, ids), columns, rows));
                self.add_chunk(buckets, columns.len(), first, &mut rows[..ids.len()], sums);
            }
            if start > stretch.start {
                add_to(simd, totals, later);
            }
        }
        Ok(range)
    }

    /// Fills `room.sums` with the node's histogram. Threads share the rows of a large node.
    #[inline(always)]
    fn add_all<S: Simd>(
        &self,
        simd: S,
        buckets: &Buckets<S>,
        columns: &[&ColumnInfo],
        room: &mut Room,
    ) -> Result<Range<S>> {
        let rows = self.ids.len();
        let len = parallel::stretch_len(rows, self.rules.threads);
        let add = |stretch: Rows<usize>, room: &mut Room| {
            simd.vectorize(
                #[inline(always)]
                || self.add_stretch(buckets, columns, stretch, room),
            )
        };
        if len >= rows {
            return add(0..rows, room);
        }
        let parts = parallel::map((0..rows).step_by(len).collect(), |start| {
            let mut part = Room::default();
            Ok((add(start..rows.min(start + len), &mut part)?, part.sums))
        })?;
        let totals = memory::at_least(&mut room.sums, planes(self.residuals) * buckets.count)?;
        totals.fill(Floats::default());
        let mut range = Range::empty(simd);
        for (part_range, sums) in parts {
            range.join(part_range);
            add_to(simd, totals, &sums);
        }
        Ok(range)
    }

    /// Bounds the estimates of the cuts that follow a rank in each bucket. Also returns each lane's
    /// best estimate of a cut between two buckets.
    #[inline(always)]
    fn bound<'w, S: Simd>(
        &self,
        limits: &Limits<S>,
        buckets: &Buckets<S>,
        range: &Range<S>,
        missing_left: bool,
        sums: &[Floats],
        work: &'w mut [Floats],
    ) -> (&'w [Floats], f32x16<S>) {
        let (simd, count, residuals) = (buckets.simd(), buckets.count, self.residuals);
        let plane = |index: usize| &sums[index * count..][..count];
        let (zero, no_cut) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, NO_CUT));
        let mut work = work.chunks_exact_mut(count);
        let [weights, others, before, after, rises, falls, excess_after, edges, bounds] =
            std::array::from_fn::<_, WORK_PLANES, _>(|_| {
                &mut work.next().unwrap_or_default()[..count]
            });

        // The weight of all but a dominant class is summed apart, as subtracting would lose it.
        let skipped = residuals.runs.len().saturating_sub(residuals.components.len());
        let dominant = residuals.components.iter().position(|component| component.mean > 0.5);
        let dominant =
            dominant.filter(|_| !residuals.runs.is_empty()).map_or(0, |index| skipped + index);
        others.fill(Floats::default());
        for class in (0..residuals.runs.len()).filter(|&class| class != dominant) {
            add_to(simd, others, plane(class));
        }
        for at in 0..count {
            weights[at] = (others[at].load(simd) + plane(dominant)[at].load(simd)).into();
            (edges[at], bounds[at]) = (zero.into(), zero.into());
        }
        // Each side is summed from its own end, so that a light side keeps its precision.
        let ends =
            |missing: f32x16<S>| if missing_left { [missing, zero] } else { [zero, missing] };
        let [mut left, mut right] = ends(weights[0].load(simd));
        for (at, mirror) in (1..count).zip((1..count).rev()) {
            (before[at], after[mirror]) = (left.into(), right.into());
            (left, right) = (left + weights[at].load(simd), right + weights[mirror].load(simd));
        }

        let [first_single, all_single] = buckets.single_ranks([range.low, range.high()]);
        let has_interiors = (!all_single & limits.least_weight.simd_lt(f32::INFINITY)).any_true();
        for (index, component) in residuals.components.iter().enumerate() {
            let [per_rise, per_fall] = component.weight_per_excess;
            let (rises, falls) = if residuals.runs.is_empty() {
                (plane(1 + 2 * index), plane(2 + 2 * index))
            } else {
                for (at, class) in plane(skipped + index).iter().enumerate() {
                    let class = class.load(simd);
                    let rest = if skipped + index == dominant {
                        others[at].load(simd)
                    } else {
                        weights[at].load(simd) - class
                    };
                    (rises[at], falls[at]) =
                        ((class * per_rise.recip()).into(), (rest * component.mean).into());
                }
                (&*rises, &*falls)
            };
            let [mut excess, mut right] = ends(rises[0].load(simd) - falls[0].load(simd));
            for at in (1..count).rev() {
                excess_after[at] = right.into();
                right += rises[at].load(simd) - falls[at].load(simd);
            }
            let mut edge = limits.gain(
                component,
                [before[1].load(simd), excess],
                [after[1].load(simd) + weights[1].load(simd), right],
            );
            for at in 1..count {
                let (rise, fall) = (rises[at].load(simd), falls[at].load(simd));
                let left = [before[at].load(simd), excess];
                let right = [after[at].load(simd), excess_after[at].load(simd)];
                excess += rise - fall;
                let (last_edge, passed) = (edge, [left[0] + weights[at].load(simd), excess]);
                edge = limits.gain(component, passed, right);
                edges[at] = (edges[at].load(simd)
                    + limits.unless_empty(edge, component, [passed, right]))
                .into();
                if has_interiors {
                    // The excess peaks if the rows that raise it come first, and weigh all they can't avoid.
                    let (rising, falling) = (rise * per_rise, fall * per_fall);
                    let top = limits.gain(
                        component,
                        [left[0] + rising, left[1] + rise],
                        [right[0] + falling, right[1] - fall],
                    );
                    let bottom = limits.gain(
                        component,
                        [left[0] + falling, left[1] - fall],
                        [right[0] + rising, right[1] + rise],
                    );
                    bounds[at] =
                        (bounds[at].load(simd) + top.max(bottom).max(edge.max(last_edge))).into();
                }
            }
        }

        let mut best = no_cut;
        bounds[0] = no_cut.into();
        for at in 1..count {
            let (weight, left, right) =
                (weights[at].load(simd), before[at].load(simd), after[at].load(simd));
            let edge = limits.has_room(left + weight, right).select(edges[at].load(simd), no_cut);
            let inside = limits
                .has_room(left + weight, right + weight)
                .select(bounds[at].load(simd), no_cut);
            let bound = if at == 1 { first_single } else { all_single }.select(edge, inside);
            bounds[at] = weight.simd_gt(0.0).select(bound, no_cut).into();
            best = best.max(weight.simd_gt(0.0).select(edge, no_cut));
        }
        (bounds, best)
    }
}

const WORK_PLANES: usize = 9;

/// Calls `found` with the first and the last bucket of each window of `bounds` that reach `level`,
/// and its highest bound. Each window costs a pass over the node, so short gaps are bridged.
#[inline(always)]
fn windows(
    bounds: impl ExactSizeIterator<Item = f32>,
    level: f32,
    mut found: impl FnMut([usize; 2], f32) -> Result<()>,
) -> Result<()> {
    let (gap, mut open) = (1 + bounds.len() / 8, None::<([usize; 2], f32)>);
    for (at, bound) in bounds.enumerate().filter(|&(_, bound)| bound >= level) {
        open = Some(match open {
            Some(([first, last], highest)) if at <= last + gap => ([first, at], highest.max(bound)),
            _ => {
                open.map_or(Ok(()), |(window, highest)| found(window, highest))?;
                ([at, at], bound)
            }
        });
    }
    open.map_or(Ok(()), |(window, highest)| found(window, highest))
}
