//! The tree in a compact form that takes many rows to their leaves at once.
//!
//! Values and thresholds are compared in single precision. Rounding never reverses an order, so
//! that comparison is exact unless the two round to the same float. Those rare cases, missing
//! values and category splits go to the routing rule itself.

use super::cells::Cells;
use super::nodes::{LEAF, Nodes};
use crate::{Control, Result, Rule, Table, Tree, memory};

/// Rows that descend together, a level at a time. Their steps are independent, so their cache
/// misses overlap. A byte numbers them.
const BATCH: usize = 256;
/// The cells that a cache line holds at least.
const CELLS_A_LINE: usize = 8;
/// Rows are prefetched whole if the tree has a level for every so many of their columns.
const COLUMNS_A_LEVEL: usize = 4;

/// One split. Leaves take no room.
#[derive(Debug, Clone, Copy)]
#[repr(align(16))]
struct Step {
    /// NaN in a category split.
    threshold: f32,
    column: u32,
    /// Each is a position among the splits, or `LEAF` plus the number of a node.
    children: [u32; 2],
}

#[derive(Debug)]
pub(crate) struct Router {
    steps: Vec<Step>,
    root: u32,
    /// Each category split's position among the category splits. Empty if the tree has none.
    level_sets: Vec<u32>,
    /// How many columns of a row to prefetch: all or none.
    prefetched_columns: usize,
    pub depth: usize,
}

impl Router {
    pub(super) fn new(tree: &Tree) -> Result<Self> {
        let nodes = tree.nodes();
        let address = |node| nodes.split_index(node).map_or(LEAF | node as u32, |at| at as u32);
        let mut steps = memory::with_capacity(nodes.n_splits())?;
        let mut level_sets =
            memory::filled(usize::from(nodes.has_level_sets()) * nodes.n_splits(), 0)?;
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
            steps.push(Step { threshold, column: split.feature, children: children.map(address) });
            children.into_iter().for_each(|child| depths[child] = depths[node] + 1);
        }
        let (depth, columns) = (depths.into_iter().max().unwrap_or(0) as usize, tree.n_features());
        let prefetched_columns = if columns <= depth * COLUMNS_A_LEVEL { columns } else { 0 };
        Ok(Self { steps, root: address(0), level_sets, prefetched_columns, depth })
    }

    /// What single precision cannot decide, out of line so that the usual loop stays short.
    #[cold]
    #[inline(never)]
    fn exactly_goes_left(&self, nodes: &Nodes, at: usize, value: f64) -> bool {
        if value.is_nan() {
            nodes.missing_left(at)
        } else if self.steps[at].threshold.is_nan() {
            nodes.level_rule(self.level_sets[at] as usize).goes_left(value, nodes.missing_left(at))
        } else {
            nodes.split(at).goes_left(value)
        }
    }

    /// The child of the split `at` that a row goes to.
    #[inline(always)]
    fn step(&self, nodes: &Nodes, at: u32, cells: &impl Cells, row: usize) -> u32 {
        let step = &self.steps[at as usize];
        let value = cells.rounded(row, step.column as usize);
        let mut right = value > step.threshold;
        if !(right | (value < step.threshold)) {
            right =
                !self.exactly_goes_left(nodes, at as usize, cells.get(row, step.column as usize));
        }
        step.children[usize::from(right)]
    }

    /// The leaf of one row, whose `cell` gives a column's value.
    #[inline]
    pub fn leaf(&self, nodes: &Nodes, cell: impl Fn(usize) -> f64) -> usize {
        let mut at = self.root;
        while at & LEAF == 0 {
            let step = &self.steps[at as usize];
            let value = cell(step.column as usize);
            // A lone row has no others to hide its wait. Real branches, which `black_box` keeps,
            // let the processor guess the side and go on.
            at = if (value as f32) < step.threshold {
                std::hint::black_box(());
                step.children[0]
            } else if value as f32 > step.threshold {
                step.children[1]
            } else {
                step.children[usize::from(!self.exactly_goes_left(nodes, at as usize, value))]
            };
        }
        (at & !LEAF) as usize
    }

    /// Fills `leaves` with those of as many rows of the table, from row `first` on.
    pub fn leaves(
        &self,
        nodes: &Nodes,
        table: &Table,
        first: usize,
        leaves: &mut [u32],
        control: &Control,
    ) -> Result<()> {
        match table {
            Table::F32(matrix) => self.descend(nodes, *matrix, first, leaves, control),
            Table::F64(matrix) => self.descend(nodes, *matrix, first, leaves, control),
            Table::Columns(all) => self.descend(nodes, &all[..], first, leaves, control),
            Table::Sparse(matrix) => self.descend(nodes, *matrix, first, leaves, control),
        }
    }

    #[inline(never)]
    fn descend(
        &self,
        nodes: &Nodes,
        cells: impl Cells,
        first: usize,
        leaves: &mut [u32],
        control: &Control,
    ) -> Result<()> {
        for (leaves, first) in leaves.chunks_mut(BATCH).zip((first..).step_by(BATCH)) {
            let mut reached = [self.root; BATCH];
            let mut moving: [u8; BATCH] = std::array::from_fn(|lane| lane as u8);
            let mut count = if self.root & LEAF == 0 { leaves.len() } else { 0 };
            (first + BATCH..first + 2 * BATCH).for_each(|row| self.prefetch(&cells, row));
            while count > 0 {
                control.check()?;
                // Rows that are still on their way move to the front, without a branch.
                let mut kept = 0;
                for place in 0..count.min(BATCH) {
                    let lane = usize::from(moving[place]);
                    let child = self.step(nodes, reached[lane], &cells, first + lane);
                    reached[lane] = child;
                    moving[kept % BATCH] = lane as u8;
                    kept += usize::from(child & LEAF == 0);
                }
                count = kept;
            }
            leaves.iter_mut().zip(reached).for_each(|(leaf, reached)| *leaf = reached & !LEAF);
        }
        Ok(())
    }

    /// Diagonals touch every cache line, whether rows or columns are contiguous.
    #[inline(always)]
    fn prefetch(&self, cells: &impl Cells, row: usize) {
        for column in (row % CELLS_A_LINE..self.prefetched_columns).step_by(CELLS_A_LINE) {
            cells.prefetch(row, column);
        }
    }
}
