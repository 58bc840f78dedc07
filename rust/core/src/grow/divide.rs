//! Dividing a node's rows between its children, in the order that they had.

use std::mem::take;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, mask32x16, u32x16};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::node::{Node, Rows};
use super::{Learner, Workspace};
use crate::criterion::summary::Summary;
use crate::index::{Entry, Segment, varies};
use crate::util::lanes::LANES;
use crate::{Monotonic, Result, Split, memory, parallel};

/// Marks the new position of a row that goes right.
const RIGHT: u32 = 1 << 31;
/// Fewer entries are divided on one thread, since that ends before another would have started.
const SHARED_ENTRIES: usize = 32_768;

/// A bit for each row of a node, which is set if the row goes left.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sides {
    words: SmallVec<[u16; 8]>,
    left: usize,
}

impl Sides {
    /// No bits yet, with the capacity for those of `rows` rows.
    #[inline(always)]
    pub fn with_capacity(rows: usize) -> Result<Self> {
        let mut words = SmallVec::new();
        memory::reserve_small(&mut words, rows.div_ceil(LANES))?;
        Ok(Self { words, left: 0 })
    }

    /// Adds the bits of the next sixteen rows.
    #[inline(always)]
    pub fn push(&mut self, word: u16) {
        self.words.push(word);
        self.left += word.count_ones() as usize;
    }

    /// Adds a bit for each of the `rows`.
    pub fn push_each<T: Copy>(&mut self, rows: &[T], goes_left: impl Fn(T) -> bool) {
        for rows in rows.chunks(LANES) {
            self.push(
                rows.iter().rev().fold(0, |word, &row| word << 1 | u16::from(goes_left(row))),
            );
        }
    }

    /// The bits of all of a node's `rows`.
    pub fn of<T: Copy>(rows: &[T], goes_left: impl Fn(T) -> bool) -> Result<Self> {
        let mut sides = Self::with_capacity(rows.len())?;
        sides.push_each(rows, goes_left);
        Ok(sides)
    }

    #[inline]
    pub fn goes_left(&self, row: usize) -> bool {
        self.words[row / LANES] >> (row % LANES) & 1 == 1
    }

    /// How many rows go left.
    #[inline]
    pub fn left(&self) -> usize {
        self.left
    }

    /// Whether there is a bit for exactly `rows` rows, and neither side is empty.
    pub fn divides(&self, rows: usize) -> bool {
        self.words.len() == rows.div_ceil(LANES)
            && self.words[(rows - 1) / LANES] >> ((rows - 1) % LANES) <= 1
            && self.words.iter().map(|word| word.count_ones() as usize).sum::<usize>() == self.left
            && (1..rows).contains(&self.left)
    }

    /// Moves the `ids` that go left to the front. `spare` must have space for the others, plus one
    /// vector.
    #[inline(always)]
    fn partition<S: Simd>(&self, simd: S, ids: &mut [u32], spare: &mut [u32]) {
        let (whole, mut left, mut right) = (ids.len() / LANES, 0, 0);
        for (block, &word) in self.words[..whole].iter().enumerate() {
            let block = u32x16::from_slice(simd, &ids[block * LANES..][..LANES]);
            let goes_left = mask32x16::from_bitmask(simd, word.into());
            block.compress(goes_left).store_slice(&mut ids[left..left + LANES]);
            block.compress(!goes_left).store_slice(&mut spare[right..right + LANES]);
            left += word.count_ones() as usize;
            right += word.count_zeros() as usize;
        }
        let mut word = self.words.get(whole).map_or(0, |&word| usize::from(word));
        for row in whole * LANES..ids.len() {
            (ids[left], spare[right]) = (ids[row], ids[row]);
            (left, right, word) = (left + (word & 1), right + (!word & 1), word >> 1);
        }
        ids[left..].copy_from_slice(&spare[..right]);
    }

    /// Writes each row's position in its child to `positions`.
    fn renumber(&self, positions: &mut [u32]) {
        let (mut left, mut right) = (0, RIGHT);
        for (positions, &word) in positions.chunks_mut(LANES).zip(&self.words) {
            for (lane, position) in positions.iter_mut().enumerate() {
                let goes_left = u32::from(word >> lane & 1);
                *position = if goes_left == 1 { left } else { right };
                (left, right) = (left + goes_left, right + 1 - goes_left);
            }
        }
    }
}

