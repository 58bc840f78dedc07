//! Gini and entropy over any number of classes, kept up to date in constant time per row.

use std::ops::{Add, Sub};
use std::sync::OnceLock;

use crate::{Result, memory};

/// Writes a side's weight × impurity as `finish(outputs × term(weight) - Σ term(class weight))`.
/// Terms are integers, so the sum can be updated one class at a time without drifting.
pub trait Impurity: Send + Sync {
    type Term: Copy + Default + Add<Output = Self::Term> + Sub<Output = Self::Term> + Send + Sync;

    fn term(&self, weight: i64) -> Self::Term;

    /// The loss of a side of this `weight`, as a numerator and a denominator.
    fn loss(&self, terms: Self::Term, weight: i64, outputs: i64) -> (f64, f64);

    /// How much a class's term grows when its weight goes from `from` to `from + by`.
    #[inline(always)]
    fn rise(&self, from: i64, by: i64) -> Self::Term {
        self.term(from + by) - self.term(from)
    }
}

/// Gini where the squares fit in 64 bits.
pub struct SmallGini;

impl Impurity for SmallGini {
    type Term = i64;

    #[inline(always)]
    fn term(&self, weight: i64) -> i64 {
        weight * weight
    }

    #[inline(always)]
    fn loss(&self, terms: i64, weight: i64, outputs: i64) -> (f64, f64) {
        ((outputs * weight * weight - terms) as f64, weight as f64)
    }

    #[inline(always)]
    fn rise(&self, from: i64, by: i64) -> i64 {
        by * (2 * from + by)
    }
}

/// Gini of weights at full scale. With many outputs, squares give up `shift` low bits to fit.
pub struct WideGini {
    pub shift: u32,
}

impl Impurity for WideGini {
    type Term = i128;

    #[inline(always)]
    fn term(&self, weight: i64) -> i128 {
        (i128::from(weight) * i128::from(weight)) >> (self.shift % 64)
    }

    #[inline(always)]
    fn loss(&self, terms: i128, weight: i64, outputs: i64) -> (f64, f64) {
        let mixed = i128::from(outputs) * self.term(weight) - terms;
        // Convert in two halves: the processor has an instruction for an i64, but none for an i128.
        let (high, low) = ((mixed >> 63) as i64, mixed as i64 & i64::MAX);
        (high as f64 * (1u64 << 63) as f64 + low as f64, weight as f64)
    }
}

/// `count × ln(count)` for every count up to the root's, made when first needed.
pub struct EntropyTable {
    rows: usize,
    scale: f64,
    terms: OnceLock<Result<Vec<i64>>>,
}

impl EntropyTable {
    pub fn new(rows: usize, outputs: usize) -> Self {
        let largest = (outputs * rows) as f64 * (rows as f64).ln().max(1.0);
        Self { rows, scale: (1u64 << 61) as f64 / largest, terms: OnceLock::new() }
    }

    /// The table, and what one nat counts in it.
    pub fn get(&self) -> Result<(CountedEntropy<'_>, f64)> {
        let term = |count: usize| (count as f64 * (count.max(1) as f64).ln() * self.scale) as i64;
        let terms = self.terms.get_or_init(|| memory::collect((0..self.rows + 1).map(term)));
        Ok((CountedEntropy(terms.as_ref().map_err(Clone::clone)?), self.scale))
    }
}

/// Entropy without weights.
pub struct CountedEntropy<'a>(&'a [i64]);

impl Impurity for CountedEntropy<'_> {
    type Term = i64;

    #[inline(always)]
    fn term(&self, weight: i64) -> i64 {
        self.0[weight as usize]
    }

    #[inline(always)]
    fn loss(&self, terms: i64, weight: i64, outputs: i64) -> (f64, f64) {
        ((outputs * self.term(weight) - terms) as f64, 1.0)
    }
}

/// Entropy of weights at full scale.
pub struct WeightedEntropy {
    pub total: f64,
    /// What one nat counts: little enough that the sum over classes and outputs fits.
    pub scale: f64,
}

impl Impurity for WeightedEntropy {
    type Term = i64;

    #[inline(always)]
    fn term(&self, weight: i64) -> i64 {
        (weight as f64 * (weight.max(1) as f64 / self.total).ln() * self.scale) as i64
    }

    #[inline(always)]
    fn loss(&self, terms: i64, weight: i64, outputs: i64) -> (f64, f64) {
        ((outputs * self.term(weight) - terms) as f64, 1.0)
    }
}
