//! Predicting one row of Python values.
//!
//! Plain values of the kind that their column held at fit are encoded here. Any other row or cell
//! goes to `oxcart.data.rows`, which hands it to the batch path, so both answer and refuse alike.

use numpy::{Element, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use oxcart::model::Fitted;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::calendar::{Calendar, parts_of};
use crate::cell::{Encoding, PlainTypes};
use crate::errors::to_python;
use crate::fitted::PyFitted;
use crate::model_file::each;

/// Rows up to this wide are encoded on the stack.
const NARROW: usize = 64;

#[pyclass(frozen, module = "oxcart._core")]
pub struct RowPredictor {
    fitted: Fitted,
    schema: Py<PyAny>,
    columns: Vec<(Py<PyString>, Encoding)>,
    /// The positions of the columns that the model tests. No others are read.
    used: Vec<usize>,
    /// The columns and their calendar parts.
    n_features: usize,
    all_numbers: bool,
    /// Each output's classes as Python values; none for regression.
    labels: Vec<Vec<Py<PyAny>>>,
    types: PlainTypes,
    fallback: Py<PyAny>,
    /// Called with a column's position and a cell that is unusual for it.
    encode_cell: Py<PyAny>,
    /// Each column's position with a value, such as -999, that stands for a missing one there.
    markers: Vec<(usize, f64)>,
    /// Each column that has calendar parts, after its position.
    calendars: Vec<(usize, Calendar)>,
}

impl RowPredictor {
    #[inline]
    fn cell(&self, position: usize, value: &Bound<'_, PyAny>) -> PyResult<f64> {
        let encoding = &self.columns[position].1;
        if let (Encoding::Number, Ok(number)) = (encoding, value.cast_exact::<PyFloat>()) {
            return Ok(number.value());
        }
        self.types.plain_cell(encoding, value).map(Ok).unwrap_or_else(|| {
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
        for &position in &self.used {
            cells[position] = self.cell(position, &*row.get_borrowed_item(position)?)?;
        }
        Ok(())
    }

    fn read_dict(&self, row: &Bound<'_, PyDict>, cells: &mut [f64]) -> PyResult<()> {
        for &position in &self.used {
            let (name, cell) = (&self.columns[position].0, &mut cells[position]);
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
        let (cells, mut parts) = cells.split_at_mut(self.columns.len());
        self.read_any(row, cells)?;
        for &(position, marker) in &self.markers {
            if let Some(cell) = cells.get_mut(position).filter(|cell| **cell == marker) {
                *cell = f64::NAN;
            }
        }
        for (position, calendar) in &self.calendars {
            calendar.clock.read(cells[*position], &calendar.parts, |at, it| parts[at] = it.into());
            parts = &mut parts[calendar.parts.len()..];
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
        let cells = zeros(&mut narrow, &mut wide, self.n_features);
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
        used: Vec<bool>,
        fallback: Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let columns = each(&schema, "columns", |column| {
            Ok((column.getattr("name")?.extract()?, Encoding::new(column)?))
        })?;
        let (mut calendars, mut n_features) = (Vec::new(), columns.len());
        for (position, column) in schema.getattr("columns")?.try_iter()?.enumerate() {
            if let (count @ 1.., column) = column.and_then(|it| Ok((parts_of(&it)?.len(), it)))? {
                calendars.push((position, Calendar::new(&column)?));
                n_features += count;
            }
        }
        let fitted = model.0.clone();
        let counts = fitted.first().n_classes().unwrap_or_default();
        if !labels.iter().map(Vec::len).eq(counts.iter().map(|&count| count as usize)) {
            return Err(PyValueError::new_err("the schema's classes do not match the tree's"));
        }
        Ok(Self {
            used: (0..columns.len()).filter(|&at| used.get(at) == Some(&true)).collect(),
            all_numbers: columns.iter().all(|(_, encoding)| matches!(encoding, Encoding::Number)),
            types: PlainTypes::new(&fallback.getattr("NUMBER_TYPES")?)?,
            calendars,
            encode_cell: fallback.call_method1("CellEncoder", (&schema,))?.unbind(),
            markers: fallback.call_method1("markers_of", (&schema,))?.extract()?,
            schema: schema.unbind(),
            fallback: fallback.unbind(),
            n_features,
            fitted,
            columns,
            labels,
        })
    }

    #[pyo3(signature = (row, /))]
    fn encode(&self, row: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
        let mut cells = vec![0.0; self.n_features];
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
