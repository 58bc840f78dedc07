//! The scorer for lopsided nodes, whose loss lies in rows too light for 64 bits to tell apart.
//!
//! Every sum is kept in a long accumulator (Kulisch), which spans all the exponents of a double.
//! It never rounds, so it does not depend on the order of the rows either.

use super::fixed::FULL_SCALE;
use super::summary::{ClassSum, class_loss};
use super::{Gathered, NodeRows, Scorer, Units, groups_of_rows};
use crate::index::sample::{Labels, OCTET, class_runs};
use crate::util::float::{deviance, normalizer};
use crate::{Criterion, Result, memory};

/// A limb takes 32 bits of each term, which leaves room for the carries of 2³¹ rows.
type Accumulator = [i64; 68];

/// Adds a term that is not negative, or with a `sign` of -1 takes it back.
fn accumulate(limbs: &mut Accumulator, term: f64, sign: i64) {
    let (exponent, fraction) = (term.abs().to_bits() >> 52, term.to_bits() & ((1 << 52) - 1));
    let bits = u128::from(fraction | u64::from(exponent > 0) << 52) << (exponent.max(1) % 32);
    for (limb, shift) in limbs[exponent as usize / 32..].iter_mut().zip([0, 32, 64]) {
        *limb += sign * i64::from((bits >> shift) as u32);
    }
}

/// The sum that has these limbs, to within a rounding or two.
fn value(limbs: impl DoubleEndedIterator<Item = i64> + ExactSizeIterator) -> f64 {
    let highest = limbs.enumerate().rev().skip_while(|&(_, limb)| limb == 0).take(4);
    // The lowest limb counts in units of 2⁻¹⁰⁷⁵, which takes two steps to reach.
    highest
        .map(|(at, limb)| {
            limb as f64 * 2f64.powi(16 * at as i32 - 537) * 2f64.powi(16 * at as i32 - 538)
        })
        .sum()
}

/// Each numeric output has three sums: weight × distance above its origin, the same below, and
/// weight × target.
const SUMS_PER_OUTPUT: usize = 3;

pub struct Exact {
    criterion: Criterion,
    /// Each row's terms, as the number of a sum and an amount. Sum 0 is the weight.
    terms: Vec<(usize, f64)>,
    terms_per_row: usize,
    totals: Vec<Accumulator>,
    /// For classes, the sum that follows each output's last.
    output_ends: Vec<usize>,
    loss: f64,
    units: Units,
    /// A side predicts `origin + step × mean`.
    origin: f64,
    step: f64,
}

impl Exact {
    pub fn new(node: NodeRows, criterion: Criterion) -> Result<Self> {
        let NodeRows { rows: &Gathered { sample, ids, .. }, summary, .. } = node;
        let (scale, outputs) = (normalizer(summary.weight), sample.n_outputs());
        let mut terms = memory::with_capacity(ids.len() * (1 + 2 * outputs))?;
        let (mut output_ends, mut origin, mut step) = (Vec::new(), 0.0, 1.0);
        let sums = match &*sample.labels {
            Labels::Classes { n_classes, run_ends, by_row } => {
                let sum_of = |class| 1 + summary.classes.partition_point(|it| it.class < class);
                for (class, run) in class_runs(run_ends, ids) {
                    for &id in run {
                        let row = id as usize * outputs.next_multiple_of(OCTET);
                        let later = (1..outputs).map(|at| sum_of(by_row.as_flattened()[row + at]));
                        let sums = [0, sum_of(class)].into_iter().chain(later);
                        terms.extend(sums.map(|sum| (sum, sample.weight(id) * scale)));
                    }
                }
                let mut end = 0;
                output_ends = memory::collect(n_classes.iter().map(|count| {
                    end += count;
                    sum_of(end)
                }))?;
                1 + summary.classes.len()
            }
            Labels::Numbers(all) => {
                // Measure from the heaviest row's targets: they are close to the mean, and unlike
                // it they are exact.
                let by_weight =
                    |a: &&u32, b: &&u32| sample.weight(**a).total_cmp(&sample.weight(**b));
                let origins = &all.row(*ids.iter().max_by(by_weight).unwrap_or(&0))[..outputs];
                for &id in ids {
                    let weight = sample.weight(id) * scale;
                    terms.push((0, weight));
                    let targets = all.row(id).iter().zip(origins);
                    for ((&target, &origin), first) in targets.zip((1..).step_by(SUMS_PER_OUTPUT)) {
                        let distance = summary.target_scale.measure(target, origin);
                        terms.push((first + usize::from(distance < 0.0), weight * distance.abs()));
                        let target = summary.target_scale.measure(target, 0.0);
                        terms.push((first + 2, weight * target.clamp(0.0, 1e200)));
                    }
                }
                (origin, step) = (origins[0], summary.target_scale.unit());
                1 + SUMS_PER_OUTPUT * outputs
            }
        };
        let mut totals = memory::filled(sums, [0; _])?;
        terms.iter().for_each(|&(sum, amount)| accumulate(&mut totals[sum], amount, 1));
        let units =
            Units::new((summary.weight * scale * FULL_SCALE) as i64, scale.recip(), summary, 0.0);
        let (terms_per_row, loss) = (terms.len() / ids.len(), summary.loss * scale);
        Ok(Self { criterion, terms, terms_per_row, totals, output_ends, loss, units, origin, step })
    }

