//! Dividing a node's rows, and each of its sorted columns, between its two children.
//!
//! Rows are renumbered from 0 in each child, so everything that a node looks up by row is as
//! small as the node, and soon fits in cache.

use pulp::Arch;
use serde::{Deserialize, Serialize};

use super::index::{Buffer, Entry};
use crate::{Result, memory};

/// Past this many rows, a table of new row numbers no longer fits the second-level cache.
const COMPACT_ROUTE_ROWS: usize = 200_000;

/// A bit for each row of a node: set where it goes right.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sides {
    words: Vec<u32>,
}

impl Sides {
    /// Every row on one side.
    pub fn all(rows: usize, right: bool) -> Result<Self> {
        let mut sides = Self { words: memory::filled(rows.div_ceil(32), 0)? };
        if right {
            sides.invert(rows);
        }
        Ok(sides)
    }

    /// Sends these rows to the other side.
    pub fn flip(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.words[entry.row() / 32] ^= 1 << (entry.row() % 32);
        }
    }

    /// Whether these are the sides of `rows` rows, with some on each.
    pub fn divides(&self, rows: usize) -> bool {
        self.words.len() == rows.div_ceil(32)
            && self.words[(rows - 1) / 32] >> ((rows - 1) % 32) <= 1
            && (1..rows).contains(&self.count())
    }

    fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    fn invert(&mut self, rows: usize) {
        self.words.iter_mut().for_each(|word| *word = !*word);
        self.words[(rows - 1) / 32] &= u32::MAX >> (31 - (rows - 1) % 32);
    }
}

/// Gives a row's number in its child, with [`MOVES`] set if that is the smaller child.
enum Lookup {
    /// By row.
    Table(Vec<u32>),
    /// By 32 rows: their bits, and above those the number of earlier rows that move.
    Compact(Vec<u64>),
}

const MOVES: u32 = 1 << 31;

/// Where each row of a node goes. The larger child's entries stay in place, and the smaller
/// child's move behind them, so a lopsided split copies little.
pub struct Route {
    lookup: Lookup,
    moving: usize,
    left_moves: bool,
    arch: Arch,
}

#[inline(always)]
fn look_up_compact(words: &[u64], row: usize) -> u32 {
    let (word, bit) = (words[row / 32], row % 32);
    let earlier = (word >> 32) as u32 + (word as u32 & ((1 << bit) - 1)).count_ones();
    std::hint::select_unpredictable(word >> bit & 1 == 1, earlier | MOVES, row as u32 - earlier)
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
        let left_moves = 2 * right > rows;
        if left_moves {
            sides.invert(rows);
        }
        let mut moving = 0;
        let words = memory::collect(sides.words.iter().map(|&word| {
            let earlier = moving;
            moving += word.count_ones() as usize;
            (earlier as u64) << 32 | u64::from(word)
        }))?;
        let spare = bytemuck::cast_slice_mut(spare.at_least(moving + 1)?);
        let compact = compact.unwrap_or(rows > COMPACT_ROUTE_ROWS);
        let mut table = memory::filled(if compact { 0 } else { rows }, 0)?;
        arch.dispatch(
            #[inline(always)]
            || {
                divide(ids, spare, |row, id| {
                    let destination = look_up_compact(&words, row);
                    if let Some(slot) = table.get_mut(row) {
                        *slot = destination;
                    }
                    (id, destination >= MOVES)
                })
            },
        );
        let lookup = if compact { Lookup::Compact(words) } else { Lookup::Table(table) };
        let route = Self { lookup, moving, left_moves, arch };
        let children = route.children(ids, rows - moving);
        Ok((route, children))
    }

    /// The spare room that [`Self::partition`] needs.
    pub fn spare_len(&self) -> usize {
        self.moving + 1
    }

    /// Divides one column's entries, keeping their order, into the left and the right child's.
    #[inline]
    pub fn partition<'a>(
        &self,
        entries: &'a mut [Entry],
        spare: &mut [Entry],
    ) -> [&'a mut [Entry]; 2] {
        let renumber = |entry: Entry, destination: u32| {
            (Entry::new(entry.rank(), destination & !MOVES), destination >= MOVES)
        };
        let staying = self.arch.dispatch(
            #[inline(always)]
            || match &self.lookup {
                Lookup::Table(table) => {
                    divide(entries, spare, |_, entry| renumber(entry, table[entry.row()]))
                }
                Lookup::Compact(words) => divide(entries, spare, |_, entry| {
                    renumber(entry, look_up_compact(words, entry.row()))
                }),
            },
        );
        self.children(entries, staying)
    }

    fn children<'a, T>(&self, items: &'a mut [T], staying: usize) -> [&'a mut [T]; 2] {
        let (stayed, moved) = items.split_at_mut(staying);
        if self.left_moves { [moved, stayed] } else { [stayed, moved] }
    }
}

/// A stable partition without branches. `place` rewrites an item and tells whether it moves to
/// the back. Returns how many stay.
#[inline(always)]
fn divide<T: Copy>(
    items: &mut [T],
    spare: &mut [T],
    mut place: impl FnMut(usize, T) -> (T, bool),
) -> usize {
    let mut moved = 0;
    for index in 0..items.len() {
        let (item, moves) = place(index, items[index]);
        items[index - moved] = item;
        spare[moved] = item;
        moved += usize::from(moves);
    }
    let staying = items.len() - moved;
    items[staying..].copy_from_slice(&spare[..moved]);
    staying
}
