//! The unit of a sorted column.

use bytemuck::{Pod, Zeroable};

/// The rank of a missing value. It sorts last.
pub const MISSING: u32 = u32::MAX;

/// One cell: its value's dense rank in the column (a sort key until then), and its row's position
/// in the node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Entry(pub u64);

impl Entry {
    #[inline(always)]
    pub fn new(rank: u32, row: u32) -> Self {
        Self(u64::from(rank) << 32 | u64::from(row))
    }

    #[inline(always)]
    pub fn rank(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline(always)]
    pub fn with_rank(self, rank: u32) -> Self {
        Self::new(rank, self.0 as u32)
    }
}

/// Splits sorted entries into the present and the missing ones.
#[inline]
pub fn split_missing(entries: &[Entry]) -> (&[Entry], &[Entry]) {
    match entries.last() {
        Some(last) if last.rank() == MISSING => {
            entries.split_at(entries.partition_point(|entry| entry.rank() != MISSING))
        }
        _ => (entries, &[]),
    }
}
