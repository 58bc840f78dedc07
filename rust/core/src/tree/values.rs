//! What each node predicts, from the class weights or the numbers that the tree stores.

use std::ops::Range;
use std::sync::Arc;

use super::sparse_stack::SparseStack;
use super::structure::Visit;
use super::{Tree, cached, zeroed};
use crate::{Error, Result, memory};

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

/// The class that a node predicts for one output.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct PredictedClass {
    /// The first class of the greatest cost × probability.
    pub class: u32,
    /// Its probability.
    pub probability: f64,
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
    fn shares(&self, node: usize, sums: ClassSums, mut each: impl FnMut(usize, f64)) {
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

/// Chooses each output's class from probabilities that are offered in the order of their classes.
/// It is the one rule for labels: the first class of the greatest cost × probability.
pub(crate) struct ClassChooser<'a> {
    n_classes: &'a [u32],
    costs: Option<&'a [f64]>,
    /// The output that is being chosen for, its first class, and its best product so far.
    output: usize,
    first: usize,
    best: f64,
}

impl<'a> ClassChooser<'a> {
    #[inline]
    pub fn new(tree: &'a Tree) -> Result<Self> {
        let n_classes = &tree.class_weights()?.n_classes;
        Ok(Self { n_classes, costs: tree.costs(), output: 0, first: 0, best: -1.0 })
    }

    /// Calls `lead` with an output and this class, if it is the output's best so far.
    #[inline]
    pub fn offer(&mut self, place: usize, probability: f64, lead: impl FnOnce(usize, u32)) {
        while place >= self.first + self.n_classes[self.output] as usize {
            self.first += self.n_classes[self.output] as usize;
            (self.output, self.best) = (self.output + 1, -1.0);
        }
        let product = self.costs.map_or(probability, |costs| costs[place] * probability);
        if product > self.best {
            self.best = product;
            lead(self.output, (place - self.first) as u32);
        }
    }
}

impl Tree {
    pub(super) fn class_weights(&self) -> Result<&ClassWeights> {
        match self.values() {
            Values::Classes(weights) => Ok(weights),
            Values::Numbers { .. } => Err(Error::Input("a regression tree has no classes".into())),
        }
    }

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

    /// What it costs to miss each class of all the outputs, if costs were given.
    pub fn costs(&self) -> Option<&[f64]> {
        self.costs.as_deref()
    }

    /// The same tree, which predicts the class of the greatest cost × probability.
    pub fn with_costs(&self, costs: Option<&[f64]>) -> Result<Self> {
        let width = self.n_classes().map_or(0, |_| self.value_width());
        let is_cost = |cost: &f64| *cost > 0.0 && cost.is_finite();
        if costs.is_some_and(|all| width == 0 || all.len() != width || !all.iter().all(is_cost)) {
            let problem = format!("must be a positive number for each of the {width} classes");
            return Err(Error::Parameter { name: "costs", problem });
        }
        Ok(Self { costs: costs.map(Arc::from), cache: Arc::default(), ..self.clone() })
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

    /// Nodes × outputs of class codes, set in the leaves only.
    #[inline]
    pub fn leaf_classes(&self) -> Result<&[u32]> {
        let classes = cached(&self.cache.leaf_classes, || {
            let n_classes = &self.class_weights()?.n_classes;
            let mut classes = zeroed(self.node_count(), n_classes.len())?;
            let nodes = classes.chunks_exact_mut(n_classes.len()).enumerate();
            for (leaf, own) in nodes.filter(|(node, _)| self.is_leaf(*node)) {
                let mut chooser = ClassChooser::new(self)?;
                self.leaf_value(leaf, |place, probability| {
                    chooser.offer(place, probability, |output, class| own[output] = class);
                });
            }
            Ok(classes)
        })?;
        Ok(classes)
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

    /// Nodes × outputs: the class that each node would predict as a leaf.
    pub fn predicted_classes(&self) -> Result<Vec<PredictedClass>> {
        let (weights, outputs) = (self.class_weights()?, self.n_outputs());
        let count = self.node_count().saturating_mul(outputs);
        let mut all = memory::filled(count, PredictedClass::default())?;
        self.sum_class_weights(0, |node, sums| {
            let mut chooser = ClassChooser::new(self)?;
            let offer = |place, probability| {
                chooser.offer(place, probability, |output, class| {
                    all[node * outputs + output] = PredictedClass { class, probability };
                });
            };
            match self.shrunken {
                Some(_) => self.leaf_value(node, offer),
                None => weights.shares(node, sums, offer),
            }
            Ok(())
        })?;
        Ok(all)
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
