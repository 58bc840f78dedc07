//! The fitted tree, as Python sees it.

use oxcart::Tree;
use pyo3::prelude::*;

#[pyclass(frozen, name = "Tree", module = "oxcart._core")]
pub struct PyTree(pub Tree);
