//! The best subtree of each size, by a knapsack over the tree (Bohanec and Bratko, 1994).
//!
//! A node's table holds the least gain that its subtrees forgo with each number of leaves. It is
//! the best way to share the leaves between its children's tables, and all the tables together
//! take time in proportion to nodes × the most leaves.
//!
//! Summing the gains that are kept would not do: beside the split that isolates a huge outlier,
//! all other gains round to nothing.

use super::Tree;
use crate::{Control, Error, Objective, Result, memory};

/// Gains whose ratio is within this of 1 differ by rounding alone.
const NOISE: f64 = 1e-12;

/// The choice at a size whose best subtree is that of a smaller size.
const SMALLER: u32 = 0;

/// For each node, whether the smallest best subtree of at most `max_leaves` splits it. `gains` has
/// what each node's split takes off the loss, which may be negative.
fn best_splits(
    tree: &Tree,
    gains: &[f64],
    max_leaves: usize,
    control: &Control,
) -> Result<Vec<bool>> {
    // Every split above a node takes a leaf from the budget.
    let mut budgets = memory::filled(gains.len(), max_leaves)?;
    for (node, children) in tree.splits() {
        children.into_iter().for_each(|child| budgets[child] = budgets[node].saturating_sub(1));
    }
    // The gain of all the splits under each node, and the part of it that is negative.
    let mut totals = memory::filled(gains.len(), (0.0, 0.0))?;
    let mut tables = memory::filled(gains.len(), Vec::new())?;
    // For each node and each of its sizes, the left child's leaves.
    let mut choices = memory::filled(gains.len(), Vec::new())?;
    for (node, children) in tree.splits().rev() {
        let below = children.map(|child| totals[child]);
        let negative = below[0].1 + below[1].1 - gains[node].min(0.0);
        totals[node] = (below[0].0 + below[1].0 + gains[node], negative);
        if budgets[node] < 2 {
            continue;
        }
        let [left, right] = children.map(|child| match std::mem::take(&mut tables[child]) {
            table if table.is_empty() => vec![totals[child].0],
            table => table,
        });
        let sizes = budgets[node].min(left.len() + right.len());
        let mut table = memory::filled(sizes, totals[node].0)?;
        let mut choice = memory::filled(sizes, SMALLER)?;
        // One more leaf must gain something, so that of equal subtrees the smallest wins.
        let bar = |forgone: f64| forgone - NOISE * (forgone.abs() + negative);
        for leaves in 2..=sizes {
            control.check()?;
            let (mut best, mut on_left) = (table[leaves - 2], SMALLER);
            for count in leaves.saturating_sub(right.len()).max(1)..=left.len().min(leaves - 1) {
                let forgone = left[count - 1] + right[leaves - count - 1];
                if forgone < bar(best) {
                    (best, on_left) = (forgone, count as u32);
                }
            }
            (table[leaves - 1], choice[leaves - 1]) = (best, on_left);
        }
        (tables[node], choices[node]) = (table, choice);
    }

    budgets.fill(0);
    budgets[0] = max_leaves;
    let mut is_split = memory::filled(gains.len(), false)?;
    for (node, [left, right]) in tree.splits() {
        let allowed = &choices[node][..budgets[node].min(choices[node].len())];
        if let Some(last) = allowed.iter().rposition(|&on_left| on_left != SMALLER) {
            budgets[left] = allowed[last] as usize;
            budgets[right] = last + 1 - budgets[left];
            is_split[node] = true;
        }
    }
    Ok(is_split)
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
        let is_split = best_splits(self, &gains, n_leaves, control)?;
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
