//! What each node predicts, from the class weights or the numbers that the tree stores.

use std::ops::Range;

use super::{ClassWeights, Tree};
use crate::memory::zeroed;
use crate::{Error, Result, memory};

/// What the nodes observed in training.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    /// Regression.
    Numbers {
        /// How many targets there are.
        n_outputs: usize,
        /// Nodes × outputs, a node after another.
        values: Vec<f64>,
    },
    /// Classification.
    Classes(ClassWeights),
}

impl Tree {
    /// How many classes each output has, or `None` in regression.
    #[inline]
    pub fn n_classes(&self) -> Option<&[u32]> {
        match self.values() {
            Values::Classes(weights) => Some(&weights.n_classes),
            Values::Numbers { .. } => None,
        }
    }

    /// How many targets there are.
    #[inline]
    pub fn n_outputs(&self) -> usize {
        match self.values() {
            Values::Numbers { n_outputs, .. } => *n_outputs,
            Values::Classes(weights) => weights.n_classes.len(),
        }
    }

    /// The length of a node's value: the number of outputs, or of all outputs' classes.
    #[inline]
    pub fn value_width(&self) -> usize {
        self.n_classes().map_or(self.n_outputs(), |all| all.iter().map(|&n| n as usize).sum())
    }

    /// Nodes × [`Tree::value_width`] of what the nodes predict, where the tree stores that: always
    /// in regression, and in classification under shrinkage.
    #[inline]
    pub fn dense_values(&self) -> Option<&[f64]> {
        match (&self.shrunken, self.values()) {
            (Some(values), _) => Some(values),
            (None, Values::Numbers { values, .. }) => Some(values),
            (None, Values::Classes(_)) => None,
        }
    }

    /// Calls `each` with the places and numbers of a leaf's value, in order. Other places are zero.
    #[inline]
    pub fn leaf_value(&self, leaf: usize, mut each: impl FnMut(usize, f64)) {
        if let Some(values) = self.dense_values() {
            let width = self.value_width();
            values[leaf * width..][..width].iter().enumerate().for_each(|(at, &it)| each(at, it));
        } else if let Values::Classes(weights) = self.values() {
            weights.shares(leaf, weights.of_leaf(leaf), each);
        }
    }

    /// Nodes × outputs: the number, or the class code, that each node would predict as a leaf.
    pub fn predictions(&self) -> Result<Vec<f64>> {
        if self.n_classes().is_none() {
            return self.node_values(None);
        }
        memory::collect(self.predicted_classes()?.iter().map(|best| f64::from(best.class)))
    }

    fn one_or_all(&self, only: Option<usize>) -> Result<Range<usize>> {
        match only {
            None => Ok(0..self.node_count()),
            Some(node) if node < self.node_count() => Ok(node..node + 1),
            Some(node) => Err(Error::Input(format!("the tree has no node {node}"))),
        }
    }

    /// The [`Tree::value_width`] numbers or probabilities that one node predicts, or each in turn.
    pub fn node_values(&self, only: Option<usize>) -> Result<Vec<f64>> {
        let (wanted, width) = (self.one_or_all(only)?, self.value_width());
        match self.dense_values() {
            Some(all) => {
                memory::collect(all[wanted.start * width..wanted.end * width].iter().copied())
            }
            None => self.class_shares(wanted),
        }
    }

    /// Nodes × [`Tree::value_width`], before shrinkage but after any monotonic clipping.
    pub fn observed_values(&self) -> Result<Vec<f64>> {
        match self.values() {
            Values::Numbers { values, .. } => memory::collect(values.iter().copied()),
            Values::Classes(_) => self.class_shares(0..self.node_count()),
        }
    }

    /// [`Tree::observed_values`] of only the `wanted` nodes, which may repeat, and each node's place
    /// among those values. All the nodes of a tree with many classes could take too much memory.
    pub(crate) fn observed_values_at(&self, wanted: &[u32]) -> Result<(Vec<f64>, Vec<u32>)> {
        let Values::Classes(weights) = self.values() else {
            return Ok((self.observed_values()?, memory::collect(0..self.node_count() as u32)?));
        };
        let (mut places, mut count) = (memory::filled(self.node_count(), u32::MAX)?, 0);
        for &node in wanted {
            if places[node as usize] == u32::MAX {
                (places[node as usize], count) = (count, count + 1);
            }
        }
        let width = self.value_width();
        let mut values = zeroed(count as usize, width)?;
        self.sum_class_weights(0, |node, sums| {
            if places[node] != u32::MAX {
                let own = &mut values[places[node] as usize * width..];
                weights.shares(node, sums, |class, share| own[class] = share);
            }
            Ok(())
        })?;
        Ok((values, places))
    }

    /// The observed shares of the classes in some nodes, which all lie under the first.
    fn class_shares(&self, nodes: Range<usize>) -> Result<Vec<f64>> {
        let (weights, width) = (self.class_weights()?, self.value_width());
        let mut values = zeroed(nodes.len(), width)?;
        self.sum_class_weights(nodes.start, |node, sums| {
            if nodes.contains(&node) {
                let own = &mut values[(node - nodes.start) * width..];
                weights.shares(node, sums, |class, share| own[class] = share);
            }
            Ok(())
        })?;
        Ok(values)
    }

    /// What the training rows showed in one node, or in each in turn: the weight of each class, or
    /// the stored numbers of a regression.
    pub fn training_values(&self, only: Option<usize>) -> Result<Vec<f64>> {
        let nodes = self.one_or_all(only)?;
        match self.values() {
            Values::Classes(all) => self.dense_sums(nodes, |entry| all.weights[entry]),
            Values::Numbers { n_outputs, values } => memory::collect(
                values[nodes.start * n_outputs..nodes.end * n_outputs].iter().copied(),
            ),
        }
    }

    /// The plain number of training rows of each class in one node, or in each in turn. It is
    /// `None` in regression, and for a weighted tree that did not record them.
    pub fn class_counts(&self, only: Option<usize>) -> Result<Option<Vec<f64>>> {
        match self.values() {
            Values::Classes(ClassWeights { counts: Some(counts), .. }) => {
                self.dense_sums(self.one_or_all(only)?, |entry| counts[entry].into()).map(Some)
            }
            Values::Classes(_) if !self.weighted => self.training_values(only).map(Some),
            _ => Ok(None),
        }
    }

    /// [`Tree::sum_classes`] with a place for every class, for nodes that all lie under the first.
    fn dense_sums(&self, nodes: Range<usize>, amount: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        let width = self.value_width();
        let mut all = zeroed(nodes.len(), width)?;
        self.sum_classes(nodes.start, amount, |node, (classes, sums)| {
            for (&class, &sum) in classes.iter().zip(sums).filter(|_| nodes.contains(&node)) {
                all[(node - nodes.start) * width + class as usize] = sum;
            }
            Ok(())
        })?;
        Ok(all)
    }
}
