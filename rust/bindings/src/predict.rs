//! Running a job on a table, and handing back its arrays.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use oxcart::model::Paths;
use oxcart::{Control, Table, memory};
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::input::TableInput;
use crate::runtime;

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// scipy's `data`, `indices` and `indptr`.
pub type Csr<'py> = (Array<'py, i64>, Array<'py, i32>, Array<'py, i64>);

/// Fewer steps than this take less time than handing the GIL to another thread and back.
const KEEP_THE_GIL: usize = 64;
/// About how many levels a row descends in one of [`runtime::run`]'s steps.
pub const LEVELS_A_STEP: usize = 32;

/// Runs `job` on a table, each of whose rows visits about `levels` nodes.
pub fn on_table<T: Send>(
    table: &Bound<'_, PyAny>,
    n_jobs: Option<isize>,
    levels: usize,
    job: impl FnOnce(&Table, &Control) -> oxcart::Result<T> + Send,
) -> PyResult<T> {
    let input: TableInput = table.extract()?;
    let (py, table) = (table.py(), input.table()?);
    let rows = table.shape().map_err(to_python)?.0;
    let steps = rows.saturating_mul((levels / LEVELS_A_STEP).max(1));
    if steps < KEEP_THE_GIL {
        return job(&table, &Control::default()).map_err(to_python);
    }
    runtime::run(py, n_jobs, steps, None, |control| job(&table, control))
}

/// The paths as a matrix. numpy allocates it, since it asks for huge pages, and that halves the time.
pub fn path_matrix(py: Python<'_>, paths: Paths, n_jobs: Option<isize>) -> PyResult<Csr<'_>> {
    let (numpy, entries) = (py.import("numpy")?, paths.n_entries());
    let ones: Array<i64> = numpy.call_method1("empty", (entries, "int64"))?.cast_into()?;
    let nodes: Array<i32> = numpy.call_method1("empty", (entries, "int32"))?.cast_into()?;
    let mut borrowed = (nodes.try_readwrite()?, ones.try_readwrite()?);
    let slices = (borrowed.0.as_slice_mut()?, borrowed.1.as_slice_mut()?);
    runtime::run(py, n_jobs, entries / LEVELS_A_STEP, None, |control| {
        paths.write(slices.0, slices.1, control)
    })?;
    drop(borrowed);
    Ok((ones, nodes, paths.starts.into_pyarray(py)))
}

/// An array of one number from each record.
pub fn field<'py, R, T: numpy::Element>(
    py: Python<'py>,
    records: &[R],
    get: impl Fn(&R) -> T,
) -> PyResult<Array<'py, T>> {
    Ok(memory::collect(records.iter().map(get)).map_err(to_python)?.into_pyarray(py))
}
