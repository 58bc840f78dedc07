//! Ranking a dense table, a tile at a time.

use fearless_simd::dispatch;
use ndarray::ArrayView1;

use super::few::{rank_few_values, rank_whole_numbers};
use super::rank::{Ranker, full_key, key, key_above, value_of_key};
use super::staging::{StagedColumn, Staging};
use super::tile::Tile;
use super::{Buffer, ColumnInfo, Entry, MISSING, Tiles};
use crate::memory::prefetch;
use crate::parallel::Spares;
use crate::util::lanes::{self, LANES};
use crate::{Column, Control, Result, Table, memory, parallel};

/// Tiles of fewer rows are made side by side. For longer ones that would take too much memory,
/// and threads share each tile's rows and columns instead.
const LONG_ROWS: usize = 16_384;
/// How many rows ahead to prefetch cells that lie all over memory.
const PREFETCH_ROWS: usize = 48;

/// Makes the tiles of `columns`, which come in the order of their places. `rank` gets a tile's
/// columns, writes each one's ranks, and may return a tile of their keys.
fn tiles(
    mut columns: Vec<&mut ColumnInfo>,
    (rows, by_columns): (usize, bool),
    control: &Control,
    rank: impl Fn(&mut [&mut ColumnInfo], &mut Staging) -> Result<Option<Tile>> + Sync,
) -> Result<[Tiles; 2]> {
    let (spares, at_once) = (Spares::default(), if rows < LONG_ROWS { usize::MAX } else { 1 });
    let numeric = columns.partition_point(|column| !column.categorical);
    let (numbers, categories) = columns.split_at_mut(numeric);
    let mut groups = memory::collect(numbers.chunks_mut(LANES))?;
    categories.chunks_mut(LANES).try_for_each(|group| memory::push(&mut groups, group))?;
    let both = parallel::in_turn(groups, at_once, |group| {
        spares.lend(|spare| {
            let mut staging = Staging::new(rows, group.len(), spare)?;
            let keys = rank(group, &mut staging)?;
            Ok((staging.finish(by_columns, spare, control)?, keys))
        })
    })?;
    let (ranks, keys): (_, Vec<_>) = both.into_iter().unzip();
    Ok([Tiles(ranks), Tiles(keys.into_iter().flatten().collect())])
}

/// The ranks of the rows `source` of the table, and their keys if it `keeps_keys`.
pub fn rank(
    table: &Table,
    source: &[u32],
    columns: Vec<&mut ColumnInfo>,
    (keeps_keys, by_columns): (bool, bool),
    control: &Control,
) -> Result<[Tiles; 2]> {
    let (spares, spare_keys) = (Spares::default(), Spares::default());
    let (level, width) = (lanes::instructions(None), columns.len());
    // A matrix that is stored by rows is read by rows, which takes each cache line once.
    let (singles, doubles) = match table {
        Table::F32(matrix) => (matrix.as_slice(), None),
        Table::F64(matrix) => (None, matrix.as_slice()),
        _ => (None, None),
    };
    tiles(columns, (source.len(), by_columns), control, |group, staging| {
        let stored: Vec<_> = group.iter().map(|it| table.stored(it.slot as usize)).collect();
        let rounded = staging.fill(control, |first, keys| {
            let (rows, slot) = (&source[first..], group[0].slot as usize);
            let are_neighbours = group.iter().zip(slot..).all(|(it, at)| it.slot as usize == at);
            match (singles, doubles) {
                (Some(all), _) if are_neighbours => {
                    dispatch!(level, _ => read_rows(&all[slot..], [width, group.len()], rows, keys, exact_key))
                }
                (_, Some(all)) if are_neighbours => {
                    dispatch!(level, _ => read_rows(&all[slot..], [width, group.len()], rows, keys, key_above))
                }
                _ => {
                    let pieces = keys.chunks_mut(keys.len() / stored.len()).zip(&stored);
                    let rounded = pieces.map(|(keys, column)| match *column {
                        Column::F32(values) => dispatch!(level, _ => read(values, rows, keys, exact_key)),
                        Column::F64(values) => dispatch!(level, _ => read(values, rows, keys, key_above)),
                    });
                    rounded.zip(0..).fold(0, |all, (own, lane)| all | u32::from(own) << lane)
                }
            }
        })?;
        let rounded = (0..LANES).map(|lane| rounded >> lane & 1 == 1);
        let keep = |spare: &mut _| staging.copy(spare)?.finish(by_columns, spare, control);
        let keys = keeps_keys.then(|| spare_keys.lend(keep)).transpose()?;
        let threads = parallel::threads().div_ceil(group.len());
        let tasks = group.iter_mut().zip(staging.columns()?).zip(&stored).zip(rounded);
        parallel::map(tasks.collect(), |(((column, keys), stored), rounded)| {
            let value = |id: usize| stored.get(source[id] as usize);
            let ranker = Ranker { full_value: rounded.then_some(value), threads, control };
            spares.lend(|spare| rank_column(column, keys, &ranker, spare))
        })?;
        Ok(keys)
    })
}

