//! The extension module `oxcart._core`: arrays in and out, the GIL, threads, signals and errors.

mod errors;
mod input;
mod runtime;
mod tree;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<tree::PyTree>()?;
    Ok(())
}
