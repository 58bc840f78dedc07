//! Ranking a column of few distinct values by looking them up, which needs no sort of the rows.

use fearless_simd::dispatch;

use super::MISSING;
use super::rank::{key, value_of_key};
use super::staging::StagedColumn;
use crate::util::lanes;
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

/// As [`rank_few_values`], but only for flags, pixels and other whole numbers from 0 to 255. Each is
/// its own place in the table, and no row is returned with its key.
pub fn rank_whole_numbers(keys: &mut StagedColumn) -> Result<Option<Vec<(usize, u32)>>> {
    let (level, mut highest) = (lanes::instructions(None), 0);
    for (_, piece) in keys.pieces() {
        let Some(own) = dispatch!(level, _ => highest_place(piece)) else { return Ok(None) };
        highest = highest.max(own);
    }
    let (mut is_met, mut ones) = ([false; 512], 0);
    for (_, piece) in keys.pieces() {
        ones += dispatch!(level, _ => write_places(piece)) as usize;
        if highest > 1 {
            piece.iter().for_each(|&cell| is_met[cell as usize % 512] = true);
        }
    }
    if highest <= 1 {
        (is_met[0], is_met[1]) = (ones < keys.len(), ones > 0);
    }
    let (mut ranks, mut met) = ([MISSING; 512], Vec::new());
    for value in (0..=highest.min(255) as usize).filter(|&value| is_met[value]) {
        ranks[value] = met.len() as u32;
        memory::push(&mut met, (0, key(value as f32)))?;
    }
    if met.len() <= highest as usize {
        keys.cells().for_each(|cell| *cell = ranks[*cell as usize % 512]);
    }
    Ok(Some(met))
}

/// A whole number's own value, or 256 for a missing one.
#[inline(always)]
fn place(key: u32) -> u32 {
    // Adding 2²³ to a whole number leaves it in the low bits.
    let whole = (value_of_key(key) + 8_388_608.0).to_bits() & 255;
    if key == MISSING { 256 } else { whole }
}

/// `None` unless every key has a [`place`]. This loop and the next vectorise.
#[inline(always)]
fn highest_place(keys: &[u32]) -> Option<u32> {
    let (mut strays, mut highest) = (0, 0);
    for &cell in keys {
        let stray = (key(0.0) + (place(cell) as i32 as f32).to_bits()) ^ cell;
        strays |= if cell == MISSING { 0 } else { stray };
        highest = highest.max(place(cell));
    }
    (strays == 0).then_some(highest)
}

/// Replaces keys by their places, and sums those.
#[inline(always)]
fn write_places(keys: &mut [u32]) -> u32 {
    let mut sum = 0;
    for cell in keys {
        *cell = place(*cell);
        sum += *cell;
    }
    sum
}
