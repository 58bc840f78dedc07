//! A tree as the lists of the binary file.
//!
//! Leaves store their numbers, in the narrowest type that is exact. A split's numbers nearly follow
//! from its children's, so each is stored as its distance from that estimate in units of the last
//! place, which postcard writes in a byte or two. Nothing is lost.
//!
//! The estimates are part of the format. They use only arithmetic that IEEE 754 makes the same on
//! every machine, and must never change.

use serde::{Deserialize, Serialize};

use super::lists::List;
use super::stored::CriterionName;
use crate::model::validate::{check_tree, damaged, ensure};
use crate::tree::{Nodes, fits_single};
use crate::{ClassWeights, Criterion, NodeStats, Result, Rule, Split, Tree, Values, memory};

const MISSING_LEFT: u8 = 1;
const SAW_MISSING: u8 = 2;
const BY_LEVELS: u8 = 4;

#[derive(Serialize, Deserialize)]
enum Numbers {
    Whole(List<u32>),
    Single(List<f32>),
    Double(List<f64>),
}

impl Numbers {
    fn new(all: &[f64]) -> Result<Self> {
        let numbers = || all.iter().copied();
        Ok(if numbers().all(|it| f64::from(it as u32).to_bits() == it.to_bits()) {
            Self::Whole(List(memory::collect(numbers().map(|it| it as u32))?))
        } else if numbers().all(fits_single) {
            Self::Single(List(memory::collect(numbers().map(|it| it as f32))?))
        } else {
            Self::Double(List(memory::collect(numbers())?))
        })
    }

    fn into_vec(self) -> Result<Vec<f64>> {
        match self {
            Self::Whole(list) => memory::collect(list.0.into_iter().map(f64::from)),
            Self::Single(list) => memory::collect(list.0.into_iter().map(f64::from)),
            Self::Double(list) => Ok(list.0),
        }
    }
}

/// An estimate's bits. The sign of a NaN differs between machines, so it counts as 0.
fn bits(estimate: f64) -> u64 {
    if estimate.is_nan() { 0 } else { estimate.to_bits() }
}

fn residual(value: f64, estimate: f64) -> i64 {
    value.to_bits().wrapping_sub(bits(estimate)) as i64
}

fn restore(residual: i64, estimate: f64) -> f64 {
    f64::from_bits(bits(estimate).wrapping_add(residual as u64))
}

/// What a split's children say of it. Their values are empty in classification.
struct Children<'a> {
    stats: [NodeStats; 2],
    values: [&'a [f64]; 2],
}

impl Children<'_> {
    fn weight(&self) -> f64 {
        self.stats[0].weight + self.stats[1].weight
    }

    fn right_share(&self) -> f64 {
        self.stats[1].weight / self.weight()
    }

    fn value(&self, output: usize) -> f64 {
        let [left, right] = self.values.map(|values| values[output]);
        left + (right - left) * self.right_share()
    }

    fn mean_impurity(&self) -> f64 {
        let [left, right] = self.stats;
        (left.weight * left.impurity + right.weight * right.impurity) / self.weight()
    }

    /// The law of total variance, which suits squared error.
    fn impurity(&self) -> f64 {
        let ([left, right], share) = (self.values, self.right_share());
        let apart = left.iter().zip(right).fold(0.0, |sum, (a, b)| sum + (a - b) * (a - b));
        self.mean_impurity() + share * (1.0 - share) * apart / left.len().max(1) as f64
    }

    fn gain(&self, node: NodeStats, root: NodeStats) -> f64 {
        node.weight / root.weight * (node.impurity - self.mean_impurity()) / root.impurity
    }
}

fn threshold_estimate(below: f64, above: f64) -> f64 {
    below / 2.0 + above / 2.0
}

#[derive(Serialize, Deserialize)]
struct PackedSplit {
    feature: u32,
    flags: u8,
    weight: i64,
    impurity: i64,
    gain: i64,
}

