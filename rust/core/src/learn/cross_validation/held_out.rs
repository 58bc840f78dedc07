//! The loss of held-out rows at each node of a tree that they pass.

use std::ops::Range;

use ndarray::ArrayView1;

use super::bad_folds;
use crate::util::float::deviance;
use crate::{Control, Dataset, Error, Result, Targets, Tree, memory, parallel};

/// The loss of one prediction. Several outputs count as the mean of their losses. Each is
/// read by scikit-learn's name for the score that it stands behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
pub enum Scoring {
    /// The squared error of the probabilities: of one of two classes, or summed over more.
    #[serde(rename = "neg_brier_score")]
    Brier,
    /// Minus the natural logarithm of the true class's probability.
    #[serde(rename = "neg_log_loss")]
    LogLoss,
    /// 1 for a wrong class.
    #[serde(rename = "accuracy")]
    Misclassification,
    /// The square of the error.
    #[serde(rename = "neg_mean_squared_error")]
    SquaredError,
    /// The size of the error.
    #[serde(rename = "neg_mean_absolute_error")]
    AbsoluteError,
    /// Half the Poisson deviance.
    #[serde(rename = "neg_mean_poisson_deviance")]
    Poisson,
}

impl Scoring {
    pub(super) fn is_for_classes(self) -> bool {
        matches!(self, Self::Brier | Self::LogLoss | Self::Misclassification)
    }
}

/// Rows to score a tree on.
#[derive(Debug, Clone)]
pub struct HeldOut<'a> {
    /// A table that has the rows.
    pub data: Dataset<'a>,
    /// Which of its rows.
    pub rows: &'a [u32],
    /// The group of each of the table's rows, if they are not independent of each other.
    pub groups: Option<&'a [u32]>,
}

impl HeldOut<'_> {
    pub(super) fn weight(&self, row: u32) -> f64 {
        self.data.weights.map_or(1.0, |weights| weights[row as usize])
    }

    /// Checks that the rows exist, and that `tree` predicts their kind of target.
    pub(super) fn validate(&self, tree: &Tree, scoring: Scoring) -> Result<()> {
        let (rows, columns) = self.data.table.shape()?;
        if self.rows.iter().any(|&row| row as usize >= rows) {
            return Err(bad_folds(format!("names a row beyond the {rows} of X")));
        }
        let targets_match = match &self.data.targets {
            Targets::Numbers(_) => tree.n_classes().is_none() && !scoring.is_for_classes(),
            Targets::Classes { codes, n_classes } => {
                let known = |(codes, &count): (ArrayView1<u32>, &u32)| {
                    codes.fold(0, |most, &code| most.max(code)) < count
                };
                scoring.is_for_classes()
                    && tree.n_classes() == Some(&n_classes[..])
                    && codes.nrows() == rows
                    && codes.columns().into_iter().zip(n_classes).all(known)
            }
        };
        if !targets_match
            || columns != tree.n_features()
            || self.data.targets.shape() != (rows, tree.n_outputs())
            || self.groups.is_some_and(|groups| groups.len() != rows)
            || self.data.weights.is_some_and(|weights| weights.len() != rows)
        {
            return Err(Error::Input("the held-out rows do not match the tree".into()));
        }
        Ok(())
    }
}

/// The units in which losses and weights are counted, so that their squares stay in range.
#[derive(Clone, Copy)]
pub(super) struct Units {
    pub loss: f64,
    pub weight: f64,
}

/// Held-out rows in order of their leaf, so that each node has a run of them.
pub(super) struct Routed {
    /// Each node's run.
    pub runs: Vec<Range<usize>>,
    /// Each one's row in the table.
    pub order: Vec<u32>,
    pub weights: Vec<f64>,
    pub groups: Option<Vec<u32>>,
    /// The targets of each output. Classes are held as their codes.
    targets: Vec<Vec<f64>>,
    /// How many numbers each output has in a node's value.
    widths: Vec<usize>,
    scoring: Scoring,
    loss_unit: f64,
}

