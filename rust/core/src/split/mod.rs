//! Finding the best split of a node.
//!
//! A [`screen`] finds the few places where a numeric column may hold the best cut. A
//! [`SplitEvaluator`] then scores those exactly, as it does every cut of the columns that cannot be
//! screened.

mod candidate;
mod constant;
mod draw;
mod grouping;
mod levels;
mod orderings;
mod random;
mod scan;
mod screen;
mod search;

pub use candidate::{Candidate, Contenders, Division};
pub use draw::{Drawn, Lottery, Seed};
use fearless_simd::Level;
pub use screen::{Finding, PackedSearch, Plan, SmallSplit};
pub use search::{Columns, Search, SearchScratch};

use crate::criterion::Scorer;
use crate::criterion::summary::ClassSum;
use crate::index::{ColumnInfo, Entry};
use crate::{Control, Monotonic, Splitter, Strategy};

/// What makes a cut of one node legal, and how to look for one.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub splitter: Splitter,
    pub rows: usize,
    /// Whether the node searches at most eight columns.
    pub has_few_columns: bool,
    pub min_rows: usize,
    /// As a multiple of the node's weight.
    pub min_weight_share: f64,
    /// The side that the missing values of a numeric column must take. No screen obeys it.
    pub missing_left: Option<bool>,
    /// Whether any column has a monotonic constraint.
    pub constrained: bool,
    /// The range in which both children's predictions must lie, if the column is constrained.
    pub bounds: [f64; 2],
    /// Predictions this close are equal.
    pub prediction_slack: f64,
    pub category_penalty: f64,
    /// The node's classes, if there is one output of them.
    pub classes: &'a [ClassSum],
    /// Among zero-gain splits, prefer the one that divides the weight most evenly.
    pub prefers_balance: bool,
    pub seed: Seed,
    /// What settles ties between columns, if they are drawn.
    pub lottery: Option<Lottery>,
    /// The table's value at a row of the node and a column's slot.
    pub cell: &'a (dyn Fn(usize, u32) -> f64 + Sync),
    pub strategy: &'a Strategy,
    pub level: Level,
    /// How many threads may share the node.
    pub threads: usize,
    pub control: &'a Control,
}

/// One column of one node.
#[derive(Clone, Copy)]
struct SortedColumn<'a> {
    info: &'a ColumnInfo,
    /// In order of rank.
    entries: &'a [Entry],
    /// The rank of the zeros that have no entries, if the node has any.
    zero_rank: Option<u32>,
}

/// Scores cuts exactly, and keeps the best.
struct SplitEvaluator<'a, S: Scorer> {
    scorer: &'a S,
    rules: &'a Rules<'a>,
    min_weight: i64,
    found: &'a mut Contenders,
    scratch: &'a mut scan::ScanScratch,
}

/// Which child gets the moved rows, and which gets the rows with a missing value.
#[derive(Clone, Copy)]
struct Layout {
    moved_left: bool,
    missing_left: bool,
}

impl<S: Scorer> SplitEvaluator<'_, S> {
    /// Whether both sides are large enough, with this many `rows` moved.
    #[inline(always)]
    fn meets_leaf_limits(&self, moved: &S::Moved, rows: usize) -> bool {
        let weight = self.scorer.weight(moved);
        rows.min(self.rules.rows - rows) >= self.rules.min_rows
            && weight.min(self.scorer.units().weight - weight) >= self.min_weight
    }

    #[inline(always)]
    fn keeps_order(&self, moved: &S::Moved, monotonic: Monotonic, moved_left: bool) -> bool {
        if monotonic == Monotonic::Free {
            return true;
        }
        let Some([near, far]) = self.scorer.predictions(moved) else { return true };
        let near_is_lower = (monotonic == Monotonic::Increasing) == moved_left;
        let (lower, upper) = if near_is_lower { (near, far) } else { (far, near) };
        let (bounds, slack) = (self.rules.bounds, self.rules.prediction_slack);
        bounds[0] - slack <= lower && lower <= upper + slack && upper <= bounds[1] + slack
    }

    /// Offers a legal split that has this `weight` on one side.
    #[inline(always)]
    fn offer(
        &mut self,
        column: &ColumnInfo,
        gain: f64,
        weight: i64,
        division: Division,
        missing_left: bool,
    ) {
        let mut imbalance = 0;
        if self.rules.prefers_balance && gain <= self.found.tolerance() {
            let share = weight as f64 / self.scorer.units().weight as f64;
            // Keeping nine digits hides rounding errors. The irrational offset stops a share such
            // as 1/4 from landing on a whole number, where they would decide the result.
            imbalance = ((2.0 * share - 1.0).abs() * 1e9 + std::f64::consts::FRAC_1_PI) as u32;
        }
        let (feature, span) = (column.feature, column.span());
        let ticket = self.rules.lottery.map_or(0, |lottery| lottery.ticket(feature));
        let found = Candidate { gain, imbalance, ticket, feature, span, division, missing_left };
        self.found.offer(found);
    }

    /// Offers the cut after the moved `rows` of a numeric column, if it is legal.
    #[inline(always)]
    fn consider(
        &mut self,
        moved: &S::Moved,
        rows: usize,
        column: &ColumnInfo,
        layout: Layout,
        division: Division,
    ) {
        if self.meets_leaf_limits(moved, rows)
            && let Some(gain) = self.scorer.gain(moved)
            && gain >= self.found.floor()
            && self.rules.missing_left.is_none_or(|side| side == layout.missing_left)
            && self.keeps_order(moved, column.monotonic, layout.moved_left)
        {
            self.offer(column, gain, self.scorer.weight(moved), division, layout.missing_left);
        }
    }
}
