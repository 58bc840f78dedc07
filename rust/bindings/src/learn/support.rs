//! The rivals and the support of a tree's splits.

use numpy::PyReadonlyArray1;
use oxcart::{Inquiry, Standing};
use pyo3::prelude::*;

use super::ranking::PyRanking;
use super::{ProblemInput, Rows};
use crate::runtime;
use crate::tree::PyTree;

/// The fields of [`Inquiry`], in their order.
#[derive(FromPyObject)]
pub struct InquiryInput<'py>(
    PyRef<'py, PyTree>,
    PyReadonlyArray1<'py, bool>,
    usize,
    usize,
    Option<Rows<'py>>,
);

#[pyfunction]
#[pyo3(signature = (problem, ranking, inquiry, n_jobs=None))]
pub fn split_table<'py>(
    py: Python<'py>,
    problem: ProblemInput<'_>,
    ranking: PyRef<'_, PyRanking>,
    inquiry: InquiryInput<'_>,
    n_jobs: Option<isize>,
) -> PyResult<Bound<'py, PyAny>> {
    let ((data, params, steps), ranking) = (problem.read()?, ranking.get()?);
    let InquiryInput(tree, nodes, resamples, rivals, groups) = &inquiry;
    let inquiry = Inquiry {
        tree: &tree.0,
        nodes: nodes.as_slice()?,
        resamples: *resamples,
        rivals: *rivals,
        groups: groups.as_ref().map(|groups| groups.as_slice()).transpose()?,
    };
    let steps = steps.saturating_mul(inquiry.resamples);
    let table: Vec<Standing> = runtime::run(py, n_jobs, steps, None, |control| {
        oxcart::split_table(&data, ranking, &params, inquiry, control)
    })?;
    Ok(pythonize::pythonize(py, &table)?)
}
