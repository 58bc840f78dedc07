//! The calls that a fitted forest has and a tree lacks.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use oxcart::model::{Fitted, Forest, Training};
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::fitted::PyFitted;
use crate::input::view;
use crate::predict::{Array, field, on_table};
use crate::tree::PyTree;

#[pyclass(frozen, extends = PyFitted, name = "Forest", module = "oxcart._core")]
pub struct PyForest(pub Forest);

impl PyForest {
    pub fn with_base(forest: Forest) -> PyClassInitializer<Self> {
        let base = PyClassInitializer::from(PyFitted(Fitted::Forest(forest.clone())));
        base.add_subclass(Self(forest))
    }
}

#[pymethods]
impl PyForest {
    #[new]
    fn new(trees: Vec<Bound<'_, PyTree>>) -> PyResult<PyClassInitializer<Self>> {
        let trees = trees.iter().map(|tree| tree.get().0.clone()).collect();
        Forest::new(trees).map(Self::with_base).map_err(to_python)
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

    #[pyo3(signature = (table, in_bag, n_jobs=None))]
    fn out_of_bag_values<'py>(
        this: &Bound<'py, Self>,
        table: &Bound<'py, PyAny>,
        in_bag: PyReadonlyArray1<'py, u8>,
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, f64>> {
        let in_bag = in_bag.as_slice()?;
        let (forest, levels) = (&this.get().0, this.as_super().get().levels()?);
        let values = on_table(table, n_jobs, levels, |table, control| {
            forest.out_of_bag_values(table, in_bag, control)
        });
        Ok(values?.into_pyarray(table.py()))
    }

    #[pyo3(signature = (table, outcomes, sources, in_bag, seed, n_jobs=None))]
    fn permutation_importances<'py>(
        this: &Bound<'py, Self>,
        table: &Bound<'py, PyAny>,
        outcomes: (PyReadonlyArray2<'py, f64>, Option<PyReadonlyArray1<'py, f64>>),
        sources: Vec<usize>,
        in_bag: PyReadonlyArray1<'py, u8>,
        seed: u64,
        n_jobs: Option<isize>,
    ) -> PyResult<(Array<'py, f64>, Array<'py, f64>)> {
        let (py, targets, in_bag) = (table.py(), view(&outcomes.0)?, in_bag.as_slice()?);
        let weights = outcomes.1.as_ref().map(view).transpose()?;
        let (forest, levels) = (&this.get().0, this.as_super().get().levels()?);
        let all = on_table(table, n_jobs, levels, |table, control| {
            let (targets, weights) = (targets.view(), weights.as_ref().map(|it| it.view()));
            let training =
                Training { table, derived: oxcart::Derived(&sources), targets, weights, in_bag };
            forest.permutation_importances(training, seed, control)
        })?;
        Ok((field(py, &all, |it| it.mean)?, field(py, &all, |it| it.error)?))
    }
}
