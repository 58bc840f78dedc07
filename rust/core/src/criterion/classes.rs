//! The scorer for more than two classes, or several outputs.

use std::f64::consts::LOG2_E;
use std::iter::zip;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::fixed::{ByRow, Weights, full_scale};
use super::impurity::{EntropyTable, Impurity, SmallGini, WeightedEntropy, WideGini};
use super::summary::{ClassSum, by_output, runs};
use super::{NodeRows, Scorer, TIE, Units, WithScorer, groups_of_rows};
use crate::criterion::penalty;
use crate::index::sample::{OCTET, Octet};
use crate::index::{Entry, UpTo};
use crate::util::lanes::members;
use crate::{Criterion, Result, memory};

/// Levels are ordered by their share of each of this many classes, the heaviest.
const KEY_CLASSES: usize = 16;

/// `SINGLE` promises one output, which takes a loop out of the scan.
struct Classes<'a, I, const SINGLE: bool> {
    impurity: I,
    rows: Rows<'a>,
    /// The classes that levels are ordered by, found when first needed.
    key_classes: OnceLock<Vec<usize>>,
    /// The node's loss.
    loss: f64,
    units: Units,
}

/// Classes are numbered afresh in each node, so that the absent ones cost nothing.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    outputs: usize,
    /// Row by row, `width` apart.
    classes: &'a [u32],
    width: usize,
    weights: Weights<'a>,
    /// By class.
    totals: &'a [i64],
    present: &'a [ClassSum],
}

/// What [`Rows`] borrows.
#[derive(Default)]
pub struct ClassScratch {
    classes: Vec<u32>,
    totals: Vec<i64>,
    /// Each output's first class in the node, and that one's place among those present.
    firsts: Vec<[Octet; 2]>,
}

/// The weight of some rows, and that of each of their classes.
type Group = (i64, SmallVec<[(u32, i64); 4]>);

pub struct Counts<T> {
    weight: i64,
    classes: Vec<i64>,
    /// The sum of the classes' terms, for the moved rows and for the rest.
    terms: [T; 2],
    /// The second of those, before any row has moved.
    all_terms: T,
}

pub fn choose<U: WithScorer>(
    node: NodeRows,
    rows: Rows,
    criterion: Criterion,
    entropies: &EntropyTable,
    user: U,
) -> Result<U::Output> {
    let (total, outputs) = (rows.weights.total as f64, rows.outputs as f64);
    let unweighted = matches!(rows.weights.rows, ByRow::Ones);
    let is_whole = !matches!(rows.weights.rows, ByRow::Scaled(_));
    // Each term is rounded to a double, and then to an integer.
    let terms = 4.0 * (rows.totals.len() as f64 + outputs);
    let noise = |largest: f64| terms + 8.0 * f64::EPSILON * outputs * largest;
    if criterion == Criterion::Gini && rows.outputs == 1 && is_whole && total <= i32::MAX.into() {
        user.with(&Classes::<_, true>::new(SmallGini, rows, node, 1.0, 0.0))
    } else if criterion == Criterion::Gini {
        let shift = if is_whole { 0 } else { rows.outputs.ilog2().saturating_sub(3) };
        let gain = f64::from(shift).exp2();
        user.with(&Classes::<_, false>::new(WideGini { shift }, rows, node, gain, 0.0))
    } else if unweighted {
        let (table, scale) = entropies.get()?;
        let noise = noise(total * total.ln() * scale);
        if rows.outputs == 1 {
            user.with(&Classes::<_, true>::new(table, rows, node, LOG2_E / scale, noise))
        } else {
            user.with(&Classes::<_, false>::new(table, rows, node, LOG2_E / scale, noise))
        }
    } else {
        let scale = full_scale(total) / (32.0 * outputs);
        let entropy = WeightedEntropy { total, scale };
        user.with(&Classes::<_, false>::new(
            entropy,
            rows,
            node,
            LOG2_E / scale,
            noise(total * scale),
        ))
    }
}

