//! What a model records of each column's values: whether they are whole or flags, and whether any is
//! missing.

use fearless_simd::dispatch;
use ndarray::{ArrayView1, ArrayView2, Axis};

use super::{Column, Major, Table};
use crate::util::lanes;
use crate::{Result, memory, parallel};

/// The bit of [`Table::survey`] for a column with a value that is not whole.
pub const HAS_FRACTION: u8 = 1;
/// The bit for a column with a missing value.
pub const HAS_MISSING: u8 = 2;
/// The bit for a column with a value below 0 or above 1.
pub const HAS_WIDE: u8 = 4;
/// Shorter rows would not fill a vector.
const FEWEST_COLUMNS: usize = 8;

trait Cell: Copy + Sync {
    /// As wide as a float, so that the loops over cells vectorise.
    fn findings(self) -> u32;
}

/// Adds a cell, or a part's result, to a column's: its bits, or its count of missing values.
#[inline(always)]
fn joined<const COUNTS: bool>(found: u32, more: u32) -> u32 {
    if COUNTS { found + more } else { found | more }
}

#[inline(always)]
fn note<const COUNTS: bool>(found: &mut u32, cell: impl Cell) {
    let more = cell.findings();
    *found = joined::<COUNTS>(
        *found,
        if COUNTS { u32::from(more == u32::from(HAS_MISSING)) } else { more },
    );
}

macro_rules! cells {
    ($($float:ty),*) => {$(
        impl Cell for $float {
            #[inline(always)]
            fn findings(self) -> u32 {
                u32::from(self.floor() < self) * u32::from(HAS_FRACTION)
                    + u32::from(self.is_nan()) * u32::from(HAS_MISSING)
                    + u32::from((self - 0.5).abs() > 0.5) * u32::from(HAS_WIDE)
            }
        }
    )*};
}
cells!(f32, f64);

fn of_column<const COUNTS: bool>(cells: ArrayView1<impl Cell>) -> u32 {
    dispatch!(lanes::instructions(None), _ => {
        let mut found = 0;
        match cells.as_slice() {
            Some(cells) => cells.iter().for_each(|&cell| note::<COUNTS>(&mut found, cell)),
            None => cells.for_each(|&cell| note::<COUNTS>(&mut found, cell)),
        }
        found
    })
}

fn of_columns<T: Send>(columns: Vec<T>, of: impl Fn(T) -> u32 + Sync) -> Result<Vec<u32>> {
    let parts = parallel::in_batches(columns, usize::MAX, |batch| {
        memory::collect(batch.into_iter().map(&of))
    })?;
    Ok(parts.concat())
}

fn of_matrix<const COUNTS: bool>(matrix: ArrayView2<impl Cell>) -> Result<Vec<u32>> {
    let (rows, columns) = matrix.dim();
    if columns < FEWEST_COLUMNS || matrix.stride_of(Axis(1)) != 1 {
        return of_columns(memory::collect(matrix.axis_iter(Axis(1)))?, of_column::<COUNTS>);
    }
    let blocks = matrix.axis_chunks_iter(Axis(0), rows.div_ceil(parallel::threads()).max(1));
    let parts = parallel::map(blocks.collect(), |block| {
        let mut found = memory::filled(columns, 0)?;
        dispatch!(lanes::instructions(None), _ => {
            for row in block.rows() {
                for (found, cell) in found.iter_mut().zip(row.as_slice().unwrap_or_default()) {
                    note::<COUNTS>(found, *cell);
                }
            }
        });
        Ok(found)
    })?;
    memory::collect(
        (0..columns).map(|at| parts.iter().fold(0, |all, part| joined::<COUNTS>(all, part[at]))),
    )
}

impl Table<'_> {
    /// For each column, the bits [`HAS_FRACTION`], [`HAS_MISSING`] and [`HAS_WIDE`] that hold for it.
    pub fn survey(&self) -> Result<Vec<u8>> {
        memory::collect(self.by_column::<false>()?.into_iter().map(|bits| bits as u8))
    }

    /// For each column, how many of its values are missing.
    pub fn count_missing(&self) -> Result<Vec<u32>> {
        self.by_column::<true>()
    }

    fn by_column<const COUNTS: bool>(&self) -> Result<Vec<u32>> {
        match self {
            Self::F32(matrix) => of_matrix::<COUNTS>(matrix.view()),
            Self::F64(matrix) => of_matrix::<COUNTS>(matrix.view()),
            Self::Columns(columns) => of_columns(columns.clone(), |column| match column {
                Column::F32(cells) => of_column::<COUNTS>(cells),
                Column::F64(cells) => of_column::<COUNTS>(cells),
            }),
            Self::Sparse(matrix) => {
                let ((rows, columns), by_rows) = (self.shape()?, matrix.major() == Major::Rows);
                let mut found = memory::filled(columns, 0)?;
                for line in 0..if by_rows { rows } else { columns } {
                    for (index, cell) in matrix.line(line) {
                        note::<COUNTS>(&mut found[if by_rows { index } else { line }], cell);
                    }
                }
                Ok(found)
            }
        }
    }
}
