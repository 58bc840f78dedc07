//! Finding the best split of a node, one column at a time.

mod candidate;
mod column;
mod draw;
mod levels;
mod random;
mod scan;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use candidate::{Candidate, Contenders, Division};
pub use column::{Cells, NodeColumn, varies};
pub use draw::{Drawn, Seed};
use pulp::Arch;

use super::criteria::{Scorer, Units, WithScorer};
use super::index::Entry;
use crate::{Control, Monotonic, Result, Splitter};

/// What makes a cut of one node legal, and how to look for one.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub splitter: Splitter,
    pub rows: usize,
    pub min_rows: usize,
    /// As a multiple of the node's weight.
    pub min_weight_share: f64,
    /// Where a constrained column's children must predict.
    pub bounds: [f64; 2],
    /// Predictions this close are equal.
    pub prediction_slack: f64,
    pub seed: Seed,
    pub block_rows: Option<usize>,
    pub keeps_all: bool,
    pub arch: Arch,
    pub control: &'a Control,
}

/// The search of one node, whatever its scorer. Threads share it.
pub trait NodeSearch: Send + Sync {
    fn units(&self) -> Units;
    fn begin(&self) -> Result<Box<dyn ColumnSearch + '_>>;
}

/// One thread's part in a [`NodeSearch`].
pub trait ColumnSearch {
    /// Tries a column that [`varies`].
    fn search(&mut self, column: NodeColumn) -> Result<()>;
    fn finish(self: Box<Self>) -> Contenders;
}

struct Shared<'a, S> {
    scorer: S,
    rules: Rules<'a>,
    /// The bits of the best positive gain that any thread has found; they order as it does.
    best_gain: AtomicU64,
}

impl<'a> WithScorer<'a> for Rules<'a> {
    type Output = Box<dyn NodeSearch + 'a>;

    fn with<S: Scorer + 'a>(self, scorer: S) -> Self::Output {
        Box::new(Shared { scorer, rules: self, best_gain: AtomicU64::new(0) })
    }
}

impl<S: Scorer> NodeSearch for Shared<'_, S> {
    fn units(&self) -> Units {
        self.scorer.units()
    }

    fn begin(&self) -> Result<Box<dyn ColumnSearch + '_>> {
        let (Self { scorer, rules, best_gain }, units) = (self, self.units());
        let found = Contenders::new(units.tolerance);
        let judge = Judge {
            scorer,
            rules,
            min_weight: (rules.min_weight_share * units.weight as f64).ceil() as i64,
            block_rows: rules.block_rows.unwrap_or_else(|| scan::block_rows::<S>(rules.rows)),
            found: if rules.keeps_all { found.keeping_all() } else { found },
            suspects: Vec::new(),
        };
        Ok(Box::new(Searcher { judge, moved: scorer.start()?, reversed: Vec::new(), best_gain }))
    }
}

/// Weighs cuts, and keeps the best.
struct Judge<'a, S> {
    scorer: &'a S,
    rules: &'a Rules<'a>,
    min_weight: i64,
    block_rows: usize,
    found: Contenders,
    /// The start and the bound of each block that the scan must return to.
    suspects: Vec<(usize, f64)>,
}

impl<S: Scorer> Judge<'_, S> {
    /// Whether both sides are large enough, with so many `rows` moved.
    #[inline(always)]
    fn has_room(&self, moved: &S::Moved, rows: usize) -> bool {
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

    /// Offers the cut after the moved `rows` of a numeric column, if it is legal.
    #[inline(always)]
    fn consider(
        &mut self,
        moved: &S::Moved,
        rows: usize,
        column: &NodeColumn,
        layout: Layout,
        division: impl FnOnce() -> Division,
    ) {
        if self.has_room(moved, rows)
            && let Some(gain) = self.scorer.gain(moved)
            && gain >= self.found.floor()
            && self.keeps_order(moved, column.info.monotonic, layout.moved_left)
        {
            self.found.offer(column.candidate(gain, division(), layout.missing_left));
        }
    }
}

/// Which child the moved rows, and the missing ones, stand for.
#[derive(Clone, Copy)]
struct Layout {
    moved_left: bool,
    missing_left: bool,
}

struct Searcher<'a, S: Scorer> {
    judge: Judge<'a, S>,
    moved: S::Moved,
    reversed: Vec<Entry>,
    best_gain: &'a AtomicU64,
}

impl<S: Scorer> ColumnSearch for Searcher<'_, S> {
    fn search(&mut self, column: NodeColumn) -> Result<()> {
        let Self { judge, moved, reversed, best_gain } = self;
        let shared = best_gain.load(Relaxed);
        if shared > 0 {
            judge.found.raise(f64::from_bits(shared));
        }
        if column.info.categorical {
            judge.search_levels(moved, &column)?;
        } else if judge.rules.splitter == Splitter::Random {
            judge.draw_threshold(moved, &column);
        } else {
            judge.rules.arch.dispatch(
                #[inline(always)]
                || judge.scan(moved, &column, reversed),
            )?;
        }
        if judge.found.best_gain() > f64::from_bits(shared) {
            best_gain.fetch_max(judge.found.best_gain().to_bits(), Relaxed);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Contenders {
        self.judge.found
    }
}
