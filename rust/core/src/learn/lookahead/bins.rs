//! The table as the search reads it: ranks to route rows by, and quantile bins to sum them in.

use std::ops::Range;
use std::sync::Arc;

use crate::index::MISSING;
use crate::{Control, Result, memory, parallel};

/// Each level's place in an order of a category's levels, by rank, and then that of the missing
/// values. All the prefixes of one order share it, since a list for each would be quadratic.
pub type Places = Arc<Vec<u32>>;

/// Which present values go left.
#[derive(Debug, Clone)]
pub enum Test {
    /// Those of at most this rank.
    UpTo(u32),
    /// The levels whose place in an order is at most this.
    Levels(Places, u32),
}

/// A split, in terms of ranks.
#[derive(Debug, Clone)]
pub struct Cut {
    pub column: usize,
    pub test: Test,
    pub missing_left: bool,
    /// Its category penalty, in units of impurity.
    pub charge: f64,
}

impl Cut {
    /// The cut that sends an order's levels to the left, up to the place `last`.
    pub fn prefix(column: usize, places: &Places, last: usize, charge: f64) -> Self {
        let missing_left = places[places.len() - 1] <= last as u32;
        Self { column, test: Test::Levels(places.clone(), last as u32), missing_left, charge }
    }

    /// The cut of the same column that sends every present value left, and the missing ones right.
    pub fn present_against_missing(&self) -> Self {
        let test = match &self.test {
            Test::UpTo(_) => Test::UpTo(MISSING - 1),
            Test::Levels(places, _) => Test::Levels(places.clone(), u32::MAX),
        };
        Self { test, missing_left: false, ..*self }
    }

    #[inline(always)]
    pub fn goes_left(&self, rank: u32) -> bool {
        match &self.test {
            _ if rank == MISSING => self.missing_left,
            Test::UpTo(last) => rank <= *last,
            Test::Levels(places, last) => places[rank as usize] <= *last,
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

    /// The places of bins in an `order`, counting from this column's first. The others come last.
    pub fn places(&self, order: impl Iterator<Item = usize>) -> Result<Places> {
        let mut places = memory::filled(self.edges.len() + 1, u32::MAX)?;
        order.zip(0..).for_each(|(bin, place)| places[bin] = place);
        Ok(Arc::new(places))
    }

    /// The cut after a bin, counting from this column's first.
    pub fn threshold(&self, column: usize, bin: usize, missing_left: bool) -> Cut {
        Cut { column, test: Test::UpTo(self.edges[bin]), missing_left, charge: 0.0 }
    }
}

/// Rows are binned in blocks of this many, a task each.
const BLOCK_ROWS: usize = 2_048;
/// This many cuts are scored side by side, in vector registers.
pub const LANES: usize = 8;

/// The columns, numbers before categories, and each row's bins in them.
pub struct Bins {
    pub columns: Vec<Column>,
    /// How many bins there are in all, rounded up to whole [`LANES`].
    pub len: usize,
    /// Row `i` has the bins `cells[starts[i]..starts[i + 1]]`, leaving out the common ones.
    starts: Vec<usize>,
    cells: Vec<u32>,
}

impl Bins {
    pub fn new(mut columns: Vec<Column>, rows: usize, control: &Control) -> Result<Self> {
        columns.sort_unstable_by_key(|column| (column.categorical, column.feature));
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
                control.check()?;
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
        Ok(Self { columns, len: len.max(1).next_multiple_of(LANES), starts, cells })
    }

    /// How many bins the average row is added to.
    pub fn cells_per_row(&self) -> f64 {
        self.cells.len() as f64 / (self.starts.len() - 1) as f64
    }

    /// The histogram of the `rows`, and their totals. Each row gives `N` amounts, and which of the
    /// `width` sums each is added to.
    ///
    /// The histogram has [`Self::len`] entries for each sum in turn. They are cumulative within a
    /// column, so each is the left side of a cut. Amounts are whole numbers whose sums a double
    /// holds exactly, so their order does not matter.
    #[inline(always)]
    pub fn histogram<const N: usize>(
        &self,
        rows: impl Iterator<Item = (u32, [(usize, f64); N])>,
        width: usize,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (mut histogram, mut totals) =
            (memory::filled(self.len * width, 0.0)?, vec![0.0; width]);
        for (row, terms) in rows {
            let cells = &self.cells[self.starts[row as usize]..self.starts[row as usize + 1]];
            for (slot, amount) in terms {
                let sums = &mut histogram[slot * self.len..][..self.len];
                for &bin in cells {
                    sums[bin as usize] += amount;
                }
                totals[slot] += amount;
            }
        }
        for (sums, &total) in histogram.chunks_exact_mut(self.len).zip(&totals) {
            // Most classes are absent from a small node. A regression has at most three sums.
            if total != 0.0 || width <= 3 {
                self.accumulate(sums, total);
            }
        }
        Ok((histogram, totals))
    }

    /// Makes one sum's bins cumulative: upward from zero until a column's common bin, which is
    /// empty, and downward from the `total` after it.
    fn accumulate(&self, sums: &mut [f64], total: f64) {
        for column in &self.columns {
            let own = &mut sums[column.bins()];
            let (lower, upper) = own.split_at_mut(column.common_bin.unwrap_or(own.len()));
            let (mut below, mut up_to) = (0.0, total);
            for sum in lower {
                below += *sum;
                *sum = below;
            }
            for sum in upper.iter_mut().rev() {
                up_to -= std::mem::replace(sum, up_to);
            }
        }
    }

    /// The items whose rows go left, and the others, each in their order.
    #[inline(always)]
    pub fn partition<T: Copy + Default>(
        &self,
        cut: &Cut,
        items: &[T],
        row_of: impl Fn(T) -> u32,
    ) -> Result<[Vec<T>; 2]> {
        let ranks = &self.columns[cut.column].ranks[..];
        let rank = |item| ranks[row_of(item) as usize];
        match cut.test {
            // Adding one wraps the missing rank around to zero.
            Test::UpTo(last) => {
                let turn = u32::from(cut.missing_left);
                partition(items, |item| rank(item).wrapping_add(turn) <= last + turn)
            }
            Test::Levels(..) => partition(items, |item| cut.goes_left(rank(item))),
        }
    }
}

/// Writes each item to both sides and advances only one, since a branch would be unpredictable.
#[inline(always)]
fn partition<T: Copy + Default>(items: &[T], goes_left: impl Fn(T) -> bool) -> Result<[Vec<T>; 2]> {
    let buffer = || memory::filled(items.len(), T::default());
    let (mut left, mut right, mut on_left) = (buffer()?, buffer()?, 0);
    for (at, &item) in items.iter().enumerate() {
        (left[on_left], right[at - on_left]) = (item, item);
        on_left += usize::from(goes_left(item));
    }
    left.truncate(on_left);
    right.truncate(items.len() - on_left);
    Ok([left, right])
}
