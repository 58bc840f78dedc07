//! Exact CART decision trees for classification and regression.

mod control;
mod error;
pub mod memory;
pub mod model;
pub mod parallel;
mod params;
mod table;
mod tree;

pub use control::Control;
pub use error::{Error, Result};
pub use params::{Criterion, Monotonic, Params, Splitter, Strategy};
pub use table::{Column, Compressed, Major, Table};
pub use tree::{ClassWeights, Node, Rule, Split, Tree, Values};
