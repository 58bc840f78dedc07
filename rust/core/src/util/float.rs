//! Floating-point arithmetic that does not depend on the units of the data.

use std::ops::{Add, Sub};

/// The power of two that brings a positive `magnitude` into [1, 2), as far as floats reach.
/// Multiplying by it is exact.
#[inline(always)]
pub fn normalizer(magnitude: f64) -> f64 {
    let exponent = (magnitude.abs().to_bits() >> 52).clamp(1, 2045);
    f64::from_bits((2046 - exponent) << 52)
}

/// The larger of two numbers. It is one instruction, where `f64::max` takes four to deal with NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// A running sum that carries its own rounding error along, of numbers or of vectors of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sum<T = f64> {
    rounded: T,
    error: T,
}

impl<T: Copy + Add<Output = T> + Sub<Output = T>> Sum<T> {
    #[inline(always)]
    pub fn new(zero: T) -> Self {
        Self { rounded: zero, error: zero }
    }

    #[inline(always)]
    pub fn map(self, change: impl Fn(T) -> T) -> Self {
        Self { rounded: change(self.rounded), error: change(self.error) }
    }

    #[inline(always)]
    pub fn add(&mut self, term: T) {
        let rounded = self.rounded + term;
        let absorbed = rounded - self.rounded;
        self.error = self.error + ((self.rounded - (rounded - absorbed)) + (term - absorbed));
        self.rounded = rounded;
    }

    #[inline(always)]
    pub fn absorb(&mut self, other: Self) {
        self.add(other.rounded);
        self.error = self.error + other.error;
    }

    #[inline(always)]
    pub fn total(self) -> T {
        self.rounded + self.error
    }
}

impl Sum {
    /// [`Self::of`], with several running sums that vector instructions can keep side by side.
    #[inline]
    pub fn of_slice(terms: &[f64]) -> f64 {
        const WAYS: usize = 4;
        let (blocks, rest) = terms.as_chunks::<WAYS>();
        if blocks.len() < WAYS {
            return Self::of(terms.iter().copied());
        }
        let (mut rounded, mut error, mut sum) = ([0.0; WAYS], [0.0; WAYS], Self::default());
        for block in blocks {
            for way in 0..WAYS {
                let mut own = Self { rounded: rounded[way], error: error[way] };
                own.add(block[way]);
                (rounded[way], error[way]) = (own.rounded, own.error);
            }
        }
        (0..WAYS).for_each(|way| sum.absorb(Self { rounded: rounded[way], error: error[way] }));
        rest.iter().for_each(|&term| sum.add(term));
        sum.total()
    }

    #[inline]
    pub fn of(terms: impl IntoIterator<Item = f64>) -> f64 {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum.total()
    }
}

/// The dot product. It keeps four running sums, since one would wait on each addition.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let sums = a
        .iter()
        .zip(b)
        .fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]));
    let paired = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    a_rest.iter().zip(b_rest).fold(paired, |sum, (a, b)| sum + a * b)
}

/// `observed × ln(observed / expected) - excess`, where `excess` is their difference.
#[inline]
pub fn deviance(observed: f64, expected: f64, excess: f64) -> f64 {
    let ratio = excess / (observed + expected);
    if observed <= 0.0 {
        expected
    } else if ratio.abs() < 0.1 {
        // The two terms would cancel. The logarithm is 2 atanh(ratio), whose series does not.
        let square = ratio * ratio;
        let tail =
            (1..=8).rev().fold(0.0, |tail, k| (tail + f64::from(2 * k + 1).recip()) * square);
        ratio * (excess + 2.0 * observed * tail)
    } else {
        observed * (observed / expected).ln() - excess
    }
}

/// At least `ln(above / below)`, for positive normal numbers, and within 0.002 of it.
#[inline(always)]
pub fn log_ceiling(above: f64, below: f64) -> f64 {
    const ROUNDING: f64 = 1e-13;
    let halvings = (above.to_bits() as i64 - below.to_bits() as i64 + (1 << 51)) >> 52;
    let near = f64::from_bits((below.to_bits() as i64 + (halvings << 52)) as u64);
    let rise = above - near;
    // A Padé approximant of ln(1 + rise / near) that never falls below it.
    let rest = rise * (6.0 * near + rise) / (near * (6.0 * near + 4.0 * rise));
    f64::from(halvings as i32) * std::f64::consts::LN_2 + rest + ROUNDING
}

/// The threshold between two neighbouring values: `below <= threshold < above`.
pub fn midpoint(below: f64, above: f64, decimal: bool) -> f64 {
    let is_between = |threshold: &f64| (below..above).contains(threshold);
    let Some(middle) = Some(below.midpoint(above)).filter(is_between) else {
        return below;
    };
    // So that 8.84 and 8.85 give 8.845 and not 8.844999999999999.
    decimal.then(|| to_15_digits(middle)).filter(is_between).unwrap_or(middle)
}

fn to_15_digits(value: f64) -> f64 {
    // These powers of ten are exact, so dividing a whole number by one rounds as parsing would.
    let mut scales = std::iter::successors(Some(1.0), |scale| Some(scale * 10.0)).take(23);
    if let Some(scale) = scales.find(|scale| value.abs() * scale >= 1e14) {
        let scaled = value * scale;
        let whole = (scaled + 0.5f64.copysign(value)) as i64 as f64;
        if scaled.abs() < 1e15 && (scaled - whole).abs() < 0.4 {
            return whole / scale;
        }
    }
    format!("{value:.14e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn midpoints_stay_between_their_values() {
        let values = [f64::NEG_INFINITY, f64::MIN, -1.0, 0.0, 5e-324, 1.0, 1f64.next_up()];
        let values = [&values[..], &[f64::MAX.next_down(), f64::MAX, f64::INFINITY]].concat();
        for (index, &below) in values.iter().enumerate() {
            for &above in &values[index + 1..] {
                assert!((below..above).contains(&midpoint(below, above, true)));
                assert!((below..above).contains(&midpoint(below, above, false)));
            }
        }
        assert_eq!(midpoint(8.84, 8.85, true), 8.845);
    }

    #[test]
    fn the_ceiling_of_a_logarithm_is_just_above_it() {
        for step in -5000..5000 {
            for below in [1e-20, 1.0, 1.44, 1.99, 3e18] {
                let above = below * (f64::from(step) / 97.0).exp();
                let excess = log_ceiling(above, below) - (above / below).ln();
                assert!((0.0..0.002).contains(&excess), "{above} / {below}: {excess}");
            }
        }
    }

    #[test]
    fn fifteen_digits_are_those_that_print() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..100_000 {
            let value = (random.f64() - 0.5) * 10f64.powi(random.i32(-12..20));
            assert_eq!(Ok(to_15_digits(value)), format!("{value:.14e}").parse());
        }
    }

    #[test]
    fn sums_keep_what_cancellation_would_lose() {
        assert_eq!(Sum::of([1e100, 0.001, -1e100]), 0.001);
    }
}
