//! Collecting the nodes that tasks finish in any order into one tree.

use std::cmp::Reverse;

use super::Job;
use super::node::Open;
use crate::data::sample::Labels;
use crate::{Monotonic, NodeStats, Outputs, Result, Split, Tree, TreeBuilder, TreeInfo, memory};

/// Nodes that are neighbours in the finished tree's numbering.
#[derive(Default)]
pub struct Fragment {
    start: usize,
    rows: usize,
    nodes: TreeBuilder,
}

impl Fragment {
    #[inline]
    pub fn push(&mut self, open: &Open, split: Option<Split>, job: &Job) -> Result<()> {
        let (Open { place, summary, .. }, unit) = (open, job.sample.weight_unit);
        if self.nodes.is_empty() {
            (self.start, self.rows) = (place.start, place.rows);
        }
        let has_values = match &job.sample.labels {
            Labels::Numbers(_) => true,
            Labels::Classes { n_classes, .. } => {
                n_classes == &[2] && job.params.monotonic.iter().any(|&it| it != Monotonic::Free)
            }
        };
        let values = summary.values.iter().filter(|_| has_values).map(|&value| place.clip(value));
        let stats = NodeStats {
            n_rows: place.rows as u32,
            weight: summary.weight * unit,
            impurity: summary.impurity(job.sample.n_outputs(), job.params.criterion),
        };
        if let Some(split) = split {
            return self.nodes.push_split(stats, split.as_ref(), values);
        }
        self.nodes.push_leaf(stats, values)?;
        (summary.classes.iter())
            .try_for_each(|&(class, weight)| self.nodes.push_class(class, weight * unit, None))
    }

    /// Gives the last node, if it is split, two neighbours as its children.
    pub fn link_last(&mut self, first_child: u32, is_split: bool) {
        if is_split {
            self.nodes.set_children(first_child);
        }
    }
}

pub fn tree(mut fragments: Vec<Fragment>, job: &Job) -> Result<Tree> {
    // In preorder, a node comes after the rows to its left, and before its smaller descendants.
    fragments.sort_unstable_by_key(|fragment| (fragment.start, Reverse(fragment.rows)));
    let outputs = match &job.sample.labels {
        Labels::Numbers(outputs) => Outputs::Numbers(outputs.len()),
        Labels::Classes { n_classes, .. } => Outputs::Classes(n_classes.clone()),
    };
    let criterion = job.params.criterion;
    let weighted = job.sample.weights.is_some() || job.sample.weight_unit != 1.0;
    TreeBuilder::join(memory::collect(fragments.into_iter().map(|each| each.nodes))?)?
        .finish(TreeInfo { criterion, n_features: job.n_features, outputs, weighted })
}
