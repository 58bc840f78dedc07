//! Cross-validation in three steps, which a cluster can run on different machines: keys that put
//! the rows in a canonical order, a tree for each fold, and the held-out loss of every subtree.

mod folds;
mod held_out;
mod row_keys;
mod subtrees;

pub use folds::{Fold, grow_folds};
pub use held_out::{HeldOut, Scoring};
pub use row_keys::row_keys;
pub use subtrees::{Subtree, score_subtrees, training_losses};

fn bad_folds(problem: String) -> crate::Error {
    crate::Error::Parameter { name: "cv", problem }
}
