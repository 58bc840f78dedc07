//! Sharing a table's rows among threads in blocks, and taking a block through a tree.

use std::ops::Range;

use bytemuck::Zeroable;

use super::rounding;
use crate::memory::zeroed;
use crate::{Control, Result, Table, Tree, memory, parallel};

/// A block of this size stays in the second-level cache, beside a tree.
const LEAST_BLOCK_BYTES: usize = 1 << 17;
/// This bounds each thread's working memory.
const MOST_BLOCK_BYTES: usize = 1 << 23;
/// The fewest rows that are worth a block of their own.
const LEAST_BLOCK_ROWS: usize = 64;
/// Copying this many cells takes about as long as the copy saves on one step down a tree.
const CELLS_A_STEP: usize = 8;

/// Consecutive rows of a table, which one task takes through the trees.
pub(crate) struct Block<'a> {
    pub table: &'a Table<'a>,
    pub range: Range<usize>,
    /// The rows in single precision, unless too few of their cells will be read.
    rounded: Option<&'a [f32]>,
    control: &'a Control,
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
        match self.rounded {
            Some(rounded) => router.leaves(rounded, exact, rows, &mut leaves, self.control)?,
            None => {
                for (leaf, &row) in leaves.iter_mut().zip(rows) {
                    self.control.check()?;
                    *leaf = router.leaf(0, |column| exact(row as usize, column)) as u32;
                }
            }
        }
        Ok(leaves)
    }
}

/// How many of the `rows` go in a block, if each takes this many bytes.
fn block_rows(trees: &[Tree], rows: usize, row_bytes: usize) -> usize {
    // A forest's trees push each other out of the cache, so each is fetched anew for every block.
    // That costs little once a block has about as many rows as a tree has nodes.
    let nodes = trees[1..].iter().map(Tree::node_count).max().unwrap_or(0);
    let bytes = nodes.saturating_mul(row_bytes).clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES);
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
        && columns * size_of::<f32>() <= MOST_BLOCK_BYTES / LEAST_BLOCK_ROWS;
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
        write(&Block { table, range, rounded: in_place.or(copy.as_deref()), control }, output)
    })?;
    Ok(output)
}
