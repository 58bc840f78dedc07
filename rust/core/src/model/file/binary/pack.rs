//! A tree as the lists of the binary file.

use serde::{Deserialize, Serialize};

use super::estimates::{Estimates, residual};
use super::lists::{Bytes, Integers, Numbers};
use crate::memory::zeroed;
use crate::tree::Floats;
use crate::{Criterion, Result, Tree, Values, memory};

/// The lists follow those of `Nodes`. The splits' own numbers are residuals from their estimates.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct PackedTree<'a> {
    pub criterion: Criterion,
    pub n_features: u32,
    pub weighted: bool,
    pub siblings_adjacent: bool,
    pub gain_scale: f64,
    /// For each node, how far after it its right child is; 0 in a leaf.
    pub right: Integers<'a>,
    pub leaf_rows: Integers<'a>,
    pub leaf_impurities: Numbers<'a>,
    /// The leaves' and the splits', unless every node's is its number of rows.
    pub weights: Option<(Numbers<'a>, Integers<'a>)>,
    /// For each split, as are the next six lists.
    pub features: Integers<'a>,
    pub flags: Bytes<'a>,
    pub below: Numbers<'a>,
    pub above: Numbers<'a>,
    pub thresholds: Numbers<'a>,
    pub impurities: Integers<'a>,
    pub gains: Integers<'a>,
    /// For each side of each category split, how many of the `levels` are its own.
    pub level_counts: Integers<'a>,
    pub levels: Integers<'a>,
    pub values: PackedValues<'a>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
#[expect(clippy::large_enum_variant, reason = "only one exists at a time")]
pub(super) enum PackedValues<'a> {
    Regression {
        n_outputs: u32,
        leaves: Numbers<'a>,
        splits: Integers<'a>,
    },
    Classification {
        n_classes: Integers<'a>,
        /// For each leaf, how many entries of the next three lists are its own.
        count: Integers<'a>,
        class: Integers<'a>,
        weight: Numbers<'a>,
        rows: Option<Integers<'a>>,
        constrained: Option<Numbers<'a>>,
    },
}

/// A list's entries for some nodes.
fn gather<T>(nodes: &[u32], entry: impl Fn(usize) -> T) -> Result<Vec<T>> {
    memory::collect(nodes.iter().map(|&node| entry(node as usize)))
}

impl<'a> PackedTree<'a> {
    pub fn new(tree: &'a Tree) -> Result<Self> {
        let (nodes, root) = (tree.nodes(), tree.stats(0));
        let (splits, leaves) = nodes.splits_and_leaves()?;
        let (numbers, width) = match tree.values() {
            Values::Numbers { n_outputs, values } => (&values[..], *n_outputs),
            Values::Classes(_) => (&[][..], 0),
        };
        let weights = memory::collect((0..nodes.len()).map(|node| nodes.weight(node)))?;
        let mut impurities = zeroed(nodes.len(), 1)?;
        for (index, &leaf) in leaves.iter().enumerate() {
            impurities[leaf as usize] = nodes.leaf_impurities.get_or(index, 0.0);
        }

        let gain_scale = Some(1.0 / (root.weight * root.impurity)).filter(|it| it.is_finite());
        let (gain_scale, mut right) = (gain_scale.unwrap_or(0.0), zeroed::<u32>(nodes.len(), 1)?);
        let residuals = |each| zeroed::<u64>(splits.len(), each);
        let (mut split_weights, mut split_values) = (residuals(1)?, residuals(width)?);
        let (mut split_impurities, mut gains) = (residuals(1)?, residuals(1)?);
        for (index, (&node, branch)) in splits.iter().zip(&nodes.branches).enumerate().rev() {
            let (node, pair) = (node as usize, nodes.children_of(node as usize, branch.right));
            let mut estimates = Estimates::new(pair, &weights, &impurities);
            for output in 0..width {
                let value = |node: usize| numbers[node * width + output];
                let estimate = estimates.value(value(pair[0]), value(pair[1]));
                split_values[index * width + output] = residual(value(node), estimate);
            }
            (right[node], impurities[node]) = (branch.right - node as u32, branch.impurity);
            split_weights[index] = residual(weights[node], estimates.weight);
            split_impurities[index] = residual(branch.impurity, estimates.impurity());
            gains[index] = residual(branch.gain, estimates.gain(branch.impurity, gain_scale));
        }

        let weights = match nodes.weights {
            Floats::AllNan(_) => None,
            _ => Some((
                Numbers::new(&gather(&leaves, |leaf| weights[leaf])?)?,
                Integers::new(&split_weights)?,
            )),
        };
        let sides = nodes.level_sets.iter().map(|it| [it.middle - it.start, it.end - it.middle]);
        let level_counts = memory::collect(sides.map(|counts| counts.map(|it| it as u32)))?;
        Ok(Self {
            criterion: tree.criterion(),
            n_features: tree.n_features() as u32,
            weighted: tree.is_weighted(),
            siblings_adjacent: nodes.siblings_adjacent,
            gain_scale,
            right: Integers::new(&right)?,
            leaf_rows: Integers::new(&gather(&leaves, |leaf| nodes.n_rows(leaf))?)?,
            leaf_impurities: Numbers::of_floats(&nodes.leaf_impurities)?,
            weights,
            features: Integers::new(&memory::collect(nodes.branches.iter().map(|it| it.feature))?)?,
            flags: Bytes(nodes.flags[..].into()),
            below: Numbers::of_floats(&nodes.below)?,
            above: Numbers::of_floats(&nodes.above)?,
            thresholds: Numbers::of_floats(&nodes.thresholds)?,
            impurities: Integers::new(&split_impurities)?,
            gains: Integers::new(&gains)?,
            level_counts: Integers::new(level_counts.as_flattened())?,
            levels: Integers::new(&nodes.codes)?,
            values: PackedValues::new(tree.values(), &leaves, &split_values)?,
        })
    }
}

impl PackedValues<'_> {
    fn new(values: &Values, leaves: &[u32], split_residuals: &[u64]) -> Result<Self> {
        Ok(match *values {
            Values::Numbers { n_outputs, ref values } => {
                let mut own = zeroed(leaves.len(), n_outputs)?;
                for output in 0..n_outputs {
                    for (index, &leaf) in leaves.iter().enumerate() {
                        own[index * n_outputs + output] =
                            values[leaf as usize * n_outputs + output];
                    }
                }
                let (leaves, splits) =
                    (Numbers::new::<f64>(&own)?, Integers::new(split_residuals)?);
                Self::Regression { n_outputs: n_outputs as u32, leaves, splits }
            }
            Values::Classes(ref all) => Self::Classification {
                n_classes: Integers::new(&all.n_classes)?,
                count: Integers::new(&gather(leaves, |leaf| all.of_leaf(leaf).0.len() as u32)?)?,
                class: Integers::new(&all.classes)?,
                weight: Numbers::new(&all.weights)?,
                rows: all.counts.as_deref().map(Integers::new).transpose()?,
                constrained: all.constrained.as_deref().map(Numbers::new).transpose()?,
            },
        })
    }
}
