//! A node's weights and targets as integers, scaled so that their sums just fit in 64 bits.

use super::NodeRows;
use crate::float::{Sum, normalizer};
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
    pub fn new(node: NodeRows, room: &'a mut Vec<i64>) -> Result<Self> {
        match &node.sample.weights {
            Some(weights) => Self::of_each(node, node.summary.weight, |id| weights[id], room),
            None => Ok(Self { rows: None, total: node.ids.len() as i64, unit: 1.0 }),
        }
    }

    /// Weights for absolute error in a lopsided node. A row that lies at the node's median and
    /// outweighs all the rows that do not pins its side's median there. More weight would change
    /// no loss, so it is capped, which leaves the precision to the light rows.
    pub fn capped(node: NodeRows, outputs: &[Vec<f64>], room: &'a mut Vec<i64>) -> Result<Self> {
        let ids = || node.ids.iter().map(|&id| id as usize);
        let weight = |id: usize| node.sample.weight(id as u32);
        let is_off = |&id: &usize| {
            outputs.iter().zip(&node.summary.values).any(|(output, &median)| output[id] != median)
        };
        let cap = 2.0 * Sum::of(ids().filter(is_off).map(weight));
        let capped = |id| weight(id).min(cap);
        Self::of_each(node, Sum::of(ids().map(capped)), capped, room)
    }

    #[inline(always)]
    fn of_each(
        node: NodeRows,
        total: f64,
        weight: impl Fn(usize) -> f64,
        room: &'a mut Vec<i64>,
    ) -> Result<Self> {
        let (rows, scale) = (memory::at_least(room, node.ids.len())?, full_scale(total));
        let mut total = 0;
        for (row, &id) in rows.iter_mut().zip(node.ids) {
            // However light, a row keeps some weight: no side of a cut is ever weightless.
            *row = ((weight(id as usize) * scale + 0.5) as i64).max(1);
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
    /// The distance, on the node's ruler, that moment ÷ weight = 1 stands for.
    pub unit: f64,
}

impl<'a> Moments<'a> {
    /// Measures each output from its origin, so that a large offset costs no precision. If they
    /// are `positive`, as Poisson's are, a moment is zero only for a target at the origin.
    #[inline]
    pub fn new(
        node: NodeRows,
        outputs: &[Vec<f64>],
        (origins, positive): (&[f64], bool),
        weights: Weights,
        room: &'a mut Vec<i64>,
    ) -> Result<Self> {
        let rows = memory::at_least(room, node.ids.len() * outputs.len())?;
        let mut largest_sum = 0f64;
        for (index, (output, &origin)) in outputs.iter().zip(origins).enumerate() {
            let mut sum = 0.0;
            for (row, &id) in node.ids.iter().enumerate() {
                let distance = node.summary.ruler.measure(output[id as usize], origin);
                let moment = weights.of(row) as f64 * distance;
                rows[row * outputs.len() + index] = moment.to_bits() as i64;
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
