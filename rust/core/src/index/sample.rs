//! The rows that a tree is grown on, in an order that does not depend on the table's.
//!
//! Rows are sorted by their targets, then by weight. Rows that tie are interchangeable in any sum
//! over targets and weights, so such sums come out the same however the table was shuffled. The
//! order also survives every split: in each node, a class is a run of rows, and the first
//! output's values rise.

use std::sync::Arc;

use super::rank::sort_rows;
use crate::util::float::normalizer;
use crate::{Control, Criterion, Dataset, Error, Result, Targets, memory, parallel};

/// Keeps products of two weights, and their reciprocals, clear of overflow.
const LIGHTEST: f64 = 1e-280;

/// The targets of a [`Sample`].
pub enum Labels {
    Classes {
        n_classes: Vec<u32>,
        /// The row after each class's last, in the first output.
        run_ends: Vec<u32>,
        /// With several outputs, each row's classes, numbered on from one output to the next. A row
        /// is padded to whole octets.
        by_row: Vec<Octet>,
    },
    Numbers(Numbers),
}

/// The classes of a row in eight outputs.
pub type Octet = [u32; OCTET];
pub const OCTET: usize = 8;
/// The doubles in a vector of targets.
pub const QUAD: usize = 4;

/// Numeric targets, row by row.
pub struct Numbers {
    pub outputs: usize,
    pub values: Vec<f64>,
}

impl Numbers {
    /// The cells of a row. Several outputs are padded to whole vectors with copies of the last.
    #[inline(always)]
    pub fn width(&self) -> usize {
        if self.outputs == 1 { 1 } else { self.outputs.next_multiple_of(QUAD) }
    }

    /// A row's targets, with the padding.
    #[inline(always)]
    pub fn row(&self, id: u32) -> &[f64] {
        &self.values[id as usize * self.width()..][..self.width()]
    }
}

pub enum Weights {
    /// Small whole numbers, as a bootstrap gives. They stay in the cache, and add up exactly.
    Counts(Vec<u8>),
    /// Any others, scaled so that the greatest is from 1 to 2.
    Real(Vec<f64>),
}

/// A row's position here is its *id*.
pub struct Sample {
    /// Each id's row in the table.
    pub source: Arc<Vec<u32>>,
    pub labels: Arc<Labels>,
    /// Each id's weight in units of `weight_unit`; `None` when all are 1.
    pub weights: Option<Weights>,
    pub weight_unit: f64,
    /// The least positive weight.
    pub lightest: f64,
}

impl Sample {
    /// Every row of positive weight.
    pub fn new(data: &Dataset, control: &Control) -> Result<Self> {
        let mut source = parallel::tabulate(data.targets.shape().0, |row| row as u32)?;
        if let Some(weights) = &data.weights {
            source.retain(|&row| weights[row as usize] > 0.0);
            sort_rows(&mut source, |row| weights[row], control)?;
        }
        Self::of_rows(source, data, control)
    }

    /// The rows `source` of `data`. Those with equal targets keep their order.
    pub fn of_rows(mut source: Vec<u32>, data: &Dataset, control: &Control) -> Result<Self> {
        for output in (0..data.targets.shape().1).rev() {
            sort_rows(&mut source, |row| data.targets.get(row, output), control)?;
        }
        Self::of_sorted(source, data)
    }

    /// Rows of `data` that are already in order.
    pub fn of_sorted(source: Vec<u32>, data: &Dataset) -> Result<Self> {
        if source.is_empty() {
            return Err(Error::Input("sample_weight is zero in every row to fit".into()));
        }
        let labels = gather_labels(&source, &data.targets)?;
        let (source, labels) = (Arc::new(source), Arc::new(labels));
        let even = Self { source, labels, weights: None, weight_unit: 1.0, lightest: 1.0 };
        let Some(weights) = &data.weights else { return Ok(even) };
        even.reweighted(parallel::tabulate(even.len(), |id| weights[even.source[id] as usize])?)
    }

    /// The same rows and targets with other `weights`, by id. A tree must leave out the rows whose
    /// weight is zero.
    pub fn reweighted(&self, mut weights: Vec<f64>) -> Result<Self> {
        let (mut lightest, mut heaviest, mut are_counts) = (f64::MAX, 0.0, true);
        for &weight in &weights {
            let positive = if weight > 0.0 { weight } else { f64::MAX };
            lightest = if positive < lightest { positive } else { lightest };
            heaviest = if weight > heaviest { weight } else { heaviest };
            are_counts &= f64::from(weight as u8) == weight;
        }
        let (weights, weight_unit, lightest) = if lightest == heaviest {
            (None, heaviest, 1.0)
        } else if are_counts {
            let counts = memory::collect(weights.iter().map(|&weight| weight as u8))?;
            (Some(Weights::Counts(counts)), 1.0, lightest)
        } else {
            let scale = normalizer(heaviest);
            let scaled = |weight: f64| (weight * scale).max(LIGHTEST);
            weights.iter_mut().for_each(|weight| *weight = scaled(*weight));
            (Some(Weights::Real(weights)), scale.recip(), scaled(lightest))
        };
        let (source, labels) = (self.source.clone(), self.labels.clone());
        Ok(Self { source, labels, weights, weight_unit, lightest })
    }

