//! The scorer for absolute error.
//!
//! A side's loss follows from its median, and from the sums of its rows below that.

use super::fixed::{Moments, Weights};
use super::order::{Finger, Order, Pair, Parted};
use super::{NodeRows, Scorer, TIE, Units, groups_of_rows};
use crate::criterion::penalty;
use crate::criterion::summary::HALF_WEIGHT_SLACK;
use crate::index::Entry;
use crate::memory::prefetch;
use crate::{Result, memory};

const PREFETCH_ROWS: usize = 64;
/// The sums of this many rows fit the second-level cache.
const CACHED_ROWS: usize = 16_384;
/// Taking back one row costs about as much as zeroing the sums of this many.
const UNDO_COST: usize = 256;

struct Output {
    /// Each row's place in order of target.
    places: Vec<u32>,
    /// The targets in that order, as moment ÷ weight.
    targets: Vec<f64>,
    order: Order,
    moment: i64,
}

pub struct Medians {
    outputs: Vec<Output>,
    loss: f64,
    units: Units,
    /// A side predicts `origin + step × median`.
    origin: f64,
    step: f64,
}

pub struct Moved {
    weight: i64,
    /// Each output's moved rows and their total moment.
    outputs: Vec<(Parted, i64)>,
    /// The moved rows, so that `clear` can undo them one by one. Once the list is at its capacity,
    /// it is ignored and the sums are zeroed instead.
    few: Vec<u32>,
}

impl Medians {
    pub fn new(node: NodeRows, weights: Weights, scratch: &mut Vec<i64>) -> Result<Self> {
        let outputs = node.summary.values.len();
        let moments = Moments::new(node, (&node.summary.values, false), weights, scratch)?;
        let mut scorer = Self {
            outputs: memory::with_capacity(outputs)?,
            loss: 0.0,
            units: Units::new(weights.total, weights.unit * moments.unit, node.summary, 0.0),
            origin: node.summary.values[0],
            step: moments.unit * node.summary.target_scale.unit(),
        };
        for (index, &centre) in node.summary.values.iter().enumerate() {
            let value = |row: u32| node.rows.numbers.target(row as usize, index);
            let mut order = memory::collect(0..node.rows.len() as u32)?;
            order.sort_unstable_by(|&a, &b| value(a).total_cmp(&value(b)).then(a.cmp(&b)));
            let target =
                |&row: &u32| node.summary.target_scale.measure(value(row), centre) / moments.unit;
            let mut places = memory::filled(order.len(), 0)?;
            order.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
            let rows = memory::collect(order.iter().map(|&row| row as usize).map(|row| {
                [weights.of(row), moments.rows[row * node.rows.numbers.width + index]]
            }))?;
            scorer.outputs.push(Output {
                places,
                targets: memory::collect(order.iter().map(target))?,
                moment: rows.iter().map(|row| row[1]).sum(),
                order: Order::new(rows)?,
            });
        }
        let nothing = scorer.start()?;
        scorer.loss = scorer.side_loss::<true>(&nothing);
        scorer.units.tolerance = TIE * scorer.loss;
        Ok(scorer)
    }

    #[inline(always)]
    fn shift_row(&self, moved: &mut Moved, row: usize, sign: i64) {
        let mut weight = 0;
        for (output, (parted, moment)) in self.outputs.iter().zip(&mut moved.outputs) {
            let pair = output.order.shift(parted, output.places[row] as usize, sign);
            (weight, *moment) = (pair[0], *moment + pair[1]);
        }
        moved.weight += weight;
    }

    fn side_weight<const REST: bool>(&self, moved: &Moved) -> i64 {
        if REST { self.units.weight - moved.weight } else { moved.weight }
    }

    /// Among the moved rows or the `REST`: the target at which their weight first exceeds
    /// `limit`, and the sums over those before it.
    #[inline(always)]
    fn find<const REST: bool>(&self, moved: &Moved, output: usize, limit: i64) -> (f64, Pair) {
        if !(0..self.side_weight::<REST>(moved)).contains(&limit) {
            return (0.0, [0; 2]);
        }
        let Output { order, targets, .. } = &self.outputs[output];
        let Finger { place, before } = order.find::<REST>(&moved.outputs[output].0, limit);
        (targets[place], before)
    }

    #[inline(always)]
    fn side_loss<const REST: bool>(&self, moved: &Moved) -> f64 {
        let weight = self.side_weight::<REST>(moved);
        let mut loss = 0.0;
        for (index, (output, (_, moment))) in self.outputs.iter().zip(&moved.outputs).enumerate() {
            let moment = if REST { output.moment - moment } else { *moment };
            let (median, below) = self.find::<REST>(moved, index, weight / 2);
            loss += (moment - 2 * below[1]) as f64 - median * (weight - 2 * below[0]) as f64;
        }
        loss
    }

    /// Averages the two middle targets where the weight halves between them.
    fn median<const REST: bool>(&self, moved: &Moved, output: usize) -> f64 {
        let weight = self.side_weight::<REST>(moved);
        let slack = (weight as f64 * HALF_WEIGHT_SLACK) as i64;
        let [low, high] = [(weight - 1) / 2 - slack, weight / 2 + slack]
            .map(|limit| self.find::<REST>(moved, output, limit));
        low.0.midpoint(high.0)
    }
}

impl Scorer for Medians {
    type Moved = Moved;
    /// The rows themselves: medians do not add up.
    type Group = Vec<u32>;

