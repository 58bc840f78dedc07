//! Reading a table's cells, compiled for each way of storing them, and fetching them early.

use ndarray::{ArrayView2, Axis};

use crate::{Column, Compressed};

/// Asks for the memory at `address` to be brought into the cache, without waiting for it.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction needs only SSE, which every x86-64 has, and never faults.
    // It halves the time that a large tree takes over a large table.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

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
        match &self[column] {
            Column::F32(values) => _ = values.get(row).inspect(|&cell| prefetch(cell)),
            Column::F64(values) => _ = values.get(row).inspect(|&cell| prefetch(cell)),
        }
    }
}

impl Cells for &Compressed<'_> {
    #[inline(always)]
    fn row(self, row: usize) -> impl Fn(usize) -> f64 + Copy {
        move |column| self.get(row, column)
    }
}
