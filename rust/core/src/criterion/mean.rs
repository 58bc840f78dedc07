//! The scorer for criteria that need one sum: two classes, squared error and Poisson.

use super::fixed::{Moments, Weights};
use super::loss::{Halves, Loss};
use super::rough::RoughPearson;
use super::screen::{Bound, highest};
use super::{NodeRows, Scorer, Units, WithScorer};
use crate::index::Entry;
use crate::split::penalty;
use crate::{Criterion, Result, memory};

/// Covers the rounding in a bound.
const ROUNDING: f64 = 1e-12;
/// Rows of two classes that a column's ceiling counts at once.
const COUNTED_ROWS: usize = 32;

/// Each row's weight and its term of the sum.
pub trait Terms: Send + Sync {
    /// Whether the weights, and the terms, are in fixed point. If not, they count rows.
    const FIXED: [bool; 2];

    fn of(&self, row: usize) -> [i64; 2];

    /// Adds `entries` to `moved`. Returns a range that holds sum - `mean` × weight all the way.
    #[inline(always)]
    fn add(&self, moved: &mut [i64; 2], entries: &[Entry], mean: f64) -> [f64; 2] {
        let [mut weight, mut sum] = *moved;
        let mut range = [f64::INFINITY, f64::NEG_INFINITY];
        for entry in entries {
            let term = self.of(entry.row());
            (weight, sum) = (weight + term[0], sum + term[1]);
            let excess = sum as f64 - mean * weight as f64;
            range[0] = if range[0] < excess { range[0] } else { excess };
            range[1] = if range[1] > excess { range[1] } else { excess };
        }
        *moved = [weight, sum];
        range
    }

    /// The highest `bound` on the sums at a cut between `entries`. The bound must hold for a gain
    /// that is convex in the sums.
    fn highest<B: Bound>(
        &self,
        moved: [i64; 2],
        entries: &[Entry],
        bound: impl Fn([i64; 2]) -> B,
    ) -> f64;
}

/// [`Terms::highest`] where every weight is 1. Also moves the entries, but for the last.
#[inline(always)]
fn highest_by_row<B: Bound>(
    term: impl Fn(usize) -> i64,
    moved: &mut [i64; 2],
    entries: &[Entry],
    bound: &impl Fn([i64; 2]) -> B,
) -> f64 {
    let [before, mut sum] = *moved;
    let advance = |[entry]: &[Entry; 1]| {
        sum += term(entry.row());
        sum
    };
    let best = highest(
        entries,
        advance,
        #[inline(always)]
        |sum, rows| bound([before + rows, sum]),
    );
    *moved = [before + entries.len() as i64 - 1, sum];
    best
}

/// Two classes without weights. A class is a run of rows, so nothing needs looking up.
#[derive(Clone, Copy)]
struct ClassRun {
    /// The second class's first row.
    boundary: u32,
    /// All ones if the second class is the one that is counted, else zero.
    flip: u32,
}

impl ClassRun {
    /// By a sign bit, since sums of comparisons vectorise badly.
    #[inline(always)]
    fn counts(self, row: usize) -> u32 {
        ((row as u32).wrapping_sub(self.boundary) ^ self.flip) >> 31
    }

    #[inline(always)]
    fn count(self, entries: &[Entry]) -> i64 {
        let mut count = 0;
        for entry in entries {
            count += self.counts(entry.row());
        }
        i64::from(count)
    }
}

impl Terms for ClassRun {
    const FIXED: [bool; 2] = [false, false];

    #[inline(always)]
    fn of(&self, row: usize) -> [i64; 2] {
        [1, i64::from(self.counts(row))]
    }

    #[inline(always)]
    fn add(&self, moved: &mut [i64; 2], entries: &[Entry], mean: f64) -> [f64; 2] {
        let rows = entries.len() as i64;
        let counted = self.count(entries);
        let excess = moved[1] as f64 - mean * moved[0] as f64;
        *moved = [moved[0] + rows, moved[1] + counted];
        [excess - (rows - counted) as f64 * mean, excess + counted as f64 * (1.0 - mean)]
    }

