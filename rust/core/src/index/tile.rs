//! The ranks or keys of up to sixteen columns, in the narrowest type that holds them.
//!
//! A tile is usually stored by rows. One load then brings a row's ranks in all these columns into a
//! vector, wherever the row lies. Where nodes draw few of many columns, it is stored by columns.

use std::iter::zip;
use std::mem::take;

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
    /// How far apart the cells of a column lie, and those of a row. One of the two is 1.
    stride: usize,
    pitch: usize,
    by_columns: bool,
    /// A tile by rows is padded, so that a whole vector can be read from any cell.
    cells: Cells,
}

/// Cells of the narrowest type that holds these `bits`, from `copy` with a function that narrows a
/// word. `whole` gives them if they need all of a word.
macro_rules! narrowest {
    ($bits:expr, $cut:ident => $copy:expr, $whole:expr) => {
        match $bits {
            ..=0xff => {
                let $cut = |cell: u32| cell as u8;
                Cells::Bytes($copy)
            }
            0x100..=0xffff => {
                let $cut = |cell: u32| cell as u16;
                Cells::Shorts($copy)
            }
            bits if bits as u16 == 0 => {
                let $cut = |cell: u32| HighHalf((cell >> 16) as u16);
                Cells::HighHalves($copy)
            }
            _ => Cells::Words($whole),
        }
    };
}

/// The most columns that [`Tile::gather`] reads at once, each through a register of its own.
const GATHERED: usize = 8;

/// A type of cell.
trait Cell: Pod + Into<u32> {
    /// The tile's cells, if they are of this type.
    fn of(tile: &Tile) -> Option<&[Self]>;
}

macro_rules! impl_cell {
    ($($cell:ty: $variant:ident),*) => {$(
        impl Cell for $cell {
            #[inline(always)]
            fn of(tile: &Tile) -> Option<&[Self]> {
                if let Cells::$variant(cells) = &tile.cells { Some(cells) } else { None }
            }
        }
    )*};
}

impl_cell!(u8: Bytes, u16: Shorts, u32: Words, HighHalf: HighHalves);

impl Tile {
    /// Takes `rows` rows of `words`, `stride` apart, in which only these `bits` are ever set. If
    /// they fit a narrower type, they are copied and left in `spare`.
    pub fn by_rows(
        mut words: Buffer<u32>,
        [rows, stride]: [usize; 2],
        bits: u32,
        spare: &mut Buffer<u32>,
    ) -> Result<Self> {
        let len = rows * stride + LANES;
        let cells =
            narrowest!(bits, cut => narrow(&words[..len], cut)?, take(&mut words).truncated(len));
        *spare = words;
        Ok(Self { stride, pitch: 1, by_columns: false, cells })
    }

