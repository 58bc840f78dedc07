//! Searching for the best small tree by looking ahead.
//!
//! At each node, from the top down, several splits are each completed greedily and pruned to every
//! size (a rollout; Bertsekas, Tsitsiklis and Wu, 1997), and the search goes on in the children of
//! the best. Every tree that is met competes for its size, so the result can only improve. The
//! search runs on quantile bins. It ends by optimising each cut in turn with the others held fixed,
//! first among the bins of every column, and then among the exact thresholds of its own.
//!
//! All sums are exact and the work is counted, never timed, so the same rows give the same tree in
//! any order and on any number of threads.

mod alternate;
mod bins;
mod convert;
mod cuts;
mod loss;
mod plan;
mod rollout;
mod starts;

use std::sync::Arc;

use crate::grow::Job;
use crate::index::RankedTable;
use crate::{
    Control, Criterion, Dataset, Error, Lookahead, Monotonic, Objective, Params, Result, Splitter,
    Tree, memory, parallel,
};
use alternate::Moves;
use bins::Bins;
use loss::Loss;
use plan::{Front, Plan};

/// The search's time grows faster than its leaves, and a tree of more is not a small one.
const MAX_LEAVES: usize = 1_024;
/// The work grows with the effort, and more than this would take days.
const MAX_EFFORT: f64 = 10_000.0;
/// The most sums that the histograms of one rollout may hold.
const MAX_SUMS: usize = 1 << 27;
/// The splits that the root tries at an effort of 1. A node of a quarter of the rows tries half.
const STARTS: f64 = 32.0;
/// However small the table, each level of the tree gets about this many additions' worth of them.
const LEAST_WORK: f64 = 1e6;
/// The most passes of alternating optimisation over one tree.
const PASSES: usize = 2;

/// The rows that reach a place in the tree.
#[derive(Clone)]
struct Node {
    rows: Vec<u32>,
    totals: Vec<f64>,
    histogram: Vec<f64>,
    depth: usize,
}

/// What every step of one search shares.
struct Search<'a> {
    bins: Bins,
    loss: Loss,
    params: &'a Params,
    control: &'a Control,
    effort: f64,
    n_rows: usize,
    max_depth: usize,
    min_weight: f64,
}

/// The progress that a search of so many rows reports, in the units of a greedy fit's.
pub(super) fn planned_work(rows: usize, params: &Params) -> u64 {
    params.lookahead.map_or(0, |_| rows as u64 * 200)
}

/// The most leaves that the limits allow.
fn budget(params: &Params) -> usize {
    let by_depth = params.max_depth.map_or(usize::MAX, |depth| 1 << depth.min(31));
    by_depth.min(params.max_leaf_nodes.unwrap_or(usize::MAX))
}

/// Refuses what a search that is asked for could not obey.
pub(super) fn validate(data: &Dataset, params: &Params) -> Result<()> {
    let Some(Lookahead { effort, .. }) = params.lookahead else { return Ok(()) };
    let (outputs, columns) = (data.targets.shape().1, data.table.shape()?.1);
    let unsupported = [
        ("criterion='absolute_error'", params.criterion == Criterion::AbsoluteError),
        ("splitter='random'", params.splitter == Splitter::Random),
        ("max_features", params.max_features.is_some_and(|count| count < columns)),
        ("min_impurity_decrease", params.min_impurity_decrease > 0.0),
        ("monotonic_cst", params.monotonic.iter().any(|&it| it != Monotonic::Free)),
        ("y with several outputs", outputs > 1),
    ];
    let (name, problem) = if let Some(&(name, _)) = unsupported.iter().find(|it| it.1) {
        (name, "is not supported by the look-ahead search".into())
    } else if !(effort > 0.0 && effort <= MAX_EFFORT) {
        ("effort", format!("must be above 0 and at most {MAX_EFFORT}"))
    } else if budget(params) > MAX_LEAVES {
        let depth = MAX_LEAVES.ilog2();
        let limits =
            format!("max_leaf_nodes of at most {MAX_LEAVES}, or max_depth of at most {depth}");
        ("search='lookahead'", format!("needs {limits}"))
    } else {
        return Ok(());
    };
    Err(Error::Parameter { name, problem })
}

