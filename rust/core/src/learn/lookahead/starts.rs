//! The splits that are worth a rollout: good and varied cuts, and columns that matter only together.

use std::sync::Arc;

use super::cuts::Scored;
use super::plan::Plan;
use super::{Node, Search};
use crate::{Result, memory};

/// Two cuts of a column are near copies if less than this share of the weight lies between them.
const NEAR: f64 = 0.25;

/// Up to `count` of a node's `cuts`, by their gain. An uneven cut counts for less, as greedy growth
/// overrates it, and so does a near copy of one that was taken, as it would give the same tree.
pub fn varied(cuts: &[Scored], impurity: f64, count: usize) -> Result<Vec<Arc<Plan>>> {
    let stump = |scored: &Scored| Plan::stump(scored.cut.clone(), scored.losses[1]);
    if count >= cuts.len() {
        return memory::collect(cuts.iter().map(stump));
    }
    let gain =
        |it: &Scored| (impurity - it.losses[0]).max(0.0) * it.left_share * (1.0 - it.left_share);
    let gains = memory::collect(cuts.iter().map(gain))?;
    let mut priorities = memory::collect(gains.iter().copied())?;
    let next = |_| {
        let (mut best, mut most) = (0, -1.0);
        for (at, &priority) in priorities.iter().enumerate() {
            if priority > most {
                (best, most) = (at, priority);
            }
        }
        let Scored { cut, left_share, .. } = &cuts[best];
        let first = cuts.partition_point(|it| it.cut.column < cut.column);
        for at in first..cuts.partition_point(|it| it.cut.column <= cut.column) {
            let distance = (cuts[at].left_share - left_share).abs();
            priorities[at] = priorities[at].min(gains[at] * distance / NEAR);
        }
        priorities[best] = -1.0;
        stump(&cuts[best])
    };
    memory::collect((0..count).map(next))
}

impl Search<'_> {
    /// The full tree over the two or three columns whose parity best predicts the target, if that
    /// beats every column alone. No one cut shows such an interaction, and no greedy completion
    /// finds one of three columns.
    ///
    /// Each column is halved by its most even cut, and held as a bit per row. At most `work` words
    /// are compared for each `order`, among the columns that halve most evenly.
    pub(super) fn interaction(
        &self,
        node: &Node,
        cuts: &[Scored],
        order: usize,
        work: f64,
    ) -> Result<Option<Arc<Plan>>> {
        let uneven = |a: &&Scored, b: &&Scored| {
            (a.left_share - 0.5).abs().total_cmp(&(b.left_share - 0.5).abs())
        };
        let columns = cuts.chunk_by(|a, b| a.cut.column == b.cut.column);
        let mut halves: Vec<&Scored> =
            columns.filter_map(|cuts| cuts.iter().min_by(uneven)).collect();
        halves.retain(|half| (0.2..=0.8).contains(&half.left_share));
        halves.sort_by(uneven);
        let tuples = work / node.rows.len().div_ceil(64) as f64;
        let (in_pairs, in_triples) = (
            (2.0 * tuples).sqrt() as usize,
            if order > 2 { (6.0 * tuples).cbrt() as usize } else { 0 },
        );
        halves.truncate(in_pairs);

        let contrast = self.loss.contrast(&node.totals);
        let target = bits(&node.rows, |row| self.loss.of_row(row, &contrast) > 0.0)?;
        let sides = |half: &&Scored| {
            let ranks = &self.bins.columns[half.cut.column].ranks;
            bits(&node.rows, |row| half.cut.goes_left(ranks[row as usize]))
        };
        let sides: Vec<Vec<u64>> = halves.iter().map(sides).collect::<Result<_>>()?;
        let (rows, positives) = (
            node.rows.len() as f64,
            f64::from(target.iter().map(|word| word.count_ones()).sum::<u32>()),
        );
        let mut pair = memory::filled(target.len(), 0)?;
        // By chance, the best of many tuples gets a chi-square of about twice the log of their number.
        let chance =
            2.0 * order as f64 * (sides.len() as f64).ln() * positives * (rows - positives) / rows;
        let (mut most, mut best) = (chance, Vec::new());
        vectorised(
            #[inline(always)]
            || {
                let mut offer = |tuple: &[usize], [odd, both]: [f64; 2]| {
                    let strength = (both * rows - odd * positives).powi(2) / (odd * (rows - odd));
                    if strength > most {
                        (most, best) = (strength, tuple.to_vec());
                    }
                };
                for (a, first) in sides.iter().enumerate() {
                    if self.control.check().is_err() {
                        return;
                    }
                    pair.fill(0);
                    offer(&[a], parity(first, &pair, &target));
                    for (b, second) in sides[..a].iter().enumerate() {
                        offer(&[a, b], parity(first, second, &target));
                        if a < in_triples {
                            pair.iter_mut()
                                .zip(first.iter().zip(second))
                                .for_each(|(word, (a, b))| *word = a ^ b);
                            for (c, third) in sides[..b].iter().enumerate() {
                                offer(&[a, b, c], parity(&pair, third, &target));
                            }
                        }
                    }
                }
            },
        );
        let above = |below: Arc<Plan>, &at: &usize| {
            Plan::split(halves[at].cut.clone(), [below.clone(), below])
        };
        Ok((best.len() > 1).then(|| best.iter().fold(Plan::leaf(0.0), above)))
    }
}

#[inline(always)]
fn bits(rows: &[u32], holds: impl Fn(u32) -> bool) -> Result<Vec<u64>> {
    memory::collect(
        rows.chunks(64)
            .map(|rows| rows.iter().fold(0, |word, &row| word << 1 | u64::from(holds(row)))),
    )
}

/// How many rows have just one of two bits, and how many of those have the target's bit too.
#[inline(always)]
fn parity(a: &[u64], b: &[u64], target: &[u64]) -> [f64; 2] {
    let (mut odd, mut both) = (0, 0);
    for ((a, b), target) in a.iter().zip(b).zip(target) {
        (odd, both) = (odd + (a ^ b).count_ones(), both + ((a ^ b) & target).count_ones());
    }
    [odd, both].map(f64::from)
}

/// Runs `work` with the processor's own instructions, among them the one that counts bits.
#[inline(always)]
fn vectorised(work: impl FnOnce()) {
    fearless_simd::dispatch!(crate::util::lanes::instructions(None), _ => work());
}
