//! One column's ranks in one node, row by row.

use std::ops::AddAssign;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask32x16, u32x16};

use super::{BothOrders, Buffer, ColumnInfo, Entry, MISSING, Tiles, sort};
use crate::util::lanes::{self, LANES, Words, members};
use crate::{Control, Result, memory, parallel};

/// The ranks below `end`, and perhaps the missing ones.
#[derive(Debug, Clone, Copy)]
pub struct UpTo {
    pub end: u32,
    pub missing: bool,
}

impl UpTo {
    /// Adding one wraps [`MISSING`] round to the front, so that one comparison is enough.
    #[inline(always)]
    pub fn holds(self, rank: u32) -> bool {
        rank.wrapping_add(u32::from(self.missing)) < self.end + u32::from(self.missing)
    }

    /// How many of the `ranks` it holds. This loop and the next vectorise.
    #[inline(always)]
    pub fn count(self, ranks: &[u32]) -> usize {
        let mut count = 0u32;
        for &rank in ranks {
            count += u32::from(self.holds(rank));
        }
        count as usize
    }

    /// The sum of the `terms` of the rows whose `ranks` it holds.
    #[inline(always)]
    pub fn sum<T: Copy, Sum: From<T> + Default + AddAssign>(
        self,
        terms: &[T],
        ranks: &[u32],
    ) -> Sum {
        let mut sum = Sum::default();
        for (&term, &rank) in terms.iter().zip(ranks) {
            sum += if self.holds(rank) { term.into() } else { Sum::default() };
        }
        sum
    }

    #[inline(always)]
    fn holds_each<S: Simd>(self, ranks: u32x16<S>) -> mask32x16<S> {
        (ranks + u32::from(self.missing)).simd_lt(self.end + u32::from(self.missing))
    }
}

/// Holds one column at a time, in whole vectors. The last row's rank fills the last vector.
#[derive(Default)]
pub struct NodeRanks {
    blocks: Vec<Words>,
    rows: usize,
    /// The column that is held, so that it is not read twice.
    slot: Option<u32>,
}

impl NodeRanks {
    /// Marks the held column as stale. Call this on moving to another node.
    #[inline]
    pub fn forget(&mut self) {
        self.slot = None;
    }

    #[inline(always)]
    fn fill(&mut self, rows: usize, write: impl FnOnce(&mut [u32]) -> Result<()>) -> Result<()> {
        let blocks = memory::at_least(&mut self.blocks, rows.div_ceil(LANES) + 1)?;
        let ranks: &mut [u32] = bytemuck::cast_slice_mut(blocks);
        write(&mut ranks[..rows])?;
        let last = ranks[rows - 1];
        ranks[rows..rows + LANES].fill(last);
        self.rows = rows;
        Ok(())
    }

    /// Reads a column of a dense table in the rows `ids`. This many `threads` may help.
    #[inline]
    pub fn read(
        &mut self,
        table: &Tiles,
        column: &ColumnInfo,
        ids: &[u32],
        threads: usize,
    ) -> Result<()> {
        if self.slot.replace(column.slot) == Some(column.slot) {
            return Ok(());
        }
        self.fill(ids.len(), |ranks| {
            let read =
                |start: usize, ranks: &mut [u32]| table.read_column(column, &ids[start..], ranks);
            match threads > 1 && parallel::stretch_len(ids.len(), threads) < ids.len() {
                true => _ = parallel::in_stretches(ranks, threads, read)?,
                false => read(0, ranks),
            }
            Ok(())
        })
    }

    /// Reads a column of a sparse table in the rows `ids`.
    pub fn read_sparse(
        &mut self,
        table: BothOrders,
        column: &ColumnInfo,
        ids: &[u32],
    ) -> Result<()> {
        self.slot = Some(column.slot);
        self.fill(ids.len(), |ranks| {
            table.read_column(column, ids, ranks);
            Ok(())
        })
    }

    /// Takes a column from its sorted `entries` in a node of this many `rows`.
    pub fn unsort(&mut self, column: &ColumnInfo, entries: &[Entry], rows: usize) -> Result<()> {
        self.slot = Some(column.slot);
        self.fill(rows, |ranks| {
            ranks.fill(column.zero_rank.unwrap_or(0));
            entries.iter().for_each(|entry| ranks[entry.row()] = entry.rank());
            Ok(())
        })
    }

    #[inline(always)]
    pub fn ranks(&self) -> &[u32] {
        &bytemuck::cast_slice(&self.blocks)[..self.rows]
    }

    #[inline(always)]
    pub fn blocks(&self) -> &[Words] {
        &self.blocks[..self.rows.div_ceil(LANES)]
    }

    pub fn varies(&self) -> bool {
        let ranks = self.ranks();
        ranks.iter().any(|&rank| rank != ranks[0])
    }

