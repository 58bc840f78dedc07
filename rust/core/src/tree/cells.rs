//! Reading a table's cells, compiled for each way of storing them.

use ndarray::ArrayView2;

use crate::memory::prefetch;
use crate::{Column, Compressed};

pub(crate) trait Cells {
    fn get(&self, row: usize, column: usize) -> f64;

    /// The cell, rounded to single precision.
    #[inline(always)]
    fn rounded(&self, row: usize, column: usize) -> f32 {
        self.get(row, column) as f32
    }

    /// Says that a cell will be read soon. The row may lie past the end.
    fn prefetch(&self, _row: usize, _column: usize) {}
}

impl<T: Copy + Into<f64>> Cells for ArrayView2<'_, T> {
    #[inline(always)]
    fn get(&self, row: usize, column: usize) -> f64 {
        self[[row, column]].into()
    }

    #[inline(always)]
    fn prefetch(&self, row: usize, column: usize) {
        ndarray::ArrayRef::get(self, [row, column]).inspect(|&cell| prefetch(cell));
    }
}

impl Cells for &[Column<'_>] {
    #[inline(always)]
    fn get(&self, row: usize, column: usize) -> f64 {
        self[column].get(row)
    }

    #[inline(always)]
    fn prefetch(&self, row: usize, column: usize) {
        self[column].expect(row);
    }
}

impl Cells for Compressed<'_> {
    #[inline(always)]
    fn get(&self, row: usize, column: usize) -> f64 {
        Compressed::get(self, row, column)
    }
}
