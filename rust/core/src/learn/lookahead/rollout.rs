//! Judging a start by completing it greedily and pruning the result to each size.

use std::sync::Arc;

use super::bins::Cut;
use super::cuts::Scored;
use super::plan::{Front, Plan};
use super::{Node, Search};
use crate::{Result, memory};

/// A rollout grows this many times the leaves that it may keep.
const OVERGROWTH: f64 = 2.0;

/// A node of a rollout.
struct Grown {
    front: Front,
    budget: usize,
    split: Option<(Cut, usize)>,
}

/// A leaf that could be split, and what that gains.
struct Open<'p> {
    index: usize,
    node: Node,
    cut: Cut,
    gain: f64,
    guides: [Option<&'p Plan>; 2],
}

impl Search<'_> {
    /// The best trees of up to `budget` leaves within one that has the `guide`'s splits, as far as
    /// they are legal, and is grown best first below them.
    pub(super) fn rollout(
        &self,
        root: &Node,
        guide: Option<&Plan>,
        budget: usize,
    ) -> Result<Front> {
        let (mut grown, mut open) = (Vec::new(), Vec::new());
        self.open(root.duplicate()?, guide, budget, &mut grown, &mut open);
        let most_nodes = (2.0 * OVERGROWTH * budget as f64) as usize;
        while let Some(next) =
            (0..open.len()).max_by(|&a, &b| open[a].gain.total_cmp(&open[b].gain))
            && grown.len() < most_nodes
        {
            self.control.check()?;
            let Open { index, node, cut, guides, .. } = open.swap_remove(next);
            let budget = grown[index].budget - 1;
            let Some(children) = self.divide(node, &cut, budget)? else { continue };
            grown[index].split = Some((cut, grown.len()));
            for (child, guide) in children.into_iter().zip(guides) {
                self.open(child, guide, budget, &mut grown, &mut open);
            }
        }
        for index in (0..grown.len()).rev() {
            let (upper, lower) = grown.split_at_mut(index + 1);
            if let Grown { front, budget, split: Some((cut, first)) } = &mut upper[index] {
                front.join(
                    cut,
                    [0, 1].map(|side| &lower[*first + side - index - 1].front),
                    *budget,
                );
            }
        }
        Ok(grown.swap_remove(0).front)
    }

    /// Adds a node with its best single cut, and notes how it is to be split.
    fn open<'p>(
        &self,
        node: Node,
        guide: Option<&'p Plan>,
        budget: usize,
        grown: &mut Vec<Grown>,
        open: &mut Vec<Open<'p>>,
    ) {
        let (index, losses) = (grown.len(), self.loss.of_leaf(&node.totals));
        let mut front = Front::of_leaf(losses[1], self.loss.tolerance);
        if self.may_split(&node, budget) {
            if let Some((cut, children)) = guide.and_then(|guide| guide.split.as_ref()) {
                let guides = children.each_ref().map(|child| Some(&**child));
                open.push(Open { index, node, cut: cut.clone(), gain: f64::INFINITY, guides });
            } else {
                let [greedy, last] = self.best_cuts(&node);
                if let Some(Scored { cut, losses: [_, loss], .. }) = last {
                    let split = Some((cut, [Plan::leaf(0.0), Plan::leaf(0.0)]));
                    front.offer(2, loss, || Arc::new(Plan { loss, leaves: 2, split }));
                }
                if let Some(Scored { cut, losses: after, .. }) = greedy
                    && budget > 2
                    && node.depth + 1 < self.max_depth
                {
                    open.push(Open {
                        index,
                        node,
                        cut,
                        gain: losses[0] - after[0],
                        guides: [None; 2],
                    });
                }
            }
        }
        grown.push(Grown { front, budget, split: None });
    }

    pub(super) fn may_split(&self, node: &Node, budget: usize) -> bool {
        let least_rows =
            self.params.min_samples_split.max(self.params.min_samples_leaf.saturating_mul(2));
        let classes = &node.totals[..self.loss.n_classes];
        budget > 1
            && node.depth < self.max_depth
            && node.rows.len() >= least_rows
            && classes.iter().filter(|&&weight| weight > 0.0).count() != 1
    }

    /// The children of a node under a cut, if that is legal. They get histograms if they may be
    /// split with this `budget`: the smaller from its rows, and the larger by subtraction.
    pub(super) fn divide(
        &self,
        mut node: Node,
        cut: &Cut,
        budget: usize,
    ) -> Result<Option<[Node; 2]>> {
        let on_left = self.bins.partition(cut, &mut node.rows)?;
        let left_is_smaller = 2 * on_left <= node.rows.len();
        let range = if left_is_smaller { 0..on_left } else { on_left..node.rows.len() };
        let rows = memory::collect(node.rows.drain(range))?;
        node.depth += 1;
        let mut smaller =
            Node { totals: self.loss.sums(&rows), rows, histogram: Vec::new(), depth: node.depth };
        subtract(&mut node.totals, &smaller.totals);
        let sides = [&smaller, &node];
        if !self.has_room(
            sides.map(|side| self.loss.weight(&side.totals)),
            sides.map(|side| side.rows.len() as f64),
        ) {
            return Ok(None);
        }
        if sides.iter().any(|side| self.may_split(side, budget)) {
            smaller.histogram = self.loss.histogram(&self.bins, &smaller.rows, &smaller.totals)?;
            subtract(&mut node.histogram, &smaller.histogram);
        }
        Ok(Some(if left_is_smaller { [smaller, node] } else { [node, smaller] }))
    }
}

fn subtract(sums: &mut [f64], part: &[f64]) {
    sums.iter_mut().zip(part).for_each(|(sum, part)| *sum -= part);
}
