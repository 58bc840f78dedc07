//! One tree's predictions for a table or a row. Rows are shared among the threads of the pool that
//! the caller runs in.

use bytemuck::Zeroable;

use super::blocks::map_blocks;
use super::paths::Paths;
use crate::memory::zeroed;
use crate::{Control, Result, Table, Tree};

impl Tree {
    /// The leaf that one row reaches.
    #[inline]
    pub fn leaf(&self, row: &[f64]) -> Result<usize> {
        self.check_width(row.len())?;
        Ok(self.router()?.leaf(0, |column| row[column]))
    }

    /// The nodes that one row passes, from the root to its leaf.
    pub fn row_path(&self, row: &[f64]) -> Result<Vec<usize>> {
        self.check_width(row.len())?;
        Ok(self.path(|column| row[column]).collect())
    }

    /// `width` items for each row, which start as zeros and are written from some rows' leaves.
    fn map_leaves<T: Zeroable + Send>(
        &self,
        table: &Table,
        control: &Control,
        width: usize,
        write: impl Fn(&[u32], &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        if self.count_rows(table)? == 1 {
            let mut output = zeroed(1, width)?;
            write(&[self.router()?.leaf(0, |column| table.get(0, column)) as u32], &mut output);
            return Ok(output);
        }
        map_blocks(std::slice::from_ref(self), table, control, width, |block, output| {
            block.leaves(self, &block.all_rows()?).map(|leaves| write(&leaves, output))
        })
    }

    /// Each row's leaf, as any integer type that holds a `u32`.
    pub fn apply<T>(&self, table: &Table, control: &Control) -> Result<Vec<T>>
    where
        T: From<u32> + Zeroable + Send,
    {
        self.map_leaves(table, control, 1, |leaves, output| {
            output.iter_mut().zip(leaves).for_each(|(output, &leaf)| *output = T::from(leaf));
        })
    }

    /// Rows × outputs of class codes. Each is the first class of the greatest cost × probability.
    pub fn predict_classes<T>(&self, table: &Table, control: &Control) -> Result<Vec<T>>
    where
        T: From<u32> + Zeroable + Send,
    {
        let (classes, outputs) = (self.leaf_classes()?, self.n_outputs());
        self.map_leaves(table, control, outputs, |leaves, codes| {
            for output in 0..outputs {
                for (row, &leaf) in leaves.iter().enumerate() {
                    codes[row * outputs + output] =
                        classes[leaf as usize * outputs + output].into();
                }
            }
        })
    }

    /// Rows × [`Tree::value_width`]: each output's number, or each class's probability.
    pub fn predict_values(&self, table: &Table, control: &Control) -> Result<Vec<f64>> {
        let (values, width) = (self.leaf_values()?, self.value_width());
        self.map_leaves(table, control, width, |leaves, output| {
            for (row, &leaf) in leaves.iter().enumerate() {
                let own = &mut output[row * width..][..width];
                values.combine(leaf as usize, own, |place, value| *place = value);
            }
        })
    }

    /// The nodes that each row passes.
    pub fn decision_path(&self, table: &Table, control: &Control) -> Result<Paths> {
        Paths::new(std::slice::from_ref(self), self.apply(table, control)?)
    }
}
