//! The fitted tree, and the rule that routes a value through a split.

use serde::{Deserialize, Serialize};

use crate::Criterion;
use crate::model::Cache;

/// Which present values go left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// Values up to `threshold`. All three fields are +inf when the split is present against
    /// missing; otherwise `below <= threshold < above`.
    Threshold {
        /// The cut.
        threshold: f64,
        /// The node's largest training value that went left.
        below: f64,
        /// The node's smallest training value that went right.
        above: f64,
    },
    /// Level codes, each list rising. A code in neither goes where missing values go.
    /// `right` is empty when the split is present against missing.
    Levels {
        /// The node's training levels that went left.
        left: Box<[u32]>,
        /// The node's training levels that went right.
        right: Box<[u32]>,
    },
}

/// How a node divides its rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// The column that is tested.
    pub feature: u32,
    /// Which present values go left.
    pub rule: Rule,
    /// Whether missing values go left.
    pub missing_left: bool,
    /// Whether any of the node's training rows was missing in this column.
    pub saw_missing: bool,
    /// The share of the root's weight × impurity that this split removes. It is never negative,
    /// is exactly 0 for a useless split, and stays finite where impurities overflow.
    pub gain: f64,
}

impl Split {
    /// Whether a row with this value in the split's column goes left.
    #[inline]
    pub fn goes_left(&self, value: f64) -> bool {
        if value.is_nan() {
            return self.missing_left;
        }
        match &self.rule {
            Rule::Threshold { threshold, .. } => value <= *threshold,
            Rule::Levels { left, right } => {
                let away_from_missing = if self.missing_left { right } else { left };
                let code = value as u32;
                let listed =
                    f64::from(code) == value && away_from_missing.binary_search(&code).is_ok();
                listed != self.missing_left
            }
        }
    }
}

/// One node. The root is node 0, and children come after their parent.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    /// `None` in a leaf.
    pub split: Option<Split>,
    /// The left and the right child; zeros in a leaf.
    pub children: [u32; 2],
    /// The training rows of positive weight that reach the node.
    pub n_rows: u32,
    /// Their total weight.
    pub weight: f64,
    /// Their impurity, averaged over the outputs. It is +inf where it overflows.
    pub impurity: f64,
}

impl Node {
    /// The left and the right child, unless the node is a leaf.
    #[inline]
    pub fn branches(&self) -> Option<[usize; 2]> {
        self.split.as_ref().map(|_| self.children.map(|child| child as usize))
    }
}

/// The weight of each class in each leaf. A split node's are the sums over its leaves, so the
/// size does not grow with nodes × classes.
#[derive(Debug, Clone, PartialEq)]
pub struct ClassWeights {
    /// How many classes each output has.
    pub n_classes: Vec<u32>,
    /// Node `i` owns `starts[i]..starts[i + 1]` of the next two lists: nothing, unless a leaf.
    pub starts: Vec<usize>,
    /// Classes, rising within a leaf, and numbered on through the outputs: the second output's
    /// first class is `n_classes[0]`.
    pub classes: Vec<u32>,
    /// The positive weight of each of those classes.
    pub weights: Vec<f64>,
    /// Under monotonic constraints: each node's probability of the second class, clipped to the
    /// node's bounds. It replaces the probability that the weights give.
    pub constrained: Option<Vec<f64>>,
}

/// What the nodes predict.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    /// Regression.
    Numbers {
        /// How many targets there are.
        n_outputs: usize,
        /// Nodes × outputs, a node after another.
        values: Vec<f64>,
    },
    /// Classification.
    Classes(ClassWeights),
}

/// A fitted tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Tree {
    criterion: Criterion,
    n_features: usize,
    nodes: Vec<Node>,
    values: Values,
    pub(crate) cache: Cache,
}

impl Tree {
    /// Assembles parts that are known to be consistent.
    pub(crate) fn new(
        criterion: Criterion,
        n_features: usize,
        nodes: Vec<Node>,
        values: Values,
    ) -> Self {
        Self { criterion, n_features, nodes, values, cache: Cache::default() }
    }

    /// The loss that the tree was grown on.
    pub fn criterion(&self) -> Criterion {
        self.criterion
    }

    /// How many columns a row has.
    pub fn n_features(&self) -> usize {
        self.n_features
    }

    /// The nodes: in preorder, or for best-first growth in the order that they were made.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// What the nodes predict.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// How many targets there are.
    pub fn n_outputs(&self) -> usize {
        match &self.values {
            Values::Numbers { n_outputs, .. } => *n_outputs,
            Values::Classes(weights) => weights.n_classes.len(),
        }
    }

    /// How many leaves there are.
    pub fn n_leaves(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }
}
