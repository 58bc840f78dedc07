//! Collecting the nodes that tasks finish in any order into one tree.

use std::cmp::Reverse;

use super::node::Node;
use super::{Job, Learner};
use crate::data::sample::Labels;
use crate::{NodeStats, Outputs, Result, Split, Tree, TreeBuilder, TreeInfo, memory};

/// Nodes that are neighbours in the finished tree's numbering.
#[derive(Default)]
pub struct Fragment {
    start: usize,
    rows: usize,
    nodes: TreeBuilder,
}

impl Fragment {
    #[inline(always)]
    pub fn push(&mut self, node: &Node, split: Option<&Split>, learner: &Learner) -> Result<()> {
        let (place, summary, job) = (&node.rows.place, &node.summary, &learner.job);
        if self.nodes.is_empty() {
            (self.start, self.rows) = (place.start, node.len);
        }
        let has_values = match &*job.sample.labels {
            Labels::Numbers(_) => true,
            Labels::Classes { n_classes, .. } => learner.constrained && n_classes == &[2],
        };
        let values = summary.values.iter().filter(|_| has_values).map(|&value| place.clip(value));
        let unit = job.sample.weight_unit;
        let stats = NodeStats {
            n_rows: node.len as u32,
            weight: summary.weight * unit,
            impurity: summary.impurity(job.sample.n_outputs(), job.params.criterion),
        };
        if let Some(split) = split {
            return self.nodes.push_split(stats, split.as_ref(), values);
        }
        self.nodes.push_leaf(stats, values)?;
        summary.classes.iter().try_for_each(|it| {
            self.nodes.push_class(
                it.class,
                it.weight * unit,
                job.sample.is_weighted().then_some(it.rows),
            )
        })
    }

    /// Gives the last node, which is split, two neighbours as its children.
    pub fn link_last(&mut self, first_child: u32) {
        self.nodes.set_children(first_child);
    }
}

pub fn tree(mut fragments: Vec<Fragment>, job: &Job) -> Result<Tree> {
    fragments.retain(|fragment| !fragment.nodes.is_empty());
    // In preorder, a node comes after the rows to its left, and before its smaller descendants.
    fragments.sort_unstable_by_key(|fragment| (fragment.start, Reverse(fragment.rows)));
    let outputs = match &*job.sample.labels {
        Labels::Numbers(outputs) => Outputs::Numbers(outputs.len()),
        Labels::Classes { n_classes, .. } => Outputs::Classes(n_classes.clone()),
    };
    let criterion = job.params.criterion;
    let weighted = job.sample.is_weighted();
    TreeBuilder::join(memory::collect(fragments.into_iter().map(|each| each.nodes))?)?
        .finish(TreeInfo { criterion, n_features: job.n_features, outputs, weighted })
}
