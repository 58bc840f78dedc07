//! A node's weight, impurity and prediction.

use std::iter::zip;
use std::ops::{Mul, Range, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x4, u32x8};
use smallvec::SmallVec;

use super::Gathered;
use super::quads::{Group, Quads, with_quads};
use crate::index::sample::{Labels, OCTET, QUAD, Sample, class_runs};
use crate::util::float::{Sum, deviance, larger, normalizer};
use crate::util::lanes;
use crate::{Criterion, Result, memory};

/// A weight this close to a half, as a share of the total, counts as exactly half.
pub const HALF_WEIGHT_SLACK: f64 = 1e-13;
/// Below this share of a node's weight, a weight or a loss keeps too few of a sum's 60 bits.
const LOPSIDED: f64 = 1e-6;

/// Measures targets in units of the node's own spread, so that no square overflows or vanishes.
#[derive(Debug, Clone, Copy)]
pub struct TargetScale {
    /// A half where the spread itself would overflow, else 1.
    shrink: f64,
    stretch: f64,
}

impl Default for TargetScale {
    fn default() -> Self {
        Self::UNIT
    }
}

impl TargetScale {
    const UNIT: Self = Self { shrink: 1.0, stretch: 1.0 };

    #[inline(always)]
    fn spanning(ranges: &[[f64; 2]]) -> Self {
        let widest = |shrink: f64| {
            ranges.iter().map(|[low, high]| high * shrink - low * shrink).fold(0.0, larger)
        };
        let shrink = if widest(1.0).is_finite() { 1.0 } else { 0.5 };
        Self { shrink, stretch: normalizer(widest(shrink)) }
    }

    /// How far `value` lies above `origin`: between -4 and 4 for the node's own values.
    #[inline(always)]
    pub fn measure<T: Mul<f64, Output = T> + Sub<Output = T>>(self, value: T, origin: T) -> T {
        (value * self.shrink - origin * self.shrink) * self.stretch
    }

    /// The distance, in the target's own units, that [`Self::measure`] maps to 1.
    pub fn unit(self) -> f64 {
        (self.shrink * self.stretch).recip()
    }
}

/// One class in one node.
#[derive(Debug, Clone, Copy)]
pub struct ClassSum {
    pub class: u32,
    pub rows: u32,
    pub weight: f64,
}

/// The positions of each of the first output's `classes` in a node of this many `rows`.
#[inline(always)]
pub fn runs(classes: &[ClassSum], rows: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    classes.iter().map_while(move |class| {
        let start = end;
        end += class.rows as usize;
        (start < rows).then_some(start..end)
    })
}

/// The places of each output's `classes` among them all, in a node of this many `rows`.
#[inline(always)]
pub fn by_output(classes: &[ClassSum], rows: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, first) = (end, classes.get(end)?.rows as usize);
        // Most outputs have one class or two, and the processor cannot guess which.
        let is_mixed = first < rows;
        let mut counted = first + classes.get(start + 1).map_or(0, |it| it.rows as usize);
        end += 1 + usize::from(is_mixed);
        while is_mixed & (counted < rows) {
            (counted, end) = (counted + classes[end].rows as usize, end + 1);
        }
        Some(start..end)
    })
}

/// What is known of a node before any split is tried. Weights are in the sample's units.
#[derive(Clone, Default)]
pub struct Summary {
    pub weight: f64,
    /// Weight × impurity, summed over the outputs, with targets measured by `target_scale`.
    pub loss: f64,
    pub target_scale: TargetScale,
    /// Whether all rows have the same targets.
    pub pure: bool,
    /// Each output's mean or median, or the second class's probability.
    pub values: SmallVec<[f64; 2]>,
    /// Each output's least and greatest target.
    pub ranges: SmallVec<[[f64; 2]; 1]>,
    /// The classes present, rising.
    pub classes: SmallVec<[ClassSum; 2]>,
}

impl Summary {
    pub fn new(sample: &Sample, ids: &[u32], criterion: Criterion) -> Result<Self> {
        let (mut summary, mut scratch) = (Self::default(), Default::default());
        let rows = Gathered::new(sample, ids, lanes::instructions(None), &mut scratch)?;
        summary.describe(&rows, criterion).map(|()| summary)
    }

