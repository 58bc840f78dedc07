//! A tree in eight bytes a node, and the loop that takes many rows through it.
//!
//! Cells and thresholds are compared in single precision. Rounding never reverses an order, so
//! that comparison is exact unless the two round to the same float. Those rare ties are left to
//! the caller, and so are the few splits that do not fit in a step.

use std::cell::Cell;
use std::hint::select_unpredictable;

use super::level_bits::LevelBits;
use crate::{Control, Result, memory};

/// Rows that descend together. Their steps are independent, so the processor overlaps them.
const LANES: usize = 12;
/// The steps that every lane takes before those that have arrived are given new rows.
const ROUND: usize = 8;
/// The quick step gives way to the full one once it fails more often than this in a round.
const FAILURES_A_ROUND: usize = 14;
/// How many rows ahead the cells are prefetched.
const PREFETCHED_ROWS: usize = 2 * LANES;
const CELLS_A_CACHE_LINE: usize = 16;
/// The most bits of [`PackedStep::fields`] that hold the column.
const MOST_COLUMN_BITS: u32 = 24;
/// A NaN, whose low bits are spare.
const NAN_BITS: u32 = 0x7fc0_0000;

/// Repeats a block for each of the [`LANES`]. A loop would keep them in memory, not in registers.
macro_rules! each_lane {
    ($lane:ident, $body:block) => { each_lane!($lane, $body, 0 1 2 3 4 5 6 7 8 9 10 11) };
    ($lane:ident, $body:block, $($number:literal)+) => { $({ let $lane = $number; $body })+ };
}

/// What a row does at one node.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    /// A leaf has -inf, which sends rows right. A category split has a NaN, whose spare bits hold
    /// the number of its set of levels. They are 0 in a split that the step cannot decide.
    pub threshold: f32,
    pub column: usize,
    pub missing_left: bool,
    /// How far after the node its right child is. A leaf has 0, so a row that has arrived stays.
    pub distance: usize,
}

impl Step {
    /// The position that a cell leads to from this step's, if it is on one side of a threshold.
    #[inline(always)]
    pub fn quick_child(self, at: usize, cell: f32) -> Option<usize> {
        let right = cell > self.threshold;
        let child = at + select_unpredictable(right, self.distance, 1);
        (right | (cell < self.threshold)).then_some(child)
    }
}

#[derive(Debug, Clone, Copy)]
#[repr(align(8))]
struct PackedStep {
    threshold: f32,
    /// From the low bits up: the column, whether missing values go left, and the distance.
    fields: u32,
}

impl PackedStep {
    #[inline(always)]
    fn unpack(self, column_bits: u32) -> Step {
        Step {
            threshold: self.threshold,
            column: (self.fields & ((1 << column_bits) - 1)) as usize,
            missing_left: (self.fields >> column_bits) & 1 != 0,
            distance: (self.fields >> (column_bits + 1)) as usize,
        }
    }
}

/// A step for each node. They are in preorder, so a left child comes next after its parent.
#[derive(Debug)]
pub(super) struct Steps {
    steps: Vec<PackedStep>,
    levels: LevelBits,
    columns: usize,
    column_bits: u32,
}

impl Steps {
    /// Steps for a tree of this many `nodes` and `columns`. Each starts as a leaf.
    pub fn new(nodes: usize, columns: usize) -> Result<Self> {
        let steps = memory::filled(nodes, PackedStep { threshold: f32::NEG_INFINITY, fields: 0 })?;
        let column_bits = columns.next_power_of_two().ilog2().min(MOST_COLUMN_BITS);
        Ok(Self { steps, levels: LevelBits::new(), columns, column_bits })
    }

    /// Whether the split's distance or column did not fit, so that its step says nothing of it.
    #[inline]
    pub fn is_oversized(&self, step: Step) -> bool {
        step.distance >= self.most_distance() || step.column >> self.column_bits != 0
    }

    #[inline]
    fn most_distance(&self) -> usize {
        (u32::MAX >> (self.column_bits + 1)) as usize
    }

    /// The threshold for a category split, given the levels that go away from missing values.
    pub fn level_threshold(&mut self, codes: &[u32]) -> Result<f32> {
        Ok(f32::from_bits(NAN_BITS | self.levels.add(codes)?.unwrap_or(0)))
    }