    /// Calls `each` with the set of `wanted` rows in every vector.
    #[inline(always)]
    pub fn select<S: Simd>(&self, simd: S, wanted: UpTo, mut each: impl FnMut(u16)) {
        let Some((last, whole)) = self.blocks().split_last() else { return };
        for block in whole {
            each(wanted.holds_each(block.load(simd)).to_bitmask() as u16);
        }
        let rows = lanes::first(self.rows - whole.len() * LANES);
        each((wanted.holds_each(last.load(simd)).to_bitmask() & rows) as u16);
    }

    #[inline(always)]
    fn count<S: Simd>(&self, simd: S, wanted: UpTo) -> usize {
        let mut count = 0;
        self.select(
            simd,
            wanted,
            #[inline(always)]
            |rows| count += rows.count_ones() as usize,
        );
        count
    }

    /// The first row of this rank.
    #[inline(always)]
    pub fn find<S: Simd>(&self, simd: S, rank: u32) -> Option<usize> {
        for (index, block) in self.blocks().iter().enumerate() {
            if let Some(lane) = members(block.load(simd).simd_eq(rank).to_bitmask()).next() {
                return Some(index * LANES + lane);
            }
        }
        None
    }

    /// [`Self::around`] a rank, and how many rows are `wanted`.
    #[inline(never)]
    pub fn survey(&self, level: Level, rank: u32, wanted: UpTo) -> ([u32; 2], usize) {
        dispatch!(level, simd => (self.around(simd, rank), self.count(simd, wanted)))
    }

    /// The greatest rank up to `rank`, and the least above it, which may be [`MISSING`].
    #[inline(always)]
    fn around<S: Simd>(&self, simd: S, rank: u32) -> [u32; 2] {
        let [mut below, mut above] = [0, MISSING].map(|rank| u32x16::splat(simd, rank));
        for block in self.blocks() {
            let ranks = block.load(simd);
            let is_below = ranks.simd_le(rank);
            below = is_below.select(below.max(ranks), below);
            above = is_below.select(above, above.min(ranks));
        }
        [below.reduce_max(), above.reduce_min()]
    }

    /// The greatest present rank of a set of a small node's rows, and the least rank of the others.
    #[inline(always)]
    pub fn either_side(&self, left: u32) -> [u32; 2] {
        let (mut end, mut above) = (0, MISSING);
        for (row, &rank) in self.ranks().iter().enumerate() {
            let goes_left = (left >> row & 1).wrapping_neg();
            (end, above) = (end.max(rank.wrapping_add(1) & goes_left), above.min(rank | goes_left));
        }
        [end.wrapping_sub(1), above]
    }

    /// The greatest rank of the rows whose `keys` are at most this `limit`.
    #[inline(never)]
    pub fn greatest_up_to(&self, level: Level, keys: &Self, limit: u32) -> u32 {
        dispatch!(level, _ => {
            let mut greatest = 0;
            for (&rank, &key) in self.ranks().iter().zip(keys.ranks()) {
                greatest = greatest.max(if key <= limit { rank } else { 0 });
            }
            greatest
        })
    }

    /// Every row's entry, sorted.
    pub fn sorted<'s>(
        &self,
        scratch: &'s mut Buffer<Entry>,
        control: &Control,
    ) -> Result<&'s [Entry]> {
        let (entries, spare) = scratch.at_least(2 * self.rows)?.split_at_mut(self.rows);
        for ((entry, &rank), row) in entries.iter_mut().zip(self.ranks()).zip(0..) {
            *entry = Entry::new(rank, row);
        }
        sort(entries, spare, 1, control)?;
        Ok(entries)
    }

    /// Writes the entries whose ranks are from `low` to `high` to `entries`, and counts them.
    #[inline(never)]
    pub fn between(&self, level: Level, ends: [u32; 2], entries: &mut [Entry]) -> usize {
        dispatch!(level, simd => self.between_with(simd, ends, entries))
    }

    #[inline(always)]
    fn between_with<S: Simd>(
        &self,
        simd: S,
        [low, high]: [u32; 2],
        entries: &mut [Entry],
    ) -> usize {
        let (ranks, mut count) = (self.ranks(), 0);
        // Taking 64 rows at once makes for fewer loops whose length cannot be predicted.
        for (blocks, start) in self.blocks().chunks(4).zip((0..).step_by(4 * LANES)) {
            let mut inside = 0;
            for (block, shift) in blocks.iter().zip((0..).step_by(LANES)) {
                inside |= (block.load(simd) - low).simd_le(high - low).to_bitmask() << shift;
            }
            for offset in members(inside & lanes::first((self.rows - start).min(4 * LANES))) {
                entries[count] = Entry::new(ranks[start + offset], (start + offset) as u32);
                count += 1;
            }
        }
        count
    }
}
