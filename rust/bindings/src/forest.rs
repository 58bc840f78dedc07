//! The fitted forest, as Python sees it. Arrays come back flat, and `oxcart.Forest` shapes them.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use oxcart::model::{Forest, Training};
use oxcart::{Control, Table, Tree};
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::input::view;
use crate::predict::{Array, Csr, LEVELS_A_STEP, field, on_table, path_matrix};
use crate::tree::{PyTree, criterion_name};

#[pyclass(frozen, eq, name = "Forest", module = "oxcart._core")]
#[derive(PartialEq)]
pub struct PyForest(pub Forest);

impl PyForest {
    /// Runs a job that takes each row of a table down every tree.
    fn on_table<T: Send>(
        &self,
        table: &Bound<'_, PyAny>,
        n_jobs: Option<isize>,
        job: impl FnOnce(&Forest, &Table, &Control) -> oxcart::Result<T> + Send,
    ) -> PyResult<T> {
        let levels = self.0.trees().len() * LEVELS_A_STEP;
        on_table(table, n_jobs, levels, |table, control| job(&self.0, table, control))
    }
}

#[pymethods]
impl PyForest {
    #[new]
    fn new(trees: Vec<Bound<'_, PyTree>>) -> PyResult<Self> {
        let trees = trees.iter().map(|tree| tree.get().0.clone()).collect();
        Forest::new(trees).map(Self).map_err(to_python)
    }

    fn __getnewargs__(&self) -> (Vec<PyTree>,) {
        (self.trees(),)
    }

    #[getter]
    fn trees(&self) -> Vec<PyTree> {
        self.0.trees().iter().cloned().map(PyTree).collect()
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.0.trees().len()
    }

    #[getter]
    fn node_count(&self) -> usize {
        self.0.node_count()
    }

    #[getter]
    fn criterion(&self) -> &'static str {
        criterion_name(self.0.first())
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

    fn with_shrinkage(&self, py: Python<'_>, shrinkage: f64) -> PyResult<Self> {
        py.detach(|| self.0.with_shrinkage(shrinkage)).map(Self).map_err(to_python)
    }

    fn with_costs(&self, costs: Option<Vec<f64>>) -> PyResult<Self> {
        self.0.with_costs(costs.as_deref()).map(Self).map_err(to_python)
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn apply<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, i64>> {
        Ok(self.on_table(table, n_jobs, Forest::apply)?.into_pyarray(table.py()))
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn predict_classes<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, i64>> {
        Ok(self.on_table(table, n_jobs, Forest::predict_classes)?.into_pyarray(table.py()))
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn predict_values<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, f64>> {
        Ok(self.on_table(table, n_jobs, Forest::predict_values)?.into_pyarray(table.py()))
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn decision_path<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Csr<'py>> {
        path_matrix(table.py(), self.on_table(table, n_jobs, Forest::decision_path)?, n_jobs)
    }

    #[pyo3(signature = (table, n_jobs=None))]
    fn shap_values<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, f64>> {
        let levels = self.node_count().saturating_mul(LEVELS_A_STEP);
        let job = |table: &Table, control: &Control| self.0.shap_values(table, control);
        Ok(on_table(table, n_jobs, levels, job)?.into_pyarray(table.py()))
    }

    fn expected_value<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        Ok(py.detach(|| self.0.expected_value()).map_err(to_python)?.into_pyarray(py))
    }

    fn feature_importances<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        Ok(py.detach(|| self.0.feature_importances()).map_err(to_python)?.into_pyarray(py))
    }

    #[pyo3(signature = (table, in_bag, n_jobs=None))]
    fn out_of_bag_values<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        in_bag: PyReadonlyArray1<'py, u8>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, f64>> {
        let in_bag = in_bag.as_slice()?;
        let values = self.on_table(table, n_jobs, |forest, table, control| {
            forest.out_of_bag_values(table, in_bag, control)
        });
        Ok(values?.into_pyarray(table.py()))
    }

    #[pyo3(signature = (table, targets, weights, in_bag, seed, n_jobs=None))]
    fn permutation_importances<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        targets: PyReadonlyArray2<'py, f64>,
        weights: Option<PyReadonlyArray1<'py, f64>>,
        in_bag: PyReadonlyArray1<'py, u8>,
        seed: u64,
        n_jobs: Option<isize>,
    ) -> PyResult<(Array<'py, f64>, Array<'py, f64>)> {
        let (py, targets, in_bag) = (table.py(), view(&targets)?, in_bag.as_slice()?);
        let weights = weights.as_ref().map(view).transpose()?;
        let all = self.on_table(table, n_jobs, |forest, table, control| {
            let (targets, weights) = (targets.view(), weights.as_ref().map(|it| it.view()));
            let training = Training { table, targets, weights, in_bag };
            forest.permutation_importances(training, seed, control)
        })?;
        Ok((field(py, &all, |it| it.mean)?, field(py, &all, |it| it.error)?))
    }
}
