//! The scorer for criteria that need one sum: two classes, squared error and Poisson.

use super::fixed::{ByRow, Moments, Weights};
use super::loss::{Halves, Loss};
use super::{NodeRows, Packed, Scorer, Units, WEIGHT_BITS, WithScorer};
use crate::criterion::penalty;
use crate::index::{Entry, UpTo};
use crate::{Criterion, Result, memory};

/// Covers the rounding in a bound.
const ROUNDING: f64 = 1e-12;

/// Each row's weight and its term of the sum.
pub trait Terms: Send + Sync {
    /// The low bits that a term must lose for any sum to fit in a packed one.
    const DROPPED_BITS: u32 = 0;

    fn is_weighted(&self) -> bool;

    fn of(&self, row: usize) -> [i64; 2];

    /// Adds `entries` to `moved`. Returns bounds on sum - `mean` × weight that hold after each
    /// entry.
    #[inline(always)]
    fn add(&self, moved: &mut [i64; 2], entries: &[Entry], mean: f64) -> [f64; 2] {
        let [mut weight, mut sum] = *moved;
        let mut range = [f64::INFINITY, f64::NEG_INFINITY];
        for entry in entries {
            let term = self.of(entry.row());
            (weight, sum) = (weight + term[0], sum + term[1]);
            let excess = sum as f64 - mean * weight as f64;
            range[0] = if range[0] < excess { range[0] } else { excess };
            range[1] = if range[1] > excess { range[1] } else { excess };
        }
        *moved = [weight, sum];
        range
    }

    /// The sums over the rows whose `ranks` are `wanted`, in a loop that vectorises.
    fn up_to(&self, ranks: &[u32], wanted: UpTo) -> [i64; 2];
}

/// Two classes without weights. A class is a run of rows, so nothing needs looking up.
#[derive(Clone, Copy)]
struct ClassRun {
    /// The second class's first row.
    boundary: u32,
    /// All ones if the second class is the one that is counted, else zero.
    flip: u32,
}

impl ClassRun {
    /// 1 if the row is of the counted class, else 0. It uses a sign bit, since sums of comparisons
    /// vectorise badly.
    #[inline(always)]
    fn counts(self, row: usize) -> u32 {
        ((row as u32).wrapping_sub(self.boundary) ^ self.flip) >> 31
    }

    #[inline(always)]
    fn count(self, entries: &[Entry]) -> i64 {
        let mut count = 0;
        for entry in entries {
            count += self.counts(entry.row());
        }
        i64::from(count)
    }
}

impl Terms for ClassRun {
    fn is_weighted(&self) -> bool {
        false
    }

    #[inline(always)]
    fn of(&self, row: usize) -> [i64; 2] {
        [1, i64::from(self.counts(row))]
    }

    #[inline(always)]
    fn add(&self, moved: &mut [i64; 2], entries: &[Entry], mean: f64) -> [f64; 2] {
        let rows = entries.len() as i64;
        let counted = self.count(entries);
        let excess = moved[1] as f64 - mean * moved[0] as f64;
        *moved = [moved[0] + rows, moved[1] + counted];
        [excess - (rows - counted) as f64 * mean, excess + counted as f64 * (1.0 - mean)]
    }

    #[inline(always)]
    fn up_to(&self, ranks: &[u32], wanted: UpTo) -> [i64; 2] {
        let (first, second) = ranks.split_at(self.boundary as usize);
        let [first, second] = [wanted.count(first) as i64, wanted.count(second) as i64];
        [first + second, if self.flip == 0 { first } else { second }]
    }
}

/// Two classes with weights.
impl Terms for (Weights<'_>, ClassRun) {
    fn is_weighted(&self) -> bool {
        true
    }

    #[inline(always)]
    fn of(&self, row: usize) -> [i64; 2] {
        let weight = self.0.of(row);
        [weight, weight & -i64::from(self.1.counts(row))]
    }

    #[inline(always)]
    fn up_to(&self, ranks: &[u32], wanted: UpTo) -> [i64; 2] {
        let (weights, boundary) = (self.0, self.1.boundary as usize);
        let first = weights.up_to(0..boundary, ranks, wanted);
        let second = weights.up_to(boundary..ranks.len(), ranks, wanted);
        [first + second, if self.1.flip == 0 { first } else { second }]
    }
}

