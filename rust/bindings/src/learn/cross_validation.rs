//! The steps of a cross-validation.

use numpy::{PyArray1, PyReadonlyArray1};
use oxcart::{Fold, HeldOut, Subtree};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::ranking::PyRanking;
use super::{ProblemInput, Rows, TargetsInput, Weights, dataset};
use crate::input::{TableInput, parse};
use crate::runtime::{self, Callback};
use crate::tree::PyTree;

#[derive(FromPyObject)]
pub struct HeldOutInput<'py>(
    TableInput<'py>,
    TargetsInput<'py>,
    Weights<'py>,
    Rows<'py>,
    Option<Rows<'py>>,
);

impl HeldOutInput<'_> {
    fn read(&self) -> PyResult<HeldOut<'_>> {
        let groups = self.4.as_ref().map(|groups| groups.as_slice()).transpose()?;
        Ok(HeldOut {
            data: dataset(&self.0, &self.1, &self.2)?.0,
            rows: self.3.as_slice()?,
            groups,
        })
    }
}

#[pyfunction]
#[pyo3(signature = (problem, ranking, leaf_sizes, folds, n_jobs=None, progress=None))]
pub fn grow_folds(
    py: Python<'_>,
    problem: ProblemInput<'_>,
    ranking: PyRef<'_, PyRanking>,
    leaf_sizes: Vec<usize>,
    folds: Vec<(Option<Rows<'_>>, Rows<'_>)>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<PyTree>> {
    let (data, params, steps) = problem.read()?;
    let folds = folds.iter().map(|(train, held_out)| {
        let train = train.as_ref().map(|rows| rows.as_slice()).transpose()?;
        Ok(Fold { train, held_out: held_out.as_slice()? })
    });
    let folds = folds.collect::<PyResult<Vec<_>>>()?;
    let steps = steps.saturating_mul(folds.len() * leaf_sizes.len());
    let ranking = ranking.get()?;
    let trees = runtime::run(py, n_jobs, steps, progress.as_ref(), |control| {
        oxcart::grow_folds(&data, ranking, &params, &leaf_sizes, &folds, control)
    })?;
    Ok(trees.into_iter().map(PyTree).collect())
}

#[pyfunction]
#[pyo3(signature = (whole, trees, held_out, scoring, shrinkages, n_jobs=None))]
pub fn score_subtrees<'py>(
    py: Python<'py>,
    whole: PyRef<'_, PyTree>,
    trees: Vec<PyRef<'_, PyTree>>,
    held_out: Vec<HeldOutInput<'_>>,
    scoring: &Bound<'_, PyAny>,
    shrinkages: Vec<f64>,
    n_jobs: Option<isize>,
) -> PyResult<Bound<'py, PyDict>> {
    let (whole, scoring) = (&whole.0, parse("scoring", scoring)?);
    let held_out = held_out.iter().map(HeldOutInput::read).collect::<PyResult<Vec<_>>>()?;
    let folds: Vec<_> = trees.iter().map(|tree| &tree.0).zip(&held_out).collect();
    let rows: usize = held_out.iter().map(|part| part.rows.len()).sum();
    let subtrees = runtime::run(py, n_jobs, rows * shrinkages.len(), None, |control| {
        oxcart::score_subtrees(whole, &folds, scoring, &shrinkages, control)
    })?;
    let results = PyDict::new(py);
    let add = |name: &str, field: fn(&Subtree) -> f64| {
        results.set_item(name, PyArray1::from_iter(py, subtrees.iter().map(field)))
    };
    add("ccp_alpha", |subtree| subtree.alpha)?;
    let n_leaves = subtrees.iter().map(|subtree| subtree.n_leaves as i64);
    results.set_item("n_leaves", PyArray1::from_iter(py, n_leaves))?;
    add("shrinkage", |subtree| subtree.shrinkage)?;
    add("cv_loss", |subtree| subtree.cv_loss)?;
    add("cv_loss_se", |subtree| subtree.cv_loss_se)?;
    add("cv_excess_se", |subtree| subtree.cv_excess_se)?;
    Ok(results)
}

#[pyfunction]
#[pyo3(signature = (whole, training, scoring, alphas, shrinkages, n_jobs=None))]
pub fn training_losses<'py>(
    py: Python<'py>,
    whole: PyRef<'_, PyTree>,
    training: HeldOutInput<'_>,
    scoring: &Bound<'_, PyAny>,
    alphas: PyReadonlyArray1<'_, f64>,
    shrinkages: PyReadonlyArray1<'_, f64>,
    n_jobs: Option<isize>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (whole, training, scoring) = (&whole.0, training.read()?, parse("scoring", scoring)?);
    let subtrees = (alphas.as_slice()?, shrinkages.as_slice()?);
    let losses = runtime::run(py, n_jobs, training.rows.len(), None, |control| {
        oxcart::training_losses(whole, &training, scoring, subtrees, control)
    })?;
    Ok(PyArray1::from_vec(py, losses))
}

#[pyfunction]
#[pyo3(signature = (tree, rows, limits, movable, pick, n_jobs=None))]
pub fn move_thresholds(
    py: Python<'_>,
    tree: PyRef<'_, PyTree>,
    rows: HeldOutInput<'_>,
    limits: (Bound<'_, PyAny>, usize),
    movable: PyReadonlyArray1<'_, bool>,
    pick: Py<PyAny>,
    n_jobs: Option<isize>,
) -> PyResult<Vec<f64>> {
    let (tree, rows, movable) = (&tree.0, rows.read()?, movable.as_slice()?);
    let (limits, callback) = ((parse("scoring", &limits.0)?, limits.1), Callback::default());
    let pick = |node, [low, high]: [f64; 2]| {
        callback.call(|py| pick.call1(py, (node, low, high))?.extract(py))
    };
    let thresholds = runtime::run(py, n_jobs, rows.rows.len(), None, |control| {
        oxcart::move_thresholds(tree, &rows, limits, movable, &pick, control)
    });
    callback.unless_raised(thresholds)
}
