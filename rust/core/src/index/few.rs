//! Ranking a column of few distinct values with a hash table, which needs no sort of the rows.

use super::MISSING;
use super::staging::StagedColumn;
use crate::{Result, memory};

/// More values than this would push the table out of the first-level cache.
const MOST_VALUES: usize = 1_024;
/// With fewer rows for each value, sorting is as fast.
const LEAST_REPEATS: usize = 16;
/// The table is kept this sparse so that nearly every value is found at the first probe.
const PLACES_PER_VALUE: usize = 4;

/// A place of the table: an exact key, and how many values were met before it.
type Place = (u64, u32);
/// No value has this exact key.
const FREE: u64 = 0;

/// Replaces each of a column's sort `keys` by its rank, and returns a row of each rank with its
/// key. If the column has many values, it returns `None` and leaves the keys as they were.
///
/// `exact` gets a row and its key, and gives a positive integer that sorts as the row's value does.
pub fn rank_few_values(
    keys: &mut StagedColumn,
    exact: impl Fn(usize, u32) -> u64,
) -> Result<Option<Vec<(usize, u32)>>> {
    let most = MOST_VALUES.min(keys.len() / LEAST_REPEATS);
    if most == 0 {
        return Ok(None);
    }
    let bits = (most * PLACES_PER_VALUE).ilog2();
    let mut places: Vec<Place> = memory::filled(1 << bits, (FREE, 0))?;
    // Each value's exact key, first row and sort key, in the order that they were met.
    let mut values: Vec<(u64, usize, u32)> = memory::with_capacity(most)?;
    let mut stopped = None;
    'rows: for (first, piece) in keys.pieces() {
        for (cell, row) in piece.iter_mut().zip(first..) {
            let wanted = if *cell == MISSING { u64::MAX } else { exact(row, *cell) };
            // Fibonacci hashing, with linear probing. Folding the key first spreads whole numbers,
            // whose low bits as floats are all zero.
            let mut place = ((wanted ^ wanted >> 20).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                >> (64 - bits)) as usize;
            while places[place].0 != wanted {
                if places[place].0 != FREE {
                    place = (place + 1) & (places.len() - 1);
                } else if values.len() < most {
                    places[place] = (wanted, values.len() as u32);
                    values.push((wanted, row, *cell));
                } else {
                    stopped = Some(row);
                    break 'rows;
                }
            }
            *cell = places[place].1;
        }
    }
    if let Some(row) = stopped {
        keys.cells().take(row).for_each(|met| *met = values[*met as usize].2);
        return Ok(None);
    }
    let mut ranks = memory::filled(values.len(), MISSING)?;
    values.retain(|value| value.2 != MISSING);
    values.sort_unstable();
    values.iter().zip(0..).for_each(|(value, rank)| ranks[keys.get(value.1) as usize] = rank);
    keys.cells().for_each(|met| *met = ranks[*met as usize]);
    memory::collect(values.iter().map(|&(_, row, key)| (row, key))).map(Some)
}
