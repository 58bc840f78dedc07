//! Remembering the columns that were found constant in a node, which its descendants need not read.
//!
//! On flags and one-hot columns, most of those that a deep node draws are such.

use std::ops::Range;

use crate::index::ColumnInfo;
use crate::util::lanes::{self, members};
use crate::{Result, memory};

/// A node is known by its stretch of the tree's rows, which holds those of its descendants. Growth
/// goes depth first, so the latest stretch of each column is enough.
#[derive(Default)]
pub struct Constants {
    /// By slot. It is empty unless nodes draw their columns from a dense table.
    stretches: Vec<[u32; 2]>,
    node: [u32; 2],
}

impl Constants {
    /// Moves on to the node of these `rows`, in a table of this many `columns`.
    #[inline(always)]
    pub fn enter(&mut self, rows: Range<usize>, columns: usize) -> Result<()> {
        self.node = [rows.start as u32, rows.end as u32];
        memory::at_least(&mut self.stretches, columns).map(drop)
    }

    /// Notes that the `columns` are constant, but for the lanes in which they may be `varying`.
    #[inline(always)]
    pub fn note(&mut self, columns: &[&ColumnInfo], varying: u64) {
        if !self.stretches.is_empty() {
            for lane in members(!varying & lanes::first(columns.len())) {
                self.stretches[columns[lane].slot as usize] = self.node;
            }
        }
    }

    #[inline(always)]
    pub fn contains(&self, slot: u32) -> bool {
        let [start, end] = self.stretches.get(slot as usize).copied().unwrap_or([1, 0]);
        (start <= self.node[0]) & (self.node[1] <= end)
    }

    /// Drops the `columns` that are known to be constant. It takes no branch on that.
    #[inline(always)]
    pub fn drop_from(&self, columns: &mut Vec<&ColumnInfo>) {
        let mut kept = 0;
        for at in 0..columns.len() {
            columns[kept] = columns[at];
            kept += usize::from(!self.contains(columns[at].slot));
        }
        columns.truncate(kept);
    }
}
