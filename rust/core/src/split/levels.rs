//! Splitting a category into two subsets of its levels. Missing values count as one more level.

use super::grouping::Grouping;
use super::{Division, SplitEvaluator};
use crate::criterion::Scorer;
use crate::criterion::penalty;
use crate::index::{ColumnInfo, MISSING};
use crate::{Result, Splitter, memory};

/// The most keys that levels are sorted by in turn. One more order follows the keys' first
/// principal component.
const MAX_ORDERINGS: usize = 16;
const POWER_ITERATIONS: usize = 12;

struct Level<G> {
    rank: u32,
    rows: usize,
    group: G,
}

/// The best subset of one column so far. Of tied ones, the first that is tried stays.
struct Best {
    gain: f64,
    weight: i64,
    members: Vec<bool>,
    /// The most that a forbidden subset would have gained.
    forbidden: f64,
    /// Whether the next legal subset is more balanced, and so replaces this one if it has no gain.
    replaceable: bool,
}

impl<S: Scorer> SplitEvaluator<'_, S> {
    /// Tries the subsets of a category that varies, and has these `ranks` in the node's rows.
    pub(super) fn search_levels(
        &mut self,
        moved: &mut S::Moved,
        column: &ColumnInfo,
        ranks: &[u32],
        grouping: &mut Grouping,
    ) -> Result<()> {
        grouping.group(ranks, column.distinct)?;
        let count = grouping.ranks.len();
        let charge = match self.rules.splitter {
            Splitter::Best => {
                penalty::charge(self.rules.category_penalty, count) / ranks.len() as f64
            }
            Splitter::Random => 0.0,
        };
        // A column of many levels rarely gains more than its penalty, and these bounds show that
        // without sorting the levels.
        let (loss, tolerance) = (self.scorer.units().loss, self.found.tolerance());
        let falls_short =
            |bound: f64| bound.max(0.0) + 1e-9 * loss + tolerance < self.found.floor();
        if falls_short(loss * (1.0 - charge)) {
            return Ok(());
        }
        let groups = self.scorer.groups(grouping.levels(), &grouping.sizes)?;
        if falls_short(self.scorer.bound_levels(&groups, charge)) {
            return Ok(());
        }
        let levels = groups.into_iter().zip(&grouping.ranks).zip(&grouping.sizes);
        let mut levels = memory::collect(levels.map(|((group, &rank), &rows)| Level {
            rank,
            rows: rows as usize,
            group,
        }))?;
        levels.sort_unstable_by_key(|level| level.rank);
        let lowest = f64::NEG_INFINITY;
        let mut best = Best {
            gain: lowest,
            weight: 0,
            members: Vec::new(),
            forbidden: lowest,
            replaceable: false,
        };
        let few =
            levels.iter().filter(|level| level.rank != MISSING).count() <= S::ENUMERATED_LEVELS;
        if self.rules.splitter == Splitter::Random {
            self.draw_subset(moved, column, &levels, &mut best)?;
        } else {
            if S::ORDER_IS_EXACT || !few {
                for order in self.orderings(moved, &levels)? {
                    self.try_prefixes(moved, column, &levels, &order, &mut best)?;
                }
            }
            // Even where a prefix of the order is the best subset, it may be illegal, and the best
            // legal subset need not be a prefix.
            if few && (!S::ORDER_IS_EXACT || best.forbidden > best.gain) {
                self.try_subsets(moved, column, &levels, &mut best);
            }
        }
        if !best.members.is_empty() && best.gain >= self.found.floor() && !self.found.keeps_all() {
            let gain = self.charged_gain(moved, &levels, &best);
            self.offer_subset(column, &levels, (gain, best.weight), |index| best.members[index]);
        }
        Ok(())
    }

    /// The gain of the best subset, after the category penalty.
    fn charged_gain(&self, moved: &mut S::Moved, levels: &[Level<S::Group>], best: &Best) -> f64 {
        if self.rules.splitter == Splitter::Random || best.gain <= self.found.tolerance() {
            return best.gain;
        }
        penalty::charged(best.gain, self.rules.category_penalty, levels.len(), || {
            let mut rows = 0;
            self.scorer.clear(moved);
            for (level, _) in levels.iter().zip(&best.members).filter(|(_, member)| **member) {
                self.scorer.shift(moved, &level.group, 1);
                rows += level.rows;
            }
            penalty::Subset {
                chi_square: self.scorer.chi_square(moved, rows, self.rules.rows),
                rows: [rows, levels.iter().map(|level| level.rows).sum()],
                levels: best.members.iter().filter(|member| **member).count(),
            }
        })
    }

    /// Scores the moved levels, and tells whether they are the new best.
    #[inline]
    fn improves(
        &mut self,
        (moved, rows): (&S::Moved, usize),
        (column, levels): (&ColumnInfo, &[Level<S::Group>]),
        best: &mut Best,
        is_member: impl Fn(usize) -> bool + Copy,
    ) -> bool {
        let keeps_all = self.found.keeps_all();
        let replaceable = best.replaceable && best.gain <= self.found.tolerance();
        if !keeps_all && !replaceable && !self.scorer.may_reach(moved, best.gain) {
            return false;
        }
        let gain = self.scorer.gain(moved);
        let Some(gain) = gain.filter(|_| self.meets_leaf_limits(moved, rows)) else {
            best.forbidden = best.forbidden.max(gain.unwrap_or(f64::INFINITY));
            return false;
        };
        if keeps_all {
            self.offer_subset(column, levels, (gain, self.scorer.weight(moved)), is_member);
        }
        let improves = replaceable || gain > best.gain + self.found.tolerance();
        if improves {
            (best.gain, best.weight) = (gain, self.scorer.weight(moved));
        }
        improves
    }

    fn offer_subset(
        &mut self,
        column: &ColumnInfo,
        levels: &[Level<S::Group>],
        (gain, weight): (f64, i64),
        is_member: impl Fn(usize) -> bool + Copy,
    ) {
        let present = levels.len() - usize::from(levels[levels.len() - 1].rank == MISSING);
        // Missing values on their own go right, as they do in a numeric column.
        let left = (0..present).any(is_member);
        let side = |side: bool| (0..present).filter(move |&at| is_member(at) == side);
        let ranks = side(left).chain(side(!left)).map(|at| levels[at].rank).collect();
        let division = Division::Levels { ranks, left: side(left).count() as u32 };
        let missing_left = present < levels.len() && is_member(present) == left;
        self.offer(column, gain, weight, division, missing_left);
    }

    fn try_prefixes(
        &mut self,
        moved: &mut S::Moved,
        column: &ColumnInfo,
        levels: &[Level<S::Group>],
        order: &[usize],
        best: &mut Best,
    ) -> Result<()> {
        self.rules.control.check()?;
        let mut places = memory::filled(levels.len(), 0)?;
        order.iter().enumerate().for_each(|(place, &index)| places[index] = place);
        let (mut rows, mut last_place) = (0, None);
        self.scorer.clear(moved);
        for (place, &index) in order[..order.len() - 1].iter().enumerate() {
            self.scorer.shift(moved, &levels[index].group, 1);
            rows += levels[index].rows;
            // Among zero-gain subsets, prefer the more balanced: splitting off one level at a time
            // would take quadratic time.
            best.replaceable = 2 * (place + 1) <= order.len();
            if self.improves((moved, rows), (column, levels), best, |at| places[at] <= place) {
                last_place = Some(place);
            }
        }
        best.replaceable = false;
        if let Some(last) = last_place {
            best.members = memory::collect(places.iter().map(|&place| place <= last))?;
        }
        Ok(())
    }

    /// Tries every subset without the last level; the others are their mirror images. In Gray code
    /// order, each step moves just one level.
    fn try_subsets(
        &mut self,
        moved: &mut S::Moved,
        column: &ColumnInfo,
        levels: &[Level<S::Group>],
        best: &mut Best,
    ) {
        let (mut subset, mut rows, mut winner) = (0u32, 0usize, None);
        self.scorer.clear(moved);
        for step in 1..1u32 << (levels.len() - 1) {
            let index = step.trailing_zeros();
            subset ^= 1 << index;
            let (level, joins) = (&levels[index as usize], subset >> index & 1 == 1);
            self.scorer.shift(moved, &level.group, if joins { 1 } else { -1 });
            rows = if joins { rows + level.rows } else { rows - level.rows };
            if self.improves((moved, rows), (column, levels), best, |at| subset >> at & 1 == 1) {
                winner = Some(subset);
            }
        }
        if let Some(subset) = winner {
            best.members = (0..levels.len()).map(|at| subset >> at & 1 == 1).collect();
        }
    }

    fn draw_subset(
        &mut self,
        moved: &mut S::Moved,
        column: &ColumnInfo,
        levels: &[Level<S::Group>],
        best: &mut Best,
    ) -> Result<()> {
        let mut random = self.rules.seed.for_levels(column.feature);
        let mut members = memory::filled(levels.len(), false)?;
        while members.iter().all(|&member| member == members[0]) {
            members.fill_with(|| random.bool());
        }
        let mut rows = 0;
        self.scorer.clear(moved);
        for (level, _) in levels.iter().zip(&members).filter(|(_, member)| **member) {
            self.scorer.shift(moved, &level.group, 1);
            rows += level.rows;
        }
        if self.improves((moved, rows), (column, levels), best, |at| members[at]) {
            best.members = members;
        }
        Ok(())
    }

    fn orderings(
        &self,
        moved: &mut S::Moved,
        levels: &[Level<S::Group>],
    ) -> Result<Vec<Vec<usize>>> {
        let width = self.scorer.n_keys();
        let mut keys = memory::filled(levels.len() * width, 0.0)?;
        let mut weights = memory::with_capacity(levels.len())?;
        self.scorer.clear(moved);
        for (level, keys) in levels.iter().zip(keys.chunks_mut(width)) {
            self.scorer.shift(moved, &level.group, 1);
            self.scorer.keys(moved, keys);
            weights.push(self.scorer.weight(moved) as f64 / self.scorer.units().weight as f64);
            self.scorer.shift(moved, &level.group, -1);
        }
        let order_by = |key: &dyn Fn(usize) -> f64| {
            // One integer for a key and its index sorts without a branch.
            let packed = |index: usize| i128::from(sortable(key(index))) << 64 | index as i128;
            let mut keyed = memory::collect((0..levels.len()).map(packed))?;
            keyed.sort_unstable();
            memory::collect(keyed.into_iter().map(|packed| packed as usize))
        };
        let mut orderings = Vec::new();
        for key in 0..width.min(MAX_ORDERINGS) {
            orderings.push(order_by(&|index| keys[index * width + key])?);
        }
        if width > 1 {
            let direction = main_direction(&mut keys, &weights, width);
            orderings.push(order_by(&|index| dot(&keys[index * width..], &direction))?);
        }
        Ok(orderings)
    }
}

