//! The criteria of greedy growth: exact scorers, and the residuals from which the screen estimates.
//!
//! A search moves rows from one side of a cut to the other, and asks a [`Scorer`] what the cut
//! gains. Scorers keep their sums in integers, rescaled for each node, so a sum depends on which
//! rows have moved and never on their order.

mod classes;
mod exact;
mod fixed;
mod gathered;
mod impurity;
mod loss;
mod mean;
mod means;
mod median;
mod order;
pub mod penalty;
mod quads;
mod residuals;
pub mod summary;

use crate::criterion::summary::Summary;
use crate::index::sample::Labels;
use crate::index::{Entry, UpTo};
use crate::util::lanes::members;
use crate::{Criterion, Result, memory};
use fixed::Weights;
pub use gathered::{GatherScratch, Gathered};
pub use impurity::EntropyTable;
pub use residuals::{Component, Residuals, RoundingSlack, side_gain};

/// Gains that differ by less than this share of the node's loss are tied.
const TIE: f64 = 1e-13;

/// A scorer's units.
#[derive(Debug, Clone, Copy)]
pub struct Units {
    /// The node's weight, as the scorer counts it.
    pub weight: i64,
    /// What a gain of 1 is worth in the units of [`Summary::loss`].
    pub gain: f64,
    /// The difference in gain below which cuts are tied.
    pub tolerance: f64,
    /// The node's loss, which no gain exceeds.
    pub loss: f64,
}

impl Units {
    /// `noise` bounds the scorer's rounding error, where that may exceed the usual tolerance.
    fn new(weight: i64, gain: f64, summary: &Summary, noise: f64) -> Self {
        let loss = summary.loss / gain;
        Self { weight, gain, tolerance: (TIE * loss).max(noise), loss }
    }
}

/// The low bits of a packed term, which hold a weight.
pub const WEIGHT_BITS: u32 = 8;

/// A small node's rows under a loss that is quadratic in one sum, for estimates in 32 bits.
pub struct Packed<'a> {
    /// Each row's term of the sum, roughly, above its weight.
    pub terms: &'a [i32],
    /// The totals of both.
    pub weight: f32,
    pub sum: f32,
    /// Twice the most that the rounding of the terms can change the root of an estimate.
    pub slack: f32,
}

/// Scores the cuts of one node. A cut and its mirror image gain the same.
pub trait Scorer: Send + Sync {
    /// Sums over the rows that have moved.
    type Moved;
    /// Sums over the rows of one level of a category, or of a bundle of them.
    type Group;

    /// Whether [`Self::add_bounded`] gives a finite bound, so that a scan can skip blocks of rows.
    const BOUNDS_BLOCKS: bool = true;
    /// Whether [`Self::may_reach`] costs less than a mispredicted branch.
    const CHEAP_TEST: bool = true;
    /// Every subset is tried only for a category with at most this many levels in the node.
    const ENUMERATED_LEVELS: usize = 12;
    /// Whether the best subset of levels is always a prefix of them in the order of their key.
    const ORDER_IS_EXACT: bool = false;

    fn units(&self) -> Units;

    /// The sums before any row has moved.
    fn start(&self) -> Result<Self::Moved>;
    fn clear(&self, moved: &mut Self::Moved);
    fn push(&self, moved: &mut Self::Moved, row: usize);

    #[inline(always)]
    fn add(&self, moved: &mut Self::Moved, entries: &[Entry]) {
        entries.iter().for_each(|entry| self.push(moved, entry.row()));
    }

