//! Giving a regression tree the true targets of rows that it was grown on with other ones.

use std::sync::Arc;

use super::{Floats, Tree, Values, moments_of};
use crate::util::float::deviance;
use crate::{Criterion, Error, Result, memory};

/// One training row whose targets were replaced while the tree was grown.
#[derive(Debug, Clone)]
pub struct Replaced {
    /// Its value in each column.
    pub cells: Vec<f64>,
    /// Its weight.
    pub weight: f64,
    /// The targets that the tree was grown on.
    pub used: Vec<f64>,
    /// Its own targets.
    pub actual: Vec<f64>,
}

impl Tree {
    /// The same splits, with the means and impurities that the `rows`' own targets give. The tree
    /// must hold plain means, without monotonic constraints.
    ///
    /// A split's gain stays what it was in the target's units, so pruning does as it did before.
    pub fn with_restored(&self, rows: &[Replaced]) -> Result<Self> {
        let loss = match self.criterion {
            Criterion::SquaredError => |y: f64, mean: f64| (y - mean).powi(2),
            Criterion::Poisson => |y: f64, mean: f64| deviance(y, mean, y - mean),
            _ => return Err(Error::Input("only a tree of means can have targets restored".into())),
        };
        let (n_outputs, mut values) = (self.n_outputs(), self.observed_values()?);
        let all = 0..self.node_count();
        let mut impurities = memory::collect(all.clone().map(|node| self.stats(node).impurity))?;
        let mut moments = self.node_moments()?;
        for row in rows {
            self.check_width(row.cells.len())?;
            for node in self.path(|column| row.cells[column]) {
                let share = (row.weight / self.stats(node).weight).min(1.0);
                if let (Some(all), [used], [actual]) =
                    (&mut moments, &row.used[..], &row.actual[..])
                {
                    let [less, more] =
                        [used, actual].map(|&y| moments_of(row.weight / self.stats(0).weight, y));
                    all[node] =
                        std::array::from_fn(|at| (all[node][at] + (more[at] - less[at])).max(0.0));
                }
                let means = &mut values[node * n_outputs..][..n_outputs];
                for (mean, (&used, &actual)) in
                    means.iter_mut().zip(row.used.iter().zip(&row.actual))
                {
                    let moved = *mean + (share * actual - share * used);
                    // Both losses are Bregman divergences: the mean loss about any value is the
                    // impurity plus the loss of the mean about that value.
                    let change = share * (loss(actual, *mean) - loss(used, *mean));
                    let sum = impurities[node] + (change - loss(moved, *mean)) / n_outputs as f64;
                    impurities[node] = if sum.is_nan() { f64::INFINITY } else { sum.max(0.0) };
                    *mean = moved;
                }
            }
        }
        let mut nodes = self.nodes.try_clone()?;
        let rescale = Some(self.stats(0).impurity / impurities[0]).filter(|it| it.is_normal());
        for ((node, _), branch) in self.splits().zip(&mut nodes.branches) {
            branch.gain = (branch.gain * rescale.unwrap_or(1.0)).min(1.0);
            branch.impurity = impurities[node];
        }
        nodes.leaf_impurities = Floats::default();
        let leaves = all.filter(|&node| self.is_leaf(node));
        let moments = moments.map(|all| self.moments_to_keep(&all, leaves.clone())).transpose()?;
        for leaf in leaves {
            // One row has no spread, whatever the rounding above left.
            let impurity = if self.stats(leaf).n_rows == 1 { 0.0 } else { impurities[leaf] };
            nodes.leaf_impurities.push_unless(impurity, 0.0)?;
        }
        let (nodes, values) = (Arc::new(nodes), Arc::new(Values::Numbers { n_outputs, values }));
        Self { nodes, values, cache: Arc::default(), ..self.clone() }
            .with_moments(moments)
            .with_shrinkage(self.shrinkage)
    }
}
