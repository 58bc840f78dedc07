//! Partial dependence by a weighted walk of the tree (Friedman, 2001).

use crate::memory::zeroed;
use crate::util::lanes::{self, members};
use crate::{Control, Error, Result, Table, Tree, memory};

/// The rows that walk the tree together, as the bits of a word.
const ROWS: usize = 64;

impl Tree {
    /// Rows × [`Tree::value_width`]: the mean prediction where the `features` have the values in
    /// a row of the `grid`. A split on any other column sends a row both ways, in the shares of
    /// the training weight.
    pub fn partial_dependence(
        &self,
        grid: &Table,
        features: &[usize],
        control: &Control,
    ) -> Result<Vec<f64>> {
        let ((rows, columns), width) = (grid.shape()?, self.value_width());
        if columns != features.len() {
            return Err(Error::Input("the grid needs one column for each feature".into()));
        }
        let (mut means, mut pending) = (zeroed::<f64>(rows, width)?, Vec::new());
        for first in (0..rows).step_by(ROWS) {
            control.check()?;
            memory::push(&mut pending, (0, lanes::first(ROWS.min(rows - first)), 1.0))?;
            while let Some((node, here, share)) = pending.pop() {
                let Some((split, children)) = self.split(node).zip(self.children(node)) else {
                    self.leaf_value(node, |place, value| {
                        members(here).for_each(|row| {
                            means[(first + row) * width + place] += share * value;
                        });
                    });
                    continue;
                };
                let sides = match features.iter().position(|&it| it == split.feature as usize) {
                    Some(column) => {
                        let goes_left =
                            |&row: &usize| split.goes_left(grid.get(first + row, column));
                        let left =
                            members(here).filter(goes_left).fold(0, |set, row| set | 1 << row);
                        [(left, share), (here & !left, share)]
                    }
                    None => self.child_shares(children).map(|own| (here, share * own)),
                };
                for (child, (rows, share)) in children.into_iter().zip(sides) {
                    if rows != 0 {
                        memory::push(&mut pending, (child, rows, share))?;
                    }
                }
            }
        }
        Ok(means)
    }
}
