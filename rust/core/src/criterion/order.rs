//! Weighted quantiles of the rows on either side of a cut, while rows cross it.
//!
//! A side's median hardly moves from one cut to the next. So each side keeps a *finger* on the last
//! quantile that was asked for, and walks on from there. Sums over stretches of 64, 64² and more
//! places let it cross a long way in logarithmic time.

use std::cell::Cell;

use crate::{Result, memory};

/// A stretch has 2 to the power of this many shorter ones or, at the lowest level, places.
const BITS: usize = 6;
const WORD: usize = 1 << BITS;

/// A weight and a moment.
pub type Pair = [i64; 2];

#[inline(always)]
fn plus(sums: Pair, sign: i64, more: Pair) -> Pair {
    [sums[0] + sign * more[0], sums[1] + sign * more[1]]
}

/// A node's rows in order of one output's target. A row's position in that order is its *place*.
pub struct Order {
    /// By place.
    pub rows: Vec<Pair>,
    /// Where each level of stretches starts in `stretches`, from the shortest.
    levels: Vec<usize>,
    stretches: Vec<Pair>,
}

/// A place, and the sums of one side's rows before it.
#[derive(Clone, Copy, Default)]
pub struct Finger {
    pub place: usize,
    pub before: Pair,
}

/// Which rows of an [`Order`] have moved. The others are the *rest*.
pub struct Parted {
    /// A bit for each place.
    moved: Vec<u64>,
    stretches: Vec<Pair>,
    /// Of the moved rows, and of the rest.
    fingers: [Cell<Finger>; 2],
}

impl Order {
    pub fn new(rows: Vec<Pair>) -> Result<Self> {
        let (mut levels, mut stretches) = (Vec::new(), Vec::new());
        while rows.len() > 1 << (BITS * (levels.len() + 1)) {
            levels.push(stretches.len());
            for stretch in rows.chunks(1 << (BITS * levels.len())) {
                let sums = stretch.iter().fold([0; 2], |sums, &row| plus(sums, 1, row));
                memory::push(&mut stretches, sums)?;
            }
        }
        Ok(Self { rows, levels, stretches })
    }

    /// No row has moved.
    pub fn start(&self) -> Result<Parted> {
        Ok(Parted {
            moved: memory::filled(self.rows.len().div_ceil(WORD), 0)?,
            stretches: memory::filled(self.stretches.len(), [0; 2])?,
            fingers: Default::default(),
        })
    }

    /// Moves the row at a `place` or, with a `sign` of -1, takes it back. Returns what that adds to
    /// the moved side.
    #[inline(always)]
    pub fn shift(&self, parted: &mut Parted, place: usize, sign: i64) -> Pair {
        let row = plus([0; 2], sign, self.rows[place]);
        parted.moved[place / WORD] ^= 1 << (place % WORD);
        let mut stretch = place;
        for start in &self.levels {
            stretch >>= BITS;
            let sums = &mut parted.stretches[start + stretch];
            *sums = plus(*sums, 1, row);
        }
        for (finger, sign) in parted.fingers.iter_mut().map(Cell::get_mut).zip([1, -1]) {
            let is_before = -i64::from(place < finger.place);
            finger.before = plus(finger.before, sign, row.map(|sum| sum & is_before));
        }
        row
    }

