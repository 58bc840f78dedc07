//! Listing the suspects of a small node. There, many columns part the rows in the same way and so
//! gain the same. Only the one that would win that tie is listed.

use fearless_simd::prelude::*;

use super::sums::Part;
use super::{NO_CUT, Suspect};
use crate::index::{ColumnInfo, MISSING};
use crate::split::Lottery;
use crate::split::candidate::Precedence;
use crate::util::lanes::{Floats, Words, members};
use crate::{Monotonic, Result, memory};

/// A set of a small node's rows must fit in the bits of a `u32`.
pub const MOST_ROWS: usize = u32::BITS as usize;

/// What is known of a suspect that is one cut of a small node.
#[derive(Debug, Clone, Copy)]
pub struct SmallCut {
    /// The set of rows that go left.
    pub left: u32,
    /// The set on the first row's side, or none if a constraint could make the cut illegal where
    /// its equal in another column is not.
    partition: u32,
    precedence: Precedence,
    /// The position of its column among those that are searched.
    pub column: u32,
}

impl Suspect {
    /// Whether this small cut wins a tie with another.
    #[inline(always)]
    pub fn precedes(&self, other: &Self) -> bool {
        self.small.zip(other.small).is_some_and(|(own, other)| own.precedence < other.precedence)
    }
}

/// A cut in each of some `lanes`: the rows go left whose keys are at most these.
#[derive(Clone, Copy)]
pub struct Cuts<S: Simd> {
    pub lanes: u64,
    pub keys: S::i32s,
    pub estimates: S::f32s,
    /// The thresholds, if they were drawn.
    pub drawn: Option<S::f32s>,
}

/// The number of each lane's column. They rise, and mostly by one.
#[inline(always)]
pub fn features<S: Simd>(simd: S, columns: &[&ColumnInfo]) -> S::u32s {
    let (first, last) = (columns[0].feature, columns[columns.len() - 1].feature);
    match (last - first) as usize == columns.len() - 1 {
        true => S::u32s::from_fn(simd, |lane| lane as u32) + first,
        false => Words::of_each(simd, columns, |it| it.feature),
    }
}

/// What decides which cuts are listed.
pub struct Lister {
    /// The least estimate of a cut that can win.
    pub level: f32,
    pub lottery: Option<Lottery>,
    /// Whether any column has a monotonic constraint.
    pub constrained: bool,
    /// The position of a part's first column among those that are searched.
    pub first: usize,
}

impl Lister {
    /// Lists the cuts after the `probes` whose `estimates` are high enough, in these `lanes`.
    #[inline(always)]
    pub fn list_pairs<S: Simd>(
        &self,
        (part, columns): (Part<S>, &[&ColumnInfo]),
        mut lanes: u64,
        (probes, estimates): (&[Words], &[Floats]),
        suspects: &mut Vec<Suspect>,
    ) -> Result<()> {
        let simd = part.shift.token();
        let mut start = part.key_of(S::u32s::splat(simd, 0));
        // Each round lists every lane's lowest suspect that is left. Most lanes have just one.
        while lanes != 0 {
            let (mut keys, mut last) = (S::i32s::splat(simd, i32::MAX), start);
            let mut highest = S::f32s::splat(simd, NO_CUT);
            for (row, estimate) in probes.iter().zip(estimates) {
                let (own, estimate) = (part.key(row), estimate.part(simd, 0));
                let is_unlisted = estimate.simd_ge(self.level) & !start.simd_gt(own);
                keys = is_unlisted.select(keys.min(own), keys);
                last = is_unlisted.select(last.max(own), last);
                highest = highest.max(estimate);
            }
            lanes &= keys.simd_lt(i32::MAX).to_bitmask();
            if part.rows.len() > MOST_ROWS {
                let (low, high) = (part.rank_of(keys), part.rank_of(last));
                return members(lanes).try_for_each(|lane| {
                    let (ranks, missing_left) = ([low[lane], high[lane]], part.shift[0] == 1);
                    memory::push(
                        suspects,
                        Suspect::new(columns[lane], ranks, missing_left, highest[lane]),
                    )
                });
            }
            let cuts = Cuts { lanes, keys, estimates: highest, drawn: None };
            self.list((part, columns), cuts, suspects)?;
            lanes &= keys.simd_lt(last).to_bitmask();
            start = keys + 1;
        }
        Ok(())
    }

