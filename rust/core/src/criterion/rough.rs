//! A bound on a quadratic gain in single precision.
//!
//! AVX2 cannot convert 64-bit integers, so this reads only the high half of a fixed-point sum, and
//! adds the most that the low half and the rounding could have been worth.

/// The bits that a fixed-point number loses.
const LOW_BITS: u32 = 32;
/// Covers a dozen roundings, as a share of what was rounded.
const ROUNDING: f32 = 8.0 * f32::EPSILON;

/// Bounds contrast² ÷ both weights, from the moved rows' weight and sum.
#[derive(Clone, Copy)]
pub struct RoughPearson {
    /// Whether the weights, and the sums, are in fixed point. If not, they fit 32 bits.
    fixed: [bool; 2],
    weight: i32,
    sum: f32,
    /// The most that a contrast is off by, beyond a share of itself.
    slack: f32,
}

#[inline(always)]
fn narrow(wide: [i64; 2], fixed: [bool; 2]) -> [i32; 2] {
    let narrow = |at: usize| (wide[at] >> (LOW_BITS * u32::from(fixed[at]))) as i32;
    [narrow(0), narrow(1)]
}

impl RoughPearson {
    #[inline(always)]
    pub fn new(totals: [i64; 2], fixed: [bool; 2]) -> Self {
        let [weight, sum] = narrow(totals, fixed);
        // The contrast is a difference of two products. A factor that lost its low half is off by
        // less than 1, which is worth the other factor: at most 2²⁹ if that is in fixed point.
        let lost = match fixed {
            [true, _] => 4.0 * (1 << 29) as f32,
            [false, true] => weight as f32,
            [false, false] => 0.0,
        };
        let cancelled = ROUNDING * (sum as f32).abs() * weight as f32;
        Self { fixed, weight, sum: sum as f32, slack: lost + cancelled }
    }

    /// Infinite where a side's weight is lost altogether.
    #[inline(always)]
    pub fn bound(&self, moved: [i64; 2]) -> f32 {
        let [weight, sum] = narrow(moved, self.fixed);
        let rest = self.weight - weight;
        let rest = if self.fixed[0] { (rest - 1).max(0) } else { rest };
        let contrast = sum as f32 * self.weight as f32 - self.sum * weight as f32;
        let contrast = contrast.abs() + self.slack;
        contrast * contrast / (weight as f32 * rest as f32)
    }

    /// What a bound of 1 stands for. The weights' scale cancels.
    #[inline(always)]
    pub fn unit(&self) -> f64 {
        let scale = if self.fixed[1] { (1u64 << LOW_BITS) as f64 } else { 1.0 };
        scale * scale * f64::from(1.0 + 2.0 * ROUNDING)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::criterion::loss::Halves;

    #[test]
    fn is_never_below_the_exact_value() {
        let mut random = fastrand::Rng::with_seed(0);
        let mut below = |bits: u32| {
            let bits = if random.bool() { bits } else { random.u32(1..=bits) };
            random.i64(1..1 << bits)
        };
        for round in 0..300_000 {
            let fixed = [[false, false], [false, true], [true, true]][round % 3];
            let [weight_bits, sum_bits] = fixed.map(|fixed| if fixed { 60 } else { 30 });
            let weights = [below(weight_bits), below(weight_bits)];
            let mut sums = [0, 1].map(|_| below(sum_bits) * if below(2) == 1 { 1 } else { -1 });
            if round % 2 == 0 {
                // Nearly equal means, where the contrast cancels.
                let mean = sums[0] as f64 / weights[0].max(weights[1]) as f64;
                sums = weights.map(|weight| (weight as f64 * mean) as i64);
            }
            let (moved, totals) =
                ([weights[0], sums[0]], [weights[0] + weights[1], sums[0] + sums[1]]);
            let halves = Halves::new(moved, totals);
            let exact = halves.contrast().powi(2) / (halves.weights[0] * halves.weights[1]);
            let rough = RoughPearson::new(totals, fixed);
            let bound = f64::from(rough.bound(moved)) * rough.unit();
            assert!(bound >= exact, "{moved:?} of {totals:?}: {bound} < {exact}");
        }
    }
}
