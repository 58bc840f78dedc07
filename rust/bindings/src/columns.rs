//! What the encoder of tables asks of the core.

use oxcart::parallel;
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::input::TableInput;
use crate::runtime;

/// Surveying this many cells takes as long as one step of a fit.
const CELLS_PER_STEP: usize = 64;
/// Each column that is being encoded has a few temporary copies, so this bounds the memory.
const COLUMNS_AT_ONCE: usize = 4;

/// numpy and polars let go of the GIL in their long loops, so these calls mostly overlap.
#[pyfunction]
#[pyo3(signature = (work, count, n_jobs=None))]
pub fn in_threads(
    py: Python<'_>,
    work: Py<PyAny>,
    count: usize,
    n_jobs: Option<isize>,
) -> PyResult<Vec<Py<PyAny>>> {
    let outcomes = runtime::run(py, n_jobs, usize::MAX, None, |control| {
        parallel::in_turn((0..count).collect(), COLUMNS_AT_ONCE, |index| {
            control.check().map(|()| Python::attach(|py| work.call1(py, (index,))))
        })
    })?;
    outcomes.into_iter().collect()
}

#[pyfunction]
#[pyo3(signature = (table, n_jobs=1))]
pub fn survey(
    py: Python<'_>,
    table: TableInput<'_>,
    n_jobs: Option<isize>,
) -> PyResult<(Vec<u8>, Vec<f64>)> {
    let table = table.table()?;
    let (rows, columns) = table.shape().map_err(to_python)?;
    let steps = rows.saturating_mul(columns) / CELLS_PER_STEP;
    runtime::run(py, n_jobs, steps, None, |_| {
        let found = table.survey()?;
        let has_missing = found.iter().any(|bits| bits & oxcart::HAS_MISSING != 0);
        let counts = if has_missing { table.count_missing()? } else { Vec::new() };
        Ok((found, oxcart::memory::collect(counts.iter().map(|&it| f64::from(it) / rows as f64))?))
    })
}
