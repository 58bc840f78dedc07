//! Screening a node by histograms.
//!
//! A histogram is made of *planes*, each with a cell for every bucket and lane. The classes of one
//! output have a plane each, whose cells are weights. Otherwise each component has a plane for its
//! positive residuals and one for its negative ones, whose cells are a weight and a residual's size.

use std::ops::Range as Rows;
use std::slice::ChunksExact;

use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u32x16};

use super::bounds::Histogram;
use super::buckets::Buckets;
use super::range::Range;
use super::{CHUNK_ROWS, Limits, RUN_ROWS, STEP_ROWS, Screen, ScreenScratch, Suspect};
use crate::criterion::Residuals;
use crate::index::ColumnInfo;
use crate::util::lanes::{self, Floats, LANES, Words, members};
use crate::{Result, memory, parallel};

/// With more buckets, a plane no longer fits the first-level cache beside a chunk of rows.
const MOST_BUCKETS: usize = 192;
/// The fewest rows that are worth a thread of their own.
const SHARED_ROWS: usize = 2_048;
/// A node of more than one chunk sets its buckets by the ranks of this many rows.
const SAMPLED_ROWS: usize = 96;

/// The vectors that a bucket takes, over all the planes.
fn depth(residuals: &Residuals) -> usize {
    if residuals.runs.is_empty() { 4 * residuals.components.len() } else { residuals.runs.len() }
}

/// A deep histogram takes longer runs of rows, since each run clears it.
fn run_len(residuals: &Residuals) -> usize {
    (STEP_ROWS * 8 * depth(residuals)).max(RUN_ROWS)
}

/// The most additions that a term goes through, which bounds the rounding error of a sum.
pub fn additions(rows: usize, residuals: &Residuals) -> usize {
    let run = run_len(residuals);
    rows.min(run) + 2 * (rows / run) + rows.min(2 * MOST_BUCKETS)
}

/// Adds each row's amounts to its bucket in its plane. `offsets` locate the buckets in a plane.
#[inline(always)]
fn scatter_lanes<const N: usize, const M: usize>(
    cells: &mut [[f32; M]],
    offsets: ChunksExact<u32>,
    terms: impl Iterator<Item = (usize, [f32; M])>,
) {
    for (offsets, (plane, amounts)) in offsets.zip(terms) {
        let plane = &mut cells[plane..];
        for &offset in &offsets[..N] {
            let cell = &mut plane[offset as usize];
            *cell = std::array::from_fn(|at| cell[at] + amounts[at]);
        }
    }
}

/// [`scatter_lanes`], unrolled for at least this many `lanes`.
#[inline(never)]
fn scatter<const M: usize>(
    lanes: usize,
    sums: &mut [Floats],
    offsets: ChunksExact<u32>,
    terms: impl Iterator<Item = (usize, [f32; M])>,
) {
    let cells = bytemuck::cast_slice_mut::<_, f32>(sums).as_chunks_mut().0;
    match lanes {
        1 => scatter_lanes::<1, M>(cells, offsets, terms),
        2 => scatter_lanes::<2, M>(cells, offsets, terms),
        3 => scatter_lanes::<3, M>(cells, offsets, terms),
        4 => scatter_lanes::<4, M>(cells, offsets, terms),
        5 => scatter_lanes::<5, M>(cells, offsets, terms),
        6..=8 => scatter_lanes::<8, M>(cells, offsets, terms),
        9..=12 => scatter_lanes::<12, M>(cells, offsets, terms),
        _ => scatter_lanes::<LANES, M>(cells, offsets, terms),
    }
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, totals: &mut [Floats], terms: &[Floats]) {
    for (total, term) in totals.iter_mut().zip(terms) {
        *total = (total.load(simd) + term.load(simd)).into();
    }
}

/// The lanes that a row takes. With few columns, several rows share a vector. In a large node, each
/// of those has a histogram of its own, so that an addition need not wait for the one before it to
/// the same bucket.
fn stride(columns: &[&ColumnInfo]) -> usize {
    columns.len().next_power_of_two().max(4)
}

