//! Random forests (Breiman, 2001) and extremely randomised trees (Geurts et al., 2006).

use super::bootstrap::{Bootstrap, Urn};
use super::fit::pruned;
use super::node_size::{NodeSizes, scored_trees};
use crate::grow::Job;
use crate::index::RankedTable;
use crate::index::sample::{Labels, Sample};
use crate::{Control, Dataset, Params, Ranking, Result, Tree, memory, parallel};

/// Trees grow side by side while they have no more rows than this in all, of which each takes
/// some fifty bytes. Past that, threads share the trees that are under way.
pub(super) const CONCURRENT_ROWS: usize = 32 << 20;

/// The outcome of [`fit_forest`].
#[derive(Debug)]
pub struct GrownForest {
    /// A tree for each seed, in their order.
    pub trees: Vec<Tree>,
    /// With a bootstrap, what repeats each tree's draws from its seed.
    pub urn: Option<Urn>,
    /// The size that [`Bootstrap::chooses_node_size`] chose.
    pub min_samples_split: Option<u32>,
}

/// Grows a tree for each of the `seeds`, which takes the place of [`Params::seed`].
///
/// At a given node size, a tree depends on its own seed and on no other, so a forest can be grown
/// in parts. The same rows give the same trees in any order and on any number of threads.
///
/// Ties between columns are drawn, since a fixed rule would make the trees alike and favour the
/// first columns.
pub fn fit_forest(
    data: &Dataset,
    ranking: Ranking,
    params: &Params,
    bootstrap: Option<Bootstrap>,
    seeds: &[u64],
    control: &Control,
) -> Result<GrownForest> {
    ranking.begin(data, params, seeds.len(), control)?;
    let urn_of = |bootstrap: Bootstrap| {
        let keys = ranking.row_keys(&memory::collect(0..ranking.shape().1)?, control)?;
        Urn::of_rows(data, &keys, bootstrap.groups)
    };
    let urn = bootstrap.map(urn_of).transpose()?;
    let (mut sample, mut ranked, mut node_sizes) = (ranking.sample, ranking.table, None);
    if let Some((bootstrap, urn)) = bootstrap.zip(urn.as_ref()) {
        // Whole counts of classes add up without rounding, in any order.
        if bootstrap.balanced || urn.has_factors() || matches!(*sample.labels, Labels::Numbers(_)) {
            (sample, ranked) = in_order_of(urn, data, &sample, &ranked, control)?;
        }
        if bootstrap.chooses_node_size {
            node_sizes = Some(NodeSizes::new(data, urn.order())?);
        }
    }
    let at_once = (CONCURRENT_ROWS / sample.len()).min(seeds.len());
    let threads = if at_once >= parallel::threads() { 1 } else { parallel::threads() };
    let grow = |seed, params: &Params, node_sizes: Option<&NodeSizes>| {
        let params = &Params { seed, draws_ties: true, ..params.clone() };
        let job =
            Job { threads, keeps_moments: false, ..Job::new(data, &sample, params, control)? };
        let Some((bootstrap, urn)) = bootstrap.zip(urn.as_ref()) else {
            return pruned(job.grow(&ranked)?, params);
        };
        let counts = urn.counts(bootstrap.draws, seed, control)?;
        let weights = bootstrap.weights(urn, &counts, &data.targets)?;
        let weights = memory::collect(sample.source.iter().map(|&row| weights[row as usize]))?;
        let ids = sample.ids_where(|id| weights[id] > 0.0)?;
        let tree = Job { sample: &sample.reweighted(weights)?, ..job }.grow_on(&ranked, ids)?;
        let tree = pruned(tree, params)?;
        node_sizes.iter().try_for_each(|sizes| sizes.add(&tree, &counts, control))?;
        Ok(tree)
    };
    let grow_all = |seeds: &[u64], params: &Params, node_sizes: Option<&NodeSizes>| {
        let seeds = memory::collect(seeds.iter().copied())?;
        parallel::in_turn(seeds, at_once, |seed| grow(seed, params, node_sizes))
    };
    let Some((node_sizes, bootstrap)) = node_sizes.zip(bootstrap) else {
        let trees = grow_all(seeds, params, None)?;
        return Ok(GrownForest { trees, urn, min_samples_split: None });
    };
    let (scored, others) = seeds.split_at(scored_trees(seeds.len()));
    let mut trees = grow_all(scored, params, Some(&node_sizes))?;
    let size = node_sizes.best(seeds.len(), params.criterion, bootstrap.balanced)?;
    let sized = &Params { min_samples_split: size as usize, ..params.clone() };
    if size > 2 && (params.max_leaf_nodes.is_some() || params.ccp_alpha > 0.0) {
        // A limit on the leaves, or a price, would have been spent elsewhere in a smaller tree.
        trees = grow_all(scored, sized, None)?;
    } else if size > 2 {
        trees = parallel::map(trees, |tree| {
            control.check()?;
            tree.subtree(|node| tree.nodes().n_rows(node) < size)
        })?;
    }
    memory::reserve(&mut trees, others.len())?;
    trees.extend(grow_all(others, sized, None)?);
    Ok(GrownForest { trees, urn, min_samples_split: Some(size) })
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
    let old_ids = sample.by_row(sample.ids()?, data.table.shape()?.0, 0)?;
    let ids = memory::collect(ordered.source.iter().map(|&row| old_ids[row as usize]))?;
    Ok((ordered, ranked.select(&ids, control)?))
}
