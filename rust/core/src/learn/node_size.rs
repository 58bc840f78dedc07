//! Choosing a forest's `min_samples_split` by its out-of-bag loss.
//!
//! A node's draws depend only on its path, so cutting a grown tree at a node size gives the tree
//! that this size would have grown. One forest therefore scores every size. Its first trees are
//! enough for that, and the others are grown at the chosen size, which is quicker.

use std::sync::{Mutex, PoisonError};

use crate::util::float::{Sum, normalizer};
use crate::{Control, Criterion, Dataset, Result, Targets, Tree, memory};

/// Scoring more rows than this hardly changes the choice.
const ENOUGH_ROWS: usize = 50_000;
/// With many classes or outputs, fewer rows are scored, so that there are at most this many sums.
const MOST_SUMS: usize = 1 << 22;
/// Predictions are summed in fixed point, which gives the same totals in any order of the trees.
/// This many steps span the targets, and leave room for a million trees.
const STEPS: f64 = (1u64 << 40) as f64;
/// A larger size wins if its loss is within this share of the least, which saves many leaves.
const NEGLIGIBLE: f64 = 5e-3;

/// How many of a forest's trees are grown whole and scored.
pub(super) fn scored_trees(trees: usize) -> usize {
    (trees / 3).max(32).min(trees)
}

/// What the trees that left out each row predict for it, in steps.
struct Sums {
    /// For each row, how many trees there are.
    trees: Vec<u32>,
    /// By row, size and place in a value.
    values: Vec<i64>,
    /// By row and size, the sum of the squares of those.
    squares: Vec<i128>,
}

/// The out-of-bag predictions of some rows, at each node size.
pub(super) struct NodeSizes<'a> {
    data: &'a Dataset<'a>,
    /// 2, 5, 10, 20, 50 and so on.
    sizes: Vec<u32>,
    rows: &'a [u32],
    width: usize,
    /// A value in steps is its distance from `origin`, times `scale`.
    origin: f64,
    scale: f64,
    sums: Mutex<Sums>,
}

impl<'a> NodeSizes<'a> {
    /// `order` lists the rows in an order that has nothing to do with their targets.
    pub fn new(data: &'a Dataset<'a>, order: &'a [u32]) -> Result<Self> {
        let decades = std::iter::successors(Some(1u64), |power| Some(power * 10));
        let sizes = decades.flat_map(|power| [2 * power, 5 * power, 10 * power]);
        let sizes: Vec<_> = sizes
            .take_while(|&size| size == 2 || size <= order.len() as u64 / 4)
            .map(|size| size as u32)
            .collect();
        let (width, low, high) = match &data.targets {
            Targets::Classes { n_classes, .. } => (n_classes.iter().sum::<u32>() as usize, 0., 1.),
            Targets::Numbers(values) => {
                let all = || order.iter().flat_map(|&row| values.row(row as usize)).copied();
                (values.ncols(), all().fold(f64::MAX, f64::min), all().fold(f64::MIN, f64::max))
            }
        };
        let per_row = sizes.len() * width;
        let rows = &order[..order.len().min(ENOUGH_ROWS).min(MOST_SUMS.div_ceil(per_row))];
        let sums = Mutex::new(Sums {
            trees: memory::filled(rows.len(), 0)?,
            values: memory::filled(rows.len() * per_row, 0)?,
            squares: memory::filled(rows.len() * sizes.len(), 0)?,
        });
        let (origin, scale) = (low.midpoint(high), normalizer(high / 2.0 - low / 2.0));
        Ok(Self { data, sizes, rows, width, origin, scale, sums })
    }

    fn in_steps(&self, value: f64) -> f64 {
        (value - self.origin) * self.scale * STEPS
    }

