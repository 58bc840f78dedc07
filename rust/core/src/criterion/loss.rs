//! The gain of a cut from each side's weight and one sum: of targets, or of one class's weight.

use crate::Criterion;
use crate::util::float::{deviance, log_ceiling};

/// Both sides of a cut, each converted from exact integers.
#[derive(Clone, Copy)]
pub struct Halves {
    pub weights: [f64; 2],
    pub sums: [f64; 2],
}

impl Halves {
    #[inline(always)]
    pub fn new([weight, sum]: [i64; 2], [total_weight, total_sum]: [i64; 2]) -> Self {
        Self {
            weights: [weight as f64, (total_weight - weight) as f64],
            sums: [sum as f64, (total_sum - sum) as f64],
        }
    }

    /// Both weights times the difference between the two means.
    #[inline(always)]
    pub fn contrast(self) -> f64 {
        self.sums[0] * self.weights[1] - self.sums[1] * self.weights[0]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// Squared error; Gini of two classes is twice that of a target of zeros and ones.
    Squared,
    Entropy,
    Poisson,
}

/// A loss, with the node's totals.
#[derive(Clone, Copy)]
pub struct Loss {
    shape: Shape,
    weight: f64,
    /// What the sums are measured from. Only Poisson, whose gain depends on it, needs to know.
    origin: f64,
    /// The mean, above the origin, and for two classes the other class's share.
    pub shares: [f64; 2],
    /// The gain is at most this × contrast² ÷ both weights; for squared error, exactly that.
    pub curvature: f64,
}

impl Loss {
    #[inline(always)]
    pub fn new(criterion: Criterion, [weight, sum]: [i64; 2], origin: f64) -> Self {
        let shares = [sum as f64 / weight as f64, (weight - sum) as f64 / weight as f64];
        // The two likelihood ratios are bounded by Pearson's statistic.
        let (shape, variance) = match criterion {
            Criterion::Entropy => (Shape::Entropy, shares[0] * shares[1]),
            Criterion::Poisson => (Shape::Poisson, origin + shares[0]),
            _ => (Shape::Squared, 1.0),
        };
        let weight = weight as f64;
        Self { shape, weight, origin, shares, curvature: (weight * variance).recip() }
    }

    #[inline(always)]
    pub fn is_quadratic(&self) -> bool {
        self.shape == Shape::Squared
    }

    /// `None` where a Poisson child would predict zero.
    #[inline(always)]
    pub fn gain(&self, halves: Halves) -> Option<f64> {
        match self.shape {
            Shape::Squared => Some(self.pearson(halves)),
            Shape::Poisson if self.origin == 0.0 && halves.sums.contains(&0.0) => None,
            _ => Some(self.sum_over_cells(halves, deviance)),
        }
    }

    /// The gain of a quadratic loss.
    #[inline(always)]
    fn pearson(&self, halves: Halves) -> f64 {
        let contrast = halves.contrast();
        self.curvature * contrast * contrast / (halves.weights[0] * halves.weights[1])
    }

    /// A close bound on a likelihood ratio, without a branch; infinite for impossible sums.
    #[inline(always)]
    pub fn ceiling(&self, halves: Halves) -> f64 {
        self.sum_over_cells(
            halves,
            #[inline(always)]
            |observed, expected, excess| {
                let bound =
                    observed * log_ceiling(observed.max(expected * 1e-30), expected) - excess;
                if observed < 0.0 { f64::INFINITY } else { bound }
            },
        )
    }

    /// Sums `term(observed, expected, excess)` over the sides, and for entropy over both classes.
    #[inline(always)]
    fn sum_over_cells(&self, halves: Halves, term: impl Fn(f64, f64, f64) -> f64) -> f64 {
        let Halves { weights, sums } = halves;
        let excess = halves.contrast() / self.weight;
        let class = |observed: [f64; 2], share: f64, excess: f64| {
            term(observed[0], weights[0] * share, excess)
                + term(observed[1], weights[1] * share, -excess)
        };
        if self.shape == Shape::Poisson {
            let observed = [0, 1].map(|side| sums[side] + self.origin * weights[side]);
            return class(observed, self.origin + self.shares[0], excess);
        }
        let others = [weights[0] - sums[0], weights[1] - sums[1]];
        class(sums, self.shares[0], excess) + class(others, self.shares[1], -excess)
    }
}
