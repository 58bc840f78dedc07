//! What each node predicts, from the weights and numbers that the tree stores.

use super::sparse_stack::SparseStack;
use super::structure::Visit;
use super::{cached, zeroed};
use crate::{ClassWeights, Error, Result, Tree, Values, memory};

/// A class this close to the heaviest differs from it by the rounding of their sums alone.
const TIED: f64 = 1.0 - 32.0 * f64::EPSILON;

/// The class that a node predicts for one output.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Favourite {
    /// The first of the most probable classes.
    pub class: u32,
    /// Its probability.
    pub probability: f64,
}

/// A node's classes, numbered on through the outputs, and their weights.
pub(super) type Tally<'a> = (&'a [u32], &'a [f64]);

impl ClassWeights {
    pub(super) fn of_leaf(&self, leaf: usize) -> Tally<'_> {
        let own = self.starts[leaf]..self.starts[leaf + 1];
        (&self.classes[own.clone()], &self.weights[own])
    }

    /// Calls `each` with the output, its first class, a class and its probability, in order.
    #[inline]
    fn probabilities(&self, node: usize, tally: Tally, mut each: impl FnMut(usize, u32, u32, f64)) {
        if let (Some(second), [2]) = (&self.constrained, &self.n_classes[..]) {
            each(0, 0, 0, 1.0 - second[node]);
            return each(0, 0, 1, second[node]);
        }
        let ((mut classes, mut weights), mut first) = (tally, 0);
        for (output, count) in self.n_classes.iter().enumerate() {
            let own = classes.partition_point(|&class| class < first + count);
            let heaviest = weights[..own].iter().copied().fold(0.0, f64::max);
            let total: f64 = weights[..own].iter().sum();
            for (&class, &weight) in classes.iter().zip(&weights[..own]) {
                let weight = if weight >= heaviest * TIED { heaviest } else { weight };
                each(output, first, class, weight / total);
            }
            (classes, weights, first) = (&classes[own..], &weights[own..], first + count);
        }
    }

    fn favourites(&self, node: usize, tally: Tally, favourites: &mut [Favourite]) {
        favourites.fill(Favourite::default());
        self.probabilities(node, tally, |output, first, class, probability| {
            if probability > favourites[output].probability {
                favourites[output] = Favourite { class: class - first, probability };
            }
        });
    }
}

impl Tree {
    fn class_weights(&self) -> Result<&ClassWeights> {
        match self.values() {
            Values::Classes(weights) => Ok(weights),
            Values::Numbers { .. } => Err(Error::Input("a regression tree has no classes".into())),
        }
    }

    /// The length of a node's value: the number of outputs, or of all outputs' classes.
    pub fn value_width(&self) -> usize {
        match self.values() {
            Values::Numbers { n_outputs, .. } => *n_outputs,
            Values::Classes(weights) => weights.n_classes.iter().map(|&n| n as usize).sum(),
        }
    }

    /// Calls `each` with the places and numbers of a leaf's value. Other places are zero.
    #[inline]
    pub fn leaf_value(&self, leaf: usize, mut each: impl FnMut(usize, f64)) {
        match self.values() {
            Values::Numbers { n_outputs, values } => {
                let own = &values[leaf * n_outputs..][..*n_outputs];
                own.iter().enumerate().for_each(|(output, &value)| each(output, value));
            }
            Values::Classes(weights) => {
                let tally = weights.of_leaf(leaf);
                weights
                    .probabilities(leaf, tally, |_, _, class, share| each(class as usize, share));
            }
        }
    }

    /// Nodes × outputs of class codes, set in the leaves only.
    #[inline]
    pub fn leaf_classes(&self) -> Result<&[u32]> {
        let classes = cached(&self.cache.leaf_classes, || {
            let (weights, width) = (self.class_weights()?, self.n_outputs());
            let mut classes = zeroed(self.nodes().len(), width)?;
            let mut favourites = memory::filled(width, Favourite::default())?;
            for (node, classes) in classes.chunks_exact_mut(width).enumerate() {
                weights.favourites(node, weights.of_leaf(node), &mut favourites);
                classes.iter_mut().zip(&favourites).for_each(|(class, best)| *class = best.class);
            }
            Ok(classes)
        })?;
        Ok(classes)
    }

    /// Calls `each` with the class weights of every node from `root` down, and `root` last.
    /// A node's are always its children's added, so pruning in steps rounds as pruning at once does.
    pub(super) fn tally(
        &self,
        root: usize,
        mut each: impl FnMut(usize, Tally) -> Result<()>,
    ) -> Result<()> {
        let weights = self.class_weights()?;
        let mut sums = SparseStack::new(1);
        self.walk(root, |visit| {
            let Visit::Leave(node) = visit else { return Ok(()) };
            if self.nodes()[node].split.is_some() {
                sums.add_top_two()?;
            } else {
                sums.open()?;
                let (classes, weights) = weights.of_leaf(node);
                for (&class, &weight) in classes.iter().zip(weights) {
                    sums.append(class, std::iter::once(weight))?;
                }
            }
            each(node, sums.top())
        })
    }

    /// Nodes × outputs: the class that each node would predict as a leaf.
    pub fn favourites(&self) -> Result<Vec<Favourite>> {
        let (weights, width) = (self.class_weights()?, self.n_outputs());
        let count = self.nodes().len().saturating_mul(width);
        let mut favourites = memory::filled(count, Favourite::default())?;
        self.tally(0, |node, tally| {
            weights.favourites(node, tally, &mut favourites[node * width..][..width]);
            Ok(())
        })?;
        Ok(favourites)
    }

    /// Nodes × outputs: the number, or the class code, that each node would predict as a leaf.
    pub fn predictions(&self) -> Result<Vec<f64>> {
        match self.values() {
            Values::Numbers { values, .. } => memory::collect(values.iter().copied()),
            Values::Classes(_) => {
                memory::collect(self.favourites()?.iter().map(|best| f64::from(best.class)))
            }
        }
    }

    /// The [`Tree::value_width`] numbers or probabilities of one node, or of each in turn.
    pub fn node_values(&self, only: Option<usize>) -> Result<Vec<f64>> {
        let (count, width) = (self.nodes().len(), self.value_width());
        let wanted = match only {
            None => 0..count,
            Some(node) if node < count => node..node + 1,
            Some(node) => return Err(Error::Input(format!("the tree has no node {node}"))),
        };
        let weights = match self.values() {
            Values::Classes(weights) => weights,
            Values::Numbers { values, .. } => {
                let own = &values[wanted.start * width..wanted.end * width];
                return memory::collect(own.iter().copied());
            }
        };
        let mut values = zeroed(wanted.len(), width)?;
        self.tally(wanted.start, |node, tally| {
            if wanted.contains(&node) {
                let own = &mut values[(node - wanted.start) * width..];
                weights
                    .probabilities(node, tally, |_, _, class, share| own[class as usize] = share);
            }
            Ok(())
        })?;
        Ok(values)
    }
}
