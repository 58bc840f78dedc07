//! The whole search of a small node in the commonest case, with none of the set-up of the others.
//!
//! Nine in ten splits of a full tree part at most 32 rows. Under Gini for two classes or squared
//! error, with whole weights, a row's weight and its term of the scorer's sum are packed in one
//! integer, so that adding a row to a side is one addition. Whatever is unusual, such as a missing
//! value, sends the node to the general search, which would find the same split.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::probes::PROBES;
use super::single::draw;
use super::small::{Cuts, Lister, MOST_ROWS};
use super::sums::Part;
use super::{NO_CUT, ScreenScratch, Suspect};
use crate::criterion::{Packed, Scorer, Units, WEIGHT_BITS, WithScorer};
use crate::index::{ColumnInfo, RankedTable};
use crate::split::{Lottery, Seed};
use crate::util::lanes::{self, Floats, LANES, Words};
use crate::{Result, memory};

/// The search of one node, in columns that are numeric and have no constraint.
#[derive(Clone, Copy)]
pub struct PackedSearch<'a> {
    pub table: &'a RankedTable,
    pub ids: &'a [u32],
    pub columns: &'a [&'a ColumnInfo],
    pub min_rows: usize,
    pub lottery: Option<Lottery>,
    /// The node's seed, under the random splitter.
    pub draws: Option<Seed>,
    pub level: Level,
}

pub enum Finding {
    Split(SmallSplit),
    /// No cut is legal, though some column may have `varied`.
    NoCut {
        varied: bool,
    },
    /// The node needs the general search.
    Unsettled,
}

/// The best cut of a small node.
pub struct SmallSplit {
    pub feature: u32,
    /// The set of rows that go left.
    pub left: u32,
    /// The rows whose values lie on either side of the cut.
    pub ends: [usize; 2],
    pub drawn: Option<f32>,
    pub gain: f64,
    pub units: Units,
}

/// What is kept of a part between its estimates and the listing of its suspects.
#[derive(Clone, Copy, Default)]
pub struct Estimated {
    /// The best in some lane or, of drawn cuts, each lane's.
    best: Floats,
    /// The keys and the thresholds of drawn cuts.
    keys: Words,
    thresholds: Floats,
}

impl WithScorer for (&PackedSearch<'_>, &mut ScreenScratch) {
    type Output = Finding;

    #[inline(always)]
    fn with<S: Scorer>(self, scorer: &S) -> Result<Self::Output> {
        let ((search, scratch), mut terms) = (self, [0; MOST_ROWS]);
        let Some(packed) = scorer.pack(&mut terms[..search.ids.len()]) else {
            return Ok(Finding::Unsettled);
        };
        let Some(varied) = dispatch!(search.level, simd => search.list(simd, &packed, scratch))?
        else {
            return Ok(Finding::Unsettled);
        };
        if scratch.suspects.is_empty() {
            return Ok(Finding::NoCut { varied });
        }
        let (moved, units, mut best) = (&mut scorer.start()?, scorer.units(), 0.0);
        let gains = memory::at_least(&mut scratch.gains, scratch.suspects.len())?;
        for (suspect, gain) in scratch.suspects.iter().zip(&mut *gains) {
            let left = suspect.small.map_or(0, |cut| cut.left);
            let rows = left.count_ones() as usize;
            // The estimates knew a side's weight, and not its rows.
            if search.min_rows > 1 && rows.min(search.ids.len() - rows) < search.min_rows {
                return Ok(Finding::Unsettled);
            }
            scorer.move_only(moved, left);
            *gain = scorer.gain(moved).unwrap_or(0.0);
            best = if *gain > best { *gain } else { best };
        }
        let tied =
            scratch.suspects.iter().zip(&*gains).filter(|it| *it.1 >= best - units.tolerance);
        let winner =
            tied.reduce(|first, other| if other.0.precedes(first.0) { other } else { first });
        let split =
            winner.and_then(|(suspect, &gain)| search.split(suspect, (gain, units), &scratch.rows));
        Ok(split.map_or(Finding::Unsettled, Finding::Split))
    }
}