/// Numbers, as their moments.
impl Terms for (Weights<'_>, &[i64]) {
    const DROPPED_BITS: u32 = 31 + WEIGHT_BITS;

    fn is_weighted(&self) -> bool {
        !matches!(self.0.rows, ByRow::Ones)
    }

    #[inline(always)]
    fn of(&self, row: usize) -> [i64; 2] {
        [self.0.of(row), self.1[row]]
    }

    #[inline(always)]
    fn up_to(&self, ranks: &[u32], wanted: UpTo) -> [i64; 2] {
        [self.0.up_to(0..ranks.len(), ranks, wanted), wanted.sum(self.1, ranks)]
    }
}

struct Mean<T> {
    terms: T,
    totals: [i64; 2],
    loss: Loss,
    units: Units,
    /// A side predicts `origin + step × sum ÷ weight`.
    origin: f64,
    step: f64,
}

#[inline(always)]
pub fn of_two_classes<U: WithScorer>(
    node: NodeRows,
    weights: Weights,
    criterion: Criterion,
    user: U,
) -> Result<U::Output> {
    let (first, second) = (node.summary.classes[0], node.summary.classes[1]);
    let boundary = first.rows as usize;
    // Counting the lighter class keeps its precision, however light it is.
    let (flip, counted, origin, step) = match second.weight <= first.weight {
        true => (u32::MAX, weights.of_class(boundary..node.rows.len(), second.weight), 0.0, 1.0),
        false => (0, weights.of_class(0..boundary, first.weight), 1.0, -1.0),
    };
    let run = ClassRun { boundary: first.rows, flip };
    let factor = if criterion == Criterion::Gini { 2.0 } else { std::f64::consts::LOG2_E };
    let units = Units::new(weights.total, factor * weights.unit, node.summary, 0.0);
    let totals = [weights.total, counted];
    let loss = Loss::new(criterion, totals, 0.0);
    match weights.rows {
        ByRow::Ones => user.with(&Mean { terms: run, totals, loss, units, origin, step }),
        _ => user.with(&Mean { terms: (weights, run), totals, loss, units, origin, step }),
    }
}

#[inline(always)]
pub fn of_numbers<U: WithScorer>(
    node: NodeRows,
    weights: Weights,
    criterion: Criterion,
    scratch: &mut Vec<i64>,
    user: U,
) -> Result<U::Output> {
    let (summary, poisson) = (node.summary, criterion == Criterion::Poisson);
    let origin = if poisson { summary.ranges[0][0] } else { summary.values[0] };
    let Moments { rows: terms, totals, unit } =
        Moments::new(node, (&[origin], poisson), weights, scratch)?;
    let gain = weights.unit * if poisson { unit } else { unit * unit };
    let units = Units::new(weights.total, gain, summary, 0.0);
    let (totals, step) = ([weights.total, totals[0]], unit * summary.target_scale.unit());
    let loss = Loss::new(criterion, totals, summary.target_scale.measure(origin, 0.0) / unit);
    user.with(&Mean { terms: (weights, terms), totals, loss, units, origin, step })
}

impl<T: Terms> Scorer for Mean<T> {
    type Moved = [i64; 2];
    type Group = [i64; 2];

    const ORDER_IS_EXACT: bool = true;

    fn units(&self) -> Units {
        self.units
    }

    fn start(&self) -> Result<[i64; 2]> {
        Ok([0; 2])
    }

    #[inline(always)]
    fn clear(&self, moved: &mut [i64; 2]) {
        *moved = [0; 2];
    }

    #[inline(always)]
    fn push(&self, moved: &mut [i64; 2], row: usize) {
        self.shift(moved, &self.terms.of(row), 1);
    }

    #[inline(always)]
    fn add_up_to(&self, moved: &mut [i64; 2], ranks: &[u32], wanted: UpTo) {
        *moved = self.terms.up_to(ranks, wanted);
    }

