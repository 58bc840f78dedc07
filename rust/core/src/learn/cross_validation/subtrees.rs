//! The held-out loss of every subtree on a pruning path, at each of several shrinkages.
//!
//! As alpha rises, a node is a leaf over one unbroken stretch of the path. So each node's loss is
//! found once, and a running sum along the path gives every subtree's.

use std::ops::Range;

use super::bad_folds;
use super::held_out::{HeldOut, Routed, Scoring, Units};
use crate::util::float::{Sum, dot};
use crate::{Control, Criterion, Error, Result, Tree, memory, parallel};

/// Losses whose ratio is within this of 1 differ by rounding alone.
const TIED: f64 = 1e-12;

/// One subtree on the pruning path. Losses are weighted means over rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Subtree {
    /// The least `ccp_alpha` that gives it.
    pub alpha: f64,
    /// How many leaves it has.
    pub n_leaves: usize,
    /// The first of the shrinkages that give it the least held-out loss.
    pub shrinkage: f64,
    /// The held-out loss of the folds' trees, pruned between this alpha and the next.
    pub cv_loss: f64,
    /// The standard error of that, if the scored rows are independent.
    pub cv_loss_se: f64,
    /// The same for its excess over the best subtree's, from each row's difference between the two.
    /// For the root alone, it is at least what whole groups of rows give.
    pub cv_excess_se: f64,
}

/// A tree, and rows to score its subtrees on.
struct Trial<'a> {
    tree: &'a Tree,
    rows: Routed,
    /// For each node, the subtrees in which it is a leaf.
    leaf_in: Vec<Range<usize>>,
    n_subtrees: usize,
    control: &'a Control,
}

impl<'a> Trial<'a> {
    /// The subtrees are `tree` pruned at each of the rising `alphas`.
    fn new(tree: &'a Tree, rows: Routed, alphas: &[f64], control: &'a Control) -> Result<Self> {
        let first_at = |collapse: &f64| alphas.partition_point(|alpha| alpha < collapse);
        let mut leaf_in =
            memory::collect(tree.collapse_alphas()?.iter().map(|at| first_at(at)..alphas.len()))?;
        for (node, children) in tree.splits() {
            children.into_iter().for_each(|child| leaf_in[child].end = leaf_in[node].start);
        }
        Ok(Self { tree, rows, leaf_in, n_subtrees: alphas.len(), control })
    }

    /// Calls `each` with every node that is a leaf of one of the `wanted` subtrees, which rise,
    /// and with its rows' losses.
    fn visit(
        &self,
        shrinkage: f64,
        wanted: &[usize],
        mut each: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        let values = self.tree.with_shrinkage(shrinkage)?.node_values(None)?;
        let mut losses = memory::filled(self.rows.weights.len(), 0.0)?;
        for (node, value) in values.chunks_exact(self.tree.value_width()).enumerate() {
            let (subtrees, rows) = (&self.leaf_in[node], self.rows.runs[node].len());
            let first = wanted.get(wanted.partition_point(|&at| at < subtrees.start));
            if rows > 0 && first.is_some_and(|first| subtrees.contains(first)) {
                self.control.check()?;
                self.rows.losses(self.rows.runs[node].clone(), value, &mut losses[..rows]);
                each(node, &losses[..rows]);
            }
        }
        Ok(())
    }

    /// For each of the `wanted` subtrees, the sum over its leaves of what `sums` makes of their
    /// run of rows and those rows' losses.
    fn totals<const N: usize>(
        &self,
        shrinkage: f64,
        wanted: &[usize],
        sums: impl Fn(Range<usize>, &[f64]) -> [f64; N],
    ) -> Result<Vec<[f64; N]>> {
        let mut changes = memory::filled(self.n_subtrees + 1, [Sum::default(); N])?;
        self.visit(shrinkage, wanted, |node, losses| {
            let Range { start, end } = self.leaf_in[node];
            for (index, sum) in sums(self.rows.runs[node].clone(), losses).into_iter().enumerate() {
                changes[start][index].add(sum);
                changes[end][index].add(-sum);
            }
        })?;
        for at in 1..changes.len() {
            let before = changes[at - 1];
            changes[at].iter_mut().zip(before).for_each(|(sum, before)| sum.absorb(before));
        }
        memory::collect(wanted.iter().map(|&at| changes[at].map(Sum::total)))
    }

    /// The total of weight × loss in each of the `wanted` subtrees.
    fn losses(&self, shrinkage: f64, wanted: &[usize]) -> Result<Vec<[f64; 1]>> {
        self.totals(shrinkage, wanted, |run, losses| [dot(&self.rows.weights[run], losses)])
    }

    /// Each row's loss in one subtree.
    fn row_losses(&self, shrinkage: f64, subtree: usize) -> Result<Vec<f64>> {
        let mut all = memory::filled(self.rows.weights.len(), 0.0)?;
        self.visit(shrinkage, &[subtree], |node, losses| {
            all[self.rows.runs[node].clone()].copy_from_slice(losses);
        })?;
        Ok(all)
    }

