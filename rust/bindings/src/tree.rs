//! The calls that a fitted tree has and a forest lacks.

use numpy::IntoPyArray;
use oxcart::model::{Fitted, decode};
use oxcart::{Control, Objective, PathEntry, Replaced, Tree};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::errors::to_python;
use crate::fitted::PyFitted;
use crate::predict::{Array, field};
use crate::{model_file, nodes, runtime};

#[pyclass(frozen, extends = PyFitted, name = "Tree", module = "oxcart._core")]
pub struct PyTree(pub Tree);

/// The fields of [`Replaced`], in their order.
type ReplacedInput = (Vec<f64>, f64, Vec<f64>, Vec<f64>);

impl<'py> IntoPyObject<'py> for PyTree {
    type Target = Self;
    type Output = Bound<'py, Self>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let base = PyClassInitializer::from(PyFitted(Fitted::Tree(self.0.clone())));
        Bound::new(py, base.add_subclass(self))
    }
}

impl PyTree {
    /// Runs a job whose cost follows the size of the tree.
    fn on_nodes<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&Tree) -> oxcart::Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| job(&self.0)).map_err(to_python)
    }
}

#[pymethods]
impl PyTree {
    #[new]
    fn new<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, Self>> {
        match py.detach(|| decode(data)).map_err(to_python)?.0 {
            Fitted::Tree(tree) => Self(tree).into_pyobject(py),
            Fitted::Forest(_) => Err(PyValueError::new_err("the data is a forest, not one tree")),
        }
    }

    fn __getnewargs__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((model_file::encode_model(this.as_super(), None, true)?,))
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.n_features()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.n_outputs()
    }

    #[getter]
    fn n_classes(&self) -> Option<&[u32]> {
        self.0.n_classes()
    }

    fn path(&self, row: Vec<f64>) -> PyResult<Vec<usize>> {
        self.0.row_path(&row).map_err(to_python)
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.0.n_leaves()
    }

    #[getter]
    fn depth(&self) -> PyResult<usize> {
        self.0.depth().map_err(to_python)
    }

    fn node_arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        nodes::arrays(py, &self.0)
    }

    fn node_levels(&self) -> Vec<(usize, &[u32], &[u32])> {
        nodes::levels(&self.0)
    }

    #[pyo3(signature = (only=None))]
    fn node_values<'py>(&self, py: Python<'py>, only: Option<usize>) -> PyResult<Array<'py, f64>> {
        Ok(self.on_nodes(py, |tree| tree.node_values(only))?.into_pyarray(py))
    }

    #[pyo3(signature = (only=None))]
    fn training_values<'py>(
        &self,
        py: Python<'py>,
        only: Option<usize>,
    ) -> PyResult<Array<'py, f64>> {
        Ok(self.on_nodes(py, |tree| tree.training_values(only))?.into_pyarray(py))
    }

    #[pyo3(signature = (only=None))]
    fn class_counts<'py>(
        &self,
        py: Python<'py>,
        only: Option<usize>,
    ) -> PyResult<Option<Array<'py, f64>>> {
        Ok(self.on_nodes(py, |tree| tree.class_counts(only))?.map(|all| all.into_pyarray(py)))
    }

    fn predicted_classes<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Array<'py, i64>, Array<'py, f64>)> {
        let all = self.on_nodes(py, Tree::predicted_classes)?;
        Ok((
            field(py, &all, |best| i64::from(best.class))?,
            field(py, &all, |best| best.probability)?,
        ))
    }

    fn collapse_alphas<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        Ok(self.on_nodes(py, Tree::collapse_alphas)?.into_pyarray(py))
    }

    fn pruning_path<'py>(
        &self,
        py: Python<'py>,
        distinct: bool,
    ) -> PyResult<(Array<'py, f64>, Array<'py, f64>)> {
        let path: Vec<PathEntry> =
            self.on_nodes(py, if distinct { Tree::pruning_path } else { Tree::collapses })?;
        Ok((field(py, &path, |entry| entry.alpha)?, field(py, &path, |entry| entry.impurity)?))
    }

    fn chi_squares<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        Ok(self.on_nodes(py, Tree::chi_squares)?.into_pyarray(py))
    }

    fn squared_shares<'py>(&self, py: Python<'py>) -> PyResult<Option<Array<'py, f64>>> {
        let all = self.on_nodes(py, Tree::node_moments)?;
        all.map(|all| field(py, &all, |moments| moments[0])).transpose()
    }

    fn rate_variances<'py>(&self, py: Python<'py>) -> PyResult<Option<Array<'py, f64>>> {
        Ok(self.on_nodes(py, Tree::rate_variances)?.map(|all| all.into_pyarray(py)))
    }

    fn with_split_penalty(&self, py: Python<'_>, penalty: f64) -> PyResult<Self> {
        self.on_nodes(py, |tree| tree.with_split_penalty(penalty)).map(Self)
    }

    fn with_charges_of(&self, py: Python<'_>, earlier: &Self) -> PyResult<Self> {
        self.on_nodes(py, |tree| tree.with_charges_of(&earlier.0)).map(Self)
    }

    fn structure<'py>(&self, py: Python<'py>, thresholds: Vec<f64>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, &self.on_nodes(py, |tree| tree.structure(&thresholds))?)?)
    }

    fn with_restored(&self, py: Python<'_>, rows: Vec<ReplacedInput>) -> PyResult<Self> {
        let read = |(cells, weight, used, actual)| Replaced { cells, weight, used, actual };
        let rows: Vec<_> = rows.into_iter().map(read).collect();
        self.on_nodes(py, |tree| tree.with_restored(&rows)).map(Self)
    }

    fn prune(&self, py: Python<'_>, ccp_alpha: f64) -> PyResult<Self> {
        self.on_nodes(py, |tree| tree.prune(ccp_alpha)).map(Self)
    }

    fn prune_to_leaves(&self, py: Python<'_>, n_leaves: usize) -> PyResult<Self> {
        self.on_nodes(py, |tree| tree.prune_to_leaves(n_leaves)).map(Self)
    }

    fn best_subtree(&self, py: Python<'_>, n_leaves: usize, by_error: bool) -> PyResult<Self> {
        let objective = if by_error { Objective::Error } else { Objective::Impurity };
        let job = |control: &Control| self.0.best_subtree(n_leaves, objective, control);
        runtime::run(py, Some(1), self.0.node_count(), None, job).map(Self)
    }

    fn simplify(&self, py: Python<'_>) -> PyResult<Self> {
        self.on_nodes(py, Tree::simplify).map(Self)
    }
}
