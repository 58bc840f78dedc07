//! Reading a few columns of a sparse table in one node, without moving any entry.
//!
//! A large node filters the sorted columns that it wants. A small one takes its own rows' cells and
//! sorts them. Either way the entries are the same, and whichever reads fewer is used.

use super::sparse::ABSENT;
use super::{ColumnInfo, Entry, Segment, SortedColumns, varies};
use crate::{Result, memory};

const ENTRIES_A_CACHE_LINE: usize = 8;
/// The processor foresees the rest of a longer column.
const PREFETCHED_LINES: usize = 3;

/// A sparse table's cells by row, and where each of its sorted columns starts.
pub struct SparseRows {
    column_starts: Vec<usize>,
    row_starts: Vec<usize>,
    /// In each row the slots rise.
    slots: Vec<u32>,
    ranks: Vec<u32>,
}

/// The buffers that a thread reuses from node to node.
#[derive(Default)]
pub struct SparseScratch {
    /// By id, one more than a row's position in the node. All are 0 between nodes.
    positions: Vec<u32>,
    cells: Vec<(u32, Entry)>,
    entries: Vec<Entry>,
    /// The slot and the number of entries of each column that was read.
    runs: Vec<(u32, usize)>,
}

/// A sparse table in both of its orders.
#[derive(Clone, Copy)]
pub struct BothOrders<'a> {
    pub columns: &'a [ColumnInfo],
    pub sorted: &'a SortedColumns,
    pub rows: &'a SparseRows,
}

impl SparseRows {
    pub fn new(sorted: &SortedColumns, rows: usize) -> Result<Self> {
        let mut column_starts = memory::with_capacity(sorted.columns().len() + 1)?;
        let (mut row_starts, mut cells) = (memory::filled(rows + 2, 0)?, 0);
        column_starts.push(0);
        for column in sorted.columns() {
            column.iter().for_each(|entry| row_starts[entry.row() + 2] += 1);
            cells += column.len();
            column_starts.push(cells);
        }
        (2..rows + 2).for_each(|at| row_starts[at] += row_starts[at - 1]);
        let (mut slots, mut ranks) = (memory::zeroed(cells, 1)?, memory::zeroed(cells, 1)?);
        for (column, slot) in sorted.columns().zip(0..) {
            for entry in column {
                let next = &mut row_starts[entry.row() + 1];
                (slots[*next], ranks[*next]) = (slot, entry.rank());
                *next += 1;
            }
        }
        Ok(Self { column_starts, row_starts, slots, ranks })
    }

    #[inline(always)]
    fn row(&self, id: u32) -> (&[u32], &[u32]) {
        let range = self.row_starts[id as usize]..self.row_starts[id as usize + 1];
        (&self.slots[range.clone()], &self.ranks[range])
    }
}

