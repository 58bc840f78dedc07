//! The screen: finding, with vector arithmetic in single precision, where a node's best cut can be.
//!
//! It takes sixteen numeric columns at once, and never picks a split. It only lists *suspects*,
//! which an exact scorer then decides between. Whatever it leaves out can neither win nor tie.

mod bounds;
mod buckets;
mod drawn;
mod histogram;
mod pairs;
mod range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, mask32x16};

use super::Rules;
use super::candidate::Precedence;
use crate::criterion::{Component, Residuals, RoundingSlack};
use crate::index::{ColumnInfo, RankedTable};
use crate::util::lanes::{Floats, LANES, Words};
use crate::{Monotonic, Result, Splitter, memory};
pub use range::varying;

/// This many rows' ranks are read at once, which fills most of the first-level cache.
const CHUNK_ROWS: usize = 384;
/// The estimate of a cut that is not allowed, or of a bucket that holds no row.
const NO_CUT: f32 = -1e30;

/// How a node's numeric columns are screened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Bound the gain in each bucket of ranks.
    Histogram,
    /// Estimate the cut after each row, by comparing all pairs of rows.
    Pairs,
    /// Estimate the one cut that the random splitter draws.
    Drawn,
    /// Draw those cuts, and pass them all to the scorer without an estimate.
    DrawnWithoutEstimate,
}

impl Method {
    /// `None` if every column must be sorted. Gets the node's `residuals` ready, if it has any.
    #[inline]
    pub fn choose(rules: &Rules, residuals: Option<&mut Residuals>) -> Result<Option<Self>> {
        let Some(residuals) = residuals else {
            return Ok((rules.splitter == Splitter::Random).then_some(Self::DrawnWithoutEstimate));
        };
        let (rows, components) = (rules.rows, residuals.components.len());
        let few_pairs = pairs::suits(rows, residuals, rules.strategy.pair_rows);
        let method = match rules.splitter {
            // The scorer counts one output's classes in one pass, where an estimate takes one each.
            Splitter::Random if components > LANES && !few_pairs && !residuals.runs.is_empty() => {
                return Ok(Some(Self::DrawnWithoutEstimate));
            }
            Splitter::Random => Self::Drawn,
            Splitter::Best if few_pairs => Self::Pairs,
            Splitter::Best => return Ok(Some(Self::Histogram)),
        };
        residuals.materialize_residuals()?;
        Ok(Some(method))
    }
}

/// Cuts of one column that may hold the best: those that follow a rank in `ranks`.
#[derive(Debug, Clone, Copy)]
pub struct Suspect {
    pub slot: u32,
    /// The least and the greatest.
    pub ranks: [u32; 2],
    pub missing_left: bool,
    /// At least the estimate of each of the cuts.
    pub bound: f32,
    /// The threshold, if it was drawn.
    pub drawn: Option<f64>,
    /// In a small node, a bit set of the rows on the first row's side, and the cut's precedence in
    /// a tie.
    partition: Option<(u32, Precedence)>,
}

/// The buffers that a thread reuses from one screen to the next.
#[derive(Default)]
pub struct ScreenScratch {
    /// The ranks of a chunk of rows.
    rows: Vec<Words>,
    sums: Vec<Floats>,
    work: Vec<Floats>,
    buckets: Vec<bounds::Bucket>,
    pub suspects: Vec<Suspect>,
    /// Columns of infinite range, in which the random splitter cannot draw without a sort.
    pub unbounded: Vec<u32>,
}

/// The screen of one node.
pub struct Screen<'a> {
    table: &'a RankedTable,
    ids: &'a [u32],
    rules: &'a Rules<'a>,
    residuals: &'a Residuals,
    method: Method,
    /// The most that a sum can be off by, as a share of its terms.
    error: f32,
    rounding_slack: RoundingSlack,
    /// No legal side weighs less.
    least_weight: f32,
    /// Whether estimates may raise `assumed`. That skips more cuts, but the estimated cut may be
    /// illegal, so [`Self::confirm`] must check it.
    provisional: bool,
    /// The square root of a gain that the best cut is assumed to reach. Cuts that gain less are
    /// skipped.
    assumed: f32,
    /// The lowest estimate that a cut with the `assumed` gain can have, allowing for rounding.
    level: f32,
}

impl<'a> Screen<'a> {
    #[inline]
    pub fn new(
        (table, ids): (&'a RankedTable, &'a [u32]),
        rules: &'a Rules<'a>,
        residuals: &'a Residuals,
        method: Method,
    ) -> Self {
        let additions = match method {
            Method::Histogram => histogram::additions(ids.len(), residuals),
            _ => ids.len().min(CHUNK_ROWS) + ids.len() / CHUNK_ROWS,
        };
        // Each term is rounded a few times before it is added, and each sum after.
        let mut error = (additions + residuals.components.len() + 12) as f32 * f32::EPSILON / 2.0;
        if method == Method::Pairs {
            error *= residuals.weight / residuals.lightest;
        }
        let least_weight = (rules.min_rows as f32 * residuals.lightest)
            .max(rules.min_weight_share as f32 * residuals.weight);
        let least_weight = least_weight * (1.0 - error);
        let (provisional, assumed, level) = (true, 0.0, 0.0);
        Self {
            table,
            ids,
            rules,
            residuals,
            method,
            error,
            rounding_slack: residuals.rounding_slack(error),
            least_weight,
            provisional,
            assumed,
            level,
        }
    }

    /// Skips, from now on, the cuts that fall short of a legal one that removes this much `loss`.
    #[inline]
    pub fn raise(&mut self, loss: f64) {
        if loss > 0.0 && self.method != Method::DrawnWithoutEstimate {
            self.assume(self.root_of(loss));
        }
    }

