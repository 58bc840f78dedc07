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
use crate::split::penalty;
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
        let (mut rows, mut changed) = (memory::collect(rows.iter().copied())?, false);
        let tree = self.fix(plan, &mut rows)?;
        let plan = self.improve_cuts(&tree, &mut rows, moves, &mut changed)?;
        Ok(changed.then_some(plan))
    }

    fn fix(&self, plan: &Plan, rows: &mut [u32]) -> Result<Fixed> {
        let Some((cut, [left, right])) = &plan.split else {
            return Ok(Fixed::Leaf(self.loss.slopes(&self.loss.sums(rows))));
        };
        let on_left = self.bins.partition(cut, rows)?;
        let sides = [self.fix(left, &mut rows[..on_left])?, self.fix(right, &mut rows[on_left..])?];
        Ok(Fixed::Split(cut.clone(), Box::new(sides)))
    }

    fn improve_cuts(
        &self,
        tree: &Fixed,
        rows: &mut [u32],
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
        let on_left = self.bins.partition(&cut, rows)?;
        let left = self.improve_cuts(&sides[0], &mut rows[..on_left], moves, changed)?;
        let right = self.improve_cuts(&sides[1], &mut rows[on_left..], moves, changed)?;
        Ok(Plan::split(cut, [left, right]))
    }

    /// How much more each of the `rows` loses on the left than on the right, in whole units, and
    /// how many of those units make one of loss.
    fn regrets(&self, sides: &[Fixed; 2], rows: &[u32]) -> Result<(Vec<f64>, f64)> {
        let mut regrets = memory::filled(rows.len(), 0.0)?;
        let mut places = memory::collect(rows.iter().copied().zip(0..rows.len() as u32))?;
        let mut spare = memory::filled(rows.len(), (0, 0))?;
        self.add_losses(&sides[0], 1.0, &mut places, &mut spare, &mut regrets);
        self.add_losses(&sides[1], -1.0, &mut places, &mut spare, &mut regrets);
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
        rows: &mut [(u32, u32)],
        spare: &mut [(u32, u32)],
        totals: &mut [f64],
    ) {
        match tree {
            Fixed::Leaf(slopes) => {
                for &(row, place) in &*rows {
                    totals[place as usize] += sign * self.loss.of_row(row, slopes);
                }
            }
            Fixed::Split(cut, sides) => {
                let on_left = self.bins.partition_by(cut, rows, spare, |(row, _)| row);
                self.add_losses(&sides[0], sign, &mut rows[..on_left], spare, totals);
                self.add_losses(&sides[1], sign, &mut rows[on_left..], spare, totals);
            }
        }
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
        let histogram = self.bins.histogram(terms, &[regrets.iter().sum()])?;
        for (index, column) in self.bins.columns.iter().enumerate() {
            let sums = &histogram[column.bins()];
            if column.categorical {
                // Choosing a side for each of many levels would fit noise without being charged.
                let total = sums.iter().map(|sum| sum.min(0.0)).sum();
                if total < least && penalty::is_free(self.params.category_penalty, sums.len()) {
                    let left = (0..sums.len()).filter(|&bin| sums[bin] < 0.0);
                    (least, best) = (total, Some(column.subset(index, left, 0.0)));
                }
                continue;
            }
            let missing = sums.get(column.edges.len()).map_or(0.0, |sum| sum.min(0.0));
            let (mut total, mut last) = (missing, None);
            for (bin, sum) in sums[..column.edges.len()].iter().enumerate() {
                total += sum;
                if total < least {
                    (least, last) = (total, Some(bin));
                }
            }
            best = last.map(|bin| column.threshold(index, bin, missing < 0.0)).or(best);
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
