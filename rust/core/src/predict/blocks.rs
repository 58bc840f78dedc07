//! Sharing a table's rows among threads in blocks, and taking a block through a tree.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Zeroable;

use super::rounding;
use crate::memory::zeroed;
use crate::{Control, Major, Result, Table, Tree, memory, parallel};

/// A block of this size stays in the second-level cache, beside a tree.
const LEAST_BLOCK_BYTES: usize = 1 << 17;
/// This bounds each thread's working memory.
const MOST_BLOCK_BYTES: usize = 1 << 23;
/// The fewest rows that are worth a block of their own.
const LEAST_BLOCK_ROWS: usize = 64;
/// Copying this many cells takes about as long as the copy saves on one step down a tree.
const CELLS_A_STEP: usize = 8;
/// Spreading this many of a sparse row's cells takes about as long as searching it for one.
const CELLS_A_SEARCH: usize = 8;
/// Wider sparse rows are mostly zeros, which are not worth a copy.
const MOST_COPIED_SPARSE_COLUMNS: usize = 1 << 10;
/// This bounds the memory of a row that is spread.
const MOST_SPREAD_COLUMNS: usize = 1 << 22;

/// Consecutive rows of a table, which one task takes through the trees.
pub(crate) struct Block<'a> {
    pub table: &'a Table<'a>,
    pub range: Range<usize>,
    /// The rows in single precision, unless too few of their cells will be read.
    pub rounded: Option<&'a [f32]>,
    /// One row of a sparse table at a time, with its zeros. All are zero between rows.
    spread: RefCell<Vec<f64>>,
    pub control: &'a Control,
}

impl Block<'_> {
    /// Each row's number within the block.
    pub fn all_rows(&self) -> Result<Vec<u32>> {
        memory::collect(0..self.range.len() as u32)
    }

    /// The leaf of each of some rows, which are numbered within the block.
    pub fn leaves(&self, tree: &Tree, rows: &[u32]) -> Result<Vec<u32>> {
        let (router, mut leaves) = (tree.router()?, zeroed(rows.len(), 1)?);
        let (table, first) = (self.table, self.range.start);
        let exact = move |row: usize, column| table.get(first + row, column);
        if let Some(rounded) = self.rounded {
            router.leaves(rounded, exact, rows, &mut leaves, self.control)?;
        } else if !self.spread_rows(rows, router.mean_depth, |place, cells| {
            leaves[place] = router.leaf(0, |column| cells[column]) as u32;
        })? {
            for (leaf, &row) in leaves.iter_mut().zip(rows) {
                self.control.check()?;
                *leaf = router.leaf(0, |column| exact(row as usize, column)) as u32;
            }
        }
        Ok(leaves)
    }

    /// Calls `each` with the place of each of the `rows` of a wide sparse table, and all its cells.
    /// It returns false instead for any other table, or if that does not pay for this many `steps`.
    pub fn spread_rows(
        &self,
        rows: &[u32],
        steps: usize,
        mut each: impl FnMut(usize, &[f64]),
    ) -> Result<bool> {
        let (Table::Sparse(matrix), None) = (self.table, self.rounded) else { return Ok(false) };
        let (first, columns) = (self.range.start, self.table.shape()?.1);
        if matrix.major() != Major::Rows
            || columns > MOST_SPREAD_COLUMNS
            || steps.saturating_mul(CELLS_A_SEARCH) < matrix.line(first).len()
        {
            return Ok(false);
        }
        let mut spread = self.spread.borrow_mut();
        if spread.is_empty() {
            *spread = zeroed(columns, 1)?;
        }
        for (place, &row) in rows.iter().enumerate() {
            self.control.check()?;
            let cells = || matrix.line(first + row as usize);
            cells().for_each(|(column, value)| spread[column] = value);
            each(place, &spread);
            cells().for_each(|(column, _)| spread[column] = 0.0);
        }
        Ok(true)
    }
}

/// How many of the `rows` go in a block, if each takes this many bytes.
fn block_rows(trees: &[Tree], rows: usize, row_bytes: usize) -> usize {
    // A forest's trees push each other out of the cache, so each is fetched anew for every block.
    // That costs little once a block has about as many rows as a tree has nodes.
    let nodes = trees[1..].iter().map(Tree::node_count).max().unwrap_or(0);
    // Wide rows would then be fetched anew for every tree, which is worse if the forest is small.
    let most = trees.iter().map(|tree| 16 * tree.node_count()).sum::<usize>().min(MOST_BLOCK_BYTES);
    let bytes = nodes.saturating_mul(row_bytes).min(most).max(LEAST_BLOCK_BYTES);
    let blocks = rows.div_ceil(bytes.div_ceil(row_bytes)).max(1);
    rows.div_ceil(blocks.next_multiple_of(parallel::threads())).max(LEAST_BLOCK_ROWS)
}

/// `width` items for each row, which start as zeros and are written a block at a time.
pub(crate) fn map_blocks<T: Zeroable + Send>(
    trees: &[Tree],
    table: &Table,
    control: &Control,
    width: usize,
    write: impl Fn(&Block, &mut [T]) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let (rows, columns) = (trees[0].count_rows(table)?, trees[0].n_features());
    let mut output = zeroed(rows, width)?;
    // This builds the routers, which every thread would otherwise do at the same time.
    let depths = parallel::map(trees.iter().collect(), |tree| Ok(tree.router()?.mean_depth))?;
    let copies = columns <= CELLS_A_STEP.saturating_mul(depths.into_iter().sum())
        && columns * size_of::<f32>() <= MOST_BLOCK_BYTES / LEAST_BLOCK_ROWS
        && (columns <= MOST_COPIED_SPARSE_COLUMNS || !matches!(table, Table::Sparse(_)));
    let row_bytes = size_of::<f32>() * (2 + columns * usize::from(copies))
        + size_of::<f64>() * trees[0].value_width();
    let block_rows = block_rows(trees, rows, row_bytes);
    let tasks = output.chunks_mut(block_rows.saturating_mul(width)).enumerate();
    parallel::map(memory::collect(tasks)?, |(task, output)| {
        let (first, count) = (task * block_rows, output.len() / width);
        let (range, mut copy) = (first..first + count, None);
        let in_place = rounding::in_place(table, range.clone());
        if copies && in_place.is_none() {
            copy = Some(rounding::copy(table, range.clone(), columns)?);
        }
        let (rounded, spread) = (in_place.or(copy.as_deref()), RefCell::default());
        write(&Block { table, range, rounded, spread, control }, output)
    })?;
    Ok(output)
}