    /// No order of a block's rows gains more than one class coming first. That bound is loose
    /// where a side is nearly empty, so the ends go row by row.
    #[inline(always)]
    fn highest<B: Bound>(
        &self,
        mut moved: [i64; 2],
        entries: &[Entry],
        bound: impl Fn([i64; 2]) -> B,
    ) -> f64 {
        let (end_rows, run) = (COUNTED_ROWS / 2, *self);
        let term = move |row| run.of(row)[1];
        let blocks = entries.len().saturating_sub(2 * end_rows + 1) / COUNTED_ROWS;
        if blocks == 0 {
            return highest_by_row(term, &mut moved, entries, &bound);
        }
        let (start, stop) = (end_rows, end_rows + blocks * COUNTED_ROWS);
        let head = highest_by_row(term, &mut moved, &entries[..=start], &bound);
        let [before, mut sum] = moved;
        let middle = highest(
            &entries[start..=stop],
            #[inline(always)]
            |block: &[Entry; COUNTED_ROWS]| {
                let counted = run.count(block);
                sum += counted;
                [sum - counted, sum]
            },
            #[inline(always)]
            |[earlier, sum], rows| {
                let (counted, rows) = (sum - earlier, before + rows);
                let first = bound([rows - COUNTED_ROWS as i64 + counted, sum]);
                let last = bound([rows - counted, earlier]);
                if first > last { first } else { last }
            },
        );
        moved = [before + (stop - start) as i64, sum];
        head.max(middle).max(highest_by_row(term, &mut moved, &entries[stop..], &bound))
    }
}

/// Numbers without weights.
impl Terms for Vec<i64> {
    const FIXED: [bool; 2] = [false, true];

    #[inline(always)]
    fn of(&self, row: usize) -> [i64; 2] {
        [1, self[row]]
    }

    #[inline(always)]
    fn highest<B: Bound>(
        &self,
        mut moved: [i64; 2],
        entries: &[Entry],
        bound: impl Fn([i64; 2]) -> B,
    ) -> f64 {
        let terms = &self[..];
        highest_by_row(move |row| terms[row], &mut moved, entries, &bound)
    }
}

impl Terms for Vec<[i64; 2]> {
    const FIXED: [bool; 2] = [true, true];

    #[inline(always)]
    fn of(&self, row: usize) -> [i64; 2] {
        self[row]
    }

    #[inline(always)]
    fn highest<B: Bound>(
        &self,
        mut moved: [i64; 2],
        entries: &[Entry],
        bound: impl Fn([i64; 2]) -> B,
    ) -> f64 {
        let terms = &self[..];
        let advance = |[entry]: &[Entry; 1]| {
            let term = terms[entry.row()];
            moved = [moved[0] + term[0], moved[1] + term[1]];
            moved
        };
        highest(
            entries,
            advance,
            #[inline(always)]
            |sums, _| bound(sums),
        )
    }
}

struct Mean<T> {
    terms: T,
    totals: [i64; 2],
    loss: Loss,
    units: Units,
    /// A side predicts `origin + step × sum ÷ weight`.
    origin: f64,
    step: f64,
}

pub fn of_two_classes<'a, U: WithScorer<'a>>(
    node: NodeRows,
    run_ends: &[u32],
    weights: Weights,
    criterion: Criterion,
    user: U,
) -> Result<U::Output> {
    let (first, second) = (node.summary.classes[0], node.summary.classes[1]);
    let boundary = node.ids.partition_point(|&id| id < run_ends[first.0 as usize]) as u32;
    // Counting the lighter class keeps its precision, however light it is.
    let (run, counted, origin, step) = if second.1 <= first.1 {
        (ClassRun { boundary, flip: u32::MAX }, node.ids.len() as u32 - boundary, 0.0, 1.0)
    } else {
        (ClassRun { boundary, flip: 0 }, boundary, 1.0, -1.0)
    };
    let factor = if criterion == Criterion::Gini { 2.0 } else { std::f64::consts::LOG2_E };
    let units = Units::new(weights.total, factor * weights.unit, node.summary, 0.0);
    let Some(rows) = weights.rows else {
        return Ok(user.with(Mean::new(run, counted.into(), criterion, units, origin, step)));
    };
    let terms = rows.iter().enumerate().map(|(row, &weight)| [weight, weight * run.of(row)[1]]);
    let terms = memory::collect(terms)?;
    let sum = terms.iter().map(|term| term[1]).sum();
    Ok(user.with(Mean::new(terms, sum, criterion, units, origin, step)))
}

pub fn of_numbers<'a, U: WithScorer<'a>>(
    node: NodeRows,
    outputs: &[Vec<f64>],
    weights: Weights,
    criterion: Criterion,
    user: U,
) -> Result<U::Output> {
    let poisson = criterion == Criterion::Poisson;
    let Moments { rows: moments, unit } = Moments::new(node, outputs, &weights, poisson)?;
    let gain = weights.unit * if poisson { unit } else { unit * unit };
    let units = Units::new(weights.total, gain, node.summary, 0.0);
    let origin = if poisson { 0.0 } else { node.summary.values[0] };
    let (sum, step) = (moments.iter().sum(), unit * node.summary.ruler.unit());
    let Some(rows) = weights.rows else {
        return Ok(user.with(Mean::new(moments, sum, criterion, units, origin, step)));
    };
    let terms = memory::collect(rows.into_iter().zip(moments).map(<[i64; 2]>::from))?;
    Ok(user.with(Mean::new(terms, sum, criterion, units, origin, step)))
}

