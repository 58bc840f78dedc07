//! How firmly the rows stand behind each split of a tree.
//!
//! The rows are resampled, and each node is searched again with the splits above it held fixed.
//! A column's *support* is the share of the resamples in which it wins, as Felsenstein (1985)
//! measured that of a clade.

use std::collections::BTreeMap;

use super::bootstrap::{Draws, Urn};
use super::forest::CONCURRENT_ROWS;
use crate::grow::{Alternative, Guide, Job};
use crate::{Control, Dataset, Error, Params, Ranking, Result, Rule, Tree, memory, parallel};

/// A column that wins this share of the resamples is listed, however it does on all the rows.
const NOTABLE_SUPPORT: f64 = 0.05;
/// The share of a column's thresholds that lie beyond each end of their range.
const TAIL: f64 = 0.025;

/// What to ask of a tree's splits.
#[derive(Debug, Clone, Copy)]
pub struct Inquiry<'a> {
    /// The tree.
    pub tree: &'a Tree,
    /// For each node, whether to examine its split.
    pub nodes: &'a [bool],
    /// How often to resample the rows.
    pub resamples: usize,
    /// How many other columns to list for each node, beside those with notable support.
    pub rivals: usize,
    /// Each row's group, if rows are drawn together.
    pub groups: Option<&'a [u32]>,
}

/// How one column does in one node.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Standing {
    /// The node.
    pub node: usize,
    /// The column's best split, or `None` for the tree's own.
    pub rival: Option<Alternative>,
    /// The share of the root's impurity that the split removes, before any penalty.
    pub gain: f64,
    /// The share of the resamples in which the column wins. It is NaN if none has a winner.
    pub support: f64,
    /// The middle 95% of its thresholds in those resamples, or NaN if it has none.
    pub range: [f64; 2],
}

/// For each examined node that any row reaches, its own split and then its rivals.
pub fn split_table(
    data: &Dataset,
    ranking: &Ranking,
    params: &Params,
    Inquiry { tree, nodes, resamples, rivals, groups }: Inquiry,
    control: &Control,
) -> Result<Vec<Standing>> {
    if nodes.len() != tree.node_count() || params.max_features.is_some() {
        return Err(Error::Input("a table of splits needs every node and every column".into()));
    }
    ranking.begin(data, params, resamples + 1, control)?;
    let (sample, ranked, (rows, columns)) = (&ranking.sample, &ranking.table, ranking.shape());
    let leaves = tree.apply::<u32>(&data.table, control)?;
    let leaves = memory::collect(sample.source.iter().map(|&row| leaves[row as usize]))?;
    let guide = &Guide::new(tree, nodes, leaves)?;
    let keys = ranking.row_keys(&memory::collect(0..columns)?, control)?;
    // Every row has the same chance, and keeps its weight when it is drawn.
    let urn = Urn::new(Urn::of_rows(data, &keys, groups)?.into_order(), rows, None, groups)?;

    let at_once = (CONCURRENT_ROWS / sample.len()).min(resamples);
    let threads = if at_once >= parallel::threads() { 1 } else { parallel::threads() };
    let draws = Draws { rows: sample.len() as u32, reserves: false };
    let winners = parallel::in_turn(memory::collect(0..resamples)?, at_once, |seed| {
        let seed = seed as u64;
        let counts = urn.counts(draws, seed, control)?;
        let weight = |(&row, id): (&u32, u32)| f64::from(counts[row as usize]) * sample.weight(id);
        let weights = memory::collect(sample.source.iter().zip(0..draws.rows).map(weight))?;
        let ids = sample.ids_where(|id| weights[id] > 0.0)?;
        // Columns that tie share their support.
        let params = &Params { seed, draws_ties: true, ..params.clone() };
        let sample = &sample.reweighted(weights)?;
        Job { threads, ..Job::new(data, sample, params, control)? }.with_root(
            ranked,
            ids,
            |learner, root| {
                let threshold = |rule: Rule| match rule {
                    Rule::Threshold { threshold, .. } => threshold,
                    Rule::Levels { .. } => f64::NAN,
                };
                let winners = learner.winners(root, guide)?.into_iter();
                memory::collect(winners.map(|(node, it)| (node, it.feature, threshold(it.rule))))
            },
        )
    })?;
    let mut wins = memory::filled(nodes.len(), BTreeMap::<u32, Vec<f64>>::new())?;
    for (node, feature, threshold) in winners.into_iter().flatten() {
        wins[node].entry(feature).or_default().push(threshold);
    }
    let support = |node: usize, feature: u32| {
        let all: usize = wins[node].values().map(Vec::len).sum();
        wins[node].get(&feature).map_or(0, Vec::len) as f64 / all as f64
    };
    let standing = |node: usize, feature: u32, gain: f64, rival| {
        let range = middle(wins[node].get(&feature).cloned().unwrap_or_default());
        Standing { node, rival, gain, support: support(node, feature), range }
    };

    let notable = |node: usize| {
        wins[node].keys().copied().filter(|&it| support(node, it) >= NOTABLE_SUPPORT).collect()
    };
    let job = Job::new(data, sample, params, control)?;
    let found = job.with_root(ranked, sample.ids()?, |learner, root| {
        learner.alternatives(root, guide, rivals, notable)
    })?;
    let mut table = Vec::new();
    for (node, gain, others) in found {
        memory::reserve(&mut table, others.len() + 1)?;
        table.extend(tree.split(node).map(|own| standing(node, own.feature, gain, None)));
        let rival = |it: Alternative| standing(node, it.split.feature, it.split.gain, Some(it));
        table.extend(others.into_iter().map(rival));
    }
    table.sort_by_key(|standing| standing.node);
    Ok(table)
}

fn middle(mut thresholds: Vec<f64>) -> [f64; 2] {
    // A split of present against missing values has no threshold to speak of.
    thresholds.retain(|threshold| threshold.is_finite());
    thresholds.sort_unstable_by(f64::total_cmp);
    let skipped = (TAIL * thresholds.len() as f64) as usize;
    [thresholds.get(skipped), thresholds.iter().nth_back(skipped)]
        .map(|end| end.copied().unwrap_or(f64::NAN))
}
