//! Exact CART decision trees for classification and regression.
//!
//! ```
//! use ndarray::array;
//! use oxcart::{Control, Dataset, Params, Targets, parallel};
//!
//! let x = array![[1.0, 7.0], [2.0, f64::NAN], [3.0, 8.0], [4.0, 7.0]];
//! let y = array![[0], [0], [1], [1]];
//! let data = Dataset {
//!     table: x.view().into(),
//!     targets: Targets::Classes { codes: y.view(), n_classes: vec![2] },
//!     weights: None,
//! };
//! let control = Control::default();
//!
//! // A call uses the threads of the pool that it runs in, and outside one starts none.
//! let tree = parallel::pool(2)?.install(|| oxcart::fit(&data, &Params::default(), &control))?;
//!
//! let rows = array![[2.4, 0.0], [2.6, 0.0]];
//! assert_eq!(tree.predict_classes::<u32>(&rows.view().into(), &control)?, [0, 1]);
//! # Ok::<(), oxcart::Error>(())
//! ```

mod criterion;
mod data;
mod grow;
mod index;
mod learn;
pub mod model;
mod params;
mod predict;
mod split;
mod tree;
mod util;

pub use criterion::penalty::FREE_LEVELS;
pub use data::*;
pub use grow::{AllGather, Alternative};
pub use learn::*;
pub use params::*;
pub use tree::*;
pub use util::control::Control;
pub use util::error::{Error, Result};
pub use util::lanes::vector_bits;
pub use util::{memory, parallel};
