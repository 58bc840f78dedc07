//! The tree in a compact form that takes many rows to their leaves at once.
//!
//! Values and thresholds are compared in single precision. Rounding never reverses an order, so
//! that comparison is exact unless the two round to the same float. Those rare cases, missing
//! values and category splits go to the routing rule itself.

use std::sync::Arc;

use super::cells::Cells;
use super::nodes::{LEAF, Nodes};
use crate::{Control, Result, Rule, Table, Tree, memory};

/// Descents that go on together, a level at a time. Their steps are independent, so their cache
/// misses overlap. A byte numbers them.
const LANES: usize = 256;
/// The cells that a cache line holds at least.
const CELLS_A_LINE: usize = 8;
/// Rows are prefetched whole if the tree has a level for every so many of their columns.
const COLUMNS_A_LEVEL: usize = 4;

/// Where a row stands: a position among the splits, or `LEAF` plus the number of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position(u32);

impl Position {
    /// The node, if it is a leaf.
    #[inline(always)]
    pub fn leaf(self) -> Option<usize> {
        (self.0 & LEAF != 0).then_some((self.0 & !LEAF) as usize)
    }
}

/// One split. Leaves take no room.
#[derive(Debug, Clone, Copy)]
#[repr(align(16))]
struct Step {
    /// NaN in a category split.
    threshold: f32,
    column: u32,
    children: [Position; 2],
}

#[derive(Debug)]
pub(crate) struct Router {
    steps: Vec<Step>,
    nodes: Arc<Nodes>,
    /// Each category split's position among the category splits. Empty if the tree has none.
    level_sets: Vec<u32>,
    /// How many columns of a row to prefetch: all or none.
    prefetched_columns: usize,
    pub root: Position,
    pub depth: usize,
}

impl Router {
    pub(super) fn new(tree: &Tree) -> Result<Self> {
        let nodes = Arc::clone(&tree.nodes);
        let position =
            |node| Position(nodes.split_index(node).map_or(LEAF | node as u32, |at| at as u32));
        let mut steps = memory::with_capacity(nodes.n_splits())?;
        let mut level_sets =
            memory::filled(if nodes.has_level_sets() { nodes.n_splits() } else { 0 }, 0)?;
        let (mut depths, mut sets) = (memory::filled(nodes.len(), 0_u32)?, 0);
        for (index, (node, children)) in tree.splits().enumerate() {
            let split = nodes.split(index);
            let threshold = match split.rule {
                Rule::Threshold { threshold, .. } => threshold as f32,
                Rule::Levels { .. } => {
                    level_sets[index] = sets;
                    sets += 1;
                    f32::NAN
                }
            };
            steps.push(Step { threshold, column: split.feature, children: children.map(position) });
            children.into_iter().for_each(|child| depths[child] = depths[node] + 1);
        }
        let (depth, columns) = (depths.into_iter().max().unwrap_or(0) as usize, tree.n_features());
        let prefetched_columns = if columns <= depth * COLUMNS_A_LEVEL { columns } else { 0 };
        Ok(Self { steps, root: position(0), nodes, level_sets, prefetched_columns, depth })
    }

    /// What single precision cannot decide, out of line so that the usual loop stays short.
    #[cold]
    #[inline(never)]
    fn exactly_goes_left(&self, at: usize, value: f64) -> bool {
        let missing_left = self.nodes.missing_left(at);
        if value.is_nan() {
            missing_left
        } else if self.steps[at].threshold.is_nan() {
            self.nodes.level_rule(self.level_sets[at] as usize).goes_left(value, missing_left)
        } else {
            self.nodes.split(at).goes_left(value)
        }
    }

    /// The column that a split tests.
    #[inline(always)]
    pub fn column(&self, at: Position) -> usize {
        self.steps[at.0 as usize].column as usize
    }

    /// The child of a split that a row goes to.
    #[inline(always)]
    pub fn child(&self, at: Position, cells: impl Cells, row: usize) -> Position {
        let step = &self.steps[at.0 as usize];
        let (column, threshold) = (step.column as usize, step.threshold);
        let value = cells.rounded(row, column);
        let mut right = value > threshold;
        if !(right | (value < threshold)) {
            right = !self.exactly_goes_left(at.0 as usize, cells.get(row, column));
        }
        step.children[usize::from(right)]
    }

