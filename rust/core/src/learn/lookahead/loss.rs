//! The sums that describe a set of rows, and the loss of a leaf that holds them.
//!
//! The sums are each class's weight or, in regression, the weight and the weighted target. A
//! weighted fit adds the number of rows as the last. Losses leave out the terms that are the same
//! for every tree over the same rows, so they may be negative.

use super::bins::Bins;
use crate::split::penalty;
use crate::{Criterion, Objective, Result, memory};

/// Weights and targets are rounded to whole numbers that sum to this, which a double holds exactly.
pub const FULL_SCALE: f64 = (1u64 << 50) as f64;
/// The impurity's part in the error objective. Errors alone are flat over most changes to a tree,
/// which gives the search nothing to follow.
const SMOOTHING: f64 = 0.1;
/// Losses that differ by less than this share of the root's are tied.
const TIE: f64 = 1e-12;

/// Each row's target and weight.
pub struct Loss {
    criterion: Criterion,
    /// 0 in regression.
    pub n_classes: usize,
    classes: Vec<u32>,
    /// Weight × target.
    moments: Vec<f64>,
    weights: Option<Vec<f64>>,
    /// The errors' part in the objective.
    error_share: f64,
    /// x ln x, for each count of rows without weights.
    entropies: Vec<f64>,
    pub tolerance: f64,
}

/// A leaf's impurity, and its loss under the objective.
pub type Losses = [f64; 2];

/// `values`, scaled so that their sizes sum to [`FULL_SCALE`] or so, and rounded away from zero.
fn whole(mut values: Vec<f64>) -> Vec<f64> {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    let scale = FULL_SCALE / values.len() as f64;
    for value in &mut values {
        *value = (value.abs() / largest * scale).ceil().copysign(*value);
    }
    values
}

impl Loss {
    /// A regression's `numbers` are measured from their mean, but Poisson's from zero.
    pub fn new(
        criterion: Criterion,
        objective: Objective,
        (n_classes, classes): (usize, Vec<u32>),
        mut numbers: Vec<f64>,
        weights: Option<Vec<f64>>,
    ) -> Result<Self> {
        let rows = classes.len().max(numbers.len());
        let weights = weights.map(whole);
        numbers.iter_mut().zip(weights.iter().flatten()).for_each(|(y, weight)| *y *= weight);
        let tabled =
            if criterion == Criterion::Entropy && weights.is_none() { rows + 1 } else { 0 };
        let counts_errors = objective == Objective::Error && n_classes > 0;
        let mut loss = Self {
            criterion,
            n_classes,
            classes,
            moments: whole(numbers),
            weights,
            error_share: if counts_errors { 1.0 - SMOOTHING } else { 0.0 },
            entropies: memory::collect((0..tabled).map(|count| x_ln_x(count as f64)))?,
            tolerance: 0.0,
        };
        let totals = loss.sums(&memory::collect(0..rows as u32)?);
        let largest = loss.moments.iter().fold(0.0, |largest, moment| moment.abs().max(largest));
        loss.tolerance = TIE
            * match criterion {
                Criterion::SquaredError => largest * largest * rows as f64 / totals[0],
                Criterion::Poisson => totals[1],
                _ => loss.weight(&totals),
            };
        Ok(loss)
    }

    /// How many sums there are.
    pub fn width(&self) -> usize {
        self.n_classes.max(2) + usize::from(self.weights.is_some())
    }