impl<'a> Learner<'a> {
    /// What a node's children would be, if it were divided into these `sides`. Neither is empty.
    pub(super) fn summaries(&self, node: &Node, sides: &Sides) -> Result<[Summary; 2]> {
        let mut ids = memory::collect(node.rows.ids.iter().copied())?;
        let mut spare = memory::zeroed(ids.len() - sides.left + LANES, 1)?;
        dispatch!(self.level, simd => sides.partition(simd, &mut ids, &mut spare));
        let (is_shared, both) = (self.threads_for(ids.len()) > 1, ids.split_at(sides.left).into());
        parallel::both(is_shared, both, |ids| {
            Summary::new(self.job.sample, ids, self.job.params.criterion)
        })
    }

    /// Splits a node, and hands its rows on to its children.
    #[inline(always)]
    pub(super) fn divide(
        &self,
        node: &mut Node<'a>,
        split: &Split,
        sides: &Sides,
        workspace: &mut Workspace,
    ) -> Result<[Rows<'a>; 2]> {
        let (place, ids) = (node.rows.place, take(&mut node.rows.ids));
        let spare = memory::at_least(&mut workspace.spare_ids, ids.len() + LANES)?;
        dispatch!(self.level, simd => sides.partition(simd, ids, spare));
        let (left, right) = ids.split_at_mut(sides.left);
        let [mut left_segments, mut right_segments] = [Vec::new(), Vec::new()];
        if self.presorted {
            let (positions, rows) = (&mut spare[..node.len], [left.len(), right.len()]);
            sides.renumber(positions);
            [left_segments, right_segments] =
                self.divide_segments(take(&mut node.rows.segments), positions, rows)?;
        }
        let (params, mut places) = (self.job.params, place.children(left.len(), split.gain));
        if let Some(given) = self.given_split(&place) {
            [places[0].entry, places[1].entry] = given.children;
        }
        if let Some(&monotonic) =
            params.monotonic.get(split.feature as usize).filter(|&&it| it != Monotonic::Free)
        {
            let predict =
                |ids| Summary::new(self.job.sample, ids, params.criterion).map(|it| it.values[0]);
            place.constrain(&mut places, monotonic, [predict(left)?, predict(right)?]);
        }
        Ok([
            Rows { place: places[0], ids: left, segments: left_segments },
            Rows { place: places[1], ids: right, segments: right_segments },
        ])
    }

    /// Divides sorted columns between children of this many `rows`. A column that is constant in a
    /// child is of no use below it either, and is dropped.
    fn divide_segments(
        &self,
        segments: Vec<Segment<'a>>,
        positions: &[u32],
        rows: [usize; 2],
    ) -> Result<[Vec<Segment<'a>>; 2]> {
        let divide = |segments: Vec<Segment<'a>>| {
            let longest = segments.iter().map(|segment| segment.entries.len()).max().unwrap_or(0);
            let mut spare = memory::filled(longest.min(rows[1]) + 1, Entry(0))?;
            let mut children =
                [memory::with_capacity(segments.len())?, memory::with_capacity(segments.len())?];
            for Segment { info, entries } in segments {
                self.job.control.check()?;
                for (side, entries) in
                    partition(entries, positions, &mut spare).into_iter().enumerate()
                {
                    if varies(entries, rows[side]) {
                        children[side].push(Segment { info, entries });
                    }
                }
            }
            Ok(children)
        };
        let entries: usize = segments.iter().map(|segment| segment.entries.len()).sum();
        if self.threads_for(positions.len()) == 1 || entries < SHARED_ENTRIES {
            return divide(segments);
        }
        let mut children = [Vec::new(), Vec::new()];
        for parts in parallel::in_batches(segments, self.job.threads, divide)? {
            for (child, part) in children.iter_mut().zip(parts) {
                memory::reserve(child, part.len())?;
                child.extend(part);
            }
        }
        Ok(children)
    }
}

/// A stable partition without branches, which gives each entry its row's new position.
fn partition<'a>(
    entries: &'a mut [Entry],
    positions: &[u32],
    spare: &mut [Entry],
) -> [&'a mut [Entry]; 2] {
    let mut right = 0;
    for index in 0..entries.len() {
        let position = positions[entries[index].row()];
        let entry = Entry::new(entries[index].rank(), position & !RIGHT);
        (entries[index - right], spare[right]) = (entry, entry);
        right += usize::from(position >= RIGHT);
    }
    let (left, rest) = entries.split_at_mut(entries.len() - right);
    rest.copy_from_slice(&spare[..right]);
    [left, rest]
}