impl Routed {
    pub fn new(
        tree: &Tree,
        held_out: &HeldOut,
        scoring: Scoring,
        units: Units,
        control: &Control,
    ) -> Result<Self> {
        let HeldOut { data, rows, groups } = held_out;
        let mut sizes = memory::filled(tree.node_count(), 0)?;
        // Routing the whole table is quicker than picking out rows, unless those are few and in order.
        let are_picked = 4 * rows.len() < data.targets.shape().0 && rows.is_sorted();
        let all = (!are_picked).then(|| tree.apply::<u32>(&data.table, control)).transpose()?;
        let leaf_of = |row: usize| match &all {
            Some(all) => all[row],
            None => tree.path(|column| data.table.get(row, column)).last().unwrap_or(0) as u32,
        };
        let mut leaves =
            parallel::tabulate(rows.len(), |at| (rows[at], leaf_of(rows[at] as usize)))?;
        if data.weights.is_some() {
            leaves.retain(|&(row, _)| held_out.weight(row) > 0.0);
        }
        leaves.iter().for_each(|&(_, leaf)| sizes[leaf as usize] += 1);
        for (node, [left, right]) in tree.splits().rev() {
            sizes[node] = sizes[left] + sizes[right];
        }
        let mut starts = memory::filled(sizes.len(), 0)?;
        for (node, [left, right]) in tree.splits() {
            (starts[left], starts[right]) = (starts[node], starts[node] + sizes[left]);
        }
        let runs = memory::collect(starts.iter().zip(sizes).map(|(&at, size)| at..at + size))?;
        let mut order = memory::filled(leaves.len(), 0)?;
        for (row, leaf) in leaves {
            order[starts[leaf as usize]] = row;
            starts[leaf as usize] += 1;
        }
        let gather = |output| {
            parallel::tabulate(order.len(), |at| data.targets.get(order[at] as usize, output))
        };
        let group_of = |all: &[u32]| parallel::tabulate(order.len(), |at| all[order[at] as usize]);
        Ok(Self {
            runs,
            groups: groups.map(group_of).transpose()?,
            weights: parallel::tabulate(order.len(), |at| {
                held_out.weight(order[at]) / units.weight
            })?,
            targets: (0..tree.n_outputs()).map(gather).collect::<Result<_>>()?,
            widths: match tree.n_classes() {
                Some(counts) => counts.iter().map(|&count| count as usize).collect(),
                None => vec![1; tree.n_outputs()],
            },
            scoring,
            loss_unit: units.loss,
            order,
        })
    }

    /// Sets `losses` to the loss of each row of a `run`, if it is predicted as `value`.
    pub fn losses(&self, run: Range<usize>, mut value: &[f64], losses: &mut [f64]) {
        losses.fill(0.0);
        let (unit, share) = (self.loss_unit, (self.widths.len() as f64).recip());
        for (targets, &width) in self.targets.iter().zip(&self.widths) {
            let (predicted, rest) = value.split_at(width);
            let (rows, mean) = (losses.iter_mut().zip(&targets[run.clone()]), predicted[0]);
            let probability = |class: f64| predicted[class as u32 as usize];
            match self.scoring {
                Scoring::Brier => {
                    let squares: f64 = predicted.iter().map(|p| p * p).sum();
                    let share = if width == 2 { share / 2.0 } else { share };
                    add(rows, share, |class| squares + 1.0 - 2.0 * probability(class));
                }
                // A probability of 0 for the true class would otherwise cost infinity.
                Scoring::LogLoss => {
                    add(rows, share, |class| -probability(class).max(f64::EPSILON).ln())
                }
                Scoring::Misclassification => {
                    let most = predicted.iter().copied().fold(0.0, f64::max);
                    let first = predicted.iter().position(|&p| p >= most).unwrap_or(0) as u32;
                    add(rows, share, |class| f64::from(class as u32 != first));
                }
                Scoring::SquaredError => {
                    let scale = unit.sqrt().recip();
                    add(rows, share, |y| ((y - mean) * scale).powi(2));
                }
                Scoring::AbsoluteError => add(rows, share, |y| (y - mean).abs() / unit),
                Scoring::Poisson => add(rows, share, |y| deviance(y, mean, y - mean) / unit),
            }
            value = rest;
        }
    }
}

/// Adds a `share` of each target's `loss` to its row's total.
#[inline(always)]
fn add<'a>(
    rows: impl Iterator<Item = (&'a mut f64, &'a f64)>,
    share: f64,
    loss: impl Fn(f64) -> f64,
) {
    rows.for_each(|(total, &target)| *total += share * loss(target));
}