impl<'a> BothOrders<'a> {
    #[inline(always)]
    fn column(&self, slot: u32) -> &'a [Entry] {
        let starts = &self.rows.column_starts[slot as usize..];
        &self.sorted.entries()[starts[0]..starts[1]]
    }

    /// Those of the `wanted` slots' columns that vary in the rows `ids`, sorted. `is_wanted` tells
    /// the same slots. If none varies, it gives all the other columns that do.
    #[inline(never)]
    pub fn read<'s>(
        &self,
        ids: &[u32],
        wanted: &[u32],
        is_wanted: impl Fn(u32) -> bool,
        scratch: &'s mut SparseScratch,
    ) -> Result<Vec<Segment<'s>>>
    where
        'a: 's,
    {
        let in_columns: usize = wanted.iter().map(|&slot| self.column(slot).len()).sum();
        let in_rows = self.rows.slots.len() / self.rows.row_starts.len() * ids.len();
        if in_rows < in_columns + ids.len() {
            self.read_rows(ids, is_wanted, scratch)?;
        } else {
            self.filter_columns(ids, wanted, in_columns, scratch)?;
        }
        let mut rest = &scratch.entries[..];
        let mut runs = scratch.runs.iter().map(|run| rest.split_off(..run.1).unwrap_or_default());
        if !runs.any(|entries| varies(entries, ids.len())) {
            self.read_rows(ids, |_| true, scratch)?;
        }
        let (mut segments, mut rest) =
            (memory::with_capacity(scratch.runs.len())?, &mut scratch.entries[..]);
        for &(slot, len) in &scratch.runs {
            let entries = rest.split_off_mut(..len).unwrap_or_default();
            if varies(entries, ids.len()) {
                let info = &self.columns[slot as usize];
                memory::prefetch(info);
                segments.push(Segment { info, entries });
            }
        }
        // The random splitter reads the values at each column's ends.
        for Segment { info, entries } in &segments {
            for entry in [entries[0], entries[entries.len() - 1]] {
                memory::prefetch(info.values().as_ptr().wrapping_add(entry.rank() as usize));
            }
        }
        Ok(segments)
    }

    #[inline(never)]
    fn filter_columns(
        &self,
        ids: &[u32],
        wanted: &[u32],
        most: usize,
        scratch: &mut SparseScratch,
    ) -> Result<()> {
        let positions = memory::at_least(&mut scratch.positions, self.rows.row_starts.len())?;
        let (entries, mut end) = (memory::at_least(&mut scratch.entries, most + 1)?, 0);
        let (runs, mut kept) = (memory::at_least(&mut scratch.runs, wanted.len())?, 0);
        for &slot in wanted {
            let lines = self.column(slot).iter().step_by(ENTRIES_A_CACHE_LINE);
            lines.take(PREFETCHED_LINES).for_each(|entry| memory::prefetch(entry));
        }
        ids.iter().zip(1..).for_each(|(&id, position)| positions[id as usize] = position);
        for &slot in wanted {
            let start = end;
            for entry in self.column(slot) {
                let position = positions[entry.row()].wrapping_sub(1);
                entries[end] = Entry::new(entry.rank(), position);
                end += usize::from(position != ABSENT);
            }
            runs[kept] = (slot, end - start);
            kept += usize::from(end > start);
        }
        ids.iter().for_each(|&id| positions[id as usize] = 0);
        scratch.runs.truncate(kept);
        Ok(())
    }

    #[inline(never)]
    fn read_rows(
        &self,
        ids: &[u32],
        is_wanted: impl Fn(u32) -> bool,
        scratch: &mut SparseScratch,
    ) -> Result<()> {
        let SparseScratch { cells, entries, runs, .. } = scratch;
        cells.clear();
        for (&id, position) in ids.iter().zip(0..) {
            let (slots, ranks) = self.rows.row(id);
            memory::reserve(cells, slots.len())?;
            for (at, &slot) in slots.iter().enumerate() {
                if is_wanted(slot) {
                    cells.push((slot, Entry::new(ranks[at], position)));
                }
            }
        }
        cells.sort_unstable();
        let entries = memory::at_least(entries, cells.len())?;
        entries.iter_mut().zip(&*cells).for_each(|(entry, cell)| *entry = cell.1);
        runs.clear();
        memory::reserve(runs, cells.len())?;
        runs.extend(cells.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.len())));
        Ok(())
    }

    /// Writes a column's rank in each of the rows `ids`, which rise.
    pub fn read_column(&self, column: &ColumnInfo, ids: &[u32], ranks: &mut [u32]) {
        ranks.fill(column.zero_rank.unwrap_or(0));
        let entries = self.column(column.slot);
        if entries.len() < ids.len() {
            for entry in entries {
                if let Ok(position) = ids.binary_search(&(entry.row() as u32)) {
                    ranks[position] = entry.rank();
                }
            }
            return;
        }
        for (rank, &id) in ranks.iter_mut().zip(ids) {
            let (slots, own) = self.rows.row(id);
            if let Ok(at) = slots.binary_search(&column.slot) {
                *rank = own[at];
            }
        }
    }
}