    fn row(&self, row: usize) -> &[(usize, f64)] {
        &self.terms[row * self.terms_per_row..][..self.terms_per_row]
    }

    /// One sum, over the moved rows and over the rest.
    fn sides(&self, moved: &[Accumulator], sum: usize) -> [f64; 2] {
        let rest = self.totals[sum].iter().zip(&moved[sum]).map(|(total, moved)| total - moved);
        [value(moved[sum].iter().copied()), value(rest)]
    }

    /// Both sides' means of a key: a class's share, or an output's distance from its origin.
    fn means(&self, moved: &[Accumulator], key: usize) -> [f64; 2] {
        let weights = self.sides(moved, 0);
        let [above, below] = match self.output_ends.is_empty() {
            true => [1, 2].map(|sum| self.sides(moved, SUMS_PER_OUTPUT * key + sum)),
            false => [self.sides(moved, 1 + key), [0.0; 2]],
        };
        [0, 1].map(|side| (above[side] - below[side]) / weights[side])
    }

    fn class_gain(&self, moved: &[Accumulator], weights: [f64; 2]) -> f64 {
        let (mut start, mut loss) = (1, 0.0);
        for &end in &self.output_ends {
            let sums: Vec<_> = (start..end).map(|sum| self.sides(moved, sum)).collect();
            for side in 0..2 {
                let classes = sums.iter().zip(0..).filter(|(sums, _)| sums[side] > 0.0);
                let classes =
                    classes.map(|(sums, class)| ClassSum { class, rows: 0, weight: sums[side] });
                loss += class_loss(&classes.collect::<Vec<_>>(), weights[side], self.criterion);
            }
            start = end;
        }
        self.loss - loss
    }
}

impl Scorer for Exact {
    type Moved = Vec<Accumulator>;
    type Group = Vec<u32>;

    const BOUNDS_BLOCKS: bool = false;
    const CHEAP_TEST: bool = false;

    fn units(&self) -> Units {
        self.units
    }

    fn start(&self) -> Result<Self::Moved> {
        memory::filled(self.totals.len(), [0; _])
    }

    fn clear(&self, moved: &mut Self::Moved) {
        moved.fill([0; _]);
    }

    fn push(&self, moved: &mut Self::Moved, row: usize) {
        self.row(row).iter().for_each(|&(sum, amount)| accumulate(&mut moved[sum], amount, 1));
    }

    fn gain(&self, moved: &Self::Moved) -> Option<f64> {
        let weights = self.sides(moved, 0);
        if !self.output_ends.is_empty() {
            return Some(self.class_gain(moved, weights));
        }
        let total = weights[0] + weights[1];
        let of_output = |output: usize| {
            let [near, far] = self.means(moved, output);
            let excess = (near - far) * (weights[0] / total * weights[1]);
            if self.criterion != Criterion::Poisson {
                return Some(excess * (near - far));
            }
            let observed = self.sides(moved, SUMS_PER_OUTPUT * (output + 1));
            let expected = weights.map(|weight| (observed[0] + observed[1]) / total * weight);
            let expected = expected.map(|sum| sum.max(f64::MIN_POSITIVE));
            (!observed.contains(&0.0)).then(|| {
                deviance(observed[0], expected[0], excess)
                    + deviance(observed[1], expected[1], -excess)
            })
        };
        (0..self.n_keys()).map(of_output).sum()
    }

    fn weight(&self, moved: &Self::Moved) -> i64 {
        ((self.sides(moved, 0)[0] * FULL_SCALE) as i64).clamp(1, self.units.weight - 1)
    }

    fn predictions(&self, moved: &Self::Moved) -> Option<[f64; 2]> {
        Some(self.means(moved, self.n_keys() - 1).map(|mean| self.origin + self.step * mean))
    }

    fn groups(&self, levels: &[u32], sizes: &[u32]) -> Result<Vec<Vec<u32>>> {
        groups_of_rows(levels, sizes, |rows| memory::collect(rows.iter().copied()))
    }

    fn shift(&self, moved: &mut Self::Moved, group: &Vec<u32>, sign: i64) {
        let terms = group.iter().flat_map(|&row| self.row(row as usize));
        terms.for_each(|&(sum, amount)| accumulate(&mut moved[sum], amount, sign));
    }

    /// The statistic that the split would have if every row weighed the same as every other.
    fn chi_square(&self, moved: &Self::Moved, _: usize, rows: usize) -> f64 {
        rows as f64 * self.gain(moved).unwrap_or(0.0) / self.loss
    }

    fn n_keys(&self) -> usize {
        (self.totals.len() - 1) / if self.output_ends.is_empty() { SUMS_PER_OUTPUT } else { 1 }
    }

    fn keys(&self, moved: &mut Self::Moved, group: &Vec<u32>, keys: &mut [f64]) -> i64 {
        self.clear(moved);
        self.shift(moved, group, 1);
        keys.iter_mut().enumerate().for_each(|(at, key)| *key = self.means(moved, at)[0]);
        self.weight(moved)
    }
}
