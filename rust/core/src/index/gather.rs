//! Reading a table into unsorted entries, keyed for the sort.

use ndarray::ArrayView1;

use super::rank::{is_rounded, key};
use super::{ColumnInfo, Entry};
use crate::{Column, Compressed, Control, Result, Table, memory, parallel};

/// A tile of a row-major matrix stays in the first-level cache while its columns are read.
const TILE_ROWS: usize = 128;
const TILE_COLUMNS: usize = 32;
const MOST_TASK_ROWS: usize = 65_536;
const TASKS_PER_THREAD: usize = 4;

/// Marks a table row that is not in the sample.
pub const ABSENT: u32 = u32::MAX;

/// Each of the table's `rows`' position in `source`, or [`ABSENT`].
pub fn positions(source: &[u32], rows: usize) -> Result<Vec<u32>> {
    let mut positions = memory::filled(rows, ABSENT)?;
    source.iter().zip(0..).for_each(|(&row, position)| positions[row as usize] = position);
    Ok(positions)
}

/// Fills each column with the rows in `source`, and tells for each whether a key is rounded.
pub fn dense(
    table: &Table,
    source: &[u32],
    columns: &mut [&mut [Entry]],
    control: &Control,
) -> Result<Vec<bool>> {
    let mut rounded = memory::filled(columns.len(), false)?;
    let share = source.len().div_ceil(TASKS_PER_THREAD * parallel::threads());
    let (task_rows, mut tasks) = (share.clamp(8 * TILE_ROWS, MOST_TASK_ROWS), Vec::new());
    for (group, first_column) in columns.chunks_mut(TILE_COLUMNS).zip((0..).step_by(TILE_COLUMNS)) {
        let mut stretches: Vec<_> = group.iter_mut().map(|all| all.chunks_mut(task_rows)).collect();
        for first_row in (0..source.len()).step_by(task_rows) {
            let targets: Vec<_> = stretches.iter_mut().filter_map(Iterator::next).collect();
            memory::push(&mut tasks, (first_column, first_row, targets))?;
        }
    }
    let outcomes = parallel::map(tasks, |(first_column, first_row, mut targets)| {
        control.check()?;
        let mut rounded = [false; TILE_COLUMNS];
        let rows = &source[first_row..][..targets[0].len()];
        for (rows, offset) in rows.chunks(TILE_ROWS).zip((0..).step_by(TILE_ROWS)) {
            for (index, target) in targets.iter_mut().enumerate() {
                let (target, first) = (&mut target[offset..], (first_row + offset) as u32);
                rounded[index] |= match table.stored(first_column + index) {
                    Column::F32(values) => {
                        read(values, rows, first, target, |value| (value, false))
                    }
                    Column::F64(values) => {
                        read(values, rows, first, target, |value| (value as f32, is_rounded(value)))
                    }
                };
            }
        }
        Ok((first_column, rounded))
    })?;
    for (first_column, found) in outcomes {
        rounded[first_column..].iter_mut().zip(found).for_each(|(any, found)| *any |= found);
    }
    Ok(rounded)
}

#[inline(always)]
fn read<T: Copy + Default>(
    values: ArrayView1<T>,
    rows: &[u32],
    first: u32,
    target: &mut [Entry],
    narrow: impl Fn(T) -> (f32, bool),
) -> bool {
    // Two loops, so that the second one vectorises.
    let mut tile = [T::default(); TILE_ROWS];
    tile.iter_mut().zip(rows).for_each(|(cell, &row)| *cell = values[row as usize]);
    let mut any_rounded = false;
    for (offset, (entry, &cell)) in target.iter_mut().zip(&tile[..rows.len()]).enumerate() {
        let (value, rounded) = narrow(cell);
        any_rounded |= rounded;
        *entry = Entry::new(key(value), first + offset as u32);
    }
    any_rounded
}

/// The position and value of a sparse column's non-zero cells in the sample.
pub fn non_zeros(
    matrix: &Compressed,
    column: usize,
    positions: &[u32],
) -> impl Iterator<Item = (u32, f64)> {
    let cells = matrix.line(column).map(|(row, value)| (positions[row], value));
    cells.filter(|&(position, value)| position != ABSENT && value != 0.0)
}

/// Fills one column of a sparse matrix, and tells whether a key is rounded.
pub fn sparse(
    matrix: &Compressed,
    column: &ColumnInfo,
    positions: &[u32],
    entries: &mut [Entry],
) -> bool {
    if column.categorical {
        entries.iter_mut().zip(0..).for_each(|(entry, row)| *entry = Entry::new(key(0.0), row));
    }
    let mut rounded = false;
    for (index, (row, value)) in non_zeros(matrix, column.slot as usize, positions).enumerate() {
        rounded |= is_rounded(value);
        let index = if column.categorical { row as usize } else { index };
        entries[index] = Entry::new(key(value as f32), row);
    }
    entries.sort_unstable_by_key(|entry| entry.row());
    rounded
}
