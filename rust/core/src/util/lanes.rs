//! Sixteen numbers side by side, for the vector instructions that are chosen at run time.
//!
//! A function that takes a `Simd` must be inlined into a `dispatch!`, which compiles it once for
//! each instruction set.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd, SimdInto, f32x16, u32x16};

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
}

impl Floats {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        self.0.simd_into(simd)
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

/// The processor's widest vector instructions, up to this many `bits`.
pub fn instructions(bits: Option<usize>) -> Level {
    match bits {
        None | Some(512..) => Level::new(),
        #[cfg(target_arch = "x86_64")]
        Some(256..) => Level::new().as_avx2().map_or(Level::baseline(), Level::Avx2),
        Some(_) => Level::baseline(),
    }
}
