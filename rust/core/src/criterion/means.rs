//! The scorer for squared error and Poisson with several outputs.

use smallvec::SmallVec;

use super::fixed::{Moments, Weights};
use super::loss::{Halves, Loss};
use super::{NodeRows, Scorer, Units};
use crate::criterion::penalty;
use crate::index::UpTo;
use crate::{Criterion, Result, memory};

pub struct Means<'a> {
    weights: Weights<'a>,
    /// Row by row, `width` apart.
    moments: &'a [i64],
    width: usize,
    /// Each output's total and loss.
    outputs: Vec<(i64, Loss)>,
    units: Units,
}

pub struct Sums {
    weight: i64,
    moments: Vec<i64>,
}

impl<'a> Means<'a> {
    pub fn new(
        node: NodeRows,
        weights: Weights<'a>,
        criterion: Criterion,
        scratch: &'a mut Vec<i64>,
    ) -> Result<Self> {
        let poisson = criterion == Criterion::Poisson;
        let lowest: SmallVec<[f64; 8]> = node.summary.ranges.iter().map(|range| range[0]).collect();
        let origins = if poisson { &lowest[..] } else { &node.summary.values };
        let Moments { rows: moments, totals, unit } =
            Moments::new(node, (origins, poisson), weights, scratch)?;
        let outputs = memory::collect((0..origins.len()).map(|output| {
            let total = totals[output];
            let origin = node.summary.target_scale.measure(origins[output], 0.0) / unit;
            (total, Loss::new(criterion, [weights.total, total], origin))
        }))?;
        let gain = weights.unit * if poisson { unit } else { unit * unit };
        let units = Units::new(weights.total, gain, node.summary, 0.0);
        Ok(Self { weights, moments, width: node.rows.numbers.width, outputs, units })
    }

    #[inline(always)]
    fn halves<'s>(&'s self, moved: &'s Sums) -> impl Iterator<Item = (Halves, &'s Loss)> {
        moved.moments.iter().zip(&self.outputs).map(|(&sum, (total, loss))| {
            (Halves::new([moved.weight, sum], [self.weights.total, *total]), loss)
        })
    }
}

impl Scorer for Means<'_> {
    type Moved = Sums;
    type Group = Sums;

    const BOUNDS_BLOCKS: bool = false;
    const CHEAP_TEST: bool = false;

    fn units(&self) -> Units {
        self.units
    }

    fn start(&self) -> Result<Sums> {
        Ok(Sums { weight: 0, moments: memory::filled(self.outputs.len(), 0)? })
    }

    fn clear(&self, moved: &mut Sums) {
        moved.weight = 0;
        moved.moments.fill(0);
    }

    #[inline(always)]
    fn push(&self, moved: &mut Sums, row: usize) {
        moved.weight += self.weights.of(row);
        let terms = &self.moments[row * self.width..];
        moved.moments.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }

    #[inline(always)]
    fn add_up_to(&self, moved: &mut Sums, ranks: &[u32], wanted: UpTo) {
        let rows = ranks.iter().zip(self.moments.chunks_exact(self.width));
        for (row, (&rank, terms)) in rows.enumerate() {
            let mask = -i64::from(wanted.holds(rank));
            moved.weight += self.weights.of(row) & mask;
            moved.moments.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term & mask);
        }
    }

    #[inline(always)]
    fn may_reach(&self, moved: &Sums, floor: f64) -> bool {
        let terms = self.halves(moved).map(|(cut, loss)| loss.curvature * cut.contrast().powi(2));
        terms.sum::<f64>()
            >= floor * moved.weight as f64 * (self.weights.total - moved.weight) as f64
    }

    fn gain(&self, moved: &Sums) -> Option<f64> {
        self.halves(moved).map(|(halves, loss)| loss.gain(halves)).sum()
    }

    fn weight(&self, moved: &Sums) -> i64 {
        moved.weight
    }

    fn groups(&self, levels: &[u32], sizes: &[u32]) -> Result<Vec<Sums>> {
        let mut groups = memory::with_capacity(sizes.len())?;
        for _ in sizes {
            groups.push(self.start()?);
        }
        levels
            .iter()
            .enumerate()
            .for_each(|(row, &level)| self.push(&mut groups[level as usize], row));
        Ok(groups)
    }

    fn shift(&self, moved: &mut Sums, group: &Sums, sign: i64) {
        moved.weight += sign * group.weight;
        moved.moments.iter_mut().zip(&group.moments).for_each(|(sum, term)| *sum += sign * term);
    }

    fn chi_square(&self, moved: &Sums, moved_rows: usize, rows: usize) -> f64 {
        let direction: Vec<f64> =
            self.halves(moved).map(|(cut, loss)| loss.curvature * cut.contrast()).collect();
        let residual = |weight: i64, sums: &[i64]| -> f64 {
            let outputs = sums.iter().zip(&self.outputs).zip(&direction);
            outputs
                .map(|((&sum, (_, loss)), along)| {
                    along * (sum as f64 - loss.shares[0] * weight as f64)
                })
                .sum()
        };
        let residuals =
            (0..rows).map(|row| residual(self.weights.of(row), &self.moments[row * self.width..]));
        penalty::chi_square(residual(moved.weight, &moved.moments), moved_rows, residuals)
    }

    fn n_keys(&self) -> usize {
        self.outputs.len()
    }

    fn keys(&self, _: &mut Sums, group: &Sums, keys: &mut [f64]) -> i64 {
        for (key, &sum) in keys.iter_mut().zip(&group.moments) {
            *key = sum as f64 / group.weight as f64;
        }
        group.weight
    }
}
