//! What every other folder uses: errors, cancellation, memory, threads and arithmetic.

pub mod control;
pub mod error;
pub mod float;
pub mod lanes;
pub mod memory;
pub mod parallel;
#[cfg(feature = "span")]
pub mod span;