    /// Copies one column after another from their `pieces`.
    pub fn by_columns<'a>(
        pieces: impl Iterator<Item = &'a [u32]>,
        [rows, columns]: [usize; 2],
        bits: u32,
    ) -> Result<Self> {
        let len = rows * columns;
        let cells =
            narrowest!(bits, cut => join(pieces, len, cut)?, join(pieces, len, |cell| cell)?);
        Ok(Self { stride: 1, pitch: rows, by_columns: true, cells })
    }

    #[inline(always)]
    pub fn is_by_columns(&self) -> bool {
        self.by_columns
    }

    /// The rows `ids`, with their cells as they are.
    pub fn select(&self, ids: &[u32]) -> Result<Self> {
        let cells = match &self.cells {
            Cells::Bytes(cells) => Cells::Bytes(self.select_of(cells, ids)?),
            Cells::Shorts(cells) => Cells::Shorts(self.select_of(cells, ids)?),
            Cells::Words(cells) => Cells::Words(self.select_of(cells, ids)?),
            Cells::HighHalves(cells) => Cells::HighHalves(self.select_of(cells, ids)?),
        };
        Ok(Self { pitch: if self.is_by_columns() { ids.len() } else { 1 }, cells, ..*self })
    }

    fn select_of<T: Cell>(&self, cells: &[T], ids: &[u32]) -> Result<Buffer<T>> {
        if self.is_by_columns() {
            let columns = cells.chunks(self.pitch);
            let len = columns.len() * ids.len();
            return Buffer::collect(
                len,
                columns.flat_map(|all| ids.iter().map(|&id| all[id as usize])),
            );
        }
        let rows = ids.iter().map(|&id| &cells[id as usize * self.stride..][..self.stride]);
        Buffer::collect(ids.len() * self.stride + LANES, rows.flatten().copied())
    }

    /// Writes the ranks of the rows `ids`, from the column `first` on, `step` apart, which
    /// is 4, 8 or 16. A row has junk past the tile's last column.
    #[inline(always)]
    pub fn read_rows(&self, first: usize, ids: &[u32], step: usize, ranks: &mut [u32]) {
        let stride = self.stride;
        with_cells!(self, cells => {
            let cells = &cells[first..];
            match step {
                4 => read_rows::<_, 4>(cells, stride, ids, ranks),
                8 => read_rows::<_, 8>(cells, stride, ids, ranks),
                _ => read_rows::<_, LANES>(cells, stride, ids, ranks),
            }
        });
    }

    /// Writes the ranks of the rows `ids`, `step` apart, in the first of some `columns`, which are
    /// each a tile and a position. It takes those that are stored as this tile is, and counts them.
    #[inline(always)]
    pub fn gather<'a>(
        &self,
        columns: impl Iterator<Item = (&'a Self, usize)>,
        ids: &[u32],
        step: usize,
        ranks: &mut [u32],
    ) -> usize {
        with_cells!(self, cells => gather(&cells[..0], self.stride, columns, ids, step, ranks))
    }

    /// Calls `each` with the `items` and the cells of one column, from the row `first` on.
    #[inline(always)]
    pub fn zip_column<T>(
        &self,
        [column, first]: [usize; 2],
        items: &mut [T],
        each: impl Fn(&mut T, u32),
    ) {
        with_cells!(self, cells => {
            zip_column(&cells[first * self.stride + column * self.pitch..], self.stride, items, each);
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
        with_cells!(self, cells => read_column(&cells[column * self.pitch..], self.stride, ids, ranks));
    }

    /// [`Self::read_column`] for rows that are not in the cache.
    pub fn stream_column(&self, column: usize, ids: &[u32], ranks: &mut [u32]) {
        with_cells!(self, cells => {
            let (cells, stride) = (&cells[column * self.pitch..], self.stride);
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
fn read_rows<T: Cell, const STEP: usize>(
    cells: &[T],
    stride: usize,
    ids: &[u32],
    ranks: &mut [u32],
) {
    for (ranks, &id) in ranks.as_chunks_mut::<STEP>().0.iter_mut().zip(ids) {
        let first = id as usize * stride;
        let (cells, mut vector) = (&cells[first..first + STEP], [0; STEP]);
        for (rank, &cell) in vector.iter_mut().zip(cells) {
            *rank = cell.into().wrapping_sub(1);
        }
        *ranks = vector;
    }
}

/// `none` is an empty slice, which tells the type of the cells.
#[inline(always)]
fn gather<'a, T: Cell>(
    none: &[T],
    stride: usize,
    columns: impl Iterator<Item = (&'a Tile, usize)>,
    ids: &[u32],
    step: usize,
    ranks: &mut [u32],
) -> usize {
    let (mut own, mut count) = ([none; GATHERED], 0);
    for (cells, (tile, position)) in own.iter_mut().zip(columns) {
        let Some(all) = T::of(tile).filter(|_| tile.stride == stride) else { break };
        let len = if tile.is_by_columns() { tile.pitch } else { all.len() - LANES };
        (*cells, count) = (&all[position * tile.pitch..][..len], count + 1);
    }
    let kernel = match count {
        1 => gather_some::<T, 1>,
        2 => gather_some::<T, 2>,
        3 => gather_some::<T, 3>,
        4 => gather_some::<T, 4>,
        5 => gather_some::<T, 5>,
        6 => gather_some::<T, 6>,
        7 => gather_some::<T, 7>,
        _ => gather_some::<T, GATHERED>,
    };
    kernel(&own, stride, ids, step, ranks);
    count
}

fn gather_some<T: Cell, const N: usize>(
    columns: &[&[T]; GATHERED],
    stride: usize,
    ids: &[u32],
    step: usize,
    ranks: &mut [u32],
) {
    // With one length for all the columns, a row needs one check of its bounds.
    let columns: [&[T]; N] = std::array::from_fn(|at| &columns[at][..columns[0].len()]);
    for (row, &id) in ids.iter().enumerate() {
        let (ranks, cell) = (&mut ranks[row * step..][..N], id as usize * stride);
        for at in 0..N {
            ranks[at] = columns[at][cell].into().wrapping_sub(1);
        }
    }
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

#[inline(always)]
fn zip_column<C: Cell, T>(cells: &[C], stride: usize, items: &mut [T], each: impl Fn(&mut T, u32)) {
    // A loop over neighbours vectorises.
    match stride {
        1 => zip(items, cells).for_each(|(item, &cell)| each(item, cell.into())),
        _ => zip(items, cells.chunks(stride)).for_each(|(item, row)| each(item, row[0].into())),
    }
}

fn join<'a, T: Pod>(
    pieces: impl Iterator<Item = &'a [u32]>,
    len: usize,
    cut: impl Fn(u32) -> T,
) -> Result<Buffer<T>> {
    let (mut cells, mut start) = (Buffer::new(len)?, 0);
    for piece in pieces {
        cells[start..].iter_mut().zip(piece).for_each(|(cell, &word)| *cell = cut(word));
        start += piece.len();
    }
    Ok(cells)
}

fn narrow<T: Pod + Send>(words: &[u32], cut: impl Fn(u32) -> T + Sync) -> Result<Buffer<T>> {
    let mut cells = Buffer::new(words.len())?;
    parallel::in_stretches(&mut cells, parallel::threads(), |start, cells| {
        cells.iter_mut().zip(&words[start..]).for_each(|(cell, &word)| *cell = cut(word));
    })?;
    Ok(cells)
}
