//! The *probes* of a screen by pairs: the ranks after which it tries a cut.

use fearless_simd::prelude::*;

use super::range::Range;
use super::sums::Part;
use crate::index::ColumnInfo;
use crate::util::lanes::{Floats, LANES, Words};
use crate::{Result, memory};

/// This many probes share the loads, and keep the adders busy.
pub const PROBES: usize = 4;

impl<'a, S: Simd> Part<'a, S> {
    #[inline(always)]
    pub fn range(&self) -> Range<S::u32s> {
        let mut range = Range::empty(self.shift.token());
        for row in self.rows {
            range.include(row.part(self.shift.token(), self.index));
        }
        range
    }

    /// The rows themselves or, if there are fewer of those, all the ranks in their `range`.
    #[inline(always)]
    pub fn probes(
        &self,
        range: Range<S::u32s>,
        columns: &[&ColumnInfo],
        spare: &'a mut Vec<Words>,
    ) -> Result<&'a [Words]> {
        if self.rows.len() <= PROBES {
            return Ok(self.rows);
        }
        let simd = range.low.token();
        let varying = S::mask32s::from_bitmask(simd, range.varying(columns));
        let spans = varying.select(range.high() - range.low, S::u32s::splat(simd, 0));
        let count = spans.reduce_max() as usize + usize::from(range.with_missing(columns) != 0);
        if count >= self.rows.len() {
            return Ok(self.rows);
        }
        let ranks = memory::at_least(spare, count)?;
        for (probe, step) in ranks.iter_mut().zip(0..) {
            probe.set::<S>(self.index, (range.low + step).min(range.high()));
        }
        Ok(ranks)
    }

    /// The keys of up to [`PROBES`] probes, and then the last one's again.
    #[inline(always)]
    pub fn probe_keys(&self, probes: &[Words]) -> [S::i32s; PROBES] {
        let mut keys = [self.key(&probes[0]); PROBES];
        for (at, key) in keys.iter_mut().enumerate().skip(1) {
            *key = self.key(&probes[at.min(probes.len() - 1)]);
        }
        keys
    }

    /// Has `estimate` fill the first part of the `estimates` of the `probes`, and returns the best
    /// of them all in some lane. It gets rows, probes and the number of lanes in use.
    ///
    /// If the `columns` fill at most half a vector and it `may_share`, the rows are repeated along
    /// the vector, and each copy meets another probe.
    #[inline(always)]
    pub fn estimate_probes(
        self,
        (probes, columns, may_share): (&[Words], usize, bool),
        (spare, estimates): (&mut Vec<Words>, &mut [Floats]),
        estimate: impl FnOnce(Part<S>, &[Words], usize, &mut [Floats]) -> S::f32s,
    ) -> Result<S::f32s> {
        let simd = self.shift.token();
        let shares = may_share && 2 * columns <= S::u32s::LEN && probes.len() > 2 * PROBES;
        let (mut part, mut shared, mut copies) = (self, probes, 1);
        if shares {
            copies = S::u32s::LEN / columns;
            let both = memory::at_least(spare, self.rows.len() + probes.len().div_ceil(copies))?;
            let (rows, own) = both.split_at_mut(self.rows.len());
            let lanes = S::u32s::from_fn(simd, |lane| lane as u32);
            // Dividing by multiplying is exact for numbers this small.
            let copy = (lanes * 256u32.div_ceil(columns as u32)) >> 8;
            let bytes = ((lanes - copy * columns as u32) * 0x0404_0404 + 0x0302_0100).to_bytes();
            for (repeated, row) in rows.iter_mut().zip(self.rows) {
                repeated.set::<S>(0, row.part(simd, self.index).swizzle_dyn(bytes));
            }
            for (vector, probes) in own.iter_mut().zip(probes.chunks(copies)) {
                let mut merged = lanes;
                for (probe, at) in probes.iter().zip(0..) {
                    merged = copy
                        .simd_ge(at)
                        .select(probe.part(simd, self.index).swizzle_dyn(bytes), merged);
                }
                vector.set::<S>(0, merged);
            }
            (part, shared) = (Part { rows, index: 0, ..self }, own);
        }
        let best = estimate(part, shared, copies * columns, estimates);
        if shares {
            for vector in (0..shared.len()).rev() {
                let mut own = [0.0; 2 * LANES];
                own[..LANES].copy_from_slice(&estimates[vector].0);
                for (copy, estimate) in
                    estimates[vector * copies..probes.len()].iter_mut().take(copies).enumerate()
                {
                    estimate.set::<S>(
                        0,
                        S::f32s::from_slice(simd, &own[copy * columns % LANES..][..S::f32s::LEN]),
                    );
                }
            }
        }
        Ok(best)
    }
}
