//! Many trees, whose predictions are averaged.
//!
//! Threads share out the rows, and each row adds up its trees in their order. So no result depends
//! on the number of threads, or on which rows are predicted together.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::paths::{Paths, paths};
use crate::tree::{ClassChooser, RoundedRows, Router, check_shrunken_size, zeroed};
use crate::{Control, Error, Result, Table, Tree, TreeInfo, memory, parallel};

/// A block of rows goes through one tree after another. It is about this large, so that it stays
/// in the second-level cache beside a tree.
const BLOCK_BYTES: usize = 1 << 19;
/// The fewest rows that are worth a block of their own.
const LEAST_BLOCK_ROWS: usize = 64;
/// Up to this many rows go one at a time, through all the trees together.
const FEW_ROWS: usize = 8;
/// Rows are copied for quicker reading if there is a tree for every so many of their columns.
const COLUMNS_A_TREE: usize = 8;

/// Trees of the same columns and outputs. Clones share their memory.
#[derive(Debug, Clone, PartialEq)]
pub struct Forest {
    trees: Arc<[Tree]>,
    /// A power of two that keeps the sum of the trees' values from overflowing; nearly always 1.
    scale: f64,
}

/// Consecutive rows of a table, which one task takes through the trees.
pub(super) struct Block<'a> {
    table: &'a Table<'a>,
    pub first: usize,
    /// Empty if the rows are read in place.
    copy: Vec<f32>,
    leaves: Vec<u32>,
    control: &'a Control,
}

impl Block<'_> {
    /// Each row's leaf. A row whose entry of `skipped` is not 0 is left out, and given node 0.
    pub fn leaves(&mut self, tree: &Tree, skipped: &[u8]) -> Result<&[u32]> {
        let (Self { table, first, copy, leaves, control }, router) = (self, tree.router()?);
        control.check()?;
        if copy.is_empty() {
            router.table_leaves(table, (*first, skipped), leaves, control)?;
        } else {
            let cells = RoundedRows { table, copy, first: *first, width: tree.n_features() };
            router.leaves(cells, (*first, skipped), leaves, control)?;
        }
        Ok(leaves)
    }
}

impl Forest {
    /// A forest of at least one tree. All must have the same columns, outputs, shrinkage and costs.
    pub fn new(trees: Vec<Tree>) -> Result<Self> {
        let Some(first) = trees.first() else {
            return Err(Error::Input("a forest needs at least one tree".into()));
        };
        let form = |tree: &Tree| {
            let TreeInfo { n_features, outputs, .. } = tree.info();
            (n_features, outputs, tree.shrinkage())
        };
        if let Some(odd) =
            trees.iter().position(|it| form(it) != form(first) || it.costs() != first.costs())
        {
            return Err(Error::Input(format!(
                "tree {odd} has other columns, outputs, shrinkage or costs than the first tree"
            )));
        }
        let room = (2 * trees.len()).next_power_of_two() as f64;
        let is_huge = |value: &f64| value.abs() > f64::MAX / room;
        let has_huge = trees.iter().filter_map(Tree::dense_values).any(|it| it.iter().any(is_huge));
        Ok(Self { trees: trees.into(), scale: if has_huge { 1.0 / room } else { 1.0 } })
    }

    /// The trees, in the order that they were added.
    pub fn trees(&self) -> &[Tree] {
        &self.trees
    }

    /// The first tree, which has the columns, outputs, shrinkage and costs of them all.
    pub fn first(&self) -> &Tree {
        &self.trees[0]
    }

    /// How many nodes the trees have in all.
    pub fn node_count(&self) -> usize {
        self.trees.iter().map(Tree::node_count).sum()
    }

    fn map_trees(&self, change: impl Fn(&Tree) -> Result<Tree>) -> Result<Self> {
        Self::new(self.trees.iter().map(change).collect::<Result<_>>()?)
    }

    /// [`Tree::with_shrinkage`] for every tree.
    pub fn with_shrinkage(&self, shrinkage: f64) -> Result<Self> {
        check_shrunken_size(shrinkage, self.node_count(), self.first())?;
        self.map_trees(|tree| tree.with_shrinkage(shrinkage))
    }

