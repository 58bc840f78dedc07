//! Dividing a node's rows, and each of its sorted columns, between its two children.
//!
//! Rows are renumbered from 0 in each child, so everything that a node looks up by row is as
//! small as the node, and soon fits in cache.

mod lanes;
mod sides;

use std::hint::select_unpredictable;

use pulp::Arch;

use crate::index::{Buffer, Entry, Segment};
use crate::{Result, memory};
use lanes::{Deal, LANES};
pub use sides::Sides;

/// Past this many rows, a table of new row numbers no longer fits the second-level cache.
const COMPACT_ROUTE_ROWS: usize = 150_000;

/// Destinations are looked up for so many rows at a time, so that their cache misses overlap.
const BATCH: usize = 64;

/// A row's *destination* is its number in its child, with this bit set in the smaller child.
const MOVES: u32 = 1 << 31;

/// Holds the destinations.
enum Lookup {
    /// By row.
    Table(Vec<u32>),
    /// By 32 rows: their bits, and above those the number of earlier rows that move.
    Compact(Vec<u64>),
}

/// Where each row of a node goes. The larger child's entries stay in place, and the smaller
/// child's move behind them, so a lopsided split copies little.
pub struct Route {
    lookup: Lookup,
    moving: usize,
    left_moves: bool,
    arch: Arch,
}

#[inline(always)]
fn destination(moves: bool, row: u32, moved_earlier: u32) -> u32 {
    select_unpredictable(moves, moved_earlier | MOVES, row - moved_earlier)
}

#[inline(always)]
fn unpack(word: u64, row: u32) -> u32 {
    let from_row = (word as u32) << (31 - row % 32);
    let moved_earlier = (word >> 32) as u32 + (from_row << 1).count_ones();
    destination(from_row >> 31 == 1, row, moved_earlier)
}