impl<T> Mean<T> {
    fn new(terms: T, sum: i64, criterion: Criterion, units: Units, origin: f64, step: f64) -> Self {
        let totals = [units.weight, sum];
        Self { terms, totals, loss: Loss::new(criterion, totals), units, origin, step }
    }
}

impl<T: Terms> Scorer for Mean<T> {
    type Moved = [i64; 2];
    type Group = [i64; 2];

    const ORDER_IS_EXACT: bool = true;

    fn units(&self) -> Units {
        self.units
    }

    fn start(&self) -> Result<[i64; 2]> {
        Ok([0; 2])
    }

    #[inline(always)]
    fn clear(&self, moved: &mut [i64; 2]) {
        *moved = [0; 2];
    }

    #[inline(always)]
    fn push(&self, moved: &mut [i64; 2], row: usize) {
        self.shift(moved, &self.terms.of(row), 1);
    }

    /// The gain is convex in weight and sum, so within a box it peaks at a corner.
    #[inline(always)]
    fn add_bounded(&self, moved: &mut [i64; 2], entries: &[Entry], floor: f64) -> f64 {
        let mean = self.loss.shares[0];
        let before = Halves::new(*moved, self.totals);
        let [low, high] = self.terms.add(moved, entries, mean);
        let after = Halves::new(*moved, self.totals);
        let margin = ROUNDING * (mean.abs() * after.weights[0] + high.max(-low));
        let contrast = (high.max(-low) + margin) * self.totals[0] as f64;
        let [start, end] = [before, after].map(|halves| halves.weights[0] * halves.weights[1]);
        let bound = self.loss.curvature * contrast * contrast / start.min(end);
        if bound < floor || self.loss.is_quadratic() {
            return bound;
        }
        let mut highest = 0f64;
        for Halves { weights, .. } in [before, after] {
            for excess in [low - margin, high + margin] {
                let sums = [mean * weights[0] + excess, mean * weights[1] - excess];
                highest = highest.max(self.loss.ceiling(Halves { weights, sums }));
            }
        }
        bound.min(highest)
    }

    #[inline(always)]
    fn ceiling(&self, moved: &mut [i64; 2], entries: &[Entry]) -> f64 {
        let (loss, totals) = (self.loss, self.totals);
        if loss.is_quadratic() {
            let rough = RoughPearson::new(totals, T::FIXED);
            let highest = self.terms.highest(
                *moved,
                entries,
                #[inline(always)]
                |sums| rough.bound(sums),
            );
            loss.curvature * rough.unit() * highest
        } else {
            self.terms.highest(
                *moved,
                entries,
                #[inline(always)]
                |sums| loss.ceiling(Halves::new(sums, totals)),
            )
        }
    }

    #[inline(always)]
    fn may_reach(&self, moved: &[i64; 2], floor: f64) -> bool {
        let halves = Halves::new(*moved, self.totals);
        let contrast = halves.contrast();
        self.loss.curvature * contrast * contrast >= floor * halves.weights[0] * halves.weights[1]
            && (self.loss.is_quadratic() || self.loss.ceiling(halves) >= floor)
    }

    #[inline(always)]
    fn gain(&self, moved: &[i64; 2]) -> Option<f64> {
        self.loss.gain(Halves::new(*moved, self.totals))
    }

    #[inline(always)]
    fn weight(&self, moved: &[i64; 2]) -> i64 {
        moved[0]
    }

    #[inline(always)]
    fn predictions(&self, moved: &[i64; 2]) -> Option<[f64; 2]> {
        let Halves { weights, sums } = Halves::new(*moved, self.totals);
        Some([0, 1].map(|side| self.origin + self.step * (sums[side] / weights[side])))
    }

    fn group(&self, entries: &[Entry]) -> Result<[i64; 2]> {
        let mut group = [0; 2];
        self.add(&mut group, entries);
        Ok(group)
    }

    #[inline(always)]
    fn shift(&self, moved: &mut [i64; 2], group: &[i64; 2], sign: i64) {
        *moved = [moved[0] + sign * group[0], moved[1] + sign * group[1]];
    }

    fn chi_square(&self, moved: &[i64; 2], moved_rows: usize, rows: usize) -> f64 {
        let residual = |[weight, sum]: [i64; 2]| sum as f64 - self.loss.shares[0] * weight as f64;
        let residuals = (0..rows).map(|row| residual(self.terms.of(row)));
        penalty::chi_square(residual(*moved), moved_rows, residuals)
    }

    fn n_keys(&self) -> usize {
        1
    }

    fn keys(&self, moved: &[i64; 2], keys: &mut [f64]) {
        keys[0] = self.step.signum() * moved[1] as f64 / moved[0] as f64;
    }
}
