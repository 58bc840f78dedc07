//! Scoring every subtree on the pruning path: one sort, one tree per fold, one descent per row.

use super::fit::prepare_all;
use crate::Dataset;
use crate::criterion::summary::Summary;
use crate::data::sample::Sample;
use crate::float::{Sum, deviance};
use crate::grow::Job;
use crate::index::{ABSENT, SortedIndex};
use crate::{Control, Criterion, Error, Params, Result, Tree, memory, parallel};

/// Folds grow side by side while their indexes hold no more cells than this in all.
const CONCURRENT_CELLS: usize = 32 << 20;

/// One division of the table's rows.
#[derive(Debug, Clone, Copy)]
pub struct Fold<'a> {
    /// The rows to fit; `None` for all that are not held out.
    pub train: Option<&'a [u32]>,
    /// The rows to score.
    pub held_out: &'a [u32],
}

/// One subtree on the pruning path. Losses are weighted means over rows and outputs: of wrong
/// classes, or of the regression criterion.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Subtree {
    /// The least `ccp_alpha` that gives it.
    pub alpha: f64,
    /// How many leaves it has.
    pub n_leaves: usize,
    /// Its loss on the rows that it was grown on.
    pub train_loss: f64,
    /// The held-out loss of the folds' trees, pruned between this alpha and the next.
    pub cv_loss: f64,
    /// The standard error of that, over rows.
    pub cv_loss_se: f64,
}

/// Sums over rows of weight × loss, weight² × loss and weight² × loss².
type Moments = [f64; 3];

/// A node's losses, which count for the alphas at which it is a leaf.
struct Tenure {
    alphas: std::ops::Range<f64>,
    moments: Moments,
}

struct Validation<'a> {
    data: &'a Dataset<'a>,
    params: &'a Params,
    control: &'a Control,
    sample: &'a Sample,
    /// Losses are counted in this, so that their squares stay in range.
    loss_unit: f64,
}

/// Fits the whole table without pruning, and cross-validates each subtree on its pruning path.
pub fn cross_validate(
    data: &Dataset,
    params: &Params,
    folds: &[Fold],
    control: &Control,
) -> Result<(Tree, Vec<Subtree>)> {
    let (rows, columns) = data.table.shape()?;
    let mut listed =
        folds.iter().flat_map(|fold| fold.train.unwrap_or(&[]).iter().chain(fold.held_out));
    if listed.any(|&row| row as usize >= rows) {
        return Err(bad_folds(format!("names a row beyond the {rows} of X")));
    }
    let (sample, index) = prepare_all(data, params, folds.len() + 1, control)?;
    let root = Summary::new(&sample, &memory::collect(0..sample.len() as u32)?, params.criterion)?;
    let impurity = root.impurity(sample.n_outputs(), params.criterion);
    if !root.pure && !impurity.is_normal() {
        return Err(Error::Input(
            "y is too large or too small to cross-validate: its loss is beyond float64; rescale it"
                .into(),
        ));
    }
    let for_classes = matches!(params.criterion, Criterion::Gini | Criterion::Entropy);
    let loss_unit = if for_classes || impurity == 0.0 { 1.0 } else { impurity };
    let validation = Validation { data, params, control, sample: &sample, loss_unit };

    let at_once = (CONCURRENT_CELLS / rows.saturating_mul(columns)).clamp(1, parallel::threads());
    let mut held_out = Vec::new();
    for group in folds.chunks(at_once) {
        held_out.extend(parallel::map(group.to_vec(), |fold| validation.score_fold(fold, &index))?);
    }
    let tree = Job::new(data, &sample, params, control)?.grow(index)?;
    let trained =
        parallel::map(sample.source.chunks(sample.len().div_ceil(2)).collect(), |rows| {
            validation.score(&tree, rows)
        })?;
    let subtrees = validation.tabulate(&tree, folds, &trained, &held_out)?;
    Ok((tree, subtrees))
}

fn bad_folds(problem: String) -> Error {
    Error::Parameter { name: "cv", problem }
}

