//! What pruning charges a split for the gain that chance would have given it.
//!
//! A split that was fixed in advance gains, by chance, about the variance of its node. The best of
//! all the cuts of all the columns gains several times that. Cost-complexity pruning asks the same
//! gain of every split, so it keeps junk where the target is noisy and drops real splits where it
//! is quiet. As in Mallows' Cp, each split is therefore charged a multiple of its own noise.

use std::sync::Arc;

use super::{Moments, NodeStats, Tree, Values};
use crate::{Error, Result, memory};

/// A split whose penalty exceeds its gain keeps this share of its gain. Pruning takes such splits
/// first, but still in a sensible order, which a table with few rows and no noise depends on.
const LEAST_KEPT: f64 = 1e-9;

impl Tree {
    /// Each split's gain as a multiple of what chance gives one fixed split. It is 0 in a leaf.
    pub fn chi_squares(&self) -> Result<Vec<f64>> {
        let rates = self.rate_variances()?.zip(self.node_moments()?);
        let mut all = memory::zeroed(self.node_count(), 1)?;
        for (node, children) in self.splits() {
            let statistic = match &rates {
                Some((variances, moments)) => {
                    self.chi_square_of_rates(node, children, variances, moments)
                }
                None => self.chi_square(node, children),
            };
            // Impurities that overflow or vanish say nothing against the split.
            all[node] = if statistic.is_nan() { f64::INFINITY } else { statistic };
        }
        Ok(all)
    }

    /// The square of a two-sample t statistic, with the impurity for the variance.
    ///
    /// The variance is the larger of the pooled one and Welch's, so a few wild rows on a side of
    /// their own are little evidence. Welch's gives each side one more row at the node's value,
    /// since a side of one row would otherwise seem to be known exactly.
    fn chi_square(&self, node: usize, children: [usize; 2]) -> f64 {
        let (root, own) = (self.stats(0), self.stats(node));
        // The node's impurity is the unit from here on.
        let gain = self.gain(node) * (root.weight / own.weight) * (root.impurity / own.impurity);
        let sides = children.map(|child| self.stats(child));
        let share = |side: NodeStats| side.weight / own.weight;
        let squared_difference = gain / (share(sides[0]) * share(sides[1]));
        let (mut pooled, mut welch) = (0.0, 0.0);
        for (side, other) in [(sides[0], sides[1]), (sides[1], sides[0])] {
            let rows = f64::from(side.n_rows);
            let squared_step = squared_difference * share(other).powi(2);
            pooled += rows.recip();
            welch += (side.impurity / own.impurity + squared_step / rows) / rows;
        }
        squared_difference / f64::max(pooled, welch)
    }

    /// The lesser of the quasi-likelihood ratio and Welch's statistic. Where events are rare, the
    /// mean deviance is far below their dispersion, so the impurity cannot stand for the variance.
    fn chi_square_of_rates(
        &self,
        node: usize,
        children: [usize; 2],
        variances: &[f64],
        moments: &[Moments],
    ) -> f64 {
        let Values::Numbers { values: rates, .. } = self.values() else { return f64::NAN };
        let share = |node: usize| self.stats(node).weight / self.stats(0).weight;
        let gain = self.gain(node) * self.stats(0).impurity / share(node);
        let welch = children.map(|side| {
            let one_row = moments[side][0] / share(side).powi(2);
            variances[side] + ((rates[side] - rates[node]) * one_row).powi(2)
        });
        let difference = rates[children[0]] - rates[children[1]];
        f64::min(
            2.0 * rates[node] * gain / variances[node],
            difference.powi(2) / (welch[0] + welch[1]),
        )
    }

    /// The same tree, in which each split keeps only the share of its gain by which its
    /// entry in [`Tree::chi_squares`] exceeds `penalty`.
    pub fn with_split_penalty(&self, penalty: f64) -> Result<Self> {
        if !(0.0..f64::INFINITY).contains(&penalty) {
            let problem = format!("must be a finite number of at least 0, got {penalty}");
            return Err(Error::Parameter { name: "split_penalty", problem });
        }
        if penalty == 0.0 {
            return Ok(self.clone());
        }
        let (mut nodes, chi_squares) = (self.nodes.try_clone()?, self.chi_squares()?);
        for ((node, _), branch) in self.splits().zip(&mut nodes.branches) {
            branch.gain *= (1.0 - penalty / chi_squares[node]).max(LEAST_KEPT);
        }
        Ok(Self { nodes: Arc::new(nodes), cache: Arc::default(), ..self.clone() })
    }

    /// This tree, which was fitted to the structure of an `earlier` one, with that one's penalties
    /// and given splits. Each split keeps the same share of its gain as it did there.
    pub fn with_charges_of(&self, earlier: &Self) -> Result<Self> {
        if !self.splits().eq(earlier.splits()) {
            return Err(Error::Input("the two trees differ in shape".into()));
        }
        let mut nodes = self.nodes.try_clone()?;
        for (index, (node, children)) in earlier.splits().enumerate() {
            let kept = earlier.gain(node) / earlier.uncharged_gain(node, children);
            nodes.branches[index].gain *= kept.min(1.0);
            nodes.set_given(index, earlier.is_given(node));
        }
        Ok(Self { nodes: Arc::new(nodes), cache: Arc::default(), ..self.clone() })
    }
}