    /// The sums of weight² × x and weight² × x² in each of the `wanted` subtrees, where x is first
    /// a row's loss, and then its excess over the row's `reference` loss.
    fn moments(
        &self,
        shrinkage: f64,
        wanted: &[usize],
        reference: &[f64],
    ) -> Result<Vec<[f64; 4]>> {
        self.totals(shrinkage, wanted, |run, losses| {
            let rows = self.rows.weights[run.clone()].iter().zip(losses).zip(&reference[run]);
            rows.fold([0.0; 4], |sums, ((weight, loss), reference)| {
                let (loss, excess) = (weight * loss, weight * (loss - reference));
                let terms = [weight * loss, loss * loss, weight * excess, excess * excess];
                std::array::from_fn(|index| sums[index] + terms[index])
            })
        })
    }
}

/// Adds up, subtree by subtree, what `work` gives for each trial and its number.
fn over_trials<const N: usize>(
    trials: &[Trial],
    work: impl Fn(usize, &Trial) -> Result<Vec<[f64; N]>> + Sync,
) -> Result<Vec<[f64; N]>> {
    let parts = parallel::map(trials.iter().enumerate().collect(), |(at, trial)| work(at, trial))?;
    let total = |at: usize, index: usize| Sum::of(parts.iter().map(|part| part[at][index]));
    memory::collect((0..parts[0].len()).map(|at| std::array::from_fn(|index| total(at, index))))
}

/// Scores each subtree on the pruning path of the `whole` table's tree, as in Breiman et al.
/// (1984): by the held-out loss of the `folds`' trees, pruned at the geometric mean of the
/// subtree's alpha and the next one.
pub fn score_subtrees(
    whole: &Tree,
    folds: &[(&Tree, &HeldOut)],
    scoring: Scoring,
    shrinkages: &[f64],
    control: &Control,
) -> Result<Vec<Subtree>> {
    if shrinkages.is_empty() {
        return Err(Error::Parameter { name: "shrinkage", problem: "has no values".into() });
    }
    let units = units(whole, folds, scoring)?;
    // The trees keep these for the steps below, which could not share out the work.
    let trees = folds.iter().map(|(tree, _)| *tree).chain([whole]).collect();
    parallel::map(trees, |tree| tree.collapse_shares().and(tree.router()).map(drop))?;
    let path = whole.pruning_path()?;
    let alphas = memory::collect(path.iter().map(|entry| entry.alpha))?;
    let between = memory::collect(alphas.iter().enumerate().map(|(index, alpha)| {
        alphas.get(index + 1).map_or(f64::MAX, |next| alpha.sqrt() * next.sqrt())
    }))?;
    let trials = parallel::map(folds.to_vec(), |(tree, rows)| {
        Trial::new(tree, Routed::new(tree, rows, scoring, units, control)?, &between, control)
    })?;
    let weights = || trials.iter().flat_map(|trial| trial.rows.weights.iter().copied());
    let (weight, squared_weight) = (Sum::of(weights()), Sum::of(weights().map(|w| w * w)));
    if weight == 0.0 {
        return Err(bad_folds("holds out no row of positive weight".into()));
    }

    let mut subtrees = memory::collect(path.iter().map(|entry| Subtree {
        alpha: entry.alpha,
        n_leaves: entry.n_leaves,
        shrinkage: shrinkages[0],
        cv_loss: f64::INFINITY,
        cv_loss_se: f64::NAN,
        cv_excess_se: f64::NAN,
    }))?;
    let all = memory::collect(0..path.len())?;
    let totals = parallel::map(shrinkages.to_vec(), |shrinkage| {
        over_trials(&trials, |_, trial| trial.losses(shrinkage, &all))
    })?;
    for (&shrinkage, totals) in shrinkages.iter().zip(totals) {
        for (subtree, [total]) in subtrees.iter_mut().zip(totals) {
            if total / weight < subtree.cv_loss * (1.0 - TIED) {
                (subtree.shrinkage, subtree.cv_loss) = (shrinkage, (total / weight).max(0.0));
            }
        }
    }
    let least = subtrees.iter().map(|subtree| subtree.cv_loss).fold(f64::INFINITY, f64::min);
    let best = subtrees.iter().rposition(|at| at.cv_loss <= least * (1.0 + TIED)).unwrap_or(0);
    let reference = parallel::map(trials.iter().collect(), |trial| {
        trial.row_losses(subtrees[best].shrinkage, best)
    })?;

    let standard_error = |mean: f64, sums: &[f64]| {
        let scatter = sums[1] - 2.0 * mean * sums[0] + mean * mean * squared_weight;
        scatter.max(0.0).sqrt() / weight * units.loss
    };
    let moments = parallel::map(shrinkages.to_vec(), |shrinkage| {
        let mut wanted = all.clone();
        wanted.retain(|&at| subtrees[at].shrinkage.total_cmp(&shrinkage).is_eq());
        let of_trial = |at: usize, trial: &Trial| trial.moments(shrinkage, &wanted, &reference[at]);
        let moments = if wanted.is_empty() { Vec::new() } else { over_trials(&trials, of_trial)? };
        Ok(wanted.into_iter().zip(moments))
    })?;
    for (at, sums) in moments.into_iter().flatten() {
        let subtree = &mut subtrees[at];
        subtree.cv_loss_se = standard_error(subtree.cv_loss, &sums[..2]);
        subtree.cv_excess_se = standard_error(subtree.cv_loss - least, &sums[2..]);
    }
    if let Some(root) = subtrees.last_mut() {
        let excess = root.cv_loss - least;
        let error = error_over_groups(&trials, &reference, (root.shrinkage, excess))?;
        root.cv_excess_se = root.cv_excess_se.max(error / weight * units.loss);
    }
    subtrees.iter_mut().for_each(|subtree| subtree.cv_loss *= units.loss);
    Ok(subtrees)
}

