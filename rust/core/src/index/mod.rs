//! The ranked table: each cell replaced by the rank of its value among its column's values.
//!
//! It is made once and never changed, so every tree of a forest, and every thread, reads the same
//! one. Its rows are those of a [`Sample`](sample::Sample), and are known by id.

mod buffer;
mod column;
mod dense;
mod entry;
mod few;
mod node_column;
mod radix;
mod rank;
mod row_sums;
pub mod sample;
mod sparse;
mod sparse_rows;
mod staging;
mod tile;
mod tiles;

use std::sync::OnceLock;

pub use buffer::Buffer;
pub use column::ColumnInfo;
pub use entry::{Entry, MISSING, split_missing};
pub use node_column::{NodeRanks, UpTo};
pub use radix::sort;
pub use rank::{key, key_above, keys_of, values_of_keys};
pub use row_sums::STEPS_PER_BIT;
pub use sparse::SortedColumns;
use sparse_rows::SparseRows;
pub use sparse_rows::{BothOrders, SparseScratch};

use crate::util::lanes::LANES;
use crate::{Control, Error, Params, Result, Splitter, Table, memory, parallel};
pub use tiles::Tiles;

/// If a node draws at most one column in this many, the columns that share a tile's rows would be
/// fetched for nothing, and tiles are stored by columns.
const SPARSE_DRAWS: usize = 10;

/// The error for values that no longer agree with their ranks, because another thread wrote to X.
pub fn changed() -> Error {
    Error::Input("X was changed during the fit".into())
}

pub struct RankedTable {
    /// By slot.
    pub columns: Vec<ColumnInfo>,
    rows: usize,
    /// A sparse table has these, and no tiles.
    sorted: Option<SortedColumns>,
    ranks: Tiles,
    /// For the random splitter, the [`key_above`] each cell's value.
    keys: Tiles,
    merges_values: bool,
    /// A sparse table by rows, once a tree has asked for it.
    by_rows: OnceLock<Result<SparseRows>>,
}

/// One column's entries in one node, in order of rank.
pub struct Segment<'a> {
    pub info: &'a ColumnInfo,
    pub entries: &'a mut [Entry],
}

/// Whether a column's sorted `entries` in a node of this many `rows` leave anything to split.
#[inline]
pub fn varies(entries: &[Entry], rows: usize) -> bool {
    match entries {
        [] => false,
        [first, .., last] if entries.len() == rows => first.rank() != last.rank(),
        _ => entries.len() < rows,
    }
}

/// Numbers the columns, with the categories last and in tiles of their own. Those are narrow,
/// so reading one category after another fetches little that is not needed.
fn by_place(columns: &mut [ColumnInfo]) -> Result<Vec<&mut ColumnInfo>> {
    let mut columns = memory::collect(columns.iter_mut())?;
    columns.sort_unstable_by_key(|column| (column.categorical, column.slot));
    let numeric = columns.partition_point(|column| !column.categorical);
    let places = (0..numeric).chain(numeric.next_multiple_of(LANES)..);
    columns.iter_mut().zip(places).for_each(|(column, place)| column.place = place as u32);
    Ok(columns)
}

impl RankedTable {
    /// Ranks the rows `source` in each column of `table`; those are the tree's `features`.
    pub fn new(
        table: &Table,
        features: &[usize],
        source: &[u32],
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        let draws = params.splitter == Splitter::Random;
        let mut columns =
            memory::collect(features.iter().enumerate().map(|(slot, &feature)| ColumnInfo {
                feature: feature as u32,
                slot: slot as u32,
                place: 0,
                categorical: false,
                monotonic: params.monotonic.get(feature).copied().unwrap_or_default(),
                distinct: 0,
                zero_rank: None,
                is_flag: false,
                keys_merge: false,
                values: (draws && matches!(table, Table::Sparse(_))).then(Buffer::default),
            }))?;
        for slot in params.categorical.iter().filter_map(|at| features.binary_search(at).ok()) {
            (columns[slot].categorical, columns[slot].values) = (true, Some(Buffer::default()));
        }
        let (mut sorted, mut tiles) = (None, Default::default());
        if let Table::Sparse(matrix) = table {
            sorted = Some(sparse::rank((matrix, table.shape()?.0), source, &mut columns, control)?);
        } else {
            let by_columns =
                params.max_features.is_some_and(|drawn| drawn * SPARSE_DRAWS <= columns.len());
            tiles =
                dense::rank(table, source, by_place(&mut columns)?, (draws, by_columns), control)?;
        }
        Ok(Self::of(columns, source.len(), sorted, tiles))
    }

