//! Collecting the nodes that tasks finish in any order into one tree.

use std::cmp::Reverse;

use super::Job;
use super::node::Open;
use crate::data::sample::Labels;
use crate::{ClassWeights, Monotonic, Node, Result, Split, Tree, Values, memory, parallel};

/// Nodes that are neighbours in the finished tree's numbering.
#[derive(Default)]
pub struct Fragment {
    start: usize,
    nodes: Vec<Node>,
    values: Vec<f64>,
    class_counts: Vec<u32>,
    classes: Vec<(u32, f64)>,
}

impl Fragment {
    #[inline]
    pub fn push(&mut self, open: &Open, split: Option<Split>, job: &Job) -> Result<()> {
        let (Open { place, summary, .. }, unit) = (open, job.sample.weight_unit);
        if self.nodes.is_empty() {
            self.start = place.start;
        }
        memory::reserve(&mut self.values, summary.values.len())?;
        self.values.extend(summary.values.iter().map(|&value| place.clip(value)));
        if let Labels::Classes { .. } = job.sample.labels {
            let classes = if split.is_some() { &[] } else { &summary.classes[..] };
            memory::push(&mut self.class_counts, classes.len() as u32)?;
            memory::reserve(&mut self.classes, classes.len())?;
            self.classes.extend(classes.iter().map(|&(class, weight)| (class, weight * unit)));
        }
        let node = Node {
            split,
            children: [0; 2],
            n_rows: place.rows as u32,
            weight: summary.weight * unit,
            impurity: summary.impurity(job.sample.n_outputs(), job.params.criterion),
        };
        memory::push(&mut self.nodes, node)
    }

    /// Gives the last node, if it is split, two neighbours as its children.
    pub fn link_last(&mut self, first_child: u32) {
        if let Some(node) = self.nodes.last_mut().filter(|node| node.split.is_some()) {
            node.children = [first_child, first_child + 1];
        }
    }
}

pub fn tree(mut fragments: Vec<Fragment>, job: &Job) -> Result<Tree> {
    // In preorder, a node comes after the rows to its left, and before its smaller descendants.
    fragments.sort_unstable_by_key(|fragment| (fragment.start, Reverse(fragment.nodes[0].n_rows)));
    let values = match &job.sample.labels {
        Labels::Numbers(outputs) => Values::Numbers {
            n_outputs: outputs.len(),
            values: join(&mut fragments, |f| &mut f.values)?,
        },
        Labels::Classes { n_classes, .. } => {
            let constrained = n_classes == &[2]
                && job.params.monotonic.iter().any(|&constraint| constraint != Monotonic::Free);
            let counts = join(&mut fragments, |fragment| &mut fragment.class_counts)?;
            let classes = join(&mut fragments, |fragment| &mut fragment.classes)?;
            let mut starts = memory::filled(counts.len() + 1, 0)?;
            for (node, &count) in counts.iter().enumerate() {
                starts[node + 1] = starts[node] + count as usize;
            }
            Values::Classes(ClassWeights {
                n_classes: n_classes.clone(),
                starts,
                classes: memory::collect(classes.iter().map(|class| class.0))?,
                weights: memory::collect(classes.iter().map(|class| class.1))?,
                constrained: constrained
                    .then(|| join(&mut fragments, |f| &mut f.values))
                    .transpose()?,
            })
        }
    };
    let mut nodes =
        parallel::concat(memory::collect(fragments.into_iter().map(|each| each.nodes))?)?;
    if job.params.max_leaf_nodes.is_none() {
        link_preorder(&mut nodes)?;
    }
    Ok(Tree::new(job.params.criterion, job.n_features, nodes, values))
}

fn join<T>(
    fragments: &mut [Fragment],
    part: impl Fn(&mut Fragment) -> &mut Vec<T>,
) -> Result<Vec<T>> {
    let mut all = memory::with_capacity(fragments.iter_mut().map(|each| part(each).len()).sum())?;
    fragments.iter_mut().for_each(|each| all.extend(std::mem::take(part(each))));
    Ok(all)
}

fn link_preorder(nodes: &mut [Node]) -> Result<()> {
    let mut awaiting_right = Vec::new();
    for id in 0..nodes.len() {
        let next = id as u32 + 1;
        if nodes[id].split.is_some() {
            nodes[id].children[0] = next;
            memory::push(&mut awaiting_right, id)?;
        } else if let Some(parent) = awaiting_right.pop() {
            nodes[parent].children[1] = next;
        }
    }
    Ok(())
}
