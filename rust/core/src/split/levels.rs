//! Splitting a category into two subsets of its levels. Missing values count as one more level.

use super::grouping::Grouping;
use super::orderings::Orderings;
use super::{Division, SplitEvaluator};
use crate::criterion::Scorer;
use crate::criterion::penalty;
use crate::index::{ColumnInfo, Entry, MISSING};
use crate::{Result, Splitter, memory};

/// The subsets of this many bundles take less time than the orderings would.
const ENUMERATED_BUNDLES: usize = 8;
/// This many levels have too few subsets for bundling to save time.
const UNBUNDLED_LEVELS: usize = 4;

/// The buffers that a thread reuses from one category's search to the next.
#[derive(Default)]
pub struct LevelScratch {
    grouping: Grouping,
    orderings: Orderings,
    members: Vec<bool>,
}

/// The levels of one column, with the sums of each of their bundles.
struct Levels<'a, G> {
    column: &'a ColumnInfo,
    grouping: &'a Grouping,
    groups: &'a [G],
}

/// The best subset of one column so far. Of tied ones, the first that is tried stays.
struct Best<'a> {
    gain: f64,
    weight: i64,
    /// By bundle.
    members: &'a mut [bool],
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
        LevelScratch { grouping, orderings, members }: &mut LevelScratch,
    ) -> Result<()> {
        grouping.find_levels(ranks, column.distinct, self.rules.classes)?;
        let (count, is_drawn) = (grouping.ranks.len(), self.rules.splitter == Splitter::Random);
        let penalty = if is_drawn { 0.0 } else { self.rules.category_penalty };
        let charge = penalty::charge(penalty, count) / ranks.len() as f64;
        // A column of many levels rarely gains more than its penalty, and these bounds show that
        // without sorting the levels.
        let (loss, tolerance, floor) =
            (self.scorer.units().loss, self.found.tolerance(), self.found.floor());
        let falls_short = |bound: f64| bound.max(0.0) + 1e-9 * loss + tolerance < floor;
        if falls_short(loss * (1.0 - charge)) {
            return Ok(());
        }
        // A report lists every subset of an exact search, and else those that a fit would try.
        let present = count - usize::from(grouping.ranks[count - 1] == MISSING);
        let is_exact = S::ORDER_IS_EXACT || present <= S::ENUMERATED_LEVELS;
        let may_bundle = count > UNBUNDLED_LEVELS && !(is_exact && self.found.keeps_all());
        let mut classes = if may_bundle { self.rules.classes } else { &[] };
        loop {
            match is_drawn {
                true => grouping.draw_bundles(
                    ranks,
                    column.distinct,
                    self.rules.seed.for_levels(column.feature),
                )?,
                false => grouping.bundle(ranks, column.distinct, classes)?,
            }
            let groups = &self.scorer.groups(&grouping.of_rows, &grouping.sizes)?;
            if falls_short(self.scorer.bound_levels(groups, charge)) {
                return Ok(());
            }
            let (levels, lowest) = (&Levels { column, grouping, groups }, f64::NEG_INFINITY);
            let members = memory::at_least(members, groups.len())?;
            let best = &mut Best {
                gain: lowest,
                weight: 0,
                members,
                forbidden: lowest,
                replaceable: false,
            };
            match is_drawn {
                true => self.try_subsets(moved, levels, best),
                false => self.find_subset(moved, levels, orderings, best)?,
            }
            // A bundle may have to be parted to make a subset legal, or an idle one balanced.
            if !is_drawn
                && groups.len() < count
                && (best.forbidden > best.gain || best.gain <= tolerance)
            {
                classes = &[];
                continue;
            }
            if best.gain > lowest && best.gain >= floor && !self.found.keeps_all() {
                let gain = self.charged_gain(moved, levels, best, penalty);
                if gain >= floor {
                    self.offer_subset(levels, (gain, best.weight), |bundle| best.members[bundle]);
                }
            }
            return Ok(());
        }
    }

    fn find_subset(
        &mut self,
        moved: &mut S::Moved,
        levels: &Levels<S::Group>,
        orderings: &mut Orderings,
        best: &mut Best,
    ) -> Result<()> {
        let ranks = &levels.grouping.ranks;
        let few = ranks.len() - usize::from(ranks.last() == Some(&MISSING)) <= S::ENUMERATED_LEVELS;
        let few = few
            || (!S::ORDER_IS_EXACT
                && levels.groups.len() <= S::ENUMERATED_LEVELS.min(ENUMERATED_BUNDLES));
        if S::ORDER_IS_EXACT || !few {
            for index in 0..orderings.prepare(self.scorer, moved, levels.groups)? {
                self.rules.control.check()?;
                self.try_prefixes(moved, levels, orderings.order(index, self.rules.control)?, best);
            }
        }
        // Even where a prefix of the order is the best subset, it may be illegal, and the best
        // legal subset need not be a prefix.
        if few && (!S::ORDER_IS_EXACT || best.forbidden > best.gain) {
            self.try_subsets(moved, levels, best);
        }
        Ok(())
    }

    /// Moves the `members` and no other bundles, and counts their rows.
    fn move_bundles(
        &self,
        moved: &mut S::Moved,
        levels: &Levels<S::Group>,
        members: &[bool],
    ) -> usize {
        let mut rows = 0;
        self.scorer.clear(moved);
        for ((group, &size), &member) in
            levels.groups.iter().zip(&levels.grouping.sizes).zip(members)
        {
            // Where a shift is cheap, one of nothing costs less than a mispredicted branch.
            if S::ORDER_IS_EXACT || member {
                self.scorer.shift(moved, group, member.into());
            }
            rows += usize::from(member) * size as usize;
        }
        rows
    }

    /// The gain of the best subset, after the category `penalty`.
    fn charged_gain(
        &self,
        moved: &mut S::Moved,
        levels: &Levels<S::Group>,
        best: &Best,
        penalty: f64,
    ) -> f64 {
        if best.gain <= self.found.tolerance() {
            return best.gain;
        }
        let bundles = &levels.grouping.bundles;
        penalty::charged(best.gain, penalty, bundles.len(), || {
            let rows = self.move_bundles(moved, levels, best.members);
            penalty::Subset {
                chi_square: self.scorer.chi_square(moved, rows, self.rules.rows),
                rows: [rows, self.rules.rows],
                levels: bundles.iter().filter(|&&bundle| best.members[bundle as usize]).count(),
            }
        })
    }

    /// Scores the moved bundles, and tells whether they are the new best.
    #[inline(always)]
    fn improves(
        &mut self,
        (moved, rows): (&S::Moved, usize),
        levels: &Levels<S::Group>,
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
            self.offer_subset(levels, (gain, self.scorer.weight(moved)), is_member);
        }
        let improves = replaceable || gain > best.gain + self.found.tolerance();
        if improves {
            (best.gain, best.weight) = (gain, self.scorer.weight(moved));
        }
        improves
    }

    #[inline(never)]
    fn offer_subset(
        &mut self,
        Levels { column, grouping, .. }: &Levels<S::Group>,
        (gain, weight): (f64, i64),
        is_member: impl Fn(usize) -> bool + Copy,
    ) {
        let all = grouping.ranks.len();
        let present = all - usize::from(grouping.ranks[all - 1] == MISSING);
        let is_member = |level: usize| is_member(grouping.bundles[level] as usize);
        let members = (0..present).filter(|&level| is_member(level)).count();
        // Missing values on their own go right, as they do in a numeric column.
        let (left, count) = if members > 0 { (true, members) } else { (false, present) };
        let (mut ranks, mut next) = (vec![0; present], [count, 0]);
        for (level, &rank) in grouping.ranks[..present].iter().enumerate() {
            let goes_left = usize::from(is_member(level) == left);
            ranks[next[goes_left]] = rank;
            next[goes_left] += 1;
        }
        let missing_left = present < all && is_member(present) == left;
        self.offer(
            column,
            gain,
            weight,
            Division::Levels { ranks, left: count as u32 },
            missing_left,
        );
    }

    fn try_prefixes(
        &mut self,
        moved: &mut S::Moved,
        levels: &Levels<S::Group>,
        order: &[Entry],
        best: &mut Best,
    ) {
        let mut places = Vec::new();
        if self.found.keeps_all() {
            places = vec![0; order.len()];
            order.iter().enumerate().for_each(|(place, bundle)| places[bundle.row()] = place);
        }
        let (mut rows, mut last_place) = (0, None);
        self.scorer.clear(moved);
        for (place, bundle) in order[..order.len() - 1].iter().enumerate() {
            self.scorer.shift(moved, &levels.groups[bundle.row()], 1);
            rows += levels.grouping.sizes[bundle.row()] as usize;
            // Among zero-gain subsets, prefer the more balanced: splitting off one level at a time
            // would take quadratic time.
            best.replaceable = 2 * (place + 1) <= order.len();
            if self.improves((moved, rows), levels, best, |at| places[at] <= place) {
                last_place = Some(place);
            }
        }
        best.replaceable = false;
        if let Some(last) = last_place {
            order
                .iter()
                .enumerate()
                .for_each(|(place, bundle)| best.members[bundle.row()] = place <= last);
        }
    }

    /// Tries every subset without the last bundle; the others are their mirror images. In Gray code
    /// order, each step moves just one bundle.
    fn try_subsets(&mut self, moved: &mut S::Moved, levels: &Levels<S::Group>, best: &mut Best) {
        let (mut subset, mut rows, mut winner) = (0u32, 0usize, None);
        self.scorer.clear(moved);
        for step in 1..1u32 << (levels.groups.len() - 1) {
            let index = step.trailing_zeros() as usize;
            subset ^= 1 << index;
            let (size, joins) = (levels.grouping.sizes[index] as usize, subset >> index & 1 == 1);
            self.scorer.shift(moved, &levels.groups[index], if joins { 1 } else { -1 });
            rows = if joins { rows + size } else { rows - size };
            if self.improves((moved, rows), levels, best, |at| subset >> at & 1 == 1) {
                winner = Some(subset);
            }
        }
        if let Some(subset) = winner {
            best.members
                .iter_mut()
                .enumerate()
                .for_each(|(at, member)| *member = subset >> at & 1 == 1);
        }
    }
}
