//! Numbers for each row that depend on its ranks and not on its position.
//!
//! Each is a sum over the row's cells, in integers, so a table's are the sums of its shards'.

use super::{MISSING, RankedTable};
use crate::{Control, Result, memory, parallel};

/// This many rows stay in the cache while each of their columns is read.
const BLOCK_ROWS: usize = 256;
/// The terms of more values than this would not stay in the cache.
const MOST_LOOKED_UP: usize = 256;
/// If at most one value in this many repeats an earlier one, all of a column's values count as
/// unique. Counting them would miss the cache at every row.
const NEARLY_UNIQUE: usize = 20;
/// The steps in which [`RankedTable::surprisals`] counts one bit.
pub const STEPS_PER_BIT: u32 = 1 << 16;

impl RankedTable {
    /// Each row's sum, with wrapping, of a hash of each of its cells. Equal rows get equal keys.
    /// The `features` number the columns.
    pub fn row_keys(&self, features: &[usize], control: &Control) -> Result<Vec<u64>> {
        self.row_sums(|slot, rank| hash(features[slot], rank), control)
    }

    /// Each row's sum over its first `width` cells of -log₂(the share of the rows that have the cell's value),
    /// in [`STEPS_PER_BIT`]. It measures how unlikely the row is if the columns are independent.
    pub fn surprisals(&self, width: usize, control: &Control) -> Result<Vec<u64>> {
        let mut sparse = self.sparse().map(|sorted| sorted.columns());
        let columns = self
            .columns
            .iter()
            .take(width)
            .map(|it| (it, sparse.as_mut().and_then(Iterator::next)));
        let steps = |count: u32| {
            ((self.rows as f64 / f64::from(count)).log2() * f64::from(STEPS_PER_BIT)) as u32
        };
        let unique = steps(1);
        let by_rank = parallel::map(memory::collect(columns)?, |(column, entries)| {
            control.check()?;
            if column.distinct as usize >= self.rows - self.rows / NEARLY_UNIQUE {
                return Ok(vec![unique]);
            }
            // Missing values are counted after the last rank.
            let mut counts = memory::filled(column.distinct as usize + 1, 0u32)?;
            let mut add = |rank: u32, rows: usize| {
                counts[rank.min(column.distinct) as usize] += rows as u32;
            };
            if let Some(entries) = entries {
                entries.iter().for_each(|entry| add(entry.rank(), 1));
                add(column.zero_rank.unwrap_or(MISSING), self.rows - entries.len());
            } else {
                let mut ranks = [0; BLOCK_ROWS];
                for first in (0..self.rows).step_by(BLOCK_ROWS) {
                    let rows = BLOCK_ROWS.min(self.rows - first);
                    self.ranks.read_column(column, &block_ids(first)[..rows], &mut ranks);
                    ranks[..rows].iter().for_each(|&rank| add(rank, 1));
                }
            }
            counts.iter_mut().for_each(|it| *it = if *it <= 1 { unique } else { steps(*it) });
            Ok(counts)
        })?;
        let of_cell = |slot: usize, rank: u32| {
            by_rank.get(slot).map_or(0, |own| own[(rank as usize).min(own.len() - 1)].into())
        };
        self.row_sums(of_cell, control)
    }

    /// Each row's sum, with wrapping, of the `term` for each column's slot and the row's rank there.
    fn row_sums(
        &self,
        term: impl Fn(usize, u32) -> u64 + Sync,
        control: &Control,
    ) -> Result<Vec<u64>> {
        let mut sums = memory::filled(self.rows, 0u64)?;
        let Some(sorted) = self.sparse() else {
            // Where values repeat, their terms are looked up. That of a missing one comes first.
            let tables = parallel::map(memory::collect(self.columns.iter())?, |column| {
                let (slot, distinct) = (column.slot as usize, column.distinct);
                let count = if distinct as usize <= (self.rows / 8).min(MOST_LOOKED_UP) {
                    distinct + 1
                } else {
                    0
                };
                memory::collect((0..count).map(|cell| term(slot, cell.wrapping_sub(1))))
            })?;
            let sum_rows = |start: usize, sums: &mut [u64]| {
                for (sums, first) in sums.chunks_mut(BLOCK_ROWS).zip((start..).step_by(BLOCK_ROWS))
                {
                    control.check()?;
                    for ((slot, column), table) in self.columns.iter().enumerate().zip(&tables) {
                        if let (true, &[_, one, other]) = (column.is_flag, &table[..]) {
                            // Choosing between two terms vectorises, and looking one up does not.
                            self.ranks.zip_column(column, first, sums, |sum, cell| {
                                let is_one = (u64::from(cell) & 1).wrapping_neg();
                                *sum = sum.wrapping_add(other ^ ((one ^ other) & is_one));
                            });
                            continue;
                        }
                        self.ranks.zip_column(column, first, sums, |sum, cell| {
                            let own = table.get(cell as usize).copied();
                            *sum = sum.wrapping_add(
                                own.unwrap_or_else(|| term(slot, cell.wrapping_sub(1))),
                            );
                        });
                    }
                }
                Ok(())
            };
            parallel::in_stretches(&mut sums, parallel::threads(), sum_rows)?
                .into_iter()
                .collect::<Result<()>>()?;
            return Ok(sums);
        };
        // A sparse column has no entries for its zeros, so every row starts out as one of them.
        let mut common = 0u64;
        for (slot, (column, entries)) in self.columns.iter().zip(sorted.columns()).enumerate() {
            control.check()?;
            let zero = term(slot, column.zero_rank.unwrap_or(MISSING));
            common = common.wrapping_add(zero);
            for entry in entries {
                let sum = &mut sums[entry.row()];
                *sum = sum.wrapping_add(term(slot, entry.rank()).wrapping_sub(zero));
            }
        }
        sums.iter_mut().for_each(|sum| *sum = sum.wrapping_add(common));
        Ok(sums)
    }
}

#[inline(always)]
fn block_ids(first: usize) -> [u32; BLOCK_ROWS] {
    std::array::from_fn(|at| (first + at) as u32)
}

/// The finaliser of SplitMix64.
#[inline(always)]
fn hash(feature: usize, rank: u32) -> u64 {
    let mut bits = ((feature as u64) << 32 | u64::from(rank)).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
