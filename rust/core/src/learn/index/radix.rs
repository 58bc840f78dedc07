//! Stable radix sort of entries by their keys.

use super::Entry;
use crate::{Control, Result, memory, parallel};

/// Up to here, comparing beats clearing histograms.
const COMPARISON_SORT_ROWS: usize = 96;
/// From here, three passes of 11 bits beat four of 8.
const WIDE_DIGIT_ROWS: usize = 2_048;
/// A thread's share of a column must be worth waking it.
const ROWS_PER_THREAD: usize = 32_768;

/// Sorts `entries`, whose rows must rise, on up to `threads` threads. The result is in `spare` if
/// this returns true, and else in `entries`.
pub fn sort(
    entries: &mut [Entry],
    spare: &mut [Entry],
    threads: usize,
    control: &Control,
) -> Result<bool> {
    if entries.len() <= COMPARISON_SORT_ROWS {
        entries.sort_unstable();
        return Ok(false);
    }
    let first = entries[0].0;
    let varying = entries.iter().fold(0, |bits, entry| bits | (entry.0 ^ first)) >> 32 << 32;
    let threads = threads.min(entries.len() / ROWS_PER_THREAD);
    if entries.len() < WIDE_DIGIT_ROWS {
        sort_by_digits::<256>(entries, spare, varying, 1, control)
    } else {
        sort_by_digits::<2048>(entries, spare, varying, threads, control)
    }
}

fn sort_by_digits<'a, const BUCKETS: usize>(
    mut from: &'a mut [Entry],
    mut to: &'a mut [Entry],
    mut varying: u64,
    threads: usize,
    control: &Control,
) -> Result<bool> {
    let mut in_spare = false;
    // Bits that all keys share need no pass: small whole numbers take just one.
    while varying != 0 {
        control.check()?;
        let shift = varying.trailing_zeros();
        if threads > 1 {
            distribute_in_parallel::<BUCKETS>(from, to, shift, threads)?;
        } else {
            distribute::<BUCKETS>(from, to, shift);
        }
        varying &= !((BUCKETS as u64 - 1) << shift);
        std::mem::swap(&mut from, &mut to);
        in_spare = !in_spare;
    }
    Ok(in_spare)
}

#[inline(always)]
fn digit<const BUCKETS: usize>(entry: Entry, shift: u32) -> usize {
    (entry.0 >> shift) as usize % BUCKETS
}

fn histogram<const BUCKETS: usize>(entries: &[Entry], shift: u32) -> [u32; BUCKETS] {
    let mut counts = [0; BUCKETS];
    for &entry in entries {
        counts[digit::<BUCKETS>(entry, shift)] += 1;
    }
    counts
}

fn distribute<const BUCKETS: usize>(from: &[Entry], to: &mut [Entry], shift: u32) {
    let mut next = histogram::<BUCKETS>(from, shift);
    let mut start = 0;
    for slot in &mut next {
        start += std::mem::replace(slot, start);
    }
    for &entry in from {
        let slot = &mut next[digit::<BUCKETS>(entry, shift)];
        to[*slot as usize] = entry;
        *slot += 1;
    }
}

/// Gives each thread a chunk of `from`, and its own stretch of every bucket in `to`.
fn distribute_in_parallel<const BUCKETS: usize>(
    from: &[Entry],
    mut to: &mut [Entry],
    shift: u32,
    threads: usize,
) -> Result<()> {
    let chunks = from.chunks(from.len().div_ceil(threads));
    let counts =
        parallel::map(chunks.clone().collect(), |chunk| Ok(histogram::<BUCKETS>(chunk, shift)))?;
    let mut tasks = Vec::new();
    for chunk in chunks {
        tasks.push((chunk, memory::with_capacity(BUCKETS)?));
    }
    for bucket in 0..BUCKETS {
        for ((_, stretches), counts) in tasks.iter_mut().zip(&counts) {
            let (stretch, rest) = to.split_at_mut(counts[bucket] as usize);
            stretches.push(stretch.iter_mut());
            to = rest;
        }
    }
    parallel::map(tasks, |(chunk, mut stretches)| {
        for &entry in chunk {
            if let Some(slot) = stretches[digit::<BUCKETS>(entry, shift)].next() {
                *slot = entry;
            }
        }
        Ok(())
    })
    .map(drop)
}
