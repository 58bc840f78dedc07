//! Predicting one row of Python values.
//!
//! Plain values of the kind that their column held at fit are encoded here. Any other row or cell
//! goes to `oxcart.data.rows`, which hands it to the batch path, so both answer and refuse alike.

use numpy::{Element, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use oxcart::model::{Fitted, Kind};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyDate, PyDateTime, PyDelta, PyDict, PyFloat, PyInt, PyList, PyString, PyTime, PyTuple,
    PyTzInfo,
};
use pyo3::{IntoPyObjectExt, intern};

use crate::errors::to_python;
use crate::fitted::PyFitted;
use crate::model_file::{each, kind_of};

/// Rows up to this wide are encoded on the stack.
const NARROW: usize = 64;
/// Whole numbers past 64 bits are levels by their digits, which the batch path works out.
const LARGEST_LEVEL: f64 = 9e18;

enum Encoding {
    Number,
    Boolean,
    /// A value of the origin's type is `(value - origin) // unit`.
    Time {
        origin: Py<PyAny>,
        unit: Py<PyDelta>,
    },
    TimeOfDay,
    Levels {
        codes: Py<PyDict>,
        has_text: bool,
        has_numbers: bool,
    },
}

impl Encoding {
    fn new(column: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = column.py();
        let time = |origin: Bound<'_, PyAny>, days, microseconds| {
            let unit = PyDelta::new(py, days, 0, microseconds, false)?.unbind();
            Ok(Self::Time { origin: origin.unbind(), unit })
        };
        match kind_of(column)? {
            Kind::Float32 | Kind::Number => Ok(Self::Number),
            Kind::Boolean => Ok(Self::Boolean),
            Kind::Date => time(PyDate::new(py, 1970, 1, 1)?.into_any(), 1, 0),
            Kind::Duration => time(PyDelta::new(py, 0, 0, 0, false)?.into_any(), 0, 1),
            Kind::Time => Ok(Self::TimeOfDay),
            Kind::Datetime => {
                let utc = PyTzInfo::utc(py)?;
                let zone = (!column.getattr("time_zone")?.is_none()).then_some(&*utc);
                time(PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, zone)?.into_any(), 0, 1)
            }
            Kind::Category | Kind::Ordered => {
                let (codes, mut has_text, mut has_numbers) = (PyDict::new(py), false, false);
                for (code, level) in column.getattr("levels")?.try_iter()?.enumerate() {
                    let level = level?;
                    has_text |= level.is_instance_of::<PyString>();
                    has_numbers |= !level.is_instance_of::<PyString>();
                    codes.set_item(level, code as f64)?;
                }
                Ok(Self::Levels { codes: codes.unbind(), has_text, has_numbers })
            }
        }
    }
}

#[pyclass(frozen, module = "oxcart._core")]
pub struct RowPredictor {
    fitted: Fitted,
    schema: Py<PyAny>,
    columns: Vec<(Py<PyString>, Encoding)>,
    all_numbers: bool,
    /// Each output's classes as Python values; none for regression.
    labels: Vec<Vec<Py<PyAny>>>,
    number_types: Vec<Py<PyAny>>,
    fallback: Py<PyAny>,
    /// Called with a column's position and a cell that is unusual for it.
    encode_cell: Py<PyAny>,
    /// Each column's position with a value, such as -999, that stands for a missing one there.
    markers: Vec<(usize, f64)>,
}

impl RowPredictor {
    fn number(&self, value: &Bound<'_, PyAny>) -> Option<f64> {
        let own_type = value.get_type();
        self.number_types.iter().find(|known| known.is(&own_type))?;
        value.extract().ok()
    }