    #[inline(always)]
    fn weight_of(&self, row: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row as usize])
    }

    #[inline(always)]
    pub fn weight(&self, sums: &[f64]) -> f64 {
        sums[..self.n_classes.max(1)].iter().sum()
    }

    #[inline(always)]
    pub fn rows(&self, sums: &[f64]) -> f64 {
        if self.weights.is_some() { sums[sums.len() - 1] } else { self.weight(sums) }
    }

    pub fn sums(&self, rows: &[u32]) -> Vec<f64> {
        let mut sums = vec![0.0; self.width()];
        if self.n_classes == 0 {
            sums[0] = rows.iter().map(|&row| self.weight_of(row)).sum();
            sums[1] = rows.iter().map(|&row| self.moments[row as usize]).sum();
        } else {
            rows.iter()
                .for_each(|&row| sums[self.classes[row as usize] as usize] += self.weight_of(row));
        }
        if self.weights.is_some() {
            sums[self.width() - 1] = rows.len() as f64;
        }
        sums
    }

    /// The sums of the `rows` in every bin.
    pub fn histogram(&self, bins: &Bins, rows: &[u32], totals: &[f64]) -> Result<Vec<f64>> {
        let (rows, count) = (rows.iter().copied(), (totals.len() - 1, 1.0));
        let class = |row: u32| (self.classes[row as usize] as usize, self.weight_of(row));
        let weight = |row: u32| (0, self.weight_of(row));
        let moment = |row: u32| (1, self.moments[row as usize]);
        match (self.n_classes > 0, self.weights.is_some()) {
            (true, false) => bins.histogram(rows.map(|at| (at, [class(at)])), totals),
            (true, true) => bins.histogram(rows.map(|at| (at, [class(at), count])), totals),
            (false, false) => bins.histogram(rows.map(|at| (at, [weight(at), moment(at)])), totals),
            (false, true) => {
                bins.histogram(rows.map(|at| (at, [weight(at), moment(at), count])), totals)
            }
        }
    }

    /// The losses of a leaf with these sums. They are infinite where Poisson would predict zero.
    #[inline(always)]
    pub fn of_leaf(&self, sums: &[f64]) -> Losses {
        let n_classes = self.n_classes;
        let (losses, _) = self.of_sides::<0, 1>(n_classes, |slot| [sums[slot]]);
        losses
    }

    /// The summed losses of `SIDES` leaves, and each one's weight. A `CLASSES` other than 0 repeats
    /// `n_classes`, to unroll the loops.
    #[inline(always)]
    pub fn of_sides<const CLASSES: usize, const SIDES: usize>(
        &self,
        n_classes: usize,
        sums: impl Fn(usize) -> [f64; SIDES],
    ) -> (Losses, [f64; SIDES]) {
        let n_classes = if CLASSES == 0 { n_classes } else { CLASSES };
        if n_classes == 0 {
            let (weights, moments) = (sums(0), sums(1));
            let loss = (0..SIDES).map(|side| match (self.criterion, moments[side]) {
                (Criterion::Poisson, 0.0) => f64::INFINITY,
                (Criterion::Poisson, moment) => -moment * (moment / weights[side]).ln(),
                (_, moment) => -moment * moment / weights[side],
            });
            return ([loss.sum(); 2], weights);
        }
        let (mut weights, mut terms, mut most) = ([0.0; SIDES], [0.0; SIDES], [0.0; SIDES]);
        let gini = self.criterion == Criterion::Gini;
        for class in 0..n_classes {
            for (side, weight) in sums(class).into_iter().enumerate() {
                weights[side] += weight;
                terms[side] += if gini { weight * weight } else { self.entropy(weight) };
                most[side] = if weight > most[side] { weight } else { most[side] };
            }
        }
        let (mut impurity, mut correct) = (0.0, 0.0);
        for side in 0..SIDES {
            impurity += if gini {
                -terms[side] / weights[side]
            } else {
                self.entropy(weights[side]) - terms[side]
            };
            correct += most[side];
        }
        ([impurity, impurity - self.error_share * (impurity + correct)], weights)
    }

    #[inline(always)]
    fn entropy(&self, weight: f64) -> f64 {
        if self.entropies.is_empty() {
            x_ln_x(weight)
        } else {
            self.entropies[weight as u32 as usize]
        }
    }

    /// What a leaf with these sums loses for each unit of a row's own sums. With the leaves'
    /// predictions held fixed, a row's loss is linear in them.
    pub fn slopes(&self, sums: &[f64]) -> Vec<f64> {
        let weight = self.weight(sums);
        if self.n_classes == 0 {
            let mean = sums[1] / weight;
            let poisson = self.criterion == Criterion::Poisson;
            return if poisson { vec![mean, -mean.ln()] } else { vec![mean * mean, -2.0 * mean] };
        }
        let (classes, share) = (&sums[..self.n_classes], self.error_share);
        let squares: f64 = classes.iter().map(|own| (own / weight).powi(2)).sum();
        let label = self.heaviest_class(sums);
        let slope = |(class, own): (usize, &f64)| {
            let impurity = match self.criterion {
                Criterion::Gini => squares - 2.0 * own / weight,
                // One row of a class that the leaf lacks must not cost infinity.
                _ => -(own / weight).max(0.5 / self.rows(sums)).ln(),
            };
            (1.0 - share) * impurity + share * f64::from(class != label)
        };
        classes.iter().enumerate().map(slope).collect()
    }

    /// A row's sums, each times its slope.
    #[inline(always)]
    pub fn of_row(&self, row: u32, slopes: &[f64]) -> f64 {
        if self.n_classes == 0 {
            slopes[0] * self.weight_of(row) + slopes[1] * self.moments[row as usize]
        } else {
            slopes[self.classes[row as usize] as usize] * self.weight_of(row)
        }
    }

    fn heaviest_class(&self, sums: &[f64]) -> usize {
        (1..self.n_classes)
            .fold(0, |best, class| if sums[class] > sums[best] { class } else { best })
    }

    /// Slopes under which a row's loss is positive if it lies above the node's mean, or is of the
    /// node's heaviest class.
    pub fn contrast(&self, totals: &[f64]) -> Vec<f64> {
        if self.n_classes == 0 {
            return vec![-totals[1] / totals[0], 1.0];
        }
        let heaviest = self.heaviest_class(totals);
        (0..self.n_classes).map(|class| f64::from(class == heaviest)).collect()
    }

    /// The [`penalty::chi_square`] of the cut of these `rows` whose `left` side has these sums.
    pub fn chi_square(&self, left: &[f64], totals: &[f64], rows: &[u32]) -> f64 {
        let share = self.weight(left) / self.weight(totals);
        let excess = |class: usize| left[class] / totals[class].max(1.0) - share;
        let slopes = match self.n_classes {
            0 => self.contrast(totals),
            n_classes => (0..n_classes).map(excess).collect(),
        };
        let side = slopes.iter().zip(left).map(|(slope, sum)| slope * sum).sum();
        let residuals = rows.iter().map(|&row| self.of_row(row, &slopes));
        penalty::chi_square(side, self.rows(left) as usize, residuals)
    }
}

fn x_ln_x(x: f64) -> f64 {
    if x > 0.0 { x * x.ln() } else { 0.0 }
}