    /// Among the moved rows or the `REST`, the one at which their weight first exceeds `limit`.
    /// That must be at least 0, and less than the side's weight.
    #[inline(always)]
    pub fn find<const REST: bool>(&self, parted: &Parted, limit: i64) -> Finger {
        let finger = &parted.fingers[usize::from(REST)];
        let members = |place: usize| parted.moved[place / WORD] ^ if REST { u64::MAX } else { 0 };
        let Finger { mut place, mut before } = finger.get();
        'found: {
            while before[0] > limit {
                if place % WORD == 0 {
                    Finger { place, before } =
                        self.leap::<REST>(parted, Finger { place, before }, -1, limit);
                }
                let first = (place - 1) / WORD * WORD;
                let mut earlier = members(first) & u64::MAX >> (first + WORD - place);
                while earlier != 0 {
                    place = first + earlier.ilog2() as usize;
                    before = plus(before, -1, self.rows[place]);
                    if before[0] <= limit {
                        break 'found;
                    }
                    earlier ^= 1 << (place % WORD);
                }
                place = first;
            }
            loop {
                let first = place / WORD * WORD;
                let mut later = members(first) & u64::MAX << (place % WORD);
                while later != 0 {
                    place = first + later.trailing_zeros() as usize;
                    let after = plus(before, 1, self.rows[place]);
                    if after[0] > limit {
                        break 'found;
                    }
                    (before, later) = (after, later & (later - 1));
                }
                Finger { place, before } =
                    self.leap::<REST>(parted, Finger { place: first + WORD, before }, 1, limit);
            }
        }
        finger.set(Finger { place, before });
        finger.get()
    }

    /// From the start of a stretch, passes every stretch in this `direction` that lies wholly short
    /// of the `limit`, the longest first.
    fn leap<const REST: bool>(
        &self,
        parted: &Parted,
        Finger { mut place, mut before }: Finger,
        direction: i64,
        limit: i64,
    ) -> Finger {
        'next: loop {
            let aligned = (place.trailing_zeros() as usize / BITS).min(self.levels.len());
            for (level, start) in self.levels[..aligned].iter().enumerate().rev() {
                let bits = BITS * (level + 1);
                let at = start + (place >> bits) - usize::from(direction < 0);
                let moved = parted.stretches[at];
                let own = if REST { plus(self.stretches[at], -1, moved) } else { moved };
                let beyond = plus(before, direction, own);
                if (beyond[0] > limit) == (direction < 0) {
                    (place, before) =
                        (place.wrapping_add_signed((direction << bits) as isize), beyond);
                    continue 'next;
                }
            }
            return Finger { place, before };
        }
    }
}

impl Parted {
    /// Takes back every row.
    pub fn clear(&mut self) {
        self.moved.fill(0);
        self.stretches.fill([0; 2]);
        let [moved, rest] = self.fingers.each_mut().map(Cell::get_mut);
        (*moved, *rest) = (Finger { before: [0; 2], ..*moved }, Finger::default());
    }

    pub fn has_moved(&self, place: usize) -> bool {
        self.moved[place / WORD] >> (place % WORD) & 1 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finger_finds_what_a_count_from_the_start_does() {
        let mut random = fastrand::Rng::with_seed(0);
        for len in [2, 63, 64, 65, 200, 4_096, 4_097, 9_000] {
            // A few heavy rows make a quantile jump far.
            let weight = |random: &mut fastrand::Rng| [0, 1, 1, 2, 5_000][random.usize(..5)];
            let rows: Vec<Pair> =
                (0..len).map(|_| [weight(&mut random), random.i64(-9..9)]).collect();
            let order = Order::new(rows.clone()).unwrap();
            let mut parted = order.start().unwrap();
            for turn in 0..600 {
                if turn % 250 == 249 {
                    parted.clear();
                }
                let place = random.usize(..len);
                let sign = if parted.has_moved(place) { -1 } else { 1 };
                order.shift(&mut parted, place, sign);
                for rest in [false, true] {
                    let side = || (0..len).filter(|&place| parted.has_moved(place) != rest);
                    let total: i64 = side().map(|place| rows[place][0]).sum();
                    if total == 0 {
                        continue;
                    }
                    let (limit, mut before) = (random.i64(0..total), [0; 2]);
                    let expected = side().find(|&place| {
                        let is_past = before[0] + rows[place][0] > limit;
                        before = plus(before, i64::from(!is_past), rows[place]);
                        is_past
                    });
                    let find = if rest { Order::find::<true> } else { Order::find::<false> };
                    let found = find(&order, &parted, limit);
                    assert_eq!((Some(found.place), found.before), (expected, before));
                }
            }
        }
    }
}
