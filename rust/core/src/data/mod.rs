//! What a fit is given: the table, the targets and the weights.

mod calendar;
mod dataset;
pub(crate) mod survey;
mod table;

pub use calendar::{Clock, Derived, Part};
pub use dataset::{Dataset, Targets};
pub use survey::{HAS_FRACTION, HAS_MISSING, HAS_WIDE};
pub use table::{Column, Compressed, Major, Table};
