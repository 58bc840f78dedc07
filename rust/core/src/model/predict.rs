//! Predictions for a table or a row. Rows are spread over the pool that the caller runs in.

use bytemuck::Zeroable;

use crate::tree::zeroed;
use crate::{Control, Result, Table, Tree, memory, parallel};

const TASK_ROWS: usize = 4_096;
/// With this few, many rows copy their probabilities from a table of every leaf's.
const FEW_CLASSES: usize = 8;

impl Tree {
    /// The leaf that one row reaches.
    #[inline]
    pub fn leaf(&self, row: &[f64]) -> Result<usize> {
        self.check_width(row.len())?;
        Ok(self.router()?.leaf(self.nodes(), |column| row[column]))
    }

    /// The nodes that one row passes, from the root to its leaf.
    pub fn row_path(&self, row: &[f64]) -> Result<Vec<usize>> {
        self.check_width(row.len())?;
        Ok(self.path(|column| row[column]).collect())
    }

    /// `width` items for each row, which start as zeros and are written from the row's leaf.
    fn map_leaves<T: Zeroable + Send>(
        &self,
        table: &Table,
        control: &Control,
        width: usize,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let (router, nodes) = (self.router()?, self.nodes());
        let mut output = zeroed(self.count_rows(table)?, width)?;
        if output.len() == width {
            write(router.leaf(nodes, |column| table.get(0, column)), &mut output);
            return Ok(output);
        }
        let tasks = memory::collect(output.chunks_mut(TASK_ROWS * width).enumerate())?;
        parallel::map(tasks, |(task, output)| {
            let (first, leaves) = (task * TASK_ROWS, &mut zeroed(output.len() / width, 1)?[..]);
            router.leaves(nodes, table, first, leaves, control)?;
            for (output, &leaf) in output.chunks_exact_mut(width).zip(&*leaves) {
                write(leaf as usize, output);
            }
            Ok(())
        })?;
        Ok(output)
    }

    /// Each row's leaf, as any integer type that holds a `u32`.
    pub fn apply<T>(&self, table: &Table, control: &Control) -> Result<Vec<T>>
    where
        T: From<u32> + Zeroable + Send,
    {
        self.map_leaves(table, control, 1, |leaf, output| output[0] = T::from(leaf as u32))
    }

    /// Rows × outputs of class codes. Each is the first class of the greatest cost × probability.
    pub fn predict_classes<T>(&self, table: &Table, control: &Control) -> Result<Vec<T>>
    where
        T: From<u32> + Zeroable + Send,
    {
        let (classes, width) = (self.leaf_classes()?, self.n_outputs());
        self.map_leaves(table, control, width, |leaf, output| {
            for (index, output) in output.iter_mut().enumerate() {
                *output = T::from(classes[leaf * width + index]);
            }
        })
    }

    /// Rows × [`Tree::value_width`]: each output's number, or each class's probability.
    pub fn predict_values(&self, table: &Table, control: &Control) -> Result<Vec<f64>> {
        let (nodes, width) = (self.node_count(), self.value_width());
        match self.dense_values() {
            Some(values) if width == 1 => {
                self.map_leaves(table, control, 1, |leaf, output| output[0] = values[leaf])
            }
            None if width <= FEW_CLASSES && self.count_rows(table)? > nodes => {
                let mut values = zeroed(nodes, width)?;
                for (node, own) in values.chunks_exact_mut(width).enumerate() {
                    self.leaf_value(node, |index, value| own[index] = value);
                }
                self.map_leaves(table, control, width, |leaf, output| {
                    output.copy_from_slice(&values[leaf * width..][..width]);
                })
            }
            _ => self.map_leaves(table, control, width, |leaf, output| {
                self.leaf_value(leaf, |index, value| output[index] = value);
            }),
        }
    }

    /// The nodes that each row passes, root first, as CSR's `indptr` and `indices`.
    pub fn decision_path(&self, table: &Table, control: &Control) -> Result<(Vec<i64>, Vec<i64>)> {
        let leaves: Vec<u32> = self.apply(table, control)?;
        let (depths, parents) = (self.node_depths()?, self.parents()?);
        let mut starts = memory::filled(leaves.len() + 1, 0)?;
        for (row, &leaf) in leaves.iter().enumerate() {
            starts[row + 1] = starts[row] + i64::from(depths[leaf as usize]) + 1;
        }
        let mut passed = zeroed(starts[leaves.len()] as usize, 1)?;
        for (bounds, mut node) in starts.windows(2).zip(leaves) {
            control.check()?;
            for place in passed[bounds[0] as usize..bounds[1] as usize].iter_mut().rev() {
                *place = i64::from(node);
                node = parents[node as usize];
            }
        }
        Ok((starts, passed))
    }
}
