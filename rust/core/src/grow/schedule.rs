//! The order in which nodes are split, and how threads share them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Learner;
use super::assemble::Fragment;
use super::expand::SHARED_CELLS;
use super::node::{Decision, Node, Open};
use crate::index::Buffer;
use crate::{Params, Result, Split, memory, parallel};

/// Enough that the threads finish at about the same time.
const SUBTREES_PER_THREAD: usize = 8;
/// The low bits of a gain that best-first growth ignores, so that rounding does not break ties.
const NOISY_BITS: u32 = 16;

/// A guess at the work below a node, for progress reports: rows × levels.
pub fn planned_work(rows: usize, depth: usize, params: &Params) -> u64 {
    let levels = params.max_depth.map_or(usize::MAX, |limit| limit.saturating_sub(depth));
    (rows as f64 * (rows as f64).log2().min(levels as f64)) as u64
}

impl<'a> Learner<'a> {
    pub(super) fn grow(&self, root: Node<'a>) -> Result<Vec<Fragment>> {
        match self.job.params.max_leaf_nodes {
            Some(leaves) => Ok(vec![self.grow_best_first(root, leaves)?]),
            None => self.grow_all(root),
        }
    }

    fn work_below(&self, node: &Open) -> u64 {
        planned_work(node.place.rows, node.place.depth, self.job.params)
    }

    /// Splits a node that threads share and that counts towards progress, if it has a decision.
    fn settle(
        &self,
        node: &mut Open<'a>,
        decision: Option<Decision>,
    ) -> Result<(Option<Split>, Vec<Node<'a>>)> {
        let (mut chosen, mut children) = (None, Vec::new());
        if let Some(Decision { split, sides }) = decision {
            let routing = (split.feature, sides);
            children.extend(self.spares.lend(|spare| self.expand(node, routing, true, spare))?);
            chosen = Some(split);
        }
        let left: u64 = children.iter().map(|child| self.work_below(child)).sum();
        self.job.control.advance(self.work_below(node).saturating_sub(left));
        Ok((chosen, children))
    }

    /// Large nodes go a level at a time, with their columns shared among the threads. What hangs
    /// below them then grows a subtree per task. Shards must keep in step, and go by levels alone.
    fn grow_all(&self, root: Node<'a>) -> Result<Vec<Fragment>> {
        let fair_share = root.ids.len() / (SUBTREES_PER_THREAD * parallel::threads());
        let worth_sharing = SHARED_CELLS / 8 / self.job.n_features;
        let subtree_rows = match self.job.peers {
            Some(_) => 0,
            None => self.job.params.strategy.subtree_rows.unwrap_or(fair_share.max(worth_sharing)),
        };
        let (mut fragments, mut subtrees, mut level) = (Vec::new(), Vec::new(), vec![root]);
        loop {
            memory::reserve(&mut subtrees, level.len())?;
            subtrees.extend(level.extract_if(.., |node| node.ids.len() <= subtree_rows));
            if level.is_empty() {
                break;
            }
            self.agree(&mut level)?;
            let decisions = self.decide_all(&level)?;
            let tasks = memory::collect(level.drain(..).zip(decisions))?;
            memory::reserve(&mut level, 2 * tasks.len())?;
            for (fragment, children) in parallel::map(tasks, |(mut node, decision)| {
                let (split, children) = self.settle(&mut node, decision)?;
                let mut fragment = Fragment::default();
                fragment.push(&node, split, &self.job)?;
                Ok((fragment, children))
            })? {
                memory::push(&mut fragments, fragment)?;
                level.extend(children);
            }
        }
        subtrees.sort_unstable_by_key(|node| Reverse(node.ids.len()));
        memory::reserve(&mut fragments, subtrees.len())?;
        fragments.extend(parallel::in_turn(subtrees, |root| {
            self.spares.lend(|spare| self.grow_subtree(root, spare))
        })?);
        Ok(fragments)
    }

    fn grow_subtree(&self, root: Node<'a>, spare: &mut Buffer) -> Result<Fragment> {
        let work = self.work_below(&root);
        let (mut fragment, mut stack) = (Fragment::default(), vec![root]);
        while let Some(mut node) = stack.pop() {
            let Some(Decision { split, sides }) = self.decide(&node, spare)? else {
                fragment.push(&node, None, &self.job)?;
                continue;
            };
            let routing = (split.feature, sides);
            fragment.push(&node, Some(split), &self.job)?;
            let [left, right] = self.expand(&mut node, routing, false, spare)?;
            memory::reserve(&mut stack, 2)?;
            stack.extend([right, left]);
        }
        self.job.control.advance(work);
        Ok(fragment)
    }

    /// Always splits the leaf that gains most; of equal ones, the oldest.
    fn grow_best_first(&self, root: Node<'a>, max_leaves: usize) -> Result<Fragment> {
        let (mut nodes, mut splits, mut queue) = (vec![root], Vec::new(), BinaryHeap::new());
        loop {
            self.agree(&mut nodes[splits.len()..])?;
            for (id, node) in nodes.iter().enumerate().skip(splits.len()) {
                let gain = self.winner(node).map(|winner| self.gain_of(node, winner).to_bits());
                let rounded = gain.map(|bits| (bits + (1 << (NOISY_BITS - 1))) >> NOISY_BITS);
                queue.extend(rounded.map(|gain| (gain, Reverse(id))));
                memory::push(&mut splits, (None, 0))?;
            }
            let next = queue.pop().filter(|_| nodes.len().div_ceil(2) < max_leaves);
            let Some((_, Reverse(id))) = next else { break };
            let decision = self.decide_all(&nodes[id..=id])?.pop().flatten();
            let (split, children) = self.settle(&mut nodes[id], decision)?;
            if split.is_some() {
                // Only leaves keep their classes, of which there may be thousands.
                nodes[id].summary.classes = Default::default();
            }
            splits[id] = (split, nodes.len() as u32);
            memory::reserve(&mut nodes, 2)?;
            nodes.extend(children);
        }
        let mut fragment = Fragment::default();
        for (node, (split, first_child)) in nodes.into_iter().zip(splits) {
            let is_split = split.is_some();
            fragment.push(&node, split, &self.job)?;
            fragment.link_last(first_child, is_split);
        }
        Ok(fragment)
    }
}