impl Validation<'_> {
    fn weight(&self, row: u32) -> f64 {
        self.data.weights.map_or(1.0, |weights| weights[row as usize] / self.sample.weight_unit)
    }

    fn score_fold(&self, fold: Fold, index: &SortedIndex) -> Result<Vec<Tenure>> {
        let mut trains = memory::filled(self.data.targets.shape().0, fold.train.is_none())?;
        match fold.train {
            None => fold.held_out.iter().for_each(|&row| trains[row as usize] = false),
            Some(rows) => {
                let repeated =
                    rows.iter().find(|&&row| std::mem::replace(&mut trains[row as usize], true));
                if let Some(row) = repeated {
                    return Err(bad_folds(format!("trains on row {row} twice in one fold")));
                }
            }
        }
        let mut source = memory::with_capacity(self.sample.len())?;
        let new_ids = memory::collect(self.sample.source.iter().map(|&row| {
            if !trains[row as usize] {
                return ABSENT;
            }
            source.push(row);
            source.len() as u32 - 1
        }))?;
        if source.is_empty() {
            return Err(bad_folds("leaves a fold no row of positive weight to fit".into()));
        }
        let sample = Sample::of_sorted(source, self.data, self.params.criterion)?;
        let index = index.subset(&new_ids, sample.len(), self.control)?;
        let tree = Job::new(self.data, &sample, self.params, self.control)?.grow(index)?;
        self.score(&tree, fold.held_out)
    }

    /// Sends each row down the tree, and scores it at every node on the way.
    fn score(&self, tree: &Tree, rows: &[u32]) -> Result<Vec<Tenure>> {
        let (predictions, alphas) = (tree.predictions()?, tree.collapse_alphas()?);
        let outputs = self.sample.n_outputs();
        let mut tenures = memory::collect(
            alphas.iter().map(|&alpha| Tenure { alphas: alpha..f64::INFINITY, moments: [0.0; 3] }),
        )?;
        for (node, children) in tree.splits() {
            children.iter().for_each(|&child| tenures[child].alphas.end = alphas[node]);
        }
        for &row in rows.iter().filter(|&&row| self.weight(row) > 0.0) {
            self.control.check()?;
            let (weight, row) = (self.weight(row), row as usize);
            for id in tree.path(|column| self.data.table.get(row, column)) {
                let tenure = &mut tenures[id];
                if !tenure.alphas.is_empty() {
                    let weighted = weight * self.loss(row, &predictions[id * outputs..][..outputs]);
                    let terms = [weighted, weight * weighted, weighted * weighted];
                    tenure.moments.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
                }
            }
        }
        tenures.retain(|tenure| tenure.moments[0] > 0.0);
        tenures.shrink_to_fit();
        Ok(tenures)
    }

    #[inline]
    fn loss(&self, row: usize, predictions: &[f64]) -> f64 {
        let losses = predictions.iter().enumerate().map(|(output, &predicted)| {
            let actual = self.data.targets.get(row, output);
            let error = actual - predicted;
            match self.params.criterion {
                Criterion::Gini | Criterion::Entropy => f64::from(error != 0.0),
                Criterion::SquaredError => error * (error / self.loss_unit),
                Criterion::AbsoluteError => error.abs() / self.loss_unit,
                Criterion::Poisson => deviance(actual, predicted, error) / self.loss_unit,
            }
        });
        losses.sum::<f64>() / predictions.len() as f64
    }

    fn tabulate(
        &self,
        tree: &Tree,
        folds: &[Fold],
        trained: &[Vec<Tenure>],
        held_out: &[Vec<Tenure>],
    ) -> Result<Vec<Subtree>> {
        let path = tree.pruning_path()?;
        let alphas = memory::collect(path.iter().map(|entry| entry.alpha))?;
        let between = memory::collect(alphas.iter().enumerate().map(|(index, alpha)| {
            alphas.get(index + 1).map_or(f64::MAX, |next| alpha.sqrt() * next.sqrt())
        }))?;
        let (trained, held_out) = (totals(trained, &alphas)?, totals(held_out, &between)?);

        let scored = || folds.iter().flat_map(|fold| fold.held_out).copied();
        let weight = Sum::of(scored().map(|row| self.weight(row)));
        if weight == 0.0 {
            return Err(bad_folds("holds out no row of positive weight".into()));
        }
        let squared_weight = Sum::of(scored().map(|row| self.weight(row).powi(2)));
        let train_weight = Sum::of(self.sample.source.iter().map(|&row| self.weight(row)));
        // Scoring a row again, as repeated folds do, is no new evidence.
        let mut seen = memory::filled(self.data.targets.shape().0, false)?;
        let distinct = scored().filter(|&row| !std::mem::replace(&mut seen[row as usize], true));
        let repeats = scored().count() as f64 / distinct.count() as f64;

        memory::collect(path.iter().zip(trained).zip(held_out).map(|((entry, trained), sums)| {
            let mean = sums[0] / weight;
            let scatter = sums[2] - 2.0 * mean * sums[1] + mean * mean * squared_weight;
            Subtree {
                alpha: entry.alpha,
                n_leaves: entry.n_leaves,
                train_loss: trained[0] / train_weight * self.loss_unit,
                cv_loss: mean * self.loss_unit,
                cv_loss_se: (scatter.max(0.0) * repeats).sqrt() / weight * self.loss_unit,
            }
        }))
    }
}

/// For each of the rising `alphas`, the sums over the nodes that are leaves there.
fn totals(tenures: &[Vec<Tenure>], alphas: &[f64]) -> Result<Vec<Moments>> {
    let mut changes = memory::filled(alphas.len() + 1, [Sum::default(); 3])?;
    for tenure in tenures.iter().flatten() {
        for (alpha, sign) in [(tenure.alphas.start, 1.0), (tenure.alphas.end, -1.0)] {
            let change = &mut changes[alphas.partition_point(|&earlier| earlier < alpha)];
            change.iter_mut().zip(tenure.moments).for_each(|(sum, term)| sum.add(sign * term));
        }
    }
    let mut running = [Sum::default(); 3];
    memory::collect(changes[..alphas.len()].iter().map(|change| {
        running.iter_mut().zip(change).for_each(|(sum, change)| sum.absorb(*change));
        running.map(|sum| sum.total().max(0.0))
    }))
}
