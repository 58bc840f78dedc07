//! Bounding the gain of a whole column without a branch, so that most columns need no scan.

use std::ops::{BitAnd, Neg};

use bytemuck::{Pod, cast};

use crate::index::Entry;

/// Sums are noted for so many cuts, and then bounded together with vector instructions.
const BATCH: usize = 64;
/// Fewer cuts are not worth a batch.
const LEAST_BATCH: usize = 8;

/// A float of either width.
pub trait Bound: Pod + PartialOrd + Into<f64> {
    /// Integers order positive floats rightly, and their maximum vectorises.
    type Bits: Pod
        + Ord
        + Default
        + From<bool>
        + Neg<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>;
}

impl Bound for f32 {
    type Bits = i32;
}

impl Bound for f64 {
    type Bits = i64;
}

#[inline(always)]
fn score<const STEP: usize, T, B: Bound>(
    bound: &impl Fn(T, i64) -> B,
    sums: T,
    steps: usize,
    step: &[Entry; STEP],
    shifted: &[Entry; STEP],
) -> B::Bits {
    let holds_cut = step[0].rank() != shifted[STEP - 1].rank();
    cast::<B, B::Bits>(bound(sums, (steps * STEP) as i64)) & -B::Bits::from(holds_cut)
}

/// The highest bound among the cuts after every `STEP` entries. `advance` moves a step's entries
/// and notes the sums, which `bound` gets with the number of entries moved so far. A step within
/// one value holds no cut. The last entry only tells the rank that follows, and does not move.
#[inline(always)]
pub fn highest<const STEP: usize, T: Copy + Default, B: Bound>(
    entries: &[Entry],
    mut advance: impl FnMut(&[Entry; STEP]) -> T,
    bound: impl Fn(T, i64) -> B,
) -> f64 {
    let Some((_, moving)) = entries.split_last() else { return 0.0 };
    let steps = moving.as_chunks().0;
    let shifted = &entries[1..].as_chunks().0[..steps.len()];
    let (mut best, mut done) = (B::Bits::default(), 0);
    if steps.len() >= LEAST_BATCH {
        let mut noted = [T::default(); BATCH];
        while steps.len() - done >= LEAST_BATCH {
            let len = BATCH.min((steps.len() - done) / LEAST_BATCH * LEAST_BATCH);
            let (steps, shifted) = (&steps[done..][..len], &shifted[done..][..len]);
            for (noted, steps) in
                noted.as_chunks_mut::<4>().0.iter_mut().zip(steps.as_chunks::<4>().0)
            {
                for at in 0..4 {
                    noted[at] = advance(&steps[at]);
                }
            }
            for at in 0..len {
                best = best.max(score(&bound, noted[at], done + at + 1, &steps[at], &shifted[at]));
            }
            done += len;
        }
    }
    for at in done..steps.len() {
        best = best.max(score(&bound, advance(&steps[at]), at + 1, &steps[at], &shifted[at]));
    }
    cast::<B::Bits, B>(best).into()
}
