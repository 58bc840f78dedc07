//! Ranking a dense table, a tile at a time.

use ndarray::ArrayView1;

use super::few::rank_few_values;
use super::rank::{Ranker, full_key, is_rounded, key, value_of_key};
use super::tile::Tile;
use super::{Buffer, ColumnInfo, Entry, MISSING};
use crate::lanes::LANES;
use crate::parallel::Spares;
use crate::{Column, Control, Result, Table, memory, parallel};

/// So many rows of a row-major matrix stay in the first-level cache while their columns are read.
const READ_ROWS: usize = 128;
/// Tiles of fewer rows are made side by side. For longer ones that would take too much memory,
/// and threads share each tile's rows and columns instead.
const LONG_ROWS: usize = 16_384;

/// Makes the tiles of `columns`, which come in the order of their places. `fill` gets a tile's
/// columns, and writes each one's ranks.
fn tiles(
    columns: Vec<&mut ColumnInfo>,
    rows: usize,
    fill: impl Fn(&mut [&mut ColumnInfo], &mut [&mut [u32]]) -> Result<()> + Sync,
) -> Result<Vec<Tile>> {
    let (mut columns, spares) = (columns, Spares::<Buffer<u32>>::default());
    let make = |group: &mut [&mut ColumnInfo]| {
        spares.lend(|spare| {
            // With an odd number of cache lines between them, the columns of a table of 2ⁿ rows
            // do not all compete for the same few places in the cache.
            let stride = (rows.div_ceil(LANES) | 1) * LANES;
            let room = spare.at_least(stride * group.len())?.chunks_mut(stride);
            let mut ranks: Vec<_> = room.map(|column| &mut column[..rows]).collect();
            fill(group, &mut ranks)?;
            Tile::new(&ranks, group.iter().map(|column| column.distinct).max().unwrap_or(0))
        })
    };
    let groups = memory::collect(columns.chunks_mut(LANES))?;
    if rows < LONG_ROWS {
        parallel::map(groups, make)
    } else {
        groups.into_iter().map(make).collect()
    }
}

/// Ranks the rows `source` of the table.
pub fn rank(
    table: &Table,
    source: &[u32],
    columns: Vec<&mut ColumnInfo>,
    control: &Control,
) -> Result<Vec<Tile>> {
    let spares = Spares::<[Buffer<Entry>; 2]>::default();
    tiles(columns, source.len(), |group, ranks| {
        let stored: Vec<_> = group.iter().map(|it| table.stored(it.slot as usize)).collect();
        let rounded = read_keys(&stored, source, ranks, control)?;
        let threads = parallel::threads().div_ceil(group.len());
        let tasks = group.iter_mut().zip(ranks).zip(stored).zip(rounded);
        parallel::map(tasks.collect(), |(((column, keys), stored), rounded)| {
            control.check()?;
            let value = |id: usize| stored.get(source[id] as usize);
            let few = match rounded {
                true => rank_few_values(keys, |id, _| full_key(value(id)))?,
                false => rank_few_values(keys, |_, key| u64::from(key))?,
            };
            if let Some(examples) = few {
                column.distinct = examples.len() as u32;
                column.values.get_or_insert_default();
                return column.note_values(examples.into_iter().map(value));
            }
            spares.lend(|[entries, spare]| {
                let entries = entries.at_least(keys.len())?;
                for ((entry, &key), id) in entries.iter_mut().zip(&**keys).zip(0..) {
                    *entry = Entry::new(key, id);
                }
                let ranker = Ranker { full_value: rounded.then_some(value), threads, control };
                column.distinct = ranker.rank(entries, spare)?;
                column.note_values_of(entries, |id| {
                    if rounded { value(id) } else { value_of_key(keys[id]) }
                })?;
                entries.iter().for_each(|entry| keys[entry.row()] = entry.rank());
                Ok(())
            })
        })
        .map(drop)
    })
}

/// The tiles that the rows `ids` would get on their own, without sorting again.
pub fn select(
    old: &[Tile],
    ids: &[u32],
    columns: Vec<&mut ColumnInfo>,
    control: &Control,
) -> Result<Vec<Tile>> {
    tiles(columns, ids.len(), |group, ranks| {
        let tile = &old[group[0].place as usize / LANES];
        in_blocks(ranks, ids, control, |lane, ids, ranks| {
            tile.read_column(lane, ids, ranks.iter_mut());
            false
        })?;
        parallel::map(group.iter_mut().zip(ranks).collect(), |(column, ranks)| {
            let new = column.keep_ranks(ranks.iter().copied())?;
            ranks.iter_mut().for_each(|rank| *rank = *new.get(*rank as usize).unwrap_or(&MISSING));
            Ok(())
        })
        .map(drop)
    })
}

/// Fills each column with the sort keys of the rows `source`, and tells which are rounded.
fn read_keys(
    stored: &[Column],
    source: &[u32],
    keys: &mut [&mut [u32]],
    control: &Control,
) -> Result<[bool; LANES]> {
    in_blocks(keys, source, control, |lane, rows, keys| match stored[lane] {
        Column::F32(values) => read(values, rows, keys, |value| (value, false)),
        Column::F64(values) => read(values, rows, keys, |value| (value as f32, is_rounded(value))),
    })
}

/// Has `read` fill a block of each of the `columns` from a block of `rows`, on every thread.
/// Tells for each column whether `read` ever returned true.
fn in_blocks(
    columns: &mut [&mut [u32]],
    rows: &[u32],
    control: &Control,
    read: impl Fn(usize, &[u32], &mut [u32]) -> bool + Sync,
) -> Result<[bool; LANES]> {
    let len = parallel::stretch_len(rows.len(), 4 * parallel::threads());
    let mut stretches: Vec<_> = columns.iter_mut().map(|column| column.chunks_mut(len)).collect();
    let tasks = rows
        .chunks(len)
        .map(|rows| (rows, stretches.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
    let found = parallel::map(tasks.collect(), |(rows, mut columns)| {
        let mut found = [false; LANES];
        for (rows, start) in rows.chunks(READ_ROWS).zip((0..).step_by(READ_ROWS)) {
            control.check()?;
            for (lane, column) in columns.iter_mut().enumerate() {
                found[lane] |= read(lane, rows, &mut column[start..][..rows.len()]);
            }
        }
        Ok(found)
    })?;
    Ok(std::array::from_fn(|lane| found.iter().any(|found| found[lane])))
}

#[inline(always)]
fn read<T: Copy + Default>(
    values: ArrayView1<T>,
    rows: &[u32],
    keys: &mut [u32],
    narrow: impl Fn(T) -> (f32, bool),
) -> bool {
    // Two loops, so that the second one vectorises.
    let mut block = [T::default(); READ_ROWS];
    block.iter_mut().zip(rows).for_each(|(cell, &row)| *cell = values[row as usize]);
    let mut any_rounded = false;
    for (slot, &cell) in keys.iter_mut().zip(&block) {
        let (value, rounded) = narrow(cell);
        any_rounded |= rounded;
        *slot = key(value);
    }
    any_rounded
}
