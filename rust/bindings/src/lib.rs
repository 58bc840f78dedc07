//! The extension module `oxcart._core`: arrays in and out, the GIL, threads, signals and errors.

mod calendar;
mod cell;
mod columns;
mod errors;
mod fitted;
mod forest;
mod input;
mod learn;
mod model_file;
mod nodes;
mod predict;
mod row;
mod runtime;
mod tree;

// The lock on idle thread pools is safe across a fork only while the GIL guards it.
#[pyo3::pymodule(gil_used = true)]
mod _core {
    #[cfg(feature = "span")]
    #[pymodule_export]
    use crate::runtime::{start_trace, stop_trace};
    #[pymodule_export]
    use crate::{
        calendar::Calendar,
        columns::{in_threads, survey},
        errors::StructureError,
        fitted::PyFitted,
        forest::PyForest,
        learn::cross_validation::{grow_folds, move_thresholds, score_subtrees, training_losses},
        learn::forest::{PyUrn, fit_forest},
        learn::{fit, fit_shard, ranking::PyRanking, split_gains, support::split_table},
        model_file::{decode_model, encode_model},
        row::RowPredictor,
        runtime::{thread_count, vector_bits},
        tree::PyTree,
    };
    use pyo3::prelude::*;

    #[pymodule_init]
    fn add_constants(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("FREE_LEVELS", oxcart::FREE_LEVELS)?;
        module.add("HAS_FRACTION", oxcart::HAS_FRACTION)?;
        module.add("HAS_MISSING", oxcart::HAS_MISSING)?;
        module.add("HAS_WIDE", oxcart::HAS_WIDE)?;
        module.add("MAX_FILE_BYTES", oxcart::model::MAX_FILE_BYTES)?;
        module.add("BINARY_SIGNATURE", oxcart::model::BINARY_SIGNATURE)
    }
}
