//! A node's targets in single precision, from which vector code estimates and bounds gains.
//!
//! Every criterion but absolute error is a sum over *components*: the outputs, or the classes. In a
//! component, a row's *residual* is its weight times its distance from the node's mean, and a
//! side's *excess* is the sum of its residuals. Each side then gains a convex function of its
//! weight and its excess. `docs/architecture.md` derives the bounds and the slack for rounding.

use std::f32::consts::{LN_2, SQRT_2};
use std::f64::consts::LOG2_E;
use std::iter::{once, zip};
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16};

use super::NodeRows;
use super::fixed::FULL_SCALE;
use super::summary::{ClassSum, by_output, runs};
use crate::index::sample::Labels;
use crate::util::float::normalizer;
use crate::{Criterion, Result, memory};

/// With more components than this, sorting a node's columns takes less time and memory.
const MOST_COMPONENTS: usize = 1_024;
/// Stands in for zero where that would be divided by.
const TINY: f32 = 1e-36;
/// A component whose residuals all lie below this gains too little to matter.
const NEGLIGIBLE: f64 = 1e-18;

#[derive(Debug, Clone, Copy, Default)]
pub struct Component {
    /// The node's mean, or the class's share.
    pub mean: f32,
    /// The least weight that it takes to raise the excess by 1, and to lower it by 1.
    pub weight_per_excess: [f32; 2],
    /// -1 for the first of two classes, whose share falls as the prediction rises, and else 1.
    pub direction: f32,
    /// A side must have a larger sum than this: Poisson allows no mean of zero.
    least_sum: f32,
}

#[derive(Default)]
pub struct Residuals {
    /// Each row's weight.
    weights: Vec<f32>,
    /// Components × rows. For the classes of one output, [`Self::materialize_residuals`] fills it
    /// on request.
    residuals: Vec<f32>,
    rows: usize,
    pub components: Vec<Component>,
    /// For one output of classes, each present class's rows. Otherwise there are none.
    pub runs: Vec<Range<usize>>,
    /// The weight of the lightest row, and of them all.
    pub lightest: f32,
    pub weight: f32,
    /// Whether a side gains a deviance, and not a square.
    pub is_deviance: bool,
    /// What a gain of 1 here is worth in the summary's loss.
    pub gain_unit: f64,
    /// What Pearson's statistic would be if each row were a side of its own.
    scatter: f64,
}

impl Residuals {
    #[inline(always)]
    pub fn weights(&self) -> &[f32] {
        &self.weights[..self.rows]
    }

    #[inline(always)]
    pub fn of(&self, component: usize) -> &[f32] {
        &self.residuals[component * self.rows..][..self.rows]
    }

    /// Computes a node's residuals. Returns false if its gains cannot be estimated.
    #[inline]
    pub fn prepare(&mut self, node: NodeRows, criterion: Criterion) -> Result<bool> {
        let (outputs, classes) = (node.rows.sample.n_outputs(), node.summary.classes.len());
        let too_many =
            classes.max(outputs) > MOST_COMPONENTS || outputs > 1 && classes > 8 * outputs;
        if criterion == Criterion::AbsoluteError || node.lopsided || too_many {
            return Ok(false);
        }
        self.components.clear();
        self.runs.clear();
        memory::reserve(&mut self.components, classes.max(outputs))?;
        (self.rows, self.scatter) = (node.rows.ids.len(), 0.0);
        self.is_deviance = matches!(criterion, Criterion::Entropy | Criterion::Poisson);
        let scale = self.take_weights(node)?;
        self.gain_unit = if criterion == Criterion::Entropy { LOG2_E } else { 1.0 } / scale;
        match &*node.rows.sample.labels {
            Labels::Classes { later, .. } if later.is_empty() => self.take_classes(node)?,
            Labels::Classes { .. } => self.take_outputs_of_classes(node)?,
            Labels::Numbers(_) => self.take_numbers(node)?,
        }
        Ok(!self.components.is_empty())
    }

    /// Returns what the weights were multiplied by.
    fn take_weights(&mut self, node: NodeRows) -> Result<f64> {
        let rows = memory::at_least(&mut self.weights, self.rows)?;
        let scale = normalizer(node.summary.weight);
        (self.weight, self.lightest) = ((node.summary.weight * scale) as f32, scale as f32);
        if let Some(counts) = node.rows.counts {
            rows.iter_mut()
                .zip(counts)
                .for_each(|(row, &count)| *row = count as f32 * self.lightest);
            self.lightest *= node.rows.sample.lightest as f32;
            return Ok(scale);
        }
        let Some(weights) = node.rows.weights else {
            rows.fill(self.lightest);
            return Ok(scale);
        };
        // The exact scorers give no row less weight than this either.
        let floor = FULL_SCALE.recip() as f32;
        // Positive floats sort as their bits do, and a minimum of integers vectorises.
        let mut lightest = i32::MAX;
        for (row, &weight) in rows.iter_mut().zip(weights) {
            *row = ((weight * scale) as f32).max(floor);
            lightest = lightest.min(row.to_bits() as i32);
        }
        self.lightest = f32::from_bits(lightest as u32);
        Ok(scale)
    }

