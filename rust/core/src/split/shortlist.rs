//! The order in which a node's columns are tried, and which need not be.
//!
//! Each column's gain is first bounded as a whole. The most promising column is scanned, and after
//! it only those whose ceiling still reaches the best gain: in most nodes, none.

use super::{Cells, Division, Drawn, Judge, NodeColumn};
use crate::criterion::Scorer;
use crate::index::{MISSING, Segment, split_missing};
use crate::{Monotonic, Result, Splitter};

/// Columns whose ceilings are compared with each other.
const RIVALS: usize = u32::BITS as usize;
/// In a smaller node most columns tie, so no ceiling would rule them out.
const LEAST_ROWS: usize = 4;

/// The positions of the set bits.
#[inline(always)]
fn members(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// Two rows part in only one way, so of the `waiting` columns that are free to part them, all but
/// the one that wins the tie can go. A third of a full regression tree's splits are of two rows.
#[inline(always)]
fn without_outranked(columns: &[Segment], cells: &Cells, waiting: u32) -> u32 {
    let (mut others, mut first) = (0, None);
    for index in members(waiting) {
        let Segment { info, entries } = &columns[index];
        match entries {
            [below, above]
                if above.rank() != MISSING
                    && !info.categorical
                    && info.monotonic == Monotonic::Free =>
            {
                let division =
                    Division::Between { below: below.rank(), above: above.rank(), drawn: None };
                let order = NodeColumn { info, entries, cells }
                    .candidate(0.0, division, false)
                    .precedence();
                if first.is_none_or(|(best, _)| order < best) {
                    first = Some((order, index));
                }
            }
            _ => others |= 1 << index,
        }
    }
    others | first.map_or(0, |(_, index)| 1 << index)
}

impl<S: Scorer> Judge<'_, S> {
    #[inline(always)]
    pub(super) fn search_columns(
        &mut self,
        moved: &mut S::Moved,
        columns: &[Segment],
        cells: &Cells,
        drawn: Option<&Drawn>,
    ) -> Result<()> {
        let skips = self.rules.splitter == Splitter::Best && self.rules.block_rows != Some(0);
        for rivals in columns.chunks(RIVALS) {
            let mut waiting = u32::MAX >> (RIVALS - rivals.len());
            if let Some(drawn) = drawn {
                let features = rivals.iter().rev().map(|column| column.info.feature);
                waiting = features.fold(0, |set, at| set << 1 | u32::from(drawn.contains(at)));
            }
            if skips && self.rules.rows == 2 {
                waiting = without_outranked(rivals, cells, waiting);
            }
            let mut ceilings = [f64::INFINITY; RIVALS];
            let (mut next, mut highest) = (waiting.trailing_zeros() as usize, 0.0);
            if skips && self.rules.rows >= LEAST_ROWS {
                for index in members(waiting) {
                    ceilings[index] = self.ceiling(moved, &rivals[index]);
                    next = if ceilings[index] > highest { index } else { next };
                    highest = if ceilings[index] > highest { ceilings[index] } else { highest };
                }
            }
            while waiting != 0 {
                waiting &= !(1 << next);
                if ceilings[next] >= self.found.floor() {
                    let Segment { info, entries } = &rivals[next];
                    self.search_column(moved, &NodeColumn { info, entries, cells })?;
                }
                next = waiting.trailing_zeros() as usize;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn search_column(&mut self, moved: &mut S::Moved, column: &NodeColumn) -> Result<()> {
        if column.info.categorical {
            self.search_levels(moved, column)
        } else if self.rules.splitter == Splitter::Random {
            self.draw_threshold(moved, column);
            Ok(())
        } else {
            self.scan(moved, column)
        }
    }

    #[inline(always)]
    fn ceiling(&self, moved: &mut S::Moved, column: &Segment) -> f64 {
        let (present, missing) = split_missing(column.entries);
        if column.info.categorical
            || column.entries.len() < self.rules.rows
            || super::scan::has_long_runs(present)
        {
            return f64::INFINITY;
        }
        let mut ceiling = 0.0;
        self.scorer.clear(moved);
        // With the missing values on the right, the cut that sets them apart comes last.
        let mut entries = &column.entries[..present.len() + missing.len().min(1)];
        loop {
            let found = self.scorer.ceiling(moved, entries);
            ceiling = if found > ceiling { found } else { ceiling };
            if entries.len() == present.len() || found == f64::INFINITY {
                return ceiling;
            }
            self.scorer.clear(moved);
            self.scorer.add(moved, missing);
            entries = present;
        }
    }
}