    /// The same forest, which predicts the class of the greatest cost × mean probability.
    pub fn with_costs(&self, costs: Option<&[f64]>) -> Result<Self> {
        self.map_trees(|tree| tree.with_costs(costs))
    }

    /// The mean of the trees' importances, as shares. A tree that removes no impurity has no say.
    pub fn feature_importances(&self) -> Result<Vec<f64>> {
        let mut sums = zeroed::<f64>(self.first().n_features(), 1)?;
        for tree in self.trees() {
            sums.iter_mut().zip(tree.feature_importances()?).for_each(|(sum, own)| *sum += own);
        }
        let total = sums.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        sums.iter_mut().for_each(|sum| *sum /= total);
        Ok(sums)
    }

    /// Adds one tree's value to a sum over trees.
    #[inline(always)]
    pub(super) fn add(&self, sum: &mut f64, value: f64) {
        *sum += value * self.scale;
    }

    /// Turns sums over so many trees into means.
    pub(super) fn average(&self, sums: &mut [f64], trees: usize) {
        let divisor = trees as f64 * self.scale;
        sums.iter_mut().for_each(|sum| *sum /= divisor);
    }

    /// `width` items for each row, which start as zeros and are written a block at a time.
    pub(super) fn map_blocks<T: Zeroable + Send>(
        &self,
        table: &Table,
        control: &Control,
        width: usize,
        write: impl Fn(&mut Block, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let (rows, columns) = (self.first().count_rows(table)?, self.first().n_features());
        let mut output = zeroed(rows, width)?;
        if rows > LEAST_BLOCK_ROWS {
            // Otherwise every thread would build every tree's tables at the same time.
            let prepare = |tree: &Tree| tree.router().and(tree.leaf_values()).map(drop);
            parallel::map(self.trees.iter().collect(), prepare)?;
        }
        let worth_copying = columns <= COLUMNS_A_TREE * self.trees.len()
            && columns * size_of::<f32>() <= BLOCK_BYTES / LEAST_BLOCK_ROWS;
        let copied = if worth_copying { columns } else { 0 };
        let row_bytes =
            (copied + 1) * size_of::<f32>() + self.first().value_width() * size_of::<f64>();
        let blocks =
            rows.div_ceil((BLOCK_BYTES / row_bytes).max(1)).next_multiple_of(parallel::threads());
        let block_rows = rows.div_ceil(blocks.max(1)).max(LEAST_BLOCK_ROWS);
        let tasks = output.chunks_mut(block_rows.saturating_mul(width)).enumerate();
        parallel::map(memory::collect(tasks)?, |(task, output)| {
            let (first, count) = (task * block_rows, output.len() / width);
            let mut copy = zeroed(count, copied)?;
            for (row, cells) in (first..).zip(copy.chunks_exact_mut(copied.max(1))) {
                cells.iter_mut().enumerate().for_each(|(at, it)| *it = table.get(row, at) as f32);
            }
            write(&mut Block { table, first, copy, leaves: zeroed(count, 1)?, control }, output)
        })?;
        Ok(output)
    }

    /// Rows × trees of leaves, as any integer type that holds a `u32`.
    pub fn apply<T>(&self, table: &Table, control: &Control) -> Result<Vec<T>>
    where
        T: From<u32> + Zeroable + Send,
    {
        let width = self.trees.len();
        self.map_blocks(table, control, width, |block, output| {
            for (index, tree) in self.trees.iter().enumerate() {
                let places = output[index..].iter_mut().step_by(width);
                places.zip(block.leaves(tree, &[])?).for_each(|(it, &leaf)| *it = T::from(leaf));
            }
            Ok(())
        })
    }

    /// The nodes that each row passes in each tree. Nodes are numbered on through the trees.
    pub fn decision_path(&self, table: &Table, control: &Control) -> Result<Paths> {
        paths(&self.trees, &self.apply(table, control)?, control)
    }

    /// Writes the mean of the trees' values for one row into [`Tree::value_width`] zeros.
    pub fn row_values(&self, row: &[f64], output: &mut [f64]) -> Result<()> {
        self.first().check_width(row.len())?;
        let mut routers = memory::with_capacity(self.trees.len())?;
        self.trees.iter().try_for_each(|tree| tree.router().map(|router| routers.push(router)))?;
        let mut leaves = zeroed(routers.len(), 1)?;
        Router::leaves_of_row(&routers, row, &mut leaves)?;
        for (tree, &leaf) in self.trees.iter().zip(&leaves) {
            tree.leaf_values()?.combine(leaf as usize, output, |sum, value| self.add(sum, value));
        }
        self.average(output, self.trees.len());
        Ok(())
    }

    /// Writes the mean of the trees' values for a block's rows into zeros.
    fn block_values(&self, block: &mut Block, output: &mut [f64]) -> Result<()> {
        let (columns, width) = (self.first().n_features(), self.first().value_width());
        if block.leaves.len() <= FEW_ROWS && !block.copy.is_empty() {
            for (row, output) in (block.first..).zip(output.chunks_exact_mut(width)) {
                let cells =
                    memory::collect((0..columns).map(|column| block.table.get(row, column)))?;
                self.row_values(&cells, output)?;
            }
            return Ok(());
        }
        for tree in self.trees() {
            let values = tree.leaf_values()?;
            for (sums, &leaf) in output.chunks_exact_mut(width).zip(block.leaves(tree, &[])?) {
                values.combine(leaf as usize, sums, |sum, value| self.add(sum, value));
            }
        }
        self.average(output, self.trees.len());
        Ok(())
    }

    /// Rows × [`Tree::value_width`]: the mean of the trees' numbers or probabilities.
    pub fn predict_values(&self, table: &Table, control: &Control) -> Result<Vec<f64>> {
        let width = self.first().value_width();
        self.map_blocks(table, control, width, |block, output| self.block_values(block, output))
    }

    /// Writes each output's class, given one row's mean probabilities.
    pub fn choose_classes<T: From<u32>>(
        &self,
        probabilities: &[f64],
        classes: &mut [T],
    ) -> Result<()> {
        let mut chooser = ClassChooser::new(self.first())?;
        for (place, &probability) in probabilities.iter().enumerate() {
            chooser.offer(place, probability, |output, class| classes[output] = T::from(class));
        }
        Ok(())
    }

    /// Rows × outputs of class codes. Each is the first class of the greatest cost × probability.
    pub fn predict_classes<T>(&self, table: &Table, control: &Control) -> Result<Vec<T>>
    where
        T: From<u32> + Zeroable + Send,
    {
        let (outputs, width) = (self.first().n_outputs(), self.first().value_width());
        self.map_blocks(table, control, outputs, |block, classes| {
            let mut values = zeroed(classes.len() / outputs, width)?;
            self.block_values(block, &mut values)?;
            (values.chunks_exact(width).zip(classes.chunks_exact_mut(outputs))).try_for_each(
                |(probabilities, classes)| self.choose_classes(probabilities, classes),
            )
        })
    }

    /// The mean of the trees' [`Tree::expected_value`].
    pub fn expected_value(&self) -> Result<Vec<f64>> {
        let mut sums = zeroed(self.first().value_width(), 1)?;
        for tree in self.trees() {
            sums.iter_mut().zip(tree.expected_value()?).for_each(|(sum, own)| self.add(sum, own));
        }
        self.average(&mut sums, self.trees.len());
        Ok(sums)
    }

    /// The mean of the trees' [`Tree::shap_values`], which is exact because they are linear.
    pub fn shap_values(&self, table: &Table, control: &Control) -> Result<Vec<f64>> {
        let mut output = self.first().zeroed_shap_values(table)?;
        let share = 1.0 / self.trees.len() as f64;
        self.trees
            .iter()
            .try_for_each(|it| it.add_shap_values(table, share, &mut output, control))?;
        Ok(output)
    }
}
