//! What users hold: one tree or many, with a schema. Predicting, saving and loading.

mod file;
mod predict;
mod schema;
#[cfg(test)]
mod tests;
mod validate;

pub use file::{FORMAT_VERSION, MAX_FILE_BYTES, decode, encode};
pub use schema::{Feature, Kind, Reading, Scalar, Schema, Score, Target};
