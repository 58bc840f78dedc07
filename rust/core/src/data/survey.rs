//! What a model records of each column's values: whether they are whole, and whether any is missing.

use fearless_simd::dispatch;
use ndarray::{ArrayView1, ArrayView2, Axis};

use super::{Column, Major, Table};
use crate::util::lanes;
use crate::{Result, memory, parallel};

/// The bit of [`Table::survey`] for a column with a value that is not whole.
pub const HAS_FRACTION: u8 = 1;
/// The bit for a column with a missing value.
pub const HAS_MISSING: u8 = 2;
/// Shorter rows would not fill a vector.
const FEWEST_COLUMNS: usize = 8;

trait Cell: Copy + Sync {
    /// As wide as a float, so that the loops over cells vectorise.
    fn findings(self) -> u32;
}

macro_rules! cells {
    ($($float:ty),*) => {$(
        impl Cell for $float {
            #[inline(always)]
            fn findings(self) -> u32 {
                u32::from(self.floor() < self) * u32::from(HAS_FRACTION)
                    + u32::from(self.is_nan()) * u32::from(HAS_MISSING)
            }
        }
    )*};
}
cells!(f32, f64);

fn of_column<T: Cell>(cells: ArrayView1<T>) -> u8 {
    let found = dispatch!(lanes::instructions(None), _ => {
        let mut found = 0;
        match cells.as_slice() {
            Some(cells) => cells.iter().for_each(|cell| found |= cell.findings()),
            None => cells.for_each(|cell| found |= cell.findings()),
        }
        found
    });
    found as u8
}

fn of_columns<T: Send>(columns: Vec<T>, of: impl Fn(T) -> u8 + Sync) -> Result<Vec<u8>> {
    let parts = parallel::in_batches(columns, usize::MAX, |batch| {
        memory::collect(batch.into_iter().map(&of))
    })?;
    Ok(parts.concat())
}

fn of_matrix<T: Cell>(matrix: ArrayView2<T>) -> Result<Vec<u8>> {
    let (rows, columns) = matrix.dim();
    if columns < FEWEST_COLUMNS || matrix.stride_of(Axis(1)) != 1 {
        return of_columns(memory::collect(matrix.axis_iter(Axis(1)))?, of_column);
    }
    let blocks = matrix.axis_chunks_iter(Axis(0), rows.div_ceil(parallel::threads()).max(1));
    let parts = parallel::map(blocks.collect(), |block| {
        let mut found = memory::filled(columns, 0)?;
        dispatch!(lanes::instructions(None), _ => {
            for row in block.rows() {
                for (found, cell) in found.iter_mut().zip(row.as_slice().unwrap_or_default()) {
                    *found |= cell.findings();
                }
            }
        });
        Ok(found)
    })?;
    memory::collect((0..columns).map(|at| parts.iter().fold(0, |all, part| all | part[at] as u8)))
}

impl Table<'_> {
    /// For each column, the bits [`HAS_FRACTION`] and [`HAS_MISSING`] that hold for it.
    pub fn survey(&self) -> Result<Vec<u8>> {
        match self {
            Self::F32(matrix) => of_matrix(matrix.view()),
            Self::F64(matrix) => of_matrix(matrix.view()),
            Self::Columns(columns) => of_columns(columns.clone(), |column| match column {
                Column::F32(cells) => of_column(cells),
                Column::F64(cells) => of_column(cells),
            }),
            Self::Sparse(matrix) => {
                let ((rows, columns), by_rows) = (self.shape()?, matrix.major() == Major::Rows);
                let mut found = memory::filled(columns, 0)?;
                for line in 0..if by_rows { rows } else { columns } {
                    for (index, cell) in matrix.line(line) {
                        found[if by_rows { index } else { line }] |= cell.findings() as u8;
                    }
                }
                Ok(found)
            }
        }
    }
}