    /// Lists cuts in the `columns` of a `part`, which has all the rows of the node.
    #[inline(always)]
    pub fn list<S: Simd>(
        &self,
        (part, columns): (Part<S>, &[&ColumnInfo]),
        Cuts { mut lanes, keys, estimates, drawn }: Cuts<S>,
        suspects: &mut Vec<Suspect>,
    ) -> Result<()> {
        let simd = keys.token();
        let zero = S::i32s::splat(simd, 0);
        let (mut right, mut below, mut above) = (zero, zero + i32::MIN, zero + i32::MAX);
        for row in part.rows.iter().rev() {
            let own = part.key(row);
            let goes_right = own.simd_gt(keys);
            right = right + right - goes_right.to_vector();
            below = goes_right.select(below, below.max(own));
            above = goes_right.select(above.min(own), above);
        }
        let all = (u32::MAX >> (MOST_ROWS - part.rows.len())) as i32;
        let partitions = (right & 1).simd_eq(zero).select(right ^ all, right);
        let (below, above) = (part.rank_of(below), part.rank_of(above));
        let margins = above.simd_eq(MISSING).select(zero, (above - below).bitcast());
        let mut free = u64::MAX;
        if self.constrained {
            let is_free = |column: &&ColumnInfo| u64::from(column.monotonic == Monotonic::Free);
            free = columns.iter().rev().fold(0, |free, column| free << 1 | is_free(column));
        }
        while lanes != 0 {
            let first = lanes.trailing_zeros() as usize;
            let (mut partition, mut alike) = (0, 1 << first);
            if free >> first & 1 == 1 {
                partition = partitions[first];
                alike = lanes & free & partitions.simd_eq(partition).to_bitmask();
            }
            lanes &= !alike;
            if !alike.is_power_of_two() {
                alike &=
                    self.may_precede::<S>(columns, S::mask32s::from_bitmask(simd, alike), margins);
            }
            for lane in members(alike) {
                let (column, margin) = (columns[lane], margins[lane] as u32);
                let missing_left = part.shift[lane] == 1;
                let ticket = self.lottery.map_or(0, |lottery| lottery.ticket(column.feature));
                let position = if margin == 0 { u32::MAX } else { below[lane] };
                let precedence = Precedence::of_cut(column, ticket, margin, position, missing_left);
                let (left, partition) = ((right[lane] ^ all) as u32, partition as u32);
                let new = Suspect {
                    slot: column.slot,
                    ranks: [below[lane], above[lane]],
                    missing_left,
                    bound: estimates[lane],
                    drawn: drawn.map(|thresholds| thresholds[lane]),
                    small: Some(SmallCut {
                        left,
                        partition,
                        precedence,
                        column: (self.first + lane) as u32,
                    }),
                };
                let is_alike =
                    |old: &&mut Suspect| old.small.is_some_and(|old| old.partition == partition);
                match suspects.iter_mut().find(is_alike).filter(|_| partition != 0) {
                    Some(old) if new.precedes(old) => {
                        *old = new;
                    }
                    Some(_) => (),
                    None => memory::push(suspects, new)?,
                }
            }
        }
        Ok(())
    }

    /// A set that has whichever of the `tied` lanes comes first by [`Precedence`].
    #[inline(always)]
    fn may_precede<S: Simd>(
        &self,
        columns: &[&ColumnInfo],
        tied: S::mask32s,
        margins: S::i32s,
    ) -> u64 {
        let simd = margins.token();
        if let Some(lottery) = self.lottery {
            let tickets = lottery.tickets(features(simd, columns));
            let lowest = tied.select(tickets, S::u32s::splat(simd, u32::MAX)).reduce_min();
            return tickets.simd_eq(lowest).to_bitmask();
        }
        let spans = Words::of_each(simd, columns, ColumnInfo::span).bitcast::<S::i32s>();
        let relative = margins.to_float::<S::f32s>() / spans.to_float::<S::f32s>();
        let widest = tied.select(relative, S::f32s::splat(simd, 0.0)).reduce_max();
        relative.simd_ge(widest * (1.0 - 4.0 * f32::EPSILON)).to_bitmask()
    }
}
