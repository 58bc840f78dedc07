//! Walking a tree without recursion, and what follows from its splits alone.

use crate::{Result, Tree, memory};

/// A step of a depth-first walk, left side first.
#[derive(Debug, Clone, Copy)]
pub(super) enum Visit {
    Enter(usize),
    Leave(usize),
}

impl Tree {
    /// Enters and leaves every node from `root` down.
    pub(super) fn walk(
        &self,
        root: usize,
        mut visit: impl FnMut(Visit) -> Result<()>,
    ) -> Result<()> {
        let mut pending = vec![Visit::Enter(root)];
        while let Some(step) = pending.pop() {
            visit(step)?;
            let Visit::Enter(node) = step else { continue };
            match self.children(node) {
                None => visit(Visit::Leave(node))?,
                Some([left, right]) => {
                    memory::reserve(&mut pending, 3)?;
                    pending.extend([Visit::Leave(node), Visit::Enter(right), Visit::Enter(left)]);
                }
            }
        }
        Ok(())
    }

    /// Each split node with its children. Parents come before their children.
    pub fn splits(&self) -> impl DoubleEndedIterator<Item = (usize, [usize; 2])> {
        (0..self.node_count()).filter_map(|node| Some((node, self.children(node)?)))
    }

    /// The gain of the node's split, or 0 in a leaf.
    #[inline]
    pub(super) fn gain(&self, node: usize) -> f64 {
        self.split(node).map_or(0.0, |split| split.gain)
    }

    /// Whether the node has a split that the user gave.
    #[inline]
    pub fn is_given(&self, node: usize) -> bool {
        self.split(node).is_some_and(|split| split.given)
    }

    /// The nodes that a row passes, from the root to its leaf. `cell` gives a column's value.
    pub fn path(&self, cell: impl Fn(usize) -> f64) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(0), move |&node| self.nodes.child(node, &cell))
    }

    /// Each node's parent; the root is its own.
    pub fn parents(&self) -> Result<Vec<u32>> {
        let mut parents = memory::filled(self.node_count(), 0)?;
        for (node, [left, right]) in self.splits() {
            (parents[left], parents[right]) = (node as u32, node as u32);
        }
        Ok(parents)
    }

    /// The number of splits above each node.
    pub fn node_depths(&self) -> Result<Vec<u32>> {
        let mut depths = self.parents()?;
        for node in 1..depths.len() {
            depths[node] = depths[depths[node] as usize] + 1;
        }
        Ok(depths)
    }

    /// The most splits on a path.
    pub fn depth(&self) -> Result<usize> {
        Ok(self.router()?.depth)
    }

    /// Each column's share of the impurity that the splits remove; zeros if they remove none.
    pub fn feature_importances(&self) -> Result<Vec<f64>> {
        let mut gains = memory::filled(self.n_features(), 0.0)?;
        for split in &self.nodes.branches {
            gains[split.feature as usize] += split.gain;
        }
        let total: f64 = gains.iter().sum();
        if total > 0.0 {
            gains.iter_mut().for_each(|gain| *gain /= total);
        }
        Ok(gains)
    }
}
