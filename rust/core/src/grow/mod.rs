//! Growing a tree from a ranked table.
//!
//! A node is just a stretch of row ids. It is *opened*, which sums and searches it; a split is
//! *decided* from its best candidate; and its ids are *divided* between its children.

pub mod assemble;
mod best_first;
mod decide;
mod divide;
mod given;
mod node;
mod peers;
mod rivals;
mod schedule;

use std::borrow::Borrow;

use fearless_simd::Level;

use crate::criterion::summary::Summary;
use crate::criterion::{EntropyTable, GatherScratch, Residuals, TermScratch};
use crate::index::sample::{Sample, Weights};
use crate::index::{BothOrders, ColumnInfo, RankedTable, Segment, SparseScratch, varies};
use crate::parallel::Spares;
use crate::split::{self, Drawn, PackedSearch};
use crate::util::lanes;
use crate::{Control, Criterion, Dataset, Monotonic, Params, Result, Splitter, Table, Tree};
use crate::{memory, parallel};
pub use decide::{ALL_PRESENT, Unread, missing_goes_left};
use node::{Place, Rows};
pub use peers::AllGather;
pub use rivals::{Alternative, Guide};
pub use schedule::planned_work;

/// Sorting a cell again costs about as much as keeping this many sorted.
const SORT_COST: usize = 4;
/// The same for a cell of a sparse table, which must first be found among its row's.
const SPARSE_SORT_COST: usize = 32;
/// A packed search keeps the cells of all its columns, and only spares a set-up that so many dwarf.
const MOST_PACKED_COLUMNS: usize = 1_024;

/// One tree to grow.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The table. A shard's has only some of the `n_features` columns.
    pub table: &'a Table<'a>,
    pub n_features: usize,
    pub sample: &'a Sample,
    pub params: &'a Params,
    pub control: &'a Control,
    /// How many threads may work on the tree.
    pub threads: usize,
    /// The other shards, if there are any.
    pub peers: Option<&'a AllGather<'a>>,
    /// Keep every cut that is tried, not just the best.
    pub keeps_all: bool,
    /// Whether the leaves keep their [`Moments`](crate::Moments).
    pub keeps_moments: bool,
    /// Whether a given split that does not suit the rows is passed over, where it would be an error.
    /// A fold has only some of the rows that the user had in mind.
    pub is_lenient: bool,
}

/// What every node of a growing tree shares.
pub struct Learner<'a> {
    job: Job<'a>,
    ranked: &'a RankedTable,
    /// In the order of their places.
    columns: Vec<&'a ColumnInfo>,
    /// Whether each node keeps its own columns, sorted.
    presorted: bool,
    /// A sparse table that is not presorted, of which each node reads the columns that it drew.
    sparse: Option<BothOrders<'a>>,
    constrained: bool,
    /// A node of up to this many rows tries the packed search first.
    packed_rows: usize,
    /// Threads share the work on a node of more rows.
    shared_rows: usize,
    root: Summary,
    entropies: EntropyTable,
    level: Level,
    workspaces: Spares<Workspace<'a>>,
    spare_scratch: Spares<split::SearchScratch>,
}

/// What a thread needs for any node. It only grows, so a small node allocates nothing.
#[derive(Default)]
pub struct Workspace<'a> {
    gathered: GatherScratch,
    search: NodeScratch<'a>,
    /// A bit for each rank of a category. All are clear between nodes.
    levels: Vec<u64>,
    spare_ids: Vec<u32>,
}

#[derive(Default)]
struct NodeScratch<'a> {
    terms: TermScratch,
    residuals: Residuals,
    columns: split::SearchScratch,
    sparse: SparseScratch,
    drawn: Drawn,
    drawn_columns: Vec<&'a ColumnInfo>,
}

impl Learner<'_> {
    /// How many threads may work on a node of this many `rows`.
    #[inline(always)]
    fn threads_for(&self, rows: usize) -> usize {
        if rows > self.shared_rows { self.job.threads } else { 1 }
    }
}

impl<'a> Job<'a> {
    /// A job on a whole table, and on every thread.
    pub fn new(
        data: &'a Dataset,
        sample: &'a Sample,
        params: &'a Params,
        control: &'a Control,
    ) -> Result<Self> {
        let (table, n_features, threads) =
            (&data.table, data.table.shape()?.1, parallel::threads());
        Ok(Self {
            table,
            n_features,
            sample,
            params,
            control,
            threads,
            peers: None,
            keeps_all: false,
            is_lenient: false,
            keeps_moments: sample.weights.is_some() || params.criterion == Criterion::Poisson,
        })
    }

