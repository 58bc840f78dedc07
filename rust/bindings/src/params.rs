//! Reading the core's parameters and names from Python's dicts and strings.

use oxcart::Params;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::de::DeserializeOwned;

/// One of the core's types, from the plain values that stand for it. An error names it as `what`.
pub fn parse<T: DeserializeOwned>(what: &str, value: &Bound<'_, PyAny>) -> PyResult<T> {
    pythonize::depythonize(value)
        .map_err(|error| PyValueError::new_err(format!("invalid {what}: {error}")))
}

pub fn read(settings: &Bound<'_, PyDict>) -> PyResult<Params> {
    parse("parameter", settings)
}

/// The steps of a fit that would take `greedy` of them. A search can be long on any table.
pub fn steps(greedy: usize, params: &Params) -> usize {
    params.lookahead.map_or(greedy, |_| usize::MAX)
}
