//! The ranks of up to sixteen columns, stored row by row in the narrowest type that holds them.
//!
//! One load then brings a row's ranks in all these columns into a vector, wherever the row lies.

use bytemuck::Pod;

use super::Buffer;
use crate::lanes::LANES;
use crate::memory::prefetch;
use crate::{Result, parallel};

/// So many rows stay in the first-level cache while each of their columns is copied.
const COPIED_ROWS: usize = 128;
/// Rows are asked for so far ahead of their use. The rows of a large node are not in the cache,
/// and lie too far apart for the processor to foresee them.
const PREFETCH_ROWS: usize = 64;

/// A cell holds its rank plus one, which wraps [`super::MISSING`] round to 0 in every width.
enum Cells {
    Bytes(Buffer<u8>),
    Shorts(Buffer<u16>),
    Words(Buffer<u32>),
}

macro_rules! with_cells {
    ($tile:expr, $cells:ident => $body:expr) => {
        match &$tile.cells {
            Cells::Bytes($cells) => $body,
            Cells::Shorts($cells) => $body,
            Cells::Words($cells) => $body,
        }
    };
}

pub struct Tile {
    width: usize,
    cells: Cells,
}

impl Tile {
    /// Stores `columns` of ranks, none of which has more than so many `distinct` values.
    pub fn new(columns: &[&mut [u32]], distinct: u32) -> Result<Self> {
        let cells = match distinct {
            ..=0xff => Cells::Bytes(transpose(columns, |cell| cell as u8)?),
            0x100..=0xffff => Cells::Shorts(transpose(columns, |cell| cell as u16)?),
            _ => Cells::Words(transpose(columns, |cell| cell)?),
        };
        Ok(Self { width: columns.len(), cells })
    }

    /// Writes the ranks of the rows `ids`, from the column `first` on, `stride` apart. Each row
    /// writes a whole vector, which has junk past the tile's last column.
    #[inline(always)]
    pub fn read_rows(&self, first: usize, ids: &[u32], stride: usize, ranks: &mut [u32]) {
        with_cells!(self, cells => for (row, &id) in ids.iter().enumerate() {
            widen(&cells[first + id as usize * self.width..], &mut ranks[row * stride..]);
        });
    }

    /// Asks for the rows that follow the first so many `rows` of `ids`, from the column `first` on.
    #[inline(always)]
    pub fn expect(&self, first: usize, ids: &[u32], rows: usize) {
        let ahead = ids.get(PREFETCH_ROWS..).unwrap_or_default().iter().take(rows);
        with_cells!(self, cells => for &id in ahead {
            let row = cells.as_ptr().wrapping_add(id as usize * self.width);
            prefetch(row.wrapping_add(first));
            // The rows of a full tile of words are whole cache lines. Others may straddle two.
            if self.width < LANES {
                prefetch(row.wrapping_add(self.width - 1));
            }
        });
    }

    /// Reads one column's rank in each of the rows `ids`.
    #[inline(always)]
    pub fn read_column<'a>(
        &self,
        column: usize,
        ids: &[u32],
        ranks: impl Iterator<Item = &'a mut u32>,
    ) {
        with_cells!(self, cells => read_column(&cells[column..], self.width, ids, ranks));
    }

    /// [`Self::read_column`] for rows that are not in the cache.
    pub fn stream_column(&self, column: usize, ids: &[u32], ranks: &mut [u32]) {
        with_cells!(self, cells => {
            let mut ahead = ids.get(PREFETCH_ROWS..).unwrap_or_default().iter();
            let ranks = ranks.iter_mut().inspect(|_| {
                if let Some(&id) = ahead.next() {
                    prefetch(cells.as_ptr().wrapping_add(id as usize * self.width + column));
                }
            });
            read_column(&cells[column..], self.width, ids, ranks);
        });
    }
}

#[inline(always)]
fn widen<T: Copy + Into<u32>>(cells: &[T], ranks: &mut [u32]) {
    let mut vector = [0; LANES];
    for (rank, &cell) in vector.iter_mut().zip(&cells[..LANES]) {
        *rank = cell.into().wrapping_sub(1);
    }
    ranks[..LANES].copy_from_slice(&vector);
}

#[inline(always)]
fn read_column<'a, T: Copy + Into<u32>>(
    cells: &[T],
    width: usize,
    ids: &[u32],
    ranks: impl Iterator<Item = &'a mut u32>,
) {
    for (rank, &id) in ranks.zip(ids) {
        *rank = cells[id as usize * width].into().wrapping_sub(1);
    }
}

fn transpose<T: Pod + Send>(
    columns: &[&mut [u32]],
    narrow: impl Fn(u32) -> T + Sync,
) -> Result<Buffer<T>> {
    let (width, rows) = (columns.len(), columns[0].len());
    // The padding lets a whole vector be read from any cell.
    let mut cells = Buffer::new(rows * width + LANES)?;
    let stretch = parallel::stretch_len(rows, parallel::threads());
    let tasks = cells[..rows * width].chunks_mut(stretch * width).zip((0..).step_by(stretch));
    parallel::map(tasks.collect(), |(cells, start): (&mut [T], usize)| {
        let blocks = cells.chunks_mut(COPIED_ROWS * width).zip((start..).step_by(COPIED_ROWS));
        for (block, first) in blocks {
            for (lane, column) in columns.iter().enumerate() {
                for (row, rank) in block.chunks_exact_mut(width).zip(&column[first..]) {
                    row[lane] = narrow(rank.wrapping_add(1));
                }
            }
        }
        Ok(())
    })?;
    Ok(cells)
}
