//! Stable radix sort of entries by their keys.
//!
//! A long column is first split by its keys' highest bits, so that the remaining passes, from the
//! lowest bits up, each stay within a bucket that fits in cache.

use super::Entry;
use crate::{Control, Result, memory, parallel};

/// Up to this many rows, a comparison sort is faster than clearing a radix sort's histograms.
const COMPARISON_SORT_ROWS: usize = 64;
/// This many entries and their spare copy fit in the second-level cache.
const CACHED_ROWS: usize = 49_152;
/// The fewest rows that are worth a thread of their own.
const ROWS_PER_THREAD: usize = 32_768;
/// A float's sign, exponent and three more bits: no bucket then holds much of a usual column.
const TOP_BITS: u32 = 12;
const LOW_BITS: u32 = 11;

/// Sorts `entries` by key, on up to `threads` threads. `spare` is as long. Equal keys stay in order
/// of row, if they came in that order.
pub fn sort(
    entries: &mut [Entry],
    spare: &mut [Entry],
    threads: usize,
    control: &Control,
) -> Result<()> {
    if entries.len() <= CACHED_ROWS {
        if sort_from_lowest(entries, spare) {
            entries.copy_from_slice(spare);
        }
        return Ok(());
    }
    control.check()?;
    let (threads, first) = (threads.clamp(1, entries.len() / ROWS_PER_THREAD), entries[0]);
    let varying = parallel::in_stretches(entries, threads, |_, some| varying_bits(some, first))?;
    let Some(highest_bit) = varying.into_iter().max().and_then(u64::checked_ilog2) else {
        return Ok(());
    };
    let digit = Digit { shift: (highest_bit + 1 - TOP_BITS).max(32), bits: TOP_BITS };
    let ends = if threads > 1 {
        distribute_in_parallel(entries, spare, digit, threads)?
    } else {
        distribute::<{ 1 << TOP_BITS }>(entries, spare, digit)
    };
    let (rows, mut buckets, mut rest) = (entries.len(), Vec::new(), (spare, entries));
    for end in ends {
        let len = end as usize - (rows - rest.0.len());
        if len > 0 {
            buckets.extend(rest.0.split_off_mut(..len).zip(rest.1.split_off_mut(..len)));
        }
    }
    let finish = |buckets: Vec<(&mut [Entry], &mut [Entry])>| {
        for (bucket, home) in buckets {
            control.check()?;
            // Each call takes twelve of 32 bits, so this goes at most three deep.
            if bucket.len() > (rows / 4).max(CACHED_ROWS) {
                home.copy_from_slice(bucket);
                sort(home, bucket, threads, control)?;
            } else if !sort_from_lowest(bucket, home) {
                home.copy_from_slice(bucket);
            }
        }
        Ok(())
    };
    if threads > 1 {
        parallel::in_batches(buckets, usize::MAX, finish).map(drop)
    } else {
        finish(buckets)
    }
}

/// Bits that all keys share need no pass: small whole numbers take just one.
fn varying_bits(entries: &[Entry], first: Entry) -> u64 {
    entries.iter().fold(0, |bits, entry| bits | (entry.0 ^ first.0)) >> 32 << 32
}

/// The result is in `to` if this returns true, and else in `from`.
fn sort_from_lowest<'a>(mut from: &'a mut [Entry], mut to: &'a mut [Entry]) -> bool {
    if from.len() <= COMPARISON_SORT_ROWS {
        from.sort_unstable();
        return false;
    }
    let (mut varying, mut swapped) = (varying_bits(from, from[0]), false);
    let widest = LOW_BITS.min(from.len().ilog2() + 2);
    // Counting both digits in one pass spares a fifth of the usual bucket's work.
    let span = varying.checked_ilog2().map_or(0, |highest| highest + 1 - varying.trailing_zeros());
    if span > widest && span <= 2 * widest && from.len() >= 1 << (LOW_BITS - 2) {
        let low = Digit { shift: varying.trailing_zeros(), bits: span / 2 };
        let high = Digit { shift: low.shift + low.bits, bits: span - low.bits };
        let mut counts = [[0; 1 << LOW_BITS]; 2];
        for &entry in &*from {
            counts[0][low.of::<{ 1 << LOW_BITS }>(entry)] += 1;
            counts[1][high.of::<{ 1 << LOW_BITS }>(entry)] += 1;
        }
        scatter(from, to, low, &mut counts[0]);
        scatter(to, from, high, &mut counts[1]);
        return false;
    }
    while varying != 0 {
        let shift = varying.trailing_zeros();
        let span = varying.ilog2() + 1 - shift;
        let digit = Digit { shift, bits: span.div_ceil(span.div_ceil(widest)) };
        if digit.bits <= 8 {
            distribute::<256>(from, to, digit);
        } else {
            distribute::<{ 1 << LOW_BITS }>(from, to, digit);
        }
        varying &= !(((1 << digit.bits) - 1) << shift);
        std::mem::swap(&mut from, &mut to);
        swapped = !swapped;
    }
    swapped
}

