//! The sums that describe a set of rows, and the loss of a leaf that holds them.
//!
//! The sums are each class's weight or, in regression, the weight and the weighted target. A
//! weighted fit adds the number of rows as the last. Losses leave out the terms that are the same
//! for every tree over the same rows, so they may be negative.

use super::bins::Bins;
use crate::criterion::penalty;
use crate::{Criterion, Objective, Result, memory};

/// Weights and targets are rounded to whole numbers that sum to this, which a double holds exactly.
pub const FULL_SCALE: f64 = (1u64 << 50) as f64;
/// Under the error objective, the errors' part in each of the [`Losses`]. Errors alone are flat
/// over most changes to a tree, so impurity guides growth. Between whole trees it only breaks ties.
const ERROR_SHARES: [f64; 2] = [0.15, 1.0 - 1e-7];
/// Losses that differ by less than this share of the root's are tied.
const TIE: f64 = 1e-12;

/// Each row's target and weight.
pub struct Loss {
    pub criterion: Criterion,
    /// 0 in regression.
    pub n_classes: usize,
    classes: Vec<u32>,
    /// Weight × target.
    moments: Vec<f64>,
    weights: Option<Vec<f64>>,
    /// The errors' part in each of the [`Losses`]. The rest is impurity.
    error_shares: [f64; 2],
    /// x ln x, for each count of rows without weights.
    entropies: Vec<f64>,
    pub tolerance: f64,
}

/// Two losses of a leaf: the one that guides greedy growth, which is mostly or wholly its impurity,
/// and the objective, by which whole trees are compared.
pub type Losses = [f64; 2];

/// Several leaves, with an entry for each in every array.
pub struct Leaves<const N: usize> {
    /// Each of the [`Losses`].
    pub losses: [[f64; N]; 2],
    pub weights: [f64; N],
    pub rows: [f64; N],
}

/// As `std::array::from_fn`, but always inlined, so that it becomes one vector instruction.
#[inline(always)]
pub fn lanes<const N: usize>(lane: impl Fn(usize) -> f64) -> [f64; N] {
    let mut all = [0.0; N];
    for (at, value) in all.iter_mut().enumerate() {
        *value = lane(at);
    }
    all
}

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
            error_shares: if counts_errors { ERROR_SHARES } else { [0.0; 2] },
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

    /// The [`Bins::histogram`] of the `rows`, and their sums.
    pub fn histogram(&self, bins: &Bins, rows: &[u32]) -> Result<(Vec<f64>, Vec<f64>)> {
        let (rows, width) = (rows.iter().copied(), self.width());
        let class = |row: u32| (self.classes[row as usize] as usize, self.weight_of(row));
        let weight = |row: u32| (0, self.weight_of(row));
        let moment = |row: u32| (1, self.moments[row as usize]);
        let count = (width - 1, 1.0);
        match (self.n_classes > 0, self.weights.is_some()) {
            (true, false) => bins.histogram(rows.map(|at| (at, [class(at)])), width),
            (true, true) => bins.histogram(rows.map(|at| (at, [class(at), count])), width),
            (false, false) => bins.histogram(rows.map(|at| (at, [weight(at), moment(at)])), width),
            (false, true) => {
                bins.histogram(rows.map(|at| (at, [weight(at), moment(at), count])), width)
            }
        }
    }

    /// The losses of a leaf with these sums.
    pub fn of_leaf(&self, sums: &[f64]) -> Losses {
        self.of_leaves((self.criterion, self.n_classes), sums, |slot| [sums[slot]])
            .losses
            .map(|[loss]| loss)
    }

    /// Describes `N` leaves, which are parts of a node with these `totals`, from their `sums`.
    /// The losses are infinite where Poisson would predict zero. The caller repeats the criterion
    /// and the number of classes, so that constants can take their branches out of its loop.
    #[inline(always)]
    pub fn of_leaves<const N: usize>(
        &self,
        (criterion, n_classes): (Criterion, usize),
        totals: &[f64],
        sums: impl Fn(usize) -> [f64; N],
    ) -> Leaves<N> {
        let (mut weights, mut terms, mut most) = ([0.0; N], [0.0; N], [0.0; N]);
        for (class, &total) in totals[..n_classes].iter().enumerate() {
            if n_classes == 2 || total > 0.0 {
                let own = sums(class);
                weights = lanes(|at| weights[at] + own[at]);
                most = lanes(|at| if own[at] > most[at] { own[at] } else { most[at] });
                terms = match criterion {
                    Criterion::Gini => lanes(|at| terms[at] + own[at] * own[at]),
                    _ => lanes(|at| terms[at] + self.entropy(own[at])),
                };
            }
        }
        if n_classes == 0 {
            (weights, terms) = (sums(0), sums(1));
        }
        let impurities: [_; N] = match criterion {
            Criterion::Gini => lanes(|at| -terms[at] / weights[at]),
            Criterion::Entropy => lanes(|at| self.entropy(weights[at]) - terms[at]),
            Criterion::Poisson => lanes(|at| match terms[at] {
                0.0 => f64::INFINITY,
                moment => -moment * (moment / weights[at]).ln(),
            }),
            _ => lanes(|at| -terms[at] * terms[at] / weights[at]),
        };
        let mix = |share: f64| lanes(|at| (1.0 - share) * impurities[at] - share * most[at]);
        let losses = [mix(self.error_shares[0]), mix(self.error_shares[1])];
        let rows = if self.weights.is_some() { sums(totals.len() - 1) } else { weights };
        Leaves { losses, weights, rows }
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
        let (classes, share) = (&sums[..self.n_classes], self.error_shares[1]);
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
