//! Many trees, whose predictions are averaged.
//!
//! Threads share out the rows, and each row adds up its trees in their order. So no result depends
//! on the number of threads, or on which rows are predicted together.

use std::sync::Arc;

use bytemuck::Zeroable;

use crate::memory::zeroed;
use crate::predict::{Block, Paths, Shallow, map_blocks};
use crate::tree::{ClassChooser, Router, check_shrunken_size};
use crate::{Control, Derived, Error, Result, Table, Tree, TreeInfo, memory, parallel};

/// Up to this many rows go one at a time, through all the trees together.
const FEW_ROWS: usize = 8;

/// Trees of the same columns and outputs. Clones share their memory.
#[derive(Debug, Clone, PartialEq)]
pub struct Forest {
    trees: Arc<[Tree]>,
    /// A power of two that keeps the sum of the trees' values from overflowing; nearly always 1.
    scale: f64,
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
            trees.iter().position(|it| form(it) != form(first) || !it.has_costs_of(first))
        {
            return Err(Error::Input(format!(
                "tree {odd} has other columns, outputs, shrinkage or costs than the first tree"
            )));
        }
        let headroom = (2 * trees.len()).next_power_of_two() as f64;
        let is_huge = |value: &f64| value.abs() > f64::MAX / headroom;
        let has_huge = trees.iter().filter_map(Tree::dense_values).any(|it| it.iter().any(is_huge));
        Ok(Self { trees: trees.into(), scale: if has_huge { 1.0 / headroom } else { 1.0 } })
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
        let first = self.first().with_costs(costs)?;
        self.map_trees(|tree| Ok(tree.with_costs_of(&first)))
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
    fn add(&self, sum: &mut f64, value: f64) {
        *sum += value * self.scale;
    }

    /// Turns sums over this many trees into means.
    pub(super) fn average(&self, sums: &mut [f64], trees: usize) {
        let divisor = trees as f64 * self.scale;
        sums.iter_mut().for_each(|sum| *sum /= divisor);
    }

