//! The table as the search reads it: ranks to route rows by, and quantile bins to sum them in.

use std::ops::Range;
use std::sync::Arc;

use crate::index::MISSING;
use crate::{Result, memory, parallel};

/// Which present values go left.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    /// Those of at most this rank.
    UpTo(u32),
    /// The levels that are marked, by rank.
    Levels(Arc<[bool]>),
}

/// A split, in terms of ranks.
#[derive(Debug, Clone, PartialEq)]
pub struct Cut {
    pub column: usize,
    pub test: Test,
    pub missing_left: bool,
    /// Its category penalty, in units of impurity.
    pub charge: f64,
}

impl Cut {
    /// The cut of the same column that sends every present value left, and the missing ones right.
    pub fn present_against_missing(&self) -> Self {
        let test = match &self.test {
            Test::UpTo(_) => Test::UpTo(MISSING),
            Test::Levels(marks) => Test::Levels(marks.iter().map(|_| true).collect()),
        };
        Self { test, missing_left: false, ..*self }
    }

    #[inline(always)]
    pub fn goes_left(&self, rank: u32) -> bool {
        match &self.test {
            _ if rank == MISSING => self.missing_left,
            Test::UpTo(last) => rank <= *last,
            Test::Levels(left) => left[rank as usize],
        }
    }
}

/// One column that varies.
pub struct Column {
    pub feature: u32,
    pub categorical: bool,
    /// Each row's rank among the distinct values, or [`MISSING`].
    pub ranks: Vec<u32>,
    /// The last rank in each bin. A category has a bin for each level.
    pub edges: Vec<u32>,
    pub has_missing: bool,
    /// Where its bins start in a histogram. That of the missing values comes after the others.
    first_bin: usize,
    /// A bin of so many rows that it is cheaper to find by subtraction.
    common_bin: Option<usize>,
    bin_of_rank: Vec<u32>,
}

impl Column {
    pub fn new(
        feature: u32,
        categorical: bool,
        ranks: Vec<u32>,
        distinct: usize,
        max_bins: usize,
    ) -> Result<Self> {
        let mut counts = memory::filled(distinct + 1, 0u32)?;
        ranks.iter().for_each(|&rank| counts[distinct.min(rank as usize)] += 1);
        let missing = counts.pop().unwrap_or(0) as usize;
        let max_bins = if categorical { distinct } else { max_bins };
        let (mut edges, mut sizes) = (Vec::new(), Vec::new());
        let (mut rows_left, mut size) = (ranks.len() - missing, 0);
        // Each bin takes its share of the rows that are left, so a common value wastes no bins.
        for (rank, count) in counts.iter_mut().enumerate() {
            size += std::mem::replace(count, edges.len() as u32) as usize;
            let bins_left = max_bins - edges.len();
            if size * bins_left >= rows_left || distinct - rank <= bins_left {
                memory::push(&mut edges, rank as u32)?;
                memory::push(&mut sizes, size)?;
                (rows_left, size) = (rows_left - size, 0);
            }
        }
        memory::push(&mut counts, edges.len() as u32)?;
        let common_bin =
            sizes.into_iter().chain([missing]).position(|size| 2 * size >= ranks.len());
        let has_missing = missing > 0;
        Ok(Self {
            feature,
            categorical,
            ranks,
            edges,
            has_missing,
            first_bin: 0,
            common_bin,
            bin_of_rank: counts,
        })
    }

    /// Its bins in a histogram.
    pub fn bins(&self) -> Range<usize> {
        self.first_bin..self.first_bin + self.edges.len() + usize::from(self.has_missing)
    }

    /// The cut that sends the bins `left` to the left, counting from this column's first.
    pub fn subset(&self, column: usize, left: impl Iterator<Item = usize>, charge: f64) -> Cut {
        let mut marks = vec![false; self.edges.len() + 1];
        left.for_each(|bin| marks[bin] = true);
        let missing_left = marks.pop().unwrap_or(false);
        Cut { column, test: Test::Levels(marks.into()), missing_left, charge }
    }

    /// The cut after a bin, counting from this column's first.
    pub fn threshold(&self, column: usize, bin: usize, missing_left: bool) -> Cut {
        Cut { column, test: Test::UpTo(self.edges[bin]), missing_left, charge: 0.0 }
    }
}

