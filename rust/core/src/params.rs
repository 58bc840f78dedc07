//! What kind of tree to grow, and when to stop.

use serde::{Deserialize, Serialize};

/// The loss that splits reduce. Model files hold these names and, in binary, their positions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    /// Gini impurity, for classes.
    #[default]
    Gini,
    /// Shannon entropy in bits, for classes.
    Entropy,
    /// Variance about the mean.
    SquaredError,
    /// Mean distance from the median.
    AbsoluteError,
    /// Half the mean Poisson deviance.
    Poisson,
}

/// Which cuts of a column are tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Splitter {
    /// All of them.
    #[default]
    Best,
    /// One, drawn between the node's smallest and largest value.
    Random,
}

/// How the prediction may move as a column grows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(try_from = "i64")]
pub enum Monotonic {
    /// Either way.
    #[default]
    Free,
    /// Never down. For two classes, this is about the second one's probability.
    Increasing,
    /// Never up.
    Decreasing,
}

impl TryFrom<i64> for Monotonic {
    type Error = String;

    fn try_from(sign: i64) -> Result<Self, String> {
        match sign {
            -1 => Ok(Self::Decreasing),
            0 => Ok(Self::Free),
            1 => Ok(Self::Increasing),
            _ => Err(format!("unknown monotonic constraint {sign}")),
        }
    }
}

/// What a tree of a given size is to be best at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    /// The least impurity in its leaves, counting any category penalty.
    #[default]
    Impurity,
    /// The least training weight in the wrong class, each class's times its cost. In regression
    /// the impurity is the error.
    Error,
}

/// A search for the best tree as a whole, under the limits on its leaves and depth.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(from = "(f64, Objective)")]
pub struct Lookahead {
    /// How much work to do, as a multiple of the default.
    pub effort: f64,
    /// What to reduce.
    pub objective: Objective,
}

impl From<(f64, Objective)> for Lookahead {
    fn from((effort, objective): (f64, Objective)) -> Self {
        Self { effort, objective }
    }
}

/// What the user asks of one node. A list of these is a *structure*, whose first entry is the root.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Given {
    /// The learner goes on from here.
    Grow,
    /// The node is not split.
    Leaf,
    /// The node has this split, whatever it gains and whatever the limits on the tree's size.
    Split(GivenSplit),
}

/// A split that a tree must have. The learner fills in what is `None`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GivenSplit {
    /// The column to test.
    pub feature: u32,
    /// In a column with an order, the values up to this go left.
    pub at: Option<f64>,
    /// In a category, the rising codes that go left and those that go right. Any other goes where
    /// missing values go.
    pub levels: Option<[Vec<u32>; 2]>,
    /// Whether missing values go left.
    pub missing_left: Option<bool>,
    /// The children's places in the structure, which are after this one's.
    pub children: [u32; 2],
}

/// Forces choices that are otherwise made for speed. None of them changes the tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Strategy {
    /// Keep every column of a dense table sorted in every node, as a sparse table's always are.
    pub presort: Option<bool>,
    /// If false, sort each column in each node and score all of it, instead of screening it.
    pub screen: Option<bool>,
    /// If false, small nodes get the general search even where the packed one would do.
    pub packed: Option<bool>,
    /// Screen nodes of up to this many rows by all their pairs, and not by histograms.
    pub pair_rows: Option<usize>,
    /// The buckets of a histogram, which then also screens many outputs.
    pub buckets: Option<usize>,
    /// Rows that the scan bounds and skips at once; 0 bounds nothing, and scores every cut.
    pub block_rows: Option<usize>,
    /// A subtree of more rows may be handed to another thread.
    pub subtree_rows: Option<usize>,
    /// Use no vector instructions that are wider than this, whatever the processor has.
    pub vector_bits: Option<usize>,
}

/// The settings of one fit. Counts are of rows with a positive weight.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// The loss that splits reduce.
    pub criterion: Criterion,
    /// Which cuts are tried.
    pub splitter: Splitter,
    /// The most splits on a path.
    pub max_depth: Option<usize>,
    /// Nodes of fewer rows are leaves.
    pub min_samples_split: usize,
    /// The fewest rows in a leaf.
    pub min_samples_leaf: usize,
    /// The least share of the total weight in a leaf, at most a half.
    pub min_weight_fraction_leaf: f64,
    /// How many columns each node draws.
    pub max_features: Option<usize>,
    /// Grow best first, up to this many leaves.
    pub max_leaf_nodes: Option<usize>,
    /// The least drop in the tree's impurity that a split must bring.
    pub min_impurity_decrease: f64,
    /// Prune at this cost per leaf, when positive.
    pub ccp_alpha: f64,
    /// One constraint per column, or none at all.
    pub monotonic: Vec<Monotonic>,
    /// The columns that hold level codes (whole numbers from 0, or NaN) with no order.
    pub categorical: Vec<usize>,
    /// What a category's split is charged for each level past the fourth; 0 is plain CART.
    pub category_penalty: f64,
    /// With one output, the factors by which the classes' rows were weighted, if they were. They
    /// change no split, and are only left out of the tree's [`Moments`](crate::Moments).
    pub class_weights: Vec<f64>,
    /// The top of the tree, or nothing if the learner chooses all of it.
    pub structure: Vec<Given>,
    /// Look ahead, instead of taking the best split of each node in turn.
    pub lookahead: Option<Lookahead>,
    /// Whether a tie between columns is drawn at each node, and not settled by the fixed rule.
    pub draws_ties: bool,
    /// Seeds the draws of `max_features`, [`Splitter::Random`] and ties.
    pub seed: u64,
    /// For tests and benchmarks.
    pub strategy: Strategy,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            criterion: Criterion::default(),
            splitter: Splitter::default(),
            max_depth: None,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_fraction_leaf: 0.0,
            max_features: None,
            max_leaf_nodes: None,
            min_impurity_decrease: 0.0,
            ccp_alpha: 0.0,
            monotonic: Vec::new(),
            categorical: Vec::new(),
            category_penalty: 0.0,
            class_weights: Vec::new(),
            structure: Vec::new(),
            lookahead: None,
            draws_ties: false,
            seed: 0,
            strategy: Strategy::default(),
        }
    }
}
