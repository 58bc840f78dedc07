//! The learner: table → sample → sorted index → split search → growth.

mod criteria;
mod cross_validation;
mod data;
mod fit;
mod float;
mod gains;
mod grow;
mod index;
#[cfg(feature = "kernels")]
pub mod kernels;
mod partition;
mod sample;
mod search;
mod summary;

pub use cross_validation::{Fold, Subtree, cross_validate};
pub use data::{Dataset, Targets};
pub use fit::{fit, fit_shard};
pub use gains::{Cut, split_gains};
pub use grow::AllGather;
