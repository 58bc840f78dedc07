//! From the ranked table to the search's own terms, and from its result to an ordinary tree.

use super::Search;
use super::bins::{Column, Cut, Test};
use super::loss::Loss;
use super::plan::Plan;
use crate::criterion::penalty;
use crate::criterion::summary::Summary;
use crate::index::sample::{Labels, Sample, class_runs};
use crate::index::{MISSING, RankedTable};
use crate::util::float::midpoint;
use crate::{
    Control, Criterion, Dataset, NodeStats, Objective, Outputs, Params, Result, Rule, Split, Tree,
    TreeBuilder, TreeInfo, memory, parallel,
};

/// The bins of a numeric column, unless the table is so small that it can afford more.
const BINS: f64 = 64.0;

/// The columns that could be split on.
pub fn columns(
    index: &RankedTable,
    rows: usize,
    params: &Params,
    effort: f64,
    control: &Control,
) -> Result<Vec<Column>> {
    let max_bins = BINS.max((BINS * 1_024.0 * effort / rows as f64).min(1_024.0)) as usize;
    let ids = memory::collect(0..rows as u32)?;
    let mut sparse = index.sparse().map(|sorted| sorted.columns());
    let useful =
        index.columns.iter().map(|info| (info, sparse.as_mut().and_then(Iterator::next))).filter(
            |(info, _)| {
                info.distinct > 0
                    && !(info.categorical
                        && penalty::cancels_any_gain(
                            params.category_penalty,
                            info.distinct as usize,
                            rows,
                        ))
            },
        );
    parallel::map(useful.collect(), |(info, entries)| {
        control.check()?;
        let mut ranks = memory::filled(rows, info.zero_rank.unwrap_or(0))?;
        match entries {
            Some(entries) => entries.iter().for_each(|entry| ranks[entry.row()] = entry.rank()),
            None => index.read_column(info, &ids, &mut ranks),
        }
        Column::new(info.feature, info.categorical, ranks, info.distinct as usize, max_bins)
    })
}

pub fn loss(sample: &Sample, criterion: Criterion, objective: Objective) -> Result<Loss> {
    let ids = memory::collect(0..sample.len() as u32)?;
    let (mut classes, mut numbers) = ((0, Vec::new()), Vec::new());
    match &*sample.labels {
        Labels::Classes { run_ends, .. } => {
            classes.1 = memory::with_capacity(ids.len())?;
            for (_, run) in class_runs(run_ends, &ids) {
                classes.1.resize(classes.1.len() + run.len(), classes.0 as u32);
                classes.0 += 1;
            }
        }
        Labels::Numbers(outputs) => {
            let root = Summary::new(sample, &ids, criterion)?;
            let origin = if criterion == Criterion::Poisson { 0.0 } else { root.values[0] };
            numbers =
                memory::collect(outputs[0].iter().map(|&y| root.target_scale.measure(y, origin)))?;
        }
    }
    let weights = sample
        .weights
        .as_ref()
        .map(|_| memory::collect(ids.iter().map(|&id| sample.weight(id))))
        .transpose()?;
    Loss::new(criterion, objective, classes, numbers, weights)
}

