//! The ranks or keys of up to sixteen columns, stored row by row in the narrowest type that holds them.
//!
//! One load then brings a row's ranks in all these columns into a vector, wherever the row lies.

use bytemuck::{Pod, Zeroable};

use super::Buffer;
use crate::memory::prefetch;
use crate::util::lanes::LANES;
use crate::{Result, parallel};

/// How many rows ahead to prefetch. The rows of a large node are not in the cache, and lie too far
/// apart for the processor to foresee them.
const PREFETCH_ROWS: usize = 64;

/// A cell holds its rank plus one, which wraps [`super::MISSING`] round to 0 in every width.
enum Cells {
    Bytes(Buffer<u8>),
    Shorts(Buffer<u16>),
    Words(Buffer<u32>),
    HighHalves(Buffer<HighHalf>),
}

/// A word whose low half is zero. The keys of small whole numbers make such cells.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct HighHalf(u16);

impl From<HighHalf> for u32 {
    #[inline(always)]
    fn from(half: HighHalf) -> Self {
        Self::from(half.0) << 16
    }
}

macro_rules! with_cells {
    ($tile:expr, $cells:ident => $body:expr) => {
        match &$tile.cells {
            Cells::Bytes($cells) => $body,
            Cells::Shorts($cells) => $body,
            Cells::Words($cells) => $body,
            Cells::HighHalves($cells) => $body,
        }
    };
}

/// The cells that a row of this many `columns` takes. A row that is a power of two long never
/// straddles two cache lines, which is worth a little padding.
pub fn stride_of(columns: usize) -> usize {
    let padded = columns.next_power_of_two();
    if 4 * columns >= 3 * padded { padded } else { columns }
}

pub struct Tile {
    stride: usize,
    cells: Cells,
}

impl Tile {
    /// Takes `rows` rows of `words`, `stride` apart, in which only these `bits` are ever
    /// set. If they fit a narrower type, they are copied and left in `spare`.
    pub fn new(
        words: Buffer<u32>,
        [rows, stride]: [usize; 2],
        bits: u32,
        spare: &mut Buffer<u32>,
    ) -> Result<Self> {
        // The padding lets a whole vector be read from any cell.
        let padded = &words[..rows * stride + LANES];
        let cells = match bits {
            ..=0xff => Cells::Bytes(narrow(padded, |cell| cell as u8)?),
            0x100..=0xffff => Cells::Shorts(narrow(padded, |cell| cell as u16)?),
            _ if bits as u16 == 0 => {
                Cells::HighHalves(narrow(padded, |cell| HighHalf((cell >> 16) as u16))?)
            }
            _ => return Ok(Self { stride, cells: Cells::Words(words) }),
        };
        *spare = words;
        Ok(Self { stride, cells })
    }

    /// The rows `ids`, with their cells as they are.
    pub fn select(&self, ids: &[u32]) -> Result<Self> {
        let stride = self.stride;
        let cells = match &self.cells {
            Cells::Bytes(cells) => Cells::Bytes(select(cells, stride, ids)?),
            Cells::Shorts(cells) => Cells::Shorts(select(cells, stride, ids)?),
            Cells::Words(cells) => Cells::Words(select(cells, stride, ids)?),
            Cells::HighHalves(cells) => Cells::HighHalves(select(cells, stride, ids)?),
        };
        Ok(Self { stride, cells })
    }

    /// Writes the ranks of the rows `ids`, from the column `first` on, `step` apart. Each row
    /// writes a whole vector, which has junk past the tile's last column.
    #[inline(always)]
    pub fn read_rows(&self, first: usize, ids: &[u32], step: usize, ranks: &mut [u32]) {
        let stride = self.stride;
        with_cells!(self, cells => {
            let cells = &cells[first..];
            for (row, &id) in ids.iter().enumerate() {
                widen(&cells[id as usize * stride..][..LANES], &mut ranks[row * step..][..LANES]);
            }
        });
    }

    /// Prefetches `rows` rows from the column `first` on, starting [`PREFETCH_ROWS`] into `ids`.
    #[inline(always)]
    pub fn prefetch(&self, first: usize, ids: &[u32], rows: usize) {
        let ahead = ids.get(PREFETCH_ROWS..).unwrap_or_default().iter().take(rows);
        let (stride, may_straddle) = (self.stride, !self.stride.is_power_of_two());
        with_cells!(self, cells => {
            let cells = cells.as_ptr();
            for &id in ahead {
                let row = cells.wrapping_add(id as usize * stride);
                prefetch(row.wrapping_add(first));
                if may_straddle {
                    prefetch(row.wrapping_add(stride - 1));
                }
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
        with_cells!(self, cells => read_column(&cells[column..], self.stride, ids, ranks));
    }

    /// [`Self::read_column`] for rows that are not in the cache.
    pub fn stream_column(&self, column: usize, ids: &[u32], ranks: &mut [u32]) {
        with_cells!(self, cells => {
            let (cells, stride) = (&cells[column..], self.stride);
            let mut ahead = ids.get(PREFETCH_ROWS..).unwrap_or_default().iter();
            let ranks = ranks.iter_mut().inspect(|_| {
                if let Some(&id) = ahead.next() {
                    prefetch(cells.as_ptr().wrapping_add(id as usize * stride));
                }
            });
            read_column(cells, stride, ids, ranks);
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
    stride: usize,
    ids: &[u32],
    ranks: impl Iterator<Item = &'a mut u32>,
) {
    for (rank, &id) in ranks.zip(ids) {
        *rank = cells[id as usize * stride].into().wrapping_sub(1);
    }
}

fn select<T: Pod>(cells: &[T], stride: usize, ids: &[u32]) -> Result<Buffer<T>> {
    let mut selected = Buffer::new(ids.len() * stride + LANES)?;
    for (row, &id) in selected.chunks_exact_mut(stride).zip(ids) {
        row.copy_from_slice(&cells[id as usize * stride..][..stride]);
    }
    Ok(selected)
}

fn narrow<T: Pod + Send>(words: &[u32], cut: impl Fn(u32) -> T + Sync) -> Result<Buffer<T>> {
    let mut cells = Buffer::new(words.len())?;
    parallel::in_stretches(&mut cells, parallel::threads(), |start, cells| {
        cells.iter_mut().zip(&words[start..]).for_each(|(cell, &word)| *cell = cut(word));
    })?;
    Ok(cells)
}
