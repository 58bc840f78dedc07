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
mod limits;
mod loss;
mod plan;
mod rollout;
mod search;
mod starts;
mod sweep;
#[cfg(test)]
mod tests;

use std::borrow::Borrow;

use crate::grow::Job;
use crate::index::RankedTable;
use crate::{Control, Error, Lookahead, Objective, Params, Result, Tree, memory};
use alternate::Moves;
use bins::Bins;
pub(super) use limits::validate;
use loss::Loss;

/// The most sums that the histograms of one rollout may hold.
const MAX_SUMS: usize = 1 << 27;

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

/// The progress that a search of this many rows reports, in the units of a greedy fit's.
pub(super) fn planned_work(rows: usize, params: &Params) -> u64 {
    params.lookahead.map_or(0, |_| rows as u64 * 200)
}

/// The job's greedy tree or, if its parameters ask for a search, any better one that this finds.
pub(super) fn grow(job: Job, index: impl Borrow<RankedTable>) -> Result<Tree> {
    let Job { sample, params, control, .. } = job;
    let Some(Lookahead { effort, objective }) = params.lookahead else { return job.grow(index) };
    let (n_rows, budget) = (sample.len(), limits::budget(params));
    let columns = convert::columns(index.borrow(), n_rows, params, effort, control)?;
    let greedy = job.grow(index)?;
    let (bins, loss) =
        (Bins::new(columns, n_rows, control)?, convert::loss(sample, params.criterion, objective)?);
    if bins.len.saturating_mul(loss.width()).saturating_mul(2 * budget.min(n_rows)) > MAX_SUMS {
        let (bins, classes) = (bins.len, loss.n_classes.max(1));
        return Err(Error::Input(format!(
            "the look-ahead search cannot hold {bins} bins and levels for {classes} classes and \
             {budget} leaves; ask for fewer leaves, or give it fewer columns"
        )));
    }
    let rows = memory::collect(0..n_rows as u32)?;
    let (histogram, totals) = loss.histogram(&bins, &rows)?;
    let min_weight = params.min_weight_fraction_leaf * loss.weight(&totals) * (1.0 - 1e-13);
    let root = Node { rows, totals, histogram, depth: 0 };
    let max_depth = params.max_depth.unwrap_or(usize::MAX);
    // A smaller tree is so much quicker to search that it can afford more.
    let effort = effort * (16.0 / budget as f64).powi(2).clamp(1.0, 4.0);
    let search = Search { bins, loss, params, control, effort, n_rows, max_depth, min_weight };

    // More splits at each node soon stop helping, so most of the effort goes to more roots.
    let beam = effort.powf(0.75).round().max(1.0) as usize;
    let mut front = search.improve(&root, None, budget, beam, planned_work(n_rows, params))?;
    search.polish(&root, &mut front, budget, Moves::AnyColumn)?;
    search.polish(&root, &mut front, budget, Moves::Nearby)?;
    let tree = convert::tree(&search, front.best(), &job)?;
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
