//! The best subtree of each size, by a knapsack over the tree (Bohanec and Bratko, 1994).
//!
//! A node's table holds the most gain that its subtrees reach with each number of leaves. It is
//! the best way to share the leaves between its children's tables, and all the tables together
//! take time in proportion to nodes × the most leaves.

use super::Tree;
use crate::{Control, Error, Result, memory};

/// Gains whose ratio is within this of 1 differ by rounding alone.
const NOISE: f64 = 1e-12;

/// What a tree of a given size is to be best at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Objective {
    /// The least impurity in its leaves, counting any category penalty.
    #[default]
    Impurity,
    /// The least training weight in the wrong class, each class's times its cost. In regression
    /// the impurity is the error.
    Error,
}

/// The best subtrees of a tree, for every number of leaves up to a limit.
#[derive(Debug)]
pub struct Knapsack {
    /// Entry `k` is the most gain with at most `k + 1` leaves.
    gains: Vec<f64>,
    /// Each node's children, and for each of its sizes the left child's leaves; 0 if not split.
    choices: Vec<([usize; 2], Vec<u32>)>,
}

/// Solves the knapsack for a tree whose root is node 0 and whose children come after their
/// parents. `gain` is what a node's split takes off the loss, and may be negative.
pub fn best_subtrees(
    n_nodes: usize,
    children: impl Fn(usize) -> Option<[usize; 2]>,
    gain: impl Fn(usize) -> f64,
    max_leaves: usize,
    control: &Control,
) -> Result<Knapsack> {
    // Every split above a node takes a leaf from the budget.
    let mut budgets = memory::filled(n_nodes, 0)?;
    budgets[0] = max_leaves;
    for node in 0..n_nodes {
        for child in children(node).into_iter().flatten() {
            budgets[child] = budgets[node].saturating_sub(1);
        }
    }
    let mut tables = memory::filled(n_nodes, Vec::new())?;
    let mut choices = memory::filled(n_nodes, ([0; 2], Vec::new()))?;
    for node in (0..n_nodes).rev().filter(|&node| budgets[node] > 1) {
        let Some(pair) = children(node) else { continue };
        let taken = pair.map(|child| std::mem::take(&mut tables[child]));
        let [left, right] = taken.each_ref().map(|it| if it.is_empty() { &[0.0][..] } else { it });
        let (sizes, own) = (budgets[node].min(left.len() + right.len()), gain(node));
        let (mut table, mut choice) = (memory::filled(sizes, 0.0)?, memory::filled(sizes, 0)?);
        for leaves in 2..=sizes {
            control.check()?;
            // One more leaf must gain something, so that of equal subtrees the smallest wins.
            let (mut best, mut on_left) = (table[leaves - 2], SMALLER);
            let mut bar = best * (1.0 + NOISE);
            for count in leaves.saturating_sub(right.len()).max(1)..=left.len().min(leaves - 1) {
                let total = own + left[count - 1] + right[leaves - count - 1];
                if total > bar {
                    (best, bar, on_left) = (total, total * (1.0 + NOISE), count as u32);
                }
            }
            (table[leaves - 1], choice[leaves - 1]) = (best, on_left);
        }
        (tables[node], choices[node]) = (table, (pair, choice));
    }
    Ok(Knapsack { gains: std::mem::take(&mut tables[0]), choices })
}

/// The choice at a size whose best subtree is that of a smaller size.
const SMALLER: u32 = 0;

impl Knapsack {
    /// The total gain of the best subtree of at most so many leaves.
    pub fn gain(&self, leaves: usize) -> f64 {
        self.gains[..leaves.min(self.gains.len())].last().copied().unwrap_or(0.0)
    }

    /// For each node, whether the smallest such subtree splits it.
    pub fn is_split(&self, leaves: usize) -> Result<Vec<bool>> {
        let mut budgets = memory::filled(self.choices.len(), 0)?;
        budgets[0] = leaves;
        memory::collect(self.choices.iter().enumerate().map(|(node, ([left, right], choice))| {
            let allowed = &choice[..budgets[node].min(choice.len())];
            let Some(last) = allowed.iter().rposition(|&on_left| on_left != SMALLER) else {
                return false;
            };
            budgets[*left] = choice[last] as usize;
            budgets[*right] = last + 1 - budgets[*left];
            true
        }))
    }
}

impl Tree {
    /// Of the subtrees with at most `n_leaves` leaves, the smallest that is best for `objective`.
    pub fn best_subtree(
        &self,
        n_leaves: usize,
        objective: Objective,
        control: &Control,
    ) -> Result<Self> {
        if n_leaves == 0 {
            return Err(Error::Parameter {
                name: "n_leaves",
                problem: "must be at least 1".into(),
            });
        }
        let gains = if objective == Objective::Error && self.n_classes().is_some() {
            self.error_gains()?
        } else {
            // A tree on the pruning path is the best of its size, and much quicker to find.
            let on_path = self.prune_to_leaves(n_leaves)?;
            if on_path.n_leaves() == n_leaves.min(self.n_leaves()) {
                return Ok(on_path);
            }
            memory::collect((0..self.node_count()).map(|node| self.gain(node)))?
        };
        let children = |node| self.children(node);
        let best = best_subtrees(gains.len(), children, |node| gains[node], n_leaves, control)?;
        let is_split = best.is_split(n_leaves)?;
        self.subtree(|node| !is_split[node])
    }

    /// For each node, the share of the root's weight, times its cost, that the split takes out of
    /// the wrong class.
    fn error_gains(&self) -> Result<Vec<f64>> {
        let (predicted, n_classes) = (self.predicted_classes()?, &self.class_weights()?.n_classes);
        let most_cost = self.costs().map_or(1.0, |all| all.iter().copied().fold(0.0, f64::max));
        let total = self.stats(0).weight;
        let mut correct = memory::filled(self.node_count(), 0.0)?;
        self.sum_class_weights(0, |node, (classes, weights)| {
            let mut first = 0;
            for (count, predicted) in n_classes.iter().zip(&predicted[node * n_classes.len()..]) {
                let class = first + predicted.class;
                let cost = self.costs().map_or(1.0, |costs| costs[class as usize] / most_cost);
                let weight = classes.binary_search(&class).map_or(0.0, |at| weights[at]);
                correct[node] += cost * (weight / total);
                first += count;
            }
            Ok(())
        })?;
        memory::collect((0..self.node_count()).map(|node| {
            let after = self.children(node).map_or(correct[node], |[l, r]| correct[l] + correct[r]);
            let gain = after - correct[node];
            if gain.abs() > after * NOISE { gain } else { 0.0 }
        }))
    }
}
