//! A node's weights and targets as integers, scaled so that their sums just fit in 64 bits.

use super::NodeRows;
use crate::util::float::{Sum, normalizer};
use crate::{Result, memory};

/// Sums come to between this and twice this, which leaves a bit for signs and one for rounding.
pub const FULL_SCALE: f64 = (1u64 << 60) as f64;

/// The power of two that brings `total` to full scale.
fn full_scale(total: f64) -> f64 {
    normalizer(total.max(1e-285)) * FULL_SCALE
}

#[inline(always)]
fn round(value: f64) -> i64 {
    (value + 0.5f64.copysign(value)) as i64
}

#[derive(Clone, Copy)]
pub struct Weights<'a> {
    /// By row; `None` when all are 1.
    pub rows: Option<&'a [i64]>,
    pub total: i64,
    /// The sample's weight that counts as 1 here.
    pub unit: f64,
}

impl<'a> Weights<'a> {
    #[inline]
    pub fn new(node: NodeRows, scratch: &'a mut Vec<i64>) -> Result<Self> {
        if let Some(counts) = node.rows.counts {
            // A shift gives what rounding the scaled weights would, in a loop that vectorises.
            let (rows, scale) =
                (memory::at_least(scratch, counts.len())?, full_scale(node.summary.weight));
            let shift = (scale as u64).trailing_zeros() % 64;
            rows.iter_mut()
                .zip(counts)
                .for_each(|(row, &count)| *row = i64::from(count as u32) << shift);
            return Ok(Self {
                rows: Some(rows),
                total: (node.summary.weight * scale) as i64,
                unit: scale.recip(),
            });
        }
        match node.rows.weights {
            Some(weights) => Self::of_each(weights.iter().copied(), node.summary.weight, scratch),
            None => Ok(Self { rows: None, total: node.rows.len() as i64, unit: 1.0 }),
        }
    }

    /// Weights for absolute error in a lopsided node. If a row lies at the node's median and
    /// outweighs all the rows that lie elsewhere, its side has that median too. More weight would
    /// change no loss, so it is capped, which leaves the precision to the light rows.
    pub fn capped(
        NodeRows { rows, summary, .. }: NodeRows,
        scratch: &'a mut Vec<i64>,
    ) -> Result<Self> {
        let is_off = |&row: &usize| {
            rows.outputs().zip(&summary.values).any(|(output, &median)| output[row] != median)
        };
        let cap = 2.0 * Sum::of((0..rows.len()).filter(is_off).map(|row| rows.weight(row)));
        let capped = (0..rows.len()).map(|row| rows.weight(row).min(cap));
        Self::of_each(capped.clone(), Sum::of(capped), scratch)
    }

    #[inline(always)]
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
        Ok(Self { rows: Some(rows), total, unit: scale.recip() })
    }

    #[inline(always)]
    pub fn of(&self, row: usize) -> i64 {
        self.rows.map_or(1, |weights| weights[row])
    }
}

/// Weight × target for each row and output.
pub struct Moments<'a> {
    /// Rows × outputs.
    pub rows: &'a [i64],
    /// The distance, on the node's target scale, that moment ÷ weight = 1 stands for.
    pub unit: f64,
}

impl<'a> Moments<'a> {
    /// Measures each output from its origin, so that a large offset costs no precision. If they
    /// are `positive`, as Poisson's are, a moment is zero only for a target at the origin.
    #[inline]
    pub fn new(
        node: NodeRows,
        (origins, positive): (&[f64], bool),
        weights: Weights,
        scratch: &'a mut Vec<i64>,
    ) -> Result<Self> {
        let rows = memory::at_least(scratch, node.rows.len() * origins.len())?;
        let mut largest_sum = 0f64;
        for (index, (output, &origin)) in node.rows.outputs().zip(origins).enumerate() {
            let mut sum = 0.0;
            for (row, &target) in output.iter().enumerate() {
                let distance = node.summary.target_scale.measure(target, origin);
                let moment = weights.of(row) as f64 * distance;
                rows[row * origins.len() + index] = moment.to_bits() as i64;
                sum += moment.abs();
            }
            largest_sum = largest_sum.max(sum);
        }
        let scale = full_scale(largest_sum);
        for cell in &mut *rows {
            let moment = f64::from_bits(*cell as u64);
            *cell = round(moment * scale);
            *cell += i64::from(positive & (moment > 0.0) & (*cell == 0));
        }
        Ok(Self { rows, unit: scale.recip() })
    }
}
