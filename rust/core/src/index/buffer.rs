//! Memory for the large arrays of a fit.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{Error, Result, memory};

/// Zeroed items. Large buffers ask for huge pages, which spare most page faults and TLB misses.
pub enum Buffer<T> {
    Small(Vec<T>),
    Large(MmapMut, usize),
}

impl<T: Pod> Buffer<T> {
    const HUGE_PAGE: usize = 2 << 20;

    pub fn new(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        if bytes < Self::HUGE_PAGE / 2 {
            return memory::filled(len, T::zeroed()).map(Self::Small);
        }
        let map = bytes.checked_next_multiple_of(Self::HUGE_PAGE).map(MmapMut::map_anon);
        let Some(Ok(map)) = map else { return Err(Error::OutOfMemory { bytes }) };
        // Only a hint: a kernel that declines it costs speed alone.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        memory::check_headroom().map(|()| Self::Large(map, bytes))
    }

    /// The first `len` of some `items`.
    pub fn collect(len: usize, items: impl Iterator<Item = T>) -> Result<Self> {
        let mut buffer = Self::new(len)?;
        buffer.iter_mut().zip(items).for_each(|(slot, item)| *slot = item);
        Ok(buffer)
    }

    pub fn truncated(mut self, len: usize) -> Self {
        match &mut self {
            Self::Small(items) => items.truncate(len),
            Self::Large(_, bytes) => *bytes = (len * size_of::<T>()).min(*bytes),
        }
        self
    }

    /// The first `len` items, whatever they hold, after growing if there are fewer.
    #[inline]
    pub fn at_least(&mut self, len: usize) -> Result<&mut [T]> {
        if self.len() < len {
            *self = Self::default();
            *self = Self::new(len + len / 16)?;
        }
        Ok(&mut self[..len])
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self::Small(Vec::new())
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Small(items) => items,
            Self::Large(map, bytes) => bytemuck::cast_slice(&map[..*bytes]),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Small(items) => items,
            Self::Large(map, bytes) => bytemuck::cast_slice_mut(&mut map[..*bytes]),
        }
    }
}
