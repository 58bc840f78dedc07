//! The screen: finding, with vector arithmetic in single precision, where a node's best cut can be.
//!
//! It takes sixteen numeric columns at once, and never picks a split. It only lists *suspects*,
//! which an exact scorer then decides between. Whatever it leaves out can neither win nor tie.

mod bounds;
mod buckets;
mod histogram;
mod packed;
mod pairs;
mod probes;
mod range;
mod single;
mod small;
mod sorted;
mod sums;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::Rules;
use super::constant::Constants;
use crate::criterion::{Component, NodeRows, Residuals, RoundingSlack, side_gain};
use crate::index::{Buffer, ColumnInfo, Entry, NodeRanks, RankedTable};
use crate::util::lanes::{self, Floats, LANES, Words};
use crate::{Criterion, Monotonic, Result, Splitter, memory};
pub use packed::{Finding, PackedSearch, SmallSplit};
pub use range::varying;
use small::{Lister, SmallCut};

/// This many rows' ranks are read at once, which fills most of the first-level cache.
const CHUNK_ROWS: usize = 384;
/// The most rows of a large node that are read in one step, while the next ones are prefetched.
const STEP_ROWS: usize = 64;
/// This many rows are summed apart before they join the totals, which keeps the rounding small.
const RUN_ROWS: usize = 3_072;
/// This many components outweigh the sort of a column. Few columns leave the other screens' lanes
/// idle, and the second number is for those.
const SORTED_COMPONENTS: [usize; 2] = [20, 13];
/// The estimate of a cut that is not allowed, or of a bucket that holds no row.
const NO_CUT: f32 = -1e30;

/// How a node's numeric columns are screened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Method {
    /// Bound the gain in each bucket of ranks.
    Histogram,
    /// Estimate the cut after each row, by comparing all pairs of rows.
    Pairs,
    /// Estimate the one cut that the random splitter draws.
    Drawn,
    /// Estimate every cut of each sorted column, with the components in the lanes.
    Sorted,
}

/// How a node is screened.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    method: Method,
    /// Without estimates, all of a small node's cuts, or all that are drawn, go to the scorer.
    has_estimates: bool,
    residuals: &'a Residuals,
}

impl<'a> Plan<'a> {
    /// `None` if every column must be sorted and scored. Gets the node's `residuals` ready.
    #[inline(always)]
    pub fn choose(
        rules: &Rules,
        node: NodeRows,
        criterion: Criterion,
        residuals: &'a mut Residuals,
    ) -> Result<Option<Self>> {
        let forced = rules.strategy.pair_rows;
        // Two rows can be parted in one way, and three in three. Scoring those takes less time than
        // estimating, the more so with several outputs.
        let most_unestimated = if node.rows.sample.n_outputs() == 1 { 2 } else { 3 };
        let is_tiny =
            rules.rows <= forced.unwrap_or(usize::MAX).min(most_unestimated) && !node.lopsided;
        let has_estimates =
            !is_tiny && dispatch!(rules.level, simd => residuals.prepare(simd, node, criterion))?;
        let method = match rules.splitter {
            Splitter::Random => Method::Drawn,
            _ if is_tiny => Method::Pairs,
            _ if !has_estimates => return Ok(None),
            _ if residuals.width >= LANES
                && rules.strategy.buckets.is_none()
                && residuals.components.len()
                    >= SORTED_COMPONENTS[usize::from(rules.has_few_columns)] =>
            {
                Method::Sorted
            }
            _ if pairs::suits(rules, residuals) => Method::Pairs,
            _ => Method::Histogram,
        };
        Ok(Some(Self { method, has_estimates, residuals }))
    }
}

/// Cuts of one column that may hold the best: those that follow a rank in `ranks`.
#[derive(Debug, Clone, Copy)]
pub struct Suspect {
    pub slot: u32,
    /// The least and the greatest or, for a small cut, those on either side of it. If it was drawn,
    /// they are keys.
    pub ranks: [u32; 2],
    pub missing_left: bool,
    /// At least the estimate of each of the cuts.
    pub bound: f32,
    /// The threshold, if it was drawn.
    pub drawn: Option<f32>,
    pub small: Option<SmallCut>,
}

impl Suspect {
    #[inline(always)]
    fn new(column: &ColumnInfo, ranks: [u32; 2], missing_left: bool, bound: f32) -> Self {
        Self { slot: column.slot, ranks, missing_left, bound, drawn: None, small: None }
    }
}

/// The buffers that a thread reuses from one screen to the next.
#[derive(Default)]
pub struct ScreenScratch {
    /// The ranks of a chunk of rows.
    rows: Vec<Words>,
    probes: Vec<Words>,
    /// Rows and probes that share vectors.
    shared: Vec<Words>,
    parts: Vec<packed::Estimated>,
    sums: Vec<Floats>,
    work: Vec<Floats>,
    buckets: Vec<bounds::Bucket>,
    ranks: NodeRanks,
    entries: Buffer<Entry>,
    estimates: Vec<f32>,
    gains: Vec<f64>,
    pub constants: Constants,
    pub suspects: Vec<Suspect>,
    /// Columns in which the random splitter cannot draw without a sort.
    pub unscreened: Vec<u32>,
}

