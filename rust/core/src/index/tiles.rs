//! A dense table's cells, in tiles of sixteen columns.

use std::ops::Range;

use super::ColumnInfo;
use super::tile::Tile;
use crate::util::lanes::{LANES, Words};
use crate::{Control, Result, memory, parallel};

/// The rows of a node of up to this size are still in the cache from its ancestors.
const CACHED_ROWS: usize = 1_024;

/// By the places of their columns.
#[derive(Default)]
pub struct Tiles(pub(super) Vec<Tile>);

impl Tiles {
    /// The tile that holds a column, and the column's position in it.
    #[inline(always)]
    fn tile(&self, column: &ColumnInfo) -> (&Tile, usize) {
        (&self.0[column.place as usize / LANES], column.place as usize % LANES)
    }

    /// Reads those of the rows `ids` that are at the `positions`. Each row takes `stride` lanes of
    /// the `vectors`: one for each of the `columns`, whose places rise, and junk in any further ones.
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
        let (later, ids, cells) =
            (&ids[positions.start..], &ids[positions], bytemuck::cast_slice_mut(vectors));
        let (tile, first) = self.tile(columns[0]);
        let last = first + (columns[columns.len() - 1].place - columns[0].place) as usize;
        if last < LANES && last - first < columns.len() && !tile.is_by_columns() {
            tile.read_rows(first, ids, stride, cells);
            return tile.prefetch(first, later, ahead);
        }
        let mut lane = 0;
        while let Some(column) = columns.get(lane) {
            let rest = columns[lane..].iter().map(|column| self.tile(column));
            lane += self.tile(column).0.gather(rest, ids, stride, &mut cells[lane..]);
        }
        if ahead > 0 && !tile.is_by_columns() {
            for same in
                columns.chunk_by(|a, b| a.place as usize / LANES == b.place as usize / LANES)
            {
                let (tile, position) = self.tile(same[0]);
                tile.prefetch(position, later, ahead);
            }
        }
    }

    /// Calls `each` with the `items` and a column's ranks plus one, from the row `first` on.
    #[inline(always)]
    pub fn zip_column<T>(
        &self,
        column: &ColumnInfo,
        first: usize,
        items: &mut [T],
        each: impl Fn(&mut T, u32),
    ) {
        let (tile, position) = self.tile(column);
        tile.zip_column([position, first], items, each);
    }

    /// Fills `cells` with one column in the first rows of `ids`.
    #[inline]
    pub fn read_column(&self, column: &ColumnInfo, ids: &[u32], cells: &mut [u32]) {
        let (tile, position) = self.tile(column);
        if ids.len() <= CACHED_ROWS {
            return tile.read_column(position, ids, cells.iter_mut());
        }
        tile.stream_column(position, ids, cells);
    }

    /// The rows `ids`, with their cells as they are.
    pub(super) fn select(&self, ids: &[u32], control: &Control) -> Result<Self> {
        let select = |tile: &Tile| control.check().and_then(|()| tile.select(ids));
        parallel::map(memory::collect(self.0.iter())?, select).map(Self)
    }
}
