//! The learning methods, each of which grows trees from a dataset.

mod cross_validation;
mod fit;
mod gains;
#[cfg(feature = "kernels")]
pub mod kernels;

pub use cross_validation::*;
pub use fit::{fit, fit_shard};
pub use gains::{Cut, split_gains};