    /// Packs each row into one of the `terms`, if the loss and the weights allow that.
    #[inline(always)]
    fn pack<'a>(&self, _terms: &'a mut [i32]) -> Option<Packed<'a>> {
        None
    }

    /// Moves a set of a small node's `rows`, and no others.
    #[inline(always)]
    fn move_only(&self, moved: &mut Self::Moved, rows: u32) {
        self.clear(moved);
        members(rows.into()).for_each(|row| self.push(moved, row));
    }

    /// Adds the rows whose `ranks` are `wanted`. No row may have moved yet.
    #[inline(always)]
    fn add_up_to(&self, moved: &mut Self::Moved, ranks: &[u32], wanted: UpTo) {
        let rows = ranks.iter().enumerate().filter(|&(_, &rank)| wanted.holds(rank));
        rows.for_each(|(row, _)| self.push(moved, row));
    }

    /// Adds `entries`, and bounds the gain of every cut on the way. A bound below `floor` need
    /// not be tight. Some rows have moved already, and some remain afterwards.
    #[inline(always)]
    fn add_bounded(&self, moved: &mut Self::Moved, entries: &[Entry], _floor: f64) -> f64 {
        self.add(moved, entries);
        f64::INFINITY
    }

    /// A cheap test that passes whenever the gain is at least `floor`.
    #[inline(always)]
    fn may_reach(&self, _moved: &Self::Moved, _floor: f64) -> bool {
        true
    }

    /// The drop in loss, or `None` where the criterion forbids the cut. Neither side is empty.
    fn gain(&self, moved: &Self::Moved) -> Option<f64>;

    fn weight(&self, moved: &Self::Moved) -> i64;

    /// What the moved rows and the rest would predict, for criteria that can be held monotonic.
    fn predictions(&self, _moved: &Self::Moved) -> Option<[f64; 2]> {
        None
    }

    /// A group for each level of a category, given each row's level and each level's size.
    fn groups(&self, levels: &[u32], sizes: &[u32]) -> Result<Vec<Self::Group>>;

    /// Bounds the gain of any subset of the `groups`, after a `charge` per row of the node.
    fn bound_levels(&self, _groups: &[Self::Group], _charge: f64) -> f64 {
        f64::INFINITY
    }

    /// Adds a group's rows, or with a `sign` of -1 takes them back.
    fn shift(&self, moved: &mut Self::Moved, group: &Self::Group, sign: i64);

    /// The [`penalty::chi_square`] of the cut that moves `moved_rows` of the `rows`.
    fn chi_square(&self, moved: &Self::Moved, moved_rows: usize, rows: usize) -> f64;

    /// How many [`Self::keys`] there are.
    fn n_keys(&self) -> usize;

    /// Describes a `group` by numbers along which it makes sense to order levels, and returns its
    /// weight. It may use the `spare` sums.
    fn keys(&self, spare: &mut Self::Moved, group: &Self::Group, keys: &mut [f64]) -> i64;
}

/// [`Scorer::groups`] from a function that makes a group of a level's rows, by a counting sort.
fn groups_of_rows<G>(
    levels: &[u32],
    sizes: &[u32],
    group: impl Fn(&[u32]) -> Result<G>,
) -> Result<Vec<G>> {
    let (mut rows, mut end) = (memory::filled(levels.len(), 0)?, 0);
    let mut next = memory::collect(sizes.iter().map(|&size| {
        end += size as usize;
        end - size as usize
    }))?;
    for (&level, row) in levels.iter().zip(0..) {
        rows[next[level as usize]] = row;
        next[level as usize] += 1;
    }
    let mut groups = memory::with_capacity(sizes.len())?;
    for (&end, &size) in next.iter().zip(sizes) {
        groups.push(group(&rows[end - size as usize..end])?);
    }
    Ok(groups)
}

/// A callback that is generic over the node's scorer, which a closure cannot be.
pub trait WithScorer {
    type Output;
    fn with<S: Scorer>(self, scorer: &S) -> Result<Self::Output>;
}

/// The rows of one impure node.
#[derive(Clone, Copy)]
pub struct NodeRows<'a> {
    pub rows: &'a Gathered<'a>,
    pub summary: &'a Summary,
    /// Whether the loss lies in rows that are too light for 64 bits: see [`Summary::is_lopsided`].
    pub lopsided: bool,
}

/// Buffers for the rows' terms, which each node's scorer reuses.
#[derive(Default)]
pub struct TermScratch {
    weights: Vec<i64>,
    moments: Vec<i64>,
    classes: classes::ClassScratch,
}

/// Hands `user` the cheapest scorer that suits the node. Most nodes of a tree over many classes
/// hold only two of them, and get the scorer of one sum.
#[inline(always)]
pub fn choose<U: WithScorer>(
    node: NodeRows,
    criterion: Criterion,
    entropies: &EntropyTable,
    scratch: &mut TermScratch,
    user: U,
) -> Result<U::Output> {
    let TermScratch { weights, moments, classes } = scratch;
    match &*node.rows.sample.labels {
        Labels::Numbers(_) if criterion == Criterion::AbsoluteError => {
            let weights = match node.lopsided {
                true => Weights::capped(node, weights)?,
                false => Weights::new(node, weights)?,
            };
            user.with(&median::Medians::new(node, weights, moments)?)
        }
        _ if node.lopsided => user.with(&exact::Exact::new(node, criterion)?),
        Labels::Classes { by_row, .. } if by_row.is_empty() && node.summary.classes.len() == 2 => {
            mean::of_two_classes(node, Weights::new(node, weights)?, criterion, user)
        }
        Labels::Classes { .. } => {
            let rows = classes::Rows::new(node, Weights::new(node, weights)?, classes)?;
            classes::choose(node, rows, criterion, entropies, user)
        }
        Labels::Numbers(all) if all.outputs == 1 => {
            mean::of_numbers(node, Weights::new(node, weights)?, criterion, moments, user)
        }
        Labels::Numbers(_) => {
            let weights = Weights::new(node, weights)?;
            user.with(&means::Means::new(node, weights, criterion, moments)?)
        }
    }
}
