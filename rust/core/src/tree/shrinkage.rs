//! Hierarchical shrinkage (Agarwal et al., 2022), which draws each node toward its ancestors.

use std::sync::Arc;

use super::{Tree, Values};
use crate::{Error, Result};

/// Shrinkage gives every node a share of every class, so it is stored as nodes × classes.
const MAX_SHRUNKEN_VALUES: usize = 1 << 28;

/// How much of the step from a parent's observed value to its child's is kept.
#[inline]
pub fn shrinkage_factor(shrinkage: f64, parent_rows: u32) -> f64 {
    1.0 / (1.0 + shrinkage / f64::from(parent_rows))
}

/// `start + (to - from) × factor`, even where that difference overflows.
fn advance(start: f64, from: f64, to: f64, factor: f64) -> f64 {
    if (to - from).is_finite() {
        return start + (to - from) * factor;
    }
    let half = (to / 2.0 - from / 2.0) * factor;
    start + half + half
}

/// Refuses to shrink too many nodes that have the classes of `tree`.
pub(crate) fn check_shrunken_size(shrinkage: f64, nodes: usize, tree: &Tree) -> Result<()> {
    let classes = tree.n_classes().map_or(0, |_| tree.value_width());
    if shrinkage > 0.0 && nodes.saturating_mul(classes) > MAX_SHRUNKEN_VALUES {
        let problem = format!(
            "is limited to {MAX_SHRUNKEN_VALUES} nodes × classes, but the model has {nodes} nodes \
             and {classes} classes; use fewer leaves"
        );
        return Err(Error::Parameter { name: "shrinkage", problem });
    }
    Ok(())
}

impl Tree {
    /// How far the nodes are drawn toward their ancestors; 0 is not at all.
    pub fn shrinkage(&self) -> f64 {
        self.shrinkage
    }

    /// The same tree with this shrinkage in place of its own. A child's value is its parent's,
    /// plus the [`shrinkage_factor`] times the difference of their observed values.
    ///
    /// That is a weighted mean of the observed values along the path, so probabilities stay
    /// probabilities and monotonic constraints still hold.
    pub fn with_shrinkage(&self, shrinkage: f64) -> Result<Self> {
        if shrinkage.is_nan() || shrinkage < 0.0 {
            let problem = format!("must be at least 0, got {shrinkage}");
            return Err(Error::Parameter { name: "shrinkage", problem });
        }
        check_shrunken_size(shrinkage, self.node_count(), self)?;
        let shrunken = (shrinkage > 0.0).then(|| self.shrunken_values(shrinkage)).transpose()?;
        let (shrunken, cache) = (shrunken.map(Arc::new), Arc::default());
        Ok(Self { shrinkage: shrinkage.abs(), shrunken, cache, ..self.clone() })
    }

    fn shrunken_values(&self, shrinkage: f64) -> Result<Vec<f64>> {
        let (observed, width) = (self.observed_values()?, self.value_width());
        let mut values = crate::memory::collect(observed.iter().copied())?;
        // Rounding must not take a value out of its range.
        let (least, most) = match self.values() {
            Values::Classes(_) => (0.0, 1.0),
            Values::Numbers { .. } => (f64::MIN, f64::MAX),
        };
        for (parent, children) in self.splits() {
            let factor = shrinkage_factor(shrinkage, self.stats(parent).n_rows);
            for child in children {
                for (from, to) in (parent * width..).zip(child * width..(child + 1) * width) {
                    let value = advance(values[from], observed[from], observed[to], factor);
                    values[to] = value.clamp(least, most);
                }
            }
        }
        Ok(values)
    }
}
