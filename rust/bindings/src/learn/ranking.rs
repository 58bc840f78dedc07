//! A table's ranks, which Python holds between the steps of a fit.

use numpy::{IntoPyArray, PyReadonlyArray1};
use oxcart::Ranking;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::ProblemInput;
use crate::predict::Array;
use crate::runtime;

/// It is empty once a forest has taken the ranks, which it frees when it has its own copy.
#[pyclass(name = "Ranking", module = "oxcart._core")]
pub struct PyRanking(Option<Ranking>);

/// Each row's stretch, and how alike close rows are.
type Stretches<'py> = (Array<'py, i8>, f64);

fn spent() -> PyErr {
    PyValueError::new_err("a forest has used up this ranking")
}

impl PyRanking {
    pub fn get(&self) -> PyResult<&Ranking> {
        self.0.as_ref().ok_or_else(spent)
    }

    pub fn take(&mut self) -> PyResult<Ranking> {
        self.0.take().ok_or_else(spent)
    }

    fn cells(&self) -> PyResult<usize> {
        let (rows, columns) = self.get()?.shape();
        Ok(rows.saturating_mul(columns))
    }
}

#[pymethods]
impl PyRanking {
    #[new]
    #[pyo3(signature = (problem, n_jobs=None))]
    fn new(py: Python<'_>, problem: ProblemInput<'_>, n_jobs: Option<isize>) -> PyResult<Self> {
        let (data, params, steps) = problem.read()?;
        let rank = |control: &_| Ranking::new(&data, &params, control);
        runtime::run(py, n_jobs, steps, None, rank).map(Some).map(Self)
    }

    #[pyo3(signature = (features, n_jobs=None))]
    fn row_keys<'py>(
        &self,
        py: Python<'py>,
        features: Vec<usize>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, u64>> {
        let ranking = self.get()?;
        let hash = |control: &_| ranking.row_keys(&features, control);
        Ok(runtime::run(py, n_jobs, self.cells()?, None, hash)?.into_pyarray(py))
    }

    #[pyo3(signature = (columns, y, classes, n_jobs=None))]
    fn stretches<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<usize>,
        y: PyReadonlyArray1<'_, f64>,
        classes: Option<usize>,
        n_jobs: Option<isize>,
    ) -> PyResult<Vec<Option<Stretches<'py>>>> {
        let (ranking, y) = (self.get()?, y.as_slice()?);
        let cut = |_: &_| ranking.stretches(&columns, y, classes);
        let found = runtime::run(py, n_jobs, y.len(), None, cut)?.into_iter();
        Ok(found.map(|own| own.map(|it| (it.codes.into_pyarray(py), it.dependence))).collect())
    }

    #[pyo3(signature = (width, n_jobs=None))]
    fn surprisals<'py>(
        &self,
        py: Python<'py>,
        width: usize,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, f64>> {
        let ranking = self.get()?;
        let measure = |control: &_| ranking.surprisals(width, control);
        Ok(runtime::run(py, n_jobs, self.cells()?, None, measure)?.into_pyarray(py))
    }
}
