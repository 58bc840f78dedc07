//! Drawing each tree's rows, with replacement.
//!
//! A row's chance is in proportion to its weight, and a tree then weighs the row by how often it
//! was drawn. The draws run over an order of the rows that follows from their contents, so a seed
//! gives the same sample however the table was shuffled.
//!
//! Rows that are not independent come in groups, and a draw then takes a whole group (the cluster
//! bootstrap), so that no row is out of bag while its group is in.

use std::cmp::Ordering;

use fastrand::Rng;
use ndarray::ArrayView1;

use crate::{Control, Dataset, Error, Result, Targets, memory};

/// How many draws are made between two checks for cancellation.
const DRAWS_PER_CHECK: u32 = 1 << 20;

/// The share of the rows that a tree sets aside under [`Draws::reserves`].
const RESERVED: f64 = 0.25;
/// A sample ends after this many draws of groups that have more rows than it still needs.
const MOST_REJECTIONS: u32 = 32;

/// How one sample is drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Draws {
    /// How many rows it has, with their repeats. Whole groups may come to a few less.
    pub rows: u32,
    /// Whether some rows are first set aside with even chances, whatever their weight. Otherwise a
    /// heavy row is hardly ever out of bag.
    pub reserves: bool,
}

/// How each tree's rows are drawn, and what is done with those that it leaves out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bootstrap<'a> {
    /// Each tree's sample.
    pub draws: Draws,
    /// Whether to give every class of a sample the same total weight.
    pub balanced: bool,
    /// Each row's group, if rows are drawn together. The numbers must be below the table's rows.
    pub groups: Option<&'a [u32]>,
    /// Whether to cut the trees at the `min_samples_split` with the least out-of-bag loss.
    pub chooses_node_size: bool,
}

/// The rows that can be drawn, and their chances. One urn serves all the trees of a forest.
///
/// A *place* is what one draw picks: a row, or a group of rows.
#[derive(Debug)]
pub struct Urn {
    order: Vec<u32>,
    /// The table's rows, including those without weight.
    rows: usize,
    groups: Option<Groups>,
    places: usize,
    /// Each place's weight, and the chances that they give; `None` if all are equally likely.
    uneven: Option<(Vec<f64>, Chances)>,
}

#[derive(Debug)]
struct Groups {
    /// The place of each row in the urn's order.
    places: Vec<u32>,
    /// The rows of each place.
    sizes: Vec<u32>,
    /// Each of the table's rows' weight as a multiple of its group's mean, unless all are 1.
    factors: Option<Vec<f64>>,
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

impl Groups {
    /// Also returns each group's mean weight, which sets its chance.
    fn new(
        order: &[u32],
        group_of: &[u32],
        weight: impl Fn(&u32) -> f64,
    ) -> Result<(Self, Vec<f64>)> {
        let mut place_of = memory::filled(group_of.len(), 0)?;
        order.iter().for_each(|&row| place_of[group_of[row as usize] as usize] = 1);
        let mut count = 0;
        place_of.iter_mut().for_each(|place| count += std::mem::replace(place, count));
        let places = order.iter().map(|&row| place_of[group_of[row as usize] as usize]);
        let places = memory::collect(places)?;
        let mut sizes = memory::filled(count as usize, 0)?;
        let mut means = memory::filled(count as usize, 0.0)?;
        for (row, &place) in order.iter().zip(&places) {
            let (size, mean) = (&mut sizes[place as usize], &mut means[place as usize]);
            // A running mean of equal weights is exactly that weight.
            *size += 1;
            *mean += (weight(row) - *mean) / f64::from(*size);
        }
        let mut factors = memory::filled(group_of.len(), 1.0)?;
        for (row, &place) in order.iter().zip(&places) {
            factors[*row as usize] = weight(row) / means[place as usize];
        }
        let factors = factors.iter().any(|&factor| factor != 1.0).then_some(factors);
        Ok((Self { places, sizes, factors }, means))
    }
}

impl Urn {
    /// The urn of a checked dataset, whose [`row keys`](crate::Ranking::row_keys) are `keys`.
    pub(super) fn of_rows(data: &Dataset, keys: &[u64], groups: Option<&[u32]>) -> Result<Self> {
        let weight = |row: u32| data.weights.map_or(1.0, |weights| weights[row as usize]);
        let group = |row: u32| groups.and_then(|groups| groups.get(row as usize));
        let mut keyed = memory::collect(keys.iter().copied().zip(0..keys.len() as u32))?;
        keyed.retain(|&(_, row)| weight(row) > 0.0);
        let outcome = |row: u32| {
            let outputs = 0..data.targets.shape().1;
            outputs.map(move |output| data.targets.get(row as usize, output)).chain([weight(row)])
        };
        // Rows that tie in all of this are the same, so it makes no difference which one is drawn.
        keyed.sort_unstable_by(|&(key, row), &(other_key, other)| {
            let by_outcome = || outcome(row).partial_cmp(outcome(other)).unwrap_or(Ordering::Equal);
            let by_place = || (group(row), row).cmp(&(group(other), other));
            key.cmp(&other_key).then_with(by_outcome).then_with(by_place)
        });
        let order = memory::collect(keyed.into_iter().map(|(_, row)| row))?;
        Self::new(order, keys.len(), data.weights.as_ref().map(|weights| weights.view()), groups)
    }