    #[inline(always)]
    fn pack<'a>(&self, terms: &'a mut [i32]) -> Option<Packed<'a>> {
        // Weights that are not whole have been scaled far beyond this.
        if !self.loss.is_quadratic() || self.totals[0] >= 1 << WEIGHT_BITS {
            return None;
        }
        for (row, term) in terms.iter_mut().enumerate() {
            let [weight, sum] = self.terms.of(row);
            *term = ((sum >> T::DROPPED_BITS << WEIGHT_BITS) + weight) as i32;
        }
        let [weight, sum] = [self.totals[0], self.totals[1] >> T::DROPPED_BITS].map(|it| it as f32);
        // A side's sum is off by less than 1 for each row, and by 2 more in single precision. Its
        // contrast is off by that times the weight, which is then divided by at least √(weight / 2).
        let error = if T::DROPPED_BITS == 0 { 0.0 } else { terms.len() as f32 + 2.0 };
        Some(Packed { terms, weight, sum, slack: 2.0 * error * (2.0 * weight).sqrt() })
    }

    /// The gain is convex in weight and sum, so within a box it peaks at a corner.
    #[inline(always)]
    fn add_bounded(&self, moved: &mut [i64; 2], entries: &[Entry], floor: f64) -> f64 {
        let mean = self.loss.shares[0];
        let before = Halves::new(*moved, self.totals);
        let [low, high] = self.terms.add(moved, entries, mean);
        let after = Halves::new(*moved, self.totals);
        let slack = ROUNDING * (mean.abs() * after.weights[0] + high.max(-low));
        let contrast = (high.max(-low) + slack) * self.totals[0] as f64;
        let [start, end] = [before, after].map(|halves| halves.weights[0] * halves.weights[1]);
        let bound = self.loss.curvature * contrast * contrast / start.min(end);
        if bound < floor || self.loss.is_quadratic() {
            return bound;
        }
        let mut highest = 0f64;
        for Halves { weights, .. } in [before, after] {
            for excess in [low - slack, high + slack] {
                let sums = [mean * weights[0] + excess, mean * weights[1] - excess];
                highest = highest.max(self.loss.ceiling(Halves { weights, sums }));
            }
        }
        bound.min(highest)
    }

    #[inline(always)]
    fn may_reach(&self, moved: &[i64; 2], floor: f64) -> bool {
        let halves = Halves::new(*moved, self.totals);
        let contrast = halves.contrast();
        self.loss.curvature * contrast * contrast >= floor * halves.weights[0] * halves.weights[1]
            && (self.loss.is_quadratic() || self.loss.ceiling(halves) >= floor)
    }

    #[inline(always)]
    fn gain(&self, moved: &[i64; 2]) -> Option<f64> {
        self.loss.gain(Halves::new(*moved, self.totals))
    }

    #[inline(always)]
    fn weight(&self, moved: &[i64; 2]) -> i64 {
        moved[0]
    }

    #[inline(always)]
    fn predictions(&self, moved: &[i64; 2]) -> Option<[f64; 2]> {
        let Halves { weights, sums } = Halves::new(*moved, self.totals);
        Some([0, 1].map(|side| self.origin + self.step * (sums[side] / weights[side])))
    }

    fn groups(&self, levels: &[u32], sizes: &[u32]) -> Result<Vec<[i64; 2]>> {
        let mut groups = memory::filled(sizes.len(), [0; 2])?;
        levels
            .iter()
            .enumerate()
            .for_each(|(row, &level)| self.push(&mut groups[level as usize], row));
        Ok(groups)
    }

    /// No subset gains more than setting every level apart does. For a quadratic loss without
    /// weights, every subset is charged at least this much, so the charge can be taken off the
    /// bound.
    fn bound_levels(&self, groups: &[[i64; 2]], charge: f64) -> f64 {
        let pearson = |&[weight, sum]: &[i64; 2]| {
            (sum as f64 - self.loss.shares[0] * weight as f64).powi(2) / weight as f64
        };
        let apart =
            groups.iter().map(pearson).sum::<f64>() * self.loss.curvature * self.totals[0] as f64;
        let is_flat = self.loss.is_quadratic() && !self.terms.is_weighted();
        apart - if is_flat { charge * self.units.loss } else { 0.0 }
    }

    #[inline(always)]
    fn shift(&self, moved: &mut [i64; 2], group: &[i64; 2], sign: i64) {
        *moved = [moved[0] + sign * group[0], moved[1] + sign * group[1]];
    }

    fn chi_square(&self, moved: &[i64; 2], moved_rows: usize, rows: usize) -> f64 {
        let residual = |[weight, sum]: [i64; 2]| sum as f64 - self.loss.shares[0] * weight as f64;
        let residuals = (0..rows).map(|row| residual(self.terms.of(row)));
        penalty::chi_square(residual(*moved), moved_rows, residuals)
    }

    fn n_keys(&self) -> usize {
        1
    }

    #[inline(always)]
    fn keys(&self, _: &mut [i64; 2], &[weight, sum]: &[i64; 2], keys: &mut [f64]) -> i64 {
        keys[0] = self.step.signum() * sum as f64 / weight as f64;
        weight
    }
}
