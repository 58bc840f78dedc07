//! Growing a forest's trees, and repeating their draws of rows.

use numpy::IntoPyArray;
use oxcart::{Bootstrap, Draws, Urn, memory};
use pyo3::prelude::*;

use super::ranking::PyRanking;
use super::{ProblemInput, Rows, Weights};
use crate::errors::to_python;
use crate::input::view;
use crate::predict::Array;
use crate::runtime;
use crate::tree::PyTree;

/// A dict with the fields of [`Bootstrap`] and of its [`Draws`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct BootstrapInput<'py> {
    rows: u32,
    reserves: bool,
    balanced: bool,
    groups: Option<Rows<'py>>,
    chooses_node_size: bool,
}

impl BootstrapInput<'_> {
    fn read(&self) -> PyResult<Bootstrap<'_>> {
        let Self { rows, reserves, balanced, chooses_node_size, .. } = *self;
        let groups = self.groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
        Ok(Bootstrap { draws: Draws { rows, reserves }, balanced, groups, chooses_node_size })
    }
}

type Grown<'py> = (Vec<PyTree>, Option<Array<'py, u32>>, Option<u32>);

#[pyfunction]
#[pyo3(signature = (problem, ranking, seeds, bootstrap, n_jobs=None, progress=None))]
pub fn fit_forest<'py>(
    py: Python<'py>,
    problem: ProblemInput<'_>,
    mut ranking: PyRefMut<'_, PyRanking>,
    seeds: Vec<u64>,
    bootstrap: Option<BootstrapInput<'_>>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Grown<'py>> {
    let (data, params, steps) = problem.read()?;
    let bootstrap = bootstrap.as_ref().map(BootstrapInput::read).transpose()?;
    let draws = bootstrap.map_or(0, |bootstrap| bootstrap.draws.rows as usize);
    let (steps, ranking) = (steps.max(draws).saturating_mul(seeds.len().max(1)), ranking.take()?);
    let grown = runtime::run(py, n_jobs, steps, progress.as_ref(), |control| {
        oxcart::fit_forest(&data, ranking, &params, bootstrap, &seeds, control)
    })?;
    let trees = memory::collect(grown.trees.into_iter().map(PyTree)).map_err(to_python)?;
    let order = grown.urn.map(|urn| urn.into_order().into_pyarray(py));
    Ok((trees, order, grown.min_samples_split))
}

/// What a fit's draws ran over.
#[pyclass(frozen, name = "Urn", module = "oxcart._core")]
pub struct PyUrn(Urn);

#[pymethods]
impl PyUrn {
    #[new]
    fn new(
        order: Rows<'_>,
        rows: u32,
        weights: Weights<'_>,
        groups: Option<Rows<'_>>,
    ) -> PyResult<Self> {
        let order = memory::collect(view(&order)?.iter().copied()).map_err(to_python)?;
        let weights = weights.as_ref().map(view).transpose()?;
        let groups = groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
        Urn::new(order, rows as usize, weights, groups).map(Self).map_err(to_python)
    }

    fn counts<'py>(
        &self,
        py: Python<'py>,
        rows: u32,
        reserves: bool,
        seed: u64,
    ) -> PyResult<Array<'py, u32>> {
        let draw = |control: &_| self.0.counts(Draws { rows, reserves }, seed, control);
        Ok(runtime::run(py, Some(1), rows as usize, None, draw)?.into_pyarray(py))
    }
}
