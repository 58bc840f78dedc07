//! Growing a forest's trees, and repeating their draws of rows.

use numpy::{IntoPyArray, PyReadonlyArray1};
use oxcart::{Bootstrap, Urn, memory};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{TargetsInput, Weights, dataset};
use crate::errors::to_python;
use crate::input::{TableInput, view};
use crate::predict::Array;
use crate::tree::PyTree;
use crate::{params, runtime};

#[pyfunction]
#[pyo3(signature = (
    table, targets, weights, params, seeds, draws, balanced=false, n_jobs=None, progress=None
))]
fn fit_forest<'py>(
    py: Python<'py>,
    table: TableInput<'_>,
    targets: TargetsInput<'_>,
    weights: Weights<'_>,
    params: &Bound<'_, PyDict>,
    seeds: Vec<u64>,
    draws: Option<u32>,
    balanced: bool,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Vec<PyTree>, Option<Array<'py, u32>>)> {
    let ((data, steps), params) = (dataset(&table, &targets, &weights)?, params::read(params)?);
    let bootstrap = draws.map(|draws| Bootstrap { draws, balanced });
    let steps = steps.max(draws.unwrap_or(0) as usize).saturating_mul(seeds.len().max(1));
    let grown = runtime::run(py, n_jobs, steps, progress.as_ref(), |control| {
        oxcart::fit_forest(&data, &params, bootstrap, &seeds, control)
    })?;
    let trees = memory::collect(grown.trees.into_iter().map(PyTree)).map_err(to_python)?;
    Ok((trees, grown.urn.map(|urn| urn.into_order().into_pyarray(py))))
}

/// What a fit's draws ran over.
#[pyclass(frozen, name = "Urn", module = "oxcart._core")]
struct PyUrn(Urn);

#[pymethods]
impl PyUrn {
    #[new]
    fn new(order: PyReadonlyArray1<'_, u32>, rows: u32, weights: Weights<'_>) -> PyResult<Self> {
        let order = memory::collect(view(&order)?.iter().copied()).map_err(to_python)?;
        let weights = weights.as_ref().map(view).transpose()?;
        Urn::new(order, rows as usize, weights).map(Self).map_err(to_python)
    }

    fn counts<'py>(&self, py: Python<'py>, draws: u32, seed: u64) -> PyResult<Array<'py, u32>> {
        let draw = |control: &_| self.0.counts(draws, seed, control);
        Ok(runtime::run(py, Some(1), draws as usize, None, draw)?.into_pyarray(py))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyUrn>()?;
    module.add_function(wrap_pyfunction!(fit_forest, module)?)
}
