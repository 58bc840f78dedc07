//! Grouping a node's rows by the levels of a category, without a sort.

use crate::{Result, memory};

/// The levels of one column in one node, numbered in the order that they are met.
#[derive(Default)]
pub struct Grouping {
    /// By rank, with the missing one last: the level's number plus one. All are 0 between calls.
    numbers: Vec<u32>,
    /// Each level's rank.
    pub ranks: Vec<u32>,
    /// Each level's number of rows.
    pub sizes: Vec<u32>,
    levels: Vec<u32>,
    rows: usize,
}

impl Grouping {
    /// Groups rows by their `ranks`, in a column of this many `distinct` levels.
    pub fn group(&mut self, ranks: &[u32], distinct: u32) -> Result<()> {
        let numbers = memory::at_least(&mut self.numbers, distinct as usize + 1)?;
        let levels = memory::at_least(&mut self.levels, ranks.len())?;
        let most = ranks.len().min(distinct as usize + 1) + 1;
        for list in [&mut self.ranks, &mut self.sizes] {
            list.clear();
            memory::at_least(list, most)?;
        }
        // This loop has no branch, since with many levels the processor cannot predict whether a
        // row's level is new.
        let (met, sizes, mut count) = (&mut self.ranks[..], &mut self.sizes[..], 0);
        for (level, &rank) in levels.iter_mut().zip(ranks) {
            let number = &mut numbers[rank.min(distinct) as usize];
            met[count as usize] = rank;
            count += u32::from(*number == 0);
            *number = std::hint::select_unpredictable(*number == 0, count, *number);
            *level = *number - 1;
            sizes[*level as usize] += 1;
        }
        self.ranks.truncate(count as usize);
        self.sizes.truncate(count as usize);
        self.ranks.iter().for_each(|&rank| numbers[rank.min(distinct) as usize] = 0);
        self.rows = ranks.len();
        Ok(())
    }

    /// Each row's level.
    pub fn levels(&self) -> &[u32] {
        &self.levels[..self.rows]
    }
}
