//! The order in which a node's columns are tried, and which need not be.
//!
//! Each column's gain is first bounded as a whole. The most promising column is scanned, and after
//! it only those whose ceiling still reaches the best gain: in most nodes, none.

use super::{Cells, Drawn, Judge, NodeColumn};
use crate::learn::criteria::Scorer;
use crate::learn::index::{Segment, split_missing};
use crate::{Result, Splitter};

/// Columns whose ceilings are compared with each other.
const RIVALS: usize = 32;
/// In a smaller node most columns tie, so no ceiling would rule them out.
const LEAST_ROWS: usize = 4;

impl<S: Scorer> Judge<'_, S> {
    #[inline(always)]
    pub(super) fn search_columns(
        &mut self,
        moved: &mut S::Moved,
        columns: &[Segment],
        cells: &Cells,
        drawn: Option<&Drawn>,
    ) -> Result<()> {
        let bounds = self.rules.splitter == Splitter::Best
            && self.rules.rows >= LEAST_ROWS
            && self.rules.block_rows != Some(0);
        for rivals in columns.chunks(RIVALS) {
            let (mut ceilings, mut waiting) = ([f64::INFINITY; RIVALS], 0u32);
            let (mut next, mut highest) = (0, f64::NEG_INFINITY);
            for (index, column) in rivals.iter().enumerate() {
                if drawn.is_some_and(|drawn| !drawn.contains(column.info.feature)) {
                    continue;
                }
                waiting |= 1 << index;
                if bounds {
                    ceilings[index] = self.ceiling(moved, column);
                }
                next = if ceilings[index] > highest { index } else { next };
                highest = if ceilings[index] > highest { ceilings[index] } else { highest };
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