    #[inline(always)]
    fn root_of(&self, loss: f64) -> f32 {
        ((loss / self.residuals.gain_unit) as f32).max(0.0).sqrt()
    }

    #[inline(always)]
    fn assume(&mut self, root: f32) {
        self.assumed = if root > self.assumed { root } else { self.assumed };
        self.level = self.rounding_slack.least(self.assumed).powi(2);
    }

    /// Skips, from now on, the cuts that fall short of the best of these estimates. The bound is
    /// provisional, since that cut may turn out to be illegal.
    #[inline(always)]
    fn raise_provisional_bound<S: Simd>(&mut self, estimates: f32x16<S>) {
        if self.provisional {
            let too_high = if self.residuals.is_deviance { 0.992 } else { 1.0 };
            self.assume(
                self.rounding_slack.least(estimates.max(0.0).reduce_max().sqrt() * too_high),
            );
        }
    }

    /// Whether the suspect can still win.
    #[inline]
    pub fn admits(&self, suspect: &Suspect) -> bool {
        suspect.bound >= self.level
    }

    /// Checks the provisional bound against the `loss` that the best legal cut removes. If it was
    /// too high, it returns false, and the columns must be screened once more.
    #[inline]
    pub fn confirm(&mut self, loss: f64) -> bool {
        if !self.provisional || self.level == 0.0 || self.root_of(loss) >= self.assumed {
            return true;
        }
        (self.provisional, self.assumed, self.level) = (false, 0.0, 0.0);
        self.raise(loss);
        false
    }

    /// Lists the suspects of the `columns` in `scratch`, and tells whether any of them varies.
    pub fn run(&mut self, columns: &[&ColumnInfo], scratch: &mut ScreenScratch) -> Result<bool> {
        scratch.suspects.clear();
        scratch.unbounded.clear();
        memory::at_least(&mut scratch.rows, self.ids.len().min(CHUNK_ROWS))?;
        let (level, mut any_varies) = (self.rules.level, false);
        for batch in columns.chunks(LANES) {
            self.rules.control.check()?;
            any_varies |= match self.method {
                Method::Histogram => {
                    dispatch!(level, simd => self.histogram(simd, batch, scratch))?
                }
                Method::Pairs => dispatch!(level, simd => self.pairs(simd, batch, scratch))?,
                Method::Drawn | Method::DrawnWithoutEstimate => {
                    dispatch!(level, simd => self.drawn(simd, batch, scratch))?
                }
            };
        }
        Ok(any_varies)
    }
}

/// What makes a cut legal in each lane, as far as the screen can tell.
#[derive(Clone, Copy)]
struct Limits<S: Simd> {
    /// Infinite in the lanes that have no column.
    least_weight: f32x16<S>,
    /// The sign that the left side's excess must not have, or 0.
    forbidden: f32x16<S>,
    is_constrained: bool,
    is_deviance: bool,
    error: f32,
}

/// A side's weight, and its excess in one component.
type Side<S> = [f32x16<S>; 2];

impl<S: Simd> Limits<S> {
    #[inline(always)]
    fn new(simd: S, screen: &Screen, columns: &[&ColumnInfo]) -> Self {
        let mut forbidden = Floats::default();
        if screen.rules.constrained {
            for (sign, column) in forbidden.0.iter_mut().zip(columns) {
                *sign = match column.monotonic {
                    Monotonic::Free => 0.0,
                    Monotonic::Increasing => 1.0,
                    Monotonic::Decreasing => -1.0,
                };
            }
        }
        let [least, never] =
            [f32x16::splat(simd, screen.least_weight), f32x16::splat(simd, f32::INFINITY)];
        Self {
            least_weight: range::used(simd, columns).select(least, never),
            forbidden: forbidden.load(simd),
            is_constrained: screen.rules.constrained,
            is_deviance: screen.residuals.is_deviance,
            error: screen.error,
        }
    }

    #[inline(always)]
    fn meets_leaf_limits(&self, left: f32x16<S>, right: f32x16<S>) -> mask32x16<S> {
        left.min(right).simd_ge(self.least_weight)
    }

    /// What a cut gains in one component, or 0 if it goes against a monotonic constraint.
    #[inline(always)]
    fn gain(&self, component: &Component, left: Side<S>, right: Side<S>) -> f32x16<S> {
        let gain = component.gain(self.is_deviance, left[0], left[1])
            + component.gain(self.is_deviance, right[0], right[1]);
        if !self.is_constrained {
            return gain;
        }
        let wrong_way = (left[1] * self.forbidden * component.direction).simd_gt(0.0);
        wrong_way.select(f32x16::splat(gain.simd, 0.0), gain)
    }

    /// The estimate of a cut in one component.
    #[inline(always)]
    fn estimate(&self, component: &Component, [left, right]: [Side<S>; 2]) -> f32x16<S> {
        let gain = self.unless_empty(self.gain(component, left, right), component, [left, right]);
        self.meets_leaf_limits(left[0], right[0]).select(gain, f32x16::splat(gain.simd, NO_CUT))
    }

    /// That `gain`, unless the criterion forbids the cut.
    #[inline(always)]
    fn unless_empty(
        &self,
        gain: f32x16<S>,
        component: &Component,
        sides: [Side<S>; 2],
    ) -> f32x16<S> {
        if !self.is_deviance {
            return gain;
        }
        let [[left, left_excess], [right, right_excess]] = sides;
        let empty = component.is_empty(left, left_excess, self.error)
            | component.is_empty(right, right_excess, self.error);
        empty.select(f32x16::splat(gain.simd, NO_CUT), gain)
    }
}