    fn of(
        columns: Vec<ColumnInfo>,
        rows: usize,
        sorted: Option<SortedColumns>,
        [ranks, keys]: [Tiles; 2],
    ) -> Self {
        let merges_values = columns.iter().any(|column| column.keys_merge);
        Self { columns, rows, sorted, ranks, keys, merges_values, by_rows: OnceLock::new() }
    }

    /// The table that the rows `ids` would get on their own and in this order, without a new sort.
    pub fn select(&self, ids: &[u32], control: &Control) -> Result<Self> {
        let mut columns = memory::with_capacity(self.columns.len())?;
        for column in &self.columns {
            let values =
                column.values.as_ref().map(|all| Buffer::collect(all.len(), all.iter().copied()));
            columns.push(ColumnInfo { values: values.transpose()?, ..*column });
        }
        let Some(sorted) = &self.sorted else {
            let ranks = dense::select(&self.ranks, ids, by_place(&mut columns)?, control)?;
            return Ok(Self::of(
                columns,
                ids.len(),
                None,
                [ranks, self.keys.select(ids, control)?],
            ));
        };
        let mut sorted = sorted.select(ids, self.rows, control)?;
        sorted.rank_again(&mut columns, ids.len())?;
        Ok(Self::of(columns, ids.len(), Some(sorted), Default::default()))
    }

    /// The sorted entries of a sparse table, which has no tiles to read.
    pub fn sparse(&self) -> Option<&SortedColumns> {
        self.sorted.as_ref()
    }

    #[inline(always)]
    pub fn ranks(&self) -> &Tiles {
        &self.ranks
    }

    #[inline(always)]
    pub fn keys(&self) -> &Tiles {
        &self.keys
    }

    /// Whether any column's [`ColumnInfo::keys_merge`].
    #[inline(always)]
    pub fn merges_values(&self) -> bool {
        self.merges_values
    }

    /// A sparse table by columns and by rows.
    pub fn in_both_orders(&self) -> Result<Option<BothOrders<'_>>> {
        let Some(sorted) = self.sparse() else { return Ok(None) };
        let rows = self.by_rows.get_or_init(|| SparseRows::new(sorted, self.rows));
        let rows = rows.as_ref().map_err(Error::clone)?;
        Ok(Some(BothOrders { columns: &self.columns, sorted, rows }))
    }

    /// Each column's entries for the rows `ids`, sorted, and numbered by their position in `ids`.
    pub fn sorted(&self, ids: &[u32], control: &Control) -> Result<SortedColumns> {
        if let Some(sorted) = self.sparse() {
            return sorted.select(ids, self.rows, control);
        }
        let mut sorted = SortedColumns::blank(memory::filled(self.columns.len(), ids.len())?)?;
        let tasks = memory::collect(self.columns.iter().zip(sorted.columns_mut()))?;
        parallel::in_batches(tasks, parallel::threads(), |batch| {
            let (mut ranks, mut spare) = (NodeRanks::default(), Buffer::default());
            for (column, entries) in batch {
                ranks.read(&self.ranks, column, ids, 1)?;
                entries.copy_from_slice(ranks.sorted(&mut spare, control)?);
            }
            Ok(())
        })?;
        Ok(sorted)
    }
}
