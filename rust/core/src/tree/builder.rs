//! Putting a tree together from its nodes, in one piece or in parts.

use std::mem::take;

use super::nodes::{Nodes, check_node_count, concat};
use super::{ClassWeights, NodeStats, Rule, Split, SplitRef, Tree, Values, running_totals};
use crate::{Criterion, Result, memory};

/// What a tree predicts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outputs {
    /// Regression, with the number of outputs.
    Numbers(usize),
    /// Classification, with each output's number of classes.
    Classes(Vec<u32>),
}

/// What a tree is, apart from its nodes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeInfo {
    /// The loss that it was grown on.
    pub criterion: Criterion,
    /// How many columns a row has.
    pub n_features: usize,
    /// What it predicts.
    pub outputs: Outputs,
    /// Whether its rows had weights.
    pub weighted: bool,
}

/// Consecutive nodes of a tree: in preorder, or in the order that best-first growth made them.
///
/// A node's `values` are its outputs in regression. In classification there are none or, under
/// monotonic constraints, one for every node: the clipped probability of the second class.
#[derive(Debug, Default)]
pub struct TreeBuilder {
    nodes: Nodes,
    values: Vec<f64>,
    /// The node that each entry of the next three lists belongs to.
    class_nodes: Vec<u32>,
    classes: Vec<u32>,
    class_weights: Vec<f64>,
    class_counts: Vec<u32>,
    children_set: bool,
}

impl TreeBuilder {
    /// How many nodes have been added.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether no node has been added.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    fn push_values(&mut self, values: impl IntoIterator<Item = f64>) -> Result<()> {
        let values = values.into_iter();
        memory::reserve(&mut self.values, values.size_hint().0)?;
        self.values.extend(values);
        Ok(())
    }

    /// Adds a split node.
    #[inline(always)]
    pub fn push_split(
        &mut self,
        stats: NodeStats,
        split: SplitRef,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        self.nodes.push_split(stats, split)?;
        self.push_values(values)
    }

    /// As [`Self::push_split`], but leaves the rule to a later [`Self::push_rule`].
    #[inline(always)]
    pub(crate) fn push_branch(
        &mut self,
        stats: NodeStats,
        split: &Split,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        self.nodes.push_branch(stats, split)?;
        self.push_values(values)
    }

    /// Gives a rule to the first split that has none.
    #[inline(always)]
    pub(crate) fn push_rule(&mut self, rule: Rule) -> Result<()> {
        self.nodes.push_rule(rule)
    }

    /// Gives the last split the nodes `first_child` and `first_child + 1` of the whole tree as its
    /// children. Call it for every split, or for none if the nodes come in preorder.
    pub fn set_children(&mut self, first_child: u32) {
        self.nodes.set_right_child(first_child + 1);
        self.children_set = true;
    }

    /// Adds a leaf.
    #[inline(always)]
    pub fn push_leaf(
        &mut self,
        stats: NodeStats,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        self.nodes.push_leaf(stats)?;
        self.push_values(values)
    }

    /// Adds a class to the last leaf. Classes rise, and are numbered on through the outputs.
    /// A weighted fit gives every class's plain number of `rows`.
    #[inline(always)]
    pub fn push_class(&mut self, class: u32, weight: f64, rows: Option<u32>) -> Result<()> {
        memory::push(&mut self.class_nodes, self.nodes.len() as u32 - 1)?;
        memory::push(&mut self.classes, class)?;
        memory::push(&mut self.class_weights, weight)?;
        rows.map_or(Ok(()), |rows| memory::push(&mut self.class_counts, rows))
    }

    /// The parts' nodes, one part after another.
    pub fn join(mut parts: Vec<Self>) -> Result<Self> {
        if let [only] = &mut parts[..] {
            return Ok(take(only));
        }
        check_node_count(parts.iter().map(Self::len).sum())?;
        let mut first = 0;
        for part in &mut parts {
            part.class_nodes.iter_mut().for_each(|node| *node += first);
            first += part.len() as u32;
        }
        Ok(Self {
            nodes: Nodes::join(memory::collect(parts.iter_mut().map(|it| take(&mut it.nodes)))?)?,
            values: concat(&mut parts, |part| &mut part.values)?,
            class_nodes: concat(&mut parts, |part| &mut part.class_nodes)?,
            classes: concat(&mut parts, |part| &mut part.classes)?,
            class_weights: concat(&mut parts, |part| &mut part.class_weights)?,
            class_counts: concat(&mut parts, |part| &mut part.class_counts)?,
            children_set: parts.iter().any(|part| part.children_set),
        })
    }

    /// The tree. The nodes must make a whole one.
    pub fn finish(self, info: TreeInfo) -> Result<Tree> {
        let mut nodes = self.nodes;
        check_node_count(nodes.len())?;
        if self.children_set {
            nodes.set_siblings_adjacent();
        } else {
            nodes.link_preorder()?;
        }
        let values = match info.outputs {
            Outputs::Numbers(n_outputs) => {
                Values::Numbers { n_outputs, values: fitted(self.values) }
            }
            Outputs::Classes(n_classes) => {
                let mut starts = memory::filled(nodes.len() + 1, 0)?;
                self.class_nodes.iter().for_each(|&node| starts[node as usize + 1] += 1);
                Values::Classes(ClassWeights {
                    n_classes,
                    starts: running_totals(starts),
                    classes: fitted(self.classes),
                    weights: fitted(self.class_weights),
                    counts: Some(fitted(self.class_counts)).filter(|counts| !counts.is_empty()),
                    constrained: Some(fitted(self.values)).filter(|values| !values.is_empty()),
                })
            }
        };
        Ok(Tree::new(info.criterion, info.n_features, info.weighted, nodes, values))
    }
}

/// The list without its spare capacity.
fn fitted<T>(mut list: Vec<T>) -> Vec<T> {
    list.shrink_to_fit();
    list
}