    /// Makes a node a split. Parents must be set before their children.
    #[inline]
    pub fn set(&mut self, at: usize, mut step: Step) {
        let children = [at + 1, at + step.distance];
        if self.is_oversized(step) {
            step = Step {
                threshold: f32::from_bits(NAN_BITS),
                column: 0,
                distance: self.most_distance(),
                ..step
            };
        }
        // A leaf reads its parent's column again, since that cell is in the cache.
        children.iter().for_each(|&child| self.steps[child].fields = step.column as u32);
        let high = (step.distance << 1) | usize::from(step.missing_left);
        let fields = ((high << self.column_bits) | step.column) as u32;
        self.steps[at] = PackedStep { threshold: step.threshold, fields };
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Step {
        self.steps[at].unpack(self.column_bits)
    }

    /// [`Step::quick_child`] for missing values and categories too, which takes four times as long.
    #[inline(always)]
    pub fn full_child(&self, step: Step, at: usize, cell: f32) -> Option<usize> {
        let set = (step.threshold.to_bits() as i32).max(NAN_BITS as i32) as u32 - NAN_BITS;
        let right = select_unpredictable(
            (set != 0) | cell.is_nan(),
            self.levels.contains(set, cell) == step.missing_left,
            cell > step.threshold,
        );
        let undecided = (step.threshold.to_bits() == NAN_BITS) | (cell == step.threshold);
        (!undecided).then_some(at + select_unpredictable(right, step.distance, 1))
    }

    /// Fills `leaves` with the position of the leaf that each of the `rows` of `cells` reaches.
    /// `exact_child` is given a position and a row wherever a step does not decide.
    pub fn descend(
        &self,
        cells: &[f32],
        rows: &[u32],
        leaves: &mut [u32],
        exact_child: &dyn Fn(usize, usize) -> usize,
        control: &Control,
    ) -> Result<()> {
        let done = self.descend_in_lanes::<true>(cells, rows, leaves, exact_child, control)?;
        let (rows, leaves) = (&rows[done..], &mut leaves[done..]);
        self.descend_in_lanes::<false>(cells, rows, leaves, exact_child, control).map(drop)
    }

    /// Returns how many of the first rows are done: all, unless `QUICK` steps fail too often.
    ///
    /// No other branch depends on the rows, since a mispredicted one costs as much as ten steps.
    #[inline(never)]
    fn descend_in_lanes<const QUICK: bool>(
        &self,
        cells: &[f32],
        rows: &[u32],
        leaves: &mut [u32],
        exact_child: &dyn Fn(usize, usize) -> usize,
        control: &Control,
    ) -> Result<usize> {
        let (steps, columns, bits) = (&self.steps[..], self.columns, self.column_bits);
        let Some(last) = rows.len().checked_sub(1) else { return Ok(0) };
        // For each lane: its place among the rows, that row's cells, and its position in the tree.
        let (mut places, mut own, mut positions) = ([0; LANES], [cells; LANES], [0; LANES]);
        each_lane!(lane, { places[lane] = last.min(lane) });
        let (mut next, mut busy) = (LANES, true);
        let failures_left = Cell::new(FAILURES_A_ROUND);
        let exact = |at, place: usize| {
            failures_left.set(failures_left.get().saturating_sub(1));
            exact_child(at, rows[place] as usize)
        };
        while std::mem::take(&mut busy) {
            control.check()?;
            if QUICK && failures_left.get() == 0 {
                return Ok(places.into_iter().fold(last, usize::min));
            }
            failures_left.set(failures_left.get() + FAILURES_A_ROUND);
            let ahead = (rows[next.min(last)] as usize + PREFETCHED_ROWS) * columns;
            each_lane!(lane, {
                own[lane] = &cells[rows[places[lane]] as usize * columns..][..columns];
                memory::prefetch(cells.as_ptr().wrapping_add(ahead + lane * CELLS_A_CACHE_LINE));
            });
            for _ in 0..ROUND {
                each_lane!(lane, {
                    let (at, place, exact) = (positions[lane], &places[lane], &exact);
                    let step = steps[at].unpack(bits);
                    let cell = own[lane][step.column];
                    let child = if QUICK {
                        step.quick_child(at, cell)
                    } else {
                        self.full_child(step, at, cell)
                    };
                    positions[lane] = match child {
                        Some(child) => child,
                        None => rarely(move || exact(at, *place)),
                    };
                });
            }
            each_lane!(lane, {
                let at = positions[lane];
                let arrived = steps[at].unpack(bits).distance == 0;
                let restarts = arrived & (next <= last);
                leaves[places[lane]] = at as u32;
                positions[lane] = select_unpredictable(restarts, 0, at);
                places[lane] = select_unpredictable(restarts, next, places[lane]);
                next += usize::from(restarts);
                busy |= restarts | !arrived;
            });
        }
        Ok(rows.len())
    }
}

/// Runs a rare job out of line, so that its code does not slow the loop that calls it.
#[cold]
#[inline(never)]
fn rarely<T>(job: impl FnOnce() -> T) -> T {
    job()
}