#[derive(Serialize, Deserialize)]
enum PackedValues {
    Regression {
        n_outputs: u32,
        leaves: Numbers,
        splits: List<i64>,
    },
    Classification {
        n_classes: List<u32>,
        /// For each leaf, how many entries of the next three lists are its own.
        count: List<u32>,
        class: List<u32>,
        weight: Numbers,
        rows: Option<List<u32>>,
        constrained: Option<Numbers>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct PackedTree {
    #[serde(with = "CriterionName")]
    criterion: Criterion,
    n_features: u32,
    weighted: bool,
    /// Whether a left child is just before its sibling, rather than just after its parent.
    siblings_adjacent: bool,
    /// For each node, how far after it its right child is; 0 in a leaf.
    right: List<u32>,
    leaf_rows: List<u32>,
    leaf_weights: Numbers,
    leaf_impurities: Numbers,
    splits: List<PackedSplit>,
    /// For each threshold split, the values below and above it.
    neighbours: Numbers,
    thresholds: List<i64>,
    /// For each category split.
    levels: List<[List<u32>; 2]>,
    values: PackedValues,
}

impl PackedTree {
    pub fn new(tree: &Tree) -> Result<Self> {
        let (numbers, width) = match tree.values() {
            Values::Numbers { n_outputs, values } => (&values[..], *n_outputs),
            Values::Classes(_) => (&[][..], 0),
        };
        let values_of = |node: usize| &numbers[node * width..][..width];
        let (leaves, root) = (tree.n_leaves(), tree.stats(0));
        let (mut right, mut leaf_rows) =
            (memory::with_capacity(2 * leaves)?, memory::with_capacity(leaves)?);
        let (mut leaf_weights, mut leaf_impurities) =
            (memory::with_capacity(leaves)?, memory::with_capacity(leaves)?);
        let (mut splits, mut levels) = (memory::with_capacity(leaves)?, Vec::new());
        let (mut neighbours, mut thresholds) =
            (memory::with_capacity(2 * leaves)?, memory::with_capacity(leaves)?);
        let (mut leaf_values, mut split_values) =
            (memory::with_capacity(leaves * width)?, memory::with_capacity(leaves * width)?);
        for node in 0..tree.node_count() {
            let stats = tree.stats(node);
            let Some((split, pair)) = tree.split(node).zip(tree.children(node)) else {
                right.push(0);
                leaf_rows.push(stats.n_rows);
                leaf_weights.push(stats.weight);
                leaf_impurities.push(stats.impurity);
                leaf_values.extend(values_of(node));
                continue;
            };
            let mut flags = u8::from(split.missing_left) * MISSING_LEFT
                + u8::from(split.saw_missing) * SAW_MISSING;
            match split.rule {
                Rule::Threshold { threshold, below, above } => {
                    neighbours.extend([below, above]);
                    thresholds.push(residual(threshold, threshold_estimate(below, above)));
                }
                Rule::Levels { left, right } => {
                    flags |= BY_LEVELS;
                    let codes = |side: &[u32]| List::of(side.iter().copied());
                    memory::push(&mut levels, [codes(left)?, codes(right)?])?;
                }
            }
            let children =
                Children { stats: pair.map(|it| tree.stats(it)), values: pair.map(values_of) };
            right.push((pair[1] - node) as u32);
            splits.push(PackedSplit {
                feature: split.feature,
                flags,
                weight: residual(stats.weight, children.weight()),
                impurity: residual(stats.impurity, children.impurity()),
                gain: residual(split.gain, children.gain(stats, root)),
            });
            let own = values_of(node).iter().enumerate();
            split_values
                .extend(own.map(|(output, &value)| residual(value, children.value(output))));
        }
        let values = match tree.values() {
            Values::Numbers { .. } => PackedValues::Regression {
                n_outputs: width as u32,
                leaves: Numbers::new(&leaf_values)?,
                splits: List(split_values),
            },
            Values::Classes(all) => PackedValues::Classification {
                n_classes: List(all.n_classes.clone()),
                count: List::of(
                    all.starts.windows(2).map(|it| (it[1] - it[0]) as u32).filter(|&n| n > 0),
                )?,
                class: List::of(all.classes.iter().copied())?,
                weight: Numbers::new(&all.weights)?,
                rows: all.counts.as_ref().map(|rows| List::of(rows.iter().copied())).transpose()?,
                constrained: all.constrained.as_deref().map(Numbers::new).transpose()?,
            },
        };
        Ok(Self {
            criterion: tree.criterion(),
            n_features: tree.n_features() as u32,
            weighted: tree.is_weighted(),
            siblings_adjacent: tree.nodes().siblings_adjacent(),
            right: List(right),
            leaf_rows: List(leaf_rows),
            leaf_weights: Numbers::new(&leaf_weights)?,
            leaf_impurities: Numbers::new(&leaf_impurities)?,
            splits: List(splits),
            neighbours: Numbers::new(&neighbours)?,
            thresholds: List(thresholds),
            levels: List(levels),
            values,
        })
    }

    /// The tree, once it has passed validation.
    pub fn into_tree(self) -> Result<Tree> {
        let links = Links::new(&self.right.0, self.siblings_adjacent)?;
        let (splits, rows) = (&self.splits.0, &self.leaf_rows.0);
        let (weights, impurities) =
            (self.leaf_weights.into_vec()?, self.leaf_impurities.into_vec()?);
        let lengths = [splits.len() + 1, rows.len(), weights.len(), impurities.len()];
        ensure!(
            lengths == [links.leaves; 4],
            "the lists of splits and leaves do not match the nodes"
        );
        let (mut values, split_values) = self.values.unpack(&links)?;
        let (numbers, width) = match &mut values {
            Values::Numbers { n_outputs, values } => (&mut values[..], *n_outputs),
            Values::Classes(_) => (&mut [][..], 0),
        };

        // From the leaves up, since each split's estimates need its children.
        let unset = NodeStats { n_rows: 0, weight: 0.0, impurity: 0.0 };
        let mut stats = memory::filled(links.right.len(), unset)?;
        let (mut leaf, mut split) = (links.leaves, splits.len());
        for node in (0..stats.len()).rev() {
            let Some(pair) = links.children(node) else {
                leaf -= 1;
                stats[node] = NodeStats {
                    n_rows: rows[leaf],
                    weight: weights[leaf],
                    impurity: impurities[leaf],
                };
                continue;
            };
            split -= 1;
            let (own, later) = numbers[node * width..].split_at_mut(width);
            let values = pair.map(|child| &later[(child - node - 1) * width..][..width]);
            let children = Children { stats: pair.map(|child| stats[child]), values };
            for (output, value) in own.iter_mut().enumerate() {
                *value = restore(split_values[split * width + output], children.value(output));
            }
            stats[node] = NodeStats {
                n_rows: children.stats[0].n_rows.saturating_add(children.stats[1].n_rows),
                weight: restore(splits[split].weight, children.weight()),
                impurity: restore(splits[split].impurity, children.impurity()),
            };
        }

        let neighbours = self.neighbours.into_vec()?;
        ensure!(
            neighbours.len() == 2 * self.thresholds.0.len(),
            "a threshold lacks its neighbours"
        );
        let mut cuts =
            neighbours.chunks_exact(2).zip(&self.thresholds.0).map(|(pair, &residual)| {
                let (below, above) = (pair[0], pair[1]);
                let threshold = restore(residual, threshold_estimate(below, above));
                Rule::Threshold { threshold, below, above }
            });
        let mut levels = self
            .levels
            .0
            .iter()
            .map(|[left, right]| Rule::Levels { left: &left.0[..], right: &right.0[..] });
        let mut nodes = Nodes::with_capacity(splits.len())?;
        for (node, &own) in stats.iter().enumerate() {
            ensure!(!own.weight.is_nan() && !own.impurity.is_nan(), "node {node} holds a NaN");
            let Some(pair) = links.children(node) else {
                nodes.push_leaf(own)?;
                continue;
            };
            let PackedSplit { feature, flags, gain, .. } = splits[nodes.n_splits()];
            ensure!(flags < 2 * BY_LEVELS, "node {node} has an unknown flag");
            let rule = if flags & BY_LEVELS == 0 { cuts.next() } else { levels.next() };
            let children = Children { stats: pair.map(|child| stats[child]), values: [&[]; 2] };
            let split = Split {
                feature,
                rule: rule.ok_or_else(|| damaged("a split has no threshold or levels"))?,
                missing_left: flags & MISSING_LEFT != 0,
                saw_missing: flags & SAW_MISSING != 0,
                gain: restore(gain, children.gain(own, stats[0])),
            };
            nodes.push_split(own, split)?;
            nodes.set_right_child(pair[1] as u32);
        }
        ensure!(cuts.len() + levels.len() == 0, "some thresholds or levels belong to no split");
        if self.siblings_adjacent {
            nodes.set_siblings_adjacent();
        }
        let tree =
            Tree::new(self.criterion, self.n_features as usize, self.weighted, nodes, values);
        check_tree(&tree).map(|()| tree)
    }
}

/// The nodes' children, which are known to come after their parents and to exist.
struct Links<'a> {
    right: &'a [u32],
    siblings_adjacent: bool,
    leaves: usize,
}

impl<'a> Links<'a> {
    fn new(right: &'a [u32], siblings_adjacent: bool) -> Result<Self> {
        for (node, &distance) in right.iter().enumerate() {
            let in_range = distance != 1 && (distance as usize) < right.len() - node;
            ensure!(in_range, "node {node}'s right child is out of range");
        }
        let leaves = right.iter().filter(|&&distance| distance == 0).count();
        ensure!(right.len() + 1 == 2 * leaves, "it has {leaves} leaves in {} nodes", right.len());
        Ok(Self { right, siblings_adjacent, leaves })
    }