impl<'a> Rows<'a> {
    pub fn new(
        node: NodeRows<'a>,
        weights: Weights<'a>,
        scratch: &'a mut ClassScratch,
    ) -> Result<Self> {
        let (outputs, present) = (node.rows.sample.n_outputs(), &node.summary.classes[..]);
        let (len, octets) = (node.rows.len(), node.rows.octets());
        let width = if outputs == 1 { 1 } else { OCTET * octets };
        let classes = memory::at_least(&mut scratch.classes, len * width)?;
        let totals = memory::at_least(&mut scratch.totals, present.len())?;
        if outputs == 1 {
            for (class, run) in runs(present, len).enumerate() {
                totals[class] = weights.of_class(run.clone(), present[class].weight);
                classes[run].fill(class as u32);
            }
            return Ok(Self { outputs, classes, width, weights, totals, present });
        }
        // An output of at most two classes needs no search for a row's place, nor a sum of whole weights.
        let (firsts, mut is_done) = (memory::at_least(&mut scratch.firsts, octets)?, true);
        for (output, places) in by_output(present, len).enumerate() {
            let [class, place] = &mut firsts[output / OCTET];
            (class[output % OCTET], place[output % OCTET]) =
                (present[places.start].class, places.start as u32);
            is_done &= places.len() <= 2;
        }
        let rows = zip(
            classes.as_chunks_mut().0.chunks_exact_mut(octets),
            node.rows.classes.chunks_exact(octets),
        );
        for (places, row) in rows {
            for ((places, own), [class, place]) in zip(zip(places, row), &*firsts) {
                *places = std::array::from_fn::<_, OCTET, _>(|at| {
                    place[at] + u32::from(own[at] != class[at])
                });
            }
        }
        if is_done && !matches!(weights.rows, ByRow::Scaled(_)) {
            zip(&mut *totals, present).for_each(|(total, class)| *total = class.weight as i64);
            return Ok(Self { outputs, classes, width, weights, totals, present });
        }
        totals.fill(0);
        for (output, places) in by_output(present, len).enumerate() {
            for (row, class) in node.rows.classes_in(output).enumerate() {
                let place =
                    places.start + present[places.clone()].partition_point(|it| it.class < class);
                classes[row * width + output] = place as u32;
                totals[place] += weights.of(row);
            }
        }
        Ok(Self { outputs, classes, width, weights, totals, present })
    }
}

impl<'a, I: Impurity, const SINGLE: bool> Classes<'a, I, SINGLE> {
    fn new(impurity: I, rows: Rows<'a>, node: NodeRows, gain: f64, noise: f64) -> Self {
        let units = Units::new(rows.weights.total, gain * rows.weights.unit, node.summary, noise);
        let mut scorer = Self { impurity, rows, key_classes: OnceLock::new(), loss: 0.0, units };
        let (mixed, size) =
            scorer.impurity.loss(scorer.all_terms(), units.weight, scorer.outputs());
        scorer.loss = mixed / size;
        scorer.units.tolerance = units.tolerance.max(TIE * scorer.loss);
        scorer
    }

    #[inline(always)]
    fn outputs(&self) -> i64 {
        if SINGLE { 1 } else { self.rows.outputs as i64 }
    }

    #[inline(always)]
    fn width(&self) -> usize {
        if SINGLE { 1 } else { self.rows.width }
    }

    /// A row's weight, and its class in each output.
    #[inline(always)]
    fn row(&self, row: usize) -> (i64, &[u32]) {
        let outputs = self.outputs() as usize;
        let weight = self.rows.weights.of(row);
        (weight, &self.rows.classes[row * self.width()..][..outputs])
    }

    fn all_terms(&self) -> I::Term {
        let terms = self.rows.totals.iter().map(|&total| self.impurity.term(total));
        terms.fold(I::Term::default(), |sum, term| sum + term)
    }

    #[inline(always)]
    fn shift_class(&self, moved: &mut Counts<I::Term>, class: u32, weight: i64) {
        let (count, total) = (&mut moved.classes[class as usize], self.rows.totals[class as usize]);
        self.shift_count(count, total, &mut moved.terms, weight);
    }

    #[inline(always)]
    fn shift_count(&self, count: &mut i64, total: i64, terms: &mut [I::Term; 2], weight: i64) {
        terms[0] = terms[0] + self.impurity.rise(*count, weight);
        terms[1] = terms[1] - self.impurity.rise(total - *count - weight, weight);
        *count += weight;
    }

