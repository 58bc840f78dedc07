//! Borrowing numpy arrays as the core's tables, without a copy.

use ndarray::{ArrayView, Dimension};
use numpy::{
    Element, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray, PyReadonlyArray1,
    PyReadonlyArray2, PyUntypedArrayMethods,
};
use oxcart::{Column, Compressed, Major, Table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::errors::to_python;

/// A view of an array. Fields of packed records are refused: their strides cannot be expressed.
pub fn view<'a, T: Element, D: Dimension>(
    array: &'a PyReadonlyArray<'_, T, D>,
) -> PyResult<ArrayView<'a, T, D>> {
    if !array.is_aligned() {
        return Err(PyValueError::new_err("the array is not aligned in memory; pass a copy"));
    }
    Ok(array.as_array())
}

pub enum ColumnInput<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
}

impl<'py> ColumnInput<'py> {
    fn new(column: &Bound<'py, PyAny>) -> PyResult<Self> {
        match column.cast::<PyArray1<f32>>() {
            Ok(values) => Ok(Self::F32(values.try_readonly()?)),
            Err(_) => Ok(Self::F64(column.cast::<PyArray1<f64>>()?.try_readonly()?)),
        }
    }

    fn column(&self) -> PyResult<Column<'_>> {
        Ok(match self {
            Self::F32(values) => Column::F32(view(values)?),
            Self::F64(values) => Column::F64(view(values)?),
        })
    }
}

pub enum TableInput<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    Sparse {
        by_rows: bool,
        shape: (usize, usize),
        indptr: PyReadonlyArray1<'py, i64>,
        indices: PyReadonlyArray1<'py, i32>,
        data: ColumnInput<'py>,
    },
    Columns(Vec<ColumnInput<'py>>),
}

/// Not derived: that would build an exception for each variant that it tries in vain, which
/// takes longer than predicting a row.
impl<'py> FromPyObject<'_, 'py> for TableInput<'py> {
    type Error = PyErr;

    fn extract(table: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(matrix) = table.cast::<PyArray2<f32>>() {
            Ok(Self::F32(matrix.try_readonly()?))
        } else if let Ok(matrix) = table.cast::<PyArray2<f64>>() {
            Ok(Self::F64(matrix.try_readonly()?))
        } else if let Ok(columns) = table.cast::<PyList>() {
            let columns = columns.iter().map(|column| ColumnInput::new(&column));
            columns.collect::<PyResult<_>>().map(Self::Columns)
        } else {
            Ok(Self::Sparse {
                by_rows: table.getattr("by_rows")?.extract()?,
                shape: table.getattr("shape")?.extract()?,
                indptr: table.getattr("indptr")?.extract()?,
                indices: table.getattr("indices")?.extract()?,
                data: ColumnInput::new(&table.getattr("data")?)?,
            })
        }
    }
}

impl TableInput<'_> {
    pub fn table(&self) -> PyResult<Table<'_>> {
        Ok(match self {
            Self::F32(matrix) => Table::F32(view(matrix)?),
            Self::F64(matrix) => Table::F64(view(matrix)?),
            Self::Columns(columns) => {
                Table::Columns(columns.iter().map(ColumnInput::column).collect::<PyResult<_>>()?)
            }
            Self::Sparse { by_rows, shape, indptr, indices, data } => {
                let major = if *by_rows { Major::Rows } else { Major::Columns };
                let (starts, indices) = (indptr.as_slice()?, indices.as_slice()?);
                let matrix = Compressed::new(major, *shape, starts, indices, data.column()?);
                Table::Sparse(matrix.map_err(to_python)?)
            }
        })
    }
}

/// One of the core's types, from the plain values that stand for it. An error names it as `what`.
pub fn parse<T: serde::de::DeserializeOwned>(what: &str, value: &Bound<'_, PyAny>) -> PyResult<T> {
    pythonize::depythonize(value)
        .map_err(|error| PyValueError::new_err(format!("invalid {what}: {error}")))
}
