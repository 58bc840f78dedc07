//! Sixteen numbers side by side, for the vector instructions that are chosen at run time.
//!
//! A function that takes a `Simd` must be inlined into a `dispatch!`, which compiles it once for
//! each instruction set.

use std::num::NonZeroUsize;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, u32x16};
use once_cell::race::OnceNonZeroUsize;

pub const LANES: usize = 16;

/// A vector in memory. It fills one cache line.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Words(pub [u32; LANES]);

/// As [`Words`], of floats.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Floats(pub [f32; LANES]);

impl Words {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> u32x16<S> {
        self.0.simd_into(simd)
    }

    /// The lanes that fill one of the processor's own vectors. Work on few columns needs only the
    /// first part, and a loop over one part keeps its sums in registers.
    #[inline(always)]
    pub fn part<S: Simd>(&self, simd: S, index: usize) -> S::u32s {
        S::u32s::from_slice(simd, &self.0[index * S::u32s::LEN % LANES..][..S::u32s::LEN])
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, index: usize, part: S::u32s) {
        part.store_slice(&mut self.0[index * S::u32s::LEN % LANES..][..S::u32s::LEN]);
    }

    /// A part that has a `word` for each of the `items`, and then the last one's again.
    #[inline(always)]
    pub fn of_each<S: Simd, T>(simd: S, items: &[&T], word: impl Fn(&T) -> u32) -> S::u32s {
        let last = items.len() - 1;
        S::u32s::from_fn(
            simd,
            #[inline(always)]
            |lane| word(items[lane.min(last)]),
        )
    }
}

impl Floats {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        self.0.simd_into(simd)
    }

    /// As [`Words::part`].
    #[inline(always)]
    pub fn part<S: Simd>(&self, simd: S, index: usize) -> S::f32s {
        S::f32s::from_slice(simd, &self.0[index * S::f32s::LEN % LANES..][..S::f32s::LEN])
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, index: usize, part: S::f32s) {
        part.store_slice(&mut self.0[index * S::f32s::LEN % LANES..][..S::f32s::LEN]);
    }
}

impl<S: Simd> From<u32x16<S>> for Words {
    #[inline(always)]
    fn from(vector: u32x16<S>) -> Self {
        Self(*vector)
    }
}

impl<S: Simd> From<f32x16<S>> for Floats {
    #[inline(always)]
    fn from(vector: f32x16<S>) -> Self {
        Self(*vector)
    }
}

/// The positions of the set bits.
#[inline(always)]
pub fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// The set of the lowest `count` bits, for a count from 1 to 64.
#[inline(always)]
pub fn first(count: usize) -> u64 {
    u64::MAX >> (64 - count)
}

/// The processor's widest vector instructions, up to this many `bits` and up to the number in the
/// environment variable `OXCART_VECTOR_BITS`, which is read once.
pub fn instructions(bits: Option<usize>) -> Level {
    static ALLOWED: OnceNonZeroUsize = OnceNonZeroUsize::new();
    let allowed = ALLOWED.get_or_init(|| {
        let setting = std::env::var("OXCART_VECTOR_BITS").ok();
        setting.and_then(|text| text.trim().parse().ok()).unwrap_or(NonZeroUsize::MAX)
    });
    match bits.unwrap_or(usize::MAX).min(allowed.get()) {
        512.. => Level::new(),
        #[cfg(target_arch = "x86_64")]
        256.. => Level::new().as_avx2().map_or(Level::new(), Level::Avx2),
        #[cfg(target_arch = "x86_64")]
        _ => Level::new().as_sse4_2().map_or(Level::baseline(), Level::Sse4_2),
        #[cfg(not(target_arch = "x86_64"))]
        _ => Level::baseline(),
    }
}

/// The width in bits of the vectors that the core uses.
pub fn vector_bits() -> usize {
    fn bits<S: Simd>(_: S) -> usize {
        8 * S::u8s::LEN
    }
    fearless_simd::dispatch!(instructions(None), simd => bits(simd))
}
