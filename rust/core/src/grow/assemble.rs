//! Collecting the nodes that tasks finish in any order into one tree.

use std::cmp::Reverse;

use super::node::Node;
use super::{Job, Learner, Unread};
use crate::criterion::summary::{ClassSum, Summary};
use crate::index::sample::Labels;
use crate::memory::prefetch;
use crate::tree::{concat, kept_moments, moments_of};
use crate::{NodeStats, Outputs, Result, Rule, Split, Tree, TreeBuilder, TreeInfo, memory};

/// Thresholds are read for this many splits at a time, so that the cache misses overlap. The values
/// lie anywhere in the user's table, and waiting for each in turn would be a sixth of the work on a
/// small node.
const BATCH: usize = 32;

/// Nodes that are neighbours in the finished tree's numbering.
#[derive(Default)]
pub struct Fragment {
    start: usize,
    rows: usize,
    nodes: TreeBuilder,
    /// Those of the leaves, in the sample's unit of weight.
    moments: Vec<f64>,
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
    /// The splits that have yet to get their rules: each one's feature, and either its rule or what
    /// is needed to read that.
    waiting: Vec<(u32, Rule, Option<Unread>)>,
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
        let values = if has_values { &summary.values[..] } else { &[] };
        let values =
            values.iter().map(|&value| if learner.constrained { place.clip(value) } else { value });
        self.push_summary(summary, (node.len, node.rows.ids), values, outcome, job)
    }

    /// Adds a node of this many `rows`, with the `values` that a [`TreeBuilder`] wants. Only a
    /// leaf needs their `ids`.
    #[inline(always)]
    pub fn push_summary(
        &mut self,
        summary: &Summary,
        (rows, ids): (usize, &[u32]),
        values: impl Iterator<Item = f64>,
        Outcome { split, unread, first_child }: Outcome,
        job: &Job,
    ) -> Result<()> {
        let (sample, nodes) = (job.sample, &mut self.fragment.nodes);
        let stats = NodeStats {
            n_rows: rows as u32,
            weight: summary.weight * sample.weight_unit,
            impurity: summary.impurity(sample.n_outputs(), job.params.criterion),
        };
        let Some(split) = split else {
            nodes.push_leaf(stats, values)?;
            if job.keeps_moments {
                push_moments(&mut self.fragment.moments, ids, job)?;
            }
            return summary.classes.iter().try_for_each(|&ClassSum { class, rows, weight }| {
                nodes.push_class(
                    class,
                    weight * sample.weight_unit,
                    sample.is_weighted().then_some(rows),
                )
            });
        };
        nodes.push_branch(stats, &split, values)?;
        first_child.inspect(|&first_child| nodes.set_children(first_child));
        unread.inspect(|unread| {
            unread.ids.iter().for_each(|&id| prefetch(&sample.source[id as usize]))
        });
        memory::push(&mut self.waiting, (split.feature, split.rule, unread))?;
        if self.waiting.len() == BATCH { self.flush(job) } else { Ok(()) }
    }

    fn flush(&mut self, job: &Job) -> Result<()> {
        for (feature, _, unread) in &self.waiting {
            unread.inspect(|unread| job.prefetch_threshold(*feature, unread.ids));
        }
        for (feature, rule, unread) in self.waiting.drain(..) {
            let rule = unread.map_or(Ok(rule), |unread| job.read_threshold(feature, unread))?;
            self.fragment.nodes.push_rule(rule)?;
        }
        Ok(())
    }

    /// Ends the fragment, and starts another.
    pub fn finish(&mut self, job: &Job) -> Result<Fragment> {
        self.flush(job)?;
        Ok(std::mem::take(&mut self.fragment))
    }
}

/// Adds what a leaf of these rows keeps. The order of the ids makes the sums ignore the table's.
#[inline(never)]
fn push_moments(kept: &mut Vec<f64>, ids: &[u32], job: &Job) -> Result<()> {
    let Job { sample, params, .. } = job;
    let count = kept_moments(params.criterion, sample.n_outputs(), ids.len() as u32);
    let of_row = |&id: &u32| match &*sample.labels {
        Labels::Numbers(numbers) => moments_of(sample.weight(id), numbers.row(id)[0]),
        Labels::Classes { run_ends, .. } => {
            let factor = params.class_weights.get(run_ends.partition_point(|&end| end <= id));
            moments_of(sample.weight(id) / factor.unwrap_or(&1.0), 0.0)
        }
    };
    if count > 0 {
        let sums = ids.iter().map(of_row).fold([0.0; 3], |a, b| [0, 1, 2].map(|at| a[at] + b[at]));
        memory::reserve(kept, count)?;
        kept.extend(&sums[..count]);
    }
    Ok(())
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
    let mut moments = concat(&mut fragments, |each| &mut each.moments)?;
    let tree = TreeBuilder::join(memory::collect(fragments.into_iter().map(|each| each.nodes))?)?
        .finish(TreeInfo { criterion, n_features: job.n_features, outputs, weighted })?;
    let unit = (job.sample.weight_unit / tree.stats(0).weight).powi(2);
    moments.iter_mut().for_each(|it| *it *= unit);
    Ok(tree.with_moments(job.keeps_moments.then_some(moments)))
}
