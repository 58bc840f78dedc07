//! The legal cuts of a node, from its histogram.

use std::ops::Range;

use super::bins::{Cut, LANES};
use super::loss::Losses;
use super::sweep::Found;
use super::{Node, Search};
use crate::criterion::penalty;
use crate::{Result, memory};

/// Levels are ordered by their share of each of this many classes, the heaviest.
const ORDERING_CLASSES: usize = 4;
/// With at most this many levels, every subset is a candidate for looking ahead.
const ENUMERATED_LEVELS: usize = 6;

/// A cut, with the losses of its two sides as leaves. Those include its charge.
#[derive(Clone)]
pub struct Scored {
    pub cut: Cut,
    pub losses: Losses,
    /// The share of the node's weight that goes left.
    pub left_share: f64,
}

impl Search<'_> {
    /// The node's best cut by each of the [`Losses`].
    pub(super) fn best_cuts(&self, node: &Node) -> Result<[Option<Scored>; 2]> {
        let mut best: [Option<Scored>; 2] = [None, None];
        self.scan(node, false, |scored, bar| {
            for kind in 0..2 {
                if scored.losses[kind] < bar[kind] {
                    bar[kind] = scored.losses[kind] - self.loss.tolerance;
                    best[kind] = Some(scored.clone());
                }
            }
            Ok(())
        })?;
        Ok(best)
    }

    /// Every cut of the node, column by column.
    pub(super) fn all_cuts(&self, node: &Node) -> Result<Vec<Scored>> {
        let mut all = Vec::new();
        self.scan(node, true, |scored, _| memory::push(&mut all, scored))?;
        // A bin that is empty in this node repeats the cut before it.
        all.dedup_by(|a, b| {
            (a.cut.column, a.left_share, a.losses) == (b.cut.column, b.left_share, b.losses)
        });
        // A stable sort would abort if it had no room for its copy.
        let mut order = memory::collect(0..all.len())?;
        order.sort_unstable_by_key(|&at| (all[at].cut.column, at));
        memory::collect(order.into_iter().map(|at| all[at].clone()))
    }

    /// Passes to `keep` the cuts that have a loss below a bar, which `keep` may lower.
    fn scan(
        &self,
        node: &Node,
        all: bool,
        mut keep: impl FnMut(Scored, &mut Losses) -> Result<()>,
    ) -> Result<()> {
        let (columns, mut bar, mut found) = (&self.bins.columns, [f64::INFINITY; 2], Vec::new());
        // One sweep scores all the thresholds that send missing values right.
        let last_number = columns.iter().rfind(|column| !column.categorical);
        let numbers = last_number.map_or(0, |column| column.bins().end);
        self.sweep(node, &node.histogram, numbers, (all, bar), &mut found)?;
        for Found { at, losses, left_share } in found.drain(..) {
            let index = columns.partition_point(|column| column.bins().end <= at);
            let cut = columns[index].threshold(index, at - columns[index].bins().start, false);
            keep(Scored { cut, losses, left_share }, &mut bar)?;
        }
        for (index, column) in columns.iter().enumerate() {
            if !(column.categorical || column.has_missing) {
                continue;
            }
            let sums = self.sums_by_bin(node, column.bins())?;
            let bin = |at: usize| &sums[at * node.totals.len()..][..node.totals.len()];
            let mut filled = memory::collect(0..column.bins().len())?;
            filled.retain(|&at| self.loss.rows(bin(at)) > 0.0);
            if column.categorical {
                for order in self.orders(node, &filled, all, bin)? {
                    let left = cumulative(order.iter().map(|&at| bin(at)), node.totals.len())?;
                    self.sweep(node, &left, order.len(), (all, bar), &mut found)?;
                    let (charge, most) = self.charge(node, &left, order.len(), &found);
                    found.retain(|it| it.losses[0] < most);
                    if found.is_empty() {
                        continue;
                    }
                    let places = column.places(order.into_iter())?;
                    for Found { at, losses, left_share } in found.drain(..) {
                        let cut = Cut::prefix(index, &places, at, charge);
                        let losses = losses.map(|loss| loss + charge);
                        keep(Scored { cut, losses, left_share }, &mut bar)?;
                    }
                }
            } else if filled.last() == Some(&column.edges.len()) {
                // The missing values go left with each run of the lowest bins.
                filled.rotate_right(1);
                let left = cumulative(filled.iter().map(|&at| bin(at)), node.totals.len())?;
                self.sweep(node, &left, filled.len(), (all, bar), &mut found)?;
                for Found { at, losses, left_share } in found.drain(..).filter(|it| it.at > 0) {
                    let cut = column.threshold(index, filled[at], true);
                    keep(Scored { cut, losses, left_share }, &mut bar)?;
                }
            }
        }
        Ok(())
    }

    /// The sums of each of a column's `bins` in turn, no longer cumulative.
    fn sums_by_bin(&self, node: &Node, bins: Range<usize>) -> Result<Vec<f64>> {
        let width = node.totals.len();
        let mut by_bin = memory::filled(bins.len() * width, 0.0)?;
        for (slot, sums) in node.histogram.chunks_exact(self.bins.len).enumerate() {
            let mut before = 0.0;
            for (at, &sum) in sums[bins.clone()].iter().enumerate() {
                (by_bin[at * width + slot], before) = (sum - before, sum);
            }
        }
        Ok(by_bin)
    }

    /// What the cuts that were `found` in a category are charged, and the impurity that they must
    /// get below to pay it. That is about the same for any subset, so the best one stands for all.
    fn charge(&self, node: &Node, left: &[f64], levels: usize, found: &[Found]) -> (f64, f64) {
        let penalty = self.params.category_penalty;
        let best = found.iter().min_by(|a, b| a.losses[0].total_cmp(&b.losses[0]));
        let Some(best) = best.filter(|_| !penalty::is_free(penalty, levels)) else {
            return (0.0, f64::INFINITY);
        };
        let impurity = self.loss.of_leaf(&node.totals)[0];
        let gain = (impurity - best.losses[0]).max(0.0);
        let subset = || {
            let side = left[best.at..].iter().step_by(left.len() / node.totals.len());
            let side: Vec<f64> = side.copied().collect();
            penalty::Subset {
                chi_square: self.loss.chi_square(&side, &node.totals, &node.rows),
                rows: [self.loss.rows(&side) as usize, node.rows.len()],
                levels: best.at + 1,
            }
        };
        let charge = gain - penalty::charged(gain, penalty, levels, subset);
        (charge, impurity - charge - self.loss.tolerance)
    }

    /// Whether two sides of these weights and rows are both large enough.
    #[inline(always)]
    pub(super) fn meets_leaf_limits(&self, weights: [f64; 2], rows: [f64; 2]) -> bool {
        rows[0].min(rows[1]) >= self.params.min_samples_leaf as f64
            && weights[0].min(weights[1]) >= self.min_weight
    }

    /// Orders of the `levels` whose prefixes are worth trying. With two classes or a regression,
    /// one order holds the best subset by impurity (Fisher, 1958).
    fn orders<'b>(
        &self,
        node: &Node,
        levels: &[usize],
        all: bool,
        bin: impl Fn(usize) -> &'b [f64],
    ) -> Result<Vec<Vec<usize>>> {
        if levels.len() < 2 {
            return Ok(Vec::new());
        }
        if all && levels.len() <= ENUMERATED_LEVELS {
            let members_first = |subset: u32| {
                let mut places: Vec<usize> = (0..levels.len()).collect();
                places.sort_by_key(|place| subset >> place & 1 == 0);
                places.into_iter().map(|place| levels[place]).collect()
            };
            return Ok((1..1 << (levels.len() - 1)).map(members_first).collect());
        }
        let mut slots: Vec<usize> =
            if self.loss.n_classes > 2 { (0..self.loss.n_classes).collect() } else { vec![1] };
        slots.sort_by(|&a, &b| node.totals[b].total_cmp(&node.totals[a]));
        let order_by = |slot: usize| {
            let key = |&at: &usize| (bin(at)[slot] / self.loss.weight(bin(at)), at);
            let mut keyed = memory::collect(levels.iter().map(key))?;
            keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            memory::collect(keyed.into_iter().map(|(_, at)| at))
        };
        slots.into_iter().take(ORDERING_CLASSES).map(order_by).collect()
    }
}

/// The running totals of some `bins` of `width` sums each, laid out as a histogram is.
fn cumulative<'b>(
    bins: impl ExactSizeIterator<Item = &'b [f64]>,
    width: usize,
) -> Result<Vec<f64>> {
    let stride = bins.len().next_multiple_of(LANES);
    let (mut left, mut totals) = (memory::filled(stride * width, 0.0)?, vec![0.0; width]);
    for (at, bin) in bins.enumerate() {
        for (slot, (total, sum)) in totals.iter_mut().zip(bin).enumerate() {
            *total += sum;
            left[slot * stride + at] = *total;
        }
    }
    Ok(left)
}