/// The cluster-robust standard error (Liang and Zeger, 1986) of the root's total excess over the
/// rows' `reference` losses, given its shrinkage and its mean excess. It is 0 without groups.
fn error_over_groups(
    trials: &[Trial],
    reference: &[Vec<f64>],
    (shrinkage, mean): (f64, f64),
) -> Result<f64> {
    let mut deviations = Vec::new();
    for (trial, reference) in trials.iter().zip(reference) {
        let Some(groups) = &trial.rows.groups else { continue };
        let losses = trial.row_losses(shrinkage, trial.n_subtrees - 1)?;
        memory::reserve(&mut deviations, groups.len())?;
        deviations.extend(groups.iter().zip(&trial.rows.weights).enumerate().map(
            |(row, (&group, weight))| (group, weight * (losses[row] - reference[row] - mean)),
        ));
    }
    deviations.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (mut scatter, mut groups) = (Sum::default(), 0f64);
    for group in deviations.chunk_by(|a, b| a.0 == b.0) {
        scatter.add(group.iter().map(|(_, deviation)| deviation).sum::<f64>().powi(2));
        groups += 1.0;
    }
    Ok((scatter.total() * groups / (groups - 1.0).max(1.0)).sqrt())
}

/// The loss of each subtree on a pruning path on the rows that the tree was grown on. Each subtree
/// has its entry of the rising `alphas`, and of the `shrinkages`.
pub fn training_losses(
    whole: &Tree,
    training: &HeldOut,
    scoring: Scoring,
    (alphas, shrinkages): (&[f64], &[f64]),
    control: &Control,
) -> Result<Vec<f64>> {
    if alphas.len() != shrinkages.len() || !alphas.is_sorted() {
        return Err(Error::Input("the alphas must rise, and each needs a shrinkage".into()));
    }
    let units = units(whole, &[(whole, training)], scoring)?;
    let rows = Routed::new(whole, training, scoring, units, control)?;
    let weight = Sum::of(rows.weights.iter().copied());
    let trial = Trial::new(whole, rows, alphas, control)?;
    let mut order = memory::collect(0..alphas.len())?;
    order.sort_by(|&a, &b| shrinkages[a].total_cmp(&shrinkages[b]));
    let groups = order.chunk_by(|&a, &b| shrinkages[a].total_cmp(&shrinkages[b]).is_eq()).collect();
    let totals = parallel::map(groups, |wanted| trial.losses(shrinkages[wanted[0]], wanted))?;
    let mut losses = memory::filled(alphas.len(), 0.0)?;
    for (&at, [total]) in order.iter().zip(totals.into_iter().flatten()) {
        losses[at] = total.max(0.0) / weight * units.loss;
    }
    Ok(losses)
}

/// Checks the rows, and finds units that suit them.
pub(super) fn units(whole: &Tree, folds: &[(&Tree, &HeldOut)], scoring: Scoring) -> Result<Units> {
    let mut weight = 0f64;
    for (tree, held_out) in folds {
        held_out.validate(tree, scoring)?;
        let rows = if held_out.data.weights.is_some() { held_out.rows.len() } else { 1 };
        let weights = held_out.rows.iter().take(rows).map(|&row| held_out.weight(row));
        weight = weights.fold(weight, f64::max);
    }
    let impurity = whole.stats(0).impurity;
    let spread =
        if whole.criterion() == Criterion::SquaredError { impurity.sqrt() } else { impurity };
    let loss = if scoring == Scoring::SquaredError { spread * spread } else { spread };
    if scoring.is_for_classes() || (impurity == 0.0 && whole.node_count() == 1) {
        return Ok(Units { loss: 1.0, weight });
    }
    if !loss.is_normal() || !impurity.is_normal() {
        return Err(Error::Input(
            "y is too large or too small to cross-validate: its loss is beyond float64; rescale it"
                .into(),
        ));
    }
    Ok(Units { loss, weight })
}
