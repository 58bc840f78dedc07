//! Collecting the nodes that tasks finish in any order into one tree.

use std::cmp::Reverse;

use super::node::Node;
use super::{Job, Learner, Unread};
use crate::criterion::summary::{ClassSum, Summary};
use crate::index::sample::Labels;
use crate::memory::prefetch;
use crate::{NodeStats, Outputs, Result, Split, Tree, TreeBuilder, TreeInfo, memory};

/// Thresholds are read for this many nodes at a time, so that the cache misses overlap. The values
/// lie anywhere in the user's table, and waiting for each in turn would be a sixth of the work on a
/// small node.
const BATCH: usize = 64;

/// Nodes that are neighbours in the finished tree's numbering.
#[derive(Default)]
pub struct Fragment {
    start: usize,
    rows: usize,
    nodes: TreeBuilder,
}

/// A node's split, if it has one.
#[derive(Default)]
pub struct Outcome {
    pub split: Option<Split>,
    /// As in a [`Decision`](super::decide::Decision). A shard has none, so the split's feature is
    /// also its column in the job's table.
    pub unread: Option<Unread>,
    /// The number of the first child, unless the nodes come in preorder.
    pub first_child: Option<u32>,
}

/// Writes fragments, for greedy growth and for the look-ahead search.
#[derive(Default)]
pub struct Writer {
    fragment: Fragment,
    /// Each waiting node, with how many of the `classes` are its own.
    waiting: Vec<(NodeStats, Outcome, u32)>,
    values: Vec<f64>,
    classes: Vec<ClassSum>,
}

impl Writer {
    /// Adds a node of greedy growth, whose values keep within any monotonic constraints.
    #[inline(always)]
    pub(super) fn push(&mut self, node: &Node, outcome: Outcome, learner: &Learner) -> Result<()> {
        let (place, summary, job) = (&node.rows.place, &node.summary, &learner.job);
        if self.fragment.rows == 0 {
            (self.fragment.start, self.fragment.rows) = (place.start, node.len);
        }
        let has_values = match &*job.sample.labels {
            Labels::Numbers(_) => true,
            Labels::Classes { n_classes, .. } => learner.constrained && n_classes == &[2],
        };
        let values = summary.values.iter().filter(|_| has_values).map(|&value| place.clip(value));
        self.push_summary(summary, node.len, values, outcome, job)
    }

    /// Adds a node of this many `rows`, with the `values` that a [`TreeBuilder`] wants.
    #[inline(always)]
    pub fn push_summary(
        &mut self,
        summary: &Summary,
        rows: usize,
        mut values: impl Iterator<Item = f64>,
        outcome: Outcome,
        job: &Job,
    ) -> Result<()> {
        values.try_for_each(|value| memory::push(&mut self.values, value))?;
        let classes = if outcome.split.is_none() { &summary.classes[..] } else { &[] };
        classes.iter().try_for_each(|&class| memory::push(&mut self.classes, class))?;
        outcome
            .unread
            .into_iter()
            .flat_map(|unread| unread.ids)
            .for_each(|id| prefetch(&job.sample.source[id as usize]));
        let stats = NodeStats {
            n_rows: rows as u32,
            weight: summary.weight * job.sample.weight_unit,
            impurity: summary.impurity(job.sample.n_outputs(), job.params.criterion),
        };
        memory::push(&mut self.waiting, (stats, outcome, classes.len() as u32))?;
        if self.waiting.len() == BATCH { self.flush(job) } else { Ok(()) }
    }

    fn flush(&mut self, job: &Job) -> Result<()> {
        for (_, outcome, _) in &self.waiting {
            if let Some((split, unread)) = outcome.split.as_ref().zip(outcome.unread) {
                job.prefetch_threshold(split.feature, unread.ids);
            }
        }
        let (sample, nodes) = (job.sample, &mut self.fragment.nodes);
        let width = self.values.len() / self.waiting.len().max(1);
        let (mut values, mut classes) = (self.values.drain(..), self.classes.drain(..));
        for (stats, Outcome { split, unread, first_child }, own_classes) in self.waiting.drain(..) {
            let Some(mut split) = split else {
                nodes.push_leaf(stats, values.by_ref().take(width))?;
                for ClassSum { class, rows, weight } in classes.by_ref().take(own_classes as usize)
                {
                    nodes.push_class(
                        class,
                        weight * sample.weight_unit,
                        sample.is_weighted().then_some(rows),
                    )?;
                }
                continue;
            };
            if let Some(unread) = unread {
                split.rule = job.read_threshold(split.feature, unread)?;
            }
            nodes.push_split(stats, split.as_ref(), values.by_ref().take(width))?;
            first_child.inspect(|&first_child| nodes.set_children(first_child));
        }
        Ok(())
    }

    /// Ends the fragment, and starts another.
    pub fn finish(&mut self, job: &Job) -> Result<Fragment> {
        self.flush(job)?;
        Ok(std::mem::take(&mut self.fragment))
    }
}

/// The tree that these fragments make.
pub fn tree(mut fragments: Vec<Fragment>, job: &Job) -> Result<Tree> {
    fragments.retain(|fragment| !fragment.nodes.is_empty());
    // In preorder, a node comes after the rows to its left, and before its smaller descendants.
    fragments.sort_unstable_by_key(|fragment| (fragment.start, Reverse(fragment.rows)));
    let outputs = match &*job.sample.labels {
        Labels::Numbers(numbers) => Outputs::Numbers(numbers.outputs),
        Labels::Classes { n_classes, .. } => Outputs::Classes(n_classes.clone()),
    };
    let criterion = job.params.criterion;
    let weighted = job.sample.is_weighted();
    TreeBuilder::join(memory::collect(fragments.into_iter().map(|each| each.nodes))?)?
        .finish(TreeInfo { criterion, n_features: job.n_features, outputs, weighted })
}
