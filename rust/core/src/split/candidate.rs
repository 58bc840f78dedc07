//! Candidate splits, and the one order that picks among them.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::index::{ColumnInfo, MISSING};

/// How a candidate divides the present values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Division {
    /// Between two ranks that are neighbours in the node.
    Between {
        below: u32,
        above: u32,
        /// The threshold, if it was drawn.
        drawn: Option<f64>,
    },
    /// All go left, and the missing ones right.
    Present,
    /// The ranks of the node's levels, as those that go left and then those that go right. Each
    /// part rises.
    Levels { ranks: Vec<u32>, left: u32 },
}

impl Division {
    /// The cut between two ranks, of which the second may be [`MISSING`].
    #[inline(always)]
    pub fn between(below: u32, above: u32, drawn: Option<f64>) -> Self {
        if above == MISSING { Self::Present } else { Self::Between { below, above, drawn } }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// In the units of the node's scorer.
    pub gain: f64,
    /// How far the sides' weights differ, for a zero-gain split in a node that prefers balance.
    /// Otherwise it is 0.
    pub imbalance: u32,
    /// The column's ticket in the node's [`Lottery`](super::Lottery), or 0 if ties are not drawn.
    pub ticket: u32,
    pub feature: u32,
    /// The column's [`ColumnInfo::span`].
    pub span: u32,
    pub division: Division,
    /// Where missing values go, if the node has any.
    pub missing_left: bool,
}

/// The order of candidates with equal gains. The least wins: the least imbalance, then the lowest
/// ticket, then the widest margin (the distance between the ranks on either side of the cut) as a
/// share of its column's span, then the lowest feature, then the lowest threshold, then missing
/// values on the right.
#[derive(Debug, Clone, Copy)]
pub struct Precedence {
    imbalance: u32,
    ticket: u32,
    margin: u32,
    span: u32,
    rest: (u32, u32, bool),
}

impl Precedence {
    /// The precedence of a cut in a small node, which lies between the ranks `below` and `below +
    /// margin`.
    #[inline(always)]
    pub fn of_cut(
        column: &ColumnInfo,
        ticket: u32,
        margin: u32,
        below: u32,
        missing_left: bool,
    ) -> Self {
        Self {
            imbalance: 0,
            ticket,
            margin,
            span: column.span(),
            rest: (column.feature, below, missing_left),
        }
    }
}

impl Ord for Precedence {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        let scaled = |own: &Self, by: &Self| u64::from(own.margin) * u64::from(by.span);
        let key =
            |own: &Self, other: &Self| (own.imbalance, own.ticket, scaled(other, own), own.rest);
        key(self, other).cmp(&key(other, self))
    }
}

impl PartialOrd for Precedence {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Precedence {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Precedence {}

impl Candidate {
    #[inline(always)]
    pub fn precedence(&self) -> Precedence {
        let (margin, position) = match self.division {
            Division::Between { below, above, .. } => (above.wrapping_sub(below), below),
            _ => (0, u32::MAX),
        };
        Precedence {
            imbalance: self.imbalance,
            ticket: self.ticket,
            margin,
            span: self.span,
            rest: (self.feature, position, self.missing_left),
        }
    }

    /// Whether this one is at least as good in both gain and precedence, so the other cannot win.
    #[inline(always)]
    fn beats(&self, other: &Self) -> bool {
        self.gain >= other.gain && self.precedence() <= other.precedence()
    }
}

/// The candidates that can still win a node.
///
/// The winner is the first by [`Precedence`] of those within the tolerance of the best gain. Being
/// within a tolerance is not transitive, so keeping a single best would depend on the order of
/// arrival. So the list keeps every candidate that no other beats in both gain and precedence,
/// which is rarely more than one.
#[derive(Debug, Clone)]
pub struct Contenders {
    tolerance: f64,
    best_gain: f64,
    floor: f64,
    keeps_all: bool,
    list: SmallVec<[Candidate; 1]>,
}

impl Contenders {
    /// With `keeps_all`, no candidate is dropped, so that the gain of every cut can be reported.
    #[inline]
    pub fn new(tolerance: f64, keeps_all: bool) -> Self {
        let lowest = f64::NEG_INFINITY;
        Self { tolerance, best_gain: lowest, floor: lowest, keeps_all, list: SmallVec::new() }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.list.clear();
    }

