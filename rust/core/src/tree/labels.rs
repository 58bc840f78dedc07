//! Which class a node predicts, under any costs.

use std::sync::Arc;

use super::{Tree, cached};
use crate::memory::zeroed;
use crate::{Error, Result, memory};

/// The class that a node predicts for one output.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct PredictedClass {
    /// The first class of the greatest cost × probability.
    pub class: u32,
    /// Its probability.
    pub probability: f64,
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

    /// The same tree with the costs of another that has its classes. The two share one list.
    pub(crate) fn with_costs_of(&self, other: &Self) -> Self {
        Self { costs: other.costs.clone(), cache: Arc::default(), ..self.clone() }
    }

    pub(crate) fn has_costs_of(&self, other: &Self) -> bool {
        self.costs().map(<[_]>::as_ptr) == other.costs().map(<[_]>::as_ptr)
            || self.costs == other.costs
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
}
