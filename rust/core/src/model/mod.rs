//! What a fitted tree does: predicting, pruning, explaining, and being saved and loaded.

mod cells;
mod file;
mod json;
mod predict;
mod prune;
mod router;
mod schema;
mod shap;
mod sparse_stack;
mod structure;
mod subtree;
#[cfg(test)]
mod tests;
mod validate;
mod values;

use once_cell::race::OnceBox;

pub use file::{FORMAT_VERSION, MAX_FILE_BYTES, decode, encode};
pub use prune::PathEntry;
pub use schema::{Feature, Kind, Reading, Scalar, Schema, Target};
pub use values::Favourite;

use crate::Result;

/// What prediction derives from a tree on first use. It takes no lock, so it survives a fork.
#[derive(Debug, Default)]
pub(crate) struct Cache {
    router: OnceBox<router::Router>,
    leaf_classes: OnceBox<Vec<u32>>,
}

impl Clone for Cache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Cache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[inline]
fn cached<T>(cell: &OnceBox<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_try_init(|| make().map(Box::new))
}

/// `rows` × `width` zeros, in pages that the threads which write them are the first to touch.
fn zeroed<T: bytemuck::Zeroable>(rows: usize, width: usize) -> Result<Vec<T>> {
    let len = rows.saturating_mul(width);
    bytemuck::allocation::try_zeroed_vec(len)
        .map_err(|()| crate::Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) })
}