/// Some neighbouring bits of an entry.
#[derive(Clone, Copy)]
struct Digit {
    shift: u32,
    bits: u32,
}

impl Digit {
    #[inline(always)]
    fn of<const BUCKETS: usize>(self, entry: Entry) -> usize {
        (entry.0 >> self.shift) as usize & (((1 << self.bits) - 1) % BUCKETS)
    }
}

#[inline(always)]
fn histogram<const BUCKETS: usize>(entries: &[Entry], digit: Digit) -> [u32; BUCKETS] {
    let mut counts = [0; BUCKETS];
    for &entry in entries {
        counts[digit.of::<BUCKETS>(entry)] += 1;
    }
    counts
}

/// Copies the entries in order of a digit, and returns where each of its values ends.
#[inline(always)]
fn distribute<const BUCKETS: usize>(
    from: &[Entry],
    to: &mut [Entry],
    digit: Digit,
) -> [u32; BUCKETS] {
    let mut next = histogram::<BUCKETS>(from, digit);
    scatter(from, to, digit, &mut next);
    next
}

/// [`distribute`], given the count of each of the digit's values. Those turn into the ends.
#[inline(always)]
fn scatter<const BUCKETS: usize>(
    from: &[Entry],
    to: &mut [Entry],
    digit: Digit,
    next: &mut [u32; BUCKETS],
) {
    let mut start = 0;
    for slot in &mut next[..1 << digit.bits] {
        start += std::mem::replace(slot, start);
    }
    for &entry in from {
        let slot = &mut next[digit.of::<BUCKETS>(entry)];
        to[*slot as usize] = entry;
        *slot += 1;
    }
}

/// Gives each thread a chunk of `from`, and its own stretch of every bucket in `to`.
fn distribute_in_parallel<const BUCKETS: usize>(
    from: &[Entry],
    mut to: &mut [Entry],
    digit: Digit,
    threads: usize,
) -> Result<[u32; BUCKETS]> {
    let chunks = from.chunks(from.len().div_ceil(threads));
    let counts =
        parallel::map(chunks.clone().collect(), |chunk| Ok(histogram::<BUCKETS>(chunk, digit)))?;
    let mut tasks = Vec::new();
    for chunk in chunks {
        tasks.push((chunk, memory::with_capacity(BUCKETS)?));
    }
    let mut ends = [0; BUCKETS];
    for (bucket, end) in ends.iter_mut().enumerate() {
        for ((_, stretches), counts) in tasks.iter_mut().zip(&counts) {
            let (stretch, rest) = to.split_at_mut(counts[bucket] as usize);
            stretches.push(stretch.iter_mut());
            to = rest;
        }
        *end = (from.len() - to.len()) as u32;
    }
    parallel::map(tasks, |(chunk, mut stretches)| {
        for &entry in chunk {
            if let Some(slot) = stretches[digit.of::<BUCKETS>(entry)].next() {
                *slot = entry;
            }
        }
        Ok(())
    })?;
    Ok(ends)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_comparison_sort() {
        let mut random = fastrand::Rng::with_seed(0);
        let pool = parallel::pool(3).unwrap();
        for rows in [0, 1, 65, 700, CACHED_ROWS + 1, 150_000] {
            for mask in [0, 1, 0x7f0, 0xffff, 0xf000_000f, u32::MAX] {
                for (threads, outlier) in [(1, 0), (1, u32::MAX), (3, 0), (3, u32::MAX)] {
                    let mut key = |row| if row == 7 { outlier } else { random.u32(..) & mask };
                    let mut entries: Vec<_> =
                        (0..rows as u32).map(|row| Entry::new(key(row), row)).collect();
                    let (mut expected, mut spare) = (entries.clone(), entries.clone());
                    expected.sort_unstable();
                    pool.install(|| sort(&mut entries, &mut spare, threads, &Control::default()))
                        .unwrap();
                    assert!(entries == expected, "{rows} rows, mask {mask:x}, {threads} threads");
                }
            }
        }
    }
}
