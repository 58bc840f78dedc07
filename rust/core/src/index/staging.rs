//! A tile while its columns are being ranked.
//!
//! Ranking goes column by column, and the finished tile row by row. So the rows are cut into
//! blocks, each of which is stored by columns, and is then transposed where it lies.

use super::Buffer;
use super::tile::{Tile, stride_of};
use crate::util::lanes::LANES;
use crate::{Control, Result, memory, parallel};

/// A block of sixteen columns fits the first-level cache.
const BLOCK_ROWS: usize = 256;

pub struct Staging {
    cells: Buffer<u32>,
    rows: usize,
    columns: usize,
}

/// One column of a [`Staging`], as a piece of each block.
pub struct StagedColumn<'a>(Vec<&'a mut [u32]>);

impl<'a> StagedColumn<'a> {
    pub fn pieces(&mut self) -> impl Iterator<Item = (usize, &mut [u32])> {
        (0..).step_by(BLOCK_ROWS).zip(self.0.iter_mut().map(|piece| &mut **piece))
    }

    pub fn cells(&mut self) -> impl Iterator<Item = &mut u32> {
        self.0.iter_mut().flat_map(|piece| piece.iter_mut())
    }

    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |last| (self.0.len() - 1) * BLOCK_ROWS + last.len())
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> u32 {
        self.0[row / BLOCK_ROWS][row % BLOCK_ROWS]
    }
}

impl Staging {
    /// A tile of `rows` × `columns` cells, which takes the `spare` buffer if that is large enough.
    pub fn new(rows: usize, columns: usize, spare: &mut Buffer<u32>) -> Result<Self> {
        let len = rows * stride_of(columns) + LANES;
        let cells = if spare.len() >= len { std::mem::take(spare) } else { Buffer::new(len)? };
        Ok(Self { cells, rows, columns })
    }

    /// Runs `work` on every block and its first row, on every thread.
    fn in_blocks<R: Send>(
        &mut self,
        control: &Control,
        work: impl Fn(usize, &mut [u32], &mut R) + Sync,
        start: impl Fn() -> R + Sync,
    ) -> Result<Vec<R>> {
        let stride = stride_of(self.columns);
        let rows =
            parallel::stretch_len(self.rows, 4 * parallel::threads()).next_multiple_of(BLOCK_ROWS);
        let stretches = self.cells[..self.rows * stride].chunks_mut(rows * stride);
        parallel::map(stretches.zip((0..).step_by(rows)).collect(), |(cells, first)| {
            let mut state = start();
            for (block, first) in
                cells.chunks_mut(BLOCK_ROWS * stride).zip((first..).step_by(BLOCK_ROWS))
            {
                control.check()?;
                work(first, block, &mut state);
            }
            Ok(state)
        })
    }

    /// Has `read` fill each block, given its first row and its cells, a column after another.
    /// Returns the union of the sets that `read` does.
    pub fn fill(
        &mut self,
        control: &Control,
        read: impl Fn(usize, &mut [u32]) -> u32 + Sync,
    ) -> Result<u32> {
        let (columns, stride) = (self.columns, stride_of(self.columns));
        let fill = |first: usize, block: &mut [u32], found: &mut u32| {
            let rows = block.len() / stride;
            *found |= read(first, &mut block[..rows * columns]);
        };
        Ok(self.in_blocks(control, fill, || 0)?.into_iter().fold(0, |all, found| all | found))
    }

    pub fn columns(&mut self) -> Result<Vec<StagedColumn<'_>>> {
        let (mut columns, stride) = (Vec::new(), stride_of(self.columns));
        for _ in 0..self.columns {
            columns.push(StagedColumn(memory::with_capacity(self.rows.div_ceil(BLOCK_ROWS))?));
        }
        for block in self.cells[..self.rows * stride].chunks_mut(BLOCK_ROWS * stride) {
            let pieces = block.chunks_mut(block.len() / stride);
            columns.iter_mut().zip(pieces).for_each(|(column, piece)| column.0.push(piece));
        }
        Ok(columns)
    }

    /// A copy, which takes the `spare` buffer if that is large enough.
    pub fn copy(&self, spare: &mut Buffer<u32>) -> Result<Self> {
        let (mut copy, len) =
            (Self::new(self.rows, self.columns, spare)?, self.rows * stride_of(self.columns));
        copy.cells[..len].copy_from_slice(&self.cells[..len]);
        Ok(copy)
    }

    /// The finished tile. If that is a copy, the buffer is left in `spare`.
    pub fn finish(
        mut self,
        by_columns: bool,
        spare: &mut Buffer<u32>,
        control: &Control,
    ) -> Result<Tile> {
        let (rows, columns, stride) = (self.rows, self.columns, stride_of(self.columns));
        let transpose = |_, block: &mut [u32], (copy, bits): &mut (Vec<u32>, u32)| {
            let rows = block.len() / stride;
            let cells = &mut block[..rows * columns];
            cells.iter_mut().for_each(|rank| *rank = rank.wrapping_add(1));
            *bits = cells.iter().fold(*bits, |bits, cell| bits | cell);
            copy.clear();
            copy.extend_from_slice(if by_columns { &[] } else { cells });
            for (column, piece) in copy.chunks(rows).enumerate() {
                block
                    .chunks_exact_mut(stride)
                    .zip(piece)
                    .for_each(|(row, &cell)| row[column] = cell);
            }
        };
        let stretches = self.in_blocks(control, transpose, Default::default)?;
        let bits = stretches.iter().fold(0, |bits, stretch| bits | stretch.1);
        if !by_columns {
            return Tile::by_rows(self.cells, [rows, stride], bits, spare);
        }
        let pieces = self.columns()?.into_iter().flat_map(|column| column.0).map(|piece| &*piece);
        let tile = Tile::by_columns(pieces, [rows, columns], bits);
        *spare = self.cells;
        tile
    }
}
