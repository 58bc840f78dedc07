//! Trees under consideration, and the best one that has been found of each size.

use std::sync::Arc;

use super::bins::Cut;

/// A tree over some rows. Trees share their subtrees.
#[derive(Debug)]
pub struct Plan {
    /// Under the objective, with the category penalties.
    pub loss: f64,
    pub leaves: usize,
    pub split: Option<(Cut, [Arc<Plan>; 2])>,
}

impl Plan {
    pub fn leaf(loss: f64) -> Arc<Self> {
        Arc::new(Self { loss, leaves: 1, split: None })
    }

    pub fn split(cut: Cut, [left, right]: [Arc<Self>; 2]) -> Arc<Self> {
        let (loss, leaves) = (cut.charge + left.loss + right.loss, left.leaves + right.leaves);
        Arc::new(Self { loss, leaves, split: Some((cut, [left, right])) })
    }

    /// A tree of one cut with this total loss. Its leaves' own losses are left at 0.
    pub fn stump(cut: Cut, loss: f64) -> Arc<Self> {
        let leaf = Self::leaf(0.0);
        Arc::new(Self { loss, leaves: 2, split: Some((cut, [leaf.clone(), leaf])) })
    }
}

/// The best trees over one node's rows: entry `i` has at most `i + 1` leaves.
#[derive(Clone)]
pub struct Front {
    plans: Vec<Arc<Plan>>,
    /// A tree must be better by more than this to replace another.
    tolerance: f64,
}

impl Front {
    pub fn of_leaf(loss: f64, tolerance: f64) -> Self {
        Self { plans: vec![Plan::leaf(loss)], tolerance }
    }

    pub fn best(&self) -> &Arc<Plan> {
        &self.plans[self.plans.len() - 1]
    }

    /// Keeps the tree that `make` makes, of at most this many `leaves`, if its `loss` is the lowest
    /// yet for that size. Offer smaller trees first.
    pub fn offer(&mut self, leaves: usize, loss: f64, make: impl FnOnce() -> Arc<Plan>) {
        if loss < self.plans[leaves.min(self.plans.len()) - 1].loss - self.tolerance {
            if self.plans.len() < leaves {
                self.plans.resize(leaves, self.best().clone());
            }
            let plan = make();
            for kept in self.plans[leaves - 1..].iter_mut().take_while(|kept| kept.loss >= loss) {
                *kept = plan.clone();
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (index, plan) in other.plans.iter().enumerate() {
            self.offer(index + 1, plan.loss, || plan.clone());
        }
    }

    /// Offers the best way to share each number of leaves, up to the `budget`, between the two
    /// sides of a cut. This is one step of the knapsack over a tree.
    pub fn join(&mut self, cut: &Cut, [left, right]: [&Self; 2], budget: usize) {
        let (left, right) = (&left.plans, &right.plans);
        for leaves in 2..=budget.min(left.len() + right.len()) {
            let (mut least, mut pair) = (f64::INFINITY, [&left[0], &right[0]]);
            for on_left in leaves.saturating_sub(right.len()).max(1)..=left.len().min(leaves - 1) {
                let sides = [&left[on_left - 1], &right[leaves - on_left - 1]];
                if sides[0].loss + sides[1].loss < least - self.tolerance {
                    (least, pair) = (sides[0].loss + sides[1].loss, sides);
                }
            }
            self.offer(leaves, least + cut.charge, || {
                Plan::split(cut.clone(), pair.map(Arc::clone))
            });
        }
    }
}
