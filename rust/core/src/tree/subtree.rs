//! Making a smaller tree by turning split nodes into leaves.

use super::{ClassWeights, Tree, TreeBuilder, Values};
use crate::{Result, memory};

impl Tree {
    /// The tree, in preorder, with a leaf at every node that `collapses`.
    pub fn subtree(&self, collapses: impl Fn(usize) -> bool) -> Result<Self> {
        self.subtree_with_values(collapses, |node| node)
    }

    /// [`Tree::subtree`], in which a regression leaf takes its numbers from the node `value_from`.
    fn subtree_with_values(
        &self,
        collapses: impl Fn(usize) -> bool,
        value_from: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let (values, width) = match self.values() {
            Values::Numbers { n_outputs, values } => (&values[..], *n_outputs),
            Values::Classes(ClassWeights { constrained: Some(values), .. }) => (&values[..], 1),
            Values::Classes(_) => (&[][..], 0),
        };
        let values_of = |node: usize| values[node * width..][..width].iter().copied();
        let (mut builder, mut pending) = (TreeBuilder::default(), vec![0]);
        let mut leaves = Vec::new();
        while let Some(node) = pending.pop() {
            let branch = self.children(node).filter(|_| !collapses(node)).zip(self.split(node));
            if let Some(([left, right], split)) = branch {
                builder.push_split(self.stats(node), split, values_of(node))?;
                memory::reserve(&mut pending, 2)?;
                pending.extend([right, left]);
                continue;
            }
            memory::push(&mut leaves, node)?;
            if let Values::Classes(weights) = self.values() {
                builder.push_leaf(self.stats(node), values_of(node))?;
                self.push_classes(weights, node, &mut builder)?;
            } else {
                builder.push_leaf(self.stats(node), values_of(value_from(node)))?;
            }
        }
        let moments =
            self.node_moments()?.map(|all| self.moments_to_keep(&all, leaves.into_iter()));
        builder
            .finish(self.info())?
            .with_moments(moments.transpose()?)
            .with_shrinkage(self.shrinkage())?
            .with_costs(self.costs())
    }

    /// Gives the builder's last leaf the classes of all the leaves under `node`.
    fn push_classes(&self, all: &ClassWeights, node: usize, to: &mut TreeBuilder) -> Result<()> {
        let counts = all.counts.as_deref();
        if self.is_leaf(node) {
            return (all.starts[node]..all.starts[node + 1]).try_for_each(|entry| {
                to.push_class(all.classes[entry], all.weights[entry], counts.map(|it| it[entry]))
            });
        }
        let mut rows = Vec::new();
        if let Some(counts) = counts {
            let count = |entry: usize| counts[entry].into();
            self.sum_classes(node, count, |id, (_, sums)| {
                if id == node {
                    rows = memory::collect(sums.iter().map(|&sum| sum as u32))?;
                }
                Ok(())
            })?;
        }
        self.sum_class_weights(node, |id, (classes, weights)| {
            (0..if id == node { classes.len() } else { 0 })
                .try_for_each(|at| to.push_class(classes[at], weights[at], rows.get(at).copied()))
        })
    }

    /// Merges every subtree whose leaves all predict the same classes or numbers.
    /// Predictions stay as they are; probabilities become those of the merged rows.
    pub fn simplify(&self) -> Result<Self> {
        let (predictions, width) = (self.predictions()?, self.n_outputs());
        let of = |node: usize| &predictions[node * width..][..width];
        // A leaf that predicts what all the leaves under the node do, if they agree.
        let mut agreed = memory::collect((0..self.node_count()).map(Some))?;
        for (node, [left, right]) in self.splits().rev() {
            agreed[node] =
                agreed[left].filter(|&leaf| agreed[right].is_some_and(|it| of(it) == of(leaf)));
        }
        // Clipping or shrinkage can make a node predict otherwise than its leaves. A plain
        // regression node can take their value; any other must then keep its split.
        let takes_value = self.n_classes().is_none() && self.shrinkage() == 0.0;
        self.subtree_with_values(
            |node| agreed[node].is_some_and(|leaf| takes_value || of(leaf) == of(node)),
            |node| agreed[node].filter(|_| takes_value).unwrap_or(node),
        )
    }
}
