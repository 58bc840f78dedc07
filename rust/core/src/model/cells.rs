//! Reading a table's cells, compiled for each way of storing them, and fetching them early.

use ndarray::{ArrayView2, Axis};

use crate::memory::prefetch;
use crate::{Column, Compressed};

pub(super) trait Cells: Copy {
    /// What gives the row's value in a column.
    fn row(self, row: usize) -> impl Fn(usize) -> f64 + Copy;

    /// Says that a cell will be read soon. The row may lie past the end.
    fn expect(self, _row: usize, _column: usize) {}
}

impl<T: Copy + Into<f64>> Cells for ArrayView2<'_, T> {
    #[inline(always)]
    fn row(self, row: usize) -> impl Fn(usize) -> f64 + Copy {
        let row = self.index_axis_move(Axis(0), row);
        move |column| row[column].into()
    }

    #[inline(always)]
    fn expect(self, row: usize, column: usize) {
        self.get([row, column]).inspect(|&cell| prefetch(cell));
    }
}

impl Cells for &[Column<'_>] {
    #[inline(always)]
    fn row(self, row: usize) -> impl Fn(usize) -> f64 + Copy {
        move |column| self[column].get(row)
    }

    #[inline(always)]
    fn expect(self, row: usize, column: usize) {
        self[column].expect(row);
    }
}

impl Cells for &Compressed<'_> {
    #[inline(always)]
    fn row(self, row: usize) -> impl Fn(usize) -> f64 + Copy {
        move |column| self.get(row, column)
    }
}