/// The screen of one node.
pub struct Screen<'a> {
    table: &'a RankedTable,
    ids: &'a [u32],
    rules: &'a Rules<'a>,
    residuals: &'a Residuals,
    method: Method,
    has_estimates: bool,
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
        Plan { method, has_estimates, residuals }: Plan<'a>,
    ) -> Self {
        let additions = match method {
            Method::Histogram => histogram::additions(ids.len(), residuals),
            _ => ids.len().min(RUN_ROWS) + ids.len() / RUN_ROWS,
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
            has_estimates,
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
        if loss > 0.0 && self.has_estimates {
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
    /// provisional, since that cut may turn out to be illegal. Returns the lanes that are left.
    #[inline(always)]
    fn raise_provisional_bound<S: Simd>(&mut self, estimates: S::f32s) -> u64 {
        if self.provisional && estimates.simd_gt(self.level).any_true() {
            let too_high = if self.residuals.is_deviance { 0.992 } else { 1.0 };
            self.assume(
                self.rounding_slack.least(estimates.max(0.0).reduce_max().sqrt() * too_high),
            );
        }
        estimates.simd_ge(self.level).to_bitmask()
    }

    #[inline(always)]
    fn lister(&self) -> Lister {
        let Rules { lottery, constrained, .. } = *self.rules;
        Lister { level: self.level, lottery, constrained, first: 0 }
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

    /// Lists the suspects of the `columns` in `scratch`, and tells whether any of them varies. Each
    /// method returns the lanes of a batch that do.
    pub fn run(&mut self, columns: &[&ColumnInfo], scratch: &mut ScreenScratch) -> Result<bool> {
        scratch.suspects.clear();
        scratch.unscreened.clear();
        memory::at_least(&mut scratch.rows, self.ids.len().min(CHUNK_ROWS))?;
        let (level, mut any_varies) = (self.rules.level, false);
        for batch in columns.chunks(LANES) {
            self.rules.control.check()?;
            // Threads share the rows of a histogram, which is worth more than this shortcut.
            let are_flags = self.rules.threads == 1 && batch.iter().all(|column| column.is_flag);
            let varying = match self.method {
                _ if are_flags || self.method == Method::Drawn => {
                    dispatch!(level, simd => self.single(simd, batch, scratch))?
                }
                Method::Histogram => {
                    dispatch!(level, simd => self.histogram(simd, batch, scratch))?
                }
                Method::Pairs => dispatch!(level, simd => self.pairs(simd, batch, scratch))?,
                _ => dispatch!(level, simd => self.sorted(simd, batch, scratch))?,
            };
            // Keys that are all the same may stand for values that are not.
            if scratch.unscreened.is_empty() {
                scratch.constants.note(batch, varying);
            }
            any_varies |= varying != 0;
        }
        Ok(any_varies)
    }
}

/// What makes a cut legal in each lane, as far as the screen can tell.
#[derive(Clone, Copy)]
struct Limits<S: Simd> {
    /// Infinite in the lanes that have no column.
    least_weight: S::f32s,
    /// The sign that the left side's excess must not have, or 0.
    forbidden: S::f32s,
    is_constrained: bool,
    is_deviance: bool,
    error: f32,
}

/// A side's weight, and its excess in one component.
type Side<S> = [<S as Simd>::f32s; 2];

impl<S: Simd> Limits<S> {
    #[inline(always)]
    fn new(simd: S, screen: &Screen, columns: &[&ColumnInfo]) -> Self {
        Self::of_lanes(simd, screen, columns, columns.len())
    }

    /// Columns that have no constraint may be repeated, to fill this many `lanes`.
    #[inline(always)]
    fn of_lanes(simd: S, screen: &Screen, columns: &[&ColumnInfo], lanes: usize) -> Self {
        let mut forbidden = S::f32s::splat(simd, 0.0);
        if screen.rules.constrained {
            let sign = |column: &ColumnInfo| match column.monotonic {
                Monotonic::Free => 0f32.to_bits(),
                Monotonic::Increasing => 1f32.to_bits(),
                Monotonic::Decreasing => (-1f32).to_bits(),
            };
            forbidden = Words::of_each(simd, columns, sign).bitcast();
        }
        let used = S::mask32s::from_bitmask(simd, lanes::first(lanes));
        let never = S::f32s::splat(simd, f32::INFINITY);
        Self {
            least_weight: used.select(S::f32s::splat(simd, screen.least_weight), never),
            forbidden,
            is_constrained: screen.rules.constrained,
            is_deviance: screen.residuals.is_deviance,
            error: screen.error,
        }
    }

    #[inline(always)]
    fn meets_leaf_limits(&self, left: S::f32s, right: S::f32s) -> S::mask32s {
        left.min(right).simd_ge(self.least_weight)
    }

    /// What a cut gains in one component, or 0 if it goes against a monotonic constraint.
    #[inline(always)]
    fn gain(&self, component: &Component, left: Side<S>, right: Side<S>) -> S::f32s {
        let means = self.is_deviance.then_some(S::f32s::splat(left[0].token(), component.mean));
        let gain =
            side_gain::<S>(means, left[0], left[1]) + side_gain::<S>(means, right[0], right[1]);
        if !self.is_constrained {
            return gain;
        }
        let wrong_way = (left[1] * self.forbidden * component.direction).simd_gt(0.0);
        wrong_way.select(S::f32s::splat(gain.token(), 0.0), gain)
    }

    /// That `gain`, unless the criterion forbids the cut.
    #[inline(always)]
    fn unless_empty(&self, gain: S::f32s, component: &Component, sides: [Side<S>; 2]) -> S::f32s {
        if !self.is_deviance {
            return gain;
        }
        let [[left, left_excess], [right, right_excess]] = sides;
        let empty = component.is_empty::<S>(left, left_excess, self.error)
            | component.is_empty::<S>(right, right_excess, self.error);
        empty.select(S::f32s::splat(gain.token(), NO_CUT), gain)
    }
}
