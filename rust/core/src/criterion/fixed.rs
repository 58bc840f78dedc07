//! A node's weights and targets as integers, scaled so that their sums just fit in 64 bits.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x4, i64x4};

use super::NodeRows;
use super::quads::{Quads, with_quads};
use super::summary::TargetScale;
use crate::index::UpTo;
use crate::index::sample::QUAD;
use crate::util::float::{Sum, larger, normalizer};
use crate::{Result, memory};

/// Sums come to between this and twice this, which leaves a bit for signs and one for rounding.
pub const FULL_SCALE: f64 = (1u64 << 60) as f64;

/// The power of two that brings `total` to full scale.
#[inline(always)]
pub fn full_scale(total: f64) -> f64 {
    normalizer(larger(total, 1e-285)) * FULL_SCALE
}

/// The nearest integers, below 2⁶³ in size. Only AVX-512 has an instruction for this, so each is
/// rounded in two halves, by adding a number whose last bit is worth what that half's is.
#[inline(always)]
fn round<S: Simd>(values: f64x4<S>) -> i64x4<S> {
    const LOW: f64 = (3u64 << 51) as f64;
    const HIGH: f64 = LOW * (1u64 << 32) as f64;
    let high = values + HIGH;
    let low = values - (high - HIGH) + LOW;
    (high.bitcast::<i64x4<S>>() << 32) + (low.bitcast::<i64x4<S>>() - LOW.to_bits() as i64)
}

/// Each row's weight.
#[derive(Clone, Copy)]
pub enum ByRow<'a> {
    Ones,
    /// Whole weights need no scaling.
    Counts(&'a [i32]),
    Scaled(&'a [i64]),
}

#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub rows: ByRow<'a>,
    pub total: i64,
    /// The sample's weight that counts as 1 here.
    pub unit: f64,
}

impl<'a> Weights<'a> {
    #[inline(always)]
    pub fn new(node: NodeRows<'a>, scratch: &'a mut Vec<i64>) -> Result<Self> {
        if let Some(weights) = node.rows.weights {
            return Self::of_each(weights.iter().copied(), node.summary.weight, scratch);
        }
        let rows = node.rows.counts.map_or(ByRow::Ones, ByRow::Counts);
        Ok(Self { rows, total: node.summary.weight as i64, unit: 1.0 })
    }

    /// Weights for absolute error in a lopsided node. If a row lies at the node's median and
    /// outweighs all the rows that lie elsewhere, its side has that median too. More weight would
    /// change no loss, so it is capped, which leaves the precision to the light rows.
    pub fn capped(
        NodeRows { rows, summary, .. }: NodeRows,
        scratch: &'a mut Vec<i64>,
    ) -> Result<Self> {
        let is_off = |&row: &usize| {
            summary
                .values
                .iter()
                .enumerate()
                .any(|(at, &median)| rows.numbers.target(row, at) != median)
        };
        let cap = 2.0 * Sum::of((0..rows.len()).filter(is_off).map(|row| rows.weight(row)));
        let capped = (0..rows.len()).map(|row| rows.weight(row).min(cap));
        Self::of_each(capped.clone(), Sum::of(capped), scratch)
    }

    fn of_each(
        weights: impl ExactSizeIterator<Item = f64>,
        total: f64,
        scratch: &'a mut Vec<i64>,
    ) -> Result<Self> {
        let (rows, scale) = (memory::at_least(scratch, weights.len())?, full_scale(total));
        let mut total = 0;
        for (row, weight) in rows.iter_mut().zip(weights) {
            // However light, a row keeps some weight: no side of a cut is ever weightless.
            *row = ((weight * scale + 0.5) as i64).max(1);
            total += *row;
        }
        Ok(Self { rows: ByRow::Scaled(rows), total, unit: scale.recip() })
    }

    #[inline(always)]
    pub fn of(&self, row: usize) -> i64 {
        match self.rows {
            ByRow::Ones => 1,
            ByRow::Counts(counts) => counts[row].into(),
            ByRow::Scaled(weights) => weights[row],
        }
    }

