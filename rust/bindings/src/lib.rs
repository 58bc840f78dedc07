//! The extension module `oxcart._core`: arrays in and out, the GIL, threads, signals and errors.

mod errors;
mod fitted;
mod forest;
mod input;
mod learn;
mod model_file;
mod nodes;
mod params;
mod predict;
mod row;
mod runtime;
mod tree;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<fitted::PyFitted>()?;
    module.add_class::<tree::PyTree>()?;
    module.add_class::<forest::PyForest>()?;
    module.add_class::<row::RowPredictor>()?;
    module.add_function(wrap_pyfunction!(model_file::encode_model, module)?)?;
    module.add_function(wrap_pyfunction!(model_file::decode_model, module)?)?;
    module.add_function(wrap_pyfunction!(nodes::tested_columns, module)?)?;
    module.add_function(wrap_pyfunction!(nodes::training_rows, module)?)?;
    module.add("FREE_LEVELS", oxcart::FREE_LEVELS)?;
    module.add("MAX_FILE_BYTES", oxcart::model::MAX_FILE_BYTES)?;
    module.add("BINARY_SIGNATURE", oxcart::model::BINARY_SIGNATURE)?;
    learn::register(module)?;
    module.add_function(wrap_pyfunction!(runtime::thread_count, module)?)?;
    Ok(())
}
