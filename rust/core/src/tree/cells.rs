//! Reading a table's cells, compiled for each way of storing them.

use ndarray::ArrayView2;

use crate::memory::prefetch;
use crate::{Column, Compressed, Table};

pub(crate) trait Cells: Copy {
    /// Whether [`Cells::prefetch`] does anything.
    const PREFETCHES: bool = false;

    fn get(self, row: usize, column: usize) -> f64;

    /// The cell, rounded to single precision.
    #[inline(always)]
    fn rounded(self, row: usize, column: usize) -> f32 {
        self.get(row, column) as f32
    }

    /// Says that a cell will be read soon. The row may lie past the end.
    fn prefetch(self, _row: usize, _column: usize) {}
}

impl<T: Copy + Into<f64>> Cells for ArrayView2<'_, T> {
    const PREFETCHES: bool = true;

    #[inline(always)]
    fn get(self, row: usize, column: usize) -> f64 {
        self[[row, column]].into()
    }

    #[inline(always)]
    fn prefetch(self, row: usize, column: usize) {
        ndarray::ArrayRef::get(&self, [row, column]).inspect(|&cell| prefetch(cell));
    }
}

impl Cells for &[Column<'_>] {
    const PREFETCHES: bool = true;

    #[inline(always)]
    fn get(self, row: usize, column: usize) -> f64 {
        self[column].get(row)
    }

    #[inline(always)]
    fn prefetch(self, row: usize, column: usize) {
        self[column].expect(row);
    }
}

impl Cells for &Compressed<'_> {
    #[inline(always)]
    fn get(self, row: usize, column: usize) -> f64 {
        Compressed::get(self, row, column)
    }
}

impl Cells for &Table<'_> {
    #[inline(always)]
    fn get(self, row: usize, column: usize) -> f64 {
        Table::get(self, row, column)
    }
}

/// One row, whatever its number.
impl Cells for &[f64] {
    #[inline(always)]
    fn get(self, _: usize, column: usize) -> f64 {
        self[column]
    }
}

/// Some rows of a table, with a copy in single precision that is quicker to read many times.
#[derive(Clone, Copy)]
pub(crate) struct RoundedRows<'a> {
    pub table: &'a Table<'a>,
    /// The rows from row `first` on, each `width` cells long.
    pub copy: &'a [f32],
    pub first: usize,
    pub width: usize,
}

impl Cells for RoundedRows<'_> {
    #[inline(always)]
    fn get(self, row: usize, column: usize) -> f64 {
        self.table.get(row, column)
    }

    #[inline(always)]
    fn rounded(self, row: usize, column: usize) -> f32 {
        self.copy[(row - self.first) * self.width + column]
    }
}