impl Route {
    /// Also divides the node's `ids`, and returns the left and the right child's.
    pub fn new<'a>(
        mut sides: Sides,
        ids: &'a mut [u32],
        compact: Option<bool>,
        arch: Arch,
        spare: &mut Buffer,
    ) -> Result<(Self, [&'a mut [u32]; 2])> {
        let (rows, right) = (ids.len(), sides.count());
        let (left_moves, moving) = (2 * right > rows, right.min(rows - right));
        if left_moves {
            sides.invert(rows);
        }
        let spare = bytemuck::cast_slice_mut(spare.at_least(moving + 1)?);
        let words = sides.words();
        let lookup = if compact.unwrap_or(rows > COMPACT_ROUTE_ROWS) {
            divide_ids(ids, words, spare, |_, _| ());
            let mut moved = 0;
            Lookup::Compact(memory::collect(words.iter().map(|&word| {
                let earlier = moved;
                moved += u64::from(word.count_ones());
                earlier << 32 | u64::from(word)
            }))?)
        } else {
            let mut table = memory::filled(rows, 0)?;
            divide_ids(ids, words, spare, |row, destination| table[row] = destination);
            Lookup::Table(table)
        };
        let route = Self { lookup, moving, left_moves, arch };
        let children = route.children(ids, rows - moving);
        Ok((route, children))
    }

    /// The spare room that [`Self::partition`] needs.
    pub fn spare_len(&self) -> usize {
        self.moving + LANES
    }

    /// Divides each column's entries, keeping their order, and hands `keep` the left child's and
    /// the right child's.
    #[inline]
    pub fn partition<'a>(
        &self,
        segments: impl Iterator<Item = Segment<'a>>,
        spare: &mut [Entry],
        keep: impl FnMut([Segment<'a>; 2]),
    ) {
        match self.arch {
            #[cfg(target_arch = "x86_64")]
            Arch::V4(simd) => simd.vectorize(
                #[inline(always)]
                || self.partition_with(simd, segments, spare, keep),
            ),
            #[cfg(target_arch = "x86_64")]
            Arch::V3(simd) => simd.vectorize(
                #[inline(always)]
                || self.partition_with(simd, segments, spare, keep),
            ),
            _ => self.partition_with(pulp::Scalar::new(), segments, spare, keep),
        }
    }

    #[inline(always)]
    fn partition_with<'a>(
        &self,
        simd: impl Deal,
        segments: impl Iterator<Item = Segment<'a>>,
        spare: &mut [Entry],
        mut keep: impl FnMut([Segment<'a>; 2]),
    ) {
        let (mut found_rows, mut found_words) = Default::default();
        for Segment { info, entries } in segments {
            let staying = match &self.lookup {
                Lookup::Table(table) => {
                    let table = &table[..];
                    divide(
                        simd,
                        entries,
                        spare,
                        &mut found_rows,
                        |row| table[row],
                        |found, _| found,
                    )
                }
                Lookup::Compact(words) => {
                    let words = &words[..];
                    divide(simd, entries, spare, &mut found_words, |row| words[row / 32], unpack)
                }
            };
            let [left, right] = self.children(entries, staying);
            keep([Segment { info, entries: left }, Segment { info, entries: right }]);
        }
    }

    #[inline(always)]
    fn children<'a, T>(&self, items: &'a mut [T], staying: usize) -> [&'a mut [T]; 2] {
        let (stayed, moved) = items.split_at_mut(staying);
        if self.left_moves { [moved, stayed] } else { [stayed, moved] }
    }
}

/// Moves the ids whose bits are set to the back, and tells `note` each row's destination.
#[inline(always)]
fn divide_ids(ids: &mut [u32], bits: &[u32], spare: &mut [u32], mut note: impl FnMut(usize, u32)) {
    let mut moved = 0;
    for (mut word, first) in bits.iter().copied().zip((0..).step_by(32)) {
        for row in first..ids.len().min(first + 32) {
            let (id, moves) = (ids[row], word & 1 == 1);
            note(row, destination(moves, row as u32, moved as u32));
            ids[row - moved] = id;
            spare[moved] = id;
            moved += usize::from(moves);
            word >>= 1;
        }
    }
    let staying = ids.len() - moved;
    ids[staying..].copy_from_slice(&spare[..moved]);
}

#[inline(always)]
fn lanes_at(entries: &mut [Entry], start: usize) -> &mut [Entry; LANES] {
    &mut entries[start..start + LANES].as_chunks_mut().0[0]
}

/// A stable partition without branches, which returns how many entries stay. A row's destination
/// is found in two steps, so that the second, which reads no memory, vectorises.
#[inline(always)]
fn divide<T: Copy>(
    simd: impl Deal,
    entries: &mut [Entry],
    spare: &mut [Entry],
    found: &mut [[T; LANES]; BATCH / LANES],
    find: impl Fn(usize) -> T,
    decode: impl Fn(T, u32) -> u32,
) -> usize {
    let (mut done, mut moved) = (0, 0);
    while entries.len() - done >= LANES {
        let chunks = entries[done..].as_chunks::<LANES>().0;
        let len = chunks.len().min(found.len());
        for (found, chunk) in found.iter_mut().zip(chunks) {
            for lane in 0..LANES {
                found[lane] = find(chunk[lane].row());
            }
        }
        for found in &found[..len] {
            let (chunk, mut destinations) = (*lanes_at(entries, done), [0; LANES]);
            for lane in 0..LANES {
                destinations[lane] = decode(found[lane], chunk[lane].row() as u32);
            }
            let (stayed, aside) = (lanes_at(entries, done - moved), lanes_at(spare, moved));
            moved += simd.deal(chunk, destinations, stayed, aside);
            done += LANES;
        }
    }
    for index in done..entries.len() {
        let entry = entries[index];
        let destination = decode(find(entry.row()), entry.row() as u32);
        let entry = Entry::new(entry.rank(), destination & !MOVES);
        entries[index - moved] = entry;
        spare[moved] = entry;
        moved += usize::from(destination >= MOVES);
    }
    let staying = entries.len() - moved;
    match (&mut entries[staying..], &spare[..moved]) {
        // A call to copy so few costs more than the rest of a tiny node's partition.
        ([first], [only]) => *first = *only,
        ([first, second], [one, other]) => (*first, *second) = (*one, *other),
        (back, aside) => back.copy_from_slice(aside),
    }
    staying
}
