//! Finding the best split of a node, one column at a time.

mod candidate;
mod column;
mod draw;
mod levels;
pub mod penalty;
mod random;
mod scan;
mod shortlist;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use candidate::{Candidate, Contenders, Division};
pub use column::{Cells, NodeColumn, varies};
pub use draw::{Drawn, Seed};
use pulp::Arch;

use crate::criterion::{Scorer, Units, WithScorer};
use crate::index::{Entry, Segment};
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
    pub category_penalty: f64,
    pub seed: Seed,
    pub block_rows: Option<usize>,
    pub arch: Arch,
    pub control: &'a Control,
}

/// The search of one node, whatever its scorer. Threads share it.
pub trait NodeSearch: Send + Sync {
    fn units(&self) -> Units;

    /// Tries those of the columns that are `drawn`; each of them [`varies`].
    fn search(
        &self,
        columns: &[Segment],
        cells: &Cells,
        drawn: Option<&Drawn>,
        found: &mut Contenders,
    ) -> Result<()>;
}

struct Shared<'a, S> {
    scorer: S,
    rules: Rules<'a>,
    /// The bits of the best positive gain that any thread has found.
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

    fn search(
        &self,
        columns: &[Segment],
        cells: &Cells,
        drawn: Option<&Drawn>,
        found: &mut Contenders,
    ) -> Result<()> {
        let (Self { scorer, rules, best_gain }, units) = (self, self.units());
        let mut judge = Judge {
            scorer,
            rules,
            min_weight: match rules.min_weight_share {
                0.0 => 0,
                share => (share * units.weight as f64).ceil() as i64,
            },
            block_rows: rules.block_rows.unwrap_or_else(|| scan::block_rows::<S>(rules.rows)),
            found,
            suspects: Vec::new(),
            reversed: Vec::new(),
        };
        let elsewhere = f64::from_bits(best_gain.load(Relaxed));
        if elsewhere > 0.0 {
            judge.found.raise(elsewhere);
        }
        let mut moved = scorer.start()?;
        vectorized(
            rules.arch,
            #[inline(always)]
            || judge.search_columns(&mut moved, columns, cells, drawn),
        )?;
        // Losing a race here only costs some skipping.
        if judge.found.best_gain() > f64::from_bits(best_gain.load(Relaxed)) {
            best_gain.store(judge.found.best_gain().to_bits(), Relaxed);
        }
        Ok(())
    }
}

/// Compiles `work` for each instruction set. It must be declared `FnOnce`: any other closure is
/// called through a shim that is not inlined, and so gets no vector instructions.
#[inline(always)]
fn vectorized<R>(arch: Arch, work: impl FnOnce() -> R) -> R {
    arch.dispatch(work)
}

/// Weighs cuts, and keeps the best.
struct Judge<'a, S> {
    scorer: &'a S,
    rules: &'a Rules<'a>,
    min_weight: i64,
    block_rows: usize,
    found: &'a mut Contenders,
    /// The start and the bound of each block that the scan must return to.
    suspects: Vec<(usize, f64)>,
    /// A sparse column's positive entries, from the highest.
    reversed: Vec<Entry>,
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
