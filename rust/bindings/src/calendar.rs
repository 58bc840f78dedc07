//! The calendar parts of a column of `oxcart.schema.types`.

use numpy::{IntoPyArray, PyReadonlyArray1};
use oxcart::model::Kind;
use oxcart::{Clock, Part};
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::errors::to_python;
use crate::input::view;
use crate::model_file::{each, kind_of};
use crate::predict::Array;

pub fn parts_of(column: &Bound<'_, PyAny>) -> PyResult<Vec<Part>> {
    each(column, "calendar", |part| crate::input::parse("calendar part", part))
}

/// A column's clock, and the parts that the model reads from it.
#[pyclass(frozen, module = "oxcart._core")]
pub struct Calendar {
    pub clock: Clock,
    pub parts: Vec<Part>,
}

#[pymethods]
impl Calendar {
    #[new]
    pub fn new(column: &Bound<'_, PyAny>) -> PyResult<Self> {
        let zone: Option<String> = column.getattr("time_zone")?.extract()?;
        let clock = Clock::new(kind_of(column)? == Kind::Date, zone.as_deref());
        Ok(Self { clock: clock.map_err(to_python)?, parts: parts_of(column)? })
    }

    #[getter]
    fn fixed_offset(&self) -> Option<i32> {
        self.clock.fixed_offset()
    }

    fn meaningful_parts<'py>(
        &self,
        times: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, times) = (times.py(), view(&times)?);
        Ok(pythonize(py, &py.detach(|| self.clock.meaningful_parts(times)))?)
    }

    fn columns<'py>(&self, times: PyReadonlyArray1<'py, f64>) -> PyResult<Vec<Array<'py, f32>>> {
        let (py, times) = (times.py(), view(&times)?);
        let columns = py.detach(|| self.clock.columns(times, &self.parts)).map_err(to_python)?;
        Ok(columns.into_iter().map(|column| column.into_pyarray(py)).collect())
    }
}
