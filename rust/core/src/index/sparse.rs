//! Ranking a sparse matrix. Each column keeps its non-zero cells alone, as sorted entries.

use super::rank::{Ranker, is_rounded, key};
use super::{Buffer, ColumnInfo, Entry, MISSING};
use crate::parallel::Spares;
use crate::{Compressed, Control, Result, memory, parallel};

/// Marks a row that is not among the chosen ones.
pub const ABSENT: u32 = u32::MAX;

/// The position of each of this many `rows` among the `chosen` ones, or [`ABSENT`].
pub fn positions(chosen: &[u32], rows: usize) -> Result<Vec<u32>> {
    let mut positions = memory::filled(rows, ABSENT)?;
    chosen.iter().zip(0..).for_each(|(&row, position)| positions[row as usize] = position);
    Ok(positions)
}

/// Every column's entries, in order of rank.
pub struct SortedColumns {
    lengths: Vec<usize>,
    entries: Buffer<Entry>,
}

impl SortedColumns {
    /// Zeroed entries for columns of these `lengths`.
    pub fn blank(lengths: Vec<usize>) -> Result<Self> {
        let cells = lengths.iter().fold(0, |cells: usize, &length| cells.saturating_add(length));
        Ok(Self { lengths, entries: Buffer::new(cells)? })
    }

    /// One column after another.
    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn columns(&self) -> impl ExactSizeIterator<Item = &[Entry]> {
        let mut rest = &self.entries[..];
        self.lengths.iter().map(move |&length| rest.split_off(..length).unwrap_or_default())
    }

    pub fn columns_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [Entry]> {
        let mut rest = &mut self.entries[..];
        self.lengths.iter().map(move |&length| rest.split_off_mut(..length).unwrap_or_default())
    }

    /// The entries of the rows `ids` of this many `rows`, numbered by their position in `ids`.
    pub fn select(&self, ids: &[u32], rows: usize, control: &Control) -> Result<Self> {
        let positions = positions(ids, rows)?;
        let kept = |entry: &&Entry| positions[entry.row()] != ABSENT;
        let lengths = self.columns().map(|column| column.iter().filter(kept).count());
        let mut selected = Self::blank(memory::collect(lengths)?)?;
        for (new, old) in selected.columns_mut().zip(self.columns()) {
            control.check()?;
            for (new, old) in new.iter_mut().zip(old.iter().filter(kept)) {
                *new = Entry::new(old.rank(), positions[old.row()]);
            }
        }
        Ok(selected)
    }

    /// Makes the ranks consecutive again, after [`Self::select`] has kept only `rows` rows.
    pub fn rank_again(&mut self, columns: &mut [ColumnInfo], rows: usize) -> Result<()> {
        for (entries, column) in self.columns_mut().zip(columns) {
            let zero = column.zero_rank.filter(|_| entries.len() < rows);
            let new = column.keep_ranks(entries.iter().map(|entry| entry.rank()).chain(zero))?;
            let renumber = |rank: u32| *new.get(rank as usize).unwrap_or(&MISSING);
            column.zero_rank = zero.map(renumber);
            entries.iter_mut().for_each(|entry| *entry = entry.with_rank(renumber(entry.rank())));
        }
        Ok(())
    }
}

/// Ranks the rows `source` of a matrix of this many `rows`.
pub fn rank(
    (matrix, rows): (&Compressed, usize),
    source: &[u32],
    columns: &mut [ColumnInfo],
    control: &Control,
) -> Result<SortedColumns> {
    let positions = positions(source, rows)?;
    let non_zeros = |slot: u32| {
        let cells = matrix.line(slot as usize).map(|(row, value)| (positions[row], value));
        cells.filter(|&(id, value)| id != ABSENT && value != 0.0)
    };
    // Zero is a level like any other, so a category has an entry for every row.
    let length =
        |it: &ColumnInfo| if it.categorical { source.len() } else { non_zeros(it.slot).count() };
    let mut sorted = SortedColumns::blank(memory::collect(columns.iter().map(length))?)?;
    let (threads, spares) = (parallel::threads().div_ceil(columns.len().max(1)), Spares::default());
    let rank_column = |column: &mut ColumnInfo,
                       entries: &mut [Entry],
                       spare: &mut Buffer<Entry>| {
        control.check()?;
        if column.categorical {
            entries.iter_mut().zip(0..).for_each(|(entry, id)| *entry = Entry::new(key(0.0), id));
        }
        let (mut rounded, mut negatives) = (false, 0);
        for (index, (id, value)) in non_zeros(column.slot).enumerate().take(entries.len()) {
            rounded |= is_rounded(value);
            negatives += usize::from(value < 0.0);
            let index = if column.categorical { id as usize } else { index };
            entries[index] = Entry::new(key(value as f32), id);
        }
        let slot = column.slot as usize;
        let value = |id: usize| matrix.get(source[id] as usize, slot);
        let ranker = Ranker { full_value: rounded.then_some(value), threads, control };
        column.distinct = ranker.rank(entries, spare)?;
        column.note_values_of(entries, value)?;
        if entries.len() < source.len() {
            insert_zeros(column, entries, negatives)?;
        }
        Ok(())
    };
    let tasks = memory::collect(columns.iter_mut().zip(sorted.columns_mut()))?;
    parallel::in_batches(tasks, usize::MAX, |batch| {
        spares.lend(|spare| {
            batch.into_iter().try_for_each(|(column, entries)| rank_column(column, entries, spare))
        })
    })?;
    Ok(sorted)
}

/// Makes room in the ranks for the zeros, which have no entries and follow `negatives` entries.
fn insert_zeros(column: &mut ColumnInfo, entries: &mut [Entry], negatives: usize) -> Result<()> {
    let (below, above) = entries.split_at_mut(negatives);
    let zero = below.last().map_or(0, |entry| entry.rank() + 1);
    (column.zero_rank, column.distinct) = (Some(zero), column.distinct + 1);
    above.iter_mut().for_each(|entry| *entry = entry.with_rank(entry.rank().saturating_add(1)));
    if let Some(values) = &mut column.values {
        let (below, above) = values.split_at(zero as usize);
        *values =
            Buffer::collect(values.len() + 1, below.iter().chain(&[0.0]).chain(above).copied())?;
    }
    Ok(())
}