    const CHEAP_TEST: bool = false;
    const ENUMERATED_LEVELS: usize = 6;

    fn units(&self) -> Units {
        self.units
    }

    fn start(&self) -> Result<Moved> {
        let empty = |output: &Output| Ok((output.order.start()?, 0));
        let outputs = self.outputs.iter().map(empty).collect::<Result<_>>()?;
        let few = memory::with_capacity(self.outputs[0].places.len() / UNDO_COST)?;
        Ok(Moved { weight: 0, outputs, few })
    }

    fn clear(&self, moved: &mut Moved) {
        if moved.few.len() < moved.few.capacity() {
            while let Some(row) = moved.few.pop() {
                self.shift_row(moved, row as usize, -1);
            }
        } else {
            for (parted, moment) in &mut moved.outputs {
                parted.clear();
                *moment = 0;
            }
        }
        moved.weight = 0;
        moved.few.clear();
    }

    #[inline(always)]
    fn push(&self, moved: &mut Moved, row: usize) {
        if moved.few.len() < moved.few.capacity() {
            moved.few.push(row as u32);
        }
        self.shift_row(moved, row, 1);
    }

    /// In a large node the rows' sums lie all over memory, so each batch's are prefetched.
    #[inline(always)]
    fn add(&self, moved: &mut Moved, entries: &[Entry]) {
        for entries in entries.chunks(PREFETCH_ROWS) {
            let output = &self.outputs[0];
            for entry in entries.iter().filter(|_| output.places.len() > CACHED_ROWS) {
                prefetch(&output.order.rows[output.places[entry.row()] as usize]);
            }
            entries.iter().for_each(|entry| self.push(moved, entry.row()));
        }
    }

    /// Adding rows to a side never lowers its loss, so no cut among these rows gains more than
    /// leaving them out of both sides would.
    #[inline(always)]
    fn add_bounded(&self, moved: &mut Moved, entries: &[Entry], _floor: f64) -> f64 {
        let before = self.side_loss::<false>(moved);
        self.add(moved, entries);
        self.loss - before - self.side_loss::<true>(moved)
    }

    #[inline(always)]
    fn gain(&self, moved: &Moved) -> Option<f64> {
        Some(self.loss - (self.side_loss::<false>(moved) + self.side_loss::<true>(moved)))
    }

    fn weight(&self, moved: &Moved) -> i64 {
        moved.weight
    }

    fn predictions(&self, moved: &Moved) -> Option<[f64; 2]> {
        let medians = [self.median::<false>(moved, 0), self.median::<true>(moved, 0)];
        Some(medians.map(|median| self.origin + self.step * median))
    }

    fn groups(&self, levels: &[u32], sizes: &[u32]) -> Result<Vec<Vec<u32>>> {
        groups_of_rows(levels, sizes, |rows| memory::collect(rows.iter().copied()))
    }

    fn shift(&self, moved: &mut Moved, group: &Vec<u32>, sign: i64) {
        if sign > 0 {
            return group.iter().for_each(|&row| self.push(moved, row as usize));
        }
        // `few` would still list the rows that are taken back. Filling it to its capacity makes
        // `clear` ignore it.
        moved.few.resize(moved.few.capacity(), 0);
        group.iter().for_each(|&row| self.shift_row(moved, row as usize, sign));
    }

    /// Targets are clipped to the range between the two sides' medians, since how far a row lies
    /// beyond them makes no difference to which side suits it better.
    fn chi_square(&self, moved: &Moved, moved_rows: usize, rows: usize) -> f64 {
        let weight_at = |output: &Output, place: usize| output.order.rows[place][0] as f64;
        // Summed in integers, so that the order of rows with equal targets does not matter.
        let weighted_sum = |output: &Output, value: &dyn Fn(usize) -> f64| {
            (0..rows).map(|at| (weight_at(output, at) * value(at)) as i128).sum::<i128>() as f64
        };
        let (mut side, mut distances) = (0.0, Vec::new());
        for (index, output) in self.outputs.iter().enumerate() {
            let (near, far) =
                (self.median::<false>(moved, index), self.median::<true>(moved, index));
            let clipped = move |at: usize| output.targets[at].clamp(near.min(far), near.max(far));
            let mean = weighted_sum(output, &clipped) / self.units.weight as f64;
            let distance = move |place| (clipped(place) - mean) * (near - far).signum();
            let parted = &moved.outputs[index].0;
            side +=
                weighted_sum(output, &|at| if parted.has_moved(at) { distance(at) } else { 0.0 });
            distances.push(distance);
        }
        let residual = |row: usize| {
            let terms = self.outputs.iter().zip(&distances).map(|(output, distance)| {
                let place = output.places[row] as usize;
                weight_at(output, place) * distance(place)
            });
            terms.sum()
        };
        penalty::chi_square(side, moved_rows, (0..rows).map(residual))
    }

    /// Each output's median and mean.
    fn n_keys(&self) -> usize {
        2 * self.outputs.len()
    }

    fn keys(&self, moved: &mut Moved, group: &Vec<u32>, keys: &mut [f64]) -> i64 {
        self.clear(moved);
        self.shift(moved, group, 1);
        for (output, keys) in keys.chunks_mut(2).enumerate() {
            keys[0] = self.median::<false>(moved, output);
            keys[1] = moved.outputs[output].1 as f64 / moved.weight as f64;
        }
        moved.weight
    }
}