/// Replaces a column's sort `keys` by ranks.
fn rank_column(
    column: &mut ColumnInfo,
    mut keys: StagedColumn,
    ranker: &Ranker<impl Fn(usize) -> f64 + Sync>,
    [entries, spare]: &mut [Buffer<Entry>; 2],
) -> Result<()> {
    ranker.control.check()?;
    let value = |id: usize, key: u32| {
        ranker.full_value.as_ref().map_or(value_of_key(key).into(), |full| full(id))
    };
    let few = match &ranker.full_value {
        Some(value) => rank_few_values(&mut keys, |id, _| full_key(value(id)))?,
        None => match rank_whole_numbers(&mut keys)? {
            None => rank_few_values(&mut keys, |_, key| u64::from(key))?,
            whole => whole,
        },
    };
    column.keys_merge = ranker.full_value.is_some();
    if let Some(examples) = few {
        column.is_flag = examples.len() <= 2 && !keys.pieces().any(|it| it.1.contains(&MISSING));
        column.keys_merge = !examples.is_sorted_by(|a, b| a.1 < b.1);
        (column.distinct, column.values) = (examples.len() as u32, Some(Buffer::default()));
        return column.note_values(examples.into_iter().map(|(id, key)| value(id, key)));
    }
    let entries = entries.at_least(keys.len())?;
    for (first, piece) in keys.pieces() {
        for ((entry, &key), id) in entries[first..].iter_mut().zip(&*piece).zip(first as u32..) {
            *entry = Entry::new(key, id);
        }
    }
    column.distinct = ranker.rank(entries, spare)?;
    // The pieces of a staged column map to the same few cache sets, which makes random access slow.
    // So the ranks are written to a contiguous copy first.
    let by_id: &mut [u32] = bytemuck::cast_slice_mut(spare.at_least(keys.len())?);
    if column.values.is_some() {
        keys.pieces()
            .for_each(|(first, piece)| by_id[first..][..piece.len()].copy_from_slice(piece));
        column.note_values_of(entries, |id| value(id, by_id[id]))?;
    }
    for (index, entry) in entries.iter().enumerate() {
        if let Some(later) = entries.get(index + PREFETCH_ROWS) {
            prefetch(by_id.as_ptr().wrapping_add(later.row()));
        }
        by_id[entry.row()] = entry.rank();
    }
    keys.pieces().for_each(|(first, piece)| piece.copy_from_slice(&by_id[first..][..piece.len()]));
    Ok(())
}

/// The tiles that the rows `ids` would get on their own, without sorting again.
pub fn select(
    old: &Tiles,
    ids: &[u32],
    columns: Vec<&mut ColumnInfo>,
    control: &Control,
) -> Result<Tiles> {
    let [ranks, _] = tiles(
        columns,
        (ids.len(), old.0.first().is_some_and(Tile::is_by_columns)),
        control,
        |group, staging| {
            let tile = &old.0[group[0].place as usize / LANES];
            staging.fill(control, |first, ranks| {
                for (lane, ranks) in ranks.chunks_mut(ranks.len() / group.len()).enumerate() {
                    match lane {
                        0 => tile.stream_column(lane, &ids[first..], ranks),
                        _ => tile.read_column(lane, &ids[first..], ranks.iter_mut()),
                    }
                }
                0
            })?;
            parallel::map(
                group.iter_mut().zip(staging.columns()?).collect(),
                |(column, mut ranks)| {
                    let new = column.keep_ranks(ranks.cells().map(|rank| *rank))?;
                    ranks
                        .cells()
                        .for_each(|rank| *rank = *new.get(*rank as usize).unwrap_or(&MISSING));
                    Ok(())
                },
            )?;
            Ok(None)
        },
    )?;
    Ok(ranks)
}

#[inline(always)]
fn exact_key(value: f32) -> (u32, bool) {
    (key(value), false)
}

/// Fills `keys`, column by column, from the first `rows` of a matrix of this `width`. Returns the
/// set of the `columns` in which any key is rounded.
#[inline(always)]
fn read_rows<T: Copy + Default>(
    values: &[T],
    [width, columns]: [usize; 2],
    rows: &[u32],
    keys: &mut [u32],
    key: impl Fn(T) -> (u32, bool),
) -> u32 {
    let (len, mut rounded) = (keys.len() / columns, [0u32; LANES]);
    for (at, &row) in rows[..len].iter().enumerate() {
        if let Some(&later) = rows.get(at + PREFETCH_ROWS) {
            let later = values.as_ptr().wrapping_add(later as usize * width);
            for lane in [0, columns / 2, columns - 1] {
                prefetch(later.wrapping_add(lane));
            }
        }
        let (rest, mut own) = (&values[row as usize * width..], [0; LANES]);
        let last = || std::array::from_fn(|lane| rest[lane.min(columns - 1)]);
        let cells: [T; LANES] = rest.first_chunk().copied().unwrap_or_else(last);
        for lane in 0..LANES {
            let (key, is_rounded) = key(cells[lane]);
            (own[lane], rounded[lane]) = (key, rounded[lane] | u32::from(is_rounded));
        }
        for (lane, &key) in own[..columns].iter().enumerate() {
            keys[lane * len + at] = key;
        }
    }
    rounded.iter().rev().fold(0, |all, own| all << 1 | own)
}

/// Fills `keys` with the sort keys of the first `rows`, and tells whether any is rounded.
#[inline(always)]
fn read<T: Copy + Default>(
    values: ArrayView1<T>,
    rows: &[u32],
    keys: &mut [u32],
    key: impl Fn(T) -> (u32, bool),
) -> bool {
    const STEP: usize = 32;
    let mut any_rounded = false;
    for (keys, first) in keys.chunks_mut(STEP).zip((0..).step_by(STEP)) {
        let later = rows[first..].get(PREFETCH_ROWS..).unwrap_or_default().iter().take(STEP);
        later.for_each(|&row| prefetch(&values[row as usize]));
        // Two loops, so that the second one vectorises.
        let mut cells = [T::default(); STEP];
        cells.iter_mut().zip(&rows[first..]).for_each(|(cell, &row)| *cell = values[row as usize]);
        for (slot, &cell) in keys.iter_mut().zip(&cells) {
            let (key, rounded) = key(cell);
            (*slot, any_rounded) = (key, any_rounded | rounded);
        }
    }
    any_rounded
}
