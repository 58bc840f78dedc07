//! What pruning charges a split for the gain that chance would have given it.
//!
//! A split that was fixed in advance gains, by chance, about the variance of its node. The best of
//! all the cuts of all the columns gains several times that. Cost-complexity pruning asks the same
//! gain of every split, so it keeps junk where the target is noisy and drops real splits where it
//! is quiet. As in Mallows' Cp, each split is therefore charged a multiple of its own noise.

use std::sync::Arc;

use super::{NodeStats, Tree};
use crate::{Error, Result};

/// A split whose penalty exceeds its gain keeps this share of its gain. Pruning takes such splits
/// first, but still in a sensible order, which a table with few rows and no noise depends on.
const LEAST_KEPT: f64 = 1e-9;

impl Tree {
    /// The split's gain as a multiple of what chance gives one fixed split: the square of a
    /// two-sample t statistic, with the impurity for the variance. It is 0 in a leaf.
    ///
    /// The variance is the larger of the pooled one and Welch's, so a few wild rows on a side of
    /// their own are little evidence. Welch's gives each side one more row at the node's value,
    /// since a side of one row would otherwise seem to be known exactly.
    pub fn chi_square(&self, node: usize) -> f64 {
        let Some(children) = self.children(node) else { return 0.0 };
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
        let statistic = squared_difference / f64::max(pooled, welch);
        // Impurities that overflow or vanish say nothing against the split.
        if statistic.is_nan() { f64::INFINITY } else { statistic }
    }

    /// The same tree, in which each split keeps only the share of its gain by which its
    /// [`Tree::chi_square`] exceeds `penalty`.
    pub fn with_split_penalty(&self, penalty: f64) -> Result<Self> {
        if !(0.0..f64::INFINITY).contains(&penalty) {
            let problem = format!("must be a finite number of at least 0, got {penalty}");
            return Err(Error::Parameter { name: "split_penalty", problem });
        }
        if penalty == 0.0 {
            return Ok(self.clone());
        }
        let mut nodes = self.nodes.try_clone()?;
        for ((node, _), branch) in self.splits().zip(&mut nodes.branches) {
            branch.gain *= (1.0 - penalty / self.chi_square(node)).max(LEAST_KEPT);
        }
        Ok(Self { nodes: Arc::new(nodes), cache: Arc::default(), ..self.clone() })
    }
}
