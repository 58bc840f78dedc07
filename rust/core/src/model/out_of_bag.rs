//! Predicting a forest's own training rows, each by the trees that did not draw it.

use super::Forest;
use crate::memory::zeroed;
use crate::{Control, Error, Result, Table, memory};

impl Forest {
    /// Each tree's entries of `in_bag`.
    pub(super) fn bags<'a>(&self, table: &Table, in_bag: &'a [u8]) -> Result<Vec<&'a [u8]>> {
        let (trees, rows) = (self.trees().len(), self.first().count_rows(table)?);
        if Some(in_bag.len()) != trees.checked_mul(rows) {
            let problem = format!("must have a count for each of {trees} trees and {rows} rows");
            return Err(Error::Parameter { name: "in_bag", problem });
        }
        memory::collect((0..trees).map(|tree| &in_bag[tree * rows..][..rows]))
    }

    /// [`Forest::predict_values`] from only the trees that did not draw each row, and NaN for a row
    /// that every tree drew. `in_bag` is trees × rows.
    pub fn out_of_bag_values(
        &self,
        table: &Table,
        in_bag: &[u8],
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (bags, width) = (self.bags(table, in_bag)?, self.first().value_width());
        self.map_blocks(table, control, width, |block, output| {
            let mut counts = zeroed::<usize>(output.len() / width, 1)?;
            let mut rows = block.all_rows()?;
            for (tree, bag) in self.trees().iter().zip(&bags) {
                // The rows that were not drawn gather at the front, without a branch.
                let mut kept = 0;
                for (row, &drawn) in bag[block.range.clone()].iter().enumerate() {
                    rows[kept] = row as u32;
                    kept += usize::from(drawn == 0);
                    counts[row] += usize::from(drawn == 0);
                }
                self.add_tree(tree, block, &rows[..kept], output)?;
            }
            output.chunks_exact_mut(width).zip(counts).for_each(|(it, n)| self.average(it, n));
            Ok(())
        })
    }
}