impl PackedSearch<'_> {
    pub const MOST_ROWS: usize = MOST_ROWS;

    #[inline(always)]
    fn split(
        &self,
        suspect: &Suspect,
        (gain, units): (f64, Units),
        rows: &[Words],
    ) -> Option<SmallSplit> {
        let (cut, len) = (suspect.small?, self.ids.len());
        let (column, lane) = (self.columns[cut.column as usize], cut.column as usize % LANES);
        let (rows, mut ends) = (&rows[cut.column as usize / LANES * len..][..len], [0u32; 2]);
        for row in rows.iter().rev() {
            ends =
                [0, 1].map(|side| 2 * ends[side] + u32::from(row.0[lane] == suspect.ranks[side]));
        }
        // Rows of one key may differ in value.
        if suspect.drawn.is_some()
            && column.keys_merge
            && !ends.iter().all(|it| it.is_power_of_two())
        {
            return None;
        }
        let ends = ends.map(|rows| rows.trailing_zeros() as usize);
        Some(SmallSplit {
            feature: column.feature,
            left: cut.left,
            ends,
            drawn: suspect.drawn,
            gain,
            units,
        })
    }

    /// Lists the cuts that may be the best, and tells whether any column varies. It is `None` if
    /// the node is unusual.
    #[inline(always)]
    fn list<S: Simd>(
        &self,
        simd: S,
        packed: &Packed,
        scratch: &mut ScreenScratch,
    ) -> Result<Option<bool>> {
        let ScreenScratch { rows, probes: spare, shared, parts, work, suspects, constants, .. } =
            scratch;
        let (len, width, shift) = (self.ids.len(), S::u32s::LEN, S::u32s::splat(simd, 0));
        let rows = memory::at_least(rows, len * self.columns.len().div_ceil(LANES))?;
        let tiles = if self.draws.is_some() { self.table.keys() } else { self.table.ranks() };
        for (index, batch) in self.columns.chunks(LANES).enumerate() {
            tiles.read_rows(batch, self.ids, 0..len, LANES, &mut rows[index * len..][..len]);
        }
        let part = |at: usize| Part::<S> {
            rows: &rows[at * width / LANES * len..][..len],
            index: at,
            shift,
        };
        let parts = memory::at_least(parts, self.columns.len().div_ceil(width))?;
        let most_probes = if self.draws.is_some() { 0 } else { len.next_multiple_of(PROBES) };
        let estimates = memory::at_least(work, most_probes * parts.len())?;
        let (mut best, mut varied) = (S::f32s::splat(simd, NO_CUT), false);
        for (at, (columns, kept)) in self.columns.chunks(width).zip(&mut *parts).enumerate() {
            let (part, range) = (part(at), part(at).range());
            if range.with_missing(columns) != 0 {
                return Ok(None);
            }
            let own = if let Some(seed) = self.draws {
                let (cut, 0) = draw::<S>((self.table, seed), range, columns) else {
                    return Ok(None);
                };
                kept.keys.set::<S>(0, cut.last);
                kept.thresholds.set::<S>(0, cut.drawn.unwrap_or(best));
                self.estimate::<S>(
                    packed,
                    sum_right(part, packed, [part.key_of(cut.last)])[0],
                    columns.len(),
                )
            } else {
                part.estimate_probes(
                    (part.probes(range, columns, spare)?, columns.len(), true),
                    (shared, &mut estimates[at * most_probes..]),
                    #[inline(always)]
                    |part, probes, used, estimates| {
                        self.estimate_pairs(packed, (part, used), probes, estimates)
                    },
                )?
            };
            constants.note(columns, range.varying(columns));
            varied |= range.varying(columns) != 0;
            kept.best.set::<S>(0, own);
            best = best.max(own);
        }
        // The least estimate of a cut that may gain as much as the best.
        let root = best.max(0.0).reduce_max().sqrt() * (1.0 - 8.0 * f32::EPSILON) - packed.slack;
        let level = if root > 0.0 { root * root } else { 0.0 };
        suspects.clear();
        for (at, (columns, kept)) in self.columns.chunks(width).zip(&*parts).enumerate() {
            let own = kept.best.part(simd, 0);
            let lanes = own.simd_ge(level).to_bitmask();
            if lanes == 0 {
                continue;
            }
            let (part, lister) = (
                part(at),
                Lister { level, lottery: self.lottery, constrained: false, first: at * width },
            );
            if self.draws.is_some() {
                let (keys, drawn) =
                    (part.key_of(kept.keys.part(simd, 0)), Some(kept.thresholds.part(simd, 0)));
                lister.list(
                    (part, columns),
                    Cuts { lanes, keys, estimates: own, drawn },
                    suspects,
                )?;
            } else {
                let probes = if len <= PROBES {
                    part.rows
                } else {
                    part.probes(part.range(), columns, spare)?
                };
                let estimates = &estimates[at * most_probes..];
                lister.list_pairs(
                    (part, columns),
                    lanes::first(columns.len()),
                    (probes, estimates),
                    suspects,
                )?;
            }
        }
        Ok(Some(varied))
    }

    /// Writes the `estimates` of the cuts after the `probes`, and returns each lane's best.
    #[inline(always)]
    fn estimate_pairs<S: Simd>(
        &self,
        packed: &Packed,
        (part, used): (Part<S>, usize),
        probes: &[Words],
        estimates: &mut [Floats],
    ) -> S::f32s {
        let mut best = S::f32s::splat(part.shift.token(), NO_CUT);
        for (probes, estimates) in probes.chunks(PROBES).zip(estimates.as_chunks_mut::<PROBES>().0)
        {
            let sums = sum_right(part, packed, part.probe_keys(probes));
            for at in 0..PROBES {
                let estimate = self.estimate::<S>(packed, sums[at], used);
                estimates[at].set::<S>(0, estimate);
                best = best.max(estimate);
            }
        }
        best
    }

    /// The gain of a cut that has these packed `sums` on one side, times the node's weight.
    #[inline(always)]
    fn estimate<S: Simd>(&self, packed: &Packed, sums: S::i32s, used: usize) -> S::f32s {
        let simd = sums.token();
        let weights = (sums & lanes::first(WEIGHT_BITS as usize) as i32).to_float::<S::f32s>();
        let others = -weights + packed.weight;
        let contrast =
            (sums >> WEIGHT_BITS).to_float::<S::f32s>() * packed.weight - weights * packed.sum;
        let is_legal = weights.min(others).simd_ge(self.min_rows as f32)
            & S::mask32s::from_bitmask(simd, lanes::first(used));
        is_legal.select(contrast * contrast / (weights * others), S::f32s::splat(simd, NO_CUT))
    }
}

/// The sums of the rows that lie to the right of each of the `keys`.
#[inline(always)]
fn sum_right<S: Simd, const N: usize>(
    part: Part<S>,
    packed: &Packed,
    keys: [S::i32s; N],
) -> [S::i32s; N] {
    let mut sums = [S::i32s::splat(keys[0].token(), 0); N];
    for (row, &term) in part.rows.iter().zip(packed.terms) {
        let own = part.key(row);
        for at in 0..N {
            sums[at] += own.simd_gt(keys[at]).to_vector() & term;
        }
    }
    sums
}
