//! What the encoder of tables asks of the core.

use pyo3::prelude::*;

use crate::errors::to_python;
use crate::input::TableInput;
use crate::runtime;

/// Surveying this many cells takes as long as one step of a fit.
const CELLS_PER_STEP: usize = 64;

#[pyfunction]
#[pyo3(signature = (table, n_jobs=1))]
pub fn survey(py: Python<'_>, table: TableInput<'_>, n_jobs: Option<isize>) -> PyResult<Vec<u8>> {
    let table = table.table()?;
    let (rows, columns) = table.shape().map_err(to_python)?;
    let steps = rows.saturating_mul(columns) / CELLS_PER_STEP;
    runtime::run(py, n_jobs, steps, None, |_| table.survey())
}
