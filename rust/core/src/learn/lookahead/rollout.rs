//! Evaluating a start by completing it greedily and pruning the result to each size.

use std::borrow::Cow;

use super::bins::Cut;
use super::cuts::Scored;
use super::plan::{Front, Plan};
use super::{Node, Search};
use crate::{Result, memory};

/// A rollout grows this many times the leaves that it may keep.
const OVERGROWTH: f64 = 1.3;

/// A node of a rollout.
struct Grown {
    front: Front,
    budget: usize,
    split: Option<(Cut, usize)>,
}

/// A leaf that could be split, and what that gains.
struct Open<'p> {
    index: usize,
    node: Cow<'p, Node>,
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
        self.open(Cow::Borrowed(root), guide, budget, &mut grown, &mut open)?;
        let most_nodes = (2.0 * OVERGROWTH * budget as f64) as usize;
        while let Some(next) =
            (0..open.len()).max_by(|&a, &b| open[a].gain.total_cmp(&open[b].gain))
            && grown.len() < most_nodes
        {
            self.control.check()?;
            let Open { index, node, cut, guides, .. } = open.swap_remove(next);
            let budget = grown[index].budget - 1;
            let Some(children) = self.divide(&node, &cut)? else { continue };
            grown[index].split = Some((cut, grown.len()));
            for (child, guide) in children.into_iter().zip(guides) {
                self.open(Cow::Owned(child), guide, budget, &mut grown, &mut open)?;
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
        node: Cow<'p, Node>,
        guide: Option<&'p Plan>,
        budget: usize,
        grown: &mut Vec<Grown>,
        open: &mut Vec<Open<'p>>,
    ) -> Result<()> {
        let (index, losses) = (grown.len(), self.loss.of_leaf(&node.totals));
        let mut front = Front::of_leaf(losses[1], self.loss.tolerance);
        if self.may_split(&node, budget) {
            if let Some((cut, children)) = guide.and_then(|guide| guide.split.as_ref()) {
                let guides = children.each_ref().map(|child| Some(&**child));
                open.push(Open { index, node, cut: cut.clone(), gain: f64::INFINITY, guides });
            } else {
                let [greedy, last] = self.best_cuts(&node)?;
                if let Some(Scored { cut, losses: [_, loss], .. }) = last {
                    front.offer(2, loss, || Plan::stump(cut, loss));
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
        Ok(())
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

    /// The children of a node under a cut, if that is legal. The smaller is summed from its rows,
    /// and the larger by subtraction.
    pub(super) fn divide(&self, node: &Node, cut: &Cut) -> Result<Option<[Node; 2]>> {
        let [left, right] = self.bins.partition(cut, &node.rows, |row| row)?;
        let left_is_smaller = left.len() <= right.len();
        let (mut few, many) = if left_is_smaller { (left, right) } else { (right, left) };
        few.shrink_to_fit();
        let ((histogram, totals), depth) = (self.loss.histogram(&self.bins, &few)?, node.depth + 1);
        let rest = |all: &[f64], part: &[f64]| {
            let mut rest = memory::with_capacity(all.len())?;
            rest.extend(all.iter().zip(part).map(|(all, part)| all - part));
            Ok(rest)
        };
        let larger = Node {
            rows: many,
            totals: rest(&node.totals, &totals)?,
            histogram: rest(&node.histogram, &histogram)?,
            depth,
        };
        let smaller = Node { rows: few, totals, histogram, depth };
        let sides = if left_is_smaller { [smaller, larger] } else { [larger, smaller] };
        let weights = sides.each_ref().map(|side| self.loss.weight(&side.totals));
        let rows = sides.each_ref().map(|side| side.rows.len() as f64);
        Ok(self.meets_leaf_limits(weights, rows).then_some(sides))
    }
}
