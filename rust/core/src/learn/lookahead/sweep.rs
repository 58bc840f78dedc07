//! Scoring many cuts side by side. This is where the search spends the most time.

use super::bins::LANES;
use super::loss::{Losses, lanes};
use super::{Node, Search};
use crate::{Criterion, Result, memory};

/// The cut that is `at` some place in a sweep.
#[derive(Clone, Copy)]
pub struct Found {
    pub at: usize,
    pub losses: Losses,
    pub left_share: f64,
}

impl Search<'_> {
    /// Scores the first `count` cuts whose `left` sides are laid out as a histogram is. Lists the
    /// legal ones that have a loss below its bar: `all` of them, or the best by each loss.
    pub(super) fn sweep(
        &self,
        node: &Node,
        left: &[f64],
        count: usize,
        wanted: (bool, Losses),
        found: &mut Vec<Found>,
    ) -> Result<()> {
        memory::reserve(found, if wanted.0 { count } else { 2 })?;
        let cuts = (&node.totals[..], left, count);
        // The usual tasks each get a loop that is compiled for them alone.
        fearless_simd::dispatch!(crate::util::lanes::instructions(None), _ => {
            use Criterion::{Gini, SquaredError};
            match (self.loss.criterion, self.loss.n_classes) {
                (Gini, 2) => self.sweep_for((Gini, 2), cuts, wanted, found),
                (Gini, classes) => self.sweep_for((Gini, classes), cuts, wanted, found),
                (SquaredError, _) => self.sweep_for((SquaredError, 0), cuts, wanted, found),
                task => self.sweep_for(task, cuts, wanted, found),
            }
        });
        Ok(())
    }

    #[inline(always)]
    fn sweep_for(
        &self,
        task: (Criterion, usize),
        (totals, left, count): (&[f64], &[f64], usize),
        (all, mut bar): (bool, Losses),
        found: &mut Vec<Found>,
    ) {
        let left = left.as_chunks::<LANES>().0;
        let (stride, mut best) = (left.len() / totals.len(), [None; 2]);
        for block in 0..count.div_ceil(LANES) {
            let on_left = |slot: usize| left[slot * stride + block];
            let on_right = |slot: usize| {
                let (total, left) = (totals[slot], on_left(slot));
                lanes::<LANES>(|at| total - left[at])
            };
            let a = self.loss.of_leaves(task, totals, on_left);
            let b = self.loss.of_leaves(task, totals, on_right);
            let guiding: [_; LANES] = lanes(|at| a.losses[0][at] + b.losses[0][at]);
            let objective: [_; LANES] = lanes(|at| a.losses[1][at] + b.losses[1][at]);
            let is_below =
                |at: usize, bar: Losses| (guiding[at] < bar[0]) | (objective[at] < bar[1]);
            let mut any = false;
            for at in 0..LANES {
                any |= is_below(at, bar);
            }
            if !any {
                continue;
            }
            for at in 0..LANES.min(count - block * LANES) {
                let weights = [a.weights[at], b.weights[at]];
                if !(is_below(at, bar) && self.meets_leaf_limits(weights, [a.rows[at], b.rows[at]]))
                {
                    continue;
                }
                let cut = Found {
                    at: block * LANES + at,
                    losses: [guiding[at], objective[at]],
                    left_share: weights[0] / (weights[0] + weights[1]),
                };
                if all {
                    found.push(cut);
                    continue;
                }
                for kind in 0..2 {
                    if cut.losses[kind] < bar[kind] {
                        bar[kind] = cut.losses[kind] - self.loss.tolerance;
                        best[kind] = Some(cut);
                    }
                }
            }
        }
        found.extend(best.into_iter().flatten());
    }
}
