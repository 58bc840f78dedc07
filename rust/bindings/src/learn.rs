//! The functions that grow trees.

#![expect(clippy::too_many_arguments, reason = "these are Python signatures")]

mod cross_validation;
mod forest;
mod ranking;

use std::sync::OnceLock;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use oxcart::{Dataset, Error, Rule, Targets};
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

pub type Rows<'py> = PyReadonlyArray1<'py, u32>;
pub type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;

/// At worst a tree is a chain, which takes time quadratic in its rows. About this many visits to a
/// row count as one step.
const CHAIN_ROWS_PER_STEP: usize = 64;

/// The data, and the steps that a fit of it may take. A small table can still make a long chain.
pub fn dataset<'a>(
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
    runtime::run(py, n_jobs, params::steps(steps, &params), progress.as_ref(), |control| {
        oxcart::fit(&data, &params, control)
    })
    .map(PyTree)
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
    module.add_function(wrap_pyfunction!(split_gains, module)?)?;
    module.add_function(wrap_pyfunction!(fit_shard, module)?)?;
    module.add_class::<ranking::PyRanking>()?;
    forest::register(module)?;
    cross_validation::register(module)
}