    /// Becomes the summary of other `rows`, and keeps the memory that it has.
    #[inline(always)]
    pub fn describe(&mut self, rows: &Gathered, criterion: Criterion) -> Result<()> {
        match &*rows.sample.labels {
            Labels::Classes { run_ends, .. } => {
                dispatch!(rows.level, simd => self.sum_classes(simd, rows, run_ends, criterion))
            }
            // A shortcut for leaves of one row, which are half of a fully grown tree's nodes.
            Labels::Numbers(all) if rows.len() == 1 => {
                (self.weight, self.loss, self.pure) = (rows.weight(0), 0.0, true);
                self.target_scale = TargetScale::UNIT;
                let values = memory::exactly(&mut self.values, all.outputs)?;
                zip(values, all.row(rows.ids[0])).for_each(|(value, &target)| *value = target);
                Ok(())
            }
            Labels::Numbers(_) => {
                with_quads!(rows, simd, quads => self.sum_numbers(simd, rows, quads, criterion))
            }
        }
    }

    /// Converts a `loss` of this node to one with targets measured in units of `length`.
    #[inline(always)]
    pub fn convert(&self, loss: f64, length: f64, criterion: Criterion) -> f64 {
        let ratio = self.target_scale.unit() / length;
        if criterion == Criterion::SquaredError { loss * ratio * ratio } else { loss * ratio }
    }

    #[inline(always)]
    pub fn impurity(&self, n_outputs: usize, criterion: Criterion) -> f64 {
        if self.pure {
            return 0.0;
        }
        self.convert(self.loss / self.weight / n_outputs as f64, 1.0, criterion)
    }

    /// Whether heavy rows with the same targets leave all the loss to rows that are far lighter.
    #[inline]
    pub fn is_lopsided(&self, sample: &Sample) -> bool {
        sample.lightest < LOPSIDED && self.loss < LOPSIDED * self.weight
    }

    #[inline(always)]
    fn sum_classes<S: Simd>(
        &mut self,
        simd: S,
        rows: &Gathered,
        run_ends: &[u32],
        criterion: Criterion,
    ) -> Result<()> {
        let (classes, mut end) = (&mut self.classes, 0);
        classes.clear();
        for (class, run) in class_runs(run_ends, rows.ids) {
            end += run.len();
            let weight = total_weight(rows, end - run.len()..end);
            memory::reserve_small(classes, 1)?;
            classes.push(ClassSum { class, rows: run.len() as u32, weight });
        }
        self.weight = match classes[..] {
            [only] => only.weight,
            [first, second] => first.weight + second.weight,
            _ => Sum::of(classes.iter().map(|class| class.weight)),
        };
        let second = classes.iter().take(2).find(|it| it.class == 1).map_or(0.0, |it| it.weight);
        memory::exactly(&mut self.values, 1)?[0] = second / self.weight;
        self.loss = class_loss(classes, self.weight, criterion);
        if !rows.classes.is_empty() {
            self.loss += sum_later_outputs(simd, rows, (self.weight, criterion), classes)?;
        }
        self.pure = classes.len() == rows.sample.n_outputs();
        Ok(())
    }

    #[inline(always)]
    fn sum_numbers<S: Simd>(
        &mut self,
        simd: S,
        rows: &Gathered,
        quads: Quads,
        criterion: Criterion,
    ) -> Result<()> {
        let weight = total_weight(rows, 0..rows.len());
        let ranges = memory::exactly(&mut self.ranges, quads.outputs)?;
        let values = memory::exactly(&mut self.values, quads.outputs)?;
        for group in quads.groups(simd) {
            let [low, high] = group.ranges(rows.len());
            group.outputs().for_each(|at| ranges[at] = [low[at % QUAD], high[at % QUAD]]);
        }
        (self.weight, self.loss) = (weight, 0.0);
        self.pure = ranges.iter().all(|[low, high]| low == high);
        if self.pure {
            self.target_scale = TargetScale::UNIT;
            zip(values, ranges).for_each(|(value, range)| *value = range[0]);
            return Ok(());
        }
        self.target_scale = TargetScale::spanning(ranges);
        for group in quads.groups(simd) {
            let means = mean(&group, ranges, weight);
            if criterion == Criterion::SquaredError {
                let losses = squared_loss(&group, means, weight, self.target_scale);
                for output in group.outputs() {
                    values[output] = means[output % QUAD];
                    self.loss += losses[output % QUAD];
                }
                continue;
            }
            for output in group.outputs() {
                let (centre, loss) = centre_and_loss(
                    rows,
                    output,
                    [means[output % QUAD], weight],
                    self.target_scale,
                    criterion,
                )?;
                values[output] = centre;
                self.loss += loss;
            }
        }
        Ok(())
    }
}