    /// Grows the tree, unpruned, on all the rows of the sample.
    pub fn grow(self, ranked: impl Borrow<RankedTable>) -> Result<Tree> {
        self.grow_on(ranked, self.sample.ids()?)
    }

    /// Grows the tree on the rows `ids`, which rise. A ranked table that is passed by value is
    /// freed before the tree is put together.
    pub fn grow_on(self, ranked: impl Borrow<RankedTable>, ids: Vec<u32>) -> Result<Tree> {
        let fragments = self.with_root(ranked.borrow(), ids, |learner, root| learner.grow(root))?;
        drop(ranked);
        assemble::tree(fragments, &self)
    }

    /// Sets up a learner for the rows `ids`, and calls `then` with it and the root.
    pub fn with_root<T>(
        self,
        ranked: &RankedTable,
        mut ids: Vec<u32>,
        then: impl for<'n> FnOnce(&Learner<'n>, Rows<'n>) -> Result<T>,
    ) -> Result<T> {
        let is_sparse = ranked.sparse().is_some();
        // A category has an entry for every row, and may send a node on to further columns.
        let may_read_sparse = self.drawn_features().is_some()
            && self.params.categorical.is_empty()
            && self.params.structure.is_empty();
        let presorted = (is_sparse && !may_read_sparse)
            || self.params.strategy.presort.unwrap_or(self.presort_pays(is_sparse));
        let mut sorted = presorted.then(|| ranked.sorted(&ids, self.control)).transpose()?;
        let mut segments = Vec::new();
        if let Some(sorted) = &mut sorted {
            let columns = ranked.columns.iter().zip(sorted.columns_mut());
            segments = memory::collect(columns.map(|(info, entries)| Segment { info, entries }))?;
            segments.retain(|segment| varies(segment.entries, ids.len()));
        }
        let mut columns = memory::collect(ranked.columns.iter())?;
        columns.sort_unstable_by_key(|column| column.place);
        let constrained = self.params.monotonic.iter().any(|&it| it != Monotonic::Free);
        let learner = Learner {
            job: self,
            ranked,
            columns,
            presorted,
            sparse: if presorted { None } else { ranked.in_both_orders()? },
            // Depth first, there are enough smaller subtrees to keep every thread busy.
            shared_rows: match self.params.max_leaf_nodes {
                None => ids.len() / (4 * self.threads),
                Some(_) => 0,
            },
            constrained,
            packed_rows: if presorted || is_sparse || constrained { 0 } else { self.packed_rows() },
            root: Summary::new(self.sample, &ids, self.params.criterion)?,
            entropies: EntropyTable::new(ids.len(), self.sample.n_outputs()),
            level: lanes::instructions(self.params.strategy.vector_bits),
            workspaces: Spares::default(),
            spare_scratch: Spares::default(),
        };
        then(&learner, Rows { place: Place::root(self.params.seed), ids: &mut ids, segments })
    }

    /// Whether keeping every column sorted beats sorting in each node. That can be so only where
    /// there is no screen, as for a sparse table or absolute error.
    fn presort_pays(&self, is_sparse: bool) -> bool {
        let Params { criterion, splitter, .. } = *self.params;
        let cost = if is_sparse { SPARSE_SORT_COST } else { SORT_COST };
        (is_sparse || (criterion == Criterion::AbsoluteError && splitter == Splitter::Best))
            && self.drawn_features().is_none_or(|drawn| drawn * cost >= self.n_features)
    }

    /// The most rows for a packed search, or 0 if the fit asks for more than that knows of.
    fn packed_rows(&self) -> usize {
        let params = self.params;
        let is_plain = matches!(params.criterion, Criterion::Gini | Criterion::SquaredError)
            && self.sample.n_outputs() == 1
            && self.drawn_features().unwrap_or(self.n_features) <= MOST_PACKED_COLUMNS
            && !matches!(self.sample.weights, Some(Weights::Real(_)))
            && params.categorical.is_empty()
            && params.min_weight_fraction_leaf == 0.0
            && params.min_impurity_decrease == 0.0
            && params.strategy.packed != Some(false)
            && params.strategy.screen != Some(false);
        if is_plain { PackedSearch::MOST_ROWS } else { 0 }
    }

    /// How many columns a node draws, if not all.
    fn drawn_features(&self) -> Option<usize> {
        self.params.max_features.filter(|&count| count < self.n_features)
    }
}