    pub fn keeps_all(&self) -> bool {
        self.keeps_all
    }

    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// Whether the best so far is a split of a category that is charged more than it gains.
    pub fn is_overcharged(&self) -> bool {
        self.best_gain < -self.tolerance && !self.list.is_empty()
    }

    /// A cut whose gain is bounded below this cannot win, even if the bound was rounded.
    #[inline(always)]
    pub fn floor(&self) -> f64 {
        self.floor
    }

    #[inline]
    fn raise(&mut self, gain: f64) {
        if gain > self.best_gain && !self.keeps_all {
            self.set_best(gain);
            self.list.retain(|kept| kept.gain >= gain - self.tolerance);
        }
    }

    #[inline(always)]
    pub fn offer(&mut self, new: Candidate) {
        // Small nodes have many ties, and nearly all lose to the first kept candidate.
        if self.keeps_all || !self.list.first().is_some_and(|kept| kept.beats(&new)) {
            self.admit(new);
        }
    }

    #[inline(never)]
    fn admit(&mut self, new: Candidate) {
        if self.keeps_all {
            return self.list.push(new);
        }
        if let [only] = &mut self.list[..]
            && new.gain >= self.best_gain
            && (new.beats(only) || only.gain < new.gain - self.tolerance)
        {
            let gain = new.gain;
            *only = new;
            return self.set_best(gain);
        }
        self.raise(new.gain);
        if new.gain >= self.best_gain - self.tolerance
            && !self.list.iter().any(|kept| kept.beats(&new))
        {
            self.list.retain(|kept| !new.beats(kept));
            self.list.push(new);
        }
    }

    fn set_best(&mut self, gain: f64) {
        self.best_gain = gain;
        self.floor = gain - 2.0 * self.tolerance - 1e-12 * gain.abs();
    }

    /// An empty list for other columns, whose cuts must come as close to the best gain as these do.
    pub fn rivals(&self) -> Self {
        Self { list: SmallVec::new(), ..*self }
    }

    pub fn merge(&mut self, other: Self) {
        other.list.into_iter().for_each(|candidate| self.offer(candidate));
    }

    pub fn candidates(&self) -> &[Candidate] {
        &self.list
    }

    #[inline(always)]
    pub fn winner(&self) -> Option<&Candidate> {
        if let [only] = &self.list[..] {
            return Some(only);
        }
        self.list.iter().min_by_key(|candidate| candidate.precedence())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default()
        })]

        #[test]
        fn the_winner_does_not_depend_on_arrival(
            drawn in prop::collection::vec((0u32..8, 1u32..4), 1..12),
            cut in 0usize..12,
        ) {
            let candidates: Vec<_> = drawn.iter().zip(0..).map(|(&(gain, above), feature)| Candidate {
                gain: f64::from(gain) * 0.6,
                imbalance: 0,
                ticket: 0,
                feature,
                span: 9,
                division: Division::Between { below: 0, above, drawn: None },
                missing_left: false,
            }).collect();
            let best = candidates.iter().map(|candidate| candidate.gain).fold(0.0, f64::max);
            let tied = candidates.iter().filter(|candidate| candidate.gain >= best - 1.0);

            let mut halves = [Contenders::new(1.0, false), Contenders::new(1.0, false)];
            for (index, candidate) in candidates.iter().enumerate().rev() {
                halves[usize::from(index < cut)].offer(candidate.clone());
            }
            let [mut merged, other] = halves;
            merged.merge(other);
            prop_assert_eq!(merged.winner(), tied.min_by_key(|candidate| candidate.precedence()));
        }
    }
}