/// Appends the `classes` of each output after the first, and returns their loss. The node's rows
/// have this `total` weight.
#[inline(always)]
fn sum_later_outputs<S: Simd>(
    simd: S,
    rows: &Gathered,
    (total, criterion): (f64, Criterion),
    classes: &mut SmallVec<[ClassSum; 2]>,
) -> Result<f64> {
    let (outputs, len, mut loss) = (rows.sample.n_outputs(), rows.len() as u32, 0.0);
    let is_whole = rows.weights.is_none() && total <= u32::MAX.into();
    for octet in 0..rows.octets() {
        let zero = u32x8::splat(simd, 0);
        let (mut low, mut high, mut sums, mut weighted) = (!zero, zero, zero, zero);
        for (row, own) in rows.classes.chunks_exact(rows.octets()).enumerate() {
            let own = u32x8::simd_from(simd, own[octet]);
            (low, high, sums) = (low.min(own), high.max(own), sums + own);
            weighted += rows.counts.map_or(
                own,
                #[inline(always)]
                |counts| own * counts[row] as u32,
            );
        }
        // Where there are two classes, these are the rows and the weight of the second.
        let (counts, weights) = (sums - low * len, weighted - low * total as u32);
        for output in (OCTET * octet).max(1)..outputs.min(OCTET * (octet + 1)) {
            let (lane, first) = (output % OCTET, classes.len());
            if is_whole && high[lane] - low[lane] <= 1 {
                let (count, weight) = (counts[lane], f64::from(weights[lane]));
                let both = [
                    ClassSum { class: low[lane], rows: len - count, weight: total - weight },
                    ClassSum { class: high[lane], rows: count, weight },
                ];
                memory::reserve_small(classes, 2)?;
                both.into_iter().for_each(|class| classes.push(class));
                classes.truncate(first + 1 + usize::from(count > 0));
                loss += class_loss(
                    if criterion == Criterion::Gini { &both } else { &classes[first..] },
                    total,
                    criterion,
                );
            } else {
                sum_by_sorting(rows, output, classes)?;
                loss += class_loss(&classes[first..], total, criterion);
            }
        }
    }
    Ok(loss)
}

fn sum_by_sorting(
    rows: &Gathered,
    output: usize,
    classes: &mut SmallVec<[ClassSum; 2]>,
) -> Result<()> {
    let mut by_class = memory::collect(zip(rows.classes_in(output), 0..rows.len() as u32))?;
    by_class.sort_unstable();
    for run in by_class.chunk_by(|a, b| a.0 == b.0) {
        let weight = Sum::of(run.iter().map(|&(_, row)| rows.weight(row as usize)));
        memory::reserve_small(classes, 1)?;
        classes.push(ClassSum { class: run[0].0, rows: run.len() as u32, weight });
    }
    Ok(())
}

#[inline(always)]
fn total_weight(rows: &Gathered, run: Range<usize>) -> f64 {
    match (rows.counts, rows.weights) {
        // A vector loop takes longer to set up than a few rows do.
        (Some(counts), _) if run.len() <= QUAD => counts[run].iter().take(QUAD).sum::<i32>().into(),
        (Some(counts), _) => {
            counts[run].iter().map(|&count| u64::from(count as u32)).sum::<u64>() as f64
        }
        (None, Some(weights)) => Sum::of_slice(&weights[run]),
        (None, None) => run.len() as f64,
    }
}

