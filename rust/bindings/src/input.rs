//! Borrowing numpy arrays as the core's tables, without a copy.

use ndarray::{ArrayView, Dimension};
use numpy::{Element, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use oxcart::{Column, Compressed, Major, Table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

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

#[derive(FromPyObject)]
pub enum ColumnInput<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
}

impl ColumnInput<'_> {
    fn column(&self) -> PyResult<Column<'_>> {
        Ok(match self {
            Self::F32(values) => Column::F32(view(values)?),
            Self::F64(values) => Column::F64(view(values)?),
        })
    }
}

#[derive(FromPyObject)]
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
