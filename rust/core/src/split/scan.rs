//! The numeric scan: every cut of a sorted column, for any criterion.
//!
//! A long column is first crossed a block at a time, which bounds the gain inside each block and
//! scores the cuts between blocks. Only blocks whose bound still reaches the best gain are then
//! scored cut by cut. What is skipped can neither win nor tie.

use std::ops::Range;

use fearless_simd::dispatch;

use super::{Division, Layout, SortedColumn, SplitEvaluator};
use crate::criterion::Scorer;
use crate::index::{ColumnInfo, Entry, UpTo, split_missing};
use crate::{Result, memory};

/// How many rows are scored one by one between two checks for cancellation.
const UNCHECKED_ROWS: usize = 1 << 16;
/// Finding where a run of equal values ends costs about as much as scoring this many rows.
const LONG_RUN: usize = 12;

/// The rows in a block, or 0 for no blocks. A longer block has a looser bound, which a larger node
/// can afford because its best gain is larger too.
#[inline(always)]
fn block_rows<S: Scorer>(node_rows: usize, entries: usize) -> usize {
    match node_rows {
        _ if !S::BOUNDS_BLOCKS || entries < 3 * 16 => 0,
        // Where scoring a cut is costly, short blocks pay for their many bounds.
        ..1_024 if !S::CHEAP_TEST => 6,
        _ if !S::CHEAP_TEST => (node_rows.isqrt() / 4).min(256),
        ..1_024 => 16,
        _ => (node_rows.isqrt() / 2).min(256).next_multiple_of(16),
    }
}

/// Whether values repeat often enough that it pays to move all the entries of a value at once.
#[inline(always)]
fn has_long_runs(entries: &[Entry]) -> bool {
    match entries {
        [first, .., last] if entries.len() >= 2 * LONG_RUN => {
            (first.rank().abs_diff(last.rank()) as usize + 1) * LONG_RUN <= entries.len()
        }
        _ => false,
    }
}

/// The buffers that a thread reuses from one scan to the next.
#[derive(Default)]
pub struct ScanScratch {
    /// The start and the bound of each block that the scan must return to.
    blocks: Vec<(usize, f64)>,
    /// A sparse column's positive entries, from the highest.
    reversed: Vec<Entry>,
}

/// The rows that are on the moved side from the start.
#[derive(Clone, Copy)]
pub enum Ahead<'a> {
    Entries(&'a [Entry]),
    /// Every row's rank, the ranks whose rows have moved, and the number of those rows.
    Ranks(&'a [u32], UpTo, usize),
}

impl Ahead<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        match *self {
            Self::Entries(entries) => entries.len(),
            Self::Ranks(_, _, rows) => rows,
        }
    }
}

/// One pass that moves entries to the other side, in order.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    pub column: &'a ColumnInfo,
    pub ahead: Ahead<'a>,
    pub entries: &'a [Entry],
    /// The rank that follows the last entry, if a cut can lie there.
    pub next_rank: Option<u32>,
    pub(super) layout: Layout,
}

