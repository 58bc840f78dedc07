//! Borrowed input: a matrix in any memory order, separate columns, or a sparse matrix.

use ndarray::{ArrayBase, ArrayView2, Ix1, Ix2, ViewRepr};

use crate::memory::prefetch;
use crate::{Error, Result};

/// The same type as `ArrayView`, spelled so that what holds one stays covariant in `'a`.
pub(crate) type View<'a, T, D> = ArrayBase<ViewRepr<&'a T>, D, T>;

/// A run of floats, with any stride. NaN is a missing value.
#[derive(Debug, Clone, Copy)]
pub enum Column<'a> {
    /// Single precision.
    F32(View<'a, f32, Ix1>),
    /// Double precision.
    F64(View<'a, f64, Ix1>),
}

impl Column<'_> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> f64 {
        match self {
            Self::F32(values) => f64::from(values[index]),
            Self::F64(values) => values[index],
        }
    }

    /// Starts to fetch a cell, if there is one.
    #[inline(always)]
    pub(crate) fn prefetch(&self, index: usize) {
        match self {
            Self::F32(values) => _ = values.get(index).inspect(|&cell| prefetch(cell)),
            Self::F64(values) => _ = values.get(index).inspect(|&cell| prefetch(cell)),
        }
    }
}

/// The axis along which a sparse matrix is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Major {
    /// CSR, for prediction.
    Rows,
    /// CSC, for fitting.
    Columns,
}

/// A sparse matrix whose indices have been checked. Absent cells are zeros.
#[derive(Debug, Clone, Copy)]
pub struct Compressed<'a> {
    major: Major,
    shape: (usize, usize),
    starts: &'a [i64],
    indices: &'a [i32],
    values: Column<'a>,
}

impl<'a> Compressed<'a> {
    /// Takes scipy's `indptr`, `indices` and `data`. Indices must rise within each line.
    pub fn new(
        major: Major,
        shape: (usize, usize),
        starts: &'a [i64],
        indices: &'a [i32],
        values: Column<'a>,
    ) -> Result<Self> {
        let (lines, width) = match major {
            Major::Rows => shape,
            Major::Columns => (shape.1, shape.0),
        };
        let malformed = |problem| Err(Error::Input(format!("malformed sparse matrix: {problem}")));
        if starts.len().checked_sub(1) != Some(lines)
            || starts[0] != 0
            || !starts.is_sorted()
            || starts[lines] as usize > indices.len().min(values.len())
        {
            return malformed("indptr does not match its shape, indices and data");
        }
        for bounds in starts.windows(2) {
            let line = &indices[bounds[0] as usize..bounds[1] as usize];
            if line.iter().any(|&index| index < 0 || index as usize >= width) {
                return malformed("indices are out of range");
            }
            if !line.is_sorted_by(|a, b| a < b) {
                return malformed("indices are unsorted or repeated");
            }
        }
        Ok(Self { major, shape, starts, indices, values })
    }

    pub(crate) fn major(&self) -> Major {
        self.major
    }

    /// The index and value of each stored cell in one row (CSR) or column (CSC).
    pub(crate) fn line(&self, line: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        (self.starts[line] as usize..self.starts[line + 1] as usize)
            .map(|cell| (self.indices[cell] as usize, self.values.get(cell)))
    }

    #[inline]
    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        let (line, index) = match self.major {
            Major::Rows => (row, column),
            Major::Columns => (column, row),
        };
        let start = self.starts[line] as usize;
        self.indices[start..self.starts[line + 1] as usize]
            .binary_search(&(index as i32))
            .map_or(0.0, |offset| self.values.get(start + offset))
    }
}

/// Rows by columns of numbers. Categories are held as level codes.
#[derive(Debug, Clone)]
pub enum Table<'a> {
    /// A single-precision matrix.
    F32(View<'a, f32, Ix2>),
    /// A double-precision matrix.
    F64(View<'a, f64, Ix2>),
    /// Columns of equal length.
    Columns(Vec<Column<'a>>),
    /// A sparse matrix.
    Sparse(Compressed<'a>),
}

impl Table<'_> {
    /// The numbers of rows and of columns. Fails if the columns differ in length.
    pub fn shape(&self) -> Result<(usize, usize)> {
        Ok(match self {
            Self::F32(matrix) => matrix.dim(),
            Self::F64(matrix) => matrix.dim(),
            Self::Sparse(matrix) => matrix.shape,
            Self::Columns(columns) => {
                let rows = columns.first().map_or(0, Column::len);
                if let Some(odd) = columns.iter().position(|column| column.len() != rows) {
                    return Err(Error::Input(format!(
                        "column {odd} has {} rows, but column 0 has {rows}",
                        columns[odd].len()
                    )));
                }
                (rows, columns.len())
            }
        })
    }

    /// One cell.
    #[inline]
    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::F32(matrix) => f64::from(matrix[[row, column]]),
            Self::F64(matrix) => matrix[[row, column]],
            Self::Columns(columns) => columns[column].get(row),
            Self::Sparse(matrix) => matrix.get(row, column),
        }
    }

    /// Starts to fetch a cell of a dense table, if there is one.
    #[inline(always)]
    pub(crate) fn prefetch(&self, row: usize, column: usize) {
        match self {
            Self::F32(matrix) => _ = matrix.get([row, column]).inspect(|&cell| prefetch(cell)),
            Self::F64(matrix) => _ = matrix.get([row, column]).inspect(|&cell| prefetch(cell)),
            Self::Columns(columns) => _ = columns.get(column).inspect(|it| it.prefetch(row)),
            Self::Sparse(_) => (),
        }
    }

    /// Whether a column is in double precision.
    #[inline(always)]
    pub(crate) fn is_double(&self, column: usize) -> bool {
        match self {
            Self::F32(_) => false,
            Self::F64(_) => true,
            _ => matches!(self.stored(column), Column::F64(_)),
        }
    }

    /// One whole column, or for a sparse matrix the stored values of all columns.
    #[inline]
    pub(crate) fn stored(&self, column: usize) -> Column<'_> {
        match self {
            Self::F32(matrix) => Column::F32(matrix.column(column)),
            Self::F64(matrix) => Column::F64(matrix.column(column)),
            Self::Columns(columns) => columns[column],
            Self::Sparse(matrix) => matrix.values,
        }
    }
}

impl<'a> From<ArrayView2<'a, f32>> for Table<'a> {
    fn from(matrix: ArrayView2<'a, f32>) -> Self {
        Self::F32(matrix)
    }
}

impl<'a> From<ArrayView2<'a, f64>> for Table<'a> {
    fn from(matrix: ArrayView2<'a, f64>) -> Self {
        Self::F64(matrix)
    }
}
