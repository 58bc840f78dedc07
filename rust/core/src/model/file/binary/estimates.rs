//! A split's numbers nearly follow from its children's. So each is stored as a residual: its
//! distance from that estimate in units of the last place, which mostly fits in a byte or two.
//! Nothing is lost.
//!
//! The estimates are part of the format, and must never change. They use only arithmetic that
//! IEEE 754 makes the same on every machine.

/// An estimate's bits. The sign of a NaN differs between machines, so it counts as 0.
#[inline]
fn bits(estimate: f64) -> u64 {
    if estimate.is_nan() { 0 } else { estimate.to_bits() }
}

/// Distances of 0, -1, 1, -2 and so on are 0, 1, 2, 3 and so on (zigzag encoding).
#[inline]
pub(super) fn residual(value: f64, estimate: f64) -> u64 {
    let distance = value.to_bits().wrapping_sub(bits(estimate)) as i64;
    ((distance << 1) ^ (distance >> 63)) as u64
}

#[inline]
pub(super) fn restore(residual: u64, estimate: f64) -> f64 {
    let distance = (residual >> 1) ^ (residual & 1).wrapping_neg();
    f64::from_bits(bits(estimate).wrapping_add(distance))
}

/// What a split's children say of it.
pub(super) struct Estimates {
    pub weight: f64,
    right_share: f64,
    mean_impurity: f64,
    /// The sum of the squared differences between the children's values so far, and their number.
    apart: f64,
    outputs: f64,
}

impl Estimates {
    /// From the children's places in lists that have an entry for each node.
    #[inline]
    pub fn new([left, right]: [usize; 2], weights: &[f64], impurities: &[f64]) -> Self {
        let weight = weights[left] + weights[right];
        let right_share = weights[right] / weight;
        let mean_impurity = impurities[left] + (impurities[right] - impurities[left]) * right_share;
        Self { weight, right_share, mean_impurity, apart: 0.0, outputs: 0.0 }
    }

    /// A regression's value for its next output, given the children's.
    #[inline]
    pub fn value(&mut self, left: f64, right: f64) -> f64 {
        self.apart += (right - left) * (right - left);
        self.outputs += 1.0;
        left + (right - left) * self.right_share
    }

    /// The law of total variance, which suits squared error. It comes after any values.
    #[inline]
    pub fn impurity(&self) -> f64 {
        let apart = if self.outputs > 1.0 { self.apart / self.outputs } else { self.apart };
        self.mean_impurity + self.right_share * (1.0 - self.right_share) * apart
    }

    /// `scale` is 1 over the root's weight × impurity.
    #[inline]
    pub fn gain(&self, impurity: f64, scale: f64) -> f64 {
        (impurity - self.mean_impurity) * self.weight * scale
    }
}
