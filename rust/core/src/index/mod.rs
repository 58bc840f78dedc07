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

use std::ops::Range;
use std::sync::OnceLock;

pub use buffer::Buffer;
pub use column::ColumnInfo;
pub use entry::{Entry, MISSING, split_missing};
pub use node_column::{NodeRanks, UpTo};
pub use radix::sort;
pub use row_sums::STEPS_PER_BIT;
pub use sparse::SortedColumns;
use sparse_rows::SparseRows;
pub use sparse_rows::{BothOrders, SparseScratch};

use crate::util::lanes::{LANES, Words};
use crate::{Control, Error, Params, Result, Splitter, Table, memory, parallel};
use tile::Tile;

/// The rows of a node of up to this size are still in the cache from its ancestors.
const CACHED_ROWS: usize = 1_024;

/// The error for values that no longer agree with their ranks, because another thread wrote to X.
pub fn changed() -> Error {
    Error::Input("X was changed during the fit".into())
}

enum Cells {
    Dense(Vec<Tile>),
    Sparse(SortedColumns),
}

pub struct RankedTable {
    /// By slot.
    pub columns: Vec<ColumnInfo>,
    rows: usize,
    cells: Cells,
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

fn by_place(columns: &mut [ColumnInfo]) -> Result<Vec<&mut ColumnInfo>> {
    let mut columns = memory::collect(columns.iter_mut())?;
    columns.sort_unstable_by_key(|column| (column.categorical, column.slot));
    columns.iter_mut().zip(0..).for_each(|(column, place)| column.place = place);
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
        let mut columns =
            memory::collect(features.iter().enumerate().map(|(slot, &feature)| ColumnInfo {
                feature: feature as u32,
                slot: slot as u32,
                place: 0,
                categorical: false,
                monotonic: params.monotonic.get(feature).copied().unwrap_or_default(),
                distinct: 0,
                zero_rank: None,
                values: (params.splitter == Splitter::Random).then(Buffer::default),
            }))?;
        for slot in params.categorical.iter().filter_map(|at| features.binary_search(at).ok()) {
            (columns[slot].categorical, columns[slot].values) = (true, Some(Buffer::default()));
        }
        let cells = if let Table::Sparse(matrix) = table {
            Cells::Sparse(sparse::rank((matrix, table.shape()?.0), source, &mut columns, control)?)
        } else {
            Cells::Dense(dense::rank(table, source, by_place(&mut columns)?, control)?)
        };
        Ok(Self { columns, rows: source.len(), cells, by_rows: OnceLock::new() })
    }

    /// The table that the rows `ids` would get on their own and in this order, without a new sort.
    pub fn select(&self, ids: &[u32], control: &Control) -> Result<Self> {
        let mut columns = memory::with_capacity(self.columns.len())?;
        for column in &self.columns {
            let values =
                column.values.as_ref().map(|all| Buffer::collect(all.len(), all.iter().copied()));
            columns.push(ColumnInfo { values: values.transpose()?, ..*column });
        }
        let cells = match &self.cells {
            Cells::Dense(tiles) => {
                Cells::Dense(dense::select(tiles, ids, by_place(&mut columns)?, control)?)
            }
            Cells::Sparse(sorted) => {
                let mut sorted = sorted.select(ids, self.rows, control)?;
                sorted.rank_again(&mut columns, ids.len())?;
                Cells::Sparse(sorted)
            }
        };
        Ok(Self { columns, rows: ids.len(), cells, by_rows: OnceLock::new() })
    }

    /// The sorted entries of a sparse table, which has no tiles to read.
    pub fn sparse(&self) -> Option<&SortedColumns> {
        match &self.cells {
            Cells::Dense(_) => None,
            Cells::Sparse(sorted) => Some(sorted),
        }
    }

    /// A sparse table by columns and by rows.
    pub fn in_both_orders(&self) -> Result<Option<BothOrders<'_>>> {
        let Some(sorted) = self.sparse() else { return Ok(None) };
        let rows = self.by_rows.get_or_init(|| SparseRows::new(sorted, self.rows));
        let rows = rows.as_ref().map_err(Error::clone)?;
        Ok(Some(BothOrders { columns: &self.columns, sorted, rows }))
    }

    /// The tile that holds a column of a dense table, and the column's position in it.
    #[inline(always)]
    fn tile(&self, column: &ColumnInfo) -> (&Tile, usize) {
        let tiles = match &self.cells {
            Cells::Dense(tiles) => &tiles[..],
            Cells::Sparse(_) => &[],
        };
        (&tiles[column.place as usize / LANES], column.place as usize % LANES)
    }

    /// Reads a dense table's ranks in those of the rows `ids` that are at the `positions`. Each row
    /// takes `stride` lanes of the `vectors`: one for each of the `columns`, whose places rise, and
    /// junk in any further ones.
    #[inline(always)]
    pub fn read_rows(
        &self,
        columns: &[&ColumnInfo],
        ids: &[u32],
        positions: Range<usize>,
        stride: usize,
        vectors: &mut [Words],
    ) {
        let ahead = if ids.len() <= CACHED_ROWS { 0 } else { positions.len() };
        let (later, ids, ranks) =
            (&ids[positions.start..], &ids[positions], bytemuck::cast_slice_mut(vectors));
        let (tile, first) = self.tile(columns[0]);
        let last = first + (columns[columns.len() - 1].place - columns[0].place) as usize;
        if last < LANES && last - first < columns.len() {
            tile.read_rows(first, ids, stride, ranks);
            return tile.prefetch(first, later, ahead);
        }
        let mut last_tile = usize::MAX;
        for (lane, column) in columns.iter().enumerate() {
            let (tile, position) = self.tile(column);
            tile.read_column(position, ids, ranks[lane..].iter_mut().step_by(stride));
            if ahead > 0 && last_tile != column.place as usize / LANES {
                tile.prefetch(position, later, ahead);
                last_tile = column.place as usize / LANES;
            }
        }
    }

    /// Fills `ranks` with one column of a dense table in the first rows of `ids`.
    #[inline]
    pub fn read_column(&self, column: &ColumnInfo, ids: &[u32], ranks: &mut [u32]) {
        let (tile, position) = self.tile(column);
        if ids.len() <= CACHED_ROWS {
            return tile.read_column(position, ids, ranks.iter_mut());
        }
        tile.stream_column(position, ids, ranks);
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
                ranks.read(self, column, ids, 1)?;
                entries.copy_from_slice(ranks.sorted(&mut spare, control)?);
            }
            Ok(())
        })?;
        Ok(sorted)
    }
}
