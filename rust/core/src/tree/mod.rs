//! The fitted tree: its nodes and values, routing, pruning and SHAP values.

mod builder;
mod class_weights;
mod floats;
mod knapsack;
mod labels;
mod leaf_values;
mod level_bits;
mod moments;
mod nodes;
mod partial_dependence;
mod prune;
mod restore;
mod router;
mod shap;
mod shrinkage;
mod sparse_stack;
mod split;
mod split_penalty;
mod steps;
mod structure;
mod subtree;
mod values;

use std::sync::Arc;

use once_cell::race::OnceBox;

pub use builder::{Outputs, TreeBuilder, TreeInfo};
pub use class_weights::ClassWeights;
pub(crate) use class_weights::running_totals;
pub(crate) use floats::{Floats, fits_single};
pub(crate) use labels::ClassChooser;
pub use labels::PredictedClass;
pub use moments::Moments;
pub(crate) use moments::{kept_moments, moments_of};
pub use nodes::NodeStats;
pub(crate) use nodes::{ALL_FLAGS, BY_LEVELS, Branch, LevelSet, MAX_NODES, Nodes, concat};
pub use prune::PathEntry;
pub use restore::Replaced;
pub(crate) use router::Router;
pub(crate) use shrinkage::check_shrunken_size;
pub use shrinkage::shrinkage_factor;
pub use split::{Rule, Split, SplitRef};
pub use values::Values;

use crate::{Criterion, Error, Result, Table};

/// A fitted tree. The root is node 0, and children come after their parent: in preorder, or for
/// best-first growth in the order that they were made. Clones share their memory.
#[derive(Debug, Clone)]
pub struct Tree {
    criterion: Criterion,
    n_features: usize,
    weighted: bool,
    nodes: Arc<Nodes>,
    values: Arc<Values>,
    moments: Option<Arc<Vec<f64>>>,
    shrinkage: f64,
    /// Nodes × [`Tree::value_width`], if there is any shrinkage.
    shrunken: Option<Arc<Vec<f64>>>,
    costs: Option<Arc<[f64]>>,
    cache: Arc<Cache>,
}

/// What prediction and pruning derive from a tree on first use. It takes no lock, so it survives a fork.
#[derive(Debug, Default)]
struct Cache {
    router: OnceBox<Router>,
    collapse_shares: OnceBox<Vec<f64>>,
    leaf_classes: OnceBox<Vec<u32>>,
    leaf_shares: OnceBox<leaf_values::LeafShares>,
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        (self.info(), self.shrinkage, &self.costs) == (other.info(), other.shrinkage, &other.costs)
            && (&self.nodes, &self.values, &self.moments)
                == (&other.nodes, &other.values, &other.moments)
    }
}

impl Tree {
    /// Assembles parts that are consistent, or that are validated next.
    pub(crate) fn new(
        criterion: Criterion,
        n_features: usize,
        weighted: bool,
        mut nodes: Nodes,
        values: Values,
    ) -> Self {
        nodes.shrink_to_fit();
        Self {
            criterion,
            n_features,
            weighted,
            nodes: Arc::new(nodes),
            values: Arc::new(values),
            moments: None,
            shrinkage: 0.0,
            shrunken: None,
            costs: None,
            cache: Arc::default(),
        }
    }

    /// What the tree is, apart from its nodes.
    pub fn info(&self) -> TreeInfo {
        let outputs = match self.values() {
            Values::Numbers { n_outputs, .. } => Outputs::Numbers(*n_outputs),
            Values::Classes(weights) => Outputs::Classes(weights.n_classes.clone()),
        };
        let Self { criterion, n_features, weighted, .. } = *self;
        TreeInfo { criterion, n_features, outputs, weighted }
    }

    /// The loss that the tree was grown on.
    pub fn criterion(&self) -> Criterion {
        self.criterion
    }

    /// How many columns a row has.
    pub fn n_features(&self) -> usize {
        self.n_features
    }

    /// Whether the training rows had weights.
    pub fn is_weighted(&self) -> bool {
        self.weighted
    }

    /// How many nodes there are.
    #[inline]
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// How many leaves there are.
    pub fn n_leaves(&self) -> usize {
        self.node_count().div_ceil(2)
    }

    /// The left and the right child, unless the node is a leaf.
    #[inline]
    pub fn children(&self, node: usize) -> Option<[usize; 2]> {
        self.nodes.children(node)
    }

    /// Whether the node has no children.
    #[inline]
    pub fn is_leaf(&self, node: usize) -> bool {
        self.nodes.split_index(node).is_none()
    }

    /// How the node divides its rows, unless it is a leaf.
    #[inline]
    pub fn split(&self, node: usize) -> Option<SplitRef<'_>> {
        Some(self.nodes.split(self.nodes.split_index(node)?))
    }

    /// What the node knows of its training rows.
    #[inline]
    pub fn stats(&self, node: usize) -> NodeStats {
        self.nodes.stats(node)
    }

    pub(crate) fn nodes(&self) -> &Nodes {
        &self.nodes
    }

    /// What the nodes observed in training, before any shrinkage.
    #[inline]
    pub fn values(&self) -> &Values {
        &self.values
    }

    #[inline]
    pub(crate) fn router(&self) -> Result<&Router> {
        cached(&self.cache.router, || Router::new(self))
    }

    pub(crate) fn check_width(&self, columns: usize) -> Result<()> {
        if columns == self.n_features {
            return Ok(());
        }
        Err(Error::Input(format!(
            "X has {columns} features, but the model is expecting {} features as input",
            self.n_features
        )))
    }

    /// The number of rows in a table that has the tree's columns.
    pub(crate) fn count_rows(&self, table: &Table) -> Result<usize> {
        let (rows, columns) = table.shape()?;
        self.check_width(columns).map(|()| rows)
    }
}

#[inline]
fn cached<T>(cell: &OnceBox<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_try_init(|| make().map(Box::new))
}