    /// The leaf that one row reaches from `at`. `cell` gives a column's value.
    #[inline]
    pub fn leaf(&self, mut at: Position, cell: impl Fn(usize) -> f64) -> usize {
        loop {
            if let Some(leaf) = at.leaf() {
                return leaf;
            }
            let step = &self.steps[at.0 as usize];
            let value = cell(step.column as usize);
            // A lone row has no others to hide its wait. Real branches, which `black_box` keeps,
            // let the processor guess the side and go on.
            at = if (value as f32) < step.threshold {
                std::hint::black_box(());
                step.children[0]
            } else if value as f32 > step.threshold {
                step.children[1]
            } else {
                step.children[usize::from(!self.exactly_goes_left(at.0 as usize, value))]
            };
        }
    }

    /// Fills `leaves` with the leaf that one row reaches in each tree.
    pub fn leaves_of_row(routers: &[&Self], row: &[f64], leaves: &mut [u32]) -> Result<()> {
        for (routers, leaves) in routers.chunks(LANES).zip(leaves.chunks_mut(LANES)) {
            let child = |lane: usize, at| routers[lane].child(at, row, 0);
            descend(leaves, |lane| routers[lane].root, child, &Control::default())?;
        }
        Ok(())
    }

    /// Fills `leaves` with those of as many rows of the table, from row `first` on. A row whose
    /// entry of `skipped` is not 0 is given node 0.
    pub fn table_leaves(
        &self,
        table: &Table,
        (first, skipped): (usize, &[u8]),
        leaves: &mut [u32],
        control: &Control,
    ) -> Result<()> {
        let rows = (first, skipped);
        match table {
            Table::F32(matrix) => self.leaves(*matrix, rows, leaves, control),
            Table::F64(matrix) => self.leaves(*matrix, rows, leaves, control),
            Table::Columns(all) => self.leaves(&all[..], rows, leaves, control),
            Table::Sparse(matrix) => self.leaves(matrix, rows, leaves, control),
        }
    }

    /// [`Router::table_leaves`] for one way of storing cells.
    #[inline(never)]
    pub fn leaves<C: Cells>(
        &self,
        cells: C,
        (first, skipped): (usize, &[u8]),
        leaves: &mut [u32],
        control: &Control,
    ) -> Result<()> {
        for (leaves, first) in leaves.chunks_mut(LANES).zip((first..).step_by(LANES)) {
            if C::PREFETCHES {
                (first + LANES..first + 2 * LANES).for_each(|row| self.prefetch(cells, row));
            }
            let start = |lane| match skipped.get(first + lane) {
                None | Some(0) => self.root,
                Some(_) => Position(LEAF),
            };
            descend(leaves, start, |lane, at| self.child(at, cells, first + lane), control)?;
        }
        Ok(())
    }

    /// Diagonals touch every cache line, whether rows or columns are contiguous.
    #[inline(always)]
    fn prefetch(&self, cells: impl Cells, row: usize) {
        for column in (row % CELLS_A_LINE..self.prefetched_columns).step_by(CELLS_A_LINE) {
            cells.prefetch(row, column);
        }
    }
}

/// Takes each of up to [`LANES`] lanes from its `start` to a leaf, a level at a time.
#[inline(always)]
fn descend(
    leaves: &mut [u32],
    start: impl Fn(usize) -> Position,
    child: impl Fn(usize, Position) -> Position,
    control: &Control,
) -> Result<()> {
    let (mut reached, mut moving, mut count) = ([Position(LEAF); LANES], [0_u8; LANES], 0);
    // Lanes that are still on their way gather at the front of `moving`, without a branch.
    for (lane, at) in reached.iter_mut().enumerate().take(leaves.len()) {
        (*at, moving[count % LANES]) = (start(lane), lane as u8);
        count += usize::from(at.leaf().is_none());
    }
    while count > 0 {
        control.check()?;
        let mut kept = 0;
        for place in 0..count.min(LANES) {
            let lane = usize::from(moving[place]);
            let at = child(lane, reached[lane]);
            (reached[lane], moving[kept % LANES]) = (at, lane as u8);
            kept += usize::from(at.leaf().is_none());
        }
        count = kept;
    }
    leaves.iter_mut().zip(&reached).for_each(|(leaf, at)| *leaf = at.0 & !LEAF);
    Ok(())
}