    /// A cell's float, unless the cell is unusual for its column.
    fn plain_cell(&self, encoding: &Encoding, value: &Bound<'_, PyAny>) -> Option<f64> {
        let py = value.py();
        if value.is_none() || value.cast_exact::<PyFloat>().is_ok_and(|it| it.value().is_nan()) {
            return Some(f64::NAN);
        }
        match encoding {
            Encoding::Number => self.number(value),
            Encoding::Boolean => self.number(value).filter(|&flag| flag == 0.0 || flag == 1.0),
            Encoding::Time { origin, unit } => {
                let origin =
                    Some(origin.bind(py)).filter(|it| it.get_type().is(value.get_type()))?;
                value.sub(origin).and_then(|since| since.floor_div(unit)?.extract()).ok()
            }
            Encoding::TimeOfDay => {
                let time = value.cast_exact::<PyTime>().ok()?;
                time.getattr(intern!(py, "tzinfo")).ok()?.is_none().then_some(())?;
                let part = |name| time.getattr(name).ok()?.extract::<f64>().ok();
                let minutes = part(intern!(py, "hour"))? * 60.0 + part(intern!(py, "minute"))?;
                let seconds = minutes * 60.0 + part(intern!(py, "second"))?;
                Some(seconds * 1e6 + part(intern!(py, "microsecond"))?)
            }
            Encoding::Levels { codes, has_text, has_numbers } => {
                let is_text = value.is_exact_instance_of::<PyString>();
                let could_match = if is_text {
                    *has_text
                } else {
                    let is_builtin = value.is_exact_instance_of::<PyInt>()
                        || value.is_exact_instance_of::<PyFloat>()
                        || value.is_exact_instance_of::<PyBool>();
                    *has_numbers && is_builtin && self.number(value)?.abs() < LARGEST_LEVEL
                };
                let code = could_match.then(|| codes.bind(py).get_item(value))?.ok()?;
                // Text that is no level as it stands may be one without its padding.
                code.map_or((!is_text).then_some(f64::NAN), |code| code.extract().ok())
            }
        }
    }

    #[inline]
    fn cell(&self, position: usize, value: &Bound<'_, PyAny>) -> PyResult<f64> {
        let encoding = &self.columns[position].1;
        if let (Encoding::Number, Ok(number)) = (encoding, value.cast_exact::<PyFloat>()) {
            return Ok(number.value());
        }
        self.plain_cell(encoding, value).map(Ok).unwrap_or_else(|| {
            self.encode_cell.bind(value.py()).call1((position, value))?.extract()
        })
    }

    fn check_length(&self, length: usize) -> PyResult<()> {
        let expected = self.columns.len();
        if length == expected {
            return Ok(());
        }
        Err(PyValueError::new_err(format!(
            "The row has {length} values, but the model is expecting {expected} features as input."
        )))
    }

    fn read_tuple(&self, row: &Bound<'_, PyTuple>, cells: &mut [f64]) -> PyResult<()> {
        self.check_length(row.len())?;
        for (position, (value, cell)) in row.iter_borrowed().zip(cells).enumerate() {
            *cell = self.cell(position, &value)?;
        }
        Ok(())
    }

    fn read_dict(&self, row: &Bound<'_, PyDict>, cells: &mut [f64]) -> PyResult<()> {
        for (position, ((name, _), cell)) in self.columns.iter().zip(cells).enumerate() {
            let Some(value) = row.get_item(name)? else {
                return Err(PyValueError::new_err(format!(
                    "The row is missing the column {}. Give None for a value that is not known.",
                    name.bind(row.py()).repr()?
                )));
            };
            *cell = self.cell(position, &value)?;
        }
        Ok(())
    }