/// Makes a tree of a plan, with the statistics and thresholds that greedy growth would record.
pub fn tree(search: &Search, plan: &Plan, data: &Dataset, sample: &Sample) -> Result<Tree> {
    let (criterion, unit) = (search.params.criterion, sample.weight_unit);
    let ids = memory::collect(0..sample.len() as u32)?;
    let root = Summary::new(sample, &ids, criterion)?;
    let share_of_root =
        |node: &Summary| node.convert(node.loss, root.target_scale.unit(), criterion) / root.loss;
    let mut builder = TreeBuilder::default();
    let mut pending = vec![(plan, ids, root.clone())];
    while let Some((plan, ids, summary)) = pending.pop() {
        let impurity = summary.impurity(1, criterion);
        let stats = NodeStats { n_rows: ids.len() as u32, weight: summary.weight * unit, impurity };
        let values = summary.values.iter().copied().filter(|_| summary.classes.is_empty());
        let Some((cut, [left, right])) = plan.split.as_ref().filter(|_| !summary.pure) else {
            builder.push_leaf(stats, values)?;
            for class in &summary.classes {
                builder.push_class(
                    class.class,
                    class.weight * unit,
                    sample.is_weighted().then_some(class.rows),
                )?;
            }
            continue;
        };
        // Missing values on their own go right, as they do in a greedy tree.
        let ranks = &search.bins.columns[cut.column].ranks;
        let present_left =
            |&id: &u32| ranks[id as usize] != MISSING && cut.goes_left(ranks[id as usize]);
        let mirrored;
        let (cut, left, right) = if ids.iter().any(present_left) {
            (cut, left, right)
        } else {
            mirrored = cut.present_against_missing();
            (&mirrored, right, left)
        };
        let [left_ids, right_ids] = search.bins.partition(cut, &ids, |id| id)?;
        let mut split = split(search, cut, (&left_ids, &right_ids), data, sample)?;
        let impurity = |ids: &[u32]| search.loss.of_leaf(&search.loss.sums(ids))[0];
        let kept = if cut.charge > 0.0 {
            let gain = impurity(&ids) - impurity(&left_ids) - impurity(&right_ids);
            1.0 - cut.charge / gain.max(cut.charge)
        } else {
            1.0
        };
        let sides = [
            Summary::new(sample, &left_ids, criterion)?,
            Summary::new(sample, &right_ids, criterion)?,
        ];
        let gain = share_of_root(&summary) - share_of_root(&sides[0]) - share_of_root(&sides[1]);
        if gain > 1e-13 * share_of_root(&summary) {
            split.gain = kept * gain.min(1.0);
        }
        builder.push_split(stats, split.as_ref(), values)?;
        let [left_summary, right_summary] = sides;
        pending.extend([(&**right, right_ids, right_summary), (&**left, left_ids, left_summary)]);
    }
    let outputs = match &*sample.labels {
        Labels::Classes { n_classes, .. } => Outputs::Classes(n_classes.clone()),
        Labels::Numbers(_) => Outputs::Numbers(1),
    };
    let (n_features, weighted) = (data.table.shape()?.1, sample.is_weighted());
    builder.finish(TreeInfo { criterion, n_features, outputs, weighted })
}

/// The split that sends the rows to these sides, without its gain.
fn split(
    search: &Search,
    cut: &Cut,
    (left, right): (&[u32], &[u32]),
    data: &Dataset,
    sample: &Sample,
) -> Result<Split> {
    let column = &search.bins.columns[cut.column];
    let rank = |id: &u32| column.ranks[*id as usize];
    // Adding zero turns -0.0, which shares a rank with 0.0, into that.
    let value = |id: u32| {
        data.table.get(sample.source[id as usize] as usize, column.feature as usize) + 0.0
    };
    let present = |ids| <[u32]>::iter(ids).copied().filter(|id| rank(id) != MISSING);
    let rule = if let Test::Levels(places, _) = &cut.test {
        let codes = |ids| {
            let mut example = memory::filled(places.len(), None)?;
            present(ids).for_each(|id| example[rank(&id) as usize] = Some(id));
            let mut codes = memory::with_capacity(example.iter().flatten().count())?;
            codes.extend(example.into_iter().flatten().map(|id| value(id) as u32));
            Ok(codes.into_boxed_slice())
        };
        Rule::Levels { left: codes(left)?, right: codes(right)? }
    } else if let (Some(below), Some(above)) =
        (present(left).max_by_key(rank), present(right).min_by_key(rank))
    {
        let (below, above) = (value(below), value(above));
        let double = matches!(data.table.stored(column.feature as usize), crate::Column::F64(_));
        Rule::Threshold { threshold: midpoint(below, above, double), below, above }
    } else {
        Rule::Threshold { threshold: f64::INFINITY, below: f64::INFINITY, above: f64::INFINITY }
    };
    let saw_missing = left.iter().chain(right).any(|id| rank(id) == MISSING);
    let missing_left = if saw_missing { cut.missing_left } else { left.len() > right.len() };
    Ok(Split { feature: column.feature, rule, missing_left, saw_missing, gain: 0.0 })
}
