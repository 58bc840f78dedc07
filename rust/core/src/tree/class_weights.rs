//! The training weight of each class in each leaf, and its sums over the nodes above.

use super::sparse_stack::SparseStack;
use super::structure::Visit;
use super::{Tree, Values};
use crate::{Error, Result};

/// A class this close to the heaviest differs from it by the rounding of their sums alone.
const TIED: f64 = 1.0 - 32.0 * f64::EPSILON;

/// The weight of each class in each leaf. A split node's are the sums over its leaves, so the
/// size does not grow with nodes × classes.
#[derive(Debug, Clone, PartialEq)]
pub struct ClassWeights {
    /// How many classes each output has.
    pub n_classes: Vec<u32>,
    /// Node `i` owns `starts[i]..starts[i + 1]` of the next three lists: nothing, unless a leaf.
    pub starts: Vec<usize>,
    /// Classes, rising within a leaf, and numbered on through the outputs: the second output's
    /// first class is `n_classes[0]`.
    pub classes: Vec<u32>,
    /// The positive weight of each of those classes.
    pub weights: Vec<f64>,
    /// The plain number of rows of each, if the fit had weights and recorded them.
    pub counts: Option<Vec<u32>>,
    /// Under monotonic constraints: each node's probability of the second class, clipped to the
    /// node's bounds. It replaces the probability that the weights give.
    pub constrained: Option<Vec<f64>>,
}

/// A node's classes, numbered on through the outputs, and an amount of each.
pub(super) type ClassSums<'a> = (&'a [u32], &'a [f64]);

impl ClassWeights {
    #[inline]
    pub(crate) fn of_leaf(&self, leaf: usize) -> ClassSums<'_> {
        let own = self.starts[leaf]..self.starts[leaf + 1];
        (&self.classes[own.clone()], &self.weights[own])
    }

    /// Calls `each` with every class of a node and its observed share, in order.
    #[inline]
    pub(super) fn shares(&self, node: usize, sums: ClassSums, mut each: impl FnMut(usize, f64)) {
        if let (Some(second), [2]) = (&self.constrained, &self.n_classes[..]) {
            each(0, 1.0 - second[node]);
            return each(1, second[node]);
        }
        let ((mut classes, mut weights), mut end) = (sums, 0);
        for count in &self.n_classes {
            end += count;
            let own = classes.partition_point(|&class| class < end);
            let heaviest = weights[..own].iter().copied().fold(0.0, f64::max);
            let total: f64 = weights[..own].iter().sum();
            for (&class, &weight) in classes.iter().zip(&weights[..own]) {
                let weight = if weight >= heaviest * TIED { heaviest } else { weight };
                each(class as usize, weight / total);
            }
            (classes, weights) = (&classes[own..], &weights[own..]);
        }
    }
}

/// Turns counts, of which the first is 0, into [`ClassWeights::starts`].
pub(crate) fn running_totals(mut counts: Vec<usize>) -> Vec<usize> {
    let mut total = 0_usize;
    for count in &mut counts {
        total = total.saturating_add(*count);
        *count = total;
    }
    counts
}

impl Tree {
    pub(super) fn class_weights(&self) -> Result<&ClassWeights> {
        match self.values() {
            Values::Classes(weights) => Ok(weights),
            Values::Numbers { .. } => Err(Error::Input("a regression tree has no classes".into())),
        }
    }

    /// Calls `each` with the sums by class of every node from `root` down, and `root` last.
    /// `amount` gives what to sum for an entry of [`ClassWeights::classes`].
    ///
    /// A node's sums are always its children's added, so pruning in steps rounds as pruning at
    /// once does.
    pub(super) fn sum_classes(
        &self,
        root: usize,
        amount: impl Fn(usize) -> f64,
        mut each: impl FnMut(usize, ClassSums) -> Result<()>,
    ) -> Result<()> {
        let ClassWeights { starts, classes, .. } = self.class_weights()?;
        let mut sums = SparseStack::new(1);
        self.walk(root, |visit| {
            let Visit::Leave(node) = visit else { return Ok(()) };
            if self.is_leaf(node) {
                sums.open()?;
                (starts[node]..starts[node + 1]).try_for_each(|entry| {
                    sums.append(classes[entry], [amount(entry)].into_iter())
                })?;
            } else {
                sums.add_top_two()?;
            }
            each(node, sums.top())
        })
    }

    /// [`Tree::sum_classes`] of the training weights.
    pub(super) fn sum_class_weights(
        &self,
        root: usize,
        each: impl FnMut(usize, ClassSums) -> Result<()>,
    ) -> Result<()> {
        let weights = &self.class_weights()?.weights;
        self.sum_classes(root, |entry| weights[entry], each)
    }
}
