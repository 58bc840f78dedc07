//! What a fit is given: the table, the targets and the weights.

mod dataset;
pub(crate) mod table;

pub use dataset::{Dataset, Targets};
pub use table::{Column, Compressed, Major, Table};