impl<S: Scorer> SplitEvaluator<'_, S> {
    /// Tries every cut of a column, with missing values on either side. A sparse column's zeros
    /// have no entries to move. So its negative values move to the left from the lowest, and its
    /// positive values to the right from the highest.
    pub(super) fn scan(&mut self, moved: &mut S::Moved, column: SortedColumn) -> Result<()> {
        let (mut rising, missing) = split_missing(column.entries);
        let (next_rank, column) = (column.zero_rank, column.info);
        let mut reversed = Vec::new();
        if let Some(zero) = next_rank {
            let positive;
            (rising, positive) = rising.split_at(rising.partition_point(|at| at.rank() < zero));
            reversed = std::mem::take(&mut self.scratch.reversed);
            reversed.clear();
            memory::reserve(&mut reversed, positive.len())?;
            reversed.extend(positive.iter().rev());
        }
        if !missing.is_empty() {
            self.scorer.clear(moved);
            self.scorer.add(moved, missing);
            let layout = Layout { moved_left: false, missing_left: false };
            self.consider(moved, missing.len(), column, layout, Division::Present);
        }
        for pass in 0..if missing.is_empty() { 2 } else { 4 } {
            let layout = Layout { moved_left: pass % 2 == 0, missing_left: pass >= 2 };
            let entries = if layout.moved_left { rising } else { &reversed[..] };
            let ahead = Ahead::Entries(if layout.moved_left == layout.missing_left {
                missing
            } else {
                &[]
            });
            if !entries.is_empty() {
                self.sweep(moved, &Sweep { column, ahead, entries, next_rank, layout })?;
            }
        }
        if next_rank.is_some() {
            self.scratch.reversed = reversed;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn sweep(&mut self, moved: &mut S::Moved, sweep: &Sweep) -> Result<()> {
        let Sweep { ahead, entries, .. } = *sweep;
        // The cuts that leave enough rows on each side follow the entries in `start..end`.
        let start = self.rules.min_rows.saturating_sub(ahead.len() + 1).min(entries.len());
        let movable = (self.rules.rows - self.rules.min_rows).saturating_sub(ahead.len());
        let end = movable.min(entries.len() - 1).max(start);
        self.rewind(moved, ahead);
        if start > 0 {
            self.scorer.add(moved, &entries[..start]);
        }
        self.scratch.blocks.clear();

        // Bounds are loose where one side is nearly empty, so the ends are scored cut by cut.
        let forced = self.rules.strategy.block_rows;
        let block = forced
            .unwrap_or_else(|| block_rows::<S>(self.rules.rows, entries.len()))
            .min(entries.len());
        let mut at = start;
        if forced != Some(0) && has_long_runs(entries) {
            self.score_runs(moved, sweep, start..end)?;
            at = end;
        } else if block > 0 && end - start >= 3 * block {
            self.score_each(moved, sweep, at..at + block);
            at = self.bound_blocks(moved, sweep, at + block..end - block / 2, block)?;
        }
        while at < end {
            self.rules.control.check()?;
            let stop = end.min(at + UNCHECKED_ROWS);
            self.score_each(moved, sweep, at..stop);
            at = stop;
        }
        if let Some(next_rank) = sweep.next_rank {
            self.scorer.add(moved, &entries[end..]);
            self.consider_after(moved, sweep, entries.len() - 1, next_rank);
        }
        self.score_blocks(moved, sweep, block)
    }

    /// Moves the rows that are `ahead`, and no others.
    #[inline(always)]
    pub(super) fn rewind(&self, moved: &mut S::Moved, ahead: Ahead) {
        self.scorer.clear(moved);
        match ahead {
            Ahead::Entries([]) | Ahead::Ranks(_, _, 0) => (),
            Ahead::Entries(entries) => self.scorer.add(moved, entries),
            Ahead::Ranks(ranks, wanted, _) => self.add_up_to(moved, ranks, wanted),
        }
    }

    #[inline(never)]
    fn add_up_to(&self, moved: &mut S::Moved, ranks: &[u32], wanted: UpTo) {
        dispatch!(self.rules.level, _ => self.scorer.add_up_to(moved, ranks, wanted));
    }

    /// Moves the entries in `range` a value at a time, and scores the cut after each value.
    #[inline(always)]
    fn score_runs(
        &mut self,
        moved: &mut S::Moved,
        sweep: &Sweep,
        range: Range<usize>,
    ) -> Result<()> {
        let (entries, mut at) = (sweep.entries, range.start);
        while at < range.end {
            self.rules.control.check()?;
            let rank = entries[at].rank();
            let run = entries[at..range.end].partition_point(|entry| entry.rank() == rank);
            // Unless zeros follow, no cut needs the last value's rows.
            let is_cut = entries[at + run].rank() != rank;
            if is_cut || sweep.next_rank.is_some() {
                self.scorer.add(moved, &entries[at..at + run]);
            }
            at += run;
            if is_cut && self.scorer.may_reach(moved, self.found.floor()) {
                self.consider_after(moved, sweep, at - 1, entries[at].rank());
            }
        }
        Ok(())
    }

    /// Crosses the whole blocks in `range`, and returns where they end.
    #[inline(always)]
    fn bound_blocks(
        &mut self,
        moved: &mut S::Moved,
        sweep: &Sweep,
        range: Range<usize>,
        block: usize,
    ) -> Result<usize> {
        let (entries, mut at) = (sweep.entries, range.start);
        while at + block <= range.end {
            self.rules.control.check()?;
            let mut stop = at;
            while stop + block <= range.end && entries[stop + block].rank() == entries[at].rank() {
                stop += block;
            }
            if stop > at {
                self.scorer.add(moved, &entries[at..stop]);
                at = stop;
                continue;
            }
            let floor = self.found.floor();
            let bound = self.scorer.add_bounded(moved, &entries[at..at + block], floor);
            at += block;
            if bound >= floor {
                memory::push(&mut self.scratch.blocks, (at - block, bound))?;
                if entries[at - 1].rank() != entries[at].rank() {
                    self.consider_after(moved, sweep, at - 1, entries[at].rank());
                }
            }
        }
        Ok(at)
    }

    #[inline(always)]
    fn score_blocks(&mut self, moved: &mut S::Moved, sweep: &Sweep, block: usize) -> Result<()> {
        let mut position = None;
        for index in 0..self.scratch.blocks.len() {
            let (start, bound) = self.scratch.blocks[index];
            if bound < self.found.floor() {
                continue;
            }
            self.rules.control.check()?;
            if position.is_none() {
                self.rewind(moved, sweep.ahead);
            }
            self.scorer.add(moved, &sweep.entries[position.unwrap_or(0)..start]);
            // The cut at the block's end has been scored.
            let stop = start + block - 1;
            self.score_each(moved, sweep, start..stop);
            position = Some(stop);
        }
        Ok(())
    }

    /// Moves the entries in `range`, and scores the cut after each.
    #[inline(always)]
    fn score_each(&mut self, moved: &mut S::Moved, sweep: &Sweep, range: Range<usize>) {
        let (scorer, mut floor) = (self.scorer, self.found.floor());
        for (offset, pair) in sweep.entries[range.start..range.end + 1].windows(2).enumerate() {
            scorer.push(moved, pair[0].row());
            let is_cut = pair[0].rank() != pair[1].rank();
            // A cheap test of the gain goes first: it nearly always fails, so its branch is well
            // predicted, while the branch on `is_cut` is not.
            let reaches = (S::CHEAP_TEST || is_cut) && scorer.may_reach(moved, floor);
            if reaches && is_cut {
                self.consider_after(moved, sweep, range.start + offset, pair[1].rank());
                floor = self.found.floor();
            }
        }
    }

    fn consider_after(&mut self, moved: &S::Moved, sweep: &Sweep, index: usize, next_rank: u32) {
        let rank = sweep.entries[index].rank();
        let division = Division::between(rank.min(next_rank), rank.max(next_rank), None);
        self.consider(moved, sweep.ahead.len() + index + 1, sweep.column, sweep.layout, division);
    }
}