    /// Checks that the criterion has something to fit.
    pub fn check(&self, criterion: Criterion) -> Result<()> {
        if let (Criterion::Poisson, Labels::Numbers(all)) = (criterion, &*self.labels)
            && (0..all.outputs).any(|at| (0..self.len() as u32).all(|id| all.row(id)[at] == 0.0))
        {
            return Err(Error::Input("Sum of y is not positive, which poisson needs".into()));
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.source.len()
    }

    pub fn ids(&self) -> Result<Vec<u32>> {
        parallel::tabulate(self.len(), |id| id as u32)
    }

    /// The ids that are `wanted`. It takes no branch on that, which could not be predicted.
    pub fn ids_where(&self, wanted: impl Fn(usize) -> bool) -> Result<Vec<u32>> {
        let (mut ids, mut count) = (memory::zeroed(self.len(), 1)?, 0);
        for id in 0..self.len() {
            ids[count] = id as u32;
            count += usize::from(wanted(id));
        }
        ids.truncate(count);
        Ok(ids)
    }

    pub fn is_weighted(&self) -> bool {
        self.weights.is_some() || self.weight_unit != 1.0
    }

    /// Reorders items from id order to the order of the table's `rows`. Rows without an id get
    /// `absent`.
    pub fn by_row<T: Clone>(&self, by_id: Vec<T>, rows: usize, absent: T) -> Result<Vec<T>> {
        let mut items = memory::filled(rows, absent)?;
        self.source.iter().zip(by_id).for_each(|(&row, item)| items[row as usize] = item);
        Ok(items)
    }

    pub fn n_outputs(&self) -> usize {
        match &*self.labels {
            Labels::Classes { n_classes, .. } => n_classes.len(),
            Labels::Numbers(numbers) => numbers.outputs,
        }
    }

    #[inline]
    pub fn weight(&self, id: u32) -> f64 {
        match &self.weights {
            None => 1.0,
            Some(Weights::Counts(counts)) => counts[id as usize].into(),
            Some(Weights::Real(weights)) => weights[id as usize],
        }
    }
}

fn gather_labels(source: &[u32], targets: &Targets) -> Result<Labels> {
    Ok(match targets {
        Targets::Numbers(values) => {
            let mut all = Numbers { outputs: values.ncols(), values: Vec::new() };
            let (width, last) = (all.width(), all.outputs - 1);
            all.values = parallel::tabulate(source.len().saturating_mul(width), |cell| {
                let (id, output) =
                    if width == 1 { (cell, 0) } else { (cell / width, cell % width) };
                values[[source[id] as usize, output.min(last)]]
            })?;
            Labels::Numbers(all)
        }
        Targets::Classes { codes, n_classes } => {
            let run_end = |class| source.partition_point(|&row| codes[[row as usize, 0]] <= class);
            let run_ends = memory::collect((0..n_classes[0]).map(|class| run_end(class) as u32))?;
            let (outputs, mut first) = (n_classes.len(), 0);
            let firsts = memory::collect(n_classes.iter().map(|count| {
                first += count;
                first - count
            }))?;
            let width = if outputs == 1 { 0 } else { outputs.div_ceil(OCTET) };
            let by_row = parallel::tabulate(source.len().saturating_mul(width), |cell| {
                let row = codes.row(source[cell / width] as usize);
                let output = |lane: usize| (cell % width * OCTET + lane).min(outputs - 1);
                std::array::from_fn(|lane| firsts[output(lane)] + row[output(lane)])
            })?;
            Labels::Classes { n_classes: n_classes.clone(), run_ends, by_row }
        }
    })
}

/// The first output's classes among a node's `ids`, each with its run of them.
pub fn class_runs<'a>(
    run_ends: &'a [u32],
    mut ids: &'a [u32],
) -> impl Iterator<Item = (u32, &'a [u32])> {
    std::iter::from_fn(move || {
        let first = *ids.first()?;
        let class = run_ends.partition_point(|&end| end <= first);
        // The last class needs no search, and nor does a pure node.
        let is_last = ids[ids.len() - 1] < run_ends[class];
        let len = if is_last { ids.len() } else { ids.partition_point(|&id| id < run_ends[class]) };
        let run = ids.split_off(..len)?;
        Some((class as u32, run))
    })
}