/// Adds up the histograms that lie side by side, `width` numbers apart, in every `block`.
#[inline(always)]
fn fold(sums: &mut [Floats], block: usize, width: usize) {
    for block in bytemuck::cast_slice_mut::<_, f32>(sums).chunks_exact_mut(block) {
        let (totals, others) = block.as_chunks_mut::<4>().0.split_at_mut(width / 4);
        for (index, other) in others.iter().enumerate() {
            let total = &mut totals[index & (width / 4 - 1)];
            *total = std::array::from_fn(|at| total[at] + other[at]);
        }
    }
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn histogram<S: Simd>(
        &mut self,
        simd: S,
        columns: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<u64> {
        let rows = self.ids.len();
        let (buckets, mut range);
        if rows <= CHUNK_ROWS {
            range = Range::empty(simd);
            let ranks = self.read_packed(columns, 0..rows, &mut scratch.rows, &mut range);
            let stride = stride(columns);
            range.fold(stride);
            if range.varying(columns) == 0 {
                return Ok(0);
            }
            // A row's lanes past its columns hold junk, which must not widen the buckets.
            let used = lanes::first(columns.len()) * (lanes::first(LANES) / lanes::first(stride));
            let high =
                mask32x16::from_bitmask(simd, used).select(range.high(), u32x16::splat(simd, 0));
            buckets = Buckets::new([range.low, high], self.wanted_buckets());
            let sums = memory::at_least(&mut scratch.sums, depth(self.residuals) * buckets.count)?;
            sums.fill(Floats::default());
            self.add_chunk(&buckets, [columns.len(), stride], 0..rows, ranks, sums);
        } else {
            buckets = Buckets::new(
                self.guess_range(simd, columns, &mut scratch.rows),
                self.wanted_buckets(),
            );
            range = self.add_all(simd, &buckets, columns, scratch)?;
        }
        let [first_single, all_single] = buckets.single_ranks([range.low, range.high()]);
        let (varying, with_missing) = (range.varying(columns), range.with_missing(columns));
        let (sums, suspects, count) = (&scratch.sums, &mut scratch.suspects, buckets.count);
        let bounded = memory::at_least(&mut scratch.buckets, count)?;
        for (part, own) in columns.chunks(S::f32s::LEN).enumerate() {
            let (limits, first) = (Limits::new(simd, self, own), part * S::f32s::LEN);
            let single_ranks = [
                S::mask32s::from_bitmask(simd, first_single >> first),
                S::mask32s::from_bitmask(simd, all_single >> first),
            ];
            let histogram =
                Histogram { residuals: self.residuals, sums, buckets: count, part, single_ranks };
            for (missing_left, lanes) in [(false, varying >> first), (true, with_missing >> first)]
            {
                if lanes & lanes::first(own.len()) == 0 {
                    continue;
                }
                let [best, highest] = histogram.bound(&limits, missing_left, bounded);
                self.raise_provisional_bound::<S>(best);
                for lane in members(lanes & highest.simd_ge(self.level).to_bitmask()) {
                    let seen = [range.low[first + lane], range.high()[first + lane]];
                    let lane_bounds = bounded.iter().map(|bucket| bucket.bound.0[lane % LANES]);
                    windows(lane_bounds, self.level, |window, bound| {
                        let [low, high] = buckets.ranks(first + lane, window);
                        let ranks = [low.max(seen[0]), high.min(seen[1])];
                        memory::push(suspects, Suspect::new(own[lane], ranks, missing_left, bound))
                    })?;
                }
            }
        }
        Ok(varying)
    }

    /// More buckets give tighter bounds, but for each component, bounding one costs as much as
    /// adding a few rows.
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
        let mut ends = [low.max(slack) - slack, (high + slack).min(last)];
        for (end, stride) in ends.iter_mut().zip([stride(columns); 2]) {
            let own = *end;
            *end = u32x16::from_fn(simd, |lane| own[lane & (stride - 1)]);
        }
        ends
    }

    /// Reads the node's `rows`, a [`stride`] apart, and widens the `range` to hold them.
    #[inline(always)]
    fn read_packed<'r, S: Simd>(
        &self,
        columns: &[&ColumnInfo],
        rows: Rows<usize>,
        ranks: &'r mut [Words],
        range: &mut Range<u32x16<S>>,
    ) -> &'r mut [Words] {
        let (stride, filled) = (stride(columns), rows.len() * stride(columns));
        self.table.ranks().read_rows(columns, self.ids, rows, stride, ranks);
        // The first row pads the last vector, so that junk cannot widen the range.
        let cells = bytemuck::cast_slice_mut::<_, u32>(ranks);
        (filled..filled.next_multiple_of(LANES))
            .for_each(|at| cells[at] = cells[at & (stride - 1)]);
        let ranks = &mut ranks[..filled.div_ceil(LANES)];
        for vector in &*ranks {
            range.include(vector.load(range.low.simd));
        }
        ranks
    }

    /// Adds the node's `rows` to the histogram. Their ranks in this many `lanes` lie `stride`
    /// apart.
    #[inline(always)]
    fn add_chunk<S: Simd>(
        &self,
        buckets: &Buckets<S>,
        [lanes, stride]: [usize; 2],
        rows: Rows<usize>,
        ranks: &mut [Words],
        sums: &mut [Floats],
    ) {
        let shared = if self.ids.len() > CHUNK_ROWS { LANES } else { stride };
        let lane_numbers = u32x16::from_fn(buckets.simd(), |lane| (lane & (shared - 1)) as u32);
        // The compiler keeps a copy in registers, where it would read the original for every row.
        let buckets = *buckets;
        for vector in &mut *ranks {
            *vector =
                ((buckets.of(vector.load(buckets.simd())) << LANES.ilog2()) + lane_numbers).into();
        }
        let (first, offsets) = (rows.start, bytemuck::cast_slice::<_, u32>(ranks));
        let offsets = |row: usize| offsets[(row - first) * stride..].chunks_exact(stride);
        let (runs, weights) = (&self.residuals.runs, self.residuals.weights());
        if runs.is_empty() {
            let plane = buckets.count * LANES;
            for component in 0..self.residuals.components.len() {
                let terms = weights[rows.clone()].iter().zip(self.residuals.of(component, first));
                let terms =
                    terms.map(|(&weight, it)| (plane * usize::from(it < 0.0), [weight, it.abs()]));
                scatter(lanes, &mut sums[4 * component * buckets.count..], offsets(first), terms);
            }
        }
        for (class, run) in self.residuals.runs_in(rows) {
            let terms = weights[run.clone()].iter().map(|&weight| (0, [weight]));
            scatter(lanes, &mut sums[class * buckets.count..], offsets(run.start), terms);
        }
    }

    /// Fills `scratch.sums` with the histogram of the node's rows in `stretch`.
    #[inline(always)]
    fn add_stretch<S: Simd>(
        &self,
        buckets: &Buckets<S>,
        columns: &[&ColumnInfo],
        stretch: Rows<usize>,
        scratch: &mut ScreenScratch,
    ) -> Result<Range<u32x16<S>>> {
        let (simd, len, run) =
            (buckets.simd(), depth(self.residuals) * buckets.count, run_len(self.residuals));
        let (totals, later) = memory::at_least(&mut scratch.sums, 2 * len)?.split_at_mut(len);
        let (ranks, mut range) =
            (memory::at_least(&mut scratch.rows, STEP_ROWS)?, Range::empty(simd));
        let stride = stride(columns);
        let step = STEP_ROWS * 8 / stride.max(8);
        for start in stretch.clone().step_by(run) {
            self.rules.control.check()?;
            let sums = if start == stretch.start { &mut *totals } else { &mut *later };
            sums.fill(Floats::default());
            for first in (start..stretch.end.min(start + run)).step_by(step) {
                let rows = first..stretch.end.min(first + step);
                let ranks = self.read_packed(columns, rows.clone(), ranks, &mut range);
                self.add_chunk(buckets, [columns.len(), stride], rows, ranks, sums);
            }
            if start > stretch.start {
                add_to(simd, totals, later);
            }
        }
        if stride < LANES {
            let cell = if self.residuals.runs.is_empty() { 2 } else { 1 };
            fold(totals, cell * LANES, cell * stride);
            range.fold(stride);
        }
        Ok(range)
    }

    /// Fills `scratch.sums` with the node's histogram. Threads share the rows of a large node.
    #[inline(always)]
    fn add_all<S: Simd>(
        &self,
        simd: S,
        buckets: &Buckets<S>,
        columns: &[&ColumnInfo],
        scratch: &mut ScreenScratch,
    ) -> Result<Range<u32x16<S>>> {
        let rows = self.ids.len();
        let len = rows.div_ceil((rows / SHARED_ROWS).clamp(1, self.rules.threads));
        let add = |stretch: Rows<usize>, scratch: &mut ScreenScratch| {
            simd.vectorize(
                #[inline(always)]
                || self.add_stretch(buckets, columns, stretch, scratch),
            )
        };
        if len >= rows {
            return add(0..rows, scratch);
        }
        let parts = parallel::map((0..rows).step_by(len).collect(), |start| {
            let mut part = ScreenScratch::default();
            Ok((add(start..rows.min(start + len), &mut part)?, part.sums))
        })?;
        let totals = memory::at_least(&mut scratch.sums, depth(self.residuals) * buckets.count)?;
        totals.fill(Floats::default());
        let mut range = Range::empty(simd);
        for (part_range, sums) in parts {
            range.join(part_range);
            add_to(simd, totals, &sums);
        }
        Ok(range)
    }
}

/// Calls `found` with the first and the last bucket of each window of `bounds` that reach `level`,
/// and its highest bound. Each window costs a pass over the node, so windows that lie close
/// together are merged.
#[inline(always)]
fn windows(
    bounds: impl ExactSizeIterator<Item = f32>,
    level: f32,
    mut found: impl FnMut([usize; 2], f32) -> Result<()>,
) -> Result<()> {
    let (bridged, mut open) = (1 + bounds.len() / 8, None::<([usize; 2], f32)>);
    for (at, bound) in bounds.enumerate().filter(|&(_, bound)| bound >= level) {
        open = Some(match open {
            Some(([first, last], highest)) if at <= last + bridged => {
                ([first, at], highest.max(bound))
            }
            _ => {
                open.map_or(Ok(()), |(window, highest)| found(window, highest))?;
                ([at, at], bound)
            }
        });
    }
    open.map_or(Ok(()), |(window, highest)| found(window, highest))
}