    /// Copies a row that is an array of `T` and needs no encoding.
    fn read_array<T>(&self, row: &Bound<'_, PyAny>, cells: &mut [f64]) -> Option<()>
    where
        T: Element + Copy + Into<f64>,
    {
        let array = row.cast_exact::<PyArray1<T>>().ok()?;
        (self.all_numbers && array.len() == cells.len() && array.is_aligned()).then_some(())?;
        let array = array.try_readonly().ok()?;
        cells.iter_mut().zip(array.as_array()).for_each(|(cell, &value)| *cell = value.into());
        Some(())
    }

    fn read(&self, row: &Bound<'_, PyAny>, cells: &mut [f64]) -> PyResult<()> {
        self.read_any(row, cells)?;
        for &(position, marker) in &self.markers {
            if let Some(cell) = cells.get_mut(position).filter(|cell| **cell == marker) {
                *cell = f64::NAN;
            }
        }
        Ok(())
    }

    fn read_any(&self, row: &Bound<'_, PyAny>, cells: &mut [f64]) -> PyResult<()> {
        if let Ok(row) = row.cast_exact::<PyDict>() {
            self.read_dict(row, cells)
        } else if let Ok(row) = row.cast_exact::<PyList>() {
            // A tuple cannot change meanwhile, so its items are borrowed without touching their
            // reference counts.
            self.read_tuple(&row.to_tuple(), cells)
        } else if let Ok(row) = row.cast_exact::<PyTuple>() {
            self.read_tuple(row, cells)
        } else if (self.read_array::<f64>(row, cells))
            .or_else(|| self.read_array::<f32>(row, cells))
            .is_some()
        {
            Ok(())
        } else {
            let py = row.py();
            let plain =
                self.fallback.call_method1(py, intern!(py, "plain_row"), (&self.schema, row));
            self.read_any(plain?.bind(py), cells)
        }
    }

    /// Calls `job` with the row's floats.
    #[inline]
    fn with_cells(
        &self,
        row: &Bound<'_, PyAny>,
        job: impl FnOnce(&[f64]) -> oxcart::Result<()>,
    ) -> PyResult<()> {
        let (mut narrow, mut wide) = ([0.0; NARROW], Vec::new());
        let cells = zeros(&mut narrow, &mut wide, self.columns.len());
        self.read(row, cells)?;
        job(cells).map_err(to_python)
    }
}

/// `len` zeros: those on the stack if they are enough, and otherwise on the heap.
#[inline]
fn zeros<'a, T: Copy + Default>(
    stack: &'a mut [T],
    heap: &'a mut Vec<T>,
    len: usize,
) -> &'a mut [T] {
    stack.get_mut(..len).unwrap_or_else(|| {
        heap.resize(len, T::default());
        heap
    })
}

/// One output's answer as it is, or several in a list.
fn per_output<'py>(
    py: Python<'py>,
    outputs: usize,
    mut answer: impl FnMut(usize) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    if outputs == 1 {
        return answer(0);
    }
    (0..outputs).map(answer).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
}

#[pymethods]
impl RowPredictor {
    #[new]
    fn new(
        model: &PyFitted,
        schema: Bound<'_, PyAny>,
        labels: Vec<Vec<Py<PyAny>>>,
        fallback: Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let columns = each(&schema, "columns", |column| {
            Ok((column.getattr("name")?.extract()?, Encoding::new(column)?))
        })?;
        let fitted = model.0.clone();
        let counts = fitted.first().n_classes().unwrap_or_default();
        if !labels.iter().map(Vec::len).eq(counts.iter().map(|&count| count as usize)) {
            return Err(PyValueError::new_err("the schema's classes do not match the tree's"));
        }
        Ok(Self {
            all_numbers: columns.iter().all(|(_, encoding)| matches!(encoding, Encoding::Number)),
            number_types: fallback.getattr("NUMBER_TYPES")?.extract()?,
            encode_cell: fallback.call_method1("CellEncoder", (&schema,))?.unbind(),
            markers: fallback.call_method1("markers_of", (&schema,))?.extract()?,
            schema: schema.unbind(),
            fallback: fallback.unbind(),
            fitted,
            columns,
            labels,
        })
    }

    #[pyo3(signature = (row, /))]
    fn encode(&self, row: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
        let mut cells = vec![0.0; self.columns.len()];
        self.read(row, &mut cells).map(|()| cells)
    }

    #[pyo3(signature = (row, /))]
    fn predict<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, outputs) = (row.py(), self.fitted.first().n_outputs());
        if self.labels.is_empty() {
            let (mut one, mut many) = ([0.0], Vec::new());
            let values = zeros(&mut one, &mut many, outputs);
            self.with_cells(row, |cells| self.fitted.row_values(cells, values))?;
            return per_output(py, outputs, |output| values[output].into_bound_py_any(py));
        }
        let (mut one, mut many) = ([0], Vec::new());
        let classes = zeros(&mut one, &mut many, outputs);
        self.with_cells(row, |cells| self.fitted.row_classes(cells, classes))?;
        per_output(py, outputs, |at| Ok(self.labels[at][classes[at] as usize].bind(py).clone()))
    }

    #[pyo3(signature = (row, /))]
    fn predict_proba<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut probabilities) = (row.py(), vec![0.0; self.fitted.first().value_width()]);
        self.with_cells(row, |cells| self.fitted.row_values(cells, &mut probabilities))?;
        let mut probabilities = probabilities.into_iter();
        per_output(py, self.labels.len(), |output| {
            let own = probabilities.by_ref().take(self.labels[output].len());
            Ok(PyList::new(py, own)?.into_any())
        })
    }
}