    /// An urn that repeats the draws of a fit on this many `rows`, given that fit's `order`.
    pub fn new(
        order: Vec<u32>,
        rows: usize,
        weights: Option<ArrayView1<f64>>,
        groups: Option<&[u32]>,
    ) -> Result<Self> {
        let weight = |&row: &u32| weights.map_or(1.0, |weights| weights[row as usize]);
        let usable = !order.is_empty()
            && weights.is_none_or(|weights| weights.len() == rows)
            && order.iter().all(|row| (*row as usize) < rows && weight(row) > 0.0)
            && order.iter().map(weight).sum::<f64>().is_finite();
        if !usable {
            let problem = "must list rows of the table, whose weights are positive".into();
            return Err(Error::Parameter { name: "order", problem });
        }
        if groups.is_some_and(|all| all.len() != rows || all.iter().any(|&it| it as usize >= rows))
        {
            let problem = format!("must give each of the {rows} rows a number below that");
            return Err(Error::Parameter { name: "groups", problem });
        }
        let (groups, weights) = match groups {
            Some(all) => Groups::new(&order, all, weight).map(|(all, means)| (Some(all), means))?,
            None => (None, memory::collect(order.iter().map(weight))?),
        };
        let (places, mut uneven) = (weights.len(), None);
        if weights.iter().any(|&weight| weight != weights[0]) {
            let chances = Chances::new(weights.iter().copied())?;
            uneven = Some((weights, chances));
        }
        Ok(Self { order, rows, groups, places, uneven })
    }

    /// The rows of positive weight, in the order that the draws run over.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// [`Self::order`], without a copy.
    pub fn into_order(self) -> Vec<u32> {
        self.order
    }

    /// Whether a drawn row can weigh other than the number of its draws.
    pub(super) fn has_factors(&self) -> bool {
        self.groups.as_ref().is_some_and(|groups| groups.factors.is_some())
    }

    /// How often each row of the table comes up in one sample.
    pub fn counts(&self, draws: Draws, seed: u64, control: &Control) -> Result<Vec<u32>> {
        // The tree's other draws come from the same seed, so this stream starts somewhere else.
        let mut random = Rng::with_seed(!seed).fork();
        let reserved = if draws.reserves { self.after_reserving(&mut random)? } else { None };
        let chances = reserved.as_ref().or(self.uneven.as_ref().map(|(_, chances)| chances));
        let mut next_place = || match chances {
            None => stretch(random.u64(..), self.places),
            // Only the number 0 could pick a first place that has no chance.
            Some(chances) => chances.place(random.u64(..).max(1)),
        };
        let mut by_place = memory::filled(self.places, 0u32)?;
        let mut counts = memory::filled(self.rows, 0)?;
        let Some(Groups { places, sizes, .. }) = &self.groups else {
            for done in (0..draws.rows).step_by(DRAWS_PER_CHECK as usize) {
                control.check()?;
                (0..DRAWS_PER_CHECK.min(draws.rows - done))
                    .for_each(|_| by_place[next_place()] += 1);
            }
            self.order.iter().zip(by_place).for_each(|(&row, count)| counts[row as usize] = count);
            return Ok(counts);
        };
        let (mut rows_left, mut rejections) = (draws.rows, 0);
        while rows_left > 0 && rejections < MOST_REJECTIONS {
            control.check()?;
            let place = next_place();
            // The first group is taken whatever its size, since a tree needs some rows.
            if sizes[place] <= rows_left || rows_left == draws.rows {
                by_place[place] += 1;
                rows_left = rows_left.saturating_sub(sizes[place]);
            } else {
                rejections += 1;
            }
        }
        for (&row, &place) in self.order.iter().zip(places) {
            counts[row as usize] = by_place[place as usize];
        }
        Ok(counts)
    }

    /// The chances that are left once some places are set aside. It is `None` if the chances are
    /// even, and if no place would be left.
    fn after_reserving(&self, random: &mut Rng) -> Result<Option<Chances>> {
        let Some((weights, _)) = &self.uneven else { return Ok(None) };
        let kept = weights.iter().map(|&weight| if random.f64() < RESERVED { 0.0 } else { weight });
        let kept = memory::collect(kept)?;
        kept.iter()
            .any(|&weight| weight > 0.0)
            .then(|| Chances::new(kept.iter().copied()))
            .transpose()
    }
}

impl Bootstrap<'_> {
    /// Each row's weight in a tree that drew it so often. These are the `counts` themselves, unless
    /// the classes are balanced or the rows of a group differ in weight.
    pub(super) fn weights(&self, urn: &Urn, counts: &[u32], targets: &Targets) -> Result<Vec<f64>> {
        let mut weights = memory::collect(counts.iter().map(|&count| f64::from(count)))?;
        if let Some(Groups { factors: Some(factors), .. }) = &urn.groups {
            weights.iter_mut().zip(factors).for_each(|(weight, factor)| *weight *= factor);
        }
        let (true, Targets::Classes { codes, n_classes }) = (self.balanced, targets) else {
            return Ok(weights);
        };
        for (codes, &n_classes) in codes.columns().into_iter().zip(n_classes) {
            let mut drawn = memory::filled(n_classes as usize, 0u32)?;
            codes.iter().zip(counts).for_each(|(&code, count)| drawn[code as usize] += count);
            let present = drawn.iter().filter(|&&count| count > 0).count();
            let each = f64::from(self.draws.rows) / present as f64;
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