    fn take_classes(&mut self, node: NodeRows) -> Result<()> {
        let classes = &node.summary.classes;
        let of_two = classes.len() == 2;
        // The Gini gain of two classes is twice that of either.
        let skipped = usize::from(of_two && !self.is_deviance);
        self.gain_unit *= (1 + skipped) as f64;
        for (index, class) in classes.iter().enumerate().skip(skipped) {
            let (component, scatter) = self.of_class(class, node.summary.weight);
            let direction = if of_two && index == 0 { -1.0 } else { 1.0 };
            self.scatter += scatter;
            self.components.push(Component { direction, ..component });
        }
        self.scatter *= f64::from(self.weight);
        memory::reserve(&mut self.runs, classes.len())?;
        self.runs.extend(runs(classes, self.rows));
        Ok(())
    }

    /// A class's component in a node of this `total` weight, and its scatter per unit of weight.
    #[inline(always)]
    fn of_class(&self, class: &ClassSum, total: f64) -> (Component, f64) {
        // Unless the node is lopsided, 1 - share keeps more digits than single precision has.
        let share = class.weight / total;
        let shares = [1.0 - share, share].map(|it| it.max(NEGLIGIBLE));
        let component = Component {
            mean: shares[1] as f32,
            weight_per_excess: shares.map(|share| share.recip() as f32),
            direction: 1.0,
            least_sum: f32::NEG_INFINITY,
        };
        (component, shares[0] * if self.is_deviance { 1.0 } else { shares[1] })
    }

    /// An output of one class gains nothing, and has no component.
    fn take_outputs_of_classes(&mut self, node: NodeRows) -> Result<()> {
        let (classes, rows) = (&node.summary.classes, self.rows);
        memory::at_least(&mut self.residuals, classes.len() * rows)?;
        let outputs = once(None).chain(node.rows.later_classes().map(Some));
        for (places, output) in zip(by_output(classes, rows), outputs) {
            let own = &classes[places];
            // The Gini gain of two classes is that of either, with residuals √2 times as large.
            let skipped = usize::from(own.len() == 1 || (own.len() == 2 && !self.is_deviance));
            let stretch = if skipped == 1 { SQRT_2 } else { 1.0 };
            for (class, run) in zip(own, runs(own, rows)).skip(skipped) {
                let (mut component, scatter) = self.of_class(class, node.summary.weight);
                self.scatter += scatter * (1 + skipped) as f64;
                let rise = stretch / component.weight_per_excess[0];
                let fall = -stretch * component.mean;
                component.weight_per_excess = component.weight_per_excess.map(|it| it / stretch);
                let residuals = &mut self.residuals[self.components.len() * rows..][..rows];
                let cells = zip(residuals, &self.weights);
                match output {
                    Some(output) => zip(cells, output).for_each(|((cell, weight), &it)| {
                        *cell = weight * if it == class.class { rise } else { fall };
                    }),
                    None => cells.enumerate().for_each(|(row, (cell, weight))| {
                        *cell = weight * if run.contains(&row) { rise } else { fall };
                    }),
                }
                self.components.push(component);
            }
        }
        self.scatter *= f64::from(self.weight);
        Ok(())
    }

    /// Writes out every row's residuals for [`Self::of`]. The classes of one output are otherwise
    /// held only as runs of rows, which is all that a histogram needs.
    pub fn materialize_residuals(&mut self) -> Result<()> {
        if self.runs.is_empty() {
            return Ok(());
        }
        let residuals = memory::at_least(&mut self.residuals, self.components.len() * self.rows)?;
        let skipped = self.runs.len().saturating_sub(self.components.len());
        for (index, component) in self.components.iter().enumerate() {
            let run = self.runs.get(skipped + index).map_or(0..0, Clone::clone);
            let (rise, fall) = (component.weight_per_excess[0].recip(), -component.mean);
            let rows = residuals[index * self.rows..][..self.rows].iter_mut().zip(&self.weights);
            for (row, (residual, weight)) in rows.enumerate() {
                *residual = weight * if run.contains(&row) { rise } else { fall };
            }
        }
        Ok(())
    }