/// The job's greedy tree or, if its parameters ask for a search, any better one that this finds.
pub(super) fn grow(data: &Dataset, job: Job, index: RankedTable) -> Result<Tree> {
    let Job { sample, params, control, .. } = job;
    let Some(Lookahead { effort, objective }) = params.lookahead else { return job.grow(index) };
    let (n_rows, budget) = (sample.len(), budget(params));
    let columns = convert::columns(&index, n_rows, params, effort)?;
    let greedy = job.grow(index)?;
    let (bins, loss) =
        (Bins::new(columns, n_rows)?, convert::loss(sample, params.criterion, objective)?);
    if bins.len.saturating_mul(loss.width()).saturating_mul(2 * budget.min(n_rows)) > MAX_SUMS {
        return Err(Error::Input(format!(
            "the look-ahead search cannot hold {} bins and levels for {} classes and {budget} leaves; ask for fewer leaves, or use search='greedy'",
            bins.len,
            loss.n_classes.max(1),
        )));
    }
    let rows = memory::collect(0..n_rows as u32)?;
    let (histogram, totals) = loss.histogram(&bins, &rows)?;
    let min_weight = params.min_weight_fraction_leaf * loss.weight(&totals) * (1.0 - 1e-13);
    let root = Node { rows, totals, histogram, depth: 0 };
    let max_depth = params.max_depth.unwrap_or(usize::MAX);
    let search = Search { bins, loss, params, control, effort, n_rows, max_depth, min_weight };

    let beam = effort.sqrt().round().max(1.0) as usize;
    let mut front = search.improve(&root, None, budget, beam, planned_work(n_rows, params))?;
    search.polish(&root, &mut front, budget, Moves::AnyColumn)?;
    search.polish(&root, &mut front, budget, Moves::Nearby)?;
    let tree = convert::tree(&search, front.best(), data, sample)?;
    let found_less =
        training_loss(&tree, objective)? < training_loss(&greedy, objective)? * (1.0 - 1e-12);
    Ok(if found_less { tree } else { greedy })
}

/// The leaves' misclassified weight or impurity, as a share of the root's weight or impurity.
fn training_loss(tree: &Tree, objective: Objective) -> Result<f64> {
    let root = tree.stats(0);
    let labels = (objective == Objective::Error && tree.n_classes().is_some())
        .then(|| tree.predicted_classes())
        .transpose()?;
    let leaves = (0..tree.node_count()).filter(|&node| tree.children(node).is_none());
    let loss = |leaf: usize| match &labels {
        Some(labels) => 1.0 - labels[leaf].probability,
        None => tree.stats(leaf).impurity / root.impurity,
    };
    Ok(leaves.map(|leaf| tree.stats(leaf).weight / root.weight * loss(leaf)).sum())
}

impl Search<'_> {
    /// The best trees of up to `budget` leaves that the search finds for a node, the `known` one
    /// included. It goes on below the `beam` best splits, and reports so much `progress`.
    fn improve(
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
        let count = (STARTS * (self.effort * share).sqrt()).max(self.effort * least_work / work);
        let impurity = self.loss.of_leaf(&node.totals)[0];
        let mut starts = starts::varied(&cuts, impurity, count.ceil() as usize);
        let order = (budget.ilog2() as usize).min(self.max_depth - node.depth).min(3);
        if order > 1 {
            starts.extend(self.interaction(
                node,
                &cuts,
                order,
                self.effort * cells.max(least_work),
            )?);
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
    fn polish(&self, node: &Node, front: &mut Front, budget: usize, moves: Moves) -> Result<()> {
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

/// Runs `work` with the widest vector instructions that the processor has. Only what is inlined
/// into it gets them, so mark the closure `#[inline(always)]`.
#[inline(always)]
fn vectorised(work: impl FnOnce()) {
    fearless_simd::dispatch!(fearless_simd::Level::new(), _ => work());
}
