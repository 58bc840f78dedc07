//! The functions that grow trees.

#![expect(clippy::too_many_arguments, reason = "these are Python signatures")]

use std::sync::OnceLock;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use oxcart::{Dataset, Error, Fold, Rule, Subtree, Targets};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};

use crate::errors::to_python;
use crate::input::{TableInput, view};
use crate::tree::PyTree;
use crate::{params, runtime};

#[derive(FromPyObject)]
pub enum TargetsInput<'py> {
    Classes(PyReadonlyArray2<'py, u32>, Vec<u32>),
    Numbers(PyReadonlyArray2<'py, f64>),
}

type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;
type Rows<'py> = PyReadonlyArray1<'py, u32>;

/// A chain takes time in the square of its rows, of which about this many make one step.
const CHAIN_ROWS_PER_STEP: usize = 64;

/// The data, and the steps that a fit of it may take. A small table can still make a long chain.
fn dataset<'a>(
    table: &'a TableInput,
    targets: &'a TargetsInput,
    weights: &'a Weights,
) -> PyResult<(Dataset<'a>, usize)> {
    let (targets, labels) = match targets {
        TargetsInput::Classes(codes, n_classes) => {
            let codes = view(codes)?;
            (Targets::Classes { codes, n_classes: n_classes.clone() }, codes.len())
        }
        TargetsInput::Numbers(values) => (Targets::Numbers(view(values)?), view(values)?.len()),
    };
    let table = table.table()?;
    let columns = table.shape().map_err(to_python)?.1;
    let steps = columns.max(labels / CHAIN_ROWS_PER_STEP).saturating_mul(labels);
    Ok((Dataset { table, targets, weights: weights.as_ref().map(view).transpose()? }, steps))
}

#[pyfunction]
#[pyo3(signature = (table, targets, weights, params, n_jobs=None, progress=None))]
pub fn fit(
    py: Python<'_>,
    table: TableInput<'_>,
    targets: TargetsInput<'_>,
    weights: Weights<'_>,
    params: &Bound<'_, PyDict>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<PyTree> {
    let ((data, steps), params) = (dataset(&table, &targets, &weights)?, params::read(params)?);
    runtime::run(py, n_jobs, steps, progress.as_ref(), |control| {
        oxcart::fit(&data, &params, control)
    })
    .map(PyTree)
}

#[pyfunction]
#[pyo3(signature = (table, targets, weights, params, folds, n_jobs=None, progress=None))]
pub fn cross_validate<'py>(
    py: Python<'py>,
    table: TableInput<'_>,
    targets: TargetsInput<'_>,
    weights: Weights<'_>,
    params: &Bound<'_, PyDict>,
    folds: Vec<(Option<Rows<'_>>, Rows<'_>)>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(PyTree, Bound<'py, PyDict>)> {
    let ((data, steps), params) = (dataset(&table, &targets, &weights)?, params::read(params)?);
    let folds = folds.iter().map(|(train, held_out)| {
        let train = train.as_ref().map(|rows| rows.as_slice()).transpose()?;
        Ok(Fold { train, held_out: held_out.as_slice()? })
    });
    let folds = folds.collect::<PyResult<Vec<_>>>()?;
    let steps = steps.saturating_mul(folds.len() + 1);
    let (tree, subtrees) = runtime::run(py, n_jobs, steps, progress.as_ref(), |control| {
        oxcart::cross_validate(&data, &params, &folds, control)
    })?;
    let results = PyDict::new(py);
    let add = |name: &str, field: fn(&Subtree) -> f64| {
        results.set_item(name, PyArray1::from_iter(py, subtrees.iter().map(field)))
    };
    add("ccp_alpha", |subtree| subtree.alpha)?;
    add("n_leaves", |subtree| subtree.n_leaves as f64)?;
    add("train_loss", |subtree| subtree.train_loss)?;
    add("cv_loss", |subtree| subtree.cv_loss)?;
    add("cv_loss_se", |subtree| subtree.cv_loss_se)?;
    Ok((PyTree(tree), results))
}

type CutRow = (f64, f64, f64, Option<Vec<u32>>, bool, usize, f64);

#[pyfunction]
pub fn split_gains(
    py: Python<'_>,
    table: TableInput<'_>,
    targets: TargetsInput<'_>,
    weights: Weights<'_>,
    params: &Bound<'_, PyDict>,
) -> PyResult<Vec<CutRow>> {
    let ((data, steps), params) = (dataset(&table, &targets, &weights)?, params::read(params)?);
    let cuts = runtime::run(py, None, steps, None, |control| {
        oxcart::split_gains(&data, &params, control)
    })?;
    let rows = cuts.into_iter().map(|cut| {
        let (threshold, below, above, left) = match cut.split.rule {
            Rule::Threshold { threshold, below, above } => (threshold, below, above, None),
            Rule::Levels { left, .. } => (f64::NAN, f64::NAN, f64::NAN, Some(left.into())),
        };
        (threshold, below, above, left, cut.split.missing_left, cut.n_left, cut.impurity_decrease)
    });
    oxcart::memory::collect(rows).map_err(to_python)
}

#[pyfunction]
#[pyo3(signature = (
    table, features, n_features, targets, weights, params, all_gather, n_jobs=None, progress=None
))]
pub fn fit_shard(
    py: Python<'_>,
    table: TableInput<'_>,
    features: Vec<usize>,
    n_features: usize,
    targets: TargetsInput<'_>,
    weights: Weights<'_>,
    params: &Bound<'_, PyDict>,
    all_gather: Py<PyAny>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<PyTree> {
    let ((data, steps), params) = (dataset(&table, &targets, &weights)?, params::read(params)?);
    let raised = OnceLock::new();
    let peers = |message: Vec<u8>| {
        let replies = Python::attach(|py| {
            let replies = all_gather.call1(py, (PyBytes::new(py, &message),))?;
            let replies: Vec<PyBackedBytes> = replies.extract(py)?;
            Ok(replies.iter().map(|reply| reply.to_vec()).collect())
        });
        replies.map_err(|error: PyErr| {
            raised.get_or_init(|| error);
            Error::Cancelled
        })
    };
    let tree = runtime::run(py, n_jobs, steps, progress.as_ref(), |control| {
        oxcart::fit_shard(&data, &features, n_features, &params, &peers, control)
    });
    raised.into_inner().map_or(tree, Err).map(PyTree)
}

/// Adds the learners to the module.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(cross_validate, module)?)?;
    module.add_function(wrap_pyfunction!(split_gains, module)?)?;
    module.add_function(wrap_pyfunction!(fit_shard, module)?)?;
    Ok(())
}
