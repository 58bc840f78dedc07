//! How far each threshold of a pruned tree can move before the rows object.
//!
//! A threshold that moves hands rows to the subtree on its other side, which changes the loss of the
//! whole tree. The rows cannot tell the two thresholds apart while that change stays within a few
//! times one row's noise, which is the likelihood-ratio interval of a change point (Hansen, 2000).

use super::held_out::{HeldOut, Routed, Scoring};
use super::subtrees::units;
use crate::{Control, Error, Given, GivenSplit, Result, Rule, Tree, memory, parallel};

/// How many times one row's noise a threshold's move may cost: that interval's 95% point.
const TOLERANCE: f64 = 7.35;
/// A threshold seldom passes many rows, so they are sorted a few at a time, starting with these.
const FIRST_SORTED: usize = 256;

/// Picks a node's threshold, from the first of two values up to just below the second.
pub type Pick<'a> = dyn Fn(usize, [f64; 2]) -> Result<f64> + Sync + 'a;

/// The rows, each in the leaf to which the thresholds so far send it.
struct Rounder<'a> {
    tree: &'a Tree,
    held_out: &'a HeldOut<'a>,
    rows: Routed,
    values: Vec<f64>,
    leaves: Vec<u32>,
    losses: Vec<f64>,
    /// For each leaf, how many of these rows it can lose.
    spare: Vec<i64>,
}

impl Rounder<'_> {
    fn cell(&self, row: u32, feature: usize) -> f64 {
        self.held_out.data.table.get(self.rows.order[row as usize] as usize, feature)
    }

    /// The leaf that a row would reach from `node`, and its loss there.
    fn sent_to(&self, node: usize, row: u32) -> (u32, f64) {
        let next = |&node: &usize| self.tree.nodes().child(node, |at| self.cell(row, at));
        let leaf = std::iter::successors(Some(node), next).last().unwrap_or(node);
        let (width, row, mut loss) = (self.tree.value_width(), row as usize, [0.0]);
        self.rows.losses(row..row + 1, &self.values[leaf * width..][..width], &mut loss);
        (leaf as u32, loss[0])
    }

    /// The least of the keys of one side's `rows` that cannot cross to the `other` side, if those
    /// before it have.
    fn first_to_stay(
        &mut self,
        rows: &mut [(f64, u32)],
        other: usize,
        allowed: f64,
    ) -> Option<f64> {
        let by_key = |a: &(f64, u32), b: &(f64, u32)| a.0.total_cmp(&b.0);
        let (mut sorted, mut passed, mut cost, mut is_emptied) = (0, 0, 0.0, false);
        while passed < rows.len() {
            if passed == sorted {
                sorted = (4 * sorted).max(FIRST_SORTED).min(rows.len());
                rows[passed..].select_nth_unstable_by(sorted - passed - 1, by_key);
                rows[passed..sorted].sort_unstable_by(by_key);
            }
            // Equal values cross together, so the cost is judged only between two of them.
            let (key, row) = rows[passed];
            if passed > 0 && key != rows[passed - 1].0 && (is_emptied || cost > allowed) {
                break;
            }
            let (at, loss) = (row as usize, self.sent_to(other, row).1);
            cost += self.rows.weights[at] * (loss - self.losses[at]);
            let spare = &mut self.spare[self.leaves[at] as usize];
            *spare -= 1;
            (is_emptied, passed) = (is_emptied || *spare < 0, passed + 1);
        }
        rows[..passed].iter().for_each(|it| self.spare[self.leaves[it.1 as usize] as usize] += 1);
        rows[..passed].last().map(|last| last.0)
    }

    /// The range that a threshold may take, given its node's rows with their `cells`.
    fn range(
        &mut self,
        cells: &[(f64, u32)],
        [left, right]: [usize; 2],
        [below, threshold, above]: [f64; 3],
    ) -> Result<[f64; 2]> {
        // The rows near a threshold lie on both of its sides, however large either side is.
        let mut sums = [[0.0; 2]; 2];
        for &(cell, row) in cells.iter().filter(|it| !it.0.is_nan()) {
            let (weight, own) =
                (self.rows.weights[row as usize], &mut sums[usize::from(cell > threshold)]);
            *own = [own[0] + weight, own[1] + weight * weight * self.losses[row as usize]];
        }
        let noise = sums.map(|[weight, losses]| losses / weight);
        let (allowed, weight) = (TOLERANCE * noise[0].midpoint(noise[1]), sums[0][0] + sums[1][0]);
        // Without noise no row may cross, and that includes those that are not at hand.
        if allowed.is_nan() || allowed <= 1e-12 * weight / cells.len() as f64 {
            return Ok([below, above]);
        }
        let mut side = memory::with_capacity(cells.len())?;
        side.extend(cells.iter().filter(|it| it.0 <= threshold).map(|&(cell, row)| (-cell, row)));
        let low = self.first_to_stay(&mut side, right, allowed).map_or(below, |key| -key);
        side.clear();
        side.extend(cells.iter().filter(|it| it.0 > threshold));
        Ok([low, self.first_to_stay(&mut side, left, allowed).unwrap_or(above)])
    }
}

