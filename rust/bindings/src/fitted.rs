//! The base class of `Tree` and `Forest`. Arrays come back flat, and Python's models shape them.

use numpy::IntoPyArray;
use oxcart::model::Fitted;
use oxcart::{Derived, Table, Tree};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::errors::to_python;
use crate::forest::PyForest;
use crate::predict::{Array, Csr, LEVELS_A_STEP, on_table, path_matrix};
use crate::tree::PyTree;

/// A subclass holds its own tree or forest too, which shares its memory with this one.
#[pyclass(frozen, eq, subclass, name = "Fitted", module = "oxcart._core")]
#[derive(PartialEq)]
pub struct PyFitted(pub Fitted);

/// Calls a method that a tree and a forest both have.
macro_rules! either {
    ($fitted:expr, $($call:tt)*) => {
        match &$fitted {
            Fitted::Tree(tree) => tree.$($call)*,
            Fitted::Forest(forest) => forest.$($call)*,
        }
    };
}

/// A `Tree` or a `Forest`, whichever this is.
pub fn to_object(py: Python<'_>, fitted: Fitted) -> PyResult<Bound<'_, PyAny>> {
    match fitted {
        Fitted::Tree(tree) => PyTree(tree).into_bound_py_any(py),
        Fitted::Forest(forest) => Bound::new(py, PyForest::with_base(forest)).map(Bound::into_any),
    }
}

impl PyFitted {
    /// About how many nodes a row visits. Finding the depths of a whole forest would cost too much.
    pub fn levels(&self) -> PyResult<usize> {
        match &self.0 {
            Fitted::Tree(tree) => tree.depth().map_err(to_python),
            Fitted::Forest(forest) => Ok(forest.trees().len() * LEVELS_A_STEP),
        }
    }
}

#[pymethods]
impl PyFitted {
    #[getter]
    fn criterion<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.0.first().criterion())?)
    }

    #[getter]
    fn weighted(&self) -> bool {
        self.0.trees().iter().any(Tree::is_weighted)
    }

    #[getter]
    fn shrinkage(&self) -> f64 {
        self.0.first().shrinkage()
    }

    #[getter]
    fn costs(&self) -> Option<&[f64]> {
        self.0.first().costs()
    }

    #[getter]
    fn node_count(&self) -> usize {
        either!(self.0, node_count())
    }

    #[getter]
    fn training_rows(&self) -> u32 {
        self.0.first().stats(0).n_rows
    }

    fn tested_columns<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, bool>> {
        Ok(self.0.tested_columns().map_err(to_python)?.into_pyarray(py))
    }

    fn with_shrinkage<'py>(&self, py: Python<'py>, shrinkage: f64) -> PyResult<Bound<'py, PyAny>> {
        to_object(py, py.detach(|| self.0.with_shrinkage(shrinkage)).map_err(to_python)?)
    }

    fn with_costs<'py>(
        &self,
        py: Python<'py>,
        costs: Option<Vec<f64>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_object(py, self.0.with_costs(costs.as_deref()).map_err(to_python)?)
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn apply<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, i64>> {
        let job = |table: &Table, control: &_| either!(self.0, apply(table, control));
        Ok(on_table(table, n_jobs, self.levels()?, job)?.into_pyarray(table.py()))
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn predict_classes<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, i64>> {
        let job = |table: &Table, control: &_| either!(self.0, predict_classes(table, control));
        Ok(on_table(table, n_jobs, self.levels()?, job)?.into_pyarray(table.py()))
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn predict_values<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, f64>> {
        let job = |table: &Table, control: &_| either!(self.0, predict_values(table, control));
        Ok(on_table(table, n_jobs, self.levels()?, job)?.into_pyarray(table.py()))
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn decision_path<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Csr<'py>> {
        let job = |table: &Table, control: &_| either!(self.0, decision_path(table, control));
        path_matrix(table.py(), on_table(table, n_jobs, self.levels()?, job)?, n_jobs)
    }

    #[pyo3(signature = (table, sources, n_jobs=None))]
    fn shap_values<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        sources: Vec<usize>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, f64>> {
        // A row visits every node, and works along its path there. One tree's paths may be long.
        let depth = if matches!(self.0, Fitted::Tree(_)) { self.levels()? } else { 0 };
        let levels = self.node_count().saturating_mul(LEVELS_A_STEP + depth);
        let job = |table: &Table, control: &_| {
            either!(self.0, shap_values(table, Derived(&sources), control))
        };
        Ok(on_table(table, n_jobs, levels, job)?.into_pyarray(table.py()))
    }

    fn partial_dependence<'py>(
        &self,
        grid: &Bound<'py, PyAny>,
        features: Vec<usize>,
    ) -> PyResult<Array<'py, f64>> {
        let job = |grid: &Table, control: &_| {
            either!(self.0, partial_dependence(grid, &features, control))
        };
        Ok(on_table(grid, Some(1), self.node_count(), job)?.into_pyarray(grid.py()))
    }

    fn expected_value<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let values = py.detach(|| either!(self.0, expected_value()));
        Ok(values.map_err(to_python)?.into_pyarray(py))
    }

    fn feature_importances<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let shares = py.detach(|| either!(self.0, feature_importances()));
        Ok(shares.map_err(to_python)?.into_pyarray(py))
    }
}
