//! From the ranked table to the search's own terms, and from its result to an ordinary tree.

use super::Search;
use super::bins::{Column, Cut, Test};
use super::loss::Loss;
use super::plan::Plan;
use crate::criterion::penalty;
use crate::criterion::summary::Summary;
use crate::grow::assemble::{self, Outcome, Writer};
use crate::grow::{ALL_PRESENT, Job, Unread, missing_goes_left};
use crate::index::sample::{Labels, Sample, class_runs};
use crate::index::{MISSING, RankedTable};
use crate::{Control, Criterion, Objective, Params, Result, Rule, Split, Tree, memory, parallel};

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
            None => index.ranks().read_column(info, &ids, &mut ranks),
        }
        Column::new(info.feature, info.categorical, ranks, info.distinct as usize, max_bins)
    })
}

pub fn loss(sample: &Sample, criterion: Criterion, objective: Objective) -> Result<Loss> {
    let ids = sample.ids()?;
    let (mut classes, mut numbers) = ((0, Vec::new()), Vec::new());
    match &*sample.labels {
        Labels::Classes { run_ends, .. } => {
            classes.1 = memory::with_capacity(ids.len())?;
            for (_, run) in class_runs(run_ends, &ids) {
                classes.1.resize(classes.1.len() + run.len(), classes.0 as u32);
                classes.0 += 1;
            }
        }
        Labels::Numbers(all) => {
            let root = Summary::new(sample, &ids, criterion)?;
            let origin = if criterion == Criterion::Poisson { 0.0 } else { root.values[0] };
            numbers =
                memory::collect(all.values.iter().map(|&y| root.target_scale.measure(y, origin)))?;
        }
    }
    let weights = sample
        .weights
        .as_ref()
        .map(|_| memory::collect(ids.iter().map(|&id| sample.weight(id))))
        .transpose()?;
    Loss::new(criterion, objective, classes, numbers, weights)
}

/// Makes a tree of a plan. Greedy growth's writer gives it its statistics and thresholds.
pub fn tree(search: &Search, plan: &Plan, job: &Job) -> Result<Tree> {
    let (criterion, sample) = (job.params.criterion, job.sample);
    let ids = sample.ids()?;
    let root = Summary::new(sample, &ids, criterion)?;
    let share_of_root =
        |node: &Summary| node.convert(node.loss, root.target_scale.unit(), criterion) / root.loss;
    let mut writer = Writer::default();
    let mut pending = vec![(plan, ids, root.clone())];
    while let Some((plan, ids, summary)) = pending.pop() {
        let values = summary.values.iter().copied().filter(|_| summary.classes.is_empty());
        let Some((cut, [left, right])) = plan.split.as_ref().filter(|_| !summary.pure) else {
            writer.push_summary(&summary, (ids.len(), &ids), values, Outcome::default(), job)?;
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
        let gain = if gain > 1e-13 * share_of_root(&summary) { kept * gain.min(1.0) } else { 0.0 };
        let outcome = outcome(search, cut, [&left_ids, &right_ids], gain, job)?;
        writer.push_summary(&summary, (ids.len(), &ids), values, outcome, job)?;
        let [left_summary, right_summary] = sides;
        pending.extend([(&**right, right_ids, right_summary), (&**left, left_ids, left_summary)]);
    }
    assemble::tree(vec![writer.finish(job)?], job)
}

/// The split that sends the rows to these sides. The writer reads its threshold, if it has one.
fn outcome(
    search: &Search,
    cut: &Cut,
    [left, right]: [&[u32]; 2],
    gain: f64,
    job: &Job,
) -> Result<Outcome> {
    let Column { feature, ref ranks, .. } = search.bins.columns[cut.column];
    let rank = |id: &u32| ranks[*id as usize];
    let present = |ids| <[u32]>::iter(ids).copied().filter(|id| rank(id) != MISSING);
    let (rule, unread) = if let Test::Levels(places, _) = &cut.test {
        let code =
            |id: u32| job.table.get(job.sample.source[id as usize] as usize, feature as usize);
        let codes = |ids| {
            let mut example = memory::filled(places.len(), None)?;
            present(ids).for_each(|id| example[rank(&id) as usize] = Some(id));
            let mut codes = memory::with_capacity(example.iter().flatten().count())?;
            codes.extend(example.into_iter().flatten().map(|id| code(id) as u32));
            Ok(codes.into_boxed_slice())
        };
        (Rule::Levels { left: codes(left)?, right: codes(right)? }, None)
    } else {
        let nearest = present(left).max_by_key(rank).zip(present(right).min_by_key(rank));
        (ALL_PRESENT, nearest.map(|ids| Unread { ids: ids.into(), drawn: None }))
    };
    let saw_missing = left.iter().chain(right).any(|id| rank(id) == MISSING);
    let learned = saw_missing.then_some(cut.missing_left);
    let missing_left = missing_goes_left(learned, left.len(), left.len() + right.len());
    let split = Some(Split { feature, rule, missing_left, saw_missing, given: false, gain });
    Ok(Outcome { split, unread, first_child: None })
}
