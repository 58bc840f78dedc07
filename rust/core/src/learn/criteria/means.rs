//! The scorer for squared error and Poisson with several outputs.

use super::fixed::{Moments, Weights};
use super::loss::{Halves, Loss};
use super::{NodeRows, Scorer, Units};
use crate::learn::index::Entry;
use crate::{Criterion, Result, memory};

/// Outputs are padded with zeros to a multiple of this, and go through vector registers together.
const LANES: usize = 4;
type Lanes<T> = [T; LANES];

pub struct Means {
    weights: Weights,
    /// Rows × outputs.
    moments: Vec<Lanes<i64>>,
    /// Each output's total moment and its loss's curvature.
    totals: Vec<(Lanes<i64>, Lanes<f64>)>,
    losses: Vec<Loss>,
    units: Units,
}

pub struct Sums {
    weight: i64,
    moments: Vec<Lanes<i64>>,
}

impl Means {
    pub fn new(
        node: NodeRows,
        outputs: &[Vec<f64>],
        weights: Weights,
        criterion: Criterion,
    ) -> Result<Self> {
        let (poisson, width) = (criterion == Criterion::Poisson, outputs.len().div_ceil(LANES));
        let Moments { rows, unit } = Moments::new(node, outputs, &weights, poisson)?;
        let mut moments = memory::filled(node.ids.len() * width, [0; LANES])?;
        let mut totals = memory::filled(width, ([0; LANES], [0.0; LANES]))?;
        for (padded, row) in moments.chunks_mut(width).zip(rows.chunks(outputs.len())) {
            for (output, &moment) in row.iter().enumerate() {
                padded[output / LANES][output % LANES] = moment;
                totals[output / LANES].0[output % LANES] += moment;
            }
        }
        let losses = memory::collect((0..outputs.len()).map(|output| {
            let (sums, curvatures) = &mut totals[output / LANES];
            let loss = Loss::new(criterion, [weights.total, sums[output % LANES]]);
            curvatures[output % LANES] = loss.curvature;
            loss
        }))?;
        let gain = weights.unit * if poisson { unit } else { unit * unit };
        let units = Units::new(weights.total, gain, node.summary, 0.0);
        Ok(Self { weights, moments, totals, losses, units })
    }

    #[inline(always)]
    fn halves(&self, moved: &Sums, chunk: usize, lane: usize) -> Halves {
        let sums = [moved.weight, moved.moments[chunk][lane]];
        Halves::new(sums, [self.weights.total, self.totals[chunk].0[lane]])
    }
}

impl Scorer for Means {
    type Moved = Sums;
    type Group = Sums;

    const BOUNDS_BLOCKS: bool = false;
    const CHEAP_TEST: bool = false;

    fn units(&self) -> Units {
        self.units
    }

    fn start(&self) -> Result<Sums> {
        Ok(Sums { weight: 0, moments: memory::filled(self.totals.len(), [0; LANES])? })
    }

    #[inline(always)]
    fn clear(&self, moved: &mut Sums) {
        moved.weight = 0;
        moved.moments.fill([0; LANES]);
    }

    #[inline(always)]
    fn push(&self, moved: &mut Sums, row: usize) {
        moved.weight += self.weights.of(row);
        let terms = &self.moments[row * self.totals.len()..];
        for (sums, terms) in moved.moments.iter_mut().zip(terms) {
            *sums = std::array::from_fn(|lane| sums[lane] + terms[lane]);
        }
    }

    #[inline(always)]
    fn may_reach(&self, moved: &Sums, floor: f64) -> bool {
        let (weight, total_weight, mut terms) = (moved.weight, self.weights.total, [0.0; LANES]);
        for (sums, (totals, curvatures)) in moved.moments.iter().zip(&self.totals) {
            for lane in 0..LANES {
                let contrast =
                    Halves::new([weight, sums[lane]], [total_weight, totals[lane]]).contrast();
                terms[lane] += curvatures[lane] * contrast * contrast;
            }
        }
        (terms[0] + terms[2]) + (terms[1] + terms[3])
            >= floor * weight as f64 * (total_weight - weight) as f64
    }

    #[inline(always)]
    fn gain(&self, moved: &Sums) -> Option<f64> {
        let losses = self.losses.iter().enumerate();
        losses
            .map(|(output, loss)| loss.gain(self.halves(moved, output / LANES, output % LANES)))
            .sum()
    }

    #[inline(always)]
    fn weight(&self, moved: &Sums) -> i64 {
        moved.weight
    }

    fn group(&self, entries: &[Entry]) -> Result<Sums> {
        let mut group = self.start()?;
        self.add(&mut group, entries);
        Ok(group)
    }

    fn shift(&self, moved: &mut Sums, group: &Sums, sign: i64) {
        moved.weight += sign * group.weight;
        let sums = moved.moments.as_flattened_mut().iter_mut();
        sums.zip(group.moments.as_flattened()).for_each(|(sum, term)| *sum += sign * term);
    }

    fn n_keys(&self) -> usize {
        self.losses.len()
    }

    fn keys(&self, moved: &Sums, keys: &mut [f64]) {
        for (key, &sum) in keys.iter_mut().zip(moved.moments.as_flattened()) {
            *key = sum as f64 / moved.weight as f64;
        }
    }
}
