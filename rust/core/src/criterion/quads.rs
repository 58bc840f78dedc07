//! A node's numeric targets, four to a vector.
//!
//! With one output, a vector holds four rows. With several, it holds four outputs of one row, so
//! even a node of two rows fills it. The same loops serve both. A vector is four wide on every
//! processor, which makes sums round alike on all of them.

use std::iter::zip;
use std::ops::Range;

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use crate::index::sample::{Numbers, QUAD};
use crate::util::float::Sum;
use crate::{Result, memory};

pub type Quad = [f64; QUAD];

/// Runs `$body` with vector instructions and the targets of some gathered rows. It is compiled apart
/// for one output, where the loops over outputs would cost a small node more than its rows do.
macro_rules! with_quads {
    ($rows:expr, $simd:ident, $quads:ident => $body:expr) => {
        match $rows.numbers.outputs {
            1 => dispatch!($rows.level, $simd => {
                let $quads = $rows.numbers.of_one_output();
                $body
            }),
            _ => dispatch!($rows.level, $simd => {
                let $quads = $rows.numbers;
                $body
            }),
        }
    };
}
pub(super) use with_quads;

#[derive(Clone, Copy, Default)]
pub struct Quads<'a> {
    pub outputs: usize,
    /// As [`Numbers::width`].
    pub width: usize,
    /// Row by row. With one output, the last row is repeated to fill the last vector.
    targets: &'a [Quad],
    /// The weights of four rows at a time, with zeros after the last.
    weights: &'a [Quad],
}

impl<'a> Quads<'a> {
    /// Copies the targets of the rows `ids`, and their `weights`.
    #[inline(always)]
    pub fn gather(
        all: &'a Numbers,
        ids: &[u32],
        own: impl Iterator<Item = f64>,
        scratch: &'a mut Vec<Quad>,
    ) -> Result<Self> {
        let (outputs, width, rows) = (all.outputs, all.width(), ids.len());
        let blocks = rows.div_ceil(QUAD);
        // The largest node, which would take the most room, has the sample's rows as they lie.
        let is_whole = width > 1 && rows * width == all.values.len();
        let copied = if width == 1 { blocks } else { usize::from(!is_whole) * rows * width / QUAD };
        let (weights, targets) = memory::at_least(scratch, blocks + copied)?.split_at_mut(blocks);
        weights[blocks - 1] = [0.0; QUAD];
        if width == 1 {
            targets[blocks - 1] = [all.values[ids[rows - 1] as usize]; QUAD];
            let cells = zip(targets.as_flattened_mut(), weights.as_flattened_mut());
            let values = &all.values[..];
            for ((target, weight), (&id, own)) in zip(cells, zip(ids, own)) {
                (*target, *weight) = (values[id as usize], own);
            }
        } else {
            zip(weights.as_flattened_mut(), own).for_each(|(weight, own)| *weight = own);
            for (copy, &id) in zip(targets.chunks_exact_mut(width / QUAD), ids) {
                copy.as_flattened_mut().copy_from_slice(all.row(id));
            }
        }
        let targets = if is_whole { all.values.as_chunks().0 } else { &*targets };
        Ok(Self { outputs, width, targets, weights })
    }

    /// The same, with what the compiler cannot otherwise know.
    #[inline(always)]
    pub fn of_one_output(self) -> Self {
        Self { outputs: 1, width: 1, targets: &self.targets[..self.weights.len()], ..self }
    }

    #[inline(always)]
    pub fn target(&self, row: usize, output: usize) -> f64 {
        self.targets.as_flattened()[row * self.width + output]
    }

    /// The number of vectors that hold the targets.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.targets.len()
    }

    /// The sets of outputs that share a vector.
    #[inline(always)]
    pub fn groups<S: Simd>(self, simd: S) -> impl Iterator<Item = Group<'a, S>> {
        (0..self.width.div_ceil(QUAD)).map(move |index| Group { simd, quads: self, index })
    }
}

/// Up to four outputs. A vector of results has one in each lane, and the last in any further ones.
#[derive(Clone, Copy)]
pub struct Group<'a, S: Simd> {
    simd: S,
    quads: Quads<'a>,
    pub index: usize,
}

impl<S: Simd> Group<'_, S> {
    #[inline(always)]
    pub fn outputs(&self) -> Range<usize> {
        self.index * QUAD..self.quads.outputs.min((self.index + 1) * QUAD)
    }

    /// Whether the lanes of the targets are rows, and not outputs.
    #[inline(always)]
    pub fn is_by_rows(&self) -> bool {
        self.quads.width == 1
    }

    /// The vector of a `value` for each output.
    #[inline(always)]
    pub fn by_output(&self, value: impl Fn(usize) -> f64) -> f64x4<S> {
        if self.is_by_rows() {
            return f64x4::splat(self.simd, value(0));
        }
        let at = |lane: usize| value((self.index * QUAD + lane).min(self.quads.outputs - 1));
        [at(0), at(1), at(2), at(3)].simd_into(self.simd)
    }

    /// Calls `each` with every vector's place among the node's, its targets and their weights.
    #[inline(always)]
    pub fn for_each(&self, mut each: impl FnMut(usize, f64x4<S>, f64x4<S>)) {
        let Quads { width, targets, weights, .. } = self.quads;
        let (mut place, mut row) = (self.index, 0);
        while let Some(&own) = targets.get(place) {
            let weights = match self.is_by_rows() {
                true => weights[place].simd_into(self.simd),
                false => f64x4::splat(self.simd, weights.as_flattened()[row]),
            };
            each(place, own.simd_into(self.simd), weights);
            (place, row) = (place + width.div_ceil(QUAD), row + 1);
        }
    }

    /// Each output's least and greatest target, in a node of this many `rows`.
    #[inline(always)]
    pub fn ranges(&self, rows: usize) -> [f64x4<S>; 2] {
        let splat = |value| f64x4::splat(self.simd, value);
        if self.is_by_rows() {
            return [splat(self.quads.target(0, 0)), splat(self.quads.target(rows - 1, 0))];
        }
        let [mut low, mut high] = [splat(f64::INFINITY), splat(f64::NEG_INFINITY)];
        self.for_each(
            #[inline(always)]
            |_, targets, _| {
                low = targets.simd_lt(low).select(targets, low);
                high = targets.simd_gt(high).select(targets, high);
            },
        );
        [low, high]
    }

    /// Each output's total, from the `sums` in the lanes.
    #[inline(always)]
    pub fn totals(&self, sums: f64x4<S>) -> f64x4<S> {
        match self.is_by_rows() {
            true => f64x4::splat(self.simd, (sums[0] + sums[2]) + (sums[1] + sums[3])),
            false => sums,
        }
    }

    /// [`Self::totals`] of sums that carry their rounding errors.
    #[inline(always)]
    pub fn exact_totals(&self, mut sums: Sum<f64x4<S>>) -> f64x4<S> {
        if self.is_by_rows() {
            sums.absorb(sums.map(
                #[inline(always)]
                |lanes| lanes.rotate_elements_left::<2>(),
            ));
            sums.absorb(sums.map(
                #[inline(always)]
                |lanes| lanes.rotate_elements_left::<1>(),
            ));
            return f64x4::splat(self.simd, sums.total()[0]);
        }
        sums.total()
    }
}