/// Each node's threshold, as `pick` chooses it from the top down in the nodes that are `movable`.
/// As far as the `held_out` rows show, no leaf falls below `min_rows`.
pub fn move_thresholds(
    tree: &Tree,
    held_out: &HeldOut,
    (scoring, min_rows): (Scoring, usize),
    movable: &[bool],
    pick: &Pick,
    control: &Control,
) -> Result<Vec<f64>> {
    let count = tree.node_count();
    if movable.len() != count {
        return Err(Error::Input("each node is either movable or not".into()));
    }
    let units = units(tree, &[(tree, held_out)], scoring)?;
    let rows = Routed::new(tree, held_out, scoring, units, control)?;
    let (values, len) = (tree.node_values(None)?, rows.order.len());
    let (mut leaves, mut losses) = (memory::filled(len, 0)?, memory::filled(len, 0.0)?);
    for (leaf, value) in values.chunks(tree.value_width()).enumerate() {
        if tree.is_leaf(leaf) {
            leaves[rows.runs[leaf].clone()].fill(leaf as u32);
            rows.losses(rows.runs[leaf].clone(), value, &mut losses[rows.runs[leaf].clone()]);
        }
    }
    // Each row of a sample stands for several, but only roughly, so most of the margin is kept.
    let share = len as f64 / f64::from(tree.stats(0).n_rows);
    let share = if share < 1.0 { share / 4.0 } else { 1.0 };
    let spare = |node| (tree.stats(node).n_rows as usize).saturating_sub(min_rows.max(1));
    let spare = |node| (spare(node) as f64 * share) as i64;
    let spare = memory::collect((0..count).map(spare))?;
    let mut all = Rounder { tree, held_out, rows, values, leaves, losses, spare };

    let mut thresholds = memory::filled(count, f64::NAN)?;
    let mut pending = vec![(0, memory::collect((0..len as u32).map(|row| (0.0, row)))?)];
    while let Some((node, mut cells)) = pending.pop() {
        control.check()?;
        let Some((children, old)) = tree.children(node).zip(tree.split(node)) else { continue };
        parallel::in_stretches(&mut cells, parallel::threads(), |_, cells| {
            cells.iter_mut().for_each(|it| it.0 = all.cell(it.1, old.feature as usize));
        })?;
        let mut new = old;
        if let Rule::Threshold { threshold, below, above } = &mut new.rule {
            if movable[node] && threshold.is_finite() {
                *threshold =
                    pick(node, all.range(&cells, children, [*below, *threshold, *above])?)?;
            }
            thresholds[node] = *threshold;
        }
        let mut sides = [Vec::new(), Vec::new()];
        for (cell, row) in cells {
            let side = usize::from(!new.goes_left(cell));
            if new.goes_left(cell) != old.goes_left(cell) {
                let (at, (leaf, loss)) = (row as usize, all.sent_to(children[side], row));
                all.spare[all.leaves[at] as usize] -= 1;
                all.spare[leaf as usize] += 1;
                (all.leaves[at], all.losses[at]) = (leaf, loss);
            }
            memory::push(&mut sides[side], (cell, row))?;
        }
        memory::reserve(&mut pending, 2)?;
        pending.extend(children.into_iter().zip(sides));
    }
    Ok(thresholds)
}

impl Tree {
    /// The tree's splits, with these `thresholds` in place of its own.
    pub fn structure(&self, thresholds: &[f64]) -> Result<Vec<Given>> {
        memory::collect((0..self.node_count()).map(|node| {
            let Some((children, split)) = self.children(node).zip(self.split(node)) else {
                return Given::Leaf;
            };
            let (at, levels) = match split.rule {
                Rule::Threshold { .. } => (thresholds.get(node).copied(), None),
                Rule::Levels { left, right } => (None, Some([left.to_vec(), right.to_vec()])),
            };
            Given::Split(GivenSplit {
                feature: split.feature,
                at,
                levels,
                missing_left: Some(split.missing_left),
                children: children.map(|child| child as u32),
            })
        }))
    }
}
