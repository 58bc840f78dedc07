//! Drawing each tree's rows, with replacement.
//!
//! A row's chance is in proportion to its weight, and a tree then weighs the row by how often it
//! was drawn. The draws run over an order of the rows that follows from their contents, so a seed
//! gives the same sample however the table was shuffled.

use std::cmp::Ordering;

use fastrand::Rng;
use ndarray::ArrayView1;

use crate::{Control, Dataset, Error, Result, Targets, memory};

/// Draws between two looks at whether the job was cancelled.
const DRAWS_PER_CHECK: u32 = 1 << 20;

/// How each tree's rows are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bootstrap {
    /// How many draws make a sample.
    pub draws: u32,
    /// Whether to give every class of a sample the same total weight.
    pub balanced: bool,
}

/// The rows that can be drawn, and their chances. One urn serves all the trees of a forest.
#[derive(Debug)]
pub struct Urn {
    order: Vec<u32>,
    /// The table's rows, including those without weight.
    rows: usize,
    /// `None` if all the rows in `order` are equally likely.
    chances: Option<Chances>,
}

/// Inverts the distribution function in constant expected time, with a guide table
/// (Chen and Asau, 1974).
#[derive(Debug)]
struct Chances {
    /// For each place, the greatest random number that picks it or an earlier place.
    ends: Vec<u64>,
    /// For each of as many equal stretches of random numbers, the first place that it can pick.
    guide: Vec<u32>,
}

/// Which of `count` equal stretches of the 64-bit numbers holds this one.
#[inline]
fn stretch(number: u64, count: usize) -> usize {
    ((u128::from(number) * count as u128) >> 64) as usize
}

impl Chances {
    fn new(weights: impl ExactSizeIterator<Item = f64> + Clone) -> Result<Self> {
        let (total, mut sum) = (weights.clone().sum::<f64>(), 0.0);
        // The last sum equals the total, and its cast saturates, so every number has a place.
        let ends = memory::collect(weights.map(|weight| {
            sum += weight;
            (sum / total * 2f64.powi(64)) as u64
        }))?;
        let mut place = 0;
        let guide = memory::collect((0..ends.len()).map(|start| {
            while stretch(ends[place], ends.len()) < start {
                place += 1;
            }
            place as u32
        }))?;
        Ok(Self { ends, guide })
    }

    #[inline]
    fn place(&self, number: u64) -> usize {
        let mut place = self.guide[stretch(number, self.guide.len())] as usize;
        while self.ends[place] < number {
            place += 1;
        }
        place
    }
}

impl Urn {
    /// The urn of a checked dataset, whose [`row_keys`](crate::row_keys) are `keys`.
    pub(super) fn of_rows(data: &Dataset, keys: &[u64]) -> Result<Self> {
        let weight = |row: u32| data.weights.map_or(1.0, |weights| weights[row as usize]);
        let mut keyed = memory::collect(keys.iter().copied().zip(0..keys.len() as u32))?;
        keyed.retain(|&(_, row)| weight(row) > 0.0);
        let outcome = |row: u32| {
            let outputs = 0..data.targets.shape().1;
            outputs.map(move |output| data.targets.get(row as usize, output)).chain([weight(row)])
        };
        // Rows that tie in all of this are copies, so it makes no difference which one is drawn.
        keyed.sort_unstable_by(|&(key, row), &(other_key, other)| {
            let by_outcome = || outcome(row).partial_cmp(outcome(other)).unwrap_or(Ordering::Equal);
            key.cmp(&other_key).then_with(by_outcome).then(row.cmp(&other))
        });
        let order = memory::collect(keyed.into_iter().map(|(_, row)| row))?;
        Self::new(order, keys.len(), data.weights.as_ref().map(|weights| weights.view()))
    }

    /// An urn that repeats the draws of a fit on so many `rows`, given that fit's `order`.
    pub fn new(order: Vec<u32>, rows: usize, weights: Option<ArrayView1<f64>>) -> Result<Self> {
        let weight = |&row: &u32| weights.map_or(1.0, |weights| weights[row as usize]);
        let usable = !order.is_empty()
            && weights.is_none_or(|weights| weights.len() == rows)
            && order.iter().all(|row| (*row as usize) < rows && weight(row) > 0.0)
            && order.iter().map(weight).sum::<f64>().is_finite();
        if !usable {
            let problem = "must list rows of the table, whose weights are positive".into();
            return Err(Error::Parameter { name: "order", problem });
        }
        let uneven = order.iter().any(|row| weight(row) != weight(&order[0]));
        let chances = uneven.then(|| Chances::new(order.iter().map(weight))).transpose()?;
        Ok(Self { order, rows, chances })
    }

    /// The rows of positive weight, in the order that the draws run over.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// [`Self::order`], without a copy.
    pub fn into_order(self) -> Vec<u32> {
        self.order
    }

    /// How often each row of the table comes up in so many `draws`.
    pub fn counts(&self, draws: u32, seed: u64, control: &Control) -> Result<Vec<u32>> {
        // The tree's other draws come from the same seed, so this stream starts somewhere else.
        let mut random = Rng::with_seed(!seed).fork();
        let mut by_place = memory::filled(self.order.len(), 0u32)?;
        for done in (0..draws).step_by(DRAWS_PER_CHECK as usize) {
            control.check()?;
            let numbers = (0..DRAWS_PER_CHECK.min(draws - done)).map(|_| random.u64(..));
            match &self.chances {
                None => numbers.for_each(|it| by_place[stretch(it, self.order.len())] += 1),
                Some(chances) => numbers.for_each(|it| by_place[chances.place(it)] += 1),
            }
        }
        let mut counts = memory::filled(self.rows, 0)?;
        self.order.iter().zip(by_place).for_each(|(&row, count)| counts[row as usize] = count);
        Ok(counts)
    }
}

impl Bootstrap {
    /// Each row's weight in a tree that drew it so often. These are the `counts` themselves unless
    /// the classes are balanced.
    pub(super) fn weights(&self, counts: &[u32], targets: &Targets) -> Result<Vec<f64>> {
        let mut weights = memory::collect(counts.iter().map(|&count| f64::from(count)))?;
        let (true, Targets::Classes { codes, n_classes }) = (self.balanced, targets) else {
            return Ok(weights);
        };
        for (codes, &n_classes) in codes.columns().into_iter().zip(n_classes) {
            let mut drawn = memory::filled(n_classes as usize, 0u32)?;
            codes.iter().zip(counts).for_each(|(&code, count)| drawn[code as usize] += count);
            let present = drawn.iter().filter(|&&count| count > 0).count();
            let each = f64::from(self.draws) / present as f64;
            for (weight, &code) in weights.iter_mut().zip(codes) {
                *weight *= each / f64::from(drawn[code as usize].max(1));
            }
        }
        Ok(weights)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guide_table_picks_the_place_that_a_binary_search_does() {
        let mut random = Rng::with_seed(0);
        for spread in [0, 1, 30, 900] {
            let mut weight = || (1.0 + random.f64()) * 2f64.powi(random.i32(-spread..=spread));
            let weights: Vec<_> = (0..50).map(|_| weight()).collect();
            let chances = Chances::new(weights.iter().copied()).unwrap();
            let edges = chances.ends.iter().flat_map(|&end| [end, end.wrapping_add(1)]);
            for number in edges.chain((0..500).map(|_| random.u64(..))) {
                let expected = chances.ends.partition_point(|&end| end < number);
                assert_eq!(chances.place(number), expected);
            }
        }
    }
}
