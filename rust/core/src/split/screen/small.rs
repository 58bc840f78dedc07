//! Listing the suspects of a small node. There, many columns part the rows in the same way and so
//! gain the same. Only the one that would win that tie is listed.

use fearless_simd::prelude::*;

use super::sums::Part;
use super::{Screen, Suspect};
use crate::index::{ColumnInfo, MISSING};
use crate::split::candidate::Precedence;
use crate::util::lanes::{Words, members};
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

impl Screen<'_> {
    /// Lists cuts in the `columns` of a `part`, which has all the rows of the node.
    #[inline(always)]
    pub(super) fn list_small<S: Simd>(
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
        if self.rules.constrained {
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
                let ticket = self.rules.lottery.map_or(0, |lottery| lottery.ticket(column.feature));
                let position = if margin == 0 { u32::MAX } else { below[lane] };
                let precedence = Precedence::of_cut(column, ticket, margin, position, missing_left);
                let (left, partition) = ((right[lane] ^ all) as u32, partition as u32);
                let new = Suspect {
                    slot: column.slot,
                    ranks: [below[lane], above[lane]],
                    missing_left,
                    bound: estimates[lane],
                    drawn: drawn.map(|thresholds| thresholds[lane]),
                    small: Some(SmallCut { left, partition, precedence }),
                };
                let is_alike =
                    |old: &&mut Suspect| old.small.is_some_and(|old| old.partition == partition);
                match suspects.iter_mut().find(is_alike).filter(|_| partition != 0) {
                    Some(old) if old.small.is_some_and(|old| precedence < old.precedence) => {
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
        if let Some(lottery) = self.rules.lottery {
            let tickets = lottery.tickets(Words::of_each(simd, columns, |it| it.feature));
            let lowest = tied.select(tickets, S::u32s::splat(simd, u32::MAX)).reduce_min();
            return tickets.simd_eq(lowest).to_bitmask();
        }
        let spans = Words::of_each(simd, columns, ColumnInfo::span).bitcast::<S::i32s>();
        let relative = margins.to_float::<S::f32s>() / spans.to_float::<S::f32s>();
        let widest = tied.select(relative, S::f32s::splat(simd, 0.0)).reduce_max();
        relative.simd_ge(widest * (1.0 - 4.0 * f32::EPSILON)).to_bitmask()
    }
}
