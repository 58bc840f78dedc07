//! The Python exception for each of the core's errors.

use oxcart::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};

pyo3::create_exception!(
    oxcart._core,
    StructureError,
    PyValueError,
    "A given split does not suit its rows. Its arguments are the problem and the entry's place."
);

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Parameter { .. } | Error::Input(_) | Error::Model(_) => {
            PyValueError::new_err(message)
        }
        Error::Structure { entry, .. } => StructureError::new_err((message, entry)),
        Error::OutOfMemory { .. } | Error::Threads(_) => PyMemoryError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(message),
    }
}
