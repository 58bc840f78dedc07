//! The search from the top of the tree down.

use std::sync::Arc;

use super::alternate::Moves;
use super::plan::{Front, Plan};
use super::{Node, Search, starts};
use crate::{Result, parallel};

/// The splits that the root tries at an effort of 1. A node of a quarter of the rows tries half.
const STARTS: f64 = 32.0;
/// Past this many rows a rollout waits on memory, so fewer are made, down to a third as many.
const CACHED_ROWS: f64 = 60_000.0;
/// However small the table, the rollouts at each level of the tree may take about this many
/// additions.
const LEAST_WORK: f64 = 8e6;
/// The most passes of alternating optimisation over one tree.
const PASSES: usize = 2;

impl Search<'_> {
    /// The best trees of up to `budget` leaves that the search finds for a node, the `known` one
    /// included. It goes on below the `beam` best splits, and reports so much `progress`.
    pub(super) fn improve(
        &self,
        node: &Node,
        known: Option<&Arc<Plan>>,
        budget: usize,
        beam: usize,
        progress: u64,
    ) -> Result<Front> {
        if !self.may_split(node, budget) || budget == 2 || node.depth + 1 == self.max_depth {
            self.control.advance(progress);
            let mut front = self.rollout(node, None, budget)?;
            // The known cut may be one that no scan lists.
            front.merge(&self.rollout(node, known.map(|plan| &**plan), budget)?);
            return Ok(front);
        }
        let mut starts = vec![known.cloned().unwrap_or_else(|| Plan::leaf(0.0))];
        starts.extend(self.starts(node, budget)?);
        let mut fronts = parallel::map(starts, |start| self.rollout(node, Some(&start), budget))?;
        let mut all = fronts[0].clone();
        fronts.iter().for_each(|front| all.merge(front));
        fronts.sort_by(|a, b| a.best().loss.total_cmp(&b.best().loss));
        fronts.dedup_by(|a, b| a.best().loss - b.best().loss <= self.loss.tolerance);
        fronts.truncate(beam);

        let own = progress / u64::from(budget.ilog2());
        self.control.advance(own);
        let share = (progress - own) / fronts.len() as u64;
        let fronts = parallel::map(fronts, |mut front| {
            self.descend(node, &mut front, budget, share)?;
            Ok(front)
        })?;
        fronts.iter().for_each(|front| all.merge(front));
        Ok(all)
    }

    /// The beginnings of the trees to roll out.
    fn starts(&self, node: &Node, budget: usize) -> Result<Vec<Arc<Plan>>> {
        let (cuts, share) = (self.all_cuts(node)?, node.rows.len() as f64 / self.n_rows as f64);
        let cells = node.rows.len() as f64 * (self.bins.cells_per_row() + 4.0);
        let least_work = LEAST_WORK * share;
        // A rollout sums half of the rows at each level, and sweeps four histograms for each leaf.
        let work =
            cells * f64::from(budget.ilog2()) / 2.0 + (4 * budget * node.histogram.len()) as f64;
        // Every root that is followed repeats the work below it.
        let effort = if node.depth == 0 { self.effort } else { self.effort.sqrt() };
        let starts = STARTS * (CACHED_ROWS / self.n_rows as f64).sqrt().clamp(1.0 / 3.0, 1.0);
        let count = (starts * (effort * share).sqrt()).max(effort * least_work / work);
        let impurity = self.loss.of_leaf(&node.totals)[0];
        let mut starts = starts::varied(&cuts, impurity, count.ceil() as usize)?;
        let order = (budget.ilog2() as usize).min(self.max_depth - node.depth).min(3);
        if order > 1 {
            let words = effort * cells.max(least_work / 4.0);
            starts.extend(self.interaction(node, &cuts, order, words)?);
        }
        Ok(starts)
    }

    /// Searches both children of the front's best tree. Each may take a few more leaves than it
    /// has, in case that they are worth more there than on the other side.
    fn descend(&self, node: &Node, front: &mut Front, budget: usize, progress: u64) -> Result<()> {
        let best = front.best().clone();
        let Some((cut, [left, right])) = &best.split else { return Ok(()) };
        let Some([first, second]) = self.divide(node, cut)? else {
            return Ok(());
        };
        let spare = budget - best.leaves;
        let fronts = parallel::both(true, [(first, left), (second, right)], |(child, known)| {
            let wanted = known.leaves + spare + known.leaves / 4;
            let most = 1 << (self.max_depth - child.depth).min(31);
            let share = progress / node.rows.len() as u64 * child.rows.len() as u64;
            self.improve(&child, Some(known), wanted.min(budget - 1).min(most), 1, share)
        })?;
        front.join(cut, fronts.each_ref(), budget);
        Ok(())
    }

    /// Optimises the cuts of the front's best tree and regrows it, for as long as that helps.
    pub(super) fn polish(
        &self,
        node: &Node,
        front: &mut Front,
        budget: usize,
        moves: Moves,
    ) -> Result<()> {
        for _ in 0..PASSES {
            let best = front.best().clone();
            let Some(changed) = self.alternate(&best, &node.rows, moves)? else { break };
            front.merge(&self.rollout(node, Some(&changed), budget)?);
            if Arc::ptr_eq(front.best(), &best) {
                break;
            }
        }
        Ok(())
    }
}
