//! The functions that grow trees.

pub mod cross_validation;
pub mod forest;
pub mod ranking;
pub mod support;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use oxcart::{Dataset, Params, Rule, Targets};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};

use crate::errors::to_python;
use crate::input::{TableInput, parse, view};
use crate::runtime::{self, Callback};
use crate::tree::PyTree;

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

/// The table, targets, weights and parameters of a fit.
#[derive(FromPyObject)]
pub struct ProblemInput<'py>(TableInput<'py>, TargetsInput<'py>, Weights<'py>, Bound<'py, PyDict>);

impl ProblemInput<'_> {
    /// Also gives the steps that the fit may take. A search can be long on any table.
    pub fn read(&self) -> PyResult<(Dataset<'_>, Params, usize)> {
        let (data, steps) = dataset(&self.0, &self.1, &self.2)?;
        let params: Params = parse("parameter", &self.3)?;
        let steps = params.lookahead.map_or(steps, |_| usize::MAX);
        Ok((data, params, steps))
    }
}

#[pyfunction]
#[pyo3(signature = (problem, n_jobs=None, progress=None))]
pub fn fit(
    py: Python<'_>,
    problem: ProblemInput<'_>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<PyTree> {
    let (data, params, steps) = problem.read()?;
    runtime::run(py, n_jobs, steps, progress.as_ref(), |control| {
        oxcart::fit(&data, &params, control)
    })
    .map(PyTree)
}

type CutRow = (f64, f64, f64, Option<Vec<u32>>, bool, usize, f64);

#[pyfunction]
pub fn split_gains(py: Python<'_>, problem: ProblemInput<'_>) -> PyResult<Vec<CutRow>> {
    let (data, params, steps) = problem.read()?;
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
#[pyo3(signature = (problem, features, n_features, all_gather, n_jobs=None, progress=None))]
pub fn fit_shard(
    py: Python<'_>,
    problem: ProblemInput<'_>,
    features: Vec<usize>,
    n_features: usize,
    all_gather: Py<PyAny>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<PyTree> {
    let (data, params, steps) = problem.read()?;
    let callback = Callback::default();
    let peers = |message: Vec<u8>| {
        callback.call(|py| {
            let replies = all_gather.call1(py, (PyBytes::new(py, &message),))?;
            let replies: Vec<PyBackedBytes> = replies.extract(py)?;
            Ok(replies.iter().map(|reply| reply.to_vec()).collect())
        })
    };
    let tree = runtime::run(py, n_jobs, steps, progress.as_ref(), |control| {
        oxcart::fit_shard(&data, &features, n_features, &params, &peers, control)
    });
    callback.unless_raised(tree).map(PyTree)
}