    #[inline]
    fn children(&self, node: usize) -> Option<[usize; 2]> {
        let right = node + self.right[node] as usize;
        (right > node).then(|| [if self.siblings_adjacent { right - 1 } else { node + 1 }, right])
    }

    fn leaves(&self) -> impl Iterator<Item = usize> {
        (0..self.right.len()).filter(|&node| self.right[node] == 0)
    }
}

impl PackedValues {
    /// The values, with zeros for a regression's splits, and the residuals that will fill those.
    fn unpack(self, links: &Links) -> Result<(Values, Vec<i64>)> {
        let nodes = links.right.len();
        match self {
            Self::Regression { n_outputs, leaves, splits } => {
                let (width, leaves) = (n_outputs as usize, leaves.into_vec()?);
                let lengths = [leaves.len(), splits.0.len() + width].map(Some);
                let fits = width > 0 && lengths == [links.leaves.checked_mul(width); 2];
                ensure!(fits, "it needs a value for each node and output");
                let mut values = memory::filled(nodes * width, 0.0)?;
                for (leaf, own) in links.leaves().zip(leaves.chunks_exact(width)) {
                    values[leaf * width..].iter_mut().zip(own).for_each(|(to, from)| *to = *from);
                }
                Ok((Values::Numbers { n_outputs: width, values }, splits.0))
            }
            Self::Classification { n_classes, count, class, weight, rows, constrained } => {
                ensure!(count.0.len() == links.leaves, "the class weights do not match the leaves");
                let mut starts = memory::filled(nodes + 1, 0_usize)?;
                links.leaves().zip(count.0).for_each(|(leaf, n)| starts[leaf + 1] = n as usize);
                (0..nodes)
                    .for_each(|at| starts[at + 1] = starts[at + 1].saturating_add(starts[at]));
                let weights = ClassWeights {
                    n_classes: n_classes.0,
                    starts,
                    classes: class.0,
                    weights: weight.into_vec()?,
                    counts: rows.map(|rows| rows.0),
                    constrained: constrained.map(Numbers::into_vec).transpose()?,
                };
                Ok((Values::Classes(weights), Vec::new()))
            }
        }
    }
}
