//! Ranking a column of few distinct values with a hash table, which needs no sort of the rows.

use super::MISSING;
use crate::{Result, memory};

/// More values than this would push the table out of the first-level cache.
const MOST_VALUES: usize = 1_024;
/// With fewer rows for each value, sorting is as fast.
const LEAST_REPEATS: usize = 16;
/// So few of the table's places are taken that nearly every value is found at the first try.
const PLACES_PER_VALUE: usize = 8;

/// Replaces each of a column's sort `keys` by its rank, and returns a row of each rank. If the
/// column has many values, it returns `None` and leaves the keys as they were.
///
/// `exact` gets a row and its key, and gives an integer that sorts as the row's value does.
pub fn rank_few_values(
    keys: &mut [u32],
    exact: impl Fn(usize, u32) -> u64,
) -> Result<Option<Vec<usize>>> {
    let most = MOST_VALUES.min(keys.len() / LEAST_REPEATS);
    if most == 0 {
        return Ok(None);
    }
    let bits = (most * PLACES_PER_VALUE).ilog2();
    // Each value in the order that it was met: its exact key, its sort key and its first row.
    let mut values: Vec<(u64, u32, usize)> = memory::with_capacity(most)?;
    let mut places = memory::filled(1 << bits, u16::MAX)?;
    for row in 0..keys.len() {
        let key = keys[row];
        let wanted = if key == MISSING { u64::MAX } else { exact(row, key) };
        // Fibonacci hashing, with linear probing.
        let mut place = (wanted.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize;
        while let Some(value) = values.get(usize::from(places[place]))
            && value.0 != wanted
        {
            place = (place + 1) & (places.len() - 1);
        }
        if places[place] == u16::MAX {
            if values.len() == most {
                keys[..row].iter_mut().for_each(|met| *met = values[*met as usize].1);
                return Ok(None);
            }
            places[place] = values.len() as u16;
            values.push((wanted, key, row));
        }
        keys[row] = u32::from(places[place]);
    }
    let mut ranks = memory::filled(values.len(), MISSING)?;
    values.retain(|value| value.1 != MISSING);
    values.sort_unstable();
    values.iter().zip(0..).for_each(|(value, rank)| ranks[keys[value.2] as usize] = rank);
    keys.iter_mut().for_each(|met| *met = ranks[*met as usize]);
    memory::collect(values.iter().map(|value| value.2)).map(Some)
}