/// An integer that sorts as [`f64::total_cmp`] does.
#[inline(always)]
fn sortable(key: f64) -> i64 {
    let bits = key.to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Centres the levels' `keys`, and finds the direction in which they vary most.
fn main_direction(keys: &mut [f64], weights: &[f64], width: usize) -> Vec<f64> {
    let combine = |keys: &[f64], factor: &dyn Fn(&[f64]) -> f64| {
        let mut sum = vec![0.0; width];
        for (level, weight) in keys.chunks(width).zip(weights) {
            let factor = weight * factor(level);
            sum.iter_mut().zip(level).for_each(|(sum, key)| *sum += factor * key);
        }
        sum
    };
    let centre = combine(keys, &|_| 1.0);
    keys.iter_mut().zip(centre.iter().cycle()).for_each(|(key, centre)| *key -= centre);
    let spread = |(level, weight): &(&[f64], &f64)| dot(level, level) * *weight;
    let farthest = keys.chunks(width).zip(weights).max_by(|a, b| spread(a).total_cmp(&spread(b)));
    let mut direction = farthest.map_or(centre, |(level, _)| level.to_vec());
    for _ in 0..POWER_ITERATIONS {
        let length = dot(&direction, &direction).sqrt().max(f64::MIN_POSITIVE);
        direction = combine(keys, &|level| dot(level, &direction) / length);
    }
    direction
}