    /// The weight of those of the `rows` whose `ranks` are `wanted`, in a loop that vectorises.
    #[inline(always)]
    pub fn up_to(&self, rows: Range<usize>, ranks: &[u32], wanted: UpTo) -> i64 {
        let ranks = &ranks[rows.clone()];
        match self.rows {
            ByRow::Ones => wanted.count(ranks) as i64,
            ByRow::Counts(counts) if self.total <= i32::MAX.into() => {
                wanted.sum::<_, i32>(&counts[rows], ranks).into()
            }
            ByRow::Counts(counts) => wanted.sum(&counts[rows], ranks),
            ByRow::Scaled(weights) => wanted.sum(&weights[rows], ranks),
        }
    }

    /// The weight of the `rows`, which make up a class of the summary with this `weight`.
    #[inline(always)]
    pub fn of_class(&self, rows: Range<usize>, weight: f64) -> i64 {
        match self.rows {
            ByRow::Scaled(weights) => weights[rows].iter().sum(),
            _ => weight as i64,
        }
    }
}

/// Weight × target for each row and output.
pub struct Moments<'a> {
    /// Row by row, each as wide as the node's targets are.
    pub rows: &'a [i64],
    /// By output.
    pub totals: &'a [i64],
    /// The distance, on the node's target scale, that moment ÷ weight = 1 stands for.
    pub unit: f64,
}

impl<'a> Moments<'a> {
    /// Measures each output from its origin, so that a large offset costs no precision. If they
    /// are `positive`, as Poisson's are, a moment is zero only for a target at the origin.
    #[inline(always)]
    pub fn new(
        node: NodeRows,
        (origins, positive): (&[f64], bool),
        weights: Weights,
        scratch: &'a mut Vec<i64>,
    ) -> Result<Self> {
        let quads = node.rows.numbers;
        let cells = memory::at_least(scratch, QUAD * quads.len() + quads.width + QUAD)?;
        let (rows, totals) = cells.split_at_mut(QUAD * quads.len());
        let scale = with_quads!(node.rows, simd, quads => {
            let rows = rows.as_chunks_mut().0;
            let scale = full_scale(Self::write_floats(simd, (quads, node.summary.target_scale), origins, weights, rows));
            Self::round_all(simd, quads, (scale, positive), rows, totals);
            scale
        });
        Ok(Self { rows, totals: &totals[..quads.outputs], unit: scale.recip() })
    }

    /// Writes the bits of the moments as floats, and returns the largest sum of an output's sizes.
    #[inline(always)]
    fn write_floats<S: Simd>(
        simd: S,
        (quads, target_scale): (Quads, TargetScale),
        origins: &[f64],
        weights: Weights,
        cells: &mut [[i64; QUAD]],
    ) -> f64 {
        let (zero, mut largest) = (f64x4::splat(simd, 0.0), 0f64);
        for group in quads.groups(simd) {
            let (origins, mut sums, mut row) = (group.by_output(|at| origins[at]), zero, 0);
            let step = usize::from(group.is_by_rows());
            group.for_each(
                #[inline(always)]
                |place, targets, mut own| {
                    if let ByRow::Scaled(all) = weights.rows {
                        let at =
                            |lane: usize| all.get(row + lane * step).map_or(0.0, |&it| it as f64);
                        own = [at(0), at(1), at(2), at(3)].simd_into(simd);
                        row += 1 + (QUAD - 1) * step;
                    }
                    let moments = own * target_scale.measure(targets, origins);
                    cells[place] = *moments.bitcast::<i64x4<S>>();
                    sums += moments.abs();
                },
            );
            largest = larger(largest, group.totals(sums).reduce_max());
        }
        largest
    }

    #[inline(always)]
    fn round_all<S: Simd>(
        simd: S,
        quads: Quads,
        (scale, positive): (f64, bool),
        cells: &mut [[i64; QUAD]],
        totals: &mut [i64],
    ) {
        for group in quads.groups(simd) {
            let mut sums = i64x4::splat(simd, 0);
            group.for_each(
                #[inline(always)]
                |place, _, _| {
                    let moments: f64x4<S> = i64x4::simd_from(simd, cells[place]).bitcast();
                    let mut scaled = moments * scale;
                    if positive {
                        scaled = moments.simd_gt(0.0).select(scaled.max(1.0), scaled);
                    }
                    let rounded = round(scaled);
                    (cells[place], sums) = (*rounded, sums + rounded);
                },
            );
            match group.is_by_rows() {
                true => totals[0] = sums.reduce_sum(),
                false => sums.store_slice(&mut totals[QUAD * group.index..][..QUAD]),
            }
        }
    }
}