/// Weight × impurity of one output, whose `classes` have this `total` weight.
#[inline(always)]
pub fn class_loss(classes: &[ClassSum], total: f64, criterion: Criterion) -> f64 {
    match (classes, criterion) {
        ([_], _) => 0.0,
        ([first, second], Criterion::Gini) => 2.0 * first.weight * (second.weight / total),
        _ => mixed_loss(classes, total, criterion),
    }
}

fn mixed_loss(classes: &[ClassSum], total: f64, criterion: Criterion) -> f64 {
    Sum::of(classes.iter().map(|&ClassSum { class, weight, .. }| {
        // Subtracting a dominant class from the total would round the light ones away.
        let others = if weight > 0.75 * total {
            Sum::of(classes.iter().filter(|other| other.class != class).map(|other| other.weight))
        } else {
            total - weight
        };
        match criterion {
            Criterion::Gini => weight * (others / total),
            _ => weight * (others / weight).ln_1p() * std::f64::consts::LOG2_E,
        }
    }))
}

fn median(mut rows: Vec<(f64, f64)>, total: f64) -> f64 {
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut below = Sum::default();
    for pair in rows.windows(2) {
        below.add(pair[0].1);
        let excess = below.total() / total - 0.5;
        if excess > HALF_WEIGHT_SLACK {
            return pair[0].0;
        } else if excess >= -HALF_WEIGHT_SLACK {
            return pair[0].0.midpoint(pair[1].0);
        }
    }
    rows[rows.len() - 1].0
}

/// The means of outputs whose targets lie in these `ranges`, and have this `total` weight.
#[inline(always)]
fn mean<S: Simd>(group: &Group<S>, ranges: &[[f64; 2]], total: f64) -> f64x4<S> {
    let (low, high) = (group.by_output(|at| ranges[at][0]), group.by_output(|at| ranges[at][1]));
    let scale = group.by_output(|at| normalizer(larger(ranges[at][1], -ranges[at][0])));
    let mut sums = Sum::new(f64x4::splat(low.simd, 0.0));
    group.for_each(
        #[inline(always)]
        |_, targets, weights| sums.add(targets * scale * weights),
    );
    let means = group.exact_totals(sums) / total * scale.recip();
    means.simd_le(low).select(low, means.simd_ge(high).select(high, means))
}

#[inline(always)]
fn squared_loss<S: Simd>(
    group: &Group<S>,
    means: f64x4<S>,
    total: f64,
    target_scale: TargetScale,
) -> f64x4<S> {
    let zero = f64x4::splat(means.simd, 0.0);
    let (mut squares, mut drifts) = (Sum::new(zero), zero);
    group.for_each(
        #[inline(always)]
        |_, targets, weights| {
            let errors = target_scale.measure(targets, means);
            drifts += weights * errors;
            squares.add(weights * (errors * errors));
        },
    );
    // Far from zero, the mean's own rounding would otherwise count as variance.
    let drifts = group.totals(drifts);
    (group.exact_totals(squares) - drifts * (drifts / total)).max(0.0)
}

/// What one output predicts under absolute error or Poisson, and its loss.
fn centre_and_loss(
    rows: &Gathered,
    output: usize,
    [mean, total]: [f64; 2],
    target_scale: TargetScale,
    criterion: Criterion,
) -> Result<(f64, f64)> {
    let rows = rows.output(output).enumerate().map(|(row, value)| (value, rows.weight(row)));
    if rows.clone().all(|(value, _)| value == mean) {
        return Ok((mean, 0.0));
    }
    let is_poisson = criterion == Criterion::Poisson;
    let centre = if is_poisson { mean } else { median(memory::collect(rows.clone())?, total) };
    let expected = target_scale.measure(centre, 0.0).max(f64::MIN_POSITIVE);
    let loss = Sum::of(rows.map(|(value, weight)| {
        let error = target_scale.measure(value, centre);
        let observed = target_scale.measure(value, 0.0);
        weight * if is_poisson { deviance(observed, expected, error) } else { error.abs() }
    }));
    Ok((centre, loss.max(0.0)))
}
