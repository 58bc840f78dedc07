//! Making a tree from the lists of the binary file, whatever those hold.

use super::estimates::{Estimates, restore};
use super::pack::{PackedTree, PackedValues};
use crate::memory::zeroed;
use crate::model::validate::{check_tree, damaged, ensure};
use crate::tree::{ALL_FLAGS, BY_LEVELS, Branch, LevelSet, Nodes, running_totals};
use crate::{ClassWeights, Result, Tree, Values, memory};

const MISMATCH: &str = "the lists of splits and leaves do not match the nodes";

impl PackedTree<'_> {
    /// The tree, once it has passed validation.
    pub fn unpack(&self) -> Result<Tree> {
        let right = self.right.to_u32()?;
        let mut nodes = Nodes::of_shape(right.iter().map(|&distance| distance == 0))?;
        nodes.siblings_adjacent = self.siblings_adjacent;
        let (splits, leaves) = nodes.splits_and_leaves()?;
        ensure!(
            leaves.len() == splits.len() + 1,
            "it has {} leaves in {} nodes",
            leaves.len(),
            right.len()
        );
        self.read_rules(&mut nodes, splits.len())?;
        let (mut values, split_values) = self.values.unpack(&leaves)?;
        let (numbers, width) = match &mut values {
            Values::Numbers { n_outputs, values } => (&mut values[..], *n_outputs),
            Values::Classes(_) => (&mut [][..], 0),
        };

        let (rows, features) = (self.leaf_rows.to_u32()?, self.features.to_u32()?);
        let (split_impurities, gains) = (self.impurities.to_u64()?, self.gains.to_u64()?);
        let (leaf_weights, split_weights) = match &self.weights {
            Some((leaves, splits)) => (leaves.to_f64()?, splits.to_u64()?),
            None => (memory::collect(rows.iter().map(|&it| it.into()))?, zeroed(splits.len(), 1)?),
        };
        let of_splits = [features.len(), split_impurities.len(), gains.len(), split_weights.len()];
        let of_leaves = [rows.len(), leaf_weights.len()];
        ensure!(of_splits == [splits.len(); 4] && of_leaves == [leaves.len(); 2], "{MISMATCH}");
        nodes.leaf_impurities = self.leaf_impurities.to_floats(leaves.len())?;
        let (mut weights, mut impurities) = (zeroed(right.len(), 1)?, zeroed(right.len(), 1)?);
        for (index, &leaf) in leaves.iter().enumerate() {
            nodes.set_n_rows(leaf as usize, rows[index]);
            weights[leaf as usize] = leaf_weights[index];
            impurities[leaf as usize] = nodes.leaf_impurities.get_or(index, 0.0);
        }

        // From the leaves up, since each split's estimates need its children.
        let mut branches = zeroed::<Branch>(splits.len(), 1)?;
        for (index, (&node, branch)) in splits.iter().zip(&mut branches).enumerate().rev() {
            let (node, distance) = (node as usize, right[node as usize] as usize);
            let in_range = distance > 1 && distance < right.len() - node;
            ensure!(in_range, "node {node}'s right child is out of range");
            let right = (node + distance) as u32;
            let pair = nodes.children_of(node, right);
            let mut estimates = Estimates::new(pair, &weights, &impurities);
            for output in 0..width {
                let place = |node: usize| node * width + output;
                let estimate = estimates.value(numbers[place(pair[0])], numbers[place(pair[1])]);
                numbers[place(node)] = restore(split_values[index * width + output], estimate);
            }
            nodes.set_n_rows(node, nodes.n_rows(pair[0]).saturating_add(nodes.n_rows(pair[1])));
            let impurity = restore(split_impurities[index], estimates.impurity());
            weights[node] = restore(split_weights[index], estimates.weight);
            impurities[node] = impurity;
            let gain = restore(gains[index], estimates.gain(impurity, self.gain_scale));
            *branch = Branch { gain, impurity, feature: features[index], right };
        }
        nodes.branches = branches;
        if self.weights.is_some() {
            nodes.set_weights(weights)?;
        }
        if self.siblings_adjacent {
            nodes.set_siblings_adjacent();
        }
        let tree =
            Tree::new(self.criterion, self.n_features as usize, self.weighted, nodes, values);
        check_tree(&tree).map(|()| tree)
    }

    /// Sets the thresholds and levels of this many splits.
    fn read_rules(&self, nodes: &mut Nodes, splits: usize) -> Result<()> {
        nodes.flags = memory::collect(self.flags.0.iter().copied())?;
        ensure!(nodes.flags.len() == splits, "{MISMATCH}");
        let seen = nodes.flags.iter().fold(0, |seen, flags| seen | flags);
        ensure!(seen & !ALL_FLAGS == 0, "a split has an unknown flag");
        nodes.below = self.below.to_floats(splits)?;
        nodes.above = self.above.to_floats(splits)?;
        nodes.thresholds = self.thresholds.to_floats(splits)?;
        nodes.codes = self.levels.to_u32()?;
        let (counts, mut end) = (self.level_counts.to_u32()?, 0_usize);
        let mut counts = counts.into_iter();
        let mut next_end = || {
            counts
                .next()
                .map(|count| count as usize)
                .ok_or_else(|| damaged("a split has no levels"))
        };
        for split in (0..splits).filter(|&split| nodes.flags[split] & BY_LEVELS != 0) {
            let (start, middle) = (end, end.saturating_add(next_end()?));
            end = middle.saturating_add(next_end()?);
            let set = LevelSet { split: split as u32, start, middle, end };
            memory::push(&mut nodes.level_sets, set)?;
        }
        ensure!(
            counts.len() == 0 && end == nodes.codes.len(),
            "the levels do not match the splits"
        );
        Ok(())
    }
}

impl PackedValues<'_> {
    /// The values, with zeros for a regression's splits, and the residuals that will fill those.
    fn unpack(&self, leaves: &[u32]) -> Result<(Values, Vec<u64>)> {
        let nodes = 2 * leaves.len() - 1;
        match self {
            Self::Regression { n_outputs, leaves: own, splits } => {
                let (width, own, splits) = (*n_outputs as usize, own.to_f64()?, splits.to_u64()?);
                let lengths = [own.len(), splits.len() + width].map(Some);
                let fits = width > 0 && lengths == [leaves.len().checked_mul(width); 2];
                ensure!(fits, "it needs a value for each node and output");
                let mut values = zeroed(nodes, width)?;
                for output in 0..width {
                    for (index, &leaf) in leaves.iter().enumerate() {
                        values[leaf as usize * width + output] = own[index * width + output];
                    }
                }
                Ok((Values::Numbers { n_outputs: width, values }, splits))
            }
            Self::Classification { n_classes, count, class, weight, rows, constrained } => {
                let count = count.to_u32()?;
                ensure!(count.len() == leaves.len(), "the class weights do not match the leaves");
                let mut starts = zeroed::<usize>(nodes + 1, 1)?;
                leaves
                    .iter()
                    .zip(count)
                    .for_each(|(&leaf, n)| starts[leaf as usize + 1] = n as usize);
                let weights = ClassWeights {
                    n_classes: n_classes.to_u32()?,
                    starts: running_totals(starts),
                    classes: class.to_u32()?,
                    weights: weight.to_f64()?,
                    counts: rows.as_ref().map(|rows| rows.to_u32()).transpose()?,
                    constrained: constrained.as_ref().map(|all| all.to_f64()).transpose()?,
                };
                Ok((Values::Classes(weights), Vec::new()))
            }
        }
    }
}
