//! The rows that a tree is grown on, in an order that does not depend on the table's.
//!
//! Rows are sorted by their targets, then by weight. Rows that tie are interchangeable in any sum
//! over targets and weights, so such sums come out the same however the table was shuffled. The
//! order also survives every split: in each node, a class is a run of rows, and the first
//! output's values rise.

use super::{Dataset, Targets};
use crate::float::normalizer;
use crate::index::sort_rows;
use crate::{Control, Criterion, Error, Result, memory, parallel};

/// Keeps products of two weights, and their reciprocals, clear of overflow.
const LIGHTEST: f64 = 1e-280;

/// The targets of a [`Sample`].
pub enum Labels {
    Classes {
        n_classes: Vec<u32>,
        /// The row after each class's last, in the first output.
        run_ends: Vec<u32>,
        /// Each later output's classes, numbered on from the output before.
        later: Vec<Vec<u32>>,
    },
    /// A vector per output.
    Numbers(Vec<Vec<f64>>),
}

/// A row's position here is its *id*.
pub struct Sample {
    /// Each id's row in the table.
    pub source: Vec<u32>,
    pub labels: Labels,
    /// Each id's weight in units of `weight_unit`; `None` when all are 1.
    pub weights: Option<Vec<f64>>,
    pub weight_unit: f64,
}

impl Sample {
    /// Every row of positive weight.
    pub fn new(data: &Dataset, criterion: Criterion, control: &Control) -> Result<Self> {
        let (rows, outputs) = data.targets.shape();
        let mut source = parallel::tabulate(rows, |row| row as u32)?;
        if let Some(weights) = &data.weights {
            source.retain(|&row| weights[row as usize] > 0.0);
            sort_rows(&mut source, |row| weights[row], control)?;
        }
        for output in (0..outputs).rev() {
            sort_rows(&mut source, |row| data.targets.get(row, output), control)?;
        }
        Self::of_sorted(source, data, criterion)
    }

    /// Rows of `data` that are already in order.
    pub fn of_sorted(source: Vec<u32>, data: &Dataset, criterion: Criterion) -> Result<Self> {
        if source.is_empty() {
            return Err(Error::Input("sample_weight is zero in every row to fit".into()));
        }
        let labels = gather_labels(&source, &data.targets)?;
        if let (Criterion::Poisson, Labels::Numbers(outputs)) = (criterion, &labels)
            && outputs.iter().any(|values| values.iter().all(|&value| value == 0.0))
        {
            return Err(Error::Input("Sum of y is not positive, which poisson needs".into()));
        }
        let (weights, weight_unit) = match &data.weights {
            Some(weights) => {
                scale_weights(parallel::tabulate(source.len(), |id| weights[source[id] as usize])?)
            }
            None => (None, 1.0),
        };
        Ok(Self { source, labels, weights, weight_unit })
    }

    pub fn len(&self) -> usize {
        self.source.len()
    }

    pub fn n_outputs(&self) -> usize {
        match &self.labels {
            Labels::Classes { n_classes, .. } => n_classes.len(),
            Labels::Numbers(outputs) => outputs.len(),
        }
    }

    #[inline]
    pub fn weight(&self, id: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[id as usize])
    }
}

fn gather_labels(source: &[u32], targets: &Targets) -> Result<Labels> {
    let rows = || source.iter().map(|&row| row as usize);
    Ok(match targets {
        Targets::Numbers(values) => {
            let outputs = values.columns().into_iter();
            let gathered = outputs
                .map(|output| parallel::tabulate(source.len(), |id| output[source[id] as usize]));
            Labels::Numbers(gathered.collect::<Result<_>>()?)
        }
        Targets::Classes { codes, n_classes } => {
            let run_end = |class| source.partition_point(|&row| codes[[row as usize, 0]] <= class);
            let run_ends = memory::collect((0..n_classes[0]).map(|class| run_end(class) as u32))?;
            let mut later = memory::with_capacity(n_classes.len() - 1)?;
            let mut first_class = 0;
            for output in 1..n_classes.len() {
                first_class += n_classes[output - 1];
                later.push(memory::collect(rows().map(|row| first_class + codes[[row, output]]))?);
            }
            Labels::Classes { n_classes: n_classes.clone(), run_ends, later }
        }
    })
}

fn scale_weights(mut weights: Vec<f64>) -> (Option<Vec<f64>>, f64) {
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    if weights.iter().all(|&weight| weight == heaviest) {
        return (None, heaviest);
    }
    let scale = normalizer(heaviest);
    weights.iter_mut().for_each(|weight| *weight = (*weight * scale).max(LIGHTEST));
    (Some(weights), scale.recip())
}

/// The first output's classes among a node's `ids`, each with its run of them.
pub fn class_runs<'a>(
    run_ends: &'a [u32],
    mut ids: &'a [u32],
) -> impl Iterator<Item = (u32, &'a [u32])> {
    std::iter::from_fn(move || {
        let first = *ids.first()?;
        let class = run_ends.partition_point(|&end| end <= first);
        let run = ids.split_off(..ids.partition_point(|&id| id < run_ends[class]))?;
        Some((class as u32, run))
    })
}
