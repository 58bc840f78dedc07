//! Grouping a node's rows by the levels of a category, without a sort of the rows.
//!
//! A search moves *bundles* of levels. A bundle is one level, or all the levels whose rows are of
//! one and the same class. The gain is convex, so only a limit on leaves can call for parting those. Under the
//! random splitter, the two sides that it draws are the bundles.

use std::hint::select_unpredictable;

use fastrand::Rng;

use crate::criterion::summary::{ClassSum, runs};
use crate::index::MISSING;
use crate::util::lanes::members;
use crate::{Result, memory};

/// Marks a level that has rows of several classes.
const MIXED: u32 = u32::MAX;

/// The levels of one column in one node.
#[derive(Default)]
pub struct Grouping {
    /// By rank, with the missing one last: the class of the level's rows, and then its bundle.
    slots: Vec<u32>,
    /// A bit for each rank that was met. All are clear between calls.
    met: Vec<u64>,
    /// Each level's rank. They rise.
    pub ranks: Vec<u32>,
    /// Each level's bundle. The numbers follow from the levels, and not from the order of the rows.
    pub bundles: Vec<u32>,
    /// Each row's bundle.
    pub of_rows: Vec<u32>,
    /// Each bundle's number of rows.
    pub sizes: Vec<u32>,
    of_classes: Vec<u32>,
    /// By rank, as the slots are: the level's rows so far, and before the present class. It is empty
    /// unless the levels were found by counting, which also puts their classes in the slots.
    counts: Vec<u32>,
}

impl Grouping {
    /// Lists the levels among the `ranks` of a column of this many `distinct` ones.
    pub fn find_levels(
        &mut self,
        ranks: &[u32],
        distinct: u32,
        classes: &[ClassSum],
    ) -> Result<()> {
        self.counts.clear();
        if (distinct as usize + 1) * classes.len().max(1) <= ranks.len() {
            return self.count_levels(ranks, distinct, classes);
        }
        let words = memory::at_least(&mut self.met, distinct as usize / 64 + 1)?;
        self.ranks.clear();
        let (found, mut count) =
            (memory::at_least(&mut self.ranks, ranks.len().min(distinct as usize + 1) + 1)?, 0);
        // This loop has no branch, since with many levels the processor cannot predict whether a
        // row's level is new.
        for &rank in ranks {
            let rank = rank.min(distinct);
            let (word, bit) = (&mut words[rank as usize / 64], 1 << (rank % 64));
            found[count] = rank;
            count += usize::from(*word & bit == 0);
            *word |= bit;
        }
        let found = &mut found[..count];
        if words.len() > 2 * count {
            found.iter().for_each(|&rank| words[rank as usize / 64] = 0);
            found.sort_unstable();
        } else {
            let mut next = 0;
            for (word, first) in words.iter_mut().zip((0..).step_by(64)) {
                for bit in members(std::mem::take(word)) {
                    (found[next], next) = (first + bit as u32, next + 1);
                }
            }
        }
        if found[count - 1] == distinct {
            found[count - 1] = MISSING;
        }
        self.ranks.truncate(count);
        Ok(())
    }

    /// Where levels have many rows, one pass gives the levels, their sizes and their classes.
    fn count_levels(&mut self, ranks: &[u32], distinct: u32, classes: &[ClassSum]) -> Result<()> {
        let len = distinct as usize + 1;
        let (counts, earlier) = memory::at_least(&mut self.counts, 2 * len)?.split_at_mut(len);
        let slots = memory::at_least(&mut self.slots, len)?;
        let whole = classes.is_empty().then_some(0..ranks.len());
        for (run, class) in runs(classes, ranks.len()).chain(whole).zip(0..) {
            ranks[run].iter().for_each(|&rank| counts[rank.min(distinct) as usize] += 1);
            for ((slot, &count), earlier) in slots.iter_mut().zip(&*counts).zip(&mut *earlier) {
                let own = if *earlier == 0 { class } else { MIXED };
                (*slot, *earlier) = (if count > *earlier { own } else { *slot }, count);
            }
        }
        self.ranks.clear();
        memory::reserve(&mut self.ranks, len)?;
        let all = (0..distinct).chain([MISSING]).zip(&*counts);
        self.ranks.extend(all.filter(|level| *level.1 > 0).map(|level| level.0));
        Ok(())
    }

    /// Bundles the levels that were found in these `ranks`. Without the node's `classes`, each level
    /// is a bundle.
    pub fn bundle(&mut self, ranks: &[u32], distinct: u32, classes: &[ClassSum]) -> Result<()> {
        let slots = memory::at_least(&mut self.slots, distinct as usize + 1)?;
        let slot = |rank: u32| rank.min(distinct) as usize;
        self.bundles.clear();
        self.of_classes.clear();
        memory::reserve(&mut self.bundles, self.ranks.len())?;
        let mut count = self.ranks.len() as u32;
        if classes.is_empty() {
            self.bundles.extend(0..count);
        } else {
            let unmet = classes.len() as u32;
            if self.counts.is_empty() {
                self.ranks.iter().for_each(|&rank| slots[slot(rank)] = unmet);
                for (run, class) in runs(classes, ranks.len()).zip(0..) {
                    for &rank in &ranks[run] {
                        let own = &mut slots[slot(rank)];
                        *own =
                            select_unpredictable((*own == unmet) | (*own == class), class, MIXED);
                    }
                }
            }
            // One more than each class's bundle. The last place is for mixed levels, and stays 0.
            let of_classes = memory::at_least(&mut self.of_classes, classes.len() + 1)?;
            count = 0;
            for &rank in &self.ranks {
                let known = &mut of_classes[slots[slot(rank)].min(unmet) as usize];
                count += u32::from(*known == 0);
                *known = select_unpredictable(*known == 0, count, *known);
                self.bundles.push(*known - 1);
                of_classes[unmet as usize] = 0;
            }
        }
        self.assign_rows(ranks, distinct, count)
    }

    /// Puts each level in one of two bundles at `random`, and leaves neither empty.
    pub fn draw_bundles(&mut self, ranks: &[u32], distinct: u32, mut random: Rng) -> Result<()> {
        self.bundles.clear();
        let bundles = memory::at_least(&mut self.bundles, self.ranks.len())?;
        while bundles.iter().all(|&bundle| bundle == bundles[0]) {
            bundles.fill_with(|| random.bool().into());
        }
        self.assign_rows(ranks, distinct, 2)
    }

    /// Gives each row the bundle of its level, of which there are this `count`.
    fn assign_rows(&mut self, ranks: &[u32], distinct: u32, count: u32) -> Result<()> {
        let slots = memory::at_least(&mut self.slots, distinct as usize + 1)?;
        let slot = |rank: u32| rank.min(distinct) as usize;
        self.of_rows.clear();
        self.sizes.clear();
        self.ranks.iter().zip(&self.bundles).for_each(|(&rank, &own)| slots[slot(rank)] = own);
        memory::reserve(&mut self.of_rows, ranks.len())?;
        self.of_rows.extend(ranks.iter().map(|&rank| slots[slot(rank)]));
        let sizes = memory::at_least(&mut self.sizes, count as usize)?;
        if self.counts.is_empty() {
            self.of_rows.iter().for_each(|&bundle| sizes[bundle as usize] += 1);
        } else {
            let levels = self.ranks.iter().zip(&self.bundles);
            levels.for_each(|(&rank, &own)| sizes[own as usize] += self.counts[slot(rank)]);
        }
        Ok(())
    }
}
