//! The tree in a compact form that takes many rows to their leaves at once.

use super::cells::Cells;
use crate::memory::prefetch;
use crate::{Control, Node, Result, Rule, memory};

/// Rows in flight, with a bit each in a `u64`. Their steps are independent, so their cache misses
/// overlap.
const LANES: usize = 64;
/// How many levels the rows descend before those that have arrived make way for new ones.
const LEVELS_A_ROUND: usize = 4;
/// How long before its start a row is fetched.
const ROWS_AHEAD: usize = 32;
/// The cells that a cache line holds at least.
const CELLS_A_LINE: usize = 8;
/// Rows are fetched whole if the tree has a level for every so many of their columns.
const COLUMNS_A_LEVEL: usize = 4;

/// One node in 16 bytes.
#[derive(Debug, Clone, Copy)]
struct Step {
    /// NaN in a category split, which asks [`crate::Split::goes_left`] instead.
    threshold: f64,
    column: u32,
    /// The left child's slot, with the right child's next to it.
    left: u32,
}

impl Step {
    /// A leaf sends every value back to its own slot, so a row can take a step too many.
    fn leaf(slot: u32) -> Self {
        Self { threshold: f64::INFINITY, column: 0, left: slot }
    }
}

/// A row on its way down.
#[derive(Clone, Copy)]
struct Lane<F> {
    cell: F,
    /// Where its leaf is to be written.
    place: u32,
    slot: u32,
}

#[derive(Debug)]
pub(super) struct Router {
    steps: Vec<Step>,
    missing_right: Vec<bool>,
    /// The node in each slot.
    ids: Vec<u32>,
    /// How many columns of a row to fetch before it starts: all or none.
    fetched_columns: usize,
    pub(super) depth: usize,
}

impl Router {
    pub(super) fn new(nodes: &[Node], columns: usize) -> Result<Self> {
        let mut steps = memory::collect((0..nodes.len() as u32).map(Step::leaf))?;
        let mut missing_right = memory::filled(nodes.len(), false)?;
        let mut ids = memory::with_capacity(nodes.len())?;
        ids.push(0);
        let (mut open, mut depth) = (vec![(0, 0)], 0);
        while let Some((slot, level)) = open.pop() {
            depth = depth.max(level);
            let node = &nodes[ids[slot] as usize];
            let Some(split) = &node.split else { continue };
            let left = ids.len();
            let threshold = match split.rule {
                Rule::Threshold { threshold, .. } => threshold,
                Rule::Levels { .. } => f64::NAN,
            };
            steps[slot] = Step { threshold, column: split.feature, left: left as u32 };
            missing_right[slot] = !split.goes_left(f64::NAN);
            ids.extend(node.children);
            memory::reserve(&mut open, 2)?;
            // The busier child is laid out next, so the common paths share cache lines.
            let [left_rows, right_rows] = node.children.map(|child| nodes[child as usize].n_rows);
            let busier = usize::from(right_rows > left_rows);
            open.extend([(left + 1 - busier, level + 1), (left + busier, level + 1)]);
        }
        let fetched_columns = if columns <= depth * COLUMNS_A_LEVEL { columns } else { 0 };
        Ok(Self { steps, missing_right, ids, fetched_columns, depth })
    }

    #[inline]
    fn is_leaf(&self, slot: u32) -> bool {
        self.steps[slot as usize].left == slot
    }

    /// Routes a gap or a level, out of line so that the loop over thresholds stays short.
    #[cold]
    #[inline(never)]
    fn unordered_goes_right(&self, nodes: &[Node], slot: usize, value: f64) -> bool {
        if value.is_nan() {
            return self.missing_right[slot];
        }
        nodes[self.ids[slot] as usize].split.as_ref().is_some_and(|split| !split.goes_left(value))
    }

    /// The opposite of [`crate::Split::goes_left`], from the compact form.
    #[inline(always)]
    fn goes_right(&self, nodes: &[Node], slot: u32, cell: &impl Fn(usize) -> f64) -> bool {
        let step = &self.steps[slot as usize];
        let value = cell(step.column as usize);
        if value.is_nan() || step.threshold.is_nan() {
            return self.unordered_goes_right(nodes, slot as usize, value);
        }
        value > step.threshold
    }

    /// The leaf of one row, whose `cell` gives a column's value.
    #[inline]
    pub(super) fn leaf(&self, nodes: &[Node], cell: impl Fn(usize) -> f64) -> u32 {
        let mut slot = 0;
        while !self.is_leaf(slot) {
            let left = self.steps[slot as usize].left;
            // A lone row has no others to hide its wait. A real branch, which `black_box` keeps,
            // lets the processor guess the side and go on.
            slot = if self.goes_right(nodes, slot, &cell) {
                std::hint::black_box(());
                left + 1
            } else {
                left
            };
        }
        self.ids[slot as usize]
    }

    /// Fills `leaves`, which is not empty, with those of as many rows from row `first` on.
    #[inline(never)]
    pub(super) fn leaves(
        &self,
        nodes: &[Node],
        cells: impl Cells,
        first: usize,
        leaves: &mut [u32],
        control: &Control,
    ) -> Result<()> {
        let start = |place| Lane { cell: cells.row(first + place), place: place as u32, slot: 0 };
        let mut in_flight = leaves.len().min(LANES);
        let mut lanes: [_; LANES] = std::array::from_fn(|lane| start(lane.min(in_flight - 1)));
        let mut waiting = in_flight..leaves.len();
        while in_flight > 0 {
            control.check()?;
            for _ in 0..self.depth.min(LEVELS_A_ROUND) {
                for lane in &mut lanes[..in_flight] {
                    let left = self.steps[lane.slot as usize].left;
                    lane.slot = left + u32::from(self.goes_right(nodes, lane.slot, &lane.cell));
                    prefetch(self.steps.as_ptr().wrapping_add(lane.slot as usize));
                }
            }
            // The last lane has the lowest bit, so none that has arrived is moved into a gap.
            let last = in_flight - 1;
            let mut arrived = (lanes[..in_flight].iter())
                .fold(0_u64, |bits, lane| bits << 1 | u64::from(self.is_leaf(lane.slot)));
            while arrived != 0 {
                let lane = last - arrived.trailing_zeros() as usize;
                arrived &= arrived - 1;
                leaves[lanes[lane].place as usize] = lanes[lane].slot;
                if let Some(place) = waiting.next() {
                    lanes[lane] = start(place);
                    self.fetch(cells, first + place + ROWS_AHEAD);
                } else {
                    in_flight -= 1;
                    lanes[lane] = lanes[in_flight];
                }
            }
        }
        leaves.iter_mut().for_each(|slot| *slot = self.ids[*slot as usize]);
        Ok(())
    }

    /// Diagonals touch every cache line, whether rows or columns are contiguous.
    #[inline(always)]
    fn fetch(&self, cells: impl Cells, row: usize) {
        for column in (row % CELLS_A_LINE..self.fetched_columns).step_by(CELLS_A_LINE) {
            cells.expect(row, column);
        }
    }
}
