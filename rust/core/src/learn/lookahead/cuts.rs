//! The legal cuts of a node, from its histogram.

use super::bins::Cut;
use super::loss::Losses;
use super::{Node, Search};
use crate::split::penalty;

/// Levels are ordered by their share of each of this many classes, the heaviest.
const ORDERING_CLASSES: usize = 4;
/// Of so few levels, every subset is a candidate for looking ahead.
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
    /// The node's best cut by impurity, and its best by the objective.
    pub(super) fn best_cuts(&self, node: &Node) -> [Option<Scored>; 2] {
        let mut best: [Option<Scored>; 2] = [None, None];
        let mut bar = [f64::INFINITY; 2];
        self.scan(node, false, &mut bar, |scored, bar| {
            for kind in 0..2 {
                if scored.losses[kind] < bar[kind] {
                    bar[kind] = scored.losses[kind] - self.loss.tolerance;
                    best[kind] = Some(scored.clone());
                }
            }
        });
        best
    }

    /// Every cut of the node, column by column.
    pub(super) fn all_cuts(&self, node: &Node) -> Vec<Scored> {
        let mut all = Vec::new();
        self.scan(node, true, &mut [f64::INFINITY; 2], |scored, _| all.push(scored));
        all
    }

    /// Passes to `keep` the cuts that have a loss below its `bar`, which `keep` may lower. Unless
    /// `all` are wanted, that is only each column's best by either loss.
    fn scan(
        &self,
        node: &Node,
        all: bool,
        bar: &mut Losses,
        mut keep: impl FnMut(Scored, &mut Losses),
    ) {
        let (width, mut left) = (node.totals.len(), node.totals.clone());
        let mut found: Vec<Found> = Vec::new();
        for (index, column) in self.bins.columns.iter().enumerate() {
            let sums = &node.histogram[column.bins().start * width..column.bins().end * width];
            let bin = |bin: usize| &sums[bin * width..][..width];
            if !column.categorical {
                let present = column.edges.len();
                let has_missing = column.has_missing && self.loss.rows(bin(present)) > 0.0;
                for missing_left in [false, true].into_iter().take(1 + usize::from(has_missing)) {
                    if missing_left {
                        left.copy_from_slice(bin(present))
                    } else {
                        left.fill(0.0)
                    }
                    self.prefixes(
                        node,
                        &mut left,
                        sums.chunks_exact(width).take(present),
                        (all, *bar),
                        &mut found,
                    );
                    for Found { last, losses, left_share } in found.drain(..) {
                        keep(
                            Scored {
                                cut: column.threshold(index, last, missing_left),
                                losses,
                                left_share,
                            },
                            bar,
                        );
                    }
                }
                continue;
            }
            let levels: Vec<usize> =
                (0..column.bins().len()).filter(|&at| self.loss.rows(bin(at)) > 0.0).collect();
            for order in self.orders(node, &levels, all, bin) {
                left.fill(0.0);
                self.prefixes(
                    node,
                    &mut left,
                    order.iter().map(|&at| bin(at)),
                    (all, *bar),
                    &mut found,
                );
                let Some(best) = found.iter().min_by(|a, b| a.losses[0].total_cmp(&b.losses[0]))
                else {
                    continue;
                };
                // The charge is about the same for any subset, so the best one's stands for all.
                let impurity = self.loss.of_leaf(&node.totals)[0];
                let gain = (impurity - best.losses[0]).max(0.0);
                let charge = gain
                    - penalty::charged(gain, self.params.category_penalty, levels.len(), || {
                        left.fill(0.0);
                        order[..=best.last].iter().for_each(|&at| add(&mut left, bin(at)));
                        self.loss.chi_square(&left, &node.totals, &node.rows)
                    });
                for Found { last, losses, left_share } in found.drain(..) {
                    if charge == 0.0 || losses[0] + charge < impurity {
                        let cut = column.subset(index, order[..=last].iter().copied(), charge);
                        keep(
                            Scored { cut, losses: losses.map(|loss| loss + charge), left_share },
                            bar,
                        );
                    }
                }
            }
        }
    }

    /// Moves bins to the `left` one by one, and lists the legal cuts after them: all, or the best
    /// by each loss if that is below its bar.
    #[inline(always)]
    fn prefixes<'b>(
        &self,
        node: &Node,
        left: &mut [f64],
        bins: impl Iterator<Item = &'b [f64]>,
        wanted: (bool, Losses),
        found: &mut Vec<Found>,
    ) {
        match (self.loss.n_classes, left.len()) {
            (0, 2) => self.prefixes_of::<0>(node, &mut [left[0], left[1]], bins, wanted, found),
            (2, 2) => self.prefixes_of::<2>(node, &mut [left[0], left[1]], bins, wanted, found),
            _ => self.prefixes_of::<0>(node, left, bins, wanted, found),
        }
    }

    #[inline(always)]
    fn prefixes_of<'b, const CLASSES: usize>(
        &self,
        node: &Node,
        left: &mut [f64],
        bins: impl Iterator<Item = &'b [f64]>,
        (all, mut bar): (bool, Losses),
        found: &mut Vec<Found>,
    ) {
        let (loss, width) = (&self.loss, left.len());
        let (totals, rows) = (&node.totals[..width], node.rows.len() as f64);
        let (n_classes, mut best) = (loss.n_classes.min(width), [None; 2]);
        for (last, bin) in bins.enumerate() {
            let bin = &bin[..width];
            if bin.iter().fold(0, |any, sum| any | sum.to_bits()) == 0 {
                continue;
            }
            add(left, bin);
            let (losses, weights) =
                loss.of_sides::<CLASSES, 2>(n_classes, |at| [left[at], totals[at] - left[at]]);
            if (losses[0] < bar[0] || losses[1] < bar[1])
                && self.has_room(weights, [loss.rows(left), rows - loss.rows(left)])
            {
                let cut =
                    Found { last, losses, left_share: weights[0] / (weights[0] + weights[1]) };
                if all {
                    found.push(cut);
                    continue;
                }
                for kind in 0..2 {
                    if losses[kind] < bar[kind] {
                        (bar[kind], best[kind]) = (losses[kind] - loss.tolerance, Some(cut));
                    }
                }
            }
        }
        found.extend(best.into_iter().flatten());
    }

    /// Whether two sides of these weights and rows are both large enough.
    #[inline(always)]
    pub(super) fn has_room(&self, weights: [f64; 2], rows: [f64; 2]) -> bool {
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
    ) -> Vec<Vec<usize>> {
        if levels.len() < 2 {
            return Vec::new();
        }
        if all && levels.len() <= ENUMERATED_LEVELS {
            let members_first = |subset: u32| {
                let mut places: Vec<usize> = (0..levels.len()).collect();
                places.sort_by_key(|place| subset >> place & 1 == 0);
                places.into_iter().map(|place| levels[place]).collect()
            };
            return (1..1 << (levels.len() - 1)).map(members_first).collect();
        }
        let mut slots: Vec<usize> =
            if self.loss.n_classes > 2 { (0..self.loss.n_classes).collect() } else { vec![1] };
        slots.sort_by(|&a, &b| node.totals[b].total_cmp(&node.totals[a]));
        let order_by = |slot: usize| {
            let mut keyed: Vec<_> =
                levels.iter().map(|&at| (bin(at)[slot] / self.loss.weight(bin(at)), at)).collect();
            keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            keyed.into_iter().map(|(_, at)| at).collect()
        };
        slots.into_iter().take(ORDERING_CLASSES).map(order_by).collect()
    }
}

/// The cut after the `last` of some bins.
#[derive(Clone, Copy)]
struct Found {
    last: usize,
    losses: Losses,
    left_share: f64,
}

#[inline(always)]
fn add(sums: &mut [f64], more: &[f64]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}
