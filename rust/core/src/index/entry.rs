//! The unit of the sorted index, and the memory that holds it.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use memmap2::MmapMut;

use crate::{Error, Result, memory};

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

/// Zeroed entries. Large buffers ask for huge pages, which spare most page faults and TLB misses.
pub enum Buffer {
    Small(Vec<Entry>),
    Large(MmapMut),
}

impl Buffer {
    const HUGE_PAGE: usize = 2 << 20;

    pub fn new(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<Entry>());
        if bytes < Self::HUGE_PAGE {
            return memory::filled(len, Entry(0)).map(Self::Small);
        }
        let map = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
        // Only a hint: a kernel that declines it costs speed alone.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self::Large(map))
    }

    /// The first `len` entries, whatever they hold, after growing if there are fewer.
    #[inline]
    pub fn at_least(&mut self, len: usize) -> Result<&mut [Entry]> {
        if self.len() < len {
            *self = Self::default();
            *self = Self::new(len + len / 16)?;
        }
        Ok(&mut self[..len])
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self::Small(Vec::new())
    }
}

impl Deref for Buffer {
    type Target = [Entry];

    #[inline]
    fn deref(&self) -> &[Entry] {
        match self {
            Self::Small(entries) => entries,
            Self::Large(map) => bytemuck::cast_slice(map),
        }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Entry] {
        match self {
            Self::Small(entries) => entries,
            Self::Large(map) => bytemuck::cast_slice_mut(map),
        }
    }
}
