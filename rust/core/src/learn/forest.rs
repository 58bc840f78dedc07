//! Random forests (Breiman, 2001) and extremely randomised trees (Geurts et al., 2006).

use super::bootstrap::{Bootstrap, Urn};
use super::fit::{prepare_all, pruned};
use crate::data::sample::{Labels, Sample};
use crate::grow::Job;
use crate::index::RankedTable;
use crate::{Control, Dataset, Params, Result, Tree, memory, parallel};

/// Trees grow side by side while they have no more rows than this in all, of which each takes
/// some fifty bytes. Past that, threads share the trees that are under way.
const CONCURRENT_ROWS: usize = 32 << 20;

/// The outcome of [`fit_forest`].
#[derive(Debug)]
pub struct GrownForest {
    /// A tree for each seed, in their order.
    pub trees: Vec<Tree>,
    /// With a bootstrap, what repeats each tree's draws from its seed.
    pub urn: Option<Urn>,
}

/// Grows a tree for each of the `seeds`, which takes the place of [`Params::seed`].
///
/// A tree depends on its own seed and on no other, so a forest can be grown in parts. The same
/// rows give the same trees in any order and on any number of threads.
pub fn fit_forest(
    data: &Dataset,
    params: &Params,
    bootstrap: Option<Bootstrap>,
    seeds: &[u64],
    control: &Control,
) -> Result<GrownForest> {
    let (rows, columns) = data.table.shape()?;
    let (mut sample, mut ranked) = prepare_all(data, params, seeds.len(), control)?;
    let mut urn = None;
    if let Some(bootstrap) = bootstrap {
        let keys = ranked.row_keys(&memory::collect(0..columns)?, control)?;
        let drawn = urn.insert(Urn::of_rows(data, &sample.by_row(keys, rows)?)?);
        // Whole counts of classes add up without rounding, in any order.
        if bootstrap.balanced || matches!(*sample.labels, Labels::Numbers(_)) {
            (sample, ranked) = in_order_of(drawn, data, &sample, &ranked, control)?;
        }
    }
    let at_once = (CONCURRENT_ROWS / sample.len()).min(seeds.len());
    let threads = if at_once >= parallel::threads() { 1 } else { parallel::threads() };
    let grow = |seed| {
        let params = &Params { seed, ..params.clone() };
        let job = Job { threads, ..Job::new(data, &sample, params, control)? };
        let Some((bootstrap, urn)) = bootstrap.zip(urn.as_ref()) else {
            return pruned(job.grow(&ranked)?, params);
        };
        let weights =
            bootstrap.weights(&urn.counts(bootstrap.draws, seed, control)?, &data.targets)?;
        let weights = memory::collect(sample.source.iter().map(|&row| weights[row as usize]))?;
        let (mut ids, mut drawn) = (memory::filled(weights.len(), 0)?, 0);
        for (id, &weight) in weights.iter().enumerate() {
            ids[drawn] = id as u32;
            drawn += usize::from(weight > 0.0);
        }
        ids.truncate(drawn);
        pruned(Job { sample: &sample.reweighted(weights)?, ..job }.grow_on(&ranked, ids)?, params)
    };
    let trees = parallel::in_turn(memory::collect(seeds.iter().copied())?, at_once, grow)?;
    Ok(GrownForest { trees, urn })
}

/// Puts rows with equal targets in the urn's order. A draw gives them different weights, so the
/// rounding of their sums would otherwise depend on the order of the table.
fn in_order_of(
    urn: &Urn,
    data: &Dataset,
    sample: &Sample,
    ranked: &RankedTable,
    control: &Control,
) -> Result<(Sample, RankedTable)> {
    let ordered = Sample::of_rows(memory::collect(urn.order().iter().copied())?, data, control)?;
    let old_ids = sample.by_row(sample.ids()?, data.table.shape()?.0)?;
    let ids = memory::collect(ordered.source.iter().map(|&row| old_ids[row as usize]))?;
    Ok((ordered, ranked.select(&ids, control)?))
}