    /// [`map_blocks`] for work that reads the leaves' values.
    pub(super) fn map_blocks<T: Zeroable + Send>(
        &self,
        table: &Table,
        control: &Control,
        width: usize,
        write: impl Fn(&Block, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        // Built here, or else every thread would build every tree's at the same time.
        parallel::map(self.trees.iter().collect(), |tree| tree.leaf_values().map(drop))?;
        map_blocks(&self.trees, table, control, width, write)
    }

    /// Rows × trees of leaves, as any integer type that holds a `u32`.
    pub fn apply<T>(&self, table: &Table, control: &Control) -> Result<Vec<T>>
    where
        T: From<u32> + Zeroable + Send,
    {
        let width = self.trees.len();
        map_blocks(&self.trees, table, control, width, |block, output| {
            let rows = block.all_rows()?;
            for (index, tree) in self.trees.iter().enumerate() {
                for (row, leaf) in block.leaves(tree, &rows)?.into_iter().enumerate() {
                    output[row * width + index] = leaf.into();
                }
            }
            Ok(())
        })
    }

    /// The nodes that each row passes in each tree. Nodes are numbered on through the trees.
    pub fn decision_path(&self, table: &Table, control: &Control) -> Result<Paths> {
        Paths::new(&self.trees, self.apply(table, control)?)
    }

    /// Writes the mean of the trees' values for one row into [`Tree::value_width`] zeros.
    pub fn row_values(&self, row: &[f64], output: &mut [f64]) -> Result<()> {
        self.first().check_width(row.len())?;
        let mut routers = memory::with_capacity(self.trees.len())?;
        self.trees.iter().try_for_each(|tree| tree.router().map(|router| routers.push(router)))?;
        let mut leaves = zeroed(routers.len(), 1)?;
        Router::leaves_of_row(&routers, row, &mut leaves);
        for (tree, &leaf) in self.trees.iter().zip(&leaves) {
            tree.leaf_values()?.combine(leaf as usize, output, |sum, value| self.add(sum, value));
        }
        self.average(output, self.trees.len());
        Ok(())
    }

    /// Adds one tree's values for some of a block's rows to their sums.
    pub(super) fn add_tree(
        &self,
        tree: &Tree,
        block: &Block,
        rows: &[u32],
        sums: &mut [f64],
    ) -> Result<()> {
        let (values, width, scale) = (tree.leaf_values()?, tree.value_width(), self.scale);
        for (&row, leaf) in rows.iter().zip(block.leaves(tree, rows)?) {
            let own = &mut sums[row as usize * width..][..width];
            values.combine(leaf as usize, own, |sum, value| *sum += value * scale);
        }
        Ok(())
    }

    /// Writes the mean of the trees' values for a block's rows into zeros.
    fn block_values(
        &self,
        block: &Block,
        shallow: Option<&Shallow>,
        output: &mut [f64],
    ) -> Result<()> {
        let (columns, width) = (self.first().n_features(), self.first().value_width());
        if block.range.len() <= FEW_ROWS && columns <= self.node_count() {
            for (row, output) in block.range.clone().zip(output.chunks_exact_mut(width)) {
                let cells =
                    memory::collect((0..columns).map(|column| block.table.get(row, column)))?;
                self.row_values(&cells, output)?;
            }
            return Ok(());
        }
        if let Some((shallow, rounded)) = shallow.zip(block.rounded) {
            shallow.add_values(block, rounded, output)?;
            self.average(output, self.trees.len());
            return Ok(());
        }
        let rows = block.all_rows()?;
        let mut trees = memory::with_capacity(self.trees.len())?;
        for tree in self.trees() {
            trees.push((tree.router()?, tree.leaf_values()?));
        }
        // A sparse row is spread once for all the trees.
        let steps = trees.iter().map(|(router, _)| router.mean_depth).sum();
        if !block.spread_rows(&rows, steps, |row, cells| {
            for (router, values) in &trees {
                let (leaf, sums) = (router.leaf(0, |at| cells[at]), &mut output[row * width..]);
                values.combine(leaf, &mut sums[..width], |sum, value| self.add(sum, value));
            }
        })? {
            self.trees.iter().try_for_each(|tree| self.add_tree(tree, block, &rows, output))?;
        }
        self.average(output, self.trees.len());
        Ok(())
    }

    /// Rows × [`Tree::value_width`]: the mean of the trees' numbers or probabilities.
    pub fn predict_values(&self, table: &Table, control: &Control) -> Result<Vec<f64>> {
        let (width, shallow) =
            (self.first().value_width(), Shallow::new(&self.trees, table, self.scale)?);
        self.map_blocks(table, control, width, |block, output| {
            self.block_values(block, shallow.as_ref(), output)
        })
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
        let shallow = Shallow::new(&self.trees, table, self.scale)?;
        self.map_blocks(table, control, outputs, |block, classes| {
            let mut values = zeroed(classes.len() / outputs, width)?;
            self.block_values(block, shallow.as_ref(), &mut values)?;
            (values.chunks_exact(width).zip(classes.chunks_exact_mut(outputs))).try_for_each(
                |(probabilities, classes)| self.choose_classes(probabilities, classes),
            )
        })
    }

    /// The mean of what each tree gives, which is `rows` × [`Tree::value_width`] values.
    fn mean_over_trees(
        &self,
        rows: usize,
        values: impl Fn(&Tree) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let mut sums = zeroed(rows, self.first().value_width())?;
        for tree in self.trees() {
            sums.iter_mut().zip(values(tree)?).for_each(|(sum, own)| self.add(sum, own));
        }
        self.average(&mut sums, self.trees.len());
        Ok(sums)
    }

    /// The mean of the trees' [`Tree::expected_value`].
    pub fn expected_value(&self) -> Result<Vec<f64>> {
        self.mean_over_trees(1, Tree::expected_value)
    }

    /// The mean of the trees' [`Tree::partial_dependence`].
    pub fn partial_dependence(
        &self,
        grid: &Table,
        features: &[usize],
        control: &Control,
    ) -> Result<Vec<f64>> {
        let rows = grid.shape()?.0;
        self.mean_over_trees(rows, |tree| tree.partial_dependence(grid, features, control))
    }

    /// The mean of the trees' [`Tree::shap_values`], which is exact because they are linear.
    pub fn shap_values(
        &self,
        table: &Table,
        derived: Derived,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let mut output = self.first().zeroed_shap_values(table, derived)?;
        let share = 1.0 / self.trees.len() as f64;
        self.trees
            .iter()
            .try_for_each(|it| it.add_shap_values(table, derived, share, &mut output, control))?;
        Ok(output)
    }
}