    fn take_numbers(&mut self, node: NodeRows) -> Result<()> {
        let NodeRows { rows, summary, .. } = node;
        let residuals = memory::at_least(&mut self.residuals, summary.values.len() * self.rows)?;
        if !self.is_deviance {
            self.scatter = summary.loss / self.gain_unit;
        }
        for ((output, &centre), range) in rows.outputs().zip(&summary.values).zip(&summary.ranges) {
            let reach = [
                summary.target_scale.measure(range[1], centre),
                summary.target_scale.measure(centre, range[0]),
            ];
            if reach[0].max(reach[1]) < NEGLIGIBLE {
                continue;
            }
            let residuals = &mut residuals[self.components.len() * self.rows..][..self.rows];
            for ((residual, &target), weight) in residuals.iter_mut().zip(output).zip(&self.weights)
            {
                *residual = weight * summary.target_scale.measure(target, centre) as f32;
            }
            let mut component = Component {
                mean: summary.target_scale.measure(centre, 0.0).clamp(NEGLIGIBLE, 1e30) as f32,
                weight_per_excess: reach.map(|reach| reach.max(NEGLIGIBLE).recip() as f32),
                direction: 1.0,
                least_sum: f32::NEG_INFINITY,
            };
            if self.is_deviance {
                // A variance is at most the product of the distances to the two ends.
                self.scatter +=
                    f64::from(self.weight) * reach[0] * reach[1] / f64::from(component.mean);
                if range[0] == 0.0 {
                    let positive = output.iter().copied().filter(|&it| it > 0.0);
                    let least =
                        summary.target_scale.measure(positive.fold(range[1], f64::min), 0.0);
                    component.least_sum = least as f32 * self.lightest / 2.0;
                }
            }
            self.components.push(component);
        }
        Ok(())
    }

    /// The slack for estimates from sums that are off by at most the share `error` of their terms.
    #[inline(always)]
    pub fn rounding_slack(&self, error: f32) -> RoundingSlack {
        // A deviance is steep near a sum of zero, which magnifies the error by its logarithm.
        let factor = 1.0 - error * if self.is_deviance { 20.0 } else { 2.0 };
        // The scorers round each weight to a whole number, which changes a gain by less than this.
        let rounded =
            if self.lightest < 1e-9 { 256.0 / FULL_SCALE as f32 * self.rows as f32 } else { 0.0 };
        RoundingSlack {
            factor,
            offset: 3.0 * error * (self.scatter as f32).sqrt() + rounded.sqrt(),
        }
    }
}

/// How far apart the square roots of a cut's gain and of its estimate can be.
#[derive(Debug, Clone, Copy)]
pub struct RoundingSlack {
    factor: f32,
    offset: f32,
}

impl RoundingSlack {
    /// A lower bound on the root of a cut's gain, given that of its estimate, or the other way
    /// round.
    #[inline(always)]
    pub fn least(self, root: f32) -> f32 {
        (root * self.factor - self.offset).max(0.0)
    }
}

impl Component {
    /// What a side of this `weight` and `excess` gains. A deviance is up to 1% too high.
    #[inline(always)]
    pub fn gain<S: Simd>(
        &self,
        is_deviance: bool,
        weight: f32x16<S>,
        excess: f32x16<S>,
    ) -> f32x16<S> {
        if !is_deviance {
            return excess / weight.max(TINY) * excess;
        }
        // The deviance is expected × φ(x), with φ(x) = (1 + x) ln(1 + x) - x. We write 1 + x as
        // 2ʰ × (1 + g), with g near 0, where a Padé approximant lies just above φ(g).
        let expected = (weight * self.mean).max(TINY);
        let x = excess / expected;
        let ratio = (x + 1.0).max(1e-30);
        let sqrt_half = std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32;
        let h: i32x16<S> = (ratio.bitcast::<i32x16<S>>() - sqrt_half) >> 23;
        let power: f32x16<S> = ((h + 127) << 23).bitcast();
        let near_one: f32x16<S> = (ratio.bitcast::<i32x16<S>>() - (h << 23)).bitcast();
        let g = h.simd_eq(0).select(x, near_one - 1.0);
        let near = expected * power * g * g * (g + 3.0) / (g * 4.0 + 6.0);
        near + expected * (ratio * h.to_float::<f32x16<S>>() * LN_2 + (-power + 1.0))
    }

    /// Whether a side surely has a sum of zero, given the share `error` that its sums may be off by.
    #[inline(always)]
    pub fn is_empty<S: Simd>(
        &self,
        weight: f32x16<S>,
        excess: f32x16<S>,
        error: f32,
    ) -> mask32x16<S> {
        (weight * (self.mean * (1.0 + 4.0 * error)) + excess).simd_lt(self.least_sum)
    }
}
