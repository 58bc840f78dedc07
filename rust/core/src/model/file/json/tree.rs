//! A tree as the lists of the JSON file. Version 1's checksum is over the binary encoding of
//! `StoredNodes`, `StoredSplits` and `StoredValues`, so those three must never change.

use serde::{Deserialize, Serialize};

use super::lists::{Float, List};
use crate::model::file::complete;
use crate::model::validate::{check_tree, damaged, ensure};
use crate::model::{Fitted, Schema};
use crate::tree::{Nodes, running_totals};
use crate::{ClassWeights, Criterion, NodeStats, Result, Rule, Split, Tree, Values, memory};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredTree {
    criterion: Criterion,
    n_features: u32,
    nodes: StoredNodes,
    splits: StoredSplits,
    values: StoredValues,
    // Version 1 has none of the rest.
    weighted: Option<bool>,
    class_counts: Option<List<u32>>,
    shrinkage: Option<Float>,
    costs: Option<List<Float>>,
    // Nor has version 2 these, which its checksum would cover if they were null.
    #[serde(skip_serializing_if = "Option::is_none")]
    moments: Option<List<Float>>,
    /// The nodes whose splits the user gave, rising.
    #[serde(skip_serializing_if = "Option::is_none")]
    given: Option<List<u32>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredNodes {
    left: List<u32>,
    right: List<u32>,
    n_rows: List<u32>,
    weight: List<Float>,
    impurity: List<Float>,
}

/// An entry for each split, in the order of their nodes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredSplits {
    feature: List<u32>,
    /// Below, threshold and above; null for a category split, which takes the next of `levels`.
    cut: List<Option<[Float; 3]>>,
    missing_left: List<bool>,
    saw_missing: List<bool>,
    gain: List<Float>,
    levels: List<[List<u32>; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
enum StoredValues {
    Regression {
        n_outputs: u32,
        value: List<Float>,
    },
    Classification {
        n_classes: List<u32>,
        count: List<u32>,
        class: List<u32>,
        weight: List<Float>,
        constrained: Option<List<Float>>,
    },
}

impl StoredSplits {
    fn new(tree: &Tree) -> Result<Self> {
        let splits = || (0..tree.node_count()).filter_map(|node| tree.split(node));
        let (mut cut, mut levels) = (Vec::new(), Vec::new());
        for split in splits() {
            match split.rule {
                Rule::Threshold { threshold, below, above } => {
                    memory::push(&mut cut, Some([below, threshold, above].map(Float)))?;
                }
                Rule::Levels { left, right } => {
                    let codes = |side: &[u32]| List::of(side.iter().copied());
                    memory::push(&mut cut, None)?;
                    memory::push(&mut levels, [codes(left)?, codes(right)?])?;
                }
            }
        }
        Ok(Self {
            feature: List::of(splits().map(|split| split.feature))?,
            cut: List(cut),
            missing_left: List::of(splits().map(|split| split.missing_left))?,
            saw_missing: List::of(splits().map(|split| split.saw_missing))?,
            gain: List::of(splits().map(|split| Float(split.gain)))?,
            levels: List(levels),
        })
    }

    /// The nodes, whose links are yet to be validated.
    fn into_nodes(self, stored: &StoredNodes) -> Result<Nodes> {
        let StoredNodes { left, right, n_rows, weight, impurity } = stored;
        let lengths = [right.0.len(), n_rows.0.len(), weight.0.len(), impurity.0.len()];
        ensure!(lengths == [left.0.len(); 4], "the lists of nodes differ in length");
        let Self { feature, cut, missing_left, saw_missing, gain, levels } = self;
        let is_split = |id: &usize| [left.0[*id], right.0[*id]] != [0, 0];
        let split_nodes = || (0..left.0.len()).filter(is_split);
        let count = split_nodes().count();
        let lengths =
            [feature.0.len(), cut.0.len(), missing_left.0.len(), saw_missing.0.len(), gain.0.len()];
        ensure!(lengths == [count; 5], "the lists of splits do not match the {count} split nodes");
        let (mut nodes, mut levels) = (Nodes::default(), levels.0.iter());
        for id in 0..left.0.len() {
            let (n_rows, weight, impurity) = (n_rows.0[id], weight.0[id].0, impurity.0[id].0);
            let (stats, index) = (NodeStats { n_rows, weight, impurity }, nodes.n_splits());
            if !is_split(&id) {
                nodes.push_leaf(stats)?;
                continue;
            }
            let rule = match cut.0[index].map(|cut| cut.map(|number| number.0)) {
                Some([below, threshold, above]) => Rule::Threshold { threshold, below, above },
                None => {
                    let sides = levels.next().ok_or_else(|| damaged("a split has no levels"))?;
                    Rule::Levels { left: &sides[0].0[..], right: &sides[1].0[..] }
                }
            };
            let split = Split {
                feature: feature.0[index],
                rule,
                missing_left: missing_left.0[index],
                saw_missing: saw_missing.0[index],
                given: false,
                gain: gain.0[index].0,
            };
            nodes.push_split(stats, split)?;
            nodes.set_right_child(right.0[id]);
        }
        ensure!(levels.next().is_none(), "some levels belong to no split");
        if split_nodes().any(|id| left.0[id] as usize != id + 1) {
            nodes.set_siblings_adjacent();
        }
        for id in split_nodes() {
            let child = left.0[id] as usize;
            ensure!(child > id, "node {id}'s child {child} is not after it, so it may be cyclic");
            let in_place = nodes.children(id).is_some_and(|[left, _]| left == child);
            ensure!(in_place, "node {id}'s children are neither in preorder nor side by side");
        }
        Ok(nodes)
    }
}

impl StoredValues {
    fn new(values: &Values) -> Result<Self> {
        Ok(match values {
            Values::Numbers { n_outputs, values } => {
                Self::Regression { n_outputs: *n_outputs as u32, value: List::of_floats(values)? }
            }
            Values::Classes(all) => Self::Classification {
                n_classes: List(all.n_classes.clone()),
                count: List::of(all.starts.windows(2).map(|ends| (ends[1] - ends[0]) as u32))?,
                class: List::of(all.classes.iter().copied())?,
                weight: List::of_floats(&all.weights)?,
                constrained: all.constrained.as_deref().map(List::of_floats).transpose()?,
            },
        })
    }

    fn into_values(self, counts: Option<List<u32>>) -> Result<Values> {
        Ok(match self {
            Self::Regression { n_outputs, value } => {
                ensure!(counts.is_none(), "a regression has class counts");
                Values::Numbers { n_outputs: n_outputs as usize, values: value.floats()? }
            }
            Self::Classification { n_classes, count, class, weight, constrained } => {
                let mut starts = memory::filled(count.0.len() + 1, 0_usize)?;
                starts[1..].iter_mut().zip(count.0).for_each(|(it, count)| *it = count as usize);
                Values::Classes(ClassWeights {
                    n_classes: n_classes.0,
                    starts: running_totals(starts),
                    classes: class.0,
                    weights: weight.floats()?,
                    counts: counts.map(|counts| counts.0),
                    constrained: constrained.as_ref().map(List::floats).transpose()?,
                })
            }
        })
    }
}

impl StoredTree {
    pub fn new(tree: &Tree) -> Result<Self> {
        let ids = || 0..tree.node_count();
        let child =
            |side: usize| ids().map(move |id| tree.children(id).map_or(0, |it| it[side] as u32));
        let counts = match tree.values() {
            Values::Classes(weights) => weights.counts.as_deref(),
            Values::Numbers { .. } => None,
        };
        let mut given = memory::collect(ids().map(|id| id as u32))?;
        given.retain(|&id| tree.is_given(id as usize));
        Ok(Self {
            given: (!given.is_empty()).then_some(List(given)),
            criterion: tree.criterion(),
            n_features: tree.n_features() as u32,
            nodes: StoredNodes {
                left: List::of(child(0))?,
                right: List::of(child(1))?,
                n_rows: List::of(ids().map(|id| tree.stats(id).n_rows))?,
                weight: List::of(ids().map(|id| Float(tree.stats(id).weight)))?,
                impurity: List::of(ids().map(|id| Float(tree.stats(id).impurity)))?,
            },
            splits: StoredSplits::new(tree)?,
            values: StoredValues::new(tree.values())?,
            weighted: Some(tree.is_weighted()),
            class_counts: counts.map(|counts| List::of(counts.iter().copied())).transpose()?,
            shrinkage: Some(Float(tree.shrinkage())),
            moments: tree.leaf_moments().map(List::of_floats).transpose()?,
            costs: tree.costs().map(List::of_floats).transpose()?,
        })
    }

    /// The fields that version 1 had, in its order, unless the tree has later ones too.
    pub fn version_1(&self) -> Option<impl Serialize> {
        let Self {
            weighted: None,
            class_counts: None,
            shrinkage: None,
            costs: None,
            moments: None,
            given: None,
            ..
        } = self
        else {
            return None;
        };
        Some((self.criterion, self.n_features, &self.nodes, &self.splits, &self.values))
    }

    /// The tree, once it has passed validation.
    pub fn into_fitted(self, schema: Option<&Schema>) -> Result<Fitted> {
        let mut nodes = self.splits.into_nodes(&self.nodes)?;
        for id in self.given.iter().flat_map(|list| &list.0).map(|&id| id as usize) {
            let index = (id < nodes.len()).then(|| nodes.split_index(id)).flatten();
            nodes.set_given(index.ok_or_else(|| damaged("a given node is not a split"))?, true);
        }
        let values = self.values.into_values(self.class_counts)?;
        // Version 1 did not record it, but weights show in the nodes.
        let weighted = self.weighted.unwrap_or_else(|| {
            let mut stats = (0..nodes.len()).map(|id| nodes.stats(id));
            stats.any(|node| node.weight != f64::from(node.n_rows))
                || matches!(&values, Values::Classes(it) if it.weights.iter().any(|w| w.fract() != 0.0))
        });
        let tree = Tree::new(self.criterion, self.n_features as usize, weighted, nodes, values)
            .with_moments(self.moments.as_ref().map(List::floats).transpose()?);
        let costs = self.costs.as_ref().map(List::floats).transpose()?;
        check_tree(&tree)?;
        complete(
            Fitted::Tree(tree),
            schema,
            self.shrinkage.map_or(0.0, |it| it.0),
            costs.as_deref(),
        )
    }
}
