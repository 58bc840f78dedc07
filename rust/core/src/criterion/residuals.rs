//! A node's targets in single precision, from which vector code estimates and bounds gains.
//!
//! Every criterion but absolute error is a sum over *components*: the outputs, or the classes. In a
//! component, a row's *residual* is its weight times its distance from the node's mean, and a
//! side's *excess* is the sum of its residuals. Each side then gains a convex function of its
//! weight and its excess. `docs/architecture.md` derives the bounds and the slack for rounding.

use std::f32::consts::{LN_2, SQRT_2};
use std::f64::consts::LOG2_E;
use std::iter::zip;
use std::ops::{Mul, Range, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x4, u32x8};

use super::NodeRows;
use super::fixed::FULL_SCALE;
use super::summary::{ClassSum, by_output, runs};
use crate::index::sample::{Labels, OCTET, QUAD};
use crate::util::float::normalizer;
use crate::util::lanes::LANES;
use crate::{Criterion, Result, memory};

/// With more components than this, sorting a node's columns takes less time and memory.
const MOST_COMPONENTS: usize = 1_024;
/// Stands in for zero where that would be divided by.
const TINY: f32 = 1e-36;
/// The least distance from a mean that is told apart from none.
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
    /// Row by row, each padded with zeros to this `width`. The classes of one output need none.
    residuals: Vec<f32>,
    pub width: usize,
    rows: usize,
    /// Where each of several outputs' classes lie in the summary.
    places: Vec<Range<usize>>,
    pub components: Vec<Component>,
    /// For one output of classes, each present class's rows. Otherwise there are none.
    pub runs: Vec<Range<usize>>,
    /// Which of those has over half the weight, or else 0. Subtracting it from a total would round
    /// the others away.
    pub dominant: usize,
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
    pub fn row(&self, row: usize) -> &[f32] {
        &self.residuals[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn rows_from(&self, first: usize) -> &[f32] {
        &self.residuals[first * self.width..self.rows * self.width]
    }

    /// One component's residuals, from the `first` row on.
    #[inline(always)]
    pub fn of(&self, component: usize, first: usize) -> impl Iterator<Item = f32> {
        let all = &self.residuals[first * self.width + component..self.rows * self.width];
        all.iter().step_by(self.width).copied()
    }

    /// Each class that has some of these `rows`, and its run of them.
    #[inline(always)]
    pub fn runs_in(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let passed = match rows.start {
            0 => 0,
            start => self.runs.partition_point(|run| run.end <= start),
        };
        let runs = zip(passed.., &self.runs[passed..]);
        runs.map(move |(class, run)| (class, run.start.max(rows.start)..run.end.min(rows.end)))
            .take_while(|(_, run)| !run.is_empty())
    }

    /// The class of the first component or, without runs, 1.
    #[inline(always)]
    pub fn first_series(&self) -> usize {
        if self.runs.is_empty() { 1 } else { self.runs.len() - self.components.len() }
    }

    /// Computes a node's residuals. Returns false if its gains cannot be estimated.
    #[inline(always)]
    pub fn prepare<S: Simd>(
        &mut self,
        simd: S,
        node: NodeRows,
        criterion: Criterion,
    ) -> Result<bool> {
        let (outputs, classes) = (node.rows.sample.n_outputs(), node.summary.classes.len());
        let too_many = outputs.max(classes / outputs) > MOST_COMPONENTS;
        if criterion == Criterion::AbsoluteError || node.lopsided || too_many {
            return Ok(false);
        }
        self.components.clear();
        self.runs.clear();
        memory::reserve(&mut self.components, classes.max(outputs))?;
        (self.rows, self.scatter, self.dominant) = (node.rows.len(), 0.0, 0);
        self.is_deviance = matches!(criterion, Criterion::Entropy | Criterion::Poisson);
        let scale = self.take_weights(node)?;
        self.gain_unit = if criterion == Criterion::Entropy { LOG2_E } else { 1.0 } / scale;
        match &*node.rows.sample.labels {
            Labels::Classes { .. } if outputs == 1 => self.take_classes(node)?,
            Labels::Classes { .. } => self.take_outputs_of_classes(simd, node)?,
            Labels::Numbers(_) => self.take_numbers(simd, node, scale)?,
        }
        Ok(!self.components.is_empty())
    }

    /// Returns what the weights were multiplied by.
    #[inline(always)]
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

    #[inline(always)]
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
        let is_dominant = |class: &ClassSum| 2.0 * class.weight > node.summary.weight;
        (self.dominant, self.width) = (classes.iter().position(is_dominant).unwrap_or(0), 0);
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

    /// Makes room for the residuals of this many `components`. Several start as zeros.
    #[inline(always)]
    fn lay_out(&mut self, components: usize) -> Result<()> {
        self.width = match components {
            1 => 1,
            // Only more than this are ever summed in the lanes.
            ..=12 => components.next_multiple_of(QUAD),
            _ => components.next_multiple_of(LANES),
        };
        let cells = memory::at_least(&mut self.residuals, self.rows * self.width + OCTET)?;
        if self.width > 1 {
            cells.fill(0.0);
        }
        Ok(())
    }

    /// The components come in *layers*, each with one class of every output, so that a row's
    /// residuals in a layer are a few vectors. An output that has no such class gets zeros.
    #[inline(always)]
    fn take_outputs_of_classes<S: Simd>(&mut self, simd: S, node: NodeRows) -> Result<()> {
        let (classes, outputs, octets) =
            (&node.summary.classes, node.rows.sample.n_outputs(), node.rows.octets());
        let mut places = std::mem::take(&mut self.places);
        places.clear();
        memory::reserve(&mut places, outputs)?;
        places.extend(by_output(classes, self.rows));
        let most = places.iter().map(Range::len).max().unwrap_or(0);
        // The Gini gain of two classes is that of either, with residuals √2 times as large.
        let skipped = usize::from(most == 2 && !self.is_deviance);
        let (stretch, count) =
            (if skipped == 1 { SQRT_2 } else { 1.0 }, (most - skipped) * outputs);
        if count > MOST_COMPONENTS.min(8 * outputs) {
            return Ok(());
        }
        self.lay_out(count)?;
        let idle = Component {
            mean: 1.0,
            weight_per_excess: [1.0; 2],
            direction: 1.0,
            least_sum: f32::NEG_INFINITY,
        };
        memory::at_least(&mut self.components, count)?.fill(idle);
        for (layer, octet) in
            (0..most - skipped).flat_map(|layer| (0..octets).map(move |at| (layer, at)))
        {
            let (mut wanted, mut rises, mut falls) = ([0; OCTET], [0.0; OCTET], [0.0; OCTET]);
            let first = layer * outputs + OCTET * octet;
            for (lane, own) in places[OCTET * octet..].iter().take(OCTET).enumerate() {
                if own.len() > (layer + skipped).max(1) {
                    let class = &classes[own.start + layer + skipped];
                    let (mut component, scatter) = self.of_class(class, node.summary.weight);
                    self.scatter += scatter * (1 + skipped) as f64;
                    component.weight_per_excess =
                        component.weight_per_excess.map(|it| it / stretch);
                    (wanted[lane], rises[lane], falls[lane]) = (
                        class.class,
                        component.weight_per_excess[0].recip(),
                        -stretch * component.mean,
                    );
                    self.components[first + lane] = component;
                }
            }
            let (rises, falls) = (f32x8::simd_from(simd, rises), f32x8::simd_from(simd, falls));
            let (cells, width) = (&mut self.residuals[first..], self.width);
            for (row, (own, &weight)) in
                zip(node.rows.classes.chunks_exact(octets), &self.weights).enumerate()
            {
                // Adding leaves alone whatever lies under the lanes past the last output.
                let cells = &mut cells[row * width..][..OCTET];
                let own = u32x8::simd_from(simd, own[octet]).simd_eq(wanted).select(rises, falls);
                (f32x8::from_slice(simd, cells) + own * weight).store_slice(cells);
            }
        }
        (self.places, self.scatter) = (places, self.scatter * f64::from(self.weight));
        Ok(())
    }

    /// `scale` is what the weights were multiplied by.
    #[inline(always)]
    fn take_numbers<S: Simd>(&mut self, simd: S, node: NodeRows, scale: f64) -> Result<()> {
        let NodeRows { rows, summary, .. } = node;
        self.lay_out(summary.values.len())?;
        for group in rows.numbers.groups(simd) {
            let centres = group.by_output(|at| summary.values[at]);
            let (mut place, step) = (QUAD * group.index, self.width.max(QUAD));
            // Lanes past the last output stay zero.
            let outputs = if group.is_by_rows() { QUAD } else { group.outputs().len() };
            let used = f64x4::from_fn(simd, |lane| if lane < outputs { 1.0 } else { 0.0 });
            group.for_each(
                #[inline(always)]
                |_, targets, weights| {
                    let weights = (weights * scale).max(FULL_SCALE.recip()) * used;
                    let own = weights * summary.target_scale.measure(targets, centres);
                    own.narrow(own).split().0.store_slice(&mut self.residuals[place..][..QUAD]);
                    place += step;
                },
            );
        }
        if !self.is_deviance {
            self.scatter = summary.loss / self.gain_unit;
        }
        for (output, (&centre, range)) in zip(&summary.values, &summary.ranges).enumerate() {
            let reach = [
                summary.target_scale.measure(range[1], centre),
                summary.target_scale.measure(centre, range[0]),
            ];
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
                    let positive = rows.output(output).filter(|&it| it > 0.0);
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

/// What a side of this `weight` and `excess` gains. A deviance, which needs the components' `means`,
/// is up to 1% too high.
#[inline(always)]
pub fn side_gain<S: Simd>(means: Option<S::f32s>, weight: S::f32s, excess: S::f32s) -> S::f32s {
    // The compiler takes the division out of a loop over components.
    let Some(means) = means else { return excess * weight.max(TINY).recip() * excess };
    // The deviance is expected × φ(x), with φ(x) = (1 + x) ln(1 + x) - x. We write 1 + x as
    // 2ʰ × (1 + g), with g near 0, where a Padé approximant lies just above φ(g).
    let expected = (weight * means).max(TINY);
    let x = excess / expected;
    let ratio = (x + 1.0).max(1e-30);
    let sqrt_half = std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32;
    let h: S::i32s = (ratio.bitcast::<S::i32s>() - sqrt_half) >> 23;
    let power: S::f32s = ((h + 127) << 23).bitcast();
    let near_one: S::f32s = (ratio.bitcast::<S::i32s>() - (h << 23)).bitcast();
    let g = h.simd_eq(0).select(x, near_one - 1.0);
    let near = expected * power * g * g * (g + 3.0) / (g * 4.0 + 6.0);
    near + expected * (ratio * h.to_float::<S::f32s>() * LN_2 + (-power + 1.0))
}

impl Component {
    /// A class's positive residuals and the sizes of its negative ones, each summed over some rows.
    /// They follow from those rows' weights: in the class, in all but the dominant one, and in all.
    #[inline(always)]
    pub fn of_class<V: Copy + Mul<f32, Output = V> + Sub<Output = V>>(
        &self,
        is_dominant: bool,
        [own, others, all]: [V; 3],
    ) -> [V; 2] {
        let rest = if is_dominant { others } else { all - own };
        [own * self.weight_per_excess[0].recip(), rest * self.mean]
    }

    /// Whether a side surely has a sum of zero, given the share `error` that its sums may be off by.
    #[inline(always)]
    pub fn is_empty<S: Simd>(&self, weight: S::f32s, excess: S::f32s, error: f32) -> S::mask32s {
        (weight * (self.mean * (1.0 + 4.0 * error)) + excess).simd_lt(self.least_sum)
    }
}
