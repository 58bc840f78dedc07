//! The order in which nodes are split, and how threads share them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Learner;
use super::assemble::{Fragment, Record};
use super::expand::SHARED_CELLS;
use super::node::{Decision, Open};
use crate::learn::index::Buffer;
use crate::{Params, Result, memory, parallel};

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
    pub(super) fn grow(&self, root: Open<'a>) -> Result<Vec<Fragment>> {
        match self.job.params.max_leaf_nodes {
            Some(leaves) => Ok(vec![self.grow_best_first(root, leaves)?]),
            None => self.grow_all(root),
        }
    }

    fn work_below(&self, node: &Open) -> u64 {
        planned_work(node.ids.len(), node.place.depth, self.job.params)
    }

    /// Records a node, and if it has a decision, splits it.
    fn settle(
        &self,
        node: Open<'a>,
        decision: Option<Decision>,
        shared: bool,
        spare: &mut Buffer,
    ) -> Result<(Record, Option<[Open<'a>; 2]>)> {
        let Some(Decision { split, sides }) = decision else {
            return Ok((Record::new(&node, None, &self.job), None));
        };
        let routing = (split.feature, sides);
        let record = Record::new(&node, Some(split), &self.job);
        Ok((record, Some(self.expand(node, routing, shared, spare)?)))
    }

    /// Like [`Self::settle`], for a node that threads share and that counts towards progress.
    fn settle_shared(
        &self,
        node: Open<'a>,
        decision: Option<Decision>,
    ) -> Result<(Record, Option<[Open<'a>; 2]>)> {
        let before = self.work_below(&node);
        let outcome = self.spares.lend(|spare| self.settle(node, decision, true, spare))?;
        let after: u64 = outcome.1.iter().flatten().map(|child| self.work_below(child)).sum();
        self.job.control.advance(before.saturating_sub(after));
        Ok(outcome)
    }

    /// Large nodes go a level at a time, with their columns shared among the threads. What hangs
    /// below them then grows a subtree per task. Shards must keep in step, and go by levels alone.
    fn grow_all(&self, root: Open<'a>) -> Result<Vec<Fragment>> {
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
            for (record, children) in
                parallel::map(tasks, |(node, decision)| self.settle_shared(node, decision))?
            {
                let mut fragment = Fragment::default();
                fragment.push(record)?;
                memory::push(&mut fragments, fragment)?;
                level.extend(children.into_iter().flatten());
            }
        }
        subtrees.sort_unstable_by_key(|node| Reverse(node.ids.len()));
        memory::reserve(&mut fragments, subtrees.len())?;
        fragments.extend(parallel::in_turn(subtrees, |root| {
            self.spares.lend(|spare| self.grow_subtree(root, spare))
        })?);
        Ok(fragments)
    }

    fn grow_subtree(&self, root: Open<'a>, spare: &mut Buffer) -> Result<Fragment> {
        let work = self.work_below(&root);
        let (mut fragment, mut stack) = (Fragment::default(), vec![root]);
        while let Some(node) = stack.pop() {
            let decision = self.decide(&node, spare)?;
            let (record, children) = self.settle(node, decision, false, spare)?;
            fragment.push(record)?;
            if let Some([left, right]) = children {
                memory::reserve(&mut stack, 2)?;
                stack.extend([right, left]);
            }
        }
        self.job.control.advance(work);
        Ok(fragment)
    }

    /// Always splits the leaf that gains most; of equal ones, the oldest.
    fn grow_best_first(&self, root: Open<'a>, max_leaves: usize) -> Result<Fragment> {
        let (mut leaves, mut records) = (Vec::new(), Vec::new());
        let mut queue = BinaryHeap::new();
        let mut fresh = vec![root];
        loop {
            self.agree(&mut fresh)?;
            for node in fresh.drain(..) {
                memory::push(&mut records, Record::new(&node, None, &self.job))?;
                let gain = self.winner(&node).map(|winner| self.gain_of(&node, winner).to_bits());
                let rounded = gain.map(|bits| (bits + (1 << (NOISY_BITS - 1))) >> NOISY_BITS);
                queue.extend(rounded.map(|gain| (gain, Reverse(leaves.len()))));
                memory::push(&mut leaves, gain.map(|_| Box::new(node)))?;
            }
            let next = queue.pop().filter(|_| records.len().div_ceil(2) < max_leaves);
            let Some((id, node)) = next.and_then(|(_, Reverse(id))| Some((id, leaves[id].take()?)))
            else {
                break;
            };
            let decision = self.decide_all(std::slice::from_ref(&node))?.pop().flatten();
            let (record, children) = self.settle_shared(*node, decision)?;
            records[id] = record.with_first_child(records.len());
            fresh.extend(children.into_iter().flatten());
        }
        let mut fragment = Fragment::default();
        records.into_iter().try_for_each(|record| fragment.push(record))?;
        Ok(fragment)
    }
}
