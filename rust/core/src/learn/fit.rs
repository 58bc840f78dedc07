//! A whole fit: check, rank, grow, prune.

use super::lookahead;
use crate::Dataset;
use crate::grow::{AllGather, Job, planned_work};
use crate::index::RankedTable;
use crate::index::sample::Sample;
use crate::{Control, Error, Params, Result, Tree, memory};

/// Ranking takes about as long as growing this many levels.
const RANK_LEVELS: u64 = 6;

/// Fits a tree, on the threads of the rayon pool that the caller is in, if any.
///
/// The same rows give the same tree in any order and on any number of threads.
pub fn fit(data: &Dataset, params: &Params, control: &Control) -> Result<Tree> {
    let (sample, ranked) = prepare_all(data, params, 1, control)?;
    finish(Job::new(data, &sample, params, control)?, ranked)
}

/// Fits the tree that [`fit`] would, while holding only some of the columns.
///
/// `data.table` has the columns `features`, which rise, of `n_features` in all. Every shard must
/// get the same rows, targets and parameters, and each returns the whole tree.
pub fn fit_shard(
    data: &Dataset,
    features: &[usize],
    n_features: usize,
    params: &Params,
    peers: &AllGather,
    control: &Control,
) -> Result<Tree> {
    data.validate(params, n_features)?;
    if features.len() != data.table.shape()?.1
        || !features.is_sorted_by(|a, b| a < b)
        || features.last().is_some_and(|&last| last >= n_features)
    {
        let problem = "must number the shard's columns, in rising order".into();
        return Err(Error::Parameter { name: "features", problem });
    }
    if params.max_features.is_some_and(|count| count < n_features) {
        let problem = "is not supported across shards".into();
        return Err(Error::Parameter { name: "max_features", problem });
    }
    if params.lookahead.is_some() {
        let problem = "is not supported across shards".into();
        return Err(Error::Parameter { name: "search='lookahead'", problem });
    }
    let (sample, ranked) = prepare(data, features, params, 1, control)?;
    finish(
        Job { n_features, peers: Some(peers), ..Job::new(data, &sample, params, control)? },
        ranked,
    )
}

/// Checks and ranks a whole table, from which this many `trees` are to be grown.
pub(super) fn prepare_all(
    data: &Dataset,
    params: &Params,
    trees: usize,
    control: &Control,
) -> Result<(Sample, RankedTable)> {
    let n_features = data.table.shape()?.1;
    data.validate(params, n_features)?;
    lookahead::validate(data, params)?;
    prepare(data, &memory::collect(0..n_features)?, params, trees, control)
}

fn prepare(
    data: &Dataset,
    features: &[usize],
    params: &Params,
    trees: usize,
    control: &Control,
) -> Result<(Sample, RankedTable)> {
    let sample = Sample::new(data, control)?;
    sample.check(params.criterion)?;
    let ranking = sample.len() as u64 * RANK_LEVELS;
    control.plan(ranking);
    plan_growth(&sample, params, trees, control);
    let ranked = RankedTable::new(&data.table, features, &sample.source, params, control)?;
    control.advance(ranking);
    Ok((sample, ranked))
}

/// Announces the work of growing this many `trees`, for reports of progress.
pub(super) fn plan_growth(sample: &Sample, params: &Params, trees: usize, control: &Control) {
    let search = lookahead::planned_work(sample.len(), params);
    control.plan(trees as u64 * (planned_work(sample.len(), 0, params) + search));
}

fn finish(job: Job, ranked: RankedTable) -> Result<Tree> {
    pruned(lookahead::grow(job, ranked)?, job.params)
}

pub(super) fn pruned(tree: Tree, params: &Params) -> Result<Tree> {
    if params.ccp_alpha > 0.0 { tree.prune(params.ccp_alpha) } else { Ok(tree) }
}
