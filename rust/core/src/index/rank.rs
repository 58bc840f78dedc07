//! From a column's values to sorted entries with dense ranks.
//!
//! Values are sorted by their single-precision rounding, which takes half the passes of a 64-bit
//! key. The few runs that the rounding merged are then sorted by their full values.

use fearless_simd::prelude::*;

use super::{Buffer, Entry, MISSING, radix, split_missing};
use crate::{Control, Result, parallel};

/// The key of zero. Adding one to a key, as a tile does, then leaves the low bits of a short float
/// clear, whatever its sign.
const ZERO_KEY: u32 = i32::MAX as u32;

/// An integer that sorts as the value does. Both zeros share one, and NaN's is [`MISSING`].
#[inline(always)]
pub fn key(value: f32) -> u32 {
    let size = value.abs().to_bits();
    let ordered = if value < 0.0 { ZERO_KEY.wrapping_sub(size) } else { ZERO_KEY + size };
    if value.is_nan() { MISSING } else { ordered }
}

/// [`key`] in each lane, for values that are not NaN.
#[inline(always)]
pub fn keys_of<S: Simd>(values: S::f32s) -> S::u32s {
    let (sizes, zero) = (values.abs().to_bits(), S::u32s::splat(values.token(), ZERO_KEY));
    values.simd_lt(0.0).select(zero - sizes, zero + sizes)
}

/// The key of a value that is rounded up to single precision, and whether that changed it.
#[inline(always)]
pub fn key_above(value: f64) -> (u32, bool) {
    (key(value as f32) + u32::from(f64::from(value as f32) < value), is_rounded(value))
}

/// Undoes [`key`].
#[inline(always)]
pub fn value_of_key(key: u32) -> f32 {
    let signed = key.wrapping_sub(ZERO_KEY);
    f32::from_bits((signed as i32).unsigned_abs() | signed & 1 << 31)
}

/// [`value_of_key`] in each lane.
#[inline(always)]
pub fn values_of_keys<S: Simd>(keys: S::u32s) -> S::f32s {
    let signed = keys - ZERO_KEY;
    (signed.bitcast::<S::i32s>().abs().bitcast::<S::u32s>() | signed & (1 << 31)).bitcast()
}

pub fn full_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// Whether [`key`] may merge this value with another.
#[inline(always)]
pub fn is_rounded(value: f64) -> bool {
    (f64::from(value as f32) - value).abs() > 0.0
}

/// Sorts and ranks one column.
pub struct Ranker<'a, V> {
    /// The value in an entry's row, if any key [`is_rounded`].
    pub full_value: Option<V>,
    pub threads: usize,
    pub control: &'a Control,
}

impl<V: Fn(usize) -> f64 + Sync> Ranker<'_, V> {
    /// Sorts keyed entries, whose rows must rise, and replaces the keys by dense ranks. Returns the
    /// number of distinct present values.
    pub fn rank(&self, entries: &mut [Entry], spare: &mut Buffer<Entry>) -> Result<u32> {
        let spare = spare.at_least(entries.len())?;
        radix::sort(entries, spare, self.threads, self.control)?;
        let present = split_missing(entries).0.len();
        self.rank_shared(&mut entries[..present], spare)
    }

    /// Each thread ranks a stretch of sorted entries, and then counts on from the last.
    fn rank_shared(&self, entries: &mut [Entry], mut spare: &mut [Entry]) -> Result<u32> {
        // Reading full values misses the cache, and takes much longer than other columns do.
        let threads = if self.full_value.is_some() { parallel::threads() } else { self.threads };
        let (size, mut rest, mut tasks) =
            (parallel::stretch_len(entries.len(), threads), &mut *entries, Vec::new());
        while !rest.is_empty() {
            let mut len = size.min(rest.len());
            if self.full_value.is_some() {
                len += rest[len..].partition_point(|entry| entry.rank() == rest[len - 1].rank());
            }
            tasks.extend(rest.split_off_mut(..len).zip(spare.split_off_mut(..len)));
        }
        let stretches = parallel::map(tasks, |(stretch, spare)| {
            let (keys, mut distinct) = ([stretch[0].rank(), stretch[stretch.len() - 1].rank()], 0);
            match &self.full_value {
                Some(value) => self.rank_runs(stretch, spare, value, &mut distinct)?,
                None => rank_exact_keys(stretch, &mut distinct),
            }
            Ok((stretch.len(), keys, distinct))
        })?;
        let (mut rest, mut total, mut previous, mut shifts) = (entries, 0, None, Vec::new());
        for (len, [first, last], distinct) in stretches {
            total -= u32::from(previous.replace(last) == Some(first));
            shifts.extend(rest.split_off_mut(..len).zip((total > 0).then_some(total)));
            total += distinct;
        }
        parallel::map(shifts, |(stretch, earlier)| {
            stretch.iter_mut().for_each(|entry| *entry = entry.with_rank(entry.rank() + earlier));
            Ok(())
        })?;
        Ok(total)
    }

    fn rank_runs(
        &self,
        entries: &mut [Entry],
        spare: &mut [Entry],
        value: &V,
        distinct: &mut u32,
    ) -> Result<()> {
        for run in entries.chunk_by_mut(|a, b| a.rank() == b.rank()) {
            if let [only] = run {
                *only = only.with_rank(*distinct);
                *distinct += 1;
            } else {
                self.refine(run, spare, value, distinct)?;
            }
        }
        Ok(())
    }

    /// Ranks a run of equal keys by the next 32 bits that tell its values apart. There are only
    /// 64, so this goes at most two calls deep.
    fn refine(
        &self,
        run: &mut [Entry],
        spare: &mut [Entry],
        value: &V,
        distinct: &mut u32,
    ) -> Result<()> {
        self.control.check()?;
        let spare = &mut spare[..run.len()];
        let (mut low, mut high) = (u64::MAX, 0);
        for (entry, full) in run.iter().zip(&mut *spare) {
            full.0 = full_key(value(entry.row()));
            (low, high) = (low.min(full.0), high.max(full.0));
        }
        let dropped_bits = 32u32.saturating_sub((high - low).leading_zeros());
        for (entry, full) in run.iter_mut().zip(&*spare) {
            *entry = entry.with_rank(((full.0 - low) >> dropped_bits) as u32);
        }
        if low < high {
            radix::sort(run, spare, self.threads, self.control)?;
        }
        if dropped_bits > 0 {
            return self.rank_runs(run, spare, value, distinct);
        }
        rank_exact_keys(run, distinct);
        Ok(())
    }
}

