//! The least and the greatest rank of each lane.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};

use super::{CHUNK_ROWS, ScreenScratch};
use crate::index::{ColumnInfo, MISSING, RankedTable};
use crate::util::lanes::{self, LANES, Words};
use crate::{Result, memory};

#[derive(Clone, Copy)]
pub struct Range<V> {
    /// [`MISSING`] where no value is present.
    pub low: V,
    /// One more than the greatest rank present, or 0.
    end: V,
    /// The greatest rank of all.
    last: V,
}

impl<S: Simd, V: ExtractToken<S = S> + SimdInt<S, Element = u32>> Range<V> {
    #[inline(always)]
    pub fn empty(simd: S) -> Self {
        Self { low: V::splat(simd, MISSING), end: V::splat(simd, 0), last: V::splat(simd, 0) }
    }

    #[inline(always)]
    pub fn include(&mut self, ranks: V) {
        self.join(Self { low: ranks, end: ranks + 1, last: ranks });
    }

    #[inline(always)]
    pub fn join(&mut self, other: Self) {
        self.low = self.low.min(other.low);
        (self.end, self.last) = (self.end.max(other.end), self.last.max(other.last));
    }

    /// The greatest rank present, or 0.
    #[inline(always)]
    pub fn high(&self) -> V {
        self.end.max(1) - 1
    }

    /// The rank that comes last, if missing values are given this `shift` to the front.
    #[inline(always)]
    pub fn last(&self, shift: u32) -> V {
        if shift == 0 { self.last } else { self.high() }
    }

    /// The lanes of `columns` that have something to split.
    #[inline(always)]
    pub fn varying(&self, columns: &[&ColumnInfo]) -> u64 {
        self.low.simd_lt(self.last).to_bitmask() & lanes::first(columns.len())
    }

    /// Those of them that have missing values.
    #[inline(always)]
    pub fn with_missing(&self, columns: &[&ColumnInfo]) -> u64 {
        self.last.simd_eq(MISSING).to_bitmask() & self.varying(columns)
    }
}

impl<S: Simd> Range<u32x16<S>> {
    /// The range of the rows `ids`. It leaves the ranks of the last chunk of them in `rows`.
    #[inline(always)]
    pub fn read(
        simd: S,
        (table, ids): (&RankedTable, &[u32]),
        columns: &[&ColumnInfo],
        rows: &mut [Words],
    ) -> Self {
        let mut range = Self::empty(simd);
        for first in (0..ids.len()).step_by(CHUNK_ROWS) {
            let rows = &mut rows[..CHUNK_ROWS.min(ids.len() - first)];
            table.ranks().read_rows(columns, ids, first..first + rows.len(), LANES, rows);
            for row in &*rows {
                range.include(row.load(simd));
            }
        }
        range
    }

    /// Joins the lanes that lie `stride` apart, which is 4, 8 or 16.
    #[inline(always)]
    pub fn fold(&mut self, stride: usize) {
        if stride <= 8 {
            self.join(self.rotated::<8>());
        }
        if stride <= 4 {
            self.join(self.rotated::<4>());
        }
    }

    #[inline(always)]
    fn rotated<const BY: usize>(&self) -> Self {
        Self {
            low: self.low.rotate_elements_left::<BY>(),
            end: self.end.rotate_elements_left::<BY>(),
            last: self.last.rotate_elements_left::<BY>(),
        }
    }
}

/// The set of up to sixteen `columns` of a dense table that vary in the rows `ids`.
pub fn varying(
    level: Level,
    (table, ids): (&RankedTable, &[u32]),
    columns: &[&ColumnInfo],
    scratch: &mut ScreenScratch,
) -> Result<u64> {
    let rows = memory::at_least(&mut scratch.rows, ids.len().min(CHUNK_ROWS))?;
    Ok(dispatch!(level, simd => Range::read(simd, (table, ids), columns, rows).varying(columns)))
}