/// Rows are binned in blocks of this many, a task each.
const BLOCK_ROWS: usize = 2_048;

/// The columns, and each row's bins in them.
pub struct Bins {
    pub columns: Vec<Column>,
    /// How many bins there are in all.
    pub len: usize,
    /// Row `i` has the bins `cells[starts[i]..starts[i + 1]]`, leaving out the common ones.
    starts: Vec<usize>,
    cells: Vec<u32>,
}

impl Bins {
    pub fn new(mut columns: Vec<Column>, rows: usize) -> Result<Self> {
        let mut len = 0;
        for column in &mut columns {
            column.first_bin = len;
            len = column.bins().end;
        }
        let blocks = parallel::map((0..rows).step_by(BLOCK_ROWS).collect(), |first| {
            let block = first..rows.min(first + BLOCK_ROWS);
            let mut cells = memory::filled(block.len() * columns.len() + 1, 0)?;
            let (mut ends, mut end) = (memory::with_capacity(block.len())?, 0);
            for row in block {
                for column in &columns {
                    let rank = (column.ranks[row] as usize).min(column.bin_of_rank.len() - 1);
                    let bin = column.bin_of_rank[rank] as usize;
                    cells[end] = (column.first_bin + bin) as u32;
                    end += usize::from(Some(bin) != column.common_bin);
                }
                ends.push(end);
            }
            cells.truncate(end);
            cells.shrink_to_fit();
            Ok((cells, ends))
        })?;
        let mut cells = memory::with_capacity(blocks.iter().map(|block| block.0.len()).sum())?;
        let mut starts = memory::with_capacity(rows + 1)?;
        starts.push(0);
        for (own, ends) in blocks {
            starts.extend(ends.iter().map(|end| cells.len() + end));
            cells.extend(own);
        }
        columns.iter_mut().for_each(|column| column.bin_of_rank = Vec::new());
        Ok(Self { columns, len, starts, cells })
    }

    /// How many bins the average row is added to.
    pub fn cells_per_row(&self) -> f64 {
        self.cells.len() as f64 / (self.starts.len() - 1) as f64
    }

    /// Sums the `rows` in each bin. Each row gives `N` amounts, and which of a bin's sums each is
    /// added to. `totals` are the sums over all the rows.
    ///
    /// Amounts are whole numbers whose sums a double holds exactly, so their order does not matter.
    #[inline(always)]
    pub fn histogram<const N: usize>(
        &self,
        rows: impl Iterator<Item = (u32, [(usize, f64); N])>,
        totals: &[f64],
    ) -> Result<Vec<f64>> {
        let width = totals.len();
        let mut sums = memory::filled(self.len * width, 0.0)?;
        for (row, terms) in rows {
            for &bin in &self.cells[self.starts[row as usize]..self.starts[row as usize + 1]] {
                for (slot, amount) in terms {
                    sums[bin as usize * width + slot] += amount;
                }
            }
        }
        for column in &self.columns {
            let Some(common) = column.common_bin else { continue };
            let own = &mut sums[column.bins().start * width..column.bins().end * width];
            for (slot, total) in totals.iter().enumerate() {
                own[common * width + slot] = total - own[slot..].iter().step_by(width).sum::<f64>();
            }
        }
        Ok(sums)
    }

    /// Moves the rows that go left to the front, keeping each side's order, and counts them.
    pub fn partition(&self, cut: &Cut, rows: &mut [u32]) -> Result<usize> {
        Ok(self.partition_by(cut, rows, &mut memory::filled(rows.len(), 0)?, |row| row))
    }

    /// The same for items that each have a row, with `spare` room for as many.
    #[inline(always)]
    pub fn partition_by<T: Copy>(
        &self,
        cut: &Cut,
        items: &mut [T],
        spare: &mut [T],
        row_of: impl Fn(T) -> u32,
    ) -> usize {
        let (ranks, mut left) = (&self.columns[cut.column].ranks[..], 0);
        for at in 0..items.len() {
            let item = items[at];
            (items[left], spare[at - left]) = (item, item);
            left += usize::from(cut.goes_left(ranks[row_of(item) as usize]));
        }
        let others = items.len() - left;
        items[left..].copy_from_slice(&spare[..others]);
        left
    }
}
