//! Cross-validation in two steps, which a cluster can run on different machines: a tree for each
//! fold, and the held-out loss of every subtree.

mod folds;
mod held_out;
mod rounding;
mod subtrees;

pub use folds::{Fold, grow_folds};
pub use held_out::{HeldOut, Scoring};
pub use rounding::{Pick, move_thresholds};
pub use subtrees::{Subtree, score_subtrees, training_losses};

fn bad_folds(problem: String) -> crate::Error {
    crate::Error::Parameter { name: "cv", problem }
}
