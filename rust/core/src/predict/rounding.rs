//! Rows of any table in single precision, a row after another, as the router reads them.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, s};

use crate::memory::zeroed;
use crate::{Column, Major, Result, Table, memory};

/// Columns are turned into rows this many rows at a time, which stay in the first-level cache.
const TILE_ROWS: usize = 64;
const CACHE_LINE_BYTES: usize = 64;

/// The table's own cells, if they are already in single precision and contiguous by rows.
pub(super) fn in_place<'a>(table: &'a Table, rows: Range<usize>) -> Option<&'a [f32]> {
    let Table::F32(matrix) = table else { return None };
    matrix.slice(s![rows, ..]).to_slice()
}

/// A copy of some rows of this many columns.
pub(super) fn copy(table: &Table, rows: Range<usize>, columns: usize) -> Result<Vec<f32>> {
    let mut cells = zeroed(rows.len(), columns)?;
    match table {
        Table::F32(matrix) if lies_by_rows(matrix) => copy_rows(matrix, rows, &mut cells),
        Table::F64(matrix) if lies_by_rows(matrix) => copy_rows(matrix, rows, &mut cells),
        Table::Sparse(matrix) => {
            for (row, own) in rows.zip(cells.chunks_exact_mut(columns)) {
                if matrix.major() == Major::Rows {
                    matrix.line(row).for_each(|(column, value)| own[column] = value as f32);
                } else {
                    (0..columns).for_each(|column| own[column] = matrix.get(row, column) as f32);
                }
            }
        }
        _ => {
            let sources = memory::collect((0..columns).map(|column| table.stored(column)))?;
            for (tile, first) in cells.chunks_mut(TILE_ROWS * columns).zip(rows.step_by(TILE_ROWS))
            {
                let rows = first..first + tile.len() / columns;
                for (column, source) in sources.iter().enumerate() {
                    let (rows, to) = (rows.clone(), &mut tile[column..]);
                    match source {
                        Column::F32(all) => copy_column(all, rows, to, columns),
                        Column::F64(all) => copy_column(all, rows, to, columns),
                    }
                }
            }
        }
    }
    Ok(cells)
}

fn lies_by_rows<T>(matrix: &ArrayView2<T>) -> bool {
    matrix.strides()[1].unsigned_abs() < matrix.strides()[0].unsigned_abs()
}

fn copy_rows<T: Copy + Into<f64>>(from: &ArrayView2<T>, rows: Range<usize>, to: &mut [f32]) {
    let round = |(to, &from): (&mut f32, &T)| *to = from.into() as f32;
    let block = from.slice(s![rows, ..]);
    match block.to_slice() {
        Some(cells) => to.iter_mut().zip(cells).for_each(round),
        None => to.iter_mut().zip(&block).for_each(round),
    }
}

/// Writes some rows of a column to every `stride`th place.
#[inline]
fn copy_column<T>(from: &ArrayView1<T>, rows: Range<usize>, to: &mut [f32], stride: usize)
where
    T: Copy + Into<f64>,
{
    let Some(all) = from.as_slice() else {
        return rows.enumerate().for_each(|(at, row)| to[at * stride] = from[row].into() as f32);
    };
    // There are more columns than the hardware prefetcher can track.
    let (next_tile, line) =
        (all.as_ptr().wrapping_add(rows.end), CACHE_LINE_BYTES / size_of::<T>());
    (0..TILE_ROWS / line).for_each(|at| memory::prefetch(next_tile.wrapping_add(at * line)));
    all[rows].iter().enumerate().for_each(|(at, &cell)| to[at * stride] = cell.into() as f32);
}
