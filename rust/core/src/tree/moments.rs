//! Sums over squared weights, which say how precisely a node's rows fix its value.
//!
//! With `u` for a row's share of the root's weight, a leaf keeps Σu², from which comes Kish's
//! effective number of rows. A Poisson tree also keeps Σu²y and Σu²y², which give the sandwich
//! variance of a rate. Class weights are left out of `u`'s numerator, as they are no evidence.

use std::sync::Arc;

use super::{Tree, Values};
use crate::{Criterion, Result, memory};

/// Σu², Σu²y and Σu²y², of which a tree may keep only the first.
pub type Moments = [f64; 3];

/// What one row of this `weight` and target adds.
#[inline]
pub fn moments_of(weight: f64, y: f64) -> Moments {
    [weight * weight, weight * (weight * y), (weight * y) * (weight * y)]
}

/// How many numbers a leaf of this many `rows` keeps. One row's follow from its weight and value.
#[inline]
pub fn kept_moments(criterion: Criterion, n_outputs: usize, rows: u32) -> usize {
    match criterion {
        Criterion::Gini | Criterion::Entropy => 1,
        _ if rows == 1 => 0,
        Criterion::Poisson if n_outputs == 1 => 3,
        _ => 1,
    }
}

impl Tree {
    /// The same tree with these `moments`: those that each leaf keeps, one leaf after another.
    pub(crate) fn with_moments(self, moments: Option<Vec<f64>>) -> Self {
        Self { moments: moments.map(Arc::new), ..self }
    }

    /// What [`Tree::with_moments`] was given.
    pub(crate) fn leaf_moments(&self) -> Option<&[f64]> {
        self.moments.as_deref().map(Vec::as_slice)
    }

    /// How many numbers the node would keep as a leaf.
    pub(crate) fn kept_moments(&self, node: usize) -> usize {
        kept_moments(self.criterion, self.n_outputs(), self.stats(node).n_rows)
    }

    /// Each node's moments. A forest's tree has none, nor has one whose rows weigh alike, unless it
    /// is a Poisson tree.
    pub fn node_moments(&self) -> Result<Option<Vec<Moments>>> {
        let Some(mut rest) = self.leaf_moments() else { return Ok(None) };
        let mut all = memory::filled(self.node_count(), [0.0; 3])?;
        for leaf in (0..self.node_count()).filter(|&node| self.is_leaf(node)) {
            let own = rest.split_off(..self.kept_moments(leaf)).unwrap_or_default();
            all[leaf][..own.len()].copy_from_slice(own);
            if let (true, Values::Numbers { n_outputs, values }) = (own.is_empty(), self.values()) {
                let share = self.stats(leaf).weight / self.stats(0).weight;
                all[leaf] = moments_of(share, values[leaf * n_outputs]);
            }
        }
        for (node, [left, right]) in self.splits().rev() {
            all[node] = std::array::from_fn(|at| all[left][at] + all[right][at]);
        }
        Ok(Some(all))
    }

    /// The variance of each node's rate, in a Poisson tree of one output that has moments.
    ///
    /// It takes the rows' own scatter, so it holds for counts that vary more than Poisson's do.
    pub fn rate_variances(&self) -> Result<Option<Vec<f64>>> {
        let (Criterion::Poisson, Values::Numbers { n_outputs: 1, values }) =
            (self.criterion, self.values())
        else {
            return Ok(None);
        };
        let variance = |(node, &[squares, first, second]): (usize, &Moments)| {
            let (rate, share) = (values[node], self.stats(node).weight / self.stats(0).weight);
            (second - rate * (2.0 * first - rate * squares)).max(0.0) / share / share
        };
        self.node_moments()?
            .map(|all| memory::collect(all.iter().enumerate().map(variance)))
            .transpose()
    }

    /// The moments that the `leaves` keep, given those of all the nodes.
    pub(super) fn moments_to_keep(
        &self,
        all: &[Moments],
        leaves: impl Iterator<Item = usize>,
    ) -> Result<Vec<f64>> {
        let mut kept = Vec::new();
        for leaf in leaves {
            memory::reserve(&mut kept, 3)?;
            kept.extend(&all[leaf][..self.kept_moments(leaf)]);
        }
        Ok(kept)
    }
}
