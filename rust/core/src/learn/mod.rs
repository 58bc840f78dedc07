//! The learning methods, each of which grows trees from a dataset.

mod bootstrap;
mod cross_validation;
mod fit;
mod forest;
mod gains;
#[cfg(feature = "kernels")]
pub mod kernels;
mod lookahead;
mod node_size;
mod ranking;
mod stretches;
mod support;

pub use bootstrap::{Bootstrap, Draws, Urn};
pub use cross_validation::*;
pub use fit::{fit, fit_shard};
pub use forest::{GrownForest, fit_forest};
pub use gains::{Cut, split_gains};
pub use ranking::Ranking;
pub use stretches::Stretches;
pub use support::{Inquiry, Standing, split_table};
