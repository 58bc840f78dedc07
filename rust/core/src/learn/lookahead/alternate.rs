//! Tree alternating optimisation (Carreira-Perpiñán and Tavallali, 2018).
//!
//! With both subtrees of a node and their predictions held fixed, each row loses a known amount
//! more on the left than on the right. The best cut is then the one with the least sum of that on
//! its left, and taking it cannot make the tree worse.

use std::sync::Arc;

use super::Search;
use super::bins::{Cut, Test};
use super::loss::FULL_SCALE;
use super::plan::Plan;
use crate::criterion::penalty;
use crate::{Result, memory};

/// A tree with its leaves' predictions, as the slopes of a row's loss.
enum Fixed {
    Leaf(Vec<f64>),
    Split(Cut, Box<[Fixed; 2]>),
}

/// Which cuts a node may change to.
#[derive(Clone, Copy, PartialEq)]
pub enum Moves {
    /// Those between the bins of any column.
    AnyColumn,
    /// Every threshold of its own column, within two bins.
    Nearby,
}

impl Search<'_> {
    /// The `plan` after one pass from the top down, or `None` if no cut changes. Only its cuts are
    /// meaningful, and they may break the limits on leaves; a rollout along it mends both.
    pub(super) fn alternate(
        &self,
        plan: &Plan,
        rows: &[u32],
        moves: Moves,
    ) -> Result<Option<Arc<Plan>>> {
        let mut changed = false;
        let plan = self.improve_cuts(&self.fix(plan, rows)?, rows, moves, &mut changed)?;
        Ok(changed.then_some(plan))
    }

    fn fix(&self, plan: &Plan, rows: &[u32]) -> Result<Fixed> {
        let Some((cut, [left, right])) = &plan.split else {
            return Ok(Fixed::Leaf(self.loss.slopes(&self.loss.sums(rows))));
        };
        let parts = self.bins.partition(cut, rows, |row| row)?;
        let sides = [self.fix(left, &parts[0])?, self.fix(right, &parts[1])?];
        Ok(Fixed::Split(cut.clone(), Box::new(sides)))
    }

    fn improve_cuts(
        &self,
        tree: &Fixed,
        rows: &[u32],
        moves: Moves,
        changed: &mut bool,
    ) -> Result<Arc<Plan>> {
        let Fixed::Split(cut, sides) = tree else { return Ok(Plan::leaf(0.0)) };
        self.control.check()?;
        let better = match moves {
            Moves::AnyColumn => self.best_of_any_column(cut, sides, rows)?,
            Moves::Nearby => self.best_nearby(cut, sides, rows)?,
        };
        *changed |= better.is_some();
        let cut = better.unwrap_or_else(|| cut.clone());
        let parts = self.bins.partition(&cut, rows, |row| row)?;
        let left = self.improve_cuts(&sides[0], &parts[0], moves, changed)?;
        let right = self.improve_cuts(&sides[1], &parts[1], moves, changed)?;
        Ok(Plan::split(cut, [left, right]))
    }

    /// How much more each of the `rows` loses on the left than on the right, in whole units, and
    /// how many of those units make one of loss.
    fn regrets(&self, sides: &[Fixed; 2], rows: &[u32]) -> Result<(Vec<f64>, f64)> {
        let mut regrets = memory::filled(rows.len(), 0.0)?;
        let places = memory::collect(rows.iter().copied().zip(0..rows.len() as u32))?;
        self.add_losses(&sides[0], 1.0, &places, &mut regrets)?;
        self.add_losses(&sides[1], -1.0, &places, &mut regrets)?;
        let largest = regrets.iter().fold(self.loss.tolerance, |largest, regret| {
            if regret.abs() > largest { regret.abs() } else { largest }
        });
        let scale = FULL_SCALE / rows.len() as f64 / largest;
        regrets.iter_mut().for_each(|regret| *regret = (*regret * scale) as i64 as f64);
        Ok((regrets, scale))
    }

    /// Sends rows, each with its place in `totals`, down a tree, and adds `sign` × their losses.
    fn add_losses(
        &self,
        tree: &Fixed,
        sign: f64,
        rows: &[(u32, u32)],
        totals: &mut [f64],
    ) -> Result<()> {
        match tree {
            Fixed::Leaf(slopes) => {
                for &(row, place) in rows {
                    totals[place as usize] += sign * self.loss.of_row(row, slopes);
                }
            }
            Fixed::Split(cut, sides) => {
                for (side, rows) in sides.iter().zip(self.bins.partition(cut, rows, |it| it.0)?) {
                    self.add_losses(side, sign, &rows, totals)?;
                }
            }
        }
        Ok(())
    }

    fn best_of_any_column(
        &self,
        cut: &Cut,
        sides: &[Fixed; 2],
        rows: &[u32],
    ) -> Result<Option<Cut>> {
        let (regrets, scale) = self.regrets(sides, rows)?;
        let pairs = || rows.iter().copied().zip(regrets.iter().copied());
        let ranks = &self.bins.columns[cut.column].ranks;
        let now: f64 = pairs()
            .map(|(row, regret)| regret * f64::from(cut.goes_left(ranks[row as usize])))
            .sum();
        let (mut least, mut best) = (now + (cut.charge - self.loss.tolerance) * scale, None);
        let terms = pairs().map(|(row, regret)| (row, [(0, regret)]));
        let (histogram, _) = self.bins.histogram(terms, 1)?;
        for (index, column) in self.bins.columns.iter().enumerate() {
            let up_to = &histogram[column.bins()];
            let own = |bin: usize| up_to[bin] - bin.checked_sub(1).map_or(0.0, |at| up_to[at]);
            if column.categorical {
                // Choosing a side for each of many levels would fit noise without being charged.
                let left = (0..up_to.len()).filter(|&bin| own(bin) < 0.0);
                let total = left.clone().map(own).sum();
                if total < least && penalty::is_free(self.params.category_penalty, up_to.len()) {
                    // The bins that are left out of the order lie beyond any place in it.
                    let places = column.places(left)?;
                    (least, best) = (total, Some(Cut::prefix(index, &places, up_to.len(), 0.0)));
                }
                continue;
            }
            let present = column.edges.len();
            let missing = if column.has_missing { own(present).min(0.0) } else { 0.0 };
            for (bin, sum) in up_to[..present].iter().enumerate() {
                if sum + missing < least {
                    (least, best) =
                        (sum + missing, Some(column.threshold(index, bin, missing < 0.0)));
                }
            }
        }
        Ok(best)
    }

    fn best_nearby(&self, cut: &Cut, sides: &[Fixed; 2], rows: &[u32]) -> Result<Option<Cut>> {
        let Test::UpTo(threshold) = cut.test else { return Ok(None) };
        let column = &self.bins.columns[cut.column];
        let (edges, rank) = (&column.edges, |row: u32| column.ranks[row as usize]);
        let bin = edges.partition_point(|&edge| edge < threshold);
        let window = bin.checked_sub(2).map_or(0, |bin| edges[bin] + 1)
            ..=edges[(bin + 2).min(edges.len() - 1)];
        let mut near = memory::collect(rows.iter().copied())?;
        near.retain(|&row| window.contains(&rank(row)));
        near.sort_unstable_by_key(|&row| rank(row));
        let (regrets, scale) = self.regrets(sides, &near)?;
        let now: f64 = regrets[..near.partition_point(|&row| rank(row) <= threshold)].iter().sum();
        let (mut least, mut best, mut total) = (now - self.loss.tolerance * scale, None, 0.0);
        for (place, regret) in regrets.iter().enumerate() {
            total += regret;
            if total < least
                && near.get(place + 1).is_none_or(|&next| rank(next) > rank(near[place]))
            {
                (least, best) = (total, Some(rank(near[place])));
            }
        }
        Ok(best.map(|rank| Cut { test: Test::UpTo(rank), ..cut.clone() }))
    }
}