    fn group(&self, rows: &[u32]) -> Result<Group> {
        let (mut total, mut shares) = (0, SmallVec::<[(u32, i64); 4]>::new());
        for &row in rows {
            let (weight, classes) = self.row(row as usize);
            total += weight;
            for &class in classes {
                match shares.last_mut() {
                    Some(last) if last.0 == class => last.1 += weight,
                    _ => {
                        memory::reserve_small(&mut shares, 1)?;
                        shares.push((class, weight));
                    }
                }
            }
        }
        // The classes of one output come in order.
        if self.outputs() == 1 {
            return Ok((total, shares));
        }
        shares.sort_unstable();
        shares.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
        Ok((total, shares))
    }

    #[inline(always)]
    fn add_rows(&self, moved: &mut Counts<I::Term>, rows: impl Iterator<Item = usize>) {
        for row in rows {
            let (weight, classes) = self.row(row);
            moved.weight += weight;
            classes.iter().for_each(|&class| moved.classes[class as usize] += weight);
        }
        self.count_terms(moved);
    }

    /// Finds both sides' terms afresh from the moved classes' weights.
    #[inline(always)]
    fn count_terms(&self, moved: &mut Counts<I::Term>) {
        let mut terms = [I::Term::default(); 2];
        for (&count, &total) in moved.classes.iter().zip(self.rows.totals) {
            terms[0] = terms[0] + self.impurity.term(count);
            terms[1] = terms[1] + self.impurity.term(total - count);
        }
        moved.terms = terms;
    }

    /// The loss of the moved rows (side 0) or of the rest, as a fraction.
    #[inline(always)]
    fn side(&self, moved: &Counts<I::Term>, side: usize) -> (f64, f64) {
        let weight = [moved.weight, self.units.weight - moved.weight][side];
        self.impurity.loss(moved.terms[side], weight, self.outputs())
    }
}

