//! Allocations that fail with an error, where `Vec`'s own methods would abort the process.
//!
//! Use these for anything whose size grows with the input.

use smallvec::{Array, SmallVec};

use crate::{Error, Result};

/// From this size up, an allocation is followed by [`check_headroom`], which is cheap beside it.
const LARGE: usize = 64 << 10;

/// The error for a list of `len` items that could not get room for `extra` more.
pub(crate) fn refused<T>(len: usize, extra: usize) -> Error {
    Error::OutOfMemory { bytes: extra.saturating_add(len).saturating_mul(size_of::<T>()) }
}

/// Makes room for `extra` more items.
#[inline(always)]
pub fn reserve<T>(items: &mut Vec<T>, extra: usize) -> Result<()> {
    if items.capacity() - items.len() >= extra { Ok(()) } else { grow(items, extra) }
}

#[cold]
fn grow<T>(items: &mut Vec<T>, extra: usize) -> Result<()> {
    items.try_reserve(extra).map_err(|_| refused::<T>(items.len(), extra))?;
    if items.capacity() * size_of::<T>() >= LARGE { check_headroom() } else { Ok(()) }
}

/// Fails unless there is memory to spare. Small allocations cannot fail
/// without aborting, so a large one must not take the last of the memory.
pub(crate) fn check_headroom() -> Result<()> {
    let (mut probe, bytes) = (Vec::<u8>::new(), 8 * LARGE);
    probe.try_reserve(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
    // The compiler would otherwise remove an allocation that is never used.
    drop(std::hint::black_box(probe));
    Ok(())
}

/// [`reserve`] for a vector that holds its first few items inline.
#[inline(always)]
pub(crate) fn reserve_small<A: Array>(items: &mut SmallVec<A>, extra: usize) -> Result<()> {
    if items.capacity() - items.len() >= extra {
        return Ok(());
    }
    items.try_reserve(extra).map_err(|_| refused::<A::Item>(items.len(), extra))
}

/// Gives such a vector this many items, whatever they hold.
#[inline(always)]
pub(crate) fn exactly<A: Array<Item: Clone + Default>>(
    items: &mut SmallVec<A>,
    len: usize,
) -> Result<&mut [A::Item]> {
    if items.len() != len {
        reserve_small(items, len)?;
        items.resize(len, Default::default());
    }
    Ok(&mut items[..len])
}

/// An empty vector with room for `capacity` items.
#[inline]
pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserve(&mut items, capacity)?;
    Ok(items)
}

/// `len` copies of `value`.
#[inline]
pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut items = with_capacity(len)?;
    items.resize(len, value);
    Ok(items)
}

/// `rows` × `width` zeros, in pages that the threads which write them are the first to touch.
pub(crate) fn zeroed<T: bytemuck::Zeroable>(rows: usize, width: usize) -> Result<Vec<T>> {
    let len = rows.saturating_mul(width);
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| refused::<T>(0, len))
}

/// Collects an iterator of known length.
#[inline]
pub fn collect<T>(source: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = with_capacity(source.len())?;
    items.extend(source);
    Ok(items)
}

/// Appends one item.
#[inline(always)]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    reserve(items, 1)?;
    items.push(item);
    Ok(())
}

/// The first `len` items of scratch space, whatever they hold, after growing it if need be.
#[inline(always)]
pub(crate) fn at_least<T: Clone + Default>(items: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if items.len() < len {
        reserve(items, len - items.len())?;
        items.resize(len, T::default());
    }
    Ok(&mut items[..len])
}

/// Asks for the memory at `address` to be brought into the cache, without waiting for it.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction needs only SSE, which every x86-64 has, and never faults.
    // It halves the time that a large tree takes over a large table.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
