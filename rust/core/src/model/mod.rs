//! What users hold: one tree or many, with a schema. Predicting, saving and loading.

mod file;
mod forest;
mod importance;
mod out_of_bag;
mod schema;
#[cfg(test)]
mod tests;
mod validate;
mod validate_schema;

pub use file::{BINARY_SIGNATURE, Encoding, FORMAT_VERSION, MAX_FILE_BYTES, decode, encode};
pub use forest::Forest;
pub use importance::{Importance, Training};
pub use schema::{Feature, Kind, Reading, Scalar, Schema, Score, Search, Target};

use crate::memory::zeroed;
pub use crate::predict::Paths;
use crate::{Result, Tree};

/// One tree or a forest.
#[derive(Debug, Clone, PartialEq)]
pub enum Fitted {
    /// One tree.
    Tree(Tree),
    /// Trees whose predictions are averaged.
    Forest(Forest),
}

impl Fitted {
    /// Its one tree, or its many.
    pub fn trees(&self) -> &[Tree] {
        match self {
            Self::Tree(tree) => std::slice::from_ref(tree),
            Self::Forest(forest) => forest.trees(),
        }
    }

    /// The first tree, which has the columns, outputs, shrinkage and costs of them all.
    pub fn first(&self) -> &Tree {
        &self.trees()[0]
    }

    /// [`Tree::with_shrinkage`], for every tree.
    pub fn with_shrinkage(&self, shrinkage: f64) -> Result<Self> {
        match self {
            Self::Tree(tree) => tree.with_shrinkage(shrinkage).map(Self::Tree),
            Self::Forest(forest) => forest.with_shrinkage(shrinkage).map(Self::Forest),
        }
    }

    /// [`Tree::with_costs`], for every tree.
    pub fn with_costs(&self, costs: Option<&[f64]>) -> Result<Self> {
        match self {
            Self::Tree(tree) => tree.with_costs(costs).map(Self::Tree),
            Self::Forest(forest) => forest.with_costs(costs).map(Self::Forest),
        }
    }

    /// For each column, whether any split tests it.
    pub fn tested_columns(&self) -> Result<Vec<bool>> {
        let mut tested = zeroed(self.first().n_features(), 1)?;
        for tree in self.trees() {
            tree.nodes().branches.iter().for_each(|it| tested[it.feature as usize] = true);
        }
        Ok(tested)
    }

    /// Writes one row's numbers or probabilities into [`Tree::value_width`] zeros.
    #[inline]
    pub fn row_values(&self, row: &[f64], output: &mut [f64]) -> Result<()> {
        match self {
            Self::Tree(tree) => tree.leaf_value(tree.leaf(row)?, |at, value| output[at] = value),
            Self::Forest(forest) => forest.row_values(row, output)?,
        }
        Ok(())
    }

    /// Writes one row's class code for each output.
    #[inline]
    pub fn row_classes(&self, row: &[f64], classes: &mut [u32]) -> Result<()> {
        match self {
            Self::Tree(tree) => {
                let own = &tree.leaf_classes()?[tree.leaf(row)? * tree.n_outputs()..];
                classes.iter_mut().zip(own).for_each(|(class, own)| *class = *own);
                Ok(())
            }
            Self::Forest(forest) => {
                let mut probabilities = zeroed(forest.first().value_width(), 1)?;
                forest.row_values(row, &mut probabilities)?;
                forest.choose_classes(&probabilities, classes)
            }
        }
    }
}
