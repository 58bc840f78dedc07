//! A node's weights and targets as integers, scaled so that their sums just fit in 64 bits.

use super::NodeRows;
use crate::float::normalizer;
use crate::{Result, memory};

/// Sums come to between this and twice this, which leaves a bit for signs and one for rounding.
const FULL_SCALE: f64 = (1u64 << 60) as f64;

/// The power of two that brings `total` to full scale.
fn full_scale(total: f64) -> f64 {
    normalizer(total.max(1e-285)) * FULL_SCALE
}

#[inline(always)]
fn round(value: f64) -> i64 {
    (value + 0.5f64.copysign(value)) as i64
}

pub struct Weights {
    /// By row; `None` when all are 1.
    pub rows: Option<Vec<i64>>,
    pub total: i64,
    /// The sample's weight that counts as 1 here.
    pub unit: f64,
}

impl Weights {
    pub fn new(node: NodeRows) -> Result<Self> {
        let Some(weights) = &node.sample.weights else {
            return Ok(Self { rows: None, total: node.ids.len() as i64, unit: 1.0 });
        };
        let scale = full_scale(node.summary.weight);
        // However light, a row keeps some weight: no side of a cut is ever weightless.
        let fix = |&id: &u32| round(weights[id as usize] * scale).max(1);
        let rows = memory::collect(node.ids.iter().map(fix))?;
        Ok(Self { total: rows.iter().sum(), rows: Some(rows), unit: scale.recip() })
    }

    #[inline(always)]
    pub fn of(&self, row: usize) -> i64 {
        self.rows.as_ref().map_or(1, |weights| weights[row])
    }
}

/// Weight × target for each row and output.
pub struct Moments {
    /// Rows × outputs.
    pub rows: Vec<i64>,
    /// The distance, on the node's ruler, that moment ÷ weight = 1 stands for.
    pub unit: f64,
}

impl Moments {
    /// Measures targets from the node's prediction, so that a large offset costs no precision.
    /// Poisson's are `positive`: measured from zero, and zero only where the target is.
    pub fn new(
        node: NodeRows,
        outputs: &[Vec<f64>],
        weights: &Weights,
        positive: bool,
    ) -> Result<Self> {
        let mut exact = memory::filled(node.ids.len() * outputs.len(), 0.0)?;
        let mut largest_sum = 0f64;
        for (index, (output, &centre)) in outputs.iter().zip(&node.summary.values).enumerate() {
            let origin = if positive { 0.0 } else { centre };
            let mut sum = 0.0;
            let cells = exact[index..].iter_mut().step_by(outputs.len());
            for (row, (cell, &id)) in cells.zip(node.ids).enumerate() {
                let distance = node.summary.ruler.measure(output[id as usize], origin);
                *cell = weights.of(row) as f64 * distance;
                sum += cell.abs();
            }
            largest_sum = largest_sum.max(sum);
        }
        let scale = full_scale(largest_sum);
        let mut rows: Vec<i64> = bytemuck::cast_vec(exact);
        for cell in &mut rows {
            let moment = f64::from_bits(*cell as u64);
            *cell =
                round(moment * scale) + i64::from(positive && moment > 0.0 && moment * scale < 0.5);
        }
        Ok(Self { rows, unit: scale.recip() })
    }
}