    /// Adds a tree's predictions for the rows that its `counts` say it did not draw.
    pub fn add(&self, tree: &Tree, counts: &[u32], control: &Control) -> Result<()> {
        let (leaves, parents) = (tree.apply::<u32>(&self.data.table, control)?, tree.parents()?);
        let mut left_out = memory::collect(0..self.rows.len())?;
        left_out.retain(|&at| counts[self.rows[at] as usize] == 0);
        let mut stops = memory::with_capacity(left_out.len() * self.sizes.len())?;
        for &at in &left_out {
            let mut node = leaves[self.rows[at] as usize];
            for &size in &self.sizes {
                while node > 0 && tree.nodes().n_rows(parents[node as usize] as usize) < size {
                    node = parents[node as usize];
                }
                stops.push(node);
            }
        }
        let (values, places) = tree.observed_values_at(&stops)?;
        let steps = memory::collect(values.iter().map(|&value| self.in_steps(value) as i64))?;
        let square = |value: &[i64]| value.iter().map(|&it| i128::from(it).pow(2)).sum::<i128>();
        let squares = memory::collect(steps.chunks_exact(self.width).map(square))?;
        let mut sums = self.sums.lock().unwrap_or_else(PoisonError::into_inner);
        for (&at, stops) in left_out.iter().zip(stops.chunks_exact(self.sizes.len())) {
            sums.trees[at] += 1;
            for (entry, &node) in (at * self.sizes.len()..).zip(stops) {
                let place = places[node as usize] as usize;
                let own = &mut sums.values[entry * self.width..][..self.width];
                own.iter_mut().zip(&steps[place * self.width..]).for_each(|(sum, it)| *sum += it);
                sums.squares[entry] += squares[place];
            }
        }
        Ok(())
    }

    /// The size with the least loss in a forest of this many `trees`: the squared error of the
    /// values or probabilities, or for medians its root. With `balanced`, every class counts alike.
    pub fn best(&self, trees: usize, criterion: Criterion, balanced: bool) -> Result<u32> {
        let sums = self.sums.lock().unwrap_or_else(PoisonError::into_inner);
        let mut losses = vec![Sum::default(); self.sizes.len()];
        let mut truth = memory::filled(self.width, 0.0)?;
        let mut class_rows = memory::filled(self.width, 0.0)?;
        for &row in self.rows.iter().filter(|_| balanced) {
            self.true_value(row, &mut truth);
            class_rows.iter_mut().zip(&truth).for_each(|(rows, share)| *rows += share);
        }
        let weight_of = |row: u32| self.data.weights.map_or(1.0, |all| all[row as usize]);
        let heaviest = self.rows.iter().map(|&row| weight_of(row)).fold(0.0, f64::max);
        for (at, &row) in self.rows.iter().enumerate().filter(|&(at, _)| sums.trees[at] > 1) {
            self.true_value(row, &mut truth);
            let classmates = class_rows.iter().zip(&truth).map(|(rows, share)| rows * share);
            let weight = weight_of(row) / heaviest / classmates.sum::<f64>().max(1.0);
            let count = f64::from(sums.trees[at]);
            for (entry, loss) in (at * self.sizes.len()..).zip(&mut losses) {
                let (mut error, mut scatter) = (0.0, sums.squares[entry] as f64);
                for (&sum, &truth) in sums.values[entry * self.width..].iter().zip(&truth) {
                    let mean = sum as f64 / count;
                    error += (mean - self.in_steps(truth)).powi(2);
                    scatter -= count * mean * mean;
                }
                // The mean of a few trees varies more than the whole forest's will, and most of all
                // for deep trees. Taking off that excess makes the estimate unbiased.
                error -= scatter / (count - 1.0) * (count.recip() - (trees as f64).recip());
                let is_median = criterion == Criterion::AbsoluteError;
                loss.add(weight * if is_median { error.max(0.0).sqrt() } else { error });
            }
        }
        let least = losses.iter().map(|loss| loss.total()).fold(f64::INFINITY, f64::min);
        let is_good = |loss: &Sum| loss.total() < least + least.abs() * NEGLIGIBLE;
        // If no row was out of bag, or none was mispredicted, the trees stay whole.
        Ok(self.sizes[losses.iter().rposition(is_good).unwrap_or(0)])
    }

    /// What a perfect forest would predict for the row.
    fn true_value(&self, row: u32, value: &mut [f64]) {
        match &self.data.targets {
            Targets::Numbers(all) => {
                value.iter_mut().zip(all.row(row as usize)).for_each(|(to, &from)| *to = from);
            }
            Targets::Classes { codes, n_classes } => {
                value.fill(0.0);
                let mut first = 0;
                for (code, count) in codes.row(row as usize).iter().zip(n_classes) {
                    value[(first + code) as usize] = 1.0;
                    first += count;
                }
            }
        }
    }
}