/// Replaces sorted keys by dense ranks, counting on from `distinct`.
fn rank_exact_keys(entries: &mut [Entry], distinct: &mut u32) {
    let Some(first) = entries.first() else { return };
    let (mut rank, mut previous) = (*distinct, first.rank());
    for entry in entries {
        rank += u32::from(entry.rank() != previous);
        previous = entry.rank();
        *entry = entry.with_rank(rank);
    }
    *distinct = rank + 1;
}

/// Reorders `rows` by `value`, which is never NaN, keeping the order of ties.
pub fn sort_rows(
    rows: &mut [u32],
    value: impl Fn(usize) -> f64 + Sync,
    control: &Control,
) -> Result<()> {
    let (mut entries, threads) = (Buffer::<Entry>::new(rows.len())?, parallel::threads());
    let rounded = parallel::in_stretches(&mut entries, threads, |start, stretch| {
        let mut rounded = false;
        for ((entry, &row), position) in stretch.iter_mut().zip(&rows[start..]).zip(start..) {
            let value = value(row as usize);
            rounded |= is_rounded(value);
            *entry = Entry::new(key(value as f32), position as u32);
        }
        rounded
    })?;
    let full_value = rounded.contains(&true).then_some(|at: usize| value(rows[at] as usize));
    Ranker { full_value, threads, control }.rank(&mut entries, &mut Buffer::default())?;
    parallel::in_stretches(&mut entries, threads, |_, stretch| {
        stretch.iter_mut().for_each(|entry| *entry = entry.with_rank(rows[entry.row()]));
    })?;
    parallel::in_stretches(rows, threads, |start, stretch| {
        stretch.iter_mut().zip(&entries[start..]).for_each(|(row, entry)| *row = entry.rank());
    })
    .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_count_on_across_threads() {
        const ROWS: u32 = 100_000;
        let (pool, control) = (parallel::pool(4).unwrap(), &Control::default());
        // Runs that end where a thread's stretch does, that cross it, and that fill several.
        for run in [1, 7, ROWS / 4, ROWS / 3, ROWS] {
            let keyed = |row| Entry::new(key((row / run) as f32), row);
            let mut entries: Vec<_> = (0..ROWS).map(keyed).collect();
            let ranker = Ranker { full_value: None::<fn(usize) -> f64>, threads: 4, control };
            let distinct = pool.install(|| ranker.rank(&mut entries, &mut Buffer::default()));
            assert_eq!(distinct.unwrap(), ROWS.div_ceil(run));
            assert!(entries.into_iter().eq((0..ROWS).map(|row| Entry::new(row / run, row))));

            // Pairs of rows differ in the digits that a key lacks.
            let full_value = Some(|row: usize| (row / 2) as f64);
            let keyed = |row| Entry::new(row / (2 * run), row);
            let mut entries: Vec<_> = (0..ROWS).map(keyed).collect();
            let ranker = Ranker { full_value, threads: 1, control };
            let distinct = pool.install(|| ranker.rank(&mut entries, &mut Buffer::default()));
            assert_eq!(distinct.unwrap(), ROWS / 2);
            assert!(entries.into_iter().eq((0..ROWS).map(|row| Entry::new(row / 2, row))));
        }
    }
}
