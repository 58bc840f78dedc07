//! Taking one row, or a dense or sparse table in blocks of rows, through fitted trees.
//!
//! The walk itself is the [`Router`](crate::tree::Router)'s, which each tree builds and caches.

mod blocks;
mod paths;
mod rounding;
mod shallow;
mod tree;

pub(crate) use blocks::{Block, map_blocks};
pub use paths::Paths;
pub(crate) use shallow::Shallow;