impl<I: Impurity, const SINGLE: bool> Scorer for Classes<'_, I, SINGLE> {
    type Moved = Counts<I::Term>;
    type Group = Group;

    fn units(&self) -> Units {
        self.units
    }

    fn start(&self) -> Result<Self::Moved> {
        let (classes, all_terms) = (memory::filled(self.rows.totals.len(), 0)?, self.all_terms());
        Ok(Counts { weight: 0, classes, terms: [I::Term::default(), all_terms], all_terms })
    }

    #[inline(always)]
    fn clear(&self, moved: &mut Self::Moved) {
        moved.weight = 0;
        moved.classes.fill(0);
        moved.terms = [I::Term::default(), moved.all_terms];
    }

    #[inline(always)]
    fn push(&self, moved: &mut Self::Moved, row: usize) {
        let (weight, classes) = self.row(row);
        moved.weight += weight;
        classes.iter().for_each(|&class| self.shift_class(moved, class, weight));
    }

    #[inline(always)]
    fn add(&self, moved: &mut Self::Moved, entries: &[Entry]) {
        if entries.len() * (self.outputs() as usize) < self.rows.totals.len() {
            return entries.iter().for_each(|entry| self.push(moved, entry.row()));
        }
        // With more rows than classes, it is cheaper to count first and find the terms afresh.
        let (counts, mut total) = (&mut moved.classes[..], 0);
        let (Rows { classes, weights, .. }, outputs) = (self.rows, self.outputs() as usize);
        // Equal values are in order of class, so each addition would wait for the last one to the
        // same counter. Taking the entries from four places in turn avoids that.
        let quarter = entries.len() / 4;
        let order = (0..quarter).flat_map(|at| [0, 1, 2, 3].map(|part| part * quarter + at));
        order.chain(4 * quarter..entries.len()).for_each(
            #[inline(always)]
            |index| {
                let row = entries[index].row();
                let weight = weights.of(row);
                total += weight;
                counts[classes[row * self.width()] as usize] += weight;
                (1..outputs).for_each(|later| {
                    counts[classes[row * self.width() + later] as usize] += weight
                });
            },
        );
        moved.weight += total;
        self.count_terms(moved);
    }

    #[inline(always)]
    fn move_only(&self, moved: &mut Self::Moved, rows: u32) {
        self.clear(moved);
        self.add_rows(moved, members(rows.into()));
    }

    #[inline(always)]
    fn add_up_to(&self, moved: &mut Self::Moved, ranks: &[u32], wanted: UpTo) {
        if self.outputs() > 1 {
            return self.add_rows(moved, (0..ranks.len()).filter(|&row| wanted.holds(ranks[row])));
        }
        for (count, run) in moved.classes.iter_mut().zip(runs(self.rows.present, ranks.len())) {
            *count = self.rows.weights.up_to(run, ranks, wanted);
            moved.weight += *count;
        }
        self.count_terms(moved);
    }

    /// Adding rows to a side never lowers its loss, so no cut among these rows gains more than
    /// leaving them out of both sides would.
    #[inline(always)]
    fn add_bounded(&self, moved: &mut Self::Moved, entries: &[Entry], _floor: f64) -> f64 {
        let before = self.side(moved, 0);
        self.add(moved, entries);
        let after = self.side(moved, 1);
        self.loss - before.0 / before.1 - after.0 / after.1
    }

    #[inline(always)]
    fn may_reach(&self, moved: &Self::Moved, floor: f64) -> bool {
        let (near, far) = (self.side(moved, 0), self.side(moved, 1));
        near.0 * far.1 + far.0 * near.1 <= (self.loss - floor) * near.1 * far.1
    }

    #[inline(always)]
    fn gain(&self, moved: &Self::Moved) -> Option<f64> {
        let (near, far) = (self.side(moved, 0), self.side(moved, 1));
        Some(self.loss - (near.0 / near.1 + far.0 / far.1))
    }

    #[inline(always)]
    fn weight(&self, moved: &Self::Moved) -> i64 {
        moved.weight
    }

    fn groups(&self, levels: &[u32], sizes: &[u32]) -> Result<Vec<Self::Group>> {
        groups_of_rows(levels, sizes, |rows| self.group(rows))
    }

    #[inline(always)]
    fn shift(&self, moved: &mut Self::Moved, (total, shares): &Self::Group, sign: i64) {
        moved.weight += sign * total;
        shares.iter().for_each(|&(class, weight)| self.shift_class(moved, class, sign * weight));
    }

    /// A class scores the excess of its moved share over the node's. These scores have a mean of
    /// zero, and for one output without weights they give Pearson's statistic.
    fn chi_square(&self, moved: &Self::Moved, moved_rows: usize, rows: usize) -> f64 {
        let share = moved.weight as f64 / self.units.weight as f64;
        let scores: Vec<f64> = zip(&moved.classes, self.rows.totals)
            .map(|(&count, &total)| count as f64 / total as f64 - share)
            .collect();
        let side = zip(&moved.classes, &scores).map(|(&count, score)| count as f64 * score).sum();
        let residuals = (0..rows).map(|row| {
            let (weight, classes) = self.row(row);
            weight as f64 * classes.iter().map(|&class| scores[class as usize]).sum::<f64>()
        });
        penalty::chi_square(side, moved_rows, residuals)
    }

    fn n_keys(&self) -> usize {
        self.rows.totals.len().min(KEY_CLASSES)
    }

    fn keys(&self, _: &mut Self::Moved, (weight, shares): &Self::Group, keys: &mut [f64]) -> i64 {
        let classes = self.key_classes.get_or_init(|| {
            let mut classes: Vec<usize> = (0..self.rows.totals.len()).collect();
            if classes.len() > KEY_CLASSES {
                classes.select_nth_unstable_by_key(KEY_CLASSES, |&at| (-self.rows.totals[at], at));
                classes.truncate(KEY_CLASSES);
                classes.sort_unstable();
            }
            classes
        });
        keys.fill(0.0);
        for &(class, own) in shares {
            let class = class as usize;
            let is_key = keys.len() == self.rows.totals.len();
            if let Some(at) = if is_key { Some(class) } else { classes.binary_search(&class).ok() }
            {
                keys[at] = own as f64 / *weight as f64;
            }
        }
        *weight
    }
}
